"""Llama's variants whose MLP is a mixture of experts: Mixtral and Qwen3-MoE."""

from dataclasses import replace

from fairjax.errors import InputError
from fairjax.models.architecture import Experts
from fairjax.models.families.base import Config, ExpertLayout, Family, in_layers, require
from fairjax.models.families.llama import llama


def _experts(config: Config, count: int, renormalised: bool, jitter: float = 0.0) -> Experts:
    per_token = config["num_experts_per_tok"]
    if not 1 <= per_token <= count:
        raise InputError(f"num_experts_per_tok is {per_token}, but there are {count} experts")
    return Experts(count, per_token, renormalised, jitter)


def _dense(config: Config) -> Family:
    """Describes all but the experts."""
    require(config, "layer_types", None)  # in transformers, all these layers have the same window
    require(config, "mlp_bias", False)
    return llama(config)


def mixtral(config: Config) -> Family:
    require(config, "attention_bias", False)
    usual: Config = {"num_key_value_heads": 8, "rms_norm_eps": 1e-5, "rope_theta": 1e6, "sliding_window": None}
    config = usual | {"num_experts_per_tok": 2} | config
    count = config.get("num_experts") or config.get("num_local_experts", 8)
    family, experts = _dense(config), _experts(config, count, True, config.get("router_jitter_noise", 0.0))
    layers = tuple(replace(layer, experts=experts) for layer in family.architecture.layers)
    return replace(
        family,
        architecture=replace(family.architecture, layers=layers),
        names=family.names | in_layers("layers.{n}", router="block_sparse_moe.gate"),
        experts=ExpertLayout("layers.{n}.block_sparse_moe.experts", {"gate": "w1", "up": "w3", "down": "w2"}),
        renamed=((r"\.mlp\.", ".block_sparse_moe."),),
    )


def qwen3_moe(config: Config) -> Family:
    """Some of its layers may keep a dense MLP."""
    usual = {"num_key_value_heads": 4, "moe_intermediate_size": 768, "num_experts_per_tok": 8, "decoder_sparse_step": 1}
    config = usual | config | {"max_window_layers": 0}
    count, family = config.get("num_local_experts", config.get("num_experts", 128)), _dense(config)
    layers = list(family.architecture.layers)
    for index, layer in enumerate(layers):
        is_dense = index in (config.get("mlp_only_layers") or ()) or (index + 1) % config["decoder_sparse_step"]
        if count and not is_dense:
            experts = _experts(config, count, bool(config.get("norm_topk_prob")))
            layers[index] = replace(layer, experts=experts, mlp_width=config["moe_intermediate_size"])
    return replace(
        family,
        architecture=replace(family.architecture, layers=tuple(layers)),
        names=family.names | in_layers("layers.{n}", router="mlp.gate"),
        experts=ExpertLayout("layers.{n}.mlp.experts", {name: f"{name}_proj" for name in ("gate", "up", "down")}),
    )
