"""The text towers of vision-language models: Gemma 3 and Mistral 3.

The vision tower never runs. Its tensors are kept as they are, and saved with the model.
"""

from collections.abc import Callable
from dataclasses import replace

from fairjax.errors import Unsupported
from fairjax.models.families import llama
from fairjax.models.families.base import Config, Family, HeadLayout, is_class, require, text_config

_BODY, _HEAD = "language_model.model", "language_model.lm_head"
_MISTRAL_TOWERS = {"mistral": llama.llama, "ministral3": llama.ministral3}


def _text_tower(config: Config, describe: Callable[[Config], Family], vision_body: str = "") -> Family:
    """Names the tensors as the Hub's checkpoints do. Each version of transformers has other names in memory."""
    if config.get("architectures") and not is_class(config, "ForConditionalGeneration"):
        raise Unsupported(f"architectures={config['architectures']!r} is not supported")
    text = text_config(config)
    require(text, "is_causal", True)
    family = describe(text)
    # Only the outer config ties the head. Mistral's leaves that on by mistake, so a stored head overrides it.
    head = replace(family.heads[0].head, tied=bool(config.get("tie_word_embeddings", True)))
    layout = HeadLayout(head, {"lm": _HEAD}, "" if head.tied else _HEAD, is_tied_unless_stored=True)
    renamed = (
        (r"^(model\.)?(language_model\.)?lm_head\.", f"{_HEAD}."),
        (r"^(model\.)?language_model\.(model\.)*(?!lm_head|model\.)", f"{_BODY}."),
        (r"^(model\.)?vision_tower\.(vision_model\.)?", f"vision_tower.{vision_body}"),
        (r"^model\.multi_modal_projector\.", "multi_modal_projector."),
    )
    return replace(
        family,
        prefix=_BODY,
        module_prefix="model.language_model",
        heads=(layout,),
        renamed=renamed,
        other_towers=("vision_tower.", "multi_modal_projector."),
    )


def gemma3(config: Config) -> Family:
    require(text_config(config), "model_type", "gemma3_text")
    require(text_config(config), "final_logit_softcapping", None)  # transformers applies it in the text model only
    return _text_tower(config, llama.gemma3, vision_body="vision_model.")


def mistral3(config: Config) -> Family:
    text = text_config(config)
    if text["model_type"] not in _MISTRAL_TOWERS:
        raise Unsupported(f"text_config's model_type={text['model_type']!r} is not supported")
    require(text, "layer_types", None)  # transformers follows it in the text model only
    return _text_tower(config, _MISTRAL_TOWERS[text["model_type"]])
