"""The one loop that measures models: arms by evals by seeds, resuming from the measurements that are stored."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from fairjax.engine import progress
from fairjax.evals.base import Eval, Measurements
from fairjax.evals.measurement import Measurement
from fairjax.report.result import numbers
from fairjax.runs.workdir import Workdir
from fairjax.scoring import parts
from fairjax.scoring.subjects import Subject
from fairjax.stats.inference import Estimate

_STORED_FIELDS = "protocol", "counts", "precision", "details", "partial"
Load = Callable[[], Subject]
_SEEDS = "How many seeds to run, counting up from `seed`. Figures are their mean, and intervals cover their spread."
Seeds = Annotated[int, Field(gt=0, description=_SEEDS)]  # the type of a job's key `seeds`


class Arm:
    """One condition of a study, which gives a model for each seed."""

    is_seeded = True  # otherwise it is measured once
    parent: "Arm | None" = None  # an earlier arm whose model this one starts from
    skipped: Collection[str] = ()  # the evals that it is not measured on
    seen_items: Mapping[str, int] = {}  # how many of each eval's items occur in its training text

    def key(self, seed: int) -> str:
        """Names the seed's model in the workdir. Models with equal keys share their stored measurements."""
        raise NotImplementedError

    def model(self, seed: int) -> Subject:
        raise NotImplementedError

    def release(self, seed: int) -> None:
        """Frees what the seed's model holds in memory and on disk, once it has been measured."""


class Row(NamedTuple):
    arm: str
    seed: int | None  # None for an arm that does not depend on the seed
    eval: str
    metric: str
    estimate: Estimate


def pooled(by_seed: Sequence[Measurements]) -> dict[str, Measurement]:
    """Combines the seeds' measurements, so that estimates are their mean and intervals cover their spread."""
    first, *others = by_seed
    return {
        name: dataclasses.replace(one, other_seeds=tuple(other[name].items for other in others)) if others else one
        for name, one in first.items()
    }


class Table(dict[str, Measurements]):
    """A study's results. `table[arm][eval]` is pooled over the seeds, and `rows` is the tidy form."""

    def __init__(self, runs: dict[str, dict[int | None, Measurements]]) -> None:
        super().__init__({arm: pooled(list(by_seed.values())) for arm, by_seed in runs.items()})
        self._runs = runs

    def joined(self, other: "Table") -> "Table":
        return Table(self._runs | other._runs)

    def rows(self) -> Iterator[Row]:
        for arm, by_seed in self._runs.items():
            for seed, measurements in by_seed.items():
                for name, measurement in measurements.items():
                    yield from (Row(arm, seed, name, *metric) for metric in measurement.metrics.items())

    def as_json(self) -> list[dict[str, Any]]:
        return [row._asdict() | {"estimate": numbers(row.estimate)} for row in self.rows()]


def measure_once(workdir: Workdir, key: str, evaluation: Eval, load: Load) -> Measurement:
    """Returns the measurement stored under this key. Only if there is none does it load the model and measure it."""

    def compute() -> dict[str, Any]:
        with parts.kept_by(None):  # training has its own checkpoints
            model = load()
        progress.say(f"Measuring {key}: {evaluation.metric_set.title}.")
        measured = evaluation.measure(model)
        fields = {field: getattr(measured, field) for field in _STORED_FIELDS}
        return fields | {"tests": measured.own_tests, "items": list(measured.items)}

    workdir.journal.scope = f"{key}.{evaluation.name}"
    stored = workdir.remember(f"{key}.{evaluation.name}", compute)
    return Measurement(evaluation.metric_set, own_tests=stored.pop("tests"), **stored)


def study(
    arms: Mapping[str, Arm],
    evals: Sequence[Eval],
    workdir: Workdir,
    seeds: Sequence[int] = (0,),
    measure: Callable[[Workdir, str, Eval, Load], Measurement] = measure_once,
) -> Table:
    """Measures every arm on every eval, for every seed.

    A model is loaded or trained only if one of its measurements is not yet stored in the workdir, and is released
    before the next one, so a killed study resumes and a long one does not fill the memory.
    """
    runs: dict[str, dict[int | None, Measurements]] = {name: {} for name in arms}
    for seed in seeds:
        for name, arm in arms.items():
            if runs[name] and not arm.is_seeded:
                continue
            load = functools.cache(functools.partial(arm.model, seed))
            runs[name][seed if arm.is_seeded else None] = {
                one.name: measure(workdir, arm.key(seed), one, load).trained_on(arm.seen_items.get(one.name, 0))
                for one in evals
                if one.name not in arm.skipped
            }
            if not any(other.parent is arm for other in arms.values()):
                arm.release(seed)
    return Table(runs)


def seeds_from(first: int, count: int) -> list[int]:
    return [(first + number) % 2**32 for number in range(count)]
