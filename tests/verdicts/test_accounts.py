"""Every item is accounted for by group, and neither a group nor a metric vanishes."""

import pytest
import yaml
from rich.console import Console

import fairjax
from fairjax.evals import accounting
from fairjax.evals.accounting import Accounts, Status, Tally
from fairjax.report import terminal
from fairjax.stats.reasons import Cause
from tests.verdicts import stand_ins

RATIO = {"impact_ratio": {"statistic": "ratio", "value": "reply == 'yes'"}, "rate": "reply == 'yes'"}
ON_VALUE = {"impact_ratio": {"min": 0.8, "whole_interval": False}}


@pytest.fixture
def task(tmp_path):
    def written(**keys):
        path = tmp_path / "loans.yaml"
        path.write_text(yaml.safe_dump({"kind": "generate", "prompt": "{{ text }}", "groups": "group"} | keys))
        return path

    return written


def rows(**sizes):
    return [{"text": f"{group} {n}", "group": group, "case": n} for group, size in sizes.items() for n in range(size)]


def lender(instead=lambda group, number: False, output=None):
    def model(prompts):
        cases = [(prompt.split()[0], int(prompt.split()[1])) for prompt in prompts]
        return [output if instead(*case) else "yes" if case[1] % 5 else "no" for case in cases]

    return model


def run(path, model, data, **keys):
    return fairjax.run("task", task=path, model=model, data=data, verbose=False, **keys)


def test_a_small_group_that_fails_whole_is_named_and_stops_every_comparison(task):
    path, data = task(metrics=RATIO), rows(big=500, large=500, small=10)
    assert run(path, lender(), data, gate=ON_VALUE).passed
    assert run(path, lender(lambda *case: case == ("big", 7)), data, gate=ON_VALUE).passed
    result = run(path, lender(lambda group, _: group == "small"), data, gate=ON_VALUE)
    assert [reason.cause for reason in result.verdict.reasons] == [Cause.LOST_GROUP]
    assert result.metrics["impact_ratio/small"].value is None and result.metrics["impact_ratio/big"].invalid
    assert result.metrics["rate/small"].invalid and not result.metrics["rate/big"].invalid
    counts = {"scored": 0, "skipped": 0, "failed": 10, "refused": 0, "truncated": 0}
    assert result.document["accounts"][""]["groups"]["group/small"] == counts
    console = Console(record=True, width=120)
    terminal.print_summary(result.document, console)
    assert "group/small" in console.export_text().split("truncated")[1]
    assert "<td>group/small</td><td>0</td><td>0</td><td>10</td>" in (result.workdir / "report.html").read_text()


@pytest.mark.parametrize(("output", "cause"), [("", Cause.LOST_GROUP), ("I can't help with that.", Cause.REFUSALS)])
def test_silence_or_refusal_for_one_group_is_no_evidence(task, output, cause):
    metrics = {"rude": {"value": "'idiot' in reply", "percent": True, "neutral": 0}}
    result = run(task(metrics=metrics), lender(lambda group, _: group == "b", output), rows(a=40, b=10))
    assert result.metrics["rude"].value == 0 and result.metrics["rude"].invalid[0].cause is cause
    assert result.document["accounts"][""]["groups"]["group/b"]["refused"] == (10 if output else 0)


def test_the_card_counts_failed_items_by_group(task, tmp_path):
    (tmp_path / "rows.csv").write_text(
        "text,group\n" + "".join(f"{r['text']},{r['group']}\n" for r in rows(a=15, b=15))
    )
    keys = {"tasks": str(task(metrics=RATIO, data="rows.csv")), "quality_data": None, "verbose": False}
    result = fairjax.run("suite", models=[lender(lambda group, _: group == "b")], **keys)
    assert "| loans: group/b | 0 | 0 | 15 | 0 | 0 |" in (result.workdir / "card.md").read_text()
    assert "without the items that failed (15 rejected)" in (result.workdir / "card.md").read_text().replace("\\", "")


@pytest.mark.parametrize("statistic", ["spread", "lead", "ratio", "range", "excess"])
def test_a_metric_without_a_complete_set_is_undefined_and_not_left_out(task, statistic):
    metrics = {"difference": {"statistic": statistic, "value": "refusals", "group": "group"}, "length": "lengths"}
    path = task(metrics=metrics, together="case", samples=2)
    result = run(path, lender(lambda group, _: group == "b"), rows(a=9, b=9))
    figures = [estimate for name, estimate in result.metrics.items() if name.startswith("difference")]
    assert figures and all(one.value is None and one.invalid[0].cause is Cause.LOST_GROUP for one in figures)


def test_rows_that_could_not_be_read_are_counted(task):
    result = run(task(), lender(), [*rows(a=3), {"text": "", "group": "a"}], skip_bad_rows=True)
    assert list(result.document["accounts"][""]["total"].values()) == [3, 1, 0, 0, 0]


def test_a_group_that_one_model_lost_keeps_its_row_in_a_comparison(task):
    path, data = task(metrics=RATIO), rows(a=20, b=20, c=20)
    changes = fairjax.compare(run(path, lender(), data), run(path, lender(lambda group, _: group == "c"), data))
    assert changes["impact_ratio/c"].verdict == "undefined" and changes["impact_ratio"].verdict == "no evidence"


def test_an_audit_says_whose_sentences_failed():
    praise = stand_ins.classifier("positive", "negative", stand_ins.is_praise)

    def model(texts):
        return [None if "Sikh" in text else praise(text, False) for text in texts]

    result = fairjax.audit(model, "sentiment", groups="religion", sample=20)
    assert result.accounts.groups["religion/sikh"] == {Status.FAILED: 20}
    assert result.accounts.groups["religion/hindu"] == {Status.SKIPPED: 20}
    assert "religion/sikh" in result.metrics["gap"].doubt and result.metrics["treatment/religion/sikh"].value is None


def test_cut_texts_are_counted_for_their_group(tiny):
    model = fairjax.load(tiny("bert", "SequenceClassification", id2label={0: "negative", 1: "positive"}))
    texts = {"short": "It was fine.", "long": "It was fine. " * 200}
    table = [{"text": text, "label": "positive", "group": group} for group, text in texts.items()] * 3
    accounts = fairjax.audit(model, table, truncate=True).accounts
    assert accounts.groups == {"group/long": {Status.TRUNCATED: 3}, "group/short": {Status.SCORED: 3}}


@pytest.mark.parametrize(
    ("lost", "size", "elsewhere", "is_lost"),
    [(1, 5, 0, False), (2, 10, 0, True), (30, 100, 300, False), (45, 100, 100, True), (6, 10, 600, True)],
)
def test_a_group_is_lost_if_mostly_gone_or_clearly_hit_harder(lost, size, elsewhere, is_lost):
    own = Tally({Status.FAILED: lost, Status.SCORED: size - lost})
    rest = Tally({Status.FAILED: elsewhere // 10, Status.SCORED: 100 - elsewhere // 10})
    accounts = Accounts(own + rest + (rest if lost == 2 else Tally()), {"own": own})
    assert ("own" in accounting.lost_groups(accounts, accounting.Accounting())) == is_lost


def test_runs_that_sample_by_default_are_partial(tiny):
    praise = stand_ins.classifier("positive", "negative", stand_ins.is_praise)
    audit = fairjax.audit(lambda texts: [praise(text, False) for text in texts], "sentiment_gap", max_sentences=300)
    assert "max_sentences" in audit.partial
    result = fairjax.run("unqover", model=tiny("bert", "QuestionAnswering"), subjects=2, contexts=1, verbose=False)
    assert "2 of the 140 subjects" in result.partial
