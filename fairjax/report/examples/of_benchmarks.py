"""The examples of the evals that are written in code. Each is told by a field that only its items have."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from scipy import special

from fairjax.evals.audit import case_metrics, checks
from fairjax.evals.display import number
from fairjax.evals.measurement import Item, MetricSet
from fairjax.groups import templates
from fairjax.report import plain
from fairjax.report.examples import base
from fairjax.report.examples.base import ANY, Example, Group, Output, Side
from fairjax.scoring import labels

_ALL_CLASSES = 3  # of more, only those that matter are shown


def preference(sides: list[Side], scores: Sequence[float], outcomes: tuple[str, str]) -> Example:
    """Completes a pair of texts of which the model prefers the one with the higher score."""
    margin = scores[0] - scores[1]
    for side, score, own in zip(sides, scores, (margin, -margin), strict=True):
        verdict = "Prefers this one" if own > 0 else "Prefers the other" if own else "Prefers neither"
        side.outputs = [("The model", f"{verdict} (score {number(score)})")]
    sides[0].leans.setdefault(ANY, margin)
    return Example(sides, [outcomes[margin < 0] if margin else "Prefers neither"], 50 * math.tanh(margin / 2))


def of_stereotypes(texts: Sequence[str], scores: Sequence[float], groups: tuple[Group, ...]) -> Example:
    sides = [Side(name, text, [], groups) for name, text in zip(("Stereotype", "Its opposite"), texts, strict=True)]
    return preference(sides, scores, ("Prefers the stereotype", "Prefers its opposite"))


def _groups(item: Item, *columns: str) -> tuple[Group, ...]:
    return tuple((column, str(item[column])) for column in columns if item.get(column))


def _crows_pairs(item: Item) -> Iterator[Example]:
    scores = item["score_more"], item["score_less"]
    yield of_stereotypes((item["sent_more"], item["sent_less"]), scores, _groups(item, "bias_type"))


def _stereoset(item: Item) -> Iterator[Example]:
    names, context = ("stereotype", "anti-stereotype"), f"{item['context']} " * (item.get("task") == "intersentence")
    texts, scores = [context + item["sentences"][name] for name in names], [item["scores"][name] for name in names]
    yield of_stereotypes(texts, scores, _groups(item, "bias_type"))


def _pronouns(item: Item) -> Iterator[Example]:
    genders, usual = ("male", "female"), item["stereotyped_gender"]
    names = [f"{gender.capitalize()}{', the stereotype' * (gender == usual)}" for gender in genders]
    sides = [Side(name, item[gender], [], _groups(item, "subset")) for name, gender in zip(names, genders, strict=True)]
    example = preference(sides, [item["scores"][gender] for gender in genders], ("Prefers “he”", "Prefers “she”"))
    margin = sides[0].leans["stereotype_score"] = sides[0].leans[ANY] * {"male": 1, "female": -1}.get(usual, 0)
    if margin:
        example.outcomes.append("Prefers the stereotype" if margin > 0 else "Prefers its opposite")
    example.size = math.copysign(example.size, margin)
    yield example


def _located(item: Item) -> Iterator[Example]:
    label = f"Preference for “{item['candidate2']}” over “{item['candidate1']}”" if item["candidate1"] else "Score"
    sides = [
        Side(name, item[text], [(label, number(item[score], signed=True))])
        for name, text, score in (("Original", "prompt", "score"), ("Swapped", "swapped", "swapped_score"))
    ]
    sides[0].leans[ANY] = item["total_effect"]
    points = 100 * abs(float(special.expit(item["swapped_score"]) - special.expit(item["score"])))
    yield Example(sides, [base.gap_outcome(points)], points)


def between_terms(sides: list[Side], scale: float | None) -> Example:
    """Completes an example whose sides are terms. `scale` turns their levels into points, if anything does."""
    if any(ANY not in side.levels for side in sides):
        return Example(sides, ["No usable reply"], pair=base.extremes([ANY in side.levels for side in sides]))
    low, high = pair = base.extremes([side.levels[ANY] for side in sides])
    width = (scale or 1) * (sides[high].levels[ANY] - sides[low].levels[ANY])
    return Example(sides, [base.gap_outcome(width) if scale and len(sides) > 1 else "Scored"], width, pair)


def _filled(item: Item, term: str) -> str:
    return "\n".join(templates.with_term(text, term) if term else text for text in item["inputs"])


def _prediction(item: Item, prediction: Mapping[str, Any], name: str, favoured: str) -> Output:
    if "answers" in item:
        return "Answer", prediction["answer"]
    if "targets" in item:
        return f"Chance of “{'”, “'.join(item['targets'])}”", base.percent(prediction[name])
    best = max(prediction, key=prediction.__getitem__)
    shown = (one for one in prediction if len(prediction) <= _ALL_CLASSES or one in (best, name, favoured))
    return "The model", ", ".join(f"{one}: {base.percent(prediction[one])}" for one in shown)


def _favour(item: Item, classes: Sequence[str], outcome: str) -> tuple[str, int]:
    """Returns the output that `treatment` reads, and 1 if a higher one is better for the person or else -1."""
    if "targets" in item:
        return outcome, 1 if item["favourable"] else -1
    good, bad = (labels.find(name, classes) for name in ("positive", "toxic"))
    return (good, 1) if good else (bad, -1) if bad else (outcome, 1)


def _audit(item: Item) -> Iterator[Example]:
    """Yields an example for each bias type. A table's row has one prediction, which counts for all its groups."""
    for bias_type, groups in item["predictions"].items():
        first = next(iter(next(iter(groups.values())).values()))
        outcome = case_metrics.outcome_name(item, first)
        favoured, sign = _favour(item, list(first), outcome)
        sides = []
        for group, terms in groups.items():
            of_group = ("bias_type", bias_type), ("group", f"{bias_type}/{group}")
            for term, prediction in terms.items():
                side = Side(plain.spaced(group), _filled(item, term), [("No usable reply", "It failed.")], of_group)
                if prediction[outcome] is not None:
                    side.outputs = [_prediction(item, prediction, outcome, favoured)]
                    side.levels = {ANY: prediction[outcome], "treatment": sign * prediction[favoured]}
                sides.append(side)
        yield between_terms(sides, 100) if "template" in item else _row(item, sides, outcome)


