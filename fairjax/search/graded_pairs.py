"""Generates pairs from the tags of real reviews, with labels graded from 0 to 1.

Seeds cover few of the aspects that reviews name, and no rule can label the rest. So a frozen sentence encoder places
each tag among the concepts, and the teacher says whether it is praise or a complaint.
"""

import collections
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
_MOST_TAGS, _OPINIONS_OF_A_SET = 3000, 3
_PROBE_C = 50  # the inverse of the probe's L2 penalty
_SAME_CONCEPT_SHARE = 0.4  # of the pairs; random ones are nearly all unlike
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


def grade(
    seeds: Sequence[Concept], stated: Sequence[Tag], encoder: Model, teacher: Teacher, precision: Precision
) -> Graded:
    """Grades the seeds' own tags and the stated ones. A linear probe, fitted on the former, gives their concepts."""
    from sklearn.linear_model import LogisticRegression

    seeded = [
        ((aspect, opinion), number)
        for number, concept in enumerate(seeds)
        for aspect in concept.aspects
        for opinions in concept.opinions
        for opinion in opinions[:_OPINIONS_OF_A_SET]
    ]
    tags = [*(tag for tag, _ in seeded), *stated]
    if len(seeds) == 1:
        return Graded(tags, np.ones((len(tags), 1)), teacher.valences(tags))
    vectors = unit(embed(encoder, [tag_pairs.claim(*tag) for tag in tags], "mean", precision, truncate=True))
    probe = LogisticRegression(C=_PROBE_C, max_iter=1000).fit(vectors[: len(seeded)], [number for _, number in seeded])
    return Graded(tags, probe.predict_proba(vectors), teacher.valences(tags))


def generate(
    graded: Graded, seed: int, excluded: Collection[frozenset[tuple[str, ...]]] = ()
) -> Iterator[tag_pairs.Pair]:
    """Yields graded pairs without end."""
    random = np.random.default_rng([seed, 3])
    likeliest = graded.concepts.argmax(axis=1)
    members = {concept: np.flatnonzero(likeliest == concept) for concept in set(likeliest)}
    while True:
        first, second = random.integers(len(graded.tags), size=2)
        if random.random() < _SAME_CONCEPT_SHARE:
            second = random.choice(members[likeliest[first]])
        tags = [tag_pairs.written(*tag, random) for tag in (graded.tags[int(first)], graded.tags[int(second)])]
        if frozenset(map(tag_pairs.bag, tags)) not in excluded:
            yield tag_pairs.Pair(tags[0], tags[1], graded.similarity(first, second))
