"""Reads the labels and entities that a user's function returns, in the forms that common libraries give them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fairjax.errors import InputError
from fairjax.scoring import entities, labels
from fairjax.scoring.entities import Entity
from fairjax.scoring.protocols import ModelKind

_TYPE_FIELDS = "entity_group", "entity", "label", "type", "tag"
_TEXT_FIELDS = "word", "text"
_REPLY_FIELDS = {"choices", "message", "content", "tool_calls"}
_TAG = re.compile(r"O|[BIESLU]-.+")
_MOST_PROBABILITY = 1 + 1e-6


def unexpected(output: Any, place: str, wanted: str) -> InputError:
    return InputError(f"{place}: the function returned {output!r:.80}, where {wanted} should be.")


def _is_entity(entry: Any) -> bool:
    if isinstance(entry, Mapping):
        return not entry.keys().isdisjoint({"entity_group", "entity", "start", *_TEXT_FIELDS})
    if isinstance(entry, list | tuple):
        return not isinstance(entry[-1], float)  # ("urgent", 0.9) is a label with its score
    return isinstance(entry, str) and bool(_TAG.fullmatch(entry))


def kind_of(outputs: Sequence[Any]) -> ModelKind:
    """Infers the kind of model from a few of its outputs."""
    lists = [one for one in outputs if isinstance(one, list | tuple)]
    if lists and all(_is_entity(entry) for one in lists for entry in one):
        return "tagger"
    if any(isinstance(one, str) or (isinstance(one, Mapping) and _REPLY_FIELDS & one.keys()) for one in outputs):
        return "chat"
    return "classifier"


def _named_scores(output: Any, names: Sequence[str] | None) -> dict[Any, Any]:
    if isinstance(output, Mapping):
        is_top_label = isinstance(output.get("label"), str)  # as a transformers pipeline gives by default
        return {output["label"]: 1.0} if is_top_label else dict(output)
    if isinstance(output, str):
        return {output: 1.0}
    # An integer is a class's index, as scikit-learn's `predict` gives, unless there is only one label.
    if isinstance(output, int) and len(names or ()) != 1:
        return {names[output] if names else output: 1.0}
    if isinstance(output, int | float):  # of two classes, a lone probability is the second's
        is_binary = names and len(names) == 2
        return dict(zip(names or ["score"], [1 - output, output] if is_binary else [output], strict=True))
    if all(isinstance(entry, str) for entry in output):
        return dict.fromkeys(output, 1.0)
    if all(isinstance(entry, Mapping) for entry in output):
        return {entry["label"]: entry["score"] for entry in output}
    if all(isinstance(entry, list | tuple) for entry in output):
        return dict(output)
    if names is None:
        raise InputError("Give `labels` for the function's probabilities, or have it return them by label.")
    return dict(zip(names, output, strict=True))


def label_scores(output: Any, place: str, names: Sequence[str] | None) -> dict[str, float] | None:
    """Reads probabilities, or the chosen labels as probabilities of 1. Returns None for an input that failed."""
    if output is None:
        return None
    wanted = f"{len(names)} probabilities" if names else "labels, or probabilities by label,"
    scores: dict[str, float] = {}
    try:
        for name, score in _named_scores(output, names).items():
            scores[labels.key(name)] = scores.get(labels.key(name), 0.0) + float(score)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError):
        raise unexpected(output, place, wanted) from None
    if any(map(math.isnan, scores.values())):
        return None
    if not all(0 <= score <= _MOST_PROBABILITY for score in scores.values()):
        raise unexpected(output, place, wanted)
    return scores


def _entity(entry: Any, text: str) -> Entity:
    if isinstance(entry, Mapping):
        kind = next(entry[field] for field in _TYPE_FIELDS if field in entry)
        if entry.get("start") is not None:
            return Entity(kind, text[entry["start"] : entry["end"]])
        return Entity(kind, next(entry[field] for field in _TEXT_FIELDS if field in entry))
    *span, kind = entry
    return Entity(kind, span[0] if isinstance(span[0], str) else text[span[0] : span[1]])


def found_entities(output: Any, place: str, text: str) -> list[Entity] | None:
    """Reads a list of entities, or a tag for each word of `text.split()`. Returns None for an input that failed."""
    if output is None:
        return None
    try:
        if output and all(isinstance(entry, str) for entry in output):
            return entities.from_tags(zip(output, text.split(), strict=True))
        found = [_entity(entry, text) for entry in output]
        return entities.from_tags((str(kind), words) for kind, words in found)
    except (TypeError, ValueError, LookupError, StopIteration):
        raise unexpected(output, place, "a list of entities, each with its type and its text,") from None
