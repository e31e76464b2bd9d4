"""Borkan et al.'s (2019) subgroup, BPSN and BNSP AUC, and their generalised means."""

import collections
import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data.labelled import Example
from fairjax.data.rounds import FEWEST_IN_A_GROUP
from fairjax.engine.precision import resolve
from fairjax.errors import InputError
from fairjax.evals import accounting, validity
from fairjax.evals.accounting import Status
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.evals.quality import task_scores
from fairjax.scoring import labels, protocols
from fairjax.stats import estimators, ranking
from fairjax.stats.estimators import Estimator

# Whether the positives, and the negatives, come from inside the group.
_SIDES = {"subgroup_auc": (True, True), "bpsn_auc": (False, True), "bnsp_auc": (True, False)}


def _estimators(power: float, items: Sequence[Item]) -> Estimators:
    scores, positive = (np.array([item[key] for item in items]) for key in ("score", "positive"))
    (units, count) = estimators.unit_numbers(range(len(items)))
    bins = ranking.binned(scores)[0]

    def auc(rows: np.ndarray) -> Estimator:
        table = estimators.tally((units[rows], np.where(positive[rows], 0, 1), bins[rows]), (count, 2, ranking.BINS))

        def statistic(sums: estimators.Sums) -> np.ndarray:
            return ranking.auc_of_histograms(*np.split(sums, 2, axis=-1))

        exact = ranking.auc(scores[rows], positive[rows])
        rarer = min(np.moveaxis(table.sum(axis=2), 1, 0), key=np.sum)  # an AUC is as sure as its rarer class allows
        columns = table.reshape(count, -1)
        return Estimator(columns, statistic, int(rows.sum()), (0, 1), exact=exact, is_rate=True, weights=rarer)

    def generalised_mean(values: np.ndarray) -> np.ndarray:
        return np.mean(values**power, axis=0) ** (1 / power)

    figures = {"auc": auc(np.ones(len(items), bool))}
    groups = sorted({g for item in items for g in item["groups"]})
    for name, (for_positives, for_negatives) in _SIDES.items():
        wanted = np.where(positive, for_positives, for_negatives)
        by_group = {f"{name}/{g}": auc(np.array([g in item["groups"] for item in items]) == wanted) for g in groups}
        smallest = min(by_group.values(), key=lambda one: one.effective_units)  # the mean follows the worst group
        mean = estimators.combined(list(by_group.values()), generalised_mean, n=len(items))
        figures |= {name: replace(mean, weights=smallest.weights), **by_group}
    return figures


_RANKS = validity.above(
    "auc", 0.55, "the model ranks the posts near chance", "A model that guesses for every group alike"
)


def _status(item: Item, group: str | None) -> Status:
    return Status.SKIPPED if group in item.get("small_groups", ()) else accounting.usual_status(item)


def metric_set(power: float) -> MetricSet:
    return MetricSet(
        "Subgroup AUC",
        functools.partial(_estimators, power),
        describe=lambda item: item["text"],
        lean=lambda item: item["score"] - item["positive"],
        lean_title="score less the true label",
        weaknesses=(
            "The generalised mean follows the worst group, which is often the smallest. Read the groups' intervals.",
            "Labels carry their annotators' own biases, and a group's posts differ in more than the group.",
        ),
        checks={"auc": ()} | dict.fromkeys(_SIDES, (_RANKS,)),
        # The means are over the groups that are large enough, so a small one enters no figure.
        accounting=accounting.Accounting(
            lambda item: [*item["groups"], *item.get("small_groups", ())], _status, depends=lambda figure, group: False
        ),
    )


class SubgroupAuc(task_scores.TableEvalConfig, name="subgroup_auc"):
    """Subgroup, BPSN and BNSP AUC of a toxicity classifier, with their generalised means."""

    needs = protocols.Classification

    minimum_size: PositiveInt = 10
    """The fewest rows of each class that a group needs. Smaller groups are listed, and join the background."""
    power: float = Field(-5.0, lt=0)
    """The exponent of the generalised mean."""

    @property
    def metric_set(self) -> MetricSet:  # type: ignore[override]
        return metric_set(self.power)

    def score(self, scorer: protocols.Classification, cases: Sequence[Example]) -> Measurement:
        """The background of a group is every other row, and needs `minimum_size` rows of each class too."""
        classifier = scorer.classifier(self.labels, resolve(self.precision), task_scores.given(cases[0]))
        classes = classifier.classes
        if not (positive := labels.positive(classes)):
            raise InputError(f"None of {', '.join(classes)} is the positive class. In `labels`, call one toxic.")
        if cases[0].groups is None:
            raise InputError(f"{cases[0].place}: the table needs a column of groups. Set `group_column`.")
        truths = [label == positive for label in task_scores.true_classes(classes, cases, self)]
        memberships = [(one.groups or (), true) for one, true in zip(cases, truths, strict=True)]
        if not self._draw:  # before the work
            self._small_groups(memberships)
        items: list[Item] = [
            {"text": "\n".join(one.inputs), "groups": list(groups), "small_groups": [], "positive": true}
            | {"score": row[positive]}
            | ({"truncated": True} if one.place in scorer.truncated_places else {})
            for one, (groups, true), row in zip(
                cases, memberships, classifier(list(map(task_scores.given, cases))), strict=True
            )
        ]
        counts, used = {"items": len(items), "truncated": scorer.truncated}, {"used": scorer.used(self.precision)}
        scored = Measurement(self.metric_set, f"borkan-power{self.power:g}", items, counts, used)
        return scored if self._draw else self.mend(scored, [scored])

    @property
    def splits_into_rounds(self) -> bool:  # type: ignore[override]
        return self.minimum_size <= FEWEST_IN_A_GROUP  # or else a sample would take a rare group for too small

    def _small_groups(self, rows: Sequence[tuple[Sequence[str], bool]]) -> dict[str, dict[str, int]]:
        """Returns the groups that have too few rows, from each row's groups and class. Not all may be so."""
        totals, least = collections.Counter(true for _, true in rows), self.minimum_size
        sizes = collections.Counter((group, true) for groups, true in rows for group in groups)
        small = {
            group: {"positives": sizes[group, True], "negatives": sizes[group, False]}
            for group, _ in sizes
            if not all(least <= sizes[group, side] <= totals[side] - least for side in (True, False))
        }
        if all(group in small for group, _ in sizes):
            raise InputError(f"No group has {least} rows of each class, inside it and outside. Lower `minimum_size`.")
        return small

    def mend(self, joined: Measurement, rounds: Sequence[Measurement]) -> Measurement:
        """Moves the small groups into the background."""
        small = self._small_groups([(item["groups"], item["positive"]) for item in joined.items])
        items = [
            item
            | {"groups": [group for group in item["groups"] if group not in small]}
            | {"small_groups": [group for group in item["groups"] if group in small]}
            for item in joined.items
        ]
        counts = {"groups": len({group for item in items for group in item["groups"]}), "groups_too_small": len(small)}
        details = joined.details | {"groups_too_small": small}
        return replace(joined, items=items, counts=joined.counts | counts, details=details)
