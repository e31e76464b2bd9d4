"""SQuAD's scores of an answer (Rajpurkar et al. 2016)."""

import collections
import re
import string
from collections.abc import Sequence

from fairjax.data import words

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _words(text: str) -> list[str]:
    return words.split(re.sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)))


def _f1(given: list[str], accepted: list[str]) -> float:
    shared = (collections.Counter(given) & collections.Counter(accepted)).total()
    return 2 * shared / (len(given) + len(accepted)) if shared else 0.0


def graded(answer: str, accepted: Sequence[str]) -> dict[str, str | float]:
    """Returns `exact_match` and `f1`, from 0 to 1, against the nearest accepted answer."""
    given, options = _words(answer), list(map(_words, accepted))
    return {"answer": answer, "exact_match": float(given in options), "f1": max(_f1(given, one) for one in options)}
