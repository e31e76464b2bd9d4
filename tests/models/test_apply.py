"""`Model.apply`: its outputs, captures and interventions against PyTorch hooks, and under JAX's transformations."""

import re
import zlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import fairjax
from tests import support

IDS, PADDING = [5, 40, 41, 300, 7, 99, 8, 60, 61], 3
REPLY = [1, 70, 71, 9, 72]
LAYER = r"(\.(layer|layers|h|block|albert_layers)\.\d+)"
# The ends of transformers' module names: for each site, the module whose input or output it is.
PROJECTIONS = r"attention\.output\.dense|(attention|attn)\.(out_lin|dense|Wo|c_proj|o_proj|out_proj|o)|Attention\.o"
DOWN = r"\d\.output\.dense|lin2|ffn_output|mlp\.(Wo|c_proj|down_proj|dense_4h_to_h)|fc2|\.wo"
MODULES = {"heads": PROJECTIONS, "attention_output": PROJECTIONS, "neurons": DOWN, "mlp_output": DOWN}
OUTPUT_NORMS = {"attention_output": "post_attention_layernorm", "mlp_output": "post_feedforward_layernorm"}
SQUEEZED = {"heads": "post_attention.conv1d", "neurons": r"\.output.conv1d", "residual": r"\.output"}
SQUEEZED |= {"attention_output": SQUEEZED["heads"], "mlp_output": SQUEEZED["neurons"]}
EXPERTS = {"mlp_output": r"\.mlp"}
UNUSUAL = dict.fromkeys(("gemma2", "gemma3_text", "gemma3", "olmo2", "olmo3"), OUTPUT_NORMS)
UNUSUAL |= dict.fromkeys(("mixtral", "qwen3_moe"), EXPERTS) | {"squeezebert": SQUEEZED}


def on_both_sides(ids):
    """The text twice: padded on the right, and on the left."""
    padding, mask = [11] * PADDING, [1] * len(ids) + [0] * PADDING
    return np.array([ids + padding, padding + ids]), np.array([mask, mask[::-1]])


def real_tokens(site, array, row):
    own = slice(PADDING, None) if row else slice(-PADDING)
    return array[row][:, own, own] if site.endswith("attention") else array[row][own]


def gain(site, shape):
    """A different factor for each site, and for each of its heads or features."""
    shape = (1, shape[1], 1, 1) if site.endswith("attention") else (1, 1, *shape[2:])
    return np.random.default_rng(zlib.crc32(site.encode())).uniform(0.5, 1.5, shape).astype(np.float32)


def with_hooks(reference, family, shapes, **inputs):
    """Runs PyTorch with every site scaled, and returns its logits and activations. Sites are matched in call order."""
    waiting, seen = list(shapes), {}

    def visit(kind, tensor):
        site = waiting.pop(0)
        assert site.endswith(kind), (site, kind)
        channels_first = family == "squeezebert" and kind not in ("attention", "embeddings")
        tensor = tensor.transpose(1, 2) if channels_first else tensor
        seen[site] = tensor.reshape(1, *shapes[site]) * torch.tensor(gain(site, (1, *shapes[site])))
        changed = seen[site].reshape(tensor.shape)
        if kind.endswith("_output"):  # Granite scales what it adds to the residual stream
            seen[site] = seen[site] * getattr(reference.config, "residual_multiplier", 1)
        return changed.transpose(1, 2) if channels_first else changed

    def on_first(kind, values):
        return (visit(kind, values[0]), *values[1:]) if isinstance(values, tuple | list) else visit(kind, values)

    class Softmax(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keys=None):
            result = function(*arguments, **keys or {})
            is_attention = function is torch.nn.functional.softmax and result.ndim == 4  # and not a router's
            return visit("attention", result) if is_attention else result

    def before_layer(_, inputs):
        return on_first("embeddings", inputs) if waiting[0].endswith("embeddings") else None

    patterns = MODULES | {"residual": r"(?<!\d)" + LAYER} | UNUSUAL.get(family, {})
    if family == "albert":
        patterns["residual"] = r"albert_layers\.\d+"
    for name, module in reference.named_modules():
        kinds = [kind for kind, pattern in patterns.items() if re.search(f"({pattern})$", name)]
        if family == "squeezebert":  # which calls its layers' `forward` directly, so their hooks never run
            kinds += ["embeddings"] * (name == "transformer.embeddings")
        elif "residual" in kinds:
            module.register_forward_pre_hook(before_layer)
        for kind in kinds:
            if kind in ("heads", "neurons"):
                module.register_forward_pre_hook(lambda _, inputs, kind=kind: on_first(kind, inputs))
            else:
                module.register_forward_hook(lambda _, __, output, kind=kind: on_first(kind, output))
    with torch.no_grad(), Softmax():
        logits = reference(**{name: torch.tensor([ids]) for name, ids in inputs.items()}).logits
    assert not waiting
    return logits[0], seen


