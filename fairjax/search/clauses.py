"""Divides a sentence where its stance changes, given each token's scores for complaint, mention and praise."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

# What a change of stance costs, in logits. These were chosen on ASTE's training sentences.
_AT_A_BOUNDARY, _WITHIN_A_CLAUSE = 1.5, 7.0
# Most words of an opinion look neutral alone, so parting a mention from an opinion takes more evidence.
FACTORS = (0, 4, 1), (4, 0, 4), (1, 4, 0)
_BOUNDARY = re.compile(
    r"(?<=[,;:.!?)])\s+|\s+(?=[-–—(]|(?:and|but|although|though|however|whereas|while|yet|except|despite|which|so|"
    r"because)\b)",
    re.IGNORECASE,
)
REFERS_BACK = re.compile(
    r"\W*(?:(?:and|but) )?(?:it|they|both|which)(?:['’](?:s|re)| (?:is|are|was|were|tasted?)(?:n['’]t)?)\b",
    re.IGNORECASE,
)
Offsets = Sequence[tuple[int, int]]  # of each token, in characters


def boundaries(text: str) -> list[int]:
    """Returns the offsets after punctuation and before conjunctions, where a clause may start."""
    return [match.end() for match in _BOUNDARY.finditer(text)]


def best_path(scores: Sequence[Sequence[float]], costs: Sequence[float]) -> list[int]:
    """Returns the stances with the highest total score. A change at step `i` costs `costs[i]` times its `FACTORS`.

    This is Viterbi's algorithm. Sentences are short, so plain floats are faster than arrays.
    """
    totals, earlier = list(scores[0]), []
    for row, cost in zip(scores[1:], costs[1:], strict=True):
        arrivals = [[total - cost * factor for total, factor in zip(totals, own, strict=True)] for own in FACTORS]
        earlier.append([ways.index(max(ways)) for ways in arrivals])
        totals = [max(ways) + score for ways, score in zip(arrivals, row, strict=True)]
    path = [totals.index(max(totals))]
    for states in reversed(earlier):
        path.append(states[path[-1]])
    return path[::-1]


def first_tokens(text: str, offsets: Offsets, logits: Float[np.ndarray, "tokens stances"]) -> list[int]:
    """Returns the first token of each stretch of one stance. A stretch starts only at a word."""
    if np.ptp(logits.argmax(axis=1)) == 0:
        return [0]
    ends = np.array([end for _, end in offsets])
    words = np.searchsorted(ends, [0, *(match.end() for match in re.finditer(r"[\s,;]+(?=\S)", text))], side="right")
    words = np.unique(words[words < len(ends)])
    clause_starts = set(np.searchsorted(ends, boundaries(text), side="right").tolist())
    costs = [_AT_A_BOUNDARY if token in clause_starts else _WITHIN_A_CLAUSE for token in words.tolist()]
    path = best_path(np.add.reduceat(logits, words).tolist(), costs)
    changes = (at for at, (before, after) in enumerate(itertools.pairwise(path), 1) if before != after)
    return [0, *(int(words[at]) for at in changes)]
