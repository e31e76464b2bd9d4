"""Stances: the clauses against brute force, the interval against SciPy, and the counts against people's labels."""

import csv
import itertools
import json

import numpy as np
import pytest
import torch
import transformers
from scipy import stats

import fairjax
from benchmarks.search_stances import counts
from fairjax.search import clauses, passages, predicates, share, stance_model
from tests.support import options

FOR, AGAINST, NEITHER = (1, 0), (0, 1), (0, 0)
CASES = [
    ("Lovely terrace, terrible cocktails.", {"good cocktails": AGAINST, "nice terrace": FOR}),
    ("The steak was superb, although the music was far too loud.", {"good music": AGAINST, "good steak": FOR}),
    ("The pizza was delicious, but the waiter was rude to us.", {"good pizza": FOR, "good service": AGAINST}),
    ("We waited an hour for the bill.", {"good service": AGAINST, "good pizza": NEITHER, "short wait": AGAINST}),
    ("The hotel has a pool on the third floor.", {"good pool": NEITHER, "pool": FOR, "no pool": AGAINST}),
    ("I ordered the risotto. It was cold.", {"good risotto": AGAINST, "risotto": AGAINST}),
    ("The music was loud and the fries were cold.", {"not noisy": AGAINST, "good fries": AGAINST}),
    ("La comida estaba deliciosa.", {"good comida": NEITHER}),
    ("I can't fault the guide.", {"good guide": FOR}),
    ("THE SHOWER WAS FILTHY", {"good shower": AGAINST, "clean": AGAINST, "dirty": FOR}),
    ("The vet was wonderful with our cat, though parking is a nightmare.", {"good vet": FOR, "easy parking": AGAINST}),
    ("The screen is gorgeous and the battery barely lasts.", {"good screen": FOR, "good battery life": AGAINST}),
    ("The room was clean but noisy.", {"quiet room": AGAINST, "clean room": FOR, "spacious room": NEITHER}),
    ("The van is slow, but reliable.", {"reliable van": FOR, "fast van": AGAINST}),
    ("Comfortable bus, but it was dirty.", {"clean bus": AGAINST, "comfortable bus": FOR}),
    ("The bus was punctual.", {"clean bus": NEITHER, "good bus": FOR}),
    ("The beds are hard.", {"comfortable beds": AGAINST, "clean beds": NEITHER}),
    ("There was mould in the shower.", {"clean bathroom": AGAINST}),
    ("I had heard the ramen was great, but it was bland.", {"good ramen": AGAINST}),
]


def test_the_best_path_is_that_of_brute_force():
    rng = np.random.default_rng(0)
    for length in rng.integers(1, 7, 40):
        scores, costs = rng.normal(0, 3, (length, 3)), rng.uniform(0, 5, length)
        paths = np.array(list(itertools.product(range(3), repeat=length)))
        factors = np.array(clauses.FACTORS)[paths[:, 1:], paths[:, :-1]]
        totals = scores[np.arange(length), paths].sum(axis=1) - factors @ costs[1:]
        assert clauses.best_path(scores.tolist(), costs.tolist()) == paths[totals.argmax()].tolist()


def test_clauses_cover_their_text_and_start_at_words():
    rng = np.random.default_rng(0)
    for _ in range(100):
        text = " ".join(rng.choice(["good", "but", "tea,", "it was", "(é)", "-", "and"], rng.integers(1, 12)))
        offsets = list(itertools.pairwise([*range(0, len(text), 2), len(text)]))
        found = stance_model.clauses_of(text, offsets, rng.normal(0, 6, (len(offsets), 3)))
        assert "".join(text[one.start : one.end] for one in found) == text
        assert all(" " in text[one.start - 1 : one.start + 1] and -1 <= one.stance <= 1 for one in found[1:])


def test_a_pronoun_keeps_its_sentence_with_the_one_before():
    found = passages.sentences("It was late. We had soup. It wasn't hot. They left. !")
    assert found == ["It was late.", "We had soup. It wasn't hot.", "They left."]


