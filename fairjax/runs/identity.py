"""Whether the record of an earlier run, unfinished.json or result.json, still describes the run that is asked for."""

from collections.abc import Mapping
from typing import Any

from fairjax.report.result import Document
from fairjax.scoring.scorer import INSTANCE

Inputs = Mapping[str, Mapping[str, Any]]  # each input's provenance, by its role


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


def changed_inputs(record: Document, inputs: Inputs) -> list[str]:
    """Their roles."""
    return [role for role, old in _inputs_of(record).items() if not _still_holds(old, inputs.get(role))]


def _live_inputs(inputs: Inputs) -> list[str]:
    """The names of the servers and functions. No hash can show that they still answer as they did."""
    return [entry["name"] for entry in inputs.values() if INSTANCE in entry or entry.get("revision", "") is None]


def without_fingerprint(record: Document) -> list[str]:
    """The functions, and the servers that named no build. Only their user knows whether a run on them can resume."""
    builds = record.get("read", {}).get("builds", {})
    return [name for name in _live_inputs(record["inputs"]) if not any(builds.get(name, ()))]


def unverifiable_inputs(result: Document) -> list[str]:
    """Those that keep a finished run from standing for today. Under a gate, so does a stream without a revision."""
    inputs = _inputs_of(result)
    streams = [entry["name"] for entry in inputs.values() if entry.get("hash", "") is None and "@" not in entry["name"]]
    return _live_inputs(inputs) + (streams if result["gate"] else [])


def has_unchecked_verdict(result: Document) -> bool:
    return _is_from_before_checks(result) and bool(result["gate"] or result["job"] == "repair")
