"""The usual ranking: each review votes on each wish with its best passage, and an entity needs all the wishes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from fairjax.errors import InputError
from fairjax.search import agreement, passages, polarity, wishes
from fairjax.search.agreement import ByEntity, Standing, Votes
from fairjax.search.answers import Answer, Match, Support
from fairjax.search.passages import Fit, Passages
from fairjax.search.store import Store
from fairjax.search.toolkit import Embeddings, Toolkit
from fairjax.search.wishes import Wish

_MOST_WISHES, _QUOTES = 24, 2
_JUDGED_LEADERS, _FEW_REVIEWS = 6, 3
_SMALLEST = 1e-30  # for a logarithm


class _Weighed(NamedTuple):
    wish: Wish
    fit: Fit
    votes: Votes
    standing: Standing


class _Snapshot:
    """The index in memory. Entities have numbers of their own here, since some in the file have no review."""

    def __init__(self, store: Store) -> None:
        self.passages = Passages(store)
        self.ids, owners = np.unique(self.passages.entity_of_review, return_inverse=True)
        self.entities = agreement.Entities(owners, self.passages.tone)
        self._order, self._ends = np.argsort(owners, kind="stable"), np.cumsum(self.entities.reviews)

    def reviews_of(self, entity: int) -> Int[np.ndarray, " reviews"]:
        return self._order[self._ends[entity] - self.entities.reviews[entity] : self._ends[entity]]

    def weigh(self, wish: Wish, fit: Fit) -> _Weighed:
        votes = agreement.votes(wish, fit.likeness, self.passages.polarity[fit.passage], fit.is_denied)
        return _Weighed(wish, fit, votes, self.entities.standing(wish, votes))

    def quotes(self, weighed: _Weighed, reviews: Int[np.ndarray, " reviews"]) -> list[str]:
        """The nearest, with a little preference for a clear stance."""
        merit = weighed.fit.likeness[reviews] + 0.1 * np.abs(weighed.votes.stance[reviews])
        best = weighed.fit.passage[reviews[np.argsort(-merit, kind="stable")[: 2 * _QUOTES]]]
        return list(dict.fromkeys(map(self.passages.sentence, best)))[:_QUOTES]


class ByEvidence:
    def __init__(self, store: Store, tools: Toolkit) -> None:
        self._store, self._tools = store, tools
        self._snapshot: _Snapshot | None = None

    def _current(self) -> _Snapshot | None:
        """Another process may be indexing."""
        last = passages.last_read(self._store)
        if last and (self._snapshot is None or self._snapshot.passages.last_review != last):
            self._snapshot = None  # so that two are never in memory
            self._snapshot = _Snapshot(self._store)
        return self._snapshot

    def _judged(self, index: _Snapshot, weighed: Sequence[_Weighed], leaders: Sequence[int]) -> ByEntity:
        """Counting tells little about an entity with few reviews, so the judge reads its best passages.

        The result is added to the logarithms of the scores. It is at most 0, and the unjudged get the judged's mean.
        """
        judged = [entity for entity in leaders if index.entities.reviews[entity] <= _FEW_REVIEWS]
        if self._tools.judge is None or len(judged) < 2:
            return np.zeros(len(index.ids))
        pairs = []
        for reviews in map(index.reviews_of, judged):
            for one in weighed:
                best = one.fit.passage[reviews[one.fit.likeness[reviews].argmax()]]
                pairs.append((index.passages.sentence(best), one.wish.topic))
        holds = self._tools.entails(pairs).reshape(len(judged), len(weighed))
        granted = np.where([bool(one.wish.negation) for one in weighed], 1 - holds, holds)
        verdicts = np.log(0.01 + 0.99 * granted).sum(axis=1)
        changes = np.full(len(index.ids), verdicts.mean())
        changes[judged] += (verdicts - verdicts.mean()) / index.entities.reviews[judged]
        return changes

    def _match(self, index: _Snapshot, weighed: Sequence[_Weighed], entity: int, score: float) -> Match:
        reviews = index.reviews_of(entity)
        evidence, support, partial = {}, {}, False
        for one in weighed:
            own = Votes(one.votes.relevance[reviews], one.votes.stance[reviews])
            backing, opposing = reviews[own.is_for], reviews[own.is_against]
            evidence[one.wish.text] = index.quotes(one, backing)
            estimate = agreement.share_agreeing(len(backing), len(opposing), float(one.standing.expected[entity]))
            support[one.wish.text] = Support(len(backing), len(opposing), *estimate, index.quotes(one, opposing))
            partial |= not len(backing) and (not one.wish.negation or len(opposing) > 0)
        name, attributes = self._store.described(int(index.ids[entity]))
        degrees = {one.wish.text: float(one.standing.degree[entity]) for one in weighed}
        match = Match(name, score, partial, degrees, evidence, attributes)
        match.support = support
        return match

    def _embedded(self, texts: Sequence[str]) -> Embeddings:
        """A verdict loses its lean, so that "friendly staff" also finds the rude."""
        vectors, probe = self._tools.embed_queries(texts), polarity.stored(self._store.settings)
        is_factual = np.array([Wish(text).is_factual for text in texts])
        return np.where(is_factual[:, None], vectors, probe.without_lean(vectors))

    def _weighed(self, index: _Snapshot, asked: Sequence[Wish]) -> tuple[list[_Weighed], ByEntity]:
        """With the logarithms of the scores. Splitting loses how wishes belong together, so the whole counts too."""
        whole = " ".join(wish.topic for wish in asked if not wish.negation)
        texts = list(dict.fromkeys(filter(None, [*(wish.topic for wish in asked), whole])))
        fits = dict(zip(texts, index.passages.fits(texts, self._embedded(texts)), strict=True))
        weighed = [index.weigh(wish, fits[wish.topic]) for wish in asked]
        logs = np.sum([np.log(one.standing.degree + _SMALLEST) for one in weighed], axis=0)
        if whole:
            logs += np.log(index.entities.closeness(Wish(whole), fits[whole].likeness))
        return weighed, logs

    def answer(self, query: str, tags: Sequence[str], allowed: set[int] | None, top: int) -> Answer:
        asked = list(dict.fromkeys([*map(wishes.as_wish, tags), *wishes.split(query)]))
        if not asked:
            return Answer([], [], ["The query holds no wish. Say what you want, as in “friendly staff”."])
        if len(asked) > _MOST_WISHES:
            raise InputError(f"The query holds {len(asked)} wishes, and the limit is {_MOST_WISHES}.")
        notes, matches = [], []
        if unread := passages.unread(self._store):
            notes.append(f"{unread:,} reviews are stored but not yet searched. Run `index` again to finish them.")
        if index := self._current():
            weighed, logs = self._weighed(index, asked)
            numbers = np.arange(len(logs)) if allowed is None else np.flatnonzero(np.isin(index.ids, list(allowed)))
            leaders = numbers[np.argsort(-logs[numbers], kind="stable")[:_JUDGED_LEADERS]]
            logs += self._judged(index, weighed, leaders.tolist())
            ranked = numbers[np.argsort(-logs[numbers], kind="stable")[:top]]
            matches = [self._match(index, weighed, one, float(np.exp(logs[one] / len(asked)))) for one in ranked]
            unheard = (one.wish for one in weighed if one.votes.relevance.max() <= 0.5)
            notes += (f"No review clearly mentions “{wish.topic}”." for wish in unheard)
        if all(match.partial for match in matches):
            notes.append("None of these has support for every wish." if matches else "No entity matches.")
        return Answer([wish.text for wish in asked], matches, notes)
