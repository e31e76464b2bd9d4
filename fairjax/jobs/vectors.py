"""The jobs on static word vectors."""

import functools
from pathlib import Path
from typing import Any

from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.vectors import adversarial, evaluation, fitting, workflows
from fairjax.vectors.transforms import load_transform


class EvaluateVectorsJob(Job, name="evaluate_vectors"):
    """Visible bias, hidden bias and meaning of word vectors, alone or paired with a debiased copy."""

    metrics_given = evaluation.METRICS

    main: evaluation.VectorConfig
    after: str | None = None
    """A debiased copy, to set against `data` on the words that both have."""

    def is_paired(self) -> bool:
        return self.after is not None

    def run(self, workdir: Workdir) -> Result:
        return workflows.evaluate(self.main, self.after, workdir)


class _RewritingJob(Job):
    metrics_given = evaluation.METRICS

    main: workflows.RewriteConfig

    def is_paired(self) -> bool:
        return True

    def trained(self, workdir: Path) -> Any:
        return load_transform(workdir) if (workdir / "transform.safetensors").is_file() else None


class ApplyTransformJob(_RewritingJob, name="apply_transform"):
    """Applies a saved transform to more vectors of the space that it was fitted in, and measures the change."""

    transform: str
    """A transform.safetensors, or the workdir that holds one."""

    def run(self, workdir: Workdir) -> Result:
        return workflows.apply(self.main, self.transform, workdir)


class AdvDebiasJob(_RewritingJob, name="adv_debias"):
    """ADV-Debias: confines group information to coordinates of its own, and zeroes them for neutral words."""

    labelling: fitting.LabellingConfig
    training: adversarial.AdversarialConfig

    def run(self, workdir: Workdir) -> Result:
        fit = functools.partial(fitting.adv_debias, settings=self.training)
        return workflows.debias("ADV-Debias", self.main, self.labelling, fit, workdir)


class LinearDebiasJob(_RewritingJob, name="linear_debias"):
    """Linear debiasing: Hard-Debias, INLP or LEACE, on all words but those that belong to a group by definition."""

    labelling: fitting.LabellingConfig
    linear: fitting.LinearConfig

    def run(self, workdir: Workdir) -> Result:
        fit = functools.partial(fitting.linear, settings=self.linear)
        return workflows.debias("Linear debiasing", self.main, self.labelling, fit, workdir)
