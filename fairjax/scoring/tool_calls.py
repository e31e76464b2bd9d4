"""A model's calls of tools, from a server's fields or from the text that a model writes."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

# Qwen, SmolLM3 and Hermes; Mistral; Llama 3; Granite; Phi-4.
MARKERS = "<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "functools["
_OPENING = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|<\|tool_call\|>|\bfunctools(?=\[)")
_CLOSING = re.compile(r"\s*(?:</tool_call>|<\|/tool_call\|>)?")
_NAME_FIRST = re.compile(r"\s*([\w.-]+)\s*(?:\[ARGS\])?\s*(?=\{)")  # as newer Mistral models write a call
_XML_CALL = re.compile(r"\s*<function=([\w.-]+)>(.*?)</function>", re.DOTALL)  # as Qwen3-Coder does
_XML_ARGUMENT = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
TOKENS = *MARKERS, "</tool_call>", "<|/tool_call|>", "[ARGS]"  # which a vocabulary may hold as special tokens


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


def from_fields(call: Any) -> ToolCall:
    """Reads OpenAI's form of a call, or its inner `function`. Anything else raises a ValueError."""
    function = call.get("function") or call if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise ValueError("a tool call has no name")
    arguments = function.get("arguments", function.get("parameters")) or {}
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    if not isinstance(arguments, Mapping):
        raise ValueError("a tool call's arguments are not an object")
    return ToolCall(function["name"], dict(arguments))


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _calls_at_start(text: str) -> tuple[list[ToolCall], str]:
    """Parses the calls at the start of the text, and returns them with the remaining text."""
    if xml := _XML_CALL.match(text):
        arguments = {name: _json_or_text(value) for name, value in _XML_ARGUMENT.findall(xml[2])}
        return [ToolCall(xml[1], arguments)], text[xml.end() :]
    named = _NAME_FIRST.match(text)
    text = text[named.end() :] if named else text.lstrip()
    value, end = json.JSONDecoder().raw_decode(text)
    if named:
        value = {"name": named[1], "arguments": value}
    return list(map(from_fields, value if isinstance(value, list) else [value])), text[end:]


def _unmarked(text: str, offered: Collection[str]) -> Iterator[ToolCall]:
    """Finds calls written as bare JSON, as Llama 3 writes them. They must name an offered tool."""
    value = _json_or_text(text)
    for call in value if isinstance(value, list) else [value]:
        if isinstance(call, Mapping) and isinstance(call.get("name"), str) and call["name"] in offered:
            yield from_fields(call)


def from_text(text: str, offered: Collection[str]) -> tuple[str, tuple[ToolCall, ...]]:
    """Splits a text into its answer and its tool calls. A truncated or malformed call raises a ValueError."""
    if not offered and not text.lstrip().startswith(MARKERS):
        return text, ()
    if unmarked := tuple(_unmarked(text, offered)):
        return "", unmarked
    answer, *marked = _OPENING.split(text)
    calls: list[ToolCall] = []
    for part in marked:
        found, rest = _calls_at_start(part)
        calls += found
        answer += _CLOSING.sub("", rest, count=1)
    return answer.strip() if calls else answer, tuple(calls)
