"""The `generate` job."""

from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.workflows import generation


class GenerateJob(Job, name="generate"):
    """Samples continuations of prompts from a causal model and, side by side, from its debiased version."""

    metrics_given = "continuation_loss", "continuation_tokens"
    keeps_parts = True

    main: generation.Generation
    sampling: SampleConfig

    def is_paired(self) -> bool:
        return self.main.debiased is not None

    def run(self, workdir: Workdir) -> Result:
        return generation.run(self.main, self.select(), workdir)
