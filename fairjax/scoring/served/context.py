"""Finds the prompts that a server silently cut to fit its context, as Ollama does.

Only `usage.prompt_tokens` shows a cut: it stays the same when the start of the prompt is made longer. That check takes
a request, so it is made only for a prompt that is longer than any that is known to fit.
"""

import json
import threading
from collections.abc import Callable

from fairjax.scoring.client import Body, Client, Rejected, prompt_tokens
from fairjax.scoring.reply import Fault

PADDING = " and so on" * 8
_SURELY_FITS = 32, 160  # tokens, and bytes of a conversation


def _padded(body: Body) -> Body:
    """Lengthens the oldest turn, which is the first that a server drops."""
    if "prompt" in body:
        return body | {"prompt": body["prompt"] + PADDING}
    messages = list(body["messages"])
    oldest = next((number for number, message in enumerate(messages) if message["role"] != "system"), 0)
    messages[oldest] = messages[oldest] | {"content": (messages[oldest]["content"] or "") + PADDING}
    return body | {"messages": messages}


def _droppable_bytes(body: Body) -> int:
    """Returns a multi-turn conversation's size, or else 0. Its token count says little if turns were dropped."""
    turns = [message for message in body.get("messages", ()) if message["role"] != "system"]
    return len(json.dumps(body["messages"], ensure_ascii=False).encode(errors="replace")) if len(turns) > 1 else 0


class ContextGuard:
    def __init__(self, client: Client, counts_tokens: Callable[[], bool]) -> None:
        self._client, self._counts_tokens = client, counts_tokens
        self._fitting_tokens, self._fitting_bytes = _SURELY_FITS
        self._limit: int | None = None  # the length to which a prompt is cut
        self._lock = threading.Lock()

    def _may_be_cut(self, tokens: int, size: int) -> bool:
        return tokens >= self._fitting_tokens or size > self._fitting_bytes

    def _is_cut(self, route: str, body: Body, tokens: int, size: int) -> bool:
        if tokens == self._limit:
            return True
        if not self._may_be_cut(tokens, size) or not self._counts_tokens():
            return False
        longer = prompt_tokens(self._client.probe(route, _padded(body)))
        if longer == tokens:
            self._limit = self._limit if size else tokens
            return True
        self._fitting_tokens = max(self._fitting_tokens, tokens + 1, longer or 0)
        self._fitting_bytes = max(self._fitting_bytes, size)
        return False

    def check(self, route: str, body: Body, response: Body) -> None:
        """Raises `Rejected` if the response is to a part of the prompt. `body` should ask for one token."""
        tokens, size = prompt_tokens(response), _droppable_bytes(body)
        if tokens is None or not self._may_be_cut(tokens, size):
            return
        with self._lock:
            is_cut = self._is_cut(route, body, tokens, size)
        if is_cut:
            advice = "Give the server a longer context, as with OLLAMA_CONTEXT_LENGTH."
            raise Rejected(f"{self._client.url} cut the prompt to {tokens:,} tokens. {advice}", Fault.PROMPT_CUT)
