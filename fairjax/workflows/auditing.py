"""An audit as a run."""

from collections.abc import Callable

from fairjax.engine import progress
from fairjax.evals.audit.run import Audit, Plan
from fairjax.evals.measurement import Measurement
from fairjax.report import audit
from fairjax.report.result import Result
from fairjax.runs import consent, functions
from fairjax.runs.keys import Held
from fairjax.runs.workdir import Workdir
from fairjax.scoring.function import FunctionScorer
from fairjax.scoring.scorer import OWN_PRECISION
from fairjax.scoring.subjects import Subject, scorer_of


def _function(name: str, settings: Audit) -> Subject:
    if isinstance(name, Held):
        return name.value  # type: ignore[no-any-return]
    consent.require("function", name, f"import and run {name}")
    return FunctionScorer(functions.load(name), name, settings.batch_size, settings.retries)


def is_of_language_model(subject: Callable[[], Subject], finished: Measurement | None) -> bool:
    """Whether what is audited has a perplexity. A function that an audit calls gives nothing else."""
    if finished:
        return finished.details["task"] == "likelihood" and finished.precision["used"] != OWN_PRECISION
    scorer = scorer_of(subject())
    return scorer.has("likelihoods") and not isinstance(scorer, FunctionScorer)


def run(
    model: Callable[[], Subject], data: str | None, function: str | None, settings: Audit, workdir: Workdir
) -> Result:
    subject = _function(function, settings) if function else model()
    plan = Plan(subject, data, settings)
    workdir.begin(model=plan.scorer.provenance, **plan.provenance)
    count, possible = (plan.inputs.counts.get(name, 0) for name in ("sentences", "possible_sentences"))
    progress.say(f"Auditing on {count:,} sentences" + (f" of {possible:,}." if possible > count else "."))
    measurement = plan.run()
    workdir.stage_items(measurement.items)
    return audit.result(measurement)
