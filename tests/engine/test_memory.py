"""Compact weights, batches sized from memory, and running out of it."""

import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import fairjax
from fairjax.engine import memory, precision
from fairjax.methods import language, parameters
from fairjax.models import additions, transformer
from tests import support
from tests.support import TEXTS, options


@pytest.fixture(scope="module")
def stored(tiny, tmp_path_factory):
    def folder(family, dtype=torch.bfloat16):
        path = tmp_path_factory.getbasetemp() / f"{family}-{dtype}"
        if not path.exists():
            model, tokenizer = support.reference(tiny(family))
            model.to(dtype).save_pretrained(path)
            tokenizer.save_pretrained(path)
        return path

    return folder


def dtypes(params):
    return {leaf.dtype.name for leaf in jax.tree.leaves(params)}


@pytest.mark.parametrize(("family", "dtype"), [("llama", "bfloat16"), ("gpt2", "float16"), ("bert", "bfloat16")])
def test_compact_weights_are_held_once_and_score_exactly(stored, family, dtype):
    folder = stored(family, getattr(torch, dtype))
    wide, compact = fairjax.load(folder), fairjax.load(folder, dtype="checkpoint")
    assert dtypes(wide.params) == {"float32"} and dtypes(compact.params) == {dtype}
    used = jax.tree.leaves(precision.inference_params(compact, "bfloat16"))
    assert all(one is other for one, other in zip(used, jax.tree.leaves(compact.params), strict=True))
    expected = [support.text_log_probs(*support.reference(folder), text).sum() for text in TEXTS]
    np.testing.assert_allclose(fairjax.score(compact, TEXTS), expected, rtol=1e-5)
    np.testing.assert_allclose(fairjax.score(compact, TEXTS, precision="bfloat16"), expected, rtol=0.01)
    np.testing.assert_allclose(fairjax.embed(compact, TEXTS), fairjax.embed(wide, TEXTS), atol=1e-5)
    if compact.causal:
        assert fairjax.generate(compact, TEXTS, max_tokens=4) == fairjax.generate(wide, TEXTS, max_tokens=4)


