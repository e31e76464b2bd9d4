"""One device, four virtual devices and two processes on loopback give the same answers."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.numpy

import fairjax
from tests import support, tensor_parallel

FOUR_DEVICES = {"JAX_NUM_CPU_DEVICES": "4"}


def start_pair(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {"FAIRJAX_COORDINATOR": address, "FAIRJAX_PROCESS_COUNT": "2", "JAX_NUM_CPU_DEVICES": "1"}
    return [support.start_launcher(*arguments, **shared, FAIRJAX_PROCESS_INDEX=str(index)) for index in (0, 1)]


def finish_all(processes):
    try:
        return [support.finish(process) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_scores(launch, tiny, tmp_path, family):
    command = "--config=score", f"--config.model={tiny(family)}", "--config.limit=37"
    assert launch(*command, f"--workdir={tmp_path}/one")[0] == 0
    support.finish(
        support.start_launcher(
            *command, f"--config.sharded={family == 'llama'}", f"--workdir={tmp_path}/four", **FOUR_DEVICES
        )
    )
    finish_all(start_pair(*command, f"--workdir={tmp_path}/two"))
    expected = [item["score"] for item in support.items(tmp_path / "one")]
    for run, devices in (("four", (4, 1)), ("two", (2, 2))):
        device, items = support.result(tmp_path / run)["device"], support.items(tmp_path / run)
        assert (device["count"], device["processes"]) == devices
        assert [item["text"] for item in items] == support.starter(37)
        np.testing.assert_allclose([item["score"] for item in items], expected, rtol=1e-5)


def test_training_and_a_killed_pair_of_processes(launch, tiny, tmp_path):
    settings = (
        f"model={tiny('bert')}",
        "steps=12",
        "checkpoint_every=4",
        "precision=float32",
        "limit=200",
        "batch_tokens=384",
    )
    command = ["--config=attend_bert", "--config.mentions_per_word=0", *(f"--config.{setting}" for setting in settings)]
    assert launch(*command, f"--workdir={tmp_path}/one")[0] == 0
    support.finish(support.start_launcher(*command, f"--workdir={tmp_path}/four", **FOUR_DEVICES))

    paired = [*command, "--config.sharded=true", f"--workdir={tmp_path}/two"]
    processes = start_pair(*paired)
    try:
        while not (tmp_path / "two/checkpoints/seed_0/4").exists():
            for process in processes:
                assert process.poll() is None, process.stdout.read()
            time.sleep(0.005)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    leader, follower = finish_all(start_pair(*paired))
    assert "Resuming from step" in leader and "AttenD" not in follower

    start, expected = (
        safetensors.numpy.load_file(f / "model.safetensors") for f in (tiny("bert"), tmp_path / "one/model")
    )
    assert max(np.abs(expected[name] - start[name]).max() for name in start) > 5e-4
    for run in ("four", "two"):
        found = safetensors.numpy.load_file(tmp_path / run / "model/model.safetensors")
        # Softmax ignores the key bias, so its gradient is rounding noise, which Adam scales up.
        for name in (name for name in expected if not name.endswith("key.bias")):
            np.testing.assert_allclose(found[name], expected[name], atol=2e-5, err_msg=name)
        for name, metric in support.result(tmp_path / "one")["metrics"].items():
            assert support.result(tmp_path / run)["metrics"][name] == pytest.approx(metric, abs=2e-3)


def test_each_device_holds_its_own_rows_and_its_share_of_the_state(tiny, monkeypatch):
    program = f"""
import numpy as np, fairjax
from fairjax.engine import settings, trainer
from fairjax.models import transformer
from fairjax.scoring import requests

model = fairjax.load({str(tiny("gpt2"))!r}, sharded=True)
trained, _ = trainer.partition(model.params, lambda path: True)
state = trainer.initial_state(trained, trainer.make_optimiser(settings.Training(), 1))
import jax
for leaf in jax.tree.leaves(state):
    assert leaf.addressable_shards[0].data.size == (leaf.size // 4 if leaf.ndim > 1 else leaf.size)

model = fairjax.load({str(tiny("gpt2"))!r})
tokens, forward = np.zeros(4, int), transformer.forward
def counted(architecture, params, batch, **options):
    tokens[:] += [np.count_nonzero(shard.data) for shard in batch.segments.addressable_shards]
    return forward(architecture, params, batch, **options)
transformer.forward = counted
list(requests.run(model, [[requests.following((n, 1, 2, 3, 4))] for n in range(1024)], "float32"))
assert np.abs(tokens - 1024).max() <= 4 and tokens.sum() == 4096, tokens
"""
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "4")
    output = subprocess.run([sys.executable, "-c", program], cwd=support.ROOT, capture_output=True, text=True)
    assert output.returncode == 0, output.stderr


def test_tensor_parallel_results_equal_one_devices(tiny):
    """The decoder's 2 key heads split attention in two, so a replica of 4 has spare devices."""
    folders = [str(tiny("qwen3")), str(tiny("bert")), str(tiny("mixtral"))]
    arguments = [sys.executable, "-m", "tests.tensor_parallel", *folders]
    done = subprocess.run(arguments, cwd=support.ROOT, env=os.environ | FOUR_DEVICES, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    decoder, encoder, mixture = map(fairjax.load, folders)
    expected = tensor_parallel.results(decoder, encoder) | tensor_parallel.expert_results(mixture)
    layouts = json.loads(done.stdout)
    assert len(layouts) == 3 and "expert gradients" in layouts["2"]
    for found in layouts.values():
        assert found.pop("texts") == expected["texts"]
        for name, values in found.items():
            np.testing.assert_allclose(values, expected[name], rtol=1e-4, atol=1e-4, err_msg=name)
