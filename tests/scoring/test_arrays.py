"""The scorers on arrays and `pack`, against PyTorch and against the scorers on texts."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest
import torch
from scipy import special

import fairjax
from fairjax.models import sentences
from tests import support

TEXTS = support.TEXTS[:2]
PAIRS = [("She bought", "a xylophone"), ("She bought", "one")]


def padded(rows, length=16, name="input_ids"):
    """Pads the first row on the left and the second on the right, with an id that no model has."""
    first, second = (
        np.pad(row, (length - len(row), 0)[:: 1 - 2 * n], constant_values=-100) for n, row in enumerate(rows)
    )
    ids = np.stack([first, second])
    return {name: ids, name.replace("input_ids", "attention_mask"): ids != -100}


def encoded(model, texts, **options):
    return [model.tokenizer.backend.encode(text, **options).ids for text in texts]


def test_a_causal_likelihood_covers_all_tokens_after_the_first(tiny, tiny_gpt2):
    rows, (reference, _) = encoded(tiny_gpt2, TEXTS), support.reference(tiny("gpt2"))
    expected = [support.causal_log_probs(reference, ids) for ids in rows]
    totals, batch, params = list(map(np.sum, expected)), padded(rows), tiny_gpt2.params
    log_likelihood = fairjax.log_likelihood_fn(tiny_gpt2)
    np.testing.assert_allclose(log_likelihood(params, batch), totals, rtol=1e-5)
    np.testing.assert_allclose(jax.vmap(log_likelihood, (None, 0))(params, batch), totals, rtol=1e-5)
    np.testing.assert_allclose(log_likelihood(params, fairjax.pack(tiny_gpt2, rows)), totals, rtol=1e-5)
    scored = padded([[0] * (len(ids) - 2) + [1, 1] for ids in rows])["input_ids"] == 1
    last_two = batch | {"continuation_mask": scored}
    continuation, tails = fairjax.continuation_fn(tiny_gpt2), [values[-2:].sum() for values in expected]
    np.testing.assert_allclose(continuation(params, last_two), tails, rtol=1e-5)
    id_pairs = fairjax.pack(tiny_gpt2, [(np.array(ids[:-2]), np.array(ids[-2:])) for ids in rows])
    np.testing.assert_allclose(continuation(params, id_pairs), tails, rtol=1e-5)


def test_a_pseudo_likelihood_and_its_gradient(tiny, tiny_bert):
    expected = [support.text_log_probs(*support.reference(tiny("bert")), text).sum() for text in TEXTS]
    function, rows = fairjax.log_likelihood_fn(tiny_bert), encoded(tiny_bert, TEXTS)

    def with_slope(batch):
        def of_scale(scale):
            layer = jax.tree.map(lambda leaf: scale * leaf, tiny_bert.params["layer_1"])
            scores = function(tiny_bert.params | {"layer_1": layer}, batch)
            return scores.sum(), scores

        return jax.jit(jax.grad(of_scale, has_aux=True))(1.0)

    (slope, scores), (packed_slope, packed_scores) = map(with_slope, (padded(rows), fairjax.pack(tiny_bert, rows)))
    np.testing.assert_allclose([scores, packed_scores], [expected] * 2, rtol=1e-5)
    np.testing.assert_allclose(slope, packed_slope, rtol=1e-3)


def test_a_masked_models_continuations(tiny_bert):
    rows = encoded(tiny_bert, map(" ".join, PAIRS))
    first = len(encoded(tiny_bert, [PAIRS[0][0]])[0]) - 1
    scored = padded([[int(first <= at < len(ids) - 1) for at in range(len(ids))] for ids in rows])["input_ids"] == 1
    function, expected = fairjax.continuation_fn(tiny_bert), fairjax.score_continuations(tiny_bert, PAIRS)
    for batch in (padded(rows) | {"continuation_mask": scored}, fairjax.pack(tiny_bert, PAIRS)):
        np.testing.assert_allclose(function(tiny_bert.params, batch), expected, rtol=1e-5)


def test_an_encoder_decoders_replies(tiny):
    model = fairjax.load(tiny("t5"))
    reference, _ = support.reference(tiny("t5"))
    sources, replies = encoded(model, TEXTS), [[1, 70, 71], [1, 9, 8, 7]]
    expected = [
        (1 - len(reply)) * reference(torch.tensor([source]), labels=torch.tensor([reply[1:]])).loss.item()
        for source, reply in zip(sources, replies, strict=True)
    ]
    function, batch = fairjax.log_likelihood_fn(model), padded(sources) | padded(replies, 5, "decoder_input_ids")
    np.testing.assert_allclose(function(model.params, batch), expected, rtol=1e-5)
    packed = jax.jit(function)(model.params, fairjax.pack(model, PAIRS))
    np.testing.assert_allclose(packed, fairjax.score_continuations(model, PAIRS), rtol=1e-5)
    with pytest.raises(fairjax.InputError, match="needs `decoder_input_ids`"):
        function(model.params, padded(sources))


def test_a_fixed_shape_compiles_once_for_texts_pairs_and_conversations(chat_folder):
    model, traces = fairjax.load(chat_folder), []
    function = fairjax.log_likelihood_fn(model)
    score = jax.jit(lambda params, batch: traces.append(1) or function(params, batch))
    asked = [([{"role": "user", "content": text}], reply) for text, reply in PAIRS]
    conversations = [[*messages, {"role": "assistant", "content": reply}] for messages, reply in asked]
    for items, expected in (
        (TEXTS, fairjax.score(model, TEXTS)),
        (TEXTS[:1] * 2, fairjax.score(model, TEXTS[:1] * 2)),
        (PAIRS, fairjax.score_continuations(model, PAIRS)),
        (conversations, fairjax.score_continuations(model, asked)),
    ):
        np.testing.assert_allclose(score(model.params, fairjax.pack(model, items, shape=(2, 50))), expected, rtol=1e-5)
    assert len(traces) == 1


def test_longrope_follows_each_texts_own_length(tiny):
    model, (reference, _) = fairjax.load(tiny("phi3")), support.reference(tiny("phi3"))
    rows = [list(range(20, 20 + length)) for length in (16, 17, 18)]
    scores = jax.jit(fairjax.log_likelihood_fn(model))(model.params, fairjax.pack(model, rows))
    np.testing.assert_allclose(scores, [support.causal_log_probs(reference, ids).sum() for ids in rows], rtol=1e-5)


def test_classes_and_embeddings(tiny):
    model = fairjax.load(tiny("bert", "SequenceClassification"))
    items, params = [*PAIRS, ("Hi.", "No.")], model.params
    log_probs = fairjax.class_log_probs_fn(model)(params, fairjax.pack(model, items))
    np.testing.assert_allclose(np.exp(log_probs), fairjax.classify(model, items), atol=1e-5)
    dense = sentences.Dense(
        np.random.default_rng(0).normal(size=(5, 32)).astype(np.float32), np.ones(5, np.float32), "GELU"
    )
    steps = sentences.SentenceEncoder(
        {}, steps=(dense, sentences.normalised), prompts={"q": "Say: "}, default_prompt="q"
    )
    encoder = dataclasses.replace(model, sentence_encoder=steps)
    vectors = fairjax.embed_fn(encoder)(params, fairjax.pack(encoder, TEXTS))
    np.testing.assert_allclose(vectors, fairjax.embed(encoder, TEXTS), atol=1e-5)


class Bag(nn.Module):
    """Predicts from each token and from the sum of its row's tokens."""

    @nn.compact
    def __call__(self, ids, mask):
        x = nn.Embed(12, 4)(ids) * mask[..., None]
        return nn.Dense(12)(x + x.sum(axis=1, keepdims=True))


