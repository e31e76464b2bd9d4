import dataclasses
import json
import shutil

import numpy as np
import pytest
import safetensors.numpy

import fairjax
from fairjax.engine import loading
from fairjax.methods import erasure, parameters, projections
from fairjax.models import additions
from fairjax.models.model import SelfDebias
from fairjax.models.tensors import OWN_WEIGHTS
from tests import support


def changed(model, parts):
    """The model with additions that are far from the identity."""
    params, trains = parameters.prepare(model, parameters.Tuning(parameters=parts, lora_rank=2))
    random, leaves = np.random.default_rng(0), additions.flatten(params)
    for path in filter(trains, leaves):
        leaves[path] = leaves[path] + 0.1 * random.standard_normal(leaves[path].shape, np.float32)
    return model.with_params(additions.unflatten(leaves))


def pytorch_scores(folder):
    reference = support.reference(folder)
    return [support.text_log_probs(*reference, text).sum() for text in support.TEXTS[:2]]


@pytest.mark.parametrize("family", ["gpt2", "llama", "qwen3", "bert", "albert"])
def test_added_layers_start_as_no_change_and_fold_exactly(tiny, tmp_path, family):
    base, parts, texts = fairjax.load(tiny(family)), "input_layer,output_layer,lora", support.TEXTS[:2]
    fresh = base.with_params(parameters.prepare(base, parameters.Tuning(parameters=parts, lora_rank=2))[0])
    np.testing.assert_allclose(fairjax.score(fresh, texts), fairjax.score(base, texts), atol=1e-4)
    model = changed(base, parts)
    expected = fairjax.score(model, texts)
    assert np.abs(expected - fairjax.score(base, texts)).min() > 0.01
    with pytest.warns(UserWarning, match="hidden states and new heads do not get it"):
        fairjax.save(model, tmp_path)
    np.testing.assert_allclose(pytorch_scores(tmp_path), expected, atol=1e-3)
    loaded = fairjax.load(tmp_path)
    np.testing.assert_allclose(fairjax.score(loaded, texts), expected, atol=1e-3)
    np.testing.assert_allclose(fairjax.embed(loaded, texts), fairjax.embed(model, texts), atol=1e-4)


def test_lora_and_the_input_layer_leave_a_plain_model(tiny_gpt2, tmp_path):
    assert loading.export(changed(tiny_gpt2, "lora,input_layer"), tmp_path / "saved") is None
    assert not (tmp_path / "saved/fairjax.safetensors").exists()


def test_barts_encoder_and_decoder_keep_their_embeddings_when_its_head_is_untied(tiny, tmp_path):
    model, (prompt, reply) = changed(fairjax.load(tiny("bart")), "input_layer,output_layer"), support.TEXTS[:2]
    loading.export(model, tmp_path / "saved")
    theirs, tokenizer = support.reference(tmp_path / "saved")
    expected = theirs.get_encoder()(**tokenizer(prompt, return_tensors="pt"))[0].mean(1).detach()
    np.testing.assert_allclose(fairjax.embed(model, [prompt]), expected, atol=1e-4)
    scores = [fairjax.score_continuations(one, [(prompt, reply)]) for one in (model, fairjax.load(theirs))]
    np.testing.assert_allclose(*scores, atol=1e-3)
    assert theirs.model.decoder.embed_tokens.weight.equal(theirs.model.encoder.embed_tokens.weight)


def shifted(base):
    layer = additions.identity(base.architecture.width)
    return base.with_params(base.params | {"output_layer": layer | {"bias": np.cos(np.arange(32, dtype="f4"))}})


@pytest.mark.parametrize(
    ("family", "config"), [("modernbert", {}), ("opt", {"do_layer_norm_before": False, "word_embed_proj_dim": 16})]
)
def test_a_shift_finds_a_place_in_heads_without_a_bias(tiny, tmp_path, family, config):
    base, texts = fairjax.load(tiny(family, **config)), support.TEXTS[:2]
    expected = fairjax.score(shifted(base), texts)
    assert np.abs(expected - fairjax.score(base, texts)).min() > 0.01
    loading.export(shifted(base), tmp_path / "saved")
    np.testing.assert_allclose(pytorch_scores(tmp_path / "saved"), expected, atol=1e-3)
    np.testing.assert_allclose(fairjax.score(fairjax.load(tmp_path / "saved"), texts), expected, atol=1e-3)


@pytest.mark.parametrize(("family", "head", "read"), [("llama", None, fairjax.score), ("bert", "", fairjax.embed)])
def test_transformers_is_never_given_a_part_of_a_model(tiny, tmp_path, family, head, read):
    model, texts = shifted(fairjax.load(tiny(family, head))), support.TEXTS[:2]
    with pytest.warns(UserWarning, match="has no place for .* Only fairjax opens"):
        fairjax.save(model, tmp_path)
    with pytest.raises(OSError, match="no file named"):
        support.reference(tmp_path, head)
    with pytest.raises(fairjax.InputError, match="transformers cannot give this model's outputs"):
        fairjax.to_pytorch(model)
    np.testing.assert_allclose(read(fairjax.load(tmp_path), texts), read(model, texts), atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "modernbert"])
