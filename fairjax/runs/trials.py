"""Measures debiased models, and keeps each finished measurement so that a long job resumes where it stopped."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fairjax import files
from fairjax.engine import mesh, progress
from fairjax.measure.measurement import Benchmark, Measurement
from fairjax.runs.workdir import Workdir
from fairjax.scoring import parts
from fairjax.scoring.subjects import Subject

_STORED_FIELDS = "protocol", "counts", "precision", "details", "partial"


Measured = dict[str, Measurement]  # by role, such as bias and quality


class Meter(NamedTuple):
    benchmark: Benchmark
    measure: Callable[[Subject], Measurement]


class Trials:
    def __init__(self, workdir: Workdir, meters: Mapping[str, Meter]) -> None:
        self.folder, self.training_folder, self.meters = workdir.checkpoints, workdir.training_folder, meters
        self._workdir = workdir

    def measure(self, name: str, role: str, model: Callable[[], Subject]) -> Measurement:
        """`model` is called only if the measurement is not yet stored."""
        meter = self.meters[role]

        def compute() -> dict[str, Any]:
            with parts.kept_by(None):  # training has its own checkpoints
                made = model()
            progress.say(f"Measuring {name}: {meter.benchmark.title}.")
            measured = meter.measure(made)
            fields = {field: getattr(measured, field) for field in _STORED_FIELDS}
            return fields | {"tests": measured.own_tests, "items": list(measured.items)}

        self._workdir.journal.scope = f"{name}.{role}"
        stored = self._workdir.remember(f"{name}.{role}", compute)
        return Measurement(meter.benchmark, own_tests=stored.pop("tests"), **stored)

    def measure_all(self, name: str, model: Callable[[], Subject]) -> dict[str, Measurement]:
        return {role: self.measure(name, role, model) for role in self.meters}

    def forget_training(self, name: str) -> None:
        """Frees the disk of a model's checkpoints, once it has been measured."""
        if mesh.is_leader():
            files.remove(self.folder / name)


def over_seeds(trials: Sequence[Mapping[str, Measurement]]) -> dict[str, Measurement]:
    return {
        role: dataclasses.replace(first, other_seeds=tuple(trial[role].items for trial in trials[1:]))
        for role, first in trials[0].items()
    }


def damage(before: Measurement, after: Measurement) -> float:
    """In nats: the rise in loss per token or, without a perplexity, the drift of the outputs."""
    if "drift" in after.samples:
        return after.samples["drift"].value
    return math.log(after.samples["perplexity"].value / before.samples["perplexity"].value)
