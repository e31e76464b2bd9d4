"""DeBERTa-v2 and v3: BERT with disentangled attention."""

from dataclasses import replace

from fairjax.models.architecture import Architecture, Convolution, Disentangled, Norm, Transform
from fairjax.models.families.base import Config, Family, activation, in_layers, require
from fairjax.models.families.bert import BERT_NAMES, masked_head, post_norm_encoder, task_heads


def _disentangled(config: Config, terms: list[str], norm: Norm) -> Disentangled:
    farthest = config.get("max_relative_positions", -1)
    farthest = farthest if farthest > 0 else config["max_position_embeddings"]
    buckets = config.get("position_buckets", -1)
    return Disentangled(
        span=buckets if buckets > 0 else farthest,
        farthest=farthest if buckets > 0 else None,
        for_queries="c2p" in terms,
        for_keys="p2c" in terms,
        shares_projections=config.get("share_att_key", False),
        norm=norm if "layer_norm" in config.get("norm_rel_ebd", "none").lower() else None,
    )


def _deberta_body(config: Config) -> Architecture:
    require(config, "embedding_size", config["hidden_size"])
    require(config, "conv_groups", 1)
    body = post_norm_encoder({"layer_norm_eps": 1e-7} | config, types=0)
    terms = config.get("pos_att_type") or []
    terms = [term.strip() for term in terms.lower().split("|")] if isinstance(terms, str) else terms
    layer = body.layers[0]
    size = config.get("attention_head_size", layer.head_size)
    layer = replace(
        layer,
        head_size=size,
        score_scale=(size * (1 + len({"c2p", "p2c"}.intersection(terms)))) ** -0.5,
        distances=_disentangled(config, terms, layer.norm) if config.get("relative_attention") else None,
    )
    first = layer
    if taps := config.get("conv_kernel_size"):
        first = replace(layer, convolution=Convolution(taps, activation(config, "conv_act", "tanh")))
    embedding = body.embedding if config.get("position_biased_input", True) else replace(body.embedding, positions=0)
    return replace(body, embedding=embedding, layers=(first, *[layer] * (len(body.layers) - 1)), pooler=None)


def deberta(config: Config) -> Family:
    body = _deberta_body(config)
    names = BERT_NAMES | in_layers(
        "encoder.layer.{n}.attention.self",
        query="query_proj",
        key="key_proj",
        value="value_proj",
        distance_query="pos_query_proj",
        distance_key="pos_key_proj",
    )
    names |= in_layers("encoder.conv", "layer_0", convolution="conv", convolution_norm="LayerNorm")
    names |= {"distances/table": "encoder.rel_embeddings", "distances/norm": "encoder.LayerNorm"}
    # The published checkpoints contain tensors from pretraining, which transformers ignores.
    unused = ["mask_predictions", r".*word_embeddings\._weight"]
    if not body.embedding.positions:
        unused.append(".*position_embeddings")
    if config.get("legacy", True):
        lm = "cls.predictions"
        head = masked_head(
            config, body, (f"{lm}.transform.dense", f"{lm}.transform.LayerNorm", f"{lm}.decoder"), f"{lm}.bias"
        )
        unused.append("lm_predictions")
    else:
        lm = "lm_predictions.lm_head"
        head = masked_head(config | {"tie_word_embeddings": True}, body, (f"{lm}.dense", f"{lm}.LayerNorm", lm), None)
    pooler = Transform("sequence_transform", body.width, activation(config, "pooler_hidden_act", "gelu"))
    tasks = task_heads(config | {"classifier_dropout": config.get("cls_dropout")}, pooler, dense="pooler.dense")
    return Family(body, "deberta", names, (head, *tasks), unused="|".join(unused))
