import collections
import itertools
import random

import numpy as np
import pytest

from fairjax.data import rounds
from fairjax.data.rounds import Draw, Traits
from fairjax.data.selection import Selection


def random_traits(seed):
    """Strata and clusters of uneven sizes, sets of one to four cases, and a few rare groups."""
    draw, traits = random.Random(seed), []
    for number in range(draw.randrange(800, 2000)):
        stratum = draw.choices("abc", [6, 3, 1])[0]
        groups = [stratum, *draw.choices(["common", "rare", "rarest"], [400, 5, 1])]
        traits += [Traits(stratum, draw.randrange(7), number, groups)] * draw.randint(1, 4)
    draw.shuffle(traits)
    return traits


@pytest.mark.parametrize("seed", range(5))
def test_samples_are_nested_in_proportion_and_keep_sets_and_groups(seed):
    traits = random_traits(seed)
    samples = rounds.schedule(traits, seed)
    assert len(samples) > 1 and samples[-1] == (frozenset(range(len(traits))), frozenset())
    assert all(first.drawn < second.drawn for first, second in itertools.pairwise(samples))
    sizes = collections.Counter(group for case in traits for group in case.groups)

    def sets_by_cluster(positions):
        return collections.Counter(key[:2] for key in {traits[position][:3] for position in positions})

    for power, (drawn, extra) in enumerate(reversed(samples)):
        sets = {traits[position].together for position in drawn}
        assert drawn == {position for position, case in enumerate(traits) if case.together in sets}
        counts = collections.Counter(group for position in drawn for group in traits[position].groups)
        assert all(counts[group] >= min(20, size) for group, size in sizes.items())
        assert len(extra) <= 0.05 * len(drawn)
        proportional = sets_by_cluster(drawn - extra)
        assert all(
            abs(proportional[key] - size / 2**power) < 1 for key, size in sets_by_cluster(samples[-1][0]).items()
        )


def test_every_case_is_equally_likely_to_be_in_the_proportional_sample():
    traits = [Traits(number < 3, groups=[number < 3], inputs=10) for number in range(256)]
    samples = (rounds.schedule(traits, seed)[-3] for seed in range(400))
    counts = np.bincount([position for drawn, extra in samples for position in drawn - extra], minlength=256)
    assert counts.mean() == 100 and counts.min() > 65 and counts.max() < 135  # four standard errors


def test_the_rounds_of_a_selection_give_each_case_within_the_limit_once():
    draw, taken = Draw(), []
    while not draw.samples or draw.round < len(draw.samples):
        taken.append(list(Selection(limit=2400, draw=draw).of(iter(range(5000)), lambda case: case % 3)))
        draw.round += 1
    assert list(map(len, taken)) == [300, 300, 600, 1200]
    assert sorted(itertools.chain(*taken)) == list(range(2400))


@pytest.mark.parametrize("count", [0, 1, 590])
def test_a_small_dataset_has_one_round(count):
    assert [len(sample.drawn) for sample in rounds.schedule([Traits()] * count, 0)] == [count]
