"""The `repair` job."""

from pathlib import Path
from typing import Self

from fairjax.debias.method import Debiased
from fairjax.experiments.repair import keys, run
from fairjax.experiments.repair.plan import Plan
from fairjax.measure import cells
from fairjax.measure.quality import fidelity
from fairjax.measure.verdict import Verdict
from fairjax.models.model import Model
from fairjax.report.result import Result
from fairjax.runs import gate
from fairjax.runs.workdir import Workdir
from fairjax.workflows.debiasing import MethodJob


class RepairJob(MethodJob, name="repair"):
    """Audits a model, trains the gap away within a budget, and verifies that on unseen sentences and words."""

    title = "Repair"
    uses = "language model", "classifier", "ranker"

    corpus: keys.Subjects
    fitting: keys.Method
    verification: keys.Verification

    def metric_names(self) -> tuple[str, ...]:
        confirming = run.confirmation(self.verification)
        of_language = "perplexity", "word_perplexity", "pronoun_agreement"
        return *cells.METRICS, *fidelity.METRICS, *of_language, *(confirming.metric_names() if confirming else ())

    def plan(self, model: Model) -> Plan:
        return Plan(model, self.corpus, self.fitting, self.verification)

    def check(self, model: Model) -> None:
        self.plan(model)

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return self.plan(model).fit(self.fitting, checkpoints)

    def control(self) -> Self | None:
        return self.replace(pairing_weight=0.0) if self.fitting.trains_control else None

    def caution(self, model: Model) -> str:
        return (
            "it learns from the audit's terms and nearly half of the templates of audit, ranking or discrim_eval, "
            "so those do not test it fairly. Its own preset does."
        )

    def _judge(self, result: Result) -> Verdict:
        verdict = gate.verdict(result, self.bounds(result), self.allow_partial, max_failed=0)
        assert verdict is not None  # a repair always has criteria, or a reason for having none
        return verdict

    def run(self, workdir: Workdir) -> Result:
        return run.run(self.corpus, self.fitting, self.verification, workdir, self._judge)
