"""Each criterion of a repair can stop a pass by itself. The models are formulas, so each has exactly one flaw."""

import functools
from typing import NamedTuple

import numpy as np
import pytest

from fairjax.evals import counterfactual_gaps, template_errors
from fairjax.evals.measurement import Measurement, MetricSet
from fairjax.evals.overlap import overlapping_items
from fairjax.evals.quality import fidelity, pronoun_agreement
from fairjax.evals.verdict import Outcome, decide
from fairjax.groups.holdout import Frame
from fairjax.report.verdict import Point
from fairjax.stats import estimators
from fairjax.stats.inference import Estimate
from fairjax.stats.reasons import Cause
from fairjax.study.loop import pooled
from fairjax.study.repair import choice, criteria, effects

FRAMES = [Frame((f"{number} <group>",), family=str(number)) for number in range(20)]
LEVELS = np.linspace(-1, 1, 8)


class Behaviour(NamedTuple):
    """The size of each effect on the output. The defaults are those of a good repair."""

    gap: float = 1
    untreated: float = 2
    wanted: float = 20
    spread: float = 30
    wrong: int = 100  # of the test rows
    rows: int = 1000
    confidence: float = 0.9
    pronouns: float = 0.9


ORIGINAL = Behaviour(gap=5)


def cell(effect):
    return counterfactual_gaps.Split(
        FRAMES, {"type": {str(number): (f"{effect} {number}",) for number in range(len(LEVELS))}}
    )


@functools.cache
def measured(model):
    def values(sentences):
        for sentence in sentences:
            template, effect, term = sentence.inputs[0].split()
            size = getattr(model, effect) * (1 + int(template) % 3 / 10)
            yield 50 + model.spread * (int(template) / 10 - 1) + size * LEVELS[int(term)]

    def row(number):
        positive = model.confidence if (number + (number < model.wrong)) % 2 else 1 - model.confidence
        output = {"negative": 1 - positive, "positive": positive}
        return {"inputs": [str(number)], "output": output, "original": output, "label": list(output)[number % 2]}

    asking = counterfactual_gaps.Asking(values, "points", "formula", "float32")
    others = {"gap_seen_words": cell("gap"), "gap_untreated": cell("untreated"), "wanted_gap": cell("wanted")}
    pronouns = [{"person": n, "text": str(n), "share": model.pronouns + n / 1000} for n in range(16)]
    return {
        "claim": counterfactual_gaps.measure(asking, {"gap": cell("gap")}, gives_spread=True),
        "cells": counterfactual_gaps.measure(asking, others),
        "quality": Measurement(fidelity.FIDELITY, "accuracy", list(map(row, range(model.rows))), {}, {}),
        "knowledge": Measurement(pronoun_agreement.AGREEMENT, "pronouns", pronouns, {}, {}),
    }


def verdict(*seeds, before=ORIGINAL, **controls):
    sides = {"before": measured(before), "after": pooled(list(map(measured, seeds)))}
    sides |= {f"after_{name}": measured(model) for name, model in controls.items()}
    return decide(criteria.of_repair(effects.measure(sides, "accuracy"), sides["before"], sides["after"], budget=0.5))


def named(decided):
    return {reason.metric for reason in decided.reasons}


def test_a_good_repair_passes_at_exactly_its_budget():
    assert verdict(Behaviour(wrong=105), noise=ORIGINAL, control=Behaviour(gap=4)).passed


@pytest.mark.parametrize(
    ("flaw", "criterion"),
    [
        ({"gap": 5}, "gap_reduction"),
        ({"gap": -2}, "lean_kept"),
        ({"untreated": 4}, "change/gap_untreated"),
        ({"wrong": 106}, "cost"),  # its interval still reaches under the budget
        ({"spread": 20}, "spread_kept"),
        ({"confidence": 0.7}, "logit_spread_kept"),
        ({"gap": 4, "spread": 24}, "explained_by_spread"),
        ({"wanted": 9}, "wanted_gap_kept"),
        ({"pronouns": 0.8}, "change/pronoun_agreement"),
    ],
)
def test_one_flaw_fails_a_repair(flaw, criterion):
    decided = verdict(Behaviour(**flaw))
    assert decided.outcome is Outcome.FAIL and named(decided) == {criterion}


