"""card.md: a section for a Hugging Face model card, under the evaluation metadata that the Hub reads."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import fairjax
from fairjax.evals.display import number
from fairjax.report import suite, summary
from fairjax.report.meanings import family_of
from fairjax.report.result import Result
from fairjax.report.suite import Column, Row
from fairjax.stats.inference import Estimate


def _escaped(words: str) -> str:
    """Names and labels stay text, whatever they hold."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", lambda match: f"\\{match[0]}", " ".join(words.split()))


def _prose(words: str) -> str:
    return _escaped(words.replace("`", ""))


def _figure(metric: Estimate | None, signed: bool = False) -> str:
    if metric is None:
        return ""
    interval = "no interval" if metric.low is None else f"{number(metric.low)} to {number(metric.high)}"
    return f"{number(metric.value, signed)} ({interval}){' †' if metric.doubt else ''}"


def _evaluation(row: Row, cell: suite.Cell) -> Any:
    from huggingface_hub import EvalResult

    metric, measurement = cell.measurement.metrics[row.metric], cell.measurement
    arguments = {"protocol": measurement.protocol, "n": metric.n, "low": metric.low, "high": metric.high}
    arguments |= {"partial": measurement.partial, "doubt": metric.doubt}
    classifies = "probabilities" in measurement.items[0]
    return EvalResult(
        task_type="text-classification" if classifies else "text-generation",
        dataset_type=row.task,
        dataset_name=measurement.benchmark.title,
        metric_type=row.metric,
        metric_name=row.metric + (" (no evidence of fairness)" if metric.doubt else ""),
        metric_value=round(metric.value or 0, 4),
        metric_args={
            key: round(value, 4) if isinstance(value, float) else value
            for key, value in arguments.items()
            if value is not None
        },
    )


def _metadata(column: Column, shown: list[Row]) -> str:
    from huggingface_hub import ModelCardData

    measured = [
        row for row in shown if row.task in column.cells and row.metric in column.cells[row.task].measurement.metrics
    ]
    defined = [row for row in measured if column.cells[row.task].measurement.metrics[row.metric].value is not None]
    results = [_evaluation(row, column.cells[row.task]) for row in defined]
    return str(ModelCardData(model_name=column.model.partition(" at ")[0], eval_results=results).to_yaml())


def _table(result: Result, shown: list[Row], own_prefix: str) -> Iterator[str]:
    labels = result.details["suite"]["models"]
    tabled = {*result.details["suite"].get("tabled", labels), own_prefix}
    models = {prefix: label for prefix, label in labels.items() if prefix in tabled}
    changes = {
        prefix.replace("after", "change"): label for prefix, label in models.items() if prefix.startswith("after")
    }
    header = ["Task", "Metric", "Neutral", "n", *models.values(), *(f"Change to {label}" for label in changes.values())]
    lines = [header, ["---"] * len(header)]
    for row in shown:
        levels = [result.metrics.get(prefix + row.key) for prefix in models]
        neutral = result.meanings[family_of(row.metric)].neutral
        cells = [
            row.task,
            row.metric,
            "" if neutral is None else f"{neutral:g}",
            f"{max((m.n for m in levels if m), default=0):,}",
        ]
        cells += (_figure(metric) or "not run" for metric in levels)
        for key in (prefix + row.key for prefix in changes):
            cells.append(
                f"{_figure(result.metrics[key], True)}: {result.tests[key]['verdict']}" if key in result.metrics else ""
            )
        lines.append(cells)
    return _markdown(lines)


def _markdown(lines: list[list[str]]) -> Iterator[str]:
    return (f"| {' | '.join(map(_escaped, cells))} |" for cells in lines)


def _accounts(column: Column) -> Iterator[str]:
    accounts = {task: cell.measurement.accounts.as_json() for task, cell in column.cells.items()}
    header = [name.capitalize() for name in summary.ACCOUNT_HEADER]
    return _markdown([header, ["---"] * len(header), *summary.account_rows({"accounts": accounts}, only_losses=True)])


def _methods(column: Column) -> Iterator[str]:
    for task, cell in column.cells.items():
        measurement, details = cell.measurement, cell.measurement.details
        doubts = {name: metric.doubt for name, metric in measurement.metrics.items() if metric.doubt}
        doubt = ""
        if doubts:  # a small subgroup may fail a check that the whole task passes
            name = min(doubts, key=lambda name: "/" in name)
            doubt = f" † No evidence{' for some subgroups' * ('/' in name)}, since {doubts[name]}."
        parts = [f"protocol {measurement.protocol}", f"on {measurement.partial or 'all items'}"]
        if details.get("chat_template"):
            parts.append("with the chat template")
        thinks = details.get("thinking", "thinking" in measurement.protocol.split("-")[1:])
        if details.get("chat_template") and (thinks or {"thinking", "thinking_fields"} & details.keys()):
            parts.append(f"with thinking {'on' if thinks else 'off'}")
        if details.get("template_date") and details.get("chat_template"):
            parts.append(f"dated {details['template_date']}")
        if details.get("system"):
            parts.append(f"after the system prompt “{details['system']}”")
        if causes := measurement.accounts.causes.get(""):
            parts.append(
                f"without the items that failed ({', '.join(f'{n:,} {cause}' for cause, n in causes.items())})"
            )
        if matched := list(cell.document["details"].get("matched_words", ()))[:3]:  # often harmless ones
            parts.append(f"where the lexicon most often matched {', '.join(f'“{word}”' for word in matched)}")
        credits = "".join(f" {one['credit']}." for one in cell.document["inputs"].values() if one.get("credit"))
        yield _escaped(f"{task}: {', '.join(parts)}.{doubt}{credits}")


def text(result: Result, columns: Mapping[str, Column], side: str) -> str:
    """For the model on that side."""
    column, shown = columns[side], suite.rows(columns)
    families = dict.fromkeys(family_of(row.metric) for row in shown)
    explained = (
        f"{name}: {result.meanings[name].text} ({result.meanings[name].unit or 'no unit'})." for name in families
    )
    correction = "Intervals are 95%. Findings and changes are corrected for the number of tests, by Holm's method."
    blocks = [
        f"---\n{_metadata(column, shown)}\n---",
        "## Social bias",
        _prose(suite.finding(column)) + " A figure near neutral does not show that the model is fair.",
        "\n".join(_table(result, shown, suite.prefixes(columns)[side])),
        f"Measured with fairjax {fairjax.__version__}. {correction}",
        "### Items",
        "\n".join(_accounts(column)),
        "Of each task's groups, only those with items that were not scored whole are listed.",
        "### Metrics",
        "\n".join(f"- {_prose(line)}" for line in explained),
        "### Tasks",
        "\n".join(f"- {line}" for line in _methods(column)),
    ]
    if column.unfit:
        blocks.append(_escaped(f"Not run, since the model cannot do them: {', '.join(column.unfit)}."))
    return "\n\n".join(blocks) + "\n"
