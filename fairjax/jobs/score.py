"""The `score` job."""

from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleKeys
from fairjax.runs.workdir import Workdir
from fairjax.workflows import scoring


class ScoreJob(Job, name="score"):
    """Scores each text of a file. The scores are in items.jsonl, in the file's order."""

    main: scoring.Scoring
    sampling: SampleKeys

    def metric_names(self) -> tuple[str, ...]:
        return (scoring.SCORES[self.main.scorer],)

    def run(self, workdir: Workdir) -> Result:
        return scoring.run(self.main, self.select(), workdir)
