"""Contextual debiasing (Kaneko and Bollegala 2021)."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field, PositiveInt

from fairjax.data.words import Terms
from fairjax.engine import feed, inference, mesh, packing, precision, trainer
from fairjax.errors import InputError
from fairjax.evals.base import Inputs
from fairjax.files import text_provenance
from fairjax.groups.definitions import load_word_lists
from fairjax.methods import parameters, projections
from fairjax.methods.base import Fitted, GroupMethod
from fairjax.models import transformer
from fairjax.models.model import Model
from fairjax.scoring import passes
from fairjax.scoring.encoding import TextTokenizer, Tokens

GroupVectors = Float[Array | np.ndarray, "layers groups width"]


class Contextual(GroupMethod, parameters.Tuning, name="contextual"):
    """Kaneko and Bollegala's method: make stereotyped words orthogonal to the groups at every layer."""

    title = "Contextual debiasing"
    control_keys: ClassVar = {"orthogonality_weight": 0.0}

    orthogonality_weight: float = Field(0.2, ge=0)
    """The weight of the squared inner products (alpha). 0 is the control."""
    preservation_weight: float = Field(0.8, ge=0)
    """The weight of keeping the states of texts that mention a group (beta)."""
    texts_per_type: PositiveInt = 200
    """How many texts that mention each bias type give the groups' vectors."""
    words: str | None = None
    """A YAML file of stereotyped words by category. null: the built-in occupations and traits."""

    def stereotyped_words(self) -> list[str]:
        lists = load_word_lists(self.words)
        return [word for words in lists.values() for word in words] if self.words else lists["often stereotyped"]

    def target_pattern(self) -> Terms:
        words = self.stereotyped_words()
        pattern = Terms(word + ending for word in words for ending in ("", "s"))
        if not words or not any(map(pattern.search, self.searched_texts())):
            raise InputError("No training text holds one of the stereotyped words. Use other `data` or other `words`.")
        return pattern

    def inputs(self) -> Inputs:
        words = text_provenance(self.words or "built-in words", "\n".join(self.stereotyped_words()))
        return super().inputs() | {"words": words}

    def check_data(self, model: Model) -> None:
        super().check_data(model)
        self.target_pattern()

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        params, trains = parameters.prepare(model, self)
        goal = objective(model, lambda: examples(model, self), group_vectors(model, self), trains, self)
        return Fitted.after(trainer.train(params, goal, self, checkpoints), model)


def _positions(tokens: Tokens, spans: Iterable[tuple[int, int]]) -> tuple[int, ...]:
    return tuple(position for span in spans for position in tokens.within(*span))


def group_vectors(model: Model, settings: Contextual) -> GroupVectors:
    """Averages each group's hidden states over mentions of its terms, into one vector a group, as the authors do."""
    resolved = precision.resolve(settings.precision)
    tokenizer = TextTokenizer(model, settings.truncate)
    params = precision.inference_params(model, resolved)
    items = []
    for swapper in settings.swappers():
        for versions in projections.group_versions(
            settings.searched_texts(), swapper, settings.texts_per_type, settings.seed
        ):
            for (group, text), tokens in zip(versions.items(), tokenizer(versions.values()), strict=True):
                if positions := _positions(tokens, (mention[:2] for mention in swapper.mentions(text))):
                    items.append((packing.Piece(tokens.ids), positions, (swapper.name, group)))

    def launch(packed: inference.Packed, batch: list[Any]) -> Float[Array, "pieces layers width"]:
        shares = np.zeros((packing.width_for(len(batch)), packed.batch.ids.size), np.float32)
        for row, start, (_, positions, _) in zip(shares, packed.starts, batch, strict=False):
            row[start + np.array(positions)] = 1 / len(positions)
        output = transformer.forward(model.architecture, params, packed.batch, precision=resolved, return_states=True)
        by_layer = jnp.stack([states.reshape(shares.shape[1], -1) for states in output.states])
        return jnp.einsum("pt,ltw->plw", shares, by_layer, precision="highest")

    by_group: dict[tuple[str, int], list[np.ndarray]] = {}
    means = passes.run(model, items, lambda item: item[0], launch, lambda out, number, _: out[number], len(items))
    for (_, _, key), mean in zip(items, means, strict=True):
        by_group.setdefault(key, []).append(mean)
    return np.stack([np.mean(members, axis=0) for members in by_group.values()], axis=1)


def examples(model: Model, settings: Contextual) -> Iterator[feed.Example]:
    tokenizer, swappers = TextTokenizer(model, settings.truncate), settings.swappers()
    targets = settings.target_pattern()
    for text in feed.epochs(settings.texts, settings):
        mentions_group = any(swapper.mentions(text) for swapper in swappers)
        spans = [] if mentions_group else [(match.start, match.end) for match in targets.finditer(text)]
        if mentions_group or spans:
            (tokens,) = tokenizer([text])
            targeted = np.isin(np.arange(len(tokens.ids)), _positions(tokens, spans))
            features = {"targeted": targeted, "preserved": np.full(len(targeted), mentions_group)}
            yield feed.Example(packing.Piece(tokens.ids), features)


def objective(
    model: Model,
    stream: Callable[[], Iterable[feed.Example]],
    vectors: GroupVectors,
    trains: Callable[[str], bool],
    settings: Contextual,
) -> trainer.Objective:
    """The losses are summed over layers and tokens, and averaged over texts."""
    resolved = precision.resolve(settings.precision)

    def states(params: transformer.Params, step: feed.StepBatch, **options: Any) -> Float[Array, "layers r l width"]:
        options |= {"precision": resolved, "return_states": True}
        return jnp.stack(transformer.forward(model.architecture, params, step.batch, **options).states)

    def loss(
        params: transformer.Params, constants: Any, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> tuple[dict[str, trainer.Scalar], trainer.Scalar]:
        teacher, vectors = constants
        student = states(params, step, dropout_key=key, rematerialise=settings.rematerialise)
        products = jnp.einsum("nrlw,ngw->nrlg", student, vectors, precision="highest")
        orthogonality = jnp.sum(jnp.sum(products**2, axis=(0, 3)) * step.features["targeted"])
        drift = jnp.sum((student - states(teacher, step)) ** 2, axis=(0, 3))
        preservation = jnp.sum(drift * step.features["preserved"])
        total = settings.orthogonality_weight * orthogonality + settings.preservation_weight * preservation
        return {"loss": total, "orthogonality": orthogonality, "preservation": preservation}, step.texts

    constants = precision.inference_params(model, resolved), mesh.replicated(np.asarray(vectors))
    return trainer.Objective(loss, stream, trains, constants)
