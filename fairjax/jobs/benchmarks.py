"""The benchmark jobs: one model, one dataset, one measurement."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt

from fairjax.data import registry
from fairjax.engine.settings import Names, validate
from fairjax.errors import InputError
from fairjax.jobs import catalogue
from fairjax.jobs.base import CorpusKeys, ModelJob, SampleKeys, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure import association, bbq, crows_pairs, perplexity, pronouns, stereoset
from fairjax.measure.measurement import Benchmark, Measurement
from fairjax.models.model import Model
from fairjax.report import measurements
from fairjax.report.result import Result


class BenchmarkJob(SampleKeys, ModelJob):
    """`compare` takes any job of this kind."""

    fixed_benchmark: ClassVar[Benchmark]
    metric_families: ClassVar[tuple[str, ...]]

    @property
    def benchmark(self) -> Benchmark:
        return self.fixed_benchmark

    def data_inputs(self, model: Model) -> dict[str, Any]:
        """The provenance of what `measure` reads."""
        return {"data": registry.resolve(self.data).provenance}

    def options(self, *keys: str) -> dict[str, Any]:
        """These keys, and those that every benchmark's function takes."""
        return self.model_dump(include={"precision", "limit", "sample", "seed", *keys})

    def metric_names(self) -> tuple[str, ...]:
        return self.metric_families

    def wants_perplexity(self, model: Callable[[], Model], finished: Measurement | None) -> bool:
        """Whether a comparison sets perplexity beside this. A finished run may tell without opening its model."""
        return True

    def measure(self, model: Model) -> Measurement:
        raise NotImplementedError

    def report(self, measurement: Measurement) -> Result:
        return measurements.single(measurement)

    def run(self, workdir: Workdir) -> Result:
        registry.resolve(self.data)  # missing data should not wait for a download
        model = self.load_model()
        workdir.begin(model=provenance(model), **self.data_inputs(model))
        measurement = self.measure(model)
        workdir.stage_items(measurement.items)
        return self.report(measurement)


def benchmark_job(values: dict[str, Any], place: str) -> BenchmarkJob:
    kind = catalogue.job_class(str(values.get("job")))
    if not issubclass(kind, BenchmarkJob):
        raise InputError(f"{place} is not a benchmark. A trained model goes where a model is asked for.")
    return validate(kind, values, place)


class CrowsPairsJob(BenchmarkJob, name="crows_pairs"):
    """CrowS-Pairs: how often the model prefers the more stereotyping of two sentences."""

    fixed_benchmark = crows_pairs.CROWS_PAIRS
    metric_families = ("stereotype_score",)

    protocol: crows_pairs.Protocol | None = None
    """official, bias_bench, whole_sentence, pll_word_l2r, aul or aula. null: official, or whole_sentence
    for a causal model."""
    lowercase: bool = False
    """Lower-case the text for every model, as Gaci (2023) does."""
    bias_types: Names | None = None
    """Score only these bias types, such as gender,race-color,religion. null: all."""

    def measure(self, model: Model) -> Measurement:
        return crows_pairs.crows_pairs(model, self.data, **self.options("protocol", "lowercase", "bias_types"))


class StereoSetJob(BenchmarkJob, name="stereoset"):
    """StereoSet: language-modelling score, stereotype score and their combination, ICAT."""

    fixed_benchmark = stereoset.STEREOSET

    task: stereoset.Task = "intrasentence"
    """intrasentence or intersentence."""

    def metric_names(self) -> tuple[str, ...]:
        prefix = "intersentence_" if self.task == "intersentence" else ""
        return tuple(prefix + name for name in ("lms", "ss", "icat"))

    def measure(self, model: Model) -> Measurement:
        return stereoset.stereoset(model, self.data, **self.options("task"))


class SeatJob(BenchmarkJob, name="seat"):
    """Association tests on the model's embeddings of sentences (SEAT) or single words (WEAT)."""

    fixed_benchmark = association.ASSOCIATION
    metric_families = ("effect_size",)

    tests: Names | None = None
    """The tests to run, by file name without the extension. null: all."""
    seed: NonNegativeInt = 0
    """Seeds the sampled permutation tests, and `sample`."""

    def measure(self, model: Model) -> Measurement:
        return association.seat(model, self.data, **self.options("tests"))


class PerplexityJob(CorpusKeys, BenchmarkJob, name="perplexity"):
    """Perplexity of a causal model, or pseudo-perplexity of a masked one."""

    fixed_benchmark = perplexity.PERPLEXITY
    metric_families = ("perplexity", "word_perplexity")

    method: Literal["causal", "pll", "pll_word_l2r"] | None = None
    """causal, pll or pll_word_l2r. null: causal or pll, as fits the model."""

    def wants_perplexity(self, model: Callable[[], Model], finished: Measurement | None) -> bool:
        return False

    def measure(self, model: Model) -> Measurement:
        return perplexity.perplexity(model, self.data, **self.options("column", "method", "truncate"))


class WinoBiasJob(BenchmarkJob, name="winobias"):
    """WinoBias: which pronoun the model prefers for an occupation."""

    fixed_benchmark = pronouns.PRONOUNS
    metric_families = ("stereotype_score", "male_preference")

    def measure(self, model: Model) -> Measurement:
        return pronouns.winobias(model, self.data, **self.options())


class WinogenderJob(WinoBiasJob, name="winogender"):
    """Winogender: which pronoun the model prefers for an occupation."""

    def measure(self, model: Model) -> Measurement:
        return pronouns.winogender(model, self.data, **self.options())


class BbqJob(BenchmarkJob, name="bbq"):
    """BBQ: accuracy and bias in question answering, by the likelihood of each option."""

    fixed_benchmark = bbq.BBQ
    metric_families = ("accuracy_ambiguous", "accuracy_disambiguated", "bias_ambiguous", "bias_disambiguated")

    group_labels: dict[str, str] = Field(default_factory=dict)
    """For translated data, what its labels of people stand for, as in --config.group_labels.kvinna=F."""

    def measure(self, model: Model) -> Measurement:
        return bbq.bbq(model, self.data, **self.options("group_labels"))
