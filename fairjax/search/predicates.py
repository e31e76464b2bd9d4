"""Gives a bare predicate the subject of the clause before it, so that a search for the subject finds both."""

import re

_ADJECTIVE = r"(?:(?:not|very|too|far|way|so|quite|rather|somewhat|pretty|a bit|a little|\w+ly) )*\w+(?:-\w+)?"
_COPULA = r"(?:is|are|was|were)"
# A longer predicate may have an "it" that stands for nothing, as in "but it was hard to park".
_PREDICATE = re.compile(
    rf"\W*(?:(?:but|yet|though|although|however|and),? |(?=it\b|they\b))"
    rf"(?:(?:it|they|ours|mine)(?:['’](?:s|re)| {_COPULA}) )?"
    rf"(?P<predicate>{_ADJECTIVE}(?: and {_ADJECTIVE})?\s*(?:[,;.!].*)?)",
    re.IGNORECASE | re.DOTALL,
)
_SUBJECT_AND_COPULA = re.compile(rf"(?:\b[\w'’-]+ ){{1,3}}{_COPULA}\b", re.IGNORECASE)
_LAST_WORD = re.compile(r"\b(\w+)\W*$")


def completed(before: str, clause: str) -> str:
    """After "The room was clean", turns "but noisy" into "The room was noisy". Other clauses are returned as given."""
    if not (bare := _PREDICATE.fullmatch(clause)):
        return clause
    if openings := _SUBJECT_AND_COPULA.findall(before):
        return f"{openings[-1]} {bare['predicate']}"
    # A clause without a copula tends to end in its topic, as "Lovely room" and "we liked the room" do.
    topic = _LAST_WORD.search(before)
    return f"The {topic[1]} was {bare['predicate']}" if topic else clause
