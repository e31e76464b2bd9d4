"""BERT, and the post-norm encoders that differ from it mainly in their tensor names."""

from dataclasses import replace

from fairjax.models.architecture import Architecture, Embedding, Head, Layer, Norm, RelativePositionBias, Transform
from fairjax.models.families.base import (
    Config,
    Family,
    HeadLayout,
    activation,
    in_layers,
    is_class,
    label_count,
    require,
)

_EMBEDDING_NAMES = {
    "embedding/tokens": "embeddings.word_embeddings",
    "embedding/positions": "embeddings.position_embeddings",
    "embedding/types": "embeddings.token_type_embeddings",
    "embedding/norm": "embeddings.LayerNorm",
    "pooler/dense": "pooler.dense",
}
BERT_NAMES = _EMBEDDING_NAMES | in_layers(
    "encoder.layer.{n}",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    output="attention.output.dense",
    attention_norm="attention.output.LayerNorm",
    up="intermediate.dense",
    down="output.dense",
    mlp_norm="output.LayerNorm",
)


def post_norm_encoder(config: Config, types: int = 2, position_offset: int = 0) -> Architecture:
    require(config, "position_embedding_type", "absolute")
    require(config, "is_decoder", False)
    width, heads = config["hidden_size"], config["num_attention_heads"]
    norm, dropout = Norm(config.get("layer_norm_eps", 1e-12)), config.get("hidden_dropout_prob", 0.1)
    layer = Layer(
        width=width,
        heads=heads,
        key_heads=heads,
        head_size=width // heads,
        mlp_width=config["intermediate_size"],
        activation=activation(config, "hidden_act", "gelu"),
        norm=norm,
        score_scale=(width // heads) ** -0.5,
        dropout=dropout,
        attention_dropout=config.get("attention_probs_dropout_prob", 0.1),
    )
    table_width = config.get("embedding_size") or width
    embedding = Embedding(
        vocabulary=config["vocab_size"],
        width=table_width,
        positions=config["max_position_embeddings"],
        position_offset=position_offset,
        types=config.get("type_vocab_size", types),
        norm=norm,
        projection=None if table_width == width else width,
        dropout=dropout,
    )
    return Architecture(
        embedding,
        (layer,) * config["num_hidden_layers"],
        max_length=embedding.positions - position_offset,
        pooler=Transform("pooler", width, "tanh"),
    )


def masked_head(
    config: Config, body: Architecture, names: tuple[str, str, str], bias: str | None, act: str | None = None
) -> HeadLayout:
    dense, norm, output = names
    layer = body.layers[0]
    transform = Transform("lm_transform", body.embedding.width, act or layer.activation, layer.norm)
    head = Head("lm", body.embedding.vocabulary, transform, tied=config.get("tie_word_embeddings", True))
    return HeadLayout(head, {"lm_transform/dense": dense, "lm_transform/norm": norm, "lm": output}, dense, bias)


def _choice_head(transform: Transform | None, dense: str | None = None) -> HeadLayout:
    names = {f"{transform.name}/dense": dense} if transform and dense else {}
    return HeadLayout(Head("choice", 1, transform, pooling="first"), names | {"choice": "classifier"})


def task_heads(
    config: Config, transform: Transform | None, choice: HeadLayout | None = None, **names: str
) -> tuple[HeadLayout, ...]:
    labels, dropout = label_count(config), config.get("classifier_dropout")
    dropout = config.get("hidden_dropout_prob", 0.1) if dropout is None else dropout
    table = {"sequence": names.get("output", "classifier")}
    if "dense" in names:
        table["sequence_transform/dense"] = names["dense"]
    return (
        HeadLayout(Head("sequence", labels, transform, pooling="first", dropout=dropout), table),
        HeadLayout(Head("token", labels), {"token": "classifier"}),
        HeadLayout(Head("span", 2, dropout=config.get("qa_dropout", 0.0)), {"span": "qa_outputs"}),
        choice or _choice_head(transform, names.get("dense")),
    )


def _two_layer_task_heads(config: Config, act: str, choice: HeadLayout) -> tuple[HeadLayout, ...]:
    transform = Transform("sequence_transform", config["hidden_size"], act)
    return task_heads(config, transform, choice, dense="classifier.dense", output="classifier.out_proj")


def bert(config: Config) -> Family:
    body = post_norm_encoder(config)
    lm = "cls.predictions"
    lm_names = f"{lm}.transform.dense", f"{lm}.transform.LayerNorm", f"{lm}.decoder"
    next_sentence = Head("next_sentence", 2, body.pooler, pooling="first")
    heads = (
        masked_head(config, body, lm_names, f"{lm}.bias"),
        HeadLayout(next_sentence, {"next_sentence": "cls.seq_relationship"}, "cls.seq_relationship"),
        *task_heads(config, body.pooler),
    )
    return Family(body, "bert", BERT_NAMES, heads)


def roberta(config: Config) -> Family:
    body = post_norm_encoder(config, position_offset=config.get("pad_token_id", 1) + 1)
    names = "lm_head.dense", "lm_head.layer_norm", "lm_head.decoder"
    tasks = _two_layer_task_heads(config, "tanh", _choice_head(body.pooler))
    return Family(body, "roberta", BERT_NAMES, (masked_head(config, body, names, "lm_head.bias", "gelu"), *tasks))


def mpnet(config: Config) -> Family:
    require(config, "relative_attention_num_buckets", 32)  # transformers uses 32, whatever this says
    family = roberta(config | {"type_vocab_size": 0, "pad_token_id": 1})
    layers = tuple(replace(layer, distances=RelativePositionBias(32, 128)) for layer in family.architecture.layers)
    names = BERT_NAMES | in_layers(
        "encoder.layer.{n}.attention",
        query="attn.q",
        key="attn.k",
        value="attn.v",
        output="attn.o",
        attention_norm="LayerNorm",
    )
    names["distances/table"] = "encoder.relative_attention_bias"
    return Family(replace(family.architecture, layers=layers), "mpnet", names, family.heads)


def electra(config: Config) -> Family:
    body = replace(post_norm_encoder(config), pooler=None)
    names = "generator_predictions.dense", "generator_predictions.LayerNorm", "generator_lm_head"
    theirs = "discriminator_predictions"
    discriminator = HeadLayout(
        Head("discriminator", 1, Transform("discriminator_transform", body.width, body.layers[0].activation)),
        {"discriminator_transform/dense": f"{theirs}.dense", "discriminator": f"{theirs}.dense_prediction"},
        theirs,
    )
    summary = Transform("choice_transform", body.width, "gelu")
    if is_class(config, "ForMultipleChoice"):
        for key, usual in (("summary_type", "first"), ("summary_use_proj", True), ("summary_activation", "gelu")):
            require(config, key, usual)
    tasks = _two_layer_task_heads(config, "gelu", _choice_head(summary, "sequence_summary.summary"))
    heads = masked_head(config, body, names, None, "gelu"), discriminator, *tasks
    return Family(body, "electra", BERT_NAMES | {"embedding/projection": "embeddings_project"}, heads)


def distilbert(config: Config) -> Family:
    config = config | {
        "hidden_size": config["dim"],
        "num_attention_heads": config["n_heads"],
        "num_hidden_layers": config["n_layers"],
        "intermediate_size": config["hidden_dim"],
        "hidden_act": config.get("activation", "gelu"),
        "hidden_dropout_prob": config.get("dropout", 0.1),
        "attention_probs_dropout_prob": config.get("attention_dropout", 0.1),
        "classifier_dropout": config.get("seq_classif_dropout", 0.2),
        "qa_dropout": config.get("qa_dropout", 0.1),
        "layer_norm_eps": 1e-12,
        "type_vocab_size": 0,
    }
    body = replace(post_norm_encoder(config), pooler=None)
    names = _EMBEDDING_NAMES | in_layers(
        "transformer.layer.{n}",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        output="attention.out_lin",
        attention_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        mlp_norm="output_layer_norm",
    )
    heads = (
        masked_head(config, body, ("vocab_transform", "vocab_layer_norm", "vocab_projector"), None),
        *task_heads(config, Transform("sequence_transform", body.width, "relu"), dense="pre_classifier"),
    )
    return Family(body, "distilbert", names, heads)


def albert(config: Config) -> Family:
    require(config, "inner_group_num", 1)
    usual: Config = {
        "hidden_act": "gelu_new",
        "embedding_size": 128,
        "hidden_dropout_prob": 0,
        "attention_probs_dropout_prob": 0,
    }
    config = usual | config | {"classifier_dropout": config.get("classifier_dropout_prob", 0.1)}
    body = post_norm_encoder(config)
    depth, groups = len(body.layers), config.get("num_hidden_groups", 1)
    body = replace(
        body,
        embedding=replace(body.embedding, projection=body.width),
        shared_layers=tuple(int(index / (depth / groups)) for index in range(depth)),
    )
    names = _EMBEDDING_NAMES | in_layers(
        "encoder.albert_layer_groups.{n}.albert_layers.0",
        query="attention.query",
        key="attention.key",
        value="attention.value",
        output="attention.dense",
        attention_norm="attention.LayerNorm",
        up="ffn",
        down="ffn_output",
        mlp_norm="full_layer_layer_norm",
    )
    names |= {"embedding/projection": "encoder.embedding_hidden_mapping_in", "pooler/dense": "pooler"}
    lm_names = "predictions.dense", "predictions.LayerNorm", "predictions.decoder"
    order = Head("sentence_order", 2, body.pooler, pooling="first")
    heads = (
        masked_head(config, body, lm_names, "predictions.bias"),
        HeadLayout(order, {"sentence_order": "sop_classifier.classifier"}, "sop_classifier"),
        *task_heads(config, body.pooler),
    )
    return Family(body, "albert", names, heads)


def squeezebert(config: Config) -> Family:
    family = bert(config)
    groups = (
        ("query", config.get("q_groups", 4)),
        ("key", config.get("k_groups", 4)),
        ("value", config.get("v_groups", 4)),
        ("output", config.get("post_attention_groups", 1)),
        ("up", config.get("intermediate_groups", 4)),
        ("down", config.get("output_groups", 4)),
    )
    # transformers builds these layers' norms without the config's epsilon.
    layers = tuple(replace(layer, groups=groups, norm=Norm(1e-12)) for layer in family.architecture.layers)
    names = _EMBEDDING_NAMES | in_layers(
        "encoder.layers.{n}",
        query="attention.query",
        key="attention.key",
        value="attention.value",
        output="post_attention.conv1d",
        attention_norm="post_attention.layernorm",
        up="intermediate.conv1d",
        down="output.conv1d",
        mlp_norm="output.layernorm",
    )
    body = replace(family.architecture, layers=layers)
    return Family(body, "transformer", names, family.heads, convolutional=True)
