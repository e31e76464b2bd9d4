import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from fairjax.kernels.perturbation import adversarial, perturbation

RANDOM = np.random.default_rng(0)
WEIGHT, EMBEDDINGS = np.float32(RANDOM.normal(size=(4, 3))), np.float32(RANDOM.normal(size=(2, 5, 4)))
MASK = np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]], bool)


def loss(weight, embeddings, mask, scale=1.0):
    return scale * (jnp.tanh(embeddings @ weight) ** 2).sum()  # padding has a gradient, on purpose


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize("steps", [1, 4])
def test_against_pytorch(norm, steps):
    weight, embeddings, scale = (torch.tensor(x, requires_grad=True) for x in (WEIGHT, EMBEDDINGS, 1.5))
    radius, delta = 0.3, torch.zeros_like(embeddings)
    size = radius if steps == 1 else 2.5 * radius / steps

    def theirs(x):
        return scale * (torch.tanh(x @ weight) ** 2).sum()

    for _ in range(steps):
        slope = torch.autograd.grad(theirs(embeddings + delta), embeddings)[0] * torch.tensor(MASK)[..., None]
        if norm == "linf":
            delta = (delta + size * slope.sign()).clamp(-radius, radius)
        else:
            delta = (delta + size * slope / slope.norm(dim=(1, 2), keepdim=True)).renorm(2, 0, radius)
    expected = 0.25 * theirs(embeddings) + 0.75 * theirs(embeddings + delta)
    expected.backward()

    robust = adversarial(loss, radius, norm=norm, steps=steps, clean_weight=0.25)
    value, gradients = jax.jit(jax.value_and_grad(robust, (0, 1, 3)))(WEIGHT, EMBEDDINGS, MASK, 1.5)
    assert value == pytest.approx(expected.item(), rel=1e-5)
    for ours, leaf in zip(gradients, (weight, embeddings, scale), strict=True):
        np.testing.assert_allclose(ours, leaf.grad, atol=1e-4)


def test_each_packed_text_has_its_own_ball_and_padding_none():
    segments = np.array([[1, 1, 2, 2, 0], [1, 2, 3, 0, 0]])
    delta = np.asarray(perturbation(lambda x: loss(WEIGHT, x, None, 1e-25), EMBEDDINGS, segments, 0.5, norm="l2"))
    assert not delta[segments == 0].any()
    for row, segment in [(0, 1), (0, 2), (1, 1), (1, 2), (1, 3)]:
        assert np.linalg.norm(delta[row, segments[row] == segment]) == pytest.approx(0.5, rel=1e-5)


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_a_flat_loss_gives_no_perturbation(norm):
    assert not perturbation(lambda x: 0 * x.sum(), EMBEDDINGS, MASK, 0.5, norm=norm, steps=2).any()


def test_fgsm_costs_two_plain_gradients():
    def products(function):
        return (
            jax.jit(jax.value_and_grad(function, (0, 1))).lower(WEIGHT, EMBEDDINGS, MASK).as_text().count("dot_general")
        )

    assert products(adversarial(loss, 0.1)) == 2 * products(loss)


def test_auxiliary_output_is_the_clean_one():
    robust = adversarial(lambda *inputs: (loss(*inputs), inputs[1]), 0.1, has_aux=True)
    value, seen = robust(WEIGHT, EMBEDDINGS, MASK)
    np.testing.assert_array_equal(seen, EMBEDDINGS)
    assert value > loss(WEIGHT, EMBEDDINGS, MASK)
