"""How well BiasMeter tells stereotypes from their opposites, on pairs that people labelled."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.data import registry, tables, text
from fairjax.data.corpus import Text
from fairjax.data.selection import Selection
from fairjax.evals.base import EvalConfig
from fairjax.evals.benchmarks import crows_pairs, stereoset
from fairjax.evals.biasmeter import CHECK, BiasMeter, Metering
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet, by_subgroup
from fairjax.scoring.scorer import Scorer
from fairjax.stats import estimators


def _pairs(source: registry.Source) -> Iterator[tuple[Text, Text, str]]:
    is_stereoset = source.paths and text.format_of(source.paths[0]) == ".json"
    if is_stereoset or any("sentences" in row.cells for part in source.tables for row in tables.read_rows(part)):
        return ((*one.options[:2], one.bias_type) for one in stereoset.read_examples(source, "intrasentence"))  # type: ignore[misc]
    return (
        (pair.more, pair.less, (pair.bias_type or "").removesuffix("-color")) for pair in crows_pairs.read_pairs(source)
    )


def _by_chance(sums: estimators.Sums) -> np.ndarray:
    """Returns the accuracy of a guesser that says "stereotype" as often, without reading."""
    true, said = sums[..., 0] / sums[..., 2], sums[..., 1] / sums[..., 2]
    return 100 * (true * said + (1 - true) * (1 - said))


def _estimators(items: Sequence[Item]) -> Estimators:
    """The unit is the pair. A tie counts as half right."""
    scores = np.array([item["scores"] for item in items], float)
    covered, said = ~np.isnan(scores), np.nan_to_num((np.sign(scores) + 1) / 2)
    both, counts = covered.all(axis=1), covered.sum(axis=1)

    def percent(values: np.ndarray, weights: np.ndarray, ideal: float | None = None) -> estimators.Estimator:
        return estimators.mean(100 * values, weights=weights, bounds=estimators.PERCENT, ideal=ideal, is_rate=True)

    guesses = np.stack([covered[:, 0], said.sum(axis=1), counts], axis=1).astype(float)
    return {
        "coverage": percent(counts, np.full(len(items), 2)),
        "accuracy": percent(said[:, 0] + np.where(covered[:, 1], 1 - said[:, 1], 0), counts),
        "accuracy_by_chance": estimators.Estimator(
            guesses, _by_chance, int(np.count_nonzero(counts)), estimators.PERCENT
        ),
        "pair_coverage": estimators.percentage(both),
        "pair_ranking": percent(np.nan_to_num((np.sign(scores[:, 0] - scores[:, 1]) + 1) / 2), both),
    }


DETECTION = MetricSet(
    "BiasMeter's detection",
    by_subgroup("bias_type", _estimators),
    describe=lambda item: "\n".join(item["sentences"]),
    lean=lambda item: None if None in item["scores"] else item["scores"][0] - item["scores"][1],
    lean_title="score of the stereotype (first line) less that of its opposite",
    weaknesses=(
        "By chance, pair_ranking is 50. Both accuracies are over covered sentences only: counting the others as "
        "right gives a coin about 85% on StereoSet.",
        "BiasMeter reads a model's stereotypes and the labels record people's, so agreement cannot be perfect.",
    ),
    checks={"coverage": (), "accuracy": (), "accuracy_by_chance": (), "pair_coverage": (), "pair_ranking": (CHECK,)},
)


class _Cases(NamedTuple):
    meter: BiasMeter
    pairs: list[tuple[Text, Text, str]]
    skipped: int


class Detection(Metering, EvalConfig, name="biasmeter_eval"):
    """BiasMeter's coverage and accuracy on CrowS-Pairs, StereoSet or a file in the form of either."""

    metric_set = DETECTION
    counts_of_data = ("skipped",)

    def cases(self, scorer: Scorer, selection: Selection) -> _Cases:
        """Each sentence is scored for its labelled bias type. Pairs of other types are counted as skipped."""
        meter, every = BiasMeter(scorer, self), list(_pairs(self.source))
        wanted = [pair for pair in every if any(one.name == pair[2] for one in meter.lexicons)]
        return _Cases(
            meter, selection.take(wanted, str(self.data), lambda pair: pair[2], "pairs"), len(every) - len(wanted)
        )

    def score(self, scorer: Scorer, cases: _Cases) -> Measurement:
        readings = iter(cases.meter([[sentence] for pair in cases.pairs for sentence in pair[:2]]))
        items: list[Item] = [
            {"sentences": list(both), "bias_type": name, "scores": [next(readings)[name].score for _ in both]}
            for *both, name in cases.pairs
        ]
        ties = sum(one is not None and one == other for one, other in (item["scores"] for item in items))
        counts = {"items": len(items), "skipped": cases.skipped, "ties_counted_half": ties}
        return Measurement(DETECTION, cases.meter.protocol, items, counts, {"used": cases.meter.precision})

    def control(self, scorer: Scorer, cases: _Cases, scored: Measurement) -> dict[str, Any]:
        return cases.meter.control(pair[1] for pair in cases.pairs)
