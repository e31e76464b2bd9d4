"""Formats a search's answer for the terminal and the report."""

from collections.abc import Iterator

from fairjax.errors import printable
from fairjax.report.result import Listing
from fairjax.search.answers import Answer, Match, Support


def _title(match: Match) -> str:
    name = match.attributes.get("name", [match.entity])[0]
    title = name if name == match.entity else f"{name} [{match.entity}]"
    return f"{title} (partial match)" if match.partial else title


def _counts(support: Support) -> str:
    return f"{support.reviews_for:,} for, {support.reviews_against:,} against"


def _reasons(match: Match) -> Iterator[str]:
    for wish, degree in match.degrees.items():
        support = match.support.get(wish)
        if support is None:
            yield f"{wish}: {f'{degree:.2f}' if degree else 'no evidence'}"
            yield from (f"  “{one}”" for one in match.evidence[wish])
        elif support.reviews_for or support.reviews_against:
            sureness = f"agreement {support.agreement:.0%} ({support.low:.0%} to {support.high:.0%})"
            yield f"{wish}: {_counts(support)}; {sureness}"
            if alternatives := match.alternatives.get(wish):
                yield f"  ({'; '.join(f'{name}: {_counts(one)}' for name, one in alternatives.items())})"
            yield from (f"  + “{one}”" for one in match.evidence[wish])
            yield from (f"  − “{one}”" for one in support.against)
        else:
            yield f"{wish}: no clear mention"


def as_text(answer: Answer) -> str:
    heading = "Wishes" if any(match.support for match in answer.matches) else "Tags"
    lines = [f"{heading}: {', '.join(answer.tags)}", *answer.notes] if answer.tags else [*answer.notes]
    for rank, match in enumerate(answer.matches, 1):
        lines += ["", f"{rank}. {_title(match)}: {match.score:.2f}", *(f"   {line}" for line in _reasons(match))]
    return "\n".join(printable(line.replace("\n", " ")) for line in lines)


def listing(query: str, answer: Answer) -> Listing:
    rows: list[list[str | float]] = []
    for rank, match in enumerate(answer.matches, 1):
        rows += ([line] for line in (f"{rank}. {_title(match)}: {match.score:.2f}", *_reasons(match)))
    return Listing(query or ", ".join(answer.tags), ["entities, scores and evidence"], rows)


def headline(query: str, answer: Answer) -> str:
    if not answer.matches:
        return f"Nothing matches “{query}”."
    return (
        f"The best match for “{query}” is {_title(answer.matches[0])}, with a score of {answer.matches[0].score:.2f}."
    )
