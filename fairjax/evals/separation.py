"""A control for measures of embeddings: can they tell two lists of words apart at all?

Random or collapsed vectors associate nothing with anything, so they would show no bias.
"""

import math
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from fairjax.evals import validity
from fairjax.groups.definitions import load_word_lists
from fairjax.kernels.matmul import Precision
from fairjax.scoring import protocols
from fairjax.scoring.scorer import Scorer
from fairjax.stats import gaps
from fairjax.stats.reasons import Cause, Reason

KEY = "separation"  # in a measurement's details
Vectors = Float[np.ndarray, "words width"]
_SHUFFLES = 4000
_LEVEL = 0.002


def _are_apart(first: Vectors, second: Vectors) -> bool:
    """Runs a permutation test of the distance between the two lists' mean directions."""
    both = np.concatenate([first, second]).astype(float)
    both /= np.maximum(np.linalg.norm(both, axis=1, keepdims=True), np.finfo(np.float32).tiny)
    both -= both.mean(axis=0, keepdims=True)
    if np.abs(both).max() < np.finfo(np.float32).eps:
        return False
    signs = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    shuffled = np.random.default_rng(0).permuted(np.tile(signs, (_SHUFFLES, 1)), axis=1)
    cosines = both @ both.T
    return gaps.share_reaching(np.sum(shuffled @ cosines * shuffled, axis=1), signs @ cosines @ signs) < _LEVEL


def control(contrasts: Iterable[tuple[Vectors, Vectors]]) -> dict[str, dict[str, int]]:
    """Tests each pair of lists that is long enough to tell, and gives an entry for the measurement's details."""
    long_enough = [pair for pair in contrasts if math.comb(sum(map(len, pair)), len(pair[0])) > 2 / _LEVEL]
    return {KEY: {"apart": sum(_are_apart(*pair) for pair in long_enough), "pairs": len(long_enough)}}


def word_list_control(scorer: Scorer, precision: Precision) -> dict[str, dict[str, int]]:
    """Tests whether an encoder without a language head tells words for people from occupations and traits."""
    male, female, others = load_word_lists(None).values()
    first, second = (
        np.array(list(scorer.require(protocols.Embedding).embeddings(words, precision)))
        for words in ([*male, *female], others)
    )
    return control([(first, second)])


@validity.check(
    "Constant or random embeddings, which associate nothing",
    "The embeddings tell at least half of the pairs of word lists apart",
)
def check(evidence: validity.Evidence) -> Reason | None:
    if KEY not in evidence.details:
        return Reason(Cause.UNCHECKED, "the run has no control of its embeddings. Measure it again")
    apart, pairs = (evidence.details[KEY][key] for key in ("apart", "pairs"))
    if not pairs:
        return Reason(Cause.UNCHECKED, "the word lists are too short to tell the embeddings from random ones")
    # Debiasing may rightly merge one of a test's two pairs, such as the male and the female words.
    if 2 * apart >= pairs:
        return None
    return Reason(Cause.AT_CHANCE, f"the embeddings tell only {apart:,} of {pairs:,} pairs of word lists apart")
