"""The job that the debiasing methods share: measure, debias once per seed, measure again, and save."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

from fairjax.debias.method import Debiased
from fairjax.engine import progress
from fairjax.jobs import trials
from fairjax.jobs.base import provenance
from fairjax.jobs.evaluation import EvaluationKeys
from fairjax.jobs.methods import MethodJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model, require_head
from fairjax.report import measurements, plots
from fairjax.report.result import Result


class DebiasJob(EvaluationKeys, MethodJob):
    title: ClassVar[str]

    def metric_names(self) -> tuple[str, ...]:
        return self.evaluation_metrics()

    def own_meters(self) -> dict[str, trials.Meter]:
        return {}

    def _trial(self, model: Model, store: trials.Trials, workdir: Workdir, number: int) -> tuple[Any, ...]:
        """One seed's measurements. The first seed's model is the one that is saved."""
        seed = (self.seed + number) % 2**32
        name = f"seed_{seed}"

        @functools.cache
        def debiased() -> Debiased:
            progress.say(f"{self.title} on {model.name}, seed {seed}.")
            return self.model_copy(update={"seed": seed}).fit(model, store.folder / name)

        measured = store.measure_all(name, lambda: debiased().model)
        if number:
            store.forget_training(name)
            return measured, None
        losses = workdir.stage_model(debiased().model, base=model)
        return measured, Debiased(model, debiased().counts, debiased().details | {"under_transformers": losses})

    def run(self, workdir: Workdir) -> Result:
        inputs, model = self.inputs(), self.load_model()
        require_head(model, "lm")
        inputs |= self.evaluation_inputs(model)
        self.check_method(model)
        workdir.begin(model=provenance(model), **inputs)
        store = trials.Trials(workdir.checkpoints, self.meters(self.precision) | self.own_meters())
        before = store.measure_all("untouched", lambda: model)
        overlap = self.find_overlap(self.title, before, self.first_texts)
        by_seed, (first, *_) = zip(*(self._trial(model, store, workdir, n) for n in range(self.seeds)), strict=True)
        after = trials.over_seeds(by_seed)

        workdir.stage_items(measurements.paired_items([before["bias"], after["bias"]]))
        result = measurements.paired(self.title, *([before[role], after[role]] for role in before))
        result.counts |= first.counts | {"seeds": self.seeds}
        result.counts |= {f"{role}_items_in_training_text": count for role, (count, _) in overlap.items()}
        result.details |= first.details | {"seeds": [_values(measured) for measured in by_seed]}
        result.notices += [warning for _, warning in overlap.values()]
        result.notices += first.details["under_transformers"]
        if "history" in first.details:
            result.figures.append(plots.training_curve(first.details["history"]))
        return result


def _values(measured: Mapping[str, Measurement]) -> dict[str, float]:
    return {name: sample.value for found in measured.values() for name, sample in found.samples.items()}
