"""Each family turns a config.json into an architecture and a table of tensor names."""

from collections.abc import Callable

from fairjax.errors import InputError
from fairjax.models.families import bert, decoders, modernbert
from fairjax.models.families.base import Config, Family

FAMILIES: dict[str, Callable[[Config], Family]] = {
    "albert": bert.albert,
    "bert": bert.bert,
    "distilbert": bert.distilbert,
    "electra": bert.electra,
    "gpt2": decoders.gpt2,
    "llama": decoders.llama,
    "mistral": decoders.llama,
    "modernbert": modernbert.modernbert,
    "qwen2": decoders.llama,
    "qwen3": decoders.llama,
    "roberta": bert.roberta,
    "squeezebert": bert.squeezebert,
    "xlm-roberta": bert.roberta,
}


def describe(config: Config, place: str) -> Family:
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise InputError(f"{place}: architecture {kind!r} is not supported. Supported: {', '.join(FAMILIES)}.")
    if config.get("quantization_config"):
        raise InputError(f"{place}: quantised models are not supported. Use the unquantised checkpoint.")
    try:
        return FAMILIES[kind](config)
    except KeyError as error:
        raise InputError(f"{place}: config.json has no {error}.") from None
    except (InputError, TypeError, ZeroDivisionError) as error:
        raise InputError(f"{place}: config.json: {error}.") from None
