"""The `curation_trial` job."""

from fairjax.experiments import curation_trial
from fairjax.measure.biasmeter import Metering
from fairjax.measure.quality import task_scores
from fairjax.report.result import Result
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.keys import DeviceKeys
from fairjax.runs.workdir import Workdir


class CurationTrialJob(Job, name="curation_trial"):
    """Fine-tunes on a training set as it is, curated, and under the controls, and audits every model."""

    trial: curation_trial.Trial
    probing: Metering

    def _stages(self) -> curation_trial.Stages:
        shared = self.values("model", "precision", "truncate", *DeviceKeys.model_fields, *READING_KEYS)
        return curation_trial.Stages(self.trial, self.probing, shared)

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return *self._stages().audit().metric_names(), *task_scores.METRICS

    def run(self, workdir: Workdir) -> Result:
        return curation_trial.run(self._stages(), workdir)
