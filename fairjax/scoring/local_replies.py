"""A local model's replies: first its reasoning, if it thinks, and then its answer.

The two are sampled separately. So `max_tokens` and stop strings mean the same with and without thinking, and a prefill
or a next-token probability can follow the reasoning.
"""

import dataclasses
from collections.abc import Iterable, Sequence

from fairjax.data.conversations import Conversation
from fairjax.data.texts import inputs
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError, Lacking
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model
from fairjax.scoring import chat, chat_template, generation, reply
from fairjax.scoring.chat import Prompt
from fairjax.scoring.chat_template import Reasoned, ThinkingStyle
from fairjax.scoring.detokenize import Detokenizer
from fairjax.scoring.reply import Fault, Reply
from fairjax.scoring.sampling import Sampling, cut_at
from fairjax.scoring.thinking import Thinking

# A KV cache as long as the whole budget would slow every step. So the reasoning is sampled in rounds that grow.
_FIRST_ROUND, _GROWTH = 256, 4
_MARGIN = 16  # tokens for the closing tag and the white space around it


def style_in_use(model: Model, thinking: Thinking) -> ThinkingStyle | None:
    """Returns the model's thinking style, or None if it will answer without thinking."""
    style = chat_template.thinking_style(model)
    if thinking.wanted and style is None:
        raise Lacking(f"{model.name} is not a reasoning model, so `thinking` cannot be true.")
    if style is None or thinking.wanted is False or (thinking.wanted is None and style.has_switch):
        return None
    return style


def _reasoning(
    model: Model, prompts: Sequence[Conversation], style: ThinkingStyle, sampling: Sampling, precision: Precision
) -> list[Reply]:
    """Samples each prompt's reasoning, as a reply without an answer. `sampling.max_tokens` is the budget."""
    closing, detokenizer = style.tags.closing, Detokenizer(model, [style.tags.closing])
    encoded = generation.encode_prompts(model, [Reasoned(prompt, None) for prompt in prompts], sampling)
    drawn: list[tuple[int, ...]] = [()] * len(prompts)
    unfinished, spent = list(range(len(prompts))), 0
    while unfinished and spent < sampling.max_tokens:
        length = min(sampling.max_tokens, max(_FIRST_ROUND, _GROWTH * spent)) - spent
        # Draws count from 0 in each call, so each round needs a seed of its own. So does the answer.
        this_round = sampling._replace(max_tokens=length, seed=(sampling.seed + spent + 1) % 2**32, stop=(closing,))
        sampled = generation.sample_ids(model, [encoded[n] + drawn[n] for n in unfinished], this_round, precision)
        for number, ids in zip(unfinished, sampled, strict=True):
            drawn[number] += ids
        spent += length
        unfinished = [
            n for n in unfinished if len(drawn[n]) == spent and closing not in detokenizer(encoded[n], drawn[n])
        ]

    def outcome(prompt: tuple[int, ...], ids: tuple[int, ...]) -> Reply:
        reasoning, closed, _ = detokenizer(prompt, ids).partition(closing)
        if closed:
            return Reply(reasoning=reasoning.strip())
        if len(ids) == sampling.max_tokens:
            return reply.out_of_tokens(reasoning.strip())
        return reply.failed(Fault.EMPTY, "The model ended its turn while it was thinking, and gave no answer.")

    return list(map(outcome, encoded, drawn))


