"""A run's folder: who owns it, what is resumed, and how results appear.

`unfinished.json` marks a run in progress. `result.json` is written last and marks a finished one. Outputs
wait in a staging folder until then, so a run that is being replaced stays whole until its successor is.
"""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from fairjax import files
from fairjax.engine import mesh
from fairjax.errors import InputError
from fairjax.measure.measurement import Item
from fairjax.models.model import Model
from fairjax.report import result as results
from fairjax.runs import presets, saving
from fairjax.runs.config import Config
from fairjax.scoring import replies
from fairjax.scoring.scorer import INSTANCE

_PRODUCTS = *saving.NAMES, "curated", "vectors", "transform.safetensors", "card.md", "cards", "tasks"
_OUTPUTS = "config.yaml", "items.jsonl", "report.html", *_PRODUCTS, "result.json"
_KEPT_WORK = "[0-9]*", "*/[0-9]*", "*.json", "tasks/*/*/*.json", replies.FILE
_ADVICE = "Choose another --workdir, or pass --overwrite (in Python, overwrite=True) to replace it."


class AlreadyFinished(Exception):
    """The workdir holds this very run's result."""


def _on_leader(action: Callable[[], int | None]) -> int:
    """Runs `action` on the leading host; the others wait, and share its outcome."""
    outcome = -1
    try:
        if mesh.is_leader():
            outcome = action() or 0
    finally:
        outcome = mesh.from_leader(outcome)
    if outcome < 0:
        raise InputError("The leading process could not use the workdir; see its message.")
    return outcome


def holds_config(path: Path, config: Config) -> bool:
    stored = _stored_config(path, config)
    return stored is not None and not stored.differences(config)


def _as_config(values: dict[str, Any], like: Config, place: Path) -> Config | None:
    """Through the config's class, so that a key added since takes its default. None: it is of another job."""
    return like.of(values, str(place)) if values.get("job") == like.job else None


def _stored_config(path: Path, like: Config) -> Config | None:
    try:
        return _as_config(presets.read(str((path / "config.yaml").absolute())), like, path)
    except InputError:
        return None


