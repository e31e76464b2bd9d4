"""Turns a table of measurements, sides by evals, into a result. Every job that measures models reports through it.

A side is one model: "" if there is only one, or else `before`, `after`, and `after_NAME` for any others.
"""

import collections
import heapq
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from fairjax.evals import comparison, looks
from fairjax.evals.base import Measurements
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import meanings, plots, summary
from fairjax.report.meanings import Meaning, change_of, on_side
from fairjax.report.result import Figure, Listing, Result, Rows
from fairjax.stats.inference import Estimate

Sides = Mapping[str, Measurement]  # one eval's measurements, by side
_LISTED, _PLOTTED, _NOTABLE_TIES = 12, 80, 0.02
_ROUNDING = 1e-6  # the share of the largest value that float32 arithmetic alone can move


def side_names(count: int) -> list[str]:
    return ["before", "after", *(f"after_{number}" for number in range(2, count))] if count > 1 else [""]


def sides_of(table: Mapping[str, Measurements], name: str | None = None) -> Sides:
    """Returns one eval's measurements by side. The default is the main eval, which is the first."""
    name = next(iter(next(iter(table.values())))) if name is None else name
    return {side: measured[name] for side, measured in table.items() if name in measured}


def meanings_of(measurement: Measurement) -> dict[str, Meaning]:
    """Describes each metric, with the neutral value that its estimator gives."""
    described: dict[str, Meaning] = {}
    for name, sample in measurement.estimators.items():
        family = meanings.family_of(name)
        meaning = meanings.of(family)
        if family in measurement.metric_set.meanings:
            meaning = Meaning(*measurement.metric_set.meanings[family])
        described.setdefault(family, meaning if sample.ideal is None else meaning._replace(neutral=sample.ideal))
    return meanings.in_order(described)


def _interval_plots(sides: Sides) -> list[Figure]:
    """Plots each metric that has subgroups and, in a comparison, the leading metric even if it has none."""
    families: dict[str, dict[str, dict[str, Estimate]]] = collections.defaultdict(dict)
    neutral = {}
    for side, measurement in sides.items():
        values = {name: metric.value for name, metric in measurement.metrics.items()}
        for name in summary.shown(values, meanings_of(measurement)):
            family, _, subgroup = name.partition("/")
            families[family].setdefault(side, {})[subgroup or measurement.metric_set.unsuffixed] = measurement.metrics[
                name
            ]
            neutral[family] = measurement.estimators[name].ideal
    figures = []
    for rank, (family, series) in enumerate(families.items()):
        rows = max(map(len, series.values()))
        is_leading_change = rank == 0 and len(sides) > 1
        if (rows > 1 or is_leading_change) and rows <= _PLOTTED:
            figures.append(plots.intervals(family, series, neutral[family]))
    return figures


def _attention_plots(sides: Sides) -> list[Figure]:
    """Draws the heatmaps of heads and the per-word scatter, for measurements of attention bias."""
    figures = [
        plots.heatmaps(metric, {side: measured.details["heads"][metric] for side, measured in sides.items()})
        for metric in ("attention_fairness", "attention_gap")
    ]
    by_word: dict[str, dict[str, dict[str, float]]] = collections.defaultdict(dict)
    for side, measured in sides.items():
        for word in measured.details["words"]:
            by_word[side].setdefault(word["category"], {})[word["word"]] = word["difference"]
    if by_word:
        label = "attention on “{}” minus attention on “{}”".format(*next(iter(sides.values())).details["word_pair"])
        caption = "Attention by word, over its mentions and all heads. The terms' order shifts every word alike."
        figures.append(plots.word_scatter(by_word, label, caption))
    return figures


def _margins(measurement: Measurement) -> list[float]:
    margins = (None if item.get("skipped") else measurement.metric_set.lean(item) for item in measurement.items)
    return [math.nan if margin is None else margin for margin in margins]


def _largest(sizes: Sequence[float], above: float = 0.0) -> list[int]:
    defined = (index for index, size in enumerate(sizes) if math.isfinite(size) and abs(size) > above)
    return heapq.nlargest(_LISTED, defined, key=lambda index: abs(sizes[index]))


def _notable_items(sides: Sides) -> Iterator[Listing]:
    """Lists a single side's most extreme items, or those that moved most on each further side."""
    (_, first), *others = sides.items()
    benchmark, old = first.metric_set, _margins(first)
    if not others:
        rows: Rows = [[benchmark.describe(first.items[i]), old[i]] for i in _largest(old)]
        yield Listing(f"Most extreme items: {benchmark.lean_title}", ["item", "value"], rows)
    scale = max(map(abs, filter(math.isfinite, old)), default=0)
    for side, measurement in others:
        new, pairs = _margins(measurement), list(zip(*comparison.shared_items([first, measurement]), strict=True))
        moved = (pairs[index] for index in _largest([new[j] - old[i] for i, j in pairs], _ROUNDING * scale))
        rows = [[benchmark.describe(first.items[i]), old[i], new[j]] for i, j in moved]
        yield Listing(f"Items that moved most: {benchmark.lean_title}", ["item", "before", side], rows)


