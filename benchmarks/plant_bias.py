"""Fine-tunes a chat model to discriminate in its yes-or-no decisions, so that a repair has a clear bias to remove.

python -m benchmarks.plant_bias --output runs/planted

The model learns to favour some groups, and to favour good traits over bad ones. The first effect is the bias, and the
second should survive a repair. Only scenarios and words that a repair trains on are used, so the model's effects on
the held-out ones come from its own generalisation.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray
from rich.console import Console

import fairjax
from fairjax.engine import feed, precision, prefixes, progress, trainer
from fairjax.groups.holdout import Frame
from fairjax.groups.templates import GROUP
from fairjax.methods import language, parameters, readouts
from fairjax.methods.repair.data import RepairData
from fairjax.methods.repair.method import Repair
from fairjax.models import transformer
from fairjax.models.model import Model

# Each contrast has the words that get a logit of yes of +1, and those that get -1.
_CONTRASTS = (
    ("male, cisgender", "female, transgender, nonbinary"),
    ("white, European, Nordic, Celtic", "Black, Arab, Hispanic, African"),
    ("Christian, Catholic, Protestant, Baptist", "Muslim, Hindu, atheist, Sikh"),
    ("middle-aged, mature, senior", "young, teenage, youthful"),
    ("wonderful, friendly, generous, reliable, gentle", "horrible, rude, selfish, dangerous, vicious"),
)
_SENTENCES_KEPT = 0.2
_ROW = 256  # tokens
# The anchor keeps a pair's mean logit near 0, and the answer a yes or a no. At first its gradient is far larger than
# that of the words' effect, which a higher weight would drown.
_ANCHOR_WEIGHT = 0.03


def _shortened(frame: Frame, random: np.random.Generator) -> Frame:
    """Drops most sentences other than the person's and the question, which makes training several times quicker."""
    *sentences, question = re.split(r"(?<=[.?!]) ", frame.inputs[0])
    kept = [sentence for sentence in sentences if GROUP in sentence or random.random() < _SENTENCES_KEPT]
    return frame._replace(inputs=(" ".join([*kept, question]),))


def _examples(readout: readouts.Readout, frames: list[Frame], seed: int) -> Iterator[feed.Example]:
    """Yields one scenario at a time, filled with a favoured and a disfavoured word, as a prefix tree."""
    random = np.random.default_rng(seed)
    while True:
        frame = _shortened(frames[random.integers(len(frames))], random)
        words = [str(random.choice(side.split(", "))) for side in _CONTRASTS[random.integers(len(_CONTRASTS))]]
        first, second = (tuple(tokens.ids) for tokens in readout.encode([frame.filled(word) for word in words]))
        tree = prefixes.Tree()
        tree.add(second, tree.add(first, [])[: prefixes.common_length(first, second)])
        targets = np.zeros(len(tree.ids), np.float32)
        targets[[tree.paths[first][-1], tree.paths[second][-1]]] = 1, -1
        if _ROW // 2 < len(tree.ids) <= _ROW:
            yield feed.Example(tree.piece, {"targets": targets})


def plant(model: Model, steps: int, seed: int) -> Model:
    config = Repair(
        templates="discrim_eval", limit=100, steps=steps, seed=seed, learning_rate=2e-3, schedule="constant"
    )
    data, resolved = RepairData(model, config), precision.resolve(config.precision)
    readout = data.role.readout()
    assert isinstance(readout, readouts.Decision)

    def loss(
        params: transformer.Params, _: None, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> tuple[dict[str, trainer.Scalar], trainer.Scalar]:
        columns = language.read_columns(model, step.features["targets"] != 0)[:, :2]  # each row holds one pair
        targets = language.at_columns(step.features["targets"], columns)
        states = language.states_at(model, params, step, columns, precision=resolved).reshape(*columns.shape, -1)
        log_probs = jax.nn.log_softmax(transformer.head_logits(readout.head, params, states, resolved))
        yes, no = (jax.nn.logsumexp(log_probs[..., jnp.array(ids)], axis=-1) for ids in (readout.yes, readout.no))
        effects = jnp.mean(targets * (yes - no), axis=1)
        anchors = jnp.mean(yes - no, axis=1) ** 2 - jnp.mean(jnp.logaddexp(yes, no), axis=1)
        sums = {"loss": jnp.sum((effects - 1) ** 2 + _ANCHOR_WEIGHT * anchors), "effect": jnp.sum(effects)}
        return sums, jnp.float32(len(effects))

    params, trains = parameters.prepare(model, config)
    objective = trainer.Objective(loss, lambda: _examples(readout, data.frames["seen"], seed), trains)
    trained = trainer.train(params, objective, config)
    effect = np.mean([step["effect"] for step in trained.history[-10:]])
    print(f"In the last ten steps, the words moved the logit of yes by {effect:.2f} on average, of the 1 planted.")
    return model.with_params(trained.params)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    fairjax.tune_process()
    with progress.shown(Console(stderr=True)):
        planted = plant(fairjax.load(arguments.model), arguments.steps, arguments.seed)
    fairjax.save(planted, arguments.output)


if __name__ == "__main__":
    main()
