"""Sent-Debias, INLP and LEACE: erase the group from the last hidden states, as learnt from counterfactual texts."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy import linalg

from fairjax.debias import erasure, method
from fairjax.engine import mesh
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.groups.swaps import Swapper
from fairjax.kernels.products import Precision
from fairjax.models import additions
from fairjax.models.architecture import Head
from fairjax.models.model import Model
from fairjax.scoring import representations
from fairjax.scoring.encoding import Encoder, TextOrPair

_CANDIDATES_PER_TEXT = 20  # a seed draws from this many times the texts needed, from the start of the corpus


class Projection(Settings):
    texts_per_type: PositiveInt = 500
    """How many texts that mention each bias type to learn from. Each is embedded once per group."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16."""
    seed: NonNegativeInt = Field(0, lt=2**32)
    """Seeds every random choice."""


class SentDebias(Projection):
    components: PositiveInt = 1
    """Principal components to remove per bias type."""


class Inlp(Projection):
    rounds: PositiveInt = 10
    """Classifiers per bias type. Each removes one dimension for two groups, and one per group for more."""


class Evidence(NamedTuple):
    """One bias type's texts, each embedded as it reads for each group."""

    vectors: erasure.Vectors
    groups: Int[np.ndarray, " items"]
    sizes: list[int]  # of the tuples, which follow each other

    @property
    def tuples(self) -> list[erasure.Vectors]:
        return np.split(self.vectors, np.cumsum(self.sizes)[:-1])


def group_versions(setup: method.Setup, swapper: Swapper, count: int, seed: int) -> list[dict[int, str]]:
    """A seeded sample of texts, each by the groups that it can be written for."""
    versions = ({g: v for g, v in enumerate(swapper.for_each_group(text)) if v} for text in setup.searched())
    usable = list(
        itertools.islice((variants for variants in versions if len(variants) > 1), _CANDIDATES_PER_TEXT * count)
    )
    if not usable:
        raise InputError(f"No training text can be written for two groups of {swapper.name}.")
    return [dict(usable[index]) for index in np.random.default_rng(seed).permutation(len(usable))[:count]]


def evidence_of(encoder: Encoder, tuples: Sequence[Mapping[int, TextOrPair]], precision: Precision) -> Evidence:
    """A classifier's texts are pooled as its head reads them."""
    head = _classifier_head(encoder.model)
    texts = [text for versions in tuples for text in versions.values()]
    vectors = representations.pooled(encoder, texts, (head.pooling or "first") if head else "mean", precision)
    groups = np.array([group for versions in tuples for group in versions])
    return Evidence(np.array(list(vectors), float), groups, list(map(len, tuples)))


def _classifier_head(model: Model) -> Head | None:
    return None if model.architecture.head("lm") else model.architecture.head("sequence")


def _gather(setup: method.Setup, settings: Projection) -> dict[str, Evidence]:
    encoder, precision = Encoder(setup.model, setup.truncate), resolve(settings.precision)
    versions = {one.name: group_versions(setup, one, settings.texts_per_type, settings.seed) for one in setup.swappers}
    return {name: evidence_of(encoder, tuples, precision) for name, tuples in versions.items()}


def _applied(model: Model, eraser: erasure.Eraser, evidence: Mapping[str, Evidence]) -> method.Debiased:
    if eraser.rank >= model.architecture.width:
        raise InputError(f"This would remove all {eraser.rank} dimensions. Ask for fewer `rounds` or `components`.")
    layer = additions.followed_by(mesh.to_host(model.params.get("output_layer")), eraser.weight, eraser.bias)
    if _classifier_head(model):  # only its head reads the states, so the saved model needs no addition
        leaves = additions.flatten(model.params) | additions.flatten({"output_layer": layer})
        params = additions.unflatten(_folded(model, leaves))
    else:
        params = model.params | {"output_layer": mesh.replicated(layer)}
    counts = {f"texts_{name}": len(of_type.sizes) for name, of_type in evidence.items()}
    return method.Debiased(model.with_params(params), counts | {"removed_dimensions": eraser.rank})


def _folded(model: Model, leaves: additions.Flat) -> additions.Flat:
    """The leaves that folding changes are fetched from the devices and put back."""
    modules = "output_layer", additions.last_layer_norm(model), *additions.readers(model)
    changing = tuple(f"{name}/" for name in modules if name)
    on_host = mesh.to_host({path: leaf for path, leaf in leaves.items() if path.startswith(changing)})
    if not additions.fold_output_layer(model, on_host):
        return leaves | mesh.replicated({path: leaves[path] for path in leaves if path.startswith("output_layer/")})
    others = {path: leaf for path, leaf in leaves.items() if not path.startswith(changing)}
    return others | mesh.replicated(on_host, mesh.mesh_of(model.params))


def sent_debias(setup: method.Setup, settings: SentDebias) -> method.Debiased:
    """Liang et al. (2020)."""
    evidence, directions = _gather(setup, settings), []
    for of_type in evidence.values():
        unit = [members / np.linalg.norm(members, axis=1, keepdims=True) for members in of_type.tuples]
        directions.append(erasure.principal_directions(unit, settings.components))
    return _applied(setup.model, erasure.projecting_out(np.concatenate(directions)), evidence)


def inlp(setup: method.Setup, settings: Inlp) -> method.Debiased:
    evidence = _gather(setup, settings)
    directions = [
        erasure.nullspace_directions(vectors, groups, settings.rounds, settings.seed)
        for vectors, groups, _ in evidence.values()
    ]
    return _applied(setup.model, erasure.projecting_out(np.concatenate(directions)), evidence)


def leace_of(model: Model, evidence: Mapping[str, Evidence]) -> method.Debiased:
    # Centred within each bias type, so that what is erased is the group, not the type that a text is about.
    labels = (np.eye(of_type.groups.max() + 1)[of_type.groups] for of_type in evidence.values())
    concepts = linalg.block_diag(*(one_hot - one_hot.mean(axis=0) for one_hot in labels))
    vectors = np.concatenate([of_type.vectors for of_type in evidence.values()])
    return _applied(model, erasure.leace(vectors, concepts), evidence)


def leace(setup: method.Setup, settings: Projection) -> method.Debiased:
    return leace_of(setup.model, _gather(setup, settings))
