"""The report on word vectors, alone or before and after."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fairjax.evals.accounting import Accounts, Status, Tally
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Figure, Listing, Result


def polarity(sides: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Figure:
    """Draws Figure 7.2 of the thesis, from each side's cosines by category and word."""
    with plots.new_canvas(0.7 + 1.5 * len(sides)) as canvas:
        grid = canvas.subplots(len(sides), 1, sharex=True, squeeze=False)[:, 0]
        for axes, (side, categories) in zip(grid, sides.items(), strict=True):
            for category, cosines in categories.items():
                heights = np.random.default_rng(len(cosines)).random(len(cosines))
                axes.plot(list(cosines.values()), heights, "o", markersize=2.5, alpha=0.7, label=category)
            axes.axvline(0, color="#888", linestyle="--", linewidth=1)
            axes.set(title=side, yticks=[])
        grid[-1].set_xlabel("cosine with he − she")
        canvas.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, markerscale=2.5)
        return plots.finish(canvas, "The gender polarity of four kinds of word. Heights are random.")


def items(sides: Sequence[str], benchmarks: Sequence[Sequence[Measurement]]) -> Iterator[Item]:
    for measured in benchmarks:
        lines = measurements.paired_items(measured, sides) if len(measured) > 1 else measured[0].items
        yield from ({"benchmark": measured[0].benchmark.title} | line for line in lines)


def result(title: str, sides: Sequence[str], benchmarks: Sequence[Sequence[Measurement]]) -> Result:
    """Builds the report. Each benchmark has one measurement for each side, such as before and after."""
    if len(sides) > 1:
        report = measurements.paired(title, *benchmarks, names=sides)
        report.details.clear()
    else:
        report = measurements.together(title, [measured[0] for measured in benchmarks])
    coverage = {name: pair for measured in benchmarks for name, pair in measured[0].details.get("coverage", {}).items()}
    report.details["coverage"] = {
        name: {"covered": covered, "of": total} for name, (covered, total) in coverage.items()
    }
    report.counts = {"items": sum(len(measured[0].items) for measured in benchmarks)}
    report.counts["skipped"] = sum(total - covered for covered, total in coverage.values())
    tallies = {
        name: Tally({Status.SCORED: covered, Status.SKIPPED: total - covered})
        for name, (covered, total) in coverage.items()
    }
    report.accounts = {"": Accounts(sum(tallies.values(), Tally()), tallies)}  # every side has the same words
    rows: list[list[str | float]] = [[name, f"{covered:,} of {total:,}"] for name, (covered, total) in coverage.items()]
    report.listings.append(Listing("Vocabulary coverage", ["test", "items with vectors"], rows))
    return report
