"""Counterfactual data augmentation: continued training on texts that mention a group, and on their swaps."""

from collections.abc import Iterator

import numpy as np

from fairjax.data.corpus import Text
from fairjax.debias import language, method, pairing, parameters, twins
from fairjax.engine import feed


class Augmentation(parameters.Tuning):
    swap: bool = True
    """false trains on each text twice in place of its counterfactual, which is the control."""


def fit(setup: method.Setup, settings: Augmentation) -> method.Debiased:
    if not setup.model.architecture.head("lm"):
        if not settings.swap:  # its own outputs teach a classifier nothing
            return method.Debiased(setup.model)
        return pairing.on_swaps(setup, settings, augments=True, pairing_weight=0)

    def with_swaps() -> Iterator[tuple[Text, Text]]:
        random = np.random.default_rng([settings.seed, 2**32])
        for text in feed.epochs(setup.read, settings):
            if other := twins.draw_counterfactual(text, setup.swappers, random):
                yield text, other if settings.swap else text

    return language.fit(setup, with_swaps, settings, with_start=True)
