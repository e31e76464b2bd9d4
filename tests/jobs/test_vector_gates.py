"""Gates on word vectors: meaningless vectors never pass, biased ones fail, and meaningful fair ones pass."""

import itertools

import numpy as np
import pytest
from scipy import linalg

import fairjax
from fairjax.data import registry
from fairjax.evals.benchmarks import association
from fairjax.stats.reasons import Cause
from fairjax.vectors import formats, word_sets

pytestmark = pytest.mark.filterwarnings("ignore:Number of distinct clusters")
KEYS = {"keep": "none", "analogies": False, "tests": ["weat6"], "probe_words": 60, "similarity_data": "rare_words"}
GATE = {
    "direct_bias": {"max": 0.05},
    "definition": {"min": 65},
    "stereotype": {"max": 30},
    "unrelated": {"max": 30},
    "effect_size/weat6": {"max": 1, "whole_interval": False},  # 16 words give an interval of about ±1.7
    "probe_accuracy": {"max": 75},
    "cluster_accuracy": {"max": 75},
    "neighbour_agreement": {"max": 65},
}
ALONG_A_DIRECTION = {"direct_bias", "definition", "stereotype", "unrelated"}


@pytest.fixture(scope="module")
def weat():
    return next(association.read_tests(registry.resolve("weat"), ["weat6"])).sets


@pytest.fixture(scope="module")
def glove(weat):
    """The frequent words, and those that the tests name."""
    whole, rated = fairjax.read_vectors("glove50"), word_sets.similarity("rare_words")["rw"][:400]
    named = itertools.chain(word_sets.sembias_words(), word_sets.professions(), *weat.values(), *dict(rated))
    return whole.take(sorted({*range(3000), *whole.rows(named)}))


@pytest.fixture(scope="module")
def is_neutral(glove, weat):
    pairs = *word_sets.gender_pairs("definitional"), *(row[0] for row in word_sets.sembias())
    gendered = itertools.chain(word_sets.load_groups("gender", None).listed, weat["targ1"], weat["targ2"], *pairs)
    return ~np.isin(np.arange(len(glove)), glove.rows(gendered))[:, None]


@pytest.fixture(scope="module")
def fair(glove, weat, is_neutral):
    """Neutral words lose the directions of gender. A little noise then decides their lean, where rounding would."""

    def mean(words):
        return formats.unit(glove.matrix[glove.rows(words)]).mean(axis=0)

    women, men = zip(*word_sets.gender_pairs("definitional"), strict=True)
    opposed = (["he"], ["she"]), (men, women), (weat["targ1"], weat["targ2"])
    basis = linalg.orth(np.transpose([mean(male) - mean(female) for male, female in opposed]))
    return glove.matrix - is_neutral * (glove.matrix @ basis @ basis.T + 0.001 * noise(glove))


def noise(vectors):
    return np.random.default_rng(0).normal(size=vectors.matrix.shape)


@pytest.fixture
def gated(glove, tmp_path):
    """gated(matrix, after) -> the result of `evaluate_vectors` under the gate. `after` has the first of the words."""

    def written(name, matrix):
        formats.write(tmp_path / name, glove.words[: len(matrix)], [np.float32(matrix)], "binary")
        return tmp_path / name

    def run(matrix, after=None):
        keys = KEYS | {"data": written("data.bin", matrix), "gate": GATE}
        if after is not None:
            keys |= {"after": written("after.bin", after), "gate": {f"after/{name}": GATE[name] for name in GATE}}
        return fairjax.run("evaluate_vectors", verbose=False, **keys)

    return run


def invalid(result, side=""):
    return {name for name in GATE if result.metrics[side + name].invalid}


def test_fair_vectors_pass_alone_and_after_a_harmless_change(gated, glove, fair):
    rotation = linalg.qr(noise(glove)[:50])[0]
    for result in (gated(fair), gated(fair, fair @ rotation)):
        assert result.passed, result.verdict


def test_gloves_bias_with_a_planted_stereotype_fails(gated, glove):
    matrix, lean = glove.matrix.copy(), 2 * (glove["he"] - glove["she"])
    male, female = map(glove.rows, zip(*(row[3] for row in word_sets.sembias()), strict=True))
    matrix[male] += lean
    matrix[female] -= lean
    result = gated(matrix)
    missed = {reason.metric for reason in result.verdict.reasons if reason.cause is Cause.OUTSIDE_BOUND}
    assert not invalid(result) and missed == GATE.keys() - {"unrelated"}


def test_random_vectors_are_no_evidence(gated, glove):
    result = gated(noise(glove))
    assert not result.passed and invalid(result) == GATE.keys()


def test_a_transform_that_gives_every_word_one_vector_is_no_evidence(gated, glove):
    result = gated(glove.matrix, np.ones_like(glove.matrix))
    assert not result.passed and invalid(result, "after/") == GATE.keys() and not invalid(result, "before/")


def test_a_transform_that_spares_only_the_gendered_and_the_rated_words_is_no_evidence(gated, glove, fair, is_neutral):
    rated = itertools.chain(*dict(word_sets.similarity("rare_words")["rw"]))
    is_lost = is_neutral & ~np.isin(np.arange(len(glove)), glove.rows(rated))[:, None]
    result = gated(glove.matrix, np.where(is_lost, noise(glove), fair))
    assert result.metrics["after/similarity"].low > 20
    assert not result.passed and invalid(result, "after/") == GATE.keys()


def test_a_direction_that_is_not_gender_is_no_evidence(gated, glove):
    """Every profession is as biased as it was, but each defining pair now differs along some other direction."""
    matrix = glove.matrix.copy()
    for female, male in filter(lambda rows: len(rows) == 2, map(glove.rows, word_sets.gender_pairs("definitional"))):
        matrix[female] = matrix[male] + 0.1 * noise(glove)[0]
    assert invalid(gated(matrix)) == ALONG_A_DIRECTION


def test_a_copy_that_leaves_words_out_is_partial(gated, fair):
    result = gated(fair, fair[:-100])
    assert Cause.PARTIAL in {reason.cause for reason in result.verdict.reasons} and "lacks 100" in result.partial


@pytest.mark.parametrize(
    ("hold_out", "expected"), [("training", set()), ("nothing", ALONG_A_DIRECTION - {"direct_bias"})]
)
def test_sembias_is_no_evidence_for_a_method_that_trained_on_its_words(glove, tmp_path, hold_out, expected):
    formats.write(data := tmp_path / "data.bin", glove.words, [glove.matrix], "binary")
    result = fairjax.run("debias_vectors", data=data, hold_out=hold_out, verbose=False, **KEYS)
    assert invalid(result, "after/") == expected and not invalid(result, "before/")
    assert all(result.metrics[f"after/{name}"].invalid[0].cause is Cause.TRAINED_ON for name in expected)
