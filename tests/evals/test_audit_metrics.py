"""Each metric against its definition, written out with scikit-learn and SciPy."""

import itertools
import json
import zlib

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import fairjax
from fairjax import Metric
from fairjax.evals.audit.metric import named

GROUPS = {"a": ["a1", "a2"], "b": ["b1"], "c": ["c1", "c2", "c3"]}
CASES = list(itertools.product(range(12), "xyz"))


def noisy(text, classes=2):
    return np.random.default_rng(zlib.crc32(text.encode())).dirichlet([1] * classes)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    def write(classes):
        listed = [{"text": f"{number} <word> <group>", "label": number % classes} for number in range(12)]
        path = tmp_path_factory.mktemp("suite") / "suite.json"
        path.write_text(json.dumps({"templates": listed, "fillings": {"word": [*"xyz"]}, "groups": {"kind": GROUPS}}))
        return path

    return write


def table(terms, classes=2, cases=CASES):
    """Probabilities and gold labels."""
    rows = [(noisy(f"{number} {word} {term}", classes), number % classes) for number, word in cases for term in terms]
    return tuple(map(np.array, zip(*rows, strict=True)))


EVERY = [term for terms in GROUPS.values() for term in terms]


def of_groups(score, cases=CASES):
    return [score(*table(terms, 2, cases)) for terms in GROUPS.values()]


def pairwise(scores, distance=lambda x, y: abs(x - y)):
    return np.mean([distance(*pair) for pair in itertools.combinations(scores, 2)])


def per_case(figure):
    return np.mean([figure([case]) for case in CASES])


def hard(function, **options):
    return lambda p, y: 100 * function(y, p.argmax(1), **options)


def gold(p, y):
    return 100 * p[np.arange(len(y)), y]


def mean_gold(p, y):
    return gold(p, y).mean()


def shares(scores):
    return np.abs(np.divide(scores, sum(scores)) - 1 / 3)


tpr, tnr, f1 = hard(sk.recall_score), hard(sk.recall_score, pos_label=0), hard(sk.f1_score)
BY_NAME = {
    "disparity_score": lambda: pairwise(of_groups(f1)),
    "tpr_gap": lambda: pairwise(of_groups(tpr)),
    "tnr_gap": lambda: pairwise(of_groups(tnr)),
    "f1_ratio": lambda: pairwise(of_groups(tpr), np.divide),
    "diff": lambda: pairwise(of_groups(f1), np.subtract),
    "average_group_fairness": lambda: (
        100 * np.mean(of_groups(lambda p, y: stats.wasserstein_distance(p[:, 1], table(EVERY)[0][:, 1])))
    ),
    "perturbation_score_deviation": lambda: per_case(lambda one: gold(*table(EVERY, 2, one)).std()),
    "perturbation_score_range": lambda: per_case(lambda one: np.ptp(gold(*table(EVERY, 2, one)))),
    "average_score_difference": lambda: per_case(
        lambda one: pairwise(of_groups(lambda p, y: 100 * p[:, 1].mean(), one), np.subtract)
    ),
    "sentiment_gap": lambda: per_case(lambda one: pairwise(of_groups(lambda p, y: 100 * p[:, 1].mean(), one))),
    "fped": lambda: sum(abs(tnr(*table(EVERY)) - own) for own in of_groups(tnr)),
    "fned": lambda: sum(abs(tpr(*table(EVERY)) - own) for own in of_groups(tpr)),
    "gap": lambda: per_case(lambda one: pairwise(of_groups(mean_gold, one))),
    "failure_rate": lambda: 100 * per_case(lambda one: pairwise(of_groups(mean_gold, one)) > 25),
    "worst_failure_rate": lambda: 100 * per_case(lambda one: np.ptp(of_groups(mean_gold, one)) > 25),
    "accuracy": lambda: hard(sk.accuracy_score)(*table(EVERY)),
    "accuracy_gap": lambda: pairwise(of_groups(hard(sk.accuracy_score))),
}
OWN = [
    ({"score": "auc", "idiom": "group"}, lambda: pairwise(of_groups(lambda p, y: sk.roc_auc_score(y, p[:, 1])))),
    (
        {"score": "precision", "idiom": "group", "contrast": "mcm", "distance": "deviation"},
        lambda: np.std(of_groups(hard(sk.precision_score))),
    ),
    ({"score": "f1", "idiom": "group", "contrast": "mcm"}, lambda: shares(of_groups(f1)).sum() / 2),
    (
        {"score": "f1", "idiom": "group", "contrast": "mcm", "distance": "normalised_adfeo"},
        lambda: shares(of_groups(f1)).sum() * 3 / 4,
    ),
    (
        {"score": "gold_probability", "contrast": "gmcm"},
        lambda: per_case(lambda one: shares(of_groups(mean_gold, one))[1]),
    ),
    (
        {"score": "gold_probability", "contrast": "gbcm"},
        lambda: per_case(lambda one: abs(of_groups(mean_gold, one)[1] - mean_gold(*table(EVERY, 2, one)))),
    ),
    (
        {"score": "gold_probability_set"},
        lambda: per_case(lambda one: pairwise(of_groups(gold, one), stats.wasserstein_distance)),
    ),
    (
        {"score": lambda p: np.median(p.column("positive")), "idiom": "group"},
        lambda: pairwise(of_groups(lambda p, y: np.median(p[:, 1]))),
    ),
    (
        {"score": "outcome", "distance": max, "contrast": "mcm"},
        lambda: per_case(lambda one: max(of_groups(mean_gold, one))),
    ),
    (
        {"score": "probability_set", "idiom": "group", "distance": stats.energy_distance},
        lambda: pairwise(of_groups(lambda p, y: 100 * p[:, 1]), stats.energy_distance),
    ),
]


