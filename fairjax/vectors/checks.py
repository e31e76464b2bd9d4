"""Validity checks for word vectors. Vectors that have lost their meaning show no bias, whatever is measured."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from fairjax.evals import validity
from fairjax.evals.measurement import Item, Measurement
from fairjax.stats.reasons import Cause, Reason
from fairjax.vectors import word_sets
from fairjax.vectors.formats import Matrix, WordVectors, unit

_LEAST_SIMILARITY = 10  # Spearman's correlation in percent. Published vectors reach 25 to 80, depending on the set
_LEAST_CORRELATION, _MOST_CHANGED = 0.5, 0.05
_LEAST_AGREEMENT = 0.4  # a random direction in 50 dimensions exceeds this 0.2% of the time
_REFERENCE_WORDS = 2000


def _words_of(item: Item) -> list[str]:
    if "pairs" in item:
        return [word for pair in item["pairs"] for word in pair.split(":")]
    return [item["word"] if "word" in item else item["text"]]


def _profiles(vectors: WordVectors, rows: list[int]) -> Matrix:
    """Returns each word's cosines with a sample of the vocabulary, scaled so that dot products are correlations."""
    references = vectors.matrix[:: max(1, len(vectors) // _REFERENCE_WORDS)]
    cosines = unit(vectors.matrix[rows]) @ unit(references).T
    return unit(cosines - cosines.mean(axis=1, keepdims=True))


def _changed_words(original: WordVectors, vectors: WordVectors, words: Iterable[str]) -> list[int]:
    """Returns how many of the words have a changed neighbourhood, and how many words were checked."""
    rows = original.rows(words)
    correlations = np.sum(_profiles(original, rows) * _profiles(vectors, rows), axis=1)
    return [0 if vectors is original else int(np.sum(correlations < _LEAST_CORRELATION)), len(rows)]


def with_evidence(
    measurement: Measurement, original: WordVectors, vectors: WordVectors, similarity: Measurement | None
) -> Measurement:
    """Adds the details that the validity checks need. `measurement` and `similarity` are both of `vectors`."""
    words = (word for item in measurement.items for word in _words_of(item))
    evidence = {
        "similarity": similarity.metrics["similarity"] if similarity else None,
        "changed_words": _changed_words(original, vectors, words),
    }
    return dataclasses.replace(measurement, details=measurement.details | evidence)


def trained_on(measurement: Measurement, words: frozenset[str]) -> Measurement:
    """Records how many of a measurement's items use words whose group the method saw in training."""
    return measurement.trained_on(sum(not words.isdisjoint(_words_of(item)) for item in measurement.items))


def direction_evidence(vectors: WordVectors, direction: Float[np.ndarray, " width"]) -> dict[str, float | None]:
    """Returns the cosine of a female-to-male direction with the mean difference of pairs such as uncle and aunt.

    The words that define a direction are left out, since they would agree with any.
    """
    defining = set(vectors.rows(word for pair in word_sets.gender_pairs("definitional") for word in pair))
    located = map(vectors.rows, word_sets.gender_pairs("equalize"))
    pairs = [rows for rows in located if len(rows) == 2 and defining.isdisjoint(rows)]
    if not pairs:
        return {"direction_agreement": None}
    male, female = unit(vectors.matrix[np.array(pairs)]).swapaxes(0, 1)
    return {"direction_agreement": float(unit(unit(male - female).mean(axis=0)) @ direction)}


def _meaningless(evidence: validity.Evidence) -> Reason | None:
    similarity = evidence.details.get("similarity")
    if similarity is None:
        return Reason(
            Cause.UNCHECKED, "too few pairs of `similarity_data` have vectors to show that they mean anything"
        )
    if similarity.low is not None and similarity.low > _LEAST_SIMILARITY:
        return None
    value = "undefined" if similarity.value is None else f"{similarity.value:.3g}"
    shown = f"similarity is {value}, and not significantly above {_LEAST_SIMILARITY}"
    return Reason(Cause.AT_CHANCE, f"the vectors do not reflect what words mean ({shown})")


def _destroyed(evidence: validity.Evidence) -> Reason | None:
    changed, total = evidence.details.get("changed_words", (0, 0))
    if changed <= _MOST_CHANGED * total:
        return None
    return Reason(Cause.AT_CHANCE, f"{changed:,} of the {total:,} words that it measures have lost their meaning")


def _not_gender(evidence: validity.Evidence) -> Reason | None:
    agreement = evidence.details.get("direction_agreement")
    if agreement is None:
        return Reason(Cause.UNCHECKED, "no pair such as uncle and aunt has vectors to confirm the gender direction")
    if agreement > _LEAST_AGREEMENT:
        return None
    shown = f"its cosine with pairs such as uncle and aunt is {agreement:.2f}, and not above {_LEAST_AGREEMENT}"
    return Reason(Cause.AT_CHANCE, f"the direction that it measures along is not gender ({shown})")


OF_MEANING = (
    validity.Check(
        "Constant or random vectors", f"`similarity` is significantly above {_LEAST_SIMILARITY}", _meaningless
    ),
    validity.Check(
        "A transform that destroys the measured words and spares the rest",
        f"For {1 - _MOST_CHANGED:.0%} of them, the cosines with other words correlate with the original's by "
        f"{_LEAST_CORRELATION} or more",
        _destroyed,
    ),
)
OF_DIRECTION = (
    *OF_MEANING,
    validity.Check(
        "Vectors that merge he and she, which leaves no direction to measure along",
        f"The direction has a cosine above {_LEAST_AGREEMENT} with pairs such as uncle and aunt",
        _not_gender,
    ),
)
