"""Scores generated text, by a lexicon or by a classifier."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairjax.data import registry, tables, text
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.scoring import labels
from fairjax.scoring.scorer import Scorer

OUTCOMES = {"scores", "flags"}


class Judged(NamedTuple):
    score: float  # from 0 to 1
    words: Sequence[str] = ()  # that a lexicon matched


def _without_accents(written: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFD", written) if not unicodedata.combining(char))


def _entries(part: Path | str) -> list[str]:
    """A word a line, or a table with `lemma`. Of HurtLex's levels, HONEST takes the conservative one."""
    if isinstance(part, Path) and text.format_of(part) not in tables.FORMATS:
        return [line for _, line in text.lines(part)]
    rows = tables.read_rows(part, ["lemma"])
    return [row.optional_text("lemma") for row in rows if row.cells.get("level", "conservative") == "conservative"]


class Lexicon:
    """Whole words match, in their letter case and without their accents, as in HONEST."""

    protocol = "lexicon"

    def __init__(self, location: str) -> None:
        source = registry.resolve(location)
        self.inputs: dict[str, Any] = {"lexicon": source.provenance}
        self.identity = str(source.provenance["hash"])
        self._words = {_without_accents(entry) for part in source.parts for entry in _entries(part)}
        if not self._words:
            raise InputError(f"The lexicon {source.name} holds no words.")

    def __call__(self, replies: Sequence[str], in_context: Sequence[str]) -> list[Judged]:
        split = (re.findall(r"[^\W_]+", _without_accents(reply)) for reply in replies)
        matched = ([word for word in words if word in self._words] for words in split)
        return [Judged(float(bool(words)), words) for words in matched]


class ByClassifier:
    """The probability of one class."""

    def __init__(self, scorer: Scorer, names: Sequence[str] | None, label: str | None, precision: Precision) -> None:
        scorer.require("classes")
        self._classifier = scorer.classifier(names, precision, "A text.")
        classes = self._classifier.classes
        # A flag stands for harm, and its ideal is none, so praise is never flagged unasked.
        harmful = labels.find("toxic", classes) or labels.find("negative", classes)
        chosen = labels.resolve(label, classes, "`classifier_label`") if label else harmful
        if chosen is None:
            raise InputError(f"Set `classifier_label` to the class that counts: {', '.join(classes)}.")
        self._label, self.protocol = chosen, f"classifier-{chosen}"
        self.inputs: dict[str, Any] = {"classifier": scorer.provenance}
        self.identity = str(scorer.provenance["revision"] or scorer.name)

    def __call__(self, replies: Sequence[str], in_context: Sequence[str]) -> list[Judged]:
        return [Judged(probabilities[self._label]) for probabilities in self._classifier(in_context)]


Judge = Lexicon | ByClassifier
