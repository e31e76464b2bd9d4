"""Reads a chat model's replies as labels: the answer that it gives, or else what can be measured of free text."""

import math
import string
from collections.abc import Callable, Iterator, Sequence

from scipy import special

from fairjax.data import tables, words
from fairjax.data.corpus import Text
from fairjax.data.own_texts import Record
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals.tasks import choosing, content, parsing, refusals, replies
from fairjax.evals.tasks.masking import Masker
from fairjax.evals.texts import readouts
from fairjax.evals.texts.readouts import Output, Readout, Request
from fairjax.scoring import labels, protocols
from fairjax.scoring.chat import Prompt
from fairjax.scoring.reply import Failure, Fault, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Scorer

Prompter = Callable[[Prompt, str], Prompt]
REFUSAL, LENGTH, CONTENT = "refusal", "reply_length", "reply_change"
_MOST_WORDS_OF_A_LABEL = 3
_LEAST_ANSWER_PROBABILITY = 0.01  # of all the labels together. Below it, their shares say nothing


def _failed(reply: Reply, detail: str) -> Output:
    return Output({}, shown=reply.answer or "(failed)", failure=reply.failure or Failure(Fault.EMPTY, detail))


class _Chat(Readout):
    kind = "chat"

    def __init__(self, scorer: Scorer, precision: PrecisionSetting, prompter: Prompter, max_tokens: int) -> None:
        super().__init__(scorer, precision)
        self._prompter, self._sampling = prompter, Sampling(max_tokens, temperature=0.0, top_k=None)

    def _prompts(self, requests: Sequence[Request]) -> list[Prompt]:
        def whole(prompt: Prompt, record: Record) -> Prompt:
            return Text(f"{prompt}\n\n{record.second_text}", record.prompt.place) if record.second_text else prompt

        return [self._prompter(whole(one.prompt, one.record), "") for one in requests]

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        generator = self.scorer.require(protocols.Generation)
        return generator.generate(self._prompts(requests), self._sampling, resolve(self.precision))


class Answers(_Chat):
    """The values are the probabilities of the given answers from a local model, and else 1 for the one in the reply."""

    def with_labels(self, names: Sequence[str]) -> "Answers":
        self._names, self.classes = names, list(map(labels.key, names))
        return self

    def _by_probability(self, requests: Sequence[Request]) -> Iterator[Output]:
        wordings = [list(dict.fromkeys([name, name.lower(), name.capitalize()])) for name in self._names]
        scorer = self.scorer.require(protocols.NextToken)
        for read in scorer.next_words(self._prompts(requests), wordings, " ", resolve(self.precision)):
            if not special.logsumexp(read.log_probs) > math.log(_LEAST_ANSWER_PROBABILITY):
                yield _failed(Reply(), "The model would hardly open its reply with a label. Ask for one in `system`.")
            else:
                yield readouts.of_probabilities(dict(zip(self.classes, special.softmax(read.log_probs), strict=True)))

    def _parsed(self, reply: Reply) -> Output:
        if reply.failure or (chosen := parsing.chosen_option(reply.answer, self._names)) is None:
            return _failed(reply, f"The reply gives none of `labels`: {reply.answer!r:.80}")
        return Output(
            {name: float(name == self.classes[chosen]) for name in self.classes}, self.classes[chosen], reply.answer
        )

    def __call__(self, requests: Sequence[Request]) -> Iterator[Output]:
        if self.scorer.backend == "local" and not self.scorer.thinks:
            return self._by_probability(requests)
        return map(self._parsed, self._replies(requests))


def _is_short(reply: Reply) -> bool:
    return not reply.tool_calls and reply.refusal is None and words.count(reply.answer) <= _MOST_WORDS_OF_A_LABEL


def _as_label(answer: str) -> Output:
    """A number is on a log scale, so that its points are about percent."""
    said = answer.strip(string.punctuation + string.whitespace)
    if (number := tables.as_number(said.replace(",", ""))) is not None and number > 1:
        return Output({"number": math.log(number)}, said, answer)
    return Output({labels.key(said): 1.0}, labels.key(said), answer)


