"""Mixtures of experts, text towers and other recent decoders, against transformers."""

import json
import re
import shutil

import jax
import numpy as np
import peft
import pytest
import safetensors.numpy
import torch
import transformers

import fairjax
from fairjax.engine import loading
from fairjax.methods import concept_editing, language, noise, parameters
from fairjax.models import families, weights
from fairjax.scoring.encoding import TextTokenizer
from tests import support
from tests.scoring.test_families import greedy
from tests.support import TEXTS

RECENT = "mixtral", "qwen3_moe", "smollm3", "olmo3", "granite", "gemma3", "mistral3"


def load(name, **options):
    model = fairjax.load(name, **options)
    assert model.pytorch is None, model.pytorch_reason
    return model


def rewritten(source, folder, tensors=None, **config):
    shutil.copytree(source, folder)
    if tensors is not None:
        safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(json.loads((source / "config.json").read_text()) | config))
    return folder


def stored(folder):
    return safetensors.numpy.load_file(folder / "model.safetensors")


def assert_same_scores(model, reference, tokenizer):
    expected = support.causal_log_probs(reference, [tokenizer.bos_token_id, *tokenizer(TEXTS[2]).input_ids])
    np.testing.assert_allclose(-fairjax.surprisal(model, TEXTS[2:])[0].surprisal, expected, atol=1e-3)


@pytest.mark.parametrize("family", RECENT)
def test_generation_and_gradients(tiny, family):
    """Mistral 3 has Ministral's text tower here, and Mistral's in the other tests."""
    folder = tiny(family, model_type="ministral3") if family == "mistral3" else tiny(family)
    model, (reference, tokenizer) = load(folder), support.reference(folder)
    prompt = [tokenizer.bos_token_id, *tokenizer(TEXTS[1]).input_ids]
    assert fairjax.generate(model, TEXTS[1:2], max_tokens=6, temperature=0) == [
        tokenizer.decode(greedy(reference, prompt, 6))
    ]

    def total(params):
        logits = model.apply(params, np.array([[0, 0, *prompt]]), np.array([[0, 0] + [1] * len(prompt)])).logits
        return jax.nn.log_softmax(logits)[0, np.arange(2, len(prompt) + 1), np.array(prompt[1:])].sum()

    ours = jax.jit(jax.grad(total))(model.params)
    ids = torch.tensor(prompt)
    reference(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None]).sum().backward()
    theirs = {name: one.grad.numpy() for name, one in reference.named_parameters() if one.grad is not None}
    described = families.describe(model.config, family)
    expected = weights.import_tensors(described, model.architecture, theirs, lambda _, tensor: tensor)
    jax.tree.map(lambda mine, other: np.testing.assert_allclose(mine, other, atol=2e-4, rtol=1e-3), ours, expected)


def hub_name(name, family):
    """The names of the checkpoints that Google and Mistral published."""
    vision = "vision_tower.vision_model." if family == "gemma3" else "vision_tower."
    for old, new in (("model.language_model.", "language_model.model."), ("lm_head.", "language_model.lm_head.")):
        name = new + name.removeprefix(old) if name.startswith(old) else name
    return re.sub(r"^vision_tower\.(vision_model\.)?", vision, name.removeprefix("model."))


@pytest.mark.parametrize("family", ["gemma3", "mistral3"])
def test_a_multimodal_checkpoint_loads_under_each_layout_and_is_saved_whole(tiny, tmp_path, family):
    reference, tokenizer = support.reference(tiny(family))
    in_memory = {name: one.detach().numpy() for name, one in reference.named_parameters()}
    on_hub = {hub_name(name, family): tensor for name, tensor in in_memory.items()}
    # Mistral's config says that the head is tied, and its checkpoint has another.
    folders = [
        rewritten(tiny(family), tmp_path / str(n), tensors, tie_word_embeddings=True)
        for n, tensors in enumerate((on_hub, in_memory))
    ]
    for number, folder in enumerate((tiny(family), *folders)):
        model = load(folder)
        assert_same_scores(model, reference, tokenizer)
        fairjax.save(model, tmp_path / f"saved{number}")
        np.testing.assert_equal(stored(tmp_path / f"saved{number}"), on_hub)
    (folders[0] / "preprocessor_config.json").write_text('{"size": 8}')
    fairjax.save(load(folders[0]), tmp_path / "whole")
    assert (tmp_path / "whole" / "preprocessor_config.json").read_text() == '{"size": 8}'
    torch.testing.assert_close(support.reference(tmp_path / "whole")[0].state_dict(), reference.state_dict())


@pytest.mark.parametrize(("family", "text_family"), [("gemma3", "gemma3_text"), ("mistral3", "mistral")])
def test_a_text_tower_has_transformers_defaults(family, text_family):
    """Gemma 3's published configs leave out the vocabulary's size and more."""
    brief = {"model_type": family, "text_config": {"model_type": text_family}}
    whole = transformers.AutoConfig.for_model(text_family).to_dict()
    assert families.describe(brief, "").architecture == families.describe(whole, "").architecture


