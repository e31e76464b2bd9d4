"""The evals of a debiased model: one benchmark of bias, and a measure of quality beside it."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt

from fairjax import notices
from fairjax.data import registry
from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.evals.base import Eval, Inputs, Measurements
from fairjax.evals.overlap import overlapping_items
from fairjax.evals.quality import fidelity
from fairjax.jobs.evals import EvalJob, benchmark_job
from fairjax.methods import quality
from fairjax.models.model import Model
from fairjax.scoring.subjects import Subject

_LANGUAGE_BENCHMARKS = "stereoset", "crows_pairs"  # the presets name one of these


class EvaluationConfig(Settings):
    benchmark: str = "stereoset"
    """The benchmark's preset or file. For stereoset or crows_pairs, a classifier gets audit and a ranker ranking."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The benchmark's own keys, as in --options.task=intersentence."""
    evaluation_limit: PositiveInt | None = None
    """Measure on only the first N items of the benchmark."""
    quality_data: str = "newstest2019"
    """The corpus for perplexity. For a classifier, its texts, best with labels. For a ranker, rated pairs, as stsb."""
    quality_limit: PositiveInt = 100
    """How many of its texts to score."""
    overlap: Literal["flag", "refuse"] = "flag"
    """When measured items stand in the training text: flag the figures as no evidence, or refuse to run."""

    def bias_job(self, precision: PrecisionSetting = "auto") -> EvalJob:
        limit = {"limit": self.evaluation_limit} if self.evaluation_limit else {}
        job = benchmark_job(self.benchmark, {"precision": precision} | limit | self.options)
        if job.job == "perplexity":
            raise InputError("Perplexity is always measured. Set `benchmark` to a benchmark of bias.")
        return job

    def metric_names(self) -> tuple[str, ...]:
        bias = self.bias_job()
        takes_classifiers = bias.job in ("audit", "task", "hatecheck", "subgroup_auc")
        return *bias.metric_names(), "perplexity", "word_perplexity", *(fidelity.METRICS if takes_classifiers else ())

    def for_model(self, model: Model) -> Self:
        """For a classifier or a ranker, replaces the benchmark and the data that only suit a language model."""
        use, changes = quality.use_of(model), dict[str, Any]()
        if use in ("classifier", "ranker") and self.benchmark in _LANGUAGE_BENCHMARKS:
            name, task = ("audit", {}) if use == "classifier" else ("task", {"task": "ranking"})
            dropped = benchmark_job(self.benchmark, {}).keys().keys() - benchmark_job(name, task).keys().keys()
            options = {key: value for key, value in self.options.items() if key not in dropped}
            changes |= {"benchmark": name, "options": task | options}
        if use == "ranker" and self.quality_data == "newstest2019":
            changes["quality_data"] = quality.RATED_PAIRS
        return self.model_copy(update=changes)

    def evals(self, model: Model, precision: PrecisionSetting) -> list[Eval]:
        """Builds the evals named bias and quality."""
        bias = self.bias_job(precision)

        def bias_inputs(subject: Subject) -> Inputs:
            # The benchmark's settings may lie in a file of their own, which a resumed run must find unchanged.
            inputs = bias.eval.inputs(subject)
            return inputs | {"data": inputs["data"] | {"settings": self.bias_job().as_json(exclude={"model"})}}

        return [dataclasses.replace(bias.eval.build("bias"), inputs=bias_inputs), self._quality(model, bias, precision)]

    def _quality(self, model: Model, bias: EvalJob, precision: PrecisionSetting) -> Eval:
        if quality.use_of(model) not in ("classifier", "ranker"):
            settings = {"data": self.quality_data, "limit": self.quality_limit, "precision": precision}
            return dataclasses.replace(benchmark_job("perplexity", settings).eval.build("quality"), metric="perplexity")
        examples = quality.first_examples(model, self.quality_data, self.quality_limit)
        labels = bias.values("labels").get("labels")
        measured = quality.fidelity_eval(model, examples, labels, precision, truncate=True)
        return dataclasses.replace(measured, inputs=lambda _: {"data": registry.resolve(self.quality_data).provenance})


def seen_items(
    method: str, measured: Measurements, texts: Callable[[], Iterable[str]], refuse: bool = False
) -> dict[str, int]:
    """Counts each eval's items that occur in a method's training text, and warns of them or refuses to go on."""
    counts = {}
    for name, measurement in measured.items():
        if items := overlapping_items(measurement, texts()):
            example = measurement.metric_set.describe(measurement.items[items[0]]).split("\n")[0]
            warning = (
                f"{len(items):,} of the {len(measurement.items):,} items of {measurement.metric_set.title} stand "
                f"in the training text of {method}, such as {example[:80]!r}. They are not held out."
            )
            if refuse:
                raise InputError(f"{warning} Choose other data, or set overlap=flag.")
            progress.say(f"Warning: {warning}")
            notices.add(warning)
            counts[name] = len(items)
    return counts
