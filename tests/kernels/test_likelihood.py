import jax
import numpy as np
import pytest
from scipy import special

from fairjax.kernels import likelihood, products


@pytest.mark.parametrize("tokens", [7, 4096, 9001])
def test_chunks_cover_the_vocabulary_once(tokens):
    random = np.random.default_rng(0)
    hidden, vocabulary, bias = (np.float32(random.normal(size=s)) for s in ((6, 8), (tokens, 8), tokens))
    reads, targets = random.integers(6, size=10), random.integers(tokens, size=10)
    expected = special.log_softmax(hidden @ vocabulary.T + bias, axis=-1)[reads, targets]
    np.testing.assert_allclose(
        likelihood.target_log_probs(hidden, vocabulary, bias, reads, targets), expected, atol=1e-4
    )


def test_memory_does_not_follow_the_vocabulary():
    shapes = [jax.ShapeDtypeStruct(shape, "float32") for shape in ((1024, 64), (250_000, 64), (250_000,))]
    compiled = jax.jit(likelihood.target_log_probs).lower(*shapes, np.arange(1024), np.arange(1024)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 1024 * 250_000 * 4 / 20


def test_mixed_products_and_gradients_are_near_float32():
    random = np.random.default_rng(0)
    inputs, weight, cotangent = (np.float32(random.normal(size=s)) for s in ((2, 5, 16), (7, 16), (2, 5, 7)))
    value, backward = jax.vjp(lambda x, w: products.linear(x, w, "bfloat16"), inputs, weight)
    expected = inputs @ weight.T, cotangent @ weight, np.einsum("bln,blk->nk", cotangent, inputs)
    for ours, exact in zip((value, *backward(cotangent)), expected, strict=True):
        assert ours.dtype == np.float32
        assert 1e-4 < np.abs(ours - exact).max() < 0.1
