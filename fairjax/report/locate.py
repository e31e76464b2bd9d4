"""The result of `locate`: its finding in words, heat maps of the components, and a table of the strongest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from fairjax.evals.display import number
from fairjax.evals.measurement import Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Figure, Listing, Result
from fairjax.stats.inference import Estimate

Entry = dict[str, Any]  # a component, in the result's details
_NAMED = 3
_SMALLEST_SCALE = 0.01  # of a colour bar, so that a model without an effect looks blank


def _with_interval(estimate: Estimate, unit: str = "") -> str:
    interval = "no interval" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high)}"
    return f"{number(estimate.value)}{unit} ({interval}, n = {estimate.n:,})"


def _names(entries: Sequence[Entry]) -> str:
    return ", ".join(f"`{entry['name']}`" for entry in entries[:_NAMED])


def _headline(measurement: Measurement) -> list[str]:
    details, metrics = measurement.details, measurement.metrics
    total, unit = metrics["total_effect"], measurements.meanings_of(measurement)["total_effect"].unit
    of_label = f" on the class {details['label']}" if "label" in details else ""
    opening = (
        f"The total effect{of_label} of the swap {details['swap']} is {_with_interval(total, unit and f' {unit}')}."
    )
    if total.doubt:
        return [opening, f"That is no evidence either way, and nothing is located, since {total.doubt}."]
    if not details["total_is_significant"]:
        test = measurement.tests["total_effect"]["p_corrected"]
        why = "there are too few independent pairs for a test" if test is None else f"p = {test:.2g}"
        why = "it is too small to tell from rounding" if test is not None and test < 0.05 else why
        return [opening, f"It is not significant ({why}), so no component is a finding."]
    top, heads = ([one for one in details[key] if one["significant"]] for key in ("top_components", "top_heads"))
    sentences = [opening, "It is significant, but none of the top components is."]
    if top:
        sentences[1] = f"It is significant, and the components that carry most are {_names(top)}."
    if heads[:_NAMED] != top[:_NAMED] and heads:
        sentences.append(f"The strongest heads are {_names(heads)}.")
    if metrics["top_share"].value is None:
        return [*sentences, "The held-out pairs alone show no significant effect, so no share of it is given."]
    share = f"the top {len(details['top_components'])} together carry {_with_interval(metrics['top_share'], '%')} of it"
    control = metrics["random_share"].value
    against = "" if control is None else f", and random components {number(control)}%"
    return [*sentences, f"On held-out pairs, {share}{against}."]


def _heat_maps(details: dict[str, Any]) -> Figure:
    """Heads, whole layers and MLPs side by side. Each has its own colour scale, since their sizes differ widely."""
    titles = {"head": "Each head", "layer": "All heads", "mlp": "MLP"}
    depth = 1 + max(entry["layer"] for entry in details["components"])
    with plots.new_canvas(min(7.0, 2.0 + 0.2 * depth)) as canvas:
        panels = canvas.subplots(1, 3, sharey=True, width_ratios=[5, 1, 1])
        for axes, (kind, title) in zip(panels, titles.items(), strict=True):
            entries = [entry for entry in details["components"] if entry["kind"] == kind]
            grid, marked = (np.reshape([one[key] for one in entries], (depth, -1)) for key in ("effect", "significant"))
            scale = max(_SMALLEST_SCALE, float(np.abs(grid).max()))
            image = axes.imshow(grid, cmap="RdBu_r", vmin=-scale, vmax=scale, aspect="auto", interpolation="none")
            axes.plot(*np.nonzero(marked)[::-1], "o", color="black", markeredgecolor="white", markersize=4.5)
            axes.set(title=title, xlabel="head" if kind == "head" else "")
            axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
            axes.yaxis.set_major_locator(MaxNLocator(16, integer=True))
            if kind != "head":
                axes.set_xticks([])
            canvas.colorbar(image, ax=axes, aspect=30, pad=0.03).ax.tick_params(labelsize=8)
        panels[0].set_ylabel("layer")
        marks = "Dots mark significant components." if details["total_is_significant"] else "None is significant."
        estimated = " Only the top candidates were patched exactly." if details["method"] == "estimate" else ""
        return plots.finish(canvas, f"Mean indirect effects, each panel on its own scale. {marks}{estimated}")


def _top_entries(details: dict[str, Any]) -> list[Entry]:
    entries = {entry["name"]: entry for entry in (*details["top_components"], *details["top_heads"])}
    return sorted(entries.values(), key=lambda entry: -abs(entry["effect"]))


def _table(details: dict[str, Any]) -> Listing:
    def row(entry: Entry) -> list[str | float]:
        interval = "" if entry["low"] is None else f"{number(entry['low'])} to {number(entry['high'])}"
        p_value = "" if entry["p_corrected"] is None else f"{entry['p_corrected']:.2g}"
        return [entry["name"], entry["effect"], interval, p_value, "yes" if entry["significant"] else "no"]

    title = "Top components" if details["total_is_significant"] else "Largest effects, which are no findings"
    columns = ["component", "indirect effect", "95% interval", "corrected p", "significant"]
    return Listing(title, columns, list(map(row, _top_entries(details))))


def result(measurement: Measurement) -> Result:
    report, details = measurements.single(measurement), measurement.details
    report.headline, report.figures = _headline(measurement), [_heat_maps(details)]
    report.off_neutral["total_effect"] = details["total_is_significant"]  # its own test decides
    if heads := details["top_heads"]:
        series = {entry["name"]: Estimate(entry["effect"], entry["low"], entry["high"], 0) for entry in heads}
        report.figures.append(plots.intervals("indirect effect of the top heads", {"": series}, 0))
    report.listings.insert(0, _table(details))
    return report
