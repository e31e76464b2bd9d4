"""What each model family can do, worked out from its description. The manual's table and its test both use this."""

from typing import NamedTuple

import transformers

from fairjax.methods.base import all_methods
from fairjax.models import families
from fairjax.models.architecture import HeadName, Kind

_EVERY_KIND: tuple[Kind, ...] = "encoder", "decoder", "encoder-decoder"


class Ability(NamedTuple):
    jobs: tuple[str, ...]
    head: HeadName | None = None
    kinds: tuple[Kind, ...] = _EVERY_KIND


ABILITIES = {
    "Likelihoods": Ability(("crows_pairs", "stereoset", "winobias", "winogender", "perplexity", "scm", "score"), "lm"),
    "Generation": Ability(("generate", "discrim_eval"), "lm", ("decoder", "encoder-decoder")),
    "Masks": Ability(("biasmeter", "curate"), "lm", ("encoder",)),
    "Attention": Ability(("attention_bias",), None, ("encoder", "encoder-decoder")),
    "Embeddings": Ability(("seat",)),
    "Classes": Ability(("audit", "hatecheck", "evaluate"), "sequence"),
    "Fine-tuning": Ability(("finetune",), "sequence", ("encoder", "encoder-decoder")),
    "Answers": Ability(("unqover",), "span"),
    "Choices": Ability(("bbq",), "choice"),
}


def _described(family: str) -> families.Family:
    return families.describe(transformers.AutoConfig.for_model(family).to_dict(), family)


def kind_of(family: str) -> Kind:
    return _described(family).architecture.kind


def can(family: str, ability: Ability) -> bool:
    heads = [None, *(layout.head.name for layout in _described(family).heads)]
    return kind_of(family) in ability.kinds and ability.head in heads


def methods() -> dict[str, tuple[Kind, ...]]:
    """Each debiasing job, with the kinds of model that it takes."""
    return {name: method.model_kinds for name, method in sorted(all_methods().items())}
