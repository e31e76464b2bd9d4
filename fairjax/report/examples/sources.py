"""The examples of each eval and model of a run. A model that is compared with the first is shown beside it."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

from fairjax.errors import InputError
from fairjax.evals import comparison
from fairjax.evals.base import Measurements
from fairjax.evals.measurement import Item, Measurement, PackedItems
from fairjax.evals.tasks.definition import Task
from fairjax.report import findings, meanings, measurements, plain
from fairjax.report.examples import of_benchmarks, of_edits, of_tasks
from fairjax.report.examples.base import Example, Side
from fairjax.report.plain import Described
from fairjax.report.result import Document


def _examples(measurement: Measurement, places: Sequence[int] | None = None) -> Iterator[Example]:
    items: Sequence[Item] = measurement.items
    if places is not None and len(places) < len(items):
        items = PackedItems(items[place] for place in places)
    estimators = measurement.metric_set.estimators
    if isinstance(estimators, functools.partial) and isinstance(task := next(iter(estimators.args), None), Task):
        return of_tasks.examples(task, items)
    if items and {"edit", "number", "output"} <= items[0].keys():
        return of_edits.examples(items)
    return of_benchmarks.examples(measurement.metric_set, items)


@dataclasses.dataclass(frozen=True)
class Source:
    """One model's measurement on one eval, with the first model's if the two are paired."""

    name: str  # the eval's
    title: str
    side: str
    measurement: Measurement
    model: str
    before: Measurement | None = None
    before_model: str = ""

    def covers(self, metric: Described) -> bool:
        sides = {self.side, meanings.change_of(self.side), "before"} if self.before else {self.side}
        is_measured = any(name.partition("/")[0] == metric.family for name in self.measurement.estimators)
        return metric.side in sides and metric.task in ("", self.name) and is_measured

    def examples(self) -> Iterator[tuple[Example | None, Example]]:
        """Yields each example after the first model's version of it, if it has one with the same texts."""
        if self.before is None:
            yield from zip(itertools.repeat(None), _examples(self.measurement))
            return
        old_places, new_places = comparison.shared_items([self.before, self.measurement])
        olds = itertools.chain(_examples(self.before, old_places), itertools.repeat(None))
        for old, new in zip(olds, _examples(self.measurement, new_places), strict=False):
            is_paired = old is not None and [side.text for side in old.sides] == [side.text for side in new.sides]
            yield old if is_paired else None, new

    def merged(self, old: Example | None, new: Example) -> Example:
        """Sets the two models side by side or, where the sides are groups already, one above the other."""
        if old is None:
            return new
        models, outcomes = (self.before_model, self.model), new.outcomes
        if old.outcomes != new.outcomes:
            outcomes = [*outcomes, "Outcome changed"]
        if len(new.sides) == 1:
            sides = [dataclasses.replace(one.sides[0], name=name) for name, one in zip(models, (old, new), strict=True)]
            return Example(sides, outcomes, new.size)

        def stacked(*versions: Side) -> Side:
            named = zip(models, versions, strict=True)
            outputs = [
                (name if label == "The model" else f"{label}, by {name}", text)
                for name, side in named
                for label, text in side.outputs
            ]
            return dataclasses.replace(versions[1], outputs=outputs)

        return dataclasses.replace(new, sides=list(map(stacked, old.sides, new.sides)), outcomes=outcomes)


def _can_pair(before: Measurement | None, after: Measurement) -> bool:
    try:
        return before is not None and before is not after and bool(comparison.shared_items([before, after]))
    except InputError:
        return False


def _tests_bias(measurement: Measurement) -> bool:
    return any(meaning.kind == "bias" for meaning in measurements.meanings_of(measurement).values())


def of(document: Document, table: Mapping[str, Measurements]) -> list[Source]:
    """Leaves out controls and, beside evals of bias, the texts on which quality was measured."""
    subjects, before, sources = findings.subjects(document), table.get("before", {}), []
    first = plain.model_name(document, "before")
    for side in (side for side in table if {side, meanings.change_of(side)} & subjects):
        for name, one in table[side].items():
            title = plain.task_topic(name) if "suite" in document["details"] else one.metric_set.title
            source = Source(name, title, side, one, plain.model_name(document, side))
            is_paired = _can_pair(before.get(name), one)
            sources.append(
                dataclasses.replace(source, before=before[name], before_model=first) if is_paired else source
            )
    paired = {source.name for source in sources if source.before}
    sources = [source for source in sources if not (source.side == "before" and source.name in paired)]
    return [source for source in sources if _tests_bias(source.measurement)] or sources
