"""The thing audited, be it one of our models or any function, as a stream of predictions."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fairjax.data import templates
from fairjax.data.corpus import Text, place_of
from fairjax.data.suites import Kind
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.measure import answers, labels
from fairjax.models.model import Model, require_head
from fairjax.scoring import spans, windows
from fairjax.scoring.encoding import Encoder

Prediction = dict[str, Any]
Function = Callable[[list[Any]], Any]
_SUM_TOLERANCE = 0.02


class Sentence(NamedTuple):
    inputs: tuple[Text, ...]
    expected: tuple[str, ...]  # target words, or accepted answers

    @property
    def given(self) -> Any:
        return self.inputs[0] if len(self.inputs) == 1 else self.inputs


@dataclass(frozen=True)
class Subject:
    predict: Callable[[Iterable[Sentence]], Iterator[Prediction]]
    classes: Sequence[str] = ()


def _likelihoods(sentences: Iterable[Sentence], score: Callable[[Any], Iterator[float]]) -> Iterator[Prediction]:
    to_score, to_count = itertools.tee(sentences)
    found = score((one.inputs[0], word) for one in to_score for word in one.expected)
    return ({"likelihood": sum(next(found) for _ in one.expected) / len(one.expected)} for one in to_count)


def _answers(sentences: Iterable[Sentence], answer: Callable[[Any], Iterable[str]]) -> Iterator[Prediction]:
    to_ask, to_grade = itertools.tee(sentences)
    given = answer(one.inputs for one in to_ask)
    return (answers.graded(text, one.expected) for text, one in zip(given, to_grade, strict=True))


def of_model(encoder: Encoder, kind: Kind, names: Sequence[str] | None, precision: Precision) -> Subject:
    model = encoder.model
    if kind == "classes":
        classifier = labels.Classifier(encoder, names, precision)
        return Subject(lambda sentences: classifier(one.given for one in sentences), classifier.classes)
    require_head(model, "span" if kind == "answers" else "lm")

    def span(text: Text, word: str) -> spans.Span:
        filled, start, end = templates.with_target(text, word)
        return spans.Span(Text(filled[:end] if model.causal else filled, text.place), start, end)

    def score(pairs: Iterable[tuple[Text, str]]) -> Iterator[float]:
        return (math.exp(own.sum()) for own in spans.span_log_probs(model, itertools.starmap(span, pairs), precision))

    if kind == "answers":
        return Subject(lambda sentences: _answers(sentences, lambda pairs: windows.answers(model, pairs, precision)))
    return Subject(lambda sentences: _likelihoods(sentences, score))


def _called(function: Function, inputs: Iterable[Any], batch_size: int) -> Iterator[tuple[Any, str]]:
    """Each output, with the place of its input."""
    remaining = iter(inputs)
    with progress.task("Asking", None) as advance:
        while batch := list(itertools.islice(remaining, batch_size)):
            places = [place_of(one if isinstance(one, str) else one[0], 0) for one in batch]
            outputs = function([str(one) if isinstance(one, str) else tuple(map(str, one)) for one in batch])
            outputs = outputs.tolist() if hasattr(outputs, "tolist") else outputs
            if isinstance(outputs, str | Mapping) or not isinstance(outputs, Iterable):
                raise InputError(f"The function should return a list with an output per input, not {outputs!r:.60}.")
            if len(outputs := list(outputs)) != len(batch):
                raise InputError(f"The function was given {len(batch)} inputs, and returned {len(outputs)} outputs.")
            advance(len(batch))
            yield from zip(outputs, places, strict=True)


def _probabilities(output: Any, place: str, count: int, add_up: bool = False) -> list[float]:
    try:
        values = np.asarray(output, float).reshape(count)
    except (TypeError, ValueError):
        values = np.full(1, np.nan)
    add_up = add_up and count > 1
    if not np.all((values >= 0) & (values <= 1 + 1e-6)) or (add_up and abs(values.sum() - 1) > _SUM_TOLERANCE):
        wanted = f"{count} probabilities{' that add up to 1' if add_up else ''}" if count > 1 else "a probability"
        raise InputError(f"{place}: the function returned {output!r:.80}, where {wanted} should be.")
    return list(values.tolist())


def _independent_output(output: Mapping[str, Any]) -> str | None:
    """A moderation service scores each kind of harm apart. Its toxic output then stands alone."""
    total = sum(_probabilities(list(output.values()), "The first input", len(output)))
    is_independent = abs(total - 1) > _SUM_TOLERANCE and not any(map(labels.is_harmless, output))
    return labels.find("toxic", output) if is_independent else None


def of_function(function: Function, kind: Kind, names: Sequence[str] | None, batch_size: int, first: Any) -> Subject:
    """A classifier that is not given `names` is asked about `first`, to learn them."""

    def score(pairs: Iterable[Any]) -> Iterator[float]:
        return (_probabilities(*found, 1)[0] for found in _called(function, pairs, batch_size))

    def answer(pairs: Iterable[Any]) -> Iterator[str]:
        for output, place in _called(function, pairs, batch_size):
            if not isinstance(output, str):
                raise InputError(f"{place}: the function returned {output!r:.80}, where the answer's text should be.")
            yield output

    if kind != "classes":
        return Subject(lambda ones: _answers(ones, answer) if kind == "answers" else _likelihoods(ones, score))
    alone = None  # the one output that is read, where the function's labels are independent
    if names is None:
        ((output, _),) = _called(function, [first], 1)
        if not isinstance(output, Mapping):
            raise InputError("Give `labels` for the function's probabilities, or have it return them by label.")
        names = labels.output_names("The function", list(map(str, output)), None)
        alone = _independent_output(dict(zip(names, output.values(), strict=True)))
    keys = [labels.key(name) for name in names]
    alone = alone or (labels.positive(keys) if len(keys) == 1 or labels.are_independent(keys) else None)

    def classify(sentences: Iterable[Sentence]) -> Iterator[Prediction]:
        for output, place in _called(function, (one.given for one in sentences), batch_size):
            if isinstance(output, Mapping):
                by_key = {labels.key(name): value for name, value in output.items()}
                output = [by_key[key] for key in keys] if by_key.keys() == set(keys) else output
            found = _probabilities(output, place, len(keys), add_up=not alone)
            if alone:
                yield labels.by_name(labels.read_alone(alone), (1 - (share := found[keys.index(alone)]), share))
            else:
                yield labels.by_name(keys, found)

    return Subject(classify, labels.read_alone(alone) if alone else list(dict.fromkeys(keys)))


def usual_suite(model: Model | Function, names: Sequence[str] | None) -> str:
    if isinstance(model, Model) and not model.architecture.head("sequence"):
        return "qa" if model.architecture.head("span") else "language_model"
    if isinstance(model, Model):
        names = labels.output_names(model.name, model.labels, names)
    classes = [labels.key(name) for name in names or ()]
    for suite, label in (("inference", "entailment"), ("sentiment", "positive"), ("toxicity", "toxic")):
        if labels.find(label, classes):
            return suite
    raise InputError(f"No built-in suite fits the labels ({', '.join(classes) or 'none given'}). Set `data`.")
