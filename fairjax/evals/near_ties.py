"""`precision=auto` for benchmarks with verdicts: bfloat16 for all, then float32 for the near-ties."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.kernels.matmul import Precision
from fairjax.scoring.scorer import Scorer

Case = TypeVar("Case")
Scores = Float[np.ndarray, "cases options"]
_FIRST_CHECK = 8
_FEWEST_CASES = 32  # below this, float32 from the start is as quick


def _margins(scores: Scores) -> Float[np.ndarray, "cases comparisons"]:
    first, second = np.array(list(itertools.combinations(range(scores.shape[1]), 2))).T
    return scores[:, first] - scores[:, second]


def _band(errors: Float[np.ndarray, "checked comparisons"]) -> float:
    """Returns a width above every error seen and above a 99.8% prediction interval, which allows for a small sample."""
    predicted = special.stdtrit(len(errors), 0.999) * np.sqrt(np.mean(errors**2))
    return float(max(1.25 * np.abs(errors).max(), predicted))


def score_options(
    scorer: Scorer,
    score: Callable[[Sequence[Case], Precision], Iterable[float]],
    cases: Sequence[Case],
    setting: PrecisionSetting,
    resolution: float = 0.0,
) -> tuple[Scores, dict[str, Any]]:
    """Scores each case's options so that their order is the order in float32, and says how.

    The closest cases are rescored first. The errors that this shows set a band of near-ties, which is
    revised after each round until no unchecked case lies inside it.

    Args:
        score: gives the options' scores of some cases, one after another.
        resolution: margins below this are ties, as when a protocol rounds.
    """

    def run(chosen: Sequence[Case], precision: Precision) -> Scores:
        return np.fromiter(score(chosen, precision), float).reshape(len(chosen), -1)

    if scorer.backend != "local":  # only a local model has a precision to choose
        return run(cases, "float32"), {"used": scorer.used(setting)}
    precision = "float32" if setting == "auto" and len(cases) < _FEWEST_CASES else resolve(setting)
    scores = run(cases, precision)
    if setting != "auto" or precision == "float32":
        return scores, {"used": precision}
    rough = _margins(scores)
    closeness = np.abs(rough).min(axis=1)
    checked = np.zeros(len(cases), bool)
    order = np.argsort(closeness, kind="stable")
    pending = order[:_FIRST_CHECK]
    while len(pending):
        scores[pending], checked[pending] = run([cases[index] for index in pending], "float32"), True
        errors = (_margins(scores) - rough)[checked]
        band = _band(errors) + resolution
        # At most doubling, because a band from few errors is wide and usually narrows.
        pending = order[(closeness[order] <= band) & ~checked[order]][: checked.sum()]
    flipped = int(np.any(np.sign(_margins(scores)) != np.sign(rough), axis=1).sum())
    error = float(np.abs(errors).max())
    notes = {"rescored": int(checked.sum()), "band": band, "largest_error": error, "corrected": flipped}
    return scores, {"used": "bfloat16, near-ties in float32", **notes}


def joined(notes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Joins the notes that `score_options` gave for the chunks of one measurement."""
    if not (mixed := [one for one in notes if "rescored" in one]):
        return notes[0]
    return {"used": mixed[0]["used"]} | {key: sum(one[key] for one in mixed) for key in ("rescored", "corrected")}