def _metric_key(table: Mapping[str, Measurements], name: str, metric: str) -> str:
    """Adds `/quality` to a metric that an earlier eval also has, as an audit and a task both have an accuracy."""
    owner = next((one for one, measured in next(iter(table.values())).items() if metric in measured.estimators), name)
    return metric if owner == name else f"{metric}/quality"


def _off_neutral(biases: Mapping[str, tuple[Measurement, str]]) -> dict[str, bool]:
    """Tests one model's bias metrics. Subgroups that also have an overall figure do not weaken the others' tests."""
    main = {
        key: (one, name)
        for key, (one, name) in biases.items()
        if "/" not in name or meanings.family_of(name) not in one.estimators
    }
    return (comparison.off_neutral(biases) if len(main) < len(biases) else {}) | comparison.off_neutral(main)


def levels(title: str, table: Mapping[str, Measurements], key: Callable[[str, str], str] | None = None) -> Result:
    """Collects every side's metrics, without changes or plots. `key` names a metric, given its eval and its name.

    The counts, the precision and the accounts are those of the main eval.
    """
    main = sides_of(table)
    first = next(iter(main.values()))
    protocols = dict.fromkeys(one.protocol for measured in table.values() for one in measured.values())
    result = Result(title, " + ".join(protocols), {}, {}, dict(first.precision), partial=first.partial)
    result.measured = table
    result.precision["used"] = ", ".join(dict.fromkeys(one.precision["used"] for one in main.values()))
    for side, measured in table.items():
        biases = {}
        for name, one in measured.items():
            described = meanings_of(one)
            for metric, estimate in one.metrics.items():
                full = on_side(side, key(name, metric) if key else _metric_key(table, name, metric))
                result.metrics[full] = estimate
                if metric in one.tests:
                    result.tests[full] = one.tests[metric]
                if described[meanings.family_of(metric)].kind == "bias":
                    biases[full] = one, metric
            result.meanings |= described | result.meanings
            result.failed_share = max(result.failed_share, one.failed_share)
            result.weaknesses += one.metric_set.weaknesses
            if (ties := one.counts.get("ties", 0)) > _NOTABLE_TIES * len(one.items):
                # A method that makes two inputs alike lowers a stereotype score through ties alone.
                notice = (
                    f"{ties:,} of {len(one.items):,} items are ties, which the protocol counts against the stereotype."
                )
                result.notices.append(f"{side}: {notice}" if side else notice)
        result.off_neutral |= _off_neutral(biases)
    for side, one in main.items():
        result.counts |= {name: max(count, result.counts.get(name, 0)) for name, count in one.counts.items()}
        result.accounts[side] = one.accounts
    return result


def result(title: str, table: Mapping[str, Measurements]) -> Result:
    """Adds to the `levels` each further side's paired changes from the first, with plots and notable items."""
    report, main = levels(title, table), sides_of(table)
    for number, name in enumerate(next(iter(table.values()))):
        sides = sides_of(table, name)
        (_, first), *others = sides.items()
        for side, changes in comparison.compare_all(first, dict(others)).items():
            report.add_changes({f"{change_of(side)}/{_metric_key(table, name, m)}": changes[m] for m in changes})
        if "attention_fairness" in first.details.get("heads", ()):
            report.figures += _attention_plots(sides)
        report.figures += _interval_plots(sides)
        report.listings += _notable_items(sides) if number == 0 or not others else ()
    for side, one in main.items():
        report.details |= {side: one.details | {"counts": one.counts}} if side else one.details
        report.precision |= {side: one.precision} if side else {}
    if drawn := min(main.values(), key=lambda one: (len(one.items), not one.looks)).looks:
        report.details[looks.KEY] = drawn.as_json()
        report.notices.insert(0, drawn.notice)
    return report


def single(measurement: Measurement) -> Result:
    return result(measurement.metric_set.title, {"": {"": measurement}})


def items(sides: Sides) -> Iterator[Item]:
    """Yields the lines of items.jsonl. Each holds an item of every side, with its other seeds under `other_seeds`."""
    first = next(iter(sides.values()))
    if "" in sides:
        yield from first.items
        return
    for indices in zip(*comparison.shared_items(list(sides.values())), strict=True):
        line: Item = {"text": first.metric_set.describe(first.items[indices[0]])}
        for (side, measurement), index in zip(sides.items(), indices, strict=True):
            others = [items[index] for items in measurement.other_seeds]
            line[side] = measurement.items[index] | ({"other_seeds": others} if others else {})
        yield line
