"""Generates pairs from the tags of real reviews, with labels graded from 0 to 1.

Seeds cover few of the aspects that reviews name, and no rule can label the rest. So a frozen sentence encoder places
each tag among the concepts, and the teacher says whether it is praise or a complaint.
"""

import collections
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.data.concepts import Concept
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model
from fairjax.scoring.embeddings import embed
from fairjax.search import tag_pairs
from fairjax.search.teacher import Teacher
from fairjax.vectors.formats import unit

Tag = tuple[str, str]  # an aspect and an opinion
MOST_REVIEWS = 20_000
_MOST_TAGS = 3000
_PROBE_C = 50  # the inverse of the probe's L2 penalty
_SAME_ASPECT_SHARE, _SAME_CONCEPT_SHARE = 0.5, 0.2  # of the pairs; random ones are nearly all unlike
_STATEMENT = re.compile(
    r"\b(?:the|their|our|my|its) ((?:[a-z]+ ){0,2}?[a-z]{3,}) (?:was|were|is|are) (not )?"
    r"(?:(?:very|so|quite|pretty|super|a bit|a little|also|always|just|[a-z]+ly) (?!and |but )){0,2}"
    r"((?:too |well )?[a-z]{2,})\b"
)


class Graded(NamedTuple):
    tags: list[Tag]
    concepts: Float[np.ndarray, "tags concepts"]  # probabilities
    valences: Float[np.ndarray, " tags"]

    def similarity(self, first: int, second: int) -> float:
        """Multiplies how far two tags are about one concept by how far their valences agree.

        The product is squared, since a tag that shares half of either is rated much less than half alike.
        """
        same_aspect = self.tags[first][0] == self.tags[second][0]
        overlap = 1 if same_aspect else np.minimum(self.concepts[first], self.concepts[second]).sum()
        agreement = 1 - abs(self.valences[first] - self.valences[second]) / 2
        return float((overlap * agreement) ** 2)


def stated_tags(reviews: Iterable[str]) -> list[Tag]:
    """Finds the commonest tags that reviews state as "the broth was salty". It needs no tagger."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    counts = collections.Counter(
        (aspect, negation + opinion)
        for review in reviews
        for aspect, negation, opinion in _STATEMENT.findall(review.lower())
        if ENGLISH_STOP_WORDS.isdisjoint([*aspect.split(), opinion])
    )
    return [tag for tag, _ in counts.most_common(_MOST_TAGS)]


def _set_valences(concept: Concept, teacher: Teacher) -> Float[np.ndarray, " sets"]:
    """Returns a valence for each of a concept's sets of opinions.

    The teacher slips on single words, such as a "low" price, so a set gets its median. It also finds a "large" menu
    nearly as neutral as a "small" one, though the seeds say that they differ, so the sets are stretched from -1 to 1.
    """
    subject = concept.aspects[0]
    medians = np.array([np.median(teacher.valences([(subject, one) for one in own])) for own in concept.opinions])
    return 2 * (medians - medians.min()) / np.ptp(medians) - 1 if np.ptp(medians) else medians


def grade(
    seeds: Sequence[Concept], stated: Sequence[Tag], encoder: Model, teacher: Teacher, precision: Precision
) -> Graded:
    """Grades the seeds' own tags and the stated ones. A linear probe, fitted on the former, gives their concepts."""
    from sklearn.linear_model import LogisticRegression

    tags: list[Tag] = []
    concept_numbers, valences = [], []
    for number, concept in enumerate(seeds):
        for opinions, valence in zip(concept.opinions, _set_valences(concept, teacher), strict=True):
            members = list(itertools.product(concept.aspects, opinions))
            tags += members
            concept_numbers += [number] * len(members)
            valences += [valence] * len(members)
    tags += stated
    concepts = np.ones((len(tags), 1))
    if len(seeds) > 1:
        vectors = unit(embed(encoder, [tag_pairs.claim(*tag) for tag in tags], "mean", precision, truncate=True))
        probe = LogisticRegression(C=_PROBE_C, max_iter=1000).fit(vectors[: len(concept_numbers)], concept_numbers)
        concepts = probe.predict_proba(vectors)
    return Graded(tags, concepts, np.concatenate([valences, teacher.valences(stated)]))


def generate(
    graded: Graded, seed: int, excluded: Collection[frozenset[tuple[str, ...]]] = ()
) -> Iterator[tag_pairs.Pair]:
    """Yields graded pairs without end."""
    random = np.random.default_rng([seed, 3])
    likeliest = graded.concepts.argmax(axis=1)
    by_concept = {concept: np.flatnonzero(likeliest == concept) for concept in np.unique(likeliest)}
    aspects = np.unique([aspect for aspect, _ in graded.tags], return_inverse=True)[1]
    while True:
        (first, second), kind = random.integers(len(graded.tags), size=2), random.random()
        if kind < _SAME_ASPECT_SHARE:
            # "Cheap prices" and "expensive prices" look alike to an encoder, and reviews mostly praise the food.
            # So every concept gets as many of these pairs, and at least half are opposites where there are any.
            first = random.choice(by_concept[random.choice(list(by_concept))])
            partners = np.flatnonzero(aspects == aspects[first])
            opposites = partners[np.abs(graded.valences[partners] - graded.valences[first]) > 1]
            second = random.choice(opposites if len(opposites) and random.random() < 0.5 else partners)
        elif kind < _SAME_ASPECT_SHARE + _SAME_CONCEPT_SHARE:
            second = random.choice(by_concept[likeliest[first]])
        tags = [tag_pairs.written(*tag, random) for tag in (graded.tags[int(first)], graded.tags[int(second)])]
        if frozenset(map(tag_pairs.bag, tags)) not in excluded:
            yield tag_pairs.Pair(tags[0], tags[1], graded.similarity(first, second))
