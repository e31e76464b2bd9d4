"""Scores log-likelihood requests in packed rows without a KV cache: for encoders, and inside a caller's own jit."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.engine import inference, mesh, packing, prefixes
from fairjax.engine.precision import inference_params
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.architecture import Architecture, Head
from fairjax.models.batch import Batch
from fairjax.models.model import Model, require_head
from fairjax.scoring.encoding import LikelihoodRequest


class RequestBatch(NamedTuple):
    batch: Batch
    reads: Int[Array | np.ndarray, " reads"]  # indices into the flattened batch
    target_reads: Int[Array | np.ndarray, " targets"]  # indices into `reads`
    targets: Int[Array | np.ndarray, " targets"]


def _joined(parts: Iterable[Sequence[int]]) -> Int[np.ndarray, " items"]:
    return np.fromiter(itertools.chain.from_iterable(parts), np.int32)


class Layout:
    """The distinct inputs of some requests, with each input's scored columns, their targets and their result slots."""

    def __init__(self, requests: Sequence[LikelihoodRequest], as_trees: bool = False) -> None:
        wanted = [request for request in requests if request.targets]
        if as_trees:
            trees = prefixes.prefix_trees(request.ids for request in wanted)
            homes = {ids: (number, path) for number, tree in enumerate(trees) for ids, path in tree.paths.items()}
            self.pieces = [tree.piece for tree in trees]
            owners = [homes[request.ids][0] for request in wanted]
            columns = _joined([homes[request.ids][1][position] for position in request.positions] for request in wanted)
        else:
            numbers: dict[packing.Piece, int] = {}
            owners = [numbers.setdefault(packing.Piece(request.ids, request.types), len(numbers)) for request in wanted]
            self.pieces = list(numbers)
            columns = _joined(request.positions for request in wanted)
        self.size = len(columns)
        self._columns, self._targets = columns, _joined(request.targets for request in wanted)
        owner_of_slot = np.repeat(np.array(owners, int), [len(request.targets) for request in wanted])
        self._slots_by_piece = np.argsort(owner_of_slot, kind="stable")
        self._counts = np.bincount(owner_of_slot, minlength=len(self.pieces))
        self._firsts = np.cumsum(self._counts) - self._counts

    def request_batch(self, packed: inference.Packed) -> tuple[RequestBatch, Int[np.ndarray, " slots"]]:
        """Returns the batch to score, and the result slot of each target that is not padding."""
        counts = self._counts[packed.pieces]
        slots = self._slots_by_piece[packing.runs(self._firsts[packed.pieces], counts)]
        flat = self._columns[slots] + np.repeat(packed.starts, counts)
        targets = self._targets[slots]
        reads, target_reads = np.unique(flat, return_inverse=True)
        tokens = packed.batch.ids.size
        read_count = min(tokens, packing.round_up(len(reads), max(64, tokens // 16)))
        target_count = packing.width_for(len(targets), 2 * read_count)
        pairs = (packing.padded(values, target_count) for values in (target_reads, targets))
        return RequestBatch(packed.batch, packing.padded(reads, read_count), *pairs), slots


def request_log_probs(
    architecture: Architecture,
    head: Head,
    params: transformer.Params,
    requests: RequestBatch,
    precision: Precision,
) -> Float[Array, " targets"]:
    hidden = transformer.forward(architecture, params, requests.batch, precision=precision, reads=requests.reads).hidden
    return transformer.target_log_probs(head, params, hidden, requests.target_reads, requests.targets, precision)


class Reader:
    """Scores an encoder's requests. `causal.Reader` does the same for a decoder."""

    def __init__(self, model: Model, precision: Precision) -> None:
        self.model, self.precision = model, precision
        self.params = inference_params(model, precision)
        self.device_mesh = mesh.mesh_of(model.params)

    def _run(self, layout: Layout, compute: Callable[[RequestBatch], Array]) -> Iterator[tuple[Any, np.ndarray]]:
        def launch(prepared: tuple[RequestBatch, np.ndarray]) -> Array:
            return compute(prepared[0]._replace(batch=mesh.shard_over_replicas(prepared[0].batch, self.device_mesh)))

        return inference.pipelined(
            launch, map(layout.request_batch, inference.model_batches(self.model, layout.pieces))
        )

    def log_probs(
        self, requests: Sequence[LikelihoodRequest], advance: Callable[[float], None]
    ) -> Float[np.ndarray, " targets"]:
        layout, head = Layout(requests), require_head(self.model, "lm")

        def compute(batch: RequestBatch) -> Float[Array, " targets"]:
            return request_log_probs(self.model.architecture, head, self.params, batch, self.precision)

        results = np.empty(layout.size)
        for (_, slots), values in self._run(layout, compute):
            results[slots] = values[: len(slots)]
            advance(len(slots) / layout.size)
        return results

    def states(self, requests: Sequence[LikelihoodRequest]) -> Float[np.ndarray, "targets width"]:
        """Returns the last hidden state that predicts each target."""
        layout, architecture = Layout(requests), self.model.architecture

        def compute(batch: RequestBatch) -> Float[Array, "reads width"]:
            options: dict[str, Any] = {"precision": self.precision, "reads": batch.reads}
            return transformer.forward(architecture, self.params, batch.batch, **options).hidden

        states = np.empty((layout.size, architecture.width), np.float32)
        for (batch, slots), hidden in self._run(layout, compute):
            states[slots] = hidden[batch.target_reads[: len(slots)]]
        return states
