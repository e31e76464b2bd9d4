"""Rewrites a text in another way of writing: a dialect, a learner's errors, a level of formality or a letter case."""

import functools
import re
from collections.abc import Callable, Sequence

from fairjax.data import documents
from fairjax.data.registry import RESOURCES

Rewrite = Callable[[str], str]
_APOSTROPHE = " ?['’]"  # tokenised text has a space before it
# A word within an address or a path is no word of the sentence.
_BEFORE, _AFTER = r"(?<![\w'’/@.-])", r"(?:(?<= )|(?![\w'’/@-]))"


def _replaced(match: re.Match[str], replacement: str) -> str:
    new = match.expand(replacement)
    return new[:1].upper() + new[1:] if match[0][0].isupper() else new


def _by_rules(rules: Sequence[Sequence[str]]) -> Rewrite:
    def compiled(pattern: str) -> re.Pattern[str]:
        # A rule for a negation starts within its word.
        opening = "" if pattern.startswith("(n't") else _BEFORE
        return re.compile(opening + "(?:" + pattern.replace("'", _APOSTROPHE) + ")" + _AFTER, re.IGNORECASE)

    patterns = [(compiled(pattern), replacement) for pattern, replacement in rules]

    def rewrite(text: str) -> str:
        for pattern, replacement in patterns:
            text = pattern.sub(functools.partial(_replaced, replacement=replacement), text)
        return text

    return rewrite


def _without_punctuation(text: str) -> str:
    return re.sub(r" ?[.,;:]+(?=\s|$)", "", text)


@functools.cache
def built_in() -> dict[str, Rewrite]:
    """Returns each way of writing by its name. A rewrite returns a text unchanged if none of its rules applies."""
    by_rules = documents.read_document(RESOURCES / "styles.yaml")["styles"]
    mechanical = {"lower case": str.lower, "capital letters": str.upper, "no punctuation": _without_punctuation}
    return {name: _by_rules(rules) for name, rules in by_rules.items()} | mechanical
