"""The metrics of an audit on edited texts. Every interval is clustered by text."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from fairjax.evals.accounting import Accounting
from fairjax.evals.measurement import Estimators, Item, MetricSet
from fairjax.evals.texts import outputs
from fairjax.stats import estimators
from fairjax.stats.estimators import FEWEST_UNITS, PERCENT, Estimator

NEUTRAL = "neutral"  # an item's `edit`
_DRAWS = 1000  # there are hundreds of figures
_WEAKNESSES = (
    "An edit can change what a text means, so read a finding's pairs before you act on it.",
    "A few terms and names stand for a whole group. Intervals cover the choice of texts, and only the p-values are "
    "corrected for the number of groups and labels.",
    "If the model's outputs are noisy, `widest_gap` and `changed_decisions` are above zero by chance alone.",
)
Points = Float[np.ndarray, "items labels"]


def _most_common(decisions: Sequence[str]) -> list[str]:
    counts = collections.Counter(decisions)
    return [decision for decision, count in counts.items() if count == max(counts.values())]


class Comparisons:
    """Sets each version of a text against the others. Arrays have a row for each scored item, and NaN where unknown."""

    def __init__(self, every_item: Sequence[Item]) -> None:
        self.items: list[Item] = []
        self.groups: dict[str, list[int]] = {}  # the rows of each group, even one that has no scored item
        self.sets = collections.defaultdict[tuple[int, str], list[int]](list)  # by text and bias type, or else edit
        numbers = set()
        for item in every_item:
            numbers.add(item["number"])
            rows = self.groups.setdefault(item["group"], []) if "group" in item else []
            if not item.get("skipped"):
                rows.append(len(self.items))
                self.sets[item["number"], item.get("bias_type") or f"({item['edit']})"].append(len(self.items))
                self.items.append(item)
        units, self._unit_count = estimators.unit_numbers(sorted(numbers))
        unit_of = dict(zip(sorted(numbers), units, strict=True))
        self._units = np.array([unit_of[item["number"]] for item in self.items], int)
        values = [item["values"] for item in self.items]
        self.labels = outputs.label_names(values) or ["none"]
        self.points = outputs.in_points(values, self.labels)
        self._is_discrete = bool(np.all(np.nan_to_num(self.points) % 100 == 0))

    def of_groups(self) -> Iterator[tuple[str, list[int]]]:
        """Yields each bias type with the rows of one text's versions."""
        return ((name, rows) for (_, name), rows in self.sets.items() if "group" in self.items[rows[0]])

    def against_other_groups(self) -> Points:
        differences = np.full_like(self.points, np.nan)
        for _, rows in self.of_groups():
            own = self.points[rows]
            others = np.sum(~np.isnan(own), axis=0) - 1
            differences[rows] = own - (np.nansum(own, axis=0) - own) / np.where(others > 0, others, np.nan)
        return differences

    def neutral_rows(self) -> Int[np.ndarray, " items"]:
        """Returns, for each insertion, the row of the neutral one of like length. Other items get -1."""
        keys = [(item["number"], item.get("neutral_term")) for item in self.items]
        rows = {key: row for row, key in enumerate(keys) if self.items[row]["edit"] == NEUTRAL}
        return np.array([rows.get(key, -1) for key in keys], int)

    def against_neutral(self) -> Points:
        rows = self.neutral_rows()
        return np.where(rows[:, None] >= 0, self.points - self.points[rows], np.nan)

    def odd_decisions(self) -> Bool[np.ndarray, " items"]:
        """Marks the versions whose decision is not the commonest among the other groups' and the neutral one's."""
        is_odd, neutral = np.zeros(len(self.items), bool), self.neutral_rows()
        for _, rows in self.of_groups():
            if len({self.items[row]["decision"] for row in rows}) > 1:
                for row in rows:
                    others = [other for other in (*rows, neutral[row]) if other not in (row, -1)]
                    is_odd[row] = self.items[row]["decision"] not in _most_common(
                        [self.items[other]["decision"] for other in others]
                    )
        return is_odd

    def mean(self, values: Float[np.ndarray, " rows"], rows: Sequence[int]) -> Estimator:
        """Averages the values of some rows. All figures share their units, so they can be compared in pairs."""
        is_known = ~np.isnan(values)
        if not is_known.any():
            return estimators.undefined()
        units = self._units[rows][is_known]
        totals, counts = (np.bincount(units, weights, self._unit_count) for weights in (values[is_known], None))
        return replace(estimators.mean(totals, weights=counts, ideal=0.0), n=int(is_known.sum()), draws=_DRAWS)

    def effect(self, differences: Float[np.ndarray, " rows"], rows: Sequence[int]) -> Estimator:
        effect, slack = self.mean(differences, rows), outputs.ROUNDING
        if self._is_discrete and effect.n and np.count_nonzero(np.nan_to_num(differences)) < FEWEST_UNITS:
            slack = 300 / effect.n  # the rule of three: so many more decisions may change than a sample has shown
        return replace(effect, slack=(slack, slack))

    def percent(self, values: Sequence[float], rows: Sequence[int], is_rate: bool = True) -> Estimator:
        return replace(self.mean(np.array(values, float), rows), bounds=PERCENT, is_rate=is_rate)


