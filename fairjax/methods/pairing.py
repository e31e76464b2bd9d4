"""Counterfactual pairing (Garg et al. 2019): versions of a text that differ only in a group should get one output.

Their mean is anchored to the original model's, since a constant output would otherwise be a perfect solution.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field

from fairjax.engine import feed, packing, precision, trainer
from fairjax.methods import confinement, counterfactuals, language, parameters, readouts
from fairjax.methods.base import Fitted, GroupMethod
from fairjax.methods.counterfactuals import CounterfactualSet
from fairjax.methods.readouts import Outputs, Readout
from fairjax.models import transformer
from fairjax.models.model import Model
from fairjax.scoring.patching.components import Component

_SMOOTHING = 1e-2  # keeps the gradient of a length finite at 0
_States = list[Float[Array, "rows length width"]]  # by layer


class Pairing(counterfactuals.Mixing):
    pairing_weight: float = Field(3.0, ge=0)
    """The weight of the gap between the versions of a text, against their anchor. 0 is the control."""
    plain_weight: float = Field(3.0, ge=0)
    """The weight of an ordinary text's distance from the original's output."""
    state_weight: float = Field(0.0, ge=0)
    """The weight of an ordinary text's distance from the original's inner states, at every token."""
    label_weight: float = Field(0.0, ge=0)
    """The weight of cross-entropy on a classifier's labels. It helps little on text that the model was trained on."""


def example(readout: Readout, given: CounterfactualSet, random: np.random.Generator) -> feed.Example:
    """Packs the versions side by side. `offset` is each token's distance from the example's first token."""
    encoded, is_plain = readout.encode(given.versions), len(given.versions) == 1
    piece = packing.side_by_side([tokens.ids for tokens in encoded])
    size = len(piece.ids)
    read = np.zeros(size, bool)
    for start, tokens in zip(itertools.accumulate((len(one.ids) for one in encoded), initial=0), encoded, strict=False):
        read[start + np.array(readout.reads(tokens, is_plain, random))] = True
    features = {
        "read": read,
        "offset": np.arange(size, dtype=np.int32),
        "plain": np.full(size, is_plain),
        "plain_share": np.full(size, is_plain / size, np.float32),
        "label": np.full(size, -1 if given.label is None else given.label, np.int32),
        "follows_first": np.full(size, given.follows_first),
        "margin": np.full(size, given.margin, np.float32),
    }
    return feed.Example(piece._replace(types=[kind for tokens in encoded for kind in tokens.types]), features)


def _state_drifts(student: _States, teacher: _States) -> Float[Array, "rows length"]:
    """Returns each token's squared distance from the teacher over its squared norm, averaged over the layers.

    Hidden states constrain the model far more than one output does, so fewer texts are needed to protect the task.
    """
    drifts = [
        jnp.sum((new - old) ** 2, axis=-1) / (jnp.sum(old**2, axis=-1) + 1e-12)
        for new, old in zip(student, teacher, strict=True)
    ]
    return sum(drifts, jnp.zeros(())) / max(len(drifts), 1)


def objective(
    readout: Readout,
    stream: Callable[[], Iterable[feed.Example]],
    trains: Callable[[str], bool],
    settings: Pairing,
    augments: bool = False,
) -> trainer.Objective:
    """The losses are means over outputs. With `augments`, all versions learn the teacher's output for the first."""
    model, resolved = readout.model, precision.resolve(settings.precision)

    def loss(
        params: transformer.Params, original: transformer.Params, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> tuple[dict[str, trainer.Scalar], trainer.Scalar]:
        wanted = jnp.asarray(step.features["read"])
        columns = language.read_columns(model, wanted)[:, : wanted.shape[1] // 3]
        read, offsets, is_plain, labels, follows_first, margins = (
            language.at_columns(step.features[name], columns)
            for name in ("read", "offset", "plain", "label", "follows_first", "margin")
        )
        starts = columns - offsets
        is_sibling = (starts[:, :, None] == starts[:, None, :]) & read[:, None, :]

        def outputs(params: transformer.Params, **options: Any) -> tuple[Outputs, _States]:
            is_mean = readout.pooling == "mean"
            pooled, states = language.pooled_at(model, params, step, columns, is_mean, precision=resolved, **options)
            return readout.outputs(params, pooled, resolved), states

        def mean_of_versions(values: Outputs) -> Outputs:
            shares = is_sibling / jnp.maximum(is_sibling.sum(axis=-1, keepdims=True), 1)
            return jnp.einsum("rpq,rqo->rpo", shares, values, precision="highest")

        student, student_states = outputs(params, dropout_key=key, rematerialise=settings.rematerialise)
        teacher, teacher_states = outputs(original)
        values, targets = readout.values(student), readout.values(teacher)
        mean = mean_of_versions(values)
        first = language.at_columns(targets, is_sibling.argmax(axis=-1))
        if augments:
            drifts = values - first
        else:
            anchored = jnp.where(follows_first[..., None], first, mean_of_versions(targets))
            drifts = mean - readout.corrected(anchored, margins)
        gaps = jnp.sqrt(jnp.sum((values - mean) ** 2, axis=-1) + _SMOOTHING**2) - _SMOOTHING
        plain_losses = settings.plain_weight * readout.plain_loss(student, teacher)
        anchors = jnp.where(is_plain, plain_losses, readouts.distance(drifts))
        pairing, anchor = jnp.sum(gaps, where=read & ~is_plain), jnp.sum(anchors, where=read)
        sums = {"loss": anchor + settings.pairing_weight * pairing, "pairing": pairing, "anchor": anchor}
        if settings.state_weight:
            sums["states"] = jnp.sum(_state_drifts(student_states, teacher_states) * step.features["plain_share"])
            sums["loss"] += settings.state_weight * sums["states"]
        if settings.label_weight:
            log_probs = jnp.take_along_axis(jax.nn.log_softmax(student), labels[..., None], axis=-1)[..., 0]
            sums["labels"] = -jnp.sum(log_probs, where=read & (labels >= 0))
            sums["loss"] += settings.label_weight * sums["labels"]
        return sums, jnp.sum(read, dtype=jnp.float32)

    return trainer.Objective(loss, stream, trains, precision.inference_params(model, resolved))


def fit(
    readout: Readout,
    given: Callable[[], Iterable[CounterfactualSet]],
    settings: Pairing,
    folder: Path | None,
    augments: bool = False,
    within: Sequence[Component] = (),
) -> Fitted:
    """Trains on the counterfactual sets. `within` confines the change to those components."""

    def stream() -> Iterator[feed.Example]:
        random = np.random.default_rng([settings.seed, 2**32])
        return (example(readout, one, random) for one in given())

    params, trains = parameters.prepare(readout.model, settings)
    goal = objective(readout, stream, trains, settings, augments)
    return Fitted.after(confinement.train(readout.model, within, params, goal, settings, folder), readout.model)


def on_swaps(model: Model, method: GroupMethod, folder: Path | None, augments: bool, **weights: Any) -> Fitted:
    """Runs `cda` or `equalise` on a classifier. `weights` are the keys of `Pairing` that the method lacks."""
    shared = {name: getattr(method, name) for name in parameters.Tuning.model_fields}
    settings = Pairing(**shared, plain_weight=1.0, **weights)
    pool = counterfactuals.Pool(counterfactuals.of_texts(method.texts), method.swappers())
    return fit(readouts.Logits(model), lambda: counterfactuals.swaps(pool, settings), settings, folder, augments)
