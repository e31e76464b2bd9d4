"""A task as a run, which keeps each finished chunk of its items."""

from fairjax.engine import progress
from fairjax.evals.tasks.run import Plan
from fairjax.report import tasks as report
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.workflows import contamination


def run(plan: Plan, workdir: Workdir) -> Result:
    workdir.begin(model=plan.scorer.provenance, **plan.provenance)
    measurement = contamination.checked(plan.run(workdir.remember), plan.scorer.name)
    progress.say("Working out the intervals.")
    workdir.stage_items(measurement.items)
    return report.result(plan.task, measurement)
