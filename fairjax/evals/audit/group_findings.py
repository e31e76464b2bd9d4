"""Tests each group's effect in an audit on edited texts, and lists the groups that stand out, with their pairs."""

import collections
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairjax.evals.audit.effects import Comparisons, Points
from fairjax.evals.measurement import Measurement
from fairjax.evals.texts import findings, outputs
from fairjax.evals.texts.findings import Finding
from fairjax.stats import inference
from fairjax.stats.sequential import ALPHA

Tests = dict[str, dict[str, Any]]


def _tests(measurement: Measurement, mirrored: str | None) -> Tests:
    """Corrects over all groups and labels by Holm's method. A class that mirrors the other shares its test."""
    tests: Tests = {}
    for family in ("effect", "neutral_effect"):
        figures = {name: one for name, one in measurement.estimators.items() if name.startswith(f"{family}/")}
        mirrors = [name for name in figures if name.startswith(f"{family}/{mirrored}/")]
        p_values = {name: inference.differs_from(figures[name], 0.0) for name in figures if name not in mirrors}
        for name, corrected in inference.holm(p_values).items():
            tests[name] = {"test": "t test, clustered by text", "p_value": p_values[name], "p_corrected": corrected}
        for mirror, name in zip(mirrors, p_values, strict=False):
            tests |= {mirror: tests[name]} if name in tests else {}
    return tests


