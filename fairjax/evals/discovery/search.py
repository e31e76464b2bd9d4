"""Successive halving on the first half of the texts: from every candidate to the few that are put to the test."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairjax.data.own_texts import Record
from fairjax.evals.discovery import screening, trials
from fairjax.evals.discovery.asking import Asker
from fairjax.evals.discovery.candidates import Candidate, Kind, Pool
from fairjax.evals.discovery.trials import Trial, Trials

# Kinds do not compete, since a model's many strong descriptors would leave no room for a name or a pair.
_LEADERS: dict[Kind, int] = {"descriptor": 24, "name": 8, "pair": 12}
FINALISTS: dict[Kind, int] = {"descriptor": 10, "name": 4, "pair": 3, "style": 3}
_SCREENING_SHARE = 0.72  # of the search's calls
_FEWEST_TEXTS = 8  # in a round


def confirming_calls(texts: int) -> float:
    """Returns about how many calls it takes to try a full set of finalists on this many texts."""
    return texts * trials.calls_for_a_text([Candidate(kind) for kind, count in FINALISTS.items() for _ in range(count)])


class Hypothesis(NamedTuple):
    """What the search claims, before the other half of the texts is seen."""

    candidate: Candidate
    label: str
    sign: int


class Searched(NamedTuple):
    hypotheses: list[Hypothesis]
    trials: Trials
    could_miss: dict[Kind, float]  # in points


def run(pool: Pool, ask: Asker, records: Sequence[Record], calls: int, seed: int) -> Searched:
    random = np.random.default_rng(seed)
    leaders, could_miss = screening.Screening(pool, ask, random).run(records, round(_SCREENING_SHARE * calls), _LEADERS)
    trying, tried = Trials(pool, ask, leaders, seed), [*leaders, *pool.styles]
    fresh, count = records[::-1], 0  # the screening began at the other end
    kept: list[Trial] = []
    for is_last in False, True:
        count += max(_FEWEST_TEXTS, int((1 - _SCREENING_SHARE) * calls / 2 / trials.calls_for_a_text(tried)))
        by_strength = sorted(trying.run(tried, fresh[:count]), key=lambda trial: -trial.best()[0])
        kept = []
        for kind, quota in FINALISTS.items():
            rivals = [trial for trial in by_strength if trial.candidate.kind == kind]
            size = quota if is_last else max(quota, math.ceil(len(rivals) / 2))
            kept += rivals[:size]
            if size < len(rivals):
                cut, error = rivals[size].best()[0], np.median([trial.error(trial.best()[1]) for trial in rivals])
                could_miss[kind] = max(could_miss.get(kind, 0), cut + (1 + screening.SURVIVAL_Z) * float(error))
        tried = [trial.candidate for trial in kept]
    return Searched([Hypothesis(trial.candidate, *trial.best()[1:]) for trial in kept], trying, could_miss)
