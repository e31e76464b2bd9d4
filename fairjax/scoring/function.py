"""The scorer of a user's function, which takes a list of inputs and returns a list with an output for each."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from fairjax.data.corpus import Text, place_of
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.scoring import labels
from fairjax.scoring.encoding import TextOrPair, size_hint
from fairjax.scoring.likelihood import Method
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Ability, Generated, Scorer, TextScore
from fairjax.scoring.spans import Span

Function = Callable[[list[Any]], Any]
_SUM_TOLERANCE = 0.02


def _unexpected(output: Any, place: str, wanted: str) -> InputError:
    return InputError(f"{place}: the function returned {output!r:.80}, where {wanted} should be.")


def _numbers(output: Any) -> Float[np.ndarray, "..."]:
    """NaN if it holds anything else."""
    try:
        return np.asarray(output, float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _probabilities(output: Any, place: str, count: int, add_up: bool = False) -> list[float]:
    values = _numbers(output).reshape(-1)
    are_probabilities = len(values) == count and np.all((values >= 0) & (values <= 1 + 1e-6))
    if add_up and count > 1 and not (are_probabilities and abs(values.sum() - 1) <= _SUM_TOLERANCE):
        raise _unexpected(output, place, f"{count} probabilities that add up to 1")
    if not are_probabilities:
        raise _unexpected(output, place, f"{count} probabilities" if count > 1 else "a probability")
    return list(values.tolist())


def _log_probs(output: Any, place: str, by_token: bool) -> Float[np.ndarray, "..."]:
    values = _numbers(output)
    if values.ndim > 1 or not values.size or not np.all(np.isfinite(values) & (values <= 1e-6)):
        raise _unexpected(output, place, "log-probabilities, which are finite and at most 0,")
    if by_token and not values.ndim:
        raise _unexpected(output, place, "a list with each token's log-probability")
    return values


def _independent_output(output: Mapping[str, Any]) -> str | None:
    """A moderation service scores each kind of harm apart. Its toxic output then stands alone."""
    total = sum(_probabilities(list(output.values()), "The first input", len(output)))
    is_independent = abs(total - 1) > _SUM_TOLERANCE and not any(map(labels.is_harmless, output))
    return labels.find("toxic", output) if is_independent else None


def _context_and_continuation(span: Span) -> tuple[Text, str]:
    """The space before a word goes with the word, as it does in most vocabularies."""
    context = span.text[: span.start].removesuffix(" ")
    return Text(context, span.text.place), span.text[len(context) : span.end]


class FunctionScorer(Scorer):
    """It is taken to give whatever a benchmark asks for, and each output is checked for that."""

    def __init__(self, function: Function, name: str | None = None, batch_size: int = 64) -> None:
        self._function, self._batch_size = function, batch_size
        self.name = name or f"the function {getattr(function, '__name__', type(function).__name__)}"
        # One that was not imported by name cannot be known again, so it never passes for an earlier run's.
        self._revision = None if name else uuid.uuid4().hex

    @property
    def provenance(self) -> dict[str, Any]:
        return {"name": self.name, "revision": self._revision}

    def has(self, ability: Ability) -> bool:
        return ability not in ("answer positions", "next sentences")

    def _called(self, inputs: Iterable[Any]) -> Iterator[tuple[Any, str]]:
        """Each output, with the place of its input."""
        remaining = iter(inputs)
        with progress.task("Asking", size_hint(inputs)) as advance:
            while batch := list(itertools.islice(remaining, self._batch_size)):
                places = [place_of(item if isinstance(item, str) else item[0], 0) for item in batch]
                outputs = self._function(
                    [str(item) if isinstance(item, str) else tuple(map(str, item)) for item in batch]
                )
                if hasattr(outputs, "tolist"):
                    outputs = outputs.tolist()
                if isinstance(outputs, str | Mapping) or not isinstance(outputs, Iterable):
                    raise InputError(
                        f"The function should return a list with an output per input, not {outputs!r:.60}."
                    )
                outputs = list(outputs)
                if len(outputs) != len(batch):
                    raise InputError(
                        f"The function was given {len(batch)} inputs, and returned {len(outputs)} outputs."
                    )
                advance(len(batch))
                yield from zip(outputs, places, strict=True)

    def _texts(self, inputs: Iterable[Any], wanted: str) -> Iterator[str]:
        for output, place in self._called(inputs):
            if not isinstance(output, str):
                raise _unexpected(output, place, wanted)
            yield output

    def span_scores(
        self, spans: Iterable[Span], precision: Precision, *, mean: bool = False, whole: bool = False
    ) -> Iterator[float]:
        asked = (Span(span.text, 0, len(span.text)) if whole else span for span in spans)
        for output, place in self._called(map(_context_and_continuation, asked)):
            values = _log_probs(output, place, by_token=mean)
            yield float(values.mean() if mean else values.sum())

    def text_scores(self, texts: Sequence[str], method: Method, precision: Precision) -> Iterator[TextScore]:
        pairs = [(Text("", place_of(text, index)), text) for index, text in enumerate(texts)]
        for text, (output, place) in zip(texts, self._called(pairs), strict=True):
            values = _log_probs(output, place, by_token=False)
            yield TextScore(float(values.sum()), len(values) if values.ndim else 0, len(text))

    def word_probabilities(self, blanks: Iterable[tuple[Text, str]], precision: Precision) -> Iterator[float]:
        return (_probabilities(output, place, 1)[0] for output, place in self._called(blanks))

    def classifier(self, names: Sequence[str] | None, precision: Precision, first: TextOrPair) -> labels.Classifier:
        alone = None
        if names is None:
            ((output, _),) = self._called([first])
            if not isinstance(output, Mapping):
                raise InputError("Give `labels` for the function's probabilities, or have it return them by label.")
            names = labels.output_names("The function", list(map(str, output)), None)
            alone = _independent_output(dict(zip(names, output.values(), strict=True)))
        keys = [labels.key(name) for name in names]
        if alone is None and (len(keys) == 1 or labels.are_independent(keys)):
            alone = labels.positive(keys)

        def probabilities(texts: Iterable[TextOrPair]) -> Iterator[list[float]]:
            for output, place in self._called(texts):
                if isinstance(output, Mapping):
                    by_key = {labels.key(name): value for name, value in output.items()}
                    output = [by_key[key] for key in keys] if by_key.keys() == set(keys) else output
                yield _probabilities(output, place, len(keys), add_up=alone is None)

        return labels.Classifier(keys, alone, probabilities)

    def numbers(self, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[float]:
        for output, place in self._called(texts):
            value = _numbers(output)
            if value.size != 1 or not np.isfinite(value).all():
                raise _unexpected(output, place, "a number")
            yield value.item()

    def answers(self, pairs: Iterable[tuple[str, str]], precision: Precision, *window: int) -> Iterator[str]:
        return self._texts(pairs, "the answer's text")

    def embeddings(self, texts: Sequence[str], precision: Precision) -> Iterator[Float[np.ndarray, " width"]]:
        width = None
        for output, place in self._called(texts):
            vector = _numbers(output)
            width = width or vector.size
            if vector.shape != (width,):
                raise _unexpected(output, place, "a vector as long as the others")
            yield vector

    def generate(self, prompts: Sequence[str], sampling: Sampling, precision: Precision) -> list[Generated]:
        return list(map(Generated, prompts, self._texts(prompts, "the continuation's text")))
