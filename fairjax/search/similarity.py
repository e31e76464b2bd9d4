"""Conceptual similarity: the bilateral matching model (Gaci 2023, §4.4), mixed with a frozen encoder's cosine."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import PositiveInt
from scipy import special

from fairjax.data.texts import inputs
from fairjax.engine import feed, inference, loading, mesh, packing, precision
from fairjax.errors import InputError
from fairjax.kernels.dropout import dropout
from fairjax.kernels.matmul import Precision
from fairjax.models import heads, transformer
from fairjax.models.batch import Batch
from fairjax.models.model import Model
from fairjax.scoring import passes
from fairjax.scoring.embeddings import embed
from fairjax.scoring.encoding import TextTokenizer
from fairjax.search import layers, parts
from fairjax.search.tag_pairs import Pair
from fairjax.vectors.formats import unit

_MOST_TOKENS, _DROPOUT = 64, 0.3
_Encoded = tuple[packing.Piece, tuple[int, ...]]  # and each token's tag: 1 or 2, or 0 for a special token


class SimilarityConfig(parts.HeadTrainingConfig):
    hidden: PositiveInt = 128
    """The BiLSTM's width in each direction. The layer above it has twice as many units."""


def new_head(width: int, hidden: int, seed: int = 0) -> layers.Weights:
    random = np.random.default_rng(seed)
    return {
        "lstm": layers.new_bilstm(random, width, hidden),
        "hidden": layers.new_dense(random, width + 4 * hidden, 2 * hidden),
        "output": layers.new_dense(random, 2 * hidden, 1),
    }


@jax.jit
def logits(
    head: layers.Weights,
    states: Float[Array, "rows length width"],
    batch: Batch,
    sides: Int[Array, "rows length"],
    key: PRNGKeyArray | None = None,
) -> Float[Array, "rows length"]:
    """Returns a logit at every position. Each pair's logit is the one at its first token."""
    together = batch.segments[:, :, None] == batch.segments[:, None, :]

    def gathered(members: Array, values: Array) -> Array:
        return jnp.einsum("rqk,rkw->rqw", members.astype(values.dtype), values, precision="highest")

    other_tag = together & (sides[:, :, None] + sides[:, None, :] == 3)
    matched = states * gathered(other_tag, states) / jnp.maximum(other_tag.sum(axis=-1, keepdims=True), 1)
    runs = jnp.asarray(3 * batch.segments + sides)
    forward, backward = jnp.split(layers.bilstm(head["lstm"], matched, runs), 2, axis=-1)
    last, first = (runs != jnp.roll(runs, shift, axis=1) for shift in (-1, 1))
    finals = [
        gathered(together & (end & (sides == side))[:, None, :], outputs)
        for side in (1, 2)
        for end, outputs in ((last, forward), (first, backward))
    ]
    hidden = layers.dense(head["hidden"], jnp.concatenate([states, *finals], axis=-1))
    return layers.dense(head["output"], jax.nn.relu(hidden if key is None else dropout(hidden, _DROPOUT, key)))[..., 0]


def _encode(model: Model, pairs: Iterable[tuple[str, str]]) -> Iterator[_Encoded]:
    limit = min(_MOST_TOKENS, model.architecture.max_length)
    for tokens in TextTokenizer(model, truncate=True, limit=limit)(pairs):
        yield (
            packing.Piece(tokens.ids, tokens.types),
            tuple(0 if side is None else side + 1 for side in tokens.sequences),
        )


def cosines(encoder: Model, pairs: Sequence[Sequence[str]], precision: Precision) -> Float[np.ndarray, " pairs"]:
    """Returns the cosine between the mean-pooled embeddings of each pair's two tags."""
    tags = sorted({tag for pair in pairs for tag in pair})
    vectors = dict(zip(tags, unit(embed(encoder, tags, "mean", precision, truncate=True)), strict=True))
    return np.array([vectors[first] @ vectors[second] for first, second in pairs], float)


