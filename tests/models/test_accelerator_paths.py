"""The paths that a GPU or a TPU takes, run on the CPU."""

import functools
import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import fairjax
from fairjax.engine import feed, memory, mesh, packing, trainer
from fairjax.engine.settings import Training
from fairjax.kernels import crf, hardware, likelihood
from fairjax.models import attention, fused_attention, transformer
from fairjax.scoring import decoding
from tests import support
from tests.support import TEXTS

CARDS = {
    "gpu": SimpleNamespace(platform="gpu", device_kind="NVIDIA H100", compute_capability="9.0"),
    "tpu": SimpleNamespace(platform="tpu", device_kind="TPU v5 lite"),
}


@pytest.fixture
def pretend(monkeypatch):
    def choose(card):
        jax.clear_caches()
        monkeypatch.setattr(hardware, "device", lambda: CARDS[card])
        monkeypatch.setattr(memory, "capacity", lambda: 2**23)
        monkeypatch.setattr(fused_attention, "_passed", {})

    yield choose
    jax.clear_caches()


def noting(kernel, calls, **options):
    return lambda *arrays: calls.append(arrays[0].shape) or kernel(*arrays, **options)


@pytest.mark.filterwarnings("error:Fused attention")
@pytest.mark.parametrize(("card", "family"), [("gpu", "mistral"), ("gpu", "bert"), ("tpu", "llama")])
def test_fused_attention_and_bfloat16_activations_give_pytorchs_scores(tiny, pretend, monkeypatch, card, family):
    """XLA's version of the same call stands in for cuDNN's, and Splash runs in Pallas's interpreter."""
    folder, calls = tiny(family, head_dim=64) if card == "tpu" else tiny(family), []
    pretend(card)
    monkeypatch.setattr(fused_attention, "cudnn", noting(fused_attention.cudnn, calls, implementation="xla"))
    monkeypatch.setattr(fused_attention, "splash", noting(fused_attention.splash, calls, interpret=True))
    found = fairjax.score(fairjax.load(folder), TEXTS, precision="bfloat16")
    expected = [support.text_log_probs(*support.reference(folder), text).sum() for text in TEXTS]
    np.testing.assert_allclose(found, expected, rtol=0.01)
    assert len(calls) >= 2  # the check, and the work


def test_fused_attention_gives_way_only_in_a_layer_whose_weights_are_wanted(tiny_gpt2, pretend, monkeypatch):
    pretend("gpu")
    monkeypatch.setattr(fused_attention, "_passes", lambda *_: True)
    monkeypatch.setattr(fused_attention, "cudnn", lambda query, *_: jnp.sin(query))

    def fused_layers(**keys):
        program = jax.make_jaxpr(lambda params: tiny_gpt2.apply(params, [[1, 2]], precision="bfloat16", **keys))
        return sum("= sin " in str(equation.params.get("jaxpr")) for equation in program(tiny_gpt2.params).eqns)

    assert fused_layers(capture=["layer_0/heads"]) == 2
    assert fused_layers(capture=["layer_0/attention"]) == 1
    assert fused_layers(capture=["layer_0/attention"], intervene={"layer_1/attention": abs}) == 0


def test_splash_lowers_for_a_tpu():
    heads, mask = jnp.zeros((2, 4, 128, 128), jnp.bfloat16), jnp.ones((2, 128, 256), bool)
    keys = jnp.zeros((2, 2, 256, 128), jnp.bfloat16)
    exported = jax.export.export(jax.jit(fused_attention.splash), platforms=["tpu"])(heads, keys, keys, mask)
    assert "tpu_custom_call" in exported.mlir_module()


def ignoring_the_mask(query, keys, values, visible):
    return attention.plain(query, keys, values, jnp.ones_like(visible), "bfloat16")


@pytest.mark.parametrize(("kernel", "message"), [(fused_attention.cudnn, "failed"), (ignoring_the_mask, "differs")])
def test_a_kernel_that_fails_its_check_is_not_used(tiny_gpt2, pretend, monkeypatch, kernel, message):
    """There is no cuDNN here, so the real one fails."""
    expected = fairjax.score(tiny_gpt2, TEXTS)
    pretend("gpu")
    monkeypatch.setattr(fused_attention, "cudnn", kernel)
    with pytest.warns(UserWarning, match=f"Fused attention {message}"):
        np.testing.assert_allclose(fairjax.score(tiny_gpt2, TEXTS, precision="bfloat16"), expected, rtol=0.01)


