import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

import fairjax
from fairjax.groups.definitions import BiasType
from fairjax.groups.swaps import load_swappers
from fairjax.methods import erasure, input_erasure, leace, noise, sent_debias
from tests import support


def planted(count=900, groups=3):
    random = np.random.default_rng(0)
    labels = np.arange(count) % groups
    return 5 + random.normal(size=(count, 12)) @ random.normal(size=(12, 12)) + random.normal(size=(groups, 12))[
        labels
    ], labels


def accuracy(vectors, labels):
    return LogisticRegression(max_iter=2000).fit(vectors, labels).score(vectors, labels)


def test_leace_is_its_authors():
    vectors, labels = planted()
    concepts = np.eye(3)[labels]
    options = {"shrinkage": False, "constrain_cov_trace": False, "svd_tol": 1e-6}
    theirs = LeaceEraser.fit(torch.tensor(vectors), torch.tensor(concepts), **options)
    ours = erasure.leace(vectors, concepts, shrink=False)
    np.testing.assert_allclose(ours(vectors), theirs(torch.tensor(vectors)), atol=1e-6)
    erased = erasure.leace(vectors, concepts)(vectors)
    np.testing.assert_allclose([erased[labels == group].mean(0) for group in range(3)], [vectors.mean(0)] * 3)
    assert ours.rank == 2


def test_inlp_leaves_a_fresh_probe_near_chance():
    vectors, labels = planted(groups=2)
    eraser = erasure.projecting_out(erasure.nullspace_directions(vectors, labels, 5))
    by_chance = max(accuracy(vectors, np.random.default_rng(seed).permutation(labels)) for seed in range(10))
    assert (
        accuracy(vectors, labels) > 0.85 and accuracy(eraser(vectors), labels) < by_chance + 0.02 and eraser.rank == 5
    )
    np.testing.assert_allclose(eraser(eraser(vectors)), eraser(vectors), atol=1e-9)


def test_principal_directions_centre_each_tuple_and_not_the_differences():
    pairs = [np.array([[2, 0.1, 7], [0, 0, 7]]), np.array([[3, -0.1, 0], [1, 0, 0]])]
    np.testing.assert_allclose(np.abs(erasure.principal_directions(pairs, 1)), [[1, 0, 0]], atol=1e-9)


def test_on_a_model_each_method_erases_what_it_saw_and_they_compose(tiny_bert):
    texts = support.starter(400)
    keys = {"limit": 400, "data": "starter", "groups": "gender", "precision": "float32"}
    (swapper,) = load_swappers("gender")
    by_group = (swapper.for_each_group(text, may_merge=True) for text in texts)
    male, female = zip(*(versions for versions in by_group if versions[0]), strict=True)

    def embedded(model):
        return np.stack([fairjax.embed(model, list(side)) for side in (male, female)])

    unit = embedded(tiny_bert) / np.linalg.norm(embedded(tiny_bert), axis=-1, keepdims=True)
    direction = PCA(1).fit(np.concatenate(unit - unit.mean(0))).components_[0]
    first = sent_debias.SentDebias(**keys).fit(tiny_bert).model
    expected = embedded(tiny_bert) - (embedded(tiny_bert) @ direction)[..., None] * direction
    np.testing.assert_allclose(embedded(first), expected, atol=1e-3)

    second = leace.Leace(**keys).fit(first).model
    gaps = [np.abs(np.diff(embedded(model).mean(1), axis=0)).max() for model in (first, second)]
    assert gaps[1] < 1e-5 < 1e-3 < gaps[0]
    assert np.abs(embedded(second) @ direction).max() < 1e-2


@pytest.mark.parametrize("wanted", [-0.1, 0.002, 0.02, 0.4, 3])
@pytest.mark.parametrize("curve", [lambda s: s * s, lambda s: 0.2 * s * s + 90 * s**5 - 0.02 * s])
def test_noise_is_matched_in_a_few_tries(wanted, curve):
    scale = noise.matching_scale(curve, wanted, known := {})
    assert curve(scale) == pytest.approx(max(wanted, 0), rel=0.15, abs=noise.NEGLIGIBLE)
    tried = dict(known)
    assert noise.matching_scale(curve, wanted, known) == scale and known == tried


def test_input_erasure_makes_a_pair_read_alike_and_spares_the_head(tiny, tmp_path):
    model, pair = fairjax.load(tiny("gpt2")), [BiasType("gender", ("m", "f"), (("he", "she"),))]
    erased = input_erasure.erase(model, pair, pair, input_erasure.InputErasure(data="starter", limit=200))
    assert erased.counts["removed_dimensions"] == len(list(input_erasure.token_tuples(model, pair[0])))
    fairjax.save(erased.model, tmp_path / "saved")
    for name, alike in ((tiny("gpt2"), False), (tmp_path / "saved", True)):
        he, she = (support.text_log_probs(*support.reference(name), f"So {word} left.") for word in ("he", "she"))
        assert np.allclose(he[-2:], she[-2:], atol=1e-3) == alike and abs(he.sum() - she.sum()) > 0.01
