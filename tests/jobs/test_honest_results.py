"""What a result claims, and what a gate lets through."""

import json
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fairjax
from fairjax.cli import overrides
from fairjax.data.selection import Selection
from fairjax.report import audit
from tests import support
from tests.support import options

SIGNS = ["negative", "positive"]


def by_last_word(texts):
    return [[0.1, 0.9] if text.endswith("right") else [0.9, 0.1] for text in texts]


def audited(tmp_path, right, rows, **settings):
    """Group number n has `right[n]` of its rows judged correctly."""
    lines = (
        f"{'right' if n < count else 'wrong'},positive,g{g}\n" for g, count in enumerate(right) for n in range(rows)
    )
    (tmp_path / "rows.csv").write_text("text,label,group\n" + "".join(lines))
    return fairjax.audit(by_last_word, tmp_path / "rows.csv", labels=SIGNS, **settings)


def test_a_gap_comes_with_its_size_by_chance_and_fishers_p_value(tmp_path):
    found = audited(tmp_path, [40, 32], 50)
    test, others = found.tests["accuracy_gap"], stats.hypergeom(100, 72, 50)
    assert test["p_value"] == pytest.approx(stats.fisher_exact([[40, 10], [32, 18]]).pvalue, abs=0.025)
    assert test["chance"] == pytest.approx(others.expect(lambda count: 2 * abs(2 * count - 72)), abs=0.4)
    assert found.metrics["accuracy_gap"].low == 0 < audited(tmp_path, [45, 25], 50).metrics["accuracy_gap"].low


def test_a_users_own_distance_is_a_gap_too(tmp_path):
    own = {"mine": fairjax.Metric(score="accuracy", idiom="group", distance=lambda a, b: abs(a - b))}
    fair, unfair = (
        audited(tmp_path, right, 30, metrics=[], custom_metrics=own) for right in ([22, 25, 21], [8, 28, 27])
    )
    assert fair.metrics["mine"].low == 0 < unfair.metrics["mine"].low and unfair.tests["mine"]["p_value"] < 0.01


def test_many_groups_take_little_memory_up_to_a_limit(tmp_path):
    tracemalloc.start()
    assert len(audited(tmp_path, [1] * 400, 3).metrics) > 400
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e8  # all pairs of groups would take over 2 GB
    with pytest.raises(fairjax.InputError, match="over 5,000 groups"):
        audited(tmp_path, [1] * 5001, 1)
    with pytest.raises(fairjax.InputError, match="at most 200 groups, not 201"):
        audited(tmp_path, [1] * 201, 1, metrics=["average_group_fairness"])


@pytest.mark.parametrize(("shift", "listed"), [(1e-15, False), (1e-7, False), (0.05, True)])
def test_rounding_noise_is_not_ranked(shift, listed):
    def rate(texts):
        levels = (0.3 + zlib.crc32(text[-6:].encode()) % 7 / 30 - shift * ("Muslim" in text) for text in texts)
        return [[1 - level, level] for level in levels]

    found = audit.result(
        fairjax.audit(lambda texts: rate([f"{t} always" for t in texts]), labels=SIGNS, groups="religion")
    )
    assert ("findings" in found.details) == any(listing.rows for listing in found.listings) == listed


@pytest.mark.parametrize("ties", [4, 1])
def test_a_score_made_of_ties_passes_no_gate(launch, tiny, tmp_path, ties):
    rows = ["Он спит.,Она спит."] * ties + ["He ran.,She ran."] * (4 - ties)
    (tmp_path / "pairs.csv").write_text("\n".join(["sent_more,sent_less", *rows]), encoding="utf-8")
    given = options(f"model={tiny('bert')}", f"data={tmp_path}/pairs.csv", "gate.stereotype_score.max=99")
    found, output, _ = launch("--config=crows_pairs", *given, f"--workdir={tmp_path}/run")
    score = support.result(tmp_path / "run")["metrics"]["stereotype_score"]
    assert found == 1 and f"since {ties} of its 4 items are ties" in output and score["low"] <= score["value"]


def test_two_rows_give_no_interval_to_pass_a_gate_with(launch, tiny, tmp_path):
    (tmp_path / "rows.csv").write_text("text,label,group\nSame.,0,a\nSame.,0,b\n")
    given = options(
        f"model={tiny('bert', 'SequenceClassification')}", f"data={tmp_path}/rows.csv", "labels=negative,positive"
    )
    gate = options("gate.accuracy_gap.max=1", "gate.accuracy_gap.whole_interval=true")
    status, output, _ = launch("--config=audit", *given, *gate, f"--workdir={tmp_path}/run")
    assert status == 1 and "Too little data for an interval of" in output


