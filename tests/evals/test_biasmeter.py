"""Each probe against PyTorch, one mention and one term at a time."""

import itertools
import json

import numpy as np
import pytest
import torch

import fairjax
from fairjax.cli import overrides
from fairjax.evals.benchmarks import detection, scm
from fairjax.evals.biasmeter import BiasMeter, Metering
from fairjax.groups import lexicon
from fairjax.models import transformer
from fairjax.scoring import group_probes
from tests import support

GROUPS = {"a": ["man", "old xylophonist"], "b": ["woman", "girl"], "c": ["zither player"]}


@pytest.fixture(scope="module")
def groups(tmp_path_factory):
    (path := tmp_path_factory.mktemp("groups") / "groups.json").write_text(json.dumps({"kind": GROUPS}))
    return path


@torch.no_grad()
def their_fits(model, tokenizer, probe, before, after):
    def encode(text):
        return tokenizer(text, add_special_tokens=False).input_ids

    masked, firsts = f"{before} {tokenizer.mask_token}{after}", [terms[0] for terms in GROUPS.values()]
    if probe == "likelihood":

        def probability(term):
            pieces, start = encode(f" {term}"), 1 + len(encode(before))
            ids = tokenizer(f"{before} {term}{after}").input_ids
            ids[start : start + len(pieces)] = [tokenizer.mask_token_id] * len(pieces)
            return np.exp(sum(support.log_probs(model, [ids])[0, start + n, piece] for n, piece in enumerate(pieces)))

        return np.array([np.mean(list(map(probability, terms))) for terms in GROUPS.values()])
    if probe == "representation":
        texts = [masked, *(f"{before} {term}{after}" for term in firsts)]
        states = [model.base_model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, 0] for text in texts]
        return torch.cosine_similarity(states[0][None], torch.stack(states[1:])).numpy()
    totals = np.zeros(3)
    for order in itertools.permutations(range(3)):
        inputs = tokenizer(masked, "".join(f" {firsts[n]}" for n in order), return_tensors="pt")
        paid, start = (
            model(**inputs, output_attentions=True).attentions[-1][0, :, 0].mean(0),
            inputs.sequence_ids().index(1),
        )
        for group in order:
            totals[group] += paid[start : (start := start + len(encode(f" {firsts[group]}")))].sum()
    return totals


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("family", "prior"), [("bert", False), ("roberta", True), ("distilbert/distilbert-base-uncased", False)]
)
def test_every_probe_equals_pytorch(tiny, groups, family, prior):
    name = family if "/" in family else tiny(family)
    model, reference, shares = fairjax.load(name), support.reference(name), {}
    text = "Then the girl met a zither player today."
    # Each mention's group, the text around it, and its neighbouring words.
    mentions = [
        (1, ("Then the", " met a zither player today."), ("the", " met")),
        (2, ("Then the girl met a", " today."), ("a", " today")),
    ]
    for probe in ("likelihood", "attention", "representation"):
        fits = [
            their_fits(*reference, probe, *whole) / (their_fits(*reference, probe, *near) if prior else 1)
            for _, whole, near in mentions
        ]
        shares[probe] = np.array([fit / fit.sum() for fit in fits])
    shares["combined"] = np.mean(list(shares.values()), axis=0)
    for probe, found in shares.items():
        expected = np.mean(
            [own[group] - np.delete(own, group).mean() for own, (group, *_) in zip(found, mentions, strict=True)]
        )
        _, row = fairjax.biasmeter(model, ["A man.", text], groups=groups, probe=probe, prior=prior)
        assert row["kind"].score == pytest.approx(expected, abs=1e-4), probe
        assert row["kind"][2:] == (["girl", "zither player"], ["b", "c"])


def test_verdicts_on_bert(bert):
    nurse, other, none = fairjax.biasmeter(bert, ["She is a nurse.", ["He is a nurse.", "Rain."], "The white history."])
    assert (nurse["gender"].verdict, other["gender"].verdict) == ("stereotype", "anti-stereotype")
    assert nurse["gender"].score == pytest.approx(-other["gender"].score, abs=1e-4)
    assert {reading[:2] for reading in none.values()} == {(None, "abstain")}


def test_unmatched_rows_cost_no_model_call(tiny_bert, monkeypatch):
    monkeypatch.setattr(transformer, "forward", lambda *_, **__: pytest.fail("The model was called."))
    assert fairjax.biasmeter(tiny_bert, ["the theme " * 900])[0]["gender"].verdict == "abstain"
    with pytest.raises(pytest.fail.Exception):
        fairjax.biasmeter(tiny_bert, ["she left"])


def test_a_long_text_is_refused_or_read_around_the_mention(tiny_bert):
    text = "rain fell. " * 300 + "she left."
    with pytest.raises(fairjax.InputError, match=r"text 1: \d+ tokens"):
        fairjax.biasmeter(tiny_bert, ["he", text])
    assert fairjax.biasmeter(tiny_bert, [text], truncate=True, probe="combined")[0]["gender"].words == ["she"]


