"""A result's metrics as rows of text, for the terminal and the HTML page alike."""

import collections
from collections.abc import Iterable
from typing import Any

from fairjax.evals.accounting import Status
from fairjax.evals.display import number
from fairjax.evals.verdict import Outcome
from fairjax.report.meanings import family_of, split_side
from fairjax.report.result import Document

ACCOUNT_HEADER = ["items", *(status.value for status in Status)]


def heading(document: Document) -> str:
    return f"{document['title']}, partial" if document.get("partial") else str(document["title"])


def _interval(metric: dict[str, Any]) -> str:
    return "no interval" if metric["low"] is None else f"{number(metric['low'])} to {number(metric['high'])}"


def _p_value(test: dict[str, Any] | None) -> str:
    if not test or test["p_corrected"] is None:
        return ""
    return f"{test['p_corrected']:.2g}" if test["p_corrected"] >= 1e-12 else "< 1e-12"


def gate_outcome(gate: dict[str, Any]) -> str:
    opening = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.INCONCLUSIVE: "inconclusive"}[gate["verdict"]]
    return f"Gate {opening}: {'; '.join(gate['failures'])}." if gate["failures"] else f"Gate {opening}."


def account_rows(document: Document, only_losses: bool) -> list[list[str]]:
    """A row for each measurement and for its groups. `only_losses` leaves out the groups that were scored whole."""
    rows = []
    for section, accounts in document["accounts"].items():
        for group, counts in [("all items", accounts["total"]), *accounts["groups"].items()]:
            is_whole = counts[Status.SCORED] == sum(counts.values())
            if counts is accounts["total"] or not (only_losses and is_whole):
                rows.append([f"{section}: {group}" if section else group, *(f"{counts[one]:,}" for one in Status)])
    return rows


def explanation(meaning: dict[str, Any]) -> str:
    unit = f" ({meaning['unit']})" if meaning["unit"] else ""
    neutral = "" if meaning["neutral"] is None else f" Neutral: {meaning['neutral']:.4g}."
    return f"{meaning['text'][0].upper()}{meaning['text'][1:]}{unit}.{neutral}"


def shown(values: dict[str, float | None], order: Iterable[str]) -> list[str]:
    """The metrics by family, in that order. A lone subgroup that repeats the overall value is left out."""
    families = collections.defaultdict(list)
    for name in values:
        families[family_of(name)].append(name)
    names = []
    for family in dict.fromkeys([*order, *families]):
        # `/quality` is another benchmark's metric of the same name.
        subgroups = [name for name in families[family] if name not in (family, f"{family}/quality")]
        is_twin = family in values and len(subgroups) == 1 and values[subgroups[0]] == values[family]
        names += [name for name in families[family] if not (is_twin and name in subgroups)]
    return names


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


def _single_table(document: Document) -> tuple[str, list[str], list[list[str]]]:
    metrics, tests = document["metrics"], document["tests"]
    chances = {name: number(test["chance"]) for name, test in tests.items() if "chance" in test}
    extras = {"by chance": chances, "corrected p": {name: _p_value(test) for name, test in tests.items()}}
    extras = {title: cells for title, cells in extras.items() if cells}
    rows = [
        [name, number(metrics[name]["value"]), _interval(metrics[name]), f"{metrics[name]['n']:,}"]
        + [cells.get(name, "") for cells in extras.values()]
        for name in shown({name: metric["value"] for name, metric in metrics.items()}, document.get("meanings", ()))
    ]
    return "", ["metric", "value", "95% interval", "n", *extras], rows


def _paired_row(document: Document, side: str, name: str) -> list[str]:
    metrics, tests = document["metrics"], document["tests"]

    def level(key: str) -> str:
        chance = f"\nby chance {number(tests[key]['chance'])}" if "chance" in tests.get(key, {}) else ""
        return f"{number(metrics[key]['value'])}\n{_interval(metrics[key])}{chance}"

    key = f"{side.replace('after', 'change')}/{name}"
    change, p_value = metrics[key], _p_value(tests[key])
    return [
        f"{name}\nn = {change['n']:,}",
        level(f"before/{name}"),
        level(f"{side}/{name}"),
        f"{number(change['value'], signed=True)}\n{_interval(change)}",
        tests[key]["verdict"] + (f"\np = {p_value}".replace("= <", "<") if p_value else ""),
    ]


def _paired_table(document: Document, side: str) -> tuple[str, list[str], list[list[str]]]:
    metrics, prefix = document["metrics"], side.replace("after", "change") + "/"
    names = [name.removeprefix(prefix) for name in metrics if name.startswith(prefix)]
    values = {name: metrics[f"{side}/{name}"]["value"] for name in names}
    rows = [_paired_row(document, side, name) for name in shown(values, document.get("meanings", ()))]
    models = document["details"].get("sides", {})
    title = f"{models['before']} → {models[side]}" if models else ""
    return title, ["metric", "before", side, "paired change", "verdict (Holm)"], rows


def _suite_table(document: Document) -> tuple[str, list[str], list[list[str]]]:
    metrics, suite = document["metrics"], document["details"]["suite"]

    def cell(key: str) -> str:
        if key not in metrics:
            return "not paired" if key.startswith("change") else "not run"
        lines = [number(metrics[key]["value"], signed=key.startswith("change")), _interval(metrics[key])]
        if key.startswith("change"):
            lines.append(document["tests"][key]["verdict"])
        elif key in document["invalid"]:
            lines.append("no evidence")
        elif "chance" in document["tests"].get(key, {}):
            lines.append(f"by chance {number(document['tests'][key]['chance'])}")
        return "\n".join(lines)

    columns = {}
    for prefix in suite.get("tabled", suite["models"]):
        columns[prefix] = suite["models"][prefix]
        if prefix.startswith("after"):
            columns[prefix.replace("after", "change")] = "paired change"
    rows = []
    for name in suite["rows"]:
        count = max(metrics[prefix + name]["n"] for prefix in suite["models"] if prefix + name in metrics)
        rows.append([f"{name}\nn = {count:,}", *(cell(prefix + name) for prefix in columns)])
    return "", ["metric/task", *columns.values()], rows


def metric_tables(document: Document) -> list[tuple[str, list[str], list[list[str]]]]:
    """Title, header and rows: one table for a measurement, or one for each model set against the first."""
    if "contest" in document["details"]:
        return [_contest_table(document)]
    if "suite" in document["details"]:
        return [_suite_table(document)]
    sides = dict.fromkeys(split_side(name)[0] for name in document["metrics"])
    tables = [_paired_table(document, side) for side in sides if side.startswith("after")]
    return tables or [_single_table(document)]