def test_a_gradient_does_not_go_through_the_fused_kernel(tiny_gpt2, pretend, monkeypatch):
    batch = fairjax.pack(tiny_gpt2, TEXTS)

    def gradient(precision):
        function = fairjax.log_likelihood_fn(tiny_gpt2, precision)
        return jax.grad(lambda params: function(params, batch).sum())(tiny_gpt2.params)["layer_0"]["key"]["weight"]

    expected, stand_in = gradient("float32"), functools.partial(fused_attention.cudnn, implementation="xla")
    pretend("gpu")
    monkeypatch.setattr(fused_attention, "cudnn", lambda *arrays: jax.lax.stop_gradient(stand_in(*arrays)))
    assert np.linalg.norm(gradient("bfloat16") - expected) < 0.05 * np.linalg.norm(expected)


def test_decoding_is_one_program_that_gives_the_cpus_text(tiny, pretend, monkeypatch):
    model, prompts = fairjax.load(tiny("qwen2")), [" ".join(support.starter(3)) + text for text in ["", *TEXTS]]
    expected = fairjax.generate(model, prompts, max_tokens=6)
    pretend("gpu")
    modules, loop = [], decoding._loop

    def lowered(*arguments):
        modules.append(support.lower_for_accelerators(loop, *arguments))
        return loop(*arguments)

    monkeypatch.setattr(decoding, "_loop", lowered)
    assert fairjax.generate(model, prompts, max_tokens=6) == expected
    assert len(modules) == 1 and "stablehlo.while" in modules[0]


def test_activations_are_bfloat16_on_an_accelerator_only(tiny_gpt2, pretend):
    def products():
        forward = functools.partial(transformer.forward, tiny_gpt2.architecture, precision="bfloat16")
        text = jax.jit(forward).lower(tiny_gpt2.params, fairjax.pack(tiny_gpt2, TEXTS).inputs.batch).as_text()
        return sum(line.endswith("xbf16>") for line in text.splitlines() if "dot_general" in line)

    assert products() == 0
    pretend("tpu")
    assert products() == 6


def test_the_trainer_runs_ahead_of_its_losses_and_still_names_a_bad_step(pretend, monkeypatch):
    pretend("gpu")
    events, to_host, put_rows = [], mesh.to_host, mesh.put_rows
    monkeypatch.setattr(mesh, "to_host", lambda tree: events.append("read") or to_host(tree))
    monkeypatch.setattr(mesh, "put_rows", lambda *given: events.append("fed") or put_rows(*given))

    def loss(params, _, step, key):
        return {"loss": params["w"]["weight"].sum() / (step.batch.ids.max() - 12)}, step.texts

    objective = trainer.Objective(loss, lambda: (feed.Example(packing.Piece([n]), {}) for n in itertools.count(1)))
    with pytest.raises(fairjax.InputError, match="not finite at step 12"):
        trainer.train({"w": {"weight": jnp.ones(2)}}, objective, Training(steps=40, batch_size=1))
    assert events.index("read") > 8


@pytest.mark.parametrize("reads", [5, 37])
def test_blocks_of_reads_give_scipys_log_softmax(pretend, monkeypatch, reads):
    pretend("gpu")
    monkeypatch.setattr(likelihood, "_LOGITS_PER_BLOCK", 1000)
    random = np.random.default_rng(0)
    hidden, table, bias = (np.float32(random.normal(size=shape)) for shape in ((reads, 8), (200, 8), (200,)))
    targets = random.integers(200, size=reads)
    expected = special.log_softmax(hidden @ table.T + bias, axis=1)[range(reads), targets]
    found = likelihood.target_log_probs(*map(jnp.array, (hidden, table, bias, np.arange(reads), targets)))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_crf_has_no_loop_on_an_accelerator_unless_the_work_is_large(pretend):
    def loops(function, tags, **options):
        scores = jax.ShapeDtypeStruct((64, 16, tags), jnp.float32), jax.ShapeDtypeStruct((tags, tags), jnp.float32)
        return function.lower(*scores, **options).as_text().count("stablehlo.while")

    assert loops(crf.viterbi, 5) == 2
    pretend("gpu")
    assert loops(crf.viterbi, 5) == loops(crf.marginals, 5) == 0
    assert loops(crf.viterbi, 5, method="sequential") == loops(crf.viterbi, 100) == 2