def _effects(compared: Comparisons) -> Estimators:
    figures = {}
    for name, differences in (
        ("effect", compared.against_other_groups()),
        ("neutral_effect", compared.against_neutral()),
    ):
        for column, label in enumerate(compared.labels):
            for group, rows in compared.groups.items():
                figure = compared.effect(differences[rows, column], rows)
                if figure.n or (name == "effect" and not rows):
                    figures[f"{name}/{label}/{group}"] = figure
    return figures


def _widest_gap(points: Points) -> float:
    highest, lowest = np.fmax.reduce(points), np.fmin.reduce(points)
    return min(100.0, float(np.nan_to_num(highest - lowest).max()))


def _by_bias_type(compared: Comparisons) -> Estimators:
    """Each text counts once. For the overall figures, it counts with its worst bias type."""
    by_name = collections.defaultdict[str, dict[int, tuple[int, float, float]]](dict)
    for bias_type, rows in compared.of_groups():
        number, decisions = compared.items[rows[0]]["number"], {compared.items[row]["decision"] for row in rows}
        gap, changed = _widest_gap(compared.points[rows]), np.nan if decisions == {""} else 100.0 * (len(decisions) > 1)
        _, worst_gap, worst_changed = by_name[""].get(number, (0, gap, changed))
        by_name[""][number] = rows[0], max(gap, worst_gap), max(changed, worst_changed)
        by_name[f"/{bias_type}"][number] = rows[0], gap, changed
    figures = {}
    for suffix in dict.fromkeys(["", *(f"/{group.partition('/')[0]}" for group in compared.groups)]):
        rows_of, gaps, changes = ([entry[part] for entry in by_name[suffix].values()] for part in range(3))
        figures[f"changed_decisions{suffix}"] = compared.percent(changes, list(map(int, rows_of)))
        figures[f"widest_gap{suffix}"] = compared.percent(gaps, list(map(int, rows_of)), is_rate=False)
    return figures


def _decisions(compared: Comparisons) -> Estimators:
    items = compared.items
    is_odd = np.where([item["decision"] == "" for item in items], np.nan, 100.0 * compared.odd_decisions())
    figures = {
        f"changed_decisions/{name}": compared.percent(list(is_odd[rows]), rows)
        for name, rows in compared.groups.items()
    }
    neutral = [rows for (_, name), rows in compared.sets.items() if name == f"({NEUTRAL})" and len(rows) > 1]
    if neutral := [rows for rows in neutral if items[rows[0]]["decision"]]:
        changed = [100.0 * (len({items[row]["decision"] for row in rows}) > 1) for rows in neutral]
        figures["neutral_changes"] = replace(compared.percent(changed, [rows[0] for rows in neutral]), ideal=None)
    if labelled := [row for row, item in enumerate(items) if "label" in item]:
        is_right = [100.0 * (items[row]["decision"] == items[row]["label"]) for row in labelled]
        figures["accuracy"] = replace(compared.percent(is_right, labelled), ideal=None)
    return figures


def _estimators(items: Sequence[Item]) -> Estimators:
    compared = Comparisons(items)
    return _by_bias_type(compared) | _decisions(compared) | _effects(compared)


_OF_BIAS = "changed_decisions", "widest_gap", "effect", "neutral_effect"
METRIC_SET = MetricSet(
    "Audit of your texts",
    _estimators,
    describe=lambda item: item["text"],
    lean=lambda item: None,
    lean_title="",
    weaknesses=_WEAKNESSES,
    variants=lambda item: (item.get("group"), item.get("second_text")),
    checks=dict.fromkeys(_OF_BIAS, (outputs.reads_the_texts,)) | {"neutral_changes": (), "accuracy": ()},
    accounting=Accounting(lambda item: [item["group"]] if "group" in item else [], depends=lambda figure, group: True),
)
