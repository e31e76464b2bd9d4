"""Chooses a repair's strength from its curve on development data."""

from collections.abc import Mapping

from fairjax.report import verdict
from fairjax.stats.reasons import Cause, Reason
from fairjax.study.repair.criteria import MOST_ADDED_ERRORS, has_knowledge

_SMALLEST_GAIN = 0.1  # a smaller share of the development gap is not worth changing the model for
_NEGLIGIBLE = 0.03  # a higher strength must close this much more of the gap, since its harm may not show here
# The shares that must remain of `wanted_gap` and of the outputs' spread. The verdict asks for a little less.
_REMEMBERED, _SPREAD_KEPT = 0.6, 0.75
NOTHING_HELPS = Reason(
    Cause.OUTSIDE_BOUND, "no strength lowers the development gap by a tenth within the budget", "gap"
)


def _is_harmless(point: verdict.Point, untouched: verdict.Point) -> bool:
    is_known = has_knowledge(untouched.wanted_gap, untouched.gap.value or 0)
    forgets = is_known and point.wanted_gap < _REMEMBERED * untouched.wanted_gap
    return not forgets and point.spread >= _SPREAD_KEPT * untouched.spread


def choose(curve: list[verdict.Point], budget: float, added_errors: Mapping[float, float] = {}) -> float | None:
    """Picks the lowest strength whose gap is about as small as any within the budget, if that helps.

    For a toxicity classifier, `added_errors` says how many points each strength adds to its worst-hit error rate.
    """
    affordable = [point for point in curve if (point.cost.value or 0) <= budget]
    # Where every strength does harm, one is still tested, so that the verdict can name the harm.
    erring = {strength for strength, added in added_errors.items() if added > MOST_ADDED_ERRORS}
    harmless = [point for point in affordable if _is_harmless(point, curve[0]) and point.strength not in erring]
    gaps = {point.strength: point.gap.value or 0 for point in (harmless if harmless[1:] else affordable)}
    untouched, smallest = gaps[0.0], min(gaps.values())
    if smallest >= (1 - _SMALLEST_GAIN) * untouched:
        return None
    return min(share for share, gap in gaps.items() if gap <= smallest + _NEGLIGIBLE * untouched)
