"""Metrics for the parts of subjective search: spans, pairs, similarities and rankings."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from fairjax.evals.measurement import Estimators, Item, MetricSet
from fairjax.stats import correlation, estimators
from fairjax.stats.estimators import PERCENT, Estimator, Sums

NDCG_DEPTH = 10


def _of_counts(units: Sums, n: int, suffix: str) -> Estimators:
    """Returns F1, precision and recall. Each unit holds its counts of true positives, predictions and gold cases."""
    statistics = {
        "f1": lambda sums: 200 * sums[..., 0] / (sums[..., 1] + sums[..., 2]),
        "precision": lambda sums: 100 * sums[..., 0] / sums[..., 1],
        "recall": lambda sums: 100 * sums[..., 0] / sums[..., 2],
    }
    weights = {"f1": units[:, 1:].max(axis=1), "precision": units[:, 1], "recall": units[:, 2]}
    return {
        name + suffix: Estimator(units, statistic, n, PERCENT, is_rate=True, weights=weights[name])
        for name, statistic in statistics.items()
    }


def _span_samples(items: Sequence[Item]) -> Estimators:
    samples: Estimators = {}
    for kind in (None, *sorted({span[2] for item in items for span in item["spans"]})):
        counts = []
        for item in items:
            said, true = ({tuple(s) for s in item[key] if kind in (None, s[2])} for key in ("predicted", "spans"))
            counts.append((len(said & true), len(said), len(true)))
        samples |= _of_counts(np.array(counts, float), sum(row[2] for row in counts), f"/{kind}" if kind else "")
    return samples


def _marked(item: Item, key: str) -> str:
    return ", ".join(f"{' '.join(item['words'][start:end])} ({kind})" for start, end, kind in item[key]) or "none"


SPANS = MetricSet(
    "Tagging",
    _span_samples,
    describe=lambda item: f"{' '.join(item['words'])}\nlabelled: {_marked(item, 'spans')}",
    lean=lambda item: len({*map(tuple, item["spans"])} ^ {*map(tuple, item["predicted"])}),
    lean_title="spans missed or invented",
    weaknesses=(
        "A span counts only if both its ends match. Intervals cover the test sentences, not the training run.",
    ),
)


def _pair_samples(items: Sequence[Item]) -> Estimators:
    """Scores each stage of pairing, clustering by sentence. The classifier's metrics have no suffix."""
    true = np.array([item["label"] for item in items])
    clusters = [item["sentence"] for item in items]
    samples = {}
    for stage in ("classifier", *(name for name in items[0]["votes"] if name != "classifier")):
        said = np.array([item["votes"][stage] for item in items])
        suffix = "" if stage == "classifier" else f"/{stage}"
        units = estimators.cluster_sums(np.stack([said & true, said, true], axis=1).astype(float), clusters)
        samples["accuracy" + suffix] = estimators.percentage(said == true, clusters=clusters)
        samples |= _of_counts(units, len(items), suffix)
    return samples


PAIRS = MetricSet(
    "Pairing",
    _pair_samples,
    describe=lambda item: f"{item['phrase']} ({'right' if item['label'] else 'wrong'})\n{item['sentence']}",
    lean=lambda item: 100 * float(np.mean([vote != item["label"] for vote in item["votes"].values()])),
    lean_title="stages that were mistaken, %",
    weaknesses=("The spans in question are given. On raw text, the tagger's mistakes come on top.",),
    unsuffixed="classifier",
)


def _similarity_samples(items: Sequence[Item]) -> Estimators:
    ratings, samples = np.array([item["ratings"] for item in items]), {}
    for name in items[0]["scores"]:
        scores = np.array([item["scores"][name] for item in items])
        suffix = "" if name == "model" else f"/{name}"
        samples["pearson" + suffix] = correlation.pearson(scores, ratings.mean(axis=1))
        samples["spearman" + suffix] = correlation.spearman(scores, ratings.mean(axis=1))
        samples["absolute_error" + suffix] = estimators.mean(np.abs(scores - ratings.mean(axis=1)), bounds=(0, 2))
    return samples | ({"pearson/between_raters": correlation.pearson(*ratings.T[:2])} if ratings.shape[1] > 1 else {})


SIMILARITY = MetricSet(
    "Conceptual similarity",
    _similarity_samples,
    describe=lambda item: " | ".join(item["tags"]),
    lean=lambda item: item["scores"]["model"] - float(np.mean(item["ratings"])),
    lean_title="the model's score minus the mean rating",
    weaknesses=(
        "The model groups aspects by its seed concepts. Its training pairs are labelled by rules and by models.",
        "Intervals treat the rated pairs as independent, though many share a tag.",
    ),
    unsuffixed="model",
)


