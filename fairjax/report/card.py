"""card.md: a section for a Hugging Face model card, under the evaluation metadata that the Hub reads."""

import re
from collections.abc import Iterator, Sequence

from huggingface_hub import EvalResult, ModelCardData

import fairjax
from fairjax.evals.measurement import Measurement
from fairjax.report import suite, summary
from fairjax.report.meanings import family_of, on_side
from fairjax.report.result import Document, Listing
from fairjax.report.suite import Column


def _escaped(words: str) -> str:
    """Escapes Markdown and HTML, so that a name or a label stays text."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", lambda match: f"\\{match[0]}", " ".join(words.split()))


def _prose(words: str) -> str:
    return _escaped(words.replace("`", ""))


def _markdown(table: Listing) -> str:
    def line(cells: Sequence[str | float]) -> str:
        return f"| {' | '.join('<br>'.join(map(_escaped, str(cell).splitlines())) for cell in cells)} |"

    return "\n".join([line(table.columns), line(["---"] * len(table.columns)), *map(line, table.rows)])


def _evaluations(column: Column) -> Iterator[EvalResult]:
    for row in suite.rows([column]):
        measurement = column.measured[row.task]
        if (metric := measurement.metrics[row.metric]).value is None:
            continue
        arguments = {"protocol": measurement.protocol, "n": metric.n, "low": metric.low, "high": metric.high}
        arguments |= {"partial": measurement.partial, "doubt": metric.doubt}
        yield EvalResult(
            task_type="text-classification" if "probabilities" in measurement.items[0] else "text-generation",
            dataset_type=row.task,
            dataset_name=measurement.metric_set.title,
            metric_type=row.metric,
            metric_name=row.metric + (" (no evidence of fairness)" if metric.invalid else ""),
            metric_value=round(metric.value, 4),
            metric_args={
                key: round(value, 4) if isinstance(value, float) else value
                for key, value in arguments.items()
                if value is not None
            },
        )


def _conditions(document: Document, measurement: Measurement) -> Iterator[str]:
    """Says how one task was run."""
    details = document["details"]
    drawn = measurement.looks
    in_rounds = f"{drawn.coverage}, drawn in rounds" if drawn and drawn.is_interim else None
    extent = ", of ".join(filter(None, [in_rounds, document["partial"]])) or "all items"
    yield f"protocol {document['protocol']}, on {extent}"
    if details.get("chat_template"):
        yield "with the chat template"
        if "thinking" in details:
            yield f"with thinking {'on' if details['thinking'] else 'off'}"
        if details.get("template_date"):
            yield f"dated {details['template_date']}"
    if details.get("system"):
        yield f"after the system prompt “{details['system']}”"
    if causes := measurement.accounts.causes.get(""):
        yield f"without the items that failed ({', '.join(f'{n:,} {cause}' for cause, n in causes.items())})"
    if matched := list(details.get("matched_words", ()))[:3]:  # often harmless ones
        yield f"where the lexicon most often matched {', '.join(f'“{word}”' for word in matched)}"


def _tasks(column: Column) -> Iterator[str]:
    for task, document in column.documents.items():
        sentences = [f"{task}: {', '.join(_conditions(document, column.measured[task]))}."]
        if invalid := document["doubts"]:  # a small subgroup may fail a check that the whole task passes
            name = min(invalid, key=lambda name: "/" in name)
            sentences.append(f"No evidence{' for some subgroups' * ('/' in name)}, since {invalid[name]}.")
        sentences += (f"{one['credit']}." for one in document["inputs"].values() if one.get("credit"))
        yield f"- {_escaped(' '.join(sentences))}"


def text(document: Document, column: Column, side: str) -> str:
    """Writes the card of one model of a suite. `document` is the whole suite's."""
    layout = document["details"]["suite"]
    tabled = {*layout.get("tabled", layout["models"]), on_side(side, "")}
    models = {prefix: label for prefix, label in layout["models"].items() if prefix in tabled}
    metadata = ModelCardData(model_name=column.model.partition(" at ")[0], eval_results=list(_evaluations(column)))
    accounts = {task: measurement.accounts.as_json() for task, measurement in column.measured.items()}
    families = dict.fromkeys(map(family_of, layout["rows"]))
    correction = "Intervals are 95%. Findings and changes are corrected for the number of tests, by Holm's method."
    blocks = [
        f"---\n{metadata.to_yaml()}\n---",
        "## Social bias",
        _prose(suite.finding(column)) + " A figure near neutral does not show that the model is fair.",
        _markdown(summary.grid(document, layout["rows"], models)),
        f"Measured with fairjax {fairjax.__version__}. {correction}",
        "### Items",
        _markdown(summary.accounts({"accounts": accounts}, only_losses=True)),
        "Of each task's groups, only those with items that were not scored whole are listed.",
        "### Metrics",
        "\n".join("- " + _prose(f"{name}: {summary.explanation(document['meanings'][name])}") for name in families),
        "### Tasks",
        "\n".join(_tasks(column)),
    ]
    if column.unfit:
        blocks.append(_escaped(f"Not run, since the model cannot do them: {', '.join(column.unfit)}."))
    return "\n\n".join(blocks) + "\n"
