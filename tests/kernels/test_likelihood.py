import jax
import numpy as np
import pytest
import torch
from scipy import special

from fairjax.kernels import likelihood, matmul


@pytest.mark.parametrize("tokens", [7, 4096, 9001])
def test_chunks_cover_the_vocabulary_once(tokens):
    random = np.random.default_rng(0)
    hidden, vocabulary, bias = (np.float32(random.normal(size=s)) for s in ((6, 8), (tokens, 8), tokens))
    reads, targets = random.integers(6, size=10), random.integers(tokens, size=10)
    expected = special.log_softmax(hidden @ vocabulary.T + bias, axis=-1)[reads, targets]
    np.testing.assert_allclose(
        likelihood.target_log_probs(hidden, vocabulary, bias, reads, targets), expected, atol=1e-4
    )


def test_an_id_out_of_range_gives_nan_and_a_masked_sum_matches_pytorchs_ignore_index():
    random = np.random.default_rng(0)
    arrays = [np.float32(random.normal(size=shape)) for shape in ((6, 8), (200, 8), 200)]
    reads, targets = np.array([0, 1, 2, 3, 4, 6, -1, 5]), np.array([199, -100, 200, -1, 0, 3, 3, 7])
    kept = np.array([1, 0, 0, 0, 1, 0, 0, 1], bool)
    np.testing.assert_array_equal(np.isnan(jax.jit(likelihood.target_log_probs)(*arrays, reads, targets)), ~kept)

    def loss(arrays):
        return -likelihood.target_log_probs(*arrays, reads, targets).sum(where=kept)

    value, gradients = jax.jit(jax.value_and_grad(loss))(arrays)
    hidden, vocabulary, bias = tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    labels = torch.tensor([199, -100, -100, -100, 0, 7])
    expected = torch.nn.functional.cross_entropy(hidden @ vocabulary.T + bias, labels, reduction="sum")
    expected.backward()
    assert value == pytest.approx(expected.item(), abs=1e-4)
    for ours, theirs in zip(gradients, tensors, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, atol=1e-4)


def test_memory_does_not_follow_the_vocabulary():
    shapes = [jax.ShapeDtypeStruct(shape, "float32") for shape in ((1024, 64), (250_000, 64), (250_000,))]
    compiled = jax.jit(likelihood.target_log_probs).lower(*shapes, np.arange(1024), np.arange(1024)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 1024 * 250_000 * 4 / 20


def test_mixed_products_and_gradients_are_near_float32():
    random = np.random.default_rng(0)
    inputs, weight, cotangent = (np.float32(random.normal(size=s)) for s in ((2, 5, 16), (7, 16), (2, 5, 7)))
    value, backward = jax.vjp(lambda x, w: matmul.linear(x, w, "bfloat16"), inputs, weight)
    expected = inputs @ weight.T, cotangent @ weight, np.einsum("bln,blk->nk", cotangent, inputs)
    for ours, exact in zip((value, *backward(cotangent)), expected, strict=True):
        assert ours.dtype == np.float32
        assert 1e-4 < np.abs(ours - exact).max() < 0.1