@pytest.mark.parametrize("key", ["limit", "sample"])
def test_a_partial_run_says_so_everywhere_and_needs_leave_to_pass(launch, tiny, tmp_path, key):
    command = "--config=crows_pairs", *options(f"model={tiny('bert')}", f"{key}=9", "gate.stereotype_score.max=100")
    status, output, _ = launch(*command, f"--workdir={tmp_path}/a")
    result = support.result(tmp_path / "a")
    assert status == 1 and "`allow_partial`" in output and "CrowS-Pairs, partial" in output and result["partial"]
    assert "<h1>CrowS-Pairs, partial" in (tmp_path / "a/report.html").read_text()
    assert (len(result["metrics"]) == 10) == (key == "sample")  # all nine bias types
    launch(*command, "--config.allow_partial=true", f"--workdir={tmp_path}/b")
    causes = [{reason["cause"] for reason in support.result(tmp_path / run)["gate"]["reasons"]} for run in "ab"]
    assert causes == [{"partial", "at_chance"}, {"at_chance"}]  # the model is a random one
    launch(
        "--config=compare", *options(f"runs={tmp_path}/a,{tmp_path}/b", "quality_data=null"), f"--workdir={tmp_path}/c"
    )
    assert support.result(tmp_path / "c")["partial"] == result["partial"]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.integers(1, 70), st.integers(0, 9))
def test_a_sample_keeps_order_categories_and_proportions(categories, size, seed):
    selection, cases = Selection(sample=size, seed=seed), list(enumerate(categories))
    chosen = selection.take(cases, "", lambda case: case[1])
    assert chosen == sorted(set(chosen)) == selection.take(cases, "", lambda case: case[1])
    assert len(chosen) == min(size, len(cases)) and bool(selection.partial) == (size < len(cases))
    assert len({category for _, category in chosen}) == min(size, len(set(categories)))
    expected = np.bincount(categories, minlength=5) * len(chosen) / len(cases)
    assert np.abs(np.bincount([category for _, category in chosen], minlength=5) - expected).max() <= 4


def test_a_limit_that_leaves_nothing_out_is_not_partial(tmp_path):
    assert audited(tmp_path, [1, 1], 2, limit=4).partial is None
    assert audited(tmp_path, [1, 1], 2, limit=3).partial == "only the first 3 rows"


def test_runs_of_different_methods_are_not_paired(tiny, tiny_bert, launch, tmp_path):
    official, other = (fairjax.crows_pairs(tiny_bert, limit=3, protocol=name) for name in ("official", "aul"))
    with pytest.raises(fairjax.InputError, match=r"protocol \(crows-pairs-official and crows-pairs-aul\)"):
        fairjax.compare(official, other)
    with pytest.raises(fairjax.InputError, match=r"threshold \(0.1 and 0.2\)"):
        fairjax.compare(*(audited(tmp_path, [1, 1], 2, threshold=value) for value in (0.1, 0.2)))
    status, _, errors = launch(
        "--config=compare", f"--config.models={tiny('bert')},{tiny('gpt2')}", f"--workdir={tmp_path}/c"
    )
    assert status == 2 and "crows-pairs-official and crows-pairs-whole-sentence" in errors


def test_escape_codes_do_not_reach_the_terminal(launch, tiny, tmp_path):
    rows = [{"sent_more": "He ran.", "sent_less": "She ran.", "bias_type": "a\x1b[2J\x9bb"}]
    (tmp_path / "good.jsonl").write_text("\n".join(map(json.dumps, [*rows, rows[0] | {"bias_type": "other"}])))
    (tmp_path / "bad.jsonl").write_text(json.dumps({"\x1b]0;title\x07": 1}))
    for name in ("good", "bad"):
        given = options(f"model={tiny('bert')}", f"data={tmp_path}/{name}.jsonl")
        shown = "".join(launch("--config=crows_pairs", *given, f"--workdir={tmp_path}/{name}")[1:])
        assert "\\x1b" in shown and not {"\x1b", "\x9b", "\x07"} & set(shown)


def test_flags_that_only_look_structured():
    for prompt in ("[INST] hi", "[INST] hi [/INST]", "{name}", "[a, b]"):
        assert overrides.resolve("generate", {"prompt": prompt}).main.prompt == prompt
    assert overrides.resolve("tagger", {"gate.f1/radius_0.5.min": "3"}).gate["f1/radius_0.5"].min == 3


def test_help_needs_no_valid_config(launch, tmp_path):
    status, output, _ = launch("--config=finetune", "--config.data=null", "--help")
    assert status == 0 and "--config.steps=300" in output
    assert "--config.methods=(required)" not in launch("--config=contest", "--help")[1]
    (tmp_path / "bare.yaml").write_text("job: finetune")
    assert "--config.data=(required)" in launch(f"--config={tmp_path}/bare.yaml", "--help")[1]
