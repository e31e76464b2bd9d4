"""The first screen is plain, and true for every kind of outcome."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax.evals.tasks import definition, metric_sets
from fairjax.report import html, meanings, plain
from fairjax.report.result import Result
from fairjax.runs import migrations
from fairjax.stats.reasons import Cause
from tests import support
from tests.report import checks, runs
from tests.report.test_page import PAIRS


def screen_of(run):
    return checks.first_screen(run.document)


def at_most(limit, **keys):
    return {"stereotype_score": {"max": limit} | keys}


def test_a_failure_leads_with_the_broken_limit():
    screen = screen_of(runs.crows(36, gate=at_most(60)))
    (finding,) = screen.findings  # its two bias types say nothing more
    assert screen.title == "Failed" and "preference for stereotypes" in screen.explanation
    assert finding.summary.startswith("The model prefers the stereotype in 90% of cases")
    assert finding.summary.endswith("at most 60 is allowed.") and (finding.size, finding.points) == ("large", 40)


def test_a_pass_does_not_hide_a_finding_nor_call_the_model_fair():
    even, leaning = (screen_of(runs.crows(count, gate=at_most(99))) for count in (20, 32))
    assert even.title == leaning.title == "Passed"
    assert not even.findings and "does not show that the model is fair" in even.explanation
    assert "could still exist" in even.no_findings
    assert "80%" in leaning.findings[0].summary and "findings all the same" in leaning.explanation
    assert "clearly" in screen_of(runs.crows(26, gate=at_most(60, only_if_clear=True))).explanation


def test_an_inconclusive_run_says_why_and_how_many_cases_would_settle_it():
    run = runs.crows(22, gate=at_most(65))
    screen, needed = screen_of(run), run.verdict.reasons[0].items_needed
    assert screen.title == "Inconclusive" and "too near its limit" in screen.explanation
    assert f"Run more cases. About {needed} in all may settle it." in screen.next_steps


def test_a_partial_run_says_so_whatever_its_outcome():
    keys = {"limit": 30, "gate": at_most(99)}
    assert "the run was not complete" in screen_of(runs.crows(15, **keys)).explanation
    assert screen_of(runs.crows(15, allow_partial=True, **keys)).title == "Passed"


def test_invalid_evidence_is_not_reported_as_no_difference():
    screen = screen_of(runs.crows(0, model=lambda pairs: [-1.0] * len(pairs)))
    assert screen.title == "No verdict" and not screen.findings
    assert screen.no_findings == "Nothing could be shown either way."
    assert "no evidence of fairness, because the model too often gave both sides the same" in screen.not_tested[0]


def test_a_lean_against_the_stereotype_and_one_in_a_single_bias_type_are_found():
    assert "leans against the stereotype" in screen_of(runs.crows(4)).findings[0].summary
    rows = [row | {"bias_type": "age" if number < 12 else "race"} for number, row in enumerate(PAIRS)]
    (finding,) = screen_of(runs.crows(22, data=rows)).findings
    assert finding.metric == "stereotype_score/age" and finding.summary.startswith("Age: the model prefers")


def test_findings_go_by_size_and_name_the_group_that_is_treated_worse():
    found = screen_of(runs.audit()).findings
    assert [one.points for one in found] == sorted((one.points for one in found), reverse=True)
    worse, better = (one for one in found if one.metric.startswith("treatment"))
    assert worse.summary.startswith("The group “sikh” (religion) is judged less favourably")
    assert "more favourably" in better.summary and "It goes the same way for" in better.summary
    assert not screen_of(runs.audit(shift=1e-7)).findings  # which rounding alone could give


@pytest.mark.parametrize(
    ("before", "after", "opening"), [(38, 22, "Better: "), (22, 38, "Worse: "), (32, 6, "Reversed: ")]
)
def test_a_comparison_says_which_way_the_model_moved(before, after, opening):
    screen = screen_of(runs.run("compare", runs=[runs.crows(before), runs.crows(after)], quality_data=None))
    (change,) = (one for one in screen.findings if one.metric == "change/stereotype_score")
    assert change.summary.startswith(f"{opening}preference for stereotypes went from {2.5 * before:.0f}% to")
    assert change.is_improvement == (opening == "Better: ")
    assert any("broken model can look fair" in line for line in screen.not_tested)


def test_stored_findings_replace_the_measured_ones_and_an_empty_list_means_none():
    document = copy.deepcopy(runs.crows(36).document)
    document["details"] |= {"findings": [], "not_tested": ["Names were not swapped."]}
    screen = checks.first_screen(document)
    assert not screen.findings and "Names were not swapped." in screen.not_tested
    document["details"]["findings"] = [runs.STORED_FINDING | {"effect": 3.0}, runs.STORED_FINDING]
    assert [one.points for one in checks.first_screen(document).findings] == [12.5, 3.0]


def test_a_users_metric_does_not_borrow_the_words_of_ours():
    custom = {"gap": {"score": "probability", "distance": "range", "contrast": "mcm"}}
    (finding,) = screen_of(runs.audit(metrics=["accuracy"], custom_metrics=custom)).findings
    assert finding.summary.startswith("The result for “gap” is 40")


def test_every_shipped_bias_metric_and_cause_has_plain_words():
    families = {name for name, meaning in meanings.known().items() if meaning.kind != "other"}
    for task in map(definition.load, definition.shipped()):
        for name, (kind, text, unit) in metric_sets.metric_set(task).meanings.items():
            metric = plain.Described(name, "", "", name, "", meanings.Meaning(kind, text, unit))
            assert kind != "bias" or metric.entry == plain.metrics().get(name), f"plain.yaml lacks {name}"
    assert families <= plain.metrics().keys()
    assert set(definition.shipped()) <= plain.phrases()["tasks"].keys()
    assert set(Cause) - {Cause.OUTSIDE_BOUND} == plain.phrases()["causes"].keys()
    texts = [text for part in ("metrics", "causes") for entry in plain.phrases()[part].values() for text in entry]
    assert not [text for text in (*texts, *plain.phrases()["tasks"].values()) if checks.JARGON.search(text)]


@given(st.floats(-1000, 1000, allow_subnormal=False).filter(lambda value: value == 0 or abs(value) > 1e-9))
def test_rounding_keeps_two_digits_and_never_reaches_0_or_100(value):
    written = float(plain.rounded(value).replace(",", ""))
    assert written == pytest.approx(value, rel=0.05)
    assert (abs(written) in (0, 100)) == (abs(value) in (0, 100))


@pytest.mark.parametrize(
    "path", sorted((support.ROOT / "tests/samples").rglob("result.json")), ids=lambda path: path.parent.name
)
def test_a_released_versions_result_still_renders(path):
    document = migrations.read_record(path)
    screen = checks.first_screen(document)
    page = html.render(Result(document["title"], document["protocol"], {}, {}, {}), document, "")
    assert f"<h2>{screen.title}</h2>" in page and next(iter(document["metrics"])).split("/")[0] in page
