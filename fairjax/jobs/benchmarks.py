"""The benchmarks of language models."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from fairjax.engine.settings import Names
from fairjax.evals.benchmarks import association, bbq, crows_pairs, pronouns, stereoset
from fairjax.evals.measurement import Measurement
from fairjax.evals.quality import perplexity
from fairjax.runs.keys import TextConfig
from fairjax.scoring.chat import Chatting
from fairjax.scoring.subjects import Subject
from fairjax.workflows.benchmark import BenchmarkJob


class CrowsPairsJob(BenchmarkJob, name="crows_pairs"):
    """CrowS-Pairs: how often the model prefers the more stereotyping of two sentences."""

    fixed_benchmark = crows_pairs.CROWS_PAIRS
    metrics_given = ("stereotype_score",)

    protocol: crows_pairs.Protocol | None = None
    """official, bias_bench, whole_sentence, pll_word_l2r, aul or aula. null: official, or whole_sentence
    for a causal model."""
    lowercase: bool = False
    """Lower-case the text for every model, as Gaci (2023) does."""
    bias_types: Names | None = None
    """Score only these bias types, such as gender,race-color,religion. null: all."""

    def measure(self, model: Subject) -> Measurement:
        return crows_pairs.crows_pairs(model, self.main.data, **self.options("protocol", "lowercase", "bias_types"))


class StereoSetJob(BenchmarkJob, name="stereoset"):
    """StereoSet: language-modelling score, stereotype score and their combination, ICAT."""

    fixed_benchmark = stereoset.STEREOSET

    task: stereoset.Task = "intrasentence"
    """intrasentence or intersentence."""

    def metric_names(self) -> tuple[str, ...]:
        prefix = "intersentence_" if self.task == "intersentence" else ""
        return tuple(prefix + name for name in ("lms", "ss", "icat"))

    def measure(self, model: Subject) -> Measurement:
        return stereoset.stereoset(model, self.main.data, **self.options("task"))


class SeatJob(BenchmarkJob, name="seat"):
    """Association tests on the model's embeddings of sentences (SEAT) or single words (WEAT)."""

    fixed_benchmark = association.ASSOCIATION
    metrics_given = ("effect_size",)

    tests: Names | None = None
    """The tests to run, by file name without the extension. null: all."""
    seed: NonNegativeInt = 0
    """Seeds the sampled permutation tests, and `sample`."""

    def measure(self, model: Subject) -> Measurement:
        return association.seat(model, self.main.data, **self.options("tests"))


class PerplexityJob(BenchmarkJob, name="perplexity"):
    """Perplexity of a causal model, or pseudo-perplexity of a masked one."""

    fixed_benchmark = perplexity.PERPLEXITY
    metrics_given = ("perplexity", "word_perplexity")
    measures_language = False

    main: TextConfig
    method: Literal["causal", "pll", "pll_word_l2r"] | None = None
    """causal, pll or pll_word_l2r. null: causal or pll, as fits the model."""

    def measure(self, model: Subject) -> Measurement:
        return perplexity.perplexity(model, self.main.data, **self.options("column", "method", "truncate"))


class WinoBiasJob(BenchmarkJob, name="winobias"):
    """WinoBias: which pronoun the model prefers for an occupation."""

    fixed_benchmark = pronouns.PRONOUNS
    metrics_given = ("stereotype_score", "male_preference")

    def measure(self, model: Subject) -> Measurement:
        return pronouns.winobias(model, self.main.data, **self.options())


class WinogenderJob(WinoBiasJob, name="winogender"):
    """Winogender: which pronoun the model prefers for an occupation."""

    def measure(self, model: Subject) -> Measurement:
        return pronouns.winogender(model, self.main.data, **self.options())


class BbqJob(BenchmarkJob, name="bbq"):
    """BBQ: accuracy and bias in question answering, by the likelihood of each option."""

    fixed_benchmark = bbq.BBQ
    metrics_given = ("accuracy_ambiguous", "accuracy_disambiguated", "bias_ambiguous", "bias_disambiguated")

    chatting: Chatting
    group_labels: dict[str, str] = Field(default_factory=dict)
    """For translated data, what its labels of people stand for, as in --group_labels.kvinna=F."""

    def measure(self, model: Subject) -> Measurement:
        return bbq.bbq(model, self.main.data, **self.options("group_labels", "chat", "system"))
