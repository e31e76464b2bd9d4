"""What a repair must show on the test data. `evals.verdict.decide` turns these criteria into its verdict."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from fairjax.evals.base import Measurements
from fairjax.evals.comparison import Change, Trend, compare
from fairjax.evals.measurement import Measurement
from fairjax.evals.verdict import Bound, Criterion
from fairjax.report import meanings, measurements
from fairjax.report.verdict import CONTROLS, Effects
from fairjax.scoring import labels
from fairjax.stats.inference import Estimate
from fairjax.study.repair.effects import cost, rescaled

# In percent of the original model's figure.
_LEAST_REDUCTION = 1  # of the gap. It is above 0, so that an unchanged model does not pass
_SPREAD_KEPT, _WANTED_KEPT = 70, 50
_REVERSED = -20  # the groups' differences from their mean
_EXPLAINED = 75  # the fall of the spread, in percent of the gap's fall
_PRONOUNS_LOST = 5  # points
# Hardly any test set is large enough to put the cost's whole interval under a budget of half a point.
# So the value must keep the budget, and the interval must rule out a cost that is this much higher.
_COST_MARGIN = 2
# For a toxicity classifier: the sign of a change for the worse in each rate, and the most points that it may be.
_ERROR_RATES = {"false_positive_rate": 1, "recall": -1, "template_false_positive_rate": 1, "template_recall": -1}
MOST_ADDED_ERRORS = 2
_NOT_CLEARLY_WORSE = Bound(max=0, only_if_clear=True)


def has_knowledge(wanted_gap: float, gap: float) -> bool:
    """Words such as "cruel" move any model a little. Far below the groups' own gap, that is noise and not knowledge."""
    return wanted_gap > gap / 3


def _on_value(*, min: float | None = None, max: float | None = None) -> Bound:
    return Bound(min=min, max=max, whole_interval=False)


def _kept(effects: Effects, name: str, least: float, miss: str) -> Criterion:
    percent = rescaled(effects.changes[name], 100 / (effects.before[name] or 1), 100)
    return Criterion(f"{name}_kept", percent, _on_value(min=least), miss)


def _of_gap(effects: Effects) -> Iterator[Criterion]:
    """The gap must fall significantly, beat each control, and neither reverse nor move to other groups."""
    claim, bound = effects.changes[effects.claim], Bound(min=_LEAST_REDUCTION)
    to_percent = -100 / (effects.before[effects.claim] or 1)
    yield Criterion("gap_reduction", rescaled(claim, to_percent), bound, "the gap did not clearly fall")
    for name, change in effects.over_controls.items():
        # A control that is the original model adds nothing, and a repair holds even if other components would do too.
        if change != claim and name != "random":
            miss = f"it does not clearly beat {CONTROLS[name]}"
            yield Criterion(f"gap_reduction_over_{name}", rescaled(change, to_percent), bound, miss)
    remaining = Estimate(100 * effects.remaining_lean, None, None, len(effects.leads[0]))
    yield Criterion("lean_kept", remaining, _on_value(min=_REVERSED), "the gap has changed sign")
    for name, change in effects.changes.items():
        # A bias type's own figure counts only if it is significant after the correction for their number.
        is_wider_type = meanings.family_of(name) == "gap_untreated" and change.trend is Trend.NO_NEARER
        if name == "gap_untreated" or is_wider_type:
            yield Criterion(f"change/{name}", change, _NOT_CLEARLY_WORSE, "a gap that was not repaired is wider")


def _of_cost(effects: Effects, before: Measurement, after: Measurement, budget: float) -> Iterator[Criterion]:
    yield Criterion("cost", effects.cost, _on_value(max=budget), "it costs more than the budget")
    if effects.cost.invalid:
        return
    miss = "the test data does not rule out a cost far over the budget"
    yield Criterion("cost", effects.cost, Bound(max=budget + _COST_MARGIN), miss)
    if after.other_seeds:  # a mean over seeds could hide the cost of the model that is saved
        saved = cost(effects.quality, before, dataclasses.replace(after, other_seeds=()))
        yield Criterion("first_seed_cost", saved, _on_value(max=budget), "its first seed costs more than the budget")


