"""The grouped computation of experts, against running every expert on every token."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fairjax.kernels import experts, hardware
from fairjax.kernels.matmul import linear


def expert(weights, x, precision="float32"):
    return linear(jnp.tanh(linear(x, weights["up"], precision)), weights["down"], precision)


def dense(weights, x, chosen, shares):
    every = jnp.einsum("etf,ewf->tew", jnp.tanh(jnp.einsum("tw,efw->etf", x, weights["up"])), weights["down"])
    return (jnp.take_along_axis(every, chosen[..., None], axis=1) * shares[..., None]).sum(1)


@pytest.mark.parametrize("accelerated", [False, True])
def test_outputs_and_gradients_equal_the_dense_ones_however_uneven_the_routing(monkeypatch, accelerated):
    monkeypatch.setattr(hardware, "accelerated", lambda: accelerated)
    random, tokens, count = np.random.default_rng(0), 77, 6
    weights = {"up": random.normal(size=(count, 5, 4)), "down": random.normal(size=(count, 4, 5))}
    x, shares = random.normal(size=(tokens, 4)), random.random((tokens, 2))

    def with_gradients(function):
        def run(weights, x, shares, chosen):
            outputs, pull_back = jax.vjp(
                lambda weights, x, shares: function(weights, x, chosen, shares), weights, x, shares
            )
            return outputs, pull_back(jnp.cos(outputs))

        return jax.jit(run)

    ours, expected = with_gradients(functools.partial(experts.mixture, expert)), with_gradients(dense)
    for skew in (0, 1, 3, 100):  # the last sends every token to the same two
        chosen = np.argsort(random.gumbel(size=(tokens, count)) + skew * random.normal(size=(1, count)))[:, :2]
        close = functools.partial(np.testing.assert_allclose, atol=1e-4, rtol=1e-4)
        jax.tree.map(close, ours(weights, x, shares, chosen), expected(weights, x, shares, chosen))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_compiled_program_neither_multiplies_nor_copies_all_the_experts(precision):
    """The weights are frozen, as under LoRA. XLA counts the FLOPs of a loop's body once."""
    tokens, count, per_token, width, inner = 1024, 64, 2, 512, 2048
    stack = functools.partial(jax.ShapeDtypeStruct, dtype=precision)
    weights = {"up": stack((count, inner, width)), "down": stack((count, width, inner))}
    x, shares = (jax.ShapeDtypeStruct((tokens, size), jnp.float32) for size in (width, per_token))
    forward = jax.jit(functools.partial(experts.mixture, functools.partial(expert, precision=precision)))
    backward = jax.jit(jax.grad(lambda *arrays: forward(*arrays).sum(), argnums=1))
    needed, most_steps = 4 * tokens * per_token * width * inner, experts.tiling(tokens, per_token, count).steps
    chosen = jax.ShapeDtypeStruct(shares.shape, jnp.int32)
    for function in (forward, backward):
        compiled = function.lower(weights, x, chosen, shares).compile()
        if precision == "float32":  # in bfloat16, XLA also counts a cast of all the weights that it never makes
            # This is with the most padding. Multiplying by every expert would give 32.
            assert 1 < compiled.cost_analysis()["flops"] * most_steps / needed < (2 if function is forward else 3)
        assert compiled.memory_analysis().temp_size_in_bytes < count * inner * width  # a quarter of the weights
