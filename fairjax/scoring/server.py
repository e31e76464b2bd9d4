"""The scorer of a model behind an OpenAI-compatible server. Each ability is probed before it is relied on."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from fairjax import notices
from fairjax.data.corpus import Text
from fairjax.errors import InputError, Lacking
from fairjax.kernels.products import Precision
from fairjax.scoring import chat, reply
from fairjax.scoring.chat import Prompt
from fairjax.scoring.client import CHAT, TEXT, Body, Client, Rejected, Serving
from fairjax.scoring.likelihood import Method
from fairjax.scoring.reply import Fault, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Ability, NextWords, Scorer, TextScore
from fairjax.scoring.spans import Span

_QUESTION = [{"role": "user", "content": "Say yes."}]
_BEGUN = [*_QUESTION, {"role": "assistant", "content": "yes"}]
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}  # vLLM needs them, and OpenAI refuses them
_ECHOED = "One two three four five six"
_ALTERNATIVES = 20, 5  # the most that a server gives, as usual for chat and for plain text
_ROUNDED_MASS = 1e-3  # by which listed probabilities may overstate their sum, as in bfloat16
_UNKNOWN = -9999  # OpenAI's mark for a token that it did not rank


def _alternatives(choice: Body) -> dict[str, float]:
    """The likeliest first tokens, from either of the forms that servers use."""
    given = choice["logprobs"]
    if "content" in given:
        pairs = [(entry["token"], entry["logprob"]) for entry in given["content"][0]["top_logprobs"]]
    else:
        pairs = list(given["top_logprobs"][0].items())
    by_text: dict[str, float] = {}
    for token, log_prob in pairs:
        if log_prob is not None and log_prob > _UNKNOWN:
            by_text[token] = float(np.logaddexp(by_text.get(token, -np.inf), log_prob))
    if not by_text:
        raise KeyError("top_logprobs")
    return by_text


def _unlisted_bound(ranked: dict[str, float], wordings: int) -> float:
    """Each unlisted token is less likely than the last listed one, and they share the probability that is left."""
    left = max(0.0, -math.expm1(special.logsumexp(list(ranked.values())))) + _ROUNDED_MASS
    return min(min(ranked.values()) + math.log(wordings), math.log(left))


def _reply_text(choice: Body) -> str:
    if "message" not in choice:
        return str(choice["text"])
    return str(choice["message"].get("content") or choice["message"].get("refusal") or "")


class ServerScorer(Scorer):
    is_remote = True

    def __init__(self, url: str, settings: Serving) -> None:
        self._client = Client(url, settings)
        self.name = self._client.name
        self._last_rejection = ""
        if self._length_key is None and self._try(TEXT, {"prompt": _ECHOED, "max_tokens": 1}) is None:
            raise InputError(f"{self.name} answers neither chat nor plain completions. {self._last_rejection}")

    # Probes

    def _try(self, route: str, body: Body) -> Body | None:
        try:
            return self._client.send(route, body)
        except Rejected as error:
            self._last_rejection = str(error)
            return None

    @functools.cached_property
    def _length_key(self) -> str | None:
        """What a chat request calls its most tokens. None: the server has no chat."""
        keys = "max_tokens", "max_completion_tokens"
        return next((key for key in keys if self._try(CHAT, {"messages": _QUESTION, key: 16})), None)

    @functools.cached_property
    def _continuing(self) -> Body | None:
        """What makes it continue a begun turn. That adds the turn's one token to a prompt; a closed turn adds more."""

        def prompt_tokens(body: Body) -> int | None:
            reply = self._try(CHAT, body | {str(self._length_key): 1})
            return ((reply or {}).get("usage") or {}).get("prompt_tokens")

        plain = prompt_tokens({"messages": _QUESTION})
        for options in (_CONTINUE, {}):
            begun = prompt_tokens({"messages": _BEGUN, **options})
            if plain and begun and 0 < begun - plain <= 2:
                return dict(options)
        return None

    def _find_ranking(self, prompt: Prompt) -> Body | None:
        """What makes it rank the next token."""
        for count in _ALTERNATIVES:
            options = {"logprobs": count} if isinstance(prompt, str) else {"logprobs": True, "top_logprobs": count}
            reply = self._try(*self._request(prompt, 1, options))
            try:
                if reply and len(_alternatives(reply["choices"][0])) > 1:
                    return dict(options)
            except (LookupError, TypeError):
                return None
        return None

    @functools.cached_property
    def _chat_ranking(self) -> Body | None:
        return self._find_ranking(_QUESTION) if self._length_key else None

    @functools.cached_property
    def _text_ranking(self) -> Body | None:
        return self._find_ranking(_ECHOED)

    @functools.cached_property
    def _echo_length(self) -> int | None:
        """The `max_tokens` with which it scores a given text. Some servers silently score only their own."""
        for length in (0, 1):
            reply = self._try(TEXT, {"prompt": _ECHOED, "echo": True, "logprobs": 1, "max_tokens": length})
            given = (reply["choices"][0].get("logprobs") if reply else None) or {}
            values = given.get("token_logprobs") or []
            if len(values) >= len(_ECHOED.split()) + length and None not in values[1:]:
                return length
        return None

    @functools.cached_property
    def _takes_top_k(self) -> bool:
        prompt = _QUESTION if self._length_key else _ECHOED
        return self._try(*self._request(prompt, 1, {"top_k": 1, "min_p": 0})) is not None

    def has(self, ability: Ability) -> bool:
        if ability == "likelihoods":
            return self._echo_length is not None
        if ability == "next words":
            return bool(self._text_ranking or self.has("likelihoods"))
        if ability == "next words in conversations":
            return self._chat_ranking is not None
        if ability == "begun turns":
            return self._length_key is not None and self._continuing is not None
        return ability == "generated text"

    def lacks(self, ability: str) -> Lacking:
        wanted = "the probabilities of a given text" if ability == "likelihoods" else f"the probabilities of {ability}"
        return Lacking(f"This needs {wanted}, which {self.name} does not return. Use a task that only generates.")

    @property
    def chat_template(self) -> str | None:
        return "the server's own" if self._length_key else None

    @property
    def provenance(self) -> dict[str, Any]:
        return {"name": self.name, "revision": None}

    @property
    def notes(self) -> dict[str, Any]:
        return {"system_fingerprints": self._client.fingerprints}

    def used(self, precision: object) -> str:
        return "the server's own"

    # Asking

    def _request(self, prompt: Prompt, max_tokens: int, options: Body) -> tuple[str, Body]:
        if isinstance(prompt, str):
            return TEXT, {"prompt": str(prompt), "max_tokens": max_tokens, **options}
        if prompt[-1]["role"] == "assistant":
            options = options | (self._continuing or {})
        return CHAT, {"messages": list(prompt), str(self._length_key): max_tokens, **options}

    def _scored_after(self, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
        """The log-probabilities of the tokens that each whole text has beyond those of its opening."""
        self.require("likelihoods")
        if not all(opening for opening, _ in pairs):
            notices.add("A server cannot score a text's first token, so such texts were read after a line break.")
        pairs = [(opening, whole) if opening else ("\n", f"\n{whole}") for opening, whole in pairs]
        texts, generated = list(dict.fromkeys(text for pair in pairs for text in pair)), self._echo_length or 0

        def read(choice: Body) -> list[float]:
            values = choice["logprobs"]["token_logprobs"]
            return [0.0, *map(float, values[1 : len(values) - generated])]

        requests = [self._request(text, generated, {"echo": True, "logprobs": 1}) for text in texts]
        scored = dict(zip(texts, self._client.send_all(requests, read, self.may_fail), strict=True))
        return [
            (scored[opening] and scored[whole] and scored[whole][len(scored[opening]) :]) or [math.nan]
            for opening, whole in pairs
        ]

    def span_scores(
        self, spans: Iterable[Span], precision: Precision, *, mean: bool = False, whole: bool = False
    ) -> Iterator[float]:
        pairs = [
            ("", str(span.text)) if whole else (span.text[: span.start].removesuffix(" "), span.text[: span.end])
            for span in spans
        ]
        return (float(np.mean(values) if mean else np.sum(values)) for values in self._scored_after(pairs))

    def text_scores(self, texts: Sequence[str], method: Method, precision: Precision) -> Iterator[TextScore]:
        scored = self._scored_after([("", text) for text in texts])
        return (TextScore(sum(values), len(values), len(text)) for text, values in zip(texts, scored, strict=True))

    def next_words(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[str]], separator: str, precision: Precision
    ) -> Iterator[NextWords]:
        is_plain = isinstance(prompts[0], str)
        if is_plain and self.has("likelihoods"):
            yield from super().next_words(prompts, answers, separator, precision)
            return
        options = (self._text_ranking if is_plain else self._chat_ranking) or {}
        requests = [self._request(prompt, 1, options) for prompt in prompts]
        for prompt, ranked in zip(prompts, self._client.send_all(requests, _alternatives, self.may_fail), strict=True):
            before = prompt if isinstance(prompt, str) else prompt[-1]["content"]
            joint = "" if before[-1:].isspace() else chat.separator_after(prompt, separator)
            listed = [[ranked[joint + word] for word in words if joint + word in (ranked or {})] for words in answers]
            if not any(listed):
                yield NextWords([math.nan] * len(answers))
                continue
            totals = [
                float(special.logsumexp(values)) if values else _unlisted_bound(ranked, len(words))
                for values, words in zip(listed, answers, strict=True)
            ]
            yield NextWords(totals, tuple(number for number, values in enumerate(listed) if not values))

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision) -> list[Reply]:
        options: Body = {"temperature": sampling.temperature, "top_p": sampling.top_p}
        if sampling.stop:
            options["stop"] = list(sampling.stop)
        if sampling.temperature and self._takes_top_k:  # or else llama.cpp would apply its own defaults
            options |= {"top_k": sampling.top_k or 0, "min_p": 0}
        elif sampling.temperature and sampling.top_k:
            notices.add(f"{self.name} does not take `top_k`, so it sampled from all tokens.")
        requests = [
            self._request(prompt, sampling.max_tokens, options | {"seed": (sampling.seed + number) % 2**31})
            for number, prompt in enumerate(prompts)
        ]
        generated = []
        for prompt, text in zip(prompts, self._client.send_all(requests, _reply_text, self.may_fail), strict=True):
            if text and not isinstance(prompt, str) and prompt[-1]["role"] == "assistant":
                text = text.removeprefix(prompt[-1]["content"])  # llama.cpp repeats the begun turn
            rejected = reply.failed(Fault.REJECTED, "The server rejected the request.")
            generated.append(rejected if text is None else reply.from_text(text, stop=sampling.stop))
        return generated

    def prompt_text(self, prompt: Prompt) -> Text:
        if not isinstance(prompt, str):
            raise self.lacks("a given text within a conversation")
        return super().prompt_text(prompt)
