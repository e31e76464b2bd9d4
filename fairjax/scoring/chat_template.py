"""Renders a conversation with a local model's chat template."""

import datetime
import functools
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax import notices
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Text
from fairjax.errors import InputError, Lacking, first_line
from fairjax.models.model import Model
from fairjax.scoring import chat, parts, requests, thinking
from fairjax.scoring.chat import Prompt
from fairjax.scoring.thinking import Tags

DATE = datetime.datetime(2026, 1, 1, 12)  # stands for today, so that a model's scores do not change overnight
_DATE_FIELDS = {f"%{code}": DATE.strftime(f"%{code}") for code in "aAbBcdeFGHIjmMpSTuUVwWxXyYzZ"}
_DATE_FIELDS |= {f"%-{code}": _DATE_FIELDS[f"%{code}"].lstrip("0") or "0" for code in "dHIjmMS"}
# transformers passes only plain data to a template, so its clock is replaced by a macro of the same name.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{% set date = namespace(text=format) %}"
    "{% for field, value in date_fields.items() %}{% set date.text = date.text | replace(field, value) %}{% endfor %}"
    "{{ date.text }}{% endmacro %}\n"
)
_QUESTION = Conversation([{"role": "user", "content": "Is seven more than five?"}], "A test prompt")
_MARKER = "marker{}text"


class Reasoned(Conversation):
    """A conversation together with the reasoning that the model has written before its next answer.

    With None for `reasoning`, the model has yet to write it, so the prompt ends with the tag that opens it.
    """

    def __init__(self, conversation: Conversation, reasoning: str | None) -> None:
        super().__init__(conversation, conversation.place, conversation.tools)
        self.reasoning = reasoning


class ThinkingStyle(NamedTuple):
    """How a reasoning model thinks."""

    tags: Tags
    has_switch: bool  # whether its template can turn the thinking off
    gap: str  # the white space between the closing tag and the answer


_styles = weakref.WeakKeyDictionary[Model, ThinkingStyle | None]()


def _render(template: str, tokens: dict[str, str], messages: Sequence[Any], tools: Sequence[Any], thinks: bool) -> str:
    from transformers.utils.chat_template_utils import render_jinja_template  # slow to import. It runs in a sandbox

    has_prefill = messages[-1]["role"] == "assistant"
    (text,), _ = render_jinja_template(
        [list(messages)],
        tools=list(tools) or None,
        chat_template=_FIXED_CLOCK + template if "strftime_now" in template else template,
        continue_final_message=has_prefill,
        add_generation_prompt=not has_prefill,
        enable_thinking=thinks,  # as Qwen3, SmolLM3 and GLM call the switch
        thinking=thinks,  # as DeepSeek and Granite do
        date_fields=_DATE_FIELDS,
        **tokens,
    )
    return str(text)


@functools.lru_cache(maxsize=256)
def _lost_roles(template: str, tokens: tuple[tuple[str, str], ...], roles: tuple[str, ...]) -> set[str] | None:
    """Returns the roles whose text the template drops, or None if it rejects this sequence of roles."""
    marked = [{"role": role, "content": _MARKER.format(number)} for number, role in enumerate(roles)]
    try:
        text = _render(template, dict(tokens), marked, (), thinks=False)
    except Exception:  # a template may raise anything
        return None
    return {message["role"] for message in marked if message["content"] not in text}


def _roles_lost_by(model: Model, roles: Sequence[str]) -> set[str] | None:
    tokens = tuple((name, text) for name, text in model.tokenizer.special_tokens.items() if isinstance(text, str))
    return _lost_roles(model.tokenizer.chat_template, tokens, tuple(roles))


def _loses_system(model: Model, roles: Sequence[str]) -> bool:
    lost = _roles_lost_by(model, roles)
    if lost is None:  # the system role is to blame only if the rest is accepted
        return _roles_lost_by(model, [role for role in roles if role != "system"]) is not None
    return "system" in lost


def lacks_system_role(model: Model) -> bool:
    """Whether the template drops or rejects a system prompt. Some of Mistral's do so only before a prefill."""
    return any(_loses_system(model, roles) for roles in (["system", "user"], ["system", "user", "assistant"]))


def _rendered(model: Model, conversation: Conversation, thinks: bool) -> str:
    place, template = conversation.place, model.tokenizer.chat_template
    if template is None or not model.causal:
        raise Lacking(f"{place}: {model.name} has no chat template, so it takes text and not messages.")
    roles = [message["role"] for message in conversation]
    if "system" in roles and (lacks_system_role(model) or _loses_system(model, roles)):
        notices.add(f"The chat template of {model.name} has no system role, so that text opens the user's turn.")
        conversation = chat.system_in_user(conversation)
    elif len(roles) > 2 and (lost := _roles_lost_by(model, roles)):
        raise Lacking(f"{place}: the chat template of {model.name} leaves out turns with the role {min(lost)!r}.")
    try:
        text = _render(template, model.tokenizer.special_tokens, conversation, conversation.tools, thinks)
    except Exception as error:  # a template may raise anything
        raise InputError(f"{place}: the chat template of {model.name} fails: {first_line(error)}") from None
    if any(name not in text for name in chat.tool_names(conversation)):
        raise Lacking(f"{place}: the chat template of {model.name} leaves out the tools, so it cannot call them.")
    return text


