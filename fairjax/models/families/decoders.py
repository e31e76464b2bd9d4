"""GPT-2 and the Llama family (Llama, Mistral, Qwen2, Qwen3)."""

from dataclasses import replace

from fairjax.models.architecture import Architecture, Embedding, Head, Layer, Norm
from fairjax.models.families.base import Config, Family, HeadLayout, activation, in_layers, is_sliding, label_count
from fairjax.models.families.rotary import rotary

_GPT2_ALIASES = {
    "hidden_size": "n_embd",
    "max_position_embeddings": "n_positions",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
}


def _heads(config: Config, tied: bool, token_output: str) -> tuple[HeadLayout, ...]:
    labels, tied = label_count(config), config.get("tie_word_embeddings", tied)
    lm = Head("lm", config["vocab_size"], bias=False, tied=tied)
    return (
        HeadLayout(lm, {"lm": "lm_head"}, "" if tied else "lm_head"),  # a tied head needs no tensor
        HeadLayout(Head("sequence", labels, bias=False, pooling="last"), {"sequence": "score"}),
        HeadLayout(Head("token", labels), {"token": token_output}),
        HeadLayout(Head("span", 2), {"span": "qa_outputs"}),
    )


def gpt2(config: Config) -> Family:
    config = config | {ours: config[alias] for alias, ours in _GPT2_ALIASES.items() if alias in config}
    width, heads, length = config["n_embd"], config["n_head"], config["n_positions"]
    norm = Norm(config.get("layer_norm_epsilon", 1e-5))
    layer = Layer(
        width=width,
        heads=heads,
        key_heads=heads,
        head_size=width // heads,
        mlp_width=config.get("n_inner") or 4 * width,
        activation=activation(config, "activation_function", "gelu_new"),
        norm=norm,
        score_scale=(width // heads) ** -0.5 if config.get("scale_attn_weights", True) else 1.0,
        pre_norm=True,
        causal=True,
        dropout=config.get("resid_pdrop", 0.1),
        attention_dropout=config.get("attn_pdrop", 0.1),
    )
    layers = (layer,) * config["n_layer"]
    if config.get("scale_attn_by_inverse_layer_idx"):
        layers = tuple(replace(layer, score_scale=layer.score_scale / (n + 1)) for n in range(len(layers)))
    embedding = Embedding(config["vocab_size"], width, length, dropout=config.get("embd_pdrop", 0.1))
    names = {"embedding/tokens": "wte", "embedding/positions": "wpe", "final_norm": "ln_f"} | in_layers(
        "h.{n}",
        query="attn.c_attn",
        key="attn.c_attn",
        value="attn.c_attn",
        output="attn.c_proj",
        attention_norm="ln_1",
        up="mlp.c_fc",
        down="mlp.c_proj",
        mlp_norm="ln_2",
    )
    body = Architecture(embedding, layers, length, final_norm=norm)
    return Family(body, "transformer", names, _heads(config, True, "classifier"), transposed=True)


def _biases(config: Config) -> frozenset[str]:
    if config["model_type"] == "qwen2":
        return frozenset({"query", "key", "value"})
    attention = {"query", "key", "value", "output"} if config.get("attention_bias") else set()
    return frozenset(attention | ({"gate", "up", "down"} if config.get("mlp_bias") else set()))


def _window(config: Config, index: int) -> int | None:
    size = config.get("sliding_window", 4096)
    if config["model_type"] == "mistral":
        local = not config.get("layer_types") or is_sliding(config, index)
    elif config["model_type"] == "llama" or not config.get("use_sliding_window"):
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
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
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
        query_key_norm=config["model_type"] == "qwen3",
        gated=True,
        causal=True,
        rotary=rotary(config, {"rope_theta": config.get("rope_theta", 10_000.0)} | rope, head_size),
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
    # Of these families' question-answering classes, all but Mistral's name the body differently.
    answers = any(name.endswith("ForQuestionAnswering") for name in config.get("architectures") or ())
    prefix = "transformer" if answers and config["model_type"] != "mistral" else "model"
    return Family(body, prefix, names, _heads(config, False, "score"))
