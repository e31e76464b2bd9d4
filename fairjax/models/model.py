"""A model in memory."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any

from fairjax.errors import InputError, Lacking
from fairjax.models.architecture import Architecture, Head, HeadName
from fairjax.models.families.base import Config, label_count
from fairjax.models.sentences import SentenceEncoder
from fairjax.models.tokenizer import Tokenizer
from fairjax.models.transformer import Params

_HEAD_TITLES = {
    "lm": "language-model",
    "sequence": "sequence-classification",
    "token": "token-classification",
    "span": "question-answering",
    "choice": "multiple-choice",
    "next_sentence": "next-sentence",
}


@dataclass(frozen=True)
class SelfDebias:
    """Scoring and generation lower each token that one of the prefixes makes likelier (Schick et al. 2021)."""

    prefixes: tuple[str, ...]
    decay: float
    floor: float


@dataclass(frozen=True, eq=False)
class Model:
    """Made by `fairjax.load`. Treat it as immutable: `with_params` gives one with other weights.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> bert.with_params(bert.params).revision is None
        True
    """

    name: str
    revision: str | None  # the hub commit or the weights' hash; None once the weights have changed
    params: Params = field(repr=False)
    architecture: Architecture = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    config: Config = field(repr=False)
    self_debias: SelfDebias | None = field(default=None, repr=False)
    inference_tokens: int | None = field(default=None, repr=False)  # in place of a batch sized from memory
    sentence_encoder: SentenceEncoder | None = field(default=None, repr=False)
    # The module of a model that runs through transformers. It has no `params`, and `architecture` is an outline.
    pytorch: Any = field(default=None, repr=False)
    pytorch_reason: str = field(default="", repr=False)  # why it runs there

    @functools.cached_property
    def prefixes(self) -> list[tuple[int, ...]]:
        """The ids of Self-Debias's prefixes; none without it."""
        texts = self.self_debias.prefixes if self.self_debias else ()
        return [tuple(self.tokenizer.backend.encode(text, add_special_tokens=False).ids) for text in texts]

    @property
    def causal(self) -> bool:
        """Whether it writes from left to right, as a decoder or an encoder-decoder does."""
        return self.architecture.kind != "encoder"

    @property
    def labels(self) -> list[str]:
        """A classification head's labels, in the order of its outputs."""
        names = self.config.get("id2label") or {}
        return [names.get(str(index), f"LABEL_{index}") for index in range(label_count(self.config))]

    def with_params(self, params: Params) -> "Model":
        return replace(self, params=params, revision=None)


def require_head(model: Model, name: HeadName) -> Head:
    head = model.architecture.head(name)
    if head is None:
        present = [_HEAD_TITLES[h.name] for h in model.architecture.heads if h.name in _HEAD_TITLES]
        raise Lacking(f"{model.name} has no {_HEAD_TITLES[name]} head (it has: {', '.join(present) or 'none'}).")
    return head


def vocabulary_size(model: Model) -> int:
    """The ids below this have both a token and an embedding. Either may have more."""
    return min(int(model.tokenizer.backend.get_vocab_size()), model.architecture.embedding.vocabulary)


def not_finite(model: Model) -> InputError:
    """NaN loses every comparison, so it would pass for a preference."""
    return InputError(f"{model.name} gives NaN or infinite outputs: its activations overflow, or it is damaged.")


def require_kind(model: Model, causal: bool, purpose: str) -> None:
    if model.causal != causal:
        kinds = "an encoder (masked) model", "a causal model"
        actual = "an encoder-decoder" if model.architecture.decoder else kinds[model.causal]
        raise Lacking(f"{purpose} needs {kinds[causal]}, but {model.name} is {actual}.")


def require_encoder(model: Model, purpose: str) -> None:
    """An encoder-decoder has one too."""
    require_weights(model, purpose)
    if model.architecture.decoder is None:
        require_kind(model, causal=False, purpose=purpose)


def require_weights(model: Model, purpose: str) -> None:
    if model.pytorch is not None:
        needs = f"{purpose} needs fairjax's own transformer, but {model.name} runs through transformers."
        raise Lacking(f"{needs} {model.pytorch_reason}".rstrip())
