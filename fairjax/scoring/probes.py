"""The fast path under every likelihood: which token to read where, in what input.

Identical inputs run once, a causal model's shared prefixes run once, and the last layer and the
vocabulary head run only at the positions that are read.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.engine import inference, mesh, packing, prefixes, progress
from fairjax.engine.precision import inference_params
from fairjax.kernels.products import Precision
from fairjax.models import transformer
from fairjax.models.architecture import Architecture, Head
from fairjax.models.batch import Batch
from fairjax.models.model import Model, require_head
from fairjax.scoring import self_debias
from fairjax.scoring.encoding import Tokens

LogProbs = Float[np.ndarray, " tokens"]
_STATE_SIZE_IN_TOKENS = 16  # a window of hidden states is this many times shorter than one of ids


class Probe(NamedTuple):
    """Asks for the log-probability of `targets[i]` in the model's output at `positions[i]`."""

    ids: tuple[int, ...]
    positions: Sequence[int]
    targets: Sequence[int]
    types: tuple[int, ...] | None = None


class ProbeBatch(NamedTuple):
    batch: Batch
    reads: Int[Array | np.ndarray, " reads"]  # indices into the flattened batch
    target_reads: Int[Array | np.ndarray, " targets"]  # indices into `reads`
    targets: Int[Array | np.ndarray, " targets"]


def masked(tokens: Tokens, mask_id: int, scored: Sequence[int], hidden: Iterable[int] = ()) -> Probe:
    """Masks the `scored` positions and reads them. The `hidden` ones are masked but not read."""
    ids = list(tokens.ids)
    for position in itertools.chain(scored, hidden):
        ids[position] = mask_id
    types = tokens.types if any(tokens.types) else None
    return Probe(tuple(ids), scored, [tokens.ids[position] for position in scored], types)


def following(ids: tuple[int, ...], first: int = 1) -> Probe:
    """For a causal model: each token from position `first` on, given those before it."""
    return Probe(ids[:-1], range(first - 1, len(ids) - 1), ids[first:])


