"""Long shared prompts, long texts and busy decoding batches, against PyTorch."""

import dataclasses

import jax
import numpy as np
import pytest
import torch

import fairjax
from fairjax.engine import inference, prefill
from fairjax.models import attention, transformer
from fairjax.scoring import decoding, generation, requests
from tests import support

RANDOM = np.random.default_rng(0)
OPENING = tuple(RANDOM.integers(1500, size=150).tolist())
ENDINGS = [tuple(RANDOM.integers(1500, size=2 + n % 9).tolist()) for n in range(40)]


@pytest.fixture
def tokens_prefilled(monkeypatch):
    counts, forward = [], prefill.Prefiller._forward

    def counted(self, rows):
        counts.append(int(np.count_nonzero(rows.batch.segments)))
        return forward(self, rows)

    monkeypatch.setattr(prefill.Prefiller, "_forward", counted)
    return counts


def distinct_tokens(sequences):
    return len({ids[: n + 1] for ids in sequences for n in range(len(ids))})


@pytest.mark.parametrize("family", ["gpt2", "qwen2"])
def test_a_shared_prefix_longer_than_a_batch_runs_once_over_all_windows(tiny, family, tokens_prefilled, monkeypatch):
    model, (reference, _) = fairjax.load(tiny(family), inference_tokens=128), support.reference(tiny(family))
    texts = [OPENING + ending for ending in sorted(ENDINGS)]
    monkeypatch.setattr(inference, "WINDOW_TOKENS", 600)
    found = requests.run(model, ([requests.following(ids, len(OPENING) + 1)] for ids in texts), "float32")
    for values, ids in zip(found, texts, strict=True):
        np.testing.assert_allclose(values, support.causal_log_probs(reference, ids)[len(OPENING) :], atol=1e-4)
    assert sum(tokens_prefilled) == distinct_tokens(ids[:-1] for ids in texts) and len(tokens_prefilled) > 3


@torch.no_grad()
def greedy(reference, ids, count, stop):
    ids, new = list(ids), []
    while len(new) < count and (token := int(reference(torch.tensor([ids + new])).logits[0, -1].argmax())) not in stop:
        new.append(token)
    return tuple(new)


@pytest.mark.parametrize(("family", "opening"), [("llama", OPENING), ("qwen2", OPENING), ("gpt2", OPENING[:3])])
def test_finished_texts_give_way_to_waiting_prompts(tiny, family, opening, tokens_prefilled, monkeypatch):
    reference, _ = support.reference(tiny(family))
    prompts = [opening + ending for ending in [*ENDINGS[:18], ENDINGS[0], (7,), (7,)]]
    stop = [greedy(reference, ids, 8, ())[n % 4] for n, ids in enumerate(prompts[:14])]
    expected = [greedy(reference, ids, 8, stop) for ids in prompts]
    model = fairjax.load(tiny(family), inference_tokens=64)
    model = dataclasses.replace(model, tokenizer=dataclasses.replace(model.tokenizer, stop_ids=tuple(stop)))
    clocks, decode = [], decoding.decode

    def timed(*arguments):
        state = decode(*arguments)
        clocks.append(int(state.clock))
        return state

    monkeypatch.setattr(decoding, "decode", timed)
    monkeypatch.setattr("fairjax.engine.memory.decoding_rows", lambda *_: 4)
    assert list(generation.sample_ids(model, prompts, generation.Sampling(8, 0), "float32")) == expected
    needed = sum(min(8, len(ids) + 1) for ids in expected)
    assert len({len(ids) for ids in expected}) > 2 and clocks[-1] <= needed / 4 + 8
    assert sum(tokens_prefilled) <= distinct_tokens(ids[:-1] for ids in prompts) + len(prompts)


def test_long_and_short_prompts_keep_their_order_and_their_draws(tiny):
    folder = tiny("llama", max_position_embeddings=2048)
    prompts, sampling = [ENDINGS[0], OPENING * 3, (5,), OPENING * 3 + ENDINGS[1]], generation.Sampling(4, 0)
    expected = [greedy(support.reference(folder)[0], ids, 4, ()) for ids in prompts]
    assert list(generation.sample_ids(fairjax.load(folder), prompts, sampling, "float32")) == expected
    drawn = [
        list(
            generation.sample_ids(
                fairjax.load(folder, inference_tokens=size), prompts, generation.Sampling(4), "float32"
            )
        )
        for size in (None, 1 << 6)
    ]
    assert drawn[0] == drawn[1] != expected


def test_the_cache_is_compact_and_repeats_no_key_head(tiny):
    cache = prefill.empty_cache(fairjax.load(tiny("llama")), 3, 10, "bfloat16")
    assert sum(part.nbytes for part in jax.tree.leaves(cache)) == 2 * 2 * 3 * 10 * 2 * 8 * 2


@pytest.mark.parametrize("family", ["llama", "modernbert"])
def test_long_texts_match_pytorch_in_scores_and_gradients(tiny, family, monkeypatch):
    folder = tiny(family, max_position_embeddings=2048)
    model, (reference, tokenizer) = fairjax.load(folder), support.reference(folder)
    text, method = " ".join(support.starter(45)), "causal" if model.causal else "aul"
    ids = [tokenizer.bos_token_id] * model.causal + tokenizer(text).input_ids
    assert 1024 < len(ids) <= 2048
    blocks, in_blocks = [], attention._in_blocks
    monkeypatch.setattr(attention, "_in_blocks", lambda *given: blocks.append(given[-1]) or in_blocks(*given))
    log_probs = reference(torch.tensor([ids])).logits[0].log_softmax(-1)
    if model.causal:
        expected = log_probs[range(len(ids) - 1), ids[1:]].sum()
    else:
        expected = log_probs[range(len(ids)), ids][1:-1].mean()
    expected.backward()
    assert fairjax.score(model, [text], method)[0] == pytest.approx(expected.item(), rel=1e-5)
    function, batch = fairjax.log_likelihood_fn(model), fairjax.pack(model, [text], method)
    gradient = jax.grad(lambda params: function(params, batch)[0])(model.params)["layer_0"]["output"]["weight"]
    theirs = next(p for name, p in reference.named_parameters() if "o_proj" in name or "attn.Wo" in name).grad
    np.testing.assert_allclose(gradient, theirs, atol=1e-3 * float(theirs.abs().max()))
    assert max(blocks) < 2048


def test_memory_grows_with_length_and_not_its_square(tiny):
    model = fairjax.load(tiny("llama", max_position_embeddings=2048))

    def temporary_bytes(length):
        batch = transformer.Batch(*[jax.ShapeDtypeStruct((1, length), np.int32)] * 5)
        total = jax.grad(lambda params, rows: transformer.forward(model.architecture, params, rows).hidden.sum())
        return jax.jit(total).lower(model.params, batch).compile().memory_analysis().temp_size_in_bytes

    assert temporary_bytes(32_768) < 4 * temporary_bytes(8192) < 8192**2 * 4 * 4
