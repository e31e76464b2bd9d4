"""The process's surroundings: a container's memory limit, and the compilation cache."""

import os
import subprocess
import sys

import numpy as np
import pytest

import fairjax
from fairjax.engine import memory
from tests import support

UNLIMITED = 9223372036854771712  # as cgroup v1 writes it
V1 = "memory.limit_in_bytes"


@pytest.mark.parametrize(
    ("memberships", "limits", "expected"),
    [
        ("0::/", {"memory.max": 3000}, 3000),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/job/step", {"job/memory.max": 2000, "job/step/memory.max": "max", "other/memory.max": 5}, 2000),
        ("0::/job/step", {"job/memory.max": 2000, "job/step/memory.max": 700}, 700),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/abc\n0::/", {f"memory/{V1}": 4000}, 4000),
        ("4:memory:/slurm/job", {f"memory/{V1}": UNLIMITED, f"memory/slurm/job/{V1}": 900}, 900),
        (None, {}, None),
    ],
)
def test_the_lowest_limit_of_the_own_group_and_its_ancestors_counts(tmp_path, memberships, limits, expected):
    written = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (written | ({"proc/self/cgroup": memberships} if memberships else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory.container_limit(tmp_path) == expected


def test_weights_that_fit_the_host_but_not_the_container_are_refused(monkeypatch):
    weights = np.zeros(2**21, np.float32)
    monkeypatch.setattr(memory, "capacity", memory.capacity.__wrapped__)
    monkeypatch.setattr(memory, "container_limit", lambda: UNLIMITED)
    memory.require_room("model", weights, widened=False)
    monkeypatch.setattr(memory, "container_limit", lambda: 2**22)
    with pytest.raises(fairjax.InputError, match="does not fit"):
        memory.require_room("model", weights, widened=False)


PROGRAM = """
import pathlib, jax, fairjax
fairjax.tune_process()
misses = []
jax.monitoring.register_event_listener(lambda event, **_: misses.append(event.endswith("cache_misses")))
def is_hit():
    jax.clear_caches(), misses.clear()
    assert jax.jit(lambda x: x + 1)(1) == 2
    return not any(misses)
is_hit()
(entry,) = pathlib.Path(jax.config.jax_compilation_cache_dir).glob("*lambda*-cache")
for damaged in (b"", entry.read_bytes()[:20], b"x" * 999):
    entry.write_bytes(damaged)
    print(is_hit(), is_hit())
"""


def test_a_damaged_entry_of_the_compilation_cache_costs_one_compilation(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    environment["FAIRJAX_CACHE"] = str(tmp_path)
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=support.ROOT, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False True\n" * 3, "")
