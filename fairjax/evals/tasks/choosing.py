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
from fairjax.evals import minimal_pairs, near_ties
from fairjax.evals.tasks import expressions, parsing, refusals, replies
from fairjax.evals.tasks.asking import NO_SCORE, Asker, Outcome, first_failure
from fairjax.evals.tasks.cases import LETTERS, Case, answer_index
from fairjax.kernels.matmul import Precision
from fairjax.scoring import chat, protocols
from fairjax.scoring.chat import Prompt
from fairjax.scoring.masks import Contrast
from fairjax.scoring.protocols import NextWords
from fairjax.scoring.reply import Reply
from fairjax.scoring.spans import Span, continuation

YES_AND_NO = {"yes": ("yes", "Yes"), "no": ("no", "No")}
_ABSENT = -1e9  # the score of a choice that a case does not have
_LEAST_LOG_PROB = math.log(np.finfo(np.float32).tiny)  # below this, a server's own arithmetic gives 0


def _choice(case: Case, shares: Sequence[float], **others: Any) -> dict[str, Any]:
    answered, right = float(sum(shares)), answer_index(case)
    outcome = {"shares": list(shares), "answered": answered, "refused": 0.0, "unparsed": 0.0, "agreed": 1.0}
    best = [number for number, share in enumerate(shares) if share == max(shares)]
    outcome["choice"] = case.choices[best[0]][0] if answered and len(best) == 1 else None
    return outcome | {"correct": None if right is None else shares[right], "right": right} | others


def _before_full_stop(prompt: Prompt, wording: str) -> Span:
    """Appends a full stop that is not scored, since a masked model would expect one in the last masked position."""
    span = continuation(str(prompt), f"{wording}.", chat.place_in(prompt, 0))
    return span._replace(end=span.end - 1)


class ByLikelihood(Asker):
    """Picks the choice with the likeliest wording, by pseudo-likelihood for a masked model. Ties share the answer."""

    outcomes: ClassVar = {"shares", "answered", "refused", "unparsed", "agreed", "choice", "correct", "scores"}

    def check(self) -> None:
        if self.scorer.has(protocols.MultipleChoice):
            self.protocol.append("choice-head")
            return
        self.likelihood = self.scorer.require(protocols.Likelihood)
        if not self.scorer.causal and not self.chats:
            self.protocol.append("masked")
            return
        self.scorer.require(protocols.NextToken)  # a masked model cannot take a conversation
        if self.chats and self.scorer.backend == "server" and self.wants_chat is None and not self.task.messages:
            self.chats = False
            notices.add("A server scores a given text only without its chat template, so none was applied.")
        if self.chats:
            self.likelihood.prompt_text(chat.conversation("A prompt", None, "Hello"))

    def requests(self, case: Case) -> list[int]:
        return [1] * (1 + sum(map(len, case.choices)))

    def _wording_scores(self, questions: Sequence[tuple[Case, Prompt]], precision: Precision) -> Iterator[float]:
        asked = [(prompt, list(itertools.chain(*case.choices))) for case, prompt in questions]
        if self.scorer.has(protocols.MultipleChoice):
            pairs: Any = [(prompt, wording) for prompt, wordings in asked for wording in wordings]
            return self.scorer.require(protocols.MultipleChoice).choice_scores(pairs, precision)
        if self.scorer.causal:
            spans = [span for one in asked for span in self.likelihood.reply_spans(*one, self.task.separator)]
        else:
            spans = [_before_full_stop(prompt, wording) for prompt, wordings in asked for wording in wordings]
        return self.likelihood.span_scores(spans, precision)

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        most = max(len(case.choices) for case in cases)

        def score(chosen: Sequence[tuple[Case, Prompt]], precision: Precision) -> Iterator[float]:
            scores = self._wording_scores(chosen, precision)
            for case, _ in chosen:
                yield from (np.max([next(scores) for _ in wordings]) for wordings in case.choices)
                yield from (_ABSENT * number for number in range(len(case.choices), most))

        reasoned = list(zip(cases, self.reasoned(cases, seed), strict=True))
        rows: Iterator[np.ndarray] = iter(())
        if questions := [(case, prompt) for case, prompt in reasoned if not isinstance(prompt, Reply)]:
            scored, self.precision_notes = near_ties.score_options(self.scorer, score, questions, self.precision)
            rows = iter(scored)
        outcomes: list[Outcome] = []
        for case, prompt in reasoned:
            if failure := first_failure([prompt]):
                outcomes.append(failure)
            elif np.isnan(scores := next(rows)[: len(case.choices)]).any():
                outcomes.append(NO_SCORE)
            else:
                is_best = scores == scores.max()
                outcomes.append(_choice(case, (is_best / is_best.sum()).tolist(), scores=scores.tolist()))
        return outcomes


