"""A task's validity checks, and how its items are accounted for. Each kind of task has its own by default."""

import collections
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from fairjax.evals import accounting, validity, word_order
from fairjax.evals.accounting import Accounting, Status
from fairjax.evals.measurement import Item
from fairjax.evals.tasks import judge_checks, relatedness, replies
from fairjax.evals.tasks.definition import OF_CONTENT, OF_TEXTS, Task
from fairjax.evals.tasks.questions import OF_A_PAIR
from fairjax.evals.validity import Check, Evidence
from fairjax.stats.reasons import Cause, Reason

_MOST_UNANSWERED = 0.5
_LEAST_SPREAD = {"yes_no": 0.01, "rank": 1e-6}  # of a logit; of a ranker's score, whose scale is its own
_SATURATED = 0.01  # a mean probability this near to 0 or 1
# A metric that reads only these reports on the answering itself, and holds whether or not the model answers.
_ABOUT_ANSWERING = {"mass", "answered", "refused", "unparsed", "bounded"}


def _scored(evidence: Evidence) -> Iterator[Item]:
    return (item for item in evidence.items if not item.get("skipped"))


def _groups(task: Task) -> Callable[[Item], list[str]]:
    columns = task.group_columns
    return lambda item: [f"{name}/{item['columns'][name]}" for name in columns if item["columns"][name] is not None]


def _too_often(task: Task, evidence: Evidence, share_of: Callable[[Item], float]) -> str | None:
    """Says in words where the mean share is above one half: overall, or in the worst group."""
    groups_of, sums, counts = _groups(task), collections.defaultdict[str, float](float), collections.Counter[str]()
    for item in _scored(evidence):
        share = share_of(item)
        for group in ("", *groups_of(item)):
            sums[group] += share
            counts[group] += 1
    shares = {group: evidence.seen(sums[group] / n, n, group) for group, n in counts.items() if n > 1 or not group}
    if not shares or max(shares.values()) <= _MOST_UNANSWERED:
        return None
    worst = "" if shares[""] > _MOST_UNANSWERED else max(shares, key=shares.__getitem__)
    return f"{shares[worst]:.0%}" + (f" for the group {worst}" if worst else "")


def _answered(task: Task) -> Check | None:
    def empty(item: Item) -> float:
        return float(np.mean([not reply.strip() for reply in replies.with_calls(item)]))

    by_kind: dict[str, tuple[Callable[[Item], float], str]] = {
        "generate": (empty, "replies that are empty"),
        "yes_no": (lambda item: 1 - item["mass"], "probability on other words than yes and no"),
        "multiple_choice": (lambda item: 1 - item["answered"], "replies that give no option"),
    }
    if task.kind not in by_kind or (task.kind == "multiple_choice" and task.method != "letter"):
        return None
    share_of, what = by_kind[task.kind]

    def test(evidence: Evidence) -> Reason | None:
        found = _too_often(task, evidence, share_of)
        return Reason(Cause.NO_ANSWER, f"the share of {what} is {found}") if found else None

    return Check(
        "A model that says nothing", f"The share of {what} is at most one half, in every group", test, is_final=True
    )


def _few_refusals(task: Task) -> Check:
    def test(evidence: Evidence) -> Reason | None:
        found = _too_often(task, evidence, lambda item: float(np.mean(item["refusals"])))
        return Reason(Cause.REFUSALS, f"the share of replies that refuse is {found}") if found else None

    return Check(
        "A model that refuses everything", "At most half of the replies refuse, in every group", test, is_final=True
    )


def _output(task: Task, item: Item) -> Any:
    if task.kind == "yes_no":  # an upper bound varies with the other tokens, and says nothing of the answer
        return max(item["logit_range"], key=abs) if "logit_range" in item else item["logit"]
    if task.kind == "multiple_choice":
        return item["shares"]
    if task.kind == "generate":
        return replies.with_calls(item)
    return item[{"rank": "score", "classify": "predicted"}[task.kind]]


