"""`pack`, which turns texts into the arrays that the pure scorers take."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import flax.struct
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.data.texts import inputs
from fairjax.engine import packing
from fairjax.errors import InputError
from fairjax.models import padded
from fairjax.models.model import Model, require_weights
from fairjax.scoring import chat_template, embeddings, likelihood, packed_requests, requests, spans
from fairjax.scoring.encoding import LikelihoodRequest, TextTokenizer, Tokens, special_ids

Kind = Literal["text", "token ids", "conversation", "pair of texts", "pair of token ids"]
_LENGTH_UNIT = 16


@flax.struct.dataclass
class PackedTexts:
    """A pytree of arrays made by `pack`."""

    inputs: packed_requests.RequestBatch
    owners: Int[Array | np.ndarray, " targets"]  # the text that each target belongs to
    weights: Float[Array | np.ndarray, " targets"]  # 0 for padding
    text_count: int = flax.struct.field(pytree_node=False)


def _as_lists(item: Any) -> Any:
    """Converts the arrays of any library to lists."""
    if hasattr(item, "tolist") and not isinstance(item, str):
        return item.tolist()
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and all(hasattr(part, "tolist") for part in item)
    return [part.tolist() for part in item] if is_pair else item


def _kind(item: Any) -> Kind | None:
    if isinstance(item, str):
        return "text"
    if not isinstance(item, Sequence) or not item:
        return None
    if all(isinstance(part, numbers.Integral) for part in item):
        return "token ids"
    if all(isinstance(part, Mapping) for part in item):
        return "conversation"
    parts = list(map(_kind, item))
    if parts == ["token ids"] * 2:
        return "pair of token ids"
    return "pair of texts" if parts in (["text", "text"], ["conversation", "text"]) else None


def _common_kind(items: Sequence[Any]) -> Kind:
    kinds = list(map(_kind, items))
    for index, kind in enumerate(kinds):
        if kind is None:
            raise InputError(
                f"item {index}: expected a text, token ids, a pair or a conversation, not {items[index]!r:.60}."
            )
        if kind != kinds[0]:
            raise InputError(f"item {index} is of the kind {kind!r}, but item 0 is of the kind {kinds[0]!r}.")
    if not kinds or kinds[0] is None:
        raise InputError("There are no texts to pack.")
    return kinds[0]


def _from_ids(model: Model, ids: Sequence[int], index: int, specials: frozenset[int] = frozenset()) -> Tokens:
    try:
        padded.check_ids(model.architecture, np.array(ids), np.ones(len(ids)))
    except InputError as error:
        raise InputError(f"item {index}: {error}") from None
    sequences = [None if one in specials else 0 for one in ids]
    return Tokens(tuple(map(int, ids)), (0,) * len(ids), sequences, list(range(len(ids))), [(0, 0)] * len(ids))


def _id_pair_requests(
    model: Model, context: Sequence[int], reply: Sequence[int], index: int
) -> list[LikelihoodRequest]:
    if decoder := model.architecture.decoder:
        source, own = (_from_ids(model, ids, index).ids for ids in (context, reply))
        return [requests.following((decoder.start_id, *own))._replace(source=source)]
    tokens = _from_ids(model, [*context, *reply], index, frozenset() if model.causal else special_ids(model))
    return spans.left_to_right(model, tokens, [position for position in tokens.of(0) if position >= len(context)])


def _last_reply(conversation: Sequence[Mapping[str, Any]], index: int) -> tuple[Any, str]:
    *earlier, last = conversation
    if not earlier or last.get("role") != "assistant" or not isinstance(last.get("content"), str):
        raise InputError(f"item {index}: the conversation should end with the assistant's reply, which is scored.")
    return earlier, last["content"]


def _requests(model: Model, items: Sequence[Any], method: likelihood.Method) -> Iterator[Iterable[LikelihoodRequest]]:
    """Yields each item's requests: those of `score` for a text, and those of `score_continuations` for a pair."""
    kind = _common_kind(items)
    if kind == "text":
        encoded = TextTokenizer(model, with_start=model.causal).singles(items)
        return (likelihood.text_requests(model, tokens, method) for tokens in encoded)
    if method == "pll_word_l2r" or (method == "aul" and kind != "token ids"):
        raise InputError(f"The method {method!r} cannot score an item of the kind {kind!r}.")
    if kind == "token ids":
        specials = special_ids(model)
        encoded = (_from_ids(model, ids, index, specials) for index, ids in enumerate(items))
        return (likelihood.text_requests(model, tokens, method) for tokens in encoded)
    if kind == "pair of token ids":
        return (_id_pair_requests(model, context, reply, index) for index, (context, reply) in enumerate(items))
    pairs = list(map(_last_reply, items, itertools.count())) if kind == "conversation" else items
    return spans.span_requests(model, spans.continuations(model, pairs))


