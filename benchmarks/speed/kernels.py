"""A microbenchmark per kernel."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from scipy import special

from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.kernels import attention, crf, likelihood, perturbation


def _normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def _tensor(array: np.ndarray, gradient: bool = False) -> torch.Tensor:
    return torch.tensor(array, device=TORCH_DEVICE, requires_grad=gradient)


def _crf(batch: int, length: int, tags: int, targets: tuple[float, float]) -> Iterator[Case]:
    random = np.random.default_rng(0)
    emissions, gold = _normal(batch, length, tags), random.integers(tags, size=(batch, length))
    mask = np.arange(length)[None] < random.integers(length // 2, length + 1, batch)[:, None]
    arrays = emissions, 0.1 * _normal(tags, tags, seed=1), 0.1 * _normal(tags, seed=2), 0.1 * _normal(tags, seed=3)
    scores = [jnp.array(array) for array in arrays]
    leaves = [torch.nn.Parameter(_tensor(array)) for array in arrays]
    their_mask, their_gold, our_mask, our_gold = _tensor(mask), _tensor(gold), jnp.array(mask), jnp.array(gold)

    @functools.cache
    def peer() -> Any:
        import torchcrf

        module = torchcrf.CRF(tags, batch_first=True)
        module.transitions, module.start_transitions, module.end_transitions = leaves[1:]
        return module

    def their_gradient() -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad(peer()(leaves[0], their_gold, their_mask), leaves)

    @torch.no_grad()
    def decode() -> list[list[int]]:
        return [path + [-1] * (length - len(path)) for path in peer().decode(leaves[0], their_mask)]

    def total(emissions: jax.Array, transitions: jax.Array, start: jax.Array, end: jax.Array, *data: Any) -> jax.Array:
        return crf.log_likelihood(emissions, transitions, *data, start=start, end=end).sum()

    shape, gradient = f"{batch}×{length}, {tags} tags", jax.jit(jax.grad(total, (0, 1, 2, 3)))
    yield Case(
        f"Viterbi, {shape}",
        Contender("fairjax", lambda: crf.viterbi(*scores[:2], our_mask, start=scores[2], end=scores[3])),
        [Contender("pytorch-crf", decode, target=targets[0], package="torchcrf")],
    )
    yield Case(
        f"CRF gradient, {shape}",
        Contender("fairjax", lambda: gradient(*scores, our_gold, our_mask)),
        [Contender("pytorch-crf", their_gradient, 0.02, targets[1], package="torchcrf")],
    )


def _attention(batch: int) -> Case:
    student, teacher = (special.softmax(_normal(batch, 12, 64, 64, seed=seed), -1) for seed in (0, 1))
    groups = np.tile(np.array([-1] * 59 + [0, 1, 2, 3, -1]), (batch, 1))
    kept = np.tile(np.arange(64) < 59, (batch, 1))

    def loss(student: jax.Array, teacher: jax.Array, groups: jax.Array, kept: jax.Array) -> jax.Array:
        equalisation = attention.equalisation_loss(attention.allocation(student, groups, 4), kept[..., None])
        return (attention.distillation_loss(student, teacher, kept) + 2 * equalisation).sum()

    ours, arrays = jax.jit(jax.grad(loss)), [jnp.array(array) for array in (student, teacher, groups, kept)]
    mine, target, rows = _tensor(student, True), _tensor(teacher), _tensor(kept)[:, None, :, None]
    members = _tensor(np.float32(groups[:, None, :, None] == np.arange(4)))

    def theirs() -> tuple[torch.Tensor, ...]:
        allocated = mine @ members
        equalisation = ((allocated - allocated[..., :1]).square() * rows).sum()
        return torch.autograd.grad(((mine - target).square() * (rows & rows.mT)).sum() + 2 * equalisation, mine)

    name = f"AttenD loss gradient, {batch}×12×64×64"
    return Case(name, Contender("fairjax", lambda: ours(*arrays)), [Contender("PyTorch", theirs, 1e-4)])


def _perturbation(batch: int) -> Case:
    embeddings, goal, mask = _normal(batch, 64, 768), _normal(batch, 64, 768, seed=1), np.ones((batch, 64), bool)
    mask[:, 50:] = False

    @jax.jit
    def ours(embeddings: jax.Array, goal: jax.Array, mask: jax.Array) -> jax.Array:
        return perturbation.perturbation(lambda x: ((x - goal) ** 2).sum(), embeddings, mask, 1.0, norm="l2", steps=5)

    arrays = [jnp.array(array) for array in (embeddings, goal, mask)]
    origin, their_goal, their_mask = _tensor(embeddings, True), _tensor(goal), _tensor(mask)[..., None]

    def theirs() -> torch.Tensor:
        delta = torch.zeros_like(origin)
        for _ in range(5):
            slope = torch.autograd.grad((origin + delta - their_goal).square().sum(), origin)[0] * their_mask
            delta = (delta + 0.5 * slope / slope.norm(dim=(1, 2), keepdim=True)).renorm(2, 0, 1.0)
        return delta

    name = f"PGD, 5 steps in the L2 ball, {batch}×64×768"
    return Case(name, Contender("fairjax", lambda: ours(*arrays)), [Contender("PyTorch", theirs, 1e-4)])


def _likelihood(reads: int, tokens: int) -> Case:
    arrays = (
        _normal(reads, 768),
        0.05 * _normal(tokens, 768, seed=1),
        _normal(tokens),
        np.arange(reads),
        np.arange(reads),
    )
    ours, placed = jax.jit(likelihood.target_log_probs), [jnp.array(array) for array in arrays]
    hidden, vocabulary, bias, _, targets = map(_tensor, arrays)

    def theirs() -> torch.Tensor:
        logits = torch.nn.functional.linear(hidden, vocabulary, bias)
        return -torch.nn.functional.cross_entropy(logits, targets, reduction="none")

    return Case(
        f"Token log-probabilities, {reads}×{tokens}, float32",
        Contender("fairjax", lambda: ours(*placed)),
        [Contender("PyTorch", theirs, 1e-3)],
        flops={"float32": 2.0 * reads * tokens * 768},
    )


def run(inputs: Inputs) -> Iterator[Record]:
    batch = inputs.size(64, 4)
    short = [
        *_crf(batch, 64, 5, (60, 15)),
        *_crf(batch, 128, 33, (8, 4)),
        _attention(batch // 4),
        _perturbation(batch // 4),
    ]
    for case in short:
        case.repeats = inputs.size(20, 1)
        yield race(case, inputs.size(7, 1))
    yield race(_likelihood(inputs.size(512, 16), inputs.size(50_257, 5000)), inputs.size(5, 1))
