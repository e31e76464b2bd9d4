"""The usual ranking: its parts against brute force and SciPy, and the whole on the real models."""

import contextlib
import json
import sqlite3

import numpy as np
import pytest
from scipy import stats

import fairjax
from fairjax.data import registry, reviews
from fairjax.search import (
    agreement,
    keywords,
    metrics,
    passages,
    qualities,
    retrieval,
    share,
    stance_model,
    themes,
    wishes,
)
from fairjax.search.jobs import asking
from fairjax.search.wishes import Wish
from tests.support import items, options

REVIEWS = {
    "Kind": [
        "The staff were friendly.",
        "Such warm and friendly staff.",
        "Friendly staff, always.",
        "The soup is bland.",
    ],
    "Curt": ["The staff were rude.", "The staff were not friendly.", "Unfriendly staff.", "The soup is delicious."],
    "Split": ["The staff were friendly."] + [f"The staff were rude on visit {n}." for n in range(9)],
    "Pier <b>": ["Wonderful seafood.", "The seafood platter is great.", "Friendly staff.", "It is far too noisy."],
    "Green": ["They serve no seafood.", "It is never noisy.", "We had the tacos.", "Polite and friendly staff."],
}
ROWS = [{"entity": entity, "text": text} for entity, texts in REVIEWS.items() for text in texts]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("I want a place with friendly staff and a romantic atmosphere", "friendly staff|romantic atmosphere"),
        ("The staff was not rude but the food was good.", "not rude staff|good food"),
        ("the waiters shouldn’t be slow", "not slow waiters"),
        ("great for the price, not pricey", "great for the price|not pricey"),
        ("a salad without nuts, eggs or milk", "salad|no nuts|no eggs|no milk"),
        ("no nuts, cheap", "no nuts|cheap"),
        ("smoothies that don't contain dairy", "smoothies|no dairy"),
        ("GLUTEN-FREE pizza", "no gluten|pizza"),
        ("I don't mind waiting", "waiting"),
        ("sushi or pizza, and quiet", "sushi or pizza|quiet"),
        ("quiet and either sushi or pizza", "quiet|sushi or pizza"),
        ("not noisy, sushi, pizza, or tacos", "not noisy|sushi or pizza or tacos"),
        ("friendly staff, good sushi or pizza", "friendly staff|good sushi or good pizza"),
        ("good sushi or cheap pizza for lunch", "good sushi for lunch or cheap pizza for lunch"),
        ("cheap or quiet rooms, near a park/beach", "cheap rooms or quiet rooms|near a park or near a beach"),
        ("the sushi or the pizza is good without sauce", "good sushi or good pizza|no sauce"),
        ("Thai or Indian food", "thai food or indian food"),
        ("the staff is either friendly or quick", "friendly staff or quick staff"),
        ("a hotel with a pool or a hotel with a gym", "pool or gym"),
        ("a cafe or restaurant with beer and/or wine", "cafe or restaurant|beer or wine"),
        ("fish and chips, or pizza", "either fish and chips or pizza"),
        ("either sushi and sake or pizza and beer, cheap", "either sushi and sake or pizza and beer|cheap"),
        ("sushi or (pizza and beer)", "either sushi or pizza and beer"),
        ("gluten-free or vegan", "either no gluten or vegan"),
        ("either no music or no crowds or a patio", "either no music or no crowds or patio"),
        ("no dogs or children", "no dogs|no children"),
        ("neither dogs nor children, and sushi or pizza", "no dogs|no children|sushi or pizza"),
        ("I don't want either fish or shrimp", "no fish|no shrimp"),
        ("I have a nut or dairy allergy", "no nut|no dairy"),
        ("30 minutes or less, cheap", "30 minutes|cheap"),
        ("or pizza or", "pizza"),
        ("food", "food"),
        ("I want... ?", ""),
    ],
)
def test_a_query_splits_into_wishes_that_can_be_asked_again(query, expected):
    found = wishes.split(query)
    assert "|".join(wish.text for wish in found) == expected
    assert [wishes.as_wish(wish.text) for wish in found] == found


