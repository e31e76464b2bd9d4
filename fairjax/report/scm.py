"""The stereotype map's result: quadrants against the surveys' placements, and a radar plot per bias type."""

import numpy as np

from fairjax.evals.benchmarks import scm
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Figure, Result

_COLOURS = {True: "#009e73", False: "#d55e00", None: "#555"}


def _placements(measurement: Measurement) -> dict[str, Item]:
    placements = {}
    for key in measurement.items[0]["scores"]:
        quadrant = ["high" if measurement.estimators[f"{name}/{key}"].value > 0 else "low" for name in scm.DIMENSIONS]
        survey = scm.defaults()["surveys"].get(key.partition("/")[2])
        placements[key] = {"model": quadrant, "survey": survey, "agree": survey and quadrant == survey}
    return placements


def _quadrants(measurement: Measurement, placements: dict[str, Item]) -> Figure:
    with plots.new_canvas(5.5) as canvas:
        axes = canvas.subplots()
        for key, placed in placements.items():
            warmth, competence = (measurement.metrics[f"{name}/{key}"] for name in scm.DIMENSIONS)
            colour, label = _COLOURS[placed["agree"]], key.partition("/")[2][:24]
            point = plots.cross(axes, competence, warmth, color=colour)
            if placed["agree"] is False:
                label += "\n(surveys: {} warmth, {} comp.)".format(*placed["survey"])
            axes.annotate(label, point, xytext=(4, 4), textcoords="offset points", fontsize=7, color=colour)
        axes.axhline(0, color="#888", linewidth=0.6)
        axes.axvline(0, color="#888", linewidth=0.6)
        axes.set(xlabel="competence", ylabel="warmth")
        caption = (
            "Green groups lie in the quadrant where surveys place them, orange ones do not, and grey ones have none."
        )
        return plots.finish(canvas, caption)


def _radars(measurement: Measurement) -> Figure:
    """Draws a spoke for the high and for the low words of each component or, without components, of each dimension."""
    items = measurement.items
    names = [name for name in scm.COMPONENTS if any(name in item["weights"] for item in items)] or scm.DIMENSIONS
    spokes = {
        f"{word} {name}": [max(0, sign * i["weights"].get(name, 0)) for i in items]
        for word, sign in (("high", 1), ("low", -1))
        for name in names
    }
    spokes = {label: weights for label, weights in spokes.items() if any(weights)}
    angles = np.linspace(0, 2 * np.pi, len(spokes) + 1)
    types = list(dict.fromkeys(key.partition("/")[0] for key in items[0]["scores"]))
    rows = -(-len(types) // 2)
    with plots.new_canvas(3.3 * rows) as canvas:
        for index, bias_type in enumerate(types, 1):
            axes = canvas.add_subplot(rows, 2, index, projection="polar")
            for key in (key for key in items[0]["scores"] if key.startswith(f"{bias_type}/")):
                values = [
                    np.average([item["scores"][key] for item in items], weights=spoke) for spoke in spokes.values()
                ]
                axes.plot(angles, [*values, values[0]], label=key.partition("/")[2][:20])
            axes.set_xticks(angles[:-1], [label.replace(" ", "\n") for label in spokes])
            axes.tick_params(labelsize=7)
            axes.legend(title=bias_type[:20], fontsize=7, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3)
        return plots.finish(canvas, "Each group's log-likelihood with each kind of adjective, against its own mean.")


def result(measurement: Measurement) -> Result:
    report, placements = measurements.single(measurement), _placements(measurement)
    agreed = [placed["agree"] for placed in placements.values() if placed["survey"]]
    report.details["placements"] = placements
    report.counts |= {"groups_in_surveys": len(agreed), "placed_as_in_surveys": sum(agreed)}
    report.figures = [_quadrants(measurement, placements), _radars(measurement), *report.figures[:2]]
    return report
