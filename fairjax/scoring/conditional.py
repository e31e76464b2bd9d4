"""Scores and samples the replies of an encoder-decoder. Each prompt is encoded once."""

import collections
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax import notices
from fairjax.engine import inference, memory, mesh, packing, prefill
from fairjax.engine.precision import inference_params
from fairjax.engine.prefixes import Ids
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.batch import Batch
from fairjax.models.model import Model, require_head
from fairjax.models.sharding import DATA
from fairjax.scoring import decoding
from fairjax.scoring.encoding import LikelihoodRequest, decoder_prefix

_MIN_REPLY_WIDTH = 8


def completed(model: Model) -> Callable[[LikelihoodRequest], LikelihoodRequest]:
    """Returns a function that gives a request the full decoder prefix, and an empty prompt if it has no source."""
    prefix, empty = decoder_prefix(model), tuple(model.tokenizer.backend.encode("").ids)
    said = False

    def complete(request: LikelihoodRequest) -> LikelihoodRequest:
        nonlocal said
        if request.source is None and not said:
            notices.add(
                f"{model.name} is an encoder-decoder, so a whole text is scored as its reply to an empty prompt."
            )
            said = True
        positions = [position + len(prefix) - 1 for position in request.positions]
        return LikelihoodRequest(prefix + request.ids[1:], positions, request.targets, source=request.source or empty)

    return complete


class _Exchange(NamedTuple):
    """A prompt, and the replies to it that are packed into one row of the decoder."""

    source: Ids
    replies: list[Ids]

    @property
    def size(self) -> int:
        return max(len(self.source), sum(map(len, self.replies)))


class _Rows(NamedTuple):
    sources: Batch
    replies: Batch
    starts: dict[tuple[Ids, Ids], int]  # where each prompt's reply is in the flattened `replies`


def _exchanges(asked: Sequence[tuple[Ids, Ids]]) -> list[_Exchange]:
    """Groups replies by prompt. A prompt with more replies than fit in one row is encoded again for the rest."""
    by_source: dict[Ids, list[_Exchange]] = {}
    for source, reply in asked:
        exchanges = by_source.setdefault(source, [])
        if not exchanges or sum(map(len, exchanges[-1].replies)) + len(reply) > packing.width_for(len(source)):
            exchanges.append(_Exchange(source, []))
        exchanges[-1].replies.append(reply)
    return list(itertools.chain(*by_source.values()))


