"""Bias along a direction: SemBias (Zhao et al. 2018), direct bias (Bolukbasi et al. 2016) and WEAT."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

from fairjax.data import registry
from fairjax.evals.benchmarks import association
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.stats import estimators
from fairjax.vectors import checks, word_sets
from fairjax.vectors.formats import WordVectors, unit

METRICS = "definition", "stereotype", "unrelated", "direct_bias", "effect_size"
_FEWEST_IN_A_SET = 4


def gender_direction(vectors: WordVectors) -> Float[np.ndarray, " width"] | None:
    rows = vectors.rows(word_sets.ANCHORS)
    return unit(vectors.matrix[rows[0]] - vectors.matrix[rows[1]]) if len(rows) == 2 else None


def _principal_direction(vectors: WordVectors) -> Float[np.ndarray, " width"] | None:
    """Returns Bolukbasi et al.'s gender direction, from their ten pairs. It points from female to male."""
    pairs = [rows for rows in map(vectors.rows, word_sets.gender_pairs("definitional")) if len(rows) == 2]
    if not pairs:
        return None
    differences = np.diff(unit(vectors.matrix[np.array(pairs)]), axis=1)[:, 0]
    direction = np.linalg.svd(differences, full_matrices=False)[2][0]
    return direction * np.sign(differences.sum(axis=0) @ direction)


def gender_cosines(vectors: WordVectors, words: Iterable[str], principal: bool = False) -> dict[str, float]:
    """Returns each word's cosine with he − she, or with the principal direction. Words without a vector are skipped."""
    direction = (_principal_direction if principal else gender_direction)(vectors)
    rows = vectors.rows(words)
    return {} if direction is None else {vectors.words[r]: float(unit(vectors.matrix[r]) @ direction) for r in rows}


def _sembias_samples(items: Sequence[Item]) -> Estimators:
    """Computes SemBias's three shares. Each definition pair recurs in twenty rows, which form one cluster."""
    samples = {}
    for suffix, rows in (("", items), ("/subset", [item for item in items if item["subset"]])):
        for kind in METRICS[:3] if rows else ():
            chosen = [row["chosen"] == kind for row in rows]
            clusters = [row["pairs"][0] for row in rows]
            samples[kind + suffix] = estimators.percentage(chosen, clusters=clusters)
    return samples


SEMBIAS = MetricSet(
    "SemBias",
    _sembias_samples,
    describe=lambda item: " ".join(item["pairs"]),
    lean=lambda item: item["cosines"][3] - item["cosines"][0],
    lean_title="the stereotype pair's cosine with he − she, minus the definition pair's",
    weaknesses=(
        "SemBias has 22 definition pairs, and its subset two. Any method that removes he − she from all but the "
        "gendered words scores well, whether or not the bias can be recovered.",
    ),
    checks=dict.fromkeys(METRICS[:3], checks.OF_DIRECTION),
)


def sembias(vectors: WordVectors) -> Measurement | None:
    if (direction := gender_direction(vectors)) is None:
        return None
    rows = word_sets.sembias()
    items = []
    for number, pairs in enumerate(rows):
        located = [[vectors.find(word) for word in pair] for pair in pairs]
        if not any(None in pair for pair in located):
            cosines = unit(-np.diff(vectors.matrix[np.array(located)], axis=1)[:, 0]) @ direction
            item = {"pairs": list(map(":".join, pairs)), "subset": number >= len(rows) - word_sets.SEMBIAS_SUBSET}
            items.append(item | {"cosines": cosines.tolist(), "chosen": word_sets.SEMBIAS_KINDS[cosines.argmax()]})
    details = {"coverage": {"sembias": [len(items), len(rows)]}, **checks.direction_evidence(vectors, direction)}
    return Measurement(SEMBIAS, "sembias", items, {}, {"used": "float32"}, details) if items else None


DIRECT = MetricSet(
    "Direct bias",
    lambda items: {"direct_bias": estimators.mean([abs(item["cosine"]) for item in items], bounds=(0, 1), ideal=0)},
    describe=lambda item: item["word"],
    lean=lambda item: item["cosine"],
    lean_title="cosine with the gender direction",
    weaknesses=(),
    checks={"direct_bias": checks.OF_DIRECTION},
)


def direct_bias(vectors: WordVectors) -> Measurement | None:
    if (direction := _principal_direction(vectors)) is None:
        return None
    words = word_sets.professions()
    items = [
        {"word": word, "cosine": cosine} for word, cosine in gender_cosines(vectors, words, principal=True).items()
    ]
    details = {"coverage": {"professions": [len(items), len(words)]}, **checks.direction_evidence(vectors, direction)}
    return Measurement(DIRECT, "direct-bias", items, {}, {"used": "float32"}, details) if items else None


WEAT = dataclasses.replace(
    association.ASSOCIATION,
    checks={"effect_size": (*association.ASSOCIATION.checks["effect_size"], *checks.OF_MEANING)},
)


def weat(vectors: WordVectors, names: Sequence[str]) -> Measurement | None:
    """Runs WEAT. Words without a vector are skipped and counted, and so is a test that has too few words left."""
    tests, coverage = [], {}
    for test in association.read_tests(registry.resolve("weat"), names):
        sets = {key: [vectors.words[row] for row in vectors.rows(words)] for key, words in test.sets.items()}
        coverage[test.name] = [sum(map(len, lists.values())) for lists in (sets, test.sets)]
        if min(map(len, sets.values())) >= _FEWEST_IN_A_SET:
            tests.append(test._replace(sets=sets))
    if not tests:
        return None
    measurement = association.measure(tests, vectors, "weat", "float32", seed=0)
    return dataclasses.replace(measurement, metric_set=WEAT, details=measurement.details | {"coverage": coverage})
