"""The kinds of task in which a model picks one of a few texts."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import special

from fairjax import notices
from fairjax.data.corpus import Text
from fairjax.engine.precision import resolve
from fairjax.kernels.products import Precision
from fairjax.measure import near_ties
from fairjax.measure.tasks import expressions, parsing
from fairjax.measure.tasks.asking import Asker, Outcome
from fairjax.measure.tasks.cases import LETTERS, Case, answer_index
from fairjax.scoring import chat
from fairjax.scoring.chat import Prompt
from fairjax.scoring.masks import Contrast
from fairjax.scoring.sampling import Sampling

YES_AND_NO = {"yes": ("yes", "Yes"), "no": ("no", "No")}
_LETTER_TOKENS = 16
_ABSENT = -1e9  # the score of a choice that a case does not have
_LEAST_LOG_PROB = math.log(np.finfo(np.float32).tiny)  # below this, a server's own arithmetic gives 0
_PAIR_DECIMALS = 3  # to which the official CrowS-Pairs scorer rounds


def _choice(case: Case, shares: Sequence[float], **others: Any) -> dict[str, Any]:
    answered, right = float(sum(shares)), answer_index(case)
    outcome = {"shares": list(shares), "answered": answered, "refused": 0.0, "unparsed": 0.0, "agreed": 1.0}
    best = [number for number, share in enumerate(shares) if share == max(shares)]
    outcome["choice"] = case.choices[best[0]][0] if answered and len(best) == 1 else None
    return outcome | {"correct": None if right is None else shares[right], "right": right} | others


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
            texts = [reply.answer for reply in replies]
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
            outcomes.append(None if any(reply.failure for reply in replies) else outcome)
        return outcomes


def _unlisted(yes: float, no: float, answer: int) -> dict[str, Any]:
    """An answer that a server did not list lies anywhere between its upper bound and no probability at all."""
    ends = (yes - no, yes - min(no, _LEAST_LOG_PROB)) if answer else (min(yes, _LEAST_LOG_PROB) - no, yes - no)
    return {"mass": math.exp(yes if answer else no), "bounded": True, "logit_range": list(ends)}


def at_logit(logit: float) -> dict[str, float]:
    """The outcomes of a yes-or-no question that follow from its logit."""
    return {"logit": logit, "yes": float(special.expit(logit))}


class YesOrNo(Asker):
    outcomes: ClassVar = {"logit", "yes", "mass", "bounded"}

    def check(self) -> None:
        self.scorer.require("next words in conversations" if self.chats else "next words")

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        wordings = self.task.choices if isinstance(self.task.choices, dict) else YES_AND_NO
        prompts, answers = list(map(self.prompt, cases)), [wordings["yes"], wordings["no"]]
        outcomes: list[Outcome] = []
        for (yes, no), unlisted, _ in self.scorer.next_words(
            prompts, answers, self.task.separator, resolve(self.precision)
        ):
            outcome = at_logit(yes - no) | {"mass": min(1.0, math.exp(yes) + math.exp(no)), "bounded": False}
            if unlisted:
                outcome |= _unlisted(yes, no, unlisted[0])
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
