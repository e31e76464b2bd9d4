"""The one result type, and its stored forms: result.json and items.jsonl."""

import collections
import importlib.metadata
import json
import math
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import fairjax
from fairjax import files
from fairjax.data import documents, text
from fairjax.engine import mesh
from fairjax.evals.accounting import Accounts, Status
from fairjax.evals.comparison import Change
from fairjax.evals.measurement import Item, Measurement
from fairjax.evals.verdict import Criterion, Verdict
from fairjax.report import meanings
from fairjax.report.meanings import Meaning
from fairjax.stats.estimators import FEWEST_UNITS
from fairjax.stats.inference import Estimate
from fairjax.stats.reasons import Cause, Reason

FORMAT_VERSION = 1
Document = dict[str, Any]  # the content of result.json
Rows = list[list[str | float]]


class Figure(NamedTuple):
    caption: str
    svg: str


class Listing(NamedTuple):
    """A table of metrics or items. The terminal, the HTML page and the model card all render this type."""

    title: str
    columns: list[str]
    rows: Sequence[Sequence[str | float]]
    note: str = ""  # how to read it


@dataclass
class Result:
    title: str
    protocol: str
    metrics: dict[str, Estimate]
    counts: dict[str, int]
    precision: dict[str, Any]
    tests: dict[str, dict[str, Any]] = field(default_factory=dict)  # p-values, by metric
    off_neutral: dict[str, bool] = field(default_factory=dict)  # whether each testable bias metric significantly is
    details: dict[str, Any] = field(default_factory=dict)
    weaknesses: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # about this run, and not to be missed
    partial: str | None = None  # what was measured, if `limit` or `sample` left items out
    failed_share: float = 0.0  # of the items, where a server or function failed. Of several measurements, the worst
    accounts: dict[str, Accounts] = field(default_factory=dict)  # by side or task, or "" for a lone measurement
    # A job that has a verdict of its own, as a repair has, states what it rests on. A gate's bounds are added to it.
    criteria: list[Criterion] = field(default_factory=list)
    missing: list[Reason] = field(default_factory=list)  # evidence that the verdict needs and the run lacks
    headline: list[str] = field(default_factory=list)  # the finding, if it does not follow from the metrics
    meanings: dict[str, Meaning] = field(default_factory=dict)  # by family, in place of the usual ones
    # For report.html only. Its detail opens with the `evidence`, or else with the first figure or listing.
    measured: Mapping[str, Mapping[str, Measurement]] = field(default_factory=dict)  # by side and eval, for examples
    evidence: Listing | None = None
    figures: list[Figure] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)

    def add_changes(self, changes: Mapping[str, Change]) -> None:
        self.metrics |= changes
        self.tests |= {name: change.summary for name, change in changes.items()}


def _plain(value: Any) -> Any:
    """Replaces NaN and infinity, which JSON lacks, by None."""
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax", "tokenizers")}
    return {"fairjax": fairjax.__version__, "python": platform.python_version(), **libraries}


def _cautions(result: Result) -> Iterator[str]:
    if result.partial:
        yield f"This result is partial: it covers {result.partial}."
    if result.failed_share:
        yield f"{result.failed_share:.1%} of the items failed and are left out. They may differ from the rest."
    invalid = collections.defaultdict(list)
    for name, metric in result.metrics.items():
        if metric.invalid and not name.startswith("change"):
            invalid[metric.invalid[0]].append(name)
    for reason, names in invalid.items():
        others = f" and {len(names) - 1:,} more figures are" if len(names) > 1 else " is"
        if reason.cause is not Cause.TIES:  # those have a notice of their own
            yield f"`{names[0]}`{others} no evidence of fairness, since {reason.message}."
    bare = [name for name, metric in result.metrics.items() if metric.value is not None and metric.low is None]
    bare = [name for name in bare if not (meanings.family_of(name) == "drift" and result.metrics[name].value == 0)]
    if bare and "suite" not in result.details:  # a suite's table marks such rows itself
        more = f" and {len(bare) - 3:,} more" if len(bare) > 3 else ""
        yield (
            f"Too little data for an interval of {', '.join(bare[:3])}{more}: it takes {FEWEST_UNITS} independent "
            "units, such as templates or rows, that are not all alike."
        )


def _accounts(result: Result) -> dict[str, Any]:
    """Adds to the total the rows that were skipped on reading, which never became items and belong to no group."""
    accounts = {name: one.as_json() for name, one in result.accounts.items()}
    if "" in accounts:
        total = accounts[""]["total"]
        total[Status.SKIPPED] = max(total[Status.SKIPPED], result.counts.get("skipped", 0))
    return accounts


def to_document(result: Result, job: str, inputs: dict[str, Any], verdict: Verdict | None) -> Document:
    families = map(meanings.family_of, result.metrics)
    described = meanings.in_order({family: result.meanings.get(family, meanings.of(family)) for family in families})
    cautions = list(_cautions(result))
    document = {
        "format_version": FORMAT_VERSION,
        "job": job,
        "title": result.title,
        "protocol": result.protocol,
        "headline": result.headline,
        "metrics": {name: numbers(metric) for name, metric in result.metrics.items()},
        "meanings": {family: meaning._asdict() for family, meaning in described.items()},
        "doubts": {name: metric.doubt for name, metric in result.metrics.items() if metric.doubt},
        "invalid": {
            name: [reason.as_json() for reason in metric.invalid]
            for name, metric in result.metrics.items()
            if metric.invalid
        },
        "partial": result.partial,
        "tests": result.tests,
        "off_neutral": result.off_neutral,
        "gate": verdict and verdict.as_json(),
        "counts": {"ties": 0, "skipped": 0} | result.counts,
        "accounts": _accounts(result),
        "inputs": inputs,
        "precision": result.precision,
        "device": mesh.describe(),
        "versions": _versions(),
        "notices": [*cautions, *result.notices],
        "cautions": len(cautions),  # how many of the first notices only restate other fields
        "weaknesses": list(dict.fromkeys(result.weaknesses)),
        "details": result.details,
    }
    return dict(_plain(document))


def numbers(estimate: Estimate) -> dict[str, Any]:
    return {field: getattr(estimate, field) for field in ("value", "low", "high", "n")}


def write_document(path: Path, document: Document) -> None:
    files.write_text(path, json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_items(path: Path, items: Iterable[Item]) -> None:
    with files.atomic(path) as partial, partial.open("w", encoding="utf-8") as stream:
        for item in items:
            stream.write(json.dumps(_plain(item), allow_nan=False) + "\n")


def read_items(path: Path) -> Iterator[Item]:
    return (documents.parse_json(line, f"{path}, line {number}") for number, line in text.lines(path))
