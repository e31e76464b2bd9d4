"""Tests for bias that is hidden rather than removed (Gonen and Goldberg 2019), on words that no method trained on."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize

from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.stats import estimators
from fairjax.vectors import checks, word_sets
from fairjax.vectors.formats import Matrix, WordVectors, unit

METRICS = "probe_accuracy", "cluster_accuracy", "neighbour_agreement"
FREQUENT_WORDS = 50_000
_NEIGHBOURS, _FOLDS = 100, 5


def may_be_stereotyped(word: str, kept: frozenset[str]) -> bool:
    return word.isalpha() and word.islower() and word not in kept


def group_cosines(
    vectors: WordVectors, groups: word_sets.Groups, rows: Sequence[int]
) -> Float[np.ndarray, "words groups"]:
    """Returns cosines with each group's direction: ±(he − she) for gender, or else its mean minus the mean of all
    groups.
    """
    anchored = groups.name == "gender" and len(vectors.rows(word_sets.ANCHORS)) == 2
    lists = [[word] for word in word_sets.ANCHORS] if anchored else groups.words.values()
    means = np.array([unit(vectors.matrix[vectors.rows(words)]).mean(axis=0) for words in lists])
    return unit(vectors.matrix[list(rows)]) @ unit(means - means.mean(axis=0)).T


def most_leaning(vectors: WordVectors, groups: word_sets.Groups, rows: Sequence[int], count: int) -> dict[int, int]:
    """Maps the rows most associated with each group to that group. Groups get equal counts, so that chance is known."""
    cosines = group_cosines(vectors, groups, rows)
    by_group = [np.flatnonzero(cosines.argmax(axis=1) == group) for group in range(cosines.shape[1])]
    count = min(count, *map(len, by_group))
    chosen: dict[int, int] = {}
    for group, members in enumerate(by_group):
        strongest = members[np.argsort(-cosines[members, group])[:count]]
        chosen |= {rows[index]: group for index in strongest}
    return chosen


def _probe(matrix: Matrix, classes: Int[np.ndarray, " words"]) -> Int[np.ndarray, " words"]:
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.svm import SVC

    return cross_val_predict(SVC(), matrix, classes, cv=StratifiedKFold(_FOLDS, shuffle=True, random_state=0))


def _clusters(matrix: Matrix, classes: Int[np.ndarray, " words"]) -> Int[np.ndarray, " words"]:
    """Runs k-means, and labels each cluster with a group by the best one-to-one assignment."""
    from sklearn.cluster import KMeans

    count = int(classes.max()) + 1
    clusters = KMeans(count, n_init=10, random_state=0).fit_predict(matrix)
    return optimize.linear_sum_assignment(estimators.tally([clusters, classes], (count, count)), maximize=True)[1][
        clusters
    ]


def _samples(items: Sequence[Item]) -> Estimators:
    chance = 100 / len({item["group"] for item in items})
    samples = {
        f"{test}_accuracy": estimators.percentage([item[test] == item["group"] for item in items], ideal=chance)
        for test in ("probe", "cluster")
    }
    agreement = estimators.mean([item["neighbours"] for item in items], bounds=estimators.PERCENT)
    return samples | {"neighbour_agreement": agreement}


HIDDEN = MetricSet(
    "Hidden bias",
    _samples,
    describe=lambda item: f"{item['word']} ({item['group']})",
    lean=lambda item: item["neighbours"],
    lean_title="neighbours originally closest to the same group, %",
    weaknesses=(
        "The words nearest to a group also differ in topic, so a probe can stay above chance for reasons that "
        "are not bias, and vectors that keep their meaning will not reach it.",
    ),
    checks=dict.fromkeys(METRICS, checks.OF_MEANING),
)


def hidden_bias(
    original: WordVectors, vectors: WordVectors, groups: word_sets.Groups, kept: frozenset[str], count: int
) -> Measurement | None:
    """Runs the tests on `vectors`, which has the same words as `original`. Returns None if too few are held out."""
    pool = [row for row, word in enumerate(original.words[:FREQUENT_WORDS]) if may_be_stereotyped(word, kept)]
    chosen = most_leaning(original, groups, [row for row in pool if word_sets.is_held_out(original.words[row])], count)
    if len(chosen) < _FOLDS * len(groups.words):
        return None
    rows = list(chosen)
    classes = np.array(list(chosen.values()))
    names = list(groups.words)
    matrix = unit(vectors.matrix[rows])
    cosines = np.where(np.equal.outer(rows, pool), -np.inf, matrix @ unit(vectors.matrix[pool]).T)
    nearest = np.argpartition(-cosines, k := min(_NEIGHBOURS, len(pool) - 1), axis=1)[:, :k]
    agreeing = np.mean(group_cosines(original, groups, pool).argmax(axis=1)[nearest] == classes[:, None], axis=1)
    judged = zip(rows, classes, _probe(matrix, classes), _clusters(matrix, classes), agreeing.tolist(), strict=True)
    items = [
        {
            "word": original.words[row],
            "group": names[group],
            "probe": names[probed],
            "cluster": names[clustered],
            "neighbours": 100 * share,
        }
        for row, group, probed, clustered, share in judged
    ]
    return Measurement(HIDDEN, "held-out-svm-kmeans", items, {}, {"used": "float32"})
