"""What each metric means, and which one a report leads with."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fairjax.data import documents

_SIDE = re.compile(r"(before|(?:after|change)(?:_\w+)?)/(.+)")


class Meaning(NamedTuple):
    kind: str  # bias, quality or other
    text: str
    unit: str = ""
    neutral: float | None = None


def split_side(name: str) -> tuple[str, str]:
    """`after/ss/race` is the metric `ss/race` on the side `after`; a lone measurement has no side."""
    match = _SIDE.fullmatch(name)
    return (match[1], match[2]) if match else ("", name)


def family_of(name: str) -> str:
    """`after/ss/race` and `ss` are both of the family `ss`."""
    return split_side(name)[1].partition("/")[0]


@functools.cache
def known() -> dict[str, Meaning]:
    table = documents.read_document(Path(__file__).with_suffix(".yaml"))
    return {family: Meaning(kind, *entry) for kind, entries in table.items() for family, entry in entries.items()}


def of(family: str) -> Meaning:
    """A metric that a user has added is taken for one of bias."""
    return known().get(family, Meaning("bias", f"the metric {family}"))


def in_order(described: Mapping[str, Meaning]) -> dict[str, Meaning]:
    """The most telling first: bias, then quality, then the rest. Those that the table lacks keep their order."""
    ranks = {meaning.text: rank for rank, meaning in enumerate(known().values())}
    kinds = "bias", "quality", "other"
    return dict(
        sorted(described.items(), key=lambda pair: (kinds.index(pair[1].kind), ranks.get(pair[1].text, len(ranks))))
    )
