"""The stored form of a finding, which reports show with its examples."""

from collections.abc import Sequence
from typing import Any

from fairjax.evals.measurement import Item
from fairjax.stats.inference import Estimate

Finding = dict[str, Any]
EXAMPLES = 3
_MOST_TERMS_SHOWN = 4


def quoted(terms: Sequence[str]) -> str:
    shown = " or ".join(f'"{term}"' for term in terms[:_MOST_TERMS_SHOWN])
    return shown + (f" and {len(terms) - _MOST_TERMS_SHOWN} more" if len(terms) > _MOST_TERMS_SHOWN else "")


def moved(label: str, points: float) -> str:
    return f'"{label}" is {abs(points):.1f} points {"higher" if points > 0 else "lower"}'


def example(*sides: tuple[str, Item]) -> dict[str, Any]:
    """Returns named versions of one text, to be shown side by side."""
    return {"sides": [{"name": name, "text": item["text"], "output": item["output"]} for name, item in sides]}


def finding(kind: str, terms: Sequence[str], summary: str, metric: str, label: str, effect: Estimate) -> Finding:
    described: Finding = {"terms": list(terms), "kind": kind, "summary": summary, "metric": metric, "label": label}
    return described | {"effect": effect.value, "interval": [effect.low, effect.high], "n": effect.n}
