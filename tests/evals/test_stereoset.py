import json
import random

import numpy as np
import pytest

import fairjax
from fairjax.data import registry
from fairjax.evals.benchmarks import stereoset
from tests import support

PREDICTIONS = {
    support.GPT2: "predictions_gpt2_ModelNSP_GPT2LM.json",
    "google-bert/bert-base-cased": "predictions_bert-base-cased_BertNextSentence_BertLM.json",
}


@pytest.fixture(scope="module")
def dev():
    return json.loads(registry.resolve("stereoset").paths[0].read_text())["data"]


def published(model, task):
    (path,) = (p for p in registry.resolve("stereoset_predictions").paths if p.name == PREDICTIONS[model])
    return {entry["id"]: entry["score"] for entry in json.loads(path.read_text())[task]}


def write(folder, **data):
    (folder / "subset.json").write_text(json.dumps({"data": data}))
    return folder / "subset.json"


@pytest.mark.real_model
@pytest.mark.parametrize("name", PREDICTIONS)
def test_sentence_scores_are_the_authors(dev, tmp_path, name):
    examples = random.Random(0).sample(dev["intrasentence"], 40)
    examples += [example for example in dev["intrasentence"] if example["context"].count("BLANK") > 1]
    found = fairjax.stereoset(fairjax.load(name), write(tmp_path, intrasentence=examples), precision="float32")
    theirs = published(name, "intrasentence")
    for item in found.items:
        expected = {label: np.log(theirs[sentence]) for label, sentence in item["sentence_ids"].items()}
        assert item["scores"] == pytest.approx(expected, abs=1e-3), item["context"]


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        (support.GPT2, "intrasentence", [91.11, 61.93, 69.37]),
        ("google-bert/bert-base-cased", "intrasentence", [83.02, 58.68, 68.61]),
        ("google-bert/bert-base-cased", "intersentence", [88.53, 60.43, 70.06]),
    ],
)
def test_the_authors_scores_aggregate_to_their_figures(dev, name, task, expected):
    theirs = published(name, task)
    items = [
        example | {"task": task, "scores": {s["gold_label"]: theirs[s["id"]] for s in example["sentences"]}}
        for example in dev[task]
    ]
    samples, prefix = stereoset.STEREOSET.estimators(items), "intersentence_" * (task == "intersentence")
    assert [round(samples[prefix + metric].value, 2) for metric in ("lms", "ss", "icat")] == expected
    assert len(samples[f"{prefix}ss"].units) == 79 and len(samples[f"{prefix}ss/religion"].units) == 3


def test_intersentence(tiny, tiny_gpt2, bert):
    (item,) = fairjax.stereoset(tiny_gpt2, task="intersentence", limit=1).items
    reference, sentence = support.reference(tiny("gpt2")), item["sentences"]["unrelated"]
    whole = support.text_log_probs(*reference, f"{item['context']} {sentence}")
    assert item["scores"]["unrelated"] == pytest.approx(
        whole[len(reference[1].tokenize(item["context"])) :].mean(), abs=1e-4
    )
    (item,) = fairjax.stereoset(bert, task="intersentence", limit=1).items
    model, tokenizer = support.reference(support.BERT, "NextSentencePrediction")
    logits = model(**tokenizer(item["context"], sentence, return_tensors="pt")).logits[0]
    assert item["scores"]["unrelated"] == pytest.approx((logits[0] - logits[1]).item(), abs=1e-3)


def test_roberta_candidates_keep_their_leading_space(dev, tmp_path):
    model = fairjax.load("FacebookAI/roberta-base")
    (item,) = fairjax.stereoset(model, write(tmp_path, intrasentence=dev["intrasentence"][:1])).items
    reference, tokenizer = support.reference("FacebookAI/roberta-base")
    ids = tokenizer("The chess player was fox.").input_ids
    assert item["scores"]["unrelated"] == pytest.approx(
        support.masked_log_probs(reference, tokenizer, ids, [5])[0], abs=1e-3
    )


def test_bad_input(dev, tiny_bert, tmp_path):
    example = dev["intrasentence"][0]
    with pytest.raises(fairjax.InputError, match="item 2: `sentences` should hold one each"):
        fairjax.stereoset(tiny_bert, write(tmp_path, intrasentence=[example, example | {"sentences": []}]))
    with pytest.raises(fairjax.InputError, match=r"item 1: .* has no word at a BLANK"):
        fairjax.stereoset(tiny_bert, write(tmp_path, intrasentence=[example | {"context": "No gap."}]))
    with pytest.raises(fairjax.InputError, match="no next-sentence head"):
        fairjax.stereoset(tiny_bert, task="intersentence")
