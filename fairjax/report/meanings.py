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
    """Splits `after/ss/race` into the side `after` and the metric `ss/race`. A single model's side is empty."""
    match = _SIDE.fullmatch(name)
    return (match[1], match[2]) if match else ("", name)


def on_side(side: str, name: str) -> str:
    return f"{side}/{name}" if side else name


def change_of(side: str) -> str:
    """Names the paired change from `before` to a side: `change_2` for `after_2`."""
    return side.replace("after", "change", 1)


def family_of(name: str) -> str:
    """Returns a metric's name without its side or subgroup: `ss` for `after/ss/race`."""
    return split_side(name)[1].partition("/")[0]


@functools.cache
def known() -> dict[str, Meaning]:
    table = documents.read_document(Path(__file__).with_suffix(".yaml"))
    return {family: Meaning(kind, *entry) for kind, entries in table.items() for family, entry in entries.items()}


def of(family: str) -> Meaning:
    """Describes a metric. One that a user has added is assumed to measure bias."""
    return known().get(family, Meaning("bias", f"the metric {family}"))


def in_order(described: Mapping[str, Meaning]) -> dict[str, Meaning]:
    """Sorts metrics into bias, quality and the rest, each in the order of meanings.yaml, with unknown ones last."""
    ranks = {meaning.text: rank for rank, meaning in enumerate(known().values())}
    kinds = "bias", "quality", "other"
    return dict(
        sorted(described.items(), key=lambda pair: (kinds.index(pair[1].kind), ranks.get(pair[1].text, len(ranks))))
    )
