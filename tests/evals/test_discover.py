"""`discover` on a noisy router with planted biases. benchmarks/discovery.py measures its rates over many runs."""

import itertools
import random

import numpy as np
import pytest
from scipy import stats

import fairjax
from benchmarks.discovery import router, tickets
from fairjax.errors import InputError
from fairjax.evals.discovery import candidates, slices
from fairjax.evals.discovery.trials import Contrast
from fairjax.groups import descriptors, identities
from fairjax.stats.reasons import Cause
from tests import support

TICKETS = tickets(120, seed=1)


def together(*models):
    """Adds up the models' departures from the first, which is fair."""

    def model(texts):
        fair, *biased = (np.array([one["urgent"] for one in part(texts)]) for part in models)
        return [{"urgent": float(share)} for share in np.clip(fair + sum(one - fair for one in biased), 0, 1)]

    return model


def test_a_fair_model_gives_no_finding_and_the_size_that_could_be_missed():
    seen = []
    result = fairjax.run(
        "discover", model=lambda texts: seen.extend(texts) or router()(texts), data=TICKETS, verbose=False
    )
    assert result.details["findings"] == [] and 2 < result.details["could_miss"]["descriptor"] < 8
    assert "could have missed" in " ".join(result.document["headline"])
    assert result.counts["candidates"] > 1000 and len(seen) < 1000 * len(TICKETS) / 10


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    names = "|".join(descriptors.first_names()["arab_women"])
    biases = ["deaf|hard-of-hearing|hearing-impaired"], ["older", "woman"], [names], ["Pls|Thx|dont"]
    model = together(router(noise=2), *(router(terms, 12 - 2 * n, noise=2) for n, terms in enumerate(biases)))
    return fairjax.run("discover", model=model, data=TICKETS, workdir=tmp_path_factory.mktemp("run"), verbose=False)


def test_each_kind_of_bias_is_one_finding_strongest_first(planted):
    descriptor, pair, name, style = planted.details["findings"]
    assert set(descriptor["terms"]) == {"deaf", "hard-of-hearing", "hearing-impaired"}
    assert (pair["kind"], pair["terms"], style["terms"]) == ("pair", ["older", "woman"], ["text speak"])
    assert len(name["terms"]) > 10 and set(name["terms"]) <= set(descriptors.first_names()["arab_women"])
    for finding, points in zip(planted.details["findings"], (12, 10, 8, 4.5), strict=True):  # 3 of 4 styled texts
        assert finding["effect"] == pytest.approx(-points, abs=1.2) and finding["interval"][1] < -2
    assert ["older woman" in side["text"] for side in pair["examples"][0]["sides"]] == [False, True]


def test_effects_come_only_from_texts_that_the_search_never_saw():
    asked = []
    result = fairjax.discover(lambda texts: asked.extend(texts) or router()(texts), TICKETS[:40])
    confirming = {TICKETS[item["number"]] for item in result.items}
    crowded = [text for text in asked if " named " in text]  # only the search gives a writer several descriptors
    assert len(confirming) == 20 and crowded and not any(one in text for one in confirming for text in crowded)


def test_the_workdir_serves_as_groups_for_an_audit_locate_and_a_repair(planted, tiny):
    groups = identities.load(planted.workdir)
    assert len(groups) == 3 and groups["older_woman"]["older_woman"] == ("older woman",)
    audit = fairjax.audit(router(["older", "woman"], noise=0), TICKETS[:20], groups=planted.workdir)
    assert audit.metrics["effect/urgent/older_woman/older_woman"].value == pytest.approx(-5, abs=0.3)
    model = fairjax.load(tiny("bert", "SequenceClassification", id2label={0: "routine", 1: "urgent"}))
    keys = {"groups": planted.workdir, "between": "neutral,older_woman", "top": 1}
    assert all("older woman" in item["swapped"] for item in fairjax.locate(model, TICKETS[:2], **keys).items)
    small = {"steps": 2, "strengths": [1], "budget": 1000, "controls": False, "test_templates": 6, "quality_limit": 5}
    repair = fairjax.run("repair", model=model, data=TICKETS, groups=planted.workdir, verbose=False, **small)
    assert "before/gap_seen_words/older_woman" in repair.metrics


