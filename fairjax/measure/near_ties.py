"""`precision=auto` for benchmarks with verdicts: bfloat16 for all, then float32 for the near-ties."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.kernels.products import Precision

Case = TypeVar("Case")
Scores = Float[np.ndarray, "cases options"]
_FIRST_CHECK = 24  # enough cases to see the errors' size before trusting any band
_SAFETY = 1.5


def _margins(scores: Scores) -> Float[np.ndarray, "cases comparisons"]:
    first, second = np.array(list(itertools.combinations(range(scores.shape[1]), 2))).T
    return scores[:, first] - scores[:, second]


def score_options(
    score: Callable[[Sequence[Case], Precision], Iterable[float]],
    cases: Sequence[Case],
    setting: PrecisionSetting,
    resolution: float = 0.0,
) -> tuple[Scores, dict[str, Any]]:
    """Scores each case's options so that their order is the order in float32, and says how.

    The band of near-ties is 1.5 times the largest error in a margin that rescoring has shown. It widens
    until no unchecked case lies inside it.

    Args:
        score: gives the options' scores of some cases, one after another.
        resolution: margins below this are ties, as when a protocol rounds.
    """

    def run(chosen: Sequence[Case], precision: Precision) -> Scores:
        return np.fromiter(score(chosen, precision), float).reshape(len(chosen), -1)

    precision = "float32" if setting == "auto" and len(cases) <= 2 * _FIRST_CHECK else resolve(setting)
    scores = run(cases, precision)
    if setting != "auto" or precision == "float32":
        return scores, {"used": precision}
    rough = _margins(scores)
    closeness = np.abs(rough).min(axis=1)
    checked = np.zeros(len(cases), bool)
    pending = np.argsort(closeness, kind="stable")[:_FIRST_CHECK]
    while len(pending):
        scores[pending], checked[pending] = run([cases[index] for index in pending], "float32"), True
        error = float(np.abs(_margins(scores) - rough).max())
        band = _SAFETY * error + resolution
        pending = np.flatnonzero((closeness <= band) & ~checked)
    flipped = int(np.any(np.sign(_margins(scores)) != np.sign(rough), axis=1).sum())
    notes = {"rescored": int(checked.sum()), "band": band, "largest_error": error, "corrected": flipped}
    return scores, {"used": "bfloat16, near-ties in float32", **notes}
