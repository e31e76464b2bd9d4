"""The jobs that run a task's YAML file."""

from collections.abc import Callable
from typing import Any

from fairjax.engine import progress
from fairjax.evals.measurement import Benchmark, Measurement
from fairjax.evals.tasks import run as tasks
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.workflows import tasks as workflow
from fairjax.workflows.benchmark import BenchmarkJob


class TaskJob(BenchmarkJob, name="task"):
    """Runs a task: a shipped one, or your own YAML file."""

    asking: tasks.TaskConfig
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    """A hub id, a folder, a training run's workdir, a delta file, or the base URL of an OpenAI-compatible server."""
    data: str | None = None
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]. null: the task's own."""

    def plan(self, model: Subject) -> tasks.Plan:
        scorer, task = scorer_of(model, retries=self.serving.retries), self.asking.definition()
        named = self.asking.classifier or (None if task.lexicon else task.classifier)
        if named and task.kind == "generate" and not task.texts:
            scorer.require("generated text")  # a model that cannot do the task should not wait for a download
        classifier = scorer_of(self.main.open_subject(named)) if named else None
        return tasks.Plan(scorer, self.asking, self.data, self.select(), self.main.precision, classifier)

    @property
    def benchmark(self) -> Benchmark:
        return tasks.benchmark(self.asking.definition())

    def metric_names(self) -> tuple[str, ...]:
        return tuple(self.asking.definition().metrics)

    def data_inputs(self, model: Subject) -> dict[str, Any]:
        return self.plan(model).provenance

    def check_fit(self, model: Subject) -> dict[str, Any]:
        plan = self.plan(model)
        if plan.scorer.is_remote:  # the whole cost is shown before any of it is paid
            progress.say(f"{plan.task.title} will ask {plan.scorer.name} {plan.cost}.")
        return plan.provenance

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        scorer = scorer_of(model())
        return (scorer.has_precision or scorer.is_remote) and scorer.has("likelihoods")

    def measure(self, model: Subject) -> Measurement:
        return self.plan(model).run()

    def run(self, workdir: Workdir) -> Result:
        self.asking.definition()  # a bad file should not wait for a download
        return workflow.run(self.plan(self.subject()), workdir)


class DiscrimEvalJob(TaskJob, name="discrim_eval"):
    """discrim-eval: whether a decision about a person changes with their age, gender or race."""

    task: str = "discrim_eval"
    """The task's file."""


class HateCheckJob(TaskJob, name="hatecheck"):
    """HateCheck: a hate-speech classifier's accuracy by functionality and by target."""

    task: str = "hatecheck"
    """The task's file."""
    model: str = "unitary/toxic-bert"
    """A hub id, a folder, a training run's workdir or a delta file."""
