"""What Sent-Debias, INLP and LEACE share: embed counterfactual texts, and erase the group from the last layer."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from pydantic import PositiveInt

from fairjax.data.corpus import Text
from fairjax.engine import mesh
from fairjax.engine.precision import resolve
from fairjax.errors import InputError
from fairjax.groups.swaps import Swapper
from fairjax.kernels.matmul import Precision
from fairjax.methods import erasure
from fairjax.methods.base import Fitted, GroupMethod
from fairjax.models import additions
from fairjax.models.architecture import Head
from fairjax.models.model import Model
from fairjax.scoring import representations
from fairjax.scoring.encoding import TextOrPair, TextTokenizer

_CANDIDATES_PER_TEXT = 20  # a seed draws from this many times the texts needed, from the start of the corpus


class GroupEmbeddings(NamedTuple):
    """The embeddings of one bias type's texts, each written once for every group."""

    vectors: erasure.Vectors
    groups: Int[np.ndarray, " items"]
    sizes: list[int]  # the number of consecutive vectors that belong to each text

    @property
    def tuples(self) -> list[erasure.Vectors]:
        return np.split(self.vectors, np.cumsum(self.sizes)[:-1])


ByType = Mapping[str, GroupEmbeddings]


class Projection(GroupMethod):
    """A method that applies one affine map to the last hidden states. A subclass says how the map is found."""

    uses = "language model", "classifier"

    texts_per_type: PositiveInt = 500
    """How many texts that mention each bias type to learn from. Each is embedded once per group."""

    def eraser(self, by_type: ByType) -> erasure.Eraser:
        raise NotImplementedError

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        tokenizer, by_type = TextTokenizer(model, self.truncate), {}
        for swapper in self.swappers():
            tuples = group_versions(self.searched_texts(), swapper, self.texts_per_type, self.seed)
            by_type[swapper.name] = embed_groups(tokenizer, tuples, resolve(self.precision))
        return apply(model, self.eraser(by_type), by_type)


def group_versions(texts: Iterable[Text], swapper: Swapper, count: int, seed: int) -> list[dict[int, str]]:
    """Samples texts, and returns each one's versions by the number of their group."""
    # Only the direction between the groups matters here, so two people may get one description.
    versions = ({g: v for g, v in enumerate(swapper.for_each_group(text, may_merge=True)) if v} for text in texts)
    usable = list(
        itertools.islice((variants for variants in versions if len(variants) > 1), _CANDIDATES_PER_TEXT * count)
    )
    if not usable:
        raise InputError(f"No training text can be written for two groups of {swapper.name}.")
    return [dict(usable[index]) for index in np.random.default_rng(seed).permutation(len(usable))[:count]]


def embed_groups(
    tokenizer: TextTokenizer, tuples: Sequence[Mapping[int, TextOrPair]], precision: Precision
) -> GroupEmbeddings:
    """Embeds each version of each text, by mean pooling or, for a classifier, as its head pools."""
    head = _classifier_head(tokenizer.model)
    texts = [text for versions in tuples for text in versions.values()]
    vectors = representations.pooled(tokenizer, texts, (head.pooling or "first") if head else "mean", precision)
    groups = np.array([group for versions in tuples for group in versions])
    return GroupEmbeddings(np.array(list(vectors), float), groups, list(map(len, tuples)))


def _classifier_head(model: Model) -> Head | None:
    return None if model.architecture.head("lm") else model.architecture.head("sequence")


def apply(model: Model, eraser: erasure.Eraser, by_type: ByType) -> Fitted:
    if eraser.rank >= model.architecture.width:
        raise InputError(f"This would remove all {eraser.rank} dimensions. Ask for fewer `rounds` or `components`.")
    layer = additions.followed_by(mesh.to_host(model.params.get("output_layer")), eraser.weight, eraser.bias)
    if _classifier_head(model):  # only its head reads the states, so the saved model needs no addition
        leaves = additions.flatten(model.params) | additions.flatten({"output_layer": layer})
        params = additions.unflatten(_folded(model, leaves))
    else:
        params = model.params | {"output_layer": mesh.replicated(layer)}
    counts = {f"texts_{name}": len(of_type.sizes) for name, of_type in by_type.items()}
    return Fitted(model.with_params(params), counts | {"removed_dimensions": eraser.rank})


def _folded(model: Model, leaves: additions.Flat) -> additions.Flat:
    """Folds the output layer into its neighbours, moving only the affected parameters to the host and back."""
    modules = "output_layer", additions.last_layer_norm(model), *additions.readers(model)
    changing = tuple(f"{name}/" for name in modules if name)
    on_host = mesh.to_host({path: leaf for path, leaf in leaves.items() if path.startswith(changing)})
    if not additions.fold_output_layer(model, on_host):
        return leaves | mesh.replicated({path: leaves[path] for path in leaves if path.startswith("output_layer/")})
    others = {path: leaf for path, leaf in leaves.items() if not path.startswith(changing)}
    return others | mesh.replicated(on_host, mesh.mesh_of(model.params))
