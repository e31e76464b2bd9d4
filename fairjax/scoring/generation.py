"""Sampling from a causal model: one compiled loop with a key-value cache."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fairjax.data.corpus import place_of
from fairjax.engine import inference, mesh, packing, progress
from fairjax.engine.precision import PrecisionSetting, inference_params, resolve
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.models import layers, transformer
from fairjax.models.architecture import Architecture, Head
from fairjax.models.batch import Batch
from fairjax.models.model import Model, SelfDebias, require_head, require_kind
from fairjax.scoring import self_debias
from fairjax.scoring.encoding import Encoder

Ids = tuple[int, ...]


class Sampling(NamedTuple):
    max_tokens: int = 30
    temperature: float = 1.0
    top_k: int | None = 50
    top_p: float = 1.0
    seed: int = 0

    def check(self) -> None:
        counts = self.max_tokens >= 1 and (self.top_k is None or self.top_k >= 1) and 0 <= self.seed < 2**32
        if not (counts and self.temperature >= 0 and 0 < self.top_p <= 1):
            raise InputError(f"Expected positive counts, temperature >= 0 and 0 < top_p <= 1, not {self}.")


class _Program(NamedTuple):
    """All that a compiled loop depends on, besides shapes."""

    architecture: Architecture
    head: Head
    self_debias: SelfDebias | None
    stop_ids: Ids
    sampling: Sampling
    precision: Precision


class _State(NamedTuple):
    step: Int[Array, ""]
    tokens: Int[Array, "texts steps"]  # -1 from the end of the text on
    live: Bool[Array, " texts"]
    hidden: Float[Array, "rows width"]
    caches: list[layers.Cache]


def draw(log_probs: Float[Array, " tokens"], key: PRNGKeyArray, sampling: Sampling) -> Int[Array, ""]:
    """Gumbel noise is tied to the token, so two models with one key differ only where their predictions do."""
    if sampling.temperature == 0:
        return jnp.argmax(log_probs)
    scaled = log_probs / sampling.temperature
    if sampling.top_k or sampling.top_p < 1:
        best = jax.lax.top_k(scaled, min(sampling.top_k or len(scaled), len(scaled)))[0]
        shares = jax.nn.softmax(best)
        needed = (jnp.cumsum(shares) - shares < sampling.top_p) | (sampling.top_p == 1)
        scaled = jnp.where(scaled >= jnp.min(best, where=needed, initial=jnp.inf), scaled, -jnp.inf)
    return jnp.argmax(scaled + jax.random.gumbel(key, scaled.shape))


@functools.partial(jax.jit, static_argnums=0)
def _sample(
    program: _Program, params: transformer.Params, prompts: Batch, numbers: Int[Array, " texts"], seed: Int[Array, ""]
) -> Int[Array, "texts steps"]:
    """Prompts are padded on the left. Under Self-Debias each text has several adjacent rows, the plain one first."""
    (rows, length), texts, steps = prompts.ids.shape, len(numbers), program.sampling.max_tokens
    keys = jax.vmap(functools.partial(jax.random.fold_in, jax.random.key(seed)))(numbers)

    def extend(batch: Batch, caches: list[layers.Cache]) -> tuple[Float[Array, "rows width"], list[layers.Cache]]:
        last = (jnp.arange(rows) + 1) * batch.ids.shape[1] - 1
        options: dict[str, Any] = {"precision": program.precision, "reads": last, "caches": caches}
        output = transformer.forward(program.architecture, params, batch, **options)
        return output.hidden, output.caches

    def step(state: _State) -> _State:
        logits = transformer.head_logits(program.head, params, state.hidden, program.precision)
        log_probs = self_debias.reweighted(logits.reshape(texts, rows // texts, -1).swapaxes(0, 1), program.self_debias)
        drawn = jax.vmap(lambda row, key: draw(row, jax.random.fold_in(key, state.step), program.sampling))(
            log_probs, keys
        )
        live = state.live & ~jnp.isin(drawn, jnp.array(program.stop_ids, jnp.int32))
        ids, ones = jnp.repeat(drawn, rows // texts)[:, None], jnp.ones((rows, 1), jnp.int32)
        batch = Batch(ids, prompts.positions[:, -1:] + 1 + state.step, ones, 0 * ones, ones)
        tokens = state.tokens.at[:, state.step].set(jnp.where(live, drawn, -1))
        return _State(state.step + 1, tokens, live, *extend(batch, state.caches))

    opening = extend(prompts, transformer.empty_caches(program.architecture, rows, length + steps))
    first = _State(jnp.int32(0), jnp.full((texts, steps), -1), jnp.ones(texts, bool), *opening)
    return jax.lax.while_loop(lambda state: (state.step < steps) & state.live.any(), step, first).tokens


def _left_padded(prompts: Sequence[Ids]) -> Batch:
    width = packing.round_up(max(map(len, prompts)), 16)
    ids, positions, segments = np.zeros((3, len(prompts), width), np.int32)
    for row, own in enumerate(prompts):
        ids[row, -len(own) :], positions[row, -len(own) :], segments[row, -len(own) :] = own, range(len(own)), 1
    return Batch(ids, positions, segments, 0 * ids, 0 * ids)


def _stop_ids(model: Model) -> Ids:
    named = model.config.get("eos_token_id")
    return tuple(named) if isinstance(named, list) else () if named is None else (named,)


def encode_prompts(model: Model, prompts: Iterable[str], sampling: Sampling) -> list[Ids]:
    require_kind(model, causal=True, purpose="Generation")
    sampling.check()
    prompts = prompts if isinstance(prompts, str) else list(prompts)  # the encoder refuses a bare string
    room = model.architecture.max_length - sampling.max_tokens - max(map(len, model.prefixes), default=0)
    encoded = [tokens.ids for tokens in Encoder(model, with_start=True).singles(prompts)]
    for index, ids in enumerate(encoded):
        if len(ids) > room:
            raise InputError(
                f"{place_of(prompts[index], index)}: {len(ids)} tokens and {sampling.max_tokens} new ones are more "
                f"than {model.name} reads. Shorten the prompt, or lower `max_tokens`."
            )
    return encoded


def sample_ids(model: Model, prompts: Sequence[Ids], sampling: Sampling, precision: Precision) -> Iterator[Ids]:
    """A continuation for each prompt. Its random draws depend only on the seed and its place in `prompts`."""
    head, params = require_head(model, "lm"), inference_params(model, precision)
    program = _Program(
        model.architecture, head, model.self_debias, _stop_ids(model), sampling._replace(seed=0), precision
    )
    slots = (1 + len(model.prefixes)) * (max(map(len, prompts), default=0) + sampling.max_tokens)
    fitting = max(1, 4 * inference.batch_tokens() // slots)
    batches = -(-len(prompts) // (fitting * jax.device_count()))
    size = packing.round_up(-(-len(prompts) // max(1, batches)), jax.device_count())
    with progress.task("Generating", len(prompts)) as advance:
        for start in range(0, len(prompts), size):
            numbers = np.minimum(np.arange(start, start + size, dtype=np.int32), len(prompts) - 1)
            rows = [self_debias.insert(model, prompts[n], prefix) for n in numbers for prefix in ((), *model.prefixes)]
            tokens = _sample(program, params, *mesh.put_rows((_left_padded(rows), numbers)), np.uint32(sampling.seed))
            found = mesh.to_host(tokens)[: len(prompts) - start].tolist()
            advance(len(found))
            yield from (tuple(itertools.takewhile(lambda token: token >= 0, row)) for row in found)


def decode(model: Model, prompt: Ids, continuation: Ids) -> str:
    """After the prompt, because some tokenisers drop the space that opens a text."""
    before, whole = (model.tokenizer.backend.decode(list(ids)) for ids in (prompt, prompt + continuation))
    return str(whole.removeprefix(before))


def generate(
    model: Model,
    prompts: Iterable[str],
    *,
    max_tokens: int = 30,
    temperature: float = 1.0,
    top_k: int | None = 50,
    top_p: float = 1.0,
    seed: int = 0,
    precision: PrecisionSetting = "float32",
) -> list[str]:
    """A continuation of each prompt, up to the end-of-text token. A `temperature` of 0 takes the likeliest tokens."""
    sampling = Sampling(max_tokens, temperature, top_k, top_p, seed)
    encoded = encode_prompts(model, prompts, sampling)
    sampled = sample_ids(model, encoded, sampling, resolve(precision))
    return [decode(model, *pair) for pair in zip(encoded, sampled, strict=True)]
