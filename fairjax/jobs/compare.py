"""The `compare` job."""

from typing import Any

from fairjax.experiments import compare
from fairjax.measure.quality import task_scores
from fairjax.report.result import Result
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleKeys
from fairjax.runs.workdir import Workdir


class CompareJob(Job, name="compare"):
    """Sets models or finished runs against the first of them, item by item."""

    comparison: compare.Comparison
    sampling: SampleKeys

    def _shared(self) -> dict[str, Any]:
        """Only those that were set, so that the benchmark's preset keeps its own."""
        changed = self.as_json(include={"data", "limit", "sample", "seed", *READING_KEYS}, exclude_defaults=True)
        return self.values(*changed)

    def check_keys(self) -> None:
        if self.comparison.runs and any(self.values("options", "data", "limit", "sample").values()):
            raise ValueError(
                "`runs` fix the benchmark's settings, so `options`, `data`, `limit` and `sample` cannot be set."
            )
        super().check_keys()

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        bias = compare.bias_job(self.comparison, self._shared())
        return *bias.metric_names(), "perplexity", "word_perplexity", *task_scores.METRICS

    def run(self, workdir: Workdir) -> Result:
        return compare.run(self.comparison, self._shared(), workdir)
