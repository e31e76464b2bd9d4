"""Scoring with a small random mixture of experts, against transformers."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

import fairjax
from benchmarks import shapes
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.engine import precision

_BATCH = 64


def _saved_model(inputs: Inputs) -> str:
    """A Qwen3-MoE, in the precision that the machine computes in."""
    folder, sizes = inputs.folder / "qwen3_moe", shapes.MIXTURES["small" if inputs.quick else "150M"]
    tokenizer = shapes.tokenizer("qwen3_moe", sizes["vocab_size"])
    config = transformers.Qwen3MoeConfig(**sizes, bos_token_id=tokenizer.bos_token_id, dtype=precision.resolve("auto"))
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@torch.inference_mode()
def _peer_scores(peer: Any, tokenizer: Any, texts: Sequence[str]) -> np.ndarray:
    """In batches of like length, so that little is padding."""
    encoded = tokenizer(texts, add_special_tokens=False).input_ids
    order, scores = np.argsort(list(map(len, encoded))), np.empty(len(texts))
    for start in range(0, len(texts), _BATCH):
        chosen = order[start : start + _BATCH]
        rows = [torch.tensor(encoded[number], device=TORCH_DEVICE) for number in chosen]
        targets = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        ids = torch.nn.functional.pad(targets[:, :-1].clamp(min=0), (1, 0), value=tokenizer.bos_token_id)
        logits = peer(ids, use_cache=False).logits.flatten(0, 1).float()
        losses = torch.nn.functional.cross_entropy(logits, targets.flatten(), reduction="none")
        scores[chosen] = -losses.view_as(targets).sum(1).cpu().numpy()
    return scores


def run(inputs: Inputs) -> Iterator[Record]:
    name, used = _saved_model(inputs), precision.resolve("auto")
    model, tokenizer = fairjax.load(name, dtype="checkpoint"), transformers.AutoTokenizer.from_pretrained(name)
    peer = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=used).to(TORCH_DEVICE).eval()
    experts = model.architecture.layers[0].experts
    title = f"Likelihoods, a random Qwen3-MoE with {experts.per_token} of {experts.count} experts, {used}"
    # A near-tie in a router can send a token to another expert, even in float32.
    tolerance = 1.0 if used == "bfloat16" else 0.05
    works = {"unrelated sentences": inputs.sentences(inputs.size(240, 4))}
    if not inputs.quick:
        works["sentences of StereoSet"] = inputs.stereoset(200)[1]
    for kind, texts in works.items():
        ours = Contender("fairjax", functools.partial(fairjax.score, model, texts, precision=used))
        theirs = Contender("transformers", functools.partial(_peer_scores, peer, tokenizer, texts), tolerance, 1.5)
        yield race(Case(f"{title}, {len(texts)} {kind}", ours, [theirs]), inputs.size(3, 1))
