"""Sent-Debias, INLP and LEACE: erase the group from the last hidden states, as learnt from counterfactual texts."""

import itertools
from collections.abc import Sequence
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
from fairjax.models import additions
from fairjax.scoring import representations
from fairjax.scoring.encoding import Encoder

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


def _gather(setup: method.Setup, settings: Projection) -> list[Evidence]:
    encoder, evidence = Encoder(setup.model, setup.truncate), []
    for swapper in setup.swappers:
        tuples = group_versions(setup, swapper, settings.texts_per_type, settings.seed)
        texts = [text for versions in tuples for text in versions.values()]
        vectors = representations.pooled(encoder, texts, "mean", resolve(settings.precision))
        groups = np.array([group for versions in tuples for group in versions])
        evidence.append(Evidence(np.array(list(vectors), float), groups, list(map(len, tuples))))
    return evidence


def _applied(setup: method.Setup, eraser: erasure.Eraser, evidence: Sequence[Evidence]) -> method.Debiased:
    model = setup.model
    if eraser.rank >= model.architecture.width:
        raise InputError(f"This would remove all {eraser.rank} dimensions. Ask for fewer `rounds` or `components`.")
    layer = additions.followed_by(mesh.to_host(model.params.get("output_layer")), eraser.weight, eraser.bias)
    params = model.params | {"output_layer": mesh.replicated(layer)}
    counts = {f"texts_{s.name}": len(of_type.sizes) for s, of_type in zip(setup.swappers, evidence, strict=True)}
    return method.Debiased(model.with_params(params), counts | {"removed_dimensions": eraser.rank})


def sent_debias(setup: method.Setup, settings: SentDebias) -> method.Debiased:
    """Liang et al. (2020)."""
    evidence, directions = _gather(setup, settings), []
    for of_type in evidence:
        unit = [members / np.linalg.norm(members, axis=1, keepdims=True) for members in of_type.tuples]
        directions.append(erasure.principal_directions(unit, settings.components))
    return _applied(setup, erasure.projecting_out(np.concatenate(directions)), evidence)


def inlp(setup: method.Setup, settings: Inlp) -> method.Debiased:
    evidence = _gather(setup, settings)
    directions = [erasure.nullspace_directions(e.vectors, e.groups, settings.rounds, settings.seed) for e in evidence]
    return _applied(setup, erasure.projecting_out(np.concatenate(directions)), evidence)


def leace(setup: method.Setup, settings: Projection) -> method.Debiased:
    evidence = _gather(setup, settings)
    # Centred within each bias type, so that what is erased is the group, not the type that a text is about.
    labels = (np.eye(of_type.groups.max() + 1)[of_type.groups] for of_type in evidence)
    concepts = linalg.block_diag(*(one_hot - one_hot.mean(axis=0) for one_hot in labels))
    return _applied(setup, erasure.leace(np.concatenate([of_type.vectors for of_type in evidence]), concepts), evidence)
