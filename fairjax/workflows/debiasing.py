"""What the debiasing methods share: measure, debias once per seed, measure again, and save."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from fairjax.debias.method import Debiased
from fairjax.engine import loading, progress
from fairjax.errors import InputError, Lacking
from fairjax.models.architecture import Kind
from fairjax.models.model import Model, require_head
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.runs import trials
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.workflows import quality
from fairjax.workflows.evaluation import Evaluation, with_overlap
from fairjax.workflows.training_texts import TrainingTexts


class MethodJob(Job):
    """What a method's job offers, so that it can run alone or in a contest."""

    title: ClassVar[str]
    model_kinds: ClassVar[tuple[Kind, ...]] = "encoder", "decoder"
    uses: ClassVar[tuple[quality.Use, ...]] = ("language model",)
    control_keys: ClassVar[dict[str, Any]] = {}  # those that leave the fairness term out, where there is one

    corpus: TrainingTexts

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        raise NotImplementedError

    def check(self, model: Model) -> None:
        """Refuses now what `fit` would refuse later."""
        self.corpus.check(model)

    def check_use(self, model: Model) -> None:
        if quality.use_of(model) not in self.uses:
            require_head(model, "lm")

    def check_all(self, model: Model) -> None:
        """`check`, for a model of any kind."""
        self.check_use(model)
        replies = model.architecture.decoder and model.architecture.head("lm")
        if replies and "encoder-decoder" not in self.model_kinds:
            raise Lacking(
                f"{self.title} works on how a model predicts running text, and {model.name} is an encoder-decoder, "
                "which only replies to prompts. input_erasure and attend take one."
            )
        self.check(model)

    def provenance(self) -> dict[str, dict[str, Any]]:
        """Of what the method reads."""
        return self.corpus.provenance()

    def training_texts(self, inputs: Mapping[str, Any]) -> Iterable[str]:
        now = self.corpus.provenance().get("data", {})
        if now.get("hash") != inputs.get("data", {}).get("hash"):
            raise InputError(f"{now['name']} has changed since the model was trained.")
        return self.corpus.first_texts()

    def caution(self, model: Model) -> str | None:
        """What a contest should say about it."""
        return None

    def control(self) -> Self | None:
        return self.replace(**self.control_keys) if self.control_keys else None

    def is_paired(self) -> bool:
        return True


class DebiasJob(MethodJob):
    """A method that is measured on a benchmark."""

    evaluation: Evaluation

    def further_meters(self) -> dict[str, trials.Meter]:
        return {}

    def metric_names(self) -> tuple[str, ...]:
        return *self.evaluation.metric_names(), *self.metrics_given

    def run(self, workdir: Workdir) -> Result:
        return _run(self, workdir)


def _fitted(job: DebiasJob, model: Model, seed: int, store: trials.Trials) -> Debiased:
    progress.say(f"{job.title} on {model.name}, seed {seed}.")
    return job.replace(seed=seed).fit(model, store.training_folder(f"seed_{seed}"))


def _further_seed(job: DebiasJob, model: Model, seed: int, store: trials.Trials) -> trials.Measured:
    """Its model is not saved, so it is made only if a measurement is still missing."""
    debiased = functools.cache(lambda: _fitted(job, model, seed, store).model)
    measured = store.measure_all(f"seed_{seed}", debiased)
    store.forget_training(f"seed_{seed}")
    return measured


def _values(measured: trials.Measured) -> dict[str, float]:
    return {name: sample.value for measurement in measured.values() for name, sample in measurement.samples.items()}


def _run(job: DebiasJob, workdir: Workdir) -> Result:
    corpus = job.corpus
    inputs, model = job.provenance(), corpus.load()
    job.check_use(model)
    evaluation = job.evaluation.fitted(model)
    inputs |= evaluation.provenance(model)
    job.check_all(model)
    meters, _ = evaluation.meters(model, corpus.precision)
    workdir.begin(model=loading.provenance(model), **inputs)

    store = trials.Trials(workdir, meters | job.further_meters())
    before = store.measure_all("untouched", lambda: model)
    overlap = evaluation.find_overlap(job.title, before, corpus.first_texts)
    first = _fitted(job, model, corpus.seed, store)
    by_seed = [store.measure_all(f"seed_{corpus.seed}", lambda: first.model)]
    losses = workdir.stage_model(first.model, base=model, needs_states=evaluation.jobs()["bias"].job == "seat")
    first = Debiased(model, first.counts, first.details)  # frees its weights for the further seeds
    by_seed += (_further_seed(job, model, (corpus.seed + n) % 2**32, store) for n in range(1, evaluation.seeds))
    after = with_overlap(trials.over_seeds(by_seed), overlap)

    workdir.stage_items(measurements.paired_items([before["bias"], after["bias"]]))
    result = measurements.paired(job.title, *([before[role], after[role]] for role in before))
    result.counts |= first.counts | {"seeds": evaluation.seeds}
    result.counts |= {f"{role}_items_in_training_text": spoilt.items for role, spoilt in overlap.items()}
    result.details |= first.details | {"under_transformers": losses, "seeds": list(map(_values, by_seed))}
    result.notices += [spoilt.warning for spoilt in overlap.values()] + losses
    if "history" in first.details:
        result.figures.append(plots.training_curve(first.details["history"]))
    return result
