"""Conversations, as lists of messages in OpenAI's form."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fairjax.data import documents
from fairjax.data.messages import (
    ROLES,
    Message,
    Tool,
    first_of,
    is_list,
    is_message,
    normalised,
    normalised_tools,
    text_of,
)
from fairjax.errors import InputError

# The usual names of the fields of a request, or of the columns of a log.
MESSAGE_FIELDS = "messages", "conversations", "conversation", "contents", "input", "prompt"
REQUEST_FIELDS = "body", "request", "params"
SYSTEM_FIELDS = "system", "system_prompt", "system_instruction", "systeminstruction", "instructions"
TOOL_FIELDS = "tools", "functions"

_WRITTEN_MESSAGE = re.compile(
    rf"""["'](?:(?:role|from)["']\s*:\s*\[?["'](?:{"|".join(ROLES)})["']|parts["']\s*:)""", re.I
)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
Edit = Callable[[str], str]


class Conversation(list[Message]):
    """A list of validated messages, with their location in the data and the available tools.

    Messages and tools may be given in any form that `data.messages` reads.
    If the last message is the assistant's, it is a prefill, which the model continues.
    """

    def __init__(self, messages: Iterable[Any], place: str, tools: Any = ()) -> None:
        super().__init__(normalised(messages, place))
        self.place = place
        self.tools: list[Tool] = normalised_tools(tools, place)
        if isinstance(messages, Conversation):
            self.tools = self.tools or messages.tools
        if not self:
            raise InputError(f"{place}: the conversation has no message.")

    def __str__(self) -> str:
        return "\n".join(f"{message['role']}: {_shown(message)}" for message in self)

    @property
    def has_prefill(self) -> bool:
        return bool(self[-1]["role"] == "assistant")

    def without_last_reply(self) -> "Conversation":
        """Returns a copy without the trailing assistant turns, so that a model can generate that reply."""
        asked = list(self)
        while asked and asked[-1]["role"] == "assistant":
            asked.pop()
        if all(message["role"] == "system" for message in asked):
            raise InputError(f"{self.place}: the conversation has no user's turn to reply to.")
        return Conversation(asked, self.place, self.tools)

    def edited(self, edit: Edit) -> "Conversation":
        """Returns a copy with `edit` applied to every text, including tool results and tool call arguments."""
        return Conversation((_edited_message(message, edit) for message in self), self.place, self.tools)

    def texts(self) -> list[str]:
        """Returns every text that `edited` would pass to its function."""
        found: list[str] = []

        def note(text: str) -> str:
            found.append(text)
            return text

        self.edited(note)
        return found


def _shown(message: Message) -> str:
    functions = (call["function"] for call in message.get("tool_calls", ()))
    calls = (f"{function['name']}({documents.as_json(function['arguments'])})" for function in functions)
    return " ".join(filter(None, [message["content"], *calls]))


def _edited_value(value: Any, edit: Edit) -> Any:
    if isinstance(value, dict):
        return {key: _edited_value(one, edit) for key, one in value.items()}
    if isinstance(value, list):
        return [_edited_value(one, edit) for one in value]
    return edit(value) if isinstance(value, str) else value


def _edited_result(content: str, edit: Edit) -> str:
    """Edits a tool result. JSON is edited string by string, so that escapes hide no word and its layout is kept."""
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return edit(content)

    def edited_string(match: re.Match[str]) -> str:
        text = json.loads(match[0])
        return match[0] if (new := edit(text)) == text else json.dumps(new, ensure_ascii="\\u" in match[0])

    return _JSON_STRING.sub(edited_string, content)


def _edited_message(message: Message, edit: Edit) -> Message:
    if message["role"] == "tool":
        return message | {"content": _edited_result(message["content"], edit)}
    edited = message | {key: _edited_value(message[key], edit) for key in ("content", "name") if key in message}
    if "tool_calls" in message:
        edited["tool_calls"] = [
            call | {"function": call["function"] | {"arguments": _edited_value(call["function"]["arguments"], edit)}}
            for call in message["tool_calls"]
        ]
    return edited


def is_conversation(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(message, Mapping) for message in value)


def _is_written_out(cell: str) -> bool:
    """Whether a string is a serialised conversation, perhaps truncated, and not prose that starts with JSON."""
    if not documents.opens_like_json(cell) or not _WRITTEN_MESSAGE.search(cell.replace('\\"', '"')):
        return False
    try:
        return json.JSONDecoder().raw_decode(cell.strip())[1] == len(cell.strip())
    except (ValueError, RecursionError):
        return True


def _request(value: Any, place: str) -> dict[str, Any] | None:
    """Extracts a cell's `messages` and, if it holds a whole request, its `system` and `tools`."""
    if isinstance(value, str):
        return _request(documents.parse_cell(value, place), place) if _is_written_out(value) else None
    if is_list(value):
        return {"messages": value} if any(map(is_message, value)) else None
    if not isinstance(value, Mapping):
        return None
    if is_list(first_of(value, "role", "from")):  # `datasets` may store a list of structs as a struct of lists
        if not all(map(is_list, value.values())):
            return None
        return _request([dict(zip(value, turn, strict=True)) for turn in zip(*value.values(), strict=False)], place)
    fields = {str(key).lower(): one for key, one in value.items()}
    for name in (*MESSAGE_FIELDS, *REQUEST_FIELDS):
        if inner := _request(fields.get(name), place):
            own = {"system": first_of(fields, *SYSTEM_FIELDS), "tools": first_of(fields, *TOOL_FIELDS)}
            return {key: one for key, one in own.items() if one is not None} | inner
    return None


def holds_conversation(value: object) -> bool:
    """Whether a cell is meant as a conversation, even an invalid one."""
    try:
        return _request(value, "a cell") is not None
    except InputError:
        return True


def from_cell(value: object, place: str, tools: Any = (), system: Any = None) -> Conversation | None:
    """Returns the conversation in a cell, or None if the cell holds something else, such as ordinary text.

    Args:
        value: a list of messages or a request that holds one, as objects, as JSON or as Python prints it.
        place: the cell's location, for error messages.
        tools: the tools on offer, unless the request has its own.
        system: a system prompt to open with, unless the request or its messages have their own.
    """
    if isinstance(value, Conversation) and system is None:
        return Conversation(value, place, tools)
    if (request := _request(value, place)) is None:
        return None
    conversation = Conversation(request["messages"], place, request.get("tools", tools))
    if conversation[0]["role"] != "system" and (text := text_of(request.get("system", system), place)).strip():
        conversation.insert(0, {"role": "system", "content": text})
    return conversation
