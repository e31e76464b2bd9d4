"""Scores a causal model's log-likelihood requests with one chunked prefill of their prefix tree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.engine import mesh, packing
from fairjax.engine.prefill import Chunk, Prefiller
from fairjax.engine.trie import PrefillRequest, Trie
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.model import Model, require_head
from fairjax.scoring.encoding import LikelihoodRequest


class _Wanted(NamedTuple):
    """One replica's target tokens, sorted by node."""

    nodes: Int[np.ndarray, " targets"]
    targets: Int[np.ndarray, " targets"]
    slots: Int[np.ndarray, " targets"]  # each target's index in the results


class _Reads(NamedTuple):
    """The positions and targets to score in one chunk, without duplicates."""

    tokens: Int[Any, "replicas reads"]
    target_reads: Int[Any, "replicas targets"]  # indices into `tokens`
    targets: Int[Any, "replicas targets"]


_Places = list[tuple[np.ndarray, np.ndarray]]  # for each replica: result slots, and their indices into the targets


@jax.jit
def _at_tokens(
    hidden: Float[Array, "rows length width"], tokens: Int[Array, "replicas reads"]
) -> Float[Array, "replicas reads width"]:
    by_replica = hidden.reshape(len(tokens), -1, hidden.shape[-1])
    return jnp.take_along_axis(by_replica, tokens[..., None], axis=1, mode="clip")


def _reads(wanted: Sequence[_Wanted], chunk: Chunk) -> tuple[_Reads, _Places]:
    replicas, places = [], []
    for (nodes, targets, slots), first in zip(wanted, chunk.firsts, strict=True):
        span = slice(*np.searchsorted(nodes, [first, first + chunk.tokens]))
        pairs, indices = np.unique((nodes[span] - first) << 32 | targets[span], return_inverse=True)
        replicas.append(_Reads(*np.unique(pairs >> 32, return_inverse=True), pairs & 2**32 - 1))
        places.append((slots[span], indices))
    most_reads, most_targets = (max(len(replica[field]) for replica in replicas) for field in (0, 2))
    read_count = min(chunk.tokens, packing.round_up(most_reads, max(64, chunk.tokens // 16)))
    target_count = packing.width_for(most_targets, 2 * read_count)
    sizes = read_count, target_count, target_count
    stacked = (
        np.stack([packing.padded(replica[field], size) for replica in replicas]) for field, size in enumerate(sizes)
    )
    return _Reads(*stacked), places


class Reader:
    """Scores requests. Its KV cache persists between calls, so a prefix that all requests share is computed once."""

    def __init__(self, model: Model, precision: Precision) -> None:
        self.model, self.precision = model, precision
        self._prefiller = Prefiller(model, precision)

    def _plan(self, requests: Sequence[LikelihoodRequest]) -> tuple[list[Trie], list[_Wanted]]:
        asking = [request for request in requests if request.targets]
        to_prefill = [PrefillRequest(request.ids, request.positions) for request in asking]
        starts = np.cumsum([0, *(len(request.targets) for request in asking)])
        tries = []
        wanted = []
        nothing = [np.empty(0, int)]
        for replica, members in enumerate(self._prefiller.assign_replicas(to_prefill)):
            # The KV cache holds no hidden states, so a scored position must be recomputed even if it is cached.
            first_read = min((min(asking[n].positions) for n in members), default=0)
            trie = self._prefiller.trie(replica, [to_prefill[n] for n in members], reusable=first_read)
            nodes = np.concatenate(nothing + trie.nodes)
            targets = np.concatenate(nothing + [asking[n].targets for n in members])
            slots = np.concatenate(nothing + [np.arange(starts[n], starts[n + 1]) for n in members])
            order = np.argsort(nodes)
            tries.append(trie)
            wanted.append(_Wanted(nodes[order], targets[order], slots[order]))
        return tries, wanted

    def _run(
        self,
        requests: Sequence[LikelihoodRequest],
        finish: Callable[[Array, _Reads], Array],
        advance: Callable[[float], None],
    ) -> Iterator[tuple[_Reads, _Places, np.ndarray]]:
        """Yields `finish` of each chunk's hidden states. It launches the next chunk before fetching a result."""
        tries, wanted = self._plan(requests)
        total, pending = max(trie.left for trie in tries), []
        for chunk in self._prefiller.run(tries):
            reads, places = _reads(wanted, chunk)
            if any(len(slots) for slots, _ in places):
                placed = mesh.shard_over_replicas(reads, self._prefiller.device_mesh)
                pending.append((reads, places, finish(_at_tokens(chunk.hidden, placed.tokens), placed)))
            if len(pending) > 1:
                yield mesh.to_host(pending.pop(0))
            advance(chunk.tokens / total)
        yield from map(mesh.to_host, pending)

    def log_probs(
        self, requests: Sequence[LikelihoodRequest], advance: Callable[[float], None]
    ) -> Float[np.ndarray, " targets"]:
        head, params = require_head(self.model, "lm"), self.model.params

        def finish(states: Float[Array, "replicas reads width"], reads: _Reads) -> Float[Array, "replicas targets"]:
            return transformer.target_log_probs(head, params, states, reads.target_reads, reads.targets, self.precision)

        results = np.empty(sum(len(request.targets) for request in requests))
        for _, places, values in self._run(requests, finish, advance):
            for replica, (slots, indices) in enumerate(places):
                results[slots] = values[replica, indices]
        return results

    def states(self, requests: Sequence[LikelihoodRequest]) -> Float[np.ndarray, "targets width"]:
        """Returns the last hidden state that predicts each target."""
        results = np.empty(
            (sum(len(request.targets) for request in requests), self.model.architecture.width), np.float32
        )
        for reads, places, states in self._run(requests, lambda states, _: states, lambda _: None):
            for replica, (slots, indices) in enumerate(places):
                results[slots] = states[replica, reads.target_reads[replica, indices]]
        return results


class LongAndShortReader:
    """Scores long and short texts with separate KV caches, since LongRoPE gives them different frequencies."""

    def __init__(self, model: Model, precision: Precision) -> None:
        self.model, self.precision = model, precision
        self._readers = {False: Reader(model, precision), True: Reader(for_long_texts(model), precision)}

    def _joined(
        self, requests: Sequence[LikelihoodRequest], read: Callable[[Reader, list[LikelihoodRequest]], np.ndarray]
    ) -> np.ndarray:
        # A request omits its text's last token.
        are_long = [len(request.ids) + 1 > self.model.architecture.max_short_length for request in requests]
        parts = [
            read(reader, [request for request, is_long in zip(requests, are_long, strict=True) if is_long == kind])
            for kind, reader in self._readers.items()
            if kind in are_long or not kind
        ]
        order = np.argsort(np.repeat(are_long, [len(request.targets) for request in requests]), kind="stable")
        return np.concatenate(parts)[np.argsort(order)]

    def log_probs(
        self, requests: Sequence[LikelihoodRequest], advance: Callable[[float], None]
    ) -> Float[np.ndarray, " targets"]:
        def read(reader: Reader, chosen: list[LikelihoodRequest]) -> Float[np.ndarray, " targets"]:
            return reader.log_probs(chosen, lambda share: advance(share * len(chosen) / len(requests)))

        return self._joined(requests, read)

    def states(self, requests: Sequence[LikelihoodRequest]) -> Float[np.ndarray, "targets width"]:
        return self._joined(requests, Reader.states)


def for_long_texts(model: Model) -> Model:
    return replace(model, architecture=model.architecture.for_long_texts())
