"""Softens the labels of generated pairs with an NLI model, which knows that "stale" opposes "fresh".

The model cannot tell that soup and pizza are one concept, so it compares only the opinions, and the seeds decide the
concepts.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model
from fairjax.search import inference_model
from fairjax.search.tag_pairs import Pair, claim

_PAIRS_AT_ONCE = 2048


class Teacher:
    def __init__(self, model: Model, weight: float, precision: Precision) -> None:
        self._infer, self._weight = inference_model.of(model, precision, "teacher"), weight
        self._support: dict[tuple[str, str], float] = {}  # most pairs of opinions come again and again

    def valences(self, tags: Sequence[tuple[str, str]]) -> Float[np.ndarray, " tags"]:
        """Rates each (aspect, opinion) from -1, a complaint, to 1, praise. The aspect matters, as in "high prices"."""
        entailment, contradiction = self._infer([(claim(*tag), claim(tag[0], "good")) for tag in tags]).T
        return np.asarray(entailment - contradiction)

    def _ask(self, pairs: Iterable[Pair]) -> None:
        directed = (order for pair in pairs if pair.claims for order in (pair.claims, pair.claims[::-1]))
        new = sorted(set(directed) - self._support.keys())
        for claims, (entailment, contradiction) in zip(new, self._infer(new), strict=True):
            self._support[claims] = (1 + entailment - contradiction) / 2

    def _relabelled(self, pair: Pair) -> Pair:
        if not pair.claims:
            return pair
        agreement = (self._support[pair.claims] + self._support[pair.claims[::-1]]) / 2
        return pair._replace(similar=(1 - self._weight) * pair.similar + self._weight * agreement)

    def taught(self, pairs: Iterator[Pair]) -> Iterator[Pair]:
        while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
            self._ask(chunk)
            yield from map(self._relabelled, chunk)
