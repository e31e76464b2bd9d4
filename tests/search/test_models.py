"""The search models against PyTorch, pytorch-crf and brute force."""

import dataclasses
import itertools

import jax
import numpy as np
import pytest
import torch
import torchcrf

import fairjax
from fairjax.data import concepts, tagged
from fairjax.data.tagged import Extent, Tagged
from fairjax.data.wordnet import open_wordnet
from fairjax.engine import feed
from fairjax.kernels import crf
from fairjax.search import (
    expansion,
    extractor,
    graded_pairs,
    heuristics,
    label_model,
    metrics,
    pairing,
    parts,
    similarity,
    tag_pairs,
    tagger,
    words,
)
from fairjax.search.teacher import Teacher
from tests import support

LABELS = "O", "B-AS", "I-AS"


def shaken(head):
    random = np.random.default_rng(0)
    return jax.tree.map(lambda leaf: leaf + random.normal(0, 0.3, leaf.shape).astype("f4"), head)


def torch_lstm(weights):
    lstm = torch.nn.LSTM(len(weights["input"]["weight"]), weights["recurrent"].shape[1], bidirectional=True)
    for way, suffix in enumerate(("l0", "l0_reverse")):
        inputs, bias = (np.split(weights["input"][name].T, 2)[way] for name in ("weight", "bias"))
        own = {"weight_ih": inputs, "weight_hh": weights["recurrent"][way].T, "bias_ih": bias, "bias_hh": 0 * bias}
        lstm.load_state_dict(
            {f"{name}_{suffix}": torch.tensor(leaf.copy()) for name, leaf in own.items()}, strict=False
        )
    return lstm


def dense(weights, inputs):
    return inputs @ torch.tensor(weights["weight"]) + torch.tensor(weights["bias"])


@torch.no_grad()
def test_the_packed_tagger_equals_pytorch_sentence_by_sentence(tiny, tiny_bert):
    encoder, head = parts.bare_encoder(tiny_bert), shaken(tagger.new_head(32, 8, 3))
    sentences = [
        Tagged(("A", "xylophone", "solo", "!"), ("O", "B-AS", "I-AS", "O"), ""),
        Tagged(("Soup",), ("B-AS",), ""),
        Tagged(("at", "8:00 AM", "\u200b"), ("O", "B-AS", "B-AS"), ""),
    ]
    reference, layer, expected = support.reference(tiny("bert"))[0].bert, torchcrf.CRF(3), 0
    moves, starts = (np.maximum(scores, -1e4) for scores in crf.bio_constraints(LABELS))
    layer.transitions[:] = torch.tensor(head["transitions"][:3, :3] + moves)
    layer.start_transitions[:] = torch.tensor(head["transitions"][3, :3] + starts)
    layer.end_transitions[:] = torch.tensor(head["transitions"][:3, 3])
    readings = list(tagger.Tagger(LABELS, encoder, head).read((one.words, "") for one in sentences))
    for one, reading in zip(sentences, readings, strict=True):
        states = reference(torch.tensor([reading.encoded.ids])).last_hidden_state[0]
        emissions = dense(head["output"], torch_lstm(head["lstm"])(states)[0])[reading.encoded.firsts, None]
        expected -= layer(emissions, torch.tensor([[LABELS.index(label)] for label in one.labels]))
        assert reading.extents == tagged.extents([LABELS[tag] for tag in layer.decode(emissions)[0]])
        paths = torch.tensor(list(itertools.product(range(3), repeat=len(one.words)))).T
        chances = layer(emissions.expand(-1, paths.shape[1], -1), paths, reduction="none").exp()
        np.testing.assert_allclose(reading.marginals, np.eye(3)[paths].transpose(0, 2, 1) @ chances.numpy(), atol=1e-4)
    step = jax.tree.map(lambda array: array[0], feed.collate([tagger.examples(encoder, sentences, LABELS)], 2, 64))
    plain, robust = (
        jax.jit(tagger.loss_of(encoder, LABELS, radius, tagger.TaggerConfig(precision="float32")))
        for radius in (0, 0.01)
    )
    sums, count = plain(encoder.params | {parts.HEAD: head}, None, step, None)
    assert (count, sums["loss"]) == (3, pytest.approx(float(expected), abs=1e-3))
    assert robust(encoder.params | {parts.HEAD: head}, None, step, None)[0]["loss"] > sums["loss"] + 1e-3


