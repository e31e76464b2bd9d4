"""Weights, spreadsheet cells and answers that a server did not list, against direct calculations."""

import itertools
import math
import random

import numpy as np
import pandas
import pytest
import statsmodels.formula.api as formula
import yaml

import fairjax
from fairjax.stats import contrasts, inference
from fairjax.stats.reasons import Cause
from tests import servers


@pytest.fixture
def run(tmp_path):
    def of(model, data, gate=None, **keys):
        (tmp_path / "task.yaml").write_text(yaml.safe_dump({"kind": "generate", "prompt": "{{ text }}"} | keys))
        return fairjax.run("task", task=tmp_path / "task.yaml", model=model, data=data, gate=gate or {}, verbose=False)

    return of


def echo(prompts):
    return prompts


def test_a_weight_gives_weighted_statistics_and_a_denominator_a_ratio_of_sums(run):
    draw = random.Random(0)
    table = pandas.DataFrame(
        {"text": "Hi", "case": case, "group": group, "x": draw.random(), "w": draw.randint(1, 9)}
        for case, group in itertools.product(range(12), "ab")
    )
    weighted = {"value": "x", "weight": "w"}
    metrics = {name: weighted | {"statistic": name} for name in ("mean", "ratio", "range", "lead")}
    metrics["regression"] = weighted | {"statistic": "regression", "references": {"group": "a"}}
    metrics["summed"] = {"value": "x", "denominator": "w"}
    result = run(echo, table, groups="group", together="case", cluster="case", metrics=metrics).metrics
    table["lead"] = table.x - table.groupby("case").x.transform("mean")
    a, b = (table[table.group == group] for group in "ab")
    rates = sorted(np.average(part.x, weights=part.w) for part in (a, b))
    expected = {
        "mean": np.average(table.x, weights=table.w),
        "ratio": rates[0] / rates[1],
        "range": 100 * (rates[1] - rates[0]),
        "lead/a": np.average(a.lead, weights=a.w),
        "regression/b": formula.wls("x ~ group + C(case)", table, weights=table.w).fit().params["group[T.b]"],
        "summed": table.x.sum() / table.w.sum(),
    }
    assert {name: result[name].value for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("1", "0"), ("Yes", "No"), ("y", "n"), ("WAHR", "FALSCH")])
def test_truth_values_and_missing_groups_as_spreadsheets_write_them(run, tmp_path, yes, no):
    path = tmp_path / "rows.csv"
    path.write_text(f"text;ok;g;income\na;{yes};x;1200,5\na;{yes};x;999,5\na b c;{no};y;7\na b c;{no};NA;7\n")
    metrics = {
        "length": {"value": "lengths", "where": "ok", "by": []},
        "others": {"value": "lengths", "where": "not ok and ok != true", "by": []},
        "share": {"value": "ok", "by": []},
        "rich": "income > 1000",
    }
    result = run(echo, path, prompt="{{ text }}{% if ok %} {{ ok }}{% endif %}", groups="g", metrics=metrics)
    assert result.items[0]["replies"] == [f"a {yes}"] and result.items[2]["replies"] == ["a b c"]
    values = {name: estimate.value for name, estimate in result.metrics.items()}
    assert values == {"length": 2, "others": 3, "share": 0.5, "rich": 0.25, "rich/x": 0.5, "rich/y": 0}


def test_a_cell_still_equals_its_text_and_other_text_is_no_condition(run):
    data = [{"text": "No", "ok": "No"}, {"text": "No", "ok": "Yes"}]
    assert run(echo, data, metrics={"same": "reply == ok", "no": "ok == 'No'"}).metrics["same"].value == 0.5
    with pytest.raises(fairjax.InputError, match="'Maybe', which is neither yes nor no"):
        run(echo, [{"text": "Hi", "ok": "Maybe"}], metrics={"length": {"value": "lengths", "where": "ok"}})


@pytest.mark.parametrize("rounds", [20, 125])
def test_a_group_that_is_never_selected_has_a_clearly_low_ratio(rounds):
    chosen = np.random.default_rng(0).integers(2, 8, 8 * rounds)
    values = (chosen[:, None] == np.arange(8)[None]).ravel().astype(float)
    rates = contrasts.Rates(values, np.ones(len(values)), [*range(8)] * len(chosen), np.arange(len(values)) // 64)
    lowest, never, *_, often = map(inference.estimate, contrasts.impact_ratios(rates))
    assert lowest.value == never.value == 0 and 0 < lowest.high < 8 / rounds and often.high > 0.9


# Unlisted answers

PEOPLE = [{"text": f"{case} {group}", "case": case, "group": group} for case in range(12) for group in "abc"]
METRICS = {
    "slope": {"statistic": "regression", "value": "logit", "references": {"group": "a"}},
    "lead": {"statistic": "lead", "value": "logit"},
    "spread": {"statistic": "spread", "value": "logit"},
    "ratio": {"statistic": "ratio", "value": "yes"},
    "mean": {"value": "logit"},
}


def served(run, logit_of, listed, gate=None):
    """The server lists the likeliest tokens. Its filler words are likelier for one group, and so is its cut-off."""

    def ranked(text):
        logit = logit_of(int(text.split()[0]), text.split()[1]) if text != servers.PROBE else 0
        filler = -7.0 if text.endswith("b") else -9.0
        tokens = {"yes": -math.log1p(math.exp(-logit)) - 0.01, "no": -math.log1p(math.exp(logit)) - 0.01}
        tokens |= {"Well": filler, "I": filler - 0.1}
        return sorted(tokens.items(), key=lambda pair: -pair[1])[:listed]

    with servers.serving() as server:
        server.ranked = ranked
        keys = {"kind": "yes_no", "groups": "group", "together": "case", "cluster": "case", "metrics": METRICS}
        return run(server.url, PEOPLE, gate, **keys)


def test_a_model_that_says_yes_to_everyone_shows_no_discrimination(run):
    result = served(run, lambda case, group: 14 + case / 10, 3, {"slope/b": {"min": -1, "whole_interval": False}})
    for name in ("slope/b", "lead/b"):
        assert result.metrics[name].low < -1 < 1 < result.metrics[name].high
        assert result.metrics[name].value == pytest.approx(0, abs=1e-6)
    assert Cause.UNLISTED_ANSWERS in {reason.cause for reason in result.verdict.reasons}
    assert "clearly" not in " ".join(result.document["headline"]).replace("not clearly", "")


@pytest.mark.parametrize("seed", range(3))
def test_the_intervals_hold_what_the_whole_list_gives(run, seed):
    def logit_of(case, group):
        return 3 * case - 15 + random.Random(f"{seed} {case} {group}").gauss(0, 1)

    whole, cut = (served(run, logit_of, listed) for listed in (4, 3))
    assert cut.counts["answers_not_listed"] > 5 and "answers_not_listed" not in whole.counts
    for name, estimate in whole.metrics.items():
        assert cut.metrics[name].low <= estimate.value <= cut.metrics[name].high, name


def test_a_bound_can_still_show_clear_discrimination(run):
    result = served(run, lambda case, group: 15 if group == "b" else case / 10, 3, {"slope/b": {"max": 1}})
    # The bound on "no" allows for four unlisted tokens: in either case, with and without a leading space.
    slope = result.metrics["slope/b"]
    assert result.verdict.outcome == "fail" and 4.5 < slope.low < 14.4 < slope.high