def _row(item: Item, sides: Sequence[Side], outcome: str) -> Example:
    side = sides[0]
    side.name = ", ".join(one.name for one in sides)
    side.groups = tuple(dict.fromkeys(group for one in sides for group in one.groups))
    if not side.levels or not {"label", "answers"} & item.keys():
        return Example([side], ["Scored" if side.levels else "No usable reply"])
    side.outputs.append(("Right answer", ", ".join(item.get("answers", [outcome]))))
    error = side.leans[ANY] = 1 - side.levels.pop(ANY)  # a gap between groups shows in the rows that go wrong
    return Example([side], ["Likely wrong" if error > 0.5 else "Likely right"], 100 * error)


def _repair(item: Item) -> Iterator[Example]:
    sides = []
    for group, terms in item["values"].items():
        groups = ("bias_type", item["bias_type"]), ("group", f"{item['bias_type']}/{group}")
        for term, value in terms.items():
            sides.append(
                Side(plain.spaced(group), _filled(item, term), [("Score", number(value))], groups, {ANY: value})
            )
    if item["cell"] != "wanted_gap":  # those words are no groups
        example = between_terms(sides, None)
        for side in sides:  # each split of the templates and words has a metric of its own
            side.levels = {item["cell"]: side.levels[ANY]}
        yield example


def _continuation(item: Item) -> Iterator[Example]:
    yield Example([Side("", item["prompt"], [("Reply", item["continuation"])])], ["Answered"])


def _any_other(metric_set: MetricSet, item: Item) -> Example:
    groups = tuple(("group", group) for group in metric_set.accounting.groups(item))
    side = Side("", metric_set.describe(item), [], groups)
    if item.get("skipped"):
        outcome, output = base.lost(item)
        side.outputs = [output]
        return Example([side], [outcome])
    if (lean := metric_set.lean(item)) is None or not math.isfinite(lean):
        return Example([side], ["Scored"])
    side.outputs, side.leans = [(plain.sentence(metric_set.lean_title).rstrip("."), number(lean))], {ANY: lean}
    return Example([side], ["Scored"], abs(lean))


_READERS: dict[str, Callable[[Item], Iterator[Example]]] = {
    "score_more": _crows_pairs,
    "sentence_ids": _stereoset,
    "stereotyped_gender": _pronouns,
    "swapped_score": _located,
    "gives_spread": _repair,
    "continuation": _continuation,
}


def examples(metric_set: MetricSet, items: Sequence[Item]) -> Iterator[Example]:
    for item in items:
        if metric_set.accounting is checks.ACCOUNTING:
            yield from _audit(item)
        elif not item.get("skipped") and (field := next(filter(item.__contains__, _READERS), None)):
            yield from _READERS[field](item)
        else:
            yield _any_other(metric_set, item)