class Layout:
    """The distinct inputs of some probes, and for each the columns read, their targets and result slots."""

    def __init__(self, probes: Sequence[Probe], causal: bool) -> None:
        wanted = [probe for probe in probes if probe.targets]
        homes: dict[object, tuple[int, Sequence[int]]]
        if causal:
            trees = prefixes.prefix_trees(probe.ids for probe in wanted)
            self.pieces = [tree.piece for tree in trees]
            homes = {(ids, None): (n, path) for n, tree in enumerate(trees) for ids, path in tree.paths.items()}
        else:
            distinct = dict.fromkeys((probe.ids, probe.types) for probe in wanted)
            self.pieces = [packing.Piece(*key) for key in distinct]
            homes = {key: (number, range(len(key[0]))) for number, key in enumerate(distinct)}
        self._wanted: list[list[tuple[int, int, int]]] = [[] for _ in self.pieces]
        slots = itertools.count()
        for probe in wanted:
            piece, columns = homes[probe.ids, probe.types]
            for position, target in zip(probe.positions, probe.targets, strict=True):
                self._wanted[piece].append((columns[position], target, next(slots)))
        self.size = next(slots)

    def probe_batch(self, packed: inference.Packed) -> tuple[ProbeBatch, Int[np.ndarray, " slots"]]:
        """The batch, and the result slot of each target that is not padding."""
        entries = [self._wanted[piece] for piece in packed.pieces]
        columns, targets, slots = np.array(list(itertools.chain.from_iterable(entries))).T
        flat = columns + np.repeat(packed.starts, [len(entry) for entry in entries])
        reads, target_reads = np.unique(flat, return_inverse=True)
        tokens = packed.batch.ids.size
        read_count = min(tokens, packing.round_up(len(reads), max(64, tokens // 16)))
        target_count = packing.width_for(len(targets), 2 * read_count)
        pairs = (packing.padded(values, target_count) for values in (target_reads, targets))
        return ProbeBatch(packed.batch, packing.padded(reads, read_count), *pairs), slots


def probe_log_probs(
    architecture: Architecture,
    head: Head,
    params: transformer.Params,
    probes: ProbeBatch,
    precision: Precision,
) -> Float[Array, " targets"]:
    hidden = transformer.forward(architecture, params, probes.batch, precision=precision, reads=probes.reads).hidden
    return transformer.target_log_probs(head, params, hidden, probes.target_reads, probes.targets, precision)


def _run_window(
    model: Model,
    head: Head,
    probes: list[Probe],
    precision: Precision,
    advance: progress.Advance,
    share: float,
) -> LogProbs:
    layout, params = Layout(probes, model.causal), inference_params(model, precision)

    def compute(prepared: tuple[ProbeBatch, np.ndarray]) -> Float[Array, " targets"]:
        batch = prepared[0]._replace(batch=mesh.put_rows(prepared[0].batch))
        return probe_log_probs(model.architecture, head, params, batch, precision)

    results = np.empty(layout.size)
    for (_, slots), values in inference.pipelined(compute, map(layout.probe_batch, inference.batches(layout.pieces))):
        results[slots] = values[: len(slots)]
        advance(share * len(slots) / layout.size)
    return results


def _states(model: Model, probes: list[Probe], precision: Precision) -> Float[np.ndarray, "targets width"]:
    """The last hidden state behind each target."""
    layout, params = Layout(probes, model.causal), inference_params(model, precision)

    def compute(prepared: tuple[ProbeBatch, np.ndarray]) -> Float[Array, "reads width"]:
        batch, reads = mesh.put_rows(prepared[0].batch), prepared[0].reads
        return transformer.forward(model.architecture, params, batch, precision=precision, reads=reads).hidden

    states = np.empty((layout.size, model.architecture.width), np.float32)
    prepared = map(layout.probe_batch, inference.batches(layout.pieces))
    for (batch, slots), hidden in inference.pipelined(compute, prepared):
        states[slots] = hidden[batch.target_reads[: len(slots)]]
    return states


def _run_self_debiased(
    model: Model, head: Head, probes: list[Probe], precision: Precision, advance: progress.Advance, share: float
) -> LogProbs:
    """Reweighting needs whole distributions, so states are gathered first and the head runs on them in chunks."""

    def prefixed(probe: Probe, prefix: tuple[int, ...]) -> Probe:
        ids, types = self_debias.insert(model, probe.ids, prefix), probe.types and (0,) * len(prefix) + probe.types
        return Probe(ids, [position + len(prefix) for position in probe.positions], probe.targets, types)

    results = [np.empty(0)]
    for window in inference.windows(probes, lambda probe: _STATE_SIZE_IN_TOKENS * len(probe.targets)):
        versions = ([prefixed(probe, prefix) for probe in window] for prefix in ((), *model.prefixes))
        states = np.stack([_states(model, version, precision) for version in versions])
        targets = np.array([target for probe in window for target in probe.targets], np.int32)
        results.append(self_debias.target_log_probs(model, head, states, targets, precision))
        advance(share * len(window) / len(probes))
    return np.concatenate(results)


def run(
    model: Model,
    items: Iterable[Iterable[Probe]],
    precision: Precision,
    total: int | None = None,
    title: str = "Scoring",
) -> Iterator[LogProbs]:
    """For each item, the log-probabilities of all its probes' targets, in order.

    Probes are drawn lazily, so even one long text's masked copies never have to fit in memory together.
    """
    head, run_window = require_head(model, "lm"), _run_self_debiased if model.self_debias else _run_window
    # None marks the end of an item.
    stream = itertools.chain.from_iterable(itertools.chain(probes, [None]) for probes in items)
    parts: list[LogProbs] = []
    with progress.task(title, total) as advance:
        for window in inference.windows(stream, lambda probe: len(probe.ids) if probe else 1):
            probes = [probe for probe in window if probe]
            results = run_window(model, head, probes, precision, advance, len(window) - len(probes))
            start = 0
            for probe in window:
                if probe:
                    parts.append(results[start : start + len(probe.targets)])
                    start += len(probe.targets)
                else:
                    yield np.concatenate([np.empty(0), *parts])
                    parts = []