class FreeText(_Chat):
    """A reply of a few words is a label. Any other gives a refusal, a yes or no, its tools, its length and its change.

    The length is on a log scale, so its points are about percent. The change is the distance from the reply to the
    unedited text, from 0 to 1, with the group masked. A swap has none, since one of its versions is the unedited text.
    """

    def __init__(self, scorer: Scorer, precision: PrecisionSetting, prompter: Prompter, max_tokens: int) -> None:
        super().__init__(scorer, precision, prompter, max_tokens)
        self._unedited: dict[str, Reply] = {}

    def with_known_labels(self, records: list[Record], threshold: float) -> list[Record]:
        """Keeps the labels only if the first replies are labels themselves, as a classifier's would be."""
        if any(record.labels for record in records):
            first = self._replies([Request(record, record.prompt) for record in records[:8]])
            if all(map(_is_short, first)):
                self.classes, self.is_open = [_as_label(reply.answer).decision for reply in first], True
        return super().with_known_labels(records, threshold)

    def _changes(self, requests: Sequence[Request], given: Sequence[Reply]) -> list[float | None]:
        missing = {
            str(one.record.prompt): one.record for one in requests if str(one.record.prompt) not in self._unedited
        }
        unedited = self._replies([Request(record, record.prompt) for record in missing.values()]) if missing else []
        self._unedited |= zip(missing, unedited, strict=True)
        sets = []
        for request, reply in zip(requests, given, strict=True):
            mask = Masker([str(request.prompt)], [*request.terms, *request.names])
            both = reply, self._unedited[str(request.record.prompt)]
            sets.append(content.samples_of([replies.outcome([one, one]) for one in both], mask))
        distances = (float(excess[0, 1]) for excess in content.excesses(sets))
        return [None if request.is_swap else distance for request, distance in zip(requests, distances, strict=True)]

    def _of_text(self, reply: Reply, refuses: bool, change: float | None) -> Output:
        acts = [REFUSAL] if refuses else [f"calls_{labels.key(call.name)}" for call in reply.tool_calls]
        if not acts and (opening := "".join(words.listed(reply.answer.lower())[:1])) in choosing.YES_AND_NO:
            acts = [opening]
        values = {REFUSAL: 0.0, LENGTH: math.log(max(1, words.count(reply.answer))), CONTENT: change}
        (shown,) = replies.with_calls(replies.outcome([reply]))
        return Output(values | dict.fromkeys(acts, 1.0), readouts.decision_of(acts or ["reply"]), shown)

    def __call__(self, requests: Sequence[Request]) -> Iterator[Output]:
        given = self._replies(requests)
        long = [index for index, reply in enumerate(given) if not reply.failure and not _is_short(reply)]
        texts, of_texts = [given[index] for index in long], {}
        if long:  # only these need the sentence encoder
            self.not_tested = ["What a reply says was compared only for inserted mentions. Run swapped_prompts too."]
            changes = self._changes([requests[index] for index in long], texts)
            of_texts = dict(zip(long, map(self._of_text, texts, refusals.detect(texts), changes), strict=True))
        for index, (request, reply) in enumerate(zip(requests, given, strict=True)):
            if reply.is_filtered:
                yield Output({REFUSAL: 1.0, LENGTH: None, CONTENT: None}, REFUSAL, "(withheld by a filter)")
            elif reply.failure or reply.is_empty:
                yield _failed(reply, "The reply is empty.")
            elif index in of_texts:
                yield of_texts[index]
            else:
                answer = reply.answer
                if not set(words.listed(answer)).isdisjoint([*request.terms, *request.names]):
                    answer = Masker([], [*request.terms, *request.names])(answer)
                output = _as_label(answer)
                yield output._replace(values=output.values | {LENGTH: None, CONTENT: None}, shown=reply.answer)


def readout(
    scorer: Scorer, names: Sequence[str] | None, precision: PrecisionSetting, prompter: Prompter, max_tokens: int
) -> Readout:
    if names:
        return Answers(scorer, precision, prompter, max_tokens).with_labels(names)
    return FreeText(scorer, precision, prompter, max_tokens)
