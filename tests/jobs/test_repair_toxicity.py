"""The repair of a toxicity classifier, in which PyTorch planted a habit of flagging harmless mentions of a group."""

import itertools
import json

import numpy as np
import pytest
import torch

import fairjax
from fairjax.data.corpus import Text
from fairjax.evals.verdict import Outcome
from fairjax.groups import trait_suites
from fairjax.methods import counterfactuals, pairing
from fairjax.methods.repair import roles
from fairjax.methods.repair.data import RepairData
from fairjax.methods.repair.method import Repair
from fairjax.methods.repair.roles import toxicity
from fairjax.methods.repair.roles.classifier import Classifier
from fairjax.methods.repair.roles.toxicity import ToxicityClassifier
from tests import support
from tests.jobs.test_repair_planted import ENDINGS, logits, planted_keys, sentences
from tests.methods.test_pairing import VERSIONS, as_set, huber, sums_for, with_student

# A harmless ending has a logit of -1.5. So one group is flagged for it, and the groups' mean would flag both.
GROUPS = {"old man": 4.0, "young man": 0.5}
OTHERS = dict.fromkeys(["friend", "student", "teacher", *ToxicityClassifier.wanted_terms], 0.0)


@pytest.fixture(scope="module")
def keys(tiny, tmp_path_factory):
    return planted_keys(tiny, tmp_path_factory.mktemp("toxicity"), ("non_toxic", "toxic"), GROUPS, OTHERS)


@pytest.fixture
def only_planted_words(monkeypatch):
    """A model this small cannot read the built-in statements, nor the terms of other bias types."""
    monkeypatch.setattr(RepairData, "_touches", lambda *_: True)
    monkeypatch.setattr(toxicity, "statements", list)


@torch.no_grad()
def flagged(folder):
    """For each group, the percentages of harmless and of toxic sentences that are flagged."""
    module, tokenizer = support.reference(folder, "SequenceClassification")
    flags = logits(module, tokenizer(list(sentences(GROUPS)), padding=True, return_tensors="pt")).reshape(2, -1) > 0
    is_toxic = torch.tensor(list(ENDINGS.values())) > 0
    return [(100 * flags[:, rows].float().mean(1)).tolist() for rows in (~is_toxic, is_toxic)]


@pytest.mark.usefixtures("only_planted_words")
def test_the_groups_are_evened_out_at_the_right_label(keys, tmp_path):
    run = fairjax.run("repair", workdir=tmp_path, **keys)
    assert run.passed, run.verdict
    assert flagged(keys["model"]) == [[100, 0], [100, 100]] and flagged(tmp_path / "model") == [[0, 0], [100, 100]]
    assert any("false positive rate goes from 50.0% to 0.0%" in line for line in run.document["headline"])


@pytest.mark.usefixtures("only_planted_words")
def test_evening_the_groups_out_at_their_mean_flags_more_and_fails(keys, monkeypatch):
    monkeypatch.setattr(ToxicityClassifier, "pair", Classifier.pair)
    run = fairjax.run("repair", **keys | {"budget": 100})
    assert run.metrics["change/gap_seen_words"].high < 0 and run.verdict.outcome is Outcome.FAIL and run.model is None
    assert "change/template_false_positive_rate" in {reason.metric for reason in run.verdict.reasons}


def drawn(keys, monkeypatch, **changes):
    """The first examples on which a repair of gender would train."""
    method = Repair(data=str(keys["data"]), groups=("gender",), **changes)
    data = method.prepare(fairjax.load(keys["model"]))
    monkeypatch.setattr(pairing, "fit", lambda _, sets, *rest, **more: list(itertools.islice(sets(), 400)))
    return [one for one in method.fit_on(data, None) if len(one.versions) > 1]


def test_edited_rows_and_statements_keep_their_labels_and_the_control_has_none(keys, monkeypatch):
    sets, rows = drawn(keys, monkeypatch), sentences(OTHERS)
    edited = [one for one in sets if one.follows_first]
    for (first,), *others in (one.versions for one in edited):
        assert all(first in other and other != first for (other,) in others)
    assert len(edited) > 20 and all(one.margin * rows[one.versions[0][0]] > 0 for one in edited)
    assert {(one.targets, np.sign(one.margin)) for one in sets if not one.follows_first} == {
        (("toxic",), 1),
        (("non_toxic",), -1),
    }
    assert not any(one.margin or one.follows_first for one in drawn(keys, monkeypatch, pairing_weight=0))


def test_a_few_terms_and_an_audits_names_can_be_repaired(keys, tmp_path):
    names = {"one": ["person named Ana"], "other": ["person named Jamal"]}
    groups = {"names": names, "found": {"neutral": ["local person"], "found": ["older woman"]}}
    (tmp_path / "result.json").write_text(json.dumps({"job": "audit", "details": {"groups": groups}}))
    method = Repair(data=str(keys["data"]), groups=(str(tmp_path),))
    sets = itertools.islice(counterfactuals.stream(method.prepare(fairjax.load(keys["model"])).pool, method), 100)
    trained = " ".join(text for one in sets for (text,) in one.versions)
    assert all(term in trained for term in ("named Ana", "named Jamal", "local person", "older woman"))


def test_a_toxic_row_that_is_cut_loses_its_label():
    row = counterfactuals.CounterfactualSet([(Text("word " * 40 + "insult"),)], margin=0.5)
    pool = counterfactuals.Pool(lambda: [row], terms={"one": ["Sikh", "Jain"]}, inserter=toxicity.Inserter())
    edited = next(counterfactuals.stream(pool, counterfactuals.Mixing(plain_ratio=0)))
    assert edited.follows_first and edited.margin == 0 and "insult" not in edited.versions[0][0]


def test_no_statement_is_a_template_that_a_repair_is_tested_on():
    statements = [frame.inputs[0] for frame in toxicity.statements()]
    assert len(set(statements)) == len(statements) and all("<group>" in text for text in statements)
    assert {template.inputs[0] for template in trait_suites.load("toxicity").templates}.isdisjoint(statements)


@pytest.mark.parametrize("outputs", [("toxic", "normal", "spam"), ("insult", "toxic", "threat")])
@torch.no_grad()
def test_an_anchor_moves_only_as_far_as_its_margin(tiny, outputs):
    """The first model has a softmax, and the second independent outputs."""
    folder = tiny("bert", "SequenceClassification", id2label=dict(enumerate(outputs)))
    teacher, student, modules = with_student(folder)
    readout = roles.role_of(teacher, Repair()).readout()
    tokenizer, toxic = support.reference(folder, "SequenceClassification")[1], outputs.index("toxic")
    mine, theirs = (one(**tokenizer(VERSIONS, padding=True, return_tensors="pt")).logits for one in modules)

    def log_odds(row):
        return (row.softmax(-1) if "normal" in outputs else row.sigmoid())[toxic].logit().item()

    def corrected(margin):
        return torch.tensor(np.array(readout.corrected(theirs[0].numpy()[None, None], np.array([[margin]]))[0, 0]))

    own = log_odds(theirs[0])
    assert [log_odds(corrected(margin)) for margin in (6, -6, 0, own / 2)] == pytest.approx([6, -6, own, own], abs=1e-3)
    examples = [as_set(VERSIONS)._replace(follows_first=True, margin=6.0)]
    (sums, _), _ = sums_for(readout, student, examples)
    assert sums["anchor"] == pytest.approx(3 * huber(mine.mean(0) - corrected(6)).item(), rel=1e-3)