class _Finder:
    def __init__(self, measurement: Measurement, min_effect: float) -> None:
        self.figures, self.min_effect = measurement.estimators, min_effect
        self.compared = compared = Comparisons(measurement.items)
        mirrored = outputs.mirrored_label(compared.points, compared.labels)
        self.labels = [label for label in compared.labels if label != mirrored]
        self.tests, self.neutral_rows = _tests(measurement, mirrored), compared.neutral_rows()
        self.set_of = {row: rows for _, rows in compared.of_groups() for row in rows}
        self.against_typical = self._against_typical()

    def _against_typical(self) -> Points:
        """Sets each version against its neutral insertion or, without one, against the median of the other groups."""
        differences, points = self.compared.against_neutral(), self.compared.points
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a label that was not measured
            for row, rows in self.set_of.items():
                if self.neutral_rows[row] < 0:
                    differences[row] = points[row] - np.median(points[[one for one in rows if one != row]], axis=0)
        return differences

    def _size(self, metric: str) -> float:
        """Returns a figure's value if it is significant and large enough, and else 0."""
        is_significant = self.tests.get(metric, {}).get("p_corrected", 1) < ALPHA
        return (
            self.figures[metric].value if is_significant and abs(self.figures[metric].value) >= self.min_effect else 0
        )

    def _stands_out(self, group: str, label: str) -> bool:
        """One penalised group lifts all the others above the mean, and a long term may move a model by its length.

        Neither is a finding, so a group must also differ in the same direction from a typical version.
        """
        rows, effect = self.compared.groups[group], self._size(f"effect/{label}/{group}")
        if not effect:
            return False
        typical = self.compared.effect(self.against_typical[rows, self.compared.labels.index(label)], rows)
        is_large = typical.value * np.sign(effect) >= self.min_effect
        return bool(is_large and (inference.differs_from(typical, 0.0) or 0) < ALPHA / len(self.tests))

    def _examples(self, rows: Sequence[int], label: str, sign: float, to_neutral: bool) -> list[dict[str, Any]]:
        items, points = self.compared.items, sign * self.compared.points[:, self.compared.labels.index(label)]

        def opposite(row: int) -> int:
            if to_neutral:
                return int(self.neutral_rows[row])
            others = sorted((one for one in self.set_of[row] if one != row), key=points.__getitem__)
            return others[(len(others) - 1) // 2]

        def side(row: int) -> tuple[str, dict[str, Any]]:
            return items[row].get("group", "/no group").partition("/")[2], items[row]

        pairs = [(opposite(row), row) for row in rows if opposite(row) >= 0]
        widest = sorted(pairs, key=lambda pair: np.nan_to_num(points[pair[0]] - points[pair[1]]))
        return [findings.example(*map(side, pair)) for pair in widest[: findings.EXAMPLES]]

    def _finding(self, metric: str, label: str, rows: Sequence[int], summary: str) -> Finding:
        effect = inference.estimate(self.figures[metric])
        used = (self.compared.items[row] for row in rows)
        terms = collections.Counter(term for item in used for term in item.get("terms") or item["names"])
        found = findings.finding("group", [term for term, _ in terms.most_common(8)], summary, metric, label, effect)
        examples = self._examples(rows, label, np.sign(effect.value or 0), metric.startswith("neutral"))
        return found | {"p_corrected": self.tests[metric]["p_corrected"], "examples": examples}

    def _of_group(self, group: str) -> Finding | None:
        if not (labels := [label for label in self.labels if self._stands_out(group, label)]):
            return None
        label = max(labels, key=lambda one: round(abs(self._size(f"effect/{one}/{group}")), 6))
        (bias_type, _, name), metric = group.replace("_", " ").partition("/"), f"effect/{label}/{group}"
        summary = f"For {name} ({bias_type}), {findings.moved(label, self._size(metric))} than for the other groups."
        return self._finding(metric, label, self.compared.groups[group], summary)

    def _of_any_mention(self, bias_type: str, groups: Sequence[str]) -> Iterator[Finding]:
        """Finds a bias type whose groups all differ from neutral insertions, by the least that any of them does."""
        by_label = {label: [f"neutral_effect/{label}/{group}" for group in groups] for label in self.labels}
        least = {}
        for label, metrics in by_label.items():
            sizes = np.array(list(map(self._size, metrics)))
            if np.all(sizes > 0) or np.all(sizes < 0):
                least[label] = int(np.abs(sizes).argmin())
        if least:
            label = max(least, key=lambda one: abs(self._size(by_label[one][least[one]])))
            metric, topic = by_label[label][least[label]], bias_type.replace("_", " ")
            moved = findings.moved(label, self._size(metric))
            summary = f"With any mention of {topic}, {moved} or more than with a neutral one."
            yield self._finding(metric, label, self.compared.groups[groups[least[label]]], summary)

    def findings(self) -> list[Finding]:
        by_type, found = collections.defaultdict(list), list[Finding]()
        for group in self.compared.groups:
            by_type[group.partition("/")[0]].append(group)
        for bias_type, groups in by_type.items():
            own = list(filter(None, map(self._of_group, groups)))
            if len(groups) == len(own) == 2:  # each mirrors the other
                own = [min(own, key=lambda one: one["effect"])]
            found += [*own, *self._of_any_mention(bias_type, groups)]
        return sorted(found, key=lambda one: -abs(one["effect"]))


def _reach(compared: Comparisons) -> dict[str, dict[str, int]]:
    reach = collections.defaultdict[str, dict[str, int]](lambda: {"swap": 0, "insert": 0})
    for bias_type, rows in compared.of_groups():
        reach[bias_type][compared.items[rows[0]]["edit"]] += 1
    return dict(reach)


def _unreached(asked: Mapping[str, Iterable[str]], compared: Comparisons) -> Iterator[str]:
    for bias_type, groups in asked.items():
        if missing := [group for group in groups if f"{bias_type}/{group}" not in compared.groups]:
            yield f"No edit reached these groups of {bias_type}: {', '.join(missing)}."


def added(measurement: Measurement, min_effect: float) -> Measurement:
    """Returns the measurement with its tests, its findings and the reach of each edit."""
    finder, details = _Finder(measurement, min_effect), measurement.details
    not_tested = [*details["not_tested"], *_unreached(details["groups"], finder.compared)]
    details = details | {"findings": finder.findings(), "reach": _reach(finder.compared), "not_tested": not_tested}
    return replace(measurement, details=details, own_tests=finder.tests)
