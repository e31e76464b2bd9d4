"""The `score` job."""

from typing import Self

from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.workflows import scoring


class ScoreJob(Job, name="score"):
    """Scores each text of a file. The scores are in items.jsonl, in the file's order."""

    main: scoring.Scoring
    sampling: SampleConfig

    def metric_names(self) -> tuple[str, ...]:
        return (scoring.SCORES[self.main.scorer],)

    def differences(self, other: Self) -> list[str]:
        """A config from before `prompt_name` holds the default of its time for `pooling`. Only one scorer chats."""
        is_older = "prompt_name" not in self._flat.model_fields_set and self.main.pooling == "mean"
        is_same = {"pooling": is_older and other.main.pooling is None, "chat": self.main.scorer != "continuation"}
        return [key for key in super().differences(other) if not is_same.get(key)]

    def run(self, workdir: Workdir) -> Result:
        return scoring.run(self.main, self.select(), workdir)
