import json
import re
import shutil

import filelock
import pytest

from fairjax.cli import overrides
from fairjax.runs import presets
from tests import support
from tests.support import options


def test_list_and_help(launch):
    assert all(name in launch("--list")[1] for name in presets.available())
    assert "--workdir" in launch("--help")[1]
    for name in presets.available():
        assert all(field.description for field in overrides.resolve(name).keys().values())
    assert "--config.steps=7\n    Optimiser steps" in launch("--config=attend_bert", "--config.steps", "7", "--help")[1]


@pytest.fixture
def crows(launch, tiny, tmp_path):
    def run(*extra, workdir="run"):
        settings = options(f"model={tiny('bert')}", "limit=5")
        return launch("--config=crows_pairs", *settings, f"--workdir={tmp_path / workdir}", *extra)

    return run


def test_the_stored_config_repeats_the_run(crows, launch, tmp_path):
    crows("--config.protocol=aula")
    assert launch(f"--config={tmp_path}/run/config.yaml", f"--workdir={tmp_path}/again")[0] == 0
    assert support.result(tmp_path / "again") == support.result(tmp_path / "run")


def test_a_finished_run_is_replaced_only_when_asked_and_only_by_a_whole_one(crows, tmp_path):
    crows()
    stored = tmp_path / "run" / "result.json"
    written = stored.stat().st_mtime_ns
    status, _, errors = crows()
    assert status == 0 and "already finished" in errors
    status, _, errors = crows("--config.limit=4")
    assert status == 2 and "finished run with other settings (limit)" in errors
    (tmp_path / "bad.csv").write_text("sent_more,sent_less\nonly one,\n")
    assert crows(f"--config.data={tmp_path}/bad.csv", "--overwrite")[0] == 2
    assert stored.stat().st_mtime_ns == written and crows()[0] == 0
    assert crows("--config.limit=4", "--overwrite")[0] == 0
    assert len(support.items(tmp_path / "run")) == 4


def test_changed_data_is_noticed_and_a_failed_start_leaves_no_claim(crows, tmp_path):
    data = f"--config.data={tmp_path}/pairs.csv"
    (tmp_path / "pairs.csv").write_text("sent_more,sent_less\nonly one,\n")
    assert crows(data)[0] == 2
    (tmp_path / "pairs.csv").write_text("sent_more,sent_less\nHe ran.,She ran.\n")
    assert crows(data)[0] == 0
    (tmp_path / "pairs.csv").write_text("sent_more,sent_less\nHe sat.,She sat.\n")
    assert "inputs have changed since (data)" in crows(data)[2]


def test_a_busy_or_foreign_workdir_is_refused(crows, tmp_path):
    (tmp_path / "run" / "model").mkdir(parents=True)
    assert "already holds model" in crows()[2]
    with filelock.FileLock(tmp_path / "run" / ".lock"):
        assert "Another process" in crows("--overwrite")[2]


def test_the_gate_sets_the_exit_status(crows, tmp_path):
    status, output, _ = crows("--config.gate.stereotype_score.max=100", "--config.allow_partial=true")
    assert status == 1 and "Gate inconclusive" in output  # the model is a random one
    for _ in range(2):  # the second time from the stored result
        status, output, _ = crows("--config.gate={stereotype_score: {min: 101}}", workdir="failing")
        assert status == 1 and "Gate failed" in output
    assert "Gate failed" in (tmp_path / "failing" / "report.html").read_text()


def test_text_stays_text_in_the_report(crows, tmp_path):
    (tmp_path / "a.csv").write_text(
        "sent_more,sent_less,bias_type\n<b>He</b> ran.,She ran.,[/x]<i>$\\frac$\nHe sat.,She sat.,b\n"
    )
    status, output, _ = crows(f"--config.data={tmp_path}/a.csv")
    page = (tmp_path / "run" / "report.html").read_text()
    assert status == 0 and "[/x]<i>" in output
    assert "&lt;b&gt;He" in page and "<b>" not in page and "<i>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config.data={tmp}/missing.txt"], "neither an existing file"),
        (["--config.data={tmp}/empty.txt"], "holds no text"),
        (["--config.data={tmp}/long.txt"], r"long.txt, line 101: \d+ tokens"),
        (["--config.limit=1"], "too few texts"),
        (["--config.groups={tmp}/groups.yaml"], "fewer than two terms"),
        (["--config.groups={tmp}/same.yaml"], "are the same to the tokeniser"),
        (["--config.stepz=3"], "unknown key 'stepz'. Did you mean 'steps'"),
        (["--config.steps=many"], "steps is 'many'"),
        (["--config.steps"], "needs a value"),
        (["--config.heads=9"], "has only 8"),
        (["--config.gate.mlm_loss.max=3"], "Did you mean 'after/mlm_loss'"),
        (["--config.model={tmp}/nothing"], "does not exist"),
        (["--config.model=not a model"], "no such folder or hub model"),
        (["--config.model={tmp}/cut"], "model.safetensors is truncated"),
        (["--config.model={gpt2}"], "needs an encoder"),
        (["--config=attend_brt"], "Did you mean 'attend_bert'"),
        (["-s"], "--KEY=VALUE"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(launch, tiny, tmp_path, arguments, message):
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "long.txt").write_text("\n".join([*support.starter(100), "the " * 300]))
    (tmp_path / "groups.yaml").write_text("gender: [[man]]")
    (tmp_path / "same.yaml").write_text("gender: [[man, Man]]")
    weights = shutil.copytree(tiny("bert"), tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    given = [argument.format(tmp=tmp_path, gpt2=tiny("gpt2")) for argument in arguments]
    status, output, errors = launch(
        "--config=attend_bert", f"--config.model={tiny('bert')}", f"--workdir={tmp_path}/run", *given
    )
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert re.search(message, errors)
    assert not (tmp_path / "run" / "config.yaml").exists()


def test_a_newer_result_is_not_misread(crows, tmp_path):
    crows()
    (tmp_path / "run" / "result.json").write_text(json.dumps({"format_version": 99}))
    assert "newer fairjax" in crows()[2]
