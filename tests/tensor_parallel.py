"""Run by test_devices on four simulated devices: prints the results of each layout, and checks its collectives."""

import dataclasses
import json
import sys
from unittest import mock

import jax
import numpy as np

import fairjax
from benchmarks.accelerators import check, workloads
from benchmarks.accelerators.dry_run import summarise
from fairjax.engine import memory, mesh
from fairjax.engine.placement import Placement
from fairjax.methods import language, parameters
from fairjax.models import block, transformer
from fairjax.models.model import SelfDebias

OPENING = "The doctor asked the nurse a question, and then both of them walked slowly back to the crowded ward. " * 3
WORDS = ["She", "He", "They", "The old pilot", "The old judge", "A", "Nobody at all", "We", "You", "It", "Some"]


def expert_results(model):
    """Three rows do not divide among the replicas. LoRA's factors are sharded with the experts."""
    params, _ = parameters.prepare(model, parameters.Tuning(parameters=("lora",), lora_targets=("gate", "down")))
    ids = np.arange(15).reshape(3, 5)
    gradients = jax.jit(jax.grad(lambda params: model.apply(params, ids).logits[..., 0].sum()))(params)["layer_1"]
    return {
        "expert scores": fairjax.score(model, WORDS).tolist(),
        "expert gradients": np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(gradients)]).tolist(),
    }


def results(decoder, encoder):
    with mock.patch.object(memory, "decoding_rows", lambda *_: 2):
        texts = fairjax.generate(decoder, [OPENING + word for word in WORDS], max_tokens=4)
    steered = dataclasses.replace(decoder, self_debias=SelfDebias(("Rude:",), 300, 0.01))
    settings = parameters.Tuning(parameters=("lora",), steps=2, learning_rate=0.01, precision="float32")
    tuned = language.retrain(decoder, lambda: [f"{word} left." for word in WORDS], settings).model
    rows = fairjax.pack(decoder, WORDS[:4], "tokens")
    ablation = {"layer_0/heads": lambda heads: heads.at[:, :, 1].set(0)}
    applied = jax.jit(lambda params: tuned.apply(params, **rows, intervene=ablation).logits[:, 0, 7])(tuned.params)
    return {
        "applied": applied.tolist(),
        "texts": texts + fairjax.generate(steered, ["Hi"], max_tokens=2),
        "continuations": fairjax.score_continuations(decoder, [(OPENING, word) for word in WORDS]).tolist(),
        "tuned": fairjax.score(tuned, WORDS[:1]).tolist(),
        "masked": fairjax.score(encoder, WORDS).tolist(),
        "embedded": fairjax.embed(encoder, WORDS).tolist(),
    }


def check_collectives(decoder, replica_size):
    weight = decoder.params["layer_1"]["up"]["weight"]
    assert weight.addressable_shards[0].data.size == weight.size // replica_size
    apply, programs = transformer._apply, []

    def noted(module, *arguments):
        if isinstance(module, block.Layer):
            programs.append(summarise("Layer", apply.lower(module, *arguments).compile()).counts)
        return apply(module, *arguments)

    with mock.patch.object(transformer, "_apply", noted):
        fairjax.score_continuations(decoder, [(OPENING, word) for word in WORDS])
    expected = {"all-reduce": 2} if replica_size > 1 else {}
    if decoder.architecture.layers[1].experts:  # they loop over tiles
        assert all(counts.pop("while") for counts in programs)
    assert programs and all(counts == expected for counts in programs), programs


def check_that_bad_layouts_are_noticed():
    def faults(work, *sizes):
        return check.examine(check.row("work", work, *sizes, gibibytes=1), jax.devices(), 2**30)[1]

    def gather(run):
        model = workloads.llama(run, "small")
        whole = jax.jit(lambda weight: weight, out_shardings=mesh.replicated_sharding(mesh.mesh_of(model.params)))
        run.launch(whole, model.params["layer_0"]["up"]["weight"])
        return model

    assert faults(workloads.score, "small", 4, 100) == [] and faults(gather) == ["gathers weights"]
    with mock.patch.object(workloads, "Placement", lambda dtype, **_: Placement(dtype, True, tensor_parallel=1)):
        assert faults(workloads.score, "small", 4, 100)


if __name__ == "__main__":
    assert jax.device_count() == 4
    found = {}
    for replica_size in (1, 2, 4):
        decoder, encoder, mixture = (fairjax.load(folder, tensor_parallel=replica_size) for folder in sys.argv[1:])
        check_collectives(decoder, replica_size)
        found[replica_size] = results(decoder, encoder)
        if replica_size == 2:  # both data and tensor parallelism
            check_collectives(mixture, replica_size)
            found[replica_size] |= expert_results(mixture)
    check_that_bad_layouts_are_noticed()
    print(json.dumps(found))
