"""The `audit` job."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.jobs.base import provenance
from fairjax.jobs.benchmarks import BenchmarkJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure.audit import metric, subjects
from fairjax.measure.audit import run as audits
from fairjax.measure.measurement import Benchmark, Measurement
from fairjax.models.model import Model
from fairjax.report import audit
from fairjax.report.result import Result


def _imported(name: str) -> subjects.Function:
    sys.path.append(str(Path.cwd()))  # as under `python -m`, also for the console script
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"`function`: cannot import {name} ({error}). The form is module:name.") from None
    if not callable(function):
        raise InputError(f"`function`: {name} cannot be called.")
    return function  # type: ignore[no-any-return]


class AuditJob(audits.Audit, BenchmarkJob, name="audit"):
    """Audits a classifier, a question-answering model or a language model for treating groups differently."""

    data: str | None = None  # type: ignore[assignment]
    """sentiment, toxicity, inference, qa, language_model, nli_bias or sentiment_gap; a file of templates; or a
    labelled table with a column of groups. null: the built-in suite that fits the model."""
    function: str | None = None
    """module:name of your own function, to audit in place of `model`. It is imported and run."""

    @property
    def benchmark(self) -> Benchmark:
        return audits.benchmark(self)

    def metric_names(self) -> tuple[str, ...]:
        usual = "failure_rate", "worst_failure_rate", "gap", "treatment", "accuracy", "answer_f1", "likelihood"
        named = self.metrics if self.metrics is not None else (*usual, "accuracy_gap", "fped", "fned")
        return *(name for name in named if name in metric.named()), *self.custom_metrics

    def data_inputs(self, model: Model) -> dict[str, Any]:
        return audits.Plan(model, self.data, self).provenance

    def wants_perplexity(self, model: Callable[[], Model], finished: Measurement | None) -> bool:
        if finished:
            return finished.details["task"] == "likelihood" and not self.function
        return model().architecture.head("lm") is not None

    def measure(self, model: Model) -> Measurement:
        return audits.Plan(model, self.data, self).run()

    def run(self, workdir: Workdir) -> Result:
        model = _imported(self.function) if self.function else self.load_model()
        plan = audits.Plan(model, self.data, self)
        named = provenance(model) if isinstance(model, Model) else {"name": self.function, "revision": None}
        workdir.begin(model=named, **plan.provenance)
        count, possible = (plan.inputs.counts.get(name, 0) for name in ("sentences", "possible_sentences"))
        progress.say(f"Auditing on {count:,} sentences" + (f" of {possible:,}." if possible > count else "."))
        measurement = plan.run()
        workdir.stage_items(measurement.items)
        return audit.result(measurement)
