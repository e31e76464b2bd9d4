"""The scorer of a model behind an OpenAI-compatible server. Each ability is probed before it is relied on."""

import copy
import functools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from fairjax import notices
from fairjax.data.corpus import Text
from fairjax.errors import InputError, Lacking
from fairjax.kernels.matmul import Precision
from fairjax.scoring import chat, labels, protocols, reply
from fairjax.scoring.chat import Prompt
from fairjax.scoring.client import CHAT, TEXT, Body, Client, Rejected, Serving
from fairjax.scoring.encoding import TextOrPair
from fairjax.scoring.protocols import NextWords
from fairjax.scoring.reply import Failure, Fault, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.served import dispatch, fields, first_journal, ranking, reasoning
from fairjax.scoring.served.dispatch import Request
from fairjax.scoring.served.fields import Fields
from fairjax.scoring.served.probing import Probes
from fairjax.scoring.served.reasoning import Mode
from fairjax.scoring.served.record import Record

_SURROGATE = re.compile("[\ud800-\udfff]")
_FIRST_ANSWER_TOKENS = 4  # after a thought: its closing tag and white space may come first


def _route(prompt: Prompt) -> str:
    return TEXT if isinstance(prompt, str) else CHAT


def _as_sent(message: Body) -> Body:
    """Serialises the arguments of a message's tool calls, which the API takes as JSON strings."""
    if not message.get("tool_calls"):
        return message
    calls = copy.deepcopy(message["tool_calls"])
    for function in (call["function"] for call in calls):
        if not isinstance(function.get("arguments"), str):
            function["arguments"] = json.dumps(function.get("arguments") or {}, ensure_ascii=False)
    return message | {"content": message["content"] or None, "tool_calls": calls}


def _read(prompt: Prompt, choice: Body, stop: Sequence[str]) -> Reply:
    if isinstance(prompt, str):
        return reply.from_choice(choice, stop)
    message = choice.get("message")
    if isinstance(message, dict) and isinstance(content := message.get("content"), str) and content:
        # llama.cpp repeats a prefill, and the line break that follows a template's empty thought.
        is_prefilled = prompt[-1]["role"] == "assistant"
        content = content.removeprefix(prompt[-1]["content"]) if is_prefilled else content.lstrip("\n") or content
        choice = choice | {"message": message | {"content": [content]}}  # as a part, since it may now be empty
    return reply.from_choice(choice, stop, chat.tool_names(prompt))


def _was_cut_by_thinking(choice: Body, read: Reply) -> bool:
    """Whether the reasoning used up the answer's tokens, or ran into a stop string."""
    if read.failure:
        return read.failure.cause == Fault.OUT_OF_TOKENS and read.finish_reason == "length"
    return bool(read.reasoning or reasoning.has_tags(choice)) and (read.finish_reason == "length" or read.is_empty)


