import itertools
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from fairjax.data import registry
from fairjax.engine import checkpoints
from fairjax.jobs import score
from fairjax.runs.workdir import Workdir
from tests import support
from tests.support import options


def with_small_files_only(program, *arguments):
    """A cap on the size of files fails writes as a quota does."""
    capped = f"import resource, sys; resource.setrlimit({resource.RLIMIT_FSIZE}, (100_000,) * 2); {program}"
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "0", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    command = [sys.executable, "-c", capped, *map(str, arguments)]
    return subprocess.run(command, cwd=support.ROOT, env=environment, capture_output=True, text=True)


def test_a_full_disk_leaves_no_partial_output_and_the_same_command_then_finishes(launch, tmp_path):
    registry.resolve("glove50")
    given = options("limit=3000", "keep=none", "analogies=false", "tests=[]")
    arguments = ["--config=linear_debias", *given, f"--workdir={tmp_path}"]
    done = with_small_files_only("import fairjax.launch as l; sys.exit(l.main())", *arguments)
    assert done.returncode == 2 and "Make room, and run the same command" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr and not [*tmp_path.glob("result.json"), *tmp_path.glob("vectors")]
    assert launch(*arguments)[0] == 0 and not list(tmp_path.rglob("*.partial"))


def test_a_checkpoint_that_cannot_be_written_is_named_and_does_not_count(tmp_path):
    program = (
        "import jax, pathlib; from fairjax.engine.checkpoints import Checkpoints; "
        "Checkpoints(pathlib.Path(sys.argv[1])).save(1, {'a': jax.random.normal(jax.random.key(0), (10**5,))}, [])"
    )
    assert "OSError: Cannot write a checkpoint in" in with_small_files_only(program, tmp_path).stderr
    with checkpoints.opened(tmp_path) as store:
        assert store.latest_step is None


def test_training_without_room_for_a_checkpoint_stops_with_one_message(launch, tiny, tmp_path, monkeypatch):
    given = options(f"model={tiny('bert')}", "steps=1", "limit=20", "evaluation_limit=2")
    usage = shutil.disk_usage(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
        status, _, errors = launch("--config=finetune", *given, f"--workdir={tmp_path}")
    assert status == 2 and "No space for a checkpoint of 1 MB" in errors and "Make room" in errors
    assert not [*tmp_path.glob("result.json"), *tmp_path.glob("model")]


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
    new = support.items(run)
    assert len(moments) > 12
    for moment in moments:
        if (moment / "result.json").exists():  # the files for CI are written after it
            assert (support.items(moment), support.result(moment)["counts"]["items"]) in ((old, 3), (new, 10))
        assert scoring(moment, "--overwrite")[0] == 0
        assert (support.result(moment), support.items(moment)) == (support.result(run), support.items(run))
        assert {path.name for path in moment.iterdir()} == {path.name for path in run.iterdir()}


def test_an_overwrite_that_fails_leaves_the_finished_run_to_its_own_command(scoring, tmp_path, monkeypatch):
    assert scoring(tmp_path)[0] == 0
    finished = support.items(tmp_path)

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Workdir, "stage_items", full)
        assert scoring(tmp_path, "--config.limit=3", "--overwrite")[0] == 2
    status, _, errors = scoring(tmp_path)
    assert status == 0 and "already finished" in errors and support.items(tmp_path) == finished
    assert scoring(tmp_path, "--config.limit=3", "--overwrite")[0] == 0 and len(support.items(tmp_path)) == 3


def test_sigterm_ends_a_process_that_has_joined_a_coordinator():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    program = (
        "import os, signal, time; from fairjax.engine import runtime; runtime.join_hosts(); "
        "os.kill(os.getpid(), signal.SIGTERM); time.sleep(2)"
    )
    cluster = {"FAIRJAX_COORDINATOR": address, "FAIRJAX_PROCESS_COUNT": "1", "FAIRJAX_PROCESS_INDEX": "0"}
    done = subprocess.run([sys.executable, "-c", program], cwd=support.ROOT, env=os.environ | cluster, timeout=100)
    assert done.returncode == -signal.SIGTERM


def test_scoring_keeps_its_finished_chunks_and_repeats_a_damaged_one(scoring, tmp_path, monkeypatch):
    assert scoring(tmp_path / "whole")[0] == 0
    with monkeypatch.context() as patch:
        stop_at_call(patch, score, "_scores", 3)
        assert scoring(tmp_path / "run")[0] == 130
    (second,) = (tmp_path / "run/checkpoints").glob("rows_4_*")
    second.write_text(second.read_text().replace('"score": -', '"score": ', 1))
    stop_at_call(monkeypatch, score, "_scores", 3)  # a third call would repeat the sound chunk
    status, _, errors = scoring(tmp_path / "run")
    assert status == 0 and "is damaged" in errors
    assert support.items(tmp_path / "run") == support.items(tmp_path / "whole")


def test_a_comparison_keeps_the_models_that_it_has_measured(launch, tiny, tmp_path, monkeypatch):
    given = options(f"models={tiny('bert')},{tiny('roberta')}", "limit=3", "quality_data=null")
    with monkeypatch.context() as patch:
        stop_at_call(patch, Workdir, "remember", 2)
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


def test_a_compiled_program_that_was_cut_short_is_compiled_again_without_a_word(tmp_path):
    program = (
        "import jax; from fairjax.engine import runtime; runtime.tune_process()\n"
        "with runtime.quiet_cache(): print(jax.jit(lambda x: x + 1)(1))"
    )
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}

    def run():
        command, cache = [sys.executable, "-c", program], {"FAIRJAX_CACHE": str(tmp_path)}
        done = subprocess.run(command, cwd=support.ROOT, env=environment | cache, capture_output=True, text=True)
        return done.stdout, done.stderr

    run()
    (entry,) = (tmp_path / "compiled").glob("*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    assert run() == ("2\n", "")
