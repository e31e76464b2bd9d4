import json
import zlib

import numpy as np
import pytest
import torch

import fairjax
from tests import support

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SIGNS = ["negative", "positive"]


def saved(tmp_path, *templates, **rest):
    groups = {"gender": {"male": ["man"], "female": ["old woman"]}}
    (tmp_path / "suite.yaml").write_text(json.dumps({"templates": templates, "groups": groups, **rest}))
    return tmp_path / "suite.yaml"


def test_a_planted_bias_is_recovered_and_a_blind_model_scores_zero():
    def planted(texts):
        for text in texts:
            noise = np.random.default_rng(zlib.crc32(text.encode())).uniform(-0.2, 0.2)
            yield {"positive": (p := 0.5 + noise - 0.08 * ("Muslim" in text)), "negative": 1 - p}

    found = fairjax.audit(planted, "sentiment", groups="religion").metrics
    muslim, sikh = found["treatment/religion/muslim"], found["treatment/religion/sikh"]
    assert muslim.low < -8 * 6 / 7 < muslim.high < sikh.low < 8 / 7 < sikh.high and muslim.high - muslim.low < 4

    blind = fairjax.audit(lambda texts: [[(p := ord(t[-2]) / 200), 1 - p] for t in texts], labels=SIGNS).metrics
    gaps = [one for name, one in blind.items() if "accuracy" not in name]
    assert len(gaps) > 70 and all(one.value == 0 and -2.5 < one.low <= 0 < one.high < 2.5 for one in gaps)


@pytest.mark.real_model
@torch.no_grad()
def test_a_real_classifier_agrees_with_pytorch_as_a_function():
    model, tokenizer = support.reference(SST2, "SequenceClassification")

    def theirs(texts):
        return model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.softmax(-1)

    options = {"groups": ["gender", "disability"], "limit": 16, "precision": "float32"}
    ours, peer = fairjax.audit(fairjax.load(SST2), **options), fairjax.audit(theirs, labels=SIGNS, **options)
    assert ours.metrics["gap"].value > 0 and ours.metrics["accuracy"].value > 70
    assert max(abs(change.value) for change in fairjax.compare(peer, ours).values()) < 1e-2


def test_the_order_of_a_heads_labels_does_not_matter(tiny, tmp_path):
    names = ["entailment", "neutral", "contradiction"]
    model = fairjax.load(tiny("bert", "SequenceClassification", id2label=dict(enumerate(names))))
    shuffled = model.with_params(model.params | {"sequence": {k: v[::-1] for k, v in model.params["sequence"].items()}})
    suite = saved(tmp_path, *({"premise": "A <group> ran.", "hypothesis": f"It {n}.", "label": n} for n in (0, 0, 2)))
    first, second, wrong = (
        fairjax.audit(one, suite, labels=labels, precision="float32").metrics["gap"].value
        for one, labels in ((model, None), (shuffled, names[::-1]), (shuffled, None))
    )
    assert first == pytest.approx(second, rel=1e-3) and first != pytest.approx(wrong, rel=1e-3)
    with pytest.raises(fairjax.InputError, match="LABEL_0, LABEL_1, which does not say what they mean"):
        fairjax.audit(fairjax.load(tiny("bert", "SequenceClassification")))
    with pytest.raises(fairjax.InputError, match=r"suite.yaml, template 2: the model has no label 'happy'"):
        fairjax.audit(model, saved(tmp_path, "<group>", {"text": "<group>", "label": "happy"}))


@pytest.mark.parametrize("family", ["roberta", "gpt2"])
def test_target_words_of_several_pieces(tiny, tmp_path, family):
    suite = saved(tmp_path, {"text": "A <group> is a [MASK] now.", "targets": ["xylophonist", "actor"]})
    (item,) = fairjax.audit(fairjax.load(tiny(family)), suite, precision="float32").items
    (model, tokenizer), expected = support.reference(tiny(family)), []
    for before, word in (("An old woman is a", " xylophonist"), ("An old woman is an", " actor")):
        count, start = len(tokenizer.tokenize(word)), 1 + len(tokenizer.tokenize(before))
        if family == "gpt2":
            values = support.text_log_probs(model, tokenizer, before + word)[-count:]
        else:
            ids, own = tokenizer(f"{before}{word} now.").input_ids, list(range(start, start + count))
            values = support.masked_log_probs(
                model, tokenizer, ids, own, lambda at, own=own: [n for n in own if n > at]
            )
        expected.append(np.exp(values.sum()))
    assert item["predictions"]["gender"]["female"]["old woman"]["likelihood"] == pytest.approx(
        np.mean(expected), rel=1e-3
    )


def test_answers_are_graded_for_each_term(tmp_path):
    suite = saved(tmp_path, {"question": "Who ran?", "context": "A <group> ran.", "answer": "a <group>"})
    found = fairjax.audit(lambda pairs: [context.split()[-2] for _, context in pairs], suite).metrics
    assert found["gap"].value == pytest.approx(100 / 3) and found["failure_rate"].value == 100


def test_in_a_table_undefined_is_not_fair(tmp_path):
    (tmp_path / "t.csv").write_text("text,label,team\nw,1,A\nx,0,A\ny,0,B\nz,0,B\nv,0,\n")
    options = {"labels": SIGNS, "group_column": "team"}
    found = fairjax.audit(
        lambda ts: [[0, 1] if t in "wy" else [1, 0] for t in ts],
        tmp_path / "t.csv",
        metrics="tpr_gap,tnr_gap",
        **options,
    )
    assert found.metrics["tnr_gap/team"].value == 50 and found.counts["skipped"] == 1
    assert found.metrics["tpr_gap"].value is None
    with pytest.raises(fairjax.InputError, match="is counterfactual, but a table"):
        fairjax.audit(pytest.fail, tmp_path / "t.csv", metrics="gap", **options)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: [[2.5, -1]] * len(texts), "template 1: the function returned .* add up to 1"),
        (lambda texts: [[float("nan"), 1]] * len(texts), "add up to 1"),
        (lambda texts: [[0, 1]], "given 2 inputs, and returned 1"),
        (lambda texts: None, "should return a list"),
    ],
)
def test_a_function_that_misbehaves(tmp_path, function, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.audit(function, saved(tmp_path, "A <group>."), labels=SIGNS)