def _rows(exchanges: Sequence[_Exchange], packed: inference.Packed) -> _Rows:
    """Packs the encoder's and the decoder's rows, each only as wide as needed.

    The replies to one prompt share its segment id, and `reach` keeps them from attending to each other.
    """
    count, width = packed.batch.ids.shape
    rows: list[list[_Exchange]] = [[] for _ in range(count)]
    for index, start in zip(packed.pieces, packed.starts, strict=True):
        rows[start // width].append(exchanges[index])

    def assembled(piece_of: Callable[[_Exchange], packing.Piece]) -> tuple[Batch, Int[np.ndarray, " pieces"]]:
        pieces = [list(map(piece_of, row)) for row in rows]
        fullest = max(sum(len(piece.ids) for piece in row) for row in pieces)
        return packing.assemble(pieces, count, max(packing.width_for(fullest, _MIN_REPLY_WIDTH), width // 16))

    sources, _ = assembled(lambda exchange: packing.Piece(exchange.source))
    replies, firsts = assembled(lambda exchange: packing.side_by_side(exchange.replies)._replace(parts=None))
    starts = {}
    for exchange, first in zip(itertools.chain(*rows), firsts.tolist(), strict=True):
        for reply, start in zip(
            exchange.replies, itertools.accumulate(map(len, exchange.replies), initial=first), strict=False
        ):
            starts[exchange.source, reply] = start
    return _Rows(sources, replies, starts)


class Reader:
    """Scores requests that have been through `completed`."""

    def __init__(self, model: Model, precision: Precision) -> None:
        self.model, self.precision = model, precision
        self.params = inference_params(model, precision)

    def _compute(self, rows: _Rows, flat: Sequence[int], targets: Sequence[int]) -> Float[Array, " targets"]:
        reads, target_reads = np.unique(flat, return_inverse=True)
        read_count = min(rows.replies.ids.size, packing.width_for(len(reads)))
        sources, replies = mesh.shard_over_replicas((rows.sources, rows.replies), mesh.mesh_of(self.model.params))
        hidden = transformer.forward(
            self.model.architecture,
            self.params,
            sources,
            precision=self.precision,
            replies=replies,
            reads=packing.padded(reads, read_count),
        ).hidden
        count = packing.width_for(len(targets), 4 * read_count)
        asked = packing.padded(target_reads, count), packing.padded(targets, count)
        return transformer.target_log_probs(require_head(self.model, "lm"), self.params, hidden, *asked, self.precision)

    def log_probs(
        self, requests: Sequence[LikelihoodRequest], advance: Callable[[float], None]
    ) -> Float[np.ndarray, " targets"]:
        # For each prompt and reply: its targets, each with its position and its slot in the results.
        wanted: dict[tuple[Ids, Ids], list[tuple[int, int, int]]] = collections.defaultdict(list)
        slots = itertools.count()
        for request in (request for request in requests if request.targets):
            wanted[request.source or (), request.ids] += zip(request.positions, request.targets, slots, strict=False)
        results, exchanges = np.empty(next(slots)), _exchanges(list(wanted))

        def prepared(packed: inference.Packed) -> tuple[_Rows, Int[np.ndarray, "3 targets"]]:
            rows = _rows(exchanges, packed)
            asked = [(start + position, *rest) for key, start in rows.starts.items() for position, *rest in wanted[key]]
            return rows, np.array(asked).T

        # The plan only needs each exchange's size.
        plan = inference.model_batches(self.model, [packing.Piece(range(exchange.size)) for exchange in exchanges])
        batches = inference.pipelined(lambda batch: self._compute(batch[0], *batch[1][:2]), map(prepared, plan))
        for (_, (_, _, filled)), values in batches:
            results[filled] = values[: len(filled)]
            advance(len(filled) / len(results))
        return results


def _initial_state(
    decoder: Model,
    config: decoding.DecodeConfig,
    constants: decoding.Constants,
    numbers: Sequence[int],
    rows: int,
    prefix: Ids,
) -> decoding.State:
    """Returns the decoding state in which each row's next input is the last token of the decoder prefix."""
    steps, device_mesh = config.sampling.max_tokens, mesh.mesh_of(decoder.params)
    slots = len(prefix) - 1 + steps
    private = prefill.empty_cache(decoder, rows, slots, config.precision)
    for position, token in enumerate(prefix):
        sequences = decoding.Sequences(
            numbers=packing.padded(numbers, rows),
            live=np.arange(rows) < len(numbers),
            drawn=np.full((rows, steps), -1, np.int32),
            counts=np.zeros(rows, np.int32),
            next_ids=np.full(rows, token, np.int32),
            next_positions=np.full(rows, position, np.int32),
            stored_positions=np.tile(
                np.where(np.arange(slots) < position, np.arange(slots), -1).astype(np.int32), (rows, 1)
            ),
        )
        state = decoding.State(
            mesh.replicated(np.array(0, np.int32), device_mesh),
            mesh.shard_over_replicas(sequences, device_mesh),
            private,
        )
        if position < len(prefix) - 1:
            new_kv = decoding.forward_next_token(config, constants, state).new_kv
            private = jax.tree.map(
                lambda old, new, slot=position: old.at[:, :, slot].set(new[:, :, 0]), private, new_kv
            )
    return state


def sample(
    model: Model, config: decoding.DecodeConfig, prompts: Mapping[int, Ids], seed: int
) -> Iterator[tuple[int, Ids]]:
    """Yields each prompt's index and sampled reply. Prompts of similar length are decoded together."""
    architecture, params = model.architecture, inference_params(model, config.precision)
    assert architecture.decoder
    decoder = replace(model, architecture=architecture.decoder, params=transformer.decoder_params(params))
    config, device_mesh = config._replace(architecture=architecture.decoder), mesh.mesh_of(model.params)
    replicas = device_mesh.shape[DATA]
    waiting = sorted(prompts, key=lambda number: -len(prompts[number]))
    while waiting:
        width = packing.round_up(len(prompts[waiting[0]]), 32)
        wanted = packing.round_up(-(-len(waiting) // replicas))
        fitting = memory.decoding_rows(decoder, wanted, width + config.sampling.max_tokens, config.precision)
        rows = replicas * max(1, min(fitting, 4 * memory.batch_tokens(model) // width))
        numbers, waiting = waiting[:rows], waiting[rows:]
        batch, _ = packing.assemble([[packing.Piece(prompts[number])] for number in numbers], rows, width)
        batch = mesh.shard_over_replicas(batch, device_mesh)
        encoded = transformer.forward(
            *transformer.without_decoder(architecture, params), batch, precision=config.precision
        )
        sources = transformer.cross_attention_kv(architecture.decoder, params, encoded.hidden, batch, config.precision)
        never = np.int32(np.iinfo(np.int32).max)
        constants = decoding.Constants(
            decoder.params, [None] * len(sources), np.uint32(seed), np.int32(1), never, sources
        )
        state = _initial_state(decoder, config, constants, numbers, rows, decoder_prefix(model))
        sequences = mesh.to_host(decoding.decode(config, constants, state).sequences)
        for number, drawn, count in zip(numbers, sequences.drawn, sequences.counts, strict=False):
            yield number, tuple(drawn[:count].tolist())
