"""T5 and BART."""

from dataclasses import replace

from fairjax.errors import Unsupported
from fairjax.models.architecture import Architecture, Embedding, Head, Layer, Norm, RelativePositionBias, Transform
from fairjax.models.families.base import Config, Family, HeadLayout, activation, in_layers, is_class, label_count

_T5_LENGTH = 4096  # it has no table of positions, and so no limit of its own
_COPIES = "encoder.embed_tokens", "decoder.embed_tokens"


def _task_heads(config: Config) -> tuple[HeadLayout, ...]:
    transform = Transform("sequence_transform", config["d_model"], "tanh")
    dropout = config.get("classifier_dropout", 0.0)
    sequence = Head("sequence", label_count(config), transform, pooling="last", dropout=dropout)
    names = {"sequence_transform/dense": "classification_head.dense", "sequence": "classification_head.out_proj"}
    return HeadLayout(sequence, names), HeadLayout(Head("span", 2), {"span": "qa_outputs"})


def _t5_names(gated: bool) -> dict[str, str]:
    names = {"embedding/tokens": "shared"}
    for stack, ours, mlp in (("encoder", "", 1), ("decoder", "decoder/", 2)):
        names[f"{ours}final_norm"] = f"{stack}.final_layer_norm"
        names[f"{ours}distances/table"] = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
        names |= in_layers(
            f"{stack}.block.{{n}}.layer",
            f"{ours}layer_{{n}}",
            query="0.SelfAttention.q",
            key="0.SelfAttention.k",
            value="0.SelfAttention.v",
            output="0.SelfAttention.o",
            attention_norm="0.layer_norm",
            cross_query="1.EncDecAttention.q",
            cross_output="1.EncDecAttention.o",
            cross_norm="1.layer_norm",
            gate=f"{mlp}.DenseReluDense.wi_0",
            up=f"{mlp}.DenseReluDense.{'wi_1' if gated else 'wi'}",
            down=f"{mlp}.DenseReluDense.wo",
            mlp_norm=f"{mlp}.layer_norm",
        )
    return names | in_layers("decoder.block.{n}.layer.1.EncDecAttention", "decoder/source_{n}", key="k", value="v")


def t5(config: Config) -> Family:
    width, vocabulary, kind = config["d_model"], config["vocab_size"], config.get("feed_forward_proj", "relu")
    norm, dropout = (
        Norm(config.get("layer_norm_epsilon", 1e-6), centred=False, bias=False),
        config.get("dropout_rate", 0.1),
    )
    distances = RelativePositionBias(
        config.get("relative_attention_num_buckets", 32), config.get("relative_attention_max_distance", 128)
    )
    layer = Layer(
        width=width,
        heads=config["num_heads"],
        key_heads=config["num_heads"],
        head_size=config["d_kv"],
        mlp_width=config["d_ff"],
        activation=activation(config, "dense_act_fn", "gelu_new" if kind == "gated-gelu" else kind.split("-")[-1]),
        norm=norm,
        score_scale=1.0,
        pre_norm=True,
        gated=kind.startswith("gated"),
        distances=distances,
        biases=frozenset(),
        dropout=dropout,
        attention_dropout=dropout,
    )
    body = Architecture(
        Embedding(vocabulary, width, dropout=dropout), (layer,) * config["num_layers"], _T5_LENGTH, norm
    )
    prefix = "transformer" if is_class(config, "Classification") else ""
    heads: tuple[HeadLayout, ...] = (HeadLayout(Head("token", label_count(config)), {"token": "classifier"}),)
    if not is_class(config, "EncoderModel", "ForTokenClassification"):
        depth = config.get("num_decoder_layers") or config["num_layers"]
        layers = (replace(layer, causal=True, cross_attention=True),) * depth
        body = replace(body, decoder=replace(body, layers=layers, start_id=config.get("decoder_start_token_id") or 0))
        is_scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
        tied = config.get("tie_word_embeddings", True)
        lm = Head("lm", vocabulary, bias=False, tied=tied, input_scale=width**-0.5 if is_scaled else 1.0)
        heads = (
            HeadLayout(lm, {"lm": "lm_head"}, "" if tied else "lm_head", is_tied_unless_stored=True),
            *_task_heads(config),
        )
    unused = ".*EncDecAttention.relative_attention_bias"
    return Family(body, prefix, _t5_names(layer.gated), heads, embedding_copies=_COPIES, unused=unused)


def _bart_stack(config: Config, stack: str) -> Architecture:
    width, heads, length = config["d_model"], config[f"{stack}_attention_heads"], config["max_position_embeddings"]
    norm, dropout = Norm(1e-5), config.get("dropout", 0.1)
    layer = Layer(
        width=width,
        heads=heads,
        key_heads=heads,
        head_size=width // heads,
        mlp_width=config[f"{stack}_ffn_dim"],
        activation=activation(config, "activation_function", "gelu"),
        norm=norm,
        score_scale=(width // heads) ** -0.5,
        causal=stack == "decoder",
        cross_attention=stack == "decoder",
        dropout=dropout,
        attention_dropout=config.get("attention_dropout", 0.0),
    )
    scale = width**0.5 if config.get("scale_embedding") else 1.0
    embedding = Embedding(config["vocab_size"], width, length + 2, 2, norm=norm, scale=scale, dropout=dropout)
    layers = (layer,) * config[f"{stack}_layers"]
    return Architecture(embedding, layers, length, start_id=config.get("decoder_start_token_id", 2))


def bart(config: Config) -> Family:
    if is_class(config, "ForCausalLM"):
        raise Unsupported("BART's decoder alone is not supported")
    names = {"embedding/tokens": "shared"}
    for stack, ours in (("encoder", ""), ("decoder", "decoder/")):
        names |= in_layers(stack, f"{ours}embedding", positions="embed_positions", norm="layernorm_embedding")
        names |= in_layers(
            f"{stack}.layers.{{n}}",
            f"{ours}layer_{{n}}",
            query="self_attn.q_proj",
            key="self_attn.k_proj",
            value="self_attn.v_proj",
            output="self_attn.out_proj",
            attention_norm="self_attn_layer_norm",
            cross_query="encoder_attn.q_proj",
            cross_output="encoder_attn.out_proj",
            cross_norm="encoder_attn_layer_norm",
            up="fc1",
            down="fc2",
            mlp_norm="final_layer_norm",
        )
    names |= in_layers("decoder.layers.{n}.encoder_attn", "decoder/source_{n}", key="k_proj", value="v_proj")
    body = replace(_bart_stack(config, "encoder"), decoder=_bart_stack(config, "decoder"))
    tied = config.get("tie_word_embeddings", True)
    lm = Head("lm", config["vocab_size"], tied=tied)
    heads = (
        HeadLayout(lm, {"lm": "lm_head"}, "" if tied else "lm_head", row_bias="final_logits_bias"),
        *_task_heads({"num_labels": 3} | config),
    )
    return Family(body, "model", names, heads, embedding_copies=_COPIES, unused=r".*coder\.version")
