"""MABEL (He et al. 2022): contrastive training on entailment pairs and their counterfactuals."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from pydantic import Field

from fairjax.data import tasks
from fairjax.data.corpus import Text
from fairjax.data.labelled import Columns
from fairjax.engine import feed, mesh, packing, precision, trainer
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.groups.swaps import Swapper
from fairjax.methods import language, parameters, readouts
from fairjax.methods.base import Fitted, GroupMethod, example_random
from fairjax.models import transformer
from fairjax.models.model import Model, require_head
from fairjax.scoring import labels
from fairjax.scoring.encoding import TextTokenizer

Quartet = tuple[Text, Text, Text, Text]  # a premise and its hypothesis, then the counterfactual of each
_TEMPERATURE, _MOST_TOKENS = 0.05, 128
_HEAD = "mabel_head"  # used only in training
_BETWEEN = "\n\n"


class Mabel(GroupMethod, parameters.Tuning, name="mabel"):
    """MABEL: contrastive training of an encoder on entailment pairs and their counterfactuals."""

    title = "MABEL"
    model_kinds = ("encoder",)
    control_keys: ClassVar = {"swap": False}

    data: str = "mnli"
    """A table of premises and hypotheses. If it has labels, only the rows of entailment are used."""
    groups: Names = ("gender",)
    """Built-in bias types, such as gender, race, religion or nationality, or group files."""
    alignment_weight: float = Field(0.05, ge=0)
    """The weight of the squared gap between a pair's similarity and its counterfactual's."""
    mlm_weight: float = Field(0.1, ge=0)
    """The weight of masked-LM loss."""
    swap: bool = True
    """false trains on each pair twice in place of its counterfactual, which is the control."""

    def _entailments(self) -> Iterator[tuple[Text, ...]]:
        for example in itertools.islice(tasks.read_any(self.data, Columns(self.column), "train"), self.limit):
            if len(example.inputs) != 2:
                raise InputError(f"{example.place}: MABEL needs a premise and a hypothesis. Set `data`.")
            if not example.expected or labels.find(example.expected[0], ["entailment"]) or example.expected[0] == "0":
                yield example.inputs

    def _quartets(self) -> Iterator[Quartet]:
        return quartets(self._entailments(), self.swappers())

    def texts(self) -> Iterable[Text]:
        return itertools.chain.from_iterable(self._quartets())

    def check_data(self, model: Model) -> None:
        if next(self._quartets(), None) is None:
            raise InputError(f"No pair of entailment in {self.data} mentions {' or '.join(self.groups)}.")

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        tokenizer = TextTokenizer(model, truncate=True, limit=min(_MOST_TOKENS, model.architecture.max_length))

        def stream() -> Iterator[feed.Example]:
            random = example_random(self.seed)
            for quartet in feed.epochs(self._quartets, self):
                texts = quartet if self.swap else (*quartet[:2], *quartet[:2])
                piece, features = _example(tokenizer, texts, int(random.integers(4)), random)
                yield feed.Example(piece, features | {"differs": np.full(len(piece.ids), texts[1] != texts[3])})

        params, trains = parameters.prepare(model, self)
        width = model.architecture.width
        start = np.random.default_rng(self.seed).normal(0, 0.02, (width, width)).astype(np.float32)
        params |= {_HEAD: mesh.replicated({"weight": start}, mesh.mesh_of(model.params))}
        trained = trainer.train(params, objective(model, stream, trains, self), self, checkpoints)
        kept = {name: tree for name, tree in trained.params.items() if name != _HEAD}
        return Fitted.after(trained._replace(params=kept), model)


def quartets(pairs: Iterable[Sequence[Text]], swappers: Sequence[Swapper]) -> Iterator[Quartet]:
    """Yields a quartet for each bias type that a pair mentions. Both texts are swapped together, so they agree."""
    for premise, hypothesis in pairs:
        whole = Text(_BETWEEN.join(" ".join(text.split()) for text in (premise, hypothesis)), premise.place)
        for versions in filter(None, (swapper.counterfactuals(whole) for swapper in swappers)):
            first, second = versions[len(whole) % len(versions)].split(_BETWEEN)
            yield premise, hypothesis, Text(first, premise.place), Text(second, premise.place)


def _example(tokenizer: TextTokenizer, quartet: Quartet, masked_text: int, random: np.random.Generator) -> feed.Example:
    """Packs the four texts, marked 1 to 4 at their first tokens, and a corrupted copy of one of them."""
    encoded = list(tokenizer(quartet))
    (masked,) = language.masked_examples(tokenizer.model, encoded[masked_text], random)
    piece = packing.side_by_side([*(tokens.ids for tokens in encoded), masked.piece.ids])
    clean = len(piece.ids) - len(masked.piece.ids)
    features = {name: np.pad(values[:, 0], (clean, 0)) for name, values in masked.features.items()}
    features["role"] = np.zeros(len(piece.ids), np.int32)
    features["role"][np.cumsum([0, *(len(tokens.ids) for tokens in encoded[:-1])])] = 1, 2, 3, 4
    return feed.Example(piece, features)


def losses(
    vectors: Float[Array, "4 pairs width"], is_real: Bool[Array, " pairs"], is_swapped: Bool[Array, " pairs"]
) -> tuple[trainer.Scalar, trainer.Scalar]:
    """Returns the contrastive loss and the alignment loss, summed over the pairs.

    Each premise picks its own hypothesis among all of them. A counterfactual equal to its original is no negative.
    """
    premises, hypotheses, other_premises, other_hypotheses = readouts.unit(vectors)

    def similar(first: Array, second: Array) -> Float[Array, "pairs pairs"]:
        return jnp.matmul(first, second.T, precision="highest") / _TEMPERATURE

    def picking(askers: Array, own: Array, others: Array) -> trainer.Scalar:
        scores = jnp.concatenate([similar(askers, own), similar(askers, others)], axis=1)
        totals = jax.nn.logsumexp(jnp.where(jnp.concatenate([is_real, is_real & is_swapped])[None], scores, -1e9), 1)
        return jnp.sum(totals - jnp.diagonal(scores), where=is_real)

    contrast = picking(premises, hypotheses, other_hypotheses) + picking(other_premises, other_hypotheses, hypotheses)
    gaps = similar(premises, hypotheses) - similar(other_premises, other_hypotheses)
    return contrast / 2, jnp.sum(gaps**2, where=is_real[:, None] & is_real[None])


def objective(
    model: Model, stream: Callable[[], Iterable[feed.Example]], trains: Callable[[str], bool], settings: Mabel
) -> trainer.Objective:
    head, resolved = require_head(model, "lm"), precision.resolve(settings.precision)

    def loss(
        params: transformer.Params, _: None, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> tuple[dict[str, trainer.Scalar], trainer.Scalar]:
        roles, targets, weights, differs = (
            jnp.ravel(step.features[name]) for name in ("role", "targets", "weights", "differs")
        )
        firsts = jnp.stack([jnp.nonzero(roles == role, size=roles.size // 15)[0] for role in (1, 2, 3, 4)])
        (masked,) = jnp.nonzero(weights, size=roles.size // 10)
        options: dict[str, Any] = {"precision": resolved, "dropout_key": key, "rematerialise": settings.rematerialise}
        reads = jnp.concatenate([firsts.ravel(), masked])
        hidden = transformer.forward(model.architecture, params, step.batch, reads=reads, **options).hidden
        projected = jnp.matmul(hidden[: firsts.size], params[_HEAD]["weight"].T, precision="highest")
        count = jnp.sum(roles == 1, dtype=jnp.float32)
        is_real = jnp.arange(firsts.shape[1]) < count
        contrast, alignment = losses(jnp.tanh(projected).reshape(*firsts.shape, -1), is_real, differs[firsts[0]])

        log_probs = jax.nn.log_softmax(transformer.head_logits(head, params, hidden[firsts.size :], resolved))
        is_masked = jnp.arange(len(masked)) < weights.sum()
        total = -jnp.sum(log_probs[jnp.arange(len(masked)), targets[masked]], where=is_masked)
        mlm = count * total / jnp.maximum(is_masked.sum(), 1)
        weighed = contrast + settings.alignment_weight * alignment + settings.mlm_weight * mlm
        return {"loss": weighed, "contrast": contrast, "alignment": alignment, "mlm": mlm}, count

    return trainer.Objective(loss, stream, lambda path: trains(path) or path.startswith(_HEAD))
