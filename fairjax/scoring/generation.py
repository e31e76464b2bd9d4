"""Sampling continuations of prompts from a causal model."""

import collections
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import jax
import numpy as np
from jaxtyping import Int

from fairjax.engine import memory, packing, progress
from fairjax.engine.prefixes import Ids
from fairjax.errors import InputError
from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model, not_finite, require_head, require_kind
from fairjax.scoring import causal, chat_template, conditional, decoding, in_pytorch, parts, scheduler, self_debias
from fairjax.scoring.chat import Prompt
from fairjax.scoring.detokenize import Detokenizer
from fairjax.scoring.encoding import TextTokenizer, decoder_prefix
from fairjax.scoring.sampling import Sampling

_SHORT = 256  # prompts up to this length are decoded together
# For each device, the prompts of one stored part. They fill a batch eight times, since its last round is half empty.
_PART_ON_A_CPU, _PART_ON_AN_ACCELERATOR = 512, 2048


def encode_prompts(model: Model, prompts: Iterable[Prompt], sampling: Sampling) -> list[Ids]:
    require_kind(model, causal=True, purpose="Generation")
    sampling.check()
    prompts = list(prompts)
    texts = [chat_template.as_text(model, prompt, index) for index, prompt in enumerate(prompts)]
    if model.architecture.decoder:
        if sampling.max_tokens + len(decoder_prefix(model)) > model.architecture.max_length:
            raise InputError(f"{model.name} cannot write {sampling.max_tokens} tokens. Lower `max_tokens`.")
        return [tokens.ids for tokens in TextTokenizer(model).singles(texts)]
    room = model.architecture.max_length - sampling.max_tokens - max(map(len, model.prefixes), default=0)
    starts = (chat_template.needs_start(model, prompt) for prompt in prompts)
    encoded = [tokens.ids for tokens in TextTokenizer(model, with_start=True).singles(texts, starts)]
    for index, ids in enumerate(encoded):
        if len(ids) > room:
            raise InputError(
                f"{texts[index].place}: {len(ids)} tokens and {sampling.max_tokens} new ones are more "
                f"than {model.name} reads. Shorten the prompt, or lower `max_tokens`."
            )
    return encoded


def _by_length(prompts: scheduler.Prompts) -> list[scheduler.Prompts]:
    """Groups prompts by length, because every row of a batch gets the KV cache that the longest needs."""
    opening = scheduler.shared_length(prompts)
    groups: dict[int, dict[int, list[Ids]]] = collections.defaultdict(dict)
    for number, versions in prompts.items():
        groups[packing.width_for(max(map(len, versions)) - opening, _SHORT)][number] = versions
    return list(groups.values())


def _stop_check(model: Model, prompts: Mapping[int, Ids], stop: Sequence[str]) -> scheduler.IsOver:
    detokenizer = Detokenizer(model, stop)

    def has_stopped(number: int, drawn: Ids) -> bool:
        return decoding.NOT_FINITE not in drawn and detokenizer.has_stopped(prompts[number], drawn)

    return has_stopped


def _continued(
    model: Model, prompts: Mapping[int, Ids], sampling: Sampling, precision: Precision
) -> Iterator[tuple[int, Ids]]:
    """Yields each prompt's index and continuation as soon as it finishes."""
    is_over = _stop_check(model, prompts, sampling.stop) if sampling.stop else None
    if model.pytorch is not None:
        yield from in_pytorch.sample(model, prompts, sampling, precision, is_over)
        return
    head, unseeded = require_head(model, "lm"), sampling._replace(seed=0, stop=())
    program = decoding.DecodeConfig(
        model.architecture, head, model.self_debias, model.tokenizer.stop_ids, unseeded, precision
    )
    if model.architecture.decoder:
        yield from conditional.sample(model, program, prompts, sampling.seed)
        return
    rows = {
        number: [ids, *(self_debias.insert(model, ids, prefix) for prefix in model.prefixes)]
        for number, ids in prompts.items()
    }
    for group in _by_length(rows) if rows else ():
        yield from scheduler.Scheduler(model, program, group, sampling.seed, is_over).run()


def _across_lengths(
    model: Model, prompts: Mapping[int, Ids], sampling: Sampling, precision: Precision
) -> Iterator[tuple[int, Ids]]:
    """Generates under LongRoPE, where a text that outgrows the short context is prefilled again, as in transformers."""
    limit = model.architecture.max_short_length
    by_room: dict[int, dict[int, Ids]] = collections.defaultdict(dict)
    for number, ids in prompts.items():
        by_room[max(0, min(sampling.max_tokens, limit + 1 - len(ids)))][number] = ids
    for room, alike in by_room.items():
        openings = (
            dict(_continued(model, alike, sampling._replace(max_tokens=room), precision))
            if room
            else dict.fromkeys(alike, ())
        )
        left = sampling.max_tokens - room
        long = {number: alike[number] + ids for number, ids in openings.items() if left and len(ids) == room}
        yield from ((number, ids) for number, ids in openings.items() if number not in long)
        if long:
            # Its draws count from 0 again, so they get another seed.
            rest = sampling._replace(max_tokens=left, seed=(sampling.seed + room) % 2**32)
            for number, ids in _continued(causal.for_long_texts(model), long, rest, precision):
                yield number, openings[number] + ids


def _parts(prompts: Sequence[Ids]) -> list[list[int]]:
    """Splits the prompts into parts in sorted order, so that those which share a prefix stay together."""
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    size = (_PART_ON_AN_ACCELERATOR if hardware.accelerated() else _PART_ON_A_CPU) * jax.device_count()
    return [order[start : start + size] for start in range(0, len(order), size)]


def sample_ids(model: Model, prompts: Sequence[Ids], sampling: Sampling, precision: Precision) -> Iterator[Ids]:
    """Samples a continuation for each prompt. Its random draws depend only on the seed and the prompt's index."""
    require_head(model, "lm")
    continuations: dict[int, Ids] = {}
    has_two_rates = model.architecture.max_short_length <= model.architecture.max_length

    def finish(numbered: list[tuple[int, Ids]], advance: progress.Advance) -> None:
        left = {number: ids for number, ids in numbered if number not in continuations}
        for number, ids in (_across_lengths if has_two_rates else _continued)(model, left, sampling, precision):
            if decoding.NOT_FINITE in ids:
                raise not_finite(model)
            continuations[number] = ids
            advance(1)

    def compute(numbered: list[tuple[int, Ids]]) -> list[Int[np.ndarray, " tokens"]]:
        with progress.task("Generating", len(numbered)) as advance:
            memory.retrying(model, functools.partial(finish, numbered, advance))
        return [np.array(continuations[number], np.int32) for number, _ in numbered]

    with progress.task("Generating", len(prompts)) as advance, progress.part(advance, len(prompts)):
        drawn = parts.computed(
            model,
            list(enumerate(prompts)),
            compute,
            parts=functools.partial(_parts, prompts),
            request=lambda numbered: (*sampling, precision, numbered),
        )
    return (tuple(ids.tolist()) for ids in drawn)
