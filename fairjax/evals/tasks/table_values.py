"""A table's cells as a task's templates and expressions see them. A CSV file holds only text."""

import re
from typing import Any

from fairjax.data import tables

_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?([eE][-+]\d+)?")
# As spreadsheets write truth values in English, German, French, Spanish, Italian and Dutch.
_TRUE = "true", "wahr", "vrai", "verdadero", "vero", "waar"
_FALSE = "false", "falsch", "faux", "falso", "onwaar"
_YES = {*_TRUE, "yes", "y", "t", "ja", "oui", "sí", "sì", "si", "1", "1.0"}
_NO = {*_FALSE, "no", "n", "f", "nein", "non", "nee", "0", "0.0"}


class YesOrNo(str):
    """A cell such as "No". It prints and compares as its text, and a condition reads it as the truth value."""

    def __bool__(self) -> bool:
        return self.strip().casefold() in _YES

    def __eq__(self, other: object) -> bool:
        return bool(self) == other if isinstance(other, bool) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def with_truth(value: Any) -> Any:
    """Gives a cell its truth value, while a template still prints it as it was written."""
    return YesOrNo(value) if isinstance(value, str) and value.strip().casefold() in _YES | _NO else value


def literal(value: Any) -> Any:
    """Converts numbers, true and false as JSON would. 1,200 is ambiguous, and stays text."""
    if not isinstance(value, str):
        return value
    written = value.strip()
    if _NUMBER.fullmatch(written):
        number = int(written) if written.lstrip("-").isdecimal() else tables.as_number(written)
        return value if number is None else number
    return {"true": True, "false": False}.get(written.lower(), value)


def typed(value: Any) -> Any:
    """Converts a cell for a metric's expression."""
    return with_truth(literal(value))
