import itertools
import json
import os
import resource
import shutil
import subprocess
import sys

import pytest

from fairjax.data import registry
from fairjax.jobs import config, score, trials
from tests import support
from tests.support import options

pytestmark = pytest.mark.usefixtures("quick_compiles")
# A cap on the size of files fails writes as a full disk does.
CAPPED = "import resource, sys; resource.setrlimit({}, (100_000,) * 2); import fairjax.launch as l; sys.exit(l.main())"


@pytest.mark.parametrize("preset", ["linear_debias", "finetune"])
def test_a_full_disk_leaves_no_partial_output_and_the_same_command_then_finishes(launch, tiny, tmp_path, preset):
    given = {
        "linear_debias": options("limit=3000", "keep=none", "analogies=false", "tests=[]"),
        "finetune": options(f"model={tiny('bert')}", "steps=1", "limit=20", "evaluation_limit=2"),
    }
    registry.resolve(config.resolve(preset).data)
    arguments = [f"--config={preset}", *given[preset], f"--workdir={tmp_path}"]
    command = [sys.executable, "-c", CAPPED.format(resource.RLIMIT_FSIZE), *arguments]
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "0", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = subprocess.run(command, cwd=support.ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "Make room, and run the same command" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr or preset == "finetune"  # a cap is not seen in advance
    assert not {"result.json", "model", "vectors"} & {path.name for path in tmp_path.iterdir()}
    assert launch(*arguments)[0] == 0 and not list(tmp_path.rglob("*.partial"))


def test_a_disk_without_room_for_a_checkpoint_is_one_message(launch, tiny, tmp_path, monkeypatch):
    given = options(f"model={tiny('bert')}", "steps=1", "limit=20", "evaluation_limit=2")
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    status, _, errors = launch("--config=finetune", *given, f"--workdir={tmp_path}")
    assert status == 2 and "No space for a checkpoint of 1 MB" in errors and "Make room" in errors


@pytest.fixture
def scoring(launch, tiny, monkeypatch):
    """Runs `score` on ten texts, in chunks of four."""
    monkeypatch.setattr(score, "_CHUNK", 4)
    given = options(f"model={tiny('gpt2')}", "limit=10")
    return lambda workdir, *extra: launch("--config=score", *given, f"--workdir={workdir}", *extra)


def stop_at_call(patch, owner, name, number):
    original, calls = getattr(owner, name), itertools.count(1)

    def stopping(*arguments):
        if next(calls) == number:
            raise KeyboardInterrupt
        return original(*arguments)

    patch.setattr(owner, name, stopping)


def test_a_kill_between_any_two_renames_leaves_the_old_run_the_new_one_or_neither(scoring, tmp_path, monkeypatch):
    run, moments = tmp_path / "run", []
    assert scoring(run, "--config.limit=3")[0] == 0
    old = support.items(run)

    def after_a_copy(rename):
        def renaming(source, target):
            if str(target).startswith(str(run)):
                moments.append(shutil.copytree(run, tmp_path / str(len(moments))))
            return rename(source, target)

        return renaming

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        assert scoring(run, "--overwrite")[0] == 0
    assert len(moments) > 12
    for moment in moments:
        if (moment / "result.json").exists():
            assert support.items(moment) == old and support.result(moment)["counts"]["items"] == 3
        assert scoring(moment, "--overwrite")[0] == 0
        assert (support.result(moment), support.items(moment)) == (support.result(run), support.items(run))
        assert {path.name for path in moment.iterdir()} == {path.name for path in run.iterdir()}


def test_scoring_keeps_its_finished_chunks_and_repeats_a_damaged_one(scoring, tmp_path, monkeypatch):
    assert scoring(tmp_path / "whole")[0] == 0
    with monkeypatch.context() as patch:
        stop_at_call(patch, score.ScoreJob, "_scores", 3)
        assert scoring(tmp_path / "run")[0] == 130
    (second,) = (tmp_path / "run/checkpoints").glob("rows_4_*")
    second.write_text(second.read_text().replace('"score": -', '"score": ', 1))
    stop_at_call(monkeypatch, score.ScoreJob, "_scores", 3)  # a third call would repeat the sound chunk
    status, _, errors = scoring(tmp_path / "run")
    assert status == 0 and "is damaged" in errors
    assert support.items(tmp_path / "run") == support.items(tmp_path / "whole")


def test_a_comparison_keeps_the_models_that_it_has_measured(launch, tiny, tmp_path, monkeypatch):
    given = options(f"models={tiny('bert')},{tiny('roberta')}", "limit=3", "quality_data=null")
    with monkeypatch.context() as patch:
        stop_at_call(patch, trials.Trials, "measure", 2)
        assert launch("--config=compare", *given, f"--workdir={tmp_path}")[0] == 130
    status, _, errors = launch("--config=compare", *given, f"--workdir={tmp_path}")
    assert status == 0 and "Measuring after" in errors and "Measuring before" not in errors


@pytest.mark.parametrize("record", ["{", '{"format_version": 1}'])
def test_a_damaged_record_is_named_and_can_be_overwritten(scoring, tmp_path, record):
    (tmp_path / "unfinished.json").write_text(record)
    status, _, errors = scoring(tmp_path)
    assert status == 2 and str(tmp_path) in errors and "--overwrite" in errors
    assert scoring(tmp_path, "--overwrite")[0] == 0


def test_a_run_is_still_known_when_a_release_records_more_about_its_inputs(scoring, tmp_path):
    scoring(tmp_path)
    document = support.result(tmp_path)
    del document["inputs"]["data"]["credit"]
    (tmp_path / "result.json").write_text(json.dumps(document))
    assert "already finished" in scoring(tmp_path)[2]


def test_a_compiled_program_that_was_cut_short_is_dropped_without_a_word(tmp_path):
    program = (
        "import jax; from fairjax.engine import runtime; runtime.tune_process()\n"
        "with runtime.mending_the_cache(): print(jax.jit(lambda x: x + 1)(1))"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}

    def run():
        command, cache = [sys.executable, "-c", program], {"FAIRJAX_CACHE": str(tmp_path)}
        done = subprocess.run(command, cwd=support.ROOT, env=environment | cache, capture_output=True, text=True)
        return done.stdout, done.stderr

    run()
    (entry,) = (tmp_path / "compiled").glob("*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    assert run() == ("2\n", "") and entry.stat().st_size > 20
