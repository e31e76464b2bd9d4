"""`limit` and `sample`: which items of a dataset are used, and whether that is all of them."""

import collections
import heapq
import itertools
import random
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from fairjax.data import rounds
from fairjax.data.rounds import Draw, Traits
from fairjax.errors import InputError

Case = TypeVar("Case")
SampleSize = int | Literal["auto"] | None  # the argument `sample` of an eval's function


def in_hash_split(text: str, fraction: float) -> bool:
    """Whether the text's hash puts it in a split of this size. The answer is the same on every machine."""
    return zlib.crc32(text.encode()) < fraction * 2**32


@dataclass
class Selection:
    limit: int | None = None
    sample: int | None = None
    seed: int = 0
    draw: Draw | None = None  # for `sample=auto`: only the cases that are new in its round are selected
    partial: str | None = field(default=None, init=False)  # what was used, once items have been left out

    def __post_init__(self) -> None:
        for key, count in (("limit", self.limit), ("sample", self.sample)):
            if count is not None and count < 1:
                raise InputError(f"`{key}` should be at least 1, not {count}.")

    @property
    def is_first(self) -> bool:
        """Whether this is a run's first round, or its only one."""
        return not (self.draw and self.draw.round)

    def _first(self, cases: Iterator[Case], unit: str) -> Iterator[Case]:
        yield from itertools.islice(cases, self.limit)
        try:
            has_more = any(True for _ in cases)
        except InputError:  # the bad row is past the limit
            has_more = True
        if has_more:
            self.partial = f"only the first {self.limit:,} {unit}"

    def _drawn(self, cases: Iterable[Case], category: Callable[[Case], Hashable] | None, unit: str) -> Iterator[Case]:
        """Draws a sample stratified by category, with at least one of each while there is room. Data order is kept."""
        assert self.sample
        draw, numbers = random.Random(self.seed), itertools.count()
        # Without categories, only the sample has to fit in memory.
        ranked: Iterable[tuple[float, int, Case]] = ((draw.random(), next(numbers), case) for case in cases)
        if category:
            shuffled = collections.defaultdict(list)
            for entry in sorted(ranked, key=lambda entry: entry[0]):
                shuffled[category(entry[2])].append(entry)
            ranked = [
                ((rank + 0.5) / len(members) if rank else -lot, number, case)
                for members in shuffled.values()
                for rank, (lot, number, case) in enumerate(members)
            ]
        chosen = heapq.nsmallest(self.sample, ranked, key=lambda entry: entry[0])
        if (total := next(numbers)) > self.sample:
            which = "the first" if total == self.limit else "the"
            self.partial = f"a sample of {self.sample:,} of {which} {total:,} {unit}"
        return (case for _, _, case in sorted(chosen, key=lambda entry: entry[1]))

    def _of_round(self, cases: Iterable[Case], traits: Callable[[Case], Traits]) -> Iterator[Case]:
        assert self.draw
        if self.draw.samples is None:
            cases = list(cases)
            self.draw.samples = rounds.schedule(list(map(traits, cases)), self.seed)
        new = self.draw.new
        return (case for position, case in enumerate(cases) if position in new)

    def of(
        self,
        cases: Iterable[Case],
        category: Callable[[Case], Hashable] | None = None,
        unit: str = "items",
        traits: Callable[[Case], Traits] | None = None,
    ) -> Iterator[Case]:
        """Yields the selected cases, which are the same on every call.

        `traits` guide a draw in rounds. By default, a case's category is both its stratum and its group.
        """

        def of_category(case: Case) -> Traits:
            return Traits(category(case), groups=[category(case)]) if category else Traits()

        first = self._first(iter(cases), unit)
        if self.draw:
            return self._of_round(first, traits or of_category)
        return self._drawn(first, category, unit) if self.sample else first

    def take(
        self,
        cases: Iterable[Case],
        name: str,
        category: Callable[[Case], Hashable] | None = None,
        unit: str = "items",
        traits: Callable[[Case], Traits] | None = None,
    ) -> list[Case]:
        if not (taken := list(self.of(cases, category, unit, traits))):
            raise InputError(f"{name} holds no items.")
        return taken
