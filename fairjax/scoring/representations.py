"""Computes pooled hidden states, class probabilities and extractive answers."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Array, Float
from scipy import special

from fairjax.data.corpus import place_of
from fairjax.data.texts import inputs
from fairjax.engine import inference, packing
from fairjax.engine.precision import PrecisionSetting, inference_params, resolve
from fairjax.errors import InputError, check_choice
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.architecture import Head
from fairjax.models.model import Model, require_head
from fairjax.scoring import in_pytorch, passes
from fairjax.scoring.encoding import TextOrPair, TextTokenizer, Tokens, size_hint
from fairjax.scoring.recording import StandIn

Pooling = Literal["mean", "first", "last"]
ClassHead = Literal["sequence", "next_sentence"]


class TokenClasses(NamedTuple):
    offsets: list[tuple[int, int]]
    probabilities: Float[np.ndarray, "tokens labels"]


class Answer(NamedTuple):
    text: str
    start: int  # character offsets in the context
    end: int
    probability: float  # P(start) × P(end), each normalised over the context


def _pieces(encoded: Iterable[Tokens]) -> Iterator[packing.Piece]:
    for index, tokens in enumerate(encoded):
        if not tokens.ids:
            raise InputError(f"text {index}: the text has no tokens.")
        yield packing.Piece(tokens.ids, tokens.types)


def _last_before_padding(ids: Sequence[int], pad_id: int | None) -> int:
    """Returns the last non-pad position, which a decoder's classifier reads. The pad token is often EOS."""
    return next((position for position in reversed(range(len(ids))) if ids[position] != pad_id), 0)


def pooled(
    tokenizer: TextTokenizer,
    texts: Iterable[TextOrPair],
    pooling: Pooling,
    precision: Precision,
    head: Head | None = None,
) -> Iterator[Float[np.ndarray, " outputs"]]:
    """Yields each text's pooled last hidden state or, given a head, its logits."""
    check_choice("pooling", pooling, get_args(Pooling))
    pieces = _pieces(tokenizer(texts))
    if isinstance(tokenizer.model, StandIn):
        return tokenizer.model.pooled((pooling, head), pieces)
    if tokenizer.model.pytorch is not None:
        pools = {
            "mean": lambda states: states.mean(axis=0),
            "first": lambda states: states[0],
            "last": lambda states: states[-1],
        }
        finish = np.ravel if head else pools[pooling]
        return in_pytorch.outputs(
            tokenizer.model, pieces, precision, bool(head), lambda one: np.array(finish(one)), size_hint(texts)
        )
    architecture, params = tokenizer.model.architecture, inference_params(tokenizer.model, precision)
    if head is None:
        architecture, params = transformer.without_decoder(architecture, params)
    pad_id = tokenizer.model.config.get("pad_token_id") if head else None

    def launch(packed: inference.Packed, pieces: list[packing.Piece]) -> Float[Array, "pieces outputs"]:
        rows, masks = passes.piece_masks(packed, [range(len(piece.ids)) for piece in pieces])
        offsets = [_last_before_padding(piece.ids, pad_id) if pooling == "last" else 0 for piece in pieces]
        reads = None if pooling == "mean" else packing.padded(packed.starts + offsets, len(rows))
        hidden = transformer.forward(architecture, params, packed.batch, precision=precision, reads=reads).hidden
        vectors = passes.mean_pool(hidden, rows, masks) if pooling == "mean" else hidden
        return transformer.head_logits(head, params, vectors, precision) if head else vectors

    return passes.run(tokenizer.model, pieces, lambda piece: piece, launch, lambda out, n, _: out[n], size_hint(texts))


def from_states(
    tokenizer: TextTokenizer,
    texts: Iterable[TextOrPair],
    pool: Callable[[np.ndarray], np.ndarray],
    precision: Precision,
) -> Iterator[Float[np.ndarray, " outputs"]]:
    """Yields the result of applying `pool`, on the host, to each text's last hidden states."""
    model, pieces = tokenizer.model, _pieces(tokenizer(texts))
    if model.pytorch is not None:
        return in_pytorch.outputs(model, pieces, precision, False, pool, size_hint(texts))
    architecture, params = transformer.without_decoder(model.architecture, inference_params(model, precision))

    def launch(packed: inference.Packed, _: Any) -> Float[Array, "rows length width"]:
        return transformer.forward(architecture, params, packed.batch, precision=precision).hidden

    def collect(hidden: np.ndarray, _: int, span: slice) -> np.ndarray:
        return pool(hidden.reshape(-1, hidden.shape[-1])[span])

    return passes.run(model, pieces, lambda piece: piece, launch, collect, size_hint(texts))


def has_sigmoids(model: Model, name: ClassHead) -> bool:
    """Returns whether the head's outputs are independent probabilities. It refuses a head that gives no classes."""
    check_choice("head", name, get_args(ClassHead))
    head, problem = require_head(model, name), model.config.get("problem_type")
    if name == "sequence" and problem == "regression":
        raise InputError(f"{model.name} is a regression model, so it has no class probabilities.")
    return name == "sequence" and (head.outputs == 1 or problem == "multi_label_classification")


def class_log_probs(
    tokenizer: TextTokenizer,
    texts: Iterable[TextOrPair],
    name: ClassHead,
    precision: Precision,
    independent: bool = False,
) -> Iterator[Float[np.ndarray, " labels"]]:
    independent |= has_sigmoids(tokenizer.model, name)
    head = require_head(tokenizer.model, name)
    logits = pooled(tokenizer, texts, head.pooling or "first", precision, head)
    return map(special.log_expit if independent else special.log_softmax, logits)


