"""Records what an eval asks of a model, so that one compiled program can answer all of it for any parameters.

The eval runs unchanged on a stand-in for the model. The first run gets random outputs, and only its requests are kept.
Later runs get the outputs of `Recording.compile`'s function.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from fairjax.engine import mesh, packing
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models import padded, transformer
from fairjax.models.architecture import Head
from fairjax.models.batch import Batch
from fairjax.models.model import Model, require_head
from fairjax.models.sharding import DATA
from fairjax.scoring import packed_requests
from fairjax.scoring.encoding import LikelihoodRequest

Readout = tuple[str, Head | None]  # a pooling, and the head that reads its result


class Unrecordable(Exception):
    """The eval needs an output that a recording cannot hold. It is no `InputError`, which an eval may recover from."""


class Outputs(NamedTuple):
    log_probs: Float[Any, " targets"]  # of the distinct likelihood requests, one after another
    pooled: list[Float[Any, "texts outputs"]]  # for each readout


class _NoWeights:
    """Stands in for the parameters, so that any use of the model that is not recorded fails."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise Unrecordable

    __getitem__ = __iter__ = __getattr__ = _refuse


class Recording:
    """The distinct requests of one eval on one model."""

    def __init__(self, model: Model, seed: int = 0) -> None:
        self.model, self._random = model, np.random.default_rng(seed)
        self.requests: dict[LikelihoodRequest, range] = {}  # each one's place in `Outputs.log_probs`
        self.texts: dict[Readout, dict[packing.Piece, int]] = {}  # each one's row in `Outputs.pooled`
        # In the order in which they were asked for, with repeats:
        self.item_slots: list[Int[np.ndarray, " targets"]] = []
        self.text_rows: list[int] = []
        self._target_count = 0

    def stand_in(self, outputs: Outputs | None = None) -> "StandIn":
        """Returns a model that replays these outputs or, without any, that records."""
        values: dict[str, Any] = {field.name: getattr(self.model, field.name) for field in fields(Model)}
        values |= {"params": _NoWeights(), "revision": "recorded"}
        return StandIn(**values, recording=self, outputs=outputs)

    def log_probs(self, item: Iterable[LikelihoodRequest], outputs: Outputs | None) -> Float[np.ndarray, " targets"]:
        keys = [one._replace(positions=tuple(one.positions), targets=tuple(one.targets)) for one in item]
        for key in keys if outputs is None else ():
            if key not in self.requests:
                self.requests[key] = range(self._target_count, self._target_count + len(key.targets))
                self._target_count += len(key.targets)
        slots = np.array([slot for key in keys for slot in _recorded(self.requests, key)], int)
        if outputs is not None:
            return np.asarray(outputs.log_probs[slots], float)
        self.item_slots.append(slots)
        return -self._random.uniform(1, 5, len(slots))

    def pooled(self, readout: Readout, piece: packing.Piece, outputs: Outputs | None) -> Float[np.ndarray, " outputs"]:
        if outputs is not None:
            row = _recorded(_recorded(self.texts, readout), piece)
            return outputs.pooled[list(self.texts).index(readout)][row]  # type: ignore[no-any-return]
        rows, head = self.texts.setdefault(readout, {}), readout[1]
        self.text_rows.append(rows.setdefault(piece, len(rows)))
        return self._random.normal(size=head.outputs if head else self.model.architecture.width).astype(np.float32)

    def compile(self, precision: Precision) -> Callable[[transformer.Params], Outputs]:
        """Packs the requests, and returns a jittable function of the parameters that answers them."""
        model = self.model
        log_probs = (
            _likelihoods(model, list(self.requests), precision) if self._target_count else lambda _: jnp.zeros(0)
        )
        pooled = [_pooled(model, readout, list(pieces), precision) for readout, pieces in self.texts.items()]
        return lambda params: Outputs(log_probs(params), [function(params) for function in pooled])


@dataclass(frozen=True, eq=False, kw_only=True)
class StandIn(Model):
    """A model whose likelihoods and pooled outputs come from a `Recording`."""

    recording: Recording
    outputs: Outputs | None

    def log_probs(self, items: Iterable[Iterable[LikelihoodRequest]]) -> Iterator[Float[np.ndarray, " targets"]]:
        return (self.recording.log_probs(item, self.outputs) for item in items)

    def pooled(self, readout: Readout, pieces: Iterable[packing.Piece]) -> Iterator[Float[np.ndarray, " outputs"]]:
        return (self.recording.pooled(readout, piece, self.outputs) for piece in pieces)


def _recorded(table: dict[Any, Any], key: Any) -> Any:
    if key not in table:
        raise InputError("The eval asks about a text that it did not when `metric_fn` was called. Did its data change?")
    return table[key]


def _sharded(model: Model, batch: Batch | None) -> Any:
    """Splits the rows among the model's replicas."""
    device_mesh = mesh.mesh_of(model.params)
    if device_mesh.size == 1:
        return batch
    return jax.lax.with_sharding_constraint(batch, NamedSharding(device_mesh, PartitionSpec(DATA)))


def _over_batches(
    compute: Callable[[Any, Any], Array], batches: Sequence[Any], order: np.ndarray
) -> Callable[[Any], Array]:
    """Returns a function that loops over batches of one shape on the device, and takes `order` of their results."""
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *batches)

    def run(params: transformer.Params) -> Array:
        results = jax.lax.map(jax.checkpoint(functools.partial(compute, params)), stacked)
        return results.reshape(-1, *results.shape[2:])[order]  # type: ignore[no-any-return]

    return run


def _likelihoods(model: Model, requests: Sequence[LikelihoodRequest], precision: Precision) -> Callable[[Any], Array]:
    head, batches = require_head(model, "lm"), packed_requests.equal_batches(model, requests, in_passes=True)
    order = np.zeros(sum(len(slots) for _, slots in batches), np.int32)
    for number, (batch, slots) in enumerate(batches):
        order[slots] = number * len(batch.targets) + np.arange(len(slots))

    def compute(params: transformer.Params, asked: packed_requests.RequestBatch) -> Array:
        asked = asked._replace(batch=_sharded(model, asked.batch), sources=_sharded(model, asked.sources))
        return packed_requests.request_log_probs(model.architecture, head, params, asked, precision)

    return _over_batches(compute, [batch for batch, _ in batches], order)


def _pooled(
    model: Model, readout: Readout, pieces: Sequence[packing.Piece], precision: Precision
) -> Callable[[Any], Array]:
    pooling, head = readout
    width = packing.round_up(max(len(piece.ids) for piece in pieces), 8)
    rows = packed_requests.rows_per_pass(model, len(pieces), width)
    batches = [
        packing.assemble([[piece] for piece in pieces[start : start + rows]], rows, width)[0]
        for start in range(0, len(pieces), rows)
    ]

    def compute(params: transformer.Params, batch: Batch) -> Array:
        architecture, own = (
            (model.architecture, params) if head else transformer.without_decoder(model.architecture, params)
        )
        hidden = transformer.forward(architecture, own, _sharded(model, batch), precision=precision).hidden
        vectors = padded.pool(pooling, model.config.get("pad_token_id") if head else None, batch, hidden)
        return transformer.head_logits(head, params, vectors, precision) if head else vectors

    return _over_batches(compute, batches, np.arange(len(pieces)))
