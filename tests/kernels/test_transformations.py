"""Every kernel under jit, vmap, grad and pmap, and lowered for accelerators."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fairjax.kernels import attention, crf, likelihood, perturbation
from tests import support

RANDOM = np.random.default_rng(0)
INPUTS = np.float32(RANDOM.uniform(0.1, 1, size=(2, 3, 6, 6)))  # the first axis is mapped
MATRIX = np.float32(RANDOM.normal(size=(6, 6)))
ROWS, TAGS = np.arange(6) < 4, np.tile(np.arange(6), (3, 1))
MASK = np.tile(ROWS, (3, 1))


def allocated(x):
    return attention.allocation(x, jnp.array([-1, -1, -1, -1, 0, 1]), 2)


def robust(x, **options):
    return perturbation.adversarial(lambda w, e, mask: jnp.tanh(e @ w).sum(), 0.1, **options)(MATRIX, x, MASK)


DIFFERENTIABLE = {
    "equalisation": lambda x: attention.equalisation_loss(allocated(x), np.ones((6, 2), bool)),
    "distillation": lambda x: attention.distillation_loss(x, INPUTS[0] / 2, ROWS),
    "fairness": lambda x: attention.fairness(allocated(x), ROWS, np.ones(2, bool)),
    "gap": lambda x: attention.gap(allocated(x), ROWS, np.ones(2, bool)),
    "log_probs": lambda x: likelihood.target_log_probs(x[0], MATRIX, MATRIX[0], TAGS[0], TAGS[0]),
    "log_partition": lambda x: crf.log_partition(x, MATRIX, MASK),
    "associative": lambda x: crf.log_partition(x, MATRIX, MASK, method="associative"),
    "log_likelihood": lambda x: crf.log_likelihood(x, MATRIX, TAGS, MASK),
    "marginals": lambda x: crf.marginals(x, MATRIX, MASK)[..., 0],
    "fgsm": robust,
}
KERNELS = DIFFERENTIABLE | {
    "pgd": functools.partial(robust, steps=3, norm="l2"),
    "viterbi": lambda x: crf.viterbi(x, MATRIX, MASK),
    "associative_viterbi": lambda x: crf.viterbi(x, MATRIX, MASK, method="associative"),
    "k_best": lambda x: crf.k_best(x, MATRIX, MASK, k=3)[1],
}


@pytest.mark.parametrize("name", KERNELS)
def test_mapping_and_lowering(name):
    kernel = jax.jit(KERNELS[name])
    expected = np.stack([kernel(x) for x in INPUTS])
    np.testing.assert_allclose(jax.vmap(kernel)(INPUTS), expected, atol=1e-5)
    np.testing.assert_allclose(jax.pmap(kernel)(INPUTS[:1]), expected[:1], atol=1e-5)
    support.lower_for_accelerators(kernel, INPUTS[0])


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_match_finite_differences(name):
    total = jax.jit(lambda x: DIFFERENTIABLE[name](x).sum())
    gradient = jax.jit(jax.grad(total))
    direction = np.float32(np.random.default_rng(1).normal(size=INPUTS[0].shape))
    slope = (total(INPUTS[0] + 1e-3 * direction) - total(INPUTS[0] - 1e-3 * direction)) / 2e-3
    assert np.sum(gradient(INPUTS[0]) * direction) == pytest.approx(float(slope), rel=0.02, abs=5e-3)
    support.lower_for_accelerators(gradient, INPUTS[0])
