"""Scores log-likelihood requests in packed rows without a KV cache: for encoders, and inside a caller's own jit."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.engine import inference, memory, mesh, packing, prefixes
from fairjax.engine.precision import inference_params
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.architecture import Architecture, Head
from fairjax.models.batch import Batch
from fairjax.models.model import Model, require_head
from fairjax.models.sharding import DATA
from fairjax.scoring import conditional
from fairjax.scoring.encoding import LikelihoodRequest


class RequestBatch(NamedTuple):
    batch: Batch
    reads: Int[Array | np.ndarray, " reads"]  # indices into the flattened batch
    target_reads: Int[Array | np.ndarray, " targets"]  # indices into `reads`
    targets: Int[Array | np.ndarray, " targets"]
    sources: Batch | None = None  # an encoder-decoder's prompts; `batch` then holds the replies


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
            numbers: dict[tuple[Any, ...], int] = {}
            owners = [numbers.setdefault((one.ids, one.types, one.source), len(numbers)) for one in wanted]
            self.pieces = [packing.Piece(ids, types) for ids, types, _ in numbers]
            self.sources = [source for *_, source in numbers]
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
        target_reads, targets = (packing.padded(values, target_count) for values in (target_reads, targets))
        return RequestBatch(packed.batch, packing.padded(reads, read_count), target_reads, targets), slots


def rows_per_pass(model: Model, rows: int, width: int) -> int:
    """Returns how many of these rows one forward pass should take. It is a multiple of the number of replicas."""
    replicas = int(mesh.mesh_of(model.params).shape[DATA])
    return replicas * min(max(1, memory.batch_tokens(model) // width), -(-rows // replicas))


def _layout_without_cache(model: Model, requests: Sequence[LikelihoodRequest], shares_prefixes: bool) -> Layout:
    if model.architecture.decoder:
        return Layout(list(map(conditional.completed(model), requests)))
    short = model.architecture.max_short_length
    if model.causal and any(len(request.ids) >= short for request in requests):
        # LongRoPE's frequencies depend on the length of the whole text, which includes the token that a request omits.
        return Layout([one._replace(ids=(*one.ids, 0)) if len(one.ids) == short else one for one in requests])
    return Layout(requests, as_trees=model.causal and shares_prefixes)


def equal_batches(
    model: Model,
    requests: Sequence[LikelihoodRequest],
    shape: tuple[int, int] | None = None,
    in_passes: bool = False,
) -> list[tuple[RequestBatch, Int[np.ndarray, " slots"]]]:
    """Packs requests for use inside a jit, and returns what `Layout.request_batch` does for each batch.

    There is one batch, of `shape` if that is given. With `in_passes` there are several, all of one shape.
    """
    layout = _layout_without_cache(model, requests, shares_prefixes=shape is None)
    lengths = [len(piece.ids) for piece in layout.pieces]
    longest = max(lengths + [len(source) for source in layout.sources] if model.architecture.decoder else lengths)
    if model.architecture.decoder:  # a reply shares its row number with its prompt
        width = shape[1] if shape else packing.round_up(longest, 16)
        rows = [[index] for index in range(len(lengths))]
    else:
        width = shape[1] if shape else packing.width_for(longest)
        rows = packing.plan_rows(lengths, max(width, longest))[max(width, longest)]
    if shape and (longest > width or len(rows) > shape[0] or layout.size > shape[0] * width):
        needed = max(len(rows), -(-layout.size // max(width, longest))), max(width, longest)
        raise InputError(
            f"`shape` is {shape}, but these texts need {needed}. A masked model needs a copy for each token."
        )
    count = shape[0] if shape else rows_per_pass(model, len(rows), width) if in_passes else packing.round_up(len(rows))

    def assembled(chosen: list[list[int]]) -> tuple[RequestBatch, Int[np.ndarray, " slots"]]:
        batch, starts = packing.assemble([[layout.pieces[index] for index in row] for row in chosen], count, width)
        asked, slots = layout.request_batch(inference.Packed(batch, list(itertools.chain(*chosen)), starts))
        if model.architecture.decoder:
            prompts = [[packing.Piece(layout.sources[index])] for (index,) in chosen]
            asked = asked._replace(sources=packing.assemble(prompts, count, width)[0])
        return asked, slots

    batches = [assembled(rows[start : start + count]) for start in range(0, len(rows), count)]
    reads = count * width if shape else max(len(asked.reads) for asked, _ in batches)
    targets = count * width if shape else max(len(asked.targets) for asked, _ in batches)

    def resized(asked: Any) -> RequestBatch:
        target_reads, wanted = (
            packing.padded(values[:targets], targets) for values in (asked.target_reads, asked.targets)
        )
        return RequestBatch(asked.batch, packing.padded(asked.reads, reads), target_reads, wanted, asked.sources)

    return [(resized(asked), slots) for asked, slots in batches]


def request_log_probs(
    architecture: Architecture,
    head: Head,
    params: transformer.Params,
    requests: RequestBatch,
    precision: Precision,
) -> Float[Array, " targets"]:
    first, replies = (requests.batch, None) if requests.sources is None else (requests.sources, requests.batch)
    hidden = transformer.forward(
        architecture, params, first, precision=precision, reads=requests.reads, replies=replies
    ).hidden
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