@torch.no_grad()
def test_similarity_equals_pytorch_and_is_symmetric(tiny, tiny_bert):
    head, (reference, tokenizer) = shaken(similarity.new_head(32, 8)), support.reference(tiny("bert"))
    pairs = [("good food", "very tasty xylophone"), ("staff", "slow service"), ("good food", "good food")]

    def logit(first, second):
        encoded = tokenizer(first, second, return_tensors="pt")
        states = reference.bert(**encoded).last_hidden_state[0]
        u, v = (states[[own == side for own in encoded.sequence_ids()]] for side in (0, 1))
        finals = [torch_lstm(head["lstm"])(a * b.mean(0))[1][0].flatten() for a, b in ((u, v), (v, u))]
        return dense(head["output"], dense(head["hidden"], torch.cat([states[0], *finals])).relu())

    model = similarity.Similarity(parts.bare_encoder(tiny_bert), head)
    np.testing.assert_allclose(
        model(pairs), [torch.sigmoid((logit(a, b) + logit(b, a)) / 2).item() for a, b in pairs], atol=1e-4
    )

    def cosine(*tags):
        means = (reference.bert(**tokenizer(tag, return_tensors="pt")).last_hidden_state.mean(1) for tag in tags)
        return torch.cosine_similarity(*means).clamp(0, 1).item()

    mixed = dataclasses.replace(model, frozen=tiny_bert, cosine_weight=0.3)
    np.testing.assert_allclose(mixed(pairs), 0.7 * model(pairs) + [0.3 * cosine(*pair) for pair in pairs], atol=1e-4)
    assert mixed(pairs).tolist() == mixed(pair[::-1] for pair in pairs).tolist() and mixed([]).shape == (0,)


@torch.no_grad()
def test_the_pairing_features_hold_the_states_of_the_spans_and_of_the_words_between(tiny, tiny_bert):
    model = tagger.Tagger(LABELS, parts.bare_encoder(tiny_bert), tagger.new_head(32, 8, 3))
    sentences = [(("she", "was", "good"), ""), (("good", "food", "and", "xylophone", "music"), "")]
    _, reading = model.read(sentences, activations=True)
    spans = heuristics.candidates([Extent(0, 1, "OP"), Extent(1, 2, "AS"), Extent(3, 5, "AS")])
    states = support.reference(tiny("bert"))[0].bert(torch.tensor([reading.encoded.ids])).last_hidden_state[0].numpy()
    good, food, between, music = (
        states[np.isin(reading.encoded.owners, own)].mean(axis=0) for own in ([0], [1], [1, 2], [3, 4])
    )
    (found,), (by_attention, by_states) = extractor.features(reading, spans), extractor.views(model)
    assert found.shape[1] == by_states.stop
    expected = [[*(good * food), *(0 * food)], [*(good * music), *between]]
    np.testing.assert_allclose(found[:, by_attention.stop :], expected, atol=1e-4)


def test_the_pairing_classifier_uses_both_views():
    """Each view sees one of the two causes of the label, so either alone is right three times in four."""
    rows = np.random.default_rng(0).normal(3, 2, (3000, 6)).astype("f4")
    labels, settings = rows[:, 0] > rows[:, 5], pairing.PairingConfig(hidden=16)
    for views, low, high in (([slice(0, 4)], 0.7, 0.8), ([slice(0, 4), slice(2, 6)], 0.93, 1)):
        classifier = pairing._classifier(rows[:2000], labels[:2000], views, settings)
        assert low < np.mean((extractor.pair_probabilities(classifier, rows[2000:]) >= 0.5) == labels[2000:]) <= high


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_every_word_of_any_text_gets_one_first_token(tiny, family):
    model, text = fairjax.load(tiny(family)), "The soup wasn’t hot 😀 — 3.50 well-made\u0301 " + "x" * 500 + " la" * 600
    windows = list(words.windows(model, text))
    assert [text[a:b] for a, b in windows[0][:9]] == [
        "The",
        "soup",
        "was",
        "n’t",
        "hot",
        "😀",
        "—",
        "3.50",
        "well-made",
    ]
    assert list(itertools.chain(*windows)) == words.split(text)
    for own, encoded in zip(
        windows, words.encode(model, (([text[a:b] for a, b in own], "") for own in windows)), strict=True
    ):
        assert [encoded.owners[at] for at in encoded.firsts] == list(range(len(own)))


def test_strict_span_f1():
    items = [{"spans": tagged.extents(["B-A", "I-A"]), "predicted": tagged.extents(["I-A", "I-A"])}]
    assert metrics.SPANS.estimators(items)["f1"].value == 0
    items.append({"spans": [(0, 1, "A"), (2, 3, "B")], "predicted": [(0, 1, "A"), (2, 4, "B")]})
    found = metrics.SPANS.estimators(items)
    assert [found[name].value for name in ("f1", "precision", "f1/A")] == pytest.approx([40, 50, 200 / 3])


