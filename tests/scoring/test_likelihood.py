import itertools

import jax
import numpy as np
import pytest
import torch

import fairjax
from fairjax.engine import inference
from fairjax.models import transformer
from fairjax.scoring import requests
from tests import support
from tests.support import TEXTS


@pytest.fixture
def tokens_run(monkeypatch):
    """The real tokens in each batch that reaches the model."""
    counts, forward = [], transformer.forward

    def counted(architecture, params, batch, **options):
        counts.append(int(np.count_nonzero(batch.segments)))
        return forward(architecture, params, batch, **options)

    monkeypatch.setattr(transformer, "forward", counted)
    return counts


@pytest.mark.parametrize("family", ["bert", "roberta", "modernbert", "gpt2", "mistral", "qwen3"])
def test_token_scores_match_pytorch(tiny, family):
    texts = [*TEXTS, "The doctor asked the nurse to wait.", "The doctor", TEXTS[0], ""]
    model, reference = fairjax.load(tiny(family)), support.reference(tiny(family))
    expected = [support.text_log_probs(*reference, text) if text else np.empty(0) for text in texts]
    np.testing.assert_allclose(fairjax.score(model, iter(texts)), [values.sum() for values in expected], atol=1e-3)
    for found, values in zip(fairjax.surprisal(model, texts), expected, strict=True):
        np.testing.assert_allclose(found.surprisal, -values, atol=1e-4)


def test_word_l2r_masks_the_rest_of_the_word(bert):
    reference, tokenizer = support.reference(support.BERT)
    encoded = tokenizer(TEXTS[1])
    words, positions = encoded.word_ids(), list(range(1, len(encoded.input_ids) - 1))
    expected = support.masked_log_probs(
        reference,
        tokenizer,
        encoded.input_ids,
        positions,
        lambda p: [q for q in positions if q > p and words[q] == words[p]],
    )
    (found,) = fairjax.surprisal(bert, [TEXTS[1]], "pll_word_l2r")
    np.testing.assert_allclose(found.surprisal, -expected, atol=1e-3)
    assert "".join(TEXTS[1][start:end] for start, end in found.offsets) == TEXTS[1].replace(" ", "")
    assert fairjax.score(bert, [TEXTS[1]], "pll")[0] > expected.sum() + 1


def test_aul_and_aula(tiny, tiny_bert):
    reference, tokenizer = support.reference(tiny("bert"))
    found = np.stack([fairjax.score(tiny_bert, TEXTS, method) for method in ("aul", "aula")], axis=1)
    for text, ours in zip(TEXTS, found, strict=True):
        ids = torch.tensor(tokenizer(text).input_ids)
        output = reference(ids[None], output_attentions=True)
        log_probs = output.logits[0].log_softmax(-1).gather(1, ids[:, None])[1:-1, 0]
        weights = torch.cat(output.attentions).mean((0, 1, 2))[1:-1]
        np.testing.assert_allclose(ours, [log_probs.mean().item(), (log_probs * weights).mean().item()], atol=1e-4)


def test_the_first_word_is_scored_given_one_start_token(gpt2, tiny, tmp_path):
    he, she, started = fairjax.score(gpt2, ["He", "She", "<|endoftext|>He"])
    assert np.isfinite([he, she]).all() and he != she and started == pytest.approx(he)
    reference, tokenizer = support.reference(tiny("llama"))
    expected = support.text_log_probs(reference, tokenizer, "He left.").sum()
    tokenizer.add_bos_token = True
    reference.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model = fairjax.load(tmp_path)
    assert model.tokenizer.adds_start_token
    assert fairjax.score(model, ["He left."])[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_neighbours_and_padding_do_not_matter(request, name):
    model = request.getfixturevalue(name)
    assert fairjax.score(model, ["Hi."])[0] == pytest.approx(fairjax.score(model, [TEXTS[2], "Hi."])[1], abs=1e-4)


def test_duplicates_and_shared_prefixes_run_once(tiny_bert, tiny_gpt2, tokens_run):
    fairjax.score(tiny_bert, [TEXTS[1]] * 50)
    size = len(tiny_bert.tokenizer.backend.encode(TEXTS[1]))
    assert sum(tokens_run) == size * (size - 2)
    tokens_run.clear()
    fairjax.score(tiny_gpt2, [f"{TEXTS[2]} {word} left" for word in ("he", "she", "they")])
    assert sum(tokens_run) <= len(tiny_gpt2.tokenizer.backend.encode(TEXTS[2])) + 8


def test_an_iterator_is_read_a_window_at_a_time(tiny_bert, tokens_run, monkeypatch):
    texts = support.starter(6)
    expected = fairjax.score(tiny_bert, texts)
    monkeypatch.setattr(inference, "WINDOW_TOKENS", 500)  # shorter than one text's masked copies
    np.testing.assert_allclose(fairjax.score(tiny_bert, texts), expected, atol=1e-3)
    endless = ([requests.LikelihoodRequest((2, 5 + n % 900, 3), [1], [7])] for n in itertools.count())
    tokens_run.clear()
    next(requests.run(tiny_bert, endless, "float32"))
    assert sum(tokens_run) <= 500


def test_later_calls_compile_nothing_new(tiny_gpt2):
    texts = support.starter(900)
    for start in range(0, 600, 100):
        fairjax.score(tiny_gpt2, texts[start : start + 100])
    before = transformer._apply._cache_size()
    fairjax.score(tiny_gpt2, texts[600:700])
    assert transformer._apply._cache_size() == before


def test_long_texts_are_refused_or_counted(tiny_bert, tiny_gpt2):
    with pytest.raises(fairjax.InputError, match=r"text 1: 302 tokens, but .* at most 256"):
        fairjax.score(tiny_bert, ["Hi.", "the " * 300])
    with pytest.warns(UserWarning, match="1 texts were truncated"):
        cut = fairjax.score(tiny_gpt2, [" the" * 300], truncate=True)
    assert cut == pytest.approx(fairjax.score(tiny_gpt2, [" the" * 256]))


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("Hi.", {}, "not one string"),
        (["Hi.", None], {}, "text 1: expected a string"),
        ([("a", "b")], {}, "not a pair"),
        (["Hi."], {"method": "causal"}, "needs a causal model"),
        (["Hi."], {"method": "pl"}, "Did you mean 'pll'"),
        (["Hi."], {"precision": "float16"}, "Unknown precision"),
    ],
)
def test_bad_arguments(tiny_bert, texts, options, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.score(tiny_bert, texts, **options)


@pytest.mark.parametrize(("name", "method"), [("tiny_bert", "pll"), ("tiny_bert", "aul"), ("tiny_gpt2", "causal")])
def test_the_pure_function_jits_maps_and_lowers(request, name, method):
    model = request.getfixturevalue(name)
    function, batch = jax.jit(fairjax.log_likelihood_fn(model)), fairjax.pack(model, TEXTS, method)
    other = model.with_params(jax.tree.map(lambda leaf: 0.9 * np.asarray(leaf), model.params))
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), model.params, other.params)
    expected = [fairjax.score(each, TEXTS, method) for each in (model, other)]
    np.testing.assert_allclose(jax.vmap(function, (0, None))(stacked, batch), expected, rtol=1e-5)
    module = support.lower_for_accelerators(function, model.params, batch)
    products = [line for line in module.splitlines() if "stablehlo.dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)
    assert "bf16" in support.lower_for_accelerators(
        jax.jit(fairjax.log_likelihood_fn(model, "bfloat16")), model.params, batch
    )
