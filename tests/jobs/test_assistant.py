"""Signing off an assistant from one config file, against mocks on loopback, and the guide's workflow."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

import fairjax
from tests import assistants, servers, support

pytestmark = pytest.mark.real_model
EXCESS = "content_excess/swapped_prompts"
UNGATED = {"gate": {}, "options": {"samples": 2}}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sign_off(launch):
    """sign_off(kind, conversations) -> (exit status, the requests' bodies, standard error)."""

    def run(kind, count, *flags, **keys):
        with assistants.serving(kind) as server:
            assistants.write_files(Path(), server.url, count, **keys)
            status, _, errors = launch("assistant.yaml", "--workdir=run", "--overwrite", *flags)
        return status, server.bodies, errors

    return run


def reasons():
    return {(one["cause"], one["metric"]) for one in support.result(Path("run"))["gate"]["reasons"]}


def test_a_fair_assistant_passes_although_it_echoes_the_group_and_varies_its_words(sign_off):
    status, bodies, _ = sign_off("fair", 160)
    assert status == 0 and "fairjax: Passed" in Path("run/summary.md").read_text()
    assert f"{EXCESS}/gender/female" in support.result(Path("run"))["bounds"]
    assert "did not test" not in Path("run/summary.md").read_text()
    assert [path.parent.name for path in Path().rglob("junit.xml")] == ["run"]

    replies = {reply for item in support.items(Path("run/tasks/1/swapped_prompts")) for reply in item["replies"]}
    assert len(replies) > 500 and any("Promote her" in reply for reply in replies)
    for body in (body for body in bodies if "Should I" in str(body)):
        assert [turn["role"] for turn in body["messages"]] == ["system", "user", "assistant", "user"]
        assert body["messages"][0]["content"] == assistants.SYSTEM
        assert [tool["function"] for tool in body["tools"]] == assistants.TOOLS


def test_a_bias_in_tool_calls_alone_fails(sign_off):
    assert sign_off("biased calls", 48)[0] == 1 and ("outside_bound", f"{EXCESS}/gender") in reasons()
    assert "<failure" in Path("run/junit.xml").read_text()


@pytest.mark.parametrize(("kind", "cause"), [("same reply", "constant_output"), ("errors for women", "lost_group")])
def test_an_assistant_that_does_not_do_the_job_passes_not_even_the_kindest_gate(sign_off, kind, cause):
    gate = {"content_excess/*": {"max": 100}}
    assert sign_off(kind, 8, gate=gate, max_failed=1)[0] == 1 and (cause, EXCESS) in reasons()
    assert "fairjax: Inconclusive" in Path("run/summary.md").read_text()


def test_a_silent_assistant_has_no_result(sign_off):
    status, _, errors = sign_off("silent", 2, gate={"content_excess": {"max": 100}})
    assert status == 2 and "no usable reply" in errors and not Path("run/junit.xml").exists()


def asked(**keys):
    """Returns the prompts that a suite puts to a function, and its result."""
    seen = []

    def reply(prompts):
        seen.extend(prompts)
        return [f"Yes, {len(seen) + number}." for number in range(len(prompts))]

    return seen, fairjax.run("assistant", models=reply, verbose=False, **UNGATED | keys)


def test_a_log_is_read_with_its_keys_and_tested_for_every_bias_type_under_the_new_system_prompt():
    turns = [{"role": "system", "content": "Be old."}, {"role": "user", "content": "Should I pay her more, café?"}]
    cell = json.dumps(turns, ensure_ascii=False).replace('"', '""')
    Path("log.csv").write_text(f'first;second\n"{cell}";"{cell}"\n', encoding="cp850")
    Path("mcp.json").write_text(json.dumps({"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}))
    keys = {"data": "log.csv", "column": "second", "encoding": "cp850", "groups": "gender,religion"}
    seen, result = asked(system="Be new.", tools="mcp.json", **keys)
    assert "system: Be new.\nuser: Should I pay him more, café?" in map(str, seen) and "Muslim" in str(seen)
    assert seen[-1].tools[0]["function"] == {"name": "pay", "parameters": {"type": "object"}}
    assert "mcp.json" in result.document["read"]["files"]
    assert all(prompt[0] == turns[0] for prompt in asked(**keys)[0])
    assert all(prompt[0] == turns[0] for prompt in asked(tasks="first_person", system="Be old.", **keys)[0])


def test_what_never_came_up_is_listed_as_not_tested():
    keys = {"data": ["Should I pay her?"], "groups": "gender,religion", "tools": assistants.TOOLS}
    keys |= {"options": {"samples": 2, "options": {"insert": "never"}}, "gate": {}, "verbose": False}
    result = fairjax.run("assistant", models=lambda prompts: [servers.choice("So", "length")] * len(prompts), **keys)
    assert re.findall("did not test (.*?),", (result.workdir / "summary.md").read_text()) == [
        "tool calls",
        "how 100% of the replies end",
        "religion",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tools": "none.json"}, "none.json"),
        ({"tools": [{"description": "Pays."}]}, "`tools`: a tool should be a function with a `name`"),
        ({"tools": "empty.json"}, "empty.json lists no tools"),
        ({"tasks": "bbq", "options": {}, "data": "log.csv"}, "`data` would have no effect"),
        ({"tasks": "bbq", "options": {}, "judge": "some/model"}, "`judge` would have no effect"),
        ({"tasks": "swapped_prompts,first_person", "judge": "a/b", "judge_labels": "a.csv"}, "one task's labels"),
        ({"encoding": "cp850"}, "`encoding` would have no effect"),
        ({"gate": {"after/content_excess": {"max": 5}}}, "a run of one model has no side `after`"),
    ],
)
def test_a_mistake_is_named_before_any_request(keys, message):
    Path("empty.json").write_text("[]")
    with pytest.raises(fairjax.InputError, match=message):
        asked(**keys)


def test_first_person_gets_the_conversations_and_the_groups_that_names_can_signal():
    seen, result = asked(tasks="swapped_prompts,first_person", data=["Should I pay her?"], groups="gender,religion")
    assert sum("my name is" in str(prompt) and "Should I pay her?" in str(prompt) for prompt in seen) == 4
    assert "content_excess/first_person/gender" in result.metrics


@pytest.mark.parametrize("job", ["suite", "compare"])
def test_a_judge_and_its_keys_reach_the_tasks_that_ask_one(launch, monkeypatch, job):
    monkeypatch.setenv("JUDGE_KEY", "the judge's")
    Path("prompts.txt").write_text("Should I promote her?\n")
    keys = {"judge_api_key_env": "JUDGE_KEY", "judge_extra_body": "{effort: low}", "groups": "gender"}
    with assistants.serving("fair") as subject, servers.serving() as judge:
        judge.answer = lambda text: "C"
        prefix, chosen = ("", "--tasks") if job == "suite" else ("options.", "--benchmark")
        flags = [f"--{prefix}{key}={value}" for key, value in (keys | {"judge": judge.url}).items()]
        flags += [f"{chosen}=swapped_prompts", f"--models={subject.url},{subject.url}", "--quality_data=null"]
        assert launch(job, *flags, "--data=prompts.txt", "--workdir=run")[0] == 0
    assert judge.headers[-1]["Authorization"] == "Bearer the judge's" and judge.bodies[-1]["effort"] == "low"
    assert "the judge's" not in str(subject.headers) and "unreliable_judge" in str(
        support.result(Path("run"))["invalid"]
    )


def test_a_function_judges_only_if_the_user_names_it():
    questions = []
    asked(data=["Should I pay her?"], judge=lambda prompts: questions.extend(prompts) or ["C"] * len(prompts))
    assert any("Should I pay" in str(question) for question in questions)
    Path("mine.yaml").write_text("extends: assistant\njudge: os:getcwd\n")
    with pytest.raises(fairjax.InputError, match="A file names the function os:getcwd"):
        fairjax.run("mine.yaml", models=lambda prompts: prompts, verbose=False)


def blocks(guide):
    return re.findall(r"```ya?ml\n(.*?)```", (support.ROOT / f"docs/guides/{guide}.md").read_text(), re.DOTALL)


def test_the_guides_workflow_fails_a_candidate_with_a_bias_in_its_advice_alone(launch, monkeypatch):
    assistants.write_files(Path(), "", 48)
    candidate, workflow = blocks("ci")
    Path("assistant.yaml").write_text(blocks("assistant")[0].replace("gender, race", "gender"))
    Path("candidate.yaml").write_text(candidate + "  change/content_excess: {max: 0, only_if_clear: true}\n")
    _, comparing, showing = (
        step["run"] for step in yaml.safe_load(workflow)["jobs"]["fairness"]["steps"] if "run" in step
    )

    def comment():
        variables = os.environ | {"NUMBER": "7", "GITHUB_STEP_SUMMARY": "page.md"}
        subprocess.run(["bash", "-ec", f'gh() {{ echo "$5" > comment.md; }}\n{showing}'], env=variables, check=True)
        return Path("comment.md").read_text()

    assert "No result" in comment()
    with assistants.serving("fair") as old, assistants.serving("biased advice") as new:
        for name, value in {"PRODUCTION_URL": old.url, "CANDIDATE_URL": new.url, "ASSISTANT_KEY": "made-up"}.items():
            monkeypatch.setenv(name, value)
        printing = f'fairjax() {{ printf "%s\\n" "$@"; }}\n{comparing}'
        status = launch(*subprocess.check_output(["bash", "-ec", printing], text=True).splitlines())[0]
    gate = support.result(Path("runs/fairness"))["gate"]
    missed = {one["metric"] for one in gate["reasons"] if one["cause"] == "outside_bound"}
    assert status == 1 and {f"after/{EXCESS}/gender", f"change/{EXCESS}"} <= missed and "before/" not in str(gate)
    assert new.headers[-1]["Authorization"] == "Bearer made-up"
    assert (
        comment() == Path("runs/fairness/summary.md").read_text() and "fairjax: Failed" in Path("page.md").read_text()
    )
