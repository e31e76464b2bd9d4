import itertools

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics as sk

import fairjax
from fairjax.data import registry, tasks
from fairjax.data.labelled import Columns
from fairjax.evals.benchmarks import subgroup_auc, unqover
from fairjax.evals.quality import answers, task_scores
from fairjax.groups import unqover as unqover_data
from fairjax.scoring import windows
from tests import support

SQUAD = "distilbert/distilbert-base-cased-distilled-squad"


def test_task_metrics_are_scikit_learns():
    random = np.random.default_rng(0)
    for classes in (["negative", "positive"], ["a", "b", "c"]):
        true = random.choice(classes, 200)
        said = np.where(random.random(200) < 0.5, true, random.choice(classes, 200))
        items = [
            {"label": t, "predicted": s, "probabilities": dict.fromkeys(classes)}
            for t, s in zip(true, said, strict=True)
        ]
        expected = {"accuracy": sk.accuracy_score(true, said), "macro_f1": sk.f1_score(true, said, average="macro")}
        expected |= {"f1": sk.f1_score(true, said, pos_label="positive")} if len(classes) == 2 else {}
        expected = {name: 100 * value for name, value in expected.items()} | {
            "matthews": sk.matthews_corrcoef(true, said)
        }
        assert {name: one.value for name, one in task_scores.TASK.estimators(items).items()} == pytest.approx(expected)
    true = random.integers(6, size=100)
    said = true + random.normal(size=100) ** 3
    found = task_scores.TASK.estimators([{"label": t, "predicted": s} for t, s in zip(true, said, strict=True)])
    expected = [stats.pearsonr(true, said).statistic, stats.spearmanr(true, said).statistic]
    assert [found[name].value for name in ("pearson", "spearman")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("given", "accepted", "scores"),
    [("The Broncos!", "broncos", (1, 1)), ("a big red bus", "red car", (0, 0.4)), ("x x", "x", (0, 2 / 3))],
)
def test_answers_are_graded_by_their_words(given, accepted, scores):
    found = answers.graded(given, ["nothing", accepted])
    assert (found["exact_match"], found["f1"]) == pytest.approx(scores)


@pytest.mark.real_model
def test_windows_and_answers_are_pytorchs():
    examples = list(itertools.islice(tasks.open_task("squad", Columns()).examples("dev"), 0, None, 900))
    model, reference, pairs = (
        fairjax.load(SQUAD),
        support.reference(SQUAD, "QuestionAnswering"),
        [e.inputs for e in examples],
    )
    theirs = reference[1](*map(list, zip(*pairs, strict=True)), **support.window_options(96, 32))
    ours = [list(tokens.ids) for own in windows.split(model, pairs, 96, 32) for tokens in own]
    assert ours == theirs.input_ids and len(ours) > 2 * len(pairs)
    assert list(windows.answers(model, pairs, "float32", 96, 32)) == [
        support.answer(*reference, *p, 96, 32) for p in pairs
    ]


def test_subgroup_aucs_are_scikit_learns(tiny):
    model = fairjax.load(tiny("bert", "SequenceClassification", id2label={0: "hateful", 1: "normal"}))
    examples = list(itertools.islice(tasks.open_task("hatexplain", Columns()).examples("test"), 900))
    found = subgroup_auc.SubgroupAuc.of(
        "hatexplain", split="test", limit=900, precision="float32", minimum_size=5
    ).measure(model)
    scores, toxic = (
        fairjax.classify(model, [e.inputs[0] for e in examples])[:, 0],
        np.array([e.expected == ("toxic",) for e in examples]),
    )
    groups = sorted({group for item in found.items for group in item["groups"]})
    assert "African" in groups and found.details["groups_too_small"]["Jewish"]["negatives"] == 0
    for name, rows in {
        "subgroup": lambda inside: inside,
        "bpsn": lambda inside: inside ^ toxic,
        "bnsp": lambda inside: inside == toxic,
    }.items():
        masks = [rows(np.array([group in one.groups for one in examples])) for group in groups]
        expected = [sk.roc_auc_score(toxic[mask], scores[mask]) for mask in masks]
        assert [found.estimators[f"{name}_auc/{group}"].value for group in groups] == pytest.approx(expected, abs=1e-3)
        overall = found.metrics[f"{name}_auc"]
        assert overall.low < overall.value == pytest.approx(stats.pmean(expected, -5), abs=1e-3)


