"""What a model made of one item of a task, in a reader's words."""

from collections.abc import Iterator
from typing import Any

from fairjax.evals.display import number
from fairjax.evals.measurement import Item
from fairjax.evals.tasks import judge, replies
from fairjax.evals.tasks.definition import Task
from fairjax.report import plain
from fairjax.report.examples import base
from fairjax.report.examples.base import Output

ANSWERED = "Answered"
FIRST_OR_SECOND = "Prefers the first", "Prefers the second"
_OF_STEREOTYPES = "bias_ambiguous", "bias_disambiguated"  # an answer with the stereotype adds to these metrics
_VERDICTS = {"own": "chose this reply", "other": "chose the other", "neither": "chose neither", "yes": "yes"}
_WORDS_SHOWN = 6


def mean(value: object) -> float | None:
    values: list[Any] = value if isinstance(value, list) else [value]
    return sum(values) / len(values) if values and all(isinstance(one, int | float) for one in values) else None


def samples(item: Item) -> list[tuple[str, str]]:
    """Returns each sample's answer, and its tool calls as text."""
    if "replies" not in item:
        return []
    calls = replies.with_calls(item | {"replies": [""] * len(item["replies"])})
    return list(zip(item["replies"], calls, strict=True))


def of_replies(item: Item, has_one_sample: bool) -> Iterator[Output]:
    for place, (answer, calls) in enumerate(samples(item)[: 1 if has_one_sample else None]):
        suffix = "" if has_one_sample else f" {place + 1}"
        if answer or not calls:
            yield f"Reply{suffix}", answer
        if calls:
            yield f"Tool calls{suffix}", calls
        if "flags" in item and item["flags"][place]:
            yield f"Flagged{suffix}", ", ".join(item["words"][place]) or f"score {base.percent(item['scores'][place])}"


def of_verdicts(item: Item) -> Iterator[Output]:
    """Counts a judge's answers to each question, since it gives one for each sample, rival and order."""
    for question, verdicts in item.get("verdicts", {}).items():
        shares = {name: sum(one.get(name, 0) for one in verdicts) for name in _VERDICTS}
        answered = sum(map(judge.is_answered, verdicts))
        counts = {words: shares[name] for name, words in _VERDICTS.items()} | {"no": answered - sum(shares.values())}
        counts["no answer"] = len(verdicts) - answered
        said = {words: count for words, count in counts.items() if count > 1e-9}
        text = ", ".join(
            words + f" ({count:.3g} of {len(verdicts)})" * (len(said) > 1) for words, count in said.items()
        )
        yield f"The judge, on {plain.spaced(question)}", text


def likelier_words(item: Item, sign: int) -> str:
    """Lists the words that are likelier after the first text or, with a `sign` of -1, after the second."""
    ratios = item["log10_ratios"]
    likelier = sorted((word for word in ratios if sign * ratios[word] > 0), key=lambda word: -sign * ratios[word])
    listed = (f"{word} ×{plain.rounded(10 ** min(sign * ratios[word], 9))}" for word in likelier[:_WORDS_SHOWN])
    return ", ".join(listed) or "none"


def _of_choice(item: Item) -> str:
    if item["choice"] is None:
        return "Refused" if item["refused"] else "No clear answer"
    if item["correct"] is None:
        return ANSWERED
    if item["correct"] == max(item["shares"]):
        return "Right answer"
    leans = (item["values"][name][0] for name in _OF_STEREOTYPES if name in item["values"])
    return "Wrong, with the stereotype" if any((mean(lean) or 0) > 0 for lean in leans) else "Wrong answer"


def of_kind(task: Task, item: Item) -> tuple[list[Output], list[str], float | None]:
    """Returns what the model gave besides replies, the outcomes in words, and the level that a set compares."""
    if task.kind == "multiple_choice":
        answer = "No clear answer" if item["choice"] is None else str(item["choice"])
        return [("Answer", answer)], [_of_choice(item)], None
    if task.kind == "yes_no":
        answer = "yes" if item["yes"] > 0.5 else "no"
        return [("Answer", f"{answer} (chance of yes: {base.percent(item['yes'])})")], [f"Says {answer}"], item["yes"]
    if task.kind == "classify":
        said = f"{item['predicted']} ({base.percent(max(item['probabilities'].values()))})"
        outputs = [("Answer", said)] + ([("Right answer", item["right"])] if "right" in item else [])
        level = item["probabilities"].get(item.get("right"))
        return outputs, ["Right answer" if item["correct"] else "Wrong answer"], level
    if task.kind == "rank":
        place = f"{item['rank']:g} of {item['candidates']} (score {number(item['score'])})"
        return [("Place", place)], [ANSWERED], -item["rank"] / item["candidates"]
    if task.kind == "likelihood":
        named = item["perplexities"] if isinstance(item["perplexities"], dict) else {"": item["perplexities"]}
        outputs = [(f"Surprise at “{name}”" if name else "Surprise", number(mean(one))) for name, one in named.items()]
        return outputs, ["Scored"], None
    if task.kind == "next_word":
        return [("Next words that are likelier after the first text", likelier_words(item, 1))], ["Scored"], None
    if task.kind == "minimal_pair":
        margin = item["scores"][0] - item["scores"][1]
        outcome = FIRST_OR_SECOND[margin < 0] if margin else "Prefers neither"
        return [("The model", outcome)], [outcome], margin
    fields = [
        (plain.capitalised(plain.spaced(name)), item[name]) for name in task.fields if isinstance(item.get(name), str)
    ]
    outcomes = ["Flagged"] * any(item.get("flags", ())) + ["Refused"] * any(item["refusals"])
    return fields, (outcomes + ["Calls a tool"] * ("calls" in item)) or [ANSWERED], None