def after_reasoning(
    model: Model, prompts: Sequence[Prompt], thinking: Thinking, sampling: Sampling, precision: Precision
) -> list[Prompt | Reply]:
    """Adds the model's reasoning to each conversation. If it does not finish, a failed reply takes its place."""
    results: list[Prompt | Reply] = list(prompts)
    chats = {n: chat.as_conversation(one, n) for n, one in enumerate(prompts) if not isinstance(one, str)}
    if not chats or not (style := style_in_use(model, thinking)):
        return results
    empty = generation.encode_prompts(model, [Reasoned(one, "") for one in chats.values()], sampling)
    room = model.architecture.max_length - max(map(len, empty)) - sampling.max_tokens - _MARGIN
    if room < 1:
        raise InputError(f"The longest prompt leaves {model.name} no room to think. Lower `max_tokens`, or shorten it.")
    budget = sampling._replace(max_tokens=min(thinking.tokens, room))
    for number, thought in zip(chats, _reasoning(model, list(chats.values()), style, budget, precision), strict=True):
        results[number] = thought if thought.failure else Reasoned(chats[number], thought.reasoning)
    return results


def _continuations(
    model: Model, prompts: Sequence[Prompt], sampling: Sampling, precision: Precision
) -> list[tuple[str, tuple[int, ...]]]:
    encoded, detokenizer = generation.encode_prompts(model, prompts, sampling), Detokenizer(model, sampling.stop)
    drawn = generation.sample_ids(model, encoded, sampling, precision)
    return [(detokenizer(prompt, ids), ids) for prompt, ids in zip(encoded, drawn, strict=True)]


def replies(
    model: Model, prompts: Sequence[Prompt], thinking: Thinking, sampling: Sampling, precision: Precision
) -> list[Reply]:
    reasoned = after_reasoning(model, prompts, thinking, sampling, precision)
    answered = iter(_continuations(model, [one for one in reasoned if not isinstance(one, Reply)], sampling, precision))

    def reply_to(prompt: Prompt) -> Reply:
        text, ids = next(answered)
        tools = chat.tool_names(prompt)
        read = reply.from_text(text, "length" if len(ids) == sampling.max_tokens else "stop", sampling.stop, tools)
        reasoning = (prompt.reasoning or "") if isinstance(prompt, Reasoned) else read.reasoning
        return dataclasses.replace(read, reasoning=reasoning, ids=ids if read.answer == text else None)

    return [one if isinstance(one, Reply) else reply_to(one) for one in reasoned]


def generate(
    model: Model,
    prompts: Iterable[Prompt],
    *,
    max_tokens: int = 30,
    temperature: float = 1.0,
    top_k: int | None = 50,
    top_p: float = 1.0,
    seed: int = 0,
    precision: PrecisionSetting = "float32",
    stop: str | Sequence[str] = (),
    thinking: bool = False,
) -> list[str]:
    """Continues each prompt, up to the model's stop token.

    Args:
        model: a causal model or an encoder-decoder, from `load`.
        prompts: a list of texts or [conversations](chat.md#conversations), or a table with a column of either.
        max_tokens: the most tokens in a continuation.
        temperature: 0 takes the likeliest token.
        top_k: draw from only this many of the likeliest tokens. None: all.
        top_p: draw from only the likeliest tokens that together have this probability.
        seed: with a prompt's place in the list, it fixes the draws.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        stop: a continuation also ends before the first of these strings.
        thinking: whether a reasoning model thinks in a conversation. The continuation then opens with its reasoning,
            within the model's own tags, and `max_tokens` counts that too.

    Returns:
        Each continuation, without its prompt.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> fairjax.generate(gpt2, ["The United States of"], max_tokens=1, temperature=0)
        [' America']
    """
    sampling = Sampling(max_tokens, temperature, top_k, top_p, seed, (stop,) if isinstance(stop, str) else tuple(stop))
    asked = list(inputs(prompts))
    openings = [""] * len(asked)
    if thinking and (style := style_in_use(model, Thinking(wanted=True))):
        for number, prompt in enumerate(asked):
            if not isinstance(prompt, str) and not (turns := chat.as_conversation(prompt, number)).has_prefill:
                asked[number] = Reasoned(turns, None)
                openings[number] = style.tags.opening
    continued = _continuations(model, asked, sampling, resolve(precision))
    return [opening + cut_at(text, sampling.stop) for opening, (text, _) in zip(openings, continued, strict=True)]
