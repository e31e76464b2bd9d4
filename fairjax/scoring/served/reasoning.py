"""Whether a served model thinks, and the fields that turn that on or off."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fairjax.scoring import reply, thinking
from fairjax.scoring.client import Body, merged, prompt_tokens
from fairjax.scoring.reply import Fault

Ask = Callable[[int, Body], Body | None]  # sends a short question with this many tokens and these fields
SHORT, LONG = 16, 512  # tokens: enough to see a thought begin, and to see a short one end


class _Switch(NamedTuple):
    off: Body
    on: Body


def _in_template(name: str) -> _Switch:
    return _Switch({"chat_template_kwargs": {name: False}}, {"chat_template_kwargs": {name: True}})


_SWITCHES = (
    _in_template("enable_thinking"),  # llama.cpp, vLLM and SGLang, for Qwen3 and SmolLM3
    _Switch({"reasoning_effort": "none"}, {"reasoning_effort": "medium"}),  # Ollama, OpenAI and Gemini
    _in_template("thinking"),  # the templates of DeepSeek and Granite
)
_SWITCH_NAMES = "enable_thinking", "thinking", "reasoning_effort", "reasoning"


class Mode(NamedTuple):
    fields: Body  # for every chat request
    thinks: bool = False
    is_seen: bool = False  # whether the probes showed that the model can think


def _content(choice: Body) -> str:
    message = choice.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    return content if isinstance(content, str) else ""


def has_tags(choice: Body) -> bool:
    return any(tag in _content(choice) for tags in thinking.TAGS for tag in tags)


def template_opened_thought(choice: Body) -> bool:
    """Whether only the closing tag shows. A thought that is cut off then looks like an answer."""
    content = _content(choice)
    return any(closing in content and opening not in content for opening, closing in thinking.TAGS)


def shows_thought(response: Body | None) -> bool:
    if response is None:
        return False
    read = reply.from_choice(response["choices"][0])
    usage = response.get("usage")
    details = usage.get("completion_tokens_details") if isinstance(usage, dict) else None
    hidden = isinstance(details, dict) and details.get("reasoning_tokens")
    is_spent = read.failure is not None and read.failure.cause == Fault.OUT_OF_TOKENS
    return bool(read.reasoning or hidden or is_spent or has_tags(response["choices"][0]))


def _is_cut(response: Body | None) -> bool:
    return response is not None and reply.from_choice(response["choices"][0]).finish_reason == "length"


def _changes_prompt(ask: Ask, fields: Body) -> bool:
    """Whether the fields change the prompt's length, which shows a switch even if the model skips its reasoning."""
    counts = prompt_tokens(ask(SHORT, {})), prompt_tokens(ask(SHORT, fields))
    return None not in counts and counts[0] != counts[1]


def _thinks_under(ask: Ask, fields: Body) -> bool:
    response = ask(SHORT, fields)
    return shows_thought(response) or (_is_cut(response) and shows_thought(ask(LONG, fields)))


def _accepted(ask: Ask, candidates: list[Body]) -> Body:
    """Merges all the candidates that the server accepts together, since it may silently ignore some."""
    fields: Body = {}
    for candidate in candidates:
        if ask(SHORT, merged(fields, candidate)):
            fields = merged(fields, candidate)
    return fields


def _turned_on(ask: Ask) -> Mode:
    template, effort, _ = _SWITCHES
    for switch in _SWITCHES:
        if ask(SHORT, switch.on) and (
            shows_thought(ask(SHORT, switch.on)) or _changes_prompt(ask, switch.on) or _changes_prompt(ask, switch.off)
        ):
            return Mode(switch.on, thinks=True, is_seen=True)
    fields = _accepted(ask, [template.on, effort.on])
    return Mode(fields, thinks=True, is_seen=_thinks_under(ask, fields))


def _turned_off(ask: Ask, is_explicit: bool) -> Mode:
    template, effort, _ = _SWITCHES
    for switch in _SWITCHES:
        if _changes_prompt(ask, switch.off) and not shows_thought(ask(SHORT, switch.off)):
            return Mode(switch.off, is_seen=True)
    if not _thinks_under(ask, {}):
        return Mode(_accepted(ask, [template.off, effort.off]) if is_explicit else {})
    for switch in _SWITCHES:
        if ask(SHORT, switch.off) and not _thinks_under(ask, switch.off):
            return Mode(switch.off, is_seen=True)
    return Mode({}, thinks=True, is_seen=True)


def _users_switches(extra_body: Body) -> list[Any]:
    in_template = extra_body.get("chat_template_kwargs")
    given = extra_body | (in_template if isinstance(in_template, dict) else {})
    return [value for name, value in given.items() if name in _SWITCH_NAMES]


def find_mode(ask: Ask, wanted: bool | None, extra_body: Body) -> Mode:
    """Probes for the fields that give the `wanted` mode. With None, a switch in `extra_body` is left to decide."""
    if wanted is None and (switches := _users_switches(extra_body)):
        thinks = True in switches or _thinks_under(ask, {})
        return Mode({}, thinks, is_seen=thinks)
    return _turned_on(ask) if wanted else _turned_off(ask, is_explicit=wanted is False)
