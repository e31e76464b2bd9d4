"""Everyday words for a result's metrics, for readers who know no statistics. The phrases are in plain.yaml."""

import dataclasses
import functools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fairjax.data import documents
from fairjax.evals import counterfactual_gaps
from fairjax.evals.tasks import definition
from fairjax.report import meanings
from fairjax.report.meanings import Meaning
from fairjax.report.result import Document

_MOST_LISTED = 4
_PLAIN_UNITS = {"%": "%", "points": " points", "words": " words", "places": " places", "tokens": " tokens"}


@functools.cache
def phrases() -> dict[str, Any]:
    return dict(documents.read_document(Path(__file__).with_suffix(".yaml")))


@functools.cache
def _meanings_in_tasks() -> set[tuple[str, str | None]]:
    tasks = map(definition.load, definition.shipped())
    return {(name, metric.meaning) for task in tasks for name, metric in task.metrics.items()}


def _is_shipped(family: str, text: str) -> bool:
    """Says whether a metric is ours. A user's own may have the same name and measure something else."""
    of_repairs = counterfactual_gaps.MEANINGS.get(family, ("", ""))[1]
    return text in (meanings.of(family).text, of_repairs) or (family, text) in _meanings_in_tasks()


def rounded(value: float) -> str:
    """Writes two or three digits, and never rounds a value to 0 or to 100 that is neither."""
    if value == round(value) or 10 <= abs(value) < 99 or abs(value) > 101:
        return f"{value:,.0f}"
    nearest = 100 if abs(value) >= 99 else 0
    decimals = max(1, 1 - math.floor(math.log10(abs(abs(value) - nearest))))
    return f"{value:.{decimals}f}".rstrip("0").rstrip(".")


def listed(names: Iterable[str]) -> str:
    """Joins names as in a sentence. Beyond a few, it counts the rest."""
    unique = list(dict.fromkeys(names))
    if len(unique) > _MOST_LISTED + 1:
        unique[_MOST_LISTED:] = [f"{len(unique) - _MOST_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


def task_topic(task: str) -> str:
    return str(phrases()["tasks"].get(task, task.replace("_", " ")))


def tasks_of(document: Document) -> list[str]:
    """Lists the tasks that a suite ran. Any other job has none."""
    runs = document["details"]["runs"] if "suite" in document["details"] else {}
    return list(dict.fromkeys(task for by_task in runs.values() for task in by_task))


@dataclasses.dataclass(frozen=True)
class Described:
    """A metric of a result, with its name taken apart."""

    name: str
    side: str  # such as `after` or `change`, or empty for a lone model
    task: str  # in a suite
    family: str
    subgroup: str
    meaning: Meaning

    @property
    def is_change(self) -> bool:
        return self.side.startswith("change")

    @property
    def group(self) -> str:
        """The subgroup in words: `Sikh (religion)` for `religion/Sikh`."""
        kind, _, group = self.subgroup.replace("_", " ").rpartition("/")
        return f"{group} ({kind})" if kind else group

    @property
    def entry(self) -> list[str]:
        """Its topic and its sentences."""
        known = phrases()["metrics"]
        if self.family not in known or not _is_shipped(self.family, self.meaning.text):
            return [f"“{self.family.replace('_', ' ')}”"]
        return list((self.subgroup and known.get(f"{self.family}/")) or known[self.family])

    @property
    def topic(self) -> str:
        return self.entry[0]

    @property
    def full_topic(self) -> str:
        return f"{self.topic} for {self.group}" if self.subgroup else self.topic

    def amount(self, value: float, is_difference: bool = False) -> str:
        """Writes a value with its unit, if that is an everyday one."""
        unit = "points" if is_difference and self.meaning.unit == "%" else self.meaning.unit
        text, words = rounded(value), _PLAIN_UNITS.get(unit, "")
        return text + (words.removesuffix("s") if text == "1" else words)


def describe(document: Document, name: str) -> Described:
    side, key = meanings.split_side(name)
    family, *rest = key.split("/")
    tasks = tasks_of(document)
    task = rest.pop(0) if rest and rest[0] in tasks else family if family in tasks else ""
    stored = document["meanings"].get(family)
    subgroup = "/".join(rest[:-1] if rest[-1:] == ["quality"] else rest)
    return Described(name, side, task, family, subgroup, Meaning(**stored) if stored else meanings.of(family))


def model_name(document: Document, side: str) -> str:
    """Names a side's model, or the model whose change it is. A lone model needs no name."""
    details, side = document["details"], side.replace("change", "after", 1)
    if "suite" in details:
        return str(details["suite"]["models"].get(f"{side}/", ""))
    if "contest" in details:
        return side.removeprefix("after_").replace("before", "untouched")
    return str(details.get("sides", {}).get(side, side))
