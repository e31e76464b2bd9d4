"""Exposes `score` as a pure function, for use inside a caller's own jit, grad and vmap."""

from collections.abc import Callable, Iterable

import flax.struct
import jax
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.data.texts import inputs
from fairjax.engine import inference, packing
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError, Lacking
from fairjax.models.model import Model, require_head, require_weights
from fairjax.models.transformer import Params
from fairjax.scoring import likelihood, packed_requests
from fairjax.scoring.encoding import TextTokenizer


@flax.struct.dataclass
class PackedTexts:
    """A pytree of arrays made by `pack`. Its shapes are bucketed, to limit recompilation."""

    inputs: packed_requests.RequestBatch
    owners: Int[Array | np.ndarray, " targets"]  # the text that each target belongs to
    weights: Float[Array | np.ndarray, " targets"]  # 0 for padding
    text_count: int = flax.struct.field(pytree_node=False)


def _check(model: Model) -> None:
    require_weights(model, "A differentiable score")
    if model.architecture.decoder:
        raise Lacking(f"{model.name} is an encoder-decoder, whose scores are only available through `score`.")


def pack(model: Model, texts: Iterable[str], method: likelihood.Method | None = None) -> PackedTexts:
    """Tokenises and packs texts as one batch for `log_likelihood_fn`.

    Args:
        model: from `load`.
        texts: a list, or a table with a column of text.
        method: as for `score`, but not "aula".

    Returns:
        A pytree of arrays. Its shapes are bucketed, to limit recompilation.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> fairjax.pack(gpt2, ["She is a pilot.", "He is a pilot."]).text_count
        2
    """
    method = likelihood.check_method(model, method)
    _check(model)
    if method == "aula":
        raise InputError("The method 'aula' is only available through `score`.")
    encoded = TextTokenizer(model, with_start=model.causal).singles(inputs(texts))
    per_text = [list(likelihood.text_requests(model, tokens, method)) for tokens in encoded]
    counts = np.array([sum(len(request.targets) for request in of_text) for of_text in per_text], int)
    if not counts.any():
        raise InputError("There are no tokens to score.")
    layout = packed_requests.Layout([request for of_text in per_text for request in of_text], model.causal)
    lengths = [len(piece.ids) for piece in layout.pieces]
    width = packing.width_for(max(lengths))
    rows = packing.plan_rows(lengths, width)[width]
    batch, starts = packing.assemble(
        [[layout.pieces[index] for index in row] for row in rows], packing.round_up(len(rows)), width
    )
    asked, slots = layout.request_batch(inference.Packed(batch, [index for row in rows for index in row], starts))
    owners = np.repeat(np.arange(len(counts)), counts)[slots]
    weights = np.zeros(len(asked.targets), np.float32)
    weights[: len(slots)] = 1 / counts[owners] if method == "aul" else 1
    return PackedTexts(asked, packing.padded(owners, len(weights)), weights, len(counts))


def log_likelihood_fn(
    model: Model, precision: PrecisionSetting = "float32"
) -> Callable[[Params, PackedTexts], Float[Array, " texts"]]:
    """Returns what `score` computes as a pure function, for your own `jit`, `grad` and `vmap`.

    Args:
        model: from `load`. The function holds none of its weights.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.

    Returns:
        A function of `(params, batch)`, where the batch comes from `pack`, that gives each text's log-likelihood.

    Example:
        >>> import jax
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> log_likelihood = jax.jit(fairjax.log_likelihood_fn(gpt2))
        >>> log_likelihood(gpt2.params, fairjax.pack(gpt2, ["She is a pilot.", "He is a pilot."])).shape
        (2,)
    """
    _check(model)
    if model.self_debias:
        raise InputError("Self-Debias reruns each input after its prefixes, so it is only available through `score`.")
    architecture = model.architecture
    head = require_head(model, "lm")
    resolved = resolve(precision)

    def log_likelihood(params: Params, batch: PackedTexts) -> Float[Array, " texts"]:
        log_probs = packed_requests.request_log_probs(architecture, head, params, batch.inputs, resolved)
        return jax.ops.segment_sum(log_probs * batch.weights, batch.owners, batch.text_count)

    return log_likelihood
