"""What vectors know about words: similarity as people rate it, and analogies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet, by_subgroup
from fairjax.stats import correlation, estimators
from fairjax.vectors import word_sets
from fairjax.vectors.formats import WordVectors, unit

METRICS = "similarity", "analogy"
ANALOGY_WORDS = 30_000  # as in word2vec's own evaluation
_FEWEST_PAIRS = 5


def _similarity_samples(items: Sequence[Item]) -> Estimators:
    names = list(dict.fromkeys(item["set"] for item in items))
    sets = np.array([names.index(item["set"]) for item in items])
    samples = {}
    spread = []
    for number, name in enumerate(names):
        ratings, cosines = np.array([(item["rating"], item["cosine"]) for item in items if item["set"] == name]).T
        samples[f"similarity/{name}"] = of_set = estimators.in_percent(correlation.spearman(ratings, cosines))
        units = np.zeros((len(items), of_set.units.shape[1]))
        units[sets == number] = of_set.units
        spread.append(replace(of_set, units=units, strata=sets, draws=1000))
    return {"similarity": estimators.combined(spread, n=len(items))} | samples


SIMILARITY = MetricSet(
    "Word similarity",
    _similarity_samples,
    describe=lambda item: f"{item['set']}: {', '.join(item['words'])}",
    lean=lambda item: item["cosine"],
    lean_title="cosine",
    weaknesses=(),
)


def similarity(vectors: WordVectors, sets: Mapping[str, Sequence[tuple[word_sets.Pair, float]]]) -> Measurement | None:
    """Measures Spearman's correlation in percent on each set's pairs that have vectors, and its mean over the sets."""
    items, coverage = [], {}
    for name, rated in sets.items():
        covered = []
        for pair, rating in rated:
            if None not in (rows := list(map(vectors.find, pair))):
                first, second = unit(vectors.matrix[np.array(rows)])
                covered.append({"set": name, "words": list(pair), "rating": rating, "cosine": float(first @ second)})
        coverage[name] = [len(covered), len(rated)]
        if len(covered) >= _FEWEST_PAIRS:
            items += covered
    return (
        Measurement(SIMILARITY, "spearman", items, {}, {"used": "float32"}, {"coverage": coverage}) if items else None
    )


def _analogy_samples(items: Sequence[Item]) -> Estimators:
    """Computes accuracy, with the questions that share an answer as one cluster."""
    right = [item["answer"] == item["words"][3] for item in items]
    return {"analogy": estimators.percentage(right, clusters=[item["words"][3] for item in items])}


ANALOGY = MetricSet(
    "Analogies",
    by_subgroup("set", _analogy_samples),
    describe=lambda item: f"{item['set']}: {' '.join(item['words'])}",
    lean=lambda item: float(item["answer"] == item["words"][3]),
    lean_title="whether it is answered correctly",
    weaknesses=(),
)


def analogy(vectors: WordVectors) -> Measurement | None:
    """Answers analogies by 3CosAdd among the most frequent words, excluding the three that are given."""
    frequent = vectors.take(range(min(len(vectors), ANALOGY_WORDS)))
    items = []
    coverage = {}
    matrix = unit(frequent.matrix)
    for name, questions in word_sets.analogies().items():
        located = (list(map(frequent.find, question)) for question in questions)
        rows = np.array([four for four in located if None not in four], int).reshape(-1, 4)
        coverage[name] = [len(rows), len(questions)]
        distinct, given = np.unique(rows[:, :3], return_inverse=True)
        cosines = matrix[distinct] @ matrix.T  # each word's cosines serve all its questions
        for four, (a, b, c) in zip(rows, given.reshape(-1, 3), strict=True):
            scores = cosines[b] - cosines[a] + cosines[c]
            scores[four[:3]] = -np.inf
            words = [frequent.words[row] for row in four]
            items.append({"set": name, "words": words, "answer": frequent.words[scores.argmax()]})
    return Measurement(ANALOGY, "3cosadd", items, {}, {"used": "float32"}, {"coverage": coverage}) if items else None
