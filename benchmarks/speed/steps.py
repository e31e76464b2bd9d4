"""Our optimiser steps and PyTorch's on the same examples. Each side returns the log of its mean loss."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import torch

from benchmarks.speed.harness import TORCH_DEVICE, Contender, batch_tokens
from benchmarks.speed.inputs import Inputs
from fairjax.engine import feed, mesh, trainer
from fairjax.engine.settings import Training
from fairjax.models import transformer

RATE = 1e-12  # the optimiser does all its work, and the losses stay comparable
ROUNDS = 7  # the heap still grows during the first two or three, on both sides
Tensors = dict[str, torch.Tensor]


def our_steps(
    params: transformer.Params, objective: trainer.Objective, settings: Training, per_token: bool = False
) -> tuple[Contender, list[feed.Example]]:
    """Runs the first steps of the stream, and gives the examples that they hold."""
    steps = list(itertools.islice(feed.steps(objective.examples(), settings), settings.steps))
    counts = [sum(len(one.piece.ids) if per_token else 1 for row in rows for one in row) for rows, _, _ in steps]
    optimiser, (trained, frozen) = trainer.make_optimiser(settings, 10**6), trainer.partition(params, objective.trains)
    state = trainer.initial_state(trained, optimiser)
    step = trainer.make_step(objective, optimiser, settings, state)

    def run() -> float:
        nonlocal state
        losses = []
        for rows in steps:
            state, means = step(state, frozen, objective.constants, mesh.put_rows(feed.collate(*rows), axis=1))
            losses.append(means["loss"])
        jax.block_until_ready(state)
        return float(np.log(np.average(losses, weights=counts)))

    return Contender("fairjax", run), [example for rows, _, _ in steps for row in rows for example in row]


def padded_batches(examples: Sequence[feed.Example], count: int) -> list[Tensors]:
    """Sorted by length, so that PyTorch pads as little as it can."""

    def pad(rows: list[Any]) -> torch.Tensor:
        tensors = [torch.tensor(np.asarray(row), device=TORCH_DEVICE) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)

    batches = []
    for part in np.array_split(np.argsort([len(example.piece.ids) for example in examples]), count):
        pieces, features = zip(*(examples[index] for index in part), strict=True)
        batch = {"input_ids": pad([p.ids for p in pieces]), "attention_mask": pad([[1] * len(p.ids) for p in pieces])}
        if pieces[0].types is not None:
            batch["token_type_ids"] = pad([piece.types for piece in pieces])
        batches.append(batch | {name: pad([own[name] for own in features]) for name in features[0]})
    return batches


def their_steps(
    model: Any, backward: Callable[[Tensors], torch.Tensor], batches: list[Tensors], per_token: bool = False
) -> Callable[..., float]:
    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0, fused=True)
    counts = [int(batch["attention_mask"].sum()) if per_token else len(batch["input_ids"]) for batch in batches]

    def run(count: int | None = None) -> float:
        losses = []
        for batch in batches[:count]:
            optimiser.zero_grad()
            losses.append(backward(batch).item())
            optimiser.step()
        return float(np.log(np.average(losses, weights=counts[:count])))

    return run


def settings(inputs: Inputs) -> dict[str, Any]:
    return {"steps": inputs.size(4, 1), "batch_tokens": batch_tokens() // 2, "learning_rate": RATE}
