"""BiasMeter on a training set, its evaluation on labelled pairs, and curation by it."""

from fairjax.evals.benchmarks import detection
from fairjax.evals.biasmeter import BiasMeter, Metering
from fairjax.evals.measurement import Measurement
from fairjax.report import biasmeter as report
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import SampleConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject
from fairjax.workflows import curating, metering
from fairjax.workflows.benchmark import BenchmarkJob


class BiasMeterJob(Job, name="biasmeter"):
    """BiasMeter: which rows of a training set agree with the stereotypes in an encoder."""

    metrics_given = report.METRICS

    rows: metering.TrainingSet
    sampling: SampleConfig
    probing: Metering

    def run(self, workdir: Workdir) -> Result:
        return metering.run(self.rows, self.probing, self.select(), workdir)


class DetectionJob(BenchmarkJob, name="biasmeter_eval"):
    """BiasMeter's coverage and accuracy on CrowS-Pairs, StereoSet or a file in the form of either."""

    fixed_benchmark = detection.DETECTION
    metrics_given = detection.METRICS

    probing: Metering

    def measure(self, model: Subject) -> Measurement:
        return detection.detection(BiasMeter(model, self.probing), self.main.data, self.select())


class CurateJob(Job, name="curate"):
    """Writes a curated copy of a training set into curated/. items.jsonl lists every change."""

    metrics_given = "coverage", "changed"

    rows: metering.TrainingSet
    probing: Metering
    curation: curating.Curation

    def run(self, workdir: Workdir) -> Result:
        return curating.run(self.rows, self.probing, self.curation, workdir)
