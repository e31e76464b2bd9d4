"""What a model family has to say about itself."""

from dataclasses import dataclass
from typing import Any

from fairjax.errors import InputError
from fairjax.models.architecture import Architecture, Head
from fairjax.models.layers import ACTIVATIONS

Config = dict[str, Any]  # the content of config.json

# The endings of transformers' class names that promise a head.
PROMISED_HEADS = {
    "ForMaskedLM": "lm",
    "ForCausalLM": "lm",
    "LMHeadModel": "lm",
    "ForSequenceClassification": "sequence",
    "ForTokenClassification": "token",
    "ForQuestionAnswering": "span",
    "ForNextSentencePrediction": "next_sentence",
}


@dataclass(frozen=True)
class HeadLayout:
    head: Head
    names: dict[str, str]  # our module -> the checkpoint's, for the output and its transform
    marker: str | None = None  # the head is also loaded when a tensor's name starts with this
    shared_bias: str | None = None  # the second name under which transformers stores an LM head's bias


@dataclass(frozen=True)
class Family:
    """One reversible table serves loading and saving.

    `names` maps our modules to the checkpoint's, below `prefix`; `{n}` is a layer's number. Modules that
    map to one name are stacked in it along the outputs, in the table's order.
    """

    architecture: Architecture
    prefix: str
    names: dict[str, str]
    heads: tuple[HeadLayout, ...]
    transposed: bool = False  # the layers' weights are stored [inputs, outputs]
    convolutional: bool = False  # the layers' weights are stored [outputs, inputs, 1]


def activation(config: Config, key: str, default: str) -> str:
    name = config.get(key, default)
    if name not in ACTIVATIONS:
        raise InputError(f"{key} is {name!r}; supported activations: {', '.join(ACTIVATIONS)}")
    return str(name)


def require(config: Config, key: str, value: Any) -> None:
    """Refuses a variant that would load but compute something else."""
    if config.get(key) not in (None, value):
        raise InputError(f"{key}={config[key]!r} is not supported")


def is_sliding(config: Config, index: int) -> bool:
    """By `layer_types`."""
    if len(config["layer_types"]) < config["num_hidden_layers"]:
        raise InputError("layer_types has fewer entries than num_hidden_layers")
    if (kind := config["layer_types"][index]) not in ("full_attention", "sliding_attention"):
        raise InputError(f"layer_types holds {kind!r}, which is not supported")
    return bool(kind == "sliding_attention")


def label_count(config: Config) -> int:
    return len(config["id2label"]) if config.get("id2label") else int(config.get("num_labels", 2))


def in_layers(theirs: str, **modules: str) -> dict[str, str]:
    return {f"layer_{{n}}/{ours}": f"{theirs}.{name}" for ours, name in modules.items()}
