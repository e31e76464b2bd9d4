import json
import subprocess
import sys

import jax
import numpy as np
import pytest

from benchmarks.accelerators import check, workloads
from benchmarks.speed import __main__ as speed
from benchmarks.speed import model_time
from benchmarks.speed.harness import Case, Contender, race
from tests import support

# Of the parts that only time whole processes, and so have no peer, `memory` stands for all.
WHOLE_PROCESSES = "cold_start", "jobs", "scaling", "whole_bbq", "search", *speed.PRESET_PARTS
PARTS = [part for part in speed.PARTS if part not in WHOLE_PROCESSES]


def test_the_quick_suite_runs_offline_and_every_peer_agrees(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    command = [sys.executable, "-m", "benchmarks.speed", "--quick", f"--output={tmp_path}", "--only", *PARTS]
    done = subprocess.run(command, cwd=support.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    records = json.loads((tmp_path / "results.json").read_text())["results"]
    assert {record["part"] for record in records} == set(PARTS)
    peers = [entry for record in records for entry in record["contenders"] if "difference" in entry]
    assert sum(not entry["name"].startswith("llama.cpp") for entry in peers) == 36
    assert (tmp_path / "speedups.png").stat().st_size and "fairlms" in (tmp_path / "results.md").read_text()


@pytest.mark.parametrize("wrong", [1.1, np.nan])
def test_a_peer_that_disagrees_gets_no_time(wrong):
    with pytest.raises(AssertionError, match="peer differs"):
        race(Case("case", Contender("ours", lambda: 1.0), [Contender("peer", lambda: wrong, tolerance=0.01)]))


def test_a_peer_that_is_not_installed_is_left_out_with_a_note():
    peers = [Contender(name, lambda: 1.0, package=name) for name in ("not_installed", "json")]
    record = race(Case("case", Contender("ours", lambda: 1.0), peers))
    assert [entry["name"] for entry in record["contenders"]] == ["ours", "json"]
    assert record["notes"]["not_installed"] == "left out: not_installed is not installed"


def test_a_peer_that_gives_one_output_for_all_does_not_agree_within_a_wide_tolerance():
    ours = Contender("ours", lambda: np.array([0.50, 0.51, 0.52]))
    with pytest.raises(AssertionError, match="peer differs"):
        race(Case("case", ours, [Contender("peer", lambda: np.full(3, 0.51), tolerance=0.05)]))


def test_the_accelerator_check_fails_a_row_that_is_over_its_limit():
    """The CPU's compiler stands in. tests/tensor_parallel.py shows that gathered weights are noticed."""

    def examined(work, *sizes, **limits):
        return check.examine(check.row("work", work, *sizes, **limits), jax.devices(), 2**30)

    assert examined(workloads.viterbi, 16, 70, gibibytes=1, loops=0)[1] == ["over 0 loops"]
    assert examined(workloads.score, "small", 2, 100, gibibytes=1)[1] == []
    cells, faults = examined(workloads.generate, "small", 64, 2000, 8, gibibytes=0.03)
    assert faults == ["over 0.03 GiB"] and float(cells[1]) >= 64 * 2000 * 2 * 2 * 2 * 16 * 2 / 2**30


def test_overlapping_spans_count_once():
    assert model_time.covered([(5, 9), (1, 3), (2, 4), (6, 7)]) == 7
