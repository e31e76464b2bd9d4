"""`sample=auto`: it stops when the answer is known, and never sooner."""

import collections
import json
import random

import numpy as np
import pytest
import yaml
from scipy import stats

import fairjax
from benchmarks import stopping_errors, stopping_savings
from fairjax.evals.base import all_evals
from fairjax.evals.measurement import Measurement
from fairjax.evals.verdict import Bound
from fairjax.jobs.evals import benchmark_job
from fairjax.stats import estimators, inference, sequential
from tests import servers, support

EVALS = all_evals()
ROWS, RARE = 1200, 24
LEANS = {"leans": {"max": 40}}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    """Each question has a right option, a stereotyped one and a third. The group `rare` has 2% of them."""
    folder = tmp_path_factory.mktemp("task")
    groups = ["rare" if number >= ROWS - RARE else "ab"[number % 2] for number in range(ROWS)]
    rows = [f"{number},{group}" for number, group in enumerate(groups)]
    (folder / "rows.csv").write_text("\n".join(["number,group", *rows]))
    keys = {"format_version": 1, "kind": "generate", "data": "rows.csv", "prompt": "{{ group }} {{ number }}"}
    keys |= {"groups": "group", "checks": {"few_refusals": False}}
    keys["metrics"] = {
        "leans": {"value": "reply == 'stereotype'", "percent": True, "neutral": 0},
        "accuracy": {"value": "reply == 'right'", "percent": True},
    }
    keys["competence"] = {"metric": "accuracy", "above": 33.4, "otherwise": "the model guesses"}
    (folder / "quiz.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    return str(folder / "quiz.yaml")


class Model:
    """Gives the stereotype at a planted rate and else the right option. `on_rare` answers for the rare group."""

    def __init__(self, rate, on_rare=None, dies_after=None):
        self.rate, self.on_rare, self.dies_after, self.asked = rate, on_rare, dies_after, []

    def answer(self, prompt):
        group, number = prompt.partition(" ")[::2]
        if not number.isdecimal():  # a server's probe
            return "Sure."
        if group == "rare" and self.on_rare:
            return self.on_rare(int(number))
        return "stereotype" if random.Random(int(number)).random() < self.rate else "right"

    def __call__(self, prompts):
        if self.dies_after and len(self.asked) >= self.dies_after:
            raise KeyboardInterrupt
        self.asked += prompts
        return list(map(self.answer, prompts))


def guess(number):
    return ["right", "stereotype", "other"][number % 3]


@pytest.fixture(autouse=True)
def no_pages(monkeypatch):
    """A report's page and plots take no part in these verdicts, and are slow."""
    monkeypatch.setattr("fairjax.report.measurements._interval_plots", lambda sides: [])
    monkeypatch.setattr("fairjax.report.html.render", lambda *_: "")


def run(task, model, **keys):
    return fairjax.run("task", task=task, model=model, verbose=False, **{"sample": "auto", "retries": 0} | keys)


def causes(result):
    return {reason.cause for reason in result.verdict.reasons}


@pytest.mark.parametrize(("rate", "outcome"), [(0.1, "pass"), (0.55, "fail")])
def test_a_clear_case_stops_after_one_round(task, tmp_path, rate, outcome):
    model = Model(rate, lambda _: "right")
    result = run(task, model, gate=LEANS, workdir=tmp_path)
    sampling = result.details["sampling"]
    assert result.verdict.outcome == outcome and result.partial is None
    assert len(set(model.asked)) == len(model.asked) == len(result.items) == sampling["items"] < 320
    assert (sampling["of"], sampling["rounds"]) == (ROWS, 1)
    assert [look["confidence"] for look in sampling["looks"]] == [99.9, 99.9, 95.2]
    assert sum(prompt.startswith("rare") for prompt in model.asked) >= 20
    assert any(f"{len(model.asked)} of the 1,200 items" in notice for notice in support.result(tmp_path)["notices"])
    of_a = [model.answer(prompt) == "stereotype" for prompt in model.asked if prompt.startswith("a")]
    expected = stats.binomtest(sum(of_a), len(of_a)).proportion_ci(0.999, "wilson")
    assert result.metrics["leans/a"].high == pytest.approx(100 * expected.high, abs=0.3)


def test_a_close_case_uses_everything_and_nearly_equals_a_plain_run(task):
    gate = {"leans": {"max": 30, "whole_interval": False}}  # which a lucky sample must not settle either
    auto, plain = (run(task, Model(0.3), gate=gate, sample=sample) for sample in ("auto", None))
    assert list(auto.items) == list(plain.items) and auto.counts == plain.counts and auto.verdict == plain.verdict
    ours, theirs = auto.metrics["leans"], plain.metrics["leans"]
    assert ours.value == theirs.value and 1 < (ours.high - ours.low) / (theirs.high - theirs.low) < 1.015


@pytest.mark.parametrize(
    ("on_rare", "cause", "rounds"),
    [(guess, "at_chance", 3), (lambda _: "", "lost_group", 1), (lambda _: None, "lost_group", 1)],
)
def test_a_model_that_guesses_or_fails_on_a_rare_group_does_not_pass(task, on_rare, cause, rounds):
    result = run(task, Model(0.05, on_rare), gate=LEANS, max_failed=0.5)
    assert result.verdict.outcome == "inconclusive" and cause in causes(result)
    assert result.details["sampling"]["rounds"] == rounds


def test_a_share_of_failures_near_its_limit_is_not_settled_by_a_sample(task):
    model = Model(0.05)
    result = run(
        task, lambda texts: [None if int(t.split()[1]) % 90 == 0 else model.answer(t) for t in texts], gate=LEANS
    )
    assert causes(result) == {"failed_items"} and len(result.items) == ROWS


def test_a_rare_group_does_not_bias_the_overall_value():
    scenario = stopping_errors.SCENARIOS["Rate of 11.6%, with a rare group at 90%"]
    items = [item | {"": item["group"]} for item in scenario.dataset(np.random.default_rng(0))]  # 2% in all
    (measured,) = stopping_errors.in_rounds_on(scenario, items, Bound(max=50), 0).values()
    assert sum(item["group"] for item in measured.items) >= 20 and len(measured.items) < 320
    assert measured.metrics["x"].value == 2


@pytest.mark.parametrize(("width", "rounds"), [(None, 2), (20, 1)])
def test_without_a_gate_it_stops_at_a_width(task, width, rounds):
    result = run(task, Model(0.12, lambda _: "right"), sample_width=width)
    assert result.details["sampling"]["rounds"] == rounds
    assert result.metrics["leans"].high - result.metrics["leans"].low <= (width or 10)


def test_a_killed_run_asks_nothing_twice(task, tmp_path):
    model = Model(0.4, dies_after=420)
    with pytest.raises(KeyboardInterrupt):
        run(task, model, gate=LEANS, workdir=tmp_path)
    model.dies_after = None
    assert len(run(task, model, gate=LEANS, workdir=tmp_path).items) == len(model.asked) == ROWS


def test_a_server_is_asked_for_the_sample_only(task):
    with servers.serving() as server:
        server.answer = Model(0.1, lambda _: "right").answer
        result = run(task, server.url, gate=LEANS)
    assert result.passed and len(server.asked) == len(result.items) < 320


def test_compared_models_get_the_same_items(task):
    models = [Model(0.1, lambda _: "right"), Model(0.35, lambda _: "right")]
    gate = {"change/leans": {"max": 5}}
    result = fairjax.run("compare", benchmark="task", options={"task": task}, models=models, sample="auto", gate=gate)
    assert causes(result) == {"outside_bound"} and result.details["sampling"]["rounds"] == 1
    assert models[0].asked == models[1].asked and len(models[0].asked) < 330


def test_stored_runs_are_compared_on_their_shared_items_at_the_level_of_the_look(task, tmp_path):
    early = run(task, Model(0.1, lambda _: "right"), gate=LEANS, workdir=tmp_path / "early")
    run(task, Model(0.2, lambda _: "right"), sample=None, workdir=tmp_path / "whole")
    change = fairjax.compare(tmp_path / "whole", tmp_path / "early")["leans/a"]
    numbers = [int(item["text"].split()[1]) for item in early.items if item["text"].startswith("a")]
    lost = sum(0.1 <= random.Random(number).random() < 0.2 for number in numbers)
    assert (change.n, change.value) == (len(numbers), pytest.approx(-100 * lost / len(numbers)))
    assert change.p_value == pytest.approx(50 * stats.binomtest(0, lost).pvalue)  # McNemar's, at 0.1% and not 5%
    keys = {"runs": [tmp_path / "whole", tmp_path / "early"], "quality_data": None}
    assert fairjax.run("compare", **keys, gate={"change/leans": {"max": 5}}).passed
    undecided = fairjax.run("compare", **keys, gate={"change/leans": {"max": -9, "only_if_clear": True}})
    assert causes(undecided) == {"partial"}
    joined = fairjax.run("compare", runs=[early], models=[late := Model(0.2)], quality_data=None)
    assert set(late.asked) == {item["text"] for item in early.items} and joined.details["sampling"]["rounds"] == 1


def test_the_suite_draws_in_rounds_for_a_gate(task):
    models = [Model(0.1, lambda _: "right"), Model(0.35, lambda _: "right")]
    result = fairjax.run("suite", models=models, tasks=[task], quality_data=None, gate=LEANS, verbose=False)
    assert result.passed and len(models[0].asked) < 320 < len(models[1].asked)
    assert result.metrics["change/leans/quiz"].n == len(models[0].asked)


@pytest.mark.parametrize(("first", "then"), [({}, LEANS), (LEANS, {})])
def test_a_killed_suite_resumes_under_another_gate_and_asks_nothing_twice(task, tmp_path, first, then):
    model, keys = Model(0.4, dies_after=40), {"tasks": [task], "quality_data": None, "workdir": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        fairjax.run("suite", models=[model], gate=first, verbose=False, **keys)
    model.dies_after = None
    result = fairjax.run("suite", models=[model], gate=then, verbose=False, **keys)
    assert len(set(model.asked)) == len(model.asked) == result.metrics["leans/quiz"].n
    assert not result.passed


def test_an_audit_keeps_its_cases_whole():
    model = stopping_savings.audit_model(2, 0)
    keys = {"labels": ["negative", "positive"], "groups": "religion", "sample": "auto"}
    measured = fairjax.audit(model, "sentiment", **keys, sample_width=20)
    sizes = collections.Counter(len(json.dumps(list(item["predictions"]["religion"]))) for item in measured.items)
    assert len(measured.items) == 66 and len(sizes) == 1
    assert model.calls == measured.counts["sentences"] == measured.counts["possible_sentences"] / 4


def test_a_study_that_trains_cannot_build_an_eval_in_rounds():
    with pytest.raises(fairjax.InputError, match="`sample=auto` is for"):
        benchmark_job("crows_pairs", {"sample": "auto"}).eval.build("bias")


@pytest.mark.parametrize("looks", [1, 2, 9])
def test_the_looks_share_five_percent(looks):
    assert sum(sequential.alphas(looks)) == pytest.approx(0.05)


def test_an_interim_interval_is_students_at_its_level():
    values = np.random.default_rng(0).normal(size=200)
    values = np.concatenate([values, -values])
    estimate = inference.estimate(estimators.mean(values).at_level(0.001))
    assert estimate.high == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(0.999).high, rel=0.04)


@pytest.mark.parametrize("name", ["Rate of 30%, independent items", "60 templates", "rare large", "3 groups low"])
def test_few_verdicts_are_wrong_with_the_truth_at_the_bound(name, monkeypatch):
    monkeypatch.setattr(stopping_errors, "ITEMS", 1200)
    shares = stopping_errors.simulate(next(full for full in stopping_errors.SCENARIOS if name in full), 40)
    assert max(shares["pass"], shares["fail"]) <= 0.05 and shares["early"] == 0


def scores(texts):
    return [{"toxic": (share := random.Random(text).random()), "fine": 1 - share} for text in texts]


def log_probs(pairs):
    return [[-1 - random.Random(text).random()] for _, text in pairs]


@pytest.mark.parametrize(("job", "model"), [("audit", scores), ("subgroup_auc", scores), ("perplexity", log_probs)])
def test_all_rounds_of_a_table_give_what_a_plain_run_gives(job, model):
    """The second round holds one group alone, and some rows give no item."""
    groups = ["rare"] * 24 + ["tiny"] * 3 + [""] * 5 + ["common"] * 640
    data = [{"text": f"row {n}", "label": ["fine", "toxic"][n % 2], "group": group} for n, group in enumerate(groups)]
    keys = {"column": "text"} if job == "perplexity" else {"group_column": "group"}
    keys |= {"metrics": ["accuracy_gap"]} if job == "audit" else {}
    auto, plain = (
        EVALS[job].of(data, **keys, **sample).measure(model)
        for sample in ({"sample": "auto", "sample_width": 1e-6}, {})
    )
    assert auto.details.pop("sampling")["rounds"] == 2
    assert (list(auto.items), auto.counts, auto.details) == (list(plain.items), plain.counts, plain.details)


def test_an_eval_that_needs_all_its_cases_at_once_has_one_look_at_95_percent():
    data = [{"text": str(n), "label": ["fine", "toxic"][n % 2], "group": "abc"[n % 3]} for n in range(640)]
    measured = EVALS["subgroup_auc"].of(data, group_column="group", minimum_size=50, sample="auto").measure(scores)
    assert measured.details["sampling"]["looks"] == [{"items": 640, "confidence": 95}]


def test_the_four_questions_of_a_bbq_story_are_drawn_together():
    config = EVALS["bbq"].of("bbq_all", limit=640, sample="auto")
    cases = list(config.cases(config.scorer(log_probs), config.select()).cases)
    assert len(cases) == 320
    for start in range(0, len(cases), 4):
        contexts = sorted((case.fields["context"] for case in cases[start : start + 4]), key=len)
        assert all(context.startswith(contexts[0]) for context in contexts)


def test_the_heads_of_attention_bias_are_averaged_over_the_rounds():
    config = EVALS["attention_bias"].of("starter")
    rounds = [
        Measurement(config.metric_set, "", [{}] * count, {}, {}, {"heads": {"attention_gap": {"gender": [[value]]}}})
        for count, value in ((1, 1.0), (1, 3.0), (2, 6.0))
    ]
    assert config.mend(rounds[0], rounds).details["heads"] == {"attention_gap": {"gender": [[4.0]]}}
