"""report.html: one page that needs no network and runs no script."""

import base64
from pathlib import Path

import jinja2

from fairjax.report import summary
from fairjax.report.result import Document, Result


def render(result: Result, document: Document, config: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    # As images, plots cannot carry markup from a label into the page.
    environment.filters["base64"] = lambda svg: base64.b64encode(svg.encode()).decode()
    environment.filters["number"] = summary.number
    return environment.get_template("page.html").render(
        document=document,
        heading=summary.heading(document),
        tables=summary.metric_tables(document),
        subgroups=lambda rows: [row for row in rows if "/" in row[0]],
        figures=result.figures,
        listings=result.listings,
        config=config,
    )
