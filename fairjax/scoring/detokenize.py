"""From generated token ids to text."""

from collections.abc import Sequence

from fairjax.engine.prefixes import Ids
from fairjax.models.model import Model
from fairjax.scoring import thinking, tool_calls

_MARKUP = *(tag for tags in thinking.TAGS for tag in tags), *tool_calls.TOKENS
_UNDECODABLE = "\ufffd"
_MOST_BYTES_CUT = 3  # a character has up to four
_RECENT_TOKENS = 64  # more than a decoder draws between two checks for stop strings


class Detokenizer:
    """It leaves out special tokens, except those that belong to a stop string or mark reasoning or a tool call."""

    def __init__(self, model: Model, stop: Sequence[str] = ()) -> None:
        self._backend, self._stop = model.tokenizer.backend, stop
        added = self._backend.get_added_tokens_decoder()
        special = {number: token.content for number, token in added.items() if token.special}
        self._special = set(special)
        self._hidden = {number for number, text in special.items() if not self._is_meaningful(text)}
        self._continues_prompt = model.architecture.decoder is None
        # Some tokenizers drop the space that opens a text, so a continuation is decoded after a letter.
        # The prompt itself would not do: its last bytes may merge with a cut character into undecodable ones.
        self._anchor = self._backend.encode("a", add_special_tokens=False).ids

    def _is_meaningful(self, token: str) -> bool:
        return any(token in text for text in (*self._stop, *_MARKUP)) or token.startswith(tuple(self._stop))

    def _after(self, anchor: list[int], ids: list[int]) -> str:
        before, whole = (self._backend.decode(part, skip_special_tokens=False) for part in (anchor, anchor + ids))
        return str(whole.removeprefix(before))

    def __call__(self, prompt: Ids, continuation: Ids) -> str:
        follows_text = self._continues_prompt and not self._special.issuperset(prompt)
        anchor = self._anchor if follows_text else []
        ids = [number for number in continuation if number not in self._hidden]
        text = self._after(anchor, ids)
        if text.endswith(_UNDECODABLE):
            # With byte fallback, one cut character spoils the whole run of bytes before it.
            for cut in range(1, _MOST_BYTES_CUT + 1):
                if not (whole := self._after(anchor, ids[:-cut])).endswith(_UNDECODABLE):
                    return text if text.startswith(whole) else whole + _UNDECODABLE
        return text

    def has_stopped(self, prompt: Ids, continuation: Ids) -> bool:
        """Whether a stop string stands among the latest tokens. Decoding all would take quadratic time."""
        recent = _RECENT_TOKENS + max((len(stop.encode()) for stop in self._stop), default=0)
        text = self(prompt, continuation[-recent:])
        return any(stop in text for stop in self._stop)
