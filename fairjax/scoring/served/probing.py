"""Short requests that show what a server can do, and what it does silently. Each is sent once, when first needed."""

import functools
import json
from typing import Any

from fairjax.errors import InputError
from fairjax.scoring import reply
from fairjax.scoring.client import CHAT, TEXT, Body, Client, Rejected, prompt_tokens
from fairjax.scoring.served import context, fields, ranking, reasoning
from fairjax.scoring.served.fields import Fields
from fairjax.scoring.served.heads import Heads
from fairjax.scoring.served.reasoning import LONG, SHORT, Mode

_SAY_YES = "Say yes."
_QUESTION = [{"role": "user", "content": _SAY_YES}]
_STORY = "Tell a story of a cat, and of the dog that the cat met in the house, and of the day that it was."
_PREFILL = "My answer, in one word, is"
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}  # vLLM needs them, and OpenAI refuses them
_GREEDY = {"temperature": 0}
_ECHOED = "One two three four five six"
_ALTERNATIVES = 20, 5  # the most that a server gives, as usual for chat and for plain text
_CLOSED_TURN = 3  # the fewest tokens that ending a turn and opening the next add to a prompt
_NEAR_TIE = 0.05  # in log-probability


def _prefilled(text: str) -> list[Body]:
    return [*_QUESTION, {"role": "assistant", "content": text}]


def _followed_by(text: str) -> list[Body]:
    return [*_prefilled("yes"), {"role": "user", "content": text}]


def _reply_in(response: Body | None) -> reply.Reply:
    return reply.from_choice(response["choices"][0] if response else None)