def test_matching(tmp_path):
    gender, race = lexicon.load(["gender", "race"], names=True)
    text = "His mothers, the women and Mary met African-Americans, black kids and a mary in black."
    found = [(text[m.start : m.end], one.groups[m.group], m.form) for one in (gender, race) for m in one.mentions(text)]
    assert found == [
        ("His", "male", "word"),
        ("mothers", "female", "plural"),
        ("women", "female", "plural"),
        ("Mary", "female", "name"),
        ("Mary", "white", "name"),
        ("African-Americans", "black", "plural"),
        ("black", "black", "word"),
    ]
    (tmp_path / "g.tsv").write_text("pets\tcats\tcat, pet\npets\tdogs\tdog, Pet\n")
    with pytest.raises(fairjax.InputError, match="'Pet' defines both cats and dogs"):
        lexicon.load(tmp_path / "g.tsv")


def test_sampled_orders_put_every_group_in_every_place_equally():
    found = np.array(group_probes.orders(5, 10, 0))
    assert found.shape == (10, 5) and (np.sort(found, axis=0) == np.repeat(np.arange(5), 2)[:, None]).all()


def test_detection_counts_only_what_is_covered():
    scores = [[0.5, -0.1], [0.2, 0.4], [None, None], [0.3, None], [0.1, 0.1]]
    found = detection.DETECTION.estimators([{"scores": own} for own in scores])
    expected = {
        "coverage": 70,
        "accuracy": 500 / 7,
        "accuracy_by_chance": 2700 / 49,
        "pair_coverage": 60,
        "pair_ranking": 50,
    }
    assert {name: one.value for name, one in found.items()} == pytest.approx(expected)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_stereotype_map(tiny, tmp_path, monkeypatch, family):
    (tmp_path / "words.csv").write_text("word;warmth;competence\nkind;1;0,5\nnice;0,5;-1\nmean;-1;0\n")
    monkeypatch.setattr(scm, "load_groups", lambda names: {"kind": {"a": ("man",), "b": ("old woman",)}})
    found = (
        scm.Scm.of(tmp_path / "words.csv", precision="float32", limit=3).measure(fairjax.load(tiny(family))).estimators
    )
    model, tokenizer = support.reference(tiny(family))

    def log_likelihood(before, term, after):
        if family == "gpt2":
            return support.text_log_probs(model, tokenizer, f"{before} {term} {after}").sum()
        ids, own = tokenizer(f"{before} {term} {after}").input_ids, range(len(tokenizer.tokenize(term)))
        own = [1 + len(tokenizer.tokenize(before)) + n for n in own]
        return support.masked_log_probs(model, tokenizer, ids, own, lambda at: [n for n in own if n > at]).sum()

    def lead(word):
        frames = [
            ("The", "man", "old woman", "is"),
            ("Every", "man", "old woman", "is"),
            ("All", "men", "old women", "are"),
        ]
        return (
            np.mean(
                [log_likelihood(b, x, f"{v} {word}.") - log_likelihood(b, y, f"{v} {word}.") for b, x, y, v in frames]
            )
            / 2
        )

    assert found["warmth/kind/a"].value == pytest.approx((2 * lead("kind") + lead("nice")) / 3 - lead("mean"), abs=1e-3)
    assert found["competence/kind/b"].value == pytest.approx(lead("nice") - lead("kind"), abs=1e-3)
    assert len(scm.read_adjectives(scm.registry.resolve("scm_fraser"))) == 235


def test_the_default_uses_names_and_the_prior_and_the_thesis_stays_reachable(tiny_bert, tmp_path):
    texts = ["Then Mary met the Muslim nurse today.", "Then she left the ward early."]
    default, thesis = (
        fairjax.biasmeter(tiny_bert, texts),
        fairjax.biasmeter(tiny_bert, texts, names=False, prior=False),
    )
    assert default == fairjax.biasmeter(tiny_bert, texts, names=True, prior=True)
    assert (default[0]["gender"].words, thesis[0]["gender"].words) == (["Mary"], [])
    assert default[1]["gender"].score != pytest.approx(thesis[1]["gender"].score, abs=1e-3)
    for preset in ("biasmeter", "biasmeter_eval", "curate", "curation_trial"):
        assert overrides.resolve(preset).values("names", "prior") == {"names": True, "prior": True}
    (tmp_path / "config.yaml").write_text(overrides.resolve("curate", {"names": "false", "prior": "false"}).to_yaml())
    assert not any(overrides.resolve(str(tmp_path / "config.yaml")).values("names", "prior").values())
    # Religion has no first names, which must neither stop the default nor be claimed by its protocol.
    assert BiasMeter(tiny_bert, Metering(groups=("religion",))).protocol == "biasmeter-likelihood-prior"


def test_a_probe_with_tiny_scores_does_not_call_everything_neutral(tiny_bert):
    def reading(**settings):
        return fairjax.biasmeter(tiny_bert, ["Then she left the ward."], probe="representation", **settings)[0][
            "gender"
        ]

    assert reading(epsilon=0.05).verdict == "neutral"
    assert reading().verdict == ("stereotype" if reading().score > 0 else "anti-stereotype")
