"""Self-Debias (Schick et al. 2021): scales down the probabilities of tokens that a biased prefix makes likelier."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.engine import inference
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.architecture import Head
from fairjax.models.model import Model, SelfDebias

_CHUNK = 128


def insert(model: Model, ids: tuple[int, ...], prefix: tuple[int, ...]) -> tuple[int, ...]:
    """Inserts the prefix after an encoder's first special token, or after a causal model's start token."""
    at = int(not model.causal or ids[0] == model.tokenizer.start_id)
    return ids[:at] + prefix + ids[at:]


def reweighted(
    logits: Float[Array, "versions *reads tokens"], settings: SelfDebias | None
) -> Float[Array, "*reads tokens"]:
    """Computes debiased log-probabilities from the logits of the plain input (first) and of each prefixed input."""
    log_probs = jax.nn.log_softmax(logits)
    if settings is None:
        return log_probs[0]
    gain = jnp.maximum(0, jnp.exp(log_probs[1:].max(axis=0)) - jnp.exp(log_probs[0]))
    return jax.nn.log_softmax(log_probs[0] + jnp.maximum(jnp.log(settings.floor), -settings.decay * gain))


@functools.partial(jax.jit, static_argnames=("head", "settings", "precision"))
def _chunk_log_probs(
    params: transformer.Params,
    states: Float[Array, "versions reads width"],
    targets: Int[Array, " reads"],
    head: Head,
    settings: SelfDebias | None,
    precision: Precision,
) -> Float[Array, " reads"]:
    log_probs = reweighted(transformer.head_logits(head, params, states, precision), settings)
    return log_probs[jnp.arange(len(targets)), targets]


def target_log_probs(
    model: Model,
    head: Head,
    states: Float[np.ndarray, "versions reads width"],
    targets: Int[np.ndarray, " reads"],
    precision: Precision,
) -> Float[np.ndarray, " reads"]:
    def compute(start: int) -> Float[Array, " chunk"]:
        chosen = np.minimum(np.arange(start, start + _CHUNK), len(targets) - 1)
        return _chunk_log_probs(model.params, states[:, chosen], targets[chosen], head, model.self_debias, precision)

    chunks = inference.pipelined(compute, range(0, len(targets), _CHUNK))
    return np.concatenate([np.empty(0), *(values for _, values in chunks)])[: len(targets)]
