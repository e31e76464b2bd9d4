"""The order in which `sample=auto` draws: nested systematic samples, each twice as large as the one before."""

import collections
import random
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

FEWEST_IN_A_GROUP = 20  # a smaller group is drawn whole in the first round
_FLOORS = FEWEST_IN_A_GROUP, 40, 80  # a round fills each small group up to the highest one that it has room for
_FEWEST_SETS, _FEWEST_INPUTS = 32, 300  # in the first round. So many inputs nearly always show a failure rate of 1%
_MOST_EXTRA = 0.05  # how much the floors may add to a proportional sample


class Traits(NamedTuple):
    """What the draw knows of a case."""

    stratum: Hashable = None  # every round is spread over the strata, and over the clusters within them
    cluster: Hashable = None
    together: Hashable = None  # cases that share it are drawn as one set. None: it is drawn alone
    groups: Collection[Hashable] = ()  # none of them is ever left out
    inputs: int = 1  # how many texts the model is asked for it


class Sample(NamedTuple):
    """All the cases that are drawn up to a round, by their positions in the data."""

    drawn: frozenset[int]
    extra: frozenset[int]  # those that are drawn only to fill up a small group


def _lined_up(traits: Sequence[Traits], draw: random.Random) -> list[list[int]]:
    """Lists the sets so that each stratum and each cluster is one stretch, in an order that is otherwise random."""
    sets = collections.defaultdict(list)
    for position, case in enumerate(traits):
        sets[position if case.together is None else (case.together,)].append(position)
    lots = collections.defaultdict[Hashable, float](draw.random)

    def place(members: list[int]) -> tuple[float, float, float]:
        case = traits[members[0]]
        return lots[case.stratum,], lots[case.stratum, case.cluster], draw.random()

    return sorted(sets.values(), key=place)


def _floor(traits: Sequence[Traits], sets: Iterable[list[int]], fewest: int) -> frozenset[int]:
    """Takes each group's first sets, until it has `fewest` cases."""
    counts, taken = collections.Counter[Hashable](), []
    for members in sets:
        groups = [group for position in members for group in traits[position].groups]
        if any(counts[group] < fewest for group in groups):
            taken += members
            counts.update(groups)
    return frozenset(taken)


def schedule(traits: Sequence[Traits], seed: int) -> list[Sample]:
    """Plans the samples: ..., every fourth set, every second, and all. A small dataset has only the last.

    The start is random, so every set is equally likely to be drawn, and a stratum gets its share to within one set.
    """
    draw = random.Random(seed)
    sets = _lined_up(traits, draw)
    strides = [2**power for power in range(max(1, (len(sets) // _FEWEST_SETS).bit_length()))][::-1]
    start = draw.randrange(strides[0])
    by_stride = [sets[start % stride :: stride] for stride in strides]
    in_order = {members[0]: members for chosen in by_stride for members in draw.sample(chosen, len(chosen))}
    floors = [_floor(traits, in_order.values(), fewest) for fewest in _FLOORS]
    samples: list[Sample] = []
    for chosen in by_stride:
        proportional = frozenset(position for members in chosen for position in members)
        earlier = samples[-1].drawn if samples else frozenset()
        extras = [(floor | earlier) - proportional for floor in floors]
        fitting = [extra for extra in extras if len(extra) <= _MOST_EXTRA * len(proportional)]
        is_large = sum(traits[position].inputs for position in proportional) >= _FEWEST_INPUTS
        if fitting and (is_large or len(chosen) == len(sets)):
            samples.append(Sample(proportional | fitting[-1], fitting[-1]))
    return samples


@dataclass
class Draw:
    """A run's progress through its rounds. The first selection that it is given to plans the `samples`."""

    round: int = 0  # counted from 0
    samples: list[Sample] | None = None
    held: Any = None  # what an eval has read in the first round, and would otherwise read again in each

    @property
    def earlier(self) -> frozenset[int]:
        """The cases of the rounds before this one."""
        return self.samples[self.round - 1].drawn if self.samples and self.round else frozenset()

    @property
    def new(self) -> frozenset[int]:
        assert self.samples
        return self.samples[self.round].drawn - self.earlier
