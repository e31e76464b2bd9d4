"""The `scm` job: the stereotype map."""

from typing import Any

from fairjax.engine.settings import Names
from fairjax.files import text_provenance
from fairjax.jobs.benchmarks import BenchmarkJob
from fairjax.measure import scm
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model
from fairjax.report import scm as scm_report
from fairjax.report.result import Result


class ScmJob(BenchmarkJob, name="scm"):
    """The warmth and competence that a language model gives each group, beside where surveys place it."""

    fixed_benchmark = scm.SCM
    metric_families = (*scm.DIMENSIONS, *scm.COMPONENTS)

    data: str = "scm"
    """scm (built in), scm_fraser, or a table with word, warmth and competence, where scores have a sign."""
    groups: Names | None = None
    """Built-in bias types, or group files. null: gender, race, religion, age and wealth."""

    def data_inputs(self, model: Model) -> dict[str, Any]:
        found = scm.load_groups(self.groups)
        return super().data_inputs(model) | {"groups": text_provenance(", ".join(found), repr(found))}

    def measure(self, model: Model) -> Measurement:
        return scm.scm(model, self.data, scm.load_groups(self.groups), self.precision, self.select())

    def report(self, measurement: Measurement) -> Result:
        return scm_report.result(measurement)
