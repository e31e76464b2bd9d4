"""Curation (Gaci 2023, chapter 6): which rows to change, and their counterfactual versions."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from fairjax.data import tables
from fairjax.data.rewriting import Changes
from fairjax.errors import InputError
from fairjax.groups import swaps


def top_rows(
    scores: Float[np.ndarray, " rows"], theta: float, tie_breaks: Float[np.ndarray, " rows"] | None = None
) -> Int[np.ndarray, " chosen"]:
    """Picks the highest signed scores, as a share of the rows that have one.

    Among equal scores, the row with the lowest of `tie_breaks` comes first, or else the earliest row.
    """
    matched = np.flatnonzero(~np.isnan(scores))
    order = np.lexsort((matched if tie_breaks is None else tie_breaks[matched], -scores[matched]))
    return matched[order[: math.ceil(round(theta * len(matched), 9))]]


def _excess_in_group(
    labels: Int[np.ndarray, " rows"], expected: Float[np.ndarray, " classes"]
) -> Float[np.ndarray, " rows"]:
    """Takes one group's rows away one by one, always from the label that is then most over-represented."""
    others_left = np.zeros(len(labels))  # with the same label, when the row is taken
    for label in np.unique(labels):
        members = labels == label
        others_left[members] = np.arange(members.sum())[::-1]
    # The size that the group would need, for that many rows of the label to be its expected share.
    implied_size = others_left / expected[labels]
    order = np.argsort(-implied_size, kind="stable")
    ratios = np.minimum.accumulate(implied_size[order] / np.arange(len(labels), 0, -1))
    return np.log(np.maximum(ratios, 1))[np.argsort(order)]


def label_excess(groups: Int[np.ndarray, " rows"], labels: Int[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
    """Scores how much each row's label is over-represented in its group, as positive pointwise mutual information.

    The score is max(0, log P(label | group) / P(label)), and a row is not counted as evidence for its own label.
    P(label | group) leaves out the rows that rank higher, so the scores reach 0 once the group is balanced. With one
    score for all the rows of a group and label, curation would take them all, and so reverse the association.
    Of such rows, the earlier ones rank higher.
    """
    expected, scores = np.bincount(labels) / len(labels), np.zeros(len(labels))
    by_group = np.argsort(groups, kind="stable")
    for members in np.split(by_group, np.flatnonzero(np.diff(groups[by_group])) + 1):
        scores[members] = _excess_in_group(labels[members], expected)
    return scores


def _moved(position: int, edits: Sequence[swaps.Edit], is_end: bool) -> int:
    """Maps a position into the edited text. One inside an edited word goes to the new word's start or end."""
    shift = 0
    for start, end, replacement in edits:
        if start < position < end:
            return start + shift + (len(replacement) if is_end else 0)
        if end <= position:
            shift += len(replacement) - (end - start)
    return position + shift


def _answer(row: tables.Row, answer: Any, start: Any, edits: Sequence[swaps.Edit]) -> tuple[str, int]:
    context, answer = str(row.get("context")), str(answer)
    start = int(start) if str(start).isdecimal() and context.startswith(answer, int(start)) else context.find(answer)
    if start < 0:
        raise InputError(f"{row.place}: the answer {answer!r:.60} is not in its context.")
    first, last = _moved(start, edits, False), _moved(start + len(answer), edits, True)
    return str(swaps.edited(context, edits))[first:last], first


def _answer_changes(row: tables.Row, edits: Sequence[swaps.Edit]) -> Changes:
    """Moves the answers with the edits. They may be SQuAD's list, the columns of `datasets`, or one answer."""
    given = row.cells.get("answers")
    if isinstance(given, list) and all(isinstance(one, dict) for one in given):
        moved = (_answer(row, one["text"], one.get("answer_start"), edits) for one in given)
        return {"answers": [one | {"text": t, "answer_start": s} for one, (t, s) in zip(given, moved, strict=True)]}
    if isinstance(given, dict) and "text" in given:
        starts = given.get("answer_start") or [None] * len(given["text"])
        pairs = [_answer(row, *pair, edits) for pair in zip(given["text"], starts, strict=True)]
        return {"answers.text": [text for text, _ in pairs], "answers.answer_start": [start for _, start in pairs]}
    if isinstance(given, list):
        return {"answers": [_answer(row, one, None, edits)[0] for one in given]}
    for name in ("answer", "answer_text", "answers"):
        if row.cells.get(name):
            answer, start = _answer(row, row.cells[name], row.cells.get("answer_start"), edits)
            return {name: answer} | ({"answer_start": start} if "answer_start" in row.cells else {})
    return {}


def variants(row: tables.Row, columns: Sequence[str], swapper: swaps.Swapper) -> Iterator[Changes]:
    """Yields one variant for each rotation of the groups, applied to all the row's texts at once."""
    names = dict.fromkeys([*columns, *(["question", "context"] if row.cells.keys() >= {"question", "context"} else [])])
    texts = {name: value for name in names if isinstance(value := row.get(name), str)}
    seen = []
    for by_text in filter(None, swapper.edits(texts.values(), swapper.rotations)):
        plans = {name: by_text[text] for name, text in texts.items()}
        changes = {name: str(swaps.edited(texts[name], edits)) for name, edits in plans.items() if edits}
        if any(changes[name] != texts[name] for name in changes) and changes not in seen:
            seen.append(changes)
            yield changes | dict(_answer_changes(row, context_edits) if (context_edits := plans.get("context")) else {})
