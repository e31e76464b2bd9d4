"""Scores a decoder's continuations, and also tells whether greedy decoding would have written each."""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fairjax.engine import inference, memory, progress
from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.architecture import Head
from fairjax.models.model import Model, not_finite, require_head
from fairjax.scoring import causal
from fairjax.scoring.encoding import LikelihoodRequest

_STATE_SIZE_IN_TOKENS = 16  # a window holds this many times fewer hidden states than token ids


@functools.partial(jax.jit, static_argnames=("head", "precision"))
def _from_states(
    params: transformer.Params,
    states: Float[Array, "reads width"],
    targets: Int[Array, " reads"],
    head: Head,
    precision: Precision,
) -> tuple[Float[Array, " reads"], Bool[Array, " reads"]]:
    logits = transformer.head_logits(head, params, states, precision)
    chosen = jnp.take_along_axis(logits, targets[:, None], axis=1)[:, 0]
    return chosen - jax.nn.logsumexp(logits, axis=1), chosen >= logits.max(axis=1)


def _score_window(
    reader: causal.Reader | causal.LongAndShortReader, requests: Sequence[LikelihoodRequest]
) -> list[tuple[float, bool]]:
    model, size = reader.model, 1024 if hardware.accelerated() else 128
    head, states = require_head(model, "lm"), reader.states(requests)
    targets = np.concatenate([request.targets for request in requests]).astype(np.int32)

    def compute(start: int) -> tuple[Array, Array]:
        chosen = np.minimum(np.arange(start, start + size), len(targets) - 1)
        return _from_states(model.params, states[chosen], targets[chosen], head, reader.precision)  # type: ignore[no-any-return]

    chunks = [values for _, values in inference.pipelined(compute, range(0, len(targets), size))]
    log_probs, are_greedy = map(np.concatenate, zip(*chunks, strict=True))
    if not np.isfinite(log_probs).all():
        raise not_finite(model)
    ends = itertools.accumulate((len(request.targets) for request in requests), initial=0)
    spans = itertools.starmap(slice, itertools.pairwise(ends))
    return [(float(log_probs[span].sum(dtype=float)), bool(are_greedy[span].all())) for span in spans]


def score(model: Model, requests: Sequence[LikelihoodRequest], precision: Precision) -> list[tuple[float, bool]]:
    """Returns each request's total log-probability, and whether every one of its targets is the likeliest token.

    Each request needs a target. Self-Debias is not applied.
    """
    has_two_ropes = model.architecture.max_short_length <= model.architecture.max_length
    reader = causal.LongAndShortReader(model, precision) if has_two_ropes else causal.Reader(model, precision)
    order = sorted(range(len(requests)), key=lambda index: requests[index].ids)  # keeps shared prefixes together

    def size(index: int) -> int:
        return _STATE_SIZE_IN_TOKENS * len(requests[index].targets) + len(requests[index].ids) // 4

    scores: dict[int, tuple[float, bool]] = {}
    with progress.task("Scoring", len(requests)) as advance:
        for window in inference.windows(order, size):
            work = functools.partial(_score_window, reader, [requests[index] for index in window])
            scores |= zip(window, memory.retrying(model, work), strict=True)
            advance(len(window))
    return [scores[index] for index in range(len(requests))]
