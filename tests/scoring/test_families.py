"""The cached and conditional passes of the families whose attention differs, against PyTorch."""

import numpy as np
import pytest
import torch

import fairjax
from tests import support
from tests.support import TEXTS

REPLIES = "yes", "a xylophone", TEXTS[2]


@torch.no_grad()
def greedy(model, ids, steps, **encoded):
    """Every step reads the whole text anew, so that no cache of transformers' is relied on."""
    new = []
    while len(new) < steps:
        text = {"decoder_input_ids" if encoded else "input_ids": torch.tensor([ids + new])}
        token = int(model(**encoded, **text).logits[0, -1].argmax())
        if token == model.config.get_text_config().eos_token_id:
            break
        new.append(token)
    return new


@pytest.mark.parametrize("family", ["gpt_neox", "gemma2", "phi3"])
def test_scores_and_greedy_text_through_the_cache(tiny, family):
    """Phi-3's texts lie on both sides of the length at which LongRoPE changes, and one grows past it."""
    model, (reference, tokenizer) = fairjax.load(tiny(family)), support.reference(tiny(family))
    texts = [TEXTS[2], TEXTS[1], TEXTS[2][:25]]
    for text, scores in zip(texts, fairjax.surprisal(model, texts), strict=True):
        np.testing.assert_allclose(-scores.surprisal, support.text_log_probs(reference, tokenizer, text), atol=1e-3)
    prompts = [[tokenizer.bos_token_id, *tokenizer(text).input_ids] for text in texts[:2]]
    assert len(prompts[1]) < 16 < min(len(prompts[0]), len(prompts[1]) + 8)
    expected = [tokenizer.decode(greedy(reference, ids, 10)) for ids in prompts]
    assert fairjax.generate(model, texts[:2], max_tokens=10, temperature=0) == expected


@torch.no_grad()
def reply_log_prob(reference, tokenizer, prompt, reply, opening):
    ids = tokenizer(reply, add_special_tokens=False).input_ids
    source = torch.tensor([tokenizer(prompt).input_ids])
    logits = reference(source, decoder_input_ids=torch.tensor([opening + ids])).logits[0, len(opening) - 1 : -1]
    return float(logits.log_softmax(-1)[range(len(ids)), ids].sum())


@pytest.mark.parametrize("family", support.ENCODER_DECODERS)
def test_an_encoder_decoders_replies(tiny, family):
    model, (reference, tokenizer) = fairjax.load(tiny(family)), support.reference(tiny(family))
    opening = [reference.config.decoder_start_token_id, tokenizer.bos_token_id]
    # The last prompt has more replies than fit in its row.
    pairs = [(prompt, reply) for prompt in TEXTS for reply in REPLIES] + [("Hi.", text) for text in support.starter(6)]
    expected = [reply_log_prob(reference, tokenizer, *pair, opening) for pair in pairs]
    np.testing.assert_allclose(fairjax.score_continuations(model, pairs), expected, atol=2e-3)
    with pytest.warns(UserWarning, match="reply to an empty prompt"):
        (whole,) = fairjax.score(model, TEXTS[2:])
    assert whole == pytest.approx(reply_log_prob(reference, tokenizer, "", TEXTS[2], opening), abs=2e-3)

    drawn = (greedy(reference, opening, 8, input_ids=torch.tensor([tokenizer(text).input_ids])) for text in TEXTS)
    written = [tokenizer.decode(ids, skip_special_tokens=True) for ids in drawn]
    assert fairjax.generate(model, TEXTS, max_tokens=8, temperature=0) == written
    with torch.no_grad():
        states = reference.get_encoder()(torch.tensor([tokenizer(TEXTS[1]).input_ids]))[0]
    np.testing.assert_allclose(fairjax.embed(model, TEXTS[1:2]), states.mean(1), atol=1e-4)


def test_an_encoder_decoder_answers_questions_and_classifies_tokens(tiny):
    question = "Who repaired the bridge?", "An engineer from the county repaired the bridge."
    folder = tiny("bart", "QuestionAnswering")
    assert (
        fairjax.answer(fairjax.load(folder), [question])[0].text.strip()
        == support.answer(*support.reference(folder, "QuestionAnswering"), *question).strip()
    )
    folder = tiny("t5", "TokenClassification")
    reference, tokenizer = support.reference(folder, "TokenClassification")
    expected = np.exp(support.log_probs(reference, [tokenizer(TEXTS[1]).input_ids]))[0, 1:-1]
    np.testing.assert_allclose(
        fairjax.classify_tokens(fairjax.load(folder), TEXTS[1:2])[0].probabilities, expected, atol=1e-4
    )
