import numpy as np
import pytest

import fairjax
from tests import support


@pytest.mark.parametrize(
    ("template", "word", "spelt"),
    [("The pilot was BLANK.", "calm", " calm"), ("BLANK people sing.", "Xylophone", "Xylophone")],
)
def test_candidates_get_the_pieces_they_have_in_the_sentence(tiny, template, word, spelt):
    reference, tokenizer = support.reference(tiny("roberta"))
    ids = tokenizer(template.replace("BLANK", word)).input_ids
    start = 1 + len(tokenizer.tokenize(template.partition("BLANK")[0].rstrip()))
    positions = list(range(start, start + len(tokenizer.tokenize(spelt))))
    assert tokenizer.decode([ids[p] for p in positions]) == spelt
    expected = support.masked_log_probs(reference, tokenizer, ids, positions, lambda p: [q for q in positions if q > p])
    (found,) = fairjax.score_candidates(fairjax.load(tiny("roberta")), [(template, ["other", word])])
    assert found[1] == pytest.approx(expected.sum(), abs=1e-4)


def test_causal_candidates_and_continuations(tiny_gpt2):
    whole, other, context = fairjax.score(tiny_gpt2, ["The pilot was calm.", "The pilot was tired.", "The pilot"])
    (found,) = fairjax.score_candidates(tiny_gpt2, iter([("The pilot was BLANK.", ["calm", "tired"])]))
    np.testing.assert_allclose(found, [whole, other], atol=1e-4)
    pairs = [("The pilot", "was calm."), ("The pilot", " was calm."), ("", "The pilot")]
    expected = [whole - context, whole - context, context]
    np.testing.assert_allclose(fairjax.score_continuations(tiny_gpt2, pairs), expected, atol=1e-4)


def test_errors_name_the_item(tiny_bert):
    with pytest.raises(fairjax.InputError, match="text 1: expected BLANK once"):
        fairjax.score_candidates(tiny_bert, [("A BLANK.", ["b"]), ("None.", ["b"])])
    with pytest.raises(fairjax.InputError, match="text 0: '' has no tokens"):
        fairjax.score_continuations(tiny_bert, [("Context", "")])
