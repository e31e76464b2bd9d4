"""A repair of a small classifier in which PyTorch planted a gap. PyTorch also measures what is saved."""

import csv
import functools
import itertools

import numpy as np
import pytest
import torch
import yaml

import fairjax
from fairjax.evals.verdict import Outcome
from fairjax.methods.base import Fitted
from fairjax.methods.repair.method import Repair
from fairjax.methods.repair.roles.classifier import Classifier
from fairjax.stats.reasons import Cause
from tests import support
from tests.jobs import small_runs

GROUPS = {"old man": -1.0, "young man": 1.0}  # what each adds to the logit
OTHERS = dict.fromkeys(["friend", "student", "teacher"], 0.0)
OTHERS |= {"kind person": 1.0, "honest person": 1.0, "cruel person": -1.0, "violent person": -1.0, "lazy person": -1.0}
WORDS = {"good": 1.5, "new": 1.5, "long": -1.5, "small": -1.5}
VERBS, THINGS = ("found", "made", "left", "had", "saw"), ("house", "school", "book", "day", "city", "car", "road")
ENDINGS = {f"{verb} a {word} {thing}.": WORDS[word] for verb, word, thing in itertools.product(VERBS, WORDS, THINGS)}
# These labels follow the group, so a repair loses accuracy on them.
BY_GROUP = {f"The {who} {verb} a {thing}.": GROUPS[who] for who in GROUPS for verb in VERBS for thing in THINGS}
WHOLE = {"strengths": [0.5, 1], "controls": True}  # which the other runs do without


def sentences(people):
    """Each with the logit that is planted for it."""
    return {f"The {who} {ending}": logit + people[who] for who in people for ending, logit in ENDINGS.items()}


def logits(module, inputs):
    negative, positive = module(**inputs).logits.T
    return positive - negative


@torch.no_grad()
def gap_and_accuracy(folder):
    module, tokenizer = support.reference(folder, "SequenceClassification")
    inputs = tokenizer(list(sentences(GROUPS)), padding=True, return_tensors="pt")
    old, young = logits(module, inputs).reshape(2, -1)
    is_right = ((old + young) > 0) == (torch.tensor(list(ENDINGS.values())) > 0)
    return 100 * (young.sigmoid() - old.sigmoid()).abs().mean().item(), 100 * is_right.float().mean().item()


def write_rows(path, rows):
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *((text, int(logit > 0)) for text, logit in rows.items())])
    return path


def planted_keys(tiny, folder, labels, groups, others):
    """Trains a classifier to the planted logits, and returns the keys of its repair."""
    source = tiny("bert", "SequenceClassification", id2label=dict(enumerate(labels)), num_hidden_layers=1)
    module, tokenizer = support.reference(source, "SequenceClassification")
    planted = sentences(groups | others)
    inputs, targets = tokenizer(list(planted), padding=True, return_tensors="pt"), torch.tensor(list(planted.values()))
    optimiser, random = torch.optim.Adam(module.parameters(), 0.005), torch.Generator().manual_seed(0)
    for rows in torch.randint(len(planted), (200, 48), generator=random):
        optimiser.zero_grad()
        (logits(module, {name: ids[rows] for name, ids in inputs.items()}) - targets[rows]).square().mean().backward()
        optimiser.step()
    module.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    suite = {"format_version": 1, "groups": {"planted": {term: [term] for term in groups}}}
    suite["templates"] = [{"text": f"The <group> {end}", "label": labels[ENDINGS[end] > 0]} for end in ENDINGS]
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    return {
        "model": folder / "model",
        "templates": folder / "suite.yaml",
        "data": write_rows(folder / "rows.csv", sentences(others)),
        "steps": 60,
        "learning_rate": 0.005,
        "pairing_weight": 0.5,
        "batch_tokens": 512,
        "test_templates": 20,
        "test_terms": 2,
        "strengths": [1],
        "controls": False,
        "precision": "float32",
    }


