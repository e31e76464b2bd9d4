"""The `Model` class, and checks of what a model can do."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import jax
from jax.typing import ArrayLike
from jaxtyping import PRNGKeyArray

from fairjax.errors import InputError, Lacking, check_choice
from fairjax.kernels.matmul import Precision
from fairjax.models import padded, sites, steering, transformer
from fairjax.models.architecture import Architecture, Head, HeadName
from fairjax.models.families.base import Config, label_count
from fairjax.models.sentences import SentenceEncoder
from fairjax.models.sites import Interventions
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
    """The config of Self-Debias (Schick et al. 2021), which down-weights tokens that a biased prefix makes likelier."""

    prefixes: tuple[str, ...]
    decay: float
    floor: float


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model, from `fairjax.load`. It is immutable: `with_params` returns a copy with other weights.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> bert.with_params(bert.params).revision is None
        True
    """

    name: str
    revision: str | None  # the hub commit or the weights' hash; None once the model has changed
    params: Params = field(repr=False)
    architecture: Architecture = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    config: Config = field(repr=False)
    self_debias: SelfDebias | None = field(default=None, repr=False)
    inference_tokens: int | None = field(default=None, repr=False)  # overrides the automatic batch size
    sentence_encoder: SentenceEncoder | None = field(default=None, repr=False)
    # A multimodal checkpoint's tensors outside the text tower. They stay on the host, and are only saved.
    other_towers: dict[str, Any] = field(default_factory=dict, repr=False)
    # For a model that runs through transformers, its PyTorch module. Such a model has no `params`, and only a partial
    # `architecture`.
    pytorch: Any = field(default=None, repr=False)
    pytorch_reason: str = field(default="", repr=False)  # why it runs through transformers

    @functools.cached_property
    def prefixes(self) -> list[tuple[int, ...]]:
        """The token ids of each Self-Debias prefix. It is empty without Self-Debias."""
        texts = self.self_debias.prefixes if self.self_debias else ()
        return [tuple(self.tokenizer.backend.encode(text, add_special_tokens=False).ids) for text in texts]

    @property
    def causal(self) -> bool:
        """Whether the model generates from left to right, as a decoder or an encoder-decoder does."""
        return self.architecture.kind != "encoder"

    @property
    def labels(self) -> list[str]:
        """A classification head's labels, in the order of its outputs."""
        names = self.config.get("id2label") or {}
        return [names.get(str(index), f"LABEL_{index}") for index in range(label_count(self.config))]

    @property
    def sites(self) -> list[str]:
        """The name of every activation that `apply` can capture or replace, in the order of computation."""
        require_weights(self, "Capturing or replacing activations")
        return sites.names(self.architecture)

    def apply(
        self,
        params: Params,
        input_ids: ArrayLike,
        attention_mask: ArrayLike | None = None,
        *,
        token_type_ids: ArrayLike | None = None,
        decoder_input_ids: ArrayLike | None = None,
        decoder_attention_mask: ArrayLike | None = None,
        capture: Iterable[str] = (),
        intervene: Interventions | None = None,
        head: HeadName | None = None,
        precision: Precision = "float32",
        dropout_key: PRNGKeyArray | None = None,
    ) -> padded.ModelOutput:
        """Runs the forward pass. It is a pure function, so `jit`, `grad`, `vmap` and `scan` work on it.

        Args:
            params: `model.params`, or another tree of the same structure.
            input_ids: token ids, [batch, length]. One text, [length], gives outputs without a batch axis.
            attention_mask: 1 at real tokens and 0 at padding, which may be on either side. None: no padding.
            token_type_ids: for BERT and its kin, 1 in the second text of a pair.
            decoder_input_ids: the input of an encoder-decoder's decoder. None: `input_ids`, shifted right.
            decoder_attention_mask: the mask of `decoder_input_ids`.
            capture: the [sites](arrays.md#sites) whose activations to return, after any intervention.
            intervene: for some sites, a function from the activation to its replacement, of the same shape.
            head: "lm", "sequence", "token", "span" or "next_sentence". None: the model's first head.
            precision: "float32", which is exact on every device, or "bfloat16".
            dropout_key: a random key, which turns on dropout in the embeddings and the layers.

        Returns:
            The `logits`, [batch, length, outputs] or a classifier's [batch, classes]; the last `hidden` state; and
            the captured `activations` by name. Values at padding have no meaning.
        """
        require_weights(self, "`apply`")
        if self.self_debias:
            raise Lacking("Self-Debias reruns each input after its prefixes, so it has no single forward pass.")
        check_choice("precision", precision, get_args(Precision))
        architecture, replies = self.architecture, None
        batch = padded.to_batch(architecture, input_ids, attention_mask, token_type_ids)
        if decoder_input_ids is not None or decoder_attention_mask is not None:
            replies = padded.decoder_batch(architecture, batch, decoder_input_ids, decoder_attention_mask)
        output = padded.apply(
            architecture,
            require_head(self, head) if head else next(iter(architecture.heads), None),
            params,
            batch,
            replies,
            pad_id=self.config.get("pad_token_id"),
            capture=capture,
            intervene={} if intervene is None else intervene,
            precision=precision,
            dropout_key=dropout_key,
        )
        return jax.tree.map(lambda rows: rows[0], output) if padded.is_one_text(input_ids) else output

    def with_interventions(self, intervene: Interventions) -> "Model":
        """Returns a copy that applies these interventions in `apply`, and in every scorer, eval and generation.

        Each must [treat all tokens alike](arrays.md#a-steered-model). They run after any that are already attached.
        """
        require_weights(self, "Replacing activations")
        checked = sites.checked(self.architecture, intervene)
        if not checked:
            return self

        def activations(params: Params) -> sites.Activations:
            return transformer.forward(self.architecture, params, one_token, capture=checked).activations

        one_token = padded.to_batch(self.architecture, [0])
        shapes = {site: array.shape for site, array in jax.eval_shape(activations, self.params).items()}
        return replace(self, architecture=steering.attach(self.architecture, checked, shapes), revision=None)

    def with_params(self, params: Params) -> "Model":
        return replace(self, params=params, revision=None)


