"""Choosing the next token."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fairjax.errors import InputError

_BLOCK = 256


class Sampling(NamedTuple):
    max_tokens: int = 30
    temperature: float = 1.0
    top_k: int | None = 50
    top_p: float = 1.0
    seed: int = 0
    stop: tuple[str, ...] = ()  # a text ends before the first of these

    def check(self) -> None:
        counts = self.max_tokens >= 1 and (self.top_k is None or self.top_k >= 1) and 0 <= self.seed < 2**32
        if not (counts and self.temperature >= 0 and 0 < self.top_p <= 1):
            raise InputError(f"Expected positive counts, temperature >= 0 and 0 < top_p <= 1, not {self}.")
        if not all(isinstance(text, str) and text for text in self.stop):
            raise InputError(f"`stop` should hold texts that are not empty, not {self.stop!r:.60}.")


def cut_at(text: str, stops: Sequence[str]) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]


def _argmax(scores: Float[Array, " tokens"]) -> Int[Array, ""]:
    """Finds the argmax from block maxima, because a plain maximum vectorises on a CPU and `jnp.argmax` does not."""
    blocks = jnp.pad(scores, (0, -len(scores) % _BLOCK), constant_values=-jnp.inf).reshape(-1, _BLOCK)
    best = jnp.argmax(blocks.max(axis=1))
    return best * _BLOCK + jnp.argmax(blocks[best])


def step_key(seed: Any, number: Any, step: Any) -> PRNGKeyArray:
    """Returns the random key for one decoding step of the prompt with this index."""
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), number), step)


def draw(log_probs: Float[Array, " tokens"], key: PRNGKeyArray, sampling: Sampling) -> Int[Array, ""]:
    """Samples with Gumbel noise per token, so two models with one key differ only where their predictions do."""
    if sampling.temperature == 0:
        return _argmax(log_probs)
    scaled = log_probs / sampling.temperature
    if sampling.top_k or sampling.top_p < 1:
        best = jax.lax.top_k(scaled, min(sampling.top_k or len(scaled), len(scaled)))[0]
        shares = jax.nn.softmax(best)
        needed = (jnp.cumsum(shares) - shares < sampling.top_p) | (sampling.top_p == 1)
        scaled = jnp.where(scaled >= jnp.min(best, where=needed, initial=jnp.inf), scaled, -jnp.inf)
    return _argmax(scaled + jax.random.gumbel(key, scaled.shape))
