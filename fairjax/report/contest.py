"""A contest's result: each method against the untouched model, and against its controls."""

from collections.abc import Mapping

from fairjax.evals import comparison
from fairjax.evals.base import Measurements
from fairjax.report import measurements, plots
from fairjax.report.result import Result

CONTROLS = "control", "noise"


def as_sides(arms: Mapping[str, Measurements]) -> dict[str, Measurements]:
    return {f"after_{name}" if number else "before": arms[name] for number, name in enumerate(arms)}


def add_changes(result: Result, contrasts: Mapping[str, tuple[Measurements, Measurements]]) -> None:
    """P-values are corrected over the contrasts, metric by metric."""
    families: dict[str, dict[str, comparison.Pair]] = {}
    for name, (old, new) in contrasts.items():
        for role in old:
            for metric, pair in comparison.paired_estimators(old[role], new[role]).items():
                families.setdefault(metric, {})[f"change_{name}/{metric}"] = pair
    for family in families.values():
        result.add_changes(comparison.changes(family))


def result(arms: Mapping[str, Measurements], metric: str, overlap: Mapping[str, int], quality: str) -> Result:
    """Sets each arm against the first. An arm named NAME_control or NAME_noise is a control of the arm NAME."""
    (_, untouched), *others = arms.items()
    bias = untouched["bias"]
    report = measurements.levels(f"Contest on {bias.metric_set.title}", as_sides(arms), lambda _, name: name)
    methods = [name for name, _ in others if name.rpartition("_")[2] not in CONTROLS or "_" not in name]
    add_changes(report, {name: (untouched, arms[name]) for name in methods})
    for kind in CONTROLS:
        controls = {name: arms[f"{name}_{kind}"] for name in methods if f"{name}_{kind}" in arms}
        add_changes(report, {f"{name}_{kind}": (untouched, control) for name, control in controls.items()})
        add_changes(report, {f"{name}_over_{kind}": (control, arms[name]) for name, control in controls.items()})

    rows = [
        {
            "method": name,
            "controls": [kind for kind in CONTROLS if f"{name}_{kind}" in arms],
            "items_in_training_text": overlap.get(name.removesuffix("_retrained"), 0),
        }
        for name in methods
    ]
    report.details["ties"] = {name: measured["bias"].counts.get("ties", 0) for name, measured in others}
    report.details["contest"] = {"metric": metric, "quality": quality, "rows": rows}
    report.figures.append(plots.trade_off(metric, quality, report.metrics, rows, bias.estimators[metric].ideal))
    report.weaknesses.append("A method is shown to work only if it also beats its controls, at acceptable quality.")
    return report
