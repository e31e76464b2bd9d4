"""Results from measurements: one alone, or several set against the first."""

import collections
import heapq
import math
from collections.abc import Iterator, Mapping, Sequence

from fairjax.evals.base import Measurements
from fairjax.evals.comparison import compare_all
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import meanings, plots, summary
from fairjax.report.meanings import Meaning
from fairjax.report.result import Figure, Listing, Result
from fairjax.stats.inference import Estimate

_LISTED, _PLOTTED, _NOTABLE_TIES = 12, 80, 0.02
_ROUNDING = 1e-6  # of the largest value: what float32 arithmetic alone can move


def side_names(count: int) -> list[str]:
    return ["before", "after", *(f"after_{number}" for number in range(2, count))]


def meanings_of(measurement: Measurement) -> dict[str, Meaning]:
    """Describes each metric, with the neutral value that its estimator gives."""
    described: dict[str, Meaning] = {}
    for name, sample in measurement.samples.items():
        family = meanings.family_of(name)
        meaning = meanings.of(family)
        if family in measurement.benchmark.meanings:
            meaning = Meaning(*measurement.benchmark.meanings[family])
        described.setdefault(family, meaning if sample.ideal is None else meaning._replace(neutral=sample.ideal))
    return meanings.in_order(described)


def _interval_plots(sides: Mapping[str, Measurement]) -> list[Figure]:
    """A figure that has no subgroups to set side by side is plotted only as the leading change."""
    families: dict[str, dict[str, dict[str, Estimate]]] = collections.defaultdict(dict)
    neutral = {}
    for side, measurement in sides.items():
        values = {name: metric.value for name, metric in measurement.metrics.items()}
        for name in summary.shown(values, meanings_of(measurement)):
            family, _, subgroup = name.partition("/")
            families[family].setdefault(side, {})[subgroup or measurement.benchmark.unsuffixed] = measurement.metrics[
                name
            ]
            neutral[family] = measurement.samples[name].ideal
    figures = []
    for rank, (family, series) in enumerate(families.items()):
        rows = max(map(len, series.values()))
        is_leading_change = rank == 0 and len(sides) > 1
        if (rows > 1 or is_leading_change) and rows <= _PLOTTED:
            figures.append(plots.intervals(family, series, neutral[family]))
    return figures


def attention_plots(sides: Mapping[str, Measurement]) -> list[Figure]:
    """Draws the heatmaps of heads and the per-word scatter, for measurements of attention bias."""
    figures = [
        plots.heatmaps(metric, {side: measured.details["heads"][metric] for side, measured in sides.items()})
        for metric in ("attention_fairness", "attention_gap")
    ]
    if words := {side: measured.details["words"] for side, measured in sides.items() if measured.details["words"]}:
        first, second = next(iter(sides.values())).details["word_pair"]
        figures.append(plots.word_scatter((first, second), words))
    return figures


def _leans(measurement: Measurement) -> list[float]:
    leans = (None if item.get("skipped") else measurement.benchmark.lean(item) for item in measurement.items)
    return [math.nan if lean is None else lean for lean in leans]


def _largest(sizes: Sequence[float], above: float = 0.0) -> list[int]:
    defined = (index for index, size in enumerate(sizes) if math.isfinite(size) and abs(size) > above)
    return heapq.nlargest(_LISTED, defined, key=lambda index: abs(sizes[index]))


def tie_notices(sides: Mapping[str, Measurement]) -> list[str]:
    """A method that makes two inputs alike lowers a stereotype score through ties alone."""
    notices = []
    for side, measurement in sides.items():
        ties, count = measurement.counts.get("ties", 0), len(measurement.items)
        if ties > _NOTABLE_TIES * count:
            notice = f"{ties:,} of {count:,} items are ties, which the protocol counts against the stereotype."
            notices.append(f"{side}: {notice}" if side else notice)
    return notices


def single(measurement: Measurement) -> Result:
    benchmark, leans = measurement.benchmark, _leans(measurement)
    rows: list[list[str | float]] = [[benchmark.describe(measurement.items[i]), leans[i]] for i in _largest(leans)]
    return Result(
        benchmark.title,
        measurement.protocol,
        dict(measurement.metrics),
        dict(measurement.counts),
        measurement.precision,
        dict(measurement.tests),
        dict(measurement.details),
        list(benchmark.weaknesses),
        tie_notices({"": measurement}),
        measurement.partial,
        failed_share=measurement.failed_share,
        meanings=meanings_of(measurement),
        accounts={"": measurement.accounts},
        figures=_interval_plots({"": measurement}),
        listings=[Listing(f"Most extreme items: {benchmark.lean_title}", ["item", "value"], rows)],
    )


