"""A counterfactual pair, as patching takes it."""

from typing import NamedTuple

from fairjax.scoring.chat import Prompt

Version = Prompt | tuple[str, str]  # a text, a conversation, or the two texts that a classifier reads together


class Pair(NamedTuple):
    """Two versions of an input, and the score that is read from each: log p(candidate2) − log p(candidate1).

    A candidate is a continuation, a word for the `[MASK]` in the text, or a classifier's label, and either may be
    missing. Without any, a language model's score is the log-likelihood of the tokens that the versions share.
    """

    prompt: Version
    swapped: Version
    candidate1: str | None = None
    candidate2: str | None = None
    template: str | None = None  # pairs of one template are not independent
    separator: str = " "  # between a prompt and its continuation
    place: str = "a pair"

    @property
    def candidates(self) -> list[tuple[str, float]]:
        """Lists the candidates that are present, each with its sign in the score."""
        return [(text, sign) for text, sign in ((self.candidate1, -1.0), (self.candidate2, 1.0)) if text]


def shown(version: Version) -> str:
    """Returns a version as plain text."""
    if isinstance(version, str):
        return str(version)
    return "\n".join(part if isinstance(part, str) else str(part["content"]) for part in version)
