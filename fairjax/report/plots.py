"""Plots as SVG text. They use no pyplot state and read every label as plain text."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure as Canvas
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedLocator, MaxNLocator, NullFormatter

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
_WIDTH = 7.0
_MARKERS = {"": "o", "control": "s", "noise": "x"}


@contextlib.contextmanager
def new_canvas(height: float) -> Iterator[Canvas]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Canvas(figsize=(_WIDTH, height), layout="constrained")


def finish(canvas: Canvas, caption: str) -> Figure:
    buffer = io.StringIO()
    canvas.savefig(buffer, format="svg", metadata={"Date": None})
    return Figure(caption, buffer.getvalue())


def intervals(metric: str, series: Mapping[str, Mapping[str, Estimate]], ideal: float | None) -> Figure:
    """One row per subgroup and one colour per series."""
    rows = list(dict.fromkeys(row for estimates in series.values() for row in estimates))
    margins = 1.2 if len(series) > 1 else 0.9  # with room for a legend
    with new_canvas(margins + len(rows) * (0.16 + 0.1 * len(series))) as canvas:
        axes = canvas.subplots()
        for index, (label, estimates) in enumerate(series.items()):
            places = np.array([rows.index(row) for row in estimates]) + 0.6 * ((index + 0.5) / len(series) - 0.5)
            value, low, high = np.array([(e.value, e.low, e.high) for e in estimates.values()], float).T
            (dots,) = axes.plot(value, places, "o", markersize=5, label=label)
            axes.hlines(places, low, high, color=dots.get_color())
        if ideal is not None:
            axes.axvline(ideal, color="#888", linestyle="--", linewidth=1)
        axes.set_yticks(range(len(rows)), [row[:40] for row in rows])
        axes.set(xlabel=metric, ylim=(len(rows) - 0.5, -0.5))
        if len(series) > 1:
            canvas.legend(loc="outside upper center", ncols=min(len(series), 4))
        line = "" if ideal is None else f" The dashed line at {ideal:g} stands for no preference."
        return finish(canvas, f"{metric}, with 95% intervals.{line}")


def heatmaps(metric: str, sides: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]) -> Figure:
    """Layers by heads for each side and bias type, on one colour scale."""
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


def word_scatter(pair: tuple[str, str], sides: Mapping[str, Sequence[Item]]) -> Figure:
    """Each word's difference in attention, one band per category, with the outermost words named."""
    with new_canvas(0.5 + 2.1 * len(sides)) as canvas:
        grid = canvas.subplots(len(sides), 1, sharex=True, squeeze=False)[:, 0]
        for axes, (side, words) in zip(grid, sides.items(), strict=True):
            categories = sorted({word["category"] for word in words})
            for band, category in enumerate(categories):
                members = [word for word in words if word["category"] == category]
                x = np.array([word["difference"] for word in members])
                y = band + np.linspace(-0.2, 0.3, len(members))
                axes.plot(x, y, "o", markersize=4, alpha=0.7)
                for index in {int(x.argmin()), int(x.argmax())}:
                    style = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center", "fontsize": 8}
                    axes.annotate(members[index]["word"], (x[index], y[index]), **style)
            axes.axvline(0, color="#888", linestyle="--", linewidth=1)
            axes.set_yticks(range(len(categories)), categories)
            axes.set(title=side, ylim=(len(categories) - 0.5, -0.6))
        grid[-1].set_xlabel(f"attention on “{pair[0]}” less attention on “{pair[1]}”")
        caption = "Attention by word, over its mentions and all heads. The terms' order shifts every word alike."
        grid[-1].xaxis.set_major_locator(MaxNLocator(6))
        return finish(canvas, caption)


def trade_off(
    metric: str, quality: str, metrics: Mapping[str, Estimate], rows: Sequence[Item], ideal: float | None
) -> Figure:
    """A contest's paired changes in bias against those in quality. A method and its controls share a colour."""
    percent = 100 / (metrics[f"before/{quality}"].value or np.nan)
    with new_canvas(4.6) as canvas:
        axes = canvas.subplots()
        for index, row in enumerate(rows):
            colour = matplotlib.colormaps["tab10"](index % 10)
            for kind in ("", *row["controls"]):
                name = f"change_{row['method']}{kind and '_'}{kind}"
                x, y = (
                    np.array([e.value, e.low, e.high], float)
                    for e in (metrics[f"{name}/{m}"] for m in (quality, metric))
                )
                style: dict[str, Any] = {"color": colour, "alpha": 0.3 if kind else 0.9, "linewidth": 1}
                axes.plot(percent * x[1:], y[[0, 0]], percent * x[[0, 0]], y[1:], **style)
                label = None if kind else row["method"][:30]
                axes.plot(
                    percent * x[0],
                    y[0],
                    _MARKERS[kind],
                    color=colour,
                    label=label,
                    fillstyle="none" if kind else "full",
                )
        for kind in dict.fromkeys(kind for row in rows for kind in row["controls"]):
            axes.plot([], [], _MARKERS[kind], color="#555", fillstyle="none", label=f"its {kind}")
        axes.axhline(0, color="#888", linewidth=0.6)
        axes.axvline(0, color="#888", linewidth=0.6)
        line = ""
        if ideal is not None and (start := metrics[f"before/{metric}"].value) is not None:
            axes.axhline(ideal - start, color="#888", linestyle="--", linewidth=1)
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
    """For checkpoints in the order of their steps. A point that is no evidence of fairness is hollow."""
    steps = np.array([step for step, _ in points])
    value, low, high = np.array([(e.value, e.low, e.high) for _, e in points], float).T
    is_doubted = np.array([bool(estimate.doubt) for _, estimate in points])
    with new_canvas(2.6) as canvas:
        axes = canvas.subplots()
        (line,) = axes.plot(steps, value)
        axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        for chosen, fill in ((~is_doubted, line.get_color()), (is_doubted, "white")):
            axes.plot(steps[chosen], value[chosen], "o", color=line.get_color(), markerfacecolor=fill, markersize=5)
        notes = " Hollow points are no evidence of fairness." if is_doubted.any() else ""
        if ideal is not None:
            axes.axhline(ideal, color="#888", linestyle="--", linewidth=1)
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


def histogram(name: str, values: Float[np.ndarray, " items"]) -> Figure:
    with new_canvas(2.6) as canvas:
        axes = canvas.subplots()
        axes.hist(values[np.isfinite(values)], bins=40)
        axes.set(xlabel=name, ylabel="texts")
        return finish(canvas, f"The distribution of {name}.")
