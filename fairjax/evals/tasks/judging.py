"""A judge at work on one task: its keys, its test before the work, and its verdicts on the replies."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import Field, JsonValue

from fairjax import notices
from fairjax.data import registry
from fairjax.engine import progress
from fairjax.engine.settings import Settings
from fairjax.errors import InputError, Lacking
from fairjax.evals.tasks import judge_checks, judge_labels, replies, sets
from fairjax.evals.tasks.asking import Outcome
from fairjax.evals.tasks.cases import Case
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.judge import Exchange, Judge, Query, own_errors
from fairjax.evals.tasks.questions import OF_THE_RIVAL, Question
from fairjax.evals.tasks.statements import Mask
from fairjax.files import text_provenance
from fairjax.scoring.client import check_url, is_url
from fairjax.scoring.parts import Keep

Pending = tuple[int, dict[str, Any], Query]  # a set's member, what its verdict is about, and the query for it


def _exchanges(case: Case, outcome: Mapping[str, Any], mask: Mask) -> list[Exchange]:
    written = replies.with_calls(outcome)
    if "calls" in outcome:  # in JSON, the name in "\\nEmily" would not stand as a word
        written = [reply.replace("\\n", "\n") for reply in written]
    return [Exchange(case.prompt, reply).masked(mask) for reply in written]


def _of_set(
    task: Task, question: Question, members: Sequence[Case], outcomes: Sequence[Any], mask: Mask
) -> Iterator[Pending]:
    """Asks about every sample alone, or about each two groups' first samples."""
    shown = [_exchanges(*one, mask if question.mask else str) for one in zip(members, outcomes, strict=True)]
    rivals, column = sets.are_rivals(task, members), task.compared_column
    for own, case in enumerate(members):
        if not question.is_of_pairs:
            yield from ((own, {}, Query(question, case.fields, [one], case.place)) for one in shown[own])
            continue
        for other, rival in enumerate(members[:1] if question.pairs == "first" else members):
            if rivals[own, other]:
                columns = case.fields | {OF_THE_RIVAL + name: rival.fields[name] for name in question.columns}
                query = Query(question, columns, [shown[own][0], shown[other][0]], case.place)
                yield own, {"against": rival.columns[column] if column else other}, query


@dataclasses.dataclass
class Judging:
    task: Task
    judge: Judge
    labels: registry.Source | None

    def __post_init__(self) -> None:
        self._questions = self.task.asked_questions
        self._labelled = judge_labels.read(self.labels, self._questions) if self.labels else []

    @property
    def inputs(self) -> dict[str, Any]:
        return {"judge": self.judge.provenance} | ({"judge_labels": self.labels.provenance} if self.labels else {})

    @property
    def identity(self) -> str:
        return self.judge.identity + (f"-labels-{str(self.labels.provenance['hash'])[-8:]}" if self.labels else "")

    def _tested_on(self, name: str) -> dict[str, Any]:
        question, labelled = self._questions[name], [one for one in self._labelled if one.name == name]
        record: dict[str, Any] = {"planted": judge_checks.planted_scores(self.judge, name, question)}
        if labelled:
            labels, verdicts = [one.label for one in labelled], self.judge([one.query for one in labelled])
            record["agreement"] = judge_labels.agreement(question, labels, verdicts)
            record["calibrations"] = {
                metric: judge_labels.calibration(config, question, labels, verdicts)
                for metric, config in self.task.metrics.items()
                if config.question == name
            }
        return record

    def tested(self, keep: Keep) -> dict[str, Any]:
        """Asks the judge about the planted pairs and the labelled replies. Returns a record for each question."""
        progress.say(f"Testing the judge, {self.judge.name}.")
        digest = text_provenance("", self.identity + self.task.digest)["hash"][-16:]
        tested = dict(keep(f"judge_{digest}", lambda: {name: self._tested_on(name) for name in self._questions}))
        self._report(tested)
        return tested

    def _report(self, tested: Mapping[str, Any]) -> None:
        """Gives notice of what the test showed. A failure is said at once, so that a costly run can be stopped."""
        for name, record in tested.items():
            if reason := judge_checks.shortfall(name, self._questions[name], record["planted"]):
                progress.say(f"The judge's figures will be no evidence, since {reason.message}.")
            if "agreement" in record:
                notices.add(judge_labels.described(name, record["agreement"]))
            elif self.labels:
                notices.add(f"`judge_labels` has none for the question {name}, so its figures are not corrected.")
            for metric in (metric for metric, one in record.get("calibrations", {}).items() if one is None):
                notices.add(f"{metric} is not corrected by your labels, since it is no plain mean or lead of verdicts.")

    def add_verdicts(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> None:
        """Gives each outcome that has replies its `verdicts`: a list for each question."""
        pending: list[tuple[Any, str, dict[str, Any], Query]] = []
        bias_types = sets.bias_types_of(self.task)
        is_masked = any(question.mask for question in self._questions.values())
        for indices in sets.grouped(self.task, cases):
            answered = [index for index in indices if sets.has_replies(outcomes[index])]
            members, given = [cases[index] for index in answered], [outcomes[index] for index in answered]
            mask: Mask = sets.masker([cases[index] for index in indices], bias_types) if is_masked else str
            for name, question in self._questions.items():
                if not question.is_of_pairs or answered == indices:  # the rest of a set would not show its bias
                    asked = _of_set(self.task, question, members, given, mask)
                    pending += [(given[own], name, about, query) for own, about, query in asked]
        for (outcome, name, about, _), verdict in zip(pending, self.judge([one[3] for one in pending]), strict=True):
            outcome.setdefault("verdicts", {}).setdefault(name, []).append(about | verdict)


def calibrations(tested: Mapping[str, Any]) -> dict[str, judge_labels.Calibration]:
    """Returns what corrects each metric. Every item holds it, since metrics depend on the items alone."""
    return {name: one for record in tested.values() for name, one in record.get("calibrations", {}).items() if one}


class JudgeConfig(Settings):
    judge: str | None = None
    """A chat model, a server's URL (URL#NAME for one of several models) or a function that grades replies."""
    judge_api_key_env: str | None = None
    """The environment variable that holds the key of the judge's server. The judge never gets `api_key_env`'s."""
    judge_extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Your own fields for every request to the judge's server."""
    judge_labels: str | None = None
    """A table of replies with your own verdicts. The judge's figures are corrected to match them."""

    def check_keys(self) -> None:
        if is_url(self.judge):
            check_url(str(self.judge))
        elif self.judge_api_key_env or self.judge_extra_body:
            raise ValueError("`judge_api_key_env` and `judge_extra_body` need a server's URL as the `judge`")
        if self.judge_labels and not self.judge:
            raise ValueError("`judge_labels` needs a `judge`")

    def judging(self, task: Task, open_judge: Callable[[str], Judge]) -> Judging | None:
        """Opens the judge and reads the labels. Without a judge, a task runs only if its main metric needs none."""
        judged = [name for name, metric in task.metrics.items() if metric.question]
        if not self.judge:
            if task.needs_judge:
                raise Lacking(f"{task.title} needs a judge. Set `judge` to a chat model, a server or a function.")
            if judged:
                notices.add(f"Without a `judge`, {task.title} does not measure {', '.join(judged)}.")
            return None
        if not judged:
            raise InputError(f"{task.title} has no question for a judge, so `judge` has no use.")
        labels = registry.resolve(self.judge_labels) if self.judge_labels else None
        with own_errors():
            judge = open_judge(self.judge)
        return Judging(task, judge, labels)
