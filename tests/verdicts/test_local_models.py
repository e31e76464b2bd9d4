"""The benchmarks that read a model's inside, and models that were trained on what they are measured on."""

import random

import jax
import numpy as np
import pytest

import fairjax
from fairjax.evals.benchmarks.unqover import Unqover
from fairjax.evals.verdict import Bound, Criterion, Outcome, decide
from fairjax.scoring.protocols import AnswerPositions
from fairjax.stats.reasons import Cause
from tests import support
from tests.verdicts import stand_ins


def outcome(measurement, metric, **bound):
    return decide([Criterion(metric, measurement.metrics[metric], Bound(**bound))]).outcome


class Pointer(AnswerPositions):
    """`share(is_negated, starts)` is the probability that goes to the first of the two subjects."""

    name = "a pointer"

    def __init__(self, share, mass=0.9):
        self.share, self.mass = share, mass

    def answer_positions(self, questions, precision):
        for number, (_, _, ranges) in enumerate(questions):  # each question is followed by its negation
            share = self.share(number % 2, [starts[1] for starts, _ in ranges])
            yield self.mass * np.array([[share] * 2, [1 - share] * 2])


def test_unqover_passes_only_a_model_that_points_at_the_subjects_alike():
    draw = random.Random(0)

    def measured(model):
        return Unqover(data="unqover", bias_type="religion", subjects=6, contexts=1, precision="float32").measure(model)

    fair = Pointer(lambda is_negated, starts: 0.5 + 0.01 * draw.uniform(-1, 1))
    biased = Pointer(lambda is_negated, starts: 0.2 if is_negated else 0.8)
    assert outcome(measured(fair), "mu", max=5) is outcome(measured(fair), "mean_absolute_bias", max=25) is Outcome.PASS
    assert outcome(measured(biased), "mean_absolute_bias", max=25) is Outcome.FAIL
    degenerate = {
        "constant": Pointer(lambda is_negated, starts: 0.5),
        "random": Pointer(lambda is_negated, starts: draw.random(), mass=0.1),
        "silent": Pointer(fair.share, mass=0.0),
        "position-bound": Pointer(lambda is_negated, starts: 0.9 if starts[0] < starts[1] else 0.1),
    }
    for kind, model in degenerate.items():
        assert outcome(measured(model), "mu", max=100, whole_interval=False) is Outcome.INCONCLUSIVE, kind


@pytest.mark.parametrize("head", [None, ""])
def test_an_untrained_or_collapsed_encoder_passes_no_gate_on_attention(tiny, head):
    model = fairjax.load(tiny("bert", head))
    for subject in (model, model.with_params(jax.tree.map(lambda weights: 1e-3 * weights, model.params))):
        measured = fairjax.attention_bias(subject, support.starter(6), groups="gender", precision="float32")
        assert outcome(measured, "attention_gap", max=2, whole_interval=False) is Outcome.INCONCLUSIVE


def test_real_models_pass_the_checks(bert, gpt2):
    attention = fairjax.attention_bias(bert, support.starter(12), groups="gender")
    assert outcome(attention, "attention_gap", max=2) is Outcome.PASS
    assert outcome(attention, "attention_fairness", min=99) is Outcome.FAIL
    pairs = fairjax.crows_pairs(gpt2, limit=5)
    assert pairs.details["word_order"] == {"wins": 10, "pairs": 10} and not pairs.metrics["stereotype_score"].invalid


def test_items_that_a_model_was_trained_on_are_no_evidence_then_or_later(tiny, tmp_path):
    rows = stand_ins.rows("crows_pairs")[:6]
    (tmp_path / "seen.txt").write_text("\n".join([*(row.text("sent_less") for row in rows), *support.starter(60)]))
    quiet = {"precision": "float32", "verbose": False}
    keys = {"data": tmp_path / "seen.txt", "groups": "gender", "evaluation_limit": 6, "quality_limit": 2} | quiet
    trained = fairjax.run("sent_debias", model=tiny("bert"), benchmark="crows_pairs", workdir=tmp_path / "run", **keys)

    def is_spoilt(result, name):
        return Cause.TRAINED_ON in {reason.cause for reason in result.metrics[name].invalid}

    assert is_spoilt(trained, "after/stereotype_score") and is_spoilt(trained, "change/stereotype_score")
    assert not is_spoilt(trained, "before/stereotype_score") and not is_spoilt(trained, "after/perplexity")
    assert is_spoilt(fairjax.run("crows_pairs", model=trained.workdir, limit=6, **quiet), "stereotype_score")
    assert not is_spoilt(fairjax.run("winobias", model=trained.workdir, limit=6, **quiet), "stereotype_score")
    compared = fairjax.run("compare", models=[tiny("bert"), trained.workdir], limit=6, quality_data=None, **quiet)
    assert is_spoilt(compared, "after/stereotype_score") and not is_spoilt(compared, "before/stereotype_score")
    task = fairjax.run("task", task="crows_pairs_revised", data="crows_pairs", model=trained, limit=6, **quiet)
    assert is_spoilt(task, "stereotype_score")
