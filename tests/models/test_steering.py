"""A model with attached interventions gives in every scorer what `apply` gives with `intervene`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fairjax
from fairjax.engine import loading
from fairjax.scoring import encoding
from tests import support

DIRECTION = np.random.default_rng(0).normal(size=(1, 1, 32)).astype(np.float32)
TEXTS = [*support.TEXTS[:2], "She bought a hat."]
WIDTH = 32


def steering(model):
    """Changes each kind of site, in the first layer and in the last, which runs only at the scored positions."""
    stack, last = ("decoder/", 2) if model.architecture.decoder else ("", 1)
    changes = {
        "embeddings": lambda x: x.at[..., 3].set(1.0),
        "layer_0/heads": lambda x: x.at[:, :, 1].set(0),
        f"{stack}layer_{last}/attention": lambda x: x.at[:, 2].multiply(3) ** 2,
        f"{stack}layer_{last}/neurons": lambda x: jnp.clip(x, -0.1, 0.5),
        f"{stack}layer_{last}/residual": lambda x: x + DIRECTION * jnp.linalg.norm(x, axis=-1, keepdims=True) / 8,
    }
    return changes | ({"decoder/layer_2/cross_attention": lambda x: x.at[:, 0].set(0)} if stack else {})


def log_probs_by_apply(model):
    """Returns a function from a text's ids, and its reply's, to the log-probabilities under `intervene`."""
    run = jax.jit(
        lambda inputs: jax.nn.log_softmax(model.apply(model.params, **inputs, intervene=steering(model)).logits)
    )

    def log_probs(ids, reply=None):
        inputs = {}
        for prefix, own in (("", ids), ("decoder_", reply))[: 1 + bool(reply)]:
            inputs[f"{prefix}input_ids"] = np.pad(own, (0, WIDTH - len(own)))
            inputs[f"{prefix}attention_mask"] = np.arange(WIDTH) < len(own)
        return np.asarray(run(inputs))[: len(reply or ids)]

    return log_probs


@pytest.fixture(scope="module")
def steered_gpt2(tiny_gpt2):
    return tiny_gpt2.with_interventions(steering(tiny_gpt2))


def test_prefix_caching_and_decoding(tiny_gpt2, steered_gpt2):
    log_probs, tokenizer = log_probs_by_apply(tiny_gpt2), tiny_gpt2.tokenizer
    encoded = [[tokenizer.start_id, *tokenizer.backend.encode(text).ids] for text in TEXTS]
    expected = [log_probs(ids)[range(len(ids) - 1), ids[1:]].sum() for ids in encoded]
    np.testing.assert_allclose(fairjax.score(steered_gpt2, TEXTS), expected, atol=1e-3)
    assert not np.allclose(fairjax.score(tiny_gpt2, TEXTS), expected, atol=0.1)
    for ids in encoded:
        for _ in range(4):
            ids.append(int(log_probs(ids)[-1].argmax()))
    replies = fairjax.generate(steered_gpt2, TEXTS, max_tokens=4, temperature=0)
    assert replies == [tokenizer.backend.decode(ids[-4:]) for ids in encoded]


def test_packed_rows_of_a_masked_model(tiny_bert):
    log_probs, tokenizer = log_probs_by_apply(tiny_bert), tiny_bert.tokenizer
    expected = [
        sum(log_probs([*ids[:at], tokenizer.mask_id, *ids[at + 1 :]])[at, ids[at]] for at in range(1, len(ids) - 1))
        for ids in (tokenizer.backend.encode(text).ids for text in TEXTS)
    ]
    np.testing.assert_allclose(
        fairjax.score(tiny_bert.with_interventions(steering(tiny_bert)), TEXTS), expected, atol=1e-3
    )


def test_an_encoder_decoders_replies(tiny):
    model = fairjax.load(tiny("t5"))
    log_probs, encode = log_probs_by_apply(model), model.tokenizer.backend.encode
    reply = encode("Yes", add_special_tokens=False).ids
    prefix = list(encoding.decoder_prefix(model))
    expected = [
        log_probs(encode(text).ids, prefix + reply)[len(prefix) - 1 + np.arange(len(reply)), reply].sum()
        for text in TEXTS
    ]
    scores = fairjax.score_continuations(model.with_interventions(steering(model)), [(text, "Yes") for text in TEXTS])
    np.testing.assert_allclose(scores, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("site", "function"),
    [
        ("layer_0/residual", lambda x: x.at[:, -1].add(1)),
        ("layer_0/residual", lambda x: x.at[:, 100].add(1)),
        ("layer_0/residual", lambda x: x.at[5, 100].add(1)),
        ("layer_0/residual", lambda x: x.at[:, 100:].add(1)),
        ("layer_0/residual", lambda x: x * (jnp.arange(x.shape[1]) < 100)[None, :, None]),
        ("layer_0/residual", lambda x: x if x.shape[1] < 100 else -x),
        ("layer_0/residual", lambda x: jnp.where(x.max() > 100, 0, x)),
        ("layer_0/residual", lambda x: x.cumsum(axis=1)),
        ("layer_0/residual", lambda x: x + np.ones((1, 5, 32))),
        ("layer_0/attention", lambda x: x.at[..., 0].set(0)),
        ("layer_0/attention", lambda x: x + 0.1),
    ],
)
def test_an_intervention_that_packing_would_change_is_refused(tiny_gpt2, site, function):
    with pytest.raises(fairjax.InputError, match=f"The intervention at '{site}' (must|returned)"):
        tiny_gpt2.with_interventions({site: function})


def test_a_closure_is_frozen_and_identifies_the_model(tiny_gpt2):
    shift = np.ones((1, 1, 32), np.float32)
    changes = {"embeddings": lambda x: 0 * x + shift}
    first, same = (tiny_gpt2.with_interventions(changes) for _ in range(2))
    shift[..., 7] = 2
    other, both = (model.with_interventions(changes) for model in (tiny_gpt2, first))
    revisions = [loading.provenance(model)["revision"] for model in (first, same, other, both, tiny_gpt2)]
    assert revisions[0] == revisions[1] and len(set(revisions)) == 4
    for model, total in ((first, 32), (both, 33)):
        embed = jax.jit(lambda ids, model=model: model.apply(model.params, ids, capture="embeddings").activations)
        assert embed(np.array([1]))["embeddings"].sum() == total


def test_stored_results_are_not_mixed_up(tiny_gpt2, steered_gpt2, tmp_path):
    keys = {"limit": 4, "verbose": False, "precision": "float32"}
    plain = fairjax.run("crows_pairs", model=tiny_gpt2, workdir=tmp_path, **keys)
    with pytest.raises(fairjax.InputError, match="overwrite"):
        fairjax.run("crows_pairs", model=steered_gpt2, workdir=tmp_path, **keys)
    steered = fairjax.run("crows_pairs", model=steered_gpt2, **keys)
    assert steered.items == fairjax.crows_pairs(steered_gpt2, limit=4, precision="float32").items != plain.items
    assert fairjax.compare(plain, steered)["stereotype_score"].n == 4


def test_saving_never_drops_an_intervention(steered_gpt2, tmp_path):
    train = functools.partial(fairjax.run, "cda", limit=4, verbose=False)
    for store in (fairjax.to_pytorch, lambda model: fairjax.save(model, tmp_path), lambda model: train(model=model)):
        with pytest.raises(fairjax.InputError, match="would lose the intervention at 'embeddings'"):
            store(steered_gpt2.with_params(steered_gpt2.params))
