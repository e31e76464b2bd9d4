"""`metric_fn` against the jobs, and the guide that logs it while it trains."""

import functools
import re

import jax
import numpy as np
import pytest

import fairjax
from fairjax import api
from fairjax.engine import feed
from fairjax.jobs import evals
from fairjax.methods import attend
from fairjax.scoring import encoding, group_attention
from tests import support

SETS = {"targ1": ["he", "a man", "boy"], "targ2": ["she", "a woman"], "attr1": ["work", "he"], "attr2": ["home"]}


@pytest.mark.parametrize(
    ("model", "name", "keys", "on_device"),
    [
        (("bert",), "crows_pairs", {"sample": 12, "protocol": "bias_bench"}, True),
        (("gpt2",), "crows_pairs", {"sample": 12}, True),
        (("bert",), "stereoset", {"limit": 12}, True),
        (("gpt2",), "stereoset", {"limit": 12}, True),
        (("bert",), "seat", {"data": [SETS | {"name": "mine"}]}, True),
        (("gpt2",), "crows_pairs_revised", {"limit": 6}, False),
        (("bert", "SequenceClassification"), "audit", {"limit": 2, "labels": ["negative", "positive"]}, False),
    ],
)
def test_it_equals_the_eval_for_other_parameters(tiny, model, name, keys, on_device):
    loaded = fairjax.load(tiny(*model))
    function = fairjax.metric_fn(loaded, name, **keys)
    changed = loaded.with_params(jax.tree.map(lambda leaf: 1.2 * np.asarray(leaf), loaded.params))
    settings = api._settings(keys | {"precision": "float32"})
    expected = evals.benchmark_job(name, settings).config.measure(changed).estimators
    values = jax.tree.map(float, function(changed.params))
    assert values == pytest.approx({name: one.value for name, one in expected.items()}, abs=1e-3, nan_ok=True)
    assert np.isfinite(list(values.values())).any()
    diverged = jax.tree.map(lambda leaf: np.nan * leaf, changed.params)
    assert np.isnan(list(function(diverged).values())).all()
    assert ("callback" not in str(jax.make_jaxpr(function)(changed.params))) == on_device


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("crows_pairs", {"limit": 1, "protocol": "aula"}, "also needs generated text, attention"),
        ("crows_pairs", {"limt": 1}, "Did you mean 'limit'"),
        ("crows_pairs", {"sharded": True}, "no use for the key `sharded`"),
        ("attend", {}, "not a"),
    ],
)
def test_what_it_refuses(tiny_bert, name, keys, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.metric_fn(tiny_bert, name, **keys)


def run_page(page, model, monkeypatch):
    """Runs a page's examples on a small model, with few pairs."""
    monkeypatch.setattr(fairjax, "load", lambda name: model)
    monkeypatch.setattr(
        fairjax, "metric_fn", functools.partial(lambda real, *given, limit: real(*given, limit=2), fairjax.metric_fn)
    )
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", (support.ROOT / "docs" / page).read_text(), re.DOTALL):
        exec(compile(block, page, "exec"), namespace)
    return namespace


def test_the_guide_trains_with_the_loss_of_attend(tiny_bert, monkeypatch, capsys):
    guide = run_page("guides/attend.md", tiny_bert, monkeypatch)
    assert len(re.findall(r"step \d+: loss \d+\.\d+, CrowS-Pairs \d+\.\d", capsys.readouterr().out)) == 3
    texts, words, negative, params = (guide[name] for name in ("texts", "words", "negative", "params"))
    assert 0 < sum(negative) < len(texts)

    settings = attend.AttenD(batch_size=len(texts), precision="float32")
    inputs = group_attention.encode(encoding.TextTokenizer(tiny_bert), zip(texts, words, strict=True))
    examples = [attend._example(one, kind, 2, settings) for (one, _), kind in zip(inputs, negative, strict=True)]
    step = jax.tree.map(lambda array: array[0], feed.collate(*next(feed.steps(iter(examples), settings))))
    objective = attend.objective(tiny_bert, lambda: examples, np.ones((2, 4), bool), settings)
    sums, count = jax.jit(objective.loss)(params, objective.constants, step, None)
    last_batch = tiny_bert.params, guide["make_batch"](texts, words, negative)
    before, after = (guide["train_step"](tree, guide["state"], *last_batch)[2] for tree in (tiny_bert.params, params))
    assert count == len(texts) and sums["distillation"] > 0
    assert float(after) == pytest.approx(float(sums["loss"] / count), rel=1e-4) and after < before


def test_the_examples_of_the_model_as_a_function(tiny_gpt2, monkeypatch):
    assert run_page("arrays.md", tiny_gpt2, monkeypatch)["steered"].architecture.interventions
