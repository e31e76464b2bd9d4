"""An audit's items as arrays.

An item is a test case or a table's row. Its `predictions` go by bias type, group and term, and each gives the
probability of every class, a `likelihood`, or an `answer` with its `f1` and `exact_match`.
"""

import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fairjax.evals.measurement import Item
from fairjax.stats import estimators


class Predictions(NamedTuple):
    """What a scoring function is given: one row per sentence."""

    values: Float[np.ndarray, "sentences outputs"]  # from 0 to 1
    outputs: tuple[str, ...]  # the classes in order of name; or likelihood; or exact_match and f1
    gold: Int[np.ndarray, " sentences"]  # the right class, or -1; for target words, 1 if they are favourable

    def take(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.values[rows], self.outputs, self.gold[rows])

    def column(self, name: str) -> Float[np.ndarray, " sentences"]:
        return self.values[:, self.outputs.index(name)]


class Outcomes(NamedTuple):
    """One bias type's predictions, item by item."""

    predictions: Predictions
    groups: list[str]
    group: Int[np.ndarray, " sentences"]
    case: Int[np.ndarray, " sentences"]  # numbered from 0 among the items that have this bias type
    case_units: Int[np.ndarray, " cases"]  # numbered over all bias types alike
    unit_count: int
    has_templates: bool  # or else each row has groups of its own


@dataclass
class _Columns:
    groups: dict[str, int] = field(default_factory=dict)
    items: list[int] = field(default_factory=list)
    values: array.array = field(default_factory=lambda: array.array("d"))
    runs: array.array = field(default_factory=lambda: array.array("q"))  # case, group and count, for each group


def of_items(items: Sequence[Item]) -> dict[str, Outcomes]:
    by_type: dict[str, _Columns] = {}
    outputs: tuple[str, ...] = ()
    labels, clusters = list[Any](), []  # one pass, since items may have to be unpacked
    for index, item in enumerate(items):
        labels.append(item.get("favourable", item.get("label")))
        clusters.append(item.get("template", index))
        for bias_type, groups in item["predictions"].items():
            columns = by_type.get(bias_type) or by_type.setdefault(bias_type, _Columns())
            for group, terms in groups.items():
                outputs = outputs or tuple(
                    sorted(k for k, v in next(iter(terms.values())).items() if type(v) is not str)
                )
                columns.runs.extend(
                    (len(columns.items), columns.groups.setdefault(group, len(columns.groups)), len(terms))
                )
                columns.values.extend([prediction[name] for prediction in terms.values() for name in outputs])
            columns.items.append(index)
    numbers = {name: number for number, name in enumerate(outputs)}
    gold = np.array([label if isinstance(label, bool) else numbers.get(label, -1) for label in labels], int)
    units, unit_count = estimators.unit_numbers(clusters)

    def gathered(columns: _Columns) -> Outcomes:
        *pairs, counts = np.array(columns.runs).reshape(-1, 3).T
        (case, group) = (np.repeat(values, counts) for values in pairs)
        members = np.array(columns.items)
        predictions = Predictions(np.array(columns.values).reshape(len(case), -1), outputs, gold[members][case])
        return Outcomes(predictions, list(columns.groups), group, case, units[members], unit_count, "template" in item)

    return {bias_type: gathered(columns) for bias_type, columns in by_type.items()}
