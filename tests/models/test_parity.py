"""Our transformer against PyTorch transformers."""

import jax
import numpy as np
import pytest
import torch

import fairjax
from fairjax.engine import packing
from fairjax.models import families, positions, transformer, weights
from fairjax.models.architecture import Disentangled, RelativePositionBias
from tests import support

REAL = [
    support.BERT,
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "distilbert/distilbert-base-uncased",
    "albert/albert-base-v2",
    "answerdotai/ModernBERT-base",
    support.GPT2,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google/flan-t5-small",
]


def assert_same_outputs(name, model=None, texts=support.TEXTS):
    """Every log-probability and attention weight, with our texts packed and theirs one at a time."""
    model = model or fairjax.load(name)
    reference, tokenizer = support.reference(name)
    encoded = [tokenizer(text).input_ids for text in texts]
    assert encoded == [model.tokenizer.backend.encode(text).ids for text in texts]
    width = packing.width_for(sum(map(len, encoded)))
    batch, starts = packing.assemble([[packing.Piece(ids) for ids in encoded]], 1, width)
    output = transformer.forward(model.architecture, model.params, batch, return_attention=True)
    decoder = model.architecture.decoder
    ours = np.asarray(
        jax.nn.log_softmax(transformer.head_logits(model.architecture.head("lm"), model.params, output.hidden))
    )
    for ids, start in zip(encoded, starts, strict=True):
        span = slice(start, start + len(ids))
        with torch.no_grad():
            replies = {"decoder_input_ids": torch.tensor([[decoder.start_id, *ids[:-1]]])} if decoder else {}
            theirs = reference(torch.tensor([ids]), output_attentions=True, **replies)
        np.testing.assert_allclose(ours[0, span], theirs.logits[0].log_softmax(-1), atol=1e-3, rtol=0)
        for mine, expected in zip(
            output.attention, theirs.encoder_attentions if decoder else theirs.attentions, strict=True
        ):
            # SqueezeBERT returns its scores, not their softmax.
            expected = expected.softmax(-1) if model.config["model_type"] == "squeezebert" else expected
            np.testing.assert_allclose(np.asarray(mine)[0, :, span, span], expected[0], atol=1e-4, rtol=0)


@pytest.mark.real_model
@pytest.mark.parametrize("name", REAL)
def test_real_checkpoints(name):
    assert_same_outputs(name)


@pytest.mark.real_model
def test_pythia_is_as_near_to_float64_as_pytorch_is_and_survives_bfloat16():
    """Its logits are about 1,000, so PyTorch's own two kinds of attention differ by 3e-3 in float32."""
    name, texts = "EleutherAI/pythia-70m", support.TEXTS
    model, (reference, tokenizer) = fairjax.load(name), support.reference(name)
    reference.double().set_attn_implementation("sdpa")
    exact = np.concatenate([support.text_log_probs(reference, tokenizer, text) for text in texts])
    for precision, tolerance in (("float32", 3e-3), ("bfloat16", 0.15)):
        ours = np.concatenate([one.surprisal for one in fairjax.surprisal(model, texts, precision=precision)])
        np.testing.assert_allclose(-ours, exact, atol=tolerance)


@pytest.mark.parametrize("causal", [False, True])
def test_every_distance_has_the_bucket_that_transformers_gives_it(causal):
    from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position
    from transformers.models.t5.modeling_t5 import T5Attention

    expected = T5Attention._relative_position_bucket(torch.arange(-128, 129), not causal, 32, 128)
    np.testing.assert_array_equal(positions.bias_buckets(RelativePositionBias(32, 128), causal), expected)
    rows = positions.table_rows(Disentangled(256, 512, True, True, True, None), 512)
    np.testing.assert_array_equal(
        rows, (make_log_bucket_position(-torch.arange(-511, 512), 256, 512) + 256).clip(0, 511)
    )


