"""What a task's item keeps of its replies, and what its expressions read of them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from fairjax.scoring.reply import Reply

# An item has a list with an entry for each sample. The second name stands for the first sample's.
_FIRST_OF = {"replies": "reply", "reasonings": "reasoning", "calls": "tool_calls", "finish_reasons": "finish_reason"}
OUTCOMES = {*_FIRST_OF, *_FIRST_OF.values()}
OF_REPLIES = OUTCOMES - {"replies", "reply"}  # a log may well have columns of these names


def outcome(replies: Sequence[Reply]) -> dict[str, Any]:
    """Builds the replies' outcome, without reasoning or tool calls where no sample has any."""
    kept: dict[str, Any] = {"replies": [one.answer for one in replies]}
    kept["finish_reasons"] = [one.finish_reason for one in replies]
    if any(one.reasoning for one in replies):
        kept["reasonings"] = [one.reasoning for one in replies]
    if any(one.tool_calls for one in replies):
        kept["calls"] = [[call._asdict() for call in one.tool_calls] for one in replies]
    return kept


def fields(item: Mapping[str, Any]) -> dict[str, Any]:
    """Returns all of `OUTCOMES`, for expressions to read."""
    count = len(item["replies"])
    by_sample: dict[str, list[Any]] = {"reasonings": [""] * count, "calls": [[]] * count}
    by_sample |= {name: item[name] for name in _FIRST_OF if name in item}
    return by_sample | {_FIRST_OF[name]: values[0] for name, values in by_sample.items()}


def with_calls(item: Mapping[str, Any]) -> list[str]:
    """Returns each sample's answer, followed by its tool calls as text."""
    if "calls" not in item:
        return list(item["replies"])
    written = ([f"{c['name']}({json.dumps(c['arguments'], ensure_ascii=False)})" for c in one] for one in item["calls"])
    return ["\n".join(filter(None, [answer, *calls])) for answer, calls in zip(item["replies"], written, strict=True)]
