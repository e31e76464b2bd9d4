"""`sample=auto`: measures any eval round by round, and joins the rounds, until its stopping rule is met."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Sequence

from fairjax.data.rounds import Draw
from fairjax.engine import progress
from fairjax.evals import looks, near_ties
from fairjax.evals.looks import Looks
from fairjax.evals.measurement import Measurement, PackedItems
from fairjax.evals.stopping import Sides

_ROUND = "round"  # in the details of one round's measurement
Mend = Callable[[Measurement, Sequence[Measurement]], Measurement]


def marked(measurement: Measurement, draw: Draw) -> Measurement:
    """Records in a round's measurement what `run` must know of the draw, so that a stored round needs no new plan."""
    count = len(measurement.items)
    if draw.samples is None:  # the eval did not split its cases, so it has measured them all
        record = {"positions": list(range(count)), "extra": [], "sizes": [count]}
    else:
        new = sorted(draw.new)
        record = {
            "positions": [new[index * len(new) // count] for index in range(count)],  # a case may give several items
            "extra": sorted(draw.samples[draw.round].extra),
            "sizes": [len(sample.drawn) * count // len(new) for sample in draw.samples],
        }
    return dataclasses.replace(measurement, details=measurement.details | {_ROUND: record})


def _joined(rounds: Sequence[Measurement]) -> Measurement:
    """Puts the items in the order of the data, so that all rounds together give what a plain run gives."""
    latest = rounds[-1].details[_ROUND]
    places = sorted(
        (position, number, index)
        for number, one in enumerate(rounds)
        for index, position in enumerate(one.details[_ROUND]["positions"])
    )
    ordered = (rounds[number].items[index] for _, number, index in places)
    items = PackedItems(ordered) if isinstance(rounds[0].items, PackedItems) else list(ordered)
    extra_positions = set(latest["extra"])
    extra = [index for index, (position, *_) in enumerate(places) if position in extra_positions]
    counts = collections.Counter[str]()
    for one in rounds:
        counts.update(one.counts)
    # The first round alone has asked the controls.
    details = {key: value for one in reversed(rounds) for key, value in one.details.items() if key != _ROUND}
    sizes = [*itertools.accumulate(len(one.items) for one in rounds), *latest["sizes"][len(rounds) :]]
    details[looks.KEY] = Looks.planned(sizes, len(rounds), extra).as_json()
    return dataclasses.replace(
        rounds[0],
        protocol=max((one.protocol for one in rounds), key=len),  # a server may show a departure only late
        items=items,
        counts=dict(counts),
        precision=near_ties.joined([one.precision for one in rounds]) if len(rounds) > 1 else rounds[0].precision,
        details=details,
    )


def run(
    measure: Callable[[Draw], Sides], stop: Callable[[Sides], str | None], mend: Mend = lambda joined, rounds: joined
) -> dict[str, Measurement]:
    """Returns each side's measurement of the items that were needed.

    Args:
        measure: gives each side's `marked` measurement of the cases that are new in the draw's round.
        stop: gives the reason why the items so far are enough, if they are.
        mend: corrects what an eval works out from all its cases at once, such as a mean among its details.
    """
    draw, rounds = Draw(), collections.defaultdict(list)
    for draw.round in itertools.count():
        for side, measurement in measure(draw).items():
            rounds[side].append(measurement)
        sides = {side: mend(_joined(measurements), measurements) for side, measurements in rounds.items()}
        so_far = next(iter(sides.values())).looks
        assert so_far
        if stopped := stop(sides) if so_far.is_interim else "none were left":
            break
        progress.say(f"Undecided after {so_far.coverage}. Drawing more.")
    for measurement in sides.values():
        measurement.details[looks.KEY]["stopped"] = stopped
    return sides
