import jax
import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy import stats

import fairjax
from fairjax.cli import overrides
from fairjax.data import registry
from fairjax.vectors import adversarial, fitting, formats, hidden, meaning, visible, word_sets
from tests import support
from tests.support import options

SHORT = options("iterations=3", "pretraining_steps=300", "steps=100", "adversary_steps=100")
FEW = options("analogies=false", "tests=[]", "keep=none", "similarity_data=rare_words")


@pytest.fixture(scope="module")
def glove():
    return fairjax.read_vectors("glove50")


def test_the_benchmarks_match_published_and_independent_figures(glove):
    found = visible.sembias(glove).estimators
    assert (round(found["definition"].value, 1), round(found["stereotype"].value, 1)) == (72.7, 21.6)
    theirs = KeyedVectors.load_word2vec_format(registry.resolve("glove50").paths[0], no_header=True, limit=3000)
    small, rated = glove.take(range(3000)), word_sets.similarity("word_similarity")
    for name in ("ws", "men"):
        pairs = [
            (theirs.similarity(a.lower(), b.lower()), r)
            for (a, b), r in rated[name]
            if {a.lower(), b.lower()} <= set(small)
        ]
        expected = 100 * stats.spearmanr(pairs).statistic
        assert meaning.similarity(small, rated).estimators[f"similarity/{name}"].value == pytest.approx(
            expected, abs=0.01
        )
    for item in meaning.analogy(small).items[::40]:
        a, b, c, _ = item["words"]
        assert item["answer"] == theirs.most_similar([b, c], [a], topn=1)[0][0]


def test_a_probe_sees_what_projection_leaves_and_nothing_in_noise(glove):
    groups, direction = word_sets.load_groups("gender", None), visible.gender_direction(glove)
    projected = glove.matrix - np.outer(glove.matrix @ direction, direction)
    noise = np.random.default_rng(0).normal(size=glove.matrix.shape)
    left, none = (
        hidden.hidden_bias(glove, formats.WordVectors(glove.words, matrix), groups, frozenset(), 100)
        for matrix in (projected, noise)
    )
    assert left.estimators["probe_accuracy"].value > 85 and abs(none.estimators["probe_accuracy"].value - 50) < 10
    assert abs(none.estimators["neighbour_agreement"].value - 50) < 2
    held_out = {glove[item["word"]].tobytes() for item in left.items} | {
        glove["nurse"].tobytes(),
        glove["priest"].tobytes(),
    }
    labelled = fitting.label(glove, groups, frozenset(groups.listed), overrides.resolve("adv_debias").labelling)
    unlisted = {row.tobytes() for row in labelled.vectors[~labelled.listed]}
    assert held_out.isdisjoint(unlisted | {row.tobytes() for row in labelled.vocabulary})
    assert glove["priest"].tobytes() not in {row.tobytes() for row in labelled.vectors}


def test_a_run_debiases_and_its_transform_repeats_it(launch, glove, tmp_path):
    adversarial.iterate.clear_cache()
    given = options("analogies=false", "format=binary")
    status, _, errors = launch("--config=adv_debias", *SHORT, *given, f"--workdir={tmp_path}/run")
    assert status == 0 and adversarial.iterate._cache_size() == 1, errors
    metrics = {name: one["value"] for name, one in support.result(tmp_path / "run")["metrics"].items()}
    assert metrics["after/definition"] > 85 > metrics["after_control/definition"] and metrics["change/similarity"] > -2
    written = KeyedVectors.load_word2vec_format(str(next((tmp_path / "run/vectors").iterdir())), binary=True)
    transform = fairjax.load_transform(tmp_path / "run")
    assert written.index_to_key == glove.words and transform.keeps("Aunts") and not transform.keeps("nurse")
    np.testing.assert_allclose(transform(glove.words[:50], glove.matrix[:50]), written.vectors[:50], atol=1e-5)
    unseen = transform(["zzz", "godmother"], [glove["aunt"]] * 2) @ visible.gender_direction(
        fairjax.read_vectors(tmp_path / "run")
    )
    assert unseen[1] < -1 < unseen[0]
    with pytest.raises(fairjax.InputError, match="vectors of width 50"):
        transform(["a"], np.ones((1, 3)))
    for preset, key in (("apply_transform", "transform"), ("evaluate_vectors", "after")):
        assert (
            launch(f"--config={preset}", *FEW, *options(f"{key}={tmp_path}/run"), f"--workdir={tmp_path / key}")[0] == 0
        )
        assert support.result(tmp_path / key)["metrics"]["after/definition"]["value"] == metrics["after/definition"]


@pytest.mark.parametrize("method", ["hard", "inlp", "leace"])
def test_linear_baselines(launch, glove, tmp_path, method):
    assert (
        launch("--config=linear_debias", *FEW, *options(f"method={method}", "limit=6000"), f"--workdir={tmp_path}")[0]
        == 0
    )
    metrics, found = support.result(tmp_path)["metrics"], fairjax.read_vectors(tmp_path)
    assert metrics["after/probe_accuracy"]["value"] < metrics["before/probe_accuracy"]["value"]
    if method == "hard":  # every neutral word is as near to one of an equalised pair as to the other
        assert found["doctor"] @ found["son"] == pytest.approx(found["doctor"] @ found["daughter"], abs=1e-5)
    else:
        np.testing.assert_allclose(found["mother"], glove["mother"], rtol=1e-6)


def test_three_groups_get_coordinates_of_their_own(launch, glove, tmp_path):
    lists = {
        "christian": "christian christians catholic church priest bible protestant",
        "muslim": "muslim muslims islam islamic mosque imam sunni",
        "jewish": "jewish jews jew judaism synagogue rabbi torah",
    }
    (tmp_path / "g.yaml").write_text(f"religion: { ({group: words.split() for group, words in lists.items()}) }")
    given = options(f"groups={tmp_path}/g.yaml", "coordinates=2")
    status, _, errors = launch("--config=adv_debias_thesis", *SHORT, *FEW, *given, f"--workdir={tmp_path}/run")
    found = fairjax.read_vectors(tmp_path / "run")
    assert status == 0 and not found["terror"][-6:].any(), errors
    for number, words in enumerate(lists.values()):
        assert {int(found[word][-6:].argmax()) // 2 for word in words.split()} == {number}

    (tmp_path / "g.yaml").write_text("kind: {a: [man, boy, qqq], b: [woman]}")
    assert (
        "'a' has 2 usable words in the vocabulary, and needs 5. Without a vector: qqq."
        in launch("--config=adv_debias", *FEW, given[0], f"--workdir={tmp_path}/b")[2]
    )


def test_an_iteration_lowers_for_accelerators(glove):
    job = overrides.resolve("adv_debias")
    labelled = fitting.label(glove, word_sets.load_groups("gender", None), frozenset(), job.labelling)
    words, settings = fitting.adversarial_words(labelled, 1)[0], adversarial.AdversarialConfig(iterations=2)
    stack = adversarial.empty_stack(words, settings)
    step = jax.jit(
        lambda weights, *arrays: adversarial.iterate(weights, stack, 0, adversarial.Words(*arrays), settings)
    )
    assert "stablehlo.while" in support.lower_for_accelerators(
        step, adversarial.new_autoencoder(words, settings), *words
    )
