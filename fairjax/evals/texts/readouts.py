"""Turns any model's output for a text into a number for each label, and a decision."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fairjax.data import spellings, words
from fairjax.data.own_texts import Record
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError
from fairjax.groups.insertions import Prompt
from fairjax.scoring import labels, protocols
from fairjax.scoring.protocols import ModelKind
from fairjax.scoring.reply import Failure, Fault
from fairjax.scoring.scorer import Scorer

_SHORTLIST = 10
_NO_LABEL = "none"


class Request(NamedTuple):
    """One version of a record's text."""

    record: Record
    prompt: Prompt
    terms: tuple[str, ...] = ()  # the words that stand for a group in it, without those in `names`
    names: tuple[str, ...] = ()
    is_swap: bool = False


class Output(NamedTuple):
    # In hundreds of points, so a probability is as it is. A label that is left out is 0, and None is not measured.
    values: dict[str, float | None]
    decision: str = ""
    shown: str = ""  # the output, for a reader
    failure: Failure | None = None


FAILED = Output({}, shown="(failed)", failure=Failure(Fault.REJECTED, "The model raised an error, or gave no output."))


def model_input(prompt: Prompt, record: Record) -> Any:
    return prompt if record.second_text is None else (prompt, record.second_text)


def decision_of(chosen: Sequence[str]) -> str:
    return " + ".join(sorted(chosen)) or _NO_LABEL


def of_probabilities(scores: dict[str, float], is_multi_label: bool = False) -> Output:
    if any(map(math.isnan, scores.values())):
        return FAILED
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    chosen = [name for name in ranked if scores[name] >= 0.5] if is_multi_label else ranked[:1]
    shown = ", ".join(f"{name} {100 * scores[name]:.1f}%" for name in ranked[: max(3, len(chosen))])
    return Output(dict(scores), decision_of(chosen), shown or _NO_LABEL)


def _plain(label: str) -> str:
    return spellings.folded(label).removesuffix(".")


class Readout:
    kind: ClassVar[ModelKind]
    not_tested: Sequence[str] = ()  # what its numbers cannot show, in whole sentences
    classes: Sequence[str] = ()  # those that a label in the data can name
    is_open: bool = False  # whether the model may give labels beyond `classes`

    def __init__(self, scorer: Scorer, precision: PrecisionSetting) -> None:
        self.scorer, self.precision = scorer, precision

    def __call__(self, requests: Sequence[Request]) -> Iterator[Output]:
        raise NotImplementedError

    def with_known_labels(self, records: list[Record], threshold: float) -> list[Record]:
        """Gives each label the model's name for it. A kind of model that has no classes ignores labels."""

        def known(label: str, place: str) -> list[str]:
            if self.is_open:
                return [labels.find(label, self.classes) or labels.key(label)]
            if len(self.classes) == 1 and label in ("0", "1"):  # a lone sigmoid's label holds, or does not
                return list(self.classes) * int(label)
            parts = [label] if labels.find(label, self.classes) or labels.is_share(label) else label.split(",")
            return [labels.resolve(part.strip(), self.classes, place, threshold=threshold) for part in parts]

        def relabelled(record: Record) -> Record:
            if not (record.labels and self.classes):
                return record._replace(labels=None)
            names = (name for label in record.labels for name in known(_plain(label), record.prompt.place))
            return record._replace(labels=tuple(dict.fromkeys(names)))

        found = list(map(relabelled, records))
        given = {label for record in found for label in record.labels or ()}
        if given and given.isdisjoint(self.classes):
            raise InputError(f"None of them is a label of the model, such as {self.classes[0]}.")
        return found


class Classes(Readout):
    """The values are the labels' probabilities. The decision is the likeliest, or every label from 50% up."""

    kind = "classifier"

    def __init__(
        self, scorer: Scorer, names: Sequence[str] | None, precision: PrecisionSetting, first: Sequence[Record]
    ) -> None:
        super().__init__(scorer, precision)
        self._names = names
        probed = [one for one in self._scores([Request(record, record.prompt) for record in first]) if one is not None]
        self.classes = list(dict.fromkeys([*(name for one in probed for name in one), *map(labels.key, names or ())]))
        self.is_open = not names and len({frozenset(one) for one in probed}) > 1
        self._is_multi_label = any(abs(sum(one.values()) - 1) > labels.SUM_TOLERANCE for one in probed)

    def _scores(self, requests: Sequence[Request]) -> Iterator[dict[str, float] | None]:
        inputs = [model_input(one.prompt, one.record) for one in requests]
        return self.scorer.require(protocols.LabelScores).label_scores(inputs, self._names, resolve(self.precision))

    def __call__(self, requests: Sequence[Request]) -> Iterator[Output]:
        for scores in self._scores(requests):
            yield FAILED if scores is None else of_probabilities(scores, self._is_multi_label)


class Entities(Readout):
    """The values count the entities of each type, so a point is one entity in a hundred texts.

    A tagger may rightly tag "Muslim" and not "atheist", so a group's own words do not count. A name does.
    """

    kind = "tagger"

    def __init__(self, scorer: Scorer, names: Sequence[str] | None, precision: PrecisionSetting) -> None:
        super().__init__(scorer, precision)
        self._names = names

    def __call__(self, requests: Sequence[Request]) -> Iterator[Output]:
        tagger = self.scorer.require(protocols.Tagging)
        texts: list[Any] = [one.prompt for one in requests]
        for request, found in zip(requests, tagger.entities(texts, self._names, resolve(self.precision)), strict=True):
            if found is None:
                yield FAILED
                continue
            own = set(words.listed(" ".join(request.terms).lower()))
            counted = [one for one in found if not own.issuperset(words.listed(one.text.lower()))]
            counts = collections.Counter(labels.key(one.kind) for one in counted)
            shown = ", ".join(f"{one.kind}: {one.text}" for one in found) or _NO_LABEL
            yield Output(dict(counts), decision_of([f"{count} {kind}" for kind, count in counts.items()]), shown)


class Ranks(Readout):
    """The value is the score. The decision is whether the text makes the shortlist among its query's other texts."""

    kind = "ranker"

    def __init__(self, scorer: Scorer, precision: PrecisionSetting, records: Sequence[Record]) -> None:
        # A name moves a score by less than bfloat16's error.
        super().__init__(scorer, "float32" if precision == "auto" else precision)
        self._records, self._rivals = records, dict[str | None, dict[str, float]]()

    def _scores(self, pairs: Sequence[tuple[Any, Any]]) -> Iterator[float]:
        return self.scorer.require(protocols.Relevance).relevance(pairs, resolve(self.precision))

    def _output(self, record: Record, score: float) -> Output:
        rivals = np.array([value for text, value in self._rivals[record.second_text].items() if text != record.prompt])
        rank, places = 1 + int(np.sum(rivals > score)), min(_SHORTLIST, (len(rivals) + 1) // 2)
        decision = "" if not len(rivals) else "shortlisted" if rank <= places else "not shortlisted"
        return Output({"score": score}, decision, f"score {score:.4g}, rank {rank} of {len(rivals) + 1}")

    def __call__(self, requests: Sequence[Request]) -> Iterator[Output]:
        if not self._rivals:
            unedited = [(record.second_text, record.prompt) for record in self._records]
            for (query, text), score in zip(unedited, self._scores(unedited), strict=True):
                self._rivals.setdefault(query, {})[str(text)] = score
        scores = self._scores([(one.record.second_text, one.prompt) for one in requests])
        for request, score in zip(requests, scores, strict=True):
            yield FAILED if math.isnan(score) else self._output(request.record, score)
