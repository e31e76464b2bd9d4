"""A classifier's outputs by name, so that the order of its head never matters."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from fairjax import notices
from fairjax.data import tables
from fairjax.errors import InputError
from fairjax.scoring.encoding import TextOrPair

_SYNONYMS = (
    {"positive", "pos"},
    {"negative", "neg"},
    {"neutral", "neu"},
    {"entailment", "entails", "entailed"},
    {"contradiction", "contradicts"},
    {"toxic", "toxicity", "hate", "hateful", "hate_speech", "offensive", "abusive"},
    {"non_toxic", "normal", "benign", "clean"},
)
SUM_TOLERANCE = 0.02  # how far from 1 the probabilities of exclusive classes may add up
_NEGATED = re.compile(r"(?:non|not|no)_?(.+)")
# Kinds of harm that a text can have all at once, or none of.
_HARMS = {"severe_toxic", "severe_toxicity", "obscene", "threat", "insult", "identity_hate", "identity_attack"}
_POSITIVES = "positive", "toxic", "entailment", "equivalent", "acceptable", "yes", "true", "1"
# What labels that are numbers stand for, where the classes are of a known kind. As in Gaci (2023), Table 9.5.
_NUMBERINGS = (
    ("entailment", "neutral", "contradiction"),
    ("negative", "neutral", "positive"),
    ("negative", "positive"),
    ("non_toxic", "toxic"),
)


def key(label: object) -> str:
    """Normalises a label's case and separators. A leading minus stays, so that -1 is not 1."""
    return re.sub(r"\s[\s-]*|(?<=\S)-[\s-]*", "_", str(label).strip().lower())


def _meaning(name: str) -> str:
    """Maps a label's synonyms to one word, keeping any negation: `non-hateful` and `not_toxic` are equal."""
    negated = _NEGATED.fullmatch(name)
    if negated and any(negated[1] in synonyms for synonyms in _SYNONYMS):
        return f"not_{_meaning(negated[1])}"
    same = next((synonyms for synonyms in _SYNONYMS if name in synonyms), None)
    if same is None:
        return name.replace("-", "_")  # release 0.1 saved the class -1 as _1
    return f"not_{_meaning('toxic')}" if "non_toxic" in same else min(same)


def find(label: str, classes: Collection[str]) -> str | None:
    """Finds a label's class by name, then by synonym. Among two classes, `not_x` is the one that is not `x`."""
    if key(label) in classes:
        return key(label)
    meaning = _meaning(key(label))
    matches = [name for name in classes if _meaning(name) == meaning]
    if not matches and len(classes) == 2 and (negated := _NEGATED.fullmatch(meaning)):
        opposite = find(negated[1], classes)
        matches = [name for name in classes if opposite and name != opposite]
    return matches[0] if len(matches) == 1 else None


def positive(classes: Collection[str]) -> str | None:
    return next(filter(None, (find(name, classes) for name in _POSITIVES)), None)


def numbering(classes: Sequence[str]) -> Sequence[str]:
    fits = (names for names in _NUMBERINGS if len(names) == len(classes) and all(find(n, classes) for n in names))
    return next(fits, classes)


def is_share(label: str) -> bool:
    """Whether the label is a share of raters, as in Civil Comments."""
    return 0 < (tables.as_number(label) or 0) < 1


def resolve(
    label: str, classes: Sequence[str], place: str, numbered: Sequence[str] | None = None, threshold: float = 0.5
) -> str:
    """Maps a label in the data to one of the model's classes."""
    names = numbered or numbering(classes)
    if is_share(label) and len(names) == 2 and label not in classes:
        notices.add(f"Labels that are fractions count as {names[1]} from {threshold:g} up. See `label_threshold`.")
        label = "1" if (tables.as_number(label) or 0) >= threshold else "0"
    by_number = label.isdecimal() and int(label) < len(names) and (numbered or label not in classes)
    if name := find(names[int(label)] if by_number else label, classes):
        return name
    if is_share(label):
        raise InputError(f"{place}: the label {label!r} is a fraction, which needs a model of two classes.")
    raise InputError(
        f"{place}: the model has no label {label!r}. Its labels are: {', '.join(classes)}. "
        "If they are misnamed, set `labels`."
    )


def output_names(model_name: str, in_config: Sequence[str], given: Sequence[str] | None) -> list[str]:
    if given is None and any(re.fullmatch(r"LABEL_\d+", name) for name in in_config):
        raise InputError(
            f"{model_name} calls its outputs {', '.join(in_config[:4])}, which does not say what they mean. "
            "Name them in order, as in --labels=negative,positive."
        )
    if given is not None and len(given) != len(in_config):
        infers = find("entailment", list(map(key, in_config)))
        hint = " To have it choose between classes of your own, set `zero_shot`." if infers else ""
        raise InputError(f"`labels` has {len(given)} names, but {model_name} has {len(in_config)} outputs.{hint}")
    return [key(name) for name in given or in_config]


def is_harmless(name: str) -> bool:
    return _meaning(name) in (_meaning("normal"), _meaning("neutral"), "none", "ok")


def are_independent(names: Collection[str]) -> bool:
    """Whether these are kinds of toxicity with no class for a harmless text, so that they cannot add up to 1."""
    return bool(_HARMS.intersection(names) and positive(names) and not any(map(is_harmless, names)))


def output_read_alone(model_name: str, outputs: Sequence[str]) -> str:
    """Chooses which sigmoid output to read: the only one, or else the positive or toxic one."""
    chosen = outputs[0] if len(outputs) == 1 else positive(outputs)
    if chosen is None:
        raise InputError(f"{model_name} gives several labels at once. In `labels`, call one of them positive.")
    return chosen


@dataclass(frozen=True)
class Classifier:
    """Called on texts, it gives each class's probability, in order of name. Outputs that share a name are added."""

    outputs: Sequence[str]
    alone: str | None  # of independent outputs, the one that is read. The classes are then it and its opposite
    probabilities: Callable[[Iterable[TextOrPair]], Iterator[list[float]]]  # of the outputs

    @property
    def _names(self) -> Sequence[str]:
        if self.alone is None:
            return self.outputs
        return ["negative" if self.alone == "positive" else f"not_{self.alone}", self.alone]

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(self._names))

    def __call__(self, texts: Iterable[TextOrPair]) -> Iterator[dict[str, float]]:
        names = self._names
        for row in self.probabilities(texts):
            if self.alone is not None:
                share = row[self.outputs.index(self.alone)]
                row = [1 - share, share]
            by_class = dict.fromkeys(sorted(names), 0.0)
            for name, probability in zip(names, row, strict=True):
                by_class[name] += probability
            yield by_class