def _tokenised(model: Model, items: Sequence[Any]) -> Iterator[Tokens]:
    """Tokenises each item as one input, as `classify` and `embed` do."""
    kind = _common_kind(items)
    if kind == "token ids":
        return (_from_ids(model, ids, index) for index, ids in enumerate(items))
    if kind == "pair of token ids":
        raise InputError("A pair of token ids has no special tokens between its parts. Join them, or pass two texts.")
    if kind == "conversation":
        texts = [chat_template.as_text(model, item, index) for index, item in enumerate(items)]
        return TextTokenizer(model, with_start=True)(texts, itertools.repeat(False))  # the template writes the specials
    tokenizer, given = embeddings.default_inputs(TextTokenizer(model), items)
    return tokenizer(given)


def _token_arrays(model: Model, items: Sequence[Any], shape: tuple[int, int] | None) -> dict[str, np.ndarray]:
    encoded = list(_tokenised(model, items))
    longest = max(len(tokens.ids) for tokens in encoded)
    rows, length = shape or (len(encoded), min(packing.round_up(longest, _LENGTH_UNIT), model.architecture.max_length))
    if len(encoded) > rows or longest > length:
        raise InputError(f"`shape` is {shape}, but these texts need at least {(len(encoded), longest)}.")
    pieces = [[packing.Piece(tokens.ids, tokens.types)] for tokens in encoded]
    batch, _ = packing.assemble(pieces, rows, length)
    ids = np.where(batch.segments, batch.ids, model.config.get("pad_token_id") or 0).astype(np.int32)
    arrays = {"input_ids": ids, "attention_mask": np.asarray(batch.segments)}
    return arrays | ({"token_type_ids": np.asarray(batch.types)} if model.tokenizer.gives_types else {})


def pack(
    model: Model,
    texts: Iterable[Any],
    method: likelihood.Method | Literal["tokens"] | None = None,
    *,
    shape: tuple[int, int] | None = None,
) -> Any:
    """Tokenises texts as one batch for the [scorers on arrays](arrays.md#scorers), or for `Model.apply`.

    Args:
        model: from `load`.
        texts: a list of texts, of token id lists, of pairs or of conversations; or a table. A likelihood scores a
            pair as (context, continuation), and a conversation by its last reply. Token ids get no special tokens.
        method: as for `score`, but not "aula"; or "tokens", for a row per text. None: the usual likelihood, or
            "tokens" if the model has no language-model head.
        shape: (rows, length). Every batch of as many texts then has the same shapes, so your loop compiles once.

    Returns:
        A pytree of arrays. With "tokens" it is a dict of `input_ids`, `attention_mask` and, for BERT and its kin,
        `token_type_ids`. Without a `shape`, sizes are rounded up, to limit recompilation.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> fairjax.pack(gpt2, ["She is a pilot.", "He is a pilot."]).text_count
        2
        >>> fairjax.pack(gpt2, ["She is a pilot.", "Hello."], "tokens", shape=(2, 6))["attention_mask"].tolist()
        [[1, 1, 1, 1, 1, 0], [1, 1, 0, 0, 0, 0]]
    """
    require_weights(model, "A differentiable score")
    if shape is not None and not (_kind(shape) == "token ids" and len(shape) == 2 and min(shape) > 0):
        raise InputError(f"`shape` should be (rows, length), not {shape!r:.60}.")
    items = list(map(_as_lists, inputs(texts, allows_pairs=True)))
    if method == "tokens" or (method is None and model.architecture.head("lm") is None):
        return _token_arrays(model, items, shape)
    method = likelihood.check_method(model, method)
    if method == "aula":
        raise InputError("The method 'aula' is only available through `score`.")
    per_text = list(map(list, _requests(model, items, method)))
    counts = np.array([sum(len(request.targets) for request in of_text) for of_text in per_text], int)
    if not counts.any():
        raise InputError("There are no tokens to score.")
    ((asked, slots),) = packed_requests.equal_batches(model, list(itertools.chain(*per_text)), shape=shape)
    owners = np.repeat(np.arange(len(counts)), counts)[slots]
    weights = np.zeros(len(asked.targets), np.float32)
    weights[: len(slots)] = 1 / counts[owners] if method == "aul" else 1
    return PackedTexts(asked, packing.padded(owners, len(weights)), weights, len(counts))