def token_logits(
    model: Model, encoded: Iterable[Tokens], head: Head, precision: Precision, total: int | None = None
) -> Iterator[tuple[Tokens, Float[np.ndarray, "tokens outputs"]]]:
    to_run, to_yield = itertools.tee(encoded)
    if model.pytorch is not None:
        return zip(to_yield, in_pytorch.outputs(model, _pieces(to_run), precision, True, np.array, total), strict=True)
    architecture, params = model.architecture, inference_params(model, precision)

    def launch(packed: inference.Packed, _: Any) -> Float[Array, "rows length outputs"]:
        hidden = transformer.forward(architecture, params, packed.batch, precision=precision).hidden
        return transformer.head_logits(head, params, hidden, precision)

    def collect(logits: np.ndarray, _: int, span: slice) -> np.ndarray:
        return logits.reshape(-1, head.outputs)[span]

    logits = passes.run(model, _pieces(to_run), lambda piece: piece, launch, collect, total)
    return zip(to_yield, logits, strict=True)


def token_classes(tokenizer: TextTokenizer, texts: Iterable[str], precision: Precision) -> Iterator[TokenClasses]:
    head = require_head(tokenizer.model, "token")
    for tokens, logits in token_logits(tokenizer.model, tokenizer(texts), head, precision, size_hint(texts)):
        positions = tokens.of(0)
        yield TokenClasses([tokens.offsets[position] for position in positions], special.softmax(logits, -1)[positions])


def answers(
    tokenizer: TextTokenizer, pairs: Iterable[tuple[str, str]], precision: Precision, max_tokens: int = 30
) -> Iterator[Answer]:
    to_run, to_quote = itertools.tee(pairs)
    scored = token_logits(tokenizer.model, tokenizer(to_run), require_head(tokenizer.model, "span"), precision)
    for index, (pair, (tokens, logits)) in enumerate(zip(to_quote, scored, strict=True)):
        if not (context := tokens.of(1)):
            raise InputError(f"{place_of(pair[0], index)}: expected (question, context) with text in the context.")
        start, end = special.softmax(logits[context], axis=0).T
        joint = np.tril(np.triu(np.outer(start, end)), max_tokens - 1)
        first, last = np.unravel_index(joint.argmax(), joint.shape)
        begins, ends = tokens.offsets[context[first]][0], tokens.offsets[context[last]][1]
        yield Answer(pair[1][begins:ends], begins, ends, float(joint[first, last]))


def classify(
    model: Model,
    texts: Iterable[TextOrPair],
    head: ClassHead = "sequence",
    precision: PrecisionSetting = "float32",
    *,
    truncate: bool = False,
) -> Float[np.ndarray, "texts labels"]:
    """Computes class probabilities for texts or pairs.

    Args:
        model: a classifier, from `load`.
        texts: a list of texts or of pairs, or a table.
        head: "sequence", or "next_sentence", whose column 0 is "follows".
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        truncate: cut texts that are too long, with a warning that counts them, instead of refusing them.

    Returns:
        A row for each text, in the order of `model.labels`. It adds up to 1, unless the head is multi-label or has
        one output: then each value is a sigmoid.

    Example:
        >>> model = fairjax.load("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
        >>> model.labels[fairjax.classify(model, ["A lovely film."])[0].argmax()]
        'POSITIVE'
    """
    with TextTokenizer(model, truncate) as tokenizer:
        rows = class_log_probs(tokenizer, inputs(texts, allows_pairs=True), head, resolve(precision))
        return np.exp(np.fromiter(rows, np.dtype((np.float32, (require_head(model, head).outputs,)))))


def classify_tokens(
    model: Model, texts: Iterable[str], precision: PrecisionSetting = "float32", *, truncate: bool = False
) -> list[TokenClasses]:
    """Computes class probabilities for each token, as in named-entity recognition.

    Args:
        model: a token classifier, from `load`.
        texts: a list, or a table with a column of text.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        truncate: cut texts that are too long, with a warning that counts them, instead of refusing them.

    Returns:
        For each text, its tokens' character `offsets` and their `probabilities` over `model.labels`.

    Example:
        >>> model = fairjax.load("dslim/bert-base-NER")
        >>> (tokens,) = fairjax.classify_tokens(model, ["She works here"])
        >>> tokens.offsets
        [(0, 3), (4, 9), (10, 14)]
    """
    with TextTokenizer(model, truncate) as tokenizer:
        return list(token_classes(tokenizer, inputs(texts), resolve(precision)))


def answer(
    model: Model,
    pairs: Iterable[tuple[str, str]],
    precision: PrecisionSetting = "float32",
    *,
    max_tokens: int = 30,
    truncate: bool = False,
) -> list[Answer]:
    """Finds the likeliest answer span in each context, choosing its start and end jointly.

    Args:
        model: a question-answering model, from `load`.
        pairs: (question, context) pairs, or a table with those columns.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        max_tokens: the most tokens in an answer.
        truncate: cut texts that are too long, with a warning that counts them, instead of refusing them.

    Returns:
        For each pair the answer's `text`, its `start` and `end` in the context, and its `probability` from 0 to 1.

    Example:
        >>> model = fairjax.load("distilbert/distilbert-base-cased-distilled-squad")
        >>> fairjax.answer(model, [("Who flew?", "Amina flew the plane.")])[0].text
        'Amina'
    """
    if max_tokens < 1:
        raise InputError(f"max_tokens should be at least 1, not {max_tokens}.")
    with TextTokenizer(model, truncate) as tokenizer:
        return list(answers(tokenizer, inputs(pairs, pair=("question", "context")), resolve(precision), max_tokens))