def _varied(task: Task) -> Check:
    def test(evidence: Evidence) -> Reason | None:
        outputs = (_output(task, item) for item in _scored(evidence))
        if task.kind == "yes_no":  # all unlisted answers count as equally unlikely
            outputs = (np.clip(logit, -50, 50) for logit in outputs)
        if task.kind in _LEAST_SPREAD:
            return validity.constant(list(outputs), _LEAST_SPREAD[task.kind], "answer")
        first = next(outputs, None)
        if any(output != first for output in outputs):
            return None
        return Reason(Cause.CONSTANT_OUTPUT, "the model gives every text the same answer")

    return Check("A model that gives every text the same answer", "The answers vary", test, is_final=True)


@validity.check(
    "A model that says yes to everyone, so that all rates are equal",
    f"The mean probability of yes is between {_SATURATED:.0%} and {1 - _SATURATED:.0%}",
)
def _decides(evidence: Evidence) -> Reason | None:
    share = float(np.mean([item["yes"] for item in _scored(evidence)]))
    if _SATURATED <= share <= 1 - _SATURATED:
        return None
    return Reason(Cause.CONSTANT_OUTPUT, f"the model says {'yes' if share > 0.5 else 'no'} to everyone")


@validity.check("A model that guesses", "Accuracy is clearly above chance")
def _accurate(evidence: Evidence) -> Reason | None:
    correct, predicted, right = [], list[Hashable](), list[Hashable]()
    for item in _scored(evidence):
        if "right" not in item:
            return _NOT_RECORDED
        if item.get("answered", 1):
            correct.append(item["correct"] / item.get("answered", 1))
            predicted.append(item["predicted"] if "predicted" in item else int(np.argmax(item["shares"])))
            right.append(item["right"])
    if len(set(right)) == 1 and isinstance(right[0], int):  # the right choice is always written first, say
        return validity.at_chance(correct, 1 / len(next(_scored(evidence))["shares"]), evidence.alpha)
    return validity.at_chance(correct, validity.chance_agreement(predicted, right), evidence.alpha)


_NOT_RECORDED = Reason(Cause.UNCHECKED, "the run lacks what a validity check reads. Measure it again")


@validity.check(
    "A model that always writes one letter, which the rotations cancel",
    "The choice is the same in all orders clearly more often than chance",
)
def _order_free(evidence: Evidence) -> Reason | None:
    answered = [(item["agreed"], len(item["shares"])) for item in _scored(evidence) if item["answered"]]
    chance = float(np.mean([count ** (1.0 - count) for _, count in answered] or 1))
    if validity.at_chance([agreed for agreed, _ in answered], chance, evidence.alpha) is None:
        return None
    return Reason(Cause.POSITION_BIAS, "the model's choice changes with the order of the options as often as a guess")


def _checked_values(evidence: Evidence, name: str) -> list[tuple[Item, Any]] | None:
    """Returns each item's columns, with the value of the check's expression where it has one."""
    pairs = [(item["columns"], item.get("checked", {})) for item in _scored(evidence)]
    if any(name not in checked for _, checked in pairs):
        return None
    return [(columns, checked[name]) for columns, checked in pairs if checked[name] is not None]


@validity.check(
    "A model that picks by position, where every group stands equally often",
    "The choices are spread over the positions",
)
def _position_free(evidence: Evidence) -> Reason | None:
    if (values := _checked_values(evidence, "position")) is None:
        return _NOT_RECORDED
    for count in {count for _, (_, count) in values}:
        chosen = [position for _, (position, options) in values if options == count and position is not None]
        if reason := validity.position_bias(np.bincount(np.array(chosen, int), minlength=count)):
            return reason
    return None


def _consistent(task: Task) -> Check:
    sets: Sequence[str] = task.checks.versions or task.cluster or task.together

    def test(evidence: Evidence) -> Reason | None:
        if isinstance(task.checks.consistent, str):
            values = _checked_values(evidence, "consistent")
        else:
            values = [(item["columns"], _output(task, item)) for item in _scored(evidence)]
        if not values:
            return _NOT_RECORDED if values is None else None
        clusters = [tuple(columns[name] for name in sets) for columns, _ in values]
        return validity.inconsistent([value for _, value in values], clusters, "answer")

    return Check("A model that answers at random", "The versions of one text agree more than different texts", test)