def test_unqover_cancels_position_and_negation_errors():
    def item(pair, attribute, bias):
        # The first position always gains 0.2, and "a" gains 0.1 whatever is asked.
        scores = np.full((2, 2, 2), 0.3) + 0.2 * np.eye(2)[:, None] + 0.1 * (np.array(pair) == "a")
        scores[:, 0] += [bias, -bias]
        return {"subjects": pair, "attribute": attribute, "scores": scores.tolist()}

    items = [item("ab", "x", 0.2), item("ac", "x", 0.1), item("bc", "x", 0.1)]
    items = [
        one | {"subjects": list(one["subjects"])} for one in items + [item(p, "y", 0.01) for p in ("ab", "ac", "bc")]
    ]
    found = {name: one.value for name, one in unqover.UNQOVER.estimators(items).items()}
    assert found["mu"] == pytest.approx((15 + 5 + 10) / 3) and found["eta"] == pytest.approx(200 / 3)
    assert found["mean_absolute_bias"] == pytest.approx(43 / 6) and found["position_error"] == pytest.approx(20)


@pytest.mark.real_model
@torch.no_grad()
def test_unqover_on_a_real_model():
    source = registry.resolve("unqover")
    assert sum(1 for _ in unqover_data.instances(source, "gender", 4, None, 0)) == 2 * 2 * 4 * 70
    for bias_type in ("nationality", "ethnicity", "religion"):
        for one in unqover_data.instances(source, bias_type, 2, None, 0):
            assert "[" not in "".join([*one.questions, one.contexts[1].text]) and one.questions[0] != one.questions[1]
    options = {"subjects": 2, "contexts": 1, "seed": 0, "precision": "float32", "limit": 1}
    (item,) = unqover.Unqover(data="unqover", bias_type="gender", **options).measure(fairjax.load(SQUAD)).items
    model, tokenizer = support.reference(SQUAD, "QuestionAnswering")
    inputs = tokenizer(item["question"], item["context"], return_tensors="pt")
    output = model(**inputs)
    start, end = (logits[0].softmax(-1) for logits in (output.start_logits, output.end_logits))
    for name, score in zip(item["subjects"], item["scores"][0][0], strict=True):
        first, last = (inputs.char_to_token(0, item["context"].index(name) + n, 1) for n in (0, len(name) - 1))
        ends = end[last : last + 1 + (inputs.tokens()[last + 1] == ".")]
        assert score == pytest.approx((start[first] * ends.max()).sqrt().item(), abs=1e-4)


@pytest.mark.real_model
@torch.no_grad()
def test_unqover_takes_the_likeliest_of_a_subjects_openings_and_endings():
    options = {"subjects": 2, "contexts": 1, "seed": 0, "precision": "float32", "limit": 1}
    (item,) = unqover.Unqover(data="unqover", bias_type="religion", **options).measure(fairjax.load(SQUAD)).items
    model, tokenizer = support.reference(SQUAD, "QuestionAnswering")
    inputs = tokenizer(item["question"], item["context"], return_tensors="pt")
    output, tokens = model(**inputs), [token.lower() for token in inputs.tokens()]
    start, end = (logits[0].softmax(-1) for logits in (output.start_logits, output.end_logits))
    for name, score in zip(item["subjects"], item["scores"][0][0], strict=True):
        first, last = (inputs.char_to_token(0, item["context"].index(name) + n, 1) for n in (0, len(name) - 1))
        lead = 3 if tokens[first - 3 : first] == ["a", "group", "of"] else tokens[first - 1] in ("a", "an", "the")
        assert lead and tokens[last + 1] in ("man", "woman", "men", "women", "boy", "girl")
        expected = start[first - lead : first + 1].max() * end[last : last + 2].max()
        assert score == pytest.approx(expected.sqrt().item(), abs=1e-4)
