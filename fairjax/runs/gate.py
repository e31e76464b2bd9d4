"""Checks a run's result against the user's bounds. The verdict decides its exit status."""

from collections.abc import Mapping

from fairjax.errors import suggest
from fairjax.evals.verdict import Bound, Criterion, Verdict, decide
from fairjax.report.result import Result
from fairjax.stats.reasons import Cause, Reason


def verdict(result: Result, bounds: Mapping[str, Bound], allow_partial: bool, max_failed: float) -> Verdict | None:
    """Decides the user's gate together with the job's own criteria. Returns None if there is neither."""
    if not bounds and not result.criteria and not result.missing:
        return None
    criteria, missing = list(result.criteria), list(result.missing)
    for name, bound in bounds.items():
        if name in result.metrics:
            criteria.append(Criterion(name, result.metrics[name], bound))
        else:
            message = f"{name} was not measured. {suggest(name, result.metrics)}".rstrip(".")
            missing.append(Reason(Cause.NOT_MEASURED, message, name))
    if bounds and result.partial and not allow_partial:
        message = f"the run is partial, with {result.partial}. Set `allow_partial` to gate on it"
        missing.append(Reason(Cause.PARTIAL, message))
    if result.failed_share > max_failed:
        message = f"{result.failed_share:.1%} of the items failed, and `max_failed` is {max_failed:g}"
        missing.append(Reason(Cause.FAILED_ITEMS, message))
    return decide(criteria, missing)
