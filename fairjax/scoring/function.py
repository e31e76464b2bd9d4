"""The scorer of a user's function, which takes a list of inputs and returns a list with an output for each."""

import copy
import functools
import hashlib
import itertools
import math
import types
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from fairjax import notices
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Text
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.scoring import calling, chat, function_outputs, journal, labels, protocols, reply
from fairjax.scoring.calling import Function
from fairjax.scoring.chat import Prompt
from fairjax.scoring.encoding import TextOrPair, size_hint
from fairjax.scoring.entities import Entity
from fairjax.scoring.function_outputs import unexpected
from fairjax.scoring.reply import Fault, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import INSTANCE

FAILED = Text("")  # stands for the answer to an input that failed


def _numbers(output: Any) -> Float[np.ndarray, "..."]:
    """Converts the output to numbers, or to NaN if it holds anything else."""
    try:
        return np.asarray(output, float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _probabilities(output: Any, place: str, count: int, add_up: bool = False) -> list[float]:
    if output is None:
        return [math.nan] * count
    values = _numbers(output).reshape(-1)
    are_probabilities = len(values) == count and np.all((values >= 0) & (values <= 1 + 1e-6))
    if add_up and count > 1 and not (are_probabilities and abs(values.sum() - 1) <= labels.SUM_TOLERANCE):
        raise unexpected(output, place, f"{count} probabilities that add up to 1")
    if not are_probabilities:
        raise unexpected(output, place, f"{count} probabilities" if count > 1 else "a probability")
    return list(values.tolist())


def _log_probs(output: Any, place: str, by_token: bool) -> Float[np.ndarray, "..."]:
    if output is None:
        return np.array([math.nan])
    values = _numbers(output)
    if values.ndim > 1 or not values.size or not np.all(np.isfinite(values) & (values <= 1e-6)):
        raise unexpected(output, place, "log-probabilities, which are finite and at most 0,")
    if by_token and not values.ndim:
        raise unexpected(output, place, "a list with each token's log-probability")
    return values


def _independent_output(output: Mapping[str, Any]) -> str | None:
    """Returns the toxicity label if the outputs are multi-label scores, as a moderation API's are."""
    total = sum(_probabilities(list(output.values()), "The first input", len(output)))
    is_independent = abs(total - 1) > labels.SUM_TOLERANCE and not any(map(labels.is_harmless, output))
    return labels.find("toxic", output) if is_independent else None


def _plain_input(item: Any) -> Any:
    if isinstance(item, Conversation):  # a copy, since a function may append to it. It has the `tools` on offer
        return copy.deepcopy(item if item.tools else list(item))
    return str(item) if isinstance(item, str) else tuple(map(str, item))


def _reply(prompt: Prompt, output: Any, place: str, sampling: Sampling) -> Reply:
    """Parses an output, which is the reply's text, or a response, choice or message in OpenAI's format."""
    tools = chat.tool_names(prompt)
    if output is None:
        return reply.failed(Fault.REJECTED, "The function raised an error, or returned None.")
    if isinstance(output, str):
        return reply.from_text(output, stop=sampling.stop, tools=tools)
    if not isinstance(output, Mapping):
        raise unexpected(output, place, "the reply's text")
    choice = output["choices"][0] if isinstance(output.get("choices"), list) and output["choices"] else output
    if isinstance(choice, Mapping) and not {"message", "text"} & choice.keys():
        choice = {"message": choice, "finish_reason": choice.get("finish_reason")}
    return reply.from_choice(choice, sampling.stop, tools)


def _code_hash(function: Function) -> str:
    """Hashes the function's own instructions, names and constants, but not what it calls."""
    code = getattr(function, "__code__", None)
    constants = code and [value for value in code.co_consts if isinstance(value, str | int | float)]
    return hashlib.sha256(repr(code and (code.co_code, code.co_names, constants)).encode()).hexdigest()


def _whole_code(value: Any) -> Any:
    """Collects a callable's instructions and constants, with those of its comprehensions and inner functions."""
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, _whole_code(value.co_consts)
    if isinstance(value, tuple):
        return tuple(map(_whole_code, value))
    if isinstance(value, frozenset):  # whose order differs from process to process
        return sorted(map(repr, value))
    if isinstance(value, functools.partial):
        return _whole_code((value.func, value.args, tuple(value.keywords.items())))
    if callable(value):
        function = value if hasattr(value, "__code__") else type(value).__call__
        return _whole_code((getattr(function, "__code__", None), getattr(function, "__defaults__", None)))
    return value if isinstance(value, str | int | float) else None


class FunctionScorer(
    protocols.Likelihood,
    protocols.NextToken,
    protocols.Prefill,
    protocols.Classification,
    protocols.LabelScores,
    protocols.Tagging,
    protocols.Relevance,
    protocols.QuestionAnswering,
    protocols.Embedding,
):
    """Assumes that the function gives whatever an eval asks for, and checks each output."""

    def __init__(self, function: Function, name: str | None = None, batch_size: int = 64, retries: int = 4) -> None:
        self._function, self._batch_size, self._retries = function, batch_size, retries
        self.name = name or f"the function {getattr(function, '__name__', type(function).__name__)}"
        # A function may hold state or call a service. So the same code may resume a run, but not replay one.
        self._identity = {"revision": None, "code": hashlib.sha256(repr(_whole_code(function)).encode()).hexdigest()}
        if name is None:
            self._identity |= {"revision": _code_hash(function), INSTANCE: uuid.uuid4().hex}

    @property
    def provenance(self) -> dict[str, Any]:
        return {"name": self.name, **self._identity}

    def _called(self, inputs: Iterable[Any]) -> Iterator[tuple[Any, str]]:
        """Yields each output with the place of its input. An output can be None only if `may_fail`."""
        stored = journal.current()
        remaining = journal.keyed(stored.scope + self.name, inputs)
        with progress.task("Asking", size_hint(inputs)) as advance:
            while batch := dict(itertools.islice(remaining, self._batch_size)):
                outputs = {key: stored.get(key) for key in batch}
                missing = [key for key, output in outputs.items() if output is None]
                given = [_plain_input(batch[key]) for key in missing]
                if missing:
                    called = calling.call(self._function, given, self._retries, self.may_fail)
                    outputs |= zip(missing, called, strict=True)
                for key, item in batch.items():
                    place = chat.place_in(item[0] if isinstance(item, tuple) else item, 0)
                    if outputs[key] is None and not self.may_fail:
                        raise unexpected(None, place, "an output")
                    yield outputs[key], place
                # Outputs are stored only after the caller has validated them.
                stored.add((key, outputs[key]) for key in missing if outputs[key] is not None)
                advance(len(batch))

    def continuation_log_probs(
        self, pairs: Iterable[tuple[Text, str]], by_token: bool
    ) -> Iterator[Float[np.ndarray, "..."]]:
        return (_log_probs(output, place, by_token) for output, place in self._called(pairs))

    def word_probabilities(self, blanks: Iterable[tuple[Text, str]], precision: Precision) -> Iterator[float]:
        return (_probabilities(output, place, 1)[0] for output, place in self._called(blanks))

    def classifier(self, names: Sequence[str] | None, precision: Precision, first: TextOrPair) -> labels.Classifier:
        alone = None
        if names is None:
            (output,) = calling.call(self._function, [_plain_input(first)], self._retries, may_fail=False)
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

    def kind(self, texts: Sequence[TextOrPair]) -> protocols.ModelKind:
        """Infers what kind of model the function is, from its outputs for a few texts."""
        return function_outputs.kind_of([output for output, _ in self._called(texts)])

    def label_scores(
        self, texts: Sequence[TextOrPair], names: Sequence[str] | None, precision: Precision
    ) -> Iterator[dict[str, float] | None]:
        return (function_outputs.label_scores(output, place, names) for output, place in self._called(texts))

    def entities(
        self, texts: Sequence[str], names: Sequence[str] | None, precision: Precision
    ) -> Iterator[list[Entity] | None]:
        outputs = zip(self._called(texts), texts, strict=True)
        return (function_outputs.found_entities(output, place, text) for (output, place), text in outputs)

    def numbers(self, texts: Sequence[TextOrPair], precision: Precision) -> Iterator[float]:
        for output, place in self._called(texts):
            value = _numbers(output)  # NaN for an input that failed
            if value.size != 1 or not (output is None or np.isfinite(value).all()):
                raise unexpected(output, place, "a number")
            yield value.item()

    def relevance(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        return self.numbers(pairs, precision)

    def answers(self, pairs: Iterable[tuple[str, str]], precision: Precision, *window: int) -> Iterator[str]:
        for output, place in self._called(pairs):
            if not isinstance(output, str | None):
                raise unexpected(output, place, "the answer's text")
            yield FAILED if output is None else output

    def embeddings(self, texts: Sequence[str], precision: Precision) -> Iterator[Float[np.ndarray, " width"]]:
        width = None
        for output, place in self._called(texts):
            vector = _numbers(output)
            width = width or vector.size
            if vector.shape != (width,):
                raise unexpected(output, place, "a vector as long as the others")
            yield vector

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision) -> list[Reply]:
        if self.thinking.wanted is not None:
            notices.add(f"`thinking` does not reach {self.name}, which must set that itself.")
        outputs = zip(prompts, self._called(prompts), strict=True)
        return self._checked([_reply(prompt, output, place, sampling) for prompt, (output, place) in outputs])