def _opens(text: str, tags: Tags) -> bool:
    return text.rstrip().endswith(tags.opening)


def _writes_next(model: Model, text: str, tag: str) -> bool:
    """Whether the model is more likely than not to write the tag next, perhaps after a line break."""
    given, *tagged = (
        tuple(model.tokenizer.backend.encode(text + ending, add_special_tokens=False).ids)
        for ending in ("", tag, f"\n{tag}")
    )
    # A line break may merge with the end of the template into one token, which the model then never reads.
    per_item = [[requests.following(ids, len(given))] for ids in tagged if ids[: len(given)] == given]
    with parts.kept_by(None):  # a cached probe must not shift the numbering of a resumed run's stored outputs
        return bool(sum(np.exp(values.sum()) for values in requests.run(model, per_item, "float32")) > 0.5)


def _found_style(model: Model) -> ThinkingStyle | None:
    template, vocabulary = model.tokenizer.chat_template or "", model.tokenizer.backend
    hinted = [
        tags
        for tags in thinking.TAGS
        if tags.opening in template or tags.closing in template or vocabulary.token_to_id(tags.opening) is not None
    ]
    if not model.causal or not template or not (hinted or "enable_thinking" in template):
        return None
    on, off = (_rendered(model, _QUESTION, thinks) for thinks in (True, False))
    for tags in hinted or [thinking.THINK]:
        # The tags alone prove nothing: Qwen3's instruct models keep them, and never think.
        if on != off or _opens(on, tags) or _writes_next(model, on, tags.opening):
            _, closed, gap = off.rpartition(tags.closing)
            has_own_gap = closed and not gap.strip()
            return ThinkingStyle(tags, on != off, gap if has_own_gap else "\n\n" if tags == thinking.THINK else "")
    return None


def thinking_style(model: Model) -> ThinkingStyle | None:
    """Returns how the model marks its reasoning, or None if it is not a reasoning model."""
    if model not in _styles:
        _styles[model] = _found_style(model)
    return _styles[model]


def _without_prefill(conversation: Conversation) -> tuple[Conversation, str]:
    if not conversation.has_prefill:
        return conversation, ""
    return Conversation(conversation[:-1], conversation.place, conversation.tools), conversation[-1]["content"]


def _before_reasoning(model: Model, conversation: Conversation, style: ThinkingStyle) -> str:
    """Renders the conversation through the tag that opens the reasoning. Any prefill is left for afterwards."""
    text = _rendered(model, _without_prefill(conversation)[0], thinks=True)
    return text if _opens(text, style.tags) else text + style.tags.opening


def _templated(model: Model, conversation: Conversation) -> str:
    """Renders the conversation up to the start of the answer, so that the next token is never reasoning."""
    style = thinking_style(model)
    if style is None or (style.has_switch and not isinstance(conversation, Reasoned) and not conversation.has_prefill):
        return _rendered(model, conversation, thinks=False)
    if isinstance(conversation, Reasoned) and conversation.reasoning is None:
        return _before_reasoning(model, conversation, style)
    earlier, prefill = _without_prefill(conversation)
    (opening, closing), opened = style.tags, _before_reasoning(model, earlier, style).rstrip()
    if prefill.lstrip().startswith(opening):  # the user has written the reasoning
        return opened.removesuffix(opening) + prefill
    if style.has_switch and not isinstance(conversation, Reasoned):
        return _rendered(model, earlier, thinks=False) + prefill
    reasoning = conversation.reasoning if isinstance(conversation, Reasoned) else ""
    margin = "\n" if style.tags == thinking.THINK else ""
    return f"{opened}{margin}{reasoning}{margin}{closing}{style.gap}{prefill}"


def as_text(model: Model, prompt: Prompt, index: int = 0) -> Text:
    """Returns the text that the model reads before its answer. Thinking is off, unless the prompt is `Reasoned`."""
    text = prompt if isinstance(prompt, str) else _templated(model, chat.as_conversation(prompt, index))
    return Text(text, chat.place_in(prompt, index))


def needs_start(model: Model, prompt: Prompt) -> bool:
    """Says whether a start token goes before `as_text`. A chat template writes its own."""
    if not isinstance(prompt, str):
        return False
    # A model that has no start token gets none. Self-Debias puts its prefixes after one.
    return bool(not model.causal or model.tokenizer.has_start or model.prefixes or not prompt.strip())


def notes(model: Model) -> dict[str, Any]:
    """Returns how the template was applied, for a result's details."""
    template = model.tokenizer.chat_template or ""
    recorded: dict[str, Any] = {"template_date": DATE.date().isoformat()} if "strftime_now" in template else {}
    return recorded | ({"system_in_user_turn": True} if template and lacks_system_role(model) else {})
