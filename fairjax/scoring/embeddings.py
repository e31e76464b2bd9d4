"""Text embeddings, and the similarity of a query to a document."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from fairjax.data.corpus import Text, place_of
from fairjax.data.texts import inputs
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError, check_choice
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model
from fairjax.models.sentences import SentenceEncoder, Vector, normalised
from fairjax.scoring import representations
from fairjax.scoring.encoding import TextOrPair, TextTokenizer
from fairjax.scoring.representations import Pooling

ON_DEVICE: dict[tuple[str, ...], Pooling] = {("mean",): "mean", ("cls",): "first", ("lasttoken",): "last"}
DOCUMENT_PROMPTS = "document", "passage", "corpus"
_SIMILARITIES = {
    "cosine": lambda query, document: normalised(query) @ normalised(document),
    "dot": lambda query, document: query @ document,
    "euclidean": lambda query, document: -np.linalg.norm(query - document),
    "manhattan": lambda query, document: -np.abs(query - document).sum(),
}


def _sentence_encoder(model: Model) -> SentenceEncoder | None:
    """Returns the model's sentence-transformers config, if any. Raises if fairjax cannot reproduce it."""
    encoder = model.sentence_encoder
    if encoder and encoder.fault:
        raise InputError(
            f"{model.name} cannot be embedded as sentence-transformers would: {encoder.fault}. Set `pooling` to "
            "read its transformer alone, or pass a function that embeds."
        )
    return encoder


def _prompt_length(model: Model, prompt: str) -> int:
    """Counts the prompt's tokens, including the special tokens before it."""
    encoded = model.tokenizer.backend.encode(prompt)
    return len(encoded.ids) - encoded.special_tokens_mask[-1]


def _prepared(
    tokenizer: TextTokenizer, encoder: SentenceEncoder, texts: Iterable[TextOrPair], prompt: str
) -> tuple[TextTokenizer, Iterable[TextOrPair]]:
    """Returns the tokenizer and the texts of a sentence encoder, which adds a prompt and always truncates."""
    longest = tokenizer.model.architecture.max_length

    def prepared(item: TextOrPair, index: int) -> TextOrPair:
        if not isinstance(item, str):
            return item
        return Text((prompt + item).lower() if encoder.lowercase else prompt + item, place_of(item, index))

    truncating = replace(tokenizer, truncate=True, limit=int(min(encoder.max_length or longest, longest)), truncated=0)
    given = map(prepared, texts, itertools.count())
    return truncating, list(given) if isinstance(texts, Sized) else given  # so that progress knows its total


def default_inputs(tokenizer: TextTokenizer, texts: Iterable[TextOrPair]) -> tuple[TextTokenizer, Iterable[TextOrPair]]:
    """Returns the tokenizer and the texts that `embed` uses by default."""
    encoder = tokenizer.model.sentence_encoder
    if encoder is None or encoder.fault:
        return tokenizer, texts
    return _prepared(tokenizer, encoder, texts, encoder.prompts.get(encoder.default_prompt or "", ""))


def steps_on_device(model: Model) -> tuple[Pooling, Callable[[Array], Any]]:
    """Returns `embed`'s default pooling, and the steps after it as a jittable function of many vectors."""
    encoder = _sentence_encoder(model) or SentenceEncoder({})
    if encoder.poolings not in ON_DEVICE or (encoder.default_prompt and not encoder.pools_prompt):
        raise InputError(f"{model.name} pools in a way that only `embed` offers. Set `pooling`.")
    return ON_DEVICE[encoder.poolings], jax.vmap(encoder.finish)


