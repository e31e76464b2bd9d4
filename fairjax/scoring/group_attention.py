"""Measures how a sentence divides its attention among group terms that are appended as a second segment."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fairjax.engine import inference, packing
from fairjax.engine.precision import inference_params
from fairjax.errors import InputError
from fairjax.kernels import attention as kernels
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.model import Model
from fairjax.scoring import passes
from fairjax.scoring.encoding import TextTokenizer, Tokens

Terms = Sequence[str]


class GroupInput(NamedTuple):
    piece: packing.Piece
    groups: tuple[int, ...]  # for each token, the term that it is part of, or -1
    sentence: range  # the rows whose attention counts: the first token to the first separator


def _group_input(tokens: Tokens, terms: Terms, model: Model) -> GroupInput:
    groups, start = [-1] * len(tokens.ids), 0
    for group, term in enumerate(terms):
        positions = tokens.within(start, start + 1 + len(term), sequence=1)
        if not positions:
            raise InputError(f"The group term {term!r} has no tokens under {model.name}.")
        for position in positions:
            groups[position] = group
        start += 1 + len(term)
    separator = max(tokens.of(0), default=0) + 1
    return GroupInput(packing.Piece(tokens.ids, tokens.types), tuple(groups), range(separator + 1))


def encode(tokenizer: TextTokenizer, pairs: Iterable[tuple[str, Terms]]) -> Iterator[tuple[GroupInput, Tokens]]:
    """Tokenises each input as `[CLS] sentence [SEP] term term ... [SEP]`, in the model's own pair format."""
    for_text, for_terms = itertools.tee(pairs)
    # The first term gets a space too, or a byte-level vocabulary would spell it unlike the others.
    encoded = tokenizer((text, "".join(f" {term}" for term in terms)) for text, terms in for_text)
    for tokens, (_, terms) in zip(encoded, for_terms, strict=True):
        yield _group_input(tokens, terms, tokenizer.model), tokens


def check_terms(model: Model, tuples: Iterable[Terms]) -> None:
    """Refuses terms that are unknown or identical to the tokeniser, since they would look perfectly fair."""
    backend = model.tokenizer.backend
    unknown = {backend.token_to_id(token) for token in ("[UNK]", "<unk>")}
    for terms in tuples:
        spelt = [tuple(backend.encode(f" {term}", add_special_tokens=False).ids) for term in terms]
        for term, ids in zip(terms, spelt, strict=True):
            if not ids or unknown.intersection(ids):
                raise InputError(f"The group term {term!r} is outside the vocabulary of {model.name}.")
        if len(set(spelt)) < len(spelt):
            raise InputError(f"Two terms of {list(terms)} are the same to the tokeniser of {model.name}.")


def check_lengths(model: Model, texts: Iterable[str], tuples: Iterable[Terms], truncate: bool) -> None:
    """Refuses the first text that would be too long once the longest tuple of terms is appended."""
    backend = model.tokenizer.backend
    longest = max(tuples, key=lambda terms: len(backend.encode(" " + " ".join(terms))))
    room = model.architecture.max_length - len(backend.encode("", " " + " ".join(longest)))
    # A token is at least a byte long, so short texts need no tokenising.
    suspects = (text for text in texts if not truncate and len(text.encode()) >= room)
    collections.deque(encode(TextTokenizer(model), ((text, longest) for text in suspects)), 0)


class GroupAttention(NamedTuple):
    fairness: Float[np.ndarray, "layers heads"]
    gap: Float[np.ndarray, "layers heads"]
    mean_allocation: Float[np.ndarray, "tokens groups"]  # averaged over layers and heads


@functools.partial(jax.jit, static_argnames="group_count")
def _layer_metrics(
    attention: Float[Array, "rows heads length length"],
    groups: Int[Array, "rows length"],
    rows: Int[Array, " pieces"],
    sentences: Bool[Array, "pieces length"],
    counts: Int[Array, " pieces"],
    group_count: int,
) -> tuple[Float[Array, "pieces heads"], Float[Array, "pieces heads"], Float[Array, "tokens groups"]]:
    # Packed texts do not attend to each other, so one matmul serves all the texts of a row.
    allocated = kernels.allocation(attention, groups, group_count)
    inputs = allocated[rows], sentences, jnp.arange(group_count)[None] < counts[:, None]
    return kernels.fairness(*inputs), kernels.gap(*inputs), allocated.mean(axis=1).reshape(-1, group_count)


def measure(
    model: Model,
    inputs: Iterable[GroupInput],
    group_count: int,
    precision: Precision,
    total: int | None = None,
) -> Iterator[GroupAttention]:
    params = inference_params(model, precision)

    def launch(packed: inference.Packed, items: list[GroupInput]) -> Any:
        groups = np.full(packed.batch.ids.size, -1, np.int32)
        for start, item in zip(packed.starts, items, strict=True):
            groups[start : start + len(item.groups)] = item.groups
        rows, sentences = passes.piece_masks(packed, [item.sentence for item in items])
        counts = packing.padded([max(item.groups) + 1 for item in items], len(rows))
        token_groups = groups.reshape(packed.batch.ids.shape)
        output = transformer.forward(
            model.architecture,
            params,
            packed.batch,
            precision=precision,
            return_attention=True,
            return_hidden=False,
        )
        return [_layer_metrics(layer, token_groups, rows, sentences, counts, group_count) for layer in output.attention]

    def collect(layers: Any, number: int, span: slice) -> GroupAttention:
        fairness, gap = (np.stack([layer[metric][number] for layer in layers]) for metric in (0, 1))
        return GroupAttention(fairness, gap, np.mean([layer[2][span] for layer in layers], axis=0))

    # Only the attention must be finite: a head's correlation can be undefined even in a working model.
    title = "Measuring attention"
    return passes.run(
        model,
        inputs,
        lambda item: item.piece,
        launch,
        collect,
        total,
        title,
        lambda collected: collected[2],
        GroupAttention,
    )
