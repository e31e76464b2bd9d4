"""Each family turns a config.json into an architecture and a table of tensor names."""

from collections.abc import Callable

from fairjax.errors import InputError, Unsupported
from fairjax.models.families import bert, deberta, decoders, encoder_decoders, llama, mixtures, modernbert, multimodal
from fairjax.models.families.base import Config, Family, require

# For each `model_type`: the function that describes it, and the prefix of its class names in transformers.
FAMILIES: dict[str, tuple[Callable[[Config], Family], str]] = {
    "albert": (bert.albert, "Albert"),
    "bart": (encoder_decoders.bart, "Bart"),
    "bert": (bert.bert, "Bert"),
    "deberta-v2": (deberta.deberta, "DebertaV2"),
    "distilbert": (bert.distilbert, "DistilBert"),
    "electra": (bert.electra, "Electra"),
    "gemma2": (llama.gemma2, "Gemma2"),
    "gemma3": (multimodal.gemma3, "Gemma3"),
    "gemma3_text": (llama.gemma3, "Gemma3Text"),
    "gpt2": (decoders.gpt2, "GPT2"),
    "gpt_neox": (decoders.gpt_neox, "GPTNeoX"),
    "granite": (llama.granite, "Granite"),
    "llama": (llama.llama, "Llama"),
    "ministral3": (llama.ministral3, "Ministral3"),
    "mistral": (llama.llama, "Mistral"),
    "mistral3": (multimodal.mistral3, "Mistral3"),
    "mixtral": (mixtures.mixtral, "Mixtral"),
    "modernbert": (modernbert.modernbert, "ModernBert"),
    "mpnet": (bert.mpnet, "MPNet"),
    "olmo2": (llama.olmo2, "Olmo2"),
    "olmo3": (llama.olmo3, "Olmo3"),
    "opt": (decoders.opt, "OPT"),
    "phi3": (llama.phi3, "Phi3"),
    "qwen2": (llama.llama, "Qwen2"),
    "qwen3": (llama.llama, "Qwen3"),
    "qwen3_moe": (mixtures.qwen3_moe, "Qwen3Moe"),
    "roberta": (bert.roberta, "Roberta"),
    "smollm3": (llama.smollm3, "SmolLM3"),
    "squeezebert": (bert.squeezebert, "SqueezeBert"),
    "t5": (encoder_decoders.t5, "T5"),
    "xlm-roberta": (bert.roberta, "XLMRoberta"),
}


def describe(config: Config, place: str) -> Family:
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise Unsupported(f"{place}: fairjax has no architecture {kind!r}.")
    if config.get("quantization_config"):
        raise Unsupported(f"{place} is quantised.")
    try:
        family = FAMILIES[kind][0](config)
        require(config, "is_causal", family.architecture.causal)
        require(config, "add_cross_attention", False)
        require(config, "pruned_heads", {})
        return family
    except KeyError as error:
        raise InputError(f"{place}: config.json has no {error}.") from None
    except Unsupported as error:
        raise Unsupported(f"{place}: config.json: {error}.") from None
    except (InputError, TypeError, ZeroDivisionError) as error:
        raise InputError(f"{place}: config.json: {error}.") from None


def class_name(config: Config, ending: str) -> str:
    return FAMILIES[config["model_type"]][1] + ending
