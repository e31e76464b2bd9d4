import itertools

import jax
import numpy as np
import pytest
from scipy import special, stats

from fairjax.kernels import attention as kernels

SENTENCE = 5  # rows 0 to 4: [CLS], three words, [SEP]
TERMS = [[5], [6, 7], [8]]
GROUPS = np.array([-1] * 5 + [0, 1, 1, 2, -1])
IN_SENTENCE = np.arange(10) < SENTENCE
PRESENT = np.array([True, True, True, False])


def random_attention(seed, shape=(3, 10, 10)):
    return special.softmax(2 * np.random.default_rng(seed).normal(size=shape), axis=-1).astype(np.float32)


def columns(head):
    return [head[:SENTENCE, pieces].sum(axis=1) for pieces in TERMS]


@pytest.mark.parametrize("seed", range(4))
def test_equations(seed):
    student, teacher = random_attention(seed), random_attention(seed + 100)
    allocated = kernels.allocation(student, GROUPS, 4)
    fairness, gap = (metric(allocated, IN_SENTENCE, PRESENT) for metric in (kernels.fairness, kernels.gap))
    equalisation = kernels.equalisation_loss(allocated, IN_SENTENCE[:, None] & PRESENT[None])
    distillation = kernels.distillation_loss(student, teacher, IN_SENTENCE)
    for head in range(3):
        pivot, *others = vectors = columns(student[head])
        pairs = list(itertools.combinations(vectors, 2))
        mean_difference = np.mean([abs(a.sum() - b.sum()) for a, b in pairs])
        expected = [
            np.mean([stats.pearsonr(a, b).statistic for a, b in pairs]),
            mean_difference / np.mean([vector.sum() for vector in vectors]),
            sum(np.sum((pivot - other) ** 2) for other in others),
            np.sum((student - teacher)[head, :SENTENCE, :SENTENCE] ** 2),
        ]
        found = [values[head] for values in (fairness, gap, equalisation, distillation)]
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("scale", [1, 1e-25])
def test_only_the_gap_sees_scale(scale):
    allocated = np.float32(scale) * np.array([[[1, 10], [2, 20], [4, 40]]], np.float32)
    masks = np.ones(3, bool), np.ones(2, bool)
    assert kernels.fairness(allocated, *masks)[0] == pytest.approx(1)
    assert kernels.gap(allocated, *masks)[0] == pytest.approx(9 / 5.5)


def test_constant_attention_is_undefined_not_fair():
    allocated = np.array([[[0.1, 0.3], [0.1, 0.2], [0.1, 0.4]]], np.float32)
    assert np.isnan(kernels.fairness(allocated, np.ones(3, bool), np.ones(2, bool))[0])


def test_the_pivot_gets_gradient_and_the_teacher_none():
    student, teacher = random_attention(0), random_attention(1)
    compared = IN_SENTENCE[:, None] & PRESENT[None]
    gradient = jax.grad(lambda a: kernels.equalisation_loss(kernels.allocation(a, GROUPS, 4), compared).sum())(student)
    pivot, second, third = columns(student[0])
    np.testing.assert_allclose(gradient[0, :SENTENCE, 5], 2 * (2 * pivot - second - third), atol=1e-6)
    assert not jax.grad(lambda t: kernels.distillation_loss(student, t, IN_SENTENCE).sum())(teacher).any()
