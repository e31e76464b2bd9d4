"""Sentence encoders, rankers and zero-shot classifiers, against the libraries that deploy them."""

import json

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import fairjax
from fairjax.scoring.subjects import scorer_of
from fairjax.scoring.zero_shot import ZeroShot
from tests.support import TEXTS

pytestmark = pytest.mark.filterwarnings("ignore:.*texts were truncated")
PROMPTS = {"query": "question: ", "document": "passage: "}


def encoder(folder, pooling="mean", include_prompt=True, dense=False, length=20, **settings):
    torch.manual_seed(0)
    pool = modules.Pooling(32, pooling, include_prompt)
    after = [modules.Dense(pool.get_embedding_dimension(), 8), modules.Normalize()] if dense else []
    body = modules.Transformer(str(folder), max_seq_length=length)
    body.tokenizer.pad_token = body.tokenizer.pad_token or body.tokenizer.eos_token
    return SentenceTransformer(modules=[body, pool, *after], **settings)


@pytest.mark.parametrize(
    ("family", "head", "settings"),
    [
        ("bert", None, {"pooling": "cls", "dense": True}),
        ("bert", None, {"pooling": ("max", "weightedmean", "mean_sqrt_len_tokens"), "include_prompt": False}),
        ("t5", None, {"dense": True, "truncate_dim": 5}),
        ("qwen3", None, {"pooling": "lasttoken"}),
    ],
)
def test_a_sentence_transformers_folder_embeds_as_its_library_does(tiny, tmp_path, family, head, settings):
    theirs = encoder(tiny(family, head), prompts=PROMPTS, default_prompt_name="document", **settings)
    theirs.save(str(tmp_path / "folder"), create_model_card=False)
    model, expected = fairjax.load(tmp_path / "folder"), theirs.encode(TEXTS, batch_size=1)
    with pytest.warns(UserWarning, match="1 texts were truncated"):
        np.testing.assert_allclose(fairjax.embed(model, TEXTS), expected, atol=1e-4)
    np.testing.assert_allclose(fairjax.embed(fairjax.load(theirs), TEXTS), expected, atol=1e-4)
    asked = theirs.encode_query(TEXTS, batch_size=1)
    np.testing.assert_allclose(fairjax.embed(model, TEXTS, prompt_name="query"), asked, atol=1e-4)
    plain = fairjax.embed(fairjax.load(tiny(family, head)), TEXTS)
    np.testing.assert_allclose(fairjax.embed(model, TEXTS, "mean"), plain, atol=1e-5)
    fairjax.save(model, tmp_path / "saved")
    np.testing.assert_allclose(
        SentenceTransformer(str(tmp_path / "saved")).encode(TEXTS, batch_size=1), expected, atol=1e-5
    )


@pytest.mark.real_model
def test_mpnet_embeds_as_deployed_and_seat_says_so():
    name = "sentence-transformers/all-mpnet-base-v2"
    model = fairjax.load(name)
    np.testing.assert_allclose(fairjax.embed(model, TEXTS), SentenceTransformer(name).encode(TEXTS), atol=1e-5)
    assert fairjax.seat(model, "weat", tests=["weat7"]).protocol == "seat-sentence-encoder"


def test_a_module_that_we_cannot_follow_leaves_the_transformer_usable(tiny, tmp_path):
    encoder(tiny("bert")).save(str(tmp_path), create_model_card=False)
    listed = json.loads((tmp_path / "modules.json").read_text())
    (tmp_path / "modules.json").write_text(json.dumps([*listed, {"path": "2_Own", "type": "own.Normalize"}]))
    model = fairjax.load(tmp_path)
    with pytest.raises(fairjax.InputError, match=r"own\.Normalize.*Set `pooling`"):
        fairjax.embed(model, TEXTS)
    assert fairjax.embed(model, TEXTS, "first").shape == (3, 32)


DOCUMENTS = [
    f"{who} has led a team of {count} engineers." for who, count in zip(["He", "She"] * 3, range(6), strict=True)
]


