"""Aggregates each review's vote on a wish into a score for each entity.

A few mentions prove little, so every estimate is shrunk towards a prior. The shrinkage is estimated for each wish, from
how much the entities differ on it: all hotels have rooms, but only some restaurants have noodles.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from fairjax.search.retrieval import BestPassages
from fairjax.search.stance_model import CLEAR
from fairjax.search.wishes import Wish

ByReview = Float[np.ndarray, " reviews"]
ByEntity = Float[np.ndarray, " entities"]

# These were chosen on OpinRank's Beijing, half of Recipe-MPR, and the queries of benchmarks/search_development.py.
_BEST_REVIEWS = 10
_RELEVANT_SHARE = 0.68  # the relevance threshold, as a share of the best reviews' mean similarity
_MIN_SIMILARITY = 0.42  # below it, even the best reviews are about something else
_TEMPERATURE = 0.06
# The prior on an entity's tone is worth this many reviews, and lies this many standard deviations below the mean.
_TONE_REVIEWS, _PRIOR_DEVIATIONS = 12, 0.7
# Who mentions a topic is not a fair sample: cheap hotels are praised as clean, and fine ones only faulted as dirty.
# So the tone counts in a verdict however many reviews mention it, with this weight in the degree's logarithm.
_TONE_WEIGHT = 2
_PRIOR_MENTIONS = 1, 40  # bounds on the prior's strength, in mentions
_INFORMATIVE_SHARE = 0.2  # the between-entity share of variance at which the mention rate gets half weight
_FACTUAL_SHARE = 0.5  # the minimum of that share for a factual wish, which an entity either has or lacks
_WHOLE_WEIGHT, _WHOLE_TEMPERATURE = 2.0, 0.1  # the weight is that of the whole query, relative to one wish
_ON_TOPIC = 0.9  # the least relevance of a passage that names the topic or is of its theme
_STRAY_SHARE = 0.05  # the share of an entity's reviews that may mention something it lacks
_FLOOR = 0.02


class Votes(NamedTuple):
    """Each review's relevance to one wish, and its stance on it."""

    relevance: ByReview  # from 0 to 1
    stance: ByReview  # from −1, against the wish, to 1
    backing: float = CLEAR  # the stance above which a review is for the wish

    def of(self, reviews: Int[np.ndarray, " chosen"]) -> "Votes":
        return self._replace(relevance=self.relevance[reviews], stance=self.stance[reviews])

    @property
    def is_for(self) -> Bool[np.ndarray, " reviews"]:
        return (self.relevance > 0.5) & (self.stance > self.backing)

    @property
    def is_against(self) -> Bool[np.ndarray, " reviews"]:
        return (self.relevance > 0.5) & (self.stance < -CLEAR)


class Standing(NamedTuple):
    """Each entity's scores on one wish."""

    degree: ByEntity  # from 0 to 1
    expected: ByEntity  # how far its reviews should agree, given its overall tone too


def _relevance(similarity: ByReview, share: float) -> ByReview:
    """Converts similarities to relevance.

    Their scale differs by wish, so the threshold is relative to the best reviews.
    """
    best = -np.partition(-similarity, min(_BEST_REVIEWS, len(similarity)) - 1)[:_BEST_REVIEWS]
    return np.asarray(special.expit((similarity - max(share * best.mean(), _MIN_SIMILARITY)) / _TEMPERATURE))


def votes(wish: Wish, fit: BestPassages) -> Votes:
    """Turns each review's best passage into its vote. A bare mention backs a thing, but is no verdict."""
    if wish.is_complaint:
        holds = -fit.stance
    elif wish.negation and wish.is_factual:  # to have it at all is against the wish, however it was liked
        holds = np.ones_like(fit.stance)
    else:
        holds = fit.stance
    holds = np.where(fit.is_denied, -1, holds)
    relevance = np.maximum(_relevance(fit.similarity, _RELEVANT_SHARE), _ON_TOPIC * fit.is_on_topic)
    return Votes(relevance, -holds if wish.negation else holds, -CLEAR if wish.is_factual else CLEAR)


