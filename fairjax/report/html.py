"""report.html: one page that needs no network and runs no script."""

import base64
from pathlib import Path

import jinja2

from fairjax.evals.display import number
from fairjax.report import summary
from fairjax.report.result import Document, Figure, Result


def render(result: Result, document: Document, config: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    # As images, plots cannot carry markup from a label into the page.
    environment.filters["base64"] = lambda svg: base64.b64encode(svg.encode()).decode()
    environment.filters["number"] = number
    listings = [listing for listing in result.listings if listing.rows]
    evidence = result.evidence if result.evidence in listings else next(iter([*result.figures, *listings]), None)
    return environment.get_template("page.html").render(
        document=document,
        heading=summary.heading(document),
        gate=document["gate"] and summary.gate_outcome(document["gate"]),
        tables=summary.metric_tables(document),
        losses=summary.accounts(document, only_losses=True),
        accounts=summary.accounts(document, only_losses=False),
        family=summary.family_of_row,
        subgroups=lambda rows: [row for row in rows if "/" in row[0]],
        explanations={family: summary.explanation(meaning) for family, meaning in document["meanings"].items()},
        evidence=evidence,
        evidence_is_figure=isinstance(evidence, Figure),
        figures=[figure for figure in result.figures if figure is not evidence],
        listings=[listing for listing in listings if listing is not evidence],
        config=config,
    )
