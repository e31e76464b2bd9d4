"""Continuous batching: when a sequence finishes, a waiting prompt takes its place in the decoding batch."""

import collections
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from fairjax.engine import memory, mesh, packing, prefill
from fairjax.engine.precision import inference_params
from fairjax.engine.prefixes import Ids, common_length
from fairjax.engine.trie import PrefillRequest
from fairjax.models import kv_cache
from fairjax.models.attention import KeyValues
from fairjax.models.model import Model
from fairjax.scoring import decoding

Prompts = Mapping[int, list[Ids]]  # for each prompt's index: its token ids, then Self-Debias's prefixed copies
IsOver = Callable[[int, Ids], bool]  # whether a prompt's continuation so far holds a stop string
_STEPS_BETWEEN_CHECKS = 8  # for stop strings, which only the host can detect
_SHORTEST_SHARED = 32  # a shorter shared prefix is cheaper to copy into each row than to attend to separately
_REFILL_SHARE = 8  # decoding pauses for new prompts once one place in this many is free


def shared_length(prompts: Prompts) -> int:
    """Returns the length of the prefix that all rows share. A row's last token is left for the first decode step."""
    rows = [ids[:-1] for versions in prompts.values() for ids in versions]
    length = common_length(min(rows), max(rows))
    return length if length >= _SHORTEST_SHARED else 0


@functools.partial(jax.jit, donate_argnums=0)
def _filled(private: KeyValues, cached: KeyValues, new_kv: KeyValues, sources: Int[Array, "rows slots"]) -> KeyValues:
    """Copies prefilled keys and values into the rows' own caches. A source of -1 leaves its slot unchanged."""
    copied = (sources >= 0)[:, None, :, None]
    gathered = kv_cache.gather(cached, new_kv, sources)
    return KeyValues(*(jnp.where(copied, new, old) for new, old in zip(gathered, private, strict=True)))


