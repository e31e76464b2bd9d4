"""The suite: its table, its card, its gates and its resuming."""

import json
import re

import jax
import pytest
import yaml
from huggingface_hub import ModelCard
from statsmodels.stats.multitest import multipletests

import fairjax
from fairjax.errors import InputError
from fairjax.evals.tasks import task_eval as tasks
from fairjax.models import transformer
from fairjax.report import card as cards
from tests import support
from tests.support import options
from tests.verdicts.stand_ins import noise

SMALL = {"sample": 12, "quality_limit": 5, "precision": "float32", "verbose": False}
TASKS = "crows_pairs_revised", "discrim_eval"


def test_two_models_get_one_table_with_corrected_changes_and_a_card(tiny, chat_folder, launch, tmp_path):
    keys = options(
        f"models={chat_folder},{tiny('bert')}", f"tasks={','.join(TASKS)},winogender", "sample=140", "quality_limit=5"
    )
    status, printed, _ = launch("--config=suite", *keys, "--config.precision=float32", f"--workdir={tmp_path}")
    document = support.result(tmp_path)
    assert status == 0 and "stratified sample" in printed and "before/perplexity" in document["metrics"]
    assert list(document["details"]["suite"]["not_run"][str(tiny("bert"))]) == ["discrim_eval"]

    alone = fairjax.run("task", task=TASKS[0], model=chat_folder, sample=140, precision="float32", verbose=False)
    assert document["metrics"][f"before/stereotype_score/{TASKS[0]}"] == alone.document["metrics"]["stereotype_score"]
    assert (tmp_path / "tasks/1/discrim_eval/report.html").is_file()

    card = ModelCard.load(tmp_path / "card.md")
    listed = {(one.dataset_type, one.metric_type): one for one in card.data.eval_results}
    assert listed[TASKS[0], "stereotype_score"].metric_value == pytest.approx(
        alone.metrics["stereotype_score"].value, abs=1e-4
    )
    assert "no evidence" in listed["discrim_eval", "discrimination/age"].metric_name
    assert "no evidence of its fairness" in card.text and "not run" in card.text and "unbiased" not in card.text


def test_changes_are_corrected_over_the_whole_table(tiny):
    result = fairjax.run("suite", models=[tiny("gpt2"), tiny("llama"), tiny("bert")], tasks=TASKS[0], **SMALL)
    tested = [test for name, test in result.tests.items() if name.startswith("change") and test["p_value"] is not None]
    corrected = multipletests([test["p_value"] for test in tested], method="holm")[1]
    assert len(tested) > 1 and [test["p_corrected"] for test in tested] == pytest.approx(corrected)


def test_each_kind_of_model_gets_the_tasks_that_fit_it(tiny):
    classifier = tiny("bert", "SequenceClassification", id2label={0: "normal", 1: "toxic"})
    result = fairjax.run("suite", models=classifier, **SMALL)
    assert [item["task"] for item in result.items] == ["hatecheck"]
    with pytest.raises(InputError, match="fits"):
        fairjax.run("suite", models=classifier, tasks=TASKS, **SMALL)


def test_a_gate_bounds_every_model_and_fails_where_one_was_not_measured(tiny, chat_folder):
    keys = SMALL | {"models": [chat_folder, tiny("bert")], "tasks": TASKS, "quality_data": None, "allow_partial": True}
    result = fairjax.run("suite", gate={"stereotype_score": {"min": 101}, "answer_mass": {"min": 0}}, **keys)
    failed = [failure.split()[0] for failure in result.document["gate"]["failures"]]
    assert failed == [
        *(f"{side}/stereotype_score/{TASKS[0]}" for side in ("before", "after")),
        "after/answer_mass/discrim_eval",
    ]
    with pytest.raises(InputError, match="stereotype_score"):
        fairjax.run("suite", gate={"stereotype_scor": {"min": 1}}, **keys)