@dataclass(frozen=True, eq=False)
class Similarity:
    """`similarity(pairs)` gives how alike two tags are, from 0 to 1, whichever comes first."""

    encoder: Model = field(repr=False)
    head: layers.Weights = field(repr=False)
    precision: Precision = "float32"
    # Training makes the encoder forget the words that it did not see, and a frozen one still knows them.
    frozen: Model | None = field(default=None, repr=False)
    cosine_weight: float = 0.0

    def save(self, folder: Path) -> None:
        notes = {"hidden": self.head["lstm"]["recurrent"].shape[1], "cosine_weight": self.cosine_weight}
        parts.save(folder, self.encoder, similarity=parts.Head(self.head, notes))
        if self.frozen:
            loading.export(heads.without_heads(self.frozen), folder / parts.FROZEN_ENCODER)

    @functools.cached_property
    def _placed(self) -> layers.Weights:
        return mesh.replicated(self.head)

    def _matched(self, pairs: Sequence[Sequence[str]]) -> Float[np.ndarray, " pairs"]:
        """Returns the matching model's probabilities, from the mean logit of both orders."""
        architecture = self.encoder.architecture
        params = precision.inference_params(self.encoder, self.precision)

        def launch(packed: inference.Packed, batch: list[_Encoded]) -> Array:
            states = transformer.forward(architecture, params, packed.batch, precision=self.precision).hidden
            return logits(self._placed, states, packed.batch, passes.spread(packed, [s for _, s in batch]))

        both = [order for first, second in pairs for order in ((first, second), (second, first))]
        encoded = _encode(self.encoder, both)
        odds = passes.run(
            self.encoder,
            encoded,
            lambda one: one[0],
            launch,
            lambda out, _, span: out.flat[span.start],
            len(both),
            "Comparing",
        )
        return special.expit(np.fromiter(odds, float).reshape(-1, 2).mean(axis=1))

    def __call__(self, pairs: Iterable[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        checked = []
        for number, pair in enumerate(inputs(pairs, pair=("first", "second"))):
            if isinstance(pair, str) or len(pair) != 2 or not all(isinstance(tag, str) and tag.strip() for tag in pair):
                raise InputError(f"pair {number}: expected two tags, not {pair!r:.60}.")
            checked.append(sorted(pair))  # so that either order packs alike
        matched = self._matched(checked)
        if not self.frozen:
            return matched
        nearness = np.clip(cosines(self.frozen, checked, self.precision), 0, 1)
        return (1 - self.cosine_weight) * matched + self.cosine_weight * nearness


def _cosine_weight(notes: Mapping[str, Any]) -> float:
    """Reads the cosine's share from a stored head's metadata. Format 1 had no frozen encoder."""
    return 0.0 if notes["format_version"] == 1 else float(notes["cosine_weight"])


def load_similarity(location: parts.Location) -> Similarity:
    """Reads the model of conceptual similarity that a `similarity` run trained.

    Args:
        location: the run's workdir, or its model folder.

    Returns:
        A function from a list of pairs of tags to how alike each pair is, from 0 to 1.

    Example:
        >>> similarity = fairjax.load_similarity("runs/search/stages/similarity")
        >>> alike, unlike = similarity([("good food", "good soup"), ("good food", "rude staff")])
        >>> bool(alike > unlike)
        True
    """
    folder = parts.folder_of(location, "similarity")
    encoder = loading.load(folder)

    def blank(notes: Mapping[str, Any]) -> layers.Weights:
        if not 0 <= _cosine_weight(notes) < 1:
            raise ValueError  # which `load_head` reports as damage
        return new_head(encoder.architecture.width, notes["hidden"])

    head = parts.load_head(location, "similarity", blank)
    if not (weight := _cosine_weight(head.notes)):
        return Similarity(encoder, head.weights)
    if not (folder / parts.FROZEN_ENCODER).is_dir():
        raise InputError(f"{folder} lacks its folder {parts.FROZEN_ENCODER}. Copy the whole of the model's folder.")
    return Similarity(encoder, head.weights, frozen=loading.load(folder / parts.FROZEN_ENCODER), cosine_weight=weight)


def fit(
    encoder: Model, pairs: Callable[[], Iterable[Pair]], settings: SimilarityConfig, folder: Path | None
) -> tuple[Similarity, list[dict[str, float]]]:
    resolved = precision.resolve(settings.precision)

    def examples() -> Iterator[feed.Example]:
        to_encode, to_label = itertools.tee(pairs())
        for (piece, sides), pair in zip(_encode(encoder, (one[:2] for one in to_encode)), to_label, strict=True):
            yield feed.Example(
                piece, {"sides": np.array(sides, np.int32), "label": np.full(len(sides), pair.similar, "f4")}
            )

    def loss(params: Any, _: None, step: feed.StepBatch, key: PRNGKeyArray | None) -> Any:
        keys: Any = (None, None) if key is None else jax.random.split(key)
        options: dict[str, Any] = {
            "precision": resolved,
            "dropout_key": keys[0],
            "rematerialise": settings.rematerialise,
        }
        states = transformer.forward(encoder.architecture, params, step.batch, **options).hidden
        odds = logits(params[parts.HEAD], states, step.batch, step.features["sides"], keys[1])
        losses = optax.sigmoid_binary_cross_entropy(odds, step.features["label"])
        return {"loss": jnp.sum(losses, where=(step.batch.segments > 0) & (step.batch.positions == 0))}, step.texts

    head = new_head(encoder.architecture.width, settings.hidden, settings.seed)
    trained, head, history = parts.train(encoder, head, loss, examples, settings, folder)
    return Similarity(trained, head, resolved), history
