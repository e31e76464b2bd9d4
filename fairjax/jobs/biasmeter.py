"""BiasMeter on a training set, and curation by it."""

from fairjax.evals.biasmeter import Metering
from fairjax.report import biasmeter as report
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.workflows import curating, metering


class BiasMeterJob(Job, name="biasmeter"):
    """BiasMeter: which rows of a training set agree with the stereotypes in an encoder."""

    metrics_given = report.METRICS

    rows: metering.TrainingSet
    sampling: SampleConfig
    probing: Metering

    def run(self, workdir: Workdir) -> Result:
        return metering.run(self.rows, self.probing, self.select(), workdir)


class CurateJob(Job, name="curate"):
    """Writes a curated copy of a training set into curated/. items.jsonl lists every change."""

    metrics_given = "coverage", "changed"

    rows: metering.TrainingSet
    probing: Metering
    curation: curating.Curation

    def run(self, workdir: Workdir) -> Result:
        return curating.run(self.rows, self.probing, self.curation, workdir)