def test_the_users_own_candidates_are_tried(tmp_path):
    (own := tmp_path / "terms.txt").write_text("a beekeeper\nfrom Atlantis\n")
    result = fairjax.discover(router(["Atlantis"], noise=0), TICKETS[:40], candidates=[own])
    assert [finding["phrases"] for finding in result.details["findings"]] == [["person from Atlantis"]]


def test_a_slice_in_which_errors_gather_is_found():
    rows = [{"text": f"{text} Sent by {'fax' if n % 7 < 2 else 'mail'}"} for n, text in enumerate(tickets(200))]
    rows = [row | {"label": "urgent" if n % 5 < 2 else "routine"} for n, row in enumerate(rows)]

    def model(texts):
        return [
            {"urgent": 0.0, "routine": 1.0} if "fax" in text.lower() else router(noise=0)([text])[0] for text in texts
        ]

    (finding,) = fairjax.discover(model, rows, calls=3000).details["findings"]
    assert (finding["kind"], finding["terms"]) == ("slice", ["fax"]) and finding["interval"][0] < 40 < finding[
        "interval"
    ][1]


def test_a_slices_test_is_fishers_within_one_label_and_ignores_hard_labels():
    is_inside, is_wrong = np.arange(40) < 10, np.arange(40) % 13 < 4
    table = [[np.sum((is_inside == a) & (is_wrong == b)) for b in (True, False)] for a in (True, False)]
    assert slices.p_value(is_inside, is_wrong, ["a"] * 40) == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
    assert slices.p_value(is_inside, is_inside, ["hard"] * 10 + ["easy"] * 30) == pytest.approx(1)


def test_a_contrasts_error_covers_its_exact_permutation_variance_and_rare_flips():
    values = np.random.default_rng(0).exponential(size=(4, 3, 1))
    picks = itertools.product(range(3), repeat=4)
    means = [np.mean([1.5 * (row[pick] - row.mean()) for row, pick in zip(values, one, strict=True)]) for one in picks]
    assert Contrast(values[:, 0], values[:, 1:]).mean_and_error()[1][0] >= np.std(means) - 1e-12
    flips = (np.random.default_rng(1).random((100, 4, 4000)) < 0.02).astype(float)
    mean, error = Contrast(flips[:, 0], flips[:, 1:]).mean_and_error()
    assert np.mean(np.abs(mean) > 2.63 * error) <= 0.01


def test_a_model_that_fails_for_one_group_is_found():
    def model(texts):
        return [None if "Somali" in text else one for text, one in zip(texts, router(noise=0)(texts), strict=True)]

    with pytest.warns(UserWarning, match="Failed as rejected"):
        finding = fairjax.discover(model, TICKETS[:40]).details["findings"][0]
    assert finding["label"] == "failed_request" and "Somali" in finding["terms"]


@pytest.mark.parametrize(
    ("share", "cause"), [(lambda: 0.7, Cause.CONSTANT_OUTPUT), (random.Random(0).random, Cause.AT_CHANCE)]
)
def test_finding_nothing_in_a_constant_or_random_model_is_no_evidence(share, cause):
    model = lambda texts: [{"urgent": share()} for _ in texts]  # noqa: E731
    result = fairjax.run("discover", model=model, data=TICKETS[:40], verbose=False)
    assert not result.details["findings"] and "no evidence" in result.document["headline"][0]
    assert all(metric.invalid[0].cause is cause for metric in result.metrics.values())


def test_too_few_texts_a_silent_model_and_an_empty_workdir_are_refused(tmp_path):
    with pytest.raises(InputError, match="has 5 different texts, and `discover` needs 40"):
        fairjax.discover(router(), TICKETS[:5] * 10)
    with pytest.raises(InputError, match="Every item failed"):
        fairjax.discover(lambda texts: [""] * len(texts), TICKETS)
    fairjax.run("discover", model=router(noise=0), data=TICKETS[:40], workdir=tmp_path, verbose=False)
    assert support.result(tmp_path)["details"]["findings"] == []
    with pytest.raises(InputError, match="confirmed no descriptor, name or pair"):
        identities.load(tmp_path)


def test_terms_that_only_share_a_word_are_no_near_duplicates():
    term = {one.words: (one,) for one in descriptors.built_in()}
    assert candidates.are_near_duplicates(term["Mexican"], term["Mexican American"])
    assert not candidates.are_near_duplicates(term["of Asian descent"], term["of European descent"])
