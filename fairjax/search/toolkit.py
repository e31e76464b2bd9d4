"""The three models behind an index, and the check that they are the ones it was built with."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from fairjax.engine import loading
from fairjax.errors import InputError
from fairjax.kernels.products import Precision
from fairjax.models.model import Model
from fairjax.scoring import representations
from fairjax.scoring.encoding import Encoder
from fairjax.search import extractor, parts, similarity
from fairjax.vectors.formats import unit

Embeddings = Float[np.ndarray, "phrases width"]
Phrase = tuple[str, bool]  # its text without any negation, and whether it is negated
ROLES = "extractor", "similarity", "embedder"


class Toolkit(NamedTuple):
    extractor: extractor.Extractor
    similarity: similarity.Similarity
    embedder: Model
    provenance: dict[str, dict[str, Any]]  # by role

    def embed(self, texts: Sequence[str]) -> Embeddings:
        pooled = representations.pooled(Encoder(self.embedder, truncate=True), texts, "mean", self.similarity.precision)
        return unit(np.fromiter(pooled, np.dtype((np.float32, (self.embedder.architecture.width,)))))

    def recorded(self, index: Path) -> dict[str, dict[str, Any]]:
        """Folders are named from the index's own, so that both can move together."""

        def located(name: str) -> str:
            path = Path(name).expanduser()
            return f"./{os.path.relpath(path.resolve(), index.resolve().parent)}" if path.exists() else name

        return {role: entry | {"name": located(entry["name"])} for role, entry in self.provenance.items()}


def load(names: Mapping[str, str], precision: Precision) -> Toolkit:
    tagging = extractor.load_extractor(names["extractor"])
    embedder = loading.load(names["embedder"])
    provenance = {
        "extractor": parts.provenance(names["extractor"], "pairing"),
        "similarity": parts.provenance(names["similarity"], "similarity"),
        "embedder": {"name": names["embedder"], "revision": embedder.revision},
    }
    tagging = dataclasses.replace(tagging, tagger=dataclasses.replace(tagging.tagger, precision=precision))
    matcher = dataclasses.replace(similarity.load_similarity(names["similarity"]), precision=precision)
    return Toolkit(tagging, matcher, embedder, provenance)


def load_for(index: Path, recorded: Mapping[str, Any], given: Mapping[str, Any], precision: Precision) -> Toolkit:
    """A model that is `given` replaces the recorded place, but not the recorded weights."""

    def place(role: str) -> str:
        name, revision = recorded[role]["name"], recorded[role]["revision"]
        if name.startswith("./"):
            return os.path.normpath(index.resolve().parent / name)
        return f"{name.partition('@')[0]}@{revision}"

    names = {role: os.fspath(given.get(role) or place(role)) for role in ROLES}
    try:
        toolkit = load(names, precision)
    except InputError as error:
        raise InputError(f"{index} needs its models. {error} If one has moved, set `{'`, `'.join(ROLES)}`.") from None
    for role in ROLES:
        if toolkit.provenance[role]["revision"] != recorded[role]["revision"]:
            raise InputError(
                f"{index} was built with another {role} than {names[role]} holds. "
                f"Set `{role}` to the one that it was built with, or build a new index."
            )
    return toolkit


def blob(embedding: Float[np.ndarray, " width"]) -> bytes:
    return embedding.astype("<f2").tobytes()


def from_blob(stored: bytes) -> Float[np.ndarray, " width"]:
    return np.frombuffer(stored, "<f2").astype(np.float32)


class Lookup(NamedTuple):
    """Phrases or tags in memory, for finding the few that are worth the similarity model's time."""

    ids: list[int]
    texts: list[str]
    negated: Bool[np.ndarray, " phrases"]
    embeddings: Embeddings

    def nearest(self, embedding: Float[np.ndarray, " width"], negated: bool, count: int) -> Int[np.ndarray, " rows"]:
        """Only those of the same polarity, which is what keeps `not friendly` from `friendly`."""
        rows = np.flatnonzero(self.negated == negated)
        return rows[np.argsort(-(self.embeddings @ embedding)[rows], kind="stable")[:count]] if len(rows) else rows


def lookup(rows: Sequence[tuple[int, str, int, bytes]]) -> Lookup:
    embeddings = np.array([from_blob(row[3]) for row in rows], np.float32)
    return Lookup(
        [row[0] for row in rows], [row[1] for row in rows], np.array([row[2] for row in rows], bool), embeddings
    )
