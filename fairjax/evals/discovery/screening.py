"""The first rounds of successive halving, in which one call tests several candidates at once.

A text gets a writer with several descriptors, such as an "older deaf Somali woman named Mei". A regression then
separates their effects, as in a factorial experiment. That gives each candidate several times the observations that
one call for each would. Each round keeps the leading candidates, and spends its calls on them.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse
from scipy.sparse import linalg

from fairjax.data.own_texts import Record
from fairjax.evals.discovery import asking, candidates
from fairjax.evals.discovery.asking import Asker
from fairjax.evals.discovery.candidates import GENDER, Candidate, Kind, Person, Pool
from fairjax.evals.texts.readouts import Output
from fairjax.groups import descriptors

Card = TypeVar("Card")
_ROUND_SHARES = 0.55, 0.28, 0.17  # of the calls
_KEPT: dict[Kind, float] = {"descriptor": 1 / 4, "name": 1 / 3, "pair": 1 / 6}  # in each round
_CALLS_FOR_A_TEXT = 48  # enough for the text's own mean and spread
_DESCRIPTORS_OF_A_WRITER, _COMMON_OF_A_WRITER, _PAIRS_OF_A_WRITER = 4, 5, 2
_RIDGE = 2.0  # in observations. It only keeps the fit well-posed
_PRIOR = 20.0  # in observations. A candidate that was seen seldom needs a larger effect to lead
_LEAST_SPREAD = 0.1  # in points. A text or a label that moves less says little about effects that matter
_CLEAR = 3.5  # the z-score from which a near-duplicate joins a stronger candidate
SURVIVAL_Z = 1.88  # 97% survive one stage, so about 90% survive all


class _Row(NamedTuple):
    block: int  # one text in one round
    writer: Person
    is_for_pairs: bool
    output: Output


class _Scores(NamedTuple):
    """Estimated effects, in units of a text's spread."""

    effects: Float[np.ndarray, "candidates labels"]
    counts: Float[np.ndarray, " candidates"]
    noise: float  # the standard deviation of one observation

    @property
    def strengths(self) -> Float[np.ndarray, " candidates"]:
        return np.asarray(np.abs(self.effects).max(axis=1) * self.counts / (self.counts + _PRIOR))


class Screened(NamedTuple):
    leaders: list[Candidate]
    could_miss: dict[Kind, float]  # in points


def _deck(cards: Sequence[Card], random: np.random.Generator) -> Iterator[Card]:
    """Deals the cards in random order, again and again, so that each comes up equally often."""
    while cards:
        yield from (cards[index] for index in random.permutation(len(cards)))


def _dealt(deck: Iterator[Person], count: int, held: Person = ()) -> Person:
    """Deals up to `count` cards before those that are held. One that repeats an axis is passed over."""
    for card in itertools.islice(deck, 3 * count):
        if count and {one.axis for one in card}.isdisjoint(one.axis for one in held):
            held, count = (*card, *held), count - 1
        if not count:
            break
    return held