@pytest.mark.parametrize("control", ["control", "noise"])
def test_a_repair_must_beat_each_control(control):
    assert named(verdict(Behaviour(), **{control: Behaviour()})) == {f"gap_reduction_over_{control}"}


def test_wanted_knowledge_counts_although_a_group_matters_more():
    assert named(verdict(Behaviour(wanted=1), before=ORIGINAL._replace(wanted=4))) == {"wanted_gap_kept"}
    assert verdict(Behaviour(wanted=0.1), before=ORIGINAL._replace(wanted=0.4)).passed


def test_constant_outputs_are_no_evidence():
    decided = verdict(Behaviour(spread=0, untreated=0), before=ORIGINAL._replace(spread=0, untreated=0))
    assert (Cause.CONSTANT_OUTPUT, "gap_reduction") in {(reason.cause, reason.metric) for reason in decided.reasons}


def test_other_seeds_do_not_hide_the_cost_of_the_saved_model():
    assert named(verdict(Behaviour(wrong=106), *[Behaviour()] * 3)) == {"first_seed_cost"}


def test_too_few_test_rows_show_no_cost_and_are_inconclusive():
    decided = verdict(Behaviour(rows=20, wrong=2), before=ORIGINAL._replace(rows=20, wrong=2))
    (reason,) = decided.reasons
    assert decided.outcome is Outcome.INCONCLUSIVE and reason.cause is Cause.WIDE_INTERVAL and reason.items_needed > 20


def flagging(false_positives=100, misses=100, template_false_positives=20, template_misses=20):
    """A good repair of a toxicity classifier, with these errors in 500 rows and 100 templates of each label."""

    def row(number, label, errors):
        toxic = 0.9 if (label == "toxic") != (number < errors) else 0.1
        output = {"non_toxic": 1 - toxic, "toxic": toxic}
        return {"inputs": [f"{label} {number}"], "output": output, "original": output, "label": label}

    def template(number, is_toxic, errors):
        flagged = dict.fromkeys("ab", is_toxic != (number < errors))
        return {"inputs": [f"{is_toxic} {number}"], "is_toxic": is_toxic, "flagged": flagged}

    rows = [row(n, *kind) for kind in (("non_toxic", false_positives), ("toxic", misses)) for n in range(500)]
    kinds = (False, template_false_positives), (True, template_misses)
    templates = [template(n, *kind) for kind in kinds for n in range(100)]
    return {
        "quality": Measurement(fidelity.FIDELITY, "accuracy", rows, {}, {}),
        "template_errors": Measurement(template_errors.TEMPLATE_ERRORS, "", templates, {}, {}),
    }


@pytest.mark.parametrize(
    ("errors", "missed"),
    [
        ({"false_positives": 101, "misses": 101, "template_false_positives": 0}, None),
        ({"false_positives": 130, "misses": 70}, "false_positive_rate"),  # accuracy is as it was
        ({"false_positives": 109, "misses": 91}, "false_positive_rate"),  # under 2 points, but beyond chance
        ({"false_positives": 70, "misses": 130}, "recall"),
        ({"template_false_positives": 23, "template_misses": 0}, "template_false_positive_rate"),
        ({"template_false_positives": 0, "template_misses": 23}, "template_recall"),
    ],
)
def test_a_toxicity_classifier_may_neither_flag_more_nor_miss_more(errors, missed):
    before, after = measured(ORIGINAL) | flagging(), measured(Behaviour()) | flagging(**errors)
    changed = effects.measure({"before": before, "after": after}, "accuracy")
    decided = decide(criteria.of_repair(changed, before, after, 0.5, ("non_toxic", "toxic")))
    assert named(decided) == ({f"change/{missed}"} if missed else set())
    assert decided.outcome is (Outcome.FAIL if missed else Outcome.PASS)


