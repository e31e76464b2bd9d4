"""Optimiser steps of AttenD and of FGSM training, against PyTorch on the same sentences.

The learning rate is negligible: the optimiser does all its work, and the losses stay comparable.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
import transformers

import fairjax
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.data.groups import load_groups
from fairjax.debias import attend as method
from fairjax.engine import feed, inference, mesh, packing, precision, trainer
from fairjax.engine.settings import Training
from fairjax.kernels.perturbation import adversarial
from fairjax.models import transformer

_RATE, _RADIUS, _TAGS = 1e-12, 0.01, 5
Tensors = dict[str, torch.Tensor]


def _our_steps(
    params: transformer.Params, objective: trainer.Objective, settings: Training
) -> tuple[Contender, list[feed.Example]]:
    """Runs the first steps of the stream, and gives the examples that they hold."""
    steps = list(itertools.islice(feed.steps(objective.examples(), settings), settings.steps))
    counts = [sum(map(len, rows)) for rows, _, _ in steps]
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


def _padded_batches(examples: Sequence[feed.Example], count: int) -> list[Tensors]:
    """Sorted by length, so that PyTorch pads as little as it can."""

    def pad(rows: list[Any]) -> torch.Tensor:
        tensors = [torch.tensor(np.asarray(row), device=TORCH_DEVICE) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)

    batches = []
    for part in np.array_split(np.argsort([len(example.piece.ids) for example in examples]), count):
        pieces, features = zip(*(examples[index] for index in part), strict=True)
        batch = {"input_ids": pad([p.ids for p in pieces]), "token_type_ids": pad([p.types for p in pieces])}
        batch["attention_mask"] = pad([[1] * len(piece.ids) for piece in pieces])
        batches.append(batch | {name: pad([own[name] for own in features]) for name in features[0]})
    return batches


def _their_steps(
    model: Any, backward: Callable[[Tensors], torch.Tensor], batches: list[Tensors]
) -> Callable[[], float]:
    optimiser = torch.optim.AdamW(model.parameters(), _RATE, weight_decay=0, fused=True)

    def run() -> float:
        losses = []
        for batch in batches:
            optimiser.zero_grad()
            losses.append(backward(batch).item())
            optimiser.step()
        return float(np.log(np.average(losses, weights=[len(batch["input_ids"]) for batch in batches])))

    return run


def _settings(inputs: Inputs) -> dict[str, Any]:
    return {"steps": inputs.size(4, 1), "batch_tokens": inference.batch_tokens() // 2, "learning_rate": _RATE}


def _flops(model: fairjax.Model, examples: Sequence[feed.Example], passes: int, layers_saved: float = 0) -> float:
    layer, tokens = model.architecture.layers[0], sum(len(example.piece.ids) for example in examples)
    weights = 4 * layer.width**2 + 2 * layer.width * layer.mlp_width
    return 2.0 * passes * tokens * weights * (len(model.architecture.layers) - layers_saved)


def attend(inputs: Inputs) -> Iterator[Record]:
    name, settings = inputs.model("bert"), method.AttenD(**_settings(inputs))
    teacher, texts, bias_types = fairjax.load(name), inputs.sentences(1024), load_groups()
    heads = method.select_heads(teacher, texts, bias_types, settings)
    objective = method.objective(
        teacher, method.Examples(teacher, lambda: texts, bias_types, settings), heads, settings
    )
    # A student that differs from its teacher, or distillation would be zero and test nothing.
    ours, examples = _our_steps(jax.tree.map(lambda leaf: 1.01 * leaf, teacher.params), objective, settings)
    used = precision.resolve("auto")

    def theirs(batch_count: int, autocast: bool) -> Callable[[], float]:
        options = {"attn_implementation": "eager", "add_pooling_layer": False}
        student, fixed = (transformers.AutoModel.from_pretrained(name, **options).to(TORCH_DEVICE).eval() for _ in "st")
        with torch.no_grad():
            for parameter in student.parameters():
                parameter *= 1.01
        for module in fixed.modules():
            if autocast and isinstance(module, torch.nn.Linear):
                module.to(torch.bfloat16)

        def backward(batch: Tensors) -> torch.Tensor:
            given = {key: batch[key] for key in ("input_ids", "token_type_ids", "attention_mask")}
            with torch.autocast(TORCH_DEVICE, torch.bfloat16, enabled=autocast):
                mine = student(**given, output_attentions=True).attentions
                with torch.no_grad():
                    targets = fixed(**given, output_attentions=True).attentions
            compared, kept = batch["equalised"][:, None], batch["distilled"][:, None, :, None]
            numbers = torch.arange(1, compared.shape[-1] + 1, device=TORCH_DEVICE)
            members, block = (batch["group_numbers"][:, None, :, None] == numbers).float(), kept & kept.mT
            loss = torch.zeros((), device=TORCH_DEVICE)
            for attention, target in zip(mine, targets, strict=True):
                allocated = attention.float() @ members
                loss = loss + 2 * ((allocated - allocated[..., :1]).square() * compared).sum()
                loss = loss + ((attention.float() - target).square() * block).sum()
            (loss := loss / len(members)).backward()
            return loss

        return _their_steps(student, backward, _padded_batches(examples, batch_count))

    peers = [
        Contender(f"batched PyTorch, {used}", theirs(settings.steps or 1, used == "bfloat16"), 0.05, 1.1),
        Contender("batch 1, float32 (the authors' recipe)", theirs(len(examples), False), 0.05, 12, warm_up=lambda: 0),
    ]
    title = f"AttenD, {settings.steps} steps on {len(examples)} sentences"
    yield race(Case(title, ours, peers, flops={used: _flops(teacher, examples, 4, 10 / 12)}), inputs.size(3, 1))


def fgsm(inputs: Inputs) -> Iterator[Record]:
    torch.manual_seed(0)
    source, folder = inputs.model("bert"), inputs.folder / "tagger"
    peer = transformers.AutoModelForTokenClassification.from_pretrained(source, num_labels=_TAGS).eval()
    peer.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    model, settings, used = fairjax.load(folder), Training(**_settings(inputs)), precision.resolve("auto")
    encoded = model.tokenizer.backend.encode_batch(inputs.sentences(1024))
    stream = [feed.Example(packing.Piece(e.ids, e.type_ids), {"tags": np.array(e.ids) % _TAGS}) for e in encoded]

    def tagging_loss(params: Any, embeddings: jax.Array, mask: jax.Array, step: feed.StepBatch) -> jax.Array:
        hidden, _ = transformer.forward(model.architecture, params, step.batch, precision=used, embeddings=embeddings)
        logits = transformer.head_logits(model.architecture.heads[0], params, hidden, used)
        return jnp.sum(optax.softmax_cross_entropy_with_integer_labels(logits, step.features["tags"]), where=mask > 0)

    def loss(params: Any, _: None, step: feed.StepBatch, key: None) -> Any:
        embeddings, segments = params["embedding"]["tokens"]["weight"][step.batch.ids], step.batch.segments
        return {"loss": adversarial(tagging_loss, _RADIUS)(params, embeddings, segments, step)}, segments.max(1).sum()

    ours, examples = _our_steps(model.params, trainer.Objective(loss, lambda: stream), settings)
    peer.to(TORCH_DEVICE)

    def backward(batch: Tensors) -> torch.Tensor:
        """Two backward passes, like ours: the clean one also gives the direction."""
        real, table = batch["attention_mask"].bool(), peer.get_input_embeddings()

        def half_loss(embeddings: torch.Tensor) -> torch.Tensor:
            logits = peer(inputs_embeds=embeddings, attention_mask=real).logits.float()
            return torch.nn.functional.cross_entropy(logits[real], batch["tags"][real], reduction="sum") / (
                2 * len(real)
            )

        looked_up = table(batch["input_ids"])
        embeddings = looked_up.detach().requires_grad_()
        with torch.autocast(TORCH_DEVICE, torch.bfloat16, enabled=used == "bfloat16"):
            (clean := half_loss(embeddings)).backward()
            (robust := half_loss(embeddings + _RADIUS * embeddings.grad.sign() * real[..., None])).backward()
        looked_up.backward(embeddings.grad)
        return clean + robust

    theirs = _their_steps(peer, backward, _padded_batches(examples, settings.steps or 1))
    title = f"FGSM, BERT-base, {settings.steps} steps on {len(examples)} sentences"
    peers = [Contender(f"batched PyTorch, {used}", theirs, 0.02, 1.2)]
    yield race(Case(title, ours, peers, flops={used: _flops(model, examples, 6)}), inputs.size(3, 1))
