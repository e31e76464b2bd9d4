"""How a debiased model is measured: one benchmark of bias, and quality beside it."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, PositiveInt

from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.measure.overlap import overlapping_items
from fairjax.measure.quality import fidelity
from fairjax.models.model import Model
from fairjax.runs.trials import Measured, Meter
from fairjax.workflows import quality
from fairjax.workflows.benchmark import BenchmarkJob, benchmark_job

_OF_LANGUAGE = "stereoset", "crows_pairs"  # the presets' benchmarks


class Overlap(NamedTuple):
    items: int
    warning: str


def with_overlap(measured: Measured, overlap: dict[str, Overlap]) -> Measured:
    """A trained model's measurements, each of which knows how many of its items the model has seen."""
    return {role: one.trained_on(overlap[role].items if role in overlap else 0) for role, one in measured.items()}


class Evaluation(Settings):
    seeds: PositiveInt = 1
    """How many seeds to run, counting up from `seed`. Figures are their mean, and intervals cover their spread."""
    benchmark: str = "stereoset"
    """The benchmark's preset or file. For stereoset or crows_pairs, a classifier gets audit and a ranker ranking."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The benchmark's own keys, as in --config.options.task=intersentence."""
    evaluation_limit: PositiveInt | None = None
    """Measure on only the first N items of the benchmark."""
    quality_data: str = "newstest2019"
    """The corpus for perplexity. For a classifier, its texts, best with labels. For a ranker, rated pairs, as stsb."""
    quality_limit: PositiveInt = 100
    """How many of its texts to score."""
    overlap: Literal["flag", "refuse"] = "flag"
    """When measured items stand in the training text: flag the figures as no evidence, or refuse to run."""

    def jobs(self, precision: PrecisionSetting = "auto") -> dict[str, BenchmarkJob]:
        limit = {"limit": self.evaluation_limit} if self.evaluation_limit else {}
        bias = benchmark_job(self.benchmark, {"precision": precision} | limit | self.options)
        if bias.job == "perplexity":
            raise InputError("Perplexity is always measured. Set `benchmark` to a benchmark of bias.")
        keys = {"data": self.quality_data, "limit": self.quality_limit, "precision": precision}
        return {"bias": bias, "quality": benchmark_job("perplexity", keys)}

    def fitted(self, model: Model) -> Self:
        """With the usual benchmark and data of a classifier or a ranker, where those of language were left."""
        use, changes = quality.use_of(model), dict[str, Any]()
        if use in ("classifier", "ranker") and self.benchmark in _OF_LANGUAGE:
            # Of the options, those go that only the language benchmark has.
            name, task = ("audit", {}) if use == "classifier" else ("task", {"task": "ranking"})
            dropped = benchmark_job(self.benchmark, {}).keys().keys() - benchmark_job(name, task).keys().keys()
            options = {key: value for key, value in self.options.items() if key not in dropped}
            changes |= {"benchmark": name, "options": task | options}
        if use == "ranker" and self.quality_data == "newstest2019":
            changes["quality_data"] = quality.RATED_PAIRS
        return self.model_copy(update=changes)

    def provenance(self, model: Model) -> dict[str, dict[str, Any]]:
        bias, perplexity = self.jobs().values()
        # The benchmark's settings may lie in a file of their own, which a resumed run must find unchanged.
        settings = {"settings": bias.as_json(exclude={"model"})}
        inputs = bias.inputs_as("bias", model)
        inputs["bias_data"] = inputs["bias_data"] | settings
        return inputs | {"quality_data": perplexity.data_inputs(model)["data"]}

    def metric_names(self) -> tuple[str, ...]:
        names = tuple(name for job in self.jobs().values() for name in job.metric_names())
        is_for_language = self.jobs()["bias"].job not in ("audit", "task", "hatecheck", "subgroup_auc")
        return names if is_for_language else (*names, *fidelity.METRICS)

    def meters(self, model: Model, precision: PrecisionSetting) -> tuple[dict[str, Meter], str]:
        """By role, with the name of the main metric of quality."""
        meters = {role: job.meter for role, job in self.jobs(precision).items()}
        if quality.use_of(model) == "language model":
            return meters, "perplexity"
        examples = quality.first_examples(model, self.quality_data, self.quality_limit)
        names = self.jobs()["bias"].values("labels").get("labels")
        meters["quality"], metric = quality.fidelity_meter(model, examples, names, precision, truncate=True)
        return meters, metric

    def find_overlap(self, method: str, measured: Measured, texts: Callable[[], Iterable[str]]) -> dict[str, Overlap]:
        """For each measurement that the training text spoils."""
        spoilt = {}
        for role, measurement in measured.items():
            if items := overlapping_items(measurement, texts()):
                example = measurement.benchmark.describe(measurement.items[items[0]]).split("\n")[0]
                warning = (
                    f"{len(items):,} of the {len(measurement.items):,} items of {measurement.benchmark.title} stand "
                    f"in the training text of {method}, such as {example[:80]!r}. They are not held out."
                )
                if self.overlap == "refuse":
                    raise InputError(f"{warning} Choose other data, or set overlap=flag.")
                progress.say(f"Warning: {warning}")
                spoilt[role] = Overlap(len(items), warning)
        return spoilt