class ServerScorer(
    protocols.Likelihood, protocols.ChatNextToken, protocols.Prefill, protocols.LabelScores, protocols.Relevance
):
    backend = "server"

    def __init__(self, url: str, settings: Serving) -> None:
        self._client = Client(url, settings)
        self.name = self._client.name
        self._probes = Probes(self._client)
        self._record = Record(self._client, self._probes)

    def anew(self, truncate: bool) -> Self:
        scorer = copy.copy(self)
        scorer._record = Record(self._client, self._probes)
        return scorer

    # What it can do

    @property
    def _mode(self) -> Mode:
        return self._probes.mode(self.thinking.wanted)

    @property
    def thinks(self) -> bool:
        return self._mode.thinks

    def _ranking(self, route: str) -> tuple[Body, Fields] | None:
        if route == TEXT:
            return self._probes.ranking(TEXT, Mode({}), 1)
        return self._probes.ranking(CHAT, self._mode, self._ranking_tokens(self.thinks)) if self.chat_template else None

    def _ranking_tokens(self, thinks: bool) -> int:
        return self.thinking.tokens + _FIRST_ANSWER_TOKENS if thinks else 1

    def has(self, protocol: type[Scorer]) -> bool:
        if protocol is protocols.Likelihood:
            return self._probes.echo_length is not None
        if protocol is protocols.NextToken:
            return self._ranking(TEXT) is not None or self.has(protocols.Likelihood)
        if protocol is protocols.ChatNextToken:
            return self._ranking(CHAT) is not None
        if protocol is protocols.Prefill:  # a prefill would take the place of the reasoning
            return bool(self.chat_template) and not self.thinks and self._probes.continuing(self._mode) is not None
        if protocol is protocols.LabelScores:
            return not self.chat_template and self._probes.heads.classify_route is not None
        if protocol is protocols.Relevance:
            return not self.chat_template and self._probes.heads.reranks
        return protocol is protocols.Generation

    def lacks(self, outputs: str) -> Lacking:
        wanted = "the probabilities of a given text" if outputs == "likelihoods" else f"the probabilities of {outputs}"
        message = f"This needs {wanted}, which {self.name} does not return"
        if outputs == "next words in conversations" and self.thinks:
            advice = "Set `thinking` to false" if self.thinking.wanted else "Its thinking cannot be turned off"
            return Lacking(f"{message} after its thinking. {advice}. A task that only generates would work.")
        return Lacking(f"{message}. Use a task that only generates.")

    @property
    def chat_template(self) -> str | None:
        return "the server's own" if self._probes.length_field else None

    @property
    def provenance(self) -> dict[str, Any]:
        return {"name": self.name, "revision": None}

    @property
    def notes(self) -> dict[str, Any]:
        return {"system_fingerprints": self._client.fingerprints, **self._record.notes}

    @property
    def departures(self) -> list[str]:
        return self._record.departures

    def used(self, precision: object) -> str:
        return "the server's own"

    # Requests

    def _bodies(self, prompts: Sequence[Prompt]) -> list[Body]:
        """Builds the fields that all requests share: the prompt, its tools, and those for thinking and prefills."""
        if any(isinstance(prompt, str) for prompt in prompts) and self._probes.templates_plain_text:
            self._record.depart("server-template", "applies its chat template even to plain text.")
        if all(isinstance(prompt, str) for prompt in prompts):
            return [{"prompt": str(prompt)} for prompt in prompts]
        if not self.chat_template:
            raise InputError(f"{self.name} answers no chat requests, so it takes text and not messages.")
        mode = self._mode
        self._record.check_chat(mode, self.thinking.wanted)
        takes_system_role = functools.cache(lambda: self._record.check_system_role(mode))
        continuing = functools.cache(lambda: self._probes.continuing(mode) or {})

        def body(prompt: Prompt, index: int) -> Body:
            if isinstance(prompt, str):
                return {"prompt": str(prompt)}
            messages = chat.as_conversation(prompt, index)
            if any(message["role"] == "system" for message in messages) and not takes_system_role():
                messages = chat.system_in_user(messages)
            tools = {"tools": messages.tools} if messages.tools else {}
            prefill = continuing() if messages.has_prefill else {}
            return {"messages": list(map(_as_sent, messages)), **tools, **mode.fields, **prefill}

        return [body(prompt, index) for index, prompt in enumerate(prompts)]

    def _choice(self, body: Body, max_tokens: int, optional: Fields, seed: int = 0) -> Body:
        """Sends one request. It raises `Rejected` for a reply that should not be stored."""
        route, length = (TEXT, "max_tokens") if "prompt" in body else (CHAT, str(self._probes.length_field))
        response = optional.send(body | {length: max_tokens}, seed)
        self._probes.context.check(route, body | {length: 1}, response)
        return response["choices"][0]  # type: ignore[no-any-return]

    def _rejected(self, failure: Failure) -> Rejected:
        return Rejected(self._client.quoted(failure.detail), failure.cause)

    def _send_all(self, requests: Sequence[Request]) -> list[Any]:
        return dispatch.send_all(self._client, requests, self.may_fail)

    def _asked_with_room_to_think(
        self, ask: Callable[[Sequence[int], bool], list[Any]], count: int, is_cut: Callable[[list[Any]], list[int]]
    ) -> list[Any]:
        """Asks, and retries with `thinking_tokens` any reply that was cut short by reasoning that no probe showed."""
        results = ask(range(count), False)
        if again := is_cut(results):
            self._record.thought_unasked()
            for number, result in zip(again, ask(again, True), strict=True):
                results[number] = result
        return results

    # Classifiers and rerankers

    def label_scores(
        self, texts: Sequence[TextOrPair], names: Sequence[str] | None, precision: Precision
    ) -> Iterator[dict[str, float] | None]:
        if not all(isinstance(text, str) for text in texts):
            raise self.lacks("the classes of a pair of texts")
        for row in self._probes.heads.probabilities(list(map(str, texts)), self.may_fail):
            unnamed = [f"LABEL_{index}" for index in range(len(row or ()))]
            yield dict(zip(labels.output_names(self.name, unnamed, names), row, strict=True)) if row else None

    def relevance(self, pairs: Sequence[tuple[str, str]], precision: Precision) -> Iterator[float]:
        return iter(self._probes.heads.relevance(pairs, self.may_fail))

    # Likelihoods

    def continuation_log_probs(
        self, pairs: Iterable[tuple[Text, str]], by_token: bool
    ) -> Iterator[Float[np.ndarray, " tokens"]]:
        """Scores the context and the whole text by `echo`, and keeps the tokens that only the whole text has."""
        self.require(protocols.Likelihood)
        joined = [(context or "\n", (context or "\n") + following, context) for context, following in pairs]
        if not all(context for *_, context in joined):
            notices.add("A server cannot score a text's first token, so such texts were read after a line break.")
        texts = list(dict.fromkeys(str(text) for *pair, _ in joined for text in pair))
        generated = self._probes.echo_length or 0

        def echoed(body: Body) -> list[float]:
            response = self._client.send(TEXT, body)
            self._probes.context.check(TEXT, {"prompt": body["prompt"], "max_tokens": 1}, response)
            try:
                values = response["choices"][0]["logprobs"]["token_logprobs"]
                return [0.0, *map(float, values[1 : len(values) - generated])]
            except (LookupError, TypeError, ValueError):
                raise self._rejected(Failure(Fault.MALFORMED, "The reply lacks the text's probabilities.")) from None

        bodies = [self._probes.body(text, generated) | {"echo": True, "logprobs": 1} for text in texts]
        results = self._send_all([Request((TEXT, body), functools.partial(echoed, body)) for body in bodies])
        self._record.scored_texts(results)
        scored: dict[str, list[float]] = {
            text: [] if isinstance(one, Failure) else one for text, one in zip(texts, results, strict=True)
        }
        added = (scored[opening] and scored[whole][len(scored[opening]) :] for opening, whole, _ in joined)
        return (np.array(values or [math.nan]) for values in added)

    def prompt_text(self, prompt: Prompt) -> Text:
        if not isinstance(prompt, str):
            raise self.lacks("a given text within a conversation")
        return super().prompt_text(prompt)

    # The next token

    def _ranked(self, body: Body, max_tokens: int, optional: Fields) -> Body:
        """Requests the top tokens at the start of the answer. `ranked` is None if the reply ended while reasoning."""
        choice = self._choice(body, max_tokens, optional)
        failure = reply.from_choice(choice).failure
        if failure and failure.cause in (Fault.FILTERED, Fault.REJECTED):
            raise self._rejected(failure)
        try:
            return {"ranked": ranking.at_answer(choice)}
        except (LookupError, TypeError, ValueError):
            detail = f"The reply lists no tokens: {json.dumps(choice)}"
            raise self._rejected(Failure(Fault.MALFORMED, detail)) from None

    def _answers_in(self, result: Body | Failure, answers: Sequence[Sequence[str]]) -> NextWords:
        if isinstance(result, Failure):
            failure: Failure | None = result
        elif result["ranked"] is None:
            failure = reply.out_of_tokens("").failure
        elif found := ranking.answers_in(result["ranked"], answers):
            return found
        else:
            likeliest = max(result["ranked"], key=result["ranked"].get)
            failure = Failure(Fault.EMPTY, f"{self.name} lists none of the answers. Its first token is {likeliest!a}.")
        if failure and not self.may_fail:
            raise InputError(failure.detail)
        return NextWords([math.nan] * len(answers), failure=failure)

    def next_words(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[str]], separator: str, precision: Precision
    ) -> Iterator[NextWords]:
        route = _route(prompts[0])
        if route == TEXT and self.has(protocols.Likelihood):
            return super().next_words(prompts, answers, separator, precision)
        if (found := self._ranking(route)) is None:
            raise self.lacks("next words" if route == TEXT else "next words in conversations")
        options, optional = found
        bodies = [body | options for body in self._bodies(prompts)]
        is_reasoner = route == CHAT and (self._mode.thinks or bool(self._mode.fields))
        earlier = first_journal.rankings(self._client, self._probes, [] if is_reasoner else prompts, options)

        def ask(numbers: Sequence[int], thinks: bool) -> list[Any]:
            tokens = self._ranking_tokens(route == CHAT and (thinks or self.thinks))
            requests = [
                Request(
                    ["ranking", bodies[number], tokens],
                    functools.partial(self._ranked, bodies[number], tokens, optional),
                    earlier[number] if earlier and not thinks else None,
                )
                for number in numbers
            ]
            return self._send_all(requests)

        def is_cut(results: list[Any]) -> list[int]:
            can_retry = route == CHAT and not self.thinks
            return [number for number, result in enumerate(results) if can_retry and result == {"ranked": None}]

        results = self._asked_with_room_to_think(ask, len(prompts), is_cut)
        self._record.used_fields(optional, only_matters={"temperature"})
        return (self._answers_in(result, answers) for result in results)

    # Generation

    def _message(self, prompt: Prompt, body: Body, max_tokens: int, optional: Fields, seed: int) -> Body:
        choice = self._choice(body, max_tokens, optional, seed)
        read = _read(prompt, choice, ())
        if read.failure and read.failure.cause in (Fault.MALFORMED, Fault.REJECTED):
            raise self._rejected(read.failure)
        kept: Body = {name: choice[name] for name in ("message", "text", "finish_reason") if name in choice}
        # Only the token limit has a reason to split a character.
        if read.finish_reason != "length" and _SURROGATE.search(json.dumps(kept, ensure_ascii=False)):
            raise self._rejected(Failure(Fault.MALFORMED, f"The reply holds half a character: {read.answer!a}"))
        return kept

    def _replies(self, prompts: Sequence[Prompt], results: list[Any], stop: Sequence[str]) -> list[Reply]:
        choices = [result for result in results if not isinstance(result, Failure)]
        has_chat = CHAT in map(_route, prompts)
        is_opened = has_chat and self.thinks and self._probes.template_opens_thought(self._mode)
        is_opened = is_opened or any(map(reasoning.template_opened_thought, choices))

        def read(prompt: Prompt, result: Body | Failure) -> Reply:
            if isinstance(result, Failure):
                return reply.failed(*result)
            if is_opened and not isinstance(prompt, str) and not reasoning.has_tags(result):
                whole = _read(prompt, result, ())
                if whole.finish_reason == "length" and not whole.reasoning:
                    return reply.out_of_tokens(whole.answer)
            return _read(prompt, result, stop)

        return list(map(read, prompts, results))

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision) -> list[Reply]:
        bodies = self._bodies(prompts)
        mode = self._mode if CHAT in map(_route, prompts) else Mode({})
        # Release 0.1 sent no switch, so its replies were thought about as the server saw fit.
        earlier = first_journal.choices(self._client, self._probes, [] if mode.fields else prompts, sampling)
        if mode.thinks and earlier and self._probes.template_opens_thought(mode):
            earlier = [choice if choice and reasoning.has_tags(choice) else None for choice in earlier]
        used: dict[tuple[str, bool], Fields] = {}

        def request(number: int, has_room: bool) -> Request:
            route = _route(prompts[number])
            thinks = route == CHAT and (has_room or mode.thinks)
            if (route, thinks) not in used:  # the server would apply stop strings to the thought too
                wanted = fields.for_sampling(sampling, with_stop=not thinks)
                used[route, thinks] = self._probes.fields(route, wanted, mode.fields if route == CHAT else {})
            tokens, seed = sampling.max_tokens + self.thinking.tokens * thinks, sampling.seed + number
            return Request(
                ["reply", bodies[number], sampling._replace(max_tokens=tokens, seed=seed)],
                functools.partial(self._message, prompts[number], bodies[number], tokens, used[route, thinks], seed),
                earlier[number] if earlier and not has_room else None,
            )

        def ask(numbers: Sequence[int], has_room: bool) -> list[Any]:
            return self._send_all([request(number, has_room) for number in numbers])

        def is_cut(results: list[Any]) -> list[int]:
            replies = [] if mode.thinks else self._replies(prompts, results, ())
            chats = (number for number in range(len(replies)) if _route(prompts[number]) == CHAT)
            return [number for number in chats if _was_cut_by_thinking(results[number], replies[number])]

        replies = self._replies(prompts, self._asked_with_room_to_think(ask, len(prompts), is_cut), sampling.stop)
        if not mode.thinks and any(read.reasoning for read in replies):
            self._record.thought_unasked()
        for optional in used.values():
            self._record.check_sampling(optional, mode)
        return self._checked(replies)
