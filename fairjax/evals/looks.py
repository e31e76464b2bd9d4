"""What a measurement in rounds records of them, and how its estimators allow for the way that it was drawn."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from fairjax.stats import sequential
from fairjax.stats.estimators import Estimator

KEY = "sampling"  # in a measurement's details


@dataclass(frozen=True)
class Looks:
    sizes: tuple[int, ...]  # how many items each planned look has. The last has them all
    alphas: tuple[float, ...]
    taken: int
    extra: tuple[int, ...] = ()  # the items that were drawn only to fill up a small group, by their index
    stopped: str = ""  # why no more were drawn, as a clause

    @classmethod
    def planned(cls, sizes: list[int], taken: int, extra: list[int]) -> Self:
        return cls(tuple(sizes), tuple(sequential.alphas(len(sizes))), taken, tuple(extra))

    @property
    def alpha(self) -> float:
        return self.alphas[self.taken - 1]

    @property
    def is_interim(self) -> bool:
        return self.taken < len(self.sizes)

    @property
    def coverage(self) -> str:
        return f"{self.sizes[self.taken - 1]:,} of the {self.sizes[-1]:,} items"

    @property
    def notice(self) -> str:
        if len(self.sizes) == 1:
            return f"`sample=auto` used all {self.sizes[0]:,} items at once, since they do not split into rounds."
        rounds = f"{self.taken} round{'s' * (self.taken > 1)}"
        return (
            f"`sample=auto` used {self.coverage}, in {rounds}, and stopped since {self.stopped}. Its intervals are "
            f"computed at {100 * (1 - self.alpha):g}%, so that they hold 95% of the time wherever a run stops."
        )

    def as_json(self) -> dict[str, Any]:
        looks = zip(self.sizes, self.alphas, strict=True)
        return {
            "items": self.sizes[self.taken - 1],
            "of": self.sizes[-1],
            "rounds": self.taken,
            "stopped": self.stopped,
            "looks": [{"items": size, "confidence": round(100 * (1 - alpha), 6)} for size, alpha in looks],
            "extra": list(self.extra),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        sizes = tuple(look["items"] for look in stored["looks"])
        alphas = tuple(round(1 - look["confidence"] / 100, 8) for look in stored["looks"])
        return cls(sizes, alphas, stored["rounds"], tuple(stored["extra"]), stored["stopped"])


def unbiased(figures: Mapping[str, Estimator], proportional: Mapping[str, Estimator]) -> dict[str, Estimator]:
    """Gives each figure that pools the groups its value in the proportional sample, which lacks the extra items.

    Its interval also reaches around its value on all the items, since it may be one that weighs every group alike.
    A group's own figure, and a gap between groups, use all the items as they are.
    """
    corrected = dict(figures)
    for name, figure in figures.items():
        overall = figures.get(name.partition("/")[0])
        is_pooled = overall is not None and overall.n == figure.n and not (figure.noise or figure.shortfall)
        if is_pooled and name in proportional and math.isfinite(shift := figure.value - proportional[name].value):
            slack = figure.slack[0] + max(0.0, -shift), figure.slack[1] + max(0.0, shift)
            corrected[name] = replace(figure, exact=proportional[name].value, binary=False, slack=slack)
    return corrected