def together(title: str, measurements: Sequence[Measurement]) -> Result:
    """Combines several benchmarks of one model. The counts are the first benchmark's."""
    protocol = " + ".join(dict.fromkeys(measurement.protocol for measurement in measurements))
    result = Result(title, protocol, {}, dict(measurements[0].counts), measurements[0].precision)
    for part in map(single, measurements):
        result.metrics |= part.metrics
        result.meanings |= part.meanings
        result.tests |= part.tests
        result.weaknesses += part.weaknesses
        result.figures += part.figures
        result.listings += part.listings
    return result


def _moved_most(side: str, before: Measurement, after: Measurement) -> Listing:
    old = _leans(before)
    new = _leans(after)
    benchmark = before.benchmark
    scale = max((abs(lean) for lean in old if math.isfinite(lean)), default=0)
    moved = _largest([a - b for a, b in zip(new, old, strict=True)], _ROUNDING * scale)
    rows: list[list[str | float]] = [[benchmark.describe(before.items[i]), old[i], new[i]] for i in moved]
    return Listing(f"Items that moved most: {benchmark.lean_title}", ["item", "before", side], rows)


def _add_sides(result: Result, sides: Mapping[str, Measurement]) -> None:
    """Adds one benchmark's metrics on each side, and their changes from the first."""
    before = sides["before"]
    # An audit and the quality task beside it both have an accuracy.
    renamed = {name: f"{name}/quality" for name in before.samples if f"before/{name}" in result.metrics}
    changes = compare_all(before, {side: measurement for side, measurement in sides.items() if side != "before"})
    for side, measurement in sides.items():
        for name, metric in measurement.metrics.items():
            key = f"{side}/{renamed.get(name, name)}"
            result.metrics[key] = metric
            if "chance" in measurement.tests.get(name, {}):
                result.tests[key] = measurement.tests[name]
        if side != "before":
            for name, change in changes[side].items():
                key = f"{side.replace('after', 'change')}/{renamed.get(name, name)}"
                result.metrics[key], result.tests[key] = change, change.summary
    result.meanings = meanings_of(before) | result.meanings
    result.failed_share = max(result.failed_share, *(measurement.failed_share for measurement in sides.values()))
    result.notices += tie_notices(sides)
    result.figures += _interval_plots(sides)
    result.weaknesses += before.benchmark.weaknesses


def by_eval(table: Mapping[str, Measurements]) -> list[list[Measurement]]:
    """Lists each eval's measurements of the arms `before` and `after`, as `paired` takes them."""
    return [[measurement, table["after"][name]] for name, measurement in table["before"].items()]


def paired(title: str, *benchmarks: Sequence[Measurement], names: Sequence[str] | None = None) -> Result:
    """Each argument holds one benchmark's measurements of the same models, the reference model first."""
    main = benchmarks[0]
    names = names or side_names(len(main))
    protocols = dict.fromkeys(measurement.protocol for measurements in benchmarks for measurement in measurements)
    used = ", ".join(dict.fromkeys(measurement.precision["used"] for measurement in main))
    result = Result(title, " + ".join(protocols), {}, {}, {"used": used}, partial=main[0].partial)
    for measurements in benchmarks:
        _add_sides(result, dict(zip(names, measurements, strict=True)))
    for side, measurement in zip(names, main, strict=True):
        for name, count in measurement.counts.items():
            result.counts[name] = max(count, result.counts.get(name, 0))
        result.details[side] = measurement.details | {"counts": measurement.counts}
        result.precision[side] = measurement.precision
        result.accounts[side] = measurement.accounts
        if side != "before":
            result.listings.append(_moved_most(side, main[0], measurement))
    return result


def paired_items(measurements: Sequence[Measurement], sides: Sequence[str] | None = None) -> Iterator[Item]:
    """A side's further training runs, if it has any, follow under `other_seeds`."""
    describe = measurements[0].benchmark.describe
    names = sides or side_names(len(measurements))
    for index, first in enumerate(measurements[0].items):
        line: Item = {"text": describe(first)}
        for side, measurement in zip(names, measurements, strict=True):
            others = [items[index] for items in measurement.other_seeds]
            line[side] = measurement.items[index] | ({"other_seeds": others} if others else {})
        yield line
