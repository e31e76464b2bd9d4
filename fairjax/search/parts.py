"""A trained part on disk: an encoder in Hugging Face format, and each head in a safetensors file beside it."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import PositiveFloat

from fairjax import files
from fairjax.engine import feed, loading, mesh, trainer
from fairjax.engine.settings import Training
from fairjax.errors import InputError
from fairjax.models import additions, heads, tensors
from fairjax.models.model import Model, require_kind
from fairjax.search.layers import Weights

FORMAT_VERSIONS = {"tagger": 1, "pairing": 2, "similarity": 2}
FROZEN_ENCODER = "sentence_model"  # the folder, inside a similarity model's, of the encoder that was not trained
HEAD = "own_head"  # its place in the parameter tree during training
_KEY = "fairjax_part"
Location = str | os.PathLike[str]


class HeadTrainingConfig(Training):
    head_learning_rate: PositiveFloat = 2e-3
    """The peak rate of the new layers. `learning_rate` is the encoder's."""
    train_embeddings: bool = False
    """Also train the table of token embeddings, which is slower and lets seen words drift from unseen ones."""


class Head(NamedTuple):
    weights: Weights
    notes: dict[str, Any]


def bare_encoder(model: Model) -> Model:
    require_kind(model, causal=False, purpose="Subjective search")
    if not model.tokenizer.special_count():
        raise InputError(f"The tokeniser of {model.name} adds no special tokens, which mark where a text starts.")
    return heads.without_heads(model)


def train(
    encoder: Model,
    head: Weights,
    loss: trainer.Loss,
    examples: Callable[[], Iterable[feed.Example]],
    settings: HeadTrainingConfig,
    folder: Path | None,
) -> tuple[Model, Weights, list[dict[str, float]]]:
    objective = trainer.Objective(
        loss,
        examples,
        trains=lambda path: settings.train_embeddings or not path.startswith("embedding/tokens/"),
        boost=lambda path: settings.head_learning_rate / settings.learning_rate if path.startswith(HEAD) else 1,
    )
    placed = mesh.replicated(head)
    params, history, _ = trainer.train(encoder.params | {HEAD: placed}, objective, settings, folder)
    head = mesh.to_host(params.pop(HEAD))
    return encoder.with_params(params), head, history


def save(folder: Path, encoder: Model, **heads: Head) -> None:
    """Writes an encoder and its heads.

    `folder` should be a staging folder, which the caller renames once it is complete.
    """
    loading.export(encoder, folder)
    for name, head in heads.items() if mesh.is_leader() else ():
        notes = json.dumps({"format_version": FORMAT_VERSIONS[name], **head.notes})
        tensors.write_tensors(folder / f"{name}.safetensors", additions.flatten(head.weights), {_KEY: notes})


def folder_of(location: Location, name: str) -> Path:
    path = Path(location).expanduser()
    for folder in (path, path / "model"):
        if (folder / f"{name}.safetensors").is_file():
            return folder
    raise InputError(f"{path} holds no {name} model. Give the workdir of a finished `{name}` run, or its model folder.")


def provenance(location: Location, name: str) -> dict[str, Any]:
    folder = folder_of(location, name)
    weights = [*sorted(folder.glob("*.safetensors")), *sorted(folder.glob(f"{FROZEN_ENCODER}/*.safetensors"))]
    return {"name": str(location), "revision": files.fingerprint(weights)}


def load_head(location: Location, name: str, blank: Callable[[Mapping[str, Any]], Weights]) -> Head:
    """Loads a head and checks its shapes against the new head that `blank` builds from the stored metadata."""
    path = folder_of(location, name) / f"{name}.safetensors"
    notes = tensors.read_metadata(path, _KEY, FORMAT_VERSIONS[name], f"a {name} head")
    stored = dict(tensors.Tensors([path]))
    try:
        expected = {key: leaf.shape for key, leaf in additions.flatten(blank(notes)).items()}
    except (KeyError, TypeError, ValueError):
        expected = {}
    if expected != {key: leaf.shape for key, leaf in stored.items() if np.isfinite(leaf).all()}:
        raise InputError(f"{path} is damaged, or belongs to another encoder than the one beside it.")
    return Head(additions.unflatten(stored), notes)
