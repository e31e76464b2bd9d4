"""Decoders with layer norms and biases: GPT-2, GPT-NeoX and OPT."""

from dataclasses import replace

from fairjax.models.architecture import Architecture, Embedding, Head, Layer, Norm, Transform
from fairjax.models.families.base import Config, Family, HeadLayout, activation, in_layers, label_count, require
from fairjax.models.families.rotary import rotary

_GPT2_ALIASES = {
    "hidden_size": "n_embd",
    "max_position_embeddings": "n_positions",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
}


def decoder_heads(
    config: Config, tied: bool, token_output: str, lm_output: str = "lm_head", transform: Transform | None = None
) -> tuple[HeadLayout, ...]:
    labels, tied = label_count(config), config.get("tie_word_embeddings", tied)
    lm = Head("lm", config["vocab_size"], transform, bias=False, tied=tied, cap=config.get("final_logit_softcapping"))
    return (
        HeadLayout(lm, {"lm": lm_output}, "" if tied else lm_output),  # a tied head needs no tensor
        HeadLayout(Head("sequence", labels, transform, bias=False, pooling="last"), {"sequence": "score"}),
        HeadLayout(Head("token", labels, transform), {"token": token_output}),
        HeadLayout(Head("span", 2, transform), {"span": "qa_outputs"}),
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
    return Family(body, "transformer", names, decoder_heads(config, True, "classifier"), transposed=True)


def gpt_neox(config: Config) -> Family:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    norm, dropout = Norm(config.get("layer_norm_eps", 1e-5)), config.get("hidden_dropout", 0.0)
    older = {
        "rope_theta": config.get("rotary_emb_base", 10_000),
        "partial_rotary_factor": config.get("rotary_pct", 0.25),
    }
    stated = config.get("rope_scaling") or config.get("rope_parameters") or {}
    in_attention = {"query", "key", "value", "output"} if config.get("attention_bias", True) else set()
    layer = Layer(
        width=width,
        heads=heads,
        key_heads=heads,
        head_size=width // heads,
        mlp_width=config["intermediate_size"],
        activation=activation(config, "hidden_act", "gelu"),
        norm=norm,
        score_scale=(width // heads) ** -0.5,
        pre_norm=True,
        has_huge_scores=True,  # in Pythia
        parallel=config.get("use_parallel_residual", True),
        causal=True,
        rotary=rotary(config, older | stated, width // heads, may_be_partial=True),
        biases=frozenset(in_attention | {"up", "down"}),
        dropout=dropout,
        attention_dropout=config.get("attention_dropout", 0.0),
    )
    names = {"embedding/tokens": "embed_in", "final_norm": "final_layer_norm"} | in_layers(
        "layers.{n}",
        query="attention.query_key_value",
        key="attention.query_key_value",
        value="attention.query_key_value",
        output="attention.dense",
        attention_norm="input_layernorm",
        up="mlp.dense_h_to_4h",
        down="mlp.dense_4h_to_h",
        mlp_norm="post_attention_layernorm",
    )
    embedding = Embedding(config["vocab_size"], width, dropout=dropout)
    body = Architecture(embedding, (layer,) * config["num_hidden_layers"], config["max_position_embeddings"], norm)
    layouts, renamed = (
        decoder_heads(config, False, "classifier", "embed_out"),
        ((r"^lm_head\.", "embed_out."),),
    )
    return Family(body, "gpt_neox", names, layouts, interleaved=heads, renamed=renamed)


def opt(config: Config) -> Family:
    require(config, "layer_norm_elementwise_affine", True)
    width, heads, length = config["hidden_size"], config["num_attention_heads"], config["max_position_embeddings"]
    norm, pre_norm = Norm(1e-5), config.get("do_layer_norm_before", True)
    layer = Layer(
        width=width,
        heads=heads,
        key_heads=heads,
        head_size=width // heads,
        mlp_width=config["ffn_dim"],
        activation=activation(config, "activation_function", "relu"),
        norm=norm,
        score_scale=(width // heads) ** -0.5,
        pre_norm=pre_norm,
        causal=True,
        dropout=config.get("dropout", 0.1),
        attention_dropout=config.get("attention_dropout", 0.0),
    )
    if not config.get("enable_bias", True):
        layer = replace(layer, biases=frozenset())
    names = in_layers(
        "decoder.layers.{n}",
        query="self_attn.q_proj",
        key="self_attn.k_proj",
        value="self_attn.v_proj",
        output="self_attn.out_proj",
        attention_norm="self_attn_layer_norm",
        up="fc1",
        down="fc2",
        mlp_norm="final_layer_norm",
    )
    names |= in_layers(
        "decoder", "embedding", tokens="embed_tokens", positions="embed_positions", projection="project_in"
    )
    names |= {"final_norm": "decoder.final_layer_norm", "narrowing/dense": "decoder.project_out"}
    table_width = config.get("word_embed_proj_dim") or width
    embedding = Embedding(config["vocab_size"], table_width, length + 2, position_offset=2)
    narrowing = None
    if table_width != width:
        embedding = replace(embedding, projection=width, projects_first=True)
        narrowing = Transform("narrowing", table_width, "linear", bias=False)
    final_norm = norm if pre_norm and not config.get("_remove_final_layer_norm") else None
    body = Architecture(embedding, (layer,) * config["num_hidden_layers"], length, final_norm)
    return Family(body, "model", names, decoder_heads(config, True, "classifier", transform=narrowing))
