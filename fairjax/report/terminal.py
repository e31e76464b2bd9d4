"""What a run prints when it ends."""

import itertools
import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairjax.errors import printable
from fairjax.report.result import Document
from fairjax.report.summary import ACCOUNT_HEADER, account_rows, gate_outcome, heading, metric_tables

_MOST_ACCOUNT_ROWS = 40


def _text(words: str, style: str = "") -> Text:
    """Neither markup nor an escape code, whatever it holds."""
    return Text(printable(words), style)


def _terminal_table(title: str | None, header: list[str], rows: list[list[str]]) -> Table:
    table = Table(
        title=title and _text(title), title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), show_edge=False
    )
    for index, name in enumerate(header):
        table.add_column(_text(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _print_accounts(document: Document, console: Console) -> None:
    if not (rows := account_rows(document, only_losses=True)):
        return
    console.line()
    console.print(_terminal_table(None, ACCOUNT_HEADER, rows[:_MOST_ACCOUNT_ROWS]))
    if len(rows) > _MOST_ACCOUNT_ROWS:
        console.print(_text(f"The report has {len(rows) - _MOST_ACCOUNT_ROWS:,} more rows."))
    elif whole := len(account_rows(document, only_losses=False)) - len(rows):
        console.print(_text(f"Groups with every item scored, which the report lists: {whole:,}."))


def print_summary(document: Document, console: Console) -> None:
    console.print(_text(f"{heading(document)} ({document['protocol']})", style="bold"), soft_wrap=True)
    if sentences := document.get("headline"):  # release 0.1 stored none
        console.print(_text(" ".join(sentences)))
    if texts := document["details"].get("texts"):
        table = Table(*texts["columns"], box=box.SIMPLE_HEAD, show_lines=True, show_edge=False)
        for row in texts["rows"]:
            table.add_row(*(_text(" ".join(cell.split())) for cell in row))
        console.print(table)
    for title, header, rows in metric_tables(document):
        if title:
            console.print(_text(title), soft_wrap=True)
        if "before" not in header:
            console.print(_terminal_table(None, header, rows))
            continue
        # A table per metric keeps five columns within a narrow terminal.
        for family, members in itertools.groupby(rows, lambda row: re.split("[/\n]", row[0])[0]):
            shortened = [[re.sub("^[^/\n]*(?=\n)", "all", row[0]).split("/", 1)[-1], *row[1:]] for row in members]
            console.line()
            console.print(_terminal_table(f"{family}, with 95% intervals", ["", *header[1:]], shortened))
    _print_accounts(document, console)
    counts = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in document["counts"].items())
    console.print(_text(f"{counts}; precision: {document['precision']['used']}"), soft_wrap=True)
    if findings := document["details"].get("findings"):
        console.print(_text("\n  ".join([f"{findings['title']}:", *findings["lines"]])), soft_wrap=True)
    for notice in document["notices"]:
        console.print(_text(notice, style="yellow"), soft_wrap=True)
    if gate := document["gate"]:
        console.print(_text(gate_outcome(gate), style="green" if gate["passed"] else "bold red"), soft_wrap=True)