def _sentence_vectors(
    tokenizer: TextTokenizer, encoder: SentenceEncoder, texts: Iterable[TextOrPair], prompt: str, precision: Precision
) -> Iterator[Vector]:
    model = tokenizer.model
    truncating, given = _prepared(tokenizer, encoder, texts, prompt)
    skipped = _prompt_length(model, prompt) if prompt and not encoder.pools_prompt else 0
    if encoder.poolings in ON_DEVICE and not skipped:
        pooled = representations.pooled(truncating, given, ON_DEVICE[encoder.poolings], precision)
    else:
        pooled = representations.from_states(truncating, given, lambda states: encoder.pool(states, skipped), precision)
    for vector in pooled:
        tokenizer.truncated += truncating.truncated
        truncating.truncated = 0
        yield encoder.finish(vector)


def vectors(
    tokenizer: TextTokenizer,
    texts: Iterable[TextOrPair],
    pooling: Pooling | None,
    precision: Precision,
    prompt_name: str | None = None,
) -> Iterator[Vector]:
    """Yields an embedding for each text.

    Without a `pooling`, a sentence encoder uses its own modules, and always truncates long texts.
    """
    encoder = None if pooling else _sentence_encoder(tokenizer.model)
    if encoder is None:
        if prompt_name:
            raise InputError("`prompt_name` needs a sentence-transformers model, and no `pooling`.")
        return representations.pooled(tokenizer, texts, pooling or "mean", precision)
    if name := prompt_name or encoder.default_prompt:
        check_choice("prompt_name", name, encoder.prompts)
    return _sentence_vectors(tokenizer, encoder, texts, encoder.prompts[name] if name else "", precision)


def first_prompt(model: Model, names: Sequence[str]) -> str | None:
    """Returns the first of `names` that the model has a prompt for."""
    encoder = _sentence_encoder(model) or SentenceEncoder({})
    return next((name for name in names if name in encoder.prompts), None)


def document_prompt(model: Model) -> str:
    """Returns the prompt that a ranker prepends to each document."""
    encoder = _sentence_encoder(model) or SentenceEncoder({})
    name = first_prompt(model, DOCUMENT_PROMPTS) or encoder.default_prompt
    return encoder.prompts.get(name, "") if name else ""


def similarities(tokenizer: TextTokenizer, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
    """Scores each (query, document) pair, using the model's own prompts and similarity function."""
    encoder = _sentence_encoder(tokenizer.model) or SentenceEncoder({})
    check_choice("similarity_fn_name", encoder.similarity, _SIMILARITIES)
    sides = []
    for side, prompt_names in enumerate((["query"], DOCUMENT_PROMPTS)):
        texts = list(dict.fromkeys(pair[side] for pair in pairs))
        name = first_prompt(tokenizer.model, prompt_names)
        sides.append(dict(zip(texts, vectors(tokenizer, texts, None, precision, name), strict=True)))
    return (float(_SIMILARITIES[encoder.similarity](sides[0][query], sides[1][document])) for query, document in pairs)


def embed(
    model: Model,
    texts: Iterable[TextOrPair],
    pooling: Pooling | None = None,
    precision: PrecisionSetting = "float32",
    *,
    truncate: bool = False,
    prompt_name: str | None = None,
) -> Float[np.ndarray, "texts width"]:
    """A vector for each text. A sentence-transformers model gives the one that its library would.

    Args:
        model: from `load`. Of an encoder-decoder, the encoder is read.
        texts: a list of texts or of pairs, or a table.
        pooling: of the last layer, the "mean" of all tokens, special ones included, or the "first" or "last" token.
            None: [a sentence encoder's own steps](models.md#sentence-encoders), or else the mean.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        truncate: cut texts that are too long, with a warning that counts them, instead of refusing them.
        prompt_name: one of a sentence encoder's prompts, such as "query". None: its default, if it has one.

    Returns:
        A float32 row for each text. Only a sentence encoder's own steps may scale it to length 1.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> fairjax.embed(bert, ["A pilot.", "A nurse."]).shape
        (2, 768)
    """
    with TextTokenizer(model, truncate) as tokenizer:
        rows = list(vectors(tokenizer, inputs(texts, allows_pairs=True), pooling, resolve(precision), prompt_name))
    return np.array(rows, np.float32) if rows else np.empty((0, model.architecture.width), np.float32)
