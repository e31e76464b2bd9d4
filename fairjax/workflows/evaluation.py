"""How a debiased model is measured: one benchmark of bias, and perplexity beside it."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.measure.overlap import overlapping_items
from fairjax.models.model import Model
from fairjax.runs.trials import Measured, Meter
from fairjax.workflows.benchmark import BenchmarkJob, benchmark_job


class Overlap(NamedTuple):
    items: int
    warning: str


class Evaluation(Settings):
    seeds: PositiveInt = 1
    """How many seeds to run, counting up from `seed`. Figures are their mean, and intervals cover their spread."""
    benchmark: str = "stereoset"
    """The preset or config file of the benchmark."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The benchmark's own keys, as in --config.options.task=intersentence."""
    evaluation_limit: PositiveInt | None = None
    """Measure on only the first N items of the benchmark."""
    quality_data: str = "newstest2019"
    """The corpus for perplexity."""
    quality_limit: PositiveInt = 100
    """How many of its texts to score."""
    overlap: Literal["flag", "refuse"] = "flag"
    """What to do when measured items stand in the training text: flag or refuse."""

    def jobs(self, precision: PrecisionSetting = "auto") -> dict[str, BenchmarkJob]:
        limit = {"limit": self.evaluation_limit} if self.evaluation_limit else {}
        bias = benchmark_job(self.benchmark, {"precision": precision} | limit | self.options)
        if bias.job == "perplexity":
            raise InputError("Perplexity is always measured. Set `benchmark` to a benchmark of bias.")
        quality = {"data": self.quality_data, "limit": self.quality_limit, "precision": precision}
        return {"bias": bias, "quality": benchmark_job("perplexity", quality)}

    def provenance(self, model: Model) -> dict[str, dict[str, Any]]:
        bias, quality = self.jobs().values()
        # The benchmark's settings may lie in a file of their own, which a resumed run must find unchanged.
        settings = {"settings": bias.as_json(exclude={"model"})}
        return {
            "bias_data": bias.data_inputs(model)["data"] | settings,
            "quality_data": quality.data_inputs(model)["data"],
        }

    def metric_names(self) -> tuple[str, ...]:
        return tuple(name for job in self.jobs().values() for name in job.metric_names())

    def meters(self, precision: PrecisionSetting) -> dict[str, Meter]:
        return {role: job.meter for role, job in self.jobs(precision).items()}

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
