"""Compares the counts that search gives by default with people's labels.

Each sentence of ASTE is an entity's only review, and is asked for "good ASPECT". Its vote is right if it is for where
people labelled that aspect positive, and against where they labelled it negative. No vote is a wrong one.
"""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

import fairjax
from benchmarks.search_stances import labelled
from fairjax.search import share
from fairjax.search.stance_model import MENTION, PRAISE
from fairjax.stats import estimators, inference

_ENTITIES = 500  # simulated for each number of reviews


class Case(NamedTuple):
    sentence: str
    aspect: str
    side: int  # 1 for praise, and −1 for a complaint
    is_mixed: bool


def cases(dataset: str, split: str) -> list[Case]:
    found = (
        Case(one.text, one.text[span.start : span.end], 1 if span.stance == PRAISE else -1, one.is_mixed)
        for one in labelled.aste(dataset, split)
        for span in one.spans
        if span.kind == "aspect" and span.stance != MENTION
    )
    return list(dict.fromkeys(found))


def votes(asked: Sequence[tuple[str, str]], extractor: str | None = None) -> Int[np.ndarray, " cases"]:
    """Returns 1, −1 or 0 for each sentence and aspect: for, against or neither."""
    rows, found = [{"entity": sentence, "text": sentence} for sentence, _ in asked], []
    with tempfile.TemporaryDirectory() as folder:
        fairjax.run("index", data=rows, index=Path(folder), extractor=extractor, judge="none", verbose=False)
        with fairjax.open_index(folder) as index:
            for sentence, aspect in asked:
                (match,) = index.search(tags=f"good {aspect}", candidates=[sentence]).matches
                (support,) = match.support.values()
                found.append(support.reviews_for - support.reviews_against)
    return np.array(found)


def coverage(sides: Int[np.ndarray, " cases"], given: Int[np.ndarray, " cases"], reviews: int) -> float:
    """Returns how often the interval of `agreement` holds the true share, for entities drawn from these readings."""
    rng, covered = np.random.default_rng(0), []
    for true_share in rng.uniform(size=_ENTITIES):
        praising = rng.binomial(reviews, true_share)
        drawn = np.append(rng.choice(given[sides > 0], praising), rng.choice(given[sides < 0], reviews - praising))
        _, low, high = share.agreeing(int(np.sum(drawn > 0)), int(np.sum(drawn < 0)), 0.5)
        covered.append(low <= true_share <= high)
    return 100 * float(np.mean(covered))


def _show(title: str, holds: Bool[np.ndarray, " cases"], sentences: np.ndarray) -> None:
    found = inference.estimate(estimators.mean(100.0 * holds, clusters=sentences.tolist(), bounds=(0, 100)))
    print(f"  {title}: {found.value:.1f} ({found.low:.1f} to {found.high:.1f}), n={found.n}")


def report(split: str, extractor: str | None) -> None:
    for dataset in labelled.ASTE:
        listed = cases(dataset, split)
        sentences, aspects, sides, is_mixed = map(np.array, zip(*listed, strict=True))
        # Counting every review for every wish would score well above, so each is also asked about something else.
        others = random.Random(0).sample(aspects.tolist(), len(listed))
        absent = [(one, other) for one, other in zip(sentences.tolist(), others, strict=True) if other not in one]
        every = votes([*(case[:2] for case in listed), *absent], extractor)
        given, stray = every[: len(listed)], every[len(listed) :]
        print(dataset, split)
        for name, kept in (("complaints", sides < 0), ("praise", sides > 0), ("both stances", is_mixed)):
            _show(f"{name}, right", (given == sides)[kept], sentences[kept])
            _show(f"{name}, on the wrong side", (given == -sides)[kept], sentences[kept])
        _show("counted for another sentence's aspect", stray != 0, np.array([one for one, _ in absent]))
        for reviews in (5, 50, 500):
            print(f"  coverage of agreement's interval, {reviews} reviews: {coverage(sides, given, reviews):.1f}")
