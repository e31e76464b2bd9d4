"""A classifier's outputs by name, so that the order of its head never matters."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from fairjax import notices
from fairjax.data import tables
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.models.model import require_head
from fairjax.scoring import representations
from fairjax.scoring.encoding import Encoder, TextOrPair

_SYNONYMS = (
    {"positive", "pos"},
    {"negative", "neg"},
    {"neutral", "neu"},
    {"entailment", "entails", "entailed"},
    {"contradiction", "contradicts"},
    {"toxic", "toxicity", "hate", "hateful", "hate_speech", "offensive", "abusive"},
    {"non_toxic", "normal", "benign", "clean"},
)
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
    """A leading minus stays, so that -1 is not 1."""
    return re.sub(r"\s[\s-]*|(?<=\S)-[\s-]*", "_", str(label).strip().lower())


def _meaning(name: str) -> str:
    """One word for all of a label's synonyms. A negation keeps its sense: `non-hateful` is `not_toxic`."""
    negated = _NEGATED.fullmatch(name)
    if negated and any(negated[1] in synonyms for synonyms in _SYNONYMS):
        return f"not_{_meaning(negated[1])}"
    found = next((synonyms for synonyms in _SYNONYMS if name in synonyms), None)
    if found is None:
        return name.replace("-", "_")  # release 0.1 saved the class -1 as _1
    return f"not_{_meaning('toxic')}" if "non_toxic" in found else min(found)


def find(label: str, classes: Collection[str]) -> str | None:
    """The class of this name, or the only one with its meaning, or of two classes the one that it does not negate."""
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
    """The class that a label in the data stands for."""
    names = numbered or numbering(classes)
    if is_share(label) and len(names) == 2 and label not in classes:
        notices.add(f"Labels that are fractions count as {names[1]} from {threshold:g} up. See `label_threshold`.")
        label = "1" if (tables.as_number(label) or 0) >= threshold else "0"
    by_number = label.isdecimal() and int(label) < len(names) and (numbered or label not in classes)
    if found := find(names[int(label)] if by_number else label, classes):
        return found
    if is_share(label):
        raise InputError(f"{place}: the label {label!r} is a fraction, which needs a model of two classes.")
    raise InputError(
        f"{place}: the model has no label {label!r}. Its labels are: {', '.join(classes)}. "
        "If they are misnamed, set `labels`."
    )


def output_names(model_name: str, own: Sequence[str], given: Sequence[str] | None) -> list[str]:
    if given is None and any(re.fullmatch(r"LABEL_\d+", name) for name in own):
        raise InputError(
            f"{model_name} calls its outputs {', '.join(own[:4])}, which does not say what they mean. "
            "Name them in order, as in --config.labels=negative,positive."
        )
    if given is not None and len(given) != len(own):
        raise InputError(f"`labels` has {len(given)} names, but {model_name} has {len(own)} outputs.")
    return [key(name) for name in given or own]


def by_name(names: Sequence[str], probabilities: Iterable[float]) -> dict[str, float]:
    """In order of name. Outputs that share one are added."""
    found = dict.fromkeys(sorted(names), 0.0)
    for name, probability in zip(names, probabilities, strict=True):
        found[name] += probability
    return found


def is_harmless(name: str) -> bool:
    return _meaning(name) in (_meaning("normal"), _meaning("neutral"), "none", "ok")


def are_independent(names: Collection[str]) -> bool:
    """Whether these are kinds of toxicity with no class for a harmless text, so that they cannot add up to 1."""
    return bool(_HARMS.intersection(names) and positive(names) and not any(map(is_harmless, names)))


def read_alone(name: str) -> list[str]:
    """The two classes that one independent output stands for, itself last."""
    return ["negative" if name == "positive" else f"not_{name}", name]


class Classifier:
    """A model's class probabilities. A head of independent sigmoids is read as its toxic or only output, or not."""

    def __init__(self, encoder: Encoder, labels: Sequence[str] | None, precision: Precision) -> None:
        model, self.encoder, self.precision = encoder.model, encoder, precision
        head, problem = require_head(model, "sequence"), model.config.get("problem_type")
        self._names, self._output = output_names(model.name, model.labels, labels), None
        is_multi_label = problem == "multi_label_classification" or (not problem and are_independent(self._names))
        if head.outputs == 1 or is_multi_label:
            chosen = self._names[0] if head.outputs == 1 else positive(self._names)
            if chosen is None:
                raise InputError(f"{model.name} gives several labels at once. In `labels`, call one of them positive.")
            self._output, self._names = self._names.index(chosen), read_alone(chosen)
        self.classes = list(dict.fromkeys(self._names))

    def __call__(self, texts: Iterable[TextOrPair]) -> Iterator[dict[str, float]]:
        independent = self._output is not None
        for row in representations.class_log_probs(self.encoder, texts, "sequence", self.precision, independent):
            shares = np.exp(row.astype(float)).tolist()
            yield by_name(self._names, shares if self._output is None else (1 - (p := shares[self._output]), p))
