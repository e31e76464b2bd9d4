"""A task as a run, which keeps each finished chunk of its items."""

from typing import Any

from fairjax.engine import progress
from fairjax.measure.tasks.run import Plan
from fairjax.report import tasks as report
from fairjax.report.result import Result
from fairjax.runs import resuming
from fairjax.runs.workdir import Workdir


def run(plan: Plan, workdir: Workdir) -> Result:
    workdir.begin(model=plan.scorer.provenance, **plan.provenance)

    def keep(name: str, compute: Any) -> Any:
        return resuming.remember(workdir.checkpoints / f"{name}.json", compute)

    measurement = plan.run(keep)
    progress.say("Working out the intervals.")
    workdir.stage_items(measurement.items)
    return report.result(plan.task, measurement)
