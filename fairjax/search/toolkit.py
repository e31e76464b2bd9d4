"""The models behind an index, and the check that they are the ones it was built with."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from fairjax.engine import loading
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model
from fairjax.scoring import embeddings, representations
from fairjax.scoring.encoding import TextTokenizer
from fairjax.search import inference_model, parts, stance_model
from fairjax.search.extractor import Extractor, load_extractor
from fairjax.search.similarity import Similarity, load_similarity
from fairjax.vectors.formats import unit

Embeddings = Float[np.ndarray, "texts width"]
Phrase = tuple[str, bool]  # its text without any negation, and whether it is negated
ROLES = "extractor", "similarity", "embedder", "judge"


@dataclasses.dataclass(frozen=True, eq=False)
class Toolkit:
    embedder: Model
    extractor: Extractor | None
    similarity: Similarity | None
    judge: Model | None
    precision: Precision
    provenance: dict[str, dict[str, Any]]  # by role

    def trained(self, purpose: str) -> tuple[Extractor, Similarity]:
        if self.extractor is None or self.similarity is None:
            raise InputError(f"{purpose} needs an index that was built with an `extractor` and a `similarity` model.")
        return self.extractor, self.similarity

    def embed(self, texts: Sequence[str]) -> Embeddings:
        """Embeds phrases and tags. They are always mean-pooled, because that is how format 1 stored them."""
        pooled = representations.pooled(TextTokenizer(self.embedder, truncate=True), texts, "mean", self.precision)
        return unit(np.fromiter(pooled, np.dtype((np.float32, (self.embedder.architecture.width,)))))

    def embed_passages(self, texts: Sequence[str]) -> Embeddings:
        return self._as_deployed(texts, embeddings.DOCUMENT_PROMPTS)

    def embed_queries(self, texts: Sequence[str]) -> Embeddings:
        return self._as_deployed(texts, ["query"])

    def _as_deployed(self, texts: Sequence[str], prompt_names: Sequence[str]) -> Embeddings:
        tokenizer = TextTokenizer(self.embedder, truncate=True)
        name = embeddings.first_prompt(self.embedder, prompt_names)
        return unit(np.array(list(embeddings.vectors(tokenizer, texts, None, self.precision, name)), np.float32))

    def read_stances(self, texts: Sequence[str]) -> Iterator[list[stance_model.Clause]]:
        return stance_model.read(texts, self.precision)

    def entails(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pairs"]:
        """Returns the judge's probability that the first text entails the second, given that it is not neutral."""
        assert self.judge is not None
        yes, no = inference_model.of(self.judge, self.precision, "judge")(pairs).T
        return np.asarray(yes / np.maximum(yes + no, 1e-30))

    def recorded(self, index: Path) -> dict[str, dict[str, Any]]:
        """Returns the provenance to store, with folders relative to the index, so that both can be moved together."""

        def located(name: str) -> str:
            path = Path(name).expanduser()
            return f"./{os.path.relpath(path.resolve(), index.resolve().parent)}" if path.exists() else name

        return {role: entry | {"name": located(entry["name"])} for role, entry in self.provenance.items()}


def load(names: Mapping[str, str], precision: Precision) -> Toolkit:
    """Loads the models that `names` gives by role. Only the embedder is required."""
    provenance = {}
    tagging = matcher = None
    if "extractor" in names:
        tagging = load_extractor(names["extractor"])
        tagging = dataclasses.replace(tagging, tagger=dataclasses.replace(tagging.tagger, precision=precision))
        provenance["extractor"] = parts.provenance(names["extractor"], "pairing")
    if "similarity" in names:
        matcher = dataclasses.replace(load_similarity(names["similarity"]), precision=precision)
        provenance["similarity"] = parts.provenance(names["similarity"], "similarity")
    models = {role: loading.load(names[role]) for role in ("embedder", "judge") if role in names}
    provenance |= {role: {"name": names[role], "revision": model.revision} for role, model in models.items()}
    if "judge" in models:
        inference_model.of(models["judge"], precision, "judge")  # which refuses any other kind of model
    return Toolkit(models["embedder"], tagging, matcher, models.get("judge"), precision, provenance)


def load_for(index: Path, recorded: Mapping[str, Any], given: Mapping[str, Any], precision: Precision) -> Toolkit:
    """Loads an index's models. A `given` location overrides the recorded one, but must hold the same weights."""

    def place(role: str) -> str:
        name, revision = recorded[role]["name"], recorded[role]["revision"]
        if name.startswith("./"):
            return os.path.normpath(index.resolve().parent / name)
        return f"{name.partition('@')[0]}@{revision}"

    for role in ROLES:
        if role not in recorded and given.get(role) not in (None, "none"):
            raise InputError(f"{index} was built with no {role}. Build a new index to use one.")
    names = {role: os.fspath(given.get(role) or place(role)) for role in recorded}
    if names.get("judge") == "none":
        del names["judge"]
    try:
        toolkit = load(names, precision)
    except InputError as error:
        raise InputError(f"{index} needs its models. {error} If one has moved, set `{'`, `'.join(names)}`.") from None
    for role in names:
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
    """Phrases or tags in memory, for shortlisting candidates before the similarity model scores them."""

    ids: list[int]
    texts: list[str]
    negated: Bool[np.ndarray, " phrases"]
    embeddings: Embeddings

    def nearest(self, embedding: Float[np.ndarray, " width"], negated: bool, count: int) -> Int[np.ndarray, " rows"]:
        """Returns the nearest rows with the same negation, so that `not friendly` never matches `friendly`."""
        rows = np.flatnonzero(self.negated == negated)
        return rows[np.argsort(-(self.embeddings @ embedding)[rows], kind="stable")[:count]] if len(rows) else rows


def lookup(rows: Sequence[tuple[int, str, int, bytes]]) -> Lookup:
    embeddings = np.array([from_blob(row[3]) for row in rows], np.float32)
    return Lookup(
        [row[0] for row in rows], [row[1] for row in rows], np.array([row[2] for row in rows], bool), embeddings
    )
