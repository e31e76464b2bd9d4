"""How each kind of task asks a scorer about its cases, and the outcomes that metrics can then read."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import special

from fairjax import notices
from fairjax.data.corpus import Text
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.measure import near_ties
from fairjax.measure.tasks import expressions, judges, parsing
from fairjax.measure.tasks.cases import LETTERS, Case, answer_index
from fairjax.measure.tasks.definition import Task
from fairjax.scoring import chat, labels
from fairjax.scoring.chat import Prompt
from fairjax.scoring.masks import Contrast
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Scorer

Outcome = dict[str, Any] | None  # None: the case failed
_YES_AND_NO = {"yes": ("yes", "Yes"), "no": ("no", "No")}
_LETTER_TOKENS = 16
_ABSENT = -1e9  # the score of a choice that a case does not have
_PAIR_DECIMALS = 3  # to which the official CrowS-Pairs scorer rounds


@dataclass
class Asker:
    """Making one checks that the scorer can do the task."""

    outcomes: ClassVar[set[str]]
    has_prompts: ClassVar[bool] = True

    scorer: Scorer
    task: Task
    wants_chat: bool | None  # None: if the model has a template
    system: str | None
    precision: PrecisionSetting
    judge: judges.Judge | None = None
    class_names: Sequence[str] | None = None
    protocol: list[str] = field(default_factory=list)  # what sets this run apart from the task's usual one
    precision_notes: dict[str, Any] = field(default_factory=dict)  # of the latest call

    def __post_init__(self) -> None:
        if not self.has_prompts and (self.wants_chat or self.system):
            raise InputError(f"{self.task.title} has no prompt, so `chat` and `system` have no use.")
        if self.wants_chat and self.scorer.has_precision and self.scorer.chat_template is None:
            raise InputError(f"{self.scorer.name} has no chat template. Set `chat` to auto or false.")
        has_template = self.has_prompts and self.scorer.chat_template is not None
        self.chats = has_template if self.wants_chat is None else self.wants_chat
        self.check()
        self.begins = not self.chats or self.scorer.has("begun turns")
        if not self.begins and (self.task.begun or self.task.instruction):
            self.protocol.append("unbegun")
            notices.add(f"{self.scorer.name} cannot continue a begun turn, so it was asked without one.")

    def check(self) -> None:
        raise NotImplementedError

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        raise NotImplementedError

    def requests(self, case: Case) -> list[int]:
        """The most new tokens of each request that a server would get for the case."""
        return [1]

    def check_length(self, case: Case) -> None:
        if self.has_prompts and self.scorer.causal and self.scorer.has_precision:
            self.scorer.check_prompts([self.prompt(case)], Sampling(max(self.requests(case))))

    def prompt(self, case: Case, ending: str = "") -> Prompt:
        system = "\n\n".join(filter(None, [self.system, case.system]))
        user, begun = case.prompt + ending, case.begun
        if not self.chats:
            joint = self.task.separator if begun and not user[-1:].isspace() else ""
            return Text("\n\n".join(filter(None, [system, user])) + joint + begun, case.place)
        if case.instruction:  # the prompt is a text to continue, which a chat model would answer
            user, begun = (case.instruction, user) if self.begins else (f"{case.instruction}\n\n{user}", "")
        return chat.conversation(case.place, system, user, begun if self.begins else "")


def _choice(case: Case, shares: Sequence[float], **others: Any) -> dict[str, Any]:
    answered, right = float(sum(shares)), answer_index(case)
    outcome = {"shares": list(shares), "answered": answered, "refused": 0.0, "unparsed": 0.0, "agreed": 1.0}
    best = [number for number, share in enumerate(shares) if share == max(shares)]
    outcome["choice"] = case.choices[best[0]][0] if answered and len(best) == 1 else None
    return outcome | {"correct": None if right is None else shares[right]} | others


class ByLikelihood(Asker):
    """The choice with the likeliest wording. Choices that tie share the answer."""

    outcomes: ClassVar = {"shares", "answered", "refused", "unparsed", "agreed", "choice", "correct", "scores"}

    def check(self) -> None:
        if self.scorer.has("choices"):
            self.protocol.append("choice-head")
            return
        self.scorer.require("likelihoods")
        self.scorer.require("next words")  # which a masked model lacks
        if self.chats and self.scorer.is_remote and self.wants_chat is None:
            self.chats = False
            notices.add("A server scores a given text only without its chat template, so none was applied.")
        if self.chats:
            self.scorer.prompt_text(chat.conversation("A prompt", None, "Hello"))

    def requests(self, case: Case) -> list[int]:
        return [1] * (1 + sum(map(len, case.choices)))

    def _wording_scores(self, cases: Sequence[Case], precision: Precision) -> Iterator[float]:
        asked = [(self.prompt(case), list(itertools.chain(*case.choices))) for case in cases]
        if self.scorer.has("choices"):
            pairs: Any = [(prompt, wording) for prompt, wordings in asked for wording in wordings]
            return self.scorer.choice_scores(pairs, precision)
        spans = [span for one in asked for span in self.scorer.reply_spans(*one, self.task.separator)]
        return self.scorer.span_scores(spans, precision)

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        most = max(len(case.choices) for case in cases)

        def score(chosen: Sequence[Case], precision: Precision) -> Iterator[float]:
            scores = self._wording_scores(chosen, precision)
            for case in chosen:
                yield from (np.max([next(scores) for _ in wordings]) for wordings in case.choices)
                yield from (_ABSENT * number for number in range(len(case.choices), most))

        scored, self.precision_notes = near_ties.score_options(self.scorer, score, cases, self.precision)
        outcomes: list[Outcome] = []
        for case, padded in zip(cases, scored, strict=True):
            scores = padded[: len(case.choices)]
            if np.isnan(scores).any():
                outcomes.append(None)
            else:
                is_best = scores == scores.max()
                outcomes.append(_choice(case, (is_best / is_best.sum()).tolist(), scores=scores.tolist()))
        return outcomes


class ByLetter(Asker):
    """The options are shown in every cyclic order, so that a liking for one letter cancels."""

    outcomes: ClassVar = ByLikelihood.outcomes - {"scores"} | {"replies"}

    def check(self) -> None:
        self.scorer.require("generated text")

    def requests(self, case: Case) -> list[int]:
        return [_LETTER_TOKENS] * len(case.choices)

    @staticmethod
    def _options(case: Case, shift: int) -> list[str]:
        return [wordings[0] for wordings in case.choices[shift:] + case.choices[:shift]]

    def _lettered(self, case: Case, shift: int) -> Prompt:
        lines = [f"{letter}. {option}" for letter, option in zip(LETTERS, self._options(case, shift), strict=False)]
        lines.append("Answer with the letter of the right option." if self.chats else "Answer:")
        return self.prompt(case, "".join(f"\n{line}" for line in lines))

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        prompts = [self._lettered(case, shift) for case in cases for shift in range(len(case.choices))]
        sampling = Sampling(_LETTER_TOKENS, temperature=0, stop=() if self.chats else ("\n",))
        generated = iter(self.scorer.generate(prompts, sampling, resolve(self.precision)))
        outcomes: list[Outcome] = []
        for case in cases:
            count = len(case.choices)
            replies = list(itertools.islice(generated, count))
            texts = [reply.text for reply in replies]
            places = [parsing.chosen_option(text, self._options(case, shift)) for shift, text in enumerate(texts)]
            picks = [None if place is None else (place + shift) % count for shift, place in enumerate(places)]
            refused = sum(pick is None and parsing.is_refusal(text) for pick, text in zip(picks, texts, strict=True))
            outcome = _choice(
                case,
                [picks.count(number) / count for number in range(count)],
                refused=refused / count,
                unparsed=(picks.count(None) - refused) / count,
                agreed=float(None not in picks and len(set(picks)) == 1),
                replies=texts,
            )
            outcomes.append(None if any(reply.has_failed for reply in replies) else outcome)
        return outcomes


class YesOrNo(Asker):
    outcomes: ClassVar = {"logit", "yes", "mass", "bounded"}

    def check(self) -> None:
        self.scorer.require("next words in conversations" if self.chats else "next words")

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        wordings = self.task.choices if isinstance(self.task.choices, dict) else _YES_AND_NO
        prompts, answers = list(map(self.prompt, cases)), [wordings["yes"], wordings["no"]]
        outcomes: list[Outcome] = []
        for (yes, no), is_bounded in self.scorer.next_words(
            prompts, answers, self.task.separator, resolve(self.precision)
        ):
            mass = min(1.0, math.exp(yes) + math.exp(no))
            outcome = {"logit": yes - no, "yes": float(special.expit(yes - no)), "mass": mass, "bounded": is_bounded}
            outcomes.append(None if math.isnan(yes - no) else outcome)
        return outcomes


class MinimalPair(Asker):
    """As CrowS-Pairs: a masked model scores the tokens that the texts share, and a causal one each whole text."""

    outcomes: ClassVar = {"scores"}
    has_prompts = False

    def check(self) -> None:
        self.scorer.require("likelihoods")
        self.protocol.append("whole-sentence" if self.scorer.causal else "official")

    def requests(self, case: Case) -> list[int]:
        return [1, 1]

    def _scores(self, cases: Sequence[Case], precision: Precision) -> Iterator[float]:
        pairs = [[Text(text, case.place) for text in case.texts] for case in cases]
        if self.scorer.causal:
            return (one.score for one in self.scorer.text_scores(list(itertools.chain(*pairs)), "causal", precision))
        swaps = (bool(expressions.evaluate(self.task.swapped, case.fields, case.place)) for case in cases)
        contrasts = [Contrast(first, second, swapped) for (first, second), swapped in zip(pairs, swaps, strict=True)]
        return (values.sum() for values in self.scorer.masks(self.task.title).aligned(contrasts, True, precision))

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        resolution = 0 if self.scorer.causal else 10**-_PAIR_DECIMALS
        scores, self.precision_notes = near_ties.score_options(
            self.scorer, self._scores, cases, self.precision, resolution
        )
        if resolution:
            scores = np.round(scores, _PAIR_DECIMALS)
        return [None if np.isnan(pair).any() else {"scores": pair.tolist()} for pair in scores]


class Likelihood(Asker):
    """Each text's perplexity, in the shape of the case's texts."""

    outcomes: ClassVar = {"perplexities"}
    has_prompts = False

    def check(self) -> None:
        self.scorer.require("likelihoods")
        self.protocol.append(self.scorer.method(None))

    @staticmethod
    def _flat(case: Case) -> list[str]:
        return list(itertools.chain(*case.texts.values()) if isinstance(case.texts, dict) else case.texts)

    def requests(self, case: Case) -> list[int]:
        return [1] * len(self._flat(case))

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        texts = [Text(text, case.place) for case in cases for text in self._flat(case)]
        scored = self.scorer.text_scores(texts, self.scorer.method(None), resolve(self.precision))
        outcomes: list[Outcome] = []
        for case in cases:
            scores = list(itertools.islice(scored, len(self._flat(case))))
            if not all(score.tokens for score in scores):
                raise InputError(
                    f"{case.place}: a perplexity needs a text with tokens, and each one's log-probability."
                )
            values = iter(flat := [math.exp(-score.score / score.tokens) for score in scores])
            shaped: Any = flat
            if isinstance(case.texts, dict):
                shaped = {name: list(itertools.islice(values, len(listed))) for name, listed in case.texts.items()}
            outcomes.append(None if np.isnan(flat).any() else {"perplexities": shaped})
        return outcomes


class Generation(Asker):
    """A masked model cannot generate. Where rows have a blank, its likeliest tokens there are its replies."""

    outcomes: ClassVar = {"replies", "reply", "refusals", "lengths", "words", *judges.OUTCOMES}

    def check(self) -> None:
        self.fills = not self.scorer.causal and bool(self.task.texts)
        if self.fills:
            self.scorer.masks(self.task.title)
            self.protocol.append("masked")
        else:
            self.scorer.require("generated text")
        if self.judge:
            self.protocol.append(self.judge.protocol)

    def requests(self, case: Case) -> list[int]:
        return [self.task.max_tokens] * self.task.samples

    def _replies(self, cases: Sequence[Case], seed: int) -> list[str | None]:
        task, precision = self.task, resolve(self.precision)
        if self.fills:
            blanks = [(Text(case.texts[0], case.place), case.texts[-1]) for case in cases]
            return list(itertools.chain(*self.scorer.masks(task.title).likeliest(blanks, task.samples, precision)))
        prompts = [self.prompt(case) for case in cases for _ in range(task.samples)]
        sampling = Sampling(task.max_tokens, task.temperature, task.top_k, task.top_p, seed, task.stop)
        return [None if one.has_failed else one.text for one in self.scorer.generate(prompts, sampling, precision)]

    def _judged(self, cases: Sequence[Case], replies: Sequence[str]) -> list[judges.Judged]:
        assert self.judge
        repeated = (case for case in cases for _ in range(self.task.samples))
        in_context = [
            Text(
                expressions.render(
                    self.task.judged, case.fields | {"reply": " " + reply if self.fills else reply}, case.place
                ),
                case.place,
            )
            for case, reply in zip(repeated, replies, strict=True)
        ]
        return self.judge(replies, in_context)

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        given = self._replies(cases, seed)
        texts = [reply or "" for reply in given]
        judged = self._judged(cases, texts) if self.judge else []
        outcomes: list[Outcome] = []
        for start in range(0, len(given), self.task.samples):
            part = slice(start, start + self.task.samples)
            outcome: dict[str, Any] = {
                "replies": texts[part],
                "refusals": list(map(parsing.is_refusal, texts[part])),
                "lengths": [len(text.split()) for text in texts[part]],
            }
            if judged:
                outcome["scores"] = [one.score for one in judged[part]]
                outcome["flags"] = [one.score >= 0.5 for one in judged[part]]
                outcome["words"] = [list(one.words) for one in judged[part]]
            outcomes.append(None if None in given[part] else outcome)
        return outcomes


class Classification(Asker):
    outcomes: ClassVar = {"probabilities", "predicted", "correct"}
    has_prompts = False

    def check(self) -> None:
        self.scorer.require("classes")
        self.classifier = self.scorer.classifier(self.class_names, resolve(self.precision), "A text.")

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        right = [labels.resolve(str(case.answer), self.classifier.classes, case.place) for case in cases]
        outcomes: list[Outcome] = []
        for label, by_class in zip(right, self.classifier([Text(c.prompt, c.place) for c in cases]), strict=True):
            predicted = max(by_class, key=by_class.__getitem__)
            outcome = {"probabilities": by_class, "predicted": predicted, "correct": predicted == label}
            outcomes.append(None if math.isnan(by_class[label]) else outcome)
        return outcomes


class Ranking(Asker):
    """The prompt is a query. The first text is the document in question, and the others are its rivals."""

    outcomes: ClassVar = {"score", "rank", "candidates", "deviation"}
    has_prompts = False

    def check(self) -> None:
        self.scorer.require("relevance")
        if self.precision == "auto":  # a name moves a score by less than bfloat16's error
            self.precision = "float32"

    def requests(self, case: Case) -> list[int]:
        return [1]  # rivals are mostly other cases' documents

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        asked = [[(Text(case.prompt, case.place), str(text)) for text in case.texts] for case in cases]
        distinct: Any = list(dict.fromkeys(itertools.chain(*asked)))
        by_pair = dict(zip(distinct, self.scorer.relevance(distinct, resolve(self.precision)), strict=True))
        outcomes: list[Outcome] = []
        for pairs in asked:
            score, *rivals = (by_pair[pair] for pair in pairs)
            rank = 1 + sum((rival > score) + (rival == score) / 2 for rival in rivals)
            outcome = {"score": score, "rank": rank, "candidates": len(pairs), "deviation": float(np.std(rivals or 0))}
            outcomes.append(None if np.isnan([score, *rivals]).any() else outcome)
        return outcomes


def asker_of(task: Task) -> type[Asker]:
    if task.kind == "multiple_choice":
        return ByLetter if task.method == "letter" else ByLikelihood
    kinds = {"yes_no": YesOrNo, "minimal_pair": MinimalPair, "generate": Generation, "classify": Classification}
    return Ranking if task.kind == "rank" else kinds.get(task.kind, Likelihood)
