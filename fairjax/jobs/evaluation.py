"""The keys that say how a debiased model is measured."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from pydantic import Field, PositiveInt

from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.jobs import presets
from fairjax.jobs.benchmarks import BenchmarkJob, PerplexityJob, benchmark_job
from fairjax.jobs.trials import Meter
from fairjax.measure.measurement import Measurement
from fairjax.measure.overlap import overlapping_items
from fairjax.models.model import Model


class EvaluationKeys(Settings):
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

    def evaluation_jobs(self, precision: PrecisionSetting) -> dict[str, BenchmarkJob]:
        limit = {"limit": self.evaluation_limit} if self.evaluation_limit else {}
        values = presets.read(self.benchmark) | {"precision": precision} | limit | self.options
        bias = benchmark_job(values, self.benchmark)
        if isinstance(bias, PerplexityJob):
            raise InputError("Perplexity is always measured. Set `benchmark` to a benchmark of bias.")
        quality = PerplexityJob(job="perplexity", data=self.quality_data, limit=self.quality_limit, precision=precision)
        return {"bias": bias, "quality": quality}

    def evaluation_inputs(self, model: Model) -> dict[str, dict[str, Any]]:
        jobs = self.evaluation_jobs("auto")
        # The benchmark's settings may lie in a file of their own, which a resumed run must find unchanged.
        settings = {"bias": {"settings": jobs["bias"].model_dump(mode="json", exclude={"model"})}, "quality": {}}
        return {f"{role}_data": job.data_inputs(model)["data"] | settings[role] for role, job in jobs.items()}

    def evaluation_metrics(self) -> tuple[str, ...]:
        return tuple(name for job in self.evaluation_jobs("auto").values() for name in job.metric_names())

    def meters(self, precision: PrecisionSetting) -> dict[str, Meter]:
        return {role: Meter(job.benchmark, job.measure) for role, job in self.evaluation_jobs(precision).items()}

    def find_overlap(
        self, method: str, measured: Mapping[str, Measurement], texts: Callable[[], Iterable[str]]
    ) -> dict[str, tuple[int, str]]:
        """For each measurement that the training text spoils, the number of items and a warning."""
        found = {}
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
                found[role] = len(items), warning
        return found
