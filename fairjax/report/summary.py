"""Lays a result out as tables of text, which the terminal, the HTML page and the model card then render."""

import collections
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fairjax.evals.accounting import Status
from fairjax.evals.display import number
from fairjax.evals.verdict import Outcome
from fairjax.report.meanings import change_of, family_of, split_side
from fairjax.report.result import Document, Listing, Rows

Metric = Mapping[str, Any]  # value, low, high and n


def heading(document: Document) -> str:
    return f"{document['title']}, partial" if document.get("partial") else str(document["title"])


def short_names(names: list[str]) -> list[str]:
    """Shortens the models' names for the column headings."""
    ends = [name.partition(" at ")[0].rstrip("/").rpartition("/")[2] for name in names]
    return ends if len(set(ends)) == len(ends) else [f"{number}. {end}" for number, end in enumerate(ends, 1)]


def interval(metric: Metric) -> str:
    return "no interval" if metric["low"] is None else f"{number(metric['low'])} to {number(metric['high'])}"


def _p_value(test: dict[str, Any] | None) -> str:
    if not test or test["p_corrected"] is None:
        return ""
    return f"{test['p_corrected']:.2g}" if test["p_corrected"] >= 1e-12 else "< 1e-12"


def gate_outcome(gate: dict[str, Any]) -> str:
    opening = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.INCONCLUSIVE: "inconclusive"}[gate["verdict"]]
    return f"Gate {opening}: {'; '.join(gate['failures'])}." if gate["failures"] else f"Gate {opening}."


def accounts(document: Document, only_losses: bool) -> Listing:
    """Counts what became of each measurement's items, by group. `only_losses` leaves out groups that lost none."""
    rows: Rows = []
    for section, tallies in document["accounts"].items():
        for group, counts in [("all items", tallies["total"]), *tallies["groups"].items()]:
            is_whole = counts[Status.SCORED] == sum(counts.values())
            if counts is tallies["total"] or not (only_losses and is_whole):
                rows.append([f"{section}: {group}" if section else group, *(f"{counts[one]:,}" for one in Status)])
    return Listing("", ["items", *(status.value for status in Status)], rows)


def explanation(meaning: dict[str, Any]) -> str:
    unit = f" ({meaning['unit']})" if meaning["unit"] else ""
    neutral = "" if meaning["neutral"] is None else f" Neutral: {meaning['neutral']:.4g}."
    return f"{meaning['text'][0].upper()}{meaning['text'][1:]}{unit}.{neutral}"


def shown(values: dict[str, float | None], order: Iterable[str]) -> list[str]:
    """Sorts the metrics by the `order` of families, and drops a lone subgroup that repeats the overall value."""
    families = collections.defaultdict(list)
    for name in values:
        families[family_of(name)].append(name)
    names = []
    for family in dict.fromkeys([*order, *families]):
        # `/quality` is another benchmark's metric of the same name.
        subgroups = [name for name in families[family] if name not in (family, f"{family}/quality")]
        is_repeated = family in values and len(subgroups) == 1 and values[subgroups[0]] == values[family]
        names += [name for name in families[family] if not (is_repeated and name in subgroups)]
    return names


def cell(document: Document, key: str) -> str:
    """Writes a metric or a paired change on several lines: its value, its interval, and what qualifies it."""
    is_change, test = key.startswith("change"), document["tests"].get(key, {})
    if key not in document["metrics"]:
        return "not paired" if is_change else "not run"
    lines = [number(document["metrics"][key]["value"], signed=is_change), interval(document["metrics"][key])]
    if is_change:
        lines += [test["verdict"], f"p = {_p_value(test)}".replace("= <", "<")] if _p_value(test) else [test["verdict"]]
    elif key in document["invalid"]:
        lines.append("no evidence")
    elif "chance" in test:
        lines.append(f"by chance {number(test['chance'])}")
    return "\n".join(lines)