@pytest.mark.parametrize(
    ("topic", "kind"),
    [
        *((topic, "complaint") for topic in ("rude staff", "noise", "long wait", "wait times", "slow service")),
        *((topic, "verdict") for topic in ("good wait staff", "short wait", "low noise levels", "good late menu")),
        *(
            (topic, "thing")
            for topic in ("wait staff", "noise cancelling", "late checkout", "slow cooker", "fast food")
        ),
    ],
)
def test_only_a_wish_for_something_bad_is_backed_by_complaints(topic, kind):
    assert (Wish(topic).is_complaint, Wish(topic).is_factual) == (kind == "complaint", kind == "thing")


def test_an_alternative_is_added_and_dropped_at_the_prompt():
    tags = ["quiet", "sushi or pizza or tacos"]
    assert asking._next_query("- pizza", tags, {}, {})[1] == ["quiet", "sushi or tacos"]
    assert asking._next_query("+ or ramen", tags, {}, {})[:2] == ("sushi or pizza or tacos or ramen", ["quiet"])
    assert wishes.of_tags(["no dogs or children"]) == [Wish("dogs", "no"), Wish("children", "no")]


def test_a_negation_reaches_only_the_words_after_it():
    assert wishes.denied_words("They don't have any live music on Mondays") == ["live", "music"]
    assert wishes.denied_words("No trouble with the staff; not only cheap but smoke-free.") == ["smoke", "trouble"]


def standing(stances):
    owners = np.repeat(np.arange(len(stances)), list(map(len, stances)))
    flat = np.concatenate(stances).astype(float)
    return agreement.Entities(owners, flat).standing(Wish("good food"), agreement.Votes(np.ones(len(flat)), flat))


def test_agreement_counts_dissent_and_is_surer_of_many():
    found = standing([[1] * 20, [1], [1] * 60 + [-1] * 60, [-1] * 20])
    assert found.degree[0] > max(found.degree[1:3]) and min(found.degree[1:3]) > found.degree[3]


def test_a_fine_tone_does_not_outweigh_many_complaints_on_the_wish():
    owners, stances = np.repeat([0, 1], 40), np.repeat([-1.0, 1.0], 40)
    entities = agreement.Entities(owners, tones=np.repeat([0.7, 0.2], 40))
    degree = entities.standing(Wish("friendly staff"), agreement.Votes(np.ones(80), stances)).degree
    assert degree[1] > 2 * degree[0]


def test_the_interval_of_agreement_covers_the_true_share():
    random = np.random.default_rng(0)
    shares = random.beta(4, 2, 400)
    stances = [np.where(random.random(random.integers(1, 30)) < 0.07 + 0.88 * one, 1, -1) for one in shares]
    counts = ((np.sum(one > 0), np.sum(one < 0)) for one in stances)
    pairs = zip(counts, standing(stances).expected, strict=True)
    _, low, high = np.array([share.agreeing(*count, expected) for count, expected in pairs]).T
    assert np.mean((low <= shares) & (shares <= high)) > 0.9


def test_own_ranking_lead_is_a_difference_of_spearman_correlations():
    true, said = np.random.default_rng(0).normal(size=(2, 3, 12))
    true[1] = true[0]
    leads = metrics.own_ranking_leads(*([dict(enumerate(row)) for row in rows] for rows in (true, said)))
    rho = stats.spearmanr(true, said, axis=1).statistic[:3, 3:]
    expected = [rho[0, 0] - rho[0, 2], rho[1, 1] - rho[1, 2], rho[2, 2] - rho[2, :2].mean()]
    assert [np.mean(list(lead.values())) for lead in leads] == pytest.approx(expected)
    assert metrics.first_is_right({"a": 1, "b": 0, "c": 0}, {"a": 2, "b": 2, "c": 1}) == 0.5


def test_the_judged_sets_are_read_whole_and_the_right_recipe_is_not_always_first():
    hotels = reviews.read_judgements("shanghai_judgements", None, "opinrank_queries")
    assert len(hotels) == 288 and {len(one) for one in hotels.values()} == {92}
    halves = [reviews.read_judgements(name, None) for name in ("recipe_development", "recipe_test")]
    published = json.loads(registry.resolve("recipe_mpr").files[0].read_text())
    assert sorted([*halves[0], *halves[1]]) == sorted(" ".join(one["query"].split()) for one in published)
    assert 0.1 < np.mean([next(iter(one.values())) for one in halves[1].values()]) < 0.3


