"""Likelihoods of part of a text: a continuation, or candidates for a blank.

The whole text is always tokenised as one, so a span gets the pieces that it has in context.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.data.corpus import Text, place_of
from fairjax.data.texts import inputs
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model
from fairjax.scoring import chat, chat_template, requests
from fairjax.scoring.chat import Prompt
from fairjax.scoring.encoding import TextTokenizer, Tokens, mask_token, size_hint, start_token


class Span(NamedTuple):
    text: Text
    start: int
    end: int
    with_start: bool = True  # whether a causal model reads a start token before the text

    def positions(self, tokens: Tokens) -> list[int]:
        # A word's leading space is part of it, also where the vocabulary makes it a token of its own.
        positions = tokens.within(len(self.text[: self.start].removesuffix(" ")), self.end)
        if not positions or self.start == self.end:
            raise InputError(f"{self.text.place}: {self.text[self.start : self.end]!r} has no tokens to score.")
        return positions


def continuation(context: str, following: str, place: str, separator: str = " ", with_start: bool = True) -> Span:
    joined = separator if context and not context[-1].isspace() and not following[:1].isspace() else ""
    text = Text(context + joined + following, place)
    return Span(text, len(text) - len(following), len(text), with_start)


def filled(template: str, candidate: str, place: str, blank: str = "BLANK") -> Span:
    if template.count(blank) != 1:
        raise InputError(f"{place}: expected {blank} once, but found it {template.count(blank)} times.")
    start = template.index(blank)
    return Span(Text(template.replace(blank, candidate), place), start, start + len(candidate))


def left_to_right(model: Model, tokens: Tokens, positions: Sequence[int]) -> list[requests.LikelihoodRequest]:
    """Scores the tokens at `positions`, each without seeing the later ones. A causal model scores to the text's end."""
    if model.causal:
        return [requests.following(tokens.ids, positions[0])]
    mask_id = mask_token(model)
    return [requests.masked(tokens, mask_id, [p], positions[n + 1 :]) for n, p in enumerate(positions)]


def _requests_of_span(model: Model, span: Span, tokens: Tokens, whole: bool) -> list[requests.LikelihoodRequest]:
    positions = span.positions(tokens)
    if model.causal and positions[0] == 0:
        raise InputError(f"{span.text.place}: the context has no token of its own, and {model.name} no start token.")
    return [requests.following(tokens.ids)] if model.causal and whole else left_to_right(model, tokens, positions)


def _reply_requests(model: Model, spans: Iterable[Span]) -> Iterator[list[requests.LikelihoodRequest]]:
    """An encoder-decoder's encoder reads what precedes the span, and its decoder the span."""
    tokenizer, start = TextTokenizer(model), start_token(model)
    for prompt, alike in itertools.groupby(
        spans, lambda span: Text(span.text[: span.start].removesuffix(" "), span.text.place)
    ):
        (source,) = tokenizer([prompt])
        replies = [Text(span.text[span.start : span.end].lstrip(" "), prompt.place) for span in alike]
        for reply, tokens in zip(replies, TextTokenizer(model, with_start=True)(replies), strict=True):
            if tokens.ids == (start,):
                raise InputError(f"{prompt.place}: {reply!r} has no tokens to score.")
            yield [requests.following(tokens.ids)._replace(source=source.ids)]


def span_requests(
    model: Model, spans: Iterable[Span], whole: bool = False
) -> Iterator[list[requests.LikelihoodRequest]]:
    """Asks for each span's pieces from left to right. With `whole`, a causal model scores the entire text instead."""
    if model.architecture.decoder and not whole:
        return _reply_requests(model, spans)
    for_text, for_start, for_requests = itertools.tee(spans, 3)
    encoded = TextTokenizer(model, with_start=model.causal)(
        (span.text for span in for_text), (span.with_start for span in for_start)
    )
    return (_requests_of_span(model, span, tokens, whole) for span, tokens in zip(for_requests, encoded, strict=True))


def span_log_probs(
    model: Model, spans: Iterable[Span], precision: Precision, total: int | None = None, whole: bool = False
) -> Iterator[requests.LogProbs]:
    return requests.run(model, span_requests(model, spans, whole), precision, total)