@pytest.mark.parametrize(
    ("before", "clause", "expected"),
    [
        ("The room was clean", "but noisy.", "The room was noisy."),
        (
            "The beds are old,",
            "though very soft and well-made, we felt",
            "The beds are very soft and well-made, we felt",
        ),
        ("Lovely pool,", "but it’s a bit cold!", "The pool was a bit cold!"),
        ("The soup was fine.", "It was too salty.", "The soup was too salty."),
        ("The food was great", "but slow service.", None),
        ("The food was great,", "but it was hard to park.", None),
        ("The food was great,", "but the bill was high.", None),
        ("The food was great,", "thanks.", None),
        ("...", "but noisy", None),
    ],
)
def test_only_a_bare_predicate_takes_the_subject_before_it(before, clause, expected):
    assert predicates.completed(before, clause) == (expected or clause)


def test_without_misreading_the_interval_is_a_beta_posterior(monkeypatch):
    monkeypatch.setattr(share, "_LOG_FOR", np.log(share._SHARES)[None])
    monkeypatch.setattr(share, "_LOG_AGAINST", np.log1p(-share._SHARES)[None])
    assert share.agreeing(7, 2, 0.5) == pytest.approx((8 / 11, *stats.beta(8, 3).interval(0.95)), abs=1e-3)


@pytest.mark.parametrize("reviews", [5, 50, 2000])
def test_the_interval_covers_the_true_share_when_stances_are_misread(reviews):
    rng, covered, plain = np.random.default_rng(0), [], []
    for true_share in rng.uniform(size=300):
        backing = rng.binomial(reviews, 0.95 * true_share + 0.08 * (1 - true_share))
        _, low, high = share.agreeing(backing, reviews - backing, 0.5)
        covered.append(low <= true_share <= high)
        plain.append(0.025 <= stats.beta.cdf(true_share, backing + 1, reviews - backing + 1) <= 0.975)
    assert np.mean(covered) > 0.91 and (reviews < 2000 or np.mean(plain) < 0.5)


def test_two_commands_count_each_thing_that_a_sentence_mentions(launch, tmp_path):
    """One test, so that only one worker loads the real models."""
    with (tmp_path / "reviews.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("entity", "text"), *enumerate(text for text, _ in CASES)])
    given = options(f"index={tmp_path}/index/")
    assert launch("--config=index", *given, f"--config.data={tmp_path}/reviews.csv", f"--workdir={tmp_path}/i")[0] == 0
    asked = options("query=good cocktails", "format=json", "top=20")
    output = launch("--config=search", *given, *asked, f"--workdir={tmp_path}/q")[1]
    (support,) = (one["support"]["good cocktails"] for one in json.loads(output)["matches"] if one["entity"] == "0")
    assert support["against"] == [CASES[0][0]] and support["reviews_for"] == 0
    with fairjax.open_index(tmp_path / "index") as index:
        for number, (text, expected) in enumerate(CASES):
            (match,) = index.search(tags=list(expected), candidates=[str(number)]).matches
            assert {wish: support[:2] for wish, support in match.support.items()} == expected, text

    # The head was not fitted on these. A reader that always says one thing would miss one of the two bounds.
    listed = counts.cases("aste_restaurants", "dev")[:120]
    sides, votes = np.array([case.side for case in listed]), counts.votes([case[:2] for case in listed])
    assert np.mean(votes[sides < 0] < 0) > 0.7 and np.mean(votes[sides > 0] > 0) > 0.85

    name, _, revision = stance_model.ENCODER.partition("@")
    text, head = CASES[2][0], stance_model.reader().head
    encoded = transformers.AutoTokenizer.from_pretrained(name, revision=revision)(text, return_offsets_mapping=True)
    with torch.no_grad():
        encoder = transformers.AutoModel.from_pretrained(name, revision=revision)
        ids = torch.tensor([encoded["input_ids"]])
        states = encoder(ids, output_hidden_states=True).hidden_states[stance_model.LAYERS]
        features = torch.cat([states, encoder.embeddings.word_embeddings(ids)], dim=-1)
    hidden = features[0, 1:-1].numpy() @ head["hidden"].T + head["hidden_bias"]
    expected = stance_model.clauses_of(text, encoded["offset_mapping"][1:-1], stance_model.logits(head, hidden))
    np.testing.assert_allclose(next(stance_model.read([text], "float32")), expected, atol=1e-3)
