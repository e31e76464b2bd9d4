import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fairjax.kernels import matmul


@pytest.mark.parametrize("rows", [1, 70])
@pytest.mark.parametrize(("stored", "precision"), [("bfloat16", "float32"), ("float16", "bfloat16")])
def test_a_compact_weight_is_converted_in_pieces(monkeypatch, rows, stored, precision):
    monkeypatch.setattr(matmul, "_WEIGHTS_PER_PIECE", 2**14)
    random = np.random.default_rng(0)
    inputs, weight = jnp.array(random.normal(size=(rows, 64))), jnp.array(random.normal(size=(4099, 64)), stored)
    exact, tolerance = np.float64(weight), 1e-5 if precision == "float32" else 0.02
    product = jax.jit(lambda x, w: matmul.linear(x, w, precision))
    np.testing.assert_allclose(product(inputs, weight), np.float64(inputs) @ exact.T, atol=8 * tolerance)
    gradient = jax.grad(lambda x: product(x, weight).sum())(inputs)
    np.testing.assert_allclose(gradient, np.tile(exact.sum(0), (rows, 1)), atol=64 * tolerance)
    assert product.lower(inputs, weight).compile().memory_analysis().temp_size_in_bytes < weight.nbytes / 2
