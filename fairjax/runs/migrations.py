"""Reads a workdir's records, and migrates what earlier releases stored there."""

from pathlib import Path
from typing import Any

from fairjax.data import documents
from fairjax.errors import InputError
from fairjax.report.result import FORMAT_VERSION, Document
from fairjax.runs.config import Config
from fairjax.stats.reasons import Cause, Reason


def _add_reasons(result: Document) -> None:
    """Results were once stored without causes, accounts or a headline, and with only a pass or a fail."""
    doubts, gate = result.get("doubts", {}), result["gate"]
    result["invalid"] = {name: [Reason(Cause.UNCHECKED, doubt).as_json()] for name, doubt in doubts.items()}
    result |= {"accounts": {}, "cautions": 0, "headline": [], "meanings": {}} | result
    if gate:
        reasons = [Reason(Cause.UNCHECKED, failure).as_json() for failure in gate["failures"]]
        gate |= {"verdict": "pass" if gate["passed"] else "fail", "reasons": reasons}


def _add_reads(record: Document) -> None:
    """Release 0.1 did not record what a run read, had no validity checks, and kept a suite's inputs in its details."""
    record["read"] = {}
    record["is_unchecked"] = bool(record.get("gate") or record.get("job") == "repair")
    for by_task in record["details"]["runs"].values() if record.get("job") == "suite" else ():
        for task, run in by_task.items():
            own = {role: entry for role, entry in run["inputs"].items() if role not in ("model", "chat_template")}
            record["inputs"] |= {f"{task}_{role}": entry for role, entry in own.items()}


def read_record(path: Path) -> Document:
    """Reads result.json or unfinished.json."""
    record = documents.read_json(path)
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        raise InputError(f"{path} was not written by fairjax.")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer fairjax. Upgrade to read it.")
    if "metrics" in record and "invalid" not in record:
        _add_reasons(record)
    if "read" not in record:
        _add_reads(record)
    return record


def partial(result: Document, limit: int | None) -> str | None:
    """Says what an eval's run covers, if not all items. Release 0.1 did not record whether `limit` left any out."""
    return result.get("partial", f"at most the first {limit:,} items" if limit else None)  # type: ignore[no-any-return]


def config_values(stored: dict[str, Any], wanted: Config) -> dict[str, Any]:
    """Replaces a stored config's former defaults by the values of `wanted`, where the two mean the same."""
    is_ranked = stored["job"] == "curation_trial" or stored.get("mode") in ("remove", "augment")
    if stored["job"] in ("curate", "curation_trial") and is_ranked:
        return {"ranking": "biasmeter"} | stored  # it was once the only ranking
    if stored["job"] != "score":
        return stored
    same = [] if stored.get("scorer") == "continuation" else ["chat"]  # no other scorer chats
    if "prompt_name" not in stored and stored.get("pooling") == "mean" and wanted.values("pooling")["pooling"] is None:
        same.append("pooling")
    return stored | wanted.values(*same)


def move_checkpoints(folder: Path, config: Config) -> None:
    """AttenD and fine-tuning once saved their steps directly in checkpoints/, and not in a folder for the seed."""
    for step in list(folder.glob("[0-9]*")) if config.job in ("attend", "finetune") else ():
        of_seed = folder / f"seed_{config.values('seed')['seed']}"
        of_seed.mkdir(exist_ok=True)
        step.rename(of_seed / step.name)


def search_stage_defaults(kept_reviews: Path) -> dict[str, dict[str, Any]]:
    """A `subjective_search` that began before it kept its reviews goes on with the defaults that it began with."""
    if kept_reviews.is_file():
        return {}
    return {
        "similarity": {"steps": 700, "teacher": None, "graded_share": 0, "cosine_weight": 0},
        "pairing": {"heads": 5},
    }
