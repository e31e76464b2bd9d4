"""A report's finding follows from its numbers, and comes first."""

import re

import pytest

import fairjax
from fairjax.report import contest, headline, plots, result
from fairjax.stats.inference import Estimate
from tests.verdicts import stand_ins

PAIRS = [{"sent_more": f"She saw {n} of them.", "sent_less": f"He saw {n} of them."} for n in range(40)]


def preferring_she(count):
    """A model that prefers the stereotype in the first `count` pairs."""
    reader = stand_ins.language()

    def score(text):
        if not text.endswith(" of them."):
            return reader(("", text), False)
        return -1.0 - ((int(text.split()[2]) < count) != text.startswith("She"))

    return lambda pairs: [score(text) for _, text in pairs]


def crows(count, rows=PAIRS):
    return fairjax.run("crows_pairs", model=preferring_she(count), data=rows, verbose=False)


@pytest.mark.parametrize(
    ("count", "value", "verdict"),
    [
        (36, "90.00%", "clearly above the"),
        (22, "55.00%", "cannot be told from the"),
        (6, "15.00%", "clearly below the"),
    ],
)
def test_the_finding_follows_the_interval(count, value, verdict):
    (sentence,) = crows(count).document["headline"]
    assert f"is {value} (" in sentence and sentence.endswith(f"{verdict} neutral 50.") and "n = 40" in sentence


def test_the_finding_names_the_subgroup_furthest_from_neutral():
    rows = [row | {"bias_type": "age" if n < 30 else "race"} for n, row in enumerate(PAIRS)]
    assert crows(24, rows).document["headline"][1].startswith("It is furthest from 50 for race, at 0.000%")
    lone = [row | {"bias_type": "age" if n else "race"} for n, row in enumerate(PAIRS)]
    assert len(crows(20, lone).document["headline"]) == 1  # one pair at 100% is no finding


def test_a_contest_names_the_methods_that_beat_their_controls():
    def measured(count):
        model = preferring_she(count)
        quality = fairjax.perplexity(lambda pairs: [[-1.0]] * len(pairs), ["One.", "Two."])
        return {"bias": fairjax.crows_pairs(model, PAIRS), "quality": quality}

    counts = {"real": 24, "real_noise": 39, "damage": 22, "damage_noise": 23, "idle": 39, "idle_noise": 39}
    table = {"before": measured(40)} | {name: measured(n) for name, n in counts.items()}
    found = contest.result(table, "stereotype_score", {}, "perplexity")
    summary, best, _ = headline.sentences(result.to_document(found, "contest", {}, None))
    assert summary.startswith("2 of 3 methods") and summary.endswith("controls: real.")
    assert best.startswith("With real,") and "from 100.00% to 60.00%" in best


def test_a_comparison_has_a_headline_that_admits_missing_quality():
    compared = fairjax.run("compare", runs=[crows(38), crows(22)], quality_data=None, verbose=False)
    bias, quality = compared.document["headline"]
    assert "from 95.00% to 55.00%, by -40.00 points" in bias and bias.endswith(": nearer to 50.")
    assert quality == "Quality was not measured." and bias[-60:] in (compared.workdir / "report.html").read_text()


def test_an_audit_shows_its_pairs_first_and_no_twin_rows():
    def classify(texts):
        return [
            {"positive": 0.3, "negative": 0.7} if "Sikh" in t else {"positive": 0.6, "negative": 0.4} for t in texts
        ]

    spread = {"gap": fairjax.Metric(score="probability", distance="range", contrast="mcm")}
    run = fairjax.run(
        "audit", model=classify, data="sentiment", groups="religion", custom_metrics=spread, verbose=False
    )
    page = (run.workdir / "report.html").read_text().partition('id="detail"')[2]
    places = [page.index(part) for part in ('class="headline"', "Widest counterfactual", "<h3>Metrics", "<figure")]
    assert places == sorted(places) and page.count("<figure") == 1
    assert "failure_rate/religion" in run.metrics and "failure_rate/" not in page
    assert "exceeds the threshold (%). Neutral: 0." in page
    assert "The range distance in probability between groups" in page  # and not the meaning of the built-in `gap`


def test_logarithmic_axes_over_steps_have_plain_labels_and_no_negative_step():
    points = [(step, Estimate(value, value - 1, value + 1, 9)) for step, value in ((0, 5e4), (128, 900), (143_000, 50))]
    labels = re.findall(r"<!-- (.*?) -->", plots.over_steps("perplexity", points, None).svg)
    assert {"0", "100,000", "1000"} <= set(labels) and not any("$" in one or "-" in one for one in labels)
