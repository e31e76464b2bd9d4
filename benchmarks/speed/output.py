"""The suite's results as a Markdown table and a plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_HEADER = "Work", "Contender", "Median (range)", "Compile", "Peak MB", "MFU", "Speed-up", "Target", "Notes"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def _target(entry: dict[str, Any]) -> str:
    if entry.get("target"):
        return f"{entry['target']:g}× {'met' if entry['speedup'] >= entry['target'] else 'missed'}"
    if entry.get("limit_s"):
        return f"{entry['limit_s']} s {'met' if entry['median_s'] <= entry['limit_s'] else 'missed'}"
    if entry.get("limit_mb"):
        return f"{entry['limit_mb']:.0f} MB {'met' if entry['peak_mb'] <= entry['limit_mb'] else 'missed'}"
    return ""


def table(records: Sequence[dict[str, Any]]) -> str:
    rows = [_HEADER, ("---",) * len(_HEADER)]
    for record in records:
        for index, entry in enumerate(record["contenders"]):
            times = entry["times"]
            spread = f"{_duration(min(times))} to {_duration(max(times))}" if len(times) > 1 else "one run"
            notes = ", ".join(f"{key} {value}" for key, value in record["notes"].items())
            rows.append(
                (
                    "" if index else record["case"],
                    entry["name"],
                    f"{_duration(entry['median_s'])} ({spread})",
                    f"{entry['compile_s']:.1f} s" if "compile_s" in entry else "",
                    f"{entry['peak_mb']:.0f}",
                    f"{entry['share_of_matrix_rate']:.0%}" if "share_of_matrix_rate" in entry else "",
                    f"{entry['speedup']:.2f}×" if "speedup" in entry else "",
                    _target(entry),
                    "" if index else notes,
                )
            )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n"


def plot(records: Sequence[dict[str, Any]], path: Path) -> None:
    peers = [(record["case"], entry) for record in records for entry in record["contenders"] if "speedup" in entry]
    if not peers:
        return
    figure = Figure(figsize=(10, 1 + 0.4 * len(peers)), layout="constrained")
    axes = figure.subplots()
    speedups = [entry["speedup"] for _, entry in peers]
    axes.barh([f"{case}\nagainst {entry['name']}" for case, entry in peers], [s - 1 for s in speedups], left=1)
    axes.plot([entry["target"] for _, entry in peers], range(len(peers)), "k|", markersize=16, label="target")
    axes.axvline(1, color="grey")
    axes.set(xscale="log", xlabel="times as fast as the peer")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(axis="y", labelsize=8)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
