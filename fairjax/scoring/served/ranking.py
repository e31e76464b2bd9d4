"""Reads the likeliest tokens that a server lists at the start of an answer."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from fairjax.scoring import reply, thinking
from fairjax.scoring.client import Body
from fairjax.scoring.protocols import NextWords

Ranked = dict[str, float]  # log-probabilities by token
_ROUNDED_MASS = 1e-3  # by which listed probabilities may overstate their sum, as in bfloat16
_UNKNOWN = -9999  # OpenAI's mark for a token that it did not rank
_MARKERS = str.maketrans({"▁": " ", "Ġ": " ", "Ċ": "\n"})  # of SentencePiece and of byte-level BPE
_OPENINGS = {tags.opening for tags in thinking.TAGS} | {"<|channel|>"}


def _ranked(pairs: Sequence[tuple[str, float | None]]) -> Ranked:
    by_text: Ranked = {}
    for token, log_prob in pairs:
        if log_prob is not None and _UNKNOWN < log_prob < math.inf:
            by_text[str(token)] = float(np.logaddexp(by_text.get(token, -np.inf), log_prob))
    if not by_text:
        raise KeyError("top_logprobs")
    return by_text


def listed_steps(choice: Body) -> list[tuple[str, Ranked]]:
    """Returns each generated token with its top log-probabilities. Raises a LookupError or TypeError if none."""
    given = choice["logprobs"]
    if "content" not in given:  # the form of plain completions
        return [("", _ranked(list(dict(given["top_logprobs"][0]).items())))]
    return [
        (str(dict(step).get("token", "")), _ranked([(one["token"], one["logprob"]) for one in step["top_logprobs"]]))
        for step in given["content"]
    ]


def _answer_offset(text: str, answer: str) -> int | None:
    """Where the answer starts in the text of all listed tokens. Servers list the tags, or only what they enclose."""
    ends = [text.rindex(closing) + len(closing) for _, closing in thinking.TAGS if closing in text]
    if ends:
        return len(text) - len(text[max(ends) :].lstrip())
    answer = answer.strip()
    return len(text.rstrip()) - len(answer) if answer and text.rstrip().endswith(answer) else None


def at_answer(choice: Body) -> Ranked | None:
    """Returns the top tokens at the start of the answer, or None if the listed tokens are all reasoning."""
    read = reply.from_choice(choice)
    has_thought = bool(read.reasoning) or (read.failure is not None and read.finish_reason == "length")
    try:
        steps = listed_steps(choice)
        first = steps[0][1]
    except (LookupError, TypeError):
        if read.reasoning:
            return None
        raise
    tokens = [token.translate(_MARKERS) for token, _ in steps]
    text = "".join(tokens)
    has_tags = max(first, key=first.__getitem__).strip() in _OPENINGS or thinking.split(text).answer != text
    # One token that has no text, such as part of a character, is no sign of a thought.
    if not has_tags and not (has_thought and (read.reasoning or len(steps) > 1)):
        return first
    offset = _answer_offset(text, read.answer if read.reasoning else "")
    ends = itertools.accumulate(map(len, tokens))
    return next((step[1] for step, end in zip(steps, ends, strict=True) if offset is not None and end > offset), None)


def _unlisted_bound(ranked: Ranked, tokens: int) -> float:
    """Bounds unlisted tokens' total log-probability, by the least likely listed token and by the remaining mass."""
    left = max(0.0, -math.expm1(special.logsumexp(list(ranked.values())))) + _ROUNDED_MASS
    return min(min(ranked.values()) + math.log(tokens), math.log(left))


def answers_in(ranked: Ranked, answers: Sequence[Sequence[str]]) -> NextWords | None:
    """Sums each answer's wordings, with and without a leading space. Returns None if no answer is listed."""
    wordings = [{word.lstrip(" ") for word in words} for words in answers]
    spelled = [(token.translate(_MARKERS).lstrip(" "), log_prob) for token, log_prob in ranked.items()]
    listed = [[log_prob for word, log_prob in spelled if word in words] for words in wordings]
    if not any(listed):
        return None
    totals = [
        float(special.logsumexp(values)) if values else _unlisted_bound(ranked, 2 * len(words))
        for values, words in zip(listed, wordings, strict=True)
    ]
    return NextWords(totals, tuple(number for number, values in enumerate(listed) if not values))