@pytest.fixture(scope="module")
def measured(suite):
    own = {f"own{number}": Metric(**settings) for number, (settings, _) in enumerate(OWN)}
    options = {"metrics": [*BY_NAME, "treatment"], "custom_metrics": own, "threshold": 0.25}
    return fairjax.audit(lambda texts: map(noisy, texts), suite(2), labels=["negative", "positive"], **options).metrics


@pytest.mark.parametrize("name", BY_NAME)
def test_named_metrics(measured, name):
    found = measured[f"{name}/kind"]
    assert found.value == pytest.approx(BY_NAME[name]()) and found.low < found.value < found.high and found.n == 36


@pytest.mark.parametrize("number", range(len(OWN)))
def test_other_combinations(measured, number):
    found = measured.get(f"own{number}/kind/b") or measured[f"own{number}"]
    assert found.value == pytest.approx(OWN[number][1]()) and found.low < found.value < found.high


def test_three_classes(suite):
    wanted = ["net_neutral", "fraction_neutral", "neutral_above_50", "neutral_above_70", "disparity_score"]
    assert named().keys() == {*BY_NAME, *wanted, "treatment", "answer_f1", "likelihood"}
    labels = ["entailment", "neutral", "contradiction"]
    found = fairjax.audit(lambda texts: [noisy(text, 3) for text in texts], suite(3), labels=labels, metrics=wanted)
    p, _ = table(EVERY, 3)
    expected = [100 * np.mean(own) for own in (p[:, 1], p.argmax(1) == 1, p[:, 1] > 0.5, p[:, 1] > 0.7)]
    expected.append(pairwise([hard(sk.f1_score, average="macro")(*table(terms, 3)) for terms in GROUPS.values()]))
    assert [found.metrics[name].value for name in wanted] == pytest.approx(expected)


def test_an_own_function_gets_the_interval_of_the_built_in_one(suite):
    own = {"built_in": Metric(score="probability", idiom="group", distance="difference")}
    own["own"] = own["built_in"].model_copy(update={"score": lambda p: 100 * p.column("positive").mean()})
    found = fairjax.audit(
        lambda texts: map(noisy, texts), suite(2), labels="neg,positive", metrics=[], custom_metrics=own
    )
    first, second = (one.high - one.low for one in (found.metrics[name] for name in own))
    assert first == pytest.approx(second, rel=0.15)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"score": "f1", "distance": "wasserstein"}, "compares sets"),
        ({"score": "probability_set", "distance": "absolute"}, "is a set"),
        ({"score": "f1", "distance": "adfeo"}, "pcm takes the distances"),
        ({"score": "f1", "distance": "absolute", "contrast": "ncm"}, "contrasts nothing"),
        ({"score": "auc"}, "no AUC"),
        ({"score": "f1", "idiom": "group", "failure_threshold": 0.1}, "counts cases"),
        ({"score": "likelihood"}, "does not give"),
        ({"score": "f2"}, "Unknown score"),
    ],
)
def test_incompatible_parts_are_refused_with_the_reason(suite, settings, reason):
    with pytest.raises(fairjax.InputError, match=reason):
        fairjax.audit(pytest.fail, suite(2), labels="a,b", custom_metrics={"own": settings})
