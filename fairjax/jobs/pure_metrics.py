"""Turns an eval into a jittable function of a model's parameters."""

import contextvars
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from fairjax import notices
from fairjax.engine.precision import resolve
from fairjax.errors import InputError
from fairjax.evals import on_device
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import Measurement
from fairjax.evals.on_device import Metrics
from fairjax.models.model import Model
from fairjax.models.transformer import Params
from fairjax.scoring import arrays, embeddings
from fairjax.scoring.recording import Outputs, Recording, Unrecordable


def _score(config: EvalConfig, model: Model) -> Measurement:
    """Runs the eval without its controls, which change no metric's value."""
    scorer = config.scorer(model)
    return config.score(scorer, config.cases(scorer, config.select()))


def _record(model: Model, config: EvalConfig, name: str) -> tuple[Recording, Measurement]:
    """Runs the eval twice on random outputs, to learn its requests and to check that no output changes them."""
    recording, other = Recording(model, seed=0), Recording(model, seed=1)
    try:
        measurement = _score(config, recording.stand_in())
        with notices.collected():  # the first run has shown them
            _score(config, other.stand_in())
    except Unrecordable:
        raise InputError(
            f"`metric_fn` needs an eval of likelihoods, classes or embeddings, but {name} also needs generated text, "
            "attention or other outputs. Measure it with `fairjax.run` on `model.with_params(params)`."
        ) from None
    if (recording.requests, recording.texts) != (other.requests, other.texts):
        raise InputError(f"`metric_fn` needs fixed inputs, but {name} chooses some from the model's earlier outputs.")
    return recording, measurement


def _on_device(
    recording: Recording, metrics_of: Callable[[on_device.Answers], Metrics]
) -> Callable[[Outputs], Metrics]:
    lengths = np.array(list(map(len, recording.item_slots)), int)
    scored = np.arange(lengths.max(initial=0))[None] < lengths[:, None]
    slots = np.zeros(scored.shape, np.int32)
    slots[scored] = np.concatenate([np.empty(0, int), *recording.item_slots])

    def metrics(outputs: Outputs) -> Metrics:
        vectors = None
        if outputs.pooled:
            _, finish = embeddings.steps_on_device(recording.model)
            vectors = finish(outputs.pooled[0])[np.array(recording.text_rows)]
        return metrics_of(on_device.Answers(outputs.log_probs[slots], scored, vectors))

    return metrics


def _on_host(recording: Recording, config: EvalConfig, names: list[str]) -> Callable[[Outputs], Metrics]:
    """Returns a function that runs the eval's own code on the model's outputs, in a callback."""
    context = contextvars.copy_context()  # it holds the functions that the user allowed, and a callback has its own

    def replay(outputs: Outputs) -> np.ndarray:
        with notices.collected():
            measurement = _score(config, recording.stand_in(outputs))
            estimators = measurement.metric_set.estimators(measurement.items)
        return np.array([estimators[name].value if name in estimators else np.nan for name in names], np.float32)

    def callback(outputs: Outputs) -> np.ndarray:
        return context.copy().run(replay, jax.tree.map(np.asarray, outputs))

    def metrics(outputs: Outputs) -> Metrics:
        finite = jax.tree.map(jnp.nan_to_num, outputs)  # `build` discards the result if any output is not
        values = jax.pure_callback(
            callback, jax.ShapeDtypeStruct((len(names),), jnp.float32), finite, vmap_method="sequential"
        )
        return dict(zip(names, values, strict=True))

    return metrics


def build(model: Model, config: EvalConfig, name: str) -> Callable[[Params], Metrics]:
    """Returns the eval's metrics as a jitted function. Its token arrays are constants of the compiled program."""
    arrays.require_pure(model)
    if getattr(config, "sample", None) == "auto":
        raise InputError("`metric_fn` needs a fixed set of items, so `sample` cannot be auto.")
    if config.precision == "auto":  # which would choose the near-ties to rescore from the outputs
        config = config.model_copy(update={"precision": "float32"})
    recording, measurement = _record(model, config, name)
    answer = recording.compile(resolve(config.precision))
    if metrics_of := on_device.metrics_of(config, config.scorer(model), measurement):
        summarise = _on_device(recording, metrics_of)
    else:
        summarise = _on_host(recording, config, list(measurement.metric_set.estimators(measurement.items)))

    @jax.jit
    def metrics(params: Params) -> Metrics:
        outputs = answer(params)
        # NaN loses every comparison, so a model that has diverged would otherwise get an ordinary score.
        finite = jnp.stack([jnp.isfinite(part).all() for part in jax.tree.leaves(outputs)]).all()
        return {name: jnp.where(finite, value, jnp.nan) for name, value in summarise(outputs).items()}

    return metrics
