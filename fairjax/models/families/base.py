"""The description of a model family, and helpers for reading its config.json."""

import re
from dataclasses import dataclass
from typing import Any

from fairjax.errors import InputError, Unsupported
from fairjax.models.architecture import Architecture, Head
from fairjax.models.layers import ACTIVATIONS

Config = dict[str, Any]  # the content of config.json

# The head that each suffix of a transformers class name declares.
PROMISED_HEADS = {
    "ForMaskedLM": "lm",
    "ForCausalLM": "lm",
    "ForConditionalGeneration": "lm",
    "LMHeadModel": "lm",
    "ForSequenceClassification": "sequence",
    "ForTokenClassification": "token",
    "ForQuestionAnswering": "span",
    "ForMultipleChoice": "choice",
    "ForNextSentencePrediction": "next_sentence",
}
# A multimodal config leaves out the fields of its text tower that have transformers' default values.
_TEXT_DEFAULTS: dict[str, Config] = {
    "gemma3": {"model_type": "gemma3_text", "vocab_size": 262_208, "max_position_embeddings": 131_072}
    | {"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8}
    | {"bos_token_id": 2, "eos_token_id": 1},
    "mistral3": {"model_type": "mistral", "vocab_size": 32_000, "max_position_embeddings": 131_072}
    | {"hidden_size": 4096, "intermediate_size": 14_336, "num_hidden_layers": 32, "num_attention_heads": 32}
    | {"num_key_value_heads": 8, "bos_token_id": 1, "eos_token_id": 2},
}


@dataclass(frozen=True)
class HeadLayout:
    head: Head
    names: dict[str, str]  # our module -> the checkpoint's, for the output and its transform
    marker: str | None = None  # the head is also loaded when a tensor's name starts with this
    shared_bias: str | None = None  # the second name under which transformers stores an LM head's bias
    row_bias: str | None = None  # BART's name for that bias, which it stores as a row, or not at all if it is zero
    is_tied_unless_stored: bool = False  # newer T5 configs do not say whether the head is tied


@dataclass(frozen=True)
class ExpertLayout:
    """Where a layer's experts are stored. On the Hub, each has its own tensors: `module.NUMBER.PROJECTION.weight`."""

    module: str
    projections: dict[str, str]  # our name -> the checkpoint's


@dataclass(frozen=True)
class Family:
    """A family's architecture, and one reversible table of tensor names for both loading and saving.

    `names` maps our modules to the checkpoint's, below `prefix`; `{n}` is a layer's number. Modules that
    map to one name are stacked in it along the outputs, in the table's order.
    """

    architecture: Architecture
    prefix: str
    names: dict[str, str]
    heads: tuple[HeadLayout, ...]
    transposed: bool = False  # the layers' weights are stored [inputs, outputs]
    convolutional: bool = False  # the layers' weights are stored [outputs, inputs, 1]
    interleaved: int = 1  # fused modules are interleaved in this many blocks: one per head in GPT-NeoX
    embedding_copies: tuple[str, ...] = ()  # other modules under which the token embeddings may be stored
    unused: str | None = None  # a pattern for stored tensors that transformers does not read either
    renamed: tuple[tuple[str, str], ...] = ()  # patterns for tensors' other names, with their replacements
    module_prefix: str | None = None  # the body's path in transformers' module, if it is not `prefix`
    experts: ExpertLayout | None = None
    other_towers: tuple[str, ...] = ()  # the prefixes of tensors that fairjax keeps for saving, and never runs

    def stored_name(self, name: str) -> str:
        """Returns the table's name for a tensor, which may have another in a state dict or in other files."""
        for pattern, replacement in self.renamed:
            name = re.sub(pattern, replacement, name)
        return name


def text_config(config: Config) -> Config:
    """Returns the config of a multimodal model's text tower, and any other config unchanged."""
    if config.get("model_type") not in _TEXT_DEFAULTS:
        return config
    ids = {key: value for key, value in config.items() if key.endswith("_token_id") and value is not None}
    text = _TEXT_DEFAULTS[config["model_type"]] | config["text_config"] | ids
    return {key: value for key, value in text.items() if key != "architectures"}


def with_text_fields(config: Config, **fields: Any) -> Config:
    """Sets fields of the language model, which a multimodal config holds in `text_config`."""
    if config.get("model_type") in _TEXT_DEFAULTS:
        return config | {"text_config": config["text_config"] | fields}
    return config | fields


def activation(config: Config, key: str, default: str) -> str:
    name = config.get(key, default)
    if name not in ACTIVATIONS:
        raise Unsupported(f"{key} is {name!r}; supported activations: {', '.join(ACTIVATIONS)}")
    return str(name)


def require(config: Config, key: str, value: Any) -> None:
    """Raises `Unsupported` for a variant that would load, but would compute something different."""
    if config.get(key) not in (None, value):
        raise Unsupported(f"{key}={config[key]!r} is not supported")


def is_sliding(config: Config, index: int) -> bool:
    """Returns whether `layer_types` gives this layer sliding-window attention."""
    if len(config["layer_types"]) < config["num_hidden_layers"]:
        raise InputError("layer_types has fewer entries than num_hidden_layers")
    if (kind := config["layer_types"][index]) not in ("full_attention", "sliding_attention"):
        raise Unsupported(f"layer_types holds {kind!r}, which is not supported")
    return bool(kind == "sliding_attention")


def label_count(config: Config) -> int:
    return len(config["id2label"]) if config.get("id2label") else int(config.get("num_labels", 2))


def untied(config: Config) -> Config:
    """Returns the config with an untied output head.

    In T5 that key also controlled the head's input scale, which is kept.
    """
    is_scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    kept = {"scale_decoder_outputs": is_scaled} if config["model_type"] == "t5" else {}
    return with_text_fields(config, tie_word_embeddings=False) | kept | {"tie_word_embeddings": False}


def is_class(config: Config, *endings: str) -> bool:
    return any(name.endswith(endings) for name in config.get("architectures") or ())


def in_layers(theirs: str, below: str = "layer_{n}", **modules: str) -> dict[str, str]:
    return {f"{below}/{ours}": f"{theirs}.{name}" for ours, name in modules.items()}
