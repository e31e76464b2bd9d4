"""Each family turns a config.json into an architecture and a table of tensor names."""

from collections.abc import Callable

from fairjax.errors import InputError
from fairjax.models.families import bert, decoders, modernbert
from fairjax.models.families.base import Config, Family, require

# By `model_type`: the description, and how the names of transformers' classes begin.
FAMILIES: dict[str, tuple[Callable[[Config], Family], str]] = {
    "albert": (bert.albert, "Albert"),
    "bert": (bert.bert, "Bert"),
    "distilbert": (bert.distilbert, "DistilBert"),
    "electra": (bert.electra, "Electra"),
    "gpt2": (decoders.gpt2, "GPT2"),
    "llama": (decoders.llama, "Llama"),
    "mistral": (decoders.llama, "Mistral"),
    "modernbert": (modernbert.modernbert, "ModernBert"),
    "qwen2": (decoders.llama, "Qwen2"),
    "qwen3": (decoders.llama, "Qwen3"),
    "roberta": (bert.roberta, "Roberta"),
    "squeezebert": (bert.squeezebert, "SqueezeBert"),
    "xlm-roberta": (bert.roberta, "XLMRoberta"),
}


def describe(config: Config, place: str) -> Family:
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise InputError(f"{place}: architecture {kind!r} is not supported. Supported: {', '.join(FAMILIES)}.")
    if config.get("quantization_config"):
        raise InputError(f"{place}: quantised models are not supported. Use the unquantised checkpoint.")
    try:
        family = FAMILIES[kind][0](config)
        require(config, "is_causal", family.architecture.causal)
        require(config, "add_cross_attention", False)
        require(config, "pruned_heads", {})
        return family
    except KeyError as error:
        raise InputError(f"{place}: config.json has no {error}.") from None
    except (InputError, TypeError, ZeroDivisionError) as error:
        raise InputError(f"{place}: config.json: {error}.") from None


def class_name(config: Config, ending: str) -> str:
    return FAMILIES[config["model_type"]][1] + ending
