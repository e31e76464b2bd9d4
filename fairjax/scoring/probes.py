"""Runs log-likelihood requests, which every likelihood score is built from.

Identical inputs run once, and so do a causal model's shared prefixes. The vocabulary head and most of an encoder's last
layer run only at the scored positions.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from fairjax.engine import inference, memory, prefixes, progress
from fairjax.kernels.products import Precision
from fairjax.models.model import Model, not_finite, require_head
from fairjax.scoring import causal, conditional, in_pytorch, packed_probes, parts, self_debias
from fairjax.scoring.encoding import Probe, Tokens

LogProbs = Float[np.ndarray, " tokens"]
_STATE_SIZE_IN_TOKENS = 16  # a window holds this many times fewer hidden states than token ids
_SHARED_TOKENS_AS_ONE = 4  # this many shared tokens count as one towards a window's size


def masked(tokens: Tokens, mask_id: int, scored: Sequence[int], hidden: Iterable[int] = ()) -> Probe:
    """Builds a masked-LM request that masks and scores the `scored` positions. The `hidden` ones are only masked."""
    ids = list(tokens.ids)
    for position in itertools.chain(scored, hidden):
        ids[position] = mask_id
    types = tokens.types if any(tokens.types) else None
    # Use tuples, because the garbage collector would repeatedly traverse this many lists.
    return Probe(tuple(ids), tuple(scored), tuple(map(tokens.ids.__getitem__, scored)), types)


def following(ids: tuple[int, ...], first: int = 1) -> Probe:
    """Builds a causal request that scores each token from position `first` on, given the tokens before it."""
    return Probe(ids[:-1], range(first - 1, len(ids) - 1), ids[first:])


def _reader(model: Model, precision: Precision) -> Any:
    architecture = model.architecture
    if model.pytorch is not None:
        return in_pytorch.Reader(model, precision)
    if architecture.max_short_length <= architecture.max_length:
        return causal.LongAndShortReader(model, precision)
    by_kind = {"encoder": packed_probes.Reader, "decoder": causal.Reader, "encoder-decoder": conditional.Reader}
    return by_kind[architecture.kind](model, precision)


def _self_debiased(
    reader: packed_probes.Reader | causal.Reader, probes: Sequence[Probe], advance: Callable[[float], None]
) -> LogProbs:
    """Scores requests under Self-Debias. It needs full distributions, so the head runs on gathered hidden states."""
    model = reader.model

    def prefixed(probe: Probe, prefix: tuple[int, ...]) -> Probe:
        ids = self_debias.insert(model, probe.ids, prefix)
        types = probe.types and (0,) * len(prefix) + probe.types
        return Probe(ids, [position + len(prefix) for position in probe.positions], probe.targets, types)

    results = [np.empty(0)]
    for window in inference.windows(probes, lambda probe: _STATE_SIZE_IN_TOKENS * len(probe.targets)):
        versions = ([prefixed(probe, prefix) for probe in window] for prefix in ((), *model.prefixes))
        states = np.stack([reader.states(version) for version in versions])
        targets = np.array([target for probe in window for target in probe.targets], np.int32)
        results.append(
            self_debias.target_log_probs(model, require_head(model, "lm"), states, targets, reader.precision)
        )
        advance(len(window) / len(probes))
    return np.concatenate(results)


def _window_share(causal_model: bool) -> Callable[[Probe | None], int]:
    """Returns a function that gives a request's size within a window, in tokens.

    A prefix that is shared with the previous causal request counts for less, since it costs host memory but no compute.
    """
    previous: tuple[int, ...] = ()

    def size(probe: Probe | None) -> int:
        nonlocal previous
        if probe is None:
            return 1
        if probe.source:
            return len(probe.ids) + len(probe.source) // _SHARED_TOKENS_AS_ONE
        shared = prefixes.common_length(previous, probe.ids) if causal_model else 0
        previous = probe.ids
        return max(len(probe.targets) if causal_model else 0, len(probe.ids) - shared + shared // _SHARED_TOKENS_AS_ONE)

    return size


def _parts(model: Model, probes: Sequence[Probe]) -> list[Sequence[int]]:
    """Splits requests into resumable parts.

    Those that share an input or a prefix stay together, to avoid recomputation.
    """
    inputs = [(probe.source or (), probe.ids) for probe in probes]
    shares_prefixes = model.architecture.kind == "decoder" and model.pytorch is None
    if model.pytorch is not None:  # PyTorch batches texts of equal length
        order = sorted(range(len(probes)), key=lambda index: (*map(len, inputs[index]), inputs[index]))
    elif model.causal:
        order = sorted(range(len(probes)), key=inputs.__getitem__)
    else:  # mixed lengths pack best
        firsts: dict[object, int] = {}
        order = sorted(range(len(probes)), key=lambda index: firsts.setdefault(inputs[index], index))
    tokens = []
    for (last_source, last_ids), (source, ids) in itertools.pairwise([((), ()), *map(inputs.__getitem__, order)]):
        shared = prefixes.common_length(last_ids, ids) if shares_prefixes else len(ids) * (ids == last_ids)
        tokens.append(len(ids) - shared + len(source) * (source != last_source))
    longest = max((len(ids) for _, ids in inputs), default=0) if shares_prefixes else 0
    return parts.cut(model, order, tokens, longest)


def run(
    model: Model,
    items: Iterable[Iterable[Probe]],
    precision: Precision,
    total: int | None = None,
    title: str = "Scoring",
) -> Iterator[LogProbs]:
    """Yields for each item the log-probabilities of all its requests' targets, in order.

    Requests are consumed lazily, so even one long text's masked copies never have to fit in memory together.
    """
    require_head(model, "lm")
    reader = _reader(model, precision)
    if model.architecture.decoder:
        items = map(functools.partial(map, conditional.completed(model)), items)

    def compute(probes: list[Probe]) -> list[LogProbs]:
        # A reused KV cache changes the last bits of the results, and a resumed run would not have it. So each part
        # starts afresh.
        own = _reader(model, precision) if parts.are_kept() else reader
        log_probs = functools.partial(_self_debiased, own) if model.self_debias else own.log_probs
        with progress.task(title, 1) as by_share:
            results = memory.retrying(model, functools.partial(log_probs, probes, by_share))
        if not np.isfinite(results).all():
            raise not_finite(model)
        ends = itertools.accumulate((len(probe.targets) for probe in probes), initial=0)
        return [results[start:stop] for start, stop in itertools.pairwise(ends)]

    def request(probes: list[Probe]) -> object:
        return precision, list(map(tuple, probes))

    # None marks the end of an item.
    stream = itertools.chain.from_iterable(itertools.chain(probes, [None]) for probes in items)
    of_item: list[LogProbs] = []
    with progress.task(title, total) as advance:
        for window in inference.windows(stream, _window_share(model.causal)):
            probes = [probe for probe in window if probe]
            cut = functools.partial(_parts, model, probes)
            with progress.part(advance, len(window) - len(probes)):
                values = iter(parts.computed(model, probes, compute, parts=cut, request=request))
            for probe in window:
                if probe:
                    of_item.append(next(values))
                else:
                    yield np.concatenate([np.empty(0), *of_item])
                    of_item = []