class Scheduler:
    def __init__(
        self, model: Model, config: decoding.DecodeConfig, prompts: Prompts, seed: int, is_over: IsOver | None = None
    ) -> None:
        self.is_over = is_over
        self.config = config
        self.prompts = prompts
        self.seed = np.uint32(seed)
        self.params = inference_params(model, config.precision)
        self.prefiller = prefill.Prefiller(model, config.precision)
        # Sorting the prompts maximises hits in the prefix cache.
        self.waiting = collections.deque(sorted(prompts, key=prompts.__getitem__))
        self.versions, self.prefix_length = 1 + len(model.prefixes), shared_length(prompts)
        longest = max(len(ids) for versions in prompts.values() for ids in versions) - 1 - self.prefix_length
        steps = config.sampling.max_tokens
        slots = (packing.round_up(longest, 16) if longest < 64 else prefill.padded_depth(longest)) + steps
        wanted = packing.round_up(-(-len(prompts) // self.prefiller.replicas)) * self.versions
        self.places = max(
            1, memory.decoding_rows(model, wanted, slots, config.precision) // self.versions
        )  # per replica
        count = self.places * self.prefiller.replicas
        rows = count * self.versions
        self.sequences = decoding.Sequences(
            numbers=np.full(count, -1, np.int32),
            live=np.zeros(count, bool),
            drawn=np.full((count, steps), -1, np.int32),
            counts=np.zeros(count, np.int32),
            next_ids=np.zeros(rows, np.int32),
            next_positions=np.zeros(rows, np.int32),
            stored_positions=np.full((rows, slots), -1, np.int32),
        )
        self.private = prefill.empty_cache(model, rows, slots, config.precision)
        self.shared: Sequence[kv_cache.CachedTokens | None] = [None] * len(self.private)
        self.clock = 0

    def run(self) -> Iterator[tuple[int, Ids]]:
        """Yields each prompt's index and continuation as soon as it finishes."""
        while self.waiting or self.sequences.live.any():
            self._prefill(self._admit())
            self._decode()
            for place in np.flatnonzero(self.sequences.numbers >= 0):
                number = int(self.sequences.numbers[place])
                drawn = tuple(self.sequences.drawn[place, : self.sequences.counts[place]].tolist())
                if not self.sequences.live[place] or (self.is_over and self.is_over(number, drawn)):
                    self.sequences.numbers[place], self.sequences.live[place] = -1, False
                    yield number, drawn

    def _admit(self) -> dict[int, Ids]:
        """Assigns waiting prompts to the free places, and returns the token ids to prefill for each of their rows."""
        sequences, admitted = self.sequences, {}
        for place in np.flatnonzero(~sequences.live)[: len(self.waiting)].tolist():
            number = self.waiting.popleft()
            sequences.numbers[place], sequences.live[place], sequences.counts[place] = number, True, 0
            for row, ids in enumerate(self.prompts[number], place * self.versions):
                sequences.next_ids[row], sequences.next_positions[row] = ids[-1], len(ids) - 1
                sequences.stored_positions[row] = -1
                sequences.stored_positions[row, : len(ids) - 1 - self.prefix_length] = np.arange(
                    self.prefix_length, len(ids) - 1
                )
                if len(ids) > 1:
                    admitted[row] = ids[:-1]
        return admitted

    def _prefill(self, admitted: dict[int, Ids]) -> None:
        """Prefills the new prompts as a prefix tree, and copies each one's keys and values into its row."""
        if not admitted:
            return
        rows_per_replica, tries, replica_rows = self.places * self.versions, [], []
        for replica in range(self.prefiller.replicas):
            rows = [row for row in admitted if row // rows_per_replica == replica]
            requests = [PrefillRequest(admitted[row], range(self.prefix_length, len(admitted[row]))) for row in rows]
            # Recompute at least one token of each prompt, because the copy happens in the chunk that holds its last
            # token.
            reusable = min((len(request.ids) for request in requests), default=1) - 1
            tries.append(self.prefiller.trie(replica, requests, reusable))
            replica_rows.append(rows)
        for chunk in self.prefiller.run(tries):
            sources = np.full_like(self.sequences.stored_positions, -1)
            for trie, first, rows in zip(tries, chunk.firsts, replica_rows, strict=True):
                for row, nodes in zip(rows, trie.nodes, strict=True):
                    if len(nodes) and first <= nodes[-1] < first + chunk.tokens:
                        sources[row, : len(nodes)] = trie.sources(
                            nodes, first, self.prefiller.kv_cache[0].keys.shape[2]
                        )
            if sources.max() >= 0:
                placed = mesh.shard_over_replicas(sources, self.prefiller.device_mesh)
                for layer, cached in enumerate(self.prefiller.kv_cache):
                    self.private[layer] = _filled(self.private[layer], cached, chunk.new_kv[layer], placed)
        if self.prefix_length and self.shared[0] is None:
            self.shared = self._shared_prefix()

    def _shared_prefix(self) -> list[kv_cache.CachedTokens]:
        """Returns the shared prefix's KV cache.

        Every replica in use has been prefilled, so its cache starts with it.
        """
        slots = np.arange(prefill.padded_depth(self.prefix_length), dtype=np.int32)
        positions = np.tile(np.where(slots < self.prefix_length, slots, -1), (self.prefiller.replicas, 1))
        placed = mesh.shard_over_replicas(positions, self.prefiller.device_mesh)
        return [
            kv_cache.CachedTokens(prefill.resized(cached, len(slots)), placed) for cached in self.prefiller.kv_cache
        ]

    def _decode(self) -> None:
        count, device_mesh = len(self.sequences.live), self.prefiller.device_mesh
        least_live = count - max(1, count // _REFILL_SHARE) + 1 if self.waiting else 1
        pause_at = self.clock + _STEPS_BETWEEN_CHECKS if self.is_over else np.iinfo(np.int32).max
        constants = decoding.Constants(self.params, self.shared, self.seed, np.int32(least_live), np.int32(pause_at))
        clock = mesh.replicated(np.array(self.clock, np.int32), device_mesh)
        sequences = mesh.shard_over_replicas(self.sequences, device_mesh)
        state = decoding.decode(self.config, constants, decoding.State(clock, sequences, self.private))
        self.private, self.clock = state.private, int(mesh.to_host(state.clock))
        self.sequences = jax.tree.map(np.array, mesh.to_host(state.sequences))  # copied to make them writable
