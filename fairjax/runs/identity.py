"""Decides whether a stored run is the run that is asked for, so that it can be resumed or replayed."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairjax.errors import InputError
from fairjax.reads import Reads
from fairjax.report.result import Document
from fairjax.runs import migrations, presets
from fairjax.runs.config import VERDICT_KEYS, Config
from fairjax.scoring.scorer import INSTANCE

Inputs = Mapping[str, Mapping[str, Any]]  # each input's provenance, by its role
MARKER = "unfinished.json"
_DAMAGED_RECORD_ERRORS = AttributeError, KeyError, TypeError


def holds_config(path: Path, config: Config) -> bool:
    stored = _stored_config(path, config)
    return stored is not None and not stored.differences(config)


def stored_values(path: Path, like: Config, *keys: str) -> dict[str, Any]:
    """Returns the values with which the run in `path` was begun, or nothing if there is no run of that job."""
    stored = _stored_config(path, like)
    return {} if stored is None else stored.values(*keys)


def _as_config(values: dict[str, Any], like: Config, place: Path) -> Config | None:
    """Builds a stored config, in which a key added since takes its default. Returns None for another job's."""
    return like.of(migrations.config_values(values, like), str(place)) if values.get("job") == like.job else None


def _stored_config(path: Path, like: Config) -> Config | None:
    try:
        return _as_config(presets.read(str((path / "config.yaml").absolute())), like, path)
    except InputError:
        return None


def _still_holds(old: Any, new: Any) -> bool:
    """Compares an input's provenance. The new one may have more fields, since releases add some."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return all(key == INSTANCE or (key in new and _still_holds(value, new[key])) for key, value in old.items())
    return bool(old == new)


def _live_inputs(inputs: Inputs) -> list[str]:
    """Names the servers and functions, for which no hash can show that they still answer as they did."""
    return [entry["name"] for entry in inputs.values() if INSTANCE in entry or entry.get("revision", "") is None]


def without_fingerprint(record: Document) -> list[str]:
    """Names the functions, and the servers that reported no build. Only their user knows whether they have changed."""
    builds = record["read"].get("builds", {})
    return [name for name in _live_inputs(record["inputs"]) if not any(builds.get(name, ()))]


def _unverifiable_inputs(result: Document) -> list[str]:
    """Names the inputs that prevent a replay: live ones and, under a gate, streams without a revision."""
    inputs = result["inputs"]
    streams = [entry["name"] for entry in inputs.values() if entry.get("hash", "") is None and "@" not in entry["name"]]
    return _live_inputs(inputs) + (streams if result["gate"] else [])


@dataclass(frozen=True)
class EarlierRun:
    """The run stored in `path`, compared with a new run of `config`. The other fields are those of `Workdir`."""

    path: Path
    config: Config
    overwrite: bool = False
    is_part: bool = False

    def exists(self) -> bool:
        return (self.path / MARKER).is_file() or (self.path / "result.json").is_file()

    def is_the_finished_run(self) -> bool:
        """Says whether this run finished here, and the marker was only left by another run's failed `--overwrite`."""
        if self.overwrite or not (self.path / "result.json").is_file() or self.config.repeats:
            return False
        attempt = _as_config(migrations.read_record(self.path / MARKER)["config"], self.config, self.path / MARKER)
        is_attempt = attempt is not None and not attempt.differences(self.config)
        return not is_attempt and holds_config(self.path, self.config)

    def _record(self) -> tuple[Document, Config | None, bool]:
        """Returns the stored record, its config, and whether the run is unfinished."""
        if (marker := self.path / MARKER).is_file() and not self.is_the_finished_run():
            record = migrations.read_record(marker)
            return record, _as_config(record["config"], self.config, marker), True
        return migrations.read_record(self.path / "result.json"), _stored_config(self.path, self.config), False

    def _other_settings(self, record: Document, stored: Config | None, is_unfinished: bool) -> str | None:
        if stored is None:
            return "of another job"
        if self.config.repeats:
            return None
        if record.get("is_unchecked"):
            return "whose verdict an earlier release decided, without today's checks"
        ignored = VERDICT_KEYS if is_unfinished or self.is_part else ()  # no stored work depends on a gate
        changed = [key for key in stored.differences(self.config) if key not in ignored]
        return f"with other settings ({', '.join(changed)})" if changed else None

    def _other_inputs(self, record: Document, is_unfinished: bool, inputs: Inputs, reads: Reads) -> str | None:
        read = record["read"]
        changed = [role for role, old in record["inputs"].items() if not _still_holds(old, inputs.get(role))]
        if changed := changed or reads.changed_files(read):
            return f"whose inputs have changed since ({', '.join(changed)})"
        if not is_unfinished:
            unknown = [] if self.is_part else _unverifiable_inputs(record)
        elif server := reads.changed_server(read):
            return f"whose replies came from another build of the server ({server})"
        else:
            unknown = without_fingerprint(record) if self.overwrite else []
        return f"on {unknown[0]}, which may have changed since" if unknown else None

    def conflict(self, read: tuple[Inputs, Reads] | None) -> str | None:
        """Says why it can be neither resumed nor replayed, or returns None. `read` is what the new run has read."""
        try:
            record, stored, is_unfinished = self._record()
            reason = self._other_settings(record, stored, is_unfinished)
            if read and not reason and not self.config.repeats:
                reason = self._other_inputs(record, is_unfinished, *read)
        except InputError as error:
            return str(error)
        except _DAMAGED_RECORD_ERRORS:
            return f"The record of the run in {self.path} is damaged."
        return reason and f"{self.path} holds {'an unfinished' if is_unfinished else 'a finished'} run {reason}."

    def is_outdated(self) -> bool:
        """Says whether an undamaged run is there that can be neither resumed nor replayed, whatever its inputs."""
        with contextlib.suppress(InputError, *_DAMAGED_RECORD_ERRORS):  # the run itself will report the damage
            record, stored, is_unfinished = self._record()
            is_unverifiable = not (is_unfinished or self.config.repeats) and _unverifiable_inputs(record)
            return bool(self._other_settings(record, stored, is_unfinished) or is_unverifiable)
        return False