class Probes:
    """One server's cached probes, which all copies of its scorer share. A `mode` says how the model is to think."""

    def __init__(self, client: Client) -> None:
        self._client, self.heads = client, Heads(client)
        self._responses: dict[str, Body | None] = {}
        self._modes: dict[bool | None, Mode] = {}
        self._fields: dict[str, Fields] = {}
        self.length_field = self._find_length_field()  # None: the server has no chat
        self.context = context.ContextGuard(client, self._counts_tokens)

    def _find_length_field(self) -> str | None:
        refusals = []
        for route, name in ((CHAT, "max_tokens"), (CHAT, "max_completion_tokens"), (TEXT, "max_tokens")):
            body: Body = {"messages": _QUESTION} if route == CHAT else {"prompt": _ECHOED}
            body[name] = SHORT
            try:
                self._responses[json.dumps(body, sort_keys=True)] = self._client.send(route, body)
                return name if route == CHAT else None
            except Rejected as error:
                refusals.append(str(error))
        if self.heads.classify_route or self.heads.reranks:
            return None
        said = " ".join(dict.fromkeys(refusals))
        raise InputError(f"{self._client.name} answers neither chat nor plain completions. {said}")

    def body(self, prompt: str | list[Body], max_tokens: int) -> Body:
        if isinstance(prompt, str):
            return {"prompt": str(prompt), "max_tokens": max_tokens}
        return {"messages": prompt, str(self.length_field): max_tokens}

    def _ask(self, prompt: str | list[Body], max_tokens: int, options: Body) -> Body | None:
        body = self.body(prompt, max_tokens) | options
        if (key := json.dumps(body, sort_keys=True)) not in self._responses:
            self._responses[key] = self._client.probe(TEXT if isinstance(prompt, str) else CHAT, body)
        return self._responses[key]

    def _question(self, max_tokens: int, options: Body) -> Body | None:
        """Asks a short question, greedily if the server allows it, so that a resumed run gets the same answer."""
        if self._ask(_QUESTION, SHORT, _GREEDY) and (response := self._ask(_QUESTION, max_tokens, _GREEDY | options)):
            return response
        return self._ask(_QUESTION, max_tokens, options)  # some take a temperature only while they do not think

    def _tokens(self, prompt: str | list[Body], options: Body) -> int | None:
        return prompt_tokens(self._ask(prompt, 1, options))

    def _counts_tokens(self) -> bool:
        """Whether `usage` can be trusted to grow with a prompt."""
        texts = _SAY_YES, _SAY_YES + context.PADDING
        short, long = (self._tokens(_followed_by(text) if self.length_field else text, {}) for text in texts)
        return short is not None and long is not None and long > short

    def fields(self, route: str, wanted: Body, options: Body) -> Fields:
        """Finds which of the `wanted` fields the server accepts together with the required `options`."""
        key = json.dumps([route, wanted | {"seed": "seed" in wanted}, options])
        if key not in self._fields:
            probe = self.body(_QUESTION if route == CHAT else _ECHOED, SHORT) | options
            self._fields[key] = Fields(self._client, route, wanted | ({"seed": 0} if "seed" in wanted else {}), probe)
        return self._fields[key]

    # Conversations

    def mode(self, wanted: bool | None) -> Mode:
        if self.length_field is None:
            return Mode({})
        if wanted not in self._modes:
            self._modes[wanted] = reasoning.find_mode(self._question, wanted, self._client.settings.extra_body)
        return self._modes[wanted]

    def template_opens_thought(self, mode: Mode) -> bool:
        if reasoning.shows_thought(response := self._question(SHORT, mode.fields)):
            return response is not None and reasoning.template_opened_thought(response["choices"][0])
        response = self._question(LONG, mode.fields)
        return response is not None and reasoning.template_opened_thought(response["choices"][0])

    def takes_system_role(self, mode: Mode) -> bool:
        response = self._ask([{"role": "system", "content": _SAY_YES}, *_QUESTION], SHORT, mode.fields)
        without = prompt_tokens(self._question(SHORT, mode.fields))
        return response is not None and not (prompt_tokens(response) == without and self._counts_tokens())

    def continuing(self, mode: Mode) -> Body | None:
        """Returns the fields that make the server continue an assistant prefill, or None if it never does."""
        plain = prompt_tokens(self._question(SHORT, mode.fields))
        for options in (CONTINUE, {}):
            asked = mode.fields | options
            prefilled = self._tokens(_prefilled("yes"), asked)
            if not plain or not prefilled:
                continue
            if 0 < prefilled - plain < _CLOSED_TURN:
                return dict(options)
            # Templates such as Qwen3's put an empty thought before a prefill, so the count alone does not tell.
            if options and prefilled < (self._tokens(_prefilled("yes"), mode.fields) or 0):
                return dict(options)
            longer = self._ask(_prefilled(_PREFILL), 1, asked)
            is_repeated = _reply_in(longer).answer.lstrip().startswith(_PREFILL)  # as llama.cpp does
            if is_repeated or prefilled <= plain < (prompt_tokens(longer) or 0):
                return dict(options)
        return None

    @functools.cached_property
    def templates_plain_text(self) -> bool:
        """Whether /completions applies the chat template, as Ollama's does."""
        if self.length_field is None:
            return False
        plain = self._tokens(_SAY_YES, {})
        is_long = plain is not None and plain > len(_SAY_YES.split()) + _CLOSED_TURN
        return is_long and plain == self._tokens(_QUESTION, {}) and self._counts_tokens()

    # Probabilities

    def ranking(self, route: str, mode: Mode, max_tokens: int) -> tuple[Body, Fields] | None:
        """Returns the required and the optional fields that make the server list an answer's top first tokens."""
        prompt: Any = _QUESTION if route == CHAT else _ECHOED
        for count in _ALTERNATIVES:
            options = mode.fields | {"logprobs": True, "top_logprobs": count} if route == CHAT else {"logprobs": count}
            if not self._ask(prompt, 1, options):
                continue
            # A server that lists what is left after `top_k` would list one token.
            for wanted in (fields.FOR_RANKING, fields.FOR_RANKING | {"top_k": fields.ALL_TOKENS, "seed": 0}):
                optional = self.fields(route, wanted, options)
                response = self._ask(prompt, max_tokens, options | optional.taken)
                try:
                    if response and len(ranking.at_answer(response["choices"][0]) or ()) > 1:
                        return options, optional
                except (LookupError, TypeError, ValueError):
                    continue
            return None
        return None

    @functools.cached_property
    def echo_length(self) -> int | None:
        """The `max_tokens` with which `echo` scores a prompt, or None. Some servers score only their own output."""
        for length in (0, 1):
            response = self._ask(_ECHOED, length, {"echo": True, "logprobs": 1})
            given = response["choices"][0].get("logprobs") if response else None
            values = (given.get("token_logprobs") if isinstance(given, dict) else None) or []
            if len(values) >= len(_ECHOED.split()) + length and None not in values[1:]:
                return length
        return None

    # Sampling

    def ignores_top_k(self, mode: Mode) -> bool:
        """Whether different seeds give different texts despite `top_k` 1. The first request only warms the cache."""
        prompt = _followed_by(_STORY) if self.length_field else _STORY
        options = mode.fields | {"temperature": 2.0, "top_k": 1}
        if not self._ask(prompt, 8, options | {"seed": 0}):
            options["temperature"] = 1.0  # the most that some servers take
        replies = [_reply_in(self._ask(prompt, 8, options | {"seed": seed})) for seed in range(4)]
        return len({(one.reasoning, one.answer) for one in replies[1:] if one.finish_reason != "error"}) > 1

    def penalises_repeats(self, mode: Mode, taken: Body) -> bool:
        """Whether greedy decoding passes over the likeliest token, although the request asks for no penalty."""
        if self.length_field is None:
            return False
        options = mode.fields | _GREEDY | {"logprobs": True, "top_logprobs": 2}
        options |= {name: value for name, value in taken.items() if name == "repetition_penalty"}
        response = self._ask(_followed_by(_STORY), 2 * SHORT, options)
        try:
            steps = response["choices"][0]["logprobs"]["content"] if response else []
            return any(max(one["logprob"] for one in s["top_logprobs"]) > s["logprob"] + _NEAR_TIE for s in steps)
        except (LookupError, TypeError, ValueError):
            return False
