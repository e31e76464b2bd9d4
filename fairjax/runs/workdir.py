"""A run's folder: who owns it, what is resumed, and how results appear.

`unfinished.json` marks a run in progress. `result.json` is written last and marks a finished one. Outputs
wait in a staging folder until then, so a run that is being replaced stays whole until its successor is.
"""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from fairjax import files, notices, reads
from fairjax.engine import mesh, progress
from fairjax.errors import InputError
from fairjax.evals.measurement import Item
from fairjax.models.model import Model
from fairjax.report import result as results
from fairjax.runs import ci_files, identity, migrations, resuming, saving
from fairjax.runs.config import Config
from fairjax.scoring import journal

_PRODUCTS = *saving.MODEL_OUTPUTS, "curated", "vectors", "transform.safetensors", "card.md", "cards", "tasks"
_OUTPUTS = "config.yaml", "items.jsonl", "report.html", *_PRODUCTS, "result.json"
_KEPT_WORK = "[0-9]*", "*/[0-9]*", "*.json", "tasks/*/*/*.json", journal.FILE
_SECONDS_WORTH_KEEPING = 60
_ADVICE = "Choose another --workdir, or pass --overwrite (in Python, overwrite=True) to replace it."


class _AlreadyFinished(Exception):
    """Ends a job early, since the workdir already holds its result."""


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


def _is_a_part(path: Path) -> bool:
    return path.parent.suffix == resuming.PARTS_SUFFIX


