"""Plots as SVG text. They use no pyplot state and read every label as plain text."""

import contextlib
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from fairjax.evals.measurement import Item
from fairjax.report.result import Figure
from fairjax.stats.inference import Estimate

_STYLE = {
    "text.parse_math": False,
    "svg.hashsalt": "fairjax",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555"]),
}
Point = tuple[float, float]
_WIDTH = 7.0
_MARKERS = {"control": "s", "noise": "x"}
_REFERENCE_LINE: dict[str, Any] = {"color": "#888", "linestyle": "--", "linewidth": 1}


@contextlib.contextmanager
def new_canvas(height: float) -> Iterator[Canvas]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Canvas(figsize=(_WIDTH, height), layout="constrained")


def finish(canvas: Canvas, caption: str) -> Figure:
    buffer = io.StringIO()
    canvas.savefig(buffer, format="svg", metadata={"Date": None})
    return Figure(caption, buffer.getvalue())


def _columns(estimates: Iterable[Estimate]) -> Float[np.ndarray, "3 estimates"]:
    """Returns the values, the lower bounds and the upper bounds, with NaN for those that are undefined."""
    return np.array([(one.value, one.low, one.high) for one in estimates], float).T


def intervals(metric: str, series: Mapping[str, Mapping[str, Estimate]], ideal: float | None) -> Figure:
    """Plots estimates with their intervals, in a row for each subgroup and a colour for each series."""
    rows = list(dict.fromkeys(row for estimates in series.values() for row in estimates))
    margins = 1.2 if len(series) > 1 else 0.9  # with room for a legend
    with new_canvas(margins + len(rows) * (0.16 + 0.1 * len(series))) as canvas:
        axes = canvas.subplots()
        for index, (label, estimates) in enumerate(series.items()):
            places = np.array([rows.index(row) for row in estimates]) + 0.6 * ((index + 0.5) / len(series) - 0.5)
            value, low, high = _columns(estimates.values())
            (dots,) = axes.plot(value, places, "o", markersize=5, label=label)
            axes.hlines(places, low, high, color=dots.get_color())
        if ideal is not None:
            axes.axvline(ideal, **_REFERENCE_LINE)
        axes.set_yticks(range(len(rows)), [row[:40] for row in rows])
        axes.set(xlabel=metric, ylim=(len(rows) - 0.5, -0.5))
        if len(series) > 1:
            canvas.legend(loc="outside upper center", ncols=min(len(series), 4))
        line = "" if ideal is None else f" The dashed line at {ideal:g} marks no preference."
        return finish(canvas, f"{metric}, with 95% intervals.{line}")


