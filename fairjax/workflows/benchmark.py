"""One model, one dataset, one measurement. `compare` and the debiasing jobs take any job of this kind."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from fairjax.data import registry
from fairjax.errors import InputError
from fairjax.measure.measurement import Benchmark, Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs import catalogue, presets
from fairjax.runs.finished import Run
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelKeys, SampleKeys, ServerKeys
from fairjax.runs.trials import Meter
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.workflows import contamination


class BenchmarkJob(Job):
    keeps_parts = True
    fixed_benchmark: ClassVar[Benchmark]
    measures_language: ClassVar[bool] = True  # whether a comparison sets perplexity beside it

    main: ModelKeys
    sampling: SampleKeys
    serving: ServerKeys

    def subject(self) -> Subject:
        """The model, or the server or function that stands in for one."""
        return self.main.open_subject(self.main.model, self.serving)

    def measure(self, model: Subject) -> Measurement:
        raise NotImplementedError

    @property
    def benchmark(self) -> Benchmark:
        return self.fixed_benchmark

    @property
    def meter(self) -> Meter:
        return Meter(self.benchmark, self.measure)

    def options(self, *keys: str) -> dict[str, Any]:
        """These keys, and those that every benchmark's function takes."""
        return self.values("precision", "limit", "sample", "seed", *keys)

    def data_inputs(self, model: Subject) -> dict[str, Any]:
        """The provenance of what `measure` reads."""
        return {"data": registry.resolve(self.main.data).provenance}

    def inputs_as(self, role: str, model: Subject) -> dict[str, Any]:
        """For a job that runs this benchmark: all its inputs, as ROLE_data, ROLE_task and so on."""
        return in_role(role, self.data_inputs(model))

    def check_fit(self, model: Subject) -> dict[str, Any]:
        """Raises `Lacking` if the model cannot do this benchmark. One item shows it. Returns `data_inputs`."""
        self.replace(limit=1, sample=None).measure(model)
        return self.data_inputs(model)

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        """A finished run may tell without opening its model."""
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


def in_role(role: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """A chat template is left out: it belongs to one model, and is in that model's own provenance."""
    return {f"{role}_{name}": entry for name, entry in inputs.items() if name != "chat_template"}


def _not_a_benchmark(name: object) -> InputError:
    return InputError(f"{name} is not a benchmark. A trained model goes where a model is asked for.")


def benchmark_job(name: str, settings: Mapping[str, Any]) -> BenchmarkJob:
    """From a preset or config file, with these settings over its own."""
    values = presets.read(name) | dict(settings)
    kind = catalogue.job_class(values, name)
    if not issubclass(kind, BenchmarkJob):
        raise _not_a_benchmark(name)
    return kind.of(values, name)


def job_of(run: Run) -> BenchmarkJob:
    if not isinstance(run.job, BenchmarkJob):
        raise _not_a_benchmark(f"The run of {run.job.job} in {run.workdir}")
    return run.job


def measurement_of(run: Run) -> Measurement:
    job, document = job_of(run), run.document
    if len(run.items) != run.counts.get("items"):
        raise InputError(f"{run.workdir / 'items.jsonl'} does not hold the items that result.json counts.")
    # Release 0.1 did not record whether `limit` left items out.
    partial = document.get("partial", f"at most the first {job.main.limit:,} items" if job.main.limit else None)
    return Measurement(
        job.benchmark, run.protocol, run.items, run.counts, document["precision"], run.details, partial=partial
    )
