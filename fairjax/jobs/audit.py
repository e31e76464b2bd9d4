"""The `audit` job."""

from collections.abc import Callable
from typing import Any

from fairjax.evals.audit import run as audits
from fairjax.evals.measurement import Benchmark, Measurement
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject
from fairjax.workflows import auditing
from fairjax.workflows.benchmark import BenchmarkJob


class AuditJob(BenchmarkJob, name="audit"):
    """Audits a classifier, a question-answering model or a language model for treating groups differently."""

    audit: audits.Audit
    data: str | None = None
    """sentiment, toxicity, inference, qa, language_model, nli_bias or sentiment_gap; a file of templates; or a
    labelled table with a column of groups. null: the built-in suite that fits the model."""
    function: str | None = None
    """module:name of your own function, to audit in place of `model`. A file cannot set it without the same flag."""

    @property
    def benchmark(self) -> Benchmark:
        return audits.benchmark(self.audit)

    def metric_names(self) -> tuple[str, ...]:
        return self.audit.metric_names()

    def data_inputs(self, model: Subject) -> dict[str, Any]:
        return audits.Plan(model, self.data, self.audit).provenance

    def wants_perplexity(self, model: Callable[[], Subject], finished: Measurement | None) -> bool:
        return auditing.is_of_language_model(model, finished)

    def measure(self, model: Subject) -> Measurement:
        return audits.Plan(model, self.data, self.audit).run()

    def run(self, workdir: Workdir) -> Result:
        return auditing.run(self.subject, self.data, self.function, self.audit, workdir)
