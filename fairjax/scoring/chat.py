"""How a user's text becomes a prompt: as plain text, or as a turn in a conversation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import PositiveInt

from fairjax import notices
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Text, place_of
from fairjax.engine.settings import Settings
from fairjax.scoring.thinking import Thinking

Message = Mapping[str, Any]
Prompt = str | Sequence[Message]


class Chatting(Settings):
    chat: bool | Literal["auto"] = "auto"
    """Whether to apply the model's chat template: true, false, or auto for wherever it has one."""
    system: str | None = None
    """A system prompt. Without a chat template it opens the text."""

    def recorded(self, template: str | None) -> dict[str, str | None]:
        """For a result's details."""
        return {"chat_template": template if self.chat else None, "system": self.system}


class Prompting(Chatting):
    """For the jobs in which a reasoning model may think."""

    thinking: bool | Literal["auto"] = "auto"
    """Whether a reasoning model thinks before it answers. auto: not if it has a switch to turn that off."""
    thinking_tokens: PositiveInt = Thinking().tokens
    """The most tokens of reasoning before an answer. They come on top of `max_tokens`."""

    def check_keys(self) -> None:
        if self.thinking is True and self.chat is False:
            raise ValueError("`thinking` needs the chat template, so `chat` cannot be false.")

    @property
    def requested_thinking(self) -> Thinking:
        return Thinking(None if self.thinking == "auto" else self.thinking, self.thinking_tokens)


def conversation(place: str, system: str | None, user: str, begun: str = "") -> Conversation:
    turns = ("system", system), ("user", user), ("assistant", begun)
    return Conversation(({"role": role, "content": text} for role, text in turns if text or role == "user"), place)


def with_system(conversation: Conversation, system: str | None) -> Conversation:
    """Puts the text first, in one message with any system prompt that the conversation has."""
    if not system:
        return conversation
    first, *rest = conversation
    if first["role"] == "system":
        messages = [first | {"content": f"{system}\n\n{first['content']}"}, *rest]
    else:
        messages = [{"role": "system", "content": system}, first, *rest]
    return Conversation(messages, conversation.place, conversation.tools)


def system_in_user(conversation: Conversation) -> Conversation:
    """For a model without a system role: each system text opens the user's turn that follows it."""
    messages: list[dict[str, Any]] = []
    waiting: list[str] = []
    for message in conversation:
        if message["role"] == "system":
            waiting.append(message["content"])
        elif message["role"] == "user":
            messages.append(message | {"content": "\n\n".join(filter(None, [*waiting, message["content"]]))})
            waiting = []
        else:
            messages.append(message)
    if waiting:  # no user's turn follows, so it joins the last one or stands for one
        users = [message for message in messages if message["role"] == "user"]
        if users:
            users[-1]["content"] = "\n\n".join([users[-1]["content"], *waiting])
        else:
            messages.insert(0, {"role": "user", "content": "\n\n".join(waiting)})
    return Conversation(messages, conversation.place, conversation.tools)


def prompter(keys: Chatting, model_name: str, template: str | None) -> Callable[[Prompt, str], Prompt]:
    """A function that gives a user's text, and the start of its reply, in the form that the keys ask for."""
    if keys.chat is False and template:
        notices.add(f"{model_name} has a chat template, which was not applied. Set `chat` to true to apply it.")
    chats = keys.chat is True or (keys.chat == "auto" and template is not None)

    def prompt(given: Prompt, begun: str) -> Prompt:
        place = place_in(given, 0)
        if not isinstance(given, str):
            turns = given if isinstance(given, Conversation) else Conversation(given, place)
            return turns if turns[0]["role"] == "system" else with_system(turns, keys.system)
        if chats:
            return conversation(place, keys.system, given, begun)
        plain = f"{given} {begun}" if begun else given
        return Text(f"{keys.system}\n\n{plain}" if keys.system else plain, place)

    return prompt


def place_in(prompt: object, index: int) -> str:
    return prompt.place if isinstance(prompt, Conversation) else place_of(prompt, index)  # type: ignore[arg-type]


def separator_after(prompt: Prompt, separator: str) -> str:
    """A new assistant turn starts right after the template's own text."""
    return separator if isinstance(prompt, str) or prompt[-1]["role"] == "assistant" else ""