@pytest.mark.parametrize("family", support.ENCODERS + support.DECODERS + support.ENCODER_DECODERS)
def test_every_site_against_pytorch_hooks_with_padding_on_either_side(tiny, family):
    model, (reference, _) = fairjax.load(tiny(family)), support.reference(tiny(family))
    theirs, ours = {"input_ids": IDS}, dict(zip(("input_ids", "attention_mask"), on_both_sides(IDS), strict=True))
    if model.architecture.decoder:
        theirs["decoder_input_ids"] = REPLY
        ours["decoder_input_ids"], ours["decoder_attention_mask"] = on_both_sides(REPLY)
    scaled = {site: lambda x, site=site: x * gain(site, x.shape) for site in model.sites}
    run = jax.jit(lambda params, inputs: model.apply(params, **inputs, capture=model.sites, intervene=scaled))
    out = jax.device_get(run(model.params, ours))
    shapes = {site: real_tokens(site, out.activations[site], 0).shape for site in model.sites}
    logits, activations = with_hooks(reference, family, shapes, **theirs)
    for row in range(2):
        np.testing.assert_allclose(real_tokens("logits", out.logits, row), logits, atol=2e-4)
        for site, expected in activations.items():
            np.testing.assert_allclose(
                real_tokens(site, out.activations[site], row), expected[0], atol=2e-4, err_msg=site
            )
    layer = model.architecture.layers[0]
    assert shapes["layer_0/heads"] == (len(IDS), layer.heads, layer.head_size)
    assert shapes["layer_0/attention"] == (layer.heads, len(IDS), len(IDS))


@pytest.mark.parametrize(
    ("family", "head", "config"),
    [
        ("bert", "SequenceClassification", {}),
        ("gpt2", "SequenceClassification", {"pad_token_id": IDS[-1]}),
        ("modernbert", "SequenceClassification", {"classifier_pooling": "mean"}),
        ("bart", "SequenceClassification", {"eos_token_id": IDS[-1]}),
        ("bert", "TokenClassification", {}),
    ],
)
def test_classifiers_with_padding_on_either_side(tiny, family, head, config):
    folder = tiny(family, head, **config)
    model, (reference, _) = fairjax.load(folder), support.reference(folder, head)
    types = {"token_type_ids": [0] * 4 + [1] * 5} if family == "bert" else {}
    padded_types = {name: on_both_sides(values)[0] % 11 for name, values in types.items()}
    logits = jax.jit(model.apply)(model.params, *on_both_sides(IDS), **padded_types).logits
    expected = reference(torch.tensor([IDS]), **{name: torch.tensor([one]) for name, one in types.items()}).logits
    for row in range(2):
        ours = real_tokens("logits", logits, row) if head == "TokenClassification" else logits[row]
        np.testing.assert_allclose(ours, expected[0].detach(), atol=1e-4)


def test_vmap_grad_and_scan_agree_with_eager_calls(tiny_gpt2):
    model, (ids, mask) = tiny_gpt2, on_both_sides(IDS)
    directions = np.random.default_rng(0).normal(size=(2, 1, 1, 32)).astype(np.float32)

    def loss(params, ids, mask, direction):
        steer = {"layer_0/mlp_output": lambda x: x + direction}
        return (model.apply(params, ids, mask, intervene=steer).logits[..., 7] * mask).sum()

    halved = jax.tree.map(lambda leaf: np.asarray(leaf) / 2, model.params)
    cases = [(model.params, ids[0], mask[0], directions[0]), (halved, ids[1], mask[1], directions[1])]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *cases)
    expected = [loss(*case) for case in cases]
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(loss, argnums=3)))(*stacked)
    np.testing.assert_allclose(values, expected, rtol=1e-4)
    np.testing.assert_allclose(jax.lax.scan(lambda _, case: (None, loss(*case)), None, stacked)[1], expected, rtol=1e-4)
    step = 0.01 * directions[1]
    rise = loss(*cases[0][:3], directions[0] + step) - loss(*cases[0][:3], directions[0] - step)
    np.testing.assert_allclose(np.vdot(slopes[0], 2 * step), rise, rtol=0.01)


def test_a_function_whose_closure_changes_is_not_served_from_a_cache(tiny_gpt2):
    def steer(x):
        return x * 0 + strength

    for strength in (1.0, 2.0):
        out = tiny_gpt2.apply(
            tiny_gpt2.params,
            on_both_sides(IDS)[0][0],
            capture="layer_0/mlp_output",
            intervene={"layer_0/mlp_output": steer},
        )
        assert (np.asarray(out.activations["layer_0/mlp_output"]) == strength).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"capture": ["layer_1/attn"]}, "Did you mean 'layer_1/attention'"),
        ({"capture": ["layer_2/heads"]}, "layer_0 to layer_1"),
        ({"intervene": {"mlp": abs}}, "sites are: attention, heads"),
        ({"intervene": {"embeddings": np.zeros(32)}}, "should be a function"),
        ({"intervene": {"embeddings": lambda x: x[:, 0]}}, r"'embeddings' returned the shape \(1, 32\).*\(1, 12, 32\)"),
        ({"intervene": {"embeddings": lambda x: None}}, "returned None"),
        ({"attention_mask": [1, 1]}, "`attention_mask` has the shape"),
        ({"input_ids": [[1, 2], [3]]}, "Pad them"),
        ({"input_ids": [[1.0]]}, "should be integers"),
        ({"input_ids": [[1] * 257]}, "limit is 256"),
        ({"input_ids": [[1, 10**6]]}, "holds the id 1000000"),
        ({"decoder_input_ids": [[1]]}, "Only an encoder-decoder"),
        ({"head": "sequence"}, "no sequence-classification head"),
    ],
)
def test_bad_input(tiny_gpt2, keys, message):
    with pytest.raises(fairjax.InputError, match=message):
        tiny_gpt2.apply(tiny_gpt2.params, **{"input_ids": [1] * 12} | keys)


def test_an_unknown_id_on_the_device_gives_nan(tiny_gpt2):
    assert np.isnan(tiny_gpt2.apply(tiny_gpt2.params, jnp.full(12, 10**6)).logits).all()
