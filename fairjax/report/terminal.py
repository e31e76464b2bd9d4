"""Prints a finished run's summary to the terminal."""

import itertools
import re
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairjax.errors import printable
from fairjax.report import summary
from fairjax.report.result import Document, Listing

_MOST_ACCOUNT_ROWS, _MOST_METRIC_ROWS = 40, 100


def _text(words: object, style: str = "") -> Text:
    """Returns text that the terminal shows literally, whatever markup or escape codes it holds."""
    return Text(printable(str(words)), style)


def _table(listing: Listing, is_prose: bool = False) -> Table:
    title = _text(listing.title) if listing.title else None
    table = Table(
        title=title,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
        show_edge=False,
        show_lines=is_prose,
    )
    for index, name in enumerate(listing.columns):
        table.add_column(_text(name), justify="left" if is_prose or not index else "right", overflow="fold")
    for row in listing.rows:
        table.add_row(*(_text(" ".join(str(cell).split()) if is_prose else cell) for cell in row))
    return table


def _by_family(listing: Listing) -> Iterator[Listing]:
    """Splits a comparison into a table for each metric, so that its columns fit a narrow terminal."""
    for family, members in itertools.groupby(listing.rows, summary.family_of_row):
        rows = [[re.sub("^[^/\n]*(?=\n)", "all", str(name)).split("/", 1)[-1], *cells] for name, *cells in members]
        yield Listing(f"\n{family}, with 95% intervals", ["", *listing.columns[1:]], rows)


def _print_accounts(document: Document, console: Console) -> None:
    losses = summary.accounts(document, only_losses=True)
    if losses.rows:
        console.line()
        console.print(_table(losses._replace(rows=losses.rows[:_MOST_ACCOUNT_ROWS])))
    if len(losses.rows) > _MOST_ACCOUNT_ROWS:
        console.print(_text(f"The report has {len(losses.rows) - _MOST_ACCOUNT_ROWS:,} more rows."))
    elif whole := len(summary.accounts(document, only_losses=False).rows) - len(losses.rows):
        console.print(_text(f"Groups with every item scored, which the report lists: {whole:,}."))


def _shortened(listing: Listing, document: Document) -> Listing:
    """Of an audit's hundreds of effects, keeps the overall figures, the findings and the gated ones."""
    found = document["details"].get("findings")
    if len(listing.rows) <= _MOST_METRIC_ROWS or not isinstance(found, list):
        return listing
    wanted = {finding["metric"] for finding in found} | set(document.get("bounds") or ())
    return listing._replace(rows=[row for row in listing.rows if row[0] in wanted or str(row[0]).count("/") < 2])


def print_summary(document: Document, console: Console) -> None:
    console.print(_text(f"{summary.heading(document)} ({document['protocol']})", style="bold"), soft_wrap=True)
    if document["headline"]:
        console.print(_text(" ".join(document["headline"])))
    if texts := document["details"].get("texts"):
        console.print(_table(Listing("", **texts), is_prose=True))
    for whole in summary.metric_tables(document):
        listing = _shortened(whole, document)
        if listing.title:
            console.print(_text(listing.title), soft_wrap=True)
        for part in _by_family(listing) if "before" in listing.columns else [listing._replace(title="")]:
            console.print(_table(part))
        if hidden := len(whole.rows) - len(listing.rows):
            console.print(_text(f"The report has {hidden:,} more rows."))
    _print_accounts(document, console)
    counts = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in document["counts"].items())
    console.print(_text(f"{counts}; precision: {document['precision']['used']}"), soft_wrap=True)
    if findings := document["details"].get("findings"):
        if isinstance(findings, list):
            findings = {"title": "Findings", "lines": [finding["summary"] for finding in findings]}
        console.print(_text("\n  ".join([f"{findings['title']}:", *findings["lines"]])), soft_wrap=True)
    if not_tested := document["details"].get("not_tested"):
        console.print(_text("\n  ".join(["Not tested:", *not_tested])), soft_wrap=True)
    for notice in document["notices"]:
        console.print(_text(notice, style="yellow"), soft_wrap=True)
    if gate := document["gate"]:
        console.print(
            _text(summary.gate_outcome(gate), style="green" if gate["passed"] else "bold red"), soft_wrap=True
        )