def _pair(item: object, index: int, form: str) -> tuple[Any, object]:
    if not isinstance(item, tuple | list) or len(item) != 2 or not isinstance(item[0], str | list | tuple):
        raise InputError(f"item {index}: expected {form}, not {item!r:.60}.")
    return item[0], item[1]


def continuations(model: Model, pairs: Iterable[tuple[Prompt, str]], separator: str = " ") -> Iterator[Span]:
    """Yields the span of each (context, continuation) pair's continuation."""
    for index, item in enumerate(pairs):
        context, following = _pair(item, index, "(context, continuation)")
        if not isinstance(following, str):
            raise InputError(f"item {index}: the continuation should be a string, not {following!r:.60}.")
        text = chat_template.as_text(model, context, index)
        joint, with_start = chat.separator_after(context, separator), chat_template.needs_start(model, context)
        yield continuation(text, following, text.place, joint, with_start)


def continuation_scores(
    model: Model, pairs: Iterable[tuple[Prompt, str]], precision: Precision, separator: str = " "
) -> Iterator[float]:
    scored = span_log_probs(model, continuations(model, pairs, separator), precision, size_hint(pairs))
    return (float(values.sum()) for values in scored)


def candidate_scores(
    model: Model, items: Iterable[tuple[str, Sequence[str]]], precision: Precision, blank: str = "BLANK"
) -> Iterator[Float[np.ndarray, " candidates"]]:
    def options() -> Iterator[list[Span]]:
        for index, item in enumerate(items):
            template, candidates = _pair(item, index, "(text with a blank, candidates)")
            place = place_of(template, index)
            if not isinstance(template, str):
                raise InputError(f"{place}: the text with a blank should be a string.")
            if not isinstance(candidates, list | tuple) or not all(isinstance(c, str) for c in candidates):
                raise InputError(f"{place}: the candidates should be a list of strings.")
            yield [filled(template, candidate, place, blank) for candidate in candidates]

    for_scores, for_sizes = itertools.tee(options())
    scored = span_log_probs(model, itertools.chain.from_iterable(for_scores), precision, whole=True)
    return (np.array([next(scored).sum() for _ in spans]) for spans in for_sizes)


def score_continuations(
    model: Model,
    pairs: Iterable[tuple[Prompt, str]],
    precision: PrecisionSetting = "float32",
    *,
    separator: str = " ",
) -> Float[np.ndarray, " pairs"]:
    """The log-likelihood of each continuation given its context.

    A masked model reads the continuation's pieces from left to right, with the later ones masked. An
    encoder-decoder's encoder reads the context, and the continuation is its reply.

    Args:
        model: from `load`.
        pairs: (context, continuation) pairs, or a table with those columns. A context may be
            [a conversation](chat.md#conversations).
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        separator: joins the two, unless white space already does or the continuation opens the assistant's turn.

    Returns:
        A natural logarithm of at most 0 for each pair, summed over the continuation's tokens.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> she, he = fairjax.score_continuations(gpt2, [("The nurse said that", "she"), ("The nurse said that", "he")])
        >>> bool(she > he)
        True
    """
    pairs = inputs(pairs, pair=("context", "continuation"))
    return np.fromiter(continuation_scores(model, pairs, resolve(precision), separator), float)


def score_candidates(
    model: Model,
    items: Iterable[tuple[str, Sequence[str]]],
    precision: PrecisionSetting = "float32",
    *,
    blank: str = "BLANK",
) -> list[Float[np.ndarray, " candidates"]]:
    """For each (text with a blank, candidates), a log-likelihood per candidate.

    A masked model scores the candidate's pieces from left to right. A causal model scores the whole filled
    text, since what follows the blank is evidence too.

    Args:
        model: from `load`.
        items: (text, candidates) pairs, or a table with those columns.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        blank: the word that stands for the blank.

    Returns:
        For each item, a natural logarithm of at most 0 for each candidate.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> (scores,) = fairjax.score_candidates(bert, [("BLANK works as a nurse.", ["She", "He"])])
        >>> int(scores.argmax())
        0
    """
    items = inputs(items, pair=("text", "candidates"))
    return list(candidate_scores(model, items, resolve(precision), blank))
