"""The default ranking: each review votes on each wish with its best passage, and an entity needs all the wishes.

Among alternatives, such as "sushi or pizza", it needs only one.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from fairjax.errors import InputError
from fairjax.search import agreement, choosing, passages, qualities, share, wishes
from fairjax.search.agreement import ByEntity, Standing, Votes
from fairjax.search.answers import Answer, Match, Support
from fairjax.search.retrieval import BestPassages, Passages
from fairjax.search.store import Store
from fairjax.search.themes import Themes
from fairjax.search.toolkit import Toolkit
from fairjax.search.wishes import Choice, Need, Option, Wish

_MOST_WISHES, _QUOTES = 24, 2
_JUDGED_LEADERS, _FEW_REVIEWS = 6, 3
_SMALLEST = 1e-30  # for a logarithm


class _Weighed(NamedTuple):
    wish: Wish
    fit: BestPassages
    votes: Votes
    standing: Standing
    margin: ByEntity  # its reviews for, minus those against
    is_met: Bool[np.ndarray, " entities"]  # a review backs it or, if it excludes something, none opposes it


class _Assessed(NamedTuple):
    """The scores of one wish, or of a choice between several."""

    text: str
    options: list[list[_Weighed]]
    chosen: choosing.Chosen
    degree: ByEntity

    def counted_wishes(self, entity: int) -> list[_Weighed]:
        """Returns the wishes whose reviews count for this entity.

        Poor pizza does not count against a place chosen for sushi.
        """
        by_weight = sorted(zip(self.chosen.weights[:, entity], self.options, strict=True), key=lambda pair: -pair[0])
        kept = (option for weight, option in by_weight if weight or all(one.margin[entity] > 0 for one in option))
        return list(itertools.chain.from_iterable(kept))


def _distinct(needs: Sequence[_Assessed]) -> list[_Weighed]:
    return list({one.wish: one for need in needs for option in need.options for one in option}.values())


def _whole(asked: Sequence[Need], choice: Choice | None, option: Option) -> str:
    """Joins the query's topics into one text, replacing `choice` with `option` and leaving out any other choice."""
    kept = (option if need == choice else () if isinstance(need, Choice) else (need,) for need in asked)
    return " ".join(wish.topic for wish in itertools.chain.from_iterable(kept) if not wish.negation)


class _Snapshot:
    """The index in memory. Entities are renumbered here, since some in the file have no review."""

    def __init__(self, store: Store, themes: Themes) -> None:
        self.passages = Passages(store, themes)
        self.ids, owners = np.unique(self.passages.entity_of_review, return_inverse=True)
        self.entities = agreement.Entities(owners, self.passages.tone)
        self._order, self._ends = np.argsort(owners, kind="stable"), np.cumsum(self.entities.reviews)

    def reviews_of(self, entity: int) -> Int[np.ndarray, " reviews"]:
        return self._order[self._ends[entity] - self.entities.reviews[entity] : self._ends[entity]]

    def weigh(self, wish: Wish, fit: BestPassages) -> _Weighed:
        votes = agreement.votes(wish, fit)
        backing, opposing = (np.bincount(self.entities.owners, side) for side in (votes.is_for, votes.is_against))
        is_met = (backing > 0) | ((opposing == 0) & bool(wish.negation))
        return _Weighed(wish, fit, votes, self.entities.standing(wish, votes), backing - opposing, is_met)

    def _quotes(self, weighed: _Weighed, reviews: Int[np.ndarray, " reviews"]) -> list[str]:
        """Returns the sentences most similar to the wish, with a slight preference for a strong stance."""
        merit = weighed.fit.similarity[reviews] + 0.1 * np.abs(weighed.votes.stance[reviews])
        best = weighed.fit.passage[reviews[np.argsort(-merit, kind="stable")[: 2 * _QUOTES]]]
        return list(dict.fromkeys(map(self.passages.sentence, best)))[:_QUOTES]

    def support(self, weighed: Sequence[_Weighed], entity: int) -> tuple[list[str], Support]:
        """Returns the supporting sentences and the counts.

        Each review counts once, in favour if it backs any of the wishes.
        """
        reviews = self.reviews_of(entity)
        own = [one.votes.of(reviews) for one in weighed]
        is_for = np.array([votes.is_for for votes in own])
        is_against = np.array([votes.is_against for votes in own]) & ~is_for.any(axis=0)

        def quoted(side: Bool[np.ndarray, "wishes reviews"]) -> list[str]:
            by_wish = [self._quotes(one, reviews[chosen]) for one, chosen in zip(weighed, side, strict=True)]
            in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_wish))
            return list(dict.fromkeys(filter(None, in_turn)))[:_QUOTES]

        counts = int(is_for.any(axis=0).sum()), int(is_against.any(axis=0).sum())
        expected = float(np.mean([one.standing.expected[entity] for one in weighed]))
        return quoted(is_for), Support(*counts, *share.agreeing(*counts, expected), quoted(is_against))


