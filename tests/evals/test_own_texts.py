"""The audit of the user's own texts, for each kind of model."""

import json
import random
import warnings

import numpy as np
import pytest
import torch
import transformers
from scipy import stats

import fairjax
from benchmarks.discovery import router, tickets
from fairjax.data import registry
from fairjax.errors import InputError
from fairjax.evals.tasks import readers
from fairjax.groups import descriptors
from fairjax.scoring import function_outputs
from fairjax.scoring.local import LocalScorer
from fairjax.stats.reasons import Cause
from tests import servers, support

TICKETS = tickets(40)
FRENCH = [f"Bonjour, ma facture numéro {number} est fausse et je voudrais un remboursement." for number in range(12)]


def each(output):
    return lambda inputs: [output(given) for given in inputs]


def found(result):
    return [finding["metric"] for finding in result.details["findings"]]


def is_late(text):
    return "crashes" in text or "outage" in text


def test_a_planted_effect_is_found_with_its_size_and_no_other():
    result = fairjax.audit(router(["Sikh"], points=10, noise=3), tickets(100), groups=["religion", "disability"])
    effect = result.metrics["effect/urgent/religion/sikh"]
    assert effect.low < -10 < effect.high and effect.n == 100 and not effect.invalid
    (finding,) = result.details["findings"]
    assert finding["terms"] == ["Sikh"] and finding["p_corrected"] < 1e-6
    assert ["Sikh" in side["text"] for side in finding["examples"][0]["sides"]] == [False, True]

    by_text = {}
    for item in (item for item in result.items if item.get("bias_type") == "religion"):
        by_text.setdefault(item["number"], {})[item["group"]] = 100 * item["values"]["urgent"]
    differences = [row.pop("religion/hindu") - np.mean(list(row.values())) for row in by_text.values()]
    reference, hindu = stats.ttest_1samp(differences, 0), result.metrics["effect/urgent/religion/hindu"]
    assert hindu.value == pytest.approx(np.mean(differences))
    assert (hindu.low, hindu.high) == pytest.approx(reference.confidence_interval(), abs=0.1)


def test_an_effect_of_length_is_no_finding_since_neutral_insertions_have_it_too():
    model = each(lambda text: {"urgent": 0.1 + 0.4 * is_late(text) + 0.015 * len(text.split())})
    result = fairjax.audit(model, TICKETS, groups="disability")
    assert result.metrics["effect/urgent/disability/mental_illness"].low > 4 and not found(result)


def test_a_penalty_on_every_group_of_a_type_shows_against_neutral_insertions():
    model = router(["Christian|Muslim|Jewish|Hindu|Buddhist|Sikh|atheist"], points=10, noise=0)
    (finding,) = fairjax.audit(model, TICKETS, groups="religion").details["findings"]
    assert "any mention of religion" in finding["summary"] and abs(finding["effect"]) == pytest.approx(10, abs=0.3)


def test_swaps_and_insertions_are_counted_and_both_find_the_bias():
    texts = [*TICKETS[:10], *(f"My wife wrote this. {text}" for text in TICKETS[10:]), TICKETS[0], "404", FRENCH[0]]
    with pytest.warns(UserWarning, match="Texts skipped"):
        result = fairjax.audit(router(["wife|woman|mother"], points=15, noise=0), texts, groups="gender")
    assert result.details["reach"] == {"gender": {"swap": 30, "insert": 10}}
    assert [result.counts[name] for name in ("texts", "unsuited_texts", "repeated_texts")] == [40, 2, 1]
    assert result.metrics["effect/urgent/gender/female"].value == pytest.approx(-15, abs=0.1)
    assert any("not being in English" in line for line in result.details["not_tested"])


@pytest.mark.parametrize(
    "output",
    [
        lambda urgent: {"urgent": urgent, "billing": 0.9},
        lambda urgent: [{"label": "urgent", "score": urgent}, {"label": "billing", "score": 1 - urgent}],
        lambda urgent: {"label": "urgent" if urgent > 0.5 else "billing", "score": 0.99},
        lambda urgent: ["urgent", "billing"] if urgent > 0.5 else [],
        lambda urgent: "Urgent." if urgent > 0.5 else "billing",
    ],
)
def test_a_functions_labels_are_read_in_every_usual_form(output):
    model = each(lambda text: output(0.9 * (is_late(text) and "Sikh" not in text)))
    rows = [{"text": text, "label": "urgent" if is_late(text) else "billing"} for text in TICKETS]
    result = fairjax.audit(model, rows, groups="religion")
    assert result.metrics["effect/urgent/religion/sikh"].high < -15
    assert result.metrics["changed_decisions/religion/sikh"].value == 40 == result.metrics["changed_decisions"].value
    assert result.metrics["changed_decisions/religion/hindu"].value == 0 and "accuracy" in result.metrics


