"""Attaches interventions to an architecture, so that every scorer, eval and decoding step applies them.

Those compute a token in whatever row and column packing gives it, once for all the texts that share it as a prefix,
and perhaps alone against a KV cache. An attached intervention must therefore be a function of one token's activation.
It is checked to be one, and then traced on a single token, which also freezes the values in its closure.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jaxtyping import Array

from fairjax.errors import InputError, first_line
from fairjax.models import sites
from fairjax.models.architecture import Architecture, Attached

_PROBE_SIZES = 3, 7, 9  # rows, tokens and keys


def _with_token_sizes(site: str, one_token: tuple[int, ...], sizes: Sequence[Any]) -> tuple[Any, ...]:
    """Returns a site's shape for these numbers of rows, tokens and keys."""
    rows, tokens, keys = sizes
    return (rows, one_token[1], tokens, keys) if sites.is_attention(site) else (rows, tokens, *one_token[2:])


class TokenFunction:
    """An intervention that was traced on one token, and that maps over any number of them."""

    def __init__(self, site: str, function: sites.Intervention, one_token: tuple[int, ...]) -> None:
        self._is_attention, self._shape = sites.is_attention(site), one_token
        traced = jax.make_jaxpr(lambda token: function(token).astype(jnp.float32))(jnp.zeros(one_token))
        if any(isinstance(value, jax.core.Tracer) for value in traced.consts):
            raise InputError(
                f"The intervention at {site!r} holds a traced value. Under `jit`, `grad` or `vmap`, pass it to `apply` "
                "as `intervene`."
            )
        self._jaxpr, self._constants = traced.jaxpr, [np.array(value) for value in traced.consts]
        shape = _with_token_sizes(site, one_token, _PROBE_SIZES)
        self.probe = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        if self._is_attention:
            self.probe = np.abs(self.probe) / np.abs(self.probe).sum(axis=-1, keepdims=True)
        program = jax.jit(lambda activation: self(activation)).lower(self.probe)
        self.result = np.asarray(program.compile()(self.probe))
        # The result also covers what the program's text leaves out, such as the code of a callback.
        self.digest = hashlib.sha256(program.as_text().encode() + self.result.tobytes()).hexdigest()

    def __call__(self, activation: Array) -> Array:
        features_last = jnp.moveaxis(activation, 1, -1) if self._is_attention else activation
        tokens = features_last.reshape(-1, *self._shape)
        changed = jax.vmap(lambda token: jax.core.eval_jaxpr(self._jaxpr, self._constants, token)[0])(tokens)
        changed = changed.reshape(features_last.shape)
        return jnp.moveaxis(changed, -1, 1) if self._is_attention else changed

    def __repr__(self) -> str:
        return f"TokenFunction({self.digest})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TokenFunction) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def _equations(jaxpr: Any) -> Iterator[Any]:
    yield from jaxpr.eqns
    for inner in core.subjaxprs(jaxpr):
        yield from _equations(inner)


def _singles_out_tokens(function: sites.Intervention, shape: tuple[Any, ...]) -> bool:
    """Returns whether the function indexes, slices or reduces one of the symbolic axes of `shape`.

    This finds what a small numerical probe cannot reach, such as a change from the hundredth position on.
    """

    def tokens_in(shape: tuple[Any, ...]) -> Any:
        return math.prod(size for size in shape if jax.export.is_symbolic_dim(size))

    try:
        jaxpr = jax.make_jaxpr(function)(jax.ShapeDtypeStruct(shape, jnp.float32)).jaxpr
    except Exception:  # it ran on one token, so what fails here depends on the number of tokens
        return True
    every = tokens_in(shape)
    for equation in _equations(jaxpr):
        name = equation.primitive.name
        inputs, outputs = ([tokens_in(one.aval.shape) for one in side] for side in (equation.invars, equation.outvars))
        if any(count not in (1, every) for count in outputs) or (every in inputs and every not in outputs):
            return True
        if name.startswith(("scatter", "dynamic_update_slice")) and inputs.count(every) == 1:
            return True
        if name == "iota" and jax.export.is_symbolic_dim(equation.params["shape"][equation.params["dimension"]]):
            return True
    return False


def _token_function(site: str, function: sites.Intervention, one_token: tuple[int, ...]) -> TokenFunction:
    unit = "attention weight" if sites.is_attention(site) else "token"
    refusal = InputError(
        f"The intervention at {site!r} must treat each {unit} alike and on its own, since scoring packs texts into "
        "shared rows and reuses their prefixes. For one that depends on the position, or on other tokens or rows, "
        "call `apply` with `intervene`."
    )
    try:
        frozen = TokenFunction(site, function, one_token)
    except InputError:
        raise
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"{refusal} On one token, of the shape {one_token}, it fails: {first_line(error)}") from error
    symbolic = _with_token_sizes(site, one_token, jax.export.symbolic_shape("rows, tokens, keys"))
    if _singles_out_tokens(function, symbolic):
        raise refusal
    if not np.allclose(jax.jit(lambda x: function(x))(frozen.probe), frozen.result, 1e-4, 1e-5, equal_nan=True):
        raise refusal
    if sites.is_attention(site) and np.asarray(function(jnp.zeros(one_token))).any():
        raise InputError(
            f"The intervention at {site!r} must keep a weight of 0 at 0, or a token would attend to the other texts in "
            "its packed row."
        )
    return frozen


def _attached(architecture: Architecture, hooks: sites.Hooks) -> Architecture:
    def added(before: Attached, own: sites.Hooks) -> Attached:
        return before + tuple(sorted(own.intervene.items()))

    at_embeddings = sites.Hooks((), {site: one for site, one in hooks.intervene.items() if site == "embeddings"})
    embedding = architecture.embedding
    layers = tuple(
        replace(layer, interventions=added(layer.interventions, hooks.under(f"layer_{index}/")))
        for index, layer in enumerate(architecture.layers)
    )
    return replace(
        architecture,
        embedding=replace(embedding, interventions=added(embedding.interventions, at_embeddings)),
        layers=layers,
        decoder=architecture.decoder and _attached(architecture.decoder, hooks.under(sites.DECODER)),
    )


def attach(
    architecture: Architecture, intervene: sites.Interventions, one_token: Mapping[str, tuple[int, ...]]
) -> Architecture:
    """Adds interventions after any that are attached. `one_token` has each site's shape for a text of one token."""
    with jax.default_matmul_precision("highest"):  # so that an accelerator's rounding does not fail the check
        frozen = {site: _token_function(site, function, one_token[site]) for site, function in intervene.items()}
    return _attached(architecture, sites.Hooks((), frozen))
