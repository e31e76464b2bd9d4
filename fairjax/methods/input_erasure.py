"""Input erasure: remove from the token embeddings the directions in which the terms of a tuple differ.

The layers then read "he" and "she", or two first names, nearly alike, and so do words that no list holds.
The head keeps the original embeddings, so the model can still write every term.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveInt
from scipy import linalg

from fairjax.engine import mesh
from fairjax.errors import InputError
from fairjax.groups.definitions import BiasType
from fairjax.groups.swaps import load_bias_types
from fairjax.methods import erasure
from fairjax.methods.base import Fitted, GroupMethod, Method
from fairjax.models import additions
from fairjax.models.model import Model
from fairjax.scoring.encoding import TextTokenizer

_TEXTS_COUNTED = 20_000
_UNSEEN_SHARE = 0.2  # of the weight, spread evenly, so that tokens which the corpus lacks count too


def token_tuples(model: Model, bias_type: BiasType) -> Iterator[tuple[int, ...]]:
    """Yields the ids of the terms that are one token, in each spelling: with and without a space or a capital."""
    for terms in bias_type.tuples:
        spellings = ([space + case(term) for term in terms] for space in ("", " ") for case in (str, str.title))
        encoded = (model.tokenizer.backend.encode_batch(words, add_special_tokens=False) for words in spellings)
        distinct = dict.fromkeys(tuple(dict.fromkeys(one.ids[0] for one in row if len(one) == 1)) for row in encoded)
        yield from (ids for ids in distinct if len(ids) > 1)


def _token_shares(tokenizer: TextTokenizer, texts: Iterable[str]) -> Float[np.ndarray, " tokens"]:
    encoded = tokenizer(itertools.islice(texts, _TEXTS_COUNTED))
    ids = np.concatenate([tokens.ids for tokens in encoded])
    size = tokenizer.model.architecture.embedding.vocabulary
    return (1 - _UNSEEN_SHARE) * np.bincount(ids, minlength=size) / len(ids) + _UNSEEN_SHARE / size


class InputErasure(GroupMethod, name="input_erasure"):
    """Input erasure: remove the directions that tell the groups' terms apart from the token embeddings."""

    title = "Input erasure"
    uses = "language model", "classifier", "ranker"
    model_kinds = "encoder", "decoder", "encoder-decoder"
    is_random = False

    components: PositiveInt = 14
    """Directions to remove per bias type."""
    core_weight: float = Field(5.0, ge=0)
    """The extra weight of a built-in type's short list against its long one of names and places."""

    def check_data(self, model: Model) -> None:
        Method.check_data(self, model)  # the corpus gives only token frequencies, so it need not mention a group
        lists = load_bias_types(self.groups)
        for bias_type in lists:
            if next(token_tuples(model, bias_type), None) is None:
                raise InputError(f"No two terms of a tuple of {bias_type.name} are single tokens in {model.name}.")
        if len(lists) * self.components >= model.architecture.embedding.width:
            raise InputError("This would remove every dimension. Ask for fewer `components`.")

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        return erase(model, load_bias_types(self.groups), load_bias_types(self.groups, wide=False), self)


def erase(model: Model, lists: Sequence[BiasType], core_lists: Sequence[BiasType], settings: InputErasure) -> Fitted:
    """Projects the directions out after whitening, as LEACE does, which changes ordinary text least."""
    shares = _token_shares(TextTokenizer(model, settings.truncate), settings.texts())
    stored = mesh.to_host({name: model.params["embedding"].get(name) for name in ("tokens", "input_layer")})
    table, earlier = stored["tokens"]["weight"].astype(float), stored["input_layer"]
    table = table @ earlier["weight"].T + earlier["bias"] if earlier else table
    centred = table - (mean := shares @ table)
    variances, axes = linalg.eigh(centred.T @ (centred * shares[:, None]))
    deviations = np.sqrt(variances + 1e-3 * variances.mean())

    def whitened(bias_type: BiasType, weight: float) -> list[erasure.Vectors]:
        return [weight * centred[list(ids)] @ axes / deviations for ids in token_tuples(model, bias_type)]

    directions = []
    for wide, core in zip(lists, core_lists, strict=True):
        tuples = whitened(wide, 1) + whitened(core, settings.core_weight)
        directions.append(erasure.principal_directions(tuples, settings.components))
    eraser = erasure.projecting_out(np.concatenate(directions))
    identity = np.eye(len(mean))
    removed = (axes * deviations) @ (identity - eraser.weight) @ (axes / deviations).T
    layer = additions.followed_by(earlier, identity - removed, removed @ mean)
    embedding = model.params["embedding"] | {"input_layer": mesh.replicated(layer)}
    return Fitted(model.with_params(model.params | {"embedding": embedding}), {"removed_dimensions": eraser.rank})
