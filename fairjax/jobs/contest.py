"""The `contest` job."""

from fairjax.experiments import contest
from fairjax.report.result import Result
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.workflows.evaluation import Evaluation


class ContestJob(Job, name="contest"):
    """Runs debiasing methods on one model, and sets each against the untouched model and against its controls."""

    rules: contest.Contest
    evaluation: Evaluation

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return self.evaluation.metric_names()

    def run(self, workdir: Workdir) -> Result:
        shared = self.values("data", "limit", "steps", "precision", "model", *READING_KEYS)
        return contest.run(self.rules, self.evaluation, shared, workdir)