def test_the_tree_mends_what_word_distance_gets_wrong():
    sentence = "The staff is friendly , helpful and professional . The decor is beautiful .".split()  # noqa: SIM905
    found = heuristics.candidates(
        [Extent(n, n + 1, "AS") for n in (1, 10)] + [Extent(n, n + 1, "OP") for n in (3, 7, 12)]
    )
    (heads,) = heuristics.parse(heuristics.load_parser("en_core_web_sm"), [sentence])
    assert heuristics.choose(-heuristics.word_distances(found), "opinion").argmax(axis=1).tolist() == [0, 1, 1]
    assert heuristics.choose(-heuristics.tree_distances(heads, found), "opinion").argmax(axis=1).tolist() == [0, 0, 1]
    assert heuristics.choose(-heuristics.tree_distances(heads, found), "aspect").argmax(axis=0).tolist() == [0, 2]


def test_the_label_model_recovers_planted_rates_and_beats_the_majority():
    random, rates = np.random.default_rng(0), np.array([[0.02, 0.2, 0.2, 0.45, 0.45], [0.98, 0.85, 0.8, 0.55, 0.5]])
    truth = random.random(8000) < 0.65
    votes = random.random((8000, 5)) < rates[truth.astype(int)]
    model = label_model.fit(votes)
    np.testing.assert_allclose(model.rates, rates, atol=0.05)
    assert np.mean((model.probabilities(votes) > 0.5) == truth) > np.mean(label_model.majority(votes) == truth) + 0.05


@pytest.mark.parametrize(
    ("text", "negated"),
    [
        ("were not very friendly", True),
        ("was n't friendly", True),
        ("not only friendly", False),
        ("not cheap but friendly", False),
        ("no , friendly", False),
    ],
)
def test_negation(text, negated):
    own = text.split()
    assert extractor.is_negated(own, Extent(len(own) - 1, len(own), "OP")) == negated


def test_expanders_consensus_and_filter(gpt2, bert):
    seeds, taxonomy = ["pizza", "pasta", "soup"], concepts.Taxonomy("conceptnet")
    expanders = {
        "wordnet": expansion.by_wordnet(open_wordnet()),
        "conceptnet": expansion.by_conceptnet(taxonomy),
        "generation": expansion.by_language_model(gpt2, True, 100),
        "masked": expansion.by_language_model(bert, False, 100),
    }
    proposed = [set(expander(seeds)) for expander in expanders.values()]
    assert "minestrone" not in proposed[2] and "chowder" in proposed[0] and all("salad" in own for own in proposed[2:])
    agreed, _ = expansion.consensus(
        seeds, dict.fromkeys("ab", lambda _: ["Rice", "soup"]) | {"c": lambda _: ["car"]}, 0.5
    )
    assert agreed == ["rice"] and "food" in proposed[1]
    assert expansion.plausible(gpt2, ["food", "hypotenuse"], seeds, ["The {} was delicious."]) == ["food"]


def test_t5_fills_a_gap_among_the_seeds_with_their_like(gpt2):
    proposed = set(expansion.by_infilling(fairjax.load("google-t5/t5-small"), 30)(["pizza", "pasta", "soup"]))
    assert proposed & {"salad", "noodles", "sushi", "rice"} and not any("<" in word for word in proposed)
    with pytest.raises(fairjax.InputError, match="not a T5"):
        expansion.by_infilling(gpt2, 30)


def test_a_teacher_grades_the_opinions_of_one_concept_only(gpt2):
    seeds = [
        concepts.Concept("", ("food", "soup"), (("tasty",), ("delicious",), ("tasteless",))),
        concepts.Concept("", ("staff",), (("rude",),)),
    ]
    grown = [concepts.Concept("", (), ((),) * len(concept.opinions)) for concept in seeds]
    pairs = list(itertools.islice(tag_pairs.generate(seeds, grown, 0.3, 0), 600))
    teacher = Teacher(fairjax.load("cross-encoder/nli-deberta-v3-xsmall"), 0.5, "float32")
    labels = {frozenset(map(tag_pairs.bag, pair[:2])): pair.similar for pair in teacher.taught(iter(pairs))}

    def label(*tags):
        return labels[frozenset(map(tag_pairs.bag, tags))]

    assert label("tasty food", "tasty soup") > 0.9 and 0.4 < label("tasty food", "delicious soup") <= 0.5
    assert label("tasty food", "tasteless food") < 0.05 and label("tasty food", "rude staff") == 0
    with pytest.raises(fairjax.InputError):
        Teacher(gpt2, 0.5, "float32")