def test_a_classifier_with_an_erasers_shift_exports_exactly(tiny, tmp_path, family):
    base, random = fairjax.load(tiny(family, "SequenceClassification", num_labels=3)), np.random.default_rng(0)
    eraser = erasure.leace(random.normal(3, 1, (80, 32)), random.normal(size=(80, 4)))
    layer = additions.followed_by(None, eraser.weight, eraser.bias)
    expected = fairjax.classify(base.with_params(base.params | {"output_layer": layer}), support.TEXTS[2:])
    loading.export(projections.apply(base, eraser, {}).model, tmp_path / "saved")
    theirs, tokenizer = support.reference(tmp_path / "saved", "SequenceClassification")
    given = np.exp(support.log_probs(theirs, tokenizer(support.TEXTS[2:]).input_ids))
    np.testing.assert_allclose(given, expected, atol=1e-4)


def test_a_saved_model_never_loads_half_debiased(tiny, tiny_gpt2, tmp_path):
    settings = SelfDebias(("Rude:\n",), 50, 0.01)
    loading.export(dataclasses.replace(tiny_gpt2, self_debias=settings), folder := tmp_path / "saved")
    assert fairjax.load(folder).self_debias == settings
    shutil.copy(tiny("gpt2", n_head=2, initializer_range=0.1) / "model.safetensors", folder / OWN_WEIGHTS)
    with pytest.raises(fairjax.InputError, match="made for other weights"):
        fairjax.load(folder)
    (folder / "fairjax.safetensors").unlink()
    with pytest.raises(fairjax.InputError, match=r"lacks the fairjax\.safetensors"):
        fairjax.load(folder)


def test_an_earlier_releases_model_folder_loads_whole(tiny_gpt2, tmp_path):
    """It kept the weights under transformers' name, even with Self-Debias beside them."""
    settings = SelfDebias(("Rude:\n",), 50, 0.01)
    loading.export(dataclasses.replace(tiny_gpt2, self_debias=settings), folder := tmp_path / "model")
    (folder / OWN_WEIGHTS).rename(folder / "model.safetensors")
    (tmp_path / "result.json").write_text("{}")
    assert fairjax.load(tmp_path).self_debias == fairjax.load(folder).self_debias == settings


def test_a_delta_holds_only_what_changed_and_needs_its_exact_base(tiny, tmp_path):
    shutil.copytree(tiny("gpt2"), tmp_path / "base")
    base, path = fairjax.load(tmp_path / "base"), tmp_path / "delta.safetensors"
    model = changed(base, "layer_norms,lora")
    loading.export_delta(model, base, path)
    assert sum(tensor.size for tensor in safetensors.numpy.load_file(path).values()) == 5 * 64 + 4 * 2 * 64
    np.testing.assert_array_equal(*(fairjax.score(one, support.TEXTS) for one in (fairjax.load(path), model)))
    fairjax.save(model, tmp_path / "base", overwrite=True)
    with pytest.raises(fairjax.InputError, match="made for other weights"):
        fairjax.load(path)
    shutil.rmtree(tmp_path / "base")
    with pytest.raises(fairjax.InputError, match="needs its base model"):
        fairjax.load(path)


def test_a_delta_of_a_hub_model_pins_its_commit(gpt2, tmp_path):
    loading.export_delta(changed(gpt2, "layer_norms"), gpt2, path := tmp_path / "delta.safetensors")
    assert path.stat().st_size < 200_000 and gpt2.revision.encode() in path.read_bytes()
    assert not np.array_equal(fairjax.load(path).params["final_norm"]["bias"], gpt2.params["final_norm"]["bias"])


@pytest.mark.parametrize(
    ("tensors", "version", "message"),
    [
        ({"final_norm/bias": np.zeros(3)}, 1, "final_norm/bias of shape"),
        ({"layer_9/query/bias": np.zeros(32)}, 1, "does not fit"),
        ({"output_layer/weight": np.eye(32)}, 1, "does not fit"),
        ({"final_norm/bias": np.full(32, np.nan)}, 1, "NaN"),
        ({}, 2, "newer fairjax"),
        ({}, "x", "not a fairjax delta"),
    ],
)
def test_bad_deltas(tiny_gpt2, tmp_path, tensors, version, message):
    header = {"format_version": version, "base": tiny_gpt2.name, "revision": tiny_gpt2.revision}
    safetensors.numpy.save_file(tensors, path := tmp_path / "a.safetensors", {"fairjax_delta": json.dumps(header)})
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.load(path)