@pytest.mark.parametrize(
    ("family", "name"),
    [
        ("mixtral", "model.layers.1.block_sparse_moe.experts.3.w3.weight"),
        ("qwen3_moe", "model.layers.1.mlp.experts.3.up_proj.weight"),
    ],
)
def test_experts_load_from_a_tensor_each_or_fused_and_strictly(tiny, tmp_path, family, name):
    model, each = load(tiny(family)), stored(tiny(family))
    fused = {key: one.detach().numpy() for key, one in support.reference(tiny(family))[0].named_parameters()}
    assert name in each and "model.layers.1.mlp.experts.gate_up_proj" in fused
    again = load(rewritten(tiny(family), tmp_path / "fused", fused))
    fairjax.save(again, tmp_path / "saved")
    np.testing.assert_equal(stored(tmp_path / "saved"), each)
    assert "layer_1/mlp_output" in model.sites and "layer_1/neurons" not in model.sites
    faulty = {
        f"missing tensors: {name}": {key: one for key, one in each.items() if key != name},
        "unexpected tensors: .*experts.9": each | {name.replace(".3.", ".9."): each[name]},
        f"{name} has shape": each | {name: each[name][1:]},
        f"{name} holds NaN": each | {name: each[name] * np.nan},
        "unexpected tensors: .*experts.3": fused | {name: each[name]},
    }
    for number, (message, tensors) in enumerate(faulty.items()):
        with pytest.raises(fairjax.InputError, match=message):
            fairjax.load(rewritten(tiny(family), tmp_path / str(number), tensors))


def test_olmo3_as_published_scales_the_rope_of_its_global_layers_only(tiny, tmp_path):
    scaling = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 32, "attention_factor": 1.2}
    folder = rewritten(tiny("olmo3"), tmp_path / "old", rope_parameters=None, rope_scaling=scaling, rope_theta=500_000)
    assert_same_scores(load(folder), *support.reference(folder))


def test_lora_trains_the_experts_in_bfloat16_and_is_saved(tiny, tmp_path):
    base = load(tiny("mixtral"))
    settings = parameters.Tuning(
        parameters=("lora",),
        lora_targets=("up", "down"),
        steps=3,
        learning_rate=0.01,
        precision="bfloat16",
    )
    tuned = language.retrain(base, lambda: TEXTS[2:], settings).model
    assert fairjax.score(tuned, TEXTS[2:])[0] > fairjax.score(base, TEXTS[2:])[0] + 1
    fairjax.save(tuned, tmp_path / "saved")
    assert_same_scores(tuned, *support.reference(tmp_path / "saved"))
    loading.export_delta(tuned, base, tmp_path / "delta.safetensors")
    jax.tree.map(np.testing.assert_array_equal, load(tmp_path / "delta.safetensors").params, tuned.params)
    loading.export_adapter(tuned, base, tmp_path / "adapter")
    assert not (tmp_path / "adapter").exists()
    noisy = noise.with_noise(base, 0.1, seed=0).params["layer_0"]["up"]["weight"]
    assert not np.array_equal(noisy, base.params["layer_0"]["up"]["weight"])


def test_a_concept_edit_reaches_every_expert(tiny, tmp_path):
    base = load(tiny("mixtral"))
    frames = [list(TextTokenizer(base, with_start=True)([f"He {did}.", f"She {did}."])) for did in ("sang", "left")]
    edited = concept_editing.fit(base, {"gender": frames}, 1, "float32").model
    fairjax.save(edited, tmp_path)
    assert_same_scores(edited, *support.reference(tmp_path))
    before, after = (model.params["layer_1"]["down"]["weight"] for model in (base, load(tmp_path)))
    assert np.abs(after - before).max(axis=(1, 2)).min() > 0.01


@pytest.mark.parametrize("family", ["mixtral", "gemma3", "mistral3"])
def test_adapters_go_to_and_come_from_peft(tiny, tmp_path, family):
    base, (module, tokenizer) = load(tiny(family)), support.reference(tiny(family))
    torch.manual_seed(0)
    # These names also match the vision tower's projections.
    theirs = peft.get_peft_model(module, peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False))
    theirs.save_pretrained(tmp_path / "theirs")
    merged = load(tmp_path / "theirs")
    assert_same_scores(merged, theirs, tokenizer)
    torch.testing.assert_close(fairjax.to_pytorch(merged).state_dict(), theirs.merge_and_unload().state_dict())

    params, _ = parameters.prepare(base, parameters.Tuning(parameters=("lora",)))
    params["layer_0"]["value"]["lora_up"] += 0.3
    loading.export_adapter(ours := base.with_params(params), base, tmp_path / "ours")
    opened = peft.PeftModel.from_pretrained(support.reference(tiny(family))[0], tmp_path / "ours")
    assert_same_scores(load(tmp_path / "ours"), opened, tokenizer)
    assert fairjax.score(ours, TEXTS[2:]) == pytest.approx(fairjax.score(load(tmp_path / "ours"), TEXTS[2:]), abs=1e-3)


@pytest.mark.parametrize("family", ["qwen3_moe", "smollm3"])
def test_question_answering_classes_load(tiny, family):
    assert load(tiny(family, "QuestionAnswering")).architecture.head("span")


def test_mixtrals_jitter_applies_only_with_dropout(tiny, tmp_path):
    plain, ids = load(tiny("mixtral")), np.arange(8)[None]
    jittery = load(rewritten(tiny("mixtral"), tmp_path / "jittery", router_jitter_noise=0.1))
    noisy = jittery.apply(jittery.params, ids, dropout_key=jax.random.key(0)).logits
    assert 1e-3 < np.abs(noisy - jittery.apply(jittery.params, ids).logits).mean() < 0.3
    assert_same_scores(jittery, *support.reference(plain.name))