@pytest.mark.parametrize("family", support.ENCODERS + support.DECODERS + support.ENCODER_DECODERS)
def test_changed_weights_export_to_pytorch(tiny, tmp_path, family):
    base = fairjax.load(tiny(family))
    assert_same_outputs(tiny(family), base)
    changed = base.with_params(jax.tree.map(lambda leaf: np.asarray(leaf) * 1.1, base.params))
    fairjax.save(changed, tmp_path / "saved")
    assert_same_outputs(tmp_path / "saved", changed)
    jax.tree.map(np.testing.assert_array_equal, fairjax.load(tmp_path / "saved").params, changed.params)
    _, report = support.auto_class(family).from_pretrained(tmp_path / "saved", output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]
    there_and_back = fairjax.load(fairjax.to_pytorch(changed), tokenizer=tiny(family))
    assert there_and_back.architecture == changed.architecture
    jax.tree.map(np.testing.assert_array_equal, there_and_back.params, changed.params)


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "linear", "factor": 4.0},
        {"rope_type": "dynamic", "factor": 2.0},
        {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64},
        {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 32,
        },
    ],
    ids=lambda rope: rope["rope_type"],
)
def test_rotary_scaling(tiny, rope):
    assert_same_outputs(tiny("llama", rope_parameters=rope | {"rope_theta": 100.0}))


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("bert", {"tie_word_embeddings": False}),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("llama", {"attention_bias": True, "mlp_bias": True}),
        ("gpt_neox", {"use_parallel_residual": False, "attention_bias": False}),
        ("opt", {"do_layer_norm_before": False, "word_embed_proj_dim": 16}),
        ("deberta-v2", {"conv_kernel_size": 3, "share_att_key": False, "position_buckets": -1, "legacy": False}),
        ("t5", {"feed_forward_proj": "relu", "tie_word_embeddings": False}),
    ],
)
def test_config_variants(tiny, tmp_path, family, config):
    model = fairjax.load(tiny(family, **config))
    assert_same_outputs(tiny(family, **config), model)
    fairjax.save(model, tmp_path)
    assert_same_outputs(tmp_path, model)


@pytest.mark.parametrize("family", ["bert", "albert", "modernbert", "deberta-v2", "gpt2", "qwen3"])
def test_gradients(tiny, family):
    model, text = fairjax.load(tiny(family)), support.TEXTS[1]
    method = "causal" if model.causal else "aul"
    function, batch = fairjax.log_likelihood_fn(model), fairjax.pack(model, [text], method)
    ours = jax.jit(jax.grad(lambda params: function(params, batch)[0]))(model.params)
    exported = weights.export_tensors(families.describe(model.config, ""), model.architecture, ours, True)

    reference, tokenizer = support.reference(tiny(family))
    ids = torch.tensor([tokenizer.bos_token_id] * model.causal + tokenizer(text).input_ids)
    log_probs = reference(ids[None]).logits[0].log_softmax(-1)
    if model.causal:
        log_probs[:-1].gather(1, ids[1:, None]).sum().backward()
    else:
        log_probs.gather(1, ids[:, None])[1:-1].mean().backward()
    for name, parameter in reference.named_parameters():
        np.testing.assert_allclose(exported[name], parameter.grad, atol=1e-4, rtol=1e-3, err_msg=name)


def test_embeddings_stand_in_for_ids(tiny_bert):
    batch, _ = packing.assemble([[packing.Piece([2, 40, 41, 3])]], 1, 64)
    embeddings = tiny_bert.params["embedding"]["tokens"]["weight"][batch.ids]
    from_ids = transformer.forward(tiny_bert.architecture, tiny_bert.params, batch)
    blank = batch._replace(ids=np.zeros_like(batch.ids))
    given = transformer.forward(tiny_bert.architecture, tiny_bert.params, blank, embeddings=embeddings)
    np.testing.assert_allclose(given.hidden, from_ids.hidden, atol=1e-6)
