"""Everyday words for a result's metrics, for readers who know no statistics. The phrases are in plain.yaml."""

import dataclasses
import functools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from fairjax.data import documents
from fairjax.evals import counterfactual_gaps
from fairjax.evals.tasks import definition
from fairjax.report import meanings, summary
from fairjax.report.meanings import Meaning
from fairjax.report.result import Document
from fairjax.stats.reasons import Cause

_MOST_LISTED = 4
_SIZES = (10, "large"), (2, "medium")  # from this many points of 100
_UNNAMED = {"before": "the original", "after": "the changed version"}
_NEARLY_0 = 1e-5
_PLAIN_UNITS = {"%": "%", "points": " points", "words": " words", "places": " places", "tokens": " tokens"}


@functools.cache
def phrases() -> dict[str, Any]:
    return dict(documents.read_document(Path(__file__).with_suffix(".yaml")))


@functools.cache
def _task_files() -> str:
    """Returns the shipped tasks as text, since parsing them all would slow every run."""
    return " ".join(word for path in definition.shipped().values() for word in path.read_text("utf-8").split())


def _is_shipped(family: str, meaning: Meaning) -> bool:
    """Says whether a bias metric is ours. A user's own may have the same name and measure something else."""
    of_repairs = counterfactual_gaps.MEANINGS.get(family, ("", ""))[1]
    if meaning.kind != "bias" or meaning.text in (meanings.of(family).text, of_repairs):
        return True
    return f"meaning: {meaning.text}" in _task_files()


def rounded(value: float) -> str:
    """Writes two or three digits, and never rounds a value to 0 or to 100 that is neither."""
    if not math.isfinite(value) or value == round(value) or 10 <= abs(value) < 99 or abs(value) > 101:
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


def size(points: float) -> str:
    return next((word for least, word in _SIZES if points >= least), "small")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    return capitalised(text) + ("" if text.endswith(".") else ".")


def spaced(name: str) -> str:
    return name.replace("_", " ")


def name_and_kind(subgroup: str) -> tuple[str, str]:
    """Splits `religion/Sikh` into `Sikh` and ` (religion)`."""
    kind, _, name = spaced(subgroup).rpartition("/")
    return name, kind and f" ({kind.replace('/', ', ')})"


def group_name(subgroup: str) -> str:
    return "".join(name_and_kind(subgroup))


def metrics() -> dict[str, list[str]]:
    return phrases()["metrics"]  # type: ignore[no-any-return]


class Shortfall(NamedTuple):
    why: str  # a clause that can follow "because"
    advice: str


def cause(name: Cause) -> Shortfall:
    return Shortfall(*phrases()["causes"].get(name, phrases()["causes"][Cause.UNCHECKED]))


def task_topic(task: str) -> str:
    return str(phrases()["tasks"].get(task, spaced(task)))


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
        return group_name(self.subgroup)

    @property
    def entry(self) -> list[str]:
        """Its topic and its sentences."""
        if self.family not in metrics() or not _is_shipped(self.family, self.meaning):
            return [f"“{spaced(self.family)}”"]
        keys = [f"{self.family}/{self.subgroup}", f"{self.family}/"] if self.subgroup else []
        return metrics()[next(filter(metrics().__contains__, keys), self.family)]

    @property
    def topic(self) -> str:
        return self.entry[0]

    @property
    def full_topic(self) -> str:
        return f"{self.topic} for {self.group}" if self.subgroup else self.topic

    def amount(self, value: float, is_difference: bool = False) -> str:
        """Writes a value with its unit, if that is an everyday one."""
        unit = "points" if is_difference and self.meaning.unit == "%" else self.meaning.unit
        text, words = "nearly 0" if 0 < abs(value) < _NEARLY_0 else rounded(value), _PLAIN_UNITS.get(unit, "")
        return text + (words.removesuffix("s") if text == "1" else words)


def topics(described: Iterable[Described]) -> str:
    """Names the tasks of a suite's metrics, or else their topics, without those that only restate another."""
    every = list(described)
    families, restated_by = {metric.family for metric in every}, phrases()["restated_by"]
    return listed(
        task_topic(one.task) or one.topic for one in every if one.task or restated_by.get(one.family) not in families
    )


def describe(document: Document, name: str) -> Described:
    side, key = meanings.split_side(name)
    family, *rest = key.split("/")
    tasks = tasks_of(document)
    task = rest.pop(0) if rest and rest[0] in tasks else family if family in tasks else ""
    stored = document["meanings"].get(family)
    subgroup = "/".join(rest[:-1] if rest[-1:] == ["quality"] else rest)
    meaning = Meaning(**stored) if stored else meanings.of(family)
    unit = meaning.unit or phrases()["units"].get(family, "")
    return Described(name, side, task, family, subgroup, meaning._replace(unit=unit))


def model_name(document: Document, side: str) -> str:
    """Names a side's model, or the model whose change it is. A lone model needs no name."""
    details, side = document["details"], side.replace("change", "after", 1)
    if "suite" in details:
        return str(details["suite"]["models"].get(f"{side}/", ""))
    if "contest" in details:
        return side.removeprefix("after_").replace("before", "untouched")
    names = details.get("sides", {})
    return str(
        dict(zip(names, summary.short_names(list(names.values())), strict=True)).get(side, _UNNAMED.get(side, side))
    )


def models(document: Document) -> list[str]:
    """Lists the models that the run was given."""
    roles = (role for role in document["inputs"] if role == "model" or meanings.split_side(f"{role}/_")[0])
    return [document["inputs"][role]["name"] for role in roles if not role.endswith("_run")]