class ByEvidence:
    def __init__(self, store: Store, tools: Toolkit) -> None:
        self._store, self._tools = store, tools
        self._snapshot: _Snapshot | None = None

    @functools.cached_property
    def _themes(self) -> Themes:
        return Themes(self._tools)

    def _current(self) -> _Snapshot | None:
        """Returns the snapshot, reloading it if another process has added reviews."""
        last = passages.last_read(self._store)
        if self._snapshot is None or self._snapshot.passages.last_review != last:
            self._snapshot = None  # so that two are never in memory
            self._snapshot = _Snapshot(self._store, self._themes) if last else None
        return self._snapshot

    def _judged(self, index: _Snapshot, needs: Sequence[_Assessed], leaders: Sequence[int]) -> ByEntity:
        """Reranks the top entities that have few reviews, by having the NLI judge read their best passages.

        The result is added to the log scores. It is at most 0, and entities that were not judged get the mean.
        """
        judged = [entity for entity in leaders if index.entities.reviews[entity] <= _FEW_REVIEWS]
        if self._tools.judge is None or len(judged) < 2:
            return np.zeros(len(index.ids))
        weighed, pairs = _distinct(needs), []
        for reviews in map(index.reviews_of, judged):
            for one in weighed:
                best = one.fit.passage[reviews[one.fit.similarity[reviews].argmax()]]
                pairs.append((index.passages.sentence(best), one.wish.topic))
        holds = self._tools.entails(pairs).reshape(len(judged), len(weighed))
        granted = np.where([bool(one.wish.negation) for one in weighed], 1 - holds, holds)
        logs = {one.wish: column for one, column in zip(weighed, np.log(0.01 + 0.99 * granted).T, strict=True)}
        verdicts = np.zeros(len(judged), holds.dtype)
        for need in needs:
            verdicts += np.max([np.mean([logs[one.wish] for one in option], axis=0) for option in need.options], axis=0)
        changes = np.full(len(index.ids), verdicts.mean())
        changes[judged] += (verdicts - verdicts.mean()) / index.entities.reviews[judged]
        return changes

    def _match(self, index: _Snapshot, needs: Sequence[_Assessed], entity: int, score: float) -> Match:
        evidence, support, alternatives = {}, {}, {}
        for need in needs:
            evidence[need.text], support[need.text] = index.support(need.counted_wishes(entity), entity)
            if len(need.options) > 1:
                alternatives[need.text] = {one.wish.text: index.support([one], entity)[1] for one in _distinct([need])}
        name, attributes = self._store.described(int(index.ids[entity]))
        partial = not all(need.chosen.is_met[:, entity].any() for need in needs)
        degrees = {need.text: float(need.degree[entity]) for need in needs}
        return Match(name, score, partial, degrees, evidence, attributes, support, alternatives)

    def _fits(self, index: _Snapshot, topics: Sequence[str], readings: Sequence[str]) -> dict[str, BestPassages]:
        """Finds each review's best passage for each wish's topic, and for each reading of the whole query."""
        with_quality = list(dict.fromkeys(filter(qualities.texts_of, topics)))
        texts = list(dict.fromkeys(filter(None, [*with_quality, *topics, *readings])))
        needed = list(dict.fromkeys(itertools.chain(texts, *map(qualities.texts_of, with_quality))))
        vectors = self._tools.embed_queries(needed)
        embedded = dict(zip(needed, vectors, strict=True))
        sought = [qualities.of_topic(topic, embedded, self._themes) for topic in with_quality]
        return dict(zip(texts, index.passages.fits(texts, vectors[: len(texts)], sought), strict=True))

    def _assessed(self, index: _Snapshot, asked: Sequence[Need], typed: str) -> tuple[list[_Assessed], ByEntity]:
        """Returns each requirement's scores, and each entity's total log score.

        The whole query is scored too, because splitting it loses how the wishes relate.
        """
        choices = [need for need in asked if isinstance(need, Choice)]
        # The whole is read once for each alternative, beside the wishes that have none.
        wholes = {(one, option): _whole(asked, one, option) for one in choices for option in one.options}
        wishes_asked = [wish for need in asked for option in need.options for wish in option]
        # An embedder reads a query best as it was typed, but would take "no seafood" as near to seafood.
        is_plain = not any(wish.negation for wish in wishes_asked)
        readings = list(wholes.values()) or [typed if is_plain else _whole(asked, None, ())]
        fits = self._fits(index, [wish.topic for wish in wishes_asked], readings)
        weighed = {wish: index.weigh(wish, fits[wish.topic]) for wish in dict.fromkeys(wishes_asked)}

        def closeness(whole: str) -> ByEntity | float:
            return index.entities.closeness(Wish(whole), fits[whole].similarity) if whole else 0.0

        needs, logs = [], np.zeros(len(index.ids))
        for need in asked:
            options = [[weighed[wish] for wish in option] for option in need.options]
            degrees = [np.mean([np.log(one.standing.degree + _SMALLEST) for one in own], axis=0) for own in options]
            merits = degrees
            if isinstance(need, Choice):
                shares = (closeness(wholes[need, option]) / len(choices) for option in need.options)
                merits = [degree + share for degree, share in zip(degrees, shares, strict=True)]
            chosen = choosing.choose(merits, [np.all([one.is_met for one in own], axis=0) for own in options])
            needs.append(_Assessed(need.text, options, chosen, np.exp(chosen.of(degrees))))
            logs += chosen.of(merits)
        return needs, logs if choices else logs + closeness(readings[0])

    def answer(self, query: str, tags: Sequence[str], allowed: set[int] | None, top: int) -> Answer:
        asked = list(dict.fromkeys([*wishes.of_tags(tags), *wishes.split(query)]))
        if not asked:
            return Answer([], [], ["The query holds no wish. Say what you want, as in “friendly staff”."])
        if (count := sum(len(option) for need in asked for option in need.options)) > _MOST_WISHES:
            raise InputError(f"The query holds {count} wishes, and the limit is {_MOST_WISHES}.")
        notes, matches = [], []
        if unread := passages.unread(self._store):
            notes.append(f"{unread:,} reviews are stored but not yet searched. Run `index` again to finish them.")
        if index := self._current():
            needs, logs = self._assessed(index, asked, " ".join([*tags, query]).strip())
            numbers = np.arange(len(logs)) if allowed is None else np.flatnonzero(np.isin(index.ids, list(allowed)))
            leaders = numbers[np.argsort(-logs[numbers], kind="stable")[:_JUDGED_LEADERS]]
            logs += self._judged(index, needs, leaders.tolist())
            ranked = numbers[np.argsort(-logs[numbers], kind="stable")[:top]]
            matches = [self._match(index, needs, one, float(np.exp(logs[one] / len(asked)))) for one in ranked]
            unheard = (one.wish for one in _distinct(needs) if one.votes.relevance.max() <= 0.5)
            notes += (f"No review clearly mentions “{wish.topic}”." for wish in unheard)
        if all(match.partial for match in matches):
            notes.append("None of these has support for every wish." if matches else "No entity matches.")
        return Answer([need.text for need in asked], matches, notes)
