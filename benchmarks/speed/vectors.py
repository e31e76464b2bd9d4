"""ADV-Debias against the same loop in PyTorch, and the transform of a large file."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.speed import processes
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.vectors import adversarial, fitting, formats, transforms


def _labelled(width: int) -> fitting.Labelled:
    random, classes = np.random.default_rng(0), np.arange(1500) % 3
    vocabulary, labelled = (random.normal(size=(count, width)).astype("f4") for count in (20_000, 1500))
    labelled[:, 0] += 3 * np.array([1, -1, 0])[classes]
    means = np.array([labelled[classes == group].mean(axis=0) for group in (0, 1)])
    return fitting.Labelled(vocabulary, labelled, classes, np.arange(1500) < 900, [means], [], [])


def _start(words: adversarial.Words, settings: adversarial.AdversarialConfig) -> adversarial.Weights:
    """Off the exact rotation, where gradients are rounding errors and Adam would blow them up on each side."""
    random, weights = np.random.default_rng(0), adversarial.new_autoencoder(words, settings)
    shaken = jax.tree.map(lambda leaf: leaf + random.normal(0, 0.01, leaf.shape).astype("f4"), weights)
    return shaken | {name: weights[name] for name in ("group_directions", "group_inverse")}


def in_pytorch(words: adversarial.Words, settings: adversarial.AdversarialConfig, stacked: bool) -> torch.Tensor:
    """Algorithm 2 from our first weights and on our batches. It returns the labelled words, debiased."""

    def tensors(tree, grad=False):
        return jax.tree.map(lambda leaf: torch.tensor(np.array(leaf), device=TORCH_DEVICE, requires_grad=grad), tree)

    def network(own, inputs, activation):
        return activation(inputs @ own["in"] + own["in_bias"]) @ own["out"] + own["out_bias"]

    def parts(inputs):
        latent = inputs @ weights["encoder_linear"] + network(weights["encoder"], inputs, torch.tanh)
        meaning, group = latent.tensor_split([len(weights["decoder_linear"])], dim=1)
        decoded = meaning @ weights["decoder_linear"] + network(weights["decoder"], meaning, torch.tanh)
        return decoded - decoded @ inverse @ directions, group

    def descend(loss, own, key, steps, rate):
        optimiser = torch.optim.Adam(jax.tree.leaves(own), rate, fused=True)
        for batch in tensors(adversarial.draw(key, on_device, steps, settings.batch_size)).long():
            optimiser.zero_grad()
            loss(*batch).backward()
            optimiser.step()

    def autoencoder_loss(adversaries, labelled, others):
        inputs = torch.cat([data.labelled[labelled], data.vocabulary[others]])
        pairs = others[: adversarial.PAIRS_PER_STEP]
        neutral, group = parts(torch.cat([inputs, data.minimal_pairs[pairs % len(data.minimal_pairs)].flatten(0, 1)]))
        spread = neutral[len(inputs) :].unflatten(0, (len(pairs), -1)).var(1, correction=0).sum(1).mean()
        neutral, group = neutral[: len(inputs)], group[: len(inputs)]
        errors = (group[: len(labelled)] - data.codes[labelled]).square().mean(1) * data.listed[labelled]
        loss = (neutral + group @ directions - inputs).square().sum(1).mean() + settings.group_weight * errors.mean()
        loss = loss + settings.twin_weight * spread
        if adversaries:
            logits = torch.cat([network(one, neutral[None, : len(labelled)], F.relu) for one in adversaries])
            loss = loss - settings.adversary_weight * logits.log_softmax(-1).mean()
        return loss

    def adversary_loss(adversary, seen, labelled, _):
        return F.cross_entropy(network(adversary, seen[labelled], F.relu), data.classes[labelled].long())

    data, on_device, trained = tensors(words), jax.tree.map(jax.numpy.asarray, words), []
    weights = tensors(_start(words, settings), grad=True)
    directions, inverse = (weights.pop(name).detach() for name in ("group_directions", "group_inverse"))
    first = adversarial.iteration_keys(settings, -1)[0]
    descend(functools.partial(autoencoder_loss, []), weights, first, settings.pretraining_steps, settings.learning_rate)
    for number in range(settings.iterations):
        keys = adversarial.iteration_keys(settings, number)
        adversary = tensors(adversarial.new_adversary(keys[0], words, settings), grad=True)
        guessing = functools.partial(adversary_loss, adversary, parts(data.labelled)[0].detach())
        descend(guessing, adversary, keys[1], settings.adversary_steps, settings.adversary_learning_rate)
        trained.append({name: torch.atleast_2d(leaf.detach()) for name, leaf in adversary.items()})
        against = [jax.tree.map(lambda *leaves: torch.stack(leaves), *trained)] if stacked else trained
        rate = settings.learning_rate * (1 - number / settings.iterations)
        descend(functools.partial(autoencoder_loss, against), weights, keys[2], settings.steps, rate)
    return parts(data.labelled)[0]


def _training(inputs: Inputs) -> Record:
    steps, iterations = inputs.size(50, 5), inputs.size(30, 2)
    settings = adversarial.AdversarialConfig(
        iterations=iterations, steps=steps, adversary_steps=steps, pretraining_steps=6 * steps
    )
    words = fitting.adversarial_words(_labelled(50), 1)[0]

    def ours() -> np.ndarray:
        weights = adversarial.train(words, settings, _start(words, settings))[0]
        return np.asarray(adversarial.exported(weights, words.labelled, np.zeros(len(words.labelled), "f4"), "decoded"))

    tolerance = 2e-3 if inputs.quick else 0.05  # rounding grows over thousands of steps
    peers = [
        Contender("PyTorch, a list of adversaries", lambda: in_pytorch(words, settings, False), tolerance, 5),
        Contender("PyTorch, stacked adversaries", lambda: in_pytorch(words, settings, True), tolerance),
    ]
    title = f"ADV-Debias, 50 dimensions, {iterations} iterations of {steps} + {steps} steps"
    return race(Case(title, Contender("fairjax", ours), peers), inputs.size(2, 1))


def _large_file(inputs: Inputs) -> Record:
    short = adversarial.AdversarialConfig(iterations=1, steps=1, adversary_steps=1, pretraining_steps=1)
    transform, path = inputs.folder / "transform.safetensors", inputs.folder / "vectors.txt"
    transforms.save(fitting.adv_debias(_labelled(300), frozenset(), short)[0], transform)
    known, random = formats.read_vectors("glove50"), np.random.default_rng(0)
    words = known.words + [f"word{number}" for number in range(400_000 - len(known))]
    starts = range(0, len(words), 10_000)
    formats.write(path, words, (random.normal(size=(10_000, 300)).round(5) for _ in starts), "glove")
    run = processes.job(inputs, "apply_transform", str(inputs.folder / "cache"), data=path, transform=transform)
    entry = processes.entry("fairjax", [run], limit_s=120)
    return {"case": "Job apply_transform, 400,000 × 300 as text, whole process", "contenders": [entry], "notes": {}}


def run(inputs: Inputs) -> Iterator[Record]:
    yield _training(inputs)
    if not inputs.random_weights:
        yield _large_file(inputs)
