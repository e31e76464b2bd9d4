"""A result's metrics as rows of text, for the terminal and the HTML page alike."""

import re
from typing import Any

from fairjax.report.result import Document

_SIDE = re.compile(r"(before|(?:after|change)(?:_\w+)?)/(.+)")


def number(value: float | None, signed: bool = False) -> str:
    if value is None:
        return "undefined"
    digits = 2 if abs(value) >= 10 else 3
    return f"{value:{'+' if signed else ''}.{digits}{'e' if 0 < abs(value) < 1e-3 or abs(value) >= 1e7 else 'f'}}"


def heading(document: Document) -> str:
    return f"{document['title']}, partial" if document.get("partial") else str(document["title"])


def _interval(metric: dict[str, Any]) -> str:
    return "no interval" if metric["low"] is None else f"{number(metric['low'])} to {number(metric['high'])}"


def _p_value(test: dict[str, Any] | None) -> str:
    if not test or test["p_corrected"] is None:
        return ""
    return f"{test['p_corrected']:.2g}" if test["p_corrected"] >= 1e-12 else "< 1e-12"


def split_side(name: str) -> tuple[str, str]:
    """`after/ss/race` is the metric `ss/race` on the side `after`; a lone measurement has no side."""
    match = _SIDE.fullmatch(name)
    return (match[1], match[2]) if match else ("", name)


def _by_family(names: list[str]) -> list[str]:
    families = list(dict.fromkeys(name.partition("/")[0] for name in names))
    return sorted(names, key=lambda name: families.index(name.partition("/")[0]))


def _contest_table(document: Document) -> tuple[str, list[str], list[list[str]]]:
    metrics, contest = document["metrics"], document["details"]["contest"]
    metric, quality = contest["metric"], contest["quality"]
    untouched = metrics[f"before/{quality}"]
    percent = 100 / (untouched["value"] or float("nan"))

    def level(key: str) -> str:
        return f"{number(metrics[key]['value'])}\n{_interval(metrics[key])}"

    def change(name: str) -> str:
        key = f"change_{name}/{metric}"
        p_value = _p_value(document["tests"][key])
        value, low, high = (metrics[key][field] for field in ("value", "low", "high"))
        interval = "no interval" if low is None else f"{low:.2f} to {high:.2f}"  # narrow enough for a terminal
        return "undefined" if value is None else f"{value:+.2f}\n{interval}\np = {p_value}".replace("= <", "<")

    def damage(name: str) -> str:
        value, low, high = (metrics[f"change_{name}/{quality}"][key] for key in ("value", "low", "high"))
        interval = "no interval" if low is None else f"{percent * low:+.1f} to {percent * high:+.1f}"
        return "undefined" if value is None else f"{percent * value:+.1f}%\n{interval}"

    def row(label: str, name: str, beyond: str = "") -> list[str]:
        return [label, level(f"after_{name}/{metric}"), change(name), damage(name), beyond]

    rows = [["untouched", level(f"before/{metric}"), "", level(f"before/{quality}"), ""]]
    for entry in contest["rows"]:
        name, seen = entry["method"], entry["items_in_training_text"]
        rows.append(row(name + (f"\ntrained on {seen:,} items" if seen else ""), name))
        rows += [row(f"· {kind}", f"{name}_{kind}", change(f"{name}_over_{kind}")) for kind in entry["controls"]]
    title = f"n = {metrics[f'before/{metric}']['n']:,} for {metric}, {untouched['n']:,} for {quality}"
    return title, ["", "score", "paired change", quality, "over control"], rows


def _single_table(metrics: dict[str, Any], tests: dict[str, Any]) -> tuple[str, list[str], list[list[str]]]:
    chances = {name: number(test["chance"]) for name, test in tests.items() if "chance" in test}
    extras = {"by chance": chances, "corrected p": {name: _p_value(test) for name, test in tests.items()}}
    extras = {title: cells for title, cells in extras.items() if cells}
    rows = [
        [name, number(metrics[name]["value"]), _interval(metrics[name]), f"{metrics[name]['n']:,}"]
        + [cells.get(name, "") for cells in extras.values()]
        for name in _by_family(list(metrics))
    ]
    return "", ["metric", "value", "95% interval", "n", *extras], rows


def metric_tables(document: Document) -> list[tuple[str, list[str], list[list[str]]]]:
    """Title, header and rows: one table for a measurement, or one for each model set against the first."""
    if "contest" in document["details"]:
        return [_contest_table(document)]
    metrics, tests = document["metrics"], document["tests"]
    sides = [side for side in dict.fromkeys(split_side(name)[0] for name in metrics) if side.startswith("after")]
    if not sides:
        return [_single_table(metrics, tests)]
    tables = []
    for side in sides:
        change, rows = side.replace("after", "change"), []
        for name in _by_family([split_side(full)[1] for full in metrics if split_side(full)[0] == change]):
            found = [metrics[f"{prefix}/{name}"] for prefix in ("before", side, change)]
            cells = [f"{number(m['value'], signed=m is found[2])}\n{_interval(m)}" for m in found]
            for column, prefix in enumerate(("before", side)):
                if "chance" in tests.get(f"{prefix}/{name}", {}):
                    cells[column] += f"\nby chance {number(tests[f'{prefix}/{name}']['chance'])}"
            test = tests[f"{change}/{name}"]
            verdict = test["verdict"] + (f"\np = {_p_value(test)}".replace("= <", "<") if _p_value(test) else "")
            rows.append([f"{name}\nn = {found[2]['n']:,}", *cells, verdict])
        names = document["details"].get("sides", {})
        title = f"{names['before']} → {names[side]}" if names else ""
        tables.append((title, ["metric", "before", side, "paired change", "verdict (Holm)"], rows))
    return tables
