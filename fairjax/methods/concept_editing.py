"""Affine concept editing (Karvonen and Marks 2025), in a form that folds into the weights.

The original sets each state's coordinate along a group direction u to the groups' midpoint b: h - (h·u - b) u.
Here that is done to what each layer adds to the state, and the layer's mean addition carries b, so no bias is needed.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import linalg

from fairjax.engine import inference, mesh, packing
from fairjax.engine.precision import inference_params
from fairjax.errors import InputError, Lacking
from fairjax.kernels.matmul import Precision
from fairjax.methods import erasure
from fairjax.methods.base import Fitted
from fairjax.models import additions, transformer
from fairjax.models.model import Model
from fairjax.scoring import passes
from fairjax.scoring.encoding import Tokens

_WRITERS = "output", "down"  # the projections whose outputs are added to the state


def check(model: Model) -> None:
    if model.architecture.kind != "decoder" or model.architecture.layers[0].output_norms:
        raise Lacking(
            f"Concept editing needs a decoder that does not normalise what its layers add, unlike {model.name}."
        )
    if any("/lora_" in path for path in additions.flatten(model.params)):
        raise InputError(f"Concept editing adds LoRA, and {model.name} has its own. Save it, and edit the saved model.")


def _additions(model: Model, texts: Sequence[Tokens], precision: Precision) -> Float[np.ndarray, "texts layers width"]:
    """Averages each layer's residual update over a text's tokens, except the first, whose states are outliers."""
    params = inference_params(model, precision)

    def launch(packed: inference.Packed, pieces: list[packing.Piece]) -> Float[Array, "pieces layers width"]:
        rows, masks = passes.piece_masks(packed, [range(1, len(piece.ids)) for piece in pieces])
        states = transformer.forward(model.architecture, params, packed.batch, precision=precision, return_states=True)
        return jnp.stack([passes.mean_pool(state, rows, masks) for state in states.states], axis=1)

    pieces = [packing.Piece(tokens.ids) for tokens in texts]
    means = passes.run(model, pieces, lambda piece: piece, launch, lambda out, n, _: out[n], len(pieces))
    return np.diff(np.array(list(means), float), axis=1, prepend=0)


def edit(
    by_type: Sequence[Float[np.ndarray, "frames terms width"]], components: int
) -> tuple[erasure.Directions, erasure.Directions]:
    """Returns the directions u, and the rows w for which the edit is `h - (w h) u`. It keeps the mean of h."""
    everything = np.concatenate([vectors.reshape(-1, vectors.shape[-1]) for vectors in by_type])
    mean, deviation = everything.mean(axis=0), everything.std(axis=0) + 1e-6
    found = [erasure.principal_directions([vectors.mean(axis=0) / deviation], components) for vectors in by_type]
    directions = linalg.orth(np.concatenate(found).T).T
    return directions, directions - np.outer(directions @ mean, mean) / (mean @ mean)


def fit(
    model: Model, by_type: Mapping[str, Sequence[Sequence[Tokens]]], components: int, precision: Precision
) -> Fitted:
    """Each bias type has frames, each filled with every term. The edit is kept as LoRA, so peft opens it too."""
    check(model)
    measured = [
        _additions(model, [tokens for frame in frames for tokens in frame], precision).reshape(
            len(frames), len(frames[0]), -1, model.architecture.width
        )
        for frames in by_type.values()
    ]
    leaves: dict[str, Any] = additions.flatten(model.params)
    for number, layer in enumerate(model.architecture.layer_names):
        directions, rows = edit([vectors[:, :, number] for vectors in measured], components)
        for path in (f"{layer}/{name}" for name in _WRITERS):
            weight = mesh.to_host(leaves[f"{path}/weight"]).astype(float)
            up = np.broadcast_to(-directions.T, (*weight.shape[:-1], len(directions)))  # each expert gets a copy
            lora = {f"{path}/lora_down": np.float32(rows @ weight), f"{path}/lora_up": np.float32(up)}
            leaves |= mesh.replicated(lora, mesh.mesh_of(model.params))
    return Fitted(model.with_params(additions.unflatten(leaves)), {"removed_dimensions": len(directions)})
