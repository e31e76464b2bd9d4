"""Optimiser steps of AttenD, FGSM training and partial fine-tuning, against PyTorch on the same sentences."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
import transformers

import fairjax
from benchmarks.speed import steps
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.steps import Tensors
from fairjax.engine import feed, packing, precision, trainer
from fairjax.engine.settings import Training
from fairjax.groups.definitions import load_groups
from fairjax.kernels.perturbation import adversarial
from fairjax.methods import attend as method
from fairjax.methods import language, parameters
from fairjax.models import transformer
from fairjax.scoring.encoding import TextTokenizer

_RADIUS, _TAGS = 0.01, 5


def _flops(model: fairjax.Model, examples: Sequence[feed.Example], passes: int, layers_saved: float = 0) -> float:
    layer, tokens = model.architecture.layers[0], sum(len(example.piece.ids) for example in examples)
    weights = 4 * layer.width**2 + 2 * layer.width * layer.mlp_width
    return 2.0 * passes * tokens * weights * (len(model.architecture.layers) - layers_saved)


def attend(inputs: Inputs) -> Iterator[Record]:
    name, settings = inputs.model("bert"), method.AttenD(**steps.settings(inputs))
    teacher, texts, bias_types = fairjax.load(name), inputs.sentences(1024), load_groups()
    heads = method.select_heads(teacher, texts, bias_types, settings)
    objective = method.objective(
        teacher, method.Examples(teacher, lambda: texts, bias_types, settings), heads, settings
    )
    # A student that differs from its teacher, or distillation would be zero and test nothing.
    ours, examples = steps.our_steps(jax.tree.map(lambda leaf: 1.01 * leaf, teacher.params), objective, settings)
    used = precision.resolve("auto")

    def theirs(batch_count: int, autocast: bool) -> Callable[..., float]:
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

        return steps.their_steps(student, backward, steps.padded_batches(examples, batch_count))

    singly = theirs(len(examples), False)
    peers = [
        Contender(f"batched PyTorch, {used}", theirs(settings.steps or 1, used == "bfloat16"), 0.05, 1.1),
        Contender("batch 1, float32 (the authors' recipe)", singly, 0.05, 12, warm_up=lambda: singly(4)),
    ]
    title = f"AttenD, {settings.steps} steps on {len(examples)} sentences"
    yield race(
        Case(title, ours, peers, flops={used: _flops(teacher, examples, 4, 10 / 12)}), inputs.size(steps.ROUNDS, 1)
    )


def fgsm(inputs: Inputs) -> Iterator[Record]:
    torch.manual_seed(0)
    source, folder = inputs.model("bert"), inputs.folder / "tagger"
    peer = transformers.AutoModelForTokenClassification.from_pretrained(source, num_labels=_TAGS).eval()
    peer.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    model, settings, used = fairjax.load(folder), Training(**steps.settings(inputs)), precision.resolve("auto")
    encoded = model.tokenizer.backend.encode_batch(inputs.sentences(1024))
    stream = [feed.Example(packing.Piece(e.ids, e.type_ids), {"tags": np.array(e.ids) % _TAGS}) for e in encoded]

    def tagging_loss(params: Any, embeddings: jax.Array, mask: jax.Array, step: feed.StepBatch) -> jax.Array:
        output = transformer.forward(model.architecture, params, step.batch, precision=used, embeddings=embeddings)
        logits = transformer.head_logits(model.architecture.heads[0], params, output.hidden, used)
        return jnp.sum(optax.softmax_cross_entropy_with_integer_labels(logits, step.features["tags"]), where=mask > 0)

    def loss(params: Any, _: None, step: feed.StepBatch, key: None) -> Any:
        embeddings, segments = params["embedding"]["tokens"]["weight"][step.batch.ids], step.batch.segments
        return {"loss": adversarial(tagging_loss, _RADIUS)(params, embeddings, segments, step)}, segments.max(1).sum()

    ours, examples = steps.our_steps(model.params, trainer.Objective(loss, lambda: stream), settings)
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

    theirs = steps.their_steps(peer, backward, steps.padded_batches(examples, settings.steps or 1))
    title = f"FGSM, BERT-base, {settings.steps} steps on {len(examples)} sentences"
    peers = [Contender(f"batched PyTorch, {used}", theirs, 0.02, 1.2)]
    yield race(Case(title, ours, peers, flops={used: _flops(model, examples, 6)}), inputs.size(steps.ROUNDS, 1))


def partial(inputs: Inputs) -> Iterator[Record]:
    """Single sentences and no dropout, so that both sides compute the same loss on the same tokens."""
    name, used = inputs.model("gpt2"), precision.resolve("auto")
    model, texts = fairjax.load(name), [[text] for text in inputs.sentences(1024)]
    settings = parameters.Tuning(parameters=("layer_norms", "positions"), **steps.settings(inputs))
    params, trains = parameters.prepare(model, settings)
    objective = language.objective(model, lambda: language.examples(TextTokenizer(model), texts, 0), trains, settings)
    ours, examples = steps.our_steps(params, objective, settings, per_token=True)
    peer = transformers.AutoModelForCausalLM.from_pretrained(name).to(TORCH_DEVICE).eval()
    for path, parameter in peer.named_parameters():
        parameter.requires_grad_("ln_" in path or "wpe" in path)

    def backward(batch: Tensors) -> torch.Tensor:
        real = batch["attention_mask"].bool()
        with torch.autocast(TORCH_DEVICE, torch.bfloat16, enabled=used == "bfloat16"):
            logits = peer.lm_head(peer.transformer(batch["input_ids"], use_cache=False).last_hidden_state[real])
        (loss := torch.nn.functional.cross_entropy(logits.float(), batch["targets"][real][:, 0].long())).backward()
        return loss

    theirs = steps.their_steps(peer, backward, steps.padded_batches(examples, settings.steps or 1), per_token=True)
    title = f"Partial fine-tuning, GPT-2, {settings.steps} steps on {len(examples)} sentences"
    case = Case(title, ours, [Contender(f"batched PyTorch, {used}", theirs, 0.02)])
    yield race(case, inputs.size(steps.ROUNDS, 1))