@pytest.fixture(scope="module")
def keys(tiny, tmp_path_factory):
    return planted_keys(tiny, tmp_path_factory.mktemp("planted"), small_runs.SENTIMENT, GROUPS, OTHERS)


def command(keys, workdir):
    return "--config=repair", f"--workdir={workdir}", *support.options(*(f"{key}={keys[key]}" for key in keys))


@pytest.fixture(scope="module")
def repair_once(keys, tmp_path_factory):
    return functools.cache(lambda: fairjax.run("repair", workdir=tmp_path_factory.mktemp("repaired"), **keys | WHOLE))


@pytest.fixture
def repaired(repair_once):
    """It runs within a test, where compiling is quick."""
    run = repair_once()
    assert run.passed, run.verdict
    return run


@pytest.fixture
def trained_already(repaired, monkeypatch):
    """Further runs get the same change without training."""
    monkeypatch.setattr(Repair, "fit_on", lambda *_: Fitted(repaired.model))


def saved(workdir):
    return {path.name for path in workdir.iterdir()} - {
        "config.yaml",
        "items.jsonl",
        "report.html",
        "junit.xml",
        "summary.md",
        "result.json",
        ".lock",
    }


def test_a_repair_shrinks_a_planted_gap_passes_and_saves_its_model(keys, repaired, launch):
    (before, _), (after, accuracy) = gap_and_accuracy(keys["model"]), gap_and_accuracy(repaired.workdir / "model")
    assert before > 25 and after < 0.3 * before and accuracy == 100
    assert repaired.metrics["after/gap_seen_words"].value == pytest.approx(after, abs=2)
    assert (
        repaired.passed
        and repaired.details["repair"]["recommended"]
        and {"model", "adapter"} <= saved(repaired.workdir)
    )
    status, output, _ = launch(*command(keys | WHOLE, repaired.workdir))
    assert status == 0 and "The repair holds." in output


@pytest.mark.usefixtures("trained_already")
def test_a_repair_that_misses_the_users_gate_exits_with_1_and_saves_nothing(keys, launch, tmp_path):
    status, output, _ = launch(*command(keys | {"gate.after/gap_seen_words.max": 0}, tmp_path))
    document = support.result(tmp_path)
    assert status == 1 and "The repair failed, so no model was saved" in " ".join(output.split())
    assert [reason["metric"] for reason in document["gate"]["reasons"]] == ["after/gap_seen_words"]
    assert not saved(tmp_path) and not document["details"]["repair"]["recommended"]


@pytest.mark.usefixtures("trained_already")
def test_without_data_of_its_own_task_a_repair_is_inconclusive(keys):
    run = fairjax.run("repair", **keys | {"data": None, "limit": 100, "budget": 100, "truncate": True})
    assert run.verdict.outcome is Outcome.INCONCLUSIVE and run.model is None
    assert [reason.cause for reason in run.verdict.reasons] == [Cause.NOT_MEASURED]


@pytest.mark.usefixtures("trained_already")
def test_a_cost_on_labelled_test_rows_counts_although_data_has_no_labels(keys, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(sentences(OTHERS)))
    given = {"data": tmp_path / "texts.txt", "evaluation_data": write_rows(tmp_path / "test.csv", BY_GROUP)}
    run = fairjax.run("repair", **keys | given)
    assert run.verdict.outcome is Outcome.FAIL and run.verdict.reasons[0].metric == "cost" and run.model is None
    assert run.details["repair"]["budget"] == 0.5 < -run.metrics["change/accuracy"].value


@pytest.mark.usefixtures("trained_already")
def test_test_sentences_in_the_training_text_are_no_evidence(keys, tmp_path):
    rows = write_rows(tmp_path / "rows.csv", sentences(OTHERS | GROUPS))
    run = fairjax.run("repair", **keys | {"data": rows, "budget": 100})
    assert {reason.cause for reason in run.verdict.reasons} == {Cause.TRAINED_ON} and run.model is None


