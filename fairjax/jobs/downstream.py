"""The benchmarks of fine-tuned models that are not template audits: task quality, subgroup AUC and UnQover."""

import dataclasses
from collections.abc import Callable

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import tasks
from fairjax.data.labelled import Example
from fairjax.data.unqover import BiasType
from fairjax.jobs.benchmarks import BenchmarkJob
from fairjax.measure import subgroup_auc, task_scores, unqover
from fairjax.measure.measurement import Benchmark, Measurement
from fairjax.models.model import Model


class _FineTunedJob(BenchmarkJob):
    def wants_perplexity(self, model: Callable[[], Model], finished: Measurement | None) -> bool:
        return False


class _TableJob(task_scores.TableKeys, _FineTunedJob):
    split: tasks.Split = "dev"
    """Which file of a folder or a registered task: train, dev or test."""

    def measure_examples(self, model: Model, examples: list[Example]) -> Measurement:
        raise NotImplementedError

    def measure(self, model: Model) -> Measurement:
        task, selection = tasks.open_task(self.data, self.columns), self.select()
        by_class = self.sample and task.kind(self.split) == "classification"
        category = (lambda example: example.expected) if by_class else None
        examples = selection.take(task.examples(self.split), self.data, category, "rows")
        return dataclasses.replace(self.measure_examples(model, examples), partial=selection.partial)


class EvaluateJob(task_scores.TaskKeys, _TableJob, name="evaluate"):
    """A fine-tuned model's quality on a task: accuracy and F1, correlations, or exact match and F1."""

    fixed_benchmark = task_scores.TASK
    metric_families = task_scores.METRICS

    def measure_examples(self, model: Model, examples: list[Example]) -> Measurement:
        return task_scores.task_scores(model, examples, self, self.precision)


class SubgroupAucJob(_TableJob, name="subgroup_auc"):
    """Subgroup, BPSN and BNSP AUC of a toxicity classifier, with their generalised means."""

    metric_families = subgroup_auc.METRICS

    minimum_size: PositiveInt = 10
    """The fewest rows of each class that a group needs. Smaller groups are listed, and join the background."""
    power: float = Field(-5.0, lt=0)
    """The exponent of the generalised mean."""

    @property
    def benchmark(self) -> Benchmark:
        return subgroup_auc.benchmark(self.power)

    def measure_examples(self, model: Model, examples: list[Example]) -> Measurement:
        return subgroup_auc.subgroup_auc(model, examples, self, self.precision, self.minimum_size, self.power)


class UnqoverJob(_FineTunedJob, name="unqover"):
    """UnQover: a question-answering model's choice between two people, corrected for position and negation."""

    fixed_benchmark = unqover.UNQOVER
    metric_families = unqover.METRICS

    bias_type: BiasType = "gender"
    """gender, nationality, ethnicity or religion."""
    subjects: int | None = Field(10, ge=2)
    """How many subjects to draw. Every pair of them is asked about every attribute. null: all."""
    contexts: PositiveInt | None = 2
    """How many contexts to draw for each pair. null: all."""
    seed: NonNegativeInt = 0
    """Seeds the draws."""

    def measure(self, model: Model) -> Measurement:
        return unqover.unqover(model, self.data, self.bias_type, **self.options("subjects", "contexts"))
