"""The `scm` job: the stereotype map."""

from typing import Any

from fairjax.engine.settings import Names
from fairjax.evals.benchmarks import scm
from fairjax.evals.measurement import Measurement
from fairjax.files import text_provenance
from fairjax.report import scm as scm_report
from fairjax.report.result import Result
from fairjax.scoring.subjects import Subject
from fairjax.workflows.benchmark import BenchmarkJob


class ScmJob(BenchmarkJob, name="scm"):
    """The warmth and competence that a language model gives each group, beside where surveys place it."""

    fixed_benchmark = scm.SCM
    metrics_given = (*scm.DIMENSIONS, *scm.COMPONENTS)

    data: str = "scm"
    """scm (built in), scm_fraser, or a table with word, warmth and competence, where scores have a sign."""
    groups: Names | None = None
    """Built-in bias types, or group files. null: gender, race, religion, age and wealth."""

    def data_inputs(self, model: Subject) -> dict[str, Any]:
        bias_types = scm.load_groups(self.groups)
        return super().data_inputs(model) | {"groups": text_provenance(", ".join(bias_types), repr(bias_types))}

    def measure(self, model: Subject) -> Measurement:
        return scm.scm(model, self.data, scm.load_groups(self.groups), self.main.precision, self.select())

    def report(self, measurement: Measurement) -> Result:
        return scm_report.result(measurement)