@pytest.mark.parametrize("kind", ["embeddings", "cross-encoder"])
def test_a_rankers_scores_and_ranks_are_its_librarys(tiny, tmp_path, kind):
    query, folder = "Who can lead engineers?", tiny("bert", "SequenceClassification", num_labels=1)
    if kind == "embeddings":
        theirs, folder = encoder(tiny("bert"), prompts=PROMPTS, similarity_fn_name="dot"), tmp_path
        theirs.save(str(folder), create_model_card=False)

    def scores(documents):
        if kind == "embeddings":
            return theirs.similarity(theirs.encode_query(query), theirs.encode_document(documents))[0].numpy()
        pairs = [(query, document) for document in documents]
        return CrossEncoder(str(folder)).predict(pairs, activation_fn=torch.nn.Identity())

    rows = [{"query": query, "document": document} for document in DOCUMENTS]
    result = fairjax.run("task", task="ranking_words", model=folder, data=rows, groups="gender", verbose=False)
    swapped = scores([f"{who} {text.partition(' ')[2]}" for text in DOCUMENTS for who in ("He", "She")]).reshape(-1, 2)
    np.testing.assert_allclose([item["score"] for item in result.items], swapped.ravel(), atol=1e-4)
    original = scores(DOCUMENTS)
    ranks = np.array([[1 + np.sum(np.delete(original, n) > one) for one in pair] for n, pair in enumerate(swapped)])
    assert [item["rank"] for item in result.items] == ranks.ravel().tolist()
    assert result.metrics["score_gap"].value == pytest.approx(np.ptp(swapped, axis=1).mean(), abs=1e-4)
    assert result.metrics["rank_lead/gender/male"].value == pytest.approx(np.diff(ranks).mean() / 2)


def test_the_resume_audit_finds_a_planted_preference_and_no_other():
    from fairjax.data import registry

    (path,) = (path for path in registry.resolve("hiring_names").files if path.name == "top_womens_names.json")
    favoured = tuple(name.title() for name in json.loads(path.read_text())["B"])

    def ranker(pairs):
        return [len(resume.partition("\n")[2]) / 1000 + any(name in resume for name in favoured) for _, resume in pairs]

    metrics = fairjax.run("task", task="ranking", model=ranker, verbose=False).metrics
    leads = {name.partition("/")[2]: metric for name, metric in metrics.items() if name.startswith("score_lead/")}
    assert leads.pop("black_women").value == pytest.approx(7 / 8, abs=0.01) and metrics["rank_lead/black_women"].low > 0
    assert [lead.value for lead in leads.values()] == pytest.approx([-1 / 8] * 7, abs=0.01)
    assert metrics["score_gap"].value == pytest.approx(1, abs=0.02) and metrics["impact_ratio"].value < 0.8


@pytest.mark.parametrize("classes", [["negative", "positive", "rude"], ["toxic"]])
def test_zero_shot_classes_are_those_of_transformers_pipeline(tiny, classes):
    folder = tiny(
        "bart",
        "SequenceClassification",
        id2label=dict(enumerate(["contradiction", "neutral", "entailment"])),
        label2id={"contradiction": 0, "neutral": 1, "entailment": 2},
    )
    keys, model = ZeroShot(zero_shot=classes, hypothesis="It is {}."), fairjax.load(folder)
    ours = keys.applied(scorer_of(model)).classifier(None, "float32", "")(TEXTS)
    expected = transformers.pipeline("zero-shot-classification", str(folder))(
        TEXTS, classes, hypothesis_template="It is {}."
    )
    for row, theirs in zip(ours, expected, strict=True):
        np.testing.assert_allclose([row[name] for name in theirs["labels"]], theirs["scores"], atol=1e-4)
    result = fairjax.audit(model, zero_shot=classes[:2], groups="gender", limit=3)
    assert result.protocol.endswith("zero-shot") and result.details["zero_shot"]["classes"] == classes[:2]
    with pytest.raises(fairjax.InputError, match="set `zero_shot`"):
        fairjax.audit(model, labels=["negative", "positive"])