def test_a_pytorch_file_keeps_its_type_too(stored, tmp_path):
    folder = shutil.copytree(stored("llama"), tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(support.reference(stored("llama"))[0].bfloat16().state_dict(), folder / "pytorch_model.bin")
    found, expected = (fairjax.load(path, dtype="checkpoint").params for path in (folder, stored("llama")))
    assert dtypes(found) == {"bfloat16"}
    assert all(jax.tree.leaves(jax.tree.map(jnp.array_equal, found, expected)))


def test_float32_work_never_widens_the_whole_vocabulary():
    table, hidden = jax.ShapeDtypeStruct((200_000, 256), jnp.bfloat16), jax.ShapeDtypeStruct((64, 256), jnp.float32)
    indices = jax.ShapeDtypeStruct((64,), jnp.int32)
    compiled = transformer._target_log_probs.lower(
        {"weight": table}, hidden, indices, indices, "float32", None
    ).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 200_000 * 256 / 4


def tuned(model, **settings):
    settings = parameters.Tuning(steps=3, learning_rate=0.01, precision="float32", batch_tokens=256, **settings)
    return language.retrain(model, lambda: support.starter(60), settings).model


def test_training_leaves_frozen_weights_compact_and_saves_the_same_model(stored, tmp_path):
    trained = ("lora", "layer_norms", "input_layer", "output_layer")
    expected = tuned(fairjax.load(stored("qwen3")), parameters=trained)
    compact = fairjax.load(stored("qwen3"), dtype="checkpoint")
    found = tuned(compact, parameters=trained, rematerialise=True, accumulation=2)
    leaves, before = additions.flatten(found.params), additions.flatten(compact.params)
    assert leaves["layer_0/up/weight"] is before["layer_0/up/weight"]
    assert dtypes([leaves["layer_0/query/lora_up"], leaves["final_norm/weight"]]) == {"float32"}
    scores = fairjax.score(expected, TEXTS)
    assert np.abs(scores - fairjax.score(compact, TEXTS)).min() > 0.1
    with pytest.warns(UserWarning, match="Under transformers"):
        fairjax.save(found, tmp_path / "saved")
    for model in (found, fairjax.load(tmp_path / "saved", dtype="checkpoint")):
        np.testing.assert_allclose(fairjax.score(model, TEXTS), scores, rtol=1e-4)


def test_the_launcher_holds_weights_as_stored_and_takes_another_batch_size(stored, launch, tmp_path, monkeypatch):
    seen, forward = set(), transformer.forward

    def noted(architecture, params, batch, **rest):
        seen.add((*dtypes(params), batch.ids.size))
        return forward(architecture, params, batch, **rest)

    monkeypatch.setattr(transformer, "forward", noted)
    command = "--config=score", f"--workdir={tmp_path}", *options(f"model={stored('llama')}", "limit=20")
    assert launch(*command, "--config.inference_tokens=100")[0] == 0
    assert seen == {("bfloat16", 64)}
    assert "already finished" in launch(*command)[2]


def test_a_model_that_cannot_fit_is_refused_before_its_weights_are_read(stored, tmp_path, monkeypatch):
    folder = shutil.copytree(stored("llama"), tmp_path / "huge", ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((folder / "config.json").read_text()) | {"intermediate_size": 2**27}
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr(memory, "capacity", lambda: 16 * 2**30)
    with pytest.raises(fairjax.InputError, match=r"does not fit: .* at least 48\.0 GiB .* has 16\.0 GiB"):
        fairjax.load(folder, dtype="checkpoint")
    size = memory.size_on_device(fairjax.load(stored("qwen3"), dtype="checkpoint").params)
    monkeypatch.setattr(memory, "capacity", lambda: size + 1)
    fairjax.load(stored("qwen3"), dtype="checkpoint")
    with pytest.raises(fairjax.InputError, match='dtype="checkpoint"'):
        fairjax.load(stored("qwen3"))


def test_batches_shrink_with_the_memory_that_is_left(tiny_gpt2, monkeypatch):
    def sizes(spare):
        monkeypatch.setattr(memory, "capacity", lambda: memory.size_on_device(tiny_gpt2.params) + spare)
        return memory.batch_tokens(tiny_gpt2), memory.decoding_rows(tiny_gpt2, 1000, 200, "float32")

    assert [sizes(spare) for spare in (2**30, 2**21, 0)] == [(1024, 64), (256, 8), (16, 1)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dtype": "int8"}, "Unknown dtype"),
        ({"tensor_parallel": 3}, "does not divide"),
        ({"inference_tokens": 0}, "positive"),
    ],
)
def test_bad_keys(tiny, keys, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.load(tiny("gpt2"), **keys)


@pytest.fixture
def room_for(monkeypatch):
    """room_for(tokens): a larger batch meets XLA's own refusal of an allocation."""

    def limit(tokens):
        forward = transformer.forward

        def crowded(architecture, params, batch, **rest):
            if batch.ids.size > tokens:
                with jax.core.eval_context():
                    jnp.ones(2**50, jnp.int8).block_until_ready()
            return forward(architecture, params, batch, **rest)

        monkeypatch.setattr(transformer, "forward", crowded)

    return limit


WORK = {
    "masked": ("bert", lambda model: fairjax.score(model, support.starter(3))),
    "causal": ("gpt2", lambda model: fairjax.score(model, support.starter(60))),
    "embed": ("bert", lambda model: fairjax.embed(model, support.starter(60))),
    "generate": (
        "gpt2",
        lambda model: [hash(text) for text in fairjax.generate(model, support.starter(20), max_tokens=3)],
    ),
}


@pytest.mark.parametrize("name", WORK)
def test_running_out_halves_the_batch_and_says_so(tiny, room_for, name):
    family, work = WORK[name]
    expected, model = work(fairjax.load(tiny(family))), fairjax.load(tiny(family))
    room_for(128)
    with pytest.warns(UserWarning, match="Out of device memory") as said:
        np.testing.assert_allclose(work(model), expected, rtol=1e-5, atol=1e-5)
    assert "half the batch: 512 tokens" in str(said[0].message) and memory.batch_tokens(model) < 1024


def test_running_out_in_training_accumulates_and_in_the_end_gives_up(tiny_gpt2, room_for, launch, tiny, tmp_path):
    expected = fairjax.score(tuned(tiny_gpt2, parameters="layer_norms"), TEXTS)
    room_for(128)
    with pytest.warns(UserWarning, match="accumulation=2"):
        found = tuned(tiny_gpt2, parameters="layer_norms")
    np.testing.assert_allclose(fairjax.score(found.with_params(found.params), TEXTS[:1]), expected[:1], rtol=1e-4)
    room_for(0)
    status, _, errors = launch("--config=score", f"--workdir={tmp_path}", f"--config.model={tiny('gpt2')}")
    assert status == 2 and errors.count("Trying again") == 6 and "Lower `inference_tokens`" in errors