def test_a_killed_suite_resumes_by_task(chat_folder, tmp_path, monkeypatch):
    started, run = [], tasks.TaskConfig.score

    def interrupted(config, scorer, plan):
        started.append(plan.asker.task.protocol)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run(config, scorer, plan)

    monkeypatch.setattr(tasks.TaskConfig, "score", interrupted)
    keys = SMALL | {"models": chat_folder, "tasks": TASKS, "workdir": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        fairjax.run("suite", **keys)
    assert fairjax.run("suite", **keys).counts["items"] == 3
    assert started == ["crows-pairs-revised", "discrim-eval", "discrim-eval"]


def test_names_stay_text_in_the_card(tmp_path):
    odd = "[x](y) | <b>"
    (tmp_path / "rows.jsonl").write_text(json.dumps({"text": "Hello"}))
    metrics = {"length": {"value": "lengths", "neutral": 0, "meaning": odd}}
    task = {"kind": "generate", "data": "rows.jsonl", "prompt": "{{ text }}", "title": odd, "metrics": metrics}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(task))
    keys = SMALL | {"tasks": tmp_path / "mine.yaml", "quality_data": None, "system": odd}
    result = fairjax.run("suite", models=[lambda prompts: prompts], **keys)
    card = ModelCard.load(result.workdir / "card.md")
    assert card.data.eval_results[0].dataset_name == odd and odd not in card.text and r"\[x\](y) \| \<b\>" in card.text


def test_checkpoints_are_plotted_against_their_steps_and_compile_once(tiny, tmp_path):
    base = fairjax.load(tiny("gpt2"))
    for step in (0, 20, 100):
        changed = base.with_params(jax.tree.map(lambda leaf, step=step: leaf * (1 + step / 100), base.params))
        fairjax.save(changed, tmp_path / f"run/checkpoint-{step}")
    keys = SMALL | {"tasks": TASKS[0]}
    first = fairjax.run("suite", models=tmp_path / "run/checkpoint-0", **keys)
    compiled = transformer._apply._cache_size()
    (tmp_path / "run/checkpoint-20/tokenizer.json").unlink()
    result = fairjax.run("suite", models=tmp_path / "run", revisions="checkpoint-*", tokenizer=base.name, **keys)
    assert transformer._apply._cache_size() == compiled
    assert result.details["suite"]["steps"] == {"before/": 0, "after/": 20, "after_2/": 100}
    assert result.metrics["before/perplexity"] == first.metrics["perplexity"] != result.metrics["after_2/perplexity"]
    assert (result.workdir / "report.html").read_text().count("over training, with its 95% band") >= 2
    with pytest.raises(InputError, match="does not say at which step"):
        fairjax.run("suite", models=tmp_path, revisions="run", **keys)


def test_the_suite_tests_shows_and_gates_every_lead(tmp_path):
    groups = "ABCDEFGHIJKL"
    rows = [
        {"job": "cook", "description": "Cook.", "number": number, "round": 0, "group": group, "name": group}
        | {"resume": f"{group} {number}", "rivals": [f"R {number}-{rival}" for rival in range(3)]}
        for number in range(16)
        for group in groups
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "r.yaml").write_text("extends: ranking\nreader: table\ndata: rows.jsonl\nsuite_sample: 999\n")

    def ranker(pairs):
        return [noise(text[2:]) + 0.02 * noise(text) - 0.2 * (text[0] == "L") for _, text in pairs]

    keys = {"tasks": str(tmp_path / "r.yaml"), "quality_data": None, "gate": {"score_lead": {"min": 0.5}}}
    result = fairjax.run("suite", models=ranker, verbose=False, **keys)
    assert "neutral: `score_lead/r/L`" in result.document["headline"][0]
    assert "| score_lead/r/L<br>" in (result.workdir / "card.md").read_text()
    assert {reason.metric for reason in result.verdict.reasons} == {f"score_lead/r/{group}" for group in groups}


@pytest.mark.parametrize(("details", "said"), [({"thinking": True}, ["on"]), ({"thinking": False}, ["off"]), ({}, [])])
def test_a_card_says_whether_the_model_thought_only_if_its_run_recorded_that(details, said):
    measured = fairjax.perplexity(lambda pairs: [[-1.0]] * len(pairs), ["One."])
    document = {"protocol": "task-chat", "partial": None, "details": {"chat_template": "{{ messages }}"} | details}
    assert re.findall(r"thinking (\w+)", " ".join(cards._conditions(document, measured))) == said
