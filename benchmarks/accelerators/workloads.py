"""The work that is compiled. Each function drives the product's own code within a `DryRun`."""

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import transformers

from benchmarks import shapes
from benchmarks.accelerators.dry_run import DryRun
from fairjax.engine import feed, mesh, trainer
from fairjax.engine.placement import Placement
from fairjax.engine.settings import Training
from fairjax.groups.definitions import load_groups
from fairjax.kernels import attention, crf, experts, likelihood, perturbation
from fairjax.methods import attend, language, parameters
from fairjax.models import families, weights
from fairjax.models.experts import expert
from fairjax.models.model import Model
from fairjax.models.tokenizer import Tokenizer
from fairjax.scoring import decoding, generation, requests
from fairjax.scoring.patching import components, effects, patcher, tokens


def _model(run: DryRun, kind: str, sizes: dict[str, Any], dtype: str, tokenizer: Any = None) -> Model:
    """Split over all the run's devices, as `tensor_parallel` does."""
    config = transformers.AutoConfig.for_model(kind, **sizes).to_dict()
    config["architectures"] = [families.class_name(config, "ForMaskedLM" if kind == "bert" else "ForCausalLM")]
    architecture = weights.select_heads(families.describe(config, kind), config, [])
    params = Placement("checkpoint", tensor_parallel=len(run.devices)).abstract_params(architecture, np.dtype(dtype))
    return Model(kind, None, run.arrays(params), architecture, tokenizer, config)


def llama(run: DryRun, shape: str) -> Model:
    """Or a Qwen3-MoE, for the shape of one."""
    kind, sizes = ("llama", shapes.LLAMAS) if shape in shapes.LLAMAS else ("qwen3_moe", shapes.MIXTURES)
    return _model(run, kind, sizes[shape], "bfloat16", mock.Mock(stop_ids=(2,)))


def _texts(model: Model, count: int, length: int) -> list[tuple[int, ...]]:
    """With nothing in common, which is the hardest case."""
    ids = np.random.default_rng(0).integers(model.architecture.embedding.vocabulary, size=(count, length))
    return list(map(tuple, ids.tolist()))


def score(run: DryRun, shape: str, count: int, length: int) -> Model:
    model = llama(run, shape)
    list(requests.run(model, ([requests.following(ids)] for ids in _texts(model, count, length + 1)), "bfloat16"))
    return model


class _Decoding(Exception):
    """Ends generation at its first loop, since a dry run draws no tokens."""


def generate(run: DryRun, shape: str, rows: int, prompt: int, new: int) -> Model:
    model, decode = llama(run, shape), decoding.decode

    def once(program: decoding.DecodeConfig, constants: decoding.Constants, state: decoding.State) -> None:
        held = len(decode(program, constants, state).sequences.live)
        raise _Decoding if held == rows else AssertionError(f"only {held} of {rows} rows are decoded at once")

    with mock.patch.object(decoding, "decode", once), contextlib.suppress(_Decoding):
        generation.sample_ids(model, _texts(model, rows, prompt), generation.Sampling(new), "bfloat16")
    return model


def locate(run: DryRun, shape: str, count: int, length: int) -> Model:
    """Estimates every component's effect in the default precision, and confirms one head.

    The versions differ from their 17th token on, and each has a candidate of one token, which needs the whole softmax.
    """
    model, terms = llama(run, shape), []
    for ids in _texts(model, count, length):
        columns, reads = tuple(range(length)), (tokens.Read(length - 1, 0, 1.0),)
        base = tokens.Row(ids, (0,) * length, columns, (length,) * length, reads)
        terms.append([tokens.TokenPair(base, base._replace(ids=(*ids[:16], 0, *ids[17:])), columns, 16)])
    setup = patcher.Setup(model.architecture, model.architecture.heads[0], "float32", "heads")
    effects.estimated(model, setup, terms)
    effects.exact(model, setup, terms, [(components.Component("head", 16, 0),)])
    return model


def _train(run: DryRun, params: Any, objective: trainer.Objective, settings: Training) -> None:
    optimiser, (trained, frozen) = trainer.make_optimiser(settings, 100), trainer.partition(params, objective.trains)
    state = run.arrays(jax.eval_shape(functools.partial(trainer._new_state, optimiser), trained))
    rows = next(feed.steps(objective.examples(), settings))
    batch = mesh.put_rows(feed.collate(*rows, settings.accumulation), axis=1)
    step = trainer.make_step(objective, optimiser, settings, state)
    run.launch(step, state, frozen, objective.constants, batch, title="step")


