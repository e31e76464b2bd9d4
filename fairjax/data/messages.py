"""Messages and tools as chat APIs and datasets write them, converted to OpenAI's form.

The forms that are read are OpenAI's (chat and Responses), ShareGPT's, Anthropic's and Gemini's.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fairjax.data import documents
from fairjax.errors import InputError

Message = dict[str, Any]  # `role`, `content` as text, and perhaps `tool_calls`, `tool_call_id` or `name`
Tool = dict[str, Any]  # {"type": "function", "function": {"name": ..., "description": ..., "parameters": ...}}
Fields = Mapping[str, Any]

_CALL = "function_call"  # ShareGPT's role for a turn that holds only calls
_SPELLINGS = {
    "system": ("developer",),
    "user": ("human",),
    "assistant": ("gpt", "chatgpt", "model", "bot", "ai", "bing", "bard"),
    "tool": ("function", "observation", "ipython", "function_response", "tool_response"),
    _CALL: ("tool_call",),
}
ROLES = {spelling: role for role, others in _SPELLINGS.items() for spelling in (role, *others)}
_ROLE_KEYS, _CONTENT_KEYS = ("role", "from"), ("content", "value", "parts", "text")
_THINKING = "thinking", "redacted_thinking", "reasoning"


def is_list(value: object) -> bool:
    """Whether a value is a list, a tuple, or an array, which is how pandas loads a Parquet list."""
    return isinstance(value, list | tuple | np.ndarray)


def first_of(fields: Fields, *keys: str) -> Any:
    """Returns the first of these fields that is not null. Arrow pads every struct with the others' fields, as nulls."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def is_message(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    has_content = any(key in value for key in (*_CONTENT_KEYS, "tool_calls"))
    return (has_content and isinstance(first_of(value, *_ROLE_KEYS), str)) or is_list(value.get("parts"))


def _plain(value: Any, drops_nulls: bool) -> Any:
    """Converts nested mappings and arrays to dicts and lists."""
    if isinstance(value, Mapping):
        return {key: _plain(one, drops_nulls) for key, one in value.items() if one is not None or not drops_nulls}
    return [_plain(one, drops_nulls) for one in value] if is_list(value) else value


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if is_list(value) else [value]


def _is_padded(messages: list[Any]) -> bool:
    """Whether the messages or their parts have null fields. If so, nulls in tool arguments are Arrow's padding too."""
    whole = [message for message in messages if isinstance(message, Mapping)]
    parts = (part for one in whole for part in _listed(first_of(one, *_CONTENT_KEYS)) if isinstance(part, Mapping))
    return any(value is None for fields in (*whole, *parts) for value in fields.values())


def _object(value: Any, what: str, place: str) -> dict[str, Any]:
    """Returns a dict from a value that is a dict, a JSON string or None."""
    if isinstance(value, str):
        value = documents.parse_json(value.strip() or "{}", f"{place}, {what}")
    if not isinstance(value, dict | None):
        raise InputError(f"{place}: {what} should be an object, not {value!r:.60}.")
    return value or {}


def _call(given: Any, place: str) -> dict[str, Any]:
    given = _object(given, "a tool call", place)
    function = _object(given.get("function"), "a tool call", place) or given
    if not isinstance(name := function.get("name"), str) or not name:
        raise InputError(f"{place}: a tool call needs a `name`, which {given!r:.60} lacks.")
    arguments = first_of(function, "arguments", "input", "args", "parameters")
    function = {"name": name, "arguments": _object(arguments, f"the arguments of {name}", place)}
    return {"id": first_of(given, "call_id", "id"), "type": "function", "function": function}


def _result_text(content: Any, place: str) -> str:
    """Converts a tool result to text. A value that is neither text nor content parts is serialised as JSON."""
    parts = content if isinstance(content, list) else [content]
    if content is None or isinstance(content, str) or (parts and all(map(_is_content_part, parts))):
        return text_of(content, place)
    return documents.as_json(content)


def _is_content_part(value: Any) -> bool:
    kinds = "text", "input_text", "output_text", "image", "image_url", "input_image", "input_audio", "document"
    return isinstance(value, dict) and value.get("type") in kinds


def _result(given: Fields, place: str) -> Message:
    content = _result_text(first_of(given, *_CONTENT_KEYS, "output", "response"), place)
    call_id = first_of(given, "tool_call_id", "tool_use_id", "call_id")
    return {"role": "tool", "content": content, "tool_call_id": call_id, "name": given.get("name")}


def _parts(content: Any, place: str) -> tuple[str, list[dict[str, Any]], list[Message]]:
    """Splits a message's content into its text, tool calls and tool results. Thinking is dropped."""
    if isinstance(content, str):
        return content, [], []
    texts, calls, results = [], [], []
    for part in _listed(content):
        if isinstance(part, str):
            texts.append(part)
        elif not isinstance(part, dict):
            raise InputError(f"{place}: a message's `content` should be text or a list of parts, not {content!r:.60}.")
        elif part.get("type") in _THINKING or part.get("thought"):
            continue
        elif part.get("type") in ("tool_use", "function_call"):
            calls.append(_call(part, place))
        elif call := first_of(part, "functionCall", "function_call"):
            calls.append(_call(call, place))
        elif part.get("type") in ("tool_result", "function_call_output"):
            results.append(_result(part, place))
        elif result := first_of(part, "functionResponse", "function_response"):
            result = _object(result, "a tool's result", place)
            results.append(_result({"call_id": result.get("id")} | result, place))
        elif isinstance(text := first_of(part, "text", "refusal"), str):
            texts.append(text)
        else:
            kind = part.get("type") or ", ".join(part)
            raise InputError(f"{place}: a message has a part of the kind {kind!r}, and only text can be sent.")
    return "\n".join(texts), calls, results