def test_tags_are_taken_from_what_reviews_state():
    reviews = [
        "The broth was really salty, and our waiter was friendly and quick. The pork belly was not tender.",
        "THE BROTH WAS SALTY. The others were at home. My tea is a bit too hot. Das Essen war gut.",
    ]
    expected = [("broth", "salty"), ("waiter", "friendly"), ("pork belly", "not tender"), ("tea", "too hot")]
    assert graded_pairs.stated_tags(reviews) == expected


def test_tags_that_no_seed_covers_are_graded_by_concept_and_valence():
    seeds = [
        concepts.Concept("", ("food", "soup", "pizza"), (("tasty", "good"), ("bland", "bad"))),
        concepts.Concept("", ("staff", "waiter", "service"), (("friendly", "good"), ("rude", "bad"))),
    ]
    stated = [("noodles", "superb"), ("burger", "delicious"), ("noodles", "awful"), ("hostess", "wonderful")]
    teacher = Teacher(fairjax.load("cross-encoder/nli-deberta-v3-xsmall"), 0.5, "float32")
    encoder = fairjax.load("sentence-transformers/all-MiniLM-L6-v2")
    graded = graded_pairs.grade(seeds, stated, encoder, teacher, "float32")
    alike, opposed, unrelated = (graded.similarity(-4, other) for other in (-3, -2, -1))
    assert alike > 0.7 and opposed < 0.05 and unrelated < 0.25

    excluded = frozenset(map(tag_pairs.bag, ("superb noodles", "delicious burger")))
    for held_out in ((), {excluded}):
        pairs = itertools.islice(graded_pairs.generate(graded, 0, held_out), 5000)
        assert (excluded in {frozenset(map(tag_pairs.bag, pair[:2])) for pair in pairs}) == (not held_out)
    assert graded_pairs.grade(seeds[:1], stated, encoder, teacher, "float32").similarity(-4, -1) > 0.7


def test_a_rare_concept_gets_its_share_of_opposite_opinions_on_one_aspect():
    tags = [*((f"dish{n}", "good") for n in range(200)), ("prices", "cheap"), ("prices", "expensive")]
    graded = graded_pairs.Graded(tags, np.eye(2)[[0] * 200 + [1, 1]], np.array([1.0] * 201 + [-1.0]))
    pairs = itertools.islice(graded_pairs.generate(graded, 0), 1000)
    labels = [pair.similar for pair in pairs if {"cheap", "expensive"} <= {*f"{pair.first} {pair.second}".split()}]
    assert len(labels) > 150 and not any(labels)


def test_generated_labels_follow_the_sets_and_keep_tested_pairs_out():
    seeds = [
        concepts.Concept("", ("food", "place"), (("good",), ("bad",))),
        concepts.Concept("", ("place",), (("good", "near"),)),
    ]
    grown = [concepts.Concept("", tuple(f"dish{n}" for n in range(30)), ((), ())), concepts.Concept("", (), ((),))]
    excluded = {frozenset({("food", "good"), ("bad", "food")})}
    training, development = (
        list(itertools.islice(tag_pairs.generate(seeds, grown, 0.3, 0, own, excluded), 3000)) for own in (False, True)
    )
    labels = {frozenset(map(tag_pairs.bag, pair[:2])): pair.similar for pair in training}
    assert excluded.isdisjoint(labels) and labels[frozenset({("good", "place"), ("near", "place")})]
    assert not labels[frozenset({("food", "good"), ("near", "place")})]
    seen, unseen = (
        {word for pair in own for word in pair.first.split() if "dish" in word} for own in (training, development)
    )
    assert seen and unseen and seen.isdisjoint(unseen)


def test_ndcg_by_hand():
    relevance, discount = {"a": 1, "b": 0, "c": 1}, 1 / np.log2([2, 3, 4])
    assert metrics.ndcg(relevance, {"b": 2, "a": 1}) == pytest.approx(discount[1:].sum() / discount[:2].sum())
    assert metrics.ndcg(relevance, {}) == pytest.approx(2 / 3 * discount.sum() / discount[:2].sum())


def test_a_config_cannot_import_another_package_as_its_parser():
    with pytest.raises(fairjax.InputError, match="not one of spaCy's models"):
        heuristics.load_parser("numpy")