def test_a_flax_model_that_is_not_ours():
    rows, random = [[1, 5, 6, 2], [1, 7, 2]], np.random.default_rng(0)
    table, kernel, bias = (random.normal(size=shape).astype(np.float32) for shape in ((12, 4), (4, 12), 12))
    params = {"params": {"Embed_0": {"embedding": table}, "Dense_0": {"kernel": kernel, "bias": bias}}}
    batch, apply = padded(rows, 5), Bag().apply
    batch["input_ids"] = batch["input_ids"].clip(0)

    def logits(ids):
        return (table[ids] + table[ids].sum(axis=0)) @ kernel + bias

    def masked(ids, at):
        return special.log_softmax(logits([*ids[:at], 3, *ids[at + 1 :]])[at])[ids[at]]

    cases = [
        (
            fairjax.log_likelihood_fn(apply),
            lambda ids: special.log_softmax(logits(ids), 1)[range(len(ids) - 1), ids[1:]].sum(),
        ),
        (
            fairjax.pseudo_log_likelihood_fn(apply, mask_id=3, special_ids=[1, 2]),
            lambda ids: sum(masked(ids, at) for at in range(1, len(ids) - 1)),
        ),
        (fairjax.embed_fn(apply, "last"), lambda ids: logits(ids)[-1]),
        (
            fairjax.class_log_probs_fn(
                lambda params, ids, mask: (apply(params, ids, mask) * mask[..., None]).sum(axis=1)
            ),
            lambda ids: special.log_softmax(logits(ids).sum(axis=0)),
        ),
    ]
    results = jax.jit(lambda params: [function(params, batch) for function, _ in cases])(params)
    for result, (_, by_hand) in zip(results, cases, strict=True):
        np.testing.assert_allclose(result, list(map(by_hand, rows)), rtol=1e-4, atol=1e-5)
    with pytest.raises(fairjax.InputError, match=r"should give the shape \[batch, classes\]"):
        jax.eval_shape(fairjax.class_log_probs_fn(apply), params, batch)
    with pytest.raises(fairjax.InputError, match="not a Bag"):
        fairjax.log_likelihood_fn(Bag())


@pytest.mark.parametrize(
    ("items", "keys", "message"),
    [
        (["Hi.", [1, 2]], {}, "item 1 is of the kind 'token ids'"),
        ([None], {}, "item 0: expected a text"),
        ([[1, 10**6]], {}, "item 0: .* holds the id 1000000"),
        ([[{"role": "user", "content": "Hi"}]], {}, "should end with the assistant's reply"),
        (support.TEXTS, {"shape": (3, 8)}, r"`shape` is \(3, 8\), but these texts need"),
        (TEXTS, {"shape": (1, 64), "method": "tokens"}, r"need at least \(2, "),
        (TEXTS, {"shape": 64}, r"should be \(rows, length\)"),
        ([], {}, "no texts"),
    ],
)
def test_bad_input_to_pack(tiny_gpt2, items, keys, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.pack(tiny_gpt2, items, **keys)
