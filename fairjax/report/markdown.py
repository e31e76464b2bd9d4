"""summary.md: a report's first screen, for a pull request's comment or a CI job's page.

It shows no prompts or replies, since more people read a pull request than may read your logs.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

import fairjax
from fairjax.errors import printable
from fairjax.evals.display import number
from fairjax.evals.verdict import Bound, Outcome
from fairjax.report import overview, summary
from fairjax.report.findings import Finding
from fairjax.report.result import Document
from fairjax.stats.reasons import Cause

OPENING = "<!-- Written by fairjax -->\n"
_MOST_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters
_MOST_CHARACTERS = 600  # of one sentence or name
_MOST_LINES = 15  # of one list or table
_MARKS = {Outcome.PASS: "✅", Outcome.FAIL: "❌", Outcome.INCONCLUSIVE: "⚠️", None: "➖"}  # noqa: RUF001
_ESCAPED_BAR = "\\|"  # in a table, even within a code span
_PARTS = re.compile(r"([(“\"']*)(.*?)([)”\"'.,;:?!]*)")
_PLAIN = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*|[+−-]?\d[\d,.]*%?|[·=→]|")


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _word(word: str) -> str:
    opening, core, ending = _PARTS.fullmatch(word).groups()  # type: ignore[union-attr]
    if _PLAIN.fullmatch(core) and not core.lower().endswith("www"):  # "www." alone becomes a link
        return word
    return opening + _code(core[1:-1] if re.fullmatch("`[^`]+`", core) else core) + ending


def text(words: object) -> str:
    """Returns Markdown that shows the text as it is, on one line.

    A backslash does not stop GitHub from linking @name, #12 or a URL, but a code span does. So everything other than
    a plain word or a number goes into one.
    """
    line = " ".join(printable(str(words)).encode(errors="replace").decode().split())
    line = line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}…"
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", " ".join(map(_word, line.split())))  # which would open a list


def _at_most(lines: Sequence[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], *([f"\n{more:,} more are in `report.html`."] if more > 0 else [])]


def _section(title: str, entries: Iterable[str]) -> Iterator[str]:
    if lines := [f"- {entry}" for entry in entries]:
        yield "\n".join([f"### {title}", "", *_at_most(lines)])


def _finding(finding: Finding) -> str:
    marks = ["breaks a limit"] * finding.breaks_limit + ["an improvement"] * finding.is_improvement + [finding.size]
    label = ", ".join(filter(None, marks)).capitalize()
    where = f"({text(finding.where)})" if finding.where else ""
    return " ".join(filter(None, [label and f"**{label}:**", text(finding.summary), where]))


def _limit(bound: Bound) -> str:
    ends = (("at least", bound.min), ("at most", bound.max))
    return " and ".join(f"{words} {end:g}" for words, end in ends if end is not None)


def _limits(document: Document) -> Iterator[str]:
    """Tabulates each bounded metric, with those that did not pass first."""
    outcomes: dict[str, str] = {}
    for reason in document["gate"]["reasons"] if document["gate"] else ():  # those of a failure come first
        outcomes.setdefault(reason["metric"], "fail" if reason["cause"] == Cause.OUTSIDE_BOUND else "inconclusive")
    bounds, rows = document.get("bounds", {}), []
    for name in [*filter(bounds.__contains__, outcomes), *(name for name in bounds if name not in outcomes)]:
        metric = document["metrics"].get(name)
        measured = [number(metric["value"]), summary.interval(metric), f"{metric['n']:,}"] if metric else [""] * 3
        cells = [name, _limit(Bound(**bounds[name])), *measured, outcomes.get(name, "kept")]
        rows.append(f"| {' | '.join(text(cell).replace('|', _ESCAPED_BAR) for cell in cells)} |")
    if rows:
        heading = ["| Metric | Limit | Value | 95% interval | n | Result |", "| --- | --- | ---: | --- | ---: | --- |"]
        yield "\n".join(["### Limits", "", *heading, *_at_most(rows)])


def _blocks(document: Document) -> Iterator[str]:
    screen = overview.of(document)
    yield f"## {_MARKS[screen.outcome]} fairjax: {screen.title}"
    yield from map(text, filter(None, [screen.explanation, screen.tested]))
    if screen.findings:
        yield from _section("Findings", map(_finding, screen.findings))
    elif screen.no_findings:
        yield f"### Findings\n\n{text(screen.no_findings)}"
    yield from _section("Not tested", map(text, screen.not_tested))
    yield from _section("What to do next", map(text, screen.next_steps))
    yield from _limits(document)
    yield from _section("Why it did not pass", map(text, document["gate"]["failures"] if document["gate"] else ()))


def render(document: Document) -> str:
    body = "\n\n".join(_blocks(document))
    if len(body.encode()) > _MOST_BYTES:  # at the end of a line, so that no code span is left open
        body = body.encode()[:_MOST_BYTES].rpartition(b"\n")[0].decode() + "\n\nThe rest is in `report.html`."
    source = f"{text(summary.heading(document))}, by fairjax {fairjax.__version__}."
    return f"{OPENING}{body}\n\n{source} The examples and every figure are in `report.html`.\n"


def unfinished(message: str) -> str:
    """Writes the summary of a run that has no result."""
    return f"{OPENING}## {_MARKS[Outcome.FAIL]} fairjax: No result\n\n{text(message)}\n"
