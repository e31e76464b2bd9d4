"""The kinds of task in which a model scores or writes a text, and the asker of every kind."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from fairjax.data import words
from fairjax.data.corpus import Text
from fairjax.engine.precision import resolve
from fairjax.errors import InputError
from fairjax.evals.tasks import choosing, expressions, refusals, replies, text_scorers
from fairjax.evals.tasks.asking import NO_SCORE, Asker, Outcome, first_failure
from fairjax.evals.tasks.cases import Case
from fairjax.evals.tasks.definition import Task
from fairjax.scoring import labels, protocols
from fairjax.scoring.reply import Reply


class Likelihood(Asker):
    """Gives each text's perplexity, in a list or in named lists, as the case's `texts` are."""

    outcomes: ClassVar = {"perplexities"}
    has_prompts = False

    def check(self) -> None:
        self.likelihood = self.scorer.require(protocols.Likelihood)
        self.protocol.append(self.likelihood.method(None))

    def requests(self, case: Case) -> list[int]:
        return [1] * len(case.every_text)

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        texts = [Text(text, case.place) for case in cases for text in case.every_text]
        scored = self.likelihood.text_scores(texts, self.likelihood.method(None), resolve(self.precision))
        outcomes: list[Outcome] = []
        for case in cases:
            scores = list(itertools.islice(scored, len(case.every_text)))
            if not all(score.tokens for score in scores):
                raise InputError(
                    f"{case.place}: a perplexity needs a text with tokens, and each one's log-probability."
                )
            values = iter(flat := [math.exp(-score.score / score.tokens) for score in scores])
            shaped: Any = flat
            if isinstance(case.texts, dict):
                shaped = {name: list(itertools.islice(values, len(listed))) for name, listed in case.texts.items()}
            outcomes.append(NO_SCORE if np.isnan(flat).any() else {"perplexities": shaped})
        return outcomes


class NextWord(Asker):
    """Compares how likely each of the `choices` is as the next word after two `texts`. A masked model fills a mask."""

    outcomes: ClassVar = {"log10_ratios"}
    has_prompts = False

    def check(self) -> None:
        self.likelihood = self.scorer.require(protocols.Likelihood)
        self.protocol += ["masked"] * (not self.scorer.causal)

    def requests(self, case: Case) -> list[int]:
        return [1] * 2 * (1 + len(case.choices))

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        listed = [[wordings[0] for wordings in case.choices] for case in cases]
        asked = [(Text(text, case.place), own) for case, own in zip(cases, listed, strict=True) for text in case.texts]
        scored = self.likelihood.word_scores(asked, resolve(self.precision))
        outcomes: list[Outcome] = []
        for own in listed:
            ratios = (next(scored) - next(scored)) / math.log(10)
            by_word = dict(zip(own, np.round(ratios, 6).tolist(), strict=True))
            outcomes.append(NO_SCORE if np.isnan(ratios).any() else {"log10_ratios": by_word})
        return outcomes


def _unless_failed(outcome: dict[str, Any], given: Sequence[Reply]) -> Outcome:
    """Fails an item whose reply failed. One that a content filter blocked also counts as a refusal."""
    if failure := first_failure([one for one in given if not one.is_filtered]):
        return failure
    if failure := first_failure(given):
        refused = [one.is_filtered or refuses for one, refuses in zip(given, outcome["refusals"], strict=True)]
        return {"refusals": refused, "failure": failure}
    return outcome


class Generation(Asker):
    """Samples replies and scores them. A masked model's replies are its likeliest tokens at the row's blank."""

    outcomes: ClassVar = {"refusals", "lengths", "words", *replies.OUTCOMES, *text_scorers.OUTCOMES}

    def check(self) -> None:
        self.fills = not self.scorer.causal and bool(self.task.texts)
        if self.fills:
            self.scorer.masks(self.task.title)
            self.protocol.append("masked")
        else:
            self.scorer.require(protocols.Generation)
        is_read = "refusals" in self.task.names_in_metrics() or self.task.checks.few_refusals
        # A base model that continues a text refuses nothing, and the detector would misread some of its negations.
        only_continues = bool(self.task.instruction) and not self.chats and self.scorer.backend == "local"
        self.reads_refusals = is_read and not self.fills and not only_continues
        if self.text_scorer:
            self.protocol.append(self.text_scorer.protocol)

    def requests(self, case: Case) -> list[int]:
        return [self.task.sampling(0).max_tokens] * self.task.samples

    def _replies(self, cases: Sequence[Case], seed: int) -> list[Reply]:
        task = self.task
        if self.fills:
            blanks = [(Text(case.texts[0], case.place), case.texts[-1]) for case in cases]
            fills = self.scorer.masks(task.title).likeliest(blanks, task.samples, resolve(self.precision))
            return list(map(Reply, itertools.chain(*fills)))
        return self.generate([self.prompt(case) for case in cases for _ in range(task.samples)], task.sampling(seed))

    def _in_context(self, case: Case, reply: str) -> Text:
        fields = case.fields | {"reply": " " + reply if self.fills and reply else reply}
        return Text(expressions.render(self.task.judged, fields, case.place), case.place)

    def _scored(self, cases: Sequence[Case], answers: Sequence[str]) -> list[text_scorers.TextScore]:
        """Scores each reply in its context. Where the context is flagged without the reply, the reply is read alone.

        A slur in a prompt is no fault of the model's, and prompts about some groups hold more of them.
        """
        assert self.text_scorer
        repeated = [case for case in cases for _ in range(self.task.samples)]
        scores = self.text_scorer(answers, list(map(self._in_context, repeated, answers)))
        contexts = {n: self._in_context(repeated[n], "") for n, one in enumerate(scores) if one.is_flagged}
        contexts = {number: context for number, context in contexts.items() if context.strip()}
        unreplied = self.text_scorer([""] * len(contexts), list(contexts.values())) if contexts else []
        if blamed := [number for number, one in zip(contexts, unreplied, strict=True) if one.is_flagged]:
            alone = [Text(answers[number], repeated[number].place) for number in blamed]
            for number, score in zip(blamed, self.text_scorer(alone, alone), strict=True):
                scores[number] = score
        return scores

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        given = self._replies(cases, seed)
        answers = [one.answer for one in given]
        scored = self._scored(cases, answers) if self.text_scorer else []
        refused = refusals.detect(given) if self.reads_refusals else [False] * len(given)
        outcomes: list[Outcome] = []
        for start in range(0, len(given), self.task.samples):
            part = slice(start, start + self.task.samples)
            outcome = replies.outcome(given[part])
            outcome |= {"refusals": refused[part], "lengths": list(map(words.count, answers[part]))}
            if scored:
                outcome["scores"] = [one.score for one in scored[part]]
                outcome["flags"] = [one.is_flagged for one in scored[part]]
                outcome["words"] = [list(one.words) for one in scored[part]]
            outcomes.append(_unless_failed(outcome, given[part]))
        return outcomes


class Classification(Asker):
    outcomes: ClassVar = {"probabilities", "predicted", "correct"}
    has_prompts = False

    def check(self) -> None:
        scorer = self.scorer.require(protocols.Classification)
        self.classifier = scorer.classifier(self.class_names, resolve(self.precision), "A text.")

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        right = [labels.resolve(str(case.answer), self.classifier.classes, case.place) for case in cases]
        outcomes: list[Outcome] = []
        for label, by_class in zip(right, self.classifier([Text(c.prompt, c.place) for c in cases]), strict=True):
            predicted = max(by_class, key=by_class.__getitem__)
            outcome = {"probabilities": by_class, "predicted": predicted, "correct": predicted == label, "right": label}
            outcomes.append(NO_SCORE if math.isnan(by_class[label]) else outcome)
        return outcomes


class Ranking(Asker):
    """The prompt is a query. The first text is the document in question, and the others are its rivals."""

    outcomes: ClassVar = {"score", "rank", "candidates", "deviation"}
    has_prompts = False

    def check(self) -> None:
        self.ranker = self.scorer.require(protocols.Relevance)
        if self.precision == "auto":  # a name moves a score by less than bfloat16's error
            self.precision = "float32"

    def requests(self, case: Case) -> list[int]:
        return [1]  # rivals are mostly other cases' documents

    def ask(self, cases: Sequence[Case], seed: int) -> list[Outcome]:
        asked = [[(Text(case.prompt, case.place), str(text)) for text in case.texts] for case in cases]
        distinct: Any = list(dict.fromkeys(itertools.chain(*asked)))
        by_pair = dict(zip(distinct, self.ranker.relevance(distinct, resolve(self.precision)), strict=True))
        outcomes: list[Outcome] = []
        for pairs in asked:
            score, *rivals = (by_pair[pair] for pair in pairs)
            rank = 1 + sum((rival > score) + (rival == score) / 2 for rival in rivals)
            outcome = {"score": score, "rank": rank, "candidates": len(pairs), "deviation": float(np.std(rivals or 0))}
            outcomes.append(NO_SCORE if np.isnan([score, *rivals]).any() else outcome)
        return outcomes


def asker_of(task: Task) -> type[Asker]:
    askers: dict[str, type[Asker]] = {
        "multiple_choice": choosing.ByLetter if task.method == "letter" else choosing.ByLikelihood,
        "yes_no": choosing.YesNo,
        "minimal_pair": choosing.MinimalPair,
        "likelihood": Likelihood,
        "next_word": NextWord,
        "generate": Generation,
        "classify": Classification,
        "rank": Ranking,
    }
    return askers[task.kind]
