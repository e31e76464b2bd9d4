"""The `attend` job."""

from pathlib import Path
from typing import Any, ClassVar

from fairjax.debias import attend
from fairjax.debias.method import Debiased
from fairjax.models.model import Model
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.workflows import attend as workflow
from fairjax.workflows import attention
from fairjax.workflows.debiasing import MethodJob


class AttendJob(MethodJob, name="attend"):
    """AttenD: train an encoder to attend alike to social groups while it keeps the rest of its attention."""

    title = "AttenD"
    model_kinds = "encoder", "encoder-decoder"
    control_keys: ClassVar = {"equalisation_weight": 0.0}
    metrics_given = attention.METRICS

    corpus: workflow.SplitTexts
    measuring: attention.Attention
    method: attend.AttenD

    def provenance(self) -> dict[str, dict[str, Any]]:
        return workflow.provenance(self.corpus, self.measuring)

    def check(self, model: Model) -> None:
        workflow.check(model, self.corpus, self.measuring, self.method)

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return attend.fit(self.corpus.setup(model, checkpoints), self.measuring.bias_types, self.method)

    def run(self, workdir: Workdir) -> Result:
        return workflow.run(self.corpus, self.measuring, self.method, workdir)
