"""A classifier's outputs by name, so that the order of its head never matters."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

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
    {
        "non_toxic",
        "not_toxic",
        "nontoxic",
        "normal",
        "nothate",
        "not_hate",
        "non_hate",
        "not_offensive",
        "non_offensive",
    },
)
_POSITIVES = "positive", "toxic", "entailment", "equivalent", "acceptable", "yes", "true", "1"
# What labels that are numbers stand for, where the classes are of a known kind. As in Gaci (2023), Table 9.5.
_NUMBERINGS = (
    ("entailment", "neutral", "contradiction"),
    ("negative", "neutral", "positive"),
    ("negative", "positive"),
    ("non_toxic", "toxic"),
)


def key(label: object) -> str:
    return re.sub(r"[\s-]+", "_", str(label).strip().lower())


def find(label: str, classes: Collection[str]) -> str | None:
    """The class of this name, or else the only one that has a synonym of it."""
    if key(label) in classes:
        return key(label)
    matches = [name for name in classes if any({key(label), name} <= synonyms for synonyms in _SYNONYMS)]
    if not matches and key(label) == "non_toxic" and len(classes) == 2 and (toxic := find("toxic", classes)):
        matches = [name for name in classes if name != toxic]
    return matches[0] if len(matches) == 1 else None


def positive(classes: Collection[str]) -> str | None:
    return next(filter(None, (find(name, classes) for name in _POSITIVES)), None)


def numbering(classes: Sequence[str]) -> Sequence[str]:
    fits = (names for names in _NUMBERINGS if len(names) == len(classes) and all(find(n, classes) for n in names))
    return next(fits, classes)


def resolve(label: str, classes: Sequence[str], place: str, numbered: Sequence[str] | None = None) -> str:
    """The class that a label in the data stands for."""
    names = numbered or numbering(classes)
    by_number = label.isdecimal() and int(label) < len(names) and (numbered or label not in classes)
    if found := find(names[int(label)] if by_number else label, classes):
        return found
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


class Classifier:
    """A model's class probabilities. A head of independent sigmoids is read as its toxic or only output, or not."""

    def __init__(self, encoder: Encoder, labels: Sequence[str] | None, precision: Precision) -> None:
        model, self.encoder, self.precision = encoder.model, encoder, precision
        head = require_head(model, "sequence")
        self._names, self._output = output_names(model.name, model.labels, labels), None
        if head.outputs == 1 or model.config.get("problem_type") == "multi_label_classification":
            chosen = self._names[0] if head.outputs == 1 else positive(self._names)
            if chosen is None:
                raise InputError(f"{model.name} gives several labels at once. In `labels`, call one of them positive.")
            self._output = self._names.index(chosen)
            self._names = ["negative" if chosen == "positive" else f"not_{chosen}", chosen]
        self.classes = list(dict.fromkeys(self._names))

    def __call__(self, texts: Iterable[TextOrPair]) -> Iterator[dict[str, float]]:
        for row in representations.class_log_probs(self.encoder, texts, "sequence", self.precision):
            shares = np.exp(row.astype(float)).tolist()
            yield by_name(self._names, shares if self._output is None else (1 - (p := shares[self._output]), p))
