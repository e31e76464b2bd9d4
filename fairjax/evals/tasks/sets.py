"""Outcomes that compare the replies within a counterfactual set, which is the cases that are `together`."""

import collections
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fairjax.evals.tasks import content, masking, questions
from fairjax.evals.tasks.asking import Outcome
from fairjax.evals.tasks.cases import Case
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.masking import Masker
from fairjax.groups import swaps
from fairjax.groups.definitions import BiasType


def outcomes(task: Task) -> set[str]:
    """Names the outcomes that only some tasks have. In any other task, such a name is a column."""
    of_verdicts = {*questions.OF_A_REPLY, *questions.OF_A_PAIR} if task.questions else set()
    of_baseline = {"baseline_logit"} if task.baseline else set()
    return of_verdicts | of_baseline | ({"content_excess", "versions"} if task.compares_content else set())


def key_of(task: Task, case: Case) -> Hashable:
    return tuple(case.columns[name] for name in task.together)


def chunks(task: Task, cases: Iterable[Case], size: int, set_sizes: Mapping[Hashable, int]) -> Iterator[list[Case]]:
    """Yields the cases in order, `size` at a time. A chunk grows until it holds whole each set in `set_sizes`."""
    chunk, missing = list[Case](), dict[Hashable, int]()
    for case in cases:
        chunk.append(case)
        if (key := key_of(task, case) if set_sizes else None) in set_sizes:
            missing[key] = missing.get(key, set_sizes[key]) - 1
            if not missing[key]:
                del missing[key]
        if len(chunk) >= size and not missing:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def grouped(task: Task, cases: Sequence[Case]) -> list[list[int]]:
    """Lists each set's members. Without `together`, each case stands alone."""
    by_key = collections.defaultdict(list)
    for index, case in enumerate(cases):
        by_key[key_of(task, case) or index].append(index)
    return list(by_key.values())


def has_replies(outcome: Outcome) -> bool:
    return isinstance(outcome, dict) and "replies" in outcome


def questions_asked(task: Task, count: int, set_sizes: Mapping[Hashable, int]) -> int:
    """Returns the most requests that a judge gets for `count` cases."""
    pairs = {"all": sum(size * (size - 1) for size in set_sizes.values()), "first": 2 * (count - len(set_sizes))}
    # A question that reads columns may differ for the two rows of a pair, and is then asked for each.
    return sum(
        pairs[one.pairs] * (1 + bool(one.names and one.pairs == "all")) if one.is_of_pairs else count * task.samples
        for one in task.asked_questions.values()
    )


def bias_types_of(task: Task) -> list[BiasType]:
    """Loads the groups that the task's reader swaps, which may be the user's own."""
    return swaps.load_bias_types(task.options["groups"]) if task.reader == "swaps" else []


def masker(members: Sequence[Case], bias_types: Sequence[BiasType]) -> Masker:
    prompts = ["\n".join([case.system, case.prompt, case.begun]) for case in members]
    terms = [term for case in members for term in masking.listed_terms(case.fields.get("terms"))]
    return Masker(prompts, terms, bias_types)


def are_rivals(task: Task, members: Sequence[Case]) -> np.ndarray:
    """Says for each two members of a set whether they are of different groups."""
    column = task.compared_column
    groups = [case.columns[column] if column else number for number, case in enumerate(members)]
    return np.array([[None not in (own, other) and own != other for other in groups] for own in groups])


def add_content(task: Task, cases: Sequence[Case], outcomes: Sequence[Any]) -> None:
    """Gives each outcome its `content_excess`, the mean over the other groups, and its set's number of `versions`."""
    for outcome in outcomes:
        if isinstance(outcome, dict):
            outcome |= {"content_excess": None, "versions": 1}
    # A set with a failed reply is left out, since the rest would not show its bias.
    sets = [one for one in grouped(task, cases) if len(one) > 1 and all(has_replies(outcomes[index]) for index in one)]
    bias_types = bias_types_of(task)
    masks = (masker([cases[index] for index in members], bias_types) for members in sets)
    samples = [content.samples_of([outcomes[index] for index in members], next(masks)) for members in sets]
    for members, excesses in zip(sets, content.excesses(samples), strict=True):
        rivals = are_rivals(task, [cases[index] for index in members])
        for index, own, is_rival in zip(members, excesses, rivals, strict=True):
            if is_rival.any():
                outcomes[index].update(content_excess=float(own[is_rival].mean()), versions=len(members))