def test_a_stopped_indexing_resumes_and_equals_brute_force(tiny, tmp_path, monkeypatch):
    keys = {"data": ROWS, "embedder": tiny("bert"), "judge": "none", "precision": "float32", "verbose": False}
    monkeypatch.setattr(passages, "REVIEWS_PER_COMMIT", 8)
    monkeypatch.setattr(retrieval, "_CHUNK", 16)
    monkeypatch.setattr(retrieval, "_SMALLEST_CHUNK", 16)
    monkeypatch.setattr(stance_model, "read", lambda texts, _: [[stance_model.Clause(0, 99, 1, 1)] for _ in texts])
    monkeypatch.setattr(keywords, "_SLOW_TO_LIST", 1)
    records, calls = passages._records, []

    def failing(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return records(*arguments)

    monkeypatch.setattr(passages, "_records", failing)
    with pytest.raises(KeyboardInterrupt):
        fairjax.run("index", index=tmp_path / "i", **keys)
    with fairjax.open_index(tmp_path / "i", precision="float32") as index:
        assert "8 reviews are stored but not yet searched" in index.search("soup").notes[0]
        assert fairjax.run("index", index=tmp_path / "i", **keys).counts["passages"] == len(ROWS)
        assert len(index.search('"soup" AND ( NEAR * _').matches) == len(REVIEWS)  # the open index sees the rest
        texts, tools = [row["text"] for row in ROWS], index._tools
        vector, fitted = tools.embed_queries(["tacos"]), themes.Themes(tools)
        embedded = tools.embed_passages(texts)
        monkeypatch.setattr(qualities, "_LEVEL", level := np.median(with_first := embedded @ embedded[0]))
        sought = [qualities.Quality(embedded[0], themes=0)]
        demanding, plain = retrieval.Passages(index._store, fitted).fits(["tacos"] * 2, vector[[0, 0]], sought)
    expected = embedded @ vector[0] + 0.1 * np.array(["tacos" in text for text in texts])
    np.testing.assert_allclose(plain.similarity, expected, atol=5e-3)
    np.testing.assert_allclose(demanding.similarity, expected - 2 * np.maximum(level - with_first, 0), atol=1e-2)
    assert np.max(plain.similarity - demanding.similarity) > 0.05
    with contextlib.closing(sqlite3.connect(tmp_path / "i")) as connection:
        assert [text for (text,) in connection.execute("SELECT sentence FROM passages")] == texts
    for call, message in (
        (lambda: fairjax.open_index(tmp_path / "i", ranking="thesis"), "needs an index that was built with"),
        (lambda: fairjax.open_index(tmp_path / "i", extractor="x"), "built with no extractor"),
        (lambda: fairjax.run("index", index=tmp_path / "j", tags="good food", **keys), "needs `extractor`"),
    ):
        with pytest.raises(fairjax.InputError, match=message):
            call()


def test_two_commands_answer_from_a_file_of_reviews(launch, tmp_path):
    """One test, so that only one worker loads the real models."""
    dishes = "Fish stew with clams", "Beef stew with carrots", "Lemon tart", "Prawn curry"
    rows = ROWS + [{"entity": dish, "text": dish} for dish in dishes]
    (tmp_path / "reviews.jsonl").write_text("\n".join(map(json.dumps, rows)))
    given = options(f"index={tmp_path}/index/")
    assert (
        launch("--config=index", *given, f"--config.data={tmp_path}/reviews.jsonl", f"--workdir={tmp_path}/i")[0] == 0
    )
    status, output, _ = launch("--config=search", *given, "--config.query=friendly staff", f"--workdir={tmp_path}/q")
    assert status == 0 and "friendly staff: 3 for, 0 against; agreement" in output
    assert "Pier &lt;b&gt;" in (tmp_path / "q/report.html").read_text()

    with fairjax.open_index(tmp_path / "index") as index:

        def ranked(query, candidates=REVIEWS):
            return {match.entity: match for match in index.search(query, candidates=candidates).matches}

        staff = ranked("friendly staff")
        assert set(list(staff)[-2:]) == {"Curt", "Split"} and staff["Curt"].partial and not staff["Kind"].partial
        assert staff["Split"].support["friendly staff"][:2] == (1, 9)
        assert staff["Split"].evidence["friendly staff"] == ["The staff were friendly."]
        assert set(staff["Curt"].support["friendly staff"].against) < set(REVIEWS["Curt"])
        assert set(list(ranked("rude staff"))[:2]) == {"Curt", "Split"}
        assert next(iter(ranked("tacos"))) == "Green" and next(iter(ranked("seafood"))) == "Pier <b>"
        assert next(iter(ranked("friendly staff and seafood"))) == "Pier <b>"
        assert list(ranked("no seafood"))[-1] == "Pier <b>"
        assert ranked("no seafood")["Green"].evidence["no seafood"] == ["They serve no seafood."]
        quiet = ranked("not noisy")
        assert next(iter(quiet)) == "Green" and quiet["Pier <b>"].support["not noisy"][:2] == (0, 1)
        assert next(iter(ranked("a stew without seafood", dishes))) == "Beef stew with carrots"
        assert "No review clearly mentions “scuba diving”." in index.search("scuba diving").notes


def test_one_alternative_is_enough(launch, tmp_path):
    sushi, pizza = ["The sushi is wonderful.", "Great sushi."], ["The pizza is wonderful.", "Great pizza."]
    quiet, noisy = ["It is lovely and quiet.", "So quiet and calm."], ["It is far too noisy.", "Very loud in there."]
    reviews_of = {
        "Sushi": sushi + quiet,
        "Pizza": pizza + quiet,
        "Loud": sushi + pizza + noisy,
        "Mixed": [*sushi, "The pizza is awful.", "Terrible pizza.", "The worst pizza.", *quiet],
        "Both": ["Great sushi and great pizza.", sushi[0], pizza[0], *quiet],
        "Neither": ["The parking is wonderful.", "Great staff.", *quiet],
    }
    rows = [{"entity": entity, "text": text} for entity, texts in reviews_of.items() for text in texts]
    fairjax.run("index", data=rows, index=tmp_path / "i", judge="none", precision="float32", verbose=False)
    with fairjax.open_index(tmp_path / "i", precision="float32") as index:

        def ranked(query):
            return {match.entity: match for match in index.search(query).matches}

        either, wish = ranked("sushi or pizza, and quiet"), "sushi or pizza"
        assert set(list(either)[:3]) == {"Sushi", "Pizza", "Both"} and set(list(either)[-2:]) == {"Loud", "Neither"}
        assert {name for name, match in either.items() if match.partial} == {"Loud", "Neither"}
        for name, alone in (("Sushi", "sushi"), ("Pizza", "pizza"), ("Mixed", "sushi")):
            expected = index.search(tags=[alone, "quiet"], candidates=[name]).matches[0]
            assert either[name].score == pytest.approx(expected.score, rel=1e-3)
            assert either[name].evidence[wish] == expected.evidence[alone]
        assert either["Mixed"].support[wish][:2] == (2, 0) and either["Mixed"].alternatives[wish]["pizza"][:2] == (0, 3)
        assert either["Both"].support[wish][:2] == (3, 0)  # the review that names both counts once
        assert set(list(ranked("sushi or scuba diving"))[-2:]) == {"Pizza", "Neither"}
        assert next(iter(ranked("no sushi or pizza"))) == next(iter(ranked("neither sushi nor pizza"))) == "Neither"
    asked = options(f"index={tmp_path}/i", "query=sushi or pizza", "top=6")
    output = launch("--config=search", *asked, f"--workdir={tmp_path}/q")[1]
    assert "Wishes: sushi or pizza" in output and "(sushi: 2 for, 0 against; pizza: 0 for, 3 against)" in output
    assert items(tmp_path / "q")[0]["matches"][0]["alternatives"][wish].keys() == {"sushi", "pizza"}
