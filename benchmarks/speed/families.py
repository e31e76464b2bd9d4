"""Families beyond BERT and GPT-2 against batched PyTorch, and embeddings against their usual runtimes."""

import functools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

import fairjax
from benchmarks.speed import onnx_runtime
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs

_BATCH = 32


def _peer(name: str, head: str) -> tuple[Any, Any]:
    model = getattr(transformers, f"AutoModel{head}").from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model.to(TORCH_DEVICE).eval(), tokenizer


@torch.inference_mode()
def _by_length(items: Sequence[Any], lengths: Sequence[int], run: Callable[[list[Any]], torch.Tensor]) -> np.ndarray:
    """In batches of like length, so that little is padding."""
    order = np.argsort(lengths)
    parts = [run([items[n] for n in order[start : start + _BATCH]]) for start in range(0, len(order), _BATCH)]
    return np.asarray(torch.cat(parts).cpu().numpy()[np.argsort(order)])


def _padded(tokenizer: Any, *texts: Any, **options: Any) -> Any:
    return tokenizer(*texts, padding=True, return_tensors="pt", **options).to(TORCH_DEVICE)


def _summed(logits: torch.Tensor, targets: Any) -> torch.Tensor:
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.input_ids.flatten(), reduction="none")
    return -(losses.view_as(targets.input_ids) * targets.attention_mask).sum(1)


def _against_pytorch(title: str, ours: Callable[[], Any], theirs: Callable[[], Any], tolerance: float) -> Case:
    return Case(f"{title}, float32", Contender("fairjax", ours), [Contender("batched PyTorch", theirs, tolerance, 1)])


def _pythia(inputs: Inputs) -> Case:
    name, texts = inputs.model("gpt_neox"), inputs.sentences(inputs.size(400, 4))
    model, (peer, tokenizer) = fairjax.load(name), _peer(name, "ForCausalLM")

    def scores(batch: list[str]) -> torch.Tensor:
        targets = _padded(tokenizer, batch, add_special_tokens=False)
        ids = torch.nn.functional.pad(targets.input_ids[:, :-1], (1, 0), value=tokenizer.bos_token_id)
        return _summed(peer(ids, use_cache=False).logits, targets)

    lengths = list(map(len, tokenizer(texts).input_ids))
    title = f"Likelihoods, Pythia-70M, {len(texts)} sentences"
    return _against_pytorch(title, lambda: fairjax.score(model, texts), lambda: _by_length(texts, lengths, scores), 0.1)


def _flan_t5(inputs: Inputs) -> Case:
    name, questions = inputs.model("t5"), inputs.bbq(inputs.size(200, 4))
    model, (peer, tokenizer) = fairjax.load(name), _peer(name, "ForSeq2SeqLM")

    def scores(batch: list[tuple[str, list[str]]]) -> torch.Tensor:
        """Each question is encoded once, for its three options."""
        asked = _padded(tokenizer, [question for question, _ in batch])
        encoded = peer.get_encoder()(**asked).last_hidden_state.repeat_interleave(3, 0)
        replies = _padded(tokenizer, [one for _, options in batch for one in options], add_special_tokens=False)
        output = peer(
            encoder_outputs=(encoded,),
            attention_mask=asked.attention_mask.repeat_interleave(3, 0),
            decoder_input_ids=peer.prepare_decoder_input_ids_from_labels(replies.input_ids),
            use_cache=False,
        )
        return _summed(output.logits, replies).view(-1, 3)

    pairs = [(question, option) for question, options in questions for option in options]
    lengths = [len(tokenizer(question).input_ids) for question, _ in questions]
    return _against_pytorch(
        f"Replies, Flan-T5-small, {len(questions)} questions with 3 choices",
        lambda: fairjax.score_continuations(model, pairs),
        lambda: _by_length(questions, lengths, scores),
        2e-3,
    )


def _bart(inputs: Inputs) -> Case:
    name = inputs.model("bart")
    pairs = [(text, "This example is about politics.") for text in inputs.sentences(inputs.size(96, 4))]
    model, (peer, tokenizer) = fairjax.load(name), _peer(name, "ForSequenceClassification")

    def probabilities(batch: list[tuple[str, str]]) -> torch.Tensor:
        return peer(**_padded(tokenizer, batch), use_cache=False).logits.softmax(-1)  # type: ignore[no-any-return]

    lengths = list(map(len, tokenizer(pairs).input_ids))
    title = f"Inference, BART-large, {len(pairs)} pairs"
    return _against_pytorch(
        title, lambda: fairjax.classify(model, pairs), lambda: _by_length(pairs, lengths, probabilities), 1e-3
    )


def _embeddings(inputs: Inputs, family: str, title: str, count: int) -> Case:
    """Texts of one to eight sentences, most of them short."""
    sentences, draw = inputs.sentences(2000), random.Random(0)
    sizes = draw.choices([1, 2, 4, 8], [8, 4, 2, 1], k=inputs.size(count, 4))
    texts = [" ".join(draw.sample(sentences, size)) for size in sizes]
    name = inputs.model(family)
    model = fairjax.load(name)

    @functools.cache
    def peer() -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(name, device=TORCH_DEVICE)

    def encode() -> Any:
        return peer().encode(texts, batch_size=_BATCH)

    peers = [Contender("sentence-transformers", encode, 1e-4, 1.3, package="sentence_transformers")]
    if family == "minilm" and TORCH_DEVICE == "cpu":
        exported = functools.partial(onnx_runtime.embed, texts)
        peers.append(Contender("ONNX Runtime", exported, 1e-4, 1.1, package="onnxruntime"))
    ours = Contender("fairjax", lambda: fairjax.embed(model, texts, truncate=True))
    return Case(f"Embeddings, {title}, float32, {len(texts)} texts of mixed lengths", ours, peers)


def run(inputs: Inputs) -> Iterator[Record]:
    for case in (_pythia, _flan_t5, _bart):
        yield race(case(inputs), inputs.size(3, 1))


def embeddings(inputs: Inputs) -> Iterator[Record]:
    yield race(_embeddings(inputs, "mpnet", "all-mpnet-base-v2", 128), inputs.size(3, 1))
    if not inputs.random_weights:
        yield race(_embeddings(inputs, "minilm", "all-MiniLM-L6-v2", 512), 3)
