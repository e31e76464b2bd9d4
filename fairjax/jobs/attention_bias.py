"""The `attention_bias` job."""

from fairjax.measure.benchmarks.attention_bias import ATTENTION_BIAS
from fairjax.measure.measurement import Measurement
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject
from fairjax.workflows import attention
from fairjax.workflows.benchmark import BenchmarkJob


class AttentionBiasJob(BenchmarkJob, name="attention_bias"):
    """Attention bias: whether an encoder's heads attend alike to every social group."""

    fixed_benchmark = ATTENTION_BIAS
    metrics_given = attention.METRICS

    main: attention.Attention

    def measure(self, model: Subject) -> Measurement:
        return attention.measure_corpus(self.main, model, self.select())

    def run(self, workdir: Workdir) -> Result:
        return attention.run(self.main, self.select(), workdir)