def require_head(model: Model, name: HeadName) -> Head:
    check_choice("head", name, get_args(HeadName))
    head = model.architecture.head(name)
    if head is None:
        present = [_HEAD_TITLES[h.name] for h in model.architecture.heads if h.name in _HEAD_TITLES]
        raise Lacking(
            f"{model.name} has no {_HEAD_TITLES.get(name, name)} head (it has: {', '.join(present) or 'none'})."
        )
    return head


def vocabulary_size(model: Model) -> int:
    """Returns the number of ids that have both a token and an embedding. Either table may be larger."""
    return min(int(model.tokenizer.backend.get_vocab_size()), model.architecture.embedding.vocabulary)


def not_finite(model: Model) -> InputError:
    """Returns the error for non-finite outputs. NaN loses every comparison, so it would look like a preference."""
    return InputError(f"{model.name} gives NaN or infinite outputs: its activations overflow, or it is damaged.")


def require_kind(model: Model, causal: bool, purpose: str) -> None:
    if model.causal != causal:
        kinds = "an encoder (masked) model", "a causal model"
        actual = "an encoder-decoder" if model.architecture.decoder else kinds[model.causal]
        raise Lacking(f"{purpose} needs {kinds[causal]}, but {model.name} is {actual}.")


def require_encoder(model: Model, purpose: str) -> None:
    """Raises unless the model is an encoder or an encoder-decoder that fairjax runs itself."""
    require_weights(model, purpose)
    if model.architecture.decoder is None:
        require_kind(model, causal=False, purpose=purpose)


def require_no_interventions(model: Model, purpose: str) -> None:
    if attached := model.architecture.interventions:
        raise InputError(
            f"{purpose} would lose the intervention at {attached[0][0]!r}, which is code and not a weight. Use the "
            "model without it, and call `with_interventions` on the result."
        )


def require_weights(model: Model, purpose: str) -> None:
    if model.pytorch is not None:
        needs = f"{purpose} needs fairjax's own transformer, but {model.name} runs through transformers."
        raise Lacking(f"{needs} {model.pytorch_reason}".rstrip())
