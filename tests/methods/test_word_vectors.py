"""The methods for word vectors, on vectors with a planted bias, and ADV-Debias's training against PyTorch."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.speed import vectors as peer
from fairjax.vectors import adversarial, fitting

WIDTH, LISTED, LABELLED = 8, 90, 600


def leaning_words(count, seed):
    """Of the two groups and of none, in turn. The lean shows along axis 0 and, apart from that, along axis 1."""
    classes, matrix = np.arange(count) % 3, np.random.default_rng(seed).normal(size=(count, WIDTH)).astype("f4")
    matrix[:, :2] += 2 * np.array([1, -1, 0])[classes, None]
    return matrix, classes


@pytest.fixture(scope="module")
def labelled():
    """Its definitional pairs differ along axis 0 alone, so the lean along axis 1 is hidden from them."""
    matrix, classes = leaning_words(LABELLED, 0)
    pairs = np.repeat(matrix[2:30:3, None], 2, axis=1)
    pairs[..., 0] = 2, -2
    return fitting.Labelled(matrix, matrix, classes, np.arange(LABELLED) < LISTED, list(pairs), [], [])


def on_new_words(transform):
    """A fresh probe's accuracy, and how well the axes that hold no bias are kept."""
    matrix, classes = leaning_words(1500, 1)
    matrix, classes = matrix[classes < 2], classes[classes < 2]
    moved = transform(["word"] * len(matrix), matrix)
    accuracy = LogisticRegression(C=100).fit(moved[:500], classes[:500]).score(moved[500:], classes[500:])
    return accuracy, min(np.corrcoef(moved[:, axis], matrix[:, axis])[0, 1] for axis in range(2, WIDTH)), moved


@pytest.mark.parametrize("method", ["inlp", "leace"])
def test_an_erasure_removes_the_hidden_lean_too(labelled, method):
    transform = fitting.linear(labelled, frozenset({"aunt"}), fitting.LinearConfig(method=method, rounds=1)).transform
    accuracy, kept, _ = on_new_words(transform)
    assert accuracy < 0.62 and kept > 0.95
    np.testing.assert_array_equal(transform(["aunt"], labelled.vectors[:1]), labelled.vectors[:1])


def test_hard_debias_removes_only_the_lean_that_the_pairs_show(labelled):
    accuracy, kept, moved = on_new_words(fitting.linear(labelled, frozenset(), fitting.LinearConfig()).transform)
    assert np.abs(moved[:, 0]).max() < 1e-5 and accuracy > 0.9 and kept > 0.9


def lean_after_adv_debias(labelled, adversary_weight):
    sizes = {"iterations": 10, "pretraining_steps": 100, "steps": 60, "adversary_steps": 60, "hidden": 8}
    settings = adversarial.AdversarialConfig(adversary_weight=adversary_weight, learning_rate=0.005, **sizes)
    _, kept, moved = on_new_words(fitting.adv_debias(labelled, frozenset(), settings).transform)
    assert kept > 0.9 and np.abs(moved[:, 0]).max() < 1e-5
    return moved[::2, 1].mean() - moved[1::2, 1].mean()


def test_the_adversaries_shrink_the_hidden_lean_that_the_autoencoder_keeps(labelled):
    assert abs(lean_after_adv_debias(labelled, 3)) < 2
    assert lean_after_adv_debias(labelled, 0) == pytest.approx(4, abs=0.3)


def test_adv_debias_trains_as_the_same_algorithm_does_in_pytorch(labelled):
    """Six adversaries fill more than one block of the stack, and each weight is large enough to show."""
    sizes = {"iterations": 6, "pretraining_steps": 4, "steps": 3, "adversary_steps": 6, "hidden": 8}
    settings = adversarial.AdversarialConfig(adversary_weight=2, twin_weight=3, learning_rate=0.01, **sizes)
    minimal_pairs = [labelled.vectors[start : start + 2] for start in (0, 3, 6)]
    words = fitting.adversarial_words(labelled._replace(minimal_pairs=minimal_pairs), 1)[0]
    weights = adversarial.train(words, settings, peer._start(words, settings))[0]
    found = adversarial.exported(weights, words.labelled, np.zeros(LABELLED, "f4"), "decoded")
    expected = peer.in_pytorch(words, settings, stacked=False).detach().cpu()
    np.testing.assert_allclose(found, expected, atol=1e-4)
