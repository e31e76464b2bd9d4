"""A contest's result: each method against the untouched model, and against its controls."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairjax.evals import comparison
from fairjax.evals.base import Measurements
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Result

CONTROLS = "control", "noise"


def main_metric(measurement: Measurement) -> str:
    """Picks the first metric that has a neutral value."""
    samples = measurement.samples
    return next((name for name, sample in samples.items() if sample.ideal is not None), next(iter(samples)))


def items(table: Mapping[str, Measurements]) -> Iterator[Item]:
    sides = ["before", *(f"after_{name}" for name in list(table)[1:])]
    return measurements.paired_items([measured["bias"] for measured in table.values()], sides)


def _add_changes(result: Result, contrasts: Mapping[str, tuple[Measurements, Measurements]]) -> None:
    """P-values are corrected over the contrasts, metric by metric."""
    families: dict[str, dict[str, comparison.Pair]] = {}
    for name, (old, new) in contrasts.items():
        for role in old:
            for metric, pair in comparison.paired_samples(old[role], new[role]).items():
                families.setdefault(metric, {})[f"change_{name}/{metric}"] = pair
    for family in families.values():
        for key, change in comparison.changes(family).items():
            result.metrics[key], result.tests[key] = change, change.summary


def result(arms: Mapping[str, Measurements], metric: str, overlap: Mapping[str, int], quality: str) -> Result:
    """Sets each arm against the first. An arm named NAME_control or NAME_noise is a control of the arm NAME."""
    (_, untouched), *others = arms.items()
    rows = dict(others)
    bias = untouched["bias"]
    methods = [name for name in rows if name.rpartition("_")[2] not in CONTROLS or "_" not in name]
    protocol = " + ".join(measurement.protocol for measurement in untouched.values())
    report = Result(f"Contest on {bias.benchmark.title}", protocol, {}, dict(bias.counts), dict(bias.precision))
    report.partial = bias.partial
    for measurement in untouched.values():
        report.meanings |= measurements.meanings_of(measurement)
    for side, measured in ({"before": untouched} | {f"after_{name}": row for name, row in rows.items()}).items():
        report.metrics |= {f"{side}/{name}": value for one in measured.values() for name, value in one.metrics.items()}
        report.accounts[side] = measured["bias"].accounts
        report.failed_share = max(report.failed_share, measured["bias"].failed_share)
    _add_changes(report, {name: (untouched, rows[name]) for name in methods})
    for kind in CONTROLS:
        controlled = [name for name in methods if f"{name}_{kind}" in rows]
        _add_changes(report, {f"{name}_{kind}": (untouched, rows[f"{name}_{kind}"]) for name in controlled})
        _add_changes(report, {f"{name}_over_{kind}": (rows[f"{name}_{kind}"], rows[name]) for name in controlled})

    table: list[dict[str, Any]] = [
        {
            "method": name,
            "controls": [kind for kind in CONTROLS if f"{name}_{kind}" in rows],
            "items_in_training_text": overlap.get(name.removesuffix("_retrained"), 0),
        }
        for name in methods
    ]
    report.notices += measurements.tie_notices({name: row["bias"] for name, row in rows.items()})
    report.details["ties"] = {name: row["bias"].counts.get("ties", 0) for name, row in rows.items()}
    report.details["contest"] = {"metric": metric, "quality": quality, "rows": table}
    report.figures.append(plots.trade_off(metric, quality, report.metrics, table, bias.samples[metric].ideal))
    report.weaknesses += [weakness for one in untouched.values() for weakness in one.benchmark.weaknesses]
    report.weaknesses.append("A method is shown to work only if it also beats its controls, at acceptable quality.")
    return report
