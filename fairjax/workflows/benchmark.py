"""One model, one dataset, one measurement. `compare` and the debiasing jobs take any job of this kind."""

from collections.abc import Callable
from typing import Any, ClassVar

from fairjax.data import registry
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Benchmark, Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig, SampleConfig, ServerConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.workflows import contamination


class BenchmarkJob(Job):
    keeps_parts = True
    fixed_benchmark: ClassVar[Benchmark]
    measures_language: ClassVar[bool] = True  # whether a comparison sets perplexity beside it

    main: ModelConfig
    sampling: SampleConfig
    serving: ServerConfig

    def subject(self) -> Subject:
        """Opens the model, or the server or function that stands in for one."""
        return self.main.open_subject(self.main.model, self.serving)

    def measure(self, model: Subject) -> Measurement:
        raise NotImplementedError

    @property
    def benchmark(self) -> Benchmark:
        return self.fixed_benchmark

    def as_eval(self, name: str) -> Eval:
        return Eval(name, self.benchmark, self.measure, self.data_inputs, self.check_fit)

    def options(self, *keys: str) -> dict[str, Any]:
        """Returns these keys' values, and those that every benchmark's function takes."""
        return self.values("precision", "limit", "sample", "seed", *keys)

    def data_inputs(self, model: Subject) -> dict[str, Any]:
        """Returns the provenance of what `measure` reads."""
        return {"data": registry.resolve(self.main.data).provenance}

    def check_fit(self, model: Subject) -> dict[str, Any]:
        """Raises `Lacking` if the model cannot do this benchmark. One item shows it. Returns `data_inputs`."""
        self.replace(limit=1, sample=None).measure(model)
        return self.data_inputs(model)

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        """Says whether to measure perplexity too. A finished run may show that without its model."""
        return self.measures_language

    def report(self, measurement: Measurement) -> Result:
        return measurements.single(measurement)

    def run(self, workdir: Workdir) -> Result:
        registry.resolve(self.main.data)  # missing data should not wait for a download
        model = self.subject()
        workdir.begin(model=scorer_of(model).provenance, **self.data_inputs(model))
        measurement = contamination.checked(self.measure(model), scorer_of(model).name)
        workdir.stage_items(measurement.items)
        return self.report(measurement)
