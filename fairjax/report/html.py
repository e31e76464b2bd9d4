"""report.html: one page that needs no network. Only its own script can run, and that only shows the examples."""

import base64
import functools
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from fairjax.errors import printable
from fairjax.evals.display import number
from fairjax.report import overview, page_data, plain, summary
from fairjax.report.findings import Finding
from fairjax.report.result import Document, Figure, Result

_FOLDER = Path(__file__).parent
_FIRST_FINDINGS = 4  # more would push the next steps off the first screen


def _as_text(value: object) -> object:
    """Escapes the controls with which a quoted text could reorder the page's own."""
    return printable(value.replace("\r\n", "\n")) if isinstance(value, str) and not isinstance(value, Markup) else value


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True, undefined=jinja2.StrictUndefined, finalize=_as_text
    )
    # As images, plots cannot carry markup from a label into the page.
    environment.filters["base64"] = lambda svg: base64.b64encode(svg.encode()).decode()
    environment.filters["number"] = number
    environment.filters["rounded"] = plain.rounded
    script, style = (Markup((_FOLDER / name).read_text(encoding="utf-8")) for name in ("page.js", "page.css"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("page.html", globals={"script": script, "script_hash": script_hash, "style": style})


def _figures(document: Document, finding: Finding) -> str:
    """Writes the estimate behind a finding."""
    if stored := finding.stored:
        low, high = stored["interval"] or (None, None)
        name, metric = stored["label"], {"value": stored["effect"], "low": low, "high": high, "n": stored["n"]}
    else:
        name, metric = finding.metric, document["metrics"][finding.metric]
    return f"{name} is {number(metric['value'])} ({summary.interval(metric)}, n = {metric['n']:,})."


def render(result: Result, document: Document, config: str) -> str:
    listings = [listing for listing in result.listings if listing.rows]
    evidence = result.evidence if result.evidence in listings else next(iter([*result.figures, *listings]), None)
    first_screen = overview.of(document)
    return _template().render(
        document=document,
        heading=summary.heading(document),
        models=plain.listed(plain.models(document)),
        overview=first_screen,
        first_findings=_FIRST_FINDINGS,
        figures_of=functools.partial(_figures, document),
        data=page_data.of(document, result.measured, first_screen.findings),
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