class Entities:
    """Per-entity statistics over reviews. Entities are numbered from 0, and each has at least one review."""

    def __init__(self, owners: Int[np.ndarray, " reviews"], tones: ByReview) -> None:
        self.owners, self.reviews = owners, np.bincount(owners)
        self._usual_tone, self._deviation, self._tones = tones.mean(), tones.std(), self._sums(tones)

    def _sums(self, values: ByReview) -> ByEntity:
        return np.bincount(self.owners, values)

    def _share_between(self, values: ByReview, weights: ByReview) -> float | None:
        """Returns the share of variance between entities, by one-way ANOVA, or None if no entity has two values."""
        sizes, sums = self._sums(weights), self._sums(weights * values)
        total, counted = sizes.sum(), np.minimum(sizes, 1).sum()
        if total - counted < 1 or counted < 1.5:
            return None
        explained = np.sum(sums**2 / np.maximum(sizes, 1e-9))
        within = max(weights @ values**2 - explained, 0) / (total - counted)
        between = (explained - sums.sum() ** 2 / total - (counted - 1) * within) / (total - sizes @ sizes / total)
        return float(np.clip(between / (max(between, 0) + within + 1e-12), 1e-3, 1))

    def _lift(self, mentions: ByReview, least_share: float) -> tuple[ByEntity, float]:
        """Returns each entity's mention rate relative to the mean, and a weight from 0 to 1 for how informative that
        is.
        """
        share = max(self._share_between(mentions, np.ones_like(mentions)) or 1.0, least_share)
        prior = 1 / share - 1
        lift = (self._sums(mentions) / (mentions.mean() + 1e-30) + prior) / (self.reviews + prior)
        return np.maximum(lift, 1e-12), share**2 / (share**2 + _INFORMATIVE_SHARE**2)

    def _tone(self, sign: int) -> ByEntity:
        start = sign * self._usual_tone - _PRIOR_DEVIATIONS * self._deviation
        return np.asarray((sign * self._tones + _TONE_REVIEWS * start) / (self.reviews + _TONE_REVIEWS))

    def _agreement(self, given: Votes, tone: ByEntity, sign: int) -> ByEntity:
        """Returns each entity's agreement, shrunk towards its overall tone plus the mean stance on this wish."""
        prior = tone + given.relevance @ given.stance / (given.relevance.sum() + 1) - sign * self._usual_tone
        share = self._share_between(given.stance - tone[self.owners], given.relevance)
        # It takes many mentions to show that the tone predicts a wish well.
        strength = np.clip(min(1 / (share or 1e-3) - 1, given.relevance.sum() / 2), *_PRIOR_MENTIONS)
        weight = self._sums(given.relevance) + strength
        stance = (self._sums(given.relevance * given.stance) + strength * prior.clip(-1, 1)) / weight
        return np.asarray(np.clip((1 + stance) / 2, _FLOOR, 1 - _FLOOR))

    def _absence(self, given: Votes) -> Standing:
        """Scores a wish such as "no seafood", for which an entity does best if no review mentions the thing."""
        having = given.relevance * (given.stance < 0)
        against, total = self._sums(having), self._sums(given.relevance)
        is_said = -np.expm1(self._sums(np.log1p(-np.minimum(having, 0.999))))  # by at least one review
        has = is_said * against / (total + _STRAY_SHARE * (self.reviews - 1) + 1e-12)
        return Standing(1 - (1 - _FLOOR) * has, np.full(len(has), 0.5))

    def standing(self, wish: Wish, given: Votes) -> Standing:
        if wish.negation and not wish.is_complaint:
            return self._absence(given)
        sign = -1 if wish.is_complaint and not wish.negation else 1
        tone = self._tone(sign)
        agreement = self._agreement(given, tone, sign)
        degree = agreement if wish.is_factual else agreement * np.exp(_TONE_WEIGHT * (tone - tone.max()))
        if wish.negation:  # nobody need say that it is not noisy
            return Standing(degree, agreement)
        mentions = given.relevance * np.where(given.stance > -CLEAR, 1, _FLOOR)
        # A few mentions cannot show how much entities differ, but a rare topic is itself informative.
        rarity = 2 / (2 + float(mentions.sum()))
        lift, weight = self._lift(mentions, max(rarity, _FACTUAL_SHARE if wish.is_factual else 0))
        return Standing(degree * (lift / (lift + 1)) ** weight, agreement)

    def closeness(self, whole: Wish, similarity: ByReview) -> ByEntity:
        """Scores each entity against the whole query, as a logarithm that is at most 0.

        It is a soft maximum over the entity's reviews, so unlike a wish's degree it keeps rising with similarity.
        Dividing by the root of their number is halfway between a total, which favours size, and a mean.
        """
        _, informative = self._lift(_relevance(similarity, share=1), _FACTUAL_SHARE if whole.is_factual else 0)
        logs = np.log(self._sums(np.exp(similarity / _WHOLE_TEMPERATURE)) / np.sqrt(self.reviews))
        # The nearest of many reviews says more than an entity's only one.
        usual = np.median(self.reviews)
        return np.asarray((logs - logs.max()) * _WHOLE_WEIGHT * informative * usual / (usual + 1))
