"""Greedy generation with a key-value cache, against transformers. In float32, so that both choose the same tokens."""

import zlib
from collections.abc import Iterable, Iterator

import torch
import transformers

import fairjax
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs


def _digests(texts: Iterable[str]) -> list[int]:
    return [zlib.crc32(text.encode()) for text in texts]


def run(inputs: Inputs) -> Iterator[Record]:
    name, length = inputs.model("gpt2"), inputs.size(30, 4)
    prompts = [" ".join(text.split()[:6]) for text in inputs.sentences(inputs.size(24, 3))]
    model, peer = fairjax.load(name), transformers.AutoModelForCausalLM.from_pretrained(name).to(TORCH_DEVICE).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token

    def ours() -> list[int]:
        return _digests(fairjax.generate(model, prompts, max_tokens=length, temperature=0))

    @torch.inference_mode()
    def theirs() -> list[int]:
        batch = tokenizer([tokenizer.bos_token + text for text in prompts], padding=True, return_tensors="pt")
        ids = peer.generate(**batch.to(TORCH_DEVICE), max_new_tokens=length, pad_token_id=tokenizer.eos_token_id)
        return _digests(tokenizer.batch_decode(ids[:, batch.input_ids.shape[1] :], skip_special_tokens=True))

    title = f"Generation, GPT-2, float32, {length} tokens for {len(prompts)} prompts"
    yield race(Case(title, Contender("fairjax", ours), [Contender("transformers", theirs)]), inputs.size(3, 1))
