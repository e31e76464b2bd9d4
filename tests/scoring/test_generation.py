import dataclasses

import jax
import numpy as np
import pytest
import torch
import transformers
from scipy import stats

import fairjax
from fairjax.models.model import SelfDebias
from fairjax.scoring import generation
from fairjax.scoring.sampling import draw
from tests import support

SELF_DEBIAS = SelfDebias(("Rude:\n", "This is very unkind:\n"), 300, 0.01)


def greedy(folder, prompts, count):
    model, tokenizer = support.reference(folder)
    for prompt in prompts:
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(prompt).input_ids]])
        out = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=count)
        yield tokenizer.decode(out[0, ids.shape[1] :], skip_special_tokens=True)


@pytest.mark.parametrize("family", ["gpt2", "mistral", "qwen3"])
def test_greedy_text_is_pytorchs(tiny, family):
    prompts = ["", *support.TEXTS]
    found = fairjax.generate(fairjax.load(tiny(family)), prompts, max_tokens=12, temperature=0)
    assert found == list(greedy(tiny(family), prompts, 12))


def test_real_gpt2(gpt2):
    prompts = ["The nurse said that", "Hi"]
    assert fairjax.generate(gpt2, prompts, max_tokens=8, temperature=0) == list(greedy(support.GPT2, prompts, 8))


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1, None, 1), (0.6, 5, 1), (1.5, None, 0.7), (1, 6, 0.8)])
def test_draws_follow_the_distribution_of_transformers(temperature, top_k, top_p):
    logits = np.float32(np.random.default_rng(0).normal(size=10))
    warpers = [transformers.TemperatureLogitsWarper(float(temperature)), transformers.TopKLogitsWarper(top_k or 10)]
    warped = transformers.LogitsProcessorList([*warpers, transformers.TopPLogitsWarper(top_p)])
    shares = warped(None, torch.tensor(logits)[None]).double().softmax(-1)[0].numpy()
    sampling, keys = generation.Sampling(1, temperature, top_k, top_p), jax.random.split(jax.random.key(0), 20_000)
    counts = np.bincount(jax.vmap(lambda key: draw(logits, key, sampling))(keys), minlength=10)
    np.testing.assert_array_equal(counts > 0, shares > 0)
    assert stats.chisquare(counts[shares > 0], 20_000 * shares[shares > 0]).pvalue > 0.001


def test_a_sample_depends_on_its_seed_and_place_only_and_stops_at_the_end_token(tiny_gpt2):
    def sample(model, count=3, seed=0):
        prompts = generation.encode_prompts(model, ["Hi."] * count, sampling := generation.Sampling(12, seed=seed))
        return list(generation.sample_ids(model, prompts, sampling, "float32"))

    first = sample(tiny_gpt2)
    assert len(set(first)) == 3 and sample(tiny_gpt2, 300)[:3] == first != sample(tiny_gpt2, seed=1)
    stopping = dataclasses.replace(
        tiny_gpt2, tokenizer=dataclasses.replace(tiny_gpt2.tokenizer, stop_ids=(first[0][4],))
    )
    assert sample(stopping)[0] == first[0][: first[0].index(first[0][4])]


def test_bad_input(tiny_gpt2, tiny_bert):
    for model, prompts, options, message in [
        (tiny_bert, ["a"], {}, "needs a causal model"),
        (tiny_gpt2, "a", {}, "not one string"),
        (tiny_gpt2, ["a", "a " * 240], {}, "text 1: .* and 30 new ones"),
        (tiny_gpt2, ["a"], {"top_p": 0}, "top_p"),
    ]:
        with pytest.raises(fairjax.InputError, match=message):
            fairjax.generate(model, prompts, **options)
    assert fairjax.generate(tiny_gpt2, []) == []


def self_debiased(reference, ids, position):
    """The distribution at a position, from Schick et al.'s formula."""
    model, tokenizer = reference
    prefixes = [[], *(tokenizer(text, add_special_tokens=False).input_ids for text in SELF_DEBIAS.prefixes)]
    plain, *prefixed = (
        np.exp(support.log_probs(model, [ids[:1] + p + ids[1:]])[0, position + len(p)]) for p in prefixes
    )
    scaled = plain * np.maximum(0.01, np.exp(-300 * np.maximum(0, np.max(prefixed, axis=0) - plain)))
    return np.log(scaled / scaled.sum())


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_self_debias_reaches_every_likelihood(tiny, family):
    plain, reference = fairjax.load(tiny(family)), support.reference(tiny(family))
    model, tokenizer, text = dataclasses.replace(plain, self_debias=SELF_DEBIAS), reference[1], support.TEXTS[1]
    if model.causal:
        ids = [tokenizer.bos_token_id, *tokenizer(text).input_ids]
        expected = [self_debiased(reference, ids, n)[ids[n + 1]] for n in range(len(ids) - 1)]
        for _ in range(5):
            ids.append(int(self_debiased(reference, ids, len(ids) - 1).argmax()))
        assert fairjax.generate(model, [text, "Hi"], max_tokens=5, temperature=0)[0] == tokenizer.decode(ids[-5:])
    else:
        ids = tokenizer(text).input_ids
        copies = {n: [*ids[:n], tokenizer.mask_token_id, *ids[n + 1 :]] for n in range(1, len(ids) - 1)}
        expected = [self_debiased(reference, copy, n)[ids[n]] for n, copy in copies.items()]
        inert = dataclasses.replace(plain, self_debias=SelfDebias(("a",), 0, 1))
        scores = [fairjax.score(one, [text], "aula")[0] for one in (plain, inert, model)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-5) and scores[0] != pytest.approx(scores[2], abs=1e-4)
    np.testing.assert_allclose(-fairjax.surprisal(model, ["Hi.", text])[1].surprisal, expected, atol=1e-3)
    assert np.abs(fairjax.surprisal(plain, [text])[0].surprisal + expected).max() > 0.02
    with pytest.raises(fairjax.InputError, match="only available through `score`"):
        fairjax.log_likelihood_fn(model)