def text_of(content: Any, place: str) -> str:
    """Returns the text of content that may be a list of parts, such as a system prompt."""
    content = _plain(content, drops_nulls=True)
    return _parts(content.get("parts", content) if isinstance(content, dict) else content, place)[0]


def _role(message: Any, place: str) -> str:
    """Returns the message's role under OpenAI's name. An unknown role is kept, since a chat template may define it."""
    if isinstance(message, dict) and message.get("type") in ("function_call", "function_call_output"):
        return _CALL if message["type"] == "function_call" else "tool"
    if not is_message(message) and not (isinstance(message, dict) and message.get("function_call")):
        raise InputError(f"{place}: a message needs a `role` and a `content`, not {message!r:.60}.")
    written = str(first_of(message, *_ROLE_KEYS) or "user").strip()  # Gemini's default
    if written.lower() not in ROLES and "role" not in message:
        raise InputError(f"{place}: a message is from {written!r}. Expected human, gpt, system or a tool.")
    return ROLES.get(written.lower(), written)


def _converted(message: Any, place: str) -> Iterator[Message]:
    """Converts one message, which may yield several: Anthropic and Gemini put tool results in the user's turn."""
    if isinstance(message, dict) and message.get("type") in _THINKING:
        return
    role, content = _role(message, place), first_of(message, *_CONTENT_KEYS, "refusal")
    if role == _CALL:
        given = documents.parse_json(content, f"{place}, a tool call") if isinstance(content, str) else content
        yield {"role": _CALL, "content": "", "tool_calls": [_call(one, place) for one in _listed(given or message)]}
        return
    if role == "tool" and "parts" not in message:
        yield _result(message, place)
        return
    text, calls, results = _parts(content, place)
    listed = first_of(message, "tool_calls", "function_call") or None
    if isinstance(listed, str):
        listed = documents.parse_json(listed, f"{place}, `tool_calls`")
    calls += [_call(one, place) for one in _listed(listed)]
    if content is None and role != "assistant":
        raise InputError(f"{place}: a message needs a `role` and a `content`, not {message!r:.60}.")
    yield from results
    if text or calls or not results:
        yield {"role": role, "content": text, "tool_calls": calls or None, "name": message.get("name")}


def _link(messages: list[Message]) -> None:
    """Gives every call an id, and every result the id of its call. Servers refuse them otherwise."""
    unanswered: list[dict[str, Any]] = []
    count = 0
    for message in messages:
        if message["role"] != "tool":
            unanswered = list(message.get("tool_calls", ()))
            for call in unanswered:
                count += 1
                call["id"] = str(call["id"] or f"call{count:05d}")  # Mistral's templates need nine letters or digits
        elif unanswered:
            by_id = [call for call in unanswered if call["id"] == message.get("tool_call_id")]
            by_name = [call for call in unanswered if call["function"]["name"] == message.get("name")]
            unanswered.remove(answered := (by_id or by_name or unanswered)[0])
            message["tool_call_id"] = str(message.get("tool_call_id", answered["id"]))


def normalised(given: Iterable[Any], place: str) -> list[Message]:
    """Converts messages to OpenAI's form, with each content as text and each call's arguments as a dict."""
    given = list(given)
    messages: list[Message] = []
    for original in _plain(given, _is_padded(given)):
        for message in _converted(original, place):
            if message["role"] == _CALL and messages and messages[-1]["role"] == "assistant":
                messages[-1].setdefault("tool_calls", []).extend(message["tool_calls"])
                continue
            message["role"] = "assistant" if message["role"] == _CALL else message["role"]
            messages.append({key: value for key, value in message.items() if value or key == "content"})
    _link(messages)
    return messages


def _schema(value: Any) -> Any:
    """Removes Arrow's nulls from a JSON schema, and lower-cases Gemini's type names."""
    if isinstance(value, dict):
        return {
            key: one.lower() if key == "type" and isinstance(one, str) else _schema(one)
            for key, one in value.items()
            if one is not None or key in ("default", "const")
        }
    return list(map(_schema, value)) if isinstance(value, list) else value


def _tool(given: dict[str, Any], place: str) -> Tool:
    function = _object(given.get("function"), "a tool", place) or given
    name = function.get("name")
    if not isinstance(name, str) or not name or given.get("type") not in (None, "function", "custom"):
        raise InputError(f"{place}: a tool should be a function with a `name`, not {given!r:.60}.")
    parameters = first_of(function, "parameters", "input_schema", "inputSchema", "parametersJsonSchema")
    fields = {
        "name": name,
        "description": function.get("description"),
        "parameters": _schema(_object(parameters, f"the parameters of {name}", place)) or None,
        "strict": function.get("strict"),
    }
    return {"type": "function", "function": {key: value for key, value in fields.items() if value is not None}}


def normalised_tools(given: Any, place: str) -> list[Tool]:
    """Converts a list of tools, or its JSON, to OpenAI's form."""
    if isinstance(given, str):
        given = documents.parse_cell(given, f"{place}, `tools`") if given.strip() else None
    tools = []
    for entry in _listed(_plain(given, drops_nulls=False)):
        entry = _object(entry, "a tool", place)
        declared = _listed(first_of(entry, "functionDeclarations", "function_declarations")) or [entry]
        tools += [_tool(_object(one, "a tool", place), place) for one in declared]
    names = [tool["function"]["name"] for tool in tools]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{place}: two tools are called {repeated[0]!r}.")
    return tools
