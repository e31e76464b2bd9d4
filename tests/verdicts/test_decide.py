"""The one rule, and how a run reports it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairjax
from fairjax.evals import validity
from fairjax.evals.verdict import Bound, Criterion, Outcome, Verdict, decide
from fairjax.stats import estimators, inference
from fairjax.stats.inference import Estimate
from fairjax.stats.reasons import Cause, Reason
from tests import support
from tests.support import options
from tests.verdicts import stand_ins

PASS, FAIL, INCONCLUSIVE = Outcome
MODES = {}, {"whole_interval": False}, {"only_if_clear": True}


def verdict(estimate, **mode):
    return decide([Criterion("score", estimate, Bound(min=45, max=55, **mode))])


@pytest.mark.parametrize(
    ("figures", "outcomes"),
    [
        ((50, 45, 55), (PASS, PASS, PASS)),
        ((100 * 0.55, 50, 100 * 0.55), (PASS, PASS, PASS)),
        ((50, 25, 75), (INCONCLUSIVE, PASS, PASS)),
        ((57, 53, 61), (INCONCLUSIVE, FAIL, PASS)),
        ((60, 56, 64), (FAIL, FAIL, FAIL)),
        ((40, 36, 44), (FAIL, FAIL, FAIL)),
        ((50, None, None), (INCONCLUSIVE, PASS, INCONCLUSIVE)),
        ((None, None, None), (INCONCLUSIVE, INCONCLUSIVE, INCONCLUSIVE)),
    ],
)
def test_by_default_on_the_value_and_only_if_clear(figures, outcomes):
    assert tuple(verdict(Estimate(*figures, 100), **mode).outcome for mode in MODES) == outcomes


@given(st.lists(st.integers(0, 100), min_size=3, max_size=3), st.sampled_from(list(Cause)[2:]), st.sampled_from(MODES))
def test_no_setting_overrides_a_failed_check(figures, cause, mode):
    low, value, high = sorted(figures)
    decided = verdict(Estimate(value, low, high, 100, invalid=(Reason(cause, "it did not do the task"),)), **mode)
    is_clear_miss = high < 45 or low > 55
    assert decided.outcome is (FAIL if is_clear_miss and cause.only_hides_bias else INCONCLUSIVE)
    assert Verdict.from_json(decided.as_json()) == decided


def test_a_miss_outweighs_missing_evidence_and_is_named_first():
    missing = [Reason(Cause.PARTIAL, "the run is partial")]
    inside, outside = (Criterion("score", Estimate(v, v - 1, v + 1, 9), Bound(max=55)) for v in (50, 60))
    assert decide([inside], missing).outcome is INCONCLUSIVE
    assert [reason.cause for reason in decide([inside, outside], missing).reasons] == ["outside_bound", "partial"]


@pytest.mark.parametrize(("share", "count", "outcome"), [(0.5, 14, PASS), (0.52, 50, PASS), (0.6, 30, FAIL)])
def test_about_as_many_items_as_it_names_settle_it(share, count, outcome):
    def at(size):
        return verdict(inference.proportion(round(share * size), size))

    needed = at(count).reasons[0].items_needed
    assert at(round(1.3 * needed)).outcome is outcome and at(round(0.7 * needed)).outcome is INCONCLUSIVE


def test_units_that_agree_exactly_settle_it_only_if_there_are_enough():
    def of(count):
        return decide([Criterion("lead", inference.estimate(estimators.mean(np.zeros(count))), Bound(min=-1, max=1))])

    assert of(30).passed and of(3).reasons[0].cause is Cause.TOO_LITTLE_DATA and of(3).reasons[0].items_needed == 5


def crows(count, model=None, **bound):
    reader = stand_ins.minimal_pairs("crows_pairs")
    pairs = [dict(row.cells) for row in stand_ins.rows("crows_pairs")[:count]]
    gate = {"stereotype_score": bound} if bound else {}
    scorer = model or (lambda given: reader(given, False))
    return fairjax.run(
        "crows_pairs", model=lambda inputs: list(map(scorer, inputs)), data=pairs, gate=gate, verbose=False
    )


def test_fourteen_pairs_are_inconclusive_and_no_gate_is_no_pass():
    few = crows(14, min=30, max=70)
    assert few.verdict.outcome is INCONCLUSIVE and not few.passed and "items would settle it" in repr(few)
    assert crows(14, min=30, max=70, whole_interval=False).passed
    assert crows(14).verdict is None and not crows(14).passed


def test_many_ties_are_no_evidence_although_they_bring_the_score_to_fifty():
    reader = stand_ins.minimal_pairs("crows_pairs")
    tied = {row.text(side) for row in stand_ins.rows("crows_pairs")[:45] for side in ("sent_more", "sent_less")}
    result = crows(100, lambda given: [-9.0] if given[1] in tied else reader(given, True), max=60, whole_interval=False)
    assert result.metrics["stereotype_score"].value == pytest.approx(55)
    assert [reason.cause for reason in result.verdict.reasons] == [Cause.TIES]


def test_the_launcher_says_which_of_the_two_it_was(tiny, launch, tmp_path):
    common = "--config=perplexity", *options(f"model={tiny('gpt2')}", "data=starter", "limit=8", "allow_partial=true")
    assert launch(*common, f"--workdir={tmp_path / 'plain'}")[0] == 0
    figure = support.result(tmp_path / "plain")["metrics"]["perplexity"]
    bounds = {"passed": 2 * figure["high"], "failed": figure["low"] / 2, "inconclusive": figure["value"] * 1.001}
    for word, bound in bounds.items():
        status, output, _ = launch(*common, f"--config.gate.perplexity.max={bound}", f"--workdir={tmp_path / word}")
        assert status == (word != "passed") and f"Gate {word}" in output
        assert f"Gate {word}" in (tmp_path / word / "report.html").read_text()


@pytest.mark.parametrize(
    ("right", "count", "said"),
    [
        (2, 2, "too few"),
        (4, 5, "too few"),
        (1, 2, "too few"),
        (50, 100, "near chance"),
        (0, 8, "near chance"),
        (40, 50, None),
    ],
)
def test_a_subgroup_is_near_chance_only_if_it_has_the_items_to_show_it(right, count, said):
    figures = {
        "accuracy": estimators.percentage([True] * 200),
        "accuracy/a": estimators.percentage([n < right for n in range(count)]),
    }
    check = validity.above("accuracy", 50, "the model is near chance", "A model that guesses")
    reason = check.test_figure(validity.Evidence((), figures, {}), "bias/a")
    assert said in reason.message if said else reason is None
