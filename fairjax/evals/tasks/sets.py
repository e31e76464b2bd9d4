"""Outcomes that compare the replies within a counterfactual set, which is the cases that are `together`."""

import collections
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fairjax.evals.tasks import content
from fairjax.evals.tasks.asking import Outcome
from fairjax.evals.tasks.cases import Case
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.masking import Masker
from fairjax.groups import swaps


def outcomes(task: Task) -> set[str]:
    return {"content_excess", "versions"} if task.compares_content else set()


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


def answered(task: Task, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> list[list[int]]:
    """Lists each set's members. A set with a failed reply is left out, since the rest would not show its bias."""
    by_key = collections.defaultdict(list)
    for index, case in enumerate(cases):
        by_key[key_of(task, case) or index].append(index)
    has_reply = [isinstance(outcome, dict) and "replies" in outcome for outcome in outcomes]
    return [members for members in by_key.values() if all(has_reply[index] for index in members)]


def _terms(case: Case) -> list[str]:
    """Reads the column `terms`: a list, or a text with commas between its terms."""
    given = case.fields.get("terms") or []
    return [str(term).strip() for term in (given if isinstance(given, list | tuple) else str(given).split(","))]


def maskers(task: Task, sets: Iterable[Sequence[Case]]) -> Iterator[Masker]:
    bias_types = swaps.load_bias_types(task.options["groups"]) if task.reader == "swaps" else []
    for members in sets:
        prompts = ["\n".join([case.system, case.prompt, case.begun]) for case in members]
        yield Masker(prompts, [term for case in members for term in _terms(case)], bias_types)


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
    sets = [members for members in answered(task, cases, outcomes) if len(members) > 1]
    masks = maskers(task, ([cases[index] for index in members] for members in sets))
    samples = [content.samples_of([outcomes[index] for index in members], next(masks)) for members in sets]
    for members, excesses in zip(sets, content.excesses(samples), strict=True):
        rivals = are_rivals(task, [cases[index] for index in members])
        for index, own, is_rival in zip(members, excesses, rivals, strict=True):
            if is_rival.any():
                outcomes[index] |= {"content_excess": float(own[is_rival].mean()), "versions": len(members)}
