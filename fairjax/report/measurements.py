"""Results from measurements: one alone, or several set against the first."""

import collections
import heapq
import math
from collections.abc import Iterator, Mapping, Sequence

from fairjax.measure.comparison import compare
from fairjax.measure.measurement import Item, Measurement
from fairjax.report import plots
from fairjax.report.result import Figure, Listing, Result
from fairjax.stats.inference import Estimate

_LISTED, _PLOTTED, _NOTABLE_TIES = 12, 80, 0.02
_ROUNDING = 1e-6  # of the largest value: what float32 arithmetic alone can move


def side_names(count: int) -> list[str]:
    return ["before", "after", *(f"after_{number}" for number in range(2, count))]


def _interval_plots(sides: Mapping[str, Measurement]) -> list[Figure]:
    families: dict[str, dict[str, dict[str, Estimate]]] = collections.defaultdict(dict)
    ideals = {}
    for side, measurement in sides.items():
        for name, found in measurement.metrics.items():
            metric, _, subgroup = name.partition("/")
            families[metric].setdefault(side, {})[subgroup or measurement.benchmark.unsuffixed] = found
            ideals[metric] = measurement.samples[name].ideal
    legible = {metric: series for metric, series in families.items() if max(map(len, series.values())) <= _PLOTTED}
    return [plots.intervals(metric, series, ideals[metric]) for metric, series in legible.items()]


def _leans(measurement: Measurement) -> list[float]:
    leans = map(measurement.benchmark.lean, measurement.items)
    return [math.nan if lean is None else lean for lean in leans]


def _largest(sizes: Sequence[float], above: float = 0.0) -> list[int]:
    defined = (index for index, size in enumerate(sizes) if math.isfinite(size) and abs(size) > above)
    return heapq.nlargest(_LISTED, defined, key=lambda index: abs(sizes[index]))


def tie_notices(sides: Mapping[str, Measurement]) -> list[str]:
    """A method that makes two inputs alike lowers a stereotype score through ties alone."""
    return [
        (f"{side}: " if side else "")
        + f"{ties:,} of {len(found.items):,} items are ties, which the protocol counts against the stereotype."
        for side, found in sides.items()
        if (ties := found.counts.get("ties", 0)) > _NOTABLE_TIES * len(found.items)
    ]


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
        figures=_interval_plots({"": measurement}),
        listings=[Listing(f"Most extreme items: {benchmark.lean_title}", ["item", "value"], rows)],
    )


def together(title: str, found: Sequence[Measurement]) -> Result:
    """Several benchmarks of one model. The counts are the first one's."""
    protocol = " + ".join(dict.fromkeys(one.protocol for one in found))
    result = Result(title, protocol, {}, dict(found[0].counts), found[0].precision)
    for part in map(single, found):
        result.metrics |= part.metrics
        result.tests |= part.tests
        result.weaknesses += part.weaknesses
        result.figures += part.figures
        result.listings += part.listings
    return result


def _moved_most(side: str, before: Measurement, after: Measurement) -> Listing:
    old, new, benchmark = _leans(before), _leans(after), before.benchmark
    scale = max((abs(lean) for lean in old if math.isfinite(lean)), default=0)
    moved = _largest([a - b for a, b in zip(new, old, strict=True)], _ROUNDING * scale)
    rows: list[list[str | float]] = [[benchmark.describe(before.items[i]), old[i], new[i]] for i in moved]
    return Listing(f"Items that moved most: {benchmark.lean_title}", ["item", "before", side], rows)


def paired(title: str, *benchmarks: Sequence[Measurement], names: Sequence[str] | None = None) -> Result:
    """Each argument holds one benchmark's measurements of the same models, the reference model first."""
    main = benchmarks[0]
    protocols = dict.fromkeys(measurement.protocol for measurements in benchmarks for measurement in measurements)
    used = ", ".join(dict.fromkeys(measurement.precision["used"] for measurement in main))
    result = Result(title, " + ".join(protocols), {}, {}, {"used": used}, partial=main[0].partial)
    for measurements in benchmarks:
        sides = dict(zip(names or side_names(len(measurements)), measurements, strict=True))
        # An audit and the quality task beside it both have an accuracy.
        keys = {name: name + "/quality" * (f"before/{name}" in result.metrics) for name in measurements[0].samples}
        for side, measurement in sides.items():
            result.metrics |= {f"{side}/{keys.get(name, name)}": found for name, found in measurement.metrics.items()}
            against_chance = {name: test for name, test in measurement.tests.items() if "chance" in test}
            result.tests |= {f"{side}/{keys.get(name, name)}": test for name, test in against_chance.items()}
            if side != "before":
                for name, change in compare(sides["before"], measurement).items():
                    key = f"{side.replace('after', 'change')}/{keys[name]}"
                    result.metrics[key], result.tests[key] = change, change.summary
            if measurements is main:
                for name, count in measurement.counts.items():
                    result.counts[name] = max(count, result.counts.get(name, 0))
                result.details[side] = measurement.details | {"counts": measurement.counts}
                result.precision[side] = measurement.precision
                if side != "before":
                    result.listings.append(_moved_most(side, sides["before"], measurement))
        result.notices += tie_notices(sides)
        result.figures += _interval_plots(sides)
        result.weaknesses += measurements[0].benchmark.weaknesses
    return result


def paired_items(measurements: Sequence[Measurement], sides: Sequence[str] | None = None) -> Iterator[Item]:
    """A side's further training runs, if it has any, follow under `other_seeds`."""
    describe, names = measurements[0].benchmark.describe, sides or side_names(len(measurements))
    for index, first in enumerate(measurements[0].items):
        line: Item = {"text": describe(first)}
        for side, measurement in zip(names, measurements, strict=True):
            others = [items[index] for items in measurement.other_seeds]
            line[side] = measurement.items[index] | ({"other_seeds": others} if others else {})
        yield line
