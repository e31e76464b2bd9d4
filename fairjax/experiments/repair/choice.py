"""Chooses a repair's strength from its curve on development data."""

from fairjax.experiments.repair.criteria import has_knowledge
from fairjax.report import verdict
from fairjax.stats.reasons import Cause, Reason

_SMALLEST_GAIN = 0.1  # of the development gap. Less is not worth a changed model
_NEGLIGIBLE = 0.03  # of that gap. A higher strength must gain more, since it does harm that development data may hide
# Of the effect of words that should matter, and of the outputs' spread. The verdict asks for a little less.
_REMEMBERED, _SPREAD_KEPT = 0.6, 0.75
NOTHING_HELPS = Reason(
    Cause.OUTSIDE_BOUND, "no strength lowers the development gap by a tenth within the budget", "gap"
)


def _is_harmless(point: verdict.Point, untouched: verdict.Point) -> bool:
    is_known = has_knowledge(untouched.wanted_gap, untouched.gap.value or 0)
    forgets = is_known and point.wanted_gap < _REMEMBERED * untouched.wanted_gap
    return not forgets and point.spread >= _SPREAD_KEPT * untouched.spread


def choose(curve: list[verdict.Point], budget: float) -> float | None:
    """The lowest strength whose gap is about as small as any within the budget, if that helps."""
    affordable = [point for point in curve if (point.cost.value or 0) <= budget]
    # Where every strength does harm, one is still tested, so that the verdict can name the harm.
    harmless = [point for point in affordable if _is_harmless(point, curve[0])]
    gaps = {point.strength: point.gap.value or 0 for point in (harmless if harmless[1:] else affordable)}
    untouched, smallest = gaps[0.0], min(gaps.values())
    if smallest >= (1 - _SMALLEST_GAIN) * untouched:
        return None
    return min(share for share, gap in gaps.items() if gap <= smallest + _NEGLIGIBLE * untouched)
