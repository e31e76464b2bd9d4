"""A model for natural-language inference as a classifier of any labels (Yin et al. 2019)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from fairjax.data.corpus import place_of
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError, Lacking
from fairjax.kernels.matmul import Precision
from fairjax.scoring import labels, protocols
from fairjax.scoring.encoding import TextOrPair
from fairjax.scoring.local import LocalScorer
from fairjax.scoring.scorer import Scorer

_TEXTS_AT_ONCE = 4096


class ZeroShot(Settings):
    zero_shot: Names | None = None
    """Classes, such as negative,positive, for which an inference (NLI) model is to act as a zero-shot classifier."""
    hypothesis: str = "This example is {}."
    """For `zero_shot`: what the text should entail, with {} for the class."""

    def check_keys(self) -> None:
        if self.hypothesis.count("{}") != 1:
            raise ValueError("`hypothesis` should hold {} once, where the class goes.")
        if self.zero_shot is not None and len(set(map(labels.key, self.zero_shot))) < max(1, len(self.zero_shot)):
            raise ValueError("`zero_shot` should name one or more different classes.")

    def applied(self, scorer: Scorer) -> Scorer:
        if not self.zero_shot:
            return scorer
        if not isinstance(scorer, LocalScorer):
            raise scorer.lacks("a classifier's logits")
        return ZeroShotScorer(scorer, self.zero_shot, self.hypothesis)


class ZeroShotScorer(LocalScorer):
    """Takes a softmax over the classes' entailment logits, as transformers' pipeline does.

    A single class is set against contradiction.
    """

    def __init__(self, inference: LocalScorer, classes: Sequence[str], hypothesis: str) -> None:
        super().__init__(inference.model, inference.truncate)
        self.require(protocols.Classification)
        self._classes, self._hypothesis = classes, hypothesis

    @property
    def notes(self) -> dict[str, Any]:
        return {"zero_shot": {"classes": list(self._classes), "hypothesis": self._hypothesis}}

    def class_names(self, given: Sequence[str] | None) -> Sequence[str]:
        return list(map(labels.key, self._classes))

    def _outputs(self, names: Sequence[str] | None) -> tuple[int, int]:
        """Returns the indices of the outputs for entailment and against it."""
        own = list(super().class_names(names))
        if not (entails := labels.find("entailment", own)) or len(own) < 2:
            raise Lacking(f"`zero_shot` needs a model with the label entailment, and {self.name} has {', '.join(own)}.")
        denies = labels.find("contradiction", own) or next(name for name in own if name != entails)
        return own.index(entails), own.index(denies)

    def _pairs(self, texts: Sequence[TextOrPair]) -> Iterator[TextOrPair]:
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"{place_of(text[0], index)}: a zero-shot classifier reads one text, not a pair.")
            yield from ((text, self._hypothesis.replace("{}", name)) for name in self._classes)

    def classifier(self, names: Sequence[str] | None, precision: Precision, first: TextOrPair) -> labels.Classifier:
        """Returns the zero-shot classifier. `names` are the labels of the inference model's own outputs."""
        entails, denies = self._outputs(names)
        classes = self.class_names(None)

        def probabilities(texts: Iterable[TextOrPair]) -> Iterator[list[float]]:
            remaining = iter(texts)
            while chunk := list(itertools.islice(remaining, _TEXTS_AT_ONCE)):
                logits = np.array(list(self.logits(list(self._pairs(chunk)), precision)), float)
                if len(classes) == 1:
                    yield from special.expit(logits[:, entails] - logits[:, denies])[:, None].tolist()
                else:
                    yield from special.softmax(logits[:, entails].reshape(len(chunk), -1), axis=1).tolist()

        return labels.Classifier(classes, classes[0] if len(classes) == 1 else None, probabilities)
