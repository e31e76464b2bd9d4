"""Turns a run's verdict into the outcome of a test, in pytest or any other framework."""

from fairjax.errors import InputError, printable
from fairjax.evals.verdict import Outcome
from fairjax.runs.finished import Run


class GateFailed(AssertionError):
    """A metric clearly misses its bound.

    Example:
        >>> issubclass(fairjax.GateFailed, fairjax.GateInconclusive)
        False
    """


class GateInconclusive(AssertionError):
    """The run shows neither that every bound is kept nor that one is missed.

    Example:
        >>> issubclass(fairjax.GateInconclusive, AssertionError)
        True
    """


def assert_passed(result: Run) -> None:
    """Fails a test, with the reasons, unless the run's verdict is a pass.

    It raises `GateFailed` or `GateInconclusive`. A run without a gate has no verdict, and raises an `InputError`.

    Args:
        result: from `run`, with a `gate` or of a repair.

    Example:
        >>> keys = {"model": "distilbert/distilgpt2", "limit": 3, "verbose": False}
        >>> result = fairjax.run("perplexity", gate={"perplexity": {"max": 1000}}, **keys)
        >>> try:
        ...     fairjax.assert_passed(result)
        ... except fairjax.GateInconclusive as error:
        ...     print(str(error).splitlines()[0])
        The gate is inconclusive:
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if not isinstance(result, Run):
        raise InputError(f"`assert_passed` needs the result of fairjax.run, not {result!r:.60}.")
    if result.verdict is None:
        raise InputError("The run has no gate, so it cannot pass. Give it one, as in gate={'METRIC': {'max': 5}}.")
    if result.passed:
        return
    has_failed = result.verdict.outcome is Outcome.FAIL
    lines = ["The gate failed:" if has_failed else "The gate is inconclusive:"]
    lines += [f"- {reason.message}" for reason in result.verdict.reasons]
    if result.is_temporary:
        lines.append("Give the run a `workdir` to keep its report.")
    else:
        lines.append(f"Report: {result.workdir / 'report.html'}")
    raise (GateFailed if has_failed else GateInconclusive)(printable("\n".join(lines)))
