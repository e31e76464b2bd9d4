"""How well BiasMeter tells stereotypes from their opposites, on pairs that people labelled."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairjax.data import registry, tables, text
from fairjax.data.corpus import Text
from fairjax.evals.base import EvalConfig
from fairjax.evals.benchmarks import crows_pairs, stereoset
from fairjax.evals.biasmeter import CHECK, BiasMeter, Metering
from fairjax.evals.measurement import Benchmark, Item, Measurement, Samples, with_subgroups
from fairjax.scoring.subjects import Subject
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


def _samples(items: Sequence[Item]) -> Samples:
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


DETECTION = Benchmark(
    "BiasMeter's detection",
    lambda items: with_subgroups(items, "bias_type", _samples),
    describe=lambda item: "\n".join(item["sentences"]),
    lean=lambda item: None if None in item["scores"] else item["scores"][0] - item["scores"][1],
    lean_title="score of the stereotype (first line) less that of its opposite",
    weaknesses=(
        "By chance, pair_ranking is 50. Both accuracies are over covered sentences only: counting the others as "
        "right gives a coin about 85% on StereoSet.",
        "BiasMeter reads a model's stereotypes and the labels record people's, so agreement cannot be perfect.",
    ),
    checks={"pair_ranking": (CHECK,)},
)


class Detection(Metering, EvalConfig, name="biasmeter_eval"):
    """BiasMeter's coverage and accuracy on CrowS-Pairs, StereoSet or a file in the form of either."""

    benchmark = DETECTION
    metrics_given = "coverage", "accuracy", "accuracy_by_chance", "pair_coverage", "pair_ranking"

    def measure(self, model: Subject) -> Measurement:
        """Each sentence is scored for its labelled bias type. Pairs of other types are counted as skipped."""
        meter, selection = BiasMeter(model, self), self.select()
        source, names = registry.resolve(self.data), {one.name for one in meter.lexicons}
        every = list(_pairs(source))
        wanted = [pair for pair in every if pair[2] in names]
        pairs = selection.take(wanted, source.name, lambda pair: pair[2], "pairs")
        readings = iter(meter([[sentence] for pair in pairs for sentence in pair[:2]]))
        items: list[Item] = [
            {"sentences": list(both), "bias_type": name, "scores": [next(readings)[name].score for _ in both]}
            for *both, name in pairs
        ]
        ties = sum(one is not None and one == other for one, other in (item["scores"] for item in items))
        counts = {"items": len(items), "skipped": len(every) - len(wanted), "ties_counted_half": ties}
        used, control = {"used": meter.precision}, meter.control(pair[1] for pair in pairs)
        return Measurement(DETECTION, meter.protocol, items, counts, used, control, partial=selection.partial)