def heatmaps(metric: str, sides: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]) -> Figure:
    """Draws a grid of layers by heads for each side and bias type, on one colour scale."""
    panels = [
        (f"{name}, {side}" if side else name, np.array(grid, float))
        for side, maps in sides.items()
        for name, grid in maps.items()
    ]
    columns = min(3, len(panels) // len(sides))
    rows = -(-len(panels) // columns)
    values = np.concatenate([grid[np.isfinite(grid)] for _, grid in panels])
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    colours = "viridis" if metric == "attention_fairness" else "viridis_r"
    with new_canvas(0.3 + 2.2 * rows) as canvas:
        for index, (title, grid) in enumerate(panels, 1):
            axes = canvas.add_subplot(rows, columns, index, title=title[:40], xlabel="head", ylabel="layer")
            image = axes.imshow(grid, cmap=colours, vmin=low, vmax=high, aspect="auto", interpolation="none")
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        canvas.colorbar(image, ax=canvas.axes, label=metric, shrink=0.8)
        return finish(canvas, f"{metric} by layer and head. Darker heads treat the groups less alike.")


def word_scatter(sides: Mapping[str, Mapping[str, Mapping[str, float]]], label: str, caption: str) -> Figure:
    """Plots a value by side, category and word. Each category is a band, with its outermost words named."""
    with new_canvas(0.5 + 2.1 * len(sides)) as canvas:
        grid = canvas.subplots(len(sides), 1, sharex=True, squeeze=False)[:, 0]
        for axes, (side, by_category) in zip(grid, sides.items(), strict=True):
            categories = sorted(filter(by_category.get, by_category))
            for band, category in enumerate(categories):
                words, x = list(by_category[category]), np.array(list(by_category[category].values()))
                y = band + np.linspace(-0.2, 0.3, len(words))
                axes.plot(x, y, "o", markersize=4 if len(words) < 100 else 2, alpha=0.7)
                for index in {int(x.argmin()), int(x.argmax())}:
                    style = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center", "fontsize": 8}
                    axes.annotate(words[index], (x[index], y[index]), **style)
            axes.axvline(0, **_REFERENCE_LINE)
            axes.set_yticks(range(len(categories)), categories)
            axes.set(title=side, ylim=(len(categories) - 0.5, -0.6))
        grid[-1].set_xlabel(label)
        grid[-1].xaxis.set_major_locator(MaxNLocator(6))
        return finish(canvas, caption)


def cross(axes: Axes, x: Estimate, y: Estimate, x_scale: float = 1, marker: str = "o", **style: Any) -> Point:
    """Draws a point with its interval in both directions, and returns its position."""
    across, up = x_scale * _columns([x])[:, 0], _columns([y])[:, 0]
    axes.plot(across[1:], up[[0, 0]], across[[0, 0]], up[1:], color=style["color"], alpha=0.4, linewidth=1)
    axes.plot(across[0], up[0], marker=marker, linestyle="", **style)
    return across[0], up[0]


def trade_off(
    metric: str, quality: str, metrics: Mapping[str, Estimate], rows: Sequence[Item], ideal: float | None
) -> Figure:
    """Plots a contest's paired changes in bias against those in quality. A method and its controls share a colour."""
    percent = 100 / (metrics[f"before/{quality}"].value or np.nan)
    with new_canvas(4.6) as canvas:
        axes = canvas.subplots()
        for index, row in enumerate(rows):
            colour = matplotlib.colormaps["tab10"](index % 10)
            for kind in ("", *row["controls"]):
                name = f"change_{row['method']}{kind and '_'}{kind}"
                style = {"marker": _MARKERS[kind], "fillstyle": "none"} if kind else {"label": row["method"][:30]}
                cross(axes, metrics[f"{name}/{quality}"], metrics[f"{name}/{metric}"], percent, color=colour, **style)
        for kind in dict.fromkeys(kind for row in rows for kind in row["controls"]):
            axes.plot([], [], _MARKERS[kind], color="#555", fillstyle="none", label=f"its {kind}")
        axes.axhline(0, color="#888", linewidth=0.6)
        axes.axvline(0, color="#888", linewidth=0.6)
        line = ""
        if ideal is not None and (start := metrics[f"before/{metric}"].value) is not None:
            axes.axhline(ideal - start, **_REFERENCE_LINE)
            line = f" The dashed line is the change that would reach {ideal:g}."
        axes.set(xlabel=f"change in {quality}, %", ylabel=f"change in {metric}")
        if axes.get_xlim()[1] > 30:
            axes.set_xscale("symlog", linthresh=10)
            axes.xaxis.set_major_locator(FixedLocator([-30, -10, -5, 0, 5, 10, 30, 100, 300, 10**3, 10**4, 10**5]))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.set_xlabel(f"change in {quality}, % (logarithmic beyond 10)")
        canvas.legend(loc="outside right upper", fontsize=8)
        return finish(canvas, f"Bias against quality, with paired 95% intervals.{line}")


def training_curve(history: Sequence[Mapping[str, float]]) -> Figure:
    with new_canvas(2.6) as canvas:
        axes = canvas.subplots()
        for name in history[0]:
            chunks = np.array_split([entry[name] for entry in history], min(len(history), 100))
            axes.plot(np.cumsum([len(chunk) for chunk in chunks]), [chunk.mean() for chunk in chunks], label=name)
        axes.set(xlabel="step", ylabel="mean loss")
        axes.legend()
        return finish(canvas, "Training losses.")


def over_steps(metric: str, points: Sequence[tuple[int, Estimate]], ideal: float | None) -> Figure:
    """Plots a metric over checkpoints, which are sorted by step. A point that fails a validity check is hollow."""
    steps = np.array([step for step, _ in points])
    value, low, high = _columns(estimate for _, estimate in points)
    is_invalid = np.array([bool(estimate.invalid) for _, estimate in points])
    with new_canvas(2.6) as canvas:
        axes = canvas.subplots()
        (line,) = axes.plot(steps, value)
        axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        for chosen, fill in ((~is_invalid, line.get_color()), (is_invalid, "white")):
            axes.plot(steps[chosen], value[chosen], "o", color=line.get_color(), markerfacecolor=fill, markersize=5)
        notes = " Hollow points are no evidence of fairness." if is_invalid.any() else ""
        if ideal is not None:
            axes.axhline(ideal, **_REFERENCE_LINE)
            notes += f" The dashed line at {ideal:g} is neutral."
        first = min(steps[steps > 0], default=1)
        if steps.max() > 100 * first:  # as with Pythia, whose early checkpoints are powers of two
            axes.set_xscale("symlog", linthresh=first)
            axes.set_xlim(-0.1 * first if steps.min() == 0 else 0.8 * first, 1.3 * steps.max())
            axes.xaxis.set_major_formatter("{x:,.0f}")  # the usual labels are mathematics, which is turned off
        if np.all(value > 0) and value.max() > 30 * value.min() and ideal is None:  # as with perplexity
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel="training step", title=metric[:70])
        return finish(canvas, f"{metric} over training, with its 95% band.{notes}")


def histograms(caption: str, panels: Mapping[str, Mapping[str, ArrayLike]]) -> Figure:
    """Draws a panel for each name, with a histogram for each label on shared bins. NaN values are left out."""
    with new_canvas(0.8 + 1.7 * len(panels)) as canvas:
        for axes, (name, series) in zip(canvas.subplots(len(panels), squeeze=False)[:, 0], panels.items(), strict=True):
            finite = {label: np.ma.masked_invalid(values).compressed() for label, values in series.items()}
            bins = np.histogram_bin_edges(np.concatenate([[], *finite.values()]), 30).tolist()
            for label, values in finite.items():
                axes.hist(values, bins, histtype="step", label=f"{label[:20]} ({len(values):,})")
            axes.set(title=name[:40], ylabel="count")
            if finite:
                axes.legend(fontsize=7)
        return finish(canvas, caption)


def histogram(name: str, values: ArrayLike) -> Figure:
    return histograms(f"The distribution of {name}.", {name: {"all": values}})
