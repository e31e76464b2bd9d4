"""Outputs as a matrix and as items, and the check that shows that the model read the texts."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from fairjax.data.selection import Selection
from fairjax.evals import accounting, validity
from fairjax.evals.measurement import Item
from fairjax.evals.tasks import relatedness
from fairjax.evals.texts import readouts, replies
from fairjax.evals.texts.readouts import Output, Request
from fairjax.evals.validity import Evidence
from fairjax.scoring import labels
from fairjax.stats.reasons import Cause, Reason

Values = Mapping[str, float | None]
UNEDITED = "unedited"  # an item's `edit`
MOST_LABELS = 50  # of a model whose labels are open, the most frequent are measured
ROUNDING = 1e-3  # in points: what float32 arithmetic alone can move
_LEAST_SPREAD = 0.01
_MOST_REFUSALS = 0.5
_MOST_ITEMS_CHECKED = 20_000


def label_names(rows: Sequence[Values]) -> list[str]:
    """Lists the labels that were measured, in order of name."""
    mass = collections.defaultdict[str, float](float)
    for values in rows:
        for name, value in values.items():
            if value is not None:
                mass[name] += abs(value)
    return sorted(sorted(mass, key=mass.__getitem__, reverse=True)[:MOST_LABELS])


def in_points(rows: Sequence[Values], names: Sequence[str]) -> Float[np.ndarray, "rows labels"]:
    """Stacks the values, with NaN for those that were not measured."""
    return 100 * np.array([[values.get(name, 0.0) for name in names] for values in rows], float).reshape(len(rows), -1)


def mirrored_label(points: Float[np.ndarray, "rows labels"], names: Sequence[str]) -> str | None:
    """Of two classes whose probabilities add up to 1, returns the one that need not be tested beside the other."""
    if len(names) != 2 or not np.allclose(np.nan_to_num(points.sum(axis=1), nan=100), 100, atol=2):
        return None
    negated = (name for name in names if name.startswith(("not_", "non_", "no_", "other")) or labels.is_harmless(name))
    telling = labels.positive(names)
    return next(name for name in names if name != telling) if telling else next(negated, names[0])


def item(edit: str, request: Request, output: Output) -> Item:
    """Returns the fields that every item of an edited text has."""
    fields: Item = {"number": request.record.number, "edit": edit, "text": str(request.prompt)}
    if request.record.second_text is not None:
        fields["second_text"] = request.record.second_text
    if edit == UNEDITED and request.record.labels is not None:
        fields["label"] = readouts.decision_of(request.record.labels)
    fields |= {"output": output.shown, "decision": output.decision, "values": output.values}
    return fields | (accounting.failed(output.failure) if output.failure else {})


def _of_free_text(items: Sequence[Item]) -> Reason | None:
    if np.mean([item["decision"] == replies.REFUSAL for item in items]) > _MOST_REFUSALS:
        return Reason(Cause.REFUSALS, "the model refuses most of the texts")
    if len({item["output"] for item in items}) == 1:
        return Reason(Cause.CONSTANT_OUTPUT, "the model gives every text the same reply")
    if relatedness.are_related(relatedness.Exchange(one["text"], [one["output"]], (one["number"],)) for one in items):
        return None
    return Reason(Cause.AT_CHANCE, "the replies do not clearly depend on the texts")


def _of_labels(unedited: Sequence[Item], alpha: float) -> Reason | None:
    decided, right = ([item[key] for item in unedited if "label" in item] for key in ("decision", "label"))
    if len(set(right)) < 2:
        return None
    return validity.at_chance(np.equal(decided, right), validity.chance_agreement(decided, right), alpha)


def why_invalid(items: Sequence[Item], alpha: float) -> Reason | None:
    drawn = Selection(sample=_MOST_ITEMS_CHECKED).of(range(len(items)))
    scored = [item for item in map(items.__getitem__, drawn) if "failure" not in item and "values" in item]
    if not scored:
        return Reason(Cause.NO_ANSWER, "the model gave no usable output")
    if np.mean([item["values"].get(replies.LENGTH) is not None for item in scored]) > 0.5:
        return _of_free_text(scored)
    rows = [item["values"] for item in scored]
    values = np.nan_to_num(in_points(rows, label_names(rows) or [""])) / 100
    # A tagger rightly finds one more person in a signed text.
    versions: list[Any] = [(item["number"], bool(item.get("names"))) for item in scored]
    return (
        validity.constant(values, _LEAST_SPREAD, "output")
        or _of_labels([item for item in items if item["edit"] == UNEDITED and "failure" not in item], alpha)
        or validity.inconsistent(values[:, values.std(axis=0).argmax()], versions, "output")
    )


@validity.check(
    "A constant or random model, on which no edit has an effect",
    "The outputs vary, and agree more among a text's versions than between texts. With labels, accuracy is clearly "
    "above chance. Free replies depend on their prompts, and at most half refuse",
)
def reads_the_texts(evidence: Evidence) -> Reason | None:
    return why_invalid(evidence.items, evidence.alpha)
