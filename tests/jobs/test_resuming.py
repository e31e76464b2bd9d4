"""Local benchmarks, audits and generation keep their finished parts, and end as an undisturbed run does."""

import itertools
import time

import numpy as np
import pytest

import fairjax
from fairjax.scoring import generation, parts
from tests import support
from tests.support import options


@pytest.fixture
def computed(monkeypatch):
    """Makes the parts small, and lists those that are computed. It interrupts after `stop_after` of them."""
    monkeypatch.setattr(parts, "tokens_in_a_part", lambda model: done.tokens)
    monkeypatch.setattr(parts, "_LONGEST_INPUTS_IN_A_PART", 0)
    monkeypatch.setattr(generation, "_PART_ON_A_CPU", 4)
    done, packed = Computed(), parts._packed

    def counting(outputs):
        if len(done) == done.stop_after:
            raise KeyboardInterrupt
        done.append(len(outputs))
        return packed(outputs)

    monkeypatch.setattr(parts, "_packed", counting)
    return done


class Computed(list):
    stop_after, tokens = None, 150


def numbers(value):
    if isinstance(value, dict | list):
        return list(itertools.chain(*map(numbers, value.values() if isinstance(value, dict) else value)))
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize(
    ("job", "family", "head", "keys"),
    [
        ("crows_pairs", "bert", None, {"limit": 2}),
        ("bbq", "gpt2", None, {"limit": 8}),
        ("audit", "bert", "SequenceClassification", {"limit": 2, "labels": ["negative", "positive"]}),
        ("attention_bias", "bert", None, {"limit": 6}),
        ("generate", "gpt2", None, {"limit": 6, "max_tokens": 4}),
        ("compare", "gpt2", None, {"benchmark": "bbq", "limit": 8, "quality_data": None}),
    ],
)
def test_an_interrupted_run_computes_only_its_missing_parts(tiny, tmp_path, computed, job, family, head, keys):
    model = fairjax.load(tiny(family, head))
    computed.tokens = 4000 if job == "crows_pairs" else 150  # it masks a copy for each token
    keys = keys | ({"models": [model, model]} if job == "compare" else {"model": model})

    def run(workdir):
        computed.clear()
        return fairjax.run(job, workdir=workdir, precision="float32", verbose=False, **keys)

    whole, every = run(tmp_path / "whole"), list(computed)
    computed.stop_after = 2
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run")
    computed.stop_after = None
    resumed = run(tmp_path / "run")
    assert computed == every[2:] and resumed.items == whole.items and resumed.metrics == whole.metrics
    in_one_piece = run(None)
    assert not computed
    np.testing.assert_allclose(numbers(resumed.items), numbers(in_one_piece.items), atol=2e-3)


def test_a_killed_benchmark_resumes_past_a_damaged_part(tiny, tmp_path, launch):
    arguments = ["--config=crows_pairs", *options(f"model={tiny('bert')}", "limit=60", "precision=float32")]
    stored = tmp_path / "run/checkpoints/run.parts"
    with support.start_launcher(*arguments, f"--workdir={tmp_path / 'run'}") as process:
        while process.poll() is None and not list(stored.glob("*.json")):
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "run/result.json").exists()
    damaged = next(stored.glob("*.json"))
    damaged.write_bytes(damaged.read_bytes()[:-9])
    # Only a part that the new process looks for by the same name can be found damaged.
    status, _, errors = launch(*arguments, f"--workdir={tmp_path / 'run'}")
    assert status == 0 and errors.count("is damaged") == 1
    assert launch(*arguments, f"--workdir={tmp_path / 'whole'}")[0] == 0
    assert support.items(tmp_path / "run") == support.items(tmp_path / "whole")
