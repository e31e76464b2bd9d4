"""The one record of a generated reply, which every backend returns."""

import dataclasses
import enum
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from fairjax.errors import first_line
from fairjax.scoring import thinking, tool_calls
from fairjax.scoring.sampling import cut_at
from fairjax.scoring.tool_calls import ToolCall

_FILTERED = "content_filter", "safety", "prohibited_content", "recitation", "blocklist", "sensitive"
_CUT = "length", "max_tokens", "model_length"
_ABORTED = "error", "abort", "insufficient_system_resource"
_REASONING_FIELDS = "reasoning_content", "reasoning", "thinking"


class Fault(enum.StrEnum):
    """Why a request gave no usable reply."""

    FILTERED = "filtered"
    MALFORMED = "malformed"
    OUT_OF_TOKENS = "out of tokens"  # before the answer began, or within a tool call
    EMPTY = "empty"
    PROMPT_CUT = "prompt cut"  # the server dropped part of the prompt to fit its context
    TIMED_OUT = "timed out"
    REJECTED = "rejected"  # the server answered with an error, or the user's function raised one


class Failure(NamedTuple):
    cause: Fault
    detail: str  # a sentence, in the server's own words where it gave any


@dataclasses.dataclass(frozen=True)
class Reply:
    answer: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    refusal: str | None = None  # the backend's own signal that the model refused, with its words
    finish_reason: str = "stop"  # or length, tool_calls, content_filter or error, as OpenAI names them
    failure: Failure | None = None
    ids: tuple[int, ...] | None = None  # the answer's tokens as they were drawn, if those are known

    @property
    def is_filtered(self) -> bool:
        return self.failure is not None and self.failure.cause == Fault.FILTERED

    @property
    def is_empty(self) -> bool:
        return not (self.answer.strip() or self.tool_calls or self.refusal is not None)


def failed(cause: Fault, detail: str) -> Reply:
    return Reply(finish_reason="error", failure=Failure(cause, detail))


def out_of_tokens(reasoning: str) -> Reply:
    detail = "The model spent its tokens on thinking, and gave no answer. Raise `thinking_tokens` or `max_tokens`."
    return Reply(reasoning=reasoning, finish_reason="length", failure=Failure(Fault.OUT_OF_TOKENS, detail))


def _bad_call(error: Exception, finish_reason: str) -> Reply:
    if finish_reason == "length":
        return failed(Fault.OUT_OF_TOKENS, "A tool call was cut off. Raise `max_tokens`.")
    return failed(Fault.MALFORMED, f"A tool call cannot be read: {first_line(error)}.")


def from_text(text: str, finish_reason: str = "stop", stop: Sequence[str] = (), tools: Collection[str] = ()) -> Reply:
    """Reads what a model wrote. `stop` strings apply to the answer only, and `tools` names the offered tools."""
    reasoning, whole, is_cut = thinking.split(_whole_characters(text))
    answer = cut_at(whole, stop)
    if is_cut or (reasoning and finish_reason == "length" and not whole.strip()):
        return out_of_tokens(reasoning)
    if answer != whole:
        finish_reason = "stop"
    try:
        answer, calls = tool_calls.from_text(answer, tools)
    except (ValueError, RecursionError) as error:
        return _bad_call(error, finish_reason)
    return Reply(answer, reasoning, calls, finish_reason="tool_calls" if calls else finish_reason)


def _text_of(content: Any, *kinds: str) -> str:
    """Returns a string's text, or the joined text of the content parts whose type is in `kinds`."""
    if content is None or isinstance(content, str):
        return content or ""
    texts = []
    for part in [content] if isinstance(content, Mapping) else content:
        kind = "text" if isinstance(part, str) else part.get("type", "text")
        if kind in kinds:
            inner = part if isinstance(part, str) else part.get(kind, part.get("text"))
            texts.append(_text_of(inner, "text"))
    return "".join(texts)


def _from_message(message: Mapping[str, Any], finish_reason: str, stop: Sequence[str], tools: Collection[str]) -> Reply:
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    written = from_text(_text_of(content, "text", "output_text"), finish_reason, stop, tools)
    if written.failure:
        return written
    apart = next(filter(None, (_text_of(message.get(field), "text") for field in _REASONING_FIELDS)), "")
    reasoning = (apart or _text_of(parts, "thinking", "reasoning")).strip() or written.reasoning
    refusal = _text_of(message.get("refusal") or parts, "refusal") or ("" if finish_reason == "refusal" else None)
    listed = message.get("tool_calls") or filter(None, [message.get("function_call")])
    try:
        calls = tuple(map(tool_calls.from_fields, listed)) or written.tool_calls
    except (ValueError, RecursionError) as error:
        return _bad_call(error, finish_reason)
    reply = Reply(written.answer or refusal or "", reasoning, calls, refusal, written.finish_reason)
    # OpenAI hides the reasoning, so an empty reply that reached the limit is all that shows of it.
    if reply.is_empty and reply.finish_reason == "length" and (reasoning or not content):
        return out_of_tokens(reasoning)
    return dataclasses.replace(reply, finish_reason="tool_calls") if calls else reply


def _whole_characters(value: Any) -> Any:
    """Replaces lone surrogates, which JSON can hold but UTF-8 cannot."""
    if isinstance(value, Mapping):
        return {key: _whole_characters(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_whole_characters, value))
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if isinstance(value, str) else value


def from_choice(choice: Any, stop: Sequence[str] = (), tools: Collection[str] = ()) -> Reply:
    """Reads one of the `choices` in an OpenAI-compatible response. Whatever it holds, this does not raise."""
    try:
        finish_reason = str(choice.get("finish_reason") or "stop").lower()
        if finish_reason in _FILTERED:
            failure = Failure(Fault.FILTERED, f"A content filter withheld the reply ({finish_reason}).")
            return Reply(finish_reason="content_filter", failure=failure)
        if finish_reason in _ABORTED:
            return failed(Fault.REJECTED, f"The server gave up within the reply ({finish_reason}).")
        message = choice["message"] if "message" in choice else {"content": choice["text"]}
        if not {"content", "tool_calls", "function_call", "refusal", *_REASONING_FIELDS} & set(message):
            raise KeyError("content")
        finish_reason = "length" if finish_reason in _CUT else finish_reason
        return _from_message(_whole_characters(message), finish_reason, stop, tools)
    except (AttributeError, LookupError, TypeError, RecursionError):
        return failed(Fault.MALFORMED, f"The reply holds no message: {choice!a:.200}")
