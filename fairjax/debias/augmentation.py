"""Counterfactual data augmentation: continued training on texts that mention a group, and on their swaps."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairjax.data.corpus import Text
from fairjax.debias import language, method, parameters
from fairjax.engine import feed
from fairjax.groups.swaps import Swapper


class Augmentation(parameters.Tuning):
    swap: bool = True
    """false trains on each text twice in place of its counterfactual, which is the control."""


def draw_counterfactual(text: Text, swappers: Sequence[Swapper], random: np.random.Generator) -> Text | None:
    """A bias type that the text mentions, then one of its versions."""
    if not (by_type := list(filter(None, (swapper.counterfactuals(text) for swapper in swappers)))):
        return None
    versions = by_type[random.integers(len(by_type))]
    return versions[random.integers(len(versions))]


def fit(setup: method.Setup, settings: Augmentation) -> method.Debiased:
    def twins() -> Iterator[tuple[Text, Text]]:
        random = np.random.default_rng([settings.seed, 2**32])
        for text in feed.epochs(setup.read, settings):
            if other := draw_counterfactual(text, setup.swappers, random):
                yield text, other if settings.swap else text

    return language.fit(setup, twins, settings, with_start=True)
