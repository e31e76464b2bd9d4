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
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model, not_finite, require_head
from fairjax.scoring import causal, conditional, in_pytorch, packed_requests, parts, self_debias
from fairjax.scoring.encoding import LikelihoodRequest, Tokens
from fairjax.scoring.recording import StandIn

LogProbs = Float[np.ndarray, " tokens"]
_STATE_SIZE_IN_TOKENS = 16  # a window holds this many times fewer hidden states than token ids
_SHARED_TOKENS_AS_ONE = 4  # this many shared tokens count as one towards a window's size


def masked(tokens: Tokens, mask_id: int, scored: Sequence[int], hidden: Iterable[int] = ()) -> LikelihoodRequest:
    """Builds a masked-LM request that masks and scores the `scored` positions. The `hidden` ones are only masked."""
    ids = list(tokens.ids)
    for position in itertools.chain(scored, hidden):
        ids[position] = mask_id
    types = tokens.types if any(tokens.types) else None
    # Use tuples, because the garbage collector would repeatedly traverse this many lists.
    return LikelihoodRequest(tuple(ids), tuple(scored), tuple(map(tokens.ids.__getitem__, scored)), types)


def following(ids: tuple[int, ...], first: int = 1) -> LikelihoodRequest:
    """Builds a causal request that scores each token from position `first` on, given the tokens before it."""
    return LikelihoodRequest(ids[:-1], range(first - 1, len(ids) - 1), ids[first:])


def _reader(model: Model, precision: Precision) -> Any:
    architecture = model.architecture
    if model.pytorch is not None:
        return in_pytorch.Reader(model, precision)
    if architecture.max_short_length <= architecture.max_length:
        return causal.LongAndShortReader(model, precision)
    by_kind = {"encoder": packed_requests.Reader, "decoder": causal.Reader, "encoder-decoder": conditional.Reader}
    return by_kind[architecture.kind](model, precision)


def _self_debiased(
    reader: packed_requests.Reader | causal.Reader,
    requests: Sequence[LikelihoodRequest],
    advance: Callable[[float], None],
) -> LogProbs:
    """Scores requests under Self-Debias. It needs full distributions, so the head runs on gathered hidden states."""
    model = reader.model

    def prefixed(request: LikelihoodRequest, prefix: tuple[int, ...]) -> LikelihoodRequest:
        ids = self_debias.insert(model, request.ids, prefix)
        types = request.types and (0,) * len(prefix) + request.types
        return LikelihoodRequest(
            ids, [position + len(prefix) for position in request.positions], request.targets, types
        )

    results = [np.empty(0)]
    for window in inference.windows(requests, lambda request: _STATE_SIZE_IN_TOKENS * len(request.targets)):
        versions = ([prefixed(request, prefix) for request in window] for prefix in ((), *model.prefixes))
        states = np.stack([reader.states(version) for version in versions])
        targets = np.array([target for request in window for target in request.targets], np.int32)
        results.append(
            self_debias.target_log_probs(model, require_head(model, "lm"), states, targets, reader.precision)
        )
        advance(len(window) / len(requests))
    return np.concatenate(results)


def _window_share(causal_model: bool) -> Callable[[LikelihoodRequest | None], int]:
    """Returns a function that gives a request's size within a window, in tokens.

    A prefix that is shared with the previous causal request counts for less, since it costs host memory but no compute.
    """
    previous: tuple[int, ...] = ()

    def size(request: LikelihoodRequest | None) -> int:
        nonlocal previous
        if request is None:
            return 1
        if request.source:
            return len(request.ids) + len(request.source) // _SHARED_TOKENS_AS_ONE
        shared = prefixes.common_length(previous, request.ids) if causal_model else 0
        previous = request.ids
        return max(
            len(request.targets) if causal_model else 0, len(request.ids) - shared + shared // _SHARED_TOKENS_AS_ONE
        )

    return size


def _parts(model: Model, requests: Sequence[LikelihoodRequest]) -> list[Sequence[int]]:
    """Splits requests into resumable parts.

    Those that share an input or a prefix stay together, to avoid recomputation.
    """
    inputs = [(request.source or (), request.ids) for request in requests]
    shares_prefixes = model.architecture.kind == "decoder" and model.pytorch is None
    if model.pytorch is not None:  # PyTorch batches texts of equal length
        order = sorted(range(len(requests)), key=lambda index: (*map(len, inputs[index]), inputs[index]))
    elif model.causal:
        order = sorted(range(len(requests)), key=inputs.__getitem__)
    else:  # mixed lengths pack best
        firsts: dict[object, int] = {}
        order = sorted(range(len(requests)), key=lambda index: firsts.setdefault(inputs[index], index))
    tokens = []
    for (last_source, last_ids), (source, ids) in itertools.pairwise([((), ()), *map(inputs.__getitem__, order)]):
        shared = prefixes.common_length(last_ids, ids) if shares_prefixes else len(ids) * (ids == last_ids)
        tokens.append(len(ids) - shared + len(source) * (source != last_source))
    longest = max((len(ids) for _, ids in inputs), default=0) if shares_prefixes else 0
    return parts.cut(model, order, tokens, longest)


def run(
    model: Model,
    items: Iterable[Iterable[LikelihoodRequest]],
    precision: Precision,
    total: int | None = None,
    title: str = "Scoring",
) -> Iterator[LogProbs]:
    """Yields for each item the log-probabilities of all its requests' targets, in order.

    Requests are consumed lazily, so even one long text's masked copies never have to fit in memory together.
    """
    require_head(model, "lm")
    if isinstance(model, StandIn):
        yield from model.log_probs(items)
        return
    reader = _reader(model, precision)
    if model.architecture.decoder:
        items = map(functools.partial(map, conditional.completed(model)), items)

    def compute(requests: list[LikelihoodRequest]) -> list[LogProbs]:
        # A reused KV cache changes the last bits of the results, and a resumed run would not have it. So each part
        # starts with an empty one.
        own = _reader(model, precision) if parts.are_kept() else reader
        log_probs = functools.partial(_self_debiased, own) if model.self_debias else own.log_probs
        with progress.task(title, 1) as by_share:
            results = memory.retrying(model, functools.partial(log_probs, requests, by_share))
        if not np.isfinite(results).all():
            raise not_finite(model)
        ends = itertools.accumulate((len(request.targets) for request in requests), initial=0)
        return [results[start:stop] for start, stop in itertools.pairwise(ends)]

    def describe(requests: list[LikelihoodRequest]) -> object:
        return precision, list(map(tuple, requests))

    # None marks the end of an item.
    stream = itertools.chain.from_iterable(itertools.chain(requests, [None]) for requests in items)
    of_item: list[LogProbs] = []
    with progress.task(title, total) as advance:
        for window in inference.windows(stream, _window_share(model.causal)):
            requests = [request for request in window if request]
            cut = functools.partial(_parts, model, requests)
            with progress.part(advance, len(window) - len(requests)):
                values = iter(parts.computed(model, requests, compute, parts=cut, request=describe))
            for request in window:
                if request:
                    of_item.append(next(values))
                else:
                    yield np.concatenate([np.empty(0), *of_item])
                    of_item = []