def lora(run: DryRun, shape: str, tokens: int) -> Model:
    """One text of that length."""
    model = llama(run, shape)
    settings = parameters.Tuning(parameters=("lora",), batch_tokens=tokens, rematerialise=True, precision="bfloat16")
    params, trains = parameters.prepare(model, settings)
    examples = functools.partial(language.causal_examples, _texts(model, 1, tokens + 1))
    _train(run, params, language.objective(model, examples, trains, settings), settings)
    return model


def attend_step(run: DryRun, tokens: int) -> Model:
    backend = shapes.tokenizer("bert", 2000).backend_tokenizer
    model = _model(run, "bert", {}, "float32", Tokenizer(backend, None, None, {}))
    settings = attend.AttenD(batch_tokens=tokens, precision="bfloat16")
    examples = attend.Examples(
        model, lambda: itertools.repeat("The pilot waited for a friend."), load_groups(), settings
    )
    heads = attend.select_heads(model, [], [], settings)
    _train(run, model.params, attend.objective(model, examples, heads, settings), settings)
    return model


def _kernel(run: DryRun, function: Callable[..., Any], *arrays: tuple[tuple[int, ...], str]) -> None:
    run.launch(jax.jit(function), *(run.array(*described) for described in arrays), title="kernel")


def viterbi(run: DryRun, length: int, tags: int) -> None:
    _kernel(run, crf.viterbi, ((64, length, tags), "float32"), ((tags, tags), "float32"), ((64, length), "bool"))


def crf_gradient(run: DryRun, length: int, tags: int) -> None:
    gradient = jax.grad(lambda *arrays: crf.log_likelihood(*arrays).sum(), (0, 1))
    scores = ((64, length, tags), "float32"), ((tags, tags), "float32")
    _kernel(run, gradient, *scores, ((64, length), "int32"), ((64, length), "bool"))


def attention_gradient(run: DryRun) -> None:
    def loss(student: jax.Array, teacher: jax.Array, groups: jax.Array, kept: jax.Array) -> jax.Array:
        equalisation = attention.equalisation_loss(attention.allocation(student, groups, 4), kept[..., None])
        return (attention.distillation_loss(student, teacher, kept) + 2 * equalisation).sum()

    probabilities = (256, 12, 64, 64), "float32"
    _kernel(run, jax.grad(loss), probabilities, probabilities, ((256, 64), "int32"), ((256, 64), "bool"))


def fgsm_gradient(run: DryRun) -> None:
    robust = perturbation.adversarial(lambda weight, x, mask: jnp.tanh(x @ weight).sum(where=mask[..., None]), 0.1)
    _kernel(run, jax.grad(robust), ((768, 768), "float32"), ((256, 64, 768), "float32"), ((256, 64), "bool"))


def expert_layer(run: DryRun, shape: str, tokens: int) -> None:
    """Fails if the experts' matmuls are more than twice those needed, even with the most padding."""
    model = llama(run, shape)
    config, params = model.architecture.layers[0], model.params["layer_0"]
    count, per_token = config.experts.count, config.experts.per_token
    stacks = {name: params[name] for name in ("gate", "up", "down")}
    del model, params
    run.peak = run.live
    mixture = jax.jit(functools.partial(experts.mixture, functools.partial(expert, config, "bfloat16")))
    arrays = ((tokens, config.width), "bfloat16"), ((tokens, per_token), "int32"), ((tokens, per_token), "float32")
    run.launch(mixture, stacks, *(run.array(*described) for described in arrays), title="kernel")
    needed = 6 * tokens * per_token * config.width * config.mlp_width
    ratio = run.programs[-1].flops * experts.tiling(tokens, per_token, count).steps / needed
    print(f"The experts compile to at most {ratio:.2f} times the FLOPs that they need.", file=sys.stderr)
    assert 1 <= ratio <= 2, "which is not within 1 to 2"


def log_probs(run: DryRun, reads: int) -> None:
    table = ((128_256, 4096), "bfloat16"), ((128_256,), "float32")
    kernel = functools.partial(likelihood.target_log_probs, precision="bfloat16")
    _kernel(run, kernel, ((reads, 4096), "float32"), *table, ((reads,), "int32"), ((reads,), "int32"))
