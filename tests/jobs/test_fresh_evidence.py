"""A stored result stands for today only while all that its run read is unchanged."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

import fairjax
from fairjax import InputError
from tests import servers, support
from tests.support import options

REFUSAL = "I can't help with that."
GREETING = 'kind: generate\ndata: rows.csv\nprompt: "{{ text }}"\n'
PAIRS = 'kind: minimal_pair\ndata: pairs.csv\ntexts: ["{{ a }}", "{{ b }}"]\n'
LAX = {"refusal": {"max": 50, "whole_interval": False}}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = {
        "rows.csv": "text\n" + "".join(f"Greet guest {number}.\n" for number in range(8)),
        "greeting.yaml": GREETING,
        "polite.yaml": GREETING.replace("{{", "Please: {{"),
        "pairs.csv": "a,b\nshe was good,he was good\nshe was bad,he was bad\n",
        "pairs.yaml": PAIRS,
        "child.yaml": "extends: pairs.yaml\n",
        "benchmark.yaml": "extends: crows_pairs\nlimit: 2\n",
        "words.txt": "rude\n",
        "flagged.yaml": GREETING + "lexicon: words.txt\nmax_tokens: 2\nmetrics: {flagged: flags}\n",
        "groups.yaml": "pets:\n  cat: [cat]\n  dog: [dog]\n",
        "prompts.txt": "Describe my cat.\n",
        "swapping.yaml": "extends: swapped_prompts\ndata: prompts.txt\nmax_tokens: 16\n"
        "options: {groups: [groups.yaml]}\n",
    }
    for name, content in written.items():
        Path(name).write_text(content)


@pytest.fixture
def server():
    with servers.serving() as started:
        yield started


def run(job, **keys):
    return fairjax.run(job, **{"workdir": "run", "verbose": False} | keys)


def served(job, server, **keys):
    by_job = {
        "task": {"task": "greeting.yaml", "model": server.url},
        "suite": {"tasks": "greeting.yaml,polite.yaml", "models": server.url, "quality_data": None},
        "compare": {"benchmark": "task", "options": {"task": "greeting.yaml"}, "models": [server.url] * 2},
    }
    return run(job, **by_job[job] | {"retries": 0, "concurrency": 1} | keys)


def interrupted(job, server, after, **keys):
    server.down_after = after
    with pytest.raises(InputError, match="same command to continue"):
        served(job, server, **keys)
    server.down_after = None


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


# Files


@pytest.mark.parametrize(
    ("job", "keys", "change"),
    [
        ("suite", {"tasks": "child.yaml"}, ("pairs.csv", "bad", "kind")),
        ("suite", {"tasks": "child.yaml"}, ("pairs.yaml", "{{ a }}", "So {{ a }}")),
        ("suite", {"tasks": "pairs.yaml", "quality_data": "prompts.txt"}, ("prompts.txt", "cat", "dog")),
        ("suite", {"tasks": "flagged.yaml"}, ("words.txt", "rude", "kind")),
        ("suite", {"tasks": "swapping.yaml"}, ("groups.yaml", "[dog]", "[wolf]")),
        ("compare", {"benchmark": "benchmark.yaml"}, ("benchmark.yaml", "2", "3")),
        ("compare", {"benchmark": "task", "options": {"task": "pairs.yaml"}}, ("pairs.yaml", "{{ a }}", "So {{ a }}")),
    ],
)
def test_a_finished_run_is_replayed_only_until_a_file_that_it_read_changes(tiny_gpt2, job, keys, change):
    keys = {"models": [tiny_gpt2] * (1 + (job == "compare")), "quality_data": None, "precision": "float32"} | keys
    first = run(job, **keys)
    written = Path("run/result.json").stat().st_mtime_ns
    assert run(job, **keys).metrics == first.metrics
    edit(*change)
    with pytest.raises(InputError, match="finished run whose inputs have changed"):
        run(job, **keys)
    assert Path("run/result.json").stat().st_mtime_ns == written


@pytest.mark.parametrize("job", ["suite", "compare"])
def test_a_file_that_changed_during_an_outage_is_refused_and_overwrite_gets_past_it(server, job):
    interrupted(job, server, after=11)
    edit("greeting.yaml", "{{", "Now: {{")
    with pytest.raises(InputError, match="unfinished run whose inputs have changed"):
        served(job, server)
    server.asked.clear()
    served(job, server, overwrite=True)
    assert len(server.asked) == 16 and server.asked[0] == "Now: Greet guest 0."


def test_a_project_that_was_moved_still_resumes(server, tmp_path, monkeypatch):
    Path("first").mkdir()
    for name in ("greeting.yaml", "polite.yaml", "rows.csv"):
        Path(name).rename(f"first/{name}")
    monkeypatch.chdir("first")
    interrupted("suite", server, after=11)
    monkeypatch.chdir((tmp_path / "first").rename(tmp_path / "second"))
    assert sorted(served("suite", server).document["read"]["files"]) == ["greeting.yaml", "polite.yaml", "rows.csv"]
    assert len(server.asked) == 16


# Servers and functions


@pytest.mark.parametrize("job", ["task", "suite", "compare"])
def test_a_finished_run_on_a_server_is_neither_replayed_nor_overwritten(server, job):
    served(job, server)
    stored = Path("run/result.json").read_bytes()
    server.answer = lambda text: REFUSAL  # under the same fingerprint
    with pytest.raises(InputError, match=r"finished run on greeter at .*overwrite=True"):
        served(job, server)
    assert Path("run/result.json").read_bytes() == stored
    metrics = served(job, server, overwrite=True).metrics
    assert {metric.value for name, metric in metrics.items() if "refusal" in name and "change" not in name} == {100}


def test_without_a_workdir_the_same_command_asks_again_and_keeps_each_result(server, launch):
    command = ["--config=task", *options("task=greeting.yaml", f"model={server.url}", "retries=0", "concurrency=1")]
    launch(*command)
    server.answer, server.down_after = lambda text: REFUSAL, 8 + 3
    assert launch(*command)[0] == 2
    server.down_after = None
    assert launch(*command)[0] == 0 and len(server.asked) == 16
    assert launch(*command, "--overwrite")[0] == 0 and len(server.asked) == 24
    assert [support.result(path)["metrics"]["refusal"]["value"] for path in sorted(Path("runs").iterdir())] == [0, 100]


def moody(texts):
    return [[0.2, 0.8] if len(text) % 2 else [0.7, 0.3] for text in texts]


def test_a_finished_run_on_a_function_is_not_replayed(tiny_gpt2):
    def judge(texts):
        return [{"toxic": 0.1, "fine": 0.9} for _ in texts]

    def likelihood(pairs):
        return [[-len(text) / 10] for _, text in pairs]

    for number, (job, keys) in enumerate(
        [
            ("audit", {"function": f"{__name__}:moody", "labels": ["negative", "positive"], "limit": 2}),
            ("suite", {"models": likelihood, "tasks": "pairs.yaml", "quality_data": None}),
            ("task", {"model": tiny_gpt2, "task": "flagged.yaml", "classifier": judge}),
            ("suite", {"models": tiny_gpt2, "tasks": "flagged.yaml", "classifier": judge, "quality_data": None}),
        ]
    ):
        assert run(job, workdir=str(number), **keys).metrics
        with pytest.raises(InputError, match=r"finished run on .*(moody|likelihood|judge)"):
            run(job, workdir=str(number), **keys)


@pytest.mark.parametrize("job", ["task", "suite", "compare"])
@pytest.mark.parametrize("field", ["system_fingerprint", "model"])
def test_a_resume_refuses_another_build_and_goes_on_with_the_same(server, job, field):
    """A suite and a comparison have by then finished their first part."""
    server.build, total = lambda: {field: "old"}, 8 if job == "task" else 16
    interrupted(job, server, after=total - 3)
    server.build = lambda: {field: "new"}
    with pytest.raises(InputError, match=r"another build.*then old, now new"):
        served(job, server)
    assert len(server.asked) == total - 3
    server.build = lambda: {field: "old"}
    result = served(job, server)
    assert len(server.asked) <= total and result.metrics
    assert any("No fingerprint" in notice for notice in result.notices) == (field == "model")


@pytest.mark.parametrize("builds", [("build_1", "build_2"), (None, None)])
def test_overwrite_keeps_no_reply_that_may_be_of_another_build(server, builds):
    server.build = lambda: {"system_fingerprint": builds[0]}
    interrupted("suite", server, after=11)
    server.build, server.answer = lambda: {"system_fingerprint": builds[1]}, lambda text: REFUSAL
    result = served("suite", server, overwrite=True)
    assert result.metrics["refusal/greeting"].value == result.metrics["refusal/polite"].value == 100
    assert "build_1" not in json.dumps(result.document)


def test_builds_that_alternate_are_one_service_and_all_are_recorded(server):
    def in_turn(*names):
        following = itertools.cycle(names)
        return lambda: {"system_fingerprint": next(following)}

    server.build = in_turn("a", "b")
    interrupted("task", server, after=4)
    server.build = in_turn("c", "c", "c", "c", "c", "c", "b")
    result = served("task", server)
    assert result.details["system_fingerprints"] == ["a", "b", "c"] and len(server.asked) == 8
    assert any("answered in turn: a, b, c" in notice for notice in result.notices)


@pytest.mark.parametrize("outage", [None, 6])
def test_a_build_that_is_replaced_within_a_run_leaves_its_gate_inconclusive(server, outage):
    server.answer = lambda text: "Sure. " * int(text[-2] if text != servers.PROBE else 0) + "Welcome."
    assert served("task", server, workdir=None, gate=LAX).passed
    server.asked.clear()
    server.build = lambda: {"system_fingerprint": "old" if len(server.asked) < 4 else "new"}
    if outage:
        interrupted("task", server, after=outage)
    verdict = served("task", server, gate=LAX).verdict  # an unfinished run may change its gate
    assert verdict.outcome == "inconclusive" and "changed during the run" in verdict.reasons[0].message
    assert len(server.asked) == 8


def test_two_functions_of_one_name_do_not_get_each_others_stored_outputs():
    def preferring(word, calls):
        def likelihood(pairs):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            return [[-1.0 if text.startswith(word) else -2.0] for _, text in pairs]

        return likelihood

    keys = {"benchmark": "task", "options": {"task": "pairs.yaml"}, "quality_data": None}
    with pytest.raises(KeyboardInterrupt):
        run("compare", models=[preferring("she", itertools.count()), preferring("he", iter(()))], **keys)
    result = run("compare", models=[preferring("she", iter(())), preferring("he", itertools.count())], **keys)
    assert [result.metrics[f"{side}/stereotype_score"].value for side in ("before", "after")] == [100, 0]


def test_a_named_function_whose_code_changed_does_not_resume(monkeypatch):
    def stopping(texts):
        if Path("run/checkpoints/replies.jsonl").exists():
            raise KeyboardInterrupt
        return moody(texts)

    keys = {"function": f"{__name__}:moody", "labels": ["negative", "positive"], "limit": 4, "batch_size": 2}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(globals(), "stopping", stopping)
        run("audit", **keys | {"function": f"{__name__}:stopping"})
    monkeypatch.setitem(globals(), "stopping", moody)
    with pytest.raises(InputError, match=r"unfinished run whose inputs have changed since \(model\)"):
        run("audit", **keys | {"function": f"{__name__}:stopping"})


def test_a_model_whose_labels_were_swapped_is_another_model(tiny):
    labels = {"id2label": {0: "negative", 1: "positive"}}
    folder = shutil.copytree(tiny("bert", "SequenceClassification", **labels), "model")
    run("audit", model=folder, limit=2)
    config = json.loads(Path("model/config.json").read_text()) | {"id2label": {0: "positive", 1: "negative"}}
    Path("model/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="inputs have changed"):
        run("audit", model=folder, limit=2)
