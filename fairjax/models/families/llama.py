"""Llama and its variants: Mistral, Qwen, SmolLM3, Phi-3, OLMo, Granite and Gemma."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fairjax.errors import InputError, Unsupported
from fairjax.models.architecture import Architecture, Embedding, Layer, Norm, QueryGrowth
from fairjax.models.families.base import Config, Family, activation, in_layers, is_class, is_sliding, require
from fairjax.models.families.decoders import decoder_heads
from fairjax.models.families.rotary import rotary, stated_rotary

# These need no `use_sliding_window`.
_ALWAYS_SLIDING = "mistral", "ministral3", "mixtral", "phi3", "olmo3", "gemma2", "gemma3_text"


def _biases(config: Config) -> frozenset[str]:
    if config["model_type"] == "qwen2":
        return frozenset({"query", "key", "value"})
    attention = {"query", "key", "value", "output"} if config.get("attention_bias") else set()
    return frozenset(attention | ({"gate", "up", "down"} if config.get("mlp_bias") else set()))


def _window(config: Config, index: int) -> int | None:
    size = config.get("sliding_window", 4096)
    if config["model_type"] in _ALWAYS_SLIDING:
        local = not config.get("layer_types") or is_sliding(config, index)
    elif config["model_type"] in ("llama", "granite") or not config.get("use_sliding_window"):
        local = False
    elif config.get("layer_types"):
        local = is_sliding(config, index)
    else:
        local = index >= config.get("max_window_layers", 28)
    return size - 1 if local and size else None  # the window counts the token itself


def llama(config: Config) -> Family:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_size, length = config.get("head_dim") or width // heads, config["max_position_embeddings"]
    norm = Norm(config.get("rms_norm_eps", 1e-6), centred=False, bias=False)
    layer = Layer(
        width=width,
        heads=heads,
        key_heads=config.get("num_key_value_heads") or heads,
        head_size=head_size,
        mlp_width=config["intermediate_size"],
        activation=activation(config, "hidden_act", "silu"),
        norm=norm,
        score_scale=head_size**-0.5,
        pre_norm=True,
        query_key_norm="each head" if config["model_type"] in ("qwen3", "qwen3_moe", "gemma3_text") else None,
        gated=True,
        causal=True,
        rotary=rotary(config, stated_rotary(config), head_size, may_be_partial=config["model_type"] == "phi3"),
        biases=_biases(config),
        attention_dropout=config.get("attention_dropout", 0.0),
    )
    layers = tuple(replace(layer, window=_window(config, n)) for n in range(config["num_hidden_layers"]))
    names = {"embedding/tokens": "embed_tokens", "final_norm": "norm"} | in_layers(
        "layers.{n}",
        query="self_attn.q_proj",
        key="self_attn.k_proj",
        value="self_attn.v_proj",
        output="self_attn.o_proj",
        query_norm="self_attn.q_norm",
        key_norm="self_attn.k_norm",
        attention_norm="input_layernorm",
        gate="mlp.gate_proj",
        up="mlp.up_proj",
        down="mlp.down_proj",
        mlp_norm="post_attention_layernorm",
    )
    body = Architecture(Embedding(config["vocab_size"], width), layers, length, final_norm=norm)
    # Most of these families' question-answering classes name the body differently.
    renaming = "llama", "qwen2", "qwen3", "qwen3_moe", "smollm3"
    is_renamed = is_class(config, "ForQuestionAnswering") and config["model_type"] in renaming
    return Family(body, "transformer" if is_renamed else "model", names, decoder_heads(config, False, "score"))


def _with_layers(family: Family, names: dict[str, str], **changes: Any) -> Family:
    layers = tuple(replace(layer, **changes) for layer in family.architecture.layers)
    renamed = family.names | in_layers("layers.{n}", **names)
    return replace(family, architecture=replace(family.architecture, layers=layers), names=renamed)


def smollm3(config: Config) -> Family:
    """Every few layers, one has no position embedding (NoPE)."""
    depth, interval = config["num_hidden_layers"], config.get("no_rope_layer_interval", 4)
    has_rope = config.get("no_rope_layers") or [(n + 1) % interval != 0 for n in range(depth)]
    if not isinstance(has_rope, list) or len(has_rope) < depth:
        raise InputError("no_rope_layers should have an entry for each of num_hidden_layers")
    kinds = ["full_attention" if has_rope[n] else "sliding_attention" for n in range(depth)]
    usual: Config = {"num_key_value_heads": 4, "tie_word_embeddings": True, "sliding_window": None, "rope_theta": 2e6}
    family = llama(usual | config | {"layer_types": config.get("layer_types") or kinds})
    layers = tuple(
        layer if has_rope[n] else replace(layer, rotary=None) for n, layer in enumerate(family.architecture.layers)
    )
    return replace(family, architecture=replace(family.architecture, layers=layers))


def phi3(config: Config) -> Family:
    stated = stated_rotary(config)
    if stated.get("rope_type", stated.get("type")) in ("su", "yarn"):  # its earlier names
        stated["rope_type"] = "longrope"
    usual: Config = {"rms_norm_eps": 1e-5, "sliding_window": None, "original_max_position_embeddings": 4096}
    names = dict.fromkeys(("query", "key", "value"), "self_attn.qkv_proj")
    names |= dict.fromkeys(("gate", "up"), "mlp.gate_up_proj")
    family = llama(usual | config | {"rope_scaling": stated})
    return _with_layers(family, names, dropout=config.get("resid_pdrop", 0.0))


def olmo2(config: Config) -> Family:
    names = {"attention_output_norm": "post_attention_layernorm", "mlp_output_norm": "post_feedforward_layernorm"}
    family = llama({"rms_norm_eps": 1e-5} | config)
    return _with_layers(family, names, pre_norm=False, output_norms=True, query_key_norm="all heads")


def _with_layer_types(config: Config, global_every: int) -> Config:
    depth = config["num_hidden_layers"]
    kinds = ["sliding_attention" if (n + 1) % global_every else "full_attention" for n in range(depth)]
    return config | {"layer_types": config.get("layer_types") or kinds}


def _with_two_ropes(
    describe: Callable[[Config], Family], config: Config, local_base: float, global_base: float
) -> Family:
    """Gives sliding-window layers and global layers their own RoPE. Only the global ones follow `rope_scaling`."""
    stated = config.get("rope_parameters") or {}
    if stated.keys() - {"sliding_attention", "full_attention"}:
        raise Unsupported("rope_parameters that are not given by layer type are not supported")
    local = {"rope_theta": local_base} | (stated.get("sliding_attention") or {})
    distant = {"rope_theta": config.get("rope_theta", global_base)} | (stated.get("full_attention") or {})
    family = describe(config | {"rope_scaling": local})
    layers = family.architecture.layers
    slower = rotary(config, distant | (config.get("rope_scaling") or {}), layers[0].head_size)
    layers = tuple(one if is_sliding(config, n) else replace(one, rotary=slower) for n, one in enumerate(layers))
    if any(one.rotary and one.rotary.max_short_length for one in layers):
        raise Unsupported("rope_type 'longrope' is not supported for one type of layer")
    return replace(family, architecture=replace(family.architecture, layers=layers))


def olmo3(config: Config) -> Family:
    """Describes OLMo 3: OLMo 2 with a sliding window in three layers of four."""
    return _with_two_ropes(olmo2, _with_layer_types(config, 4), 5e5, 5e5)


def granite(config: Config) -> Family:
    """Describes Granite: Llama with constant factors on its embeddings, attention scores, residuals and logits."""
    scales = {"score_scale": "attention_multiplier", "residual_scale": "residual_multiplier"}
    family = _with_layers(llama(config), {}, **{ours: config.get(key, 1.0) for ours, key in scales.items()})
    embedding = replace(family.architecture.embedding, scale=config.get("embedding_multiplier", 1.0))
    lm = family.heads[0]
    lm = replace(lm, head=replace(lm.head, input_scale=1 / config.get("logits_scaling", 1.0)))
    return replace(family, architecture=replace(family.architecture, embedding=embedding), heads=(lm,))


def ministral3(config: Config) -> Family:
    """Describes Ministral 3: Mistral with queries that grow with their position in a long text."""
    require(config, "layer_types", None)  # in transformers, all its layers have the same window
    stated = stated_rotary(config)
    if "llama_4_scaling_beta" not in stated:
        raise Unsupported("rope_parameters without llama_4_scaling_beta are not supported")
    usual: Config = {"num_key_value_heads": 8, "head_dim": 128, "rms_norm_eps": 1e-5, "sliding_window": None}
    growth = QueryGrowth(stated["llama_4_scaling_beta"], stated["original_max_position_embeddings"])
    return _with_layers(llama(usual | config), {}, query_growth=growth)


def _gemma(config: Config, score_cap: float | None = None) -> Family:
    require(config, "use_bidirectional_attention", False)
    config = {"head_dim": 256, "num_key_value_heads": 4, "tie_word_embeddings": True} | config
    config["hidden_act"] = activation(config, "hidden_activation", "gelu_pytorch_tanh")
    norm = Norm(config.get("rms_norm_eps", 1e-6), centred=False, bias=False, offset=1.0)
    names = {
        "attention_output_norm": "post_attention_layernorm",
        "mlp_norm": "pre_feedforward_layernorm",
        "mlp_output_norm": "post_feedforward_layernorm",
    }
    scale = config.get("query_pre_attn_scalar", 256) ** -0.5
    family = _with_layers(llama(config), names, norm=norm, output_norms=True, score_scale=scale, score_cap=score_cap)
    embedding = replace(family.architecture.embedding, scale=config["hidden_size"] ** 0.5)
    return replace(family, architecture=replace(family.architecture, embedding=embedding, final_norm=norm))


def gemma2(config: Config) -> Family:
    config = _with_layer_types({"final_logit_softcapping": 30.0} | config, 2)
    return _gemma(config, config.get("attn_logit_softcapping", 50.0))


def gemma3(config: Config) -> Family:
    """Describes Gemma 3, whose sliding-window layers use a smaller RoPE base than its global layers."""
    config = _with_layer_types(config, config.get("sliding_window_pattern", 6))
    return _with_two_ropes(_gemma, config, config.get("rope_local_base_freq", 1e4), 1e6)
