import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torchcrf
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from fairjax.kernels import crf

LENGTH, TAGS = 5, 3


def enumerate_paths(emissions, transitions, mask, start, end):
    steps = np.flatnonzero(mask)
    paths, scores = [], []
    for tags in itertools.product(range(TAGS), repeat=len(steps)):
        path = np.full(LENGTH, -1)
        path[steps] = tags
        score = sum(float(emissions[step, tag]) for step, tag in zip(steps, tags, strict=True))
        score += sum(float(transitions[pair]) for pair in itertools.pairwise(tags))
        paths.append(path)
        scores.append(score + (float(start[tags[0]]) + float(end[tags[-1]]) if tags else 0))
    return np.array(paths), np.array(scores)


@pytest.mark.parametrize("method", ["scan", "associative"])
@given(
    seed=st.integers(0, 10**6),
    mask=st.lists(st.booleans(), min_size=LENGTH, max_size=LENGTH),
    scale=st.sampled_from([1, 10, 200]),  # the largest underflows the matrix-product recursion
    constrained=st.booleans(),
)
def test_against_enumeration(method, seed, mask, scale, constrained):
    random, mask = np.random.default_rng(seed), np.array(mask)
    shapes = (LENGTH, TAGS), (TAGS, TAGS), TAGS, TAGS
    emissions, transitions, start, end = (np.float32(scale * random.normal(size=shape)) for shape in shapes)
    if constrained:
        forbidden, forbidden_start = crf.bio_constraints(["O", "B", "I"])
        transitions, start = transitions + np.asarray(forbidden), start + np.asarray(forbidden_start)
    emissions[~mask] = np.nan
    paths, scores = enumerate_paths(emissions, transitions, mask, start, end)
    inputs, options = (emissions, transitions, mask), {"start": start, "end": end, "method": method}
    total, close = special.logsumexp(scores), {"atol": 1e-5 * scale + 1e-5, "rtol": 1e-5}

    np.testing.assert_allclose(crf.log_partition(*inputs, **options), total, **close)
    np.testing.assert_array_equal(crf.viterbi(*inputs, **options), paths[scores.argmax()])
    chosen = random.integers(len(paths))
    found = crf.log_likelihood(emissions, transitions, paths[chosen], mask, **options)
    np.testing.assert_allclose(found, scores[chosen] - total, **close)
    expected = np.einsum("p,plt->lt", np.exp(scores - total), paths[..., None] == np.arange(TAGS))
    np.testing.assert_allclose(crf.marginals(*inputs, **options), expected, **close)

    best_paths, best_scores = crf.k_best(*inputs, k=4, start=start, end=end)
    order = np.argsort(-scores)[: min(4, np.isfinite(scores).sum())]
    np.testing.assert_allclose(best_scores[: len(order)], scores[order], **close)
    np.testing.assert_array_equal(best_paths[: len(order)], paths[order])
    assert np.all(best_paths[len(order) :] == -1) and np.all(best_scores[len(order) :] == -np.inf)


@pytest.mark.parametrize("tags", [9, 70])
def test_against_pytorch_crf(tags):
    torch.manual_seed(0)
    peer = torchcrf.CRF(tags, batch_first=True)
    emissions, gold = torch.randn(6, 20, tags, requires_grad=True), torch.randint(tags, (6, 20))
    mask = torch.arange(20)[None] < torch.tensor([20, 1, 7, 13, 19, 2])[:, None]
    peer(emissions, gold, mask).backward()
    leaves = emissions, peer.transitions, peer.start_transitions, peer.end_transitions
    arrays = [leaf.detach().numpy() for leaf in leaves]

    def total(emissions, transitions, start, end):
        return crf.log_likelihood(emissions, transitions, gold.numpy(), mask.numpy(), start=start, end=end).sum()

    for ours, leaf in zip(jax.grad(total, range(4))(*arrays), leaves, strict=True):
        np.testing.assert_allclose(ours, leaf.grad, atol=1e-4)
    paths = np.asarray(crf.viterbi(*arrays[:2], mask.numpy(), start=arrays[2], end=arrays[3]))
    assert [path[path >= 0].tolist() for path in paths] == peer.decode(emissions, mask)


@pytest.mark.parametrize("scale", [1, 300])
def test_two_derivatives_of_the_backward_recursion_are_those_of_log_space(scale):
    """At the larger scale the probabilities underflow, and the fallback's gradient must come through unspoilt."""
    random, mask = np.random.default_rng(0), np.array([[0, 1, 0, 1, 1, 1, 0], [1] * 7, [0] * 7], bool)
    scores = [np.float32(scale * random.normal(size=shape)) for shape in ((3, 7, 4), (4, 4), 4, 4)]

    def derivatives(method):
        first = jax.grad(lambda x: crf.log_partition(*x[:2], mask, start=x[2], end=x[3], method=method).sum())
        return first(scores), jax.grad(lambda x: sum((part**2).sum() for part in first(x)))(scores)

    for ours, expected in zip(*map(jax.tree.leaves, map(derivatives, ("scan", "associative"))), strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-3, equal_nan=False)


def test_masked_steps_are_skipped_wherever_they_are():
    total = crf.log_partition(jnp.zeros((1, 5, 3)), jnp.zeros((3, 3)), jnp.array([[0, 1, 0, 1, 0]]))
    assert total[0] == pytest.approx(2 * np.log(3))


def test_bio_constraints():
    transitions, start = crf.bio_constraints(["O", "B", "I"])
    assert crf.viterbi(jnp.array([[0.0, 1, 5]]), transitions, start=start).tolist() == [1]
    transitions, _ = crf.bio_constraints(["O", "B-AS", "I-AS", "B-OP", "I-OP"])
    assert np.isfinite(transitions[:, 2]).tolist() == [False, True, True, False, False]
    with pytest.raises(ValueError, match="'NOUN' is not a BIO label"):
        crf.bio_constraints(["O", "NOUN"])


def test_bad_input():
    with pytest.raises(ValueError, match=r"transitions \(4, 4\)"):
        crf.viterbi(jnp.zeros((2, 5, 3)), jnp.zeros((4, 4)))
    assert np.isnan(crf.log_likelihood(jnp.zeros((2, 3)), jnp.zeros((3, 3)), jnp.array([0, 3])))
