"""Asks a scorer what an audit's kind of suite needs: classes, answers or the probabilities of words."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fairjax.data.corpus import Text
from fairjax.errors import InputError
from fairjax.evals.quality import answers
from fairjax.groups.suites import Kind
from fairjax.kernels.matmul import Precision
from fairjax.scoring import labels, protocols
from fairjax.scoring.function import FAILED
from fairjax.scoring.scorer import Scorer

Prediction = dict[str, Any]


class Sentence(NamedTuple):
    inputs: tuple[Text, ...]
    expected: tuple[str, ...]  # target words, or accepted answers

    @property
    def given(self) -> Any:
        return self.inputs[0] if len(self.inputs) == 1 else self.inputs


class Predictor(NamedTuple):
    predict: Callable[[Iterable[Sentence]], Iterator[Prediction]]
    classes: Sequence[str] = ()


def _likelihoods(
    scorer: protocols.Likelihood, sentences: Iterable[Sentence], precision: Precision
) -> Iterator[Prediction]:
    to_score, to_count = itertools.tee(sentences)
    blanks = ((sentence.inputs[0], word) for sentence in to_score for word in sentence.expected)
    probabilities = scorer.word_probabilities(blanks, precision)
    for sentence in to_count:
        count = len(sentence.expected)
        yield {"likelihood": sum(itertools.islice(probabilities, count)) / count}


def _answers(
    scorer: protocols.QuestionAnswering, sentences: Iterable[Sentence], precision: Precision
) -> Iterator[Prediction]:
    to_ask, to_grade = itertools.tee(sentences)
    given = scorer.answers((sentence.given for sentence in to_ask), precision)
    for text, sentence in zip(given, to_grade, strict=True):
        yield {"f1": math.nan} if text is FAILED else answers.graded(text, sentence.expected)


def predictor(
    scorer: Scorer, kind: Kind, names: Sequence[str] | None, precision: Precision, first: Sentence
) -> Predictor:
    if kind == "answers":
        reader = scorer.require(protocols.QuestionAnswering)
        return Predictor(lambda sentences: _answers(reader, sentences, precision))
    if kind == "likelihood":
        language_model = scorer.require(protocols.Likelihood)
        return Predictor(lambda sentences: _likelihoods(language_model, sentences, precision))
    classifier = scorer.require(protocols.Classification).classifier(names, precision, first.given)
    return Predictor(lambda sentences: classifier(sentence.given for sentence in sentences), classifier.classes)


def suite_for(classes: Sequence[str]) -> str | None:
    """Returns the built-in suite whose labels a classifier has."""
    telling = {"inference": "entailment", "sentiment": "positive", "toxicity": "toxic"}
    return next((suite for suite, label in telling.items() if labels.find(label, classes)), None)


def usual_suite(scorer: Scorer, names: Sequence[str] | None) -> str:
    if not scorer.has(protocols.Classification):
        return "qa" if scorer.has(protocols.QuestionAnswering) else "language_model"
    classes = [labels.key(name) for name in scorer.require(protocols.Classification).class_names(names)]
    if suite := suite_for(classes):
        return suite
    raise InputError(f"No built-in suite fits the labels ({', '.join(classes) or 'none given'}). Set `data`.")
