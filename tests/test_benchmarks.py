import json
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.speed.harness import Case, Contender, race
from tests import support


def test_the_quick_suite_runs_offline_and_every_peer_agrees(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # times are not judged
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    command = [sys.executable, "-m", "benchmarks.speed", "--quick", f"--output={tmp_path}"]
    done = subprocess.run(command, cwd=support.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    records = json.loads((tmp_path / "results.json").read_text())["results"]
    assert len({record["part"] for record in records}) == 13
    assert sum("difference" in entry for record in records for entry in record["contenders"]) == 23
    assert (tmp_path / "speedups.png").stat().st_size and "fairlms" in (tmp_path / "results.md").read_text()


@pytest.mark.parametrize("wrong", [1.1, np.nan])
def test_a_peer_that_disagrees_gets_no_time(wrong):
    with pytest.raises(AssertionError, match="peer differs"):
        race(Case("case", Contender("ours", lambda: 1.0), [Contender("peer", lambda: wrong, tolerance=0.01)]))
