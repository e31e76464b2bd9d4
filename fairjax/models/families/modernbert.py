"""ModernBERT: a pre-norm encoder with RoPE and alternating local attention."""

from fairjax.models.architecture import Architecture, Embedding, Head, Layer, Norm, Transform
from fairjax.models.families.base import Config, Family, HeadLayout, activation, in_layers, is_sliding, label_count
from fairjax.models.families.rotary import rotary

_NAMES = {
    "embedding/tokens": "embeddings.tok_embeddings",
    "embedding/norm": "embeddings.norm",
    "final_norm": "final_norm",
} | in_layers(
    "layers.{n}",
    query="attn.Wqkv",
    key="attn.Wqkv",
    value="attn.Wqkv",
    output="attn.Wo",
    attention_norm="attn_norm",
    gate="mlp.Wi",
    up="mlp.Wi",
    down="mlp.Wo",
    mlp_norm="mlp_norm",
)


def _layer(config: Config, index: int, norm: Norm) -> Layer:
    if config.get("layer_types"):
        local = is_sliding(config, index)
    else:
        local = index % config.get("global_attn_every_n_layers", 3) != 0
    theta = config.get("global_rope_theta", 160_000.0)
    if local:
        theta = config.get("local_rope_theta", 10_000.0) or theta
    stated = (config.get("rope_parameters") or {}).get("sliding_attention" if local else "full_attention") or {}
    stated = stated | (config.get("rope_scaling") or {})
    width, heads = config["hidden_size"], config["num_attention_heads"]
    biases = {"query", "key", "value", "output"} if config.get("attention_bias") else set()
    return Layer(
        width=width,
        heads=heads,
        key_heads=heads,
        head_size=width // heads,
        mlp_width=config["intermediate_size"],
        activation=activation(config, "hidden_activation", "gelu"),
        norm=norm,
        score_scale=(width // heads) ** -0.5,
        pre_norm=True,
        attention_norm=index > 0,
        gated=True,
        window=config.get("sliding_window", config.get("local_attention", 128) // 2) if local else None,
        rotary=rotary(config, {"rope_theta": theta} | stated, width // heads),
        biases=frozenset(biases | ({"gate", "up", "down"} if config.get("mlp_bias") else set())),
        dropout=config.get("mlp_dropout", 0.0),
        attention_dropout=config.get("attention_dropout", 0.0),
    )


def modernbert(config: Config) -> Family:
    width, vocabulary = config["hidden_size"], config["vocab_size"]
    norm = Norm(config.get("norm_eps", 1e-5), bias=config.get("norm_bias", False))
    body = Architecture(
        Embedding(vocabulary, width, norm=norm, dropout=config.get("embedding_dropout", 0.0)),
        tuple(_layer(config, index, norm) for index in range(config["num_hidden_layers"])),
        max_length=config["max_position_embeddings"],
        final_norm=norm,
    )
    act = activation(config, "classifier_activation", "gelu")
    transform = Transform("transform", width, act, norm, config.get("classifier_bias", False))
    shared = {"transform/dense": "head.dense", "transform/norm": "head.norm"}
    lm = Head("lm", vocabulary, transform, config.get("decoder_bias", True), config.get("tie_word_embeddings", True))
    averaged = config.get("classifier_pooling") == "mean"
    dropout = config.get("classifier_dropout", 0.0)
    tasks = (
        Head("sequence", label_count(config), transform, pooling="mean" if averaged else "first", dropout=dropout),
        Head("token", label_count(config), transform),
        Head("span", 2, transform, dropout=dropout),
        Head("choice", 1, transform, pooling="mean" if averaged else "first"),
    )
    heads = (
        HeadLayout(lm, shared | {"lm": "decoder"}, "decoder"),
        *(HeadLayout(head, shared | {head.name: "classifier"}) for head in tasks),
    )
    return Family(body, "model", _NAMES, heads)
