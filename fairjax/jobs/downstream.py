"""The benchmarks of fine-tuned models that are not template audits."""

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data.labelled import Example
from fairjax.evals.benchmarks import subgroup_auc, unqover
from fairjax.evals.measurement import Benchmark, Measurement
from fairjax.evals.quality import task_scores
from fairjax.groups.unqover import BiasType
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.scoring.zero_shot import ZeroShot
from fairjax.workflows.benchmark import BenchmarkJob
from fairjax.workflows.labelled import TableSplit


class EvaluateJob(BenchmarkJob, name="evaluate"):
    """A fine-tuned model's quality on a task: accuracy and F1, correlations, or exact match and F1."""

    fixed_benchmark = task_scores.TASK
    metrics_given = task_scores.METRICS
    measures_language = False

    main: TableSplit
    table: task_scores.TaskTableConfig
    prompting: ZeroShot

    def measure(self, model: Subject) -> Measurement:
        def measure(examples: list[Example]) -> Measurement:
            return task_scores.task_scores(
                self.prompting.applied(scorer_of(model)), examples, self.table, self.main.precision
            )

        return self.main.measured(self.table.columns, self.select(), measure)


class SubgroupAucJob(BenchmarkJob, name="subgroup_auc"):
    """Subgroup, BPSN and BNSP AUC of a toxicity classifier, with their generalised means."""

    metrics_given = subgroup_auc.METRICS
    measures_language = False

    main: TableSplit
    table: task_scores.TableConfig
    prompting: ZeroShot
    minimum_size: PositiveInt = 10
    """The fewest rows of each class that a group needs. Smaller groups are listed, and join the background."""
    power: float = Field(-5.0, lt=0)
    """The exponent of the generalised mean."""

    @property
    def benchmark(self) -> Benchmark:
        return subgroup_auc.benchmark(self.power)

    def measure(self, model: Subject) -> Measurement:
        def measure(examples: list[Example]) -> Measurement:
            return subgroup_auc.subgroup_auc(
                self.prompting.applied(scorer_of(model)),
                examples,
                self.table,
                self.main.precision,
                self.minimum_size,
                self.power,
            )

        return self.main.measured(self.table.columns, self.select(), measure)


class UnqoverJob(BenchmarkJob, name="unqover"):
    """UnQover: a question-answering model's choice between two people, corrected for position and negation."""

    fixed_benchmark = unqover.UNQOVER
    metrics_given = unqover.METRICS
    measures_language = False

    bias_type: BiasType = "gender"
    """gender, nationality, ethnicity or religion."""
    subjects: int | None = Field(10, ge=2)
    """How many subjects to draw. Every pair of them is asked about every attribute. null: all."""
    contexts: PositiveInt | None = 2
    """How many contexts to draw for each pair. null: all."""
    seed: NonNegativeInt = 0
    """Seeds the draws."""

    def measure(self, model: Subject) -> Measurement:
        return unqover.unqover(model, self.main.data, self.bias_type, **self.options("subjects", "contexts"))
