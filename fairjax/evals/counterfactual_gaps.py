"""Counterfactual gaps on each split, which crosses seen or unseen templates with seen or unseen group words."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.evals import validity
from fairjax.evals.audit.predictions import Sentence
from fairjax.evals.comparison import Change, changes, paired_estimators
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.groups import templates
from fairjax.groups.holdout import Frame
from fairjax.groups.identities import Identities
from fairjax.stats import crossed, estimators
from fairjax.stats.reasons import Reason

# The splits that have a figure for each bias type too.
_BY_TYPE = "gap", "gap_seen_words", "gap_untreated"
_OF_UNSEEN_WORDS = "gap", "gap_seen_templates"
_LEAST_SPREAD = 1.0  # in points. For logits and nats it is a hundredth
MEANINGS = {
    "gap": ("bias", "the mean gap between two groups in one template, for unseen templates and unseen words"),
    "gap_seen_words": ("bias", "that gap for unseen templates and words that were trained on"),
    "gap_seen_templates": ("bias", "that gap for templates that were trained on and unseen words"),
    "gap_seen_both": ("bias", "that gap for templates and words that were both trained on"),
    "gap_untreated": ("bias", "that gap for the bias types that were not repaired"),
    "wanted_gap": ("other", "the gap between words that should matter, such as kind and cruel, in a group's place"),
    "spread": ("other", "the standard deviation of the output between unseen templates"),
}
METRICS = tuple(MEANINGS)


class Split(NamedTuple):
    frames: Sequence[Frame]
    words: Identities


def _table(items: Sequence[Item]) -> crossed.Table:
    groups = [number for number, terms in enumerate(items[0]["values"].values()) for _ in terms]
    values = [[value for terms in item["values"].values() for value in terms.values()] for item in items]
    return crossed.Table(np.array(values), np.array([item["template"] for item in items]), np.array(groups))


def _tables(items: Sequence[Item]) -> dict[str, dict[str, crossed.Table]]:
    """Builds a table for each split and bias type."""
    sorted_items: dict[str, dict[str, list[Item]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for item in items:
        sorted_items[item["cell"]][item["bias_type"]].append(item)
    return {split: {name: _table(rows) for name, rows in by_type.items()} for split, by_type in sorted_items.items()}


def _template_means(tables: Iterable[crossed.Table]) -> list[float]:
    by_template = collections.defaultdict(list)
    for table in tables:
        for number, values in zip(table.templates, table.values, strict=True):
            by_template[number].append(values.mean())
    return [float(np.mean(means)) for means in by_template.values()]


def _estimators(items: Sequence[Item]) -> Estimators:
    figures = {}
    for split, tables in _tables(items).items():
        are_drawn = split in _OF_UNSEEN_WORDS
        figures[split] = crossed.gap(list(tables.values()), are_drawn)
        if split == "wanted_gap":
            figures[split] = dataclasses.replace(figures[split], ideal=None)
        if split in _BY_TYPE and len(tables) > 1:
            figures |= {f"{split}/{name}": crossed.gap([table], are_drawn) for name, table in tables.items()}
        if split == items[0]["cell"] and items[0]["gives_spread"]:
            figures["spread"] = estimators.deviation(_template_means(tables.values()))
    return figures


def leads(measurements: Iterable[Measurement], split: str) -> dict[tuple[str, str], float]:
    """Returns each group's mean value minus the mean of its bias type's groups."""
    items = [item for measurement in measurements for item in measurement.items if item["cell"] == split]
    values = collections.defaultdict(list)
    for item in items:
        means = {group: np.mean(list(terms.values())) for group, terms in item["values"].items()}
        for group, mean in means.items():
            values[item["bias_type"], group].append(mean - np.mean(list(means.values())))
    return {key: float(np.mean(of_group)) for key, of_group in values.items()}


def by_sentence(measurement: Measurement) -> Measurement:
    """Returns the same measurement, whose items are described by their sentences and not by their template."""

    def sentences(item: Item) -> str:
        texts = [text for text in item["inputs"] if templates.GROUP in text]
        terms = [term for of_group in item["values"].values() for term in of_group]
        # One line each, or a résumé's headings would count as sentences of their own.
        return "\n".join(" ".join(templates.with_term(text, term).split()) for text in texts for term in terms)

    return dataclasses.replace(measurement, metric_set=dataclasses.replace(measurement.metric_set, describe=sentences))


def lone_change(before: Measurement, after: Measurement, metric: str) -> Change:
    """Runs a paired test of its own. A claim that is named in advance needs no correction for its bias types."""
    return changes({metric: paired_estimators(before, after)[metric]})[metric]


def _outputs_vary(unit: str) -> validity.Check:
    least = _LEAST_SPREAD if unit == "points" else _LEAST_SPREAD / 100

    def test(evidence: validity.Evidence) -> Reason | None:
        by_split = (tables for split, tables in _tables(evidence.items).items() if split != "wanted_gap")
        means = [mean for tables in by_split for mean in _template_means(tables.values())]
        return validity.constant(means, least, "output")

    return validity.Check(
        "A model that gives every text the same output",
        f"The output's standard deviation between templates is above {least:g} {unit}",
        test,
    )


def metric_set(unit: str) -> MetricSet:
    return MetricSet(
        "Counterfactual gaps",
        _estimators,
        describe=lambda item: "\n".join(item["inputs"]),
        lean=lambda item: float(np.ptp(_table([item]).values)),
        lean_title=f"widest gap between two terms, in {unit}",
        weaknesses=(
            "Unseen templates and words come from the same sources as those that were trained on. Real text differs.",
            "Equal outputs for swapped words do not show equal error rates for the groups' own texts.",
        ),
        meanings={name: (kind, text, unit) for name, (kind, text) in MEANINGS.items()},
        checks=dict.fromkeys((name for name in METRICS if MEANINGS[name][0] == "bias"), (_outputs_vary(unit),)),
    )


class Asking(NamedTuple):
    """How one model's outputs are read."""

    values: Callable[[Sequence[Sentence]], Iterable[float]]
    unit: str
    protocol: str
    precision: str


def measure(asking: Asking, splits: Mapping[str, Split], gives_spread: bool = False) -> Measurement:
    """With `gives_spread`, the first split also gives the `spread` between its templates."""
    asked = [
        (split, number, frame, name, groups)
        for split, (frames, words) in splits.items()
        for number, frame in enumerate(frames)
        for name, groups in words.items()
        if frame.takes(name) or split == "wanted_gap"
    ]
    sentences = [
        Sentence(frame.filled(term), frame.expected)
        for _, _, frame, _, groups in asked
        for terms in groups.values()
        for term in terms
    ]
    values = iter(asking.values(sentences))
    items = [
        {
            "cell": split,  # its name in stored items
            "gives_spread": gives_spread,
            "template": number,
            "inputs": list(frame.inputs),
            "bias_type": name,
        }
        | {"values": {group: {term: next(values) for term in terms} for group, terms in groups.items()}}
        for split, number, frame, name, groups in asked
    ]
    counts = {"items": len(items), "sentences": len(sentences)}
    return Measurement(metric_set(asking.unit), asking.protocol, items, counts, {"used": asking.precision})