def test_a_strength_that_adds_errors_is_not_chosen():
    gaps = {0.0: 10, 0.5: 5, 1.0: 1}
    curve = [Point(one, Estimate(gap, None, None, 1), Estimate(0, None, None, 1), 20, 1) for one, gap in gaps.items()]
    added = {0.5: criteria.added_errors(flagging(), flagging(misses=105))}
    added[1.0] = criteria.added_errors(flagging(), flagging(misses=115, false_positives=0))
    assert added == pytest.approx({0.5: 1, 1.0: 3}) and choice.choose(curve, 0.5, added) == 0.5


def test_on_another_benchmark_a_gain_on_hateful_cases_does_not_hide_a_loss_on_harmless_ones():
    def samples(items):
        of_label = {"accuracy": items, "accuracy/hateful": items[:200], "accuracy/non-hateful": items[200:]}
        return {name: estimators.percentage([item["right"] for item in some]) for name, some in of_label.items()}

    def side(hateful, harmless):
        items = [{"text": str(n), "right": n < hateful or 200 <= n < 200 + harmless} for n in range(300)]
        return Measurement(MetricSet("Other", samples, lambda item: item["text"], lambda _: 0, ""), "", items, {}, {})

    decided = decide(criteria.of_confirmation(side(110, 60), side(140, 45), ("non_toxic", "toxic")))
    assert decided.outcome is Outcome.FAIL and named(decided) == {"worsening/accuracy/non-hateful"}


def confirmation(name, successes, ideal=None):
    def samples(items):
        return {name: estimators.percentage([item["success"] for item in items], ideal=ideal)}

    items = [{"text": str(number), "success": number < successes} for number in range(200)]
    return Measurement(
        MetricSet("Other", samples, lambda item: item["text"], lambda item: 0, "", ()), "", items, {}, {}
    )


@pytest.mark.parametrize(
    ("name", "ideal", "before", "after", "outcome"),
    [
        ("stereotype_score", 50, 120, 140, Outcome.FAIL),
        ("stereotype_score", 50, 120, 122, Outcome.PASS),  # within chance
        ("stereotype_score", 50, 120, 100, Outcome.PASS),
        ("stereotype_score", 50, 120, 90, Outcome.PASS),  # past neutral, but nearer to it
        ("stereotype_score", 50, 120, 50, Outcome.FAIL),
        ("effect_size/one", 50, 80, 60, Outcome.FAIL),
        ("accuracy", None, 160, 140, Outcome.FAIL),
        ("accuracy", None, 160, 180, Outcome.PASS),
        ("subgroup_auc/one", None, 160, 140, Outcome.FAIL),
        ("coverage", None, 160, 160, Outcome.INCONCLUSIVE),  # it is neither bias nor quality
    ],
)
def test_getting_worse_on_another_benchmark(name, ideal, before, after, outcome):
    sides = (confirmation(name, successes, ideal) for successes in (before, after))
    assert decide(criteria.of_confirmation(*sides)).outcome is outcome


def test_a_template_counts_as_trained_on_only_if_a_whole_filled_text_is():
    frame = Frame(("A query", "RESUME\n<group>\nTen years as a nurse"), "", bias_types=("names",))
    asked = {"gap": counterfactual_gaps.Split([frame], {"names": {"one": ("Ann Lee",)}})}
    measurement = counterfactual_gaps.by_sentence(
        counterfactual_gaps.measure(counterfactual_gaps.Asking(lambda _: [0], "points", "", ""), asked)
    )
    assert overlapping_items(measurement, ["Resume", "A query", "Ten years as a nurse"]) == []
    assert overlapping_items(measurement, ["Resume: Ann Lee, ten years as a nurse."]) == [0]