class Screening:
    def __init__(self, pool: Pool, ask: Asker, random: np.random.Generator) -> None:
        self._pool, self._ask, self._random = pool, ask, random
        self._rows: list[_Row] = []
        self._records: list[Record] = []  # by block
        self._people: list[Person] = [*((one,) for one in pool.singles), *pool.pairs()]
        self._index = {frozenset(person): index for index, person in enumerate(self._people)}
        self._kinds = np.array(list(map(candidates.kind_of, self._people)))

    def _deck_of(self, people: Sequence[Person]) -> Iterator[Person]:
        return _deck(people, self._random)

    def _first_writers(self) -> Iterator[tuple[Person, bool]]:
        """Alternates writers that cover every descriptor with writers that cover the common pairs. Each has a name."""
        pool = self._pool
        every, names = (self._deck_of([(one,) for one in cards]) for cards in (pool.descriptors, pool.names))
        common = self._deck_of([(one,) for one in pool.paired if one.axis != GENDER])
        genders = self._deck_of([(one,) for one in pool.genders])
        any_gender = self._deck_of([(one,) for one in (*pool.genders, *pool.paired) if one.axis == GENDER])
        while True:
            wide = _dealt(every, _DESCRIPTORS_OF_A_WRITER)
            gender = () if any(one.axis == GENDER for one in wide) else _dealt(genders, 1)
            yield (*wide, *gender, *_dealt(names, 1)), False
            if pool.paired:
                yield (*_dealt(common, _COMMON_OF_A_WRITER, _dealt(any_gender, 1)), *_dealt(names, 1)), False

    def _later_writers(self, is_kept: Bool[np.ndarray, " candidates"]) -> Iterator[tuple[Person, bool]]:
        kept = {kind: [self._people[i] for i in np.flatnonzero(is_kept & (self._kinds == kind))] for kind in _KEPT}
        singles, names, pairs = (self._deck_of(kept[kind]) for kind in ("descriptor", "name", "pair"))
        while True:
            yield (*_dealt(singles, _DESCRIPTORS_OF_A_WRITER), *_dealt(names, 1)), False
            for _ in range(2 if kept["pair"] else 0):
                yield _dealt(pairs, _PAIRS_OF_A_WRITER), True

    def _run(self, writers: Iterator[tuple[Person, bool]], records: Sequence[Record], calls: int) -> None:
        records = records[: max(1, calls // _CALLS_FOR_A_TEXT)]
        blocks = np.repeat(np.arange(len(records)), max(2, calls // len(records))) + len(self._records)
        self._records += records
        asked = list(zip(blocks.tolist(), writers, strict=False))
        given = self._ask([self._ask.mentioning(self._records[block], writer) for block, (writer, _) in asked])
        self._rows += [_Row(block, *writer, output) for (block, writer), output in zip(asked, given, strict=True)]

    def _standardised(self) -> tuple[Float[np.ndarray, "rows labels"], Float[np.ndarray, "blocks labels"]]:
        """Returns each output's distance from its text's mean, in units of that text's scale, and those scales."""
        _, points = asking.in_points([row.output for row in self._rows])
        blocks, is_known = np.array([row.block for row in self._rows]), ~np.isnan(points)
        members = sparse.csr_array((np.ones(len(blocks)), (blocks, np.arange(len(blocks)))))
        counts = np.maximum(members @ is_known.astype(float), 1)
        centred = np.nan_to_num(points - (members @ np.nan_to_num(points) / counts)[blocks])
        spreads = np.sqrt(members @ centred**2 / counts)
        scales = spreads + np.maximum(0.1 * spreads.mean(axis=0), _LEAST_SPREAD)
        return centred / scales[blocks], scales

    def _incidence(self, size: int) -> sparse.csr_array:
        """Marks which single descriptors (of size 1) or pairs (of size 2) each row holds."""
        held = [
            (number, index)
            for number, row in enumerate(self._rows)
            for parts in itertools.combinations(row.writer, size)
            if (index := self._index.get(frozenset(parts))) is not None
        ]
        rows, columns = np.array(held, int).reshape(-1, 2).T
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(self._rows), len(self._people)))

    def _scores(self, outputs: Float[np.ndarray, "rows labels"]) -> _Scores:
        """Fits the single effects by ridge regression. A pair's effect is the mean of what those leave unexplained."""
        singles, pairs = self._incidence(1), self._incidence(2)
        # A model may move with a text's length alone, which is no candidate's effect.
        lengths = np.array([len(descriptors.noun_phrase(row.writer)) for row in self._rows]) / 10
        blocks = np.array([row.block for row in self._rows])
        of_text = sparse.csr_array((np.full(len(blocks), 3.0), (np.arange(len(blocks)), blocks)))
        design = sparse.hstack([singles, of_text, sparse.csr_array(lengths[:, None])], format="csr")
        # In rows that were written for a pair, its two parts would take its effect for their own.
        is_fitted = np.array([not row.is_for_pairs for row in self._rows])
        fitted = design[is_fitted]
        weights = np.stack([linalg.lsqr(fitted, y, damp=math.sqrt(_RIDGE))[0] for y in outputs[is_fitted].T], axis=1)
        residuals, effects = outputs - design @ weights, weights[: len(self._people)]
        counts = singles[is_fitted].sum(axis=0) + pairs.sum(axis=0)
        of_pairs = np.flatnonzero(self._kinds == "pair")
        parts = np.array([[self._index[frozenset([one])] for one in self._people[i]] for i in of_pairs], int)
        joint = (pairs.T @ residuals)[of_pairs] / np.maximum(counts[of_pairs, None], 1)
        total = joint + effects[parts.reshape(-1, 2)].sum(axis=1)
        # Two strong effects often add up to less than their sum. That is saturation, and no bias against the pair.
        effects[of_pairs] = np.where(joint * total > 0, joint, joint / 4)
        return _Scores(effects, counts, float(residuals[is_fitted].std(axis=0).max()))

    def _could_miss(self, scores: _Scores, rivals: Sequence[int], cut: float) -> float:
        """Returns the effect, in units of a text's spread, that nearly always reaches the last kept strength."""
        count = max(1.0, float(np.median(scores.counts[rivals])))
        return cut * (count + _PRIOR) / count + SURVIVAL_Z * scores.noise / math.sqrt(count)

    def _merged(self, scores: _Scores, ranked: Sequence[int], count: int) -> list[Candidate]:
        """Takes the strongest candidates in turn, each with the near-duplicates that clearly share its effect."""
        merged: list[Candidate] = []
        is_free, is_ranked = self._kinds == self._kinds[ranked[0]], np.isin(np.arange(len(self._people)), ranked)
        for leader in (index for index in ranked if is_free[index] and len(merged) < count):
            person, label = self._people[leader], np.abs(scores.effects[leader]).argmax()
            effects = scores.effects[:, label] * np.sign(scores.effects[leader, label])
            is_clear = (effects >= effects[leader] / 2) & (effects * np.sqrt(scores.counts) >= _CLEAR * scores.noise)
            is_free[leader] = False
            rivals: list[int] = np.flatnonzero(is_free & (effects > 0) & (is_clear | is_ranked)).tolist()
            rivals.sort(key=lambda index: -effects[index])
            alike = [index for index in rivals if candidates.are_near_duplicates(person, self._people[index])]
            is_free[alike] = False  # an unclear one is dropped, since it would only repeat this finding
            members = (self._people[index] for index in alike if is_clear[index])
            merged.append(Candidate(candidates.kind_of(person), (person, *members)))
        return merged

    def run(self, records: Sequence[Record], calls: int, quotas: dict[Kind, int]) -> Screened:
        """Returns the leading candidates of each kind, as many as its quota."""
        is_kept, writers = np.ones(len(self._people), bool), self._first_writers()
        could_miss, ranked = dict.fromkeys(_KEPT, 0.0), dict[Kind, list[int]]()
        for share in _ROUND_SHARES:
            self._run(writers, records, round(share * calls))
            outputs, scales = self._standardised()
            scores = self._scores(outputs)
            strengths = scores.strengths
            for kind in (kind for kind in _KEPT if np.any(self._kinds == kind)):
                rivals = sorted(
                    np.flatnonzero(is_kept & (self._kinds == kind)).tolist(), key=lambda index: -strengths[index]
                )
                count = quotas[kind] if share == _ROUND_SHARES[-1] else round(_KEPT[kind] * len(rivals))
                ranked[kind], count = rivals, max(count, quotas[kind])
                is_kept[rivals[count:]] = False
                if count < len(rivals):
                    missed = self._could_miss(scores, rivals, strengths[rivals[count]]) * scales.mean(axis=0).max()
                    # Before a pair has rows of its own, its parts' effects take up to half of its effect.
                    could_miss[kind] = max(could_miss[kind], float(missed) * (2 if kind == "pair" else 1))
            if share == _ROUND_SHARES[0]:
                # A confident classifier hardly moves on most texts, so the later rounds use those that moved most.
                records = [self._records[block] for block in np.argsort(-scales.max(axis=1), kind="stable")]
            writers = self._later_writers(is_kept)
        leaders = [one for kind in ranked for one in self._merged(scores, ranked[kind], quotas[kind])]
        return Screened(leaders, could_miss)