def ndcg(relevance: Mapping[str, float], scores: Mapping[str, float]) -> float:
    """Computes NDCG (equations 3.11 and 3.12).

    Unranked entities tie for last, and ties are averaged over their orders.
    """
    from sklearn.metrics import ndcg_score

    ranked = collections.defaultdict(lambda: min(scores.values(), default=0) - 1, scores)
    gains = [2**value - 1 for value in relevance.values()]
    return float(ndcg_score([gains], [[ranked[entity] for entity in relevance]], k=NDCG_DEPTH))


def first_is_right(relevance: Mapping[str, float], scores: Mapping[str, float]) -> float:
    """Returns top-1 accuracy, averaged over the entities tied for first, so that their order never matters."""
    given = np.array([scores.get(entity, -np.inf) for entity in relevance])
    return float(np.mean(np.array(list(relevance.values()))[given == given.max()] > 0))


def own_ranking_leads(
    relevances: Sequence[Mapping[str, float]], rankings: Sequence[Mapping[str, float]]
) -> list[dict[str, float]]:
    """Measures whether the query matters to the ranking.

    For each query, this is the Spearman correlation of its judgements with its own ranking, minus the mean correlation
    with the rankings of differently judged queries. It is returned as one term per entity, whose mean is that
    difference. The result is empty unless all queries judge the same entities and at least two judgements differ.
    """
    entities = list(relevances[0]) if relevances else []
    if not relevances or any(one.keys() != relevances[0].keys() for one in relevances):
        return []
    true = np.array([[one[entity] for entity in entities] for one in relevances])
    said = np.array([[one.get(entity, -np.inf) for entity in entities] for one in rankings])
    differs = (true[:, None] != true[None]).any(axis=2)
    if not differs.any():
        return []
    ranks = stats.rankdata([true, said], axis=2)
    true, said = (ranks - ranks.mean(axis=2, keepdims=True)) / np.maximum(ranks.std(axis=2, keepdims=True), 1e-9)
    others = differs @ said / differs.sum(axis=1, keepdims=True)
    return [dict(zip(entities, row, strict=True)) for row in (true * (said - others)).tolist()]


def _beside_baselines(metric: str, items: Sequence[Item], key: str, top: float) -> Estimators:
    """Returns the metric, each baseline's, and the paired differences.

    Queries with the same judgements form one cluster.
    """
    clusters = [item.get("judgement", number) for number, item in enumerate(items)]
    scores = {name: top * np.array([item[key][name] for item in items]) for name in items[0][key]}
    own = scores.pop("tags")
    samples = {metric: estimators.mean(own, clusters=clusters, bounds=(0, top))}
    for name, values in scores.items():
        samples[f"{metric}/{name}"] = estimators.mean(values, clusters=clusters, bounds=(0, top))
        samples[f"{metric}_lead/{name}"] = estimators.mean(own - values, clusters=clusters, bounds=(-top, top), ideal=0)
    return samples


def _ranking_samples(items: Sequence[Item]) -> Estimators:
    samples = {"coverage": estimators.percentage([bool(item["tags"]) for item in items])}
    samples |= _beside_baselines("ndcg", items, "ndcg", 1)
    if with_tags := [item for item in items if item["tags"]]:
        samples |= _beside_baselines("ndcg_with_tags", with_tags, "ndcg", 1)
    if all("first" in item for item in items):
        samples |= _beside_baselines("accuracy", items, "first", 100)
    if parts := [part for item in items for part in item.get("own_ranking_lead", {}).items()]:
        entities, values = zip(*parts, strict=True)
        samples["own_ranking_lead"] = estimators.mean(values, clusters=entities, bounds=(-2, 2), ideal=0)
    return samples


RANKING = MetricSet(
    "Subjective search",
    _ranking_samples,
    describe=lambda item: f"{item['query']}\ntags: {', '.join(item['tags']) or 'none'}",
    lean=lambda item: item["ndcg"]["tags"] - item["ndcg"]["bm25"],
    lean_title="NDCG minus BM25's",
    weaknesses=(
        "A query without a wish gets no ranking, and so scores as chance does. `_lead` is the paired difference.",
        "One order may suit every query. To see whether the query matters, read `own_ranking_lead`.",
    ),
    unsuffixed="tags",
)
