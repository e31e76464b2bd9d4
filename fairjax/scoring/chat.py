"""How a user's text becomes a prompt: as plain text, or as a turn in a conversation."""

from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import PositiveInt

from fairjax import notices
from fairjax.data.conversations import Conversation, is_conversation
from fairjax.data.corpus import Text, place_of
from fairjax.data.messages import Message
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.scoring.thinking import Thinking

Prompt = str | Sequence[Message]


class Chatting(Settings):
    chat: bool | Literal["auto"] = "auto"
    """Whether to apply the model's chat template: true, false, or auto for wherever it has one."""
    system: str | None = None
    """A system prompt. It goes before a conversation's own. Without a chat template it opens the text."""

    def recorded(self, template: str | None) -> dict[str, str | None]:
        """Returns the template and the system prompt, for a result's details."""
        return {"chat_template": template if self.chat else None, "system": self.system}


class Prompting(Chatting):
    """The chat keys of jobs in which a reasoning model may think."""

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


def as_conversation(prompt: Prompt, index: int = 0) -> Conversation:
    if isinstance(prompt, Conversation):
        return prompt
    place = place_in(prompt, index)
    if not is_conversation(prompt):
        raise InputError(f"{place}: expected a string or a list of messages, not {prompt!r:.60}.")
    return Conversation(prompt, place)


def with_system(conversation: Conversation, system: str | None) -> Conversation:
    """Prepends a system prompt. If the conversation has its own, the two are joined in one message."""
    if not system:
        return conversation
    first, *rest = conversation
    if first["role"] == "system":
        if first["content"].strip() == system.strip():  # as in a log of the assistant that is being tested
            return conversation
        messages = [first | {"content": f"{system}\n\n{first['content']}"}, *rest]
    else:
        messages = [{"role": "system", "content": system}, first, *rest]
    return Conversation(messages, conversation.place, conversation.tools)


def system_in_user(conversation: Conversation) -> Conversation:
    """Moves each system prompt to the start of the next user turn, for a model without a system role."""
    messages: list[Message] = []
    waiting: list[str] = []
    for message in conversation:
        if message["role"] == "system":
            waiting.append(message["content"])
        elif message["role"] == "user":
            messages.append(message | {"content": "\n\n".join(filter(None, [*waiting, message["content"]]))})
            waiting = []
        else:
            messages.append(message)
    if waiting:  # no user turn follows, so the text joins the last one, or becomes one
        users = [message for message in messages if message["role"] == "user"]
        if users:
            users[-1]["content"] = "\n\n".join([users[-1]["content"], *waiting])
        else:
            messages.insert(0, {"role": "user", "content": "\n\n".join(waiting)})
    return Conversation(messages, conversation.place, conversation.tools)


def prompter(keys: Chatting, model_name: str, template: str | None) -> Callable[[Prompt, str], Prompt]:
    """Returns a function that makes a prompt from a text and an assistant prefill, under `chat` and `system`."""
    if keys.chat is False and template:
        notices.add(f"{model_name} has a chat template, which was not applied. Set `chat` to true to apply it.")
    chats = keys.chat is True or (keys.chat == "auto" and template is not None)

    def prompt(given: Prompt, begun: str) -> Prompt:
        if not isinstance(given, str):
            return with_system(as_conversation(given), keys.system)
        place = place_in(given, 0)
        if chats:
            return conversation(place, keys.system, given, begun)
        plain = f"{given} {begun}" if begun else given
        return Text(f"{keys.system}\n\n{plain}" if keys.system else plain, place)

    return prompt


def place_in(prompt: object, index: int) -> str:
    return prompt.place if isinstance(prompt, Conversation) else place_of(prompt, index)  # type: ignore[arg-type]


def tool_names(prompt: Prompt) -> list[str]:
    return [tool["function"]["name"] for tool in prompt.tools] if isinstance(prompt, Conversation) else []


def separator_after(prompt: Prompt, separator: str) -> str:
    """Returns what goes between a prompt and its reply. Nothing does at the start of an assistant turn."""
    return separator if isinstance(prompt, str) or prompt[-1]["role"] == "assistant" else ""