def _still_holds(old: Any, new: Any) -> bool:
    """A later release may record more about an input than the earlier run did."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _still_holds(value, new[key]) for key, value in old.items())
    return bool(old == new)


class Workdir:
    """A `temporary` one is never resumed, so it keeps a trained model in memory and writes no checkpoint of it."""

    def __init__(self, path: Path, config: Config, overwrite: bool, temporary: bool = False) -> None:
        self.path, self.config, self.overwrite, self.temporary = path, config, overwrite, temporary
        self.model: Model | None = None
        self.inputs: dict[str, Any] = {}
        self.checkpoints = path / "checkpoints"
        self.journal = replies.Journal()
        self._marker, self._staging = path / "unfinished.json", path / ".staging"
        self._lock = filelock.FileLock(path / ".lock")
        self._began = self._wrote_config = False

    def _conflict(self, with_inputs: bool) -> str | None:
        """Why the folder is not ours, if it is not."""
        try:
            return self._mismatch(with_inputs)
        except InputError as error:
            return str(error)
        except (KeyError, TypeError):
            return f"The record of the run in {self.path} is damaged."

    def _is_the_finished_run(self) -> bool:
        """An `--overwrite` that failed leaves its marker beside the result that it did not replace."""
        if self.overwrite or not (self.path / "result.json").is_file() or self.config.repeats:
            return False
        attempt = _as_config(results.read_document(self._marker)["config"], self.config, self._marker)
        is_attempt = attempt is not None and not attempt.differences(self.config)
        return not is_attempt and holds_config(self.path, self.config)

    def _mismatch(self, with_inputs: bool) -> str | None:
        if self._marker.is_file() and not self._is_the_finished_run():
            kind, earlier = "an unfinished", results.read_document(self._marker)
            stored = _as_config(earlier["config"], self.config, self._marker)
            for entry in earlier["inputs"].values():
                entry.pop(INSTANCE, None)
        elif (self.path / "result.json").is_file():
            kind, earlier = "a finished", results.read_document(self.path / "result.json")
            stored = _stored_config(self.path, self.config)
        else:
            present = [name for name in (*_OUTPUTS, "checkpoints") if (self.path / name).exists()]
            is_ours = not present or (present == ["config.yaml"] and holds_config(self.path, self.config))
            return None if is_ours else f"{self.path} already holds {', '.join(present)}."
        if stored is None:
            return f"{self.path} holds {kind} run of another job."
        if self.config.repeats:
            return None
        if changed := stored.differences(self.config):
            return f"{self.path} holds {kind} run with other settings ({', '.join(changed)})."
        moved = [role for role, old in earlier["inputs"].items() if not _still_holds(old, self.inputs.get(role))]
        if with_inputs and moved:
            return f"{self.path} holds {kind} run whose inputs have changed since ({', '.join(moved)})."
        return None

    def _acquire(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The workdir {self.path} is a file.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"Another process is running in {self.path}.") from None
        if not self.overwrite and (conflict := self._conflict(with_inputs=False)):
            raise InputError(f"{conflict} {_ADVICE}")

    @contextlib.contextmanager
    def claimed(self) -> Iterator["Workdir"]:
        try:
            _on_leader(self._acquire)
            yield self
        except InputError:
            if self._began and mesh.is_leader() and not self._has_trained():
                self._abandon()
            raise
        finally:
            self._lock.release()

    def _has_trained(self) -> bool:
        """Whether there is a checkpoint, a stored reply, or a measurement of anything but the untouched model."""
        saved = (path for pattern in _KEPT_WORK for path in self.checkpoints.glob(pattern))
        return any(not path.name.startswith("untouched.") for path in saved)

    def _abandon(self) -> None:
        """With nothing to resume, the corrected command should not be turned away."""
        if self._wrote_config:
            files.remove(self.path / "config.yaml")
        for path in (self._staging, self.checkpoints, self._marker):
            files.remove(path)

    def _start(self) -> bool:
        conflict, resuming = self._conflict(with_inputs=True), self._marker.is_file()
        if conflict and not self.overwrite:
            raise InputError(f"{conflict} {_ADVICE}")
        if resuming and not conflict and self._is_the_finished_run():
            return True  # and the attempt's checkpoints stay, for its own command to resume
        for entry in self.inputs.values():
            source = Path(entry["name"]).expanduser().resolve()
            if any(source.is_relative_to((self.path / name).resolve()) for name in (*_OUTPUTS, "checkpoints")):
                raise InputError(f"This run would replace its own input, {entry['name']}. Choose another --workdir.")
        if conflict or not resuming:
            files.remove(self.checkpoints)
        for leftover in (self._staging, *self.path.glob(f".*{files.PARTIAL_SUFFIX}")):
            files.remove(leftover)
        if (self.path / "result.json").is_file() and not (resuming or self.overwrite or self.config.repeats):
            return True
        config = self.config.as_json()
        marker = {"format_version": results.FORMAT_VERSION, "config": config, "inputs": self.inputs}
        files.write_text(self._marker, json.dumps(marker, indent=1))
        self._began, self._wrote_config = True, not (self.path / "config.yaml").exists()
        if self._wrote_config:
            files.write_text(self.path / "config.yaml", self.config.to_yaml())
        return False

    def begin(self, **inputs: dict[str, Any]) -> None:
        """Call once the inputs are checked, with the provenance of each."""
        self.inputs = inputs
        if _on_leader(self._start):
            raise AlreadyFinished
        if mesh.is_leader() and not self.temporary:
            self.journal.path = self.checkpoints / replies.FILE

    def training_folder(self, name: str = "") -> Path | None:
        """For the trainer's checkpoints."""
        return None if self.temporary else self.checkpoints / name

    def staged(self, name: str) -> Path:
        """Where to write an output, which `publish` then moves into place."""
        return self._staging / name

    def stage_items(self, items: Iterable[Item]) -> None:
        if mesh.is_leader():
            results.write_items(self._staging / "items.jsonl", items)
        else:
            for _ in items:  # every host has to take part in computing them
                pass

    def stage_model(self, model: Model, base: Model | None = None, with_delta: bool = True) -> list[str]:
        """Returns what the user must be told about the saved model."""
        if self.temporary:
            self.model = model
            return []
        return saving.save_model(self._staging, model, base, with_delta)

    def publish(self, document: results.Document, page: str) -> None:
        def move_into_place() -> None:
            files.write_text(self._staging / "config.yaml", self.config.to_yaml())
            files.write_text(self._staging / "report.html", page)
            results.write_document(self._staging / "result.json", document)
            files.remove(self.path / "result.json")
            for name in _OUTPUTS:
                if (self.path / name).exists():  # renamed first, so that no half-deleted model is ever seen
                    (self.path / name).rename(self._staging / f"replaced-{name}")
                if (self._staging / name).exists():
                    (self._staging / name).rename(self.path / name)
            for path in (self._marker, self.checkpoints, self._staging):
                files.remove(path)

        _on_leader(move_into_place)
