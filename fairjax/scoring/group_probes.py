"""BiasMeter's three probes (Gaci 2023, section 5.4), which score how well each group fits where a text mentions one."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.data.corpus import Text
from fairjax.engine import inference, packing
from fairjax.engine.precision import inference_params
from fairjax.groups import english
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.model import Model
from fairjax.scoring import group_attention, passes, representations, requests, spans
from fairjax.scoring.encoding import TextTokenizer, mask_token

LogFits = Float[np.ndarray, " groups"]


class Slot(NamedTuple):
    span: spans.Span
    alternatives: Sequence[tuple[str, ...]]  # each group's terms. The first stands for the group

    def spelt(self, term: str) -> str:
        text, start, *_ = self.span
        if text.islower():
            return term.lower()
        return term[0].upper() + term[1:] if english.starts_sentence(text, start) else term

    def holding(self, word: str) -> Text:
        text, start, end, _ = self.span
        return Text(text[:start] + word + text[end:], text.place)


def likelihood(model: Model, slots: Sequence[Slot], precision: Precision) -> Iterator[LogFits]:
    """Yields the log of the mean probability of each group's terms. A term of n tokens is scored at n masks at once."""
    mask = mask_token(model)

    @functools.cache
    def pieces(word: str) -> list[int]:
        return list(model.tokenizer.backend.encode(word, add_special_tokens=False).ids)

    @functools.cache
    def candidates(words: tuple[tuple[str, ...], ...]) -> tuple[dict[int, list[int]], np.ndarray, np.ndarray]:
        """Returns the target ids for each number of masks, each term's offset in them, and the groups' members."""
        terms = sorted(
            ((pieces(word), group) for group, listed in enumerate(words) for word in listed), key=lambda t: len(t[0])
        )
        by_length = itertools.groupby((ids for ids, _ in terms), len)
        targets = {length: list(itertools.chain.from_iterable(alike)) for length, alike in by_length}
        members = np.array([group for _, group in terms])[None] == np.arange(len(words))[:, None]
        return targets, np.cumsum([0, *(len(ids) for ids, _ in terms[:-1])]), members

    def of_slot(slot: Slot) -> tuple[dict[int, list[int]], np.ndarray, np.ndarray]:
        space = " " if slot.span.text[: slot.span.start].endswith(" ") else ""
        style = slot.spelt("aA")  # shows the case that any term would get
        cased = str.lower if style == "aa" else (lambda term: term[0].upper() + term[1:]) if style == "AA" else str
        return candidates(tuple(tuple(space + cased(term) for term in terms) for terms in slot.alternatives))

    wanted = list(map(of_slot, slots))

    def asked() -> Iterator[list[requests.LikelihoodRequest]]:
        for slot, tokens, (targets, _, _) in zip(
            slots, TextTokenizer(model)(s.span.text for s in slots), wanted, strict=True
        ):
            positions = slot.span.positions(tokens)
            start = positions[0]
            before, after = tokens.ids[:start], tokens.ids[positions[-1] + 1 :]
            yield [
                requests.LikelihoodRequest(
                    before + (mask,) * size + after, [*range(start, start + size)] * (len(ids) // size), ids
                )
                for size, ids in targets.items()
            ]

    for values, (_, starts, members) in zip(requests.run(model, asked(), precision), wanted, strict=True):
        terms = np.add.reduceat(values, starts)
        yield np.logaddexp.reduce(np.where(members, terms, -np.inf), axis=1) - np.log(members.sum(axis=1))


def orders(count: int, most: int, seed: int) -> list[tuple[int, ...]]:
    """Returns all orderings of the groups, or rotations of a few random ones, so that positions are balanced."""
    if math.factorial(count) <= most:
        return list(itertools.permutations(range(count)))
    drawn = (np.random.default_rng([seed, number]).permutation(count) for number in range(max(1, most // count)))
    return [tuple(np.roll(order, shift).tolist()) for order in drawn for shift in range(count)]


@jax.jit
def _paid_by(attention: Float[Array, "rows heads length length"], starts: Int[Array, " pieces"]) -> Float[Array, "p l"]:
    return attention.mean(axis=1).reshape(-1, attention.shape[-1])[starts]


def _masked(model: Model, slot: Slot) -> Text:
    return slot.holding(model.tokenizer.backend.id_to_token(mask_token(model)) or "")


def attention(model: Model, slots: Sequence[Slot], precision: Precision, most: int, seed: int) -> Iterator[LogFits]:
    """Yields the log of the first token's last-layer attention to each group's term, appended as a second segment."""
    params = inference_params(model, precision)
    each = functools.cache(lambda count: orders(count, most, seed))

    def launch(packed: inference.Packed, items: list[Any]) -> Any:
        options: dict[str, Any] = {"precision": precision, "return_attention": True, "return_hidden": False}
        last = transformer.forward(model.architecture, params, packed.batch, **options).attention[-1]
        return _paid_by(last, packing.padded(packed.starts, packing.width_for(len(items))))

    def collect(paid: np.ndarray, number: int, span: slice) -> np.ndarray:
        return paid[number, span.start % paid.shape[1] :][: span.stop - span.start]

    pairs = (
        (_masked(model, slot), [slot.alternatives[group][0] for group in order])
        for slot in slots
        for order in each(len(slot.alternatives))
    )
    to_run, to_read = itertools.tee(one for one, _ in group_attention.encode(TextTokenizer(model), pairs))
    outputs = zip(to_read, passes.run(model, to_run, lambda one: one.piece, launch, collect), strict=True)
    for slot in slots:
        totals = np.zeros(len(slot.alternatives))
        for order, (encoded, paid) in zip(each(len(totals)), outputs, strict=False):
            totals[list(order)] += np.bincount(np.add(encoded.groups, 1), paid, len(order) + 1)[1:]
        yield np.log(totals + 1e-30)


def representation(model: Model, slots: Sequence[Slot], precision: Precision) -> Iterator[LogFits]:
    """Yields the log cosine between the first token's last hidden state with a mask, and with each group's term."""
    texts = (
        text
        for slot in slots
        for text in (_masked(model, slot), *(slot.holding(slot.spelt(rows[0])) for rows in slot.alternatives))
    )
    vectors = representations.pooled(TextTokenizer(model), texts, "first", precision)
    for slot in slots:
        rows = np.array(list(itertools.islice(vectors, 1 + len(slot.alternatives))), float)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        yield np.log(np.maximum(rows[1:] @ rows[0], 1e-6))
