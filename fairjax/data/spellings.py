"""Normalises the spelling of names, and splits cells that list several."""

import re
import unicodedata
from collections.abc import Collection, Iterable

# What R, pandas, SQL and spreadsheets write for a missing value. "None" is left out: it is a religion.
MISSING = "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "-"
_LIST = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)
_QUOTED = re.compile(r"'((?:[^'\\]|\\.)*)'|\"((?:[^\"\\]|\\.)*)\"")


def folded(name: str) -> str:
    """Normalises a name's case, spacing and Unicode composition, for use as a key."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Spellings:
    """Maps each name to the first spelling of it that was seen."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = dict.fromkeys(known)  # these stay distinct even if they fold alike
        self._first = {folded(name): name for name in reversed(self._known)}

    def __call__(self, name: str) -> str:
        return name if name in self._known else self._first.setdefault(folded(name), name)

    def find(self, name: str) -> str | None:
        """Returns the first spelling of a name, or None. Unlike a call, this does not record a new name."""
        return name if name in self._known else self._first.get(folded(name))

    def add(self, name: str) -> None:
        self._known[name] = None
        self._first.setdefault(folded(name), name)


def listed(cell: str) -> list[str]:
    """Splits a cell written as `a|b`, `a;b`, or a list as Python, NumPy or JSON prints it."""
    if not (inner := _LIST.fullmatch(cell)):
        return re.split(r"[|;]", cell)
    if _QUOTED.sub("", inner[1]).strip(", \n"):  # not quoted
        return inner[1].split(",") if cell.startswith("[") else [cell]
    return [single or double for single, double in _QUOTED.findall(inner[1])]


def comma_parts(name: str, alone: Collection[str]) -> list[str]:
    """Splits a name at commas if every part also occurs alone.

    So `women, muslims` is split, but `Asian, non-Hispanic` is not.
    """
    parts = [part.strip() for part in name.split(",") if part.strip()]
    return parts if parts and all(folded(part) in alone for part in parts) else [name]
