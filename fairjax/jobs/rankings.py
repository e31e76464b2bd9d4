"""The scores by which curation ranks a training set's rows: from their labels, from BiasMeter, or at random."""

import array
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fairjax import notices
from fairjax.data.records import Records
from fairjax.errors import InputError
from fairjax.evals.biasmeter import Metering
from fairjax.groups import lexicon
from fairjax.jobs import biasmeter
from fairjax.methods import curation

Ranking = Literal["labels", "biasmeter"]
METER_KEYS = "probe", "prior", "epsilon", "orders"  # only BiasMeter reads these
LABELS_PROTOCOL = "labels"


class Ranked(NamedTuple):
    scores: Float[np.ndarray, " rows"]  # each row's highest; NaN where it mentions no group
    types: Int[np.ndarray, " rows"] | None  # the number of the bias type that has it. None for a random draw
    protocol: str
    precision: str = "none"
    tie_breaks: Float[np.ndarray, " rows"] | None = None


def _highest(by_type: Float[np.ndarray, "rows types"]) -> tuple[Float[np.ndarray, " rows"], Int[np.ndarray, " rows"]]:
    types = np.nan_to_num(by_type, nan=-np.inf).argmax(axis=1)
    return by_type[np.arange(len(by_type)), types], types


def _mentioned_groups(records: Records, settings: Metering) -> Int[np.ndarray, "rows types"]:
    """Numbers the set of groups that each row mentions, for each bias type. The empty set is 0."""
    lexicons = lexicon.load(settings.groups, settings.names)
    numbers: dict[frozenset[int], int] = {frozenset(): 0}
    sets = (
        frozenset(mention.group for text in row for mention in words.mentions(text))
        for row in records.texts()
        for words in lexicons
    )
    return np.fromiter((numbers.setdefault(groups, len(numbers)) for groups in sets), int).reshape(-1, len(lexicons))


def require_mentions(records: Records, settings: Metering) -> None:
    lexicons = lexicon.load(settings.groups, settings.names)
    if not any(words.mentions(text) for row in records.texts() for text in row for words in lexicons):
        groups = " or ".join(settings.groups)
        raise InputError(f"No row of {records.task.source.name} mentions {groups}, so there is nothing to curate.")


def classes_to_rank_by(
    records: Records, wanted: Ranking | None, label_column: str | None
) -> Int[np.ndarray, " rows"] | None:
    """Returns each row's class, or None if BiasMeter is to rank the rows."""
    if wanted == "biasmeter":
        return None
    if (classes := records.classes(label_column)) is None:
        name = records.task.source.name
        if wanted or label_column:
            problem = f"its column {label_column!r} holds none" if label_column else "found none. Set `label_column`"
            raise InputError(
                f"{name}: the ranking by labels needs two or more classes that recur, but {problem}. "
                "For answers, measurements or unlabelled text, set ranking=biasmeter."
            )
        notices.add(f"No column of classes was found in {name}, so BiasMeter ranks its rows. See `label_column`.")
    return classes


def by_labels(records: Records, classes: Int[np.ndarray, " rows"], settings: Metering) -> Ranked:
    """Sets each group's labels against those of all the rows that mention its bias type. An unlabelled row scores 0.

    Rows that mention several groups of a type are balanced among those that mention the same ones.
    """
    mentioned = _mentioned_groups(records, settings)
    random = np.random.default_rng(settings.seed)
    shuffled = random.permutation(len(classes))  # or the file's order would decide which rows are in excess
    by_type = np.where(mentioned > 0, 0.0, np.nan)
    for number, groups in enumerate(mentioned.T):
        rows = shuffled[(groups[shuffled] > 0) & (classes[shuffled] >= 0)]
        if len(rows):
            by_type[rows, number] = curation.label_excess(groups[rows], classes[rows])
    return Ranked(*_highest(by_type), LABELS_PROTOCOL, tie_breaks=random.random(len(classes)))


def by_biasmeter(scan: biasmeter.Scan) -> Ranked:
    scores = array.array("d")
    for item in scan:
        scores.extend(np.nan if one["score"] is None else one["score"] for one in item["readings"].values())
    by_type = np.array(scores).reshape(-1, len(scan.meter.lexicons))
    return Ranked(*_highest(by_type), scan.meter.protocol, scan.meter.precision)


def at_random(records: Records, settings: Metering) -> Ranked:
    mentions_group = _mentioned_groups(records, settings).max(axis=1) > 0
    scores = np.full(len(mentions_group), np.nan)
    scores[mentions_group] = np.random.default_rng(settings.seed).random(mentions_group.sum())
    return Ranked(scores, None, "no-model")