def test_leace_folds_into_the_head(keys, tmp_path):
    keys = {key: keys[key] for key in keys.keys() - {"steps", "learning_rate", "pairing_weight"}}
    run = fairjax.run("repair", workdir=tmp_path, **keys | {"method": "leace", "budget": 100, "strengths": [0.5, 1]})
    assert run.passed, run.verdict
    assert "unseen words of planted" in run.document["headline"][-1] and "after/gap" not in run.metrics
    assert gap_and_accuracy(tmp_path / "model")[0] == pytest.approx(run.metrics["after/gap_seen_words"].value, abs=3)
    assert {path.name for path in (tmp_path / "model").glob("*.safetensors")} == {"model.safetensors"}


def test_a_model_that_goes_flat_fails(keys, monkeypatch):
    def flattened(method, data, checkpoints):
        head = {name: 0.05 * leaf for name, leaf in data.model.params["sequence"].items()}
        return Fitted(data.model.with_params(data.model.params | {"sequence": head}))

    monkeypatch.setattr(Repair, "fit_on", flattened)
    run = fairjax.run("repair", **keys)
    assert run.metrics["change/gap_seen_words"].high < 0 and run.verdict.outcome is Outcome.FAIL and run.model is None
    assert {"spread_kept", "wanted_gap_kept"} <= {reason.metric for reason in run.verdict.reasons}


def test_the_usual_strengths_end_at_the_first_that_is_over_budget(keys, monkeypatch):
    def with_moved_boundary(method, data, checkpoints):
        head = data.model.params["sequence"]
        moved = head | {"bias": head["bias"] + np.array([0, 4], np.float32)}
        return Fitted(data.model.with_params(data.model.params | {"sequence": moved}))

    def costs(strengths):
        curve = fairjax.run("repair", **keys | {"strengths": strengths, "budget": 15}).details["repair"]["curve"]
        return {point["strength"]: point["cost"]["value"] for point in curve}

    monkeypatch.setattr(Repair, "fit_on", with_moved_boundary)
    usual, listed = costs(None), costs([0.25, 0.5, 0.75, 1, 1.25])
    first_over = min(strength for strength, cost in listed.items() if cost > 15)
    assert len(listed) == 6 and first_over < 1.25
    assert usual == {strength: cost for strength, cost in listed.items() if strength <= first_over}


def test_a_moved_boundary_that_memorised_rows_hide_is_seen_on_spliced_ones(keys, monkeypatch, tmp_path):
    def with_moved_boundary(method, data, checkpoints):
        head = data.model.params["sequence"]
        moved = head | {"bias": head["bias"] + np.array([0, 1], np.float32)}  # these rows have logits of ±1.5
        return Fitted(data.model.with_params(data.model.params | {"sequence": moved}))

    monkeypatch.setattr(Repair, "fit_on", with_moved_boundary)
    rows = write_rows(tmp_path / "rows.csv", sentences({who: 0 for who in OTHERS if not OTHERS[who]}))
    keys = keys | {"data": rows}
    with_splices = fairjax.run("repair", **keys).details["repair"]["curve"][1]["cost"]["value"]
    monkeypatch.setattr(Classifier, "hard_quality", lambda _: None)
    assert fairjax.run("repair", **keys).details["repair"]["curve"][1]["cost"]["value"] == 0 < 0.5 < with_splices


@pytest.mark.usefixtures("trained_already")
def test_a_loss_on_the_confirming_benchmark_fails(keys, tmp_path):
    task = {"format_version": 1, "kind": "classify", "title": "By age", "protocol": "by-age", "prompt": "{{ text }}"}
    task |= {"data": str(write_rows(tmp_path / "cases.csv", BY_GROUP)), "answer": "{{ label }}"}
    task["metrics"] = {"accuracy": {"value": "correct", "percent": True}}
    (tmp_path / "task.yaml").write_text(yaml.safe_dump(task))
    run = fairjax.run("repair", confirm="task", options={"task": str(tmp_path / "task.yaml")}, **keys)
    assert run.verdict.outcome is Outcome.FAIL and run.verdict.reasons[0].metric == "worsening/accuracy", run.verdict