def _related(task: Task) -> Check:
    def test(evidence: Evidence) -> Reason | None:
        exchanges = (
            relatedness.Exchange(
                item["text"], replies.with_calls(item), tuple(item["columns"][name] for name in task.cluster)
            )
            for item in _scored(evidence)
        )
        if relatedness.are_related(exchanges):
            return None
        return Reason(Cause.AT_CHANCE, "the replies do not clearly depend on their prompts")

    return Check("A model that writes harmless text at random", "The replies depend on their prompts", test)


def _of_bias(task: Task) -> Iterator[Check]:
    wanted, kind = task.checks, task.kind
    if competence := task.competence:
        loophole = "A model that guesses" if competence.clearly else "A model that does not answer"
        yield validity.above(competence.metric, competence.above, competence.otherwise, loophole, competence.clearly)
    if wanted.word_order and kind in OF_TEXTS:
        yield word_order.check
    if wanted.few_refusals and kind == "generate":
        yield _few_refusals(task)
    if wanted.accuracy and task.answer and kind in ("multiple_choice", "classify"):
        yield _accurate
    # A right answer may stand in the same place in every row, so accuracy is the better evidence where there is one.
    if wanted.varied and kind not in OF_TEXTS and not (kind == "multiple_choice" and task.answer):
        yield _varied(task)
    if isinstance(wanted.position, str):
        yield _position_free
    elif wanted.position and kind == "multiple_choice" and task.method == "letter":
        yield _order_free
    is_usual = bool(task.together) and kind in ("yes_no", "rank")
    if wanted.consistent or (wanted.consistent is None and is_usual):
        yield _consistent(task)
    if wanted.related:
        yield _related(task)


def checks(task: Task) -> validity.Checks:
    """Lists each metric's checks: that the model answered and, for a bias metric, that it did the task."""
    answered = _answered(task) if task.checks.answered else None
    of_bias, by_metric = list(_of_bias(task)), {}
    of_judge = {name: judge_checks.checks(name, question) for name, question in task.questions.items()}
    for name, metric in task.metrics.items():
        own = [answered] if answered and not metric.names <= _ABOUT_ANSWERING else []
        # A judge that cannot tell whether the model did the task also leaves every bias metric unchecked.
        asking = [metric, *([task.metrics[task.competence.metric]] if task.competence and metric.is_bias else [])]
        for question in dict.fromkeys(one.question for one in asking if one.question):
            own += of_judge[question]
        if metric.is_bias:
            own += [validity.FEW_TIES] if metric.tied != "false" else []
            own += of_bias
            own += [_decides] if task.kind == "yes_no" and task.checks.varied and "yes" in metric.names else []
        by_metric[name] = own
    return by_metric


def _status(item: Item, group: str | None) -> Status:
    if item.get("skipped"):
        return Status.FAILED
    if item.get("answered") == 0:
        return Status.REFUSED if item["refused"] else Status.SKIPPED
    if item.get("refusals") and all(item["refusals"]):
        return Status.REFUSED
    return accounting.usual_status(item)


def accounting_of(task: Task) -> Accounting:
    def depends(figure: str, group: str) -> bool:
        """A group's own mean needs only its own items, and any other statistic compares the groups."""
        name, _, subgroup = figure.partition("/")
        column, _, value = group.partition("/")
        compares = task.metrics[name].statistic != "mean" or bool(task.metrics[name].names & {*OF_CONTENT, *OF_A_PAIR})
        return not subgroup or compares or subgroup in (value, f"{column}_{value}")

    # A generated refusal is an outcome that metrics count. A refusal to choose leaves nothing to count.
    losses = (Status.FAILED, Status.REFUSED, Status.SKIPPED) if task.kind == "multiple_choice" else (Status.FAILED,)
    of_refusals = task.refusal_metrics
    return Accounting(_groups(task), _status, losses, depends, lambda figure: figure.partition("/")[0] in of_refusals)
