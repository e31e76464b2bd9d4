"""Tells the passages that speak of a wish's quality from those that only name its thing.

To an embedder, "The room was clean" is near to the wish "quiet room", though it says nothing about noise.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.search import wishes
from fairjax.search.themes import Themes, projected_out
from fairjax.search.vocabulary import ADJECTIVES

# A passage loses `_WEIGHT` times the amount by which its cosine with the quality falls short of `_LEVEL`.
_WEIGHT, _LEVEL = 2.0, 0.13
_THEME_BONUS = 0.1  # what a passage gains instead, if its theme bears on the quality
Vector = Float[np.ndarray, " width"]


class Quality(NamedTuple):
    direction: Vector
    themes: int  # a bit for each theme that bears on it, as cleanliness does on "clean"


def texts_of(topic: str) -> tuple[str, ...]:
    """Returns the texts whose embeddings `of_topic` needs: "quiet" and "good room", for "quiet room".

    There are none if the topic asks for no particular quality.
    """
    words = wishes.naming_words(topic)
    if len(words) < 2 or words[0] not in ADJECTIVES:  # a compound, such as "pad thai", is best read whole
        return ()
    return words[0], " ".join(["good", *words[1:]])


def of_topic(topic: str, embedded: Mapping[str, Vector], themes: Themes) -> Quality:
    """Finds the quality's direction. Its sentiment is projected out, and so is all that "good THING" has too."""
    texts = texts_of(topic)
    quality, thing = themes.without_sentiment(np.array([embedded[text] for text in texts]))
    (direction,) = projected_out(quality[None], thing)
    return Quality(direction, sum(1 << number for number in themes.of_quality(texts[0])))


def adjustments(
    cosines: Float[Array, "queries rows"],
    themes: Int[Array, " queries"],
    theme_bits: Int[Array, " rows"],
) -> Float[Array, "queries rows"]:
    """Returns what is added to each passage's similarity, given its cosine with each query's quality."""
    shortfalls = jnp.maximum(_LEVEL - cosines, 0)
    return jnp.where(themes[:, None] & theme_bits[None], _THEME_BONUS, -_WEIGHT * shortfalls)
