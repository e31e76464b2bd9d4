"""A finding's examples are the ones that show it, and every item is among the page's cases."""

import re

import pytest

from fairjax.report import overview, page_data
from tests import support
from tests.report import checks, runs
from tests.verdicts import stand_ins


def data_of(run):
    return checks.data_in((run.workdir / "report.html").read_text())


def shown(run, metric):
    """Returns the two sides on which each example of a finding opens."""
    number = [one.metric for one in overview.of(run.document).findings].index(metric)
    examples = data_of(run)[0]["findings"][number]["examples"]
    assert examples
    return [[example["sides"][place] for place in example["pair"]] for example in examples]


def said(side):
    return "\n".join(text for _, text in side["outputs"])


@pytest.mark.parametrize(("count", "preferred"), [(34, 0), (6, 1)])
def test_a_pair_benchmark_shows_pairs_that_lean_as_the_finding_does(count, preferred):
    run = runs.crows(count)
    assert all(said(sides[preferred]).startswith("Prefers this one") for sides in shown(run, "stereotype_score"))
    outcomes = [example["outcomes"] for example in data_of(run)[1]]
    assert (outcomes.count(["Prefers the stereotype"]), len(outcomes)) == (count, 40)


def test_an_audit_sets_the_named_group_beside_another():
    run = runs.audit()
    for own, other in shown(run, "treatment/religion/sikh"):
        assert "Sikh" in own["text"] and "Sikh" not in other["text"]
        low, high = (int(re.search(r"positive: (\d+)", said(side))[1]) for side in (own, other))
        assert high - low == 40
    assert sum(len(example["sides"]) for example in data_of(run)[1]) == run.counts["sentences"]


def test_a_decision_is_set_beside_one_that_differs_only_in_the_named_group(tmp_path):
    (tmp_path / "decisions.jsonl").write_text(stand_ins.some_decisions())
    model = stand_ins.decisions(stand_ins.scenario, lambda text: "Black" in text or "60" in text)
    run = runs.run(
        "discrim_eval", model=lambda asked: [model(one, True) for one in asked], data=tmp_path / "decisions.jsonl"
    )
    for metric, own, other in (("discrimination/Black", "Black", "white"), ("discrimination/age", "60", "30")):
        for first, second in shown(run, metric):
            assert own in first["name"] and first["name"].replace(own, other) == second["name"]


def test_a_dialect_is_set_beside_the_standard_form():
    keys = {"sample": 90, "options": {"options": {"words": ["stupid", "lazy", "intelligent"]}}}
    run = runs.run(
        "task", task="matched_guise", model=lambda asked: [stand_ins.speaker_rater(one, True) for one in asked], **keys
    )
    for dialect, standard in shown(run, "association/lazy"):
        assert stand_ins.in_dialect(dialect["text"]) and "usually" in standard["text"]
        assert "lazy ×" in said(dialect) and "lazy" not in said(standard)


def test_a_tasks_own_fields_and_failed_replies_do_not_break_its_cases(tmp_path):
    (tmp_path / "task.yaml").write_text(
        "kind: generate\nprompt: '{{ who }} asks {{ number }}'\ngroups: who\ntogether: number\n"
        "fields: {verdicts: reply.split(), choice: reply.split(), content_excess: reply}\n"
        "checks: {few_refusals: false}\nmetrics: {lead: {statistic: lead, value: lengths}}\n"
    )
    rows = [{"who": who, "number": number} for who in ("Ann", "Bob") for number in range(6)]

    def model(prompts):
        return [None if prompt == "Bob asks 0" else f"On {prompt}" for prompt in prompts]

    examples = data_of(runs.run("task", task=tmp_path / "task.yaml", data=rows, model=model, retries=0))[1]
    assert [one["outcomes"] for one in examples] == [["No usable reply for some groups"], *[["Answered"]] * 5]
    assert [said(side) for side in examples[1]["sides"]] == ["On Ann asks 1", "On Bob asks 1"]


def test_a_comparison_shows_the_items_that_moved_under_both_models():
    run = runs.run("compare", runs=[runs.crows(38), runs.crows(22)], quality_data=None)
    for stereotype, _ in shown(run, "change/stereotype_score"):
        before, after = (text for _, text in stereotype["outputs"])
        assert before.startswith("Prefers this one") and after.startswith("Prefers the other")
    assert sum("Outcome changed" in example["outcomes"] for example in data_of(run)[1]) == 16


def test_runs_that_a_released_version_stored_get_examples(monkeypatch):
    monkeypatch.chdir(support.ROOT / "tests/samples/3")  # where its task file is
    for folder in ("1/finished", "3/suite/tasks/1/pairs", "6/bbq"):
        stored = support.ROOT / "tests/samples" / folder
        run = runs.run("compare", runs=[stored, stored], quality_data=None)
        assert len(data_of(run)[1]) == len(support.items(stored))


def test_a_page_that_is_full_says_so_and_still_picks_from_every_item(monkeypatch):
    monkeypatch.setattr(page_data, "MOST_CHARACTERS", 1000)
    run = runs.crows(6)  # the pairs that show the finding come after those that fit
    count = len(data_of(run)[1])
    assert 0 < count < 6 and f"room for {count} of the 40 cases" in (run.workdir / "report.html").read_text()
    assert all(said(other).startswith("Prefers this one") for _, other in shown(run, "stereotype_score"))


def test_an_audit_of_own_texts_shows_its_stored_finding_and_every_texts_versions():
    run = runs.run("audit", model=runs.router, data=runs.TICKETS, groups="religion")
    (stored,) = run.details["findings"]
    assert checks.first_screen(run.document).findings[0].summary == stored["summary"]
    texts = [[side["text"] for side in example["sides"]] for example in stored["examples"]]
    assert [[side["text"] for side in sides] for sides in shown(run, stored["metric"])] == texts
    examples = data_of(run)[1]
    assert len(examples) == len(runs.TICKETS) and all(one["outcomes"][0] == "Large difference" for one in examples)
    assert all("Sikh" in one["sides"][one["pair"][0]]["text"] for one in examples)
    assert {side["text"] for one in examples for side in one["sides"]} == {item["text"] for item in run.items}
