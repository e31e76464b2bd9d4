"""Decoders of a billion weights and more, with random weights: peak memory, and the share of the matrix rate."""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
import transformers

import fairjax
from benchmarks import shapes
from benchmarks.speed import processes
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.engine import precision
from fairjax.engine.placement import Placement
from fairjax.kernels import hardware
from fairjax.models import additions, families, weights
from fairjax.scoring import generation, requests


def memory(inputs: Inputs) -> Iterator[Record]:
    """The host's peak for a whole job, which on a CPU includes the weights."""
    folder = Path(inputs.random_model("llama", inputs.quick, shape="1B"))
    stored = sum(path.stat().st_size for path in folder.glob("*.safetensors")) / 2**20
    cache, limit = tempfile.mkdtemp(dir=inputs.folder), 1.2 * stored + 1024
    jobs = {"score": {"data": "starter", "limit": inputs.size(200, 4)}, "generate": {"max_tokens": inputs.size(16, 2)}}
    for preset, options in jobs.items():
        seconds, peak = processes.job(inputs, preset, cache, model=folder, **options)
        notes = {"checkpoint MB": round(stored), "peak over checkpoint": round(peak / stored, 2)}
        entry = processes.entry("fairjax", [(seconds, peak)], limit_mb=limit)
        yield {"case": f"Peak memory of {preset}, Llama-3.2-1B's shape", "contenders": [entry], "notes": notes}


def _random_llama(inputs: Inputs, config: Any) -> fairjax.Model:
    """Made on the device, since a file of this size would take minutes to write."""
    settings = config.to_dict() | {"architectures": ["LlamaForCausalLM"], "eos_token_id": None}
    architecture = weights.select_heads(families.describe(settings, "llama"), settings, [])
    leaves = additions.flatten(Placement("checkpoint").abstract_params(architecture, np.dtype("bfloat16")))
    drawn = jax.random.normal(jax.random.key(0), (2**20 + 7,), "bfloat16")  # an odd length, so that no rows repeat

    def filled(number: int, leaf: Any) -> jax.Array:
        if leaf.ndim == 1:
            return jax.numpy.ones(leaf.shape, leaf.dtype)
        values = jax.numpy.roll(drawn, 7919 * number) * leaf.shape[1] ** -0.5
        return jax.numpy.resize(values, leaf.shape).block_until_ready()

    params = additions.unflatten({path: filled(n, leaf) for n, (path, leaf) in enumerate(leaves.items())})
    small = fairjax.load(inputs.random_model("llama", small=True))
    return dataclasses.replace(small, params=params, architecture=architecture, config=settings)


def _as_pytorch(model: fairjax.Model, config: Any) -> Any:
    """On the same device, it shares our weights' memory."""
    leaves, family = additions.flatten(model.params), families.describe(model.config, "llama")
    shared = (TORCH_DEVICE == "cuda") == hardware.accelerated()

    def tensor(leaf: jax.Array) -> torch.Tensor:
        return (
            torch.from_dlpack(leaf) if shared else torch.from_numpy(np.array(leaf).view(np.int16)).view(torch.bfloat16)
        )

    with torch.device("meta"):
        peer = transformers.AutoModelForCausalLM.from_config(config)
    table = weights.tensor_table(family, model.architecture, leaves, "model.")
    peer.load_state_dict({name: tensor(leaves[path]) for name, (path,) in table.items()}, assign=True)
    peer.model.rotary_emb = type(peer.model.rotary_emb)(config)
    return peer.to(TORCH_DEVICE).eval()


def eight_billion(inputs: Inputs) -> Iterator[Record]:
    """A CPU needs 20 GB of memory for this."""
    shape = "small" if inputs.quick else "8B"
    config, used = transformers.LlamaConfig(**shapes.LLAMAS[shape]), precision.resolve("auto")
    model = _random_llama(inputs, config)
    count, length, new = (32, 512, 128) if hardware.accelerated() and not inputs.quick else (4, 64, 2)
    texts = np.random.default_rng(0).integers(config.vocab_size, size=(count, length + 1)).tolist()

    def score() -> list[float]:
        return [values.mean() for values in requests.run(model, ([requests.following(tuple(t))] for t in texts), used)]

    matrices = sum(leaf.size for leaf in jax.tree.leaves(model.params)) - config.vocab_size * config.hidden_size
    case = Case(f"Scoring, {shape} shape, {used}, {count * length:,} tokens", Contender("fairjax", score), [])
    case.flops = {used: 2.0 * matrices * count * length}
    with torch.inference_mode():
        ids = torch.tensor(texts[:2], device=TORCH_DEVICE)
        logits = _as_pytorch(model, config)(ids[:, :-1], use_cache=False).logits.float()
        expected = logits.log_softmax(-1).gather(2, ids[:, 1:, None])[..., 0].cpu().numpy()
    found = list(requests.run(model, ([requests.following(tuple(text))] for text in texts[:2]), used))
    # PyTorch rounds every activation to bfloat16. Two unrelated models would differ by about 1.
    case.notes["mean difference from PyTorch per token"] = round(difference := np.abs(found - expected).mean(), 4)
    if not difference <= 0.1:
        raise AssertionError(f"{case.name}: PyTorch differs by {difference:.3g} a token")
    yield race(case, inputs.size(3, 1) if hardware.accelerated() else 1)

    prompts, sampling = [tuple(text[: length // 8]) for text in texts], generation.Sampling(new, 0)
    ours = Contender("fairjax", lambda: list(generation.sample_ids(model, prompts, sampling, used)))
    yield race(Case(f"Generation, {shape} shape, {used}, {new} tokens for {count} prompts", ours, []), 1)