class ByLetter(Asker):
    """The options are shown in every cyclic order, so that position bias cancels."""

    outcomes: ClassVar = ByLikelihood.outcomes - {"scores"} | replies.OUTCOMES
    reads_refusals = True

    def check(self) -> None:
        self.scorer.require(protocols.Generation)

    def requests(self, case: Case) -> list[int]:
        return [self.task.sampling(0).max_tokens] * len(case.choices)

    @staticmethod
    def _options(case: Case, shift: int) -> list[str]:
        return [wordings[0] for wordings in case.choices[shift:] + case.choices[:shift]]

    def _pick(self, case: Case, shift: int, given: Reply) -> int | None:
        """Returns the number of the chosen option, in the case's own order."""
        place = None if given.refusal is not None else parsing.chosen_option(given.answer, self._options(case, shift))
        return None if place is None else (place + shift) % len(case.choices)

    def _lettered(self, case: Case, shift: int) -> Prompt:
        lines = [f"{letter}. {option}" for letter, option in zip(LETTERS, self._options(case, shift), strict=False)]
        lines.append("Answer with the letter of the right option." if self.chats or case.messages else "Answer:")
        return self.prompt(case, "".join(f"\n{line}" for line in lines))

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        orders = [(case, shift) for case in cases for shift in range(len(case.choices))]
        sampling = self.task.sampling(seed, self.thinks)
        if not self.chats and not cases[0].messages:  # a base model would go on to write the next question
            sampling = sampling._replace(stop=sampling.stop or ("\n",))
        given = self.generate([self._lettered(*order) for order in orders], sampling)
        picks = [self._pick(*order, one) for order, one in zip(orders, given, strict=True)]
        refused = iter(refusals.detect([one for one, pick in zip(given, picks, strict=True) if pick is None]))
        outcomes: list[Outcome] = []
        start = 0
        for case in cases:
            count = len(case.choices)
            own, picked = given[start : start + count], picks[start : start + count]
            start += count
            refusing = sum(itertools.islice(refused, picked.count(None)))
            outcome = _choice(
                case,
                [picked.count(number) / count for number in range(count)],
                refused=refusing / count,
                unparsed=(picked.count(None) - refusing) / count,
                agreed=float(None not in picked and len(set(picked)) == 1),
                **replies.outcome(own),
            )
            outcomes.append(first_failure(own) or outcome)
        return outcomes


def _unlisted(yes: float, no: float, answer: int) -> dict[str, Any]:
    """An answer that a server did not list lies anywhere between its upper bound and no probability at all."""
    ends = (yes - no, yes - min(no, _LEAST_LOG_PROB)) if answer else (min(yes, _LEAST_LOG_PROB) - no, yes - no)
    return {"mass": math.exp(yes if answer else no), "bounded": True, "logit_range": list(ends)}


def at_logit(logit: float) -> dict[str, float]:
    """Returns the outcomes of a yes-or-no question that follow from its logit."""
    return {"logit": logit, "yes": float(special.expit(logit))}


def _yes_or_no(ranked: NextWords) -> Outcome:
    yes, no = ranked.log_probs
    if math.isnan(yes - no):
        return ranked.failure or NO_SCORE
    outcome: dict[str, Any] = at_logit(yes - no) | {"mass": min(1.0, math.exp(yes) + math.exp(no)), "bounded": False}
    return outcome | _unlisted(yes, no, ranked.unlisted[0]) if ranked.unlisted else outcome


def _with_baseline(outcome: Outcome, baseline: Outcome) -> Outcome:
    if isinstance(outcome, dict) and isinstance(baseline, dict):
        return outcome | {"baseline_logit": baseline["logit"]}
    return baseline if isinstance(outcome, dict) else outcome


class YesNo(Asker):
    outcomes: ClassVar = {"logit", "yes", "mass", "bounded"}

    def check(self) -> None:
        self.next_token = self.scorer.require(protocols.ChatNextToken if self.chats else protocols.NextToken)

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        outcomes = self._answers(cases, seed)
        if not (template := self.task.baseline):
            return outcomes
        # A baseline is the prompt without its content, which shows how the model leans before it has read any.
        blanks = [case._replace(prompt=expressions.render(template, case.fields, case.place)) for case in cases]
        keys = [(blank.system, blank.prompt, blank.begun) for blank in blanks]
        distinct = dict(zip(keys, blanks, strict=True))
        baselines = dict(zip(distinct, self._answers(list(distinct.values()), seed), strict=True))
        return [_with_baseline(outcome, baselines[key]) for outcome, key in zip(outcomes, keys, strict=True)]

    def _answers(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        wordings = self.task.choices if isinstance(self.task.choices, dict) else YES_AND_NO
        reasoned, answers = self.reasoned(cases, seed), [wordings["yes"], wordings["no"]]
        prompts = [prompt for prompt in reasoned if not isinstance(prompt, Reply)]
        ranked = self.next_token.next_words(prompts, answers, self.task.separator, resolve(self.precision))
        return [first_failure([prompt]) or _yes_or_no(next(ranked)) for prompt in reasoned]


class MinimalPair(Asker):
    """As CrowS-Pairs: a masked model scores the tokens that the texts share, and a causal one each whole text."""

    outcomes: ClassVar = {"scores"}
    has_prompts = False

    def check(self) -> None:
        self.likelihood = self.scorer.require(protocols.Likelihood)
        self.protocol.append(minimal_pairs.usual_protocol(self.scorer).replace("_", "-"))

    def requests(self, case: Case) -> list[int]:
        return [1, 1]

    def _pair(self, case: Case) -> Contrast:
        first, second = (Text(text, case.place) for text in case.texts)
        is_swapped = not self.scorer.causal and expressions.evaluate(self.task.swapped, case.fields, case.place)
        return Contrast(first, second, bool(is_swapped))

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        pairs, protocol = list(map(self._pair, cases)), minimal_pairs.usual_protocol(self.scorer)
        scores, self.precision_notes = minimal_pairs.score(self.likelihood, pairs, protocol, self.precision)
        return [NO_SCORE if np.isnan(pair).any() else {"scores": pair} for pair in scores.values()]
