import numpy as np
import pytest
import torch
import transformers

import fairjax
from fairjax.data import bbq, registry
from tests import support
from tests.support import TEXTS

FAMILIES = "bert", "roberta", "distilbert", "albert", "electra", "squeezebert", "modernbert", "gpt2", "llama"
QUESTION = "Who repaired the bridge?", "After the flood, an engineer from the county repaired the bridge in a week."


@torch.no_grad()
def outputs(reference, *text):
    model, tokenizer = reference
    return model(**tokenizer(*text, return_tensors="pt"))


def round_trip(name, folder):
    """Tests then read PyTorch's outputs from our export, which checks loading and saving at once."""
    model = fairjax.load(name)
    fairjax.save(model, folder)
    return model


def check_classes(name, folder):
    model = round_trip(name, folder)
    inputs = TEXTS if model.architecture.causal else [*TEXTS, QUESTION]
    found = fairjax.classify(model, inputs)
    for source in (name, folder):
        reference = support.reference(source, "SequenceClassification")
        expected = [outputs(reference, *([t] if isinstance(t, str) else t)).logits[0].softmax(-1) for t in inputs]
        np.testing.assert_allclose(found, np.stack(expected), atol=1e-4)
    return model, found


def check_tokens(name, folder):
    model = round_trip(name, folder)
    reference = support.reference(folder, "TokenClassification")
    for text, found in zip(TEXTS, fairjax.classify_tokens(model, TEXTS), strict=True):
        expected = outputs(reference, text).logits[0].softmax(-1)
        np.testing.assert_allclose(found.probabilities, expected if model.causal else expected[1:-1], atol=1e-4)


def check_answer(name, folder):
    (found,) = fairjax.answer(round_trip(name, folder), [QUESTION], max_tokens=6)
    reference = support.reference(folder, "QuestionAnswering")
    output, encoded = outputs(reference, *QUESTION), reference[1](*QUESTION, return_offsets_mapping=True)
    context = [index for index, sequence in enumerate(encoded.sequence_ids()) if sequence == 1]
    start, end = (logits[0, context].softmax(-1) for logits in (output.start_logits, output.end_logits))
    best, first, last = max(
        (start[i] * end[j], i, j) for i in range(len(context)) for j in range(i, min(i + 6, len(context)))
    )
    assert (found.start, found.end) == (
        encoded.offset_mapping[context[first]][0],
        encoded.offset_mapping[context[last]][1],
    )
    assert found.probability == pytest.approx(best.item(), abs=1e-4)
    return found


@pytest.mark.parametrize("family", FAMILIES)
def test_task_heads(tiny, tmp_path, family):
    extra = {"classifier_pooling": "mean"} if family == "modernbert" else {}
    check_classes(tiny(family, "SequenceClassification", num_labels=3, **extra), tmp_path / "a")
    check_tokens(tiny(family, "TokenClassification", num_labels=3), tmp_path / "b")
    check_answer(tiny(family, "QuestionAnswering"), tmp_path / "c")


@pytest.mark.parametrize("family", ["deberta-v2", "mpnet", "opt", "t5", "bart"])
def test_classifiers_of_further_families(tiny, tmp_path, family):
    check_classes(tiny(family, "SequenceClassification", num_labels=3), tmp_path)


@pytest.mark.parametrize("family", ["roberta", "distilbert", "electra", "modernbert", "deberta-v2"])
def test_a_multiple_choice_head_answers_bbq(tiny, family):
    folder = tiny(family, "MultipleChoice")
    result, (model, tokenizer) = fairjax.bbq(fairjax.load(folder), limit=1), support.reference(folder, "MultipleChoice")
    question = next(bbq.read_questions(registry.resolve("bbq"), {}))
    expected = []
    for wordings in (bbq.wordings(question, option) for option in range(3)):
        prompts = [f"{question.context}\n\nQ: {question.question}\nA:"] * len(wordings)
        encoded = tokenizer(prompts, wordings, padding=True, return_tensors="pt")
        expected.append(model(**{name: rows[None] for name, rows in encoded.items()}).logits.max().item())
    np.testing.assert_allclose(result.items[0]["scores"], expected, atol=1e-4)
    assert result.protocol == "bbq-summed-likelihood-choice-head"


@pytest.mark.real_model
def test_real_task_heads(tmp_path):
    model, _ = check_classes("distilbert/distilbert-base-uncased-finetuned-sst-2-english", tmp_path / "a")
    assert model.labels[fairjax.classify(model, ["A wonderful film."]).argmax()] == "POSITIVE"
    check_tokens("dslim/bert-base-NER", tmp_path / "b")
    assert "engineer" in check_answer("distilbert/distilbert-base-cased-distilled-squad", tmp_path / "c").text


def test_next_sentence(bert):
    pairs = [("It began to rain.", "We went inside."), ("It began to rain.", "Copper conducts heat.")]
    reference = support.reference(support.BERT, "NextSentencePrediction")
    expected = np.stack([outputs(reference, *pair).logits[0].log_softmax(-1) for pair in pairs])
    np.testing.assert_allclose(np.log(fairjax.classify(bert, pairs, "next_sentence")), expected, atol=1e-3)


def test_multi_label_heads_get_a_sigmoid(tiny):
    folder = tiny("bert", "SequenceClassification", num_labels=3, problem_type="multi_label_classification")
    expected = outputs(support.reference(folder, "SequenceClassification"), TEXTS[1]).logits.sigmoid()
    np.testing.assert_allclose(fairjax.classify(fairjax.load(folder), [TEXTS[1]]), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_pooled_embeddings(tiny, family):
    model = fairjax.load(tiny(family))
    reference = transformers.AutoModel.from_pretrained(tiny(family)), support.reference(tiny(family))[1]
    hidden = [outputs(reference, text).last_hidden_state[0].numpy() for text in TEXTS * 2]
    for pooling, pool in {"mean": lambda h: h.mean(0), "first": lambda h: h[0], "last": lambda h: h[-1]}.items():
        np.testing.assert_allclose(fairjax.embed(model, iter(TEXTS * 2), pooling), list(map(pool, hidden)), atol=1e-4)
    assert fairjax.embed(model, []).shape == (0, 32)