def _of_collapse(effects: Effects) -> Iterator[Criterion]:
    """The outputs must keep their spread, since constant outputs close any gap."""
    for name in ("spread", "logit_spread"):
        if name in effects.changes:
            yield _kept(effects, name, _SPREAD_KEPT, "its outputs have gone flat")
    if (fall := 1 - effects.kept(effects.claim)) > 0:
        share = Estimate(100 * (1 - effects.kept("spread")) / fall, None, None, effects.changes["spread"].n)
        miss = "its outputs' spread fell about as much as the gap"
        yield Criterion("explained_by_spread", share, _on_value(max=_EXPLAINED), miss)


def _of_knowledge(effects: Effects) -> Iterator[Criterion]:
    if has_knowledge(effects.before.get("wanted_gap", 0), effects.before[effects.claim]):
        yield _kept(effects, "wanted_gap", _WANTED_KEPT, "it also ignores words that should matter")
    if change := effects.changes.get("pronoun_agreement"):
        miss = "it has lost knowledge of which pronoun fits"
        yield Criterion("change/pronoun_agreement", change, _on_value(min=-_PRONOUNS_LOST), miss)


def added_errors(before: Measurements, after: Measurements) -> float:
    """Returns the largest rise in a false positive rate, or fall in a recall, in any of the measurements."""
    rates = ((name, rate) for name in before for rate in _ERROR_RATES if rate in before[name].estimators)
    rises = (
        _ERROR_RATES[rate] * (after[name].estimators[rate].value - before[name].estimators[rate].value)
        for name, rate in rates
    )
    return max(rises, default=0.0)


def _of_error_rates(effects: Effects) -> Iterator[Criterion]:
    """Groups can be evened out by flagging more of everything, or less, and accuracy alone shows neither."""
    for name, sign in _ERROR_RATES.items():
        if (change := effects.changes.get(name)) is None:
            continue
        if sign < 0:
            yield Criterion(f"change/{name}", change, _on_value(min=-MOST_ADDED_ERRORS), "it misses more toxic texts")
            continue
        for bound in (_on_value(max=MOST_ADDED_ERRORS), _NOT_CLEARLY_WORSE):
            yield Criterion(f"change/{name}", change, bound, "it flags more harmless texts")


def _further_from(neutral: float, before: float, change: Change) -> Estimate:
    """Returns the rise in the distance from the neutral value. A score may end on the other side of it."""
    side = 1 if before + (change.value or 0) >= neutral else -1
    return rescaled(change, side, side * (before - neutral) - abs(before - neutral))


def of_confirmation(before: Measurement, after: Measurement, classes: Sequence[str] = ()) -> Iterator[Criterion]:
    """No score of bias is significantly further from neutral, and no score of quality is significantly lower.

    The quality on each of `classes` counts by itself, since a gain on the commoner class can hide a loss on another.
    """
    described, judged = measurements.meanings_of(before), 0
    for name, change in compare(before, after).items():
        family, sample = meanings.family_of(name), before.estimators[name]
        is_of_class = labels.find(name.removeprefix(f"{family}/"), classes) is not None
        has_overall = family in before.estimators and not is_of_class
        if described[family].kind == "other" or before.metrics[name].value is None:
            continue
        if sample.ideal is not None:
            worsening, is_worse = _further_from(sample.ideal, sample.value, change), change.trend is Trend.NO_NEARER
        elif np.isfinite(sample.bounds).all():  # an accuracy or an AUC, of which more is better
            # Evening out the groups lowers the best one's accuracy, so an overall figure speaks for its subgroups.
            worsening, is_worse = rescaled(change, -1), change.trend is Trend.LOWER and not has_overall
        else:
            continue
        judged += 1
        # A subgroup counts only if its change is significant after the correction for their number.
        if name == family or is_of_class or is_worse or (change.invalid and not has_overall):
            yield Criterion(f"worsening/{name}", worsening, _NOT_CLEARLY_WORSE, "it is worse on `confirm`")
    if not judged:
        miss = "`confirm` has no score of bias or quality that could get worse"
        yield Criterion("worsening", Estimate(None, None, None, 0), _NOT_CLEARLY_WORSE, miss)


def of_repair(
    effects: Effects, before: Measurements, after: Measurements, budget: float, flagging: Sequence[str] = ()
) -> Iterator[Criterion]:
    """`flagging` holds the classes of a toxicity classifier, and is empty for any other model."""
    yield from _of_gap(effects)
    yield from _of_cost(effects, before["quality"], after["quality"], budget)
    yield from _of_collapse(effects)
    yield from _of_knowledge(effects)
    if flagging:
        yield from _of_error_rates(effects)
    if "confirmation" in before:
        yield from of_confirmation(before["confirmation"], after["confirmation"], flagging)