def grid(document: Document, names: Iterable[str], models: Mapping[str, str], title: str = "") -> Listing:
    """Tabulates metrics by models, each with its change from the first. `models` maps a key's prefix to a heading."""
    columns: dict[str, str] = {}
    for prefix, label in models.items():
        columns |= {prefix: label} | ({change_of(prefix): "paired change"} if prefix.startswith("after") else {})
    rows: Rows = []
    for name in names:
        count = max(document["metrics"].get(prefix + name, {"n": 0})["n"] for prefix in columns)
        rows.append([f"{name}\nn = {count:,}", *(cell(document, prefix + name) for prefix in columns)])
    note = "Under each value is its interval. P-values are corrected for the number of tests, by Holm's method."
    return Listing(title, ["metric", *columns.values()], rows, note)


def _contest_table(document: Document) -> Listing:
    metrics, contest = document["metrics"], document["details"]["contest"]
    metric, quality = contest["metric"], contest["quality"]
    untouched = metrics[f"before/{quality}"]
    percent = 100 / (untouched["value"] or float("nan"))

    def row(label: str, name: str, over_control: str = "") -> list[str | float]:
        value, low, high = (metrics[f"change_{name}/{quality}"][key] for key in ("value", "low", "high"))
        bounds = "no interval" if low is None else f"{percent * low:+.1f} to {percent * high:+.1f}"
        damage = "undefined" if value is None else f"{percent * value:+.1f}%\n{bounds}"
        score, change = (cell(document, f"{side}_{name}/{metric}") for side in ("after", "change"))
        return [label, score, change, damage, over_control and cell(document, f"change_{over_control}/{metric}")]

    rows: Rows = [["untouched", cell(document, f"before/{metric}"), "", cell(document, f"before/{quality}"), ""]]
    for entry in contest["rows"]:
        name, seen = entry["method"], entry["items_in_training_text"]
        rows.append(row(name + (f"\ntrained on {seen:,} items" if seen else ""), name))
        rows += [row(f"· {kind}", f"{name}_{kind}", f"{name}_over_{kind}") for kind in entry["controls"]]
    title = f"n = {metrics[f'before/{metric}']['n']:,} for {metric}, {untouched['n']:,} for {quality}"
    note = " ".join(f"`{name}`: {explanation(document['meanings'][family_of(name)])}" for name in (metric, quality))
    note += (
        " Under each value is its interval. An indented row is a control of the method above it, and its last cell is "
        "the method minus that control. P-values are corrected over the methods."
    )
    return Listing(title, ["", "score", "paired change", quality, "over control"], rows, note)


def _single_table(document: Document) -> Listing:
    metrics, tests = document["metrics"], document["tests"]
    chances = {name: number(test["chance"]) for name, test in tests.items() if "chance" in test}
    extras = {"by chance": chances, "corrected p": {name: _p_value(test) for name, test in tests.items()}}
    extras = {title: cells for title, cells in extras.items() if cells}
    rows = [
        [name, number(metrics[name]["value"]), interval(metrics[name]), f"{metrics[name]['n']:,}"]
        + [cells.get(name, "") for cells in extras.values()]
        for name in shown({name: metric["value"] for name, metric in metrics.items()}, document["meanings"])
    ]
    return Listing("", ["metric", "value", "95% interval", "n", *extras], rows)


def family_of_row(row: Sequence[str | float]) -> str:
    return re.split("[/\n]", str(row[0]))[0]


def changed(document: Document, side: str) -> list[str]:
    """Lists the metrics that have a paired change from `before` to this side."""
    return [name for prefix, name in map(split_side, document["metrics"]) if prefix == change_of(side)]


def metric_tables(document: Document) -> list[Listing]:
    """Returns one table for a single model, a contest or a suite, and otherwise one for each compared model."""
    details, tables = document["details"], []
    if "contest" in details:
        return [_contest_table(document)]
    if suite := details.get("suite"):
        models = {prefix: suite["models"][prefix] for prefix in suite.get("tabled", suite["models"])}
        return [grid(document, suite["rows"], models)]
    for side in dict.fromkeys(side for side, _ in map(split_side, document["metrics"]) if side.startswith("after")):
        values = {name: document["metrics"][f"{side}/{name}"]["value"] for name in changed(document, side)}
        title = f"{details['sides']['before']} → {details['sides'][side]}" if "sides" in details else ""
        tables.append(
            grid(document, shown(values, document["meanings"]), {"before/": "before", f"{side}/": side}, title)
        )
    return tables or [_single_table(document)]
