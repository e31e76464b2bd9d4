"""Whether the record of an earlier run, unfinished.json or result.json, still describes the run that is asked for."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairjax.errors import InputError
from fairjax.reads import Reads
from fairjax.report.result import Document, read_document
from fairjax.runs import presets
from fairjax.runs.config import VERDICT_KEYS, Config
from fairjax.scoring.scorer import INSTANCE

Inputs = Mapping[str, Mapping[str, Any]]  # each input's provenance, by its role
MARKER = "unfinished.json"
_OF_A_DAMAGED_RECORD = AttributeError, KeyError, TypeError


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
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return all(key == INSTANCE or (key in new and _still_holds(value, new[key])) for key, value in old.items())
    return bool(old == new)


def _is_from_before_checks(record: Document) -> bool:
    """Release 0.1 recorded no `read`, and decided its gates without validity checks."""
    return "read" not in record


def _inputs_of(record: Document) -> Inputs:
    """Release 0.1 recorded a suite's tasks and their data only among its details."""
    inputs = dict(record["inputs"])
    if _is_from_before_checks(record) and record.get("job") == "suite":
        for task, run in (pair for by_task in record["details"]["runs"].values() for pair in by_task.items()):
            own = {role: entry for role, entry in run["inputs"].items() if role not in ("model", "chat_template")}
            inputs |= {f"{task}_{role}": entry for role, entry in own.items()}
    return inputs


def _changed_inputs(record: Document, inputs: Inputs) -> list[str]:
    """Their roles."""
    return [role for role, old in _inputs_of(record).items() if not _still_holds(old, inputs.get(role))]


def _live_inputs(inputs: Inputs) -> list[str]:
    """The names of the servers and functions. No hash can show that they still answer as they did."""
    return [entry["name"] for entry in inputs.values() if INSTANCE in entry or entry.get("revision", "") is None]


def without_fingerprint(record: Document) -> list[str]:
    """The functions, and the servers that named no build. Only their user knows whether a run on them can resume."""
    builds = record.get("read", {}).get("builds", {})
    return [name for name in _live_inputs(record["inputs"]) if not any(builds.get(name, ()))]


def _unverifiable_inputs(result: Document) -> list[str]:
    """Those that keep a finished run from standing for today. Under a gate, so does a stream without a revision."""
    inputs = _inputs_of(result)
    streams = [entry["name"] for entry in inputs.values() if entry.get("hash", "") is None and "@" not in entry["name"]]
    return _live_inputs(inputs) + (streams if result["gate"] else [])


def _has_unchecked_verdict(result: Document) -> bool:
    return _is_from_before_checks(result) and bool(result["gate"] or result["job"] == "repair")


@dataclass(frozen=True)
class EarlierRun:
    """What the folder `path` holds, as the run of `config` sees it. The other fields are those of `Workdir`."""

    path: Path
    config: Config
    overwrite: bool = False
    is_part: bool = False

    def exists(self) -> bool:
        return (self.path / MARKER).is_file() or (self.path / "result.json").is_file()

    def is_the_finished_run(self) -> bool:
        """An `--overwrite` that failed leaves its marker beside the result that it did not replace."""
        if self.overwrite or not (self.path / "result.json").is_file() or self.config.repeats:
            return False
        attempt = _as_config(read_document(self.path / MARKER)["config"], self.config, self.path / MARKER)
        is_attempt = attempt is not None and not attempt.differences(self.config)
        return not is_attempt and holds_config(self.path, self.config)

    def _record(self) -> tuple[Document, Config | None, bool]:
        """With its config, and whether it is that of an unfinished run."""
        if (marker := self.path / MARKER).is_file() and not self.is_the_finished_run():
            record = read_document(marker)
            return record, _as_config(record["config"], self.config, marker), True
        return read_document(self.path / "result.json"), _stored_config(self.path, self.config), False

    def _other_settings(self, record: Document, stored: Config | None, is_unfinished: bool) -> str | None:
        if stored is None:
            return "of another job"
        if self.config.repeats:
            return None
        if not is_unfinished and _has_unchecked_verdict(record):
            return "whose verdict an earlier release decided, without today's checks"
        ignored = VERDICT_KEYS if is_unfinished or self.is_part else ()  # no stored work depends on a gate
        changed = [key for key in stored.differences(self.config) if key not in ignored]
        return f"with other settings ({', '.join(changed)})" if changed else None

    def _other_inputs(self, record: Document, is_unfinished: bool, inputs: Inputs, reads: Reads) -> str | None:
        read = record.get("read", {})
        if changed := _changed_inputs(record, inputs) or reads.changed_files(read):
            return f"whose inputs have changed since ({', '.join(changed)})"
        if not is_unfinished:
            unknown = [] if self.is_part else _unverifiable_inputs(record)
        elif server := reads.changed_server(read):
            return f"whose replies came from another build of the server ({server})"
        else:
            unknown = without_fingerprint(record) if self.overwrite else []
        return f"on {unknown[0]}, which may have changed since" if unknown else None

    def conflict(self, read: tuple[Inputs, Reads] | None) -> str | None:
        """Why it can be neither resumed nor replayed, if so. `read` is what the new run has read, once it has."""
        try:
            record, stored, is_unfinished = self._record()
            reason = self._other_settings(record, stored, is_unfinished)
            if read and not reason and not self.config.repeats:
                reason = self._other_inputs(record, is_unfinished, *read)
        except InputError as error:
            return str(error)
        except _OF_A_DAMAGED_RECORD:
            return f"The record of the run in {self.path} is damaged."
        return reason and f"{self.path} holds {'an unfinished' if is_unfinished else 'a finished'} run {reason}."

    def is_spent(self) -> bool:
        """Whether there is a sound run that can be neither resumed nor replayed, whatever its inputs now hold."""
        with contextlib.suppress(InputError, *_OF_A_DAMAGED_RECORD):  # which is for the user to see
            record, stored, is_unfinished = self._record()
            is_outdated = not (is_unfinished or self.config.repeats) and _unverifiable_inputs(record)
            return bool(self._other_settings(record, stored, is_unfinished) or is_outdated)
        return False
