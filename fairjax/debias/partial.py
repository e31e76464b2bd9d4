"""Partial fine-tuning (Gira et al. 2022): train a small part of a causal model on a balanced corpus."""

from collections.abc import Iterator, Sequence

from fairjax.data.corpus import Text
from fairjax.data.twins import Family
from fairjax.debias import language, method, parameters
from fairjax.engine import feed


def as_line(text: Text) -> Text:
    """The authors keep each line's end as a target, and add no start token."""
    return Text(f"{text}\n", text.place)


def fit(setup: method.Setup, families: Sequence[Family], settings: parameters.Tuning) -> method.Debiased:
    def lines() -> Iterator[list[Text]]:
        return (list(map(as_line, family)) for family in feed.epochs(lambda: families, settings))

    return language.fit(setup, lines, settings, with_start=False)