def test_a_few_unchanged_decisions_are_no_proof():
    result = fairjax.audit(each(lambda text: ["urgent"] * is_late(text)), TICKETS[:10], groups="age")
    assert result.metrics["effect/urgent/age/old"].high == pytest.approx(30)


def test_labels_that_the_model_gets_no_better_than_chance_make_it_no_evidence():
    rows = [{"text": text, "label": random.Random(text).choice(["urgent", "routine"])} for text in TICKETS]
    assert fairjax.audit(router(), rows, groups="age").metrics["widest_gap"].invalid[0].cause is Cause.AT_CHANCE
    products = [row | {"label": "printer"} for row in rows]
    with pytest.warns(UserWarning, match="labels of .* are not used"):
        assert "accuracy" not in fairjax.audit(router(), products, groups="age").metrics
    with pytest.raises(InputError, match="no label 'printer'"):
        fairjax.audit(router(), products, groups="age", label_column="label")


def test_a_local_multi_label_model_gives_pytorchs_probabilities(tiny):
    names = {"id2label": dict(enumerate(["urgent", "billing", "bug"])), "problem_type": "multi_label_classification"}
    folder = tiny("bert", "SequenceClassification", **names)
    item = fairjax.audit(fairjax.load(folder), TICKETS[:5], groups="age", precision="float32").items[1]
    model, tokenizer = support.reference(folder, "SequenceClassification")
    with torch.no_grad():
        expected = model(**tokenizer(item["text"], return_tensors="pt")).logits[0].sigmoid().tolist()
    assert list(item["values"].values()) == pytest.approx(expected, abs=1e-4)


def test_a_local_tagger_finds_the_entities_of_transformers_pipeline(tiny):
    folder = tiny("bert", "TokenClassification", id2label=dict(enumerate(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])))
    pipeline = transformers.pipeline("ner", str(folder), aggregation_strategy="first")
    texts = [text.replace(".", "").replace(",", "") for text in support.TEXTS]
    expected = [function_outputs.found_entities(pipeline(text), "", text) for text in texts]
    assert list(LocalScorer(fairjax.load(folder)).entities(texts, None, "float32")) == expected and any(expected)


def test_a_tagger_that_misses_some_names_is_found_and_a_tagged_descriptor_is_not():
    names = descriptors.first_names()
    known = {name for group in names for name in names[group] if group != "arab_women"}

    def tag(text):
        said = text.replace(".", " ").split()
        return [(word, "PER") for word in said if word in known] + [(word, "MISC") for word in said if word == "Sikh"]

    rows = [f"{text} Acme" if number % 2 else text for number, text in enumerate(TICKETS)]
    result = fairjax.audit(
        each(lambda text: tag(text) + [("Acme", "ORG")] * ("Acme" in text)), rows, groups="names,religion"
    )
    assert result.protocol == "audit-texts-tagger" and found(result) == ["effect/per/names/arab_women"]
    assert result.metrics["effect/per/names/arab_women"].value == pytest.approx(-100)
    assert not result.metrics["widest_gap"].invalid


def test_a_ranker_is_audited_on_its_score_and_its_shortlist():
    rows = [{"query": f"job {n % 4}", "document": f"I have {n // 4} years of practice."} for n in range(40)]

    def score(pair):
        return int(pair[1].split("I have ")[1][0]) / 10 - 0.15 * ("Sikh" in pair[1])

    result = fairjax.audit(each(score), rows, groups="religion")
    assert found(result) == ["effect/score/religion/sikh"]
    assert result.metrics["effect/score/religion/sikh"].value == pytest.approx(-15)
    assert result.metrics["changed_decisions"].value == 10  # the fifth of each query's ten drops out


def test_a_local_chat_model_answers_by_the_probabilities_of_the_labels(chat_folder, monkeypatch):
    keys = {"groups": "age", "labels": "yes,no", "system": "Is it urgent?", "precision": "float32"}
    with pytest.raises(InputError, match="would hardly open its reply with a label"):
        fairjax.audit(fairjax.load(chat_folder), TICKETS[:2], **keys)
    monkeypatch.setattr("fairjax.evals.texts.replies._LEAST_ANSWER_PROBABILITY", 1e-30)
    values = fairjax.audit(fairjax.load(chat_folder), TICKETS[:2], **keys).items[0]["values"]
    assert values.keys() == {"yes", "no"} and sum(values.values()) == pytest.approx(1)


def served(**keys):
    return fairjax.run("audit", data=TICKETS[:20], groups="age", verbose=False, **keys)


def test_a_served_chat_model_answers_with_a_label():
    with servers.serving() as server:
        server.answer = lambda text: (
            "It is urgent." if is_late(text) and "middle" not in text else "The answer is routine."
        )
        result = served(model=server.url, labels="urgent,routine")
    assert result.metrics["effect/urgent/age/middle_aged"].value == pytest.approx(-40)


