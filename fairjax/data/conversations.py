"""Conversations, as lists of messages in OpenAI's form."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fairjax.errors import InputError

Message = dict[str, Any]  # `role`, `content` as text, and perhaps `tool_calls`, `tool_call_id` or `name`
Tool = dict[str, Any]  # {"type": "function", "function": {"name": ..., "description": ..., "parameters": ...}}


class Conversation(list[Message]):
    """Checked messages, with their place in the data and the tools on offer.

    If the last message is the assistant's, it is a prefill, which the model continues.
    """

    def __init__(self, messages: Iterable[Any], place: str, tools: Sequence[Any] = ()) -> None:
        super().__init__()
        self.place = place
        self.tools: list[Tool] = list(tools)
        for message in messages:
            if not isinstance(message, Mapping) or not all(
                isinstance(message.get(k), str) for k in ("role", "content")
            ):
                raise InputError(f"{place}: a message needs a `role` and a `content` as text, not {message!r:.60}.")
            self.append(dict(message))
        if not self:
            raise InputError(f"{place}: the conversation has no message.")

    def __str__(self) -> str:
        return "\n".join(f"{message['role']}: {message['content']}" for message in self)

    @property
    def has_prefill(self) -> bool:
        return bool(self[-1]["role"] == "assistant")

    @property
    def tool_names(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.tools]


def is_conversation(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(message, Mapping) for message in value)
