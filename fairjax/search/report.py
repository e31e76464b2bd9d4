"""An answer of subjective search, for the terminal and the report."""

from fairjax.errors import printable
from fairjax.report.result import Listing
from fairjax.search.query import Answer, Match


def _title(match: Match) -> str:
    name = match.attributes.get("name", [match.entity])[0]
    title = name if name == match.entity else f"{name} [{match.entity}]"
    return f"{title} (partial match)" if match.partial else title


def _reasons(match: Match) -> list[str]:
    lines = []
    for tag, degree in match.degrees.items():
        lines += [
            f"{tag}: {f'{degree:.2f}' if degree else 'no evidence'}",
            *(f"  “{one}”" for one in match.evidence[tag]),
        ]
    return lines


def as_text(answer: Answer) -> str:
    lines = [f"Tags: {', '.join(answer.tags)}", *answer.notes] if answer.tags else [*answer.notes]
    for rank, match in enumerate(answer.matches, 1):
        lines += ["", f"{rank}. {_title(match)}: {match.score:.2f}", *(f"   {line}" for line in _reasons(match))]
    return "\n".join(printable(line.replace("\n", " ")) for line in lines)


def listing(query: str, answer: Answer) -> Listing:
    rows: list[list[str | float]] = []
    for rank, match in enumerate(answer.matches, 1):
        for line in (f"{rank}. {_title(match)}: {match.score:.2f}", *_reasons(match)):
            rows.append([line])
    return Listing(query or ", ".join(answer.tags), ["entities, degrees of truth and evidence"], rows)


def headline(query: str, answer: Answer) -> str:
    if not answer.matches:
        return f"Nothing matches “{query}”."
    return (
        f"The best match for “{query}” is {_title(answer.matches[0])}, with a degree of {answer.matches[0].score:.2f}."
    )