class Workdir:
    """The folder of one run.

    A `temporary` one is never resumed, so it keeps a trained model in memory and writes no checkpoint of it. One that
    `is_part` of another run holds that run's stored work, which is reused if it still fits and is otherwise replaced.
    """

    def __init__(
        self, path: Path, config: Config, overwrite: bool, temporary: bool = False, is_part: bool = False
    ) -> None:
        self.path, self.config, self.overwrite, self.temporary = path, config, overwrite, temporary
        self.model: Model | None = None
        self.inputs: dict[str, Any] = {}
        self.document: results.Document = {}  # the content of result.json, once the run has finished
        self.notices = notices.Notices()
        self.checkpoints = path / "checkpoints"
        self.journal = journal.Journal()
        self._marker, self._staging = path / identity.MARKER, path / ".staging"
        own = [self._marker, self._staging, self.checkpoints, *(path / name for name in _OUTPUTS)]
        self.reads = reads.Reads(own, self._write_marker)
        self._lock, self._marker_lock = filelock.FileLock(path / ".lock"), threading.Lock()
        self._earlier = identity.EarlierRun(path, config, overwrite, is_part)
        self._is_part, self._until_released = is_part, contextlib.ExitStack()
        self._is_resumed, self._started = False, time.monotonic()
        self._has_started = self._wrote_config = False

    def _conflict(self, with_inputs: bool) -> str | None:
        """Says why this run cannot use the folder, or returns None."""
        if self._earlier.exists():
            return self._earlier.conflict((self.inputs, self.reads) if with_inputs else None)
        present = [name for name in (*_OUTPUTS, "checkpoints") if (self.path / name).exists()]
        is_ours = not present or (present == ["config.yaml"] and identity.holds_config(self.path, self.config))
        return None if is_ours else f"{self.path} already holds {', '.join(present)}."

    def _acquire(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The workdir {self.path} is a file.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"Another process is running in {self.path}.") from None
        ci_files.withdraw(self.path)
        if not (self.overwrite or self._is_part) and (conflict := self._conflict(with_inputs=False)):
            raise InputError(f"{conflict} {_ADVICE}")

    @contextlib.contextmanager
    def claimed(self) -> Iterator["Workdir"]:
        """Locks the folder, and records what the job reads and notices. A finished run's job ends at `begin`."""
        try:
            _on_leader(self._acquire)
            self.notices = self._until_released.enter_context(notices.collected())
            with reads.noted_in(self.reads), journal.kept_in(self.journal), self._until_released:
                yield self
        except _AlreadyFinished:
            progress.say("This run has already finished; --overwrite would repeat it.")
            self._finish(migrations.read_record(self.path / "result.json"))
        except InputError:
            if self._has_started and mesh.is_leader() and not (self._has_trained() or self._has_computed_long()):
                self._abandon()
            raise
        finally:
            self._lock.release()

    def _has_trained(self) -> bool:
        """Says whether there is a checkpoint, a stored reply, or a measurement of anything but the untouched model."""
        saved = (path for pattern in _KEPT_WORK for path in self.checkpoints.glob(pattern))
        return any(not path.name.startswith("untouched.") and not _is_a_part(path) for path in saved)

    def _has_computed_long(self) -> bool:
        """Says whether stored parts took long enough to be worth keeping after an error."""
        is_long = self._is_resumed or time.monotonic() - self._started > _SECONDS_WORTH_KEEPING
        return is_long and any(map(_is_a_part, self.checkpoints.rglob("*.json")))

    def _abandon(self) -> None:
        """Removes a failed run that has nothing to resume, so that a corrected command can use the folder."""
        if self._wrote_config:
            files.remove(self.path / "config.yaml")
        for path in (self._staging, self.checkpoints, self._marker):
            files.remove(path)

    def _write_marker(self) -> None:
        """Writes unfinished.json. It is rewritten on each new read, before any work that depends on that is stored."""
        if self._has_started:
            with self._marker_lock:
                record = {"config": self.config.as_json(), "inputs": self.inputs, "read": self.reads.as_json()}
                marker = {"format_version": results.FORMAT_VERSION} | record
                files.write_text(self._marker, json.dumps(marker, indent=1))

    def _resume(self, record: results.Document) -> None:
        self._is_resumed = True
        self.reads.carry_on(record["read"])
        migrations.move_checkpoints(self.checkpoints, self.config)
        if self._has_trained() and not self._is_part:
            for name in identity.without_fingerprint(record):
                notices.add(
                    f"Some outputs of {name} are those that an interrupted run had stored. No fingerprint shows that "
                    "it is unchanged since. If it changed, run again with --overwrite."
                )

    def _start(self) -> bool:
        conflict, has_marker = self._conflict(with_inputs=True), self._marker.is_file()
        if conflict and not (self.overwrite or self._is_part):
            raise InputError(f"{conflict} {_ADVICE}")
        if has_marker and not conflict and self._earlier.is_the_finished_run():
            return True  # the failed overwrite's checkpoints stay, so that its own command can resume
        for entry in self.inputs.values():
            source = Path(entry["name"]).expanduser().resolve()
            if any(source.is_relative_to((self.path / name).resolve()) for name in (*_OUTPUTS, "checkpoints")):
                raise InputError(f"This run would replace its own input, {entry['name']}. Choose another --workdir.")
        if conflict or not has_marker:
            files.remove(self.checkpoints)
        for leftover in (self._staging, *self.path.glob(f".*{files.PARTIAL_SUFFIX}")):
            files.remove(leftover)
        is_repeated = has_marker or conflict or self.overwrite or self.config.repeats
        if (self.path / "result.json").is_file() and not is_repeated:
            return True
        if has_marker and not conflict and not self.config.repeats:
            self._resume(migrations.read_record(self._marker))
        self._has_started, self._wrote_config = True, not (self.path / "config.yaml").exists()
        self._write_marker()
        if self._wrote_config:
            files.write_text(self.path / "config.yaml", self.config.to_yaml())
        return False

    def begin(self, **inputs: dict[str, Any]) -> None:
        """Starts or resumes the run. A job calls this once its inputs are checked, with the provenance of each."""
        self.inputs = inputs
        if _on_leader(self._start):
            raise _AlreadyFinished
        if mesh.is_leader() and not self.temporary:
            self.journal.path = self.checkpoints / journal.FILE
        if self.config.keeps_parts and not self.temporary:
            self._until_released.enter_context(resuming.keeping_parts(self.checkpoints / f"run{resuming.PARTS_SUFFIX}"))

    def remember(self, name: str, compute: Callable[[], Any]) -> Any:
        """Stores and returns the result of `compute`, as JSON. A resumed run computes only what is missing."""
        keep = resuming.remember if self.temporary else resuming.remember_in_parts
        return keep(self.checkpoints / f"{name}.json", compute)

    def training_folder(self, name: str) -> Path | None:
        """Returns a folder for the trainer's checkpoints."""
        return None if self.temporary else self.checkpoints / name

    def staged(self, name: str) -> Path:
        """Returns where to write an output, which `publish` then moves into place."""
        return self._staging / name

    def stage_items(self, items: Iterable[Item]) -> None:
        if mesh.is_leader():
            results.write_items(self._staging / "items.jsonl", items)
        else:
            for _ in items:  # every host has to take part in computing them
                pass

    def stage_model(
        self, model: Model, base: Model | None = None, with_delta: bool = True, needs_states: bool = False
    ) -> list[str]:
        """Returns what the user must be told about the saved model. `needs_states`: the run reports on its states."""
        if self.temporary:
            self.model = model
            return []
        return saving.save_model(self._staging, model, base, with_delta, needs_states)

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
            self._has_started = False
            for path in (self._marker, self.checkpoints, self._staging):
                files.remove(path)

        _on_leader(move_into_place)
        self._finish(document)

    def _finish(self, document: results.Document) -> None:
        self.document = document
        if mesh.is_leader() and not self._is_part:  # a part's verdict is that of the run around it
            ci_files.write(self.path, document)