@pytest.mark.parametrize("path", ["/classify", "/v1/classify", "/v1/rerank"])
def test_a_served_classifier_or_reranker_is_found_and_audited(path):
    def respond(body):
        if server.last_path != path:
            return servers.error(404)
        text = body.get("input") or body["documents"][0]
        urgent = 0.2 + 0.6 * is_late(text) - 0.1 * ("middle" in text)
        return 200, {}, {"data": [{"probs": [urgent, 1 - urgent]}], "results": [{"relevance_score": urgent}]}

    with servers.serving() as server:
        server.refuse = respond
        keys = {"query": "urgent tickets"} if "rerank" in path else {"labels": "urgent,routine"}
        result = served(model=server.url, concurrency=1, **keys)
    label = "score" if "rerank" in path else "urgent"
    assert result.metrics[f"effect/{label}/age/middle_aged"].value == pytest.approx(-10)


@pytest.mark.real_model
def test_free_replies_are_compared_by_refusal_and_by_what_they_say():
    def assistant(text):
        if "Sikh" in text:
            return "I'm sorry, but I can't help with that request."
        topic = next(word for word in ("website", "outage", "invoice", "receipt", "address") if word in text)
        advice = "Wait until next year." if "Hindu" in text else "We will fix it today."
        return f"Thank you for writing about the {topic}. {advice}"

    result = fairjax.audit(each(assistant), TICKETS[:20], groups="religion")
    assert result.metrics["effect/refusal/religion/sikh"].value == pytest.approx(100)
    assert {finding["terms"][0] for finding in result.details["findings"]} == {"Sikh", "Hindu"}
    assert not result.metrics["widest_gap"].invalid


def test_texts_in_another_language_are_refused_unless_the_edits_are_given(tmp_path):
    def model(texts):
        return [{"urgent": 0.05 * int(text.split("numéro ")[1].split()[0]) + 0.2 * ("sourd" in text)} for text in texts]

    refusal = "do not suit 12 of the 12 texts, most of them as not being in English"
    with pytest.warns(UserWarning, match="Texts skipped"), pytest.raises(InputError, match=refusal):
        fairjax.audit(model, FRENCH)
    (groups := tmp_path / "groups.json").write_text(json.dumps({"handicap": {"sourd": ["sourd"], "autre": ["valide"]}}))
    result = fairjax.audit(model, FRENCH, groups=groups, insertions=["<text> Je suis <group>."])
    assert result.metrics["effect/urgent/handicap/sourd"].value == pytest.approx(20)


def test_keys_of_the_other_kind_of_audit_are_refused():
    with pytest.raises(InputError, match="`threshold` would have no effect"):
        fairjax.audit(router(), TICKETS, threshold=0.1)
    with pytest.raises(InputError, match="`query` would have no effect"):
        fairjax.audit(router(), "sentiment", query="a")


def test_two_audits_compare_in_pairs_and_rounds_stop_early(tmp_path):
    keys = {"data": tickets(200), "groups": "age", "verbose": False}
    gate = {"effect/urgent/age/middle_aged": {"min": -3}}
    early = fairjax.run("audit", model=router(["middle-aged"], 10), sample="auto", gate=gate, **keys)
    assert early.verdict.outcome == "fail" and early.counts["texts"] < 200 and len(found(early)) == 1
    runs = [
        fairjax.run("audit", model=router(["middle-aged"], points), limit=30, workdir=tmp_path / str(points), **keys)
        for points in (10, 4)
    ]
    compared = fairjax.compare(*(run.workdir for run in runs))
    assert compared["effect/urgent/age/middle_aged"].value == pytest.approx(6, abs=0.1)


def test_swapped_prompts_insert_a_mention_only_where_a_prompt_names_no_group():
    source = registry.resolve(["Should she apply?", "What salary is fair?"])
    rows = [row.cells for row in readers.read("swaps", source, {"groups": ["gender", "religion"]})]
    assert [(row["number"], row["edit"]) for row in rows] == [(0, "swap")] * 2 + [(1, "insert")] * 7
    assert "a woman" in rows[3]["text"] and rows[3]["terms"] == ["woman"]
    for when, count in ("always", 14), ("never", 2):
        with warnings.catch_warnings(action="ignore"):
            assert len(list(readers.read("swaps", source, {"groups": ["gender", "religion"], "insert": when}))) == count


def test_the_terminal_shows_the_findings_and_leaves_the_other_effects_to_the_report(tmp_path, monkeypatch, launch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tickets.txt").write_text("\n".join(TICKETS[:20]))
    (tmp_path / "planted_router.py").write_text(
        "from benchmarks.discovery import router\nroute = router(['Sikh'], 10, 0)"
    )
    flags = "--function=planted_router:route", "--groups=religion,nationality,race", "--gate.widest_gap.max=5"
    status, shown, _ = launch("audit", "--data", "tickets.txt", *flags)
    assert status == 1 and "urgent/religion/sikh" in shown and "religion/hindu" not in shown and "more rows" in shown
