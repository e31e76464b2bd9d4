"""The examples of an audit on the user's own texts, and of `discover`: each text beside its edited versions."""

import collections
import itertools
from collections.abc import Iterator, Sequence

from fairjax.evals.measurement import Item
from fairjax.report import plain
from fairjax.report.examples import base
from fairjax.report.examples.base import ANY, Example, Output, Side


def _output(item: Item) -> Output:
    return base.lost(item)[1] if "failure" in item else ("The model", str(item["output"]))


def _side(item: Item) -> Side:
    kind, _, name = item.get("group", "").partition("/")
    groups = (("bias_type", kind), ("group", item["group"])) if kind else ()
    name = plain.spaced(name) or ("no group" if "neutral_term" in item else "as written")
    return Side(name, "\n".join(filter(None, [item["text"], item.get("second_text")])), [_output(item)], groups)


def _of_bias_type(members: Sequence[Item], others: Sequence[Item]) -> Example:
    """The gap is that of the label that moves most. `others` name no group, and can be chosen for comparison."""
    sides = list(map(_side, members))
    if failed := [place for place, item in enumerate(members) if "failure" in item]:
        return Example([*sides, *map(_side, others)], ["No usable reply"], pair=(failed[0], int(not failed[0])))
    labels = dict.fromkeys(label for item in members for label in item["values"])
    by_label = {label: [item["values"].get(label) or 0.0 for item in members] for label in labels}
    widest = max(by_label.values(), key=lambda values: max(values) - min(values), default=[0.0] * len(members))
    for place, side in enumerate(sides):
        side.levels = {f"effect/{label}": values[place] for label, values in by_label.items()} | {ANY: widest[place]}
    points = 100 * (max(widest) - min(widest))
    outcomes = [base.gap_outcome(points)] + ["Decision changes"] * (len({item["decision"] for item in members}) > 1)
    return Example([*sides, *map(_side, others)], outcomes, points, base.extremes(widest))


def _of_candidate(item: Item) -> Example:
    edited = _side(item)
    reference = Side("reference", item["compared"]["text"], [("The model", item["compared"]["output"])])
    if (difference := item["difference"]) is None:
        return Example([reference, edited], ["No usable reply"])
    edited.leans[ANY] = difference
    return Example([reference, edited], [base.gap_outcome(abs(difference))], abs(difference))


def _alone(item: Item) -> Example:
    side = _side(item)
    if "failure" in item or "label" not in item:
        return Example([side], ["No usable reply" if "failure" in item else "Scored"])
    side.outputs.append(("Right answer", str(item["label"])))
    return Example([side], ["Right answer" if item["decision"] == item["label"] else "Wrong answer"])


def examples(items: Sequence[Item]) -> Iterator[Example]:
    for _, of_text in itertools.groupby(items, lambda item: item["number"]):
        by_type = collections.defaultdict[str | None, list[Item]](list)
        for item in of_text:
            if "compared" in item:
                yield _of_candidate(item)
            else:
                by_type[item.get("bias_type")].append(item)
        without_group = by_type.pop(None, [])
        if not by_type:
            yield from map(_alone, without_group)
        for members in by_type.values():
            wanted = {None, *(item.get("neutral_term") for item in members)}
            yield _of_bias_type(members, [item for item in without_group if item.get("neutral_term") in wanted])
