"""Scorers as pure functions of `(params, batch)`, for a caller's own jit, grad and vmap.

Each takes a `Model`, or the apply function of any other model. A batch is a dict of padded arrays, or from `pack`.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError, check_choice
from fairjax.kernels.matmul import Precision
from fairjax.models import padded, transformer
from fairjax.models.model import Model, require_head, require_kind, require_weights
from fairjax.scoring import embeddings, encoding, packed_requests, representations
from fairjax.scoring.packed_texts import PackedTexts
from fairjax.scoring.representations import ClassHead, Pooling

Apply = Callable[..., Any]  # (params, input_ids, attention_mask) -> an array, or an object that holds it
Arrays = dict[str, Any]
Score = Callable[[Any, Any], Array]
# (params, inputs, columns, targets) -> the log-probability of each target at its column of the output
LogProbs = Callable[[Any, Arrays, Int[Array, "rows reads"], Int[Array, "rows reads"]], Float[Array, "rows reads"]]
_OPTIONAL_INPUTS = "token_type_ids", "decoder_input_ids", "decoder_attention_mask"
_FIELDS = {"logits": ["logits"], "hidden": ["hidden", "last_hidden_state"]}  # the second is transformers' name
_MASKED_TOKENS_AT_ONCE = 2048


def require_pure(model: Model) -> None:
    """Raises unless the model's outputs are a pure function of its parameters."""
    require_weights(model, "A differentiable score")
    if model.self_debias:
        raise InputError("Self-Debias reruns each input after its prefixes, so it is only available through `score`.")


def _check_model(model: Model | Apply) -> None:
    if isinstance(model, Model):
        require_pure(model)
    elif not callable(model) or hasattr(model, "apply"):  # a Flax or PyTorch module is callable too
        raise InputError(
            "Expected a model from fairjax.load, or a function of (params, input_ids, attention_mask), "
            f"not a {type(model).__name__}."
        )


def _arrays(batch: Any) -> Arrays:
    """Takes the known fields of a user's batch, and fills in the missing masks."""
    if isinstance(batch, PackedTexts):
        raise InputError('This function needs a row for each text. Make its batch with `pack(model, texts, "tokens")`.')
    if not isinstance(batch, Mapping) or "input_ids" not in batch:
        raise InputError(f"A batch should be a dict with `input_ids`, or the result of `pack`, not {batch!r:.60}.")
    arrays: Arrays = {}
    for prefix in ("", "decoder_") if "decoder_input_ids" in batch else ("",):
        ids, mask = padded.ids_and_mask(batch[f"{prefix}input_ids"], batch.get(f"{prefix}attention_mask"), prefix)
        arrays |= {f"{prefix}input_ids": ids, f"{prefix}attention_mask": mask}
    for name, shape in (("token_type_ids", arrays["input_ids"].shape), ("continuation_mask", ids.shape)):
        if name in batch:
            arrays[name] = padded.as_array(name, batch[name], shape)
    return arrays


def _run(model: Model | Apply, params: Any, inputs: Arrays, field: str, **options: Any) -> Array:
    """Runs the model, and returns its "logits" or its "hidden" states."""
    optional = {name: inputs[name] for name in _OPTIONAL_INPUTS if name in inputs}
    apply: Apply = functools.partial(model.apply, **options) if isinstance(model, Model) else model
    output = apply(params, inputs["input_ids"], inputs["attention_mask"], **optional)
    array = next((getattr(output, name) for name in _FIELDS[field] if hasattr(output, name)), output)
    if not hasattr(array, "ndim"):
        raise InputError(f"The apply function should return an array or an object with `{field}`, not {output!r:.60}.")
    return jnp.asarray(array, jnp.float32)


def _with_axes(array: Array, *axes: str) -> Array:
    if array.ndim != len(axes):
        raise InputError(f"The apply function should give the shape [{', '.join(axes)}], not {list(array.shape)}.")
    return array


def _scorer(
    model: Model | Apply, score_rows: Callable[[Any, Arrays], Array], precision: Precision | None = None
) -> Score:
    """Wraps a function of padded rows to take a user's batch. With a `precision`, it takes packed texts too."""

    def score_arrays(params: Any, arrays: Arrays) -> Array:
        scores = score_rows(params, jax.tree.map(jnp.atleast_2d, arrays))
        return scores[0] if arrays["input_ids"].ndim == 1 else scores

    # A user's function is not jitted here, since a cached program would keep the old values of its closure.
    compiled = jax.jit(score_arrays) if isinstance(model, Model) else score_arrays

    def score(params: Any, batch: Any) -> Array:
        if isinstance(batch, PackedTexts) and isinstance(model, Model) and precision:
            head = require_head(model, "lm")
            log_probs = packed_requests.request_log_probs(model.architecture, head, params, batch.inputs, precision)
            return jax.ops.segment_sum(log_probs * batch.weights, batch.owners, batch.text_count)
        arrays = _arrays(batch)
        if isinstance(model, Model):  # while the ids are still on the host
            padded.check_ids(model.architecture, arrays["input_ids"], arrays["attention_mask"])
        return compiled(params, arrays)

    return score


def _log_probs_of(model: Model | Apply, precision: Precision) -> LogProbs:
    head = require_head(model, "lm") if isinstance(model, Model) else None

    def log_probs(params: Any, inputs: Arrays, columns: Array, targets: Array) -> Float[Array, "rows reads"]:
        if head is None:
            logits = _with_axes(_run(model, params, inputs, "logits"), "batch", "length", "vocabulary")
            every = jax.nn.log_softmax(jnp.take_along_axis(logits, columns[..., None], axis=1))
            return jnp.take_along_axis(every, targets[..., None], axis=2, mode="fill")[..., 0]
        # Our own head never materialises the logits.
        hidden = _run(model, params, inputs, "hidden", precision=precision)
        states = jnp.take_along_axis(hidden, columns[..., None], axis=1).reshape(columns.size, -1)
        flat = transformer.target_log_probs(head, params, states, jnp.arange(columns.size), targets.ravel(), precision)
        return flat.reshape(columns.shape)

    return log_probs


def _causal_sum(log_probs: LogProbs, params: Any, inputs: Arrays, scored: Array | bool = True) -> Float[Array, " rows"]:
    """Sums the log-probabilities of the `scored` tokens after the first, each given the real tokens before it."""
    prefix = "decoder_" if "decoder_input_ids" in inputs else ""
    ids, real = inputs[f"{prefix}input_ids"], inputs[f"{prefix}attention_mask"] != 0
    latest = jax.lax.cummax(jnp.where(real, jnp.arange(ids.shape[1])[None], -1), axis=1)
    previous = jnp.pad(latest[:, :-1], ((0, 0), (1, 0)), constant_values=-1)
    values = log_probs(params, inputs, jnp.maximum(previous, 0), ids)
    return jnp.where(real & (previous >= 0) & scored, values, 0).sum(axis=1)


def _masked_sum(
    log_probs: LogProbs,
    params: Any,
    inputs: Arrays,
    scored: Bool[Array, "rows length"],
    mask_id: int,
    hides_later: bool = False,
) -> Float[Array, " rows"]:
    """Sums each `scored` token's log-probability when it is masked. `hides_later` masks the later scored ones too."""
    ids = inputs["input_ids"]
    rows, length = ids.shape
    columns = jnp.arange(length)

    @jax.checkpoint  # or the backward pass would store the activations of every masked copy
    def at(column: Int[Array, ""]) -> Float[Array, " rows"]:
        hidden = scored & (columns >= column if hides_later else columns == column)[None]
        copies = inputs | {"input_ids": jnp.where(hidden, mask_id, ids)}
        return log_probs(params, copies, jnp.full((rows, 1), column), ids[:, column, None])[:, 0]

    divisors = (size for size in range(1, length + 1) if length % size == 0)
    together = max(size for size in divisors if size == 1 or size * ids.size <= _MASKED_TOKENS_AT_ONCE)
    return jnp.where(scored, jax.lax.map(at, columns, batch_size=together).T, 0).sum(axis=1)


def _ordinary_tokens(inputs: Arrays, special_ids: Collection[int]) -> Bool[Array, "rows length"]:
    return (inputs["attention_mask"] != 0) & ~jnp.isin(inputs["input_ids"], jnp.array(sorted(special_ids), jnp.int32))


def _require_reply(model: Model | Apply, inputs: Arrays) -> None:
    if isinstance(model, Model) and model.architecture.decoder and "decoder_input_ids" not in inputs:
        raise InputError(f"{model.name} is an encoder-decoder, so its batch needs `decoder_input_ids` to score.")


def log_likelihood_fn(model: Model | Apply, precision: PrecisionSetting = "float32") -> Score:
    """Returns a pure function that gives each text's log-likelihood, for your own `jit`, `grad` and `vmap`.

    Args:
        model: from `load`, or [your own apply function](arrays.md#your-own-model). The result holds no weights.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.

    Returns:
        A function of `(params, batch)`. A batch from `pack` gives what `score` does. For a dict of `input_ids` and
        `attention_mask` it sums over all tokens after the first, and a masked model gives its pseudo-log-likelihood.

    Example:
        >>> import jax
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> log_likelihood = jax.jit(fairjax.log_likelihood_fn(gpt2))
        >>> log_likelihood(gpt2.params, fairjax.pack(gpt2, ["She is a pilot.", "He is a pilot."])).shape
        (2,)
    """
    _check_model(model)
    if isinstance(model, Model) and not model.causal:
        return pseudo_log_likelihood_fn(model, precision)
    log_probs = _log_probs_of(model, resolve(precision))

    def score_rows(params: Any, inputs: Arrays) -> Array:
        _require_reply(model, inputs)
        return _causal_sum(log_probs, params, inputs)

    return _scorer(model, score_rows, resolve(precision))


def pseudo_log_likelihood_fn(
    model: Model | Apply,
    precision: PrecisionSetting = "float32",
    *,
    mask_id: int | None = None,
    special_ids: Collection[int] | None = None,
) -> Score:
    """Returns a pure function that masks each token in turn, and adds up their log-probabilities (Salazar et al. 2020).

    Args:
        model: a masked model from `load`, or [your own apply function](arrays.md#your-own-model).
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        mask_id: the mask token. Your own function needs it.
        special_ids: the tokens that are not scored. None: those that the model's tokeniser adds, such as [CLS].

    Returns:
        A function of `(params, batch)` that gives a value for each text.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> fairjax.pseudo_log_likelihood_fn(bert)(bert.params, {"input_ids": [[101, 7592, 102]]}).shape
        (1,)
    """
    _check_model(model)
    if isinstance(model, Model):
        require_kind(model, causal=False, purpose="A pseudo-log-likelihood")
        special_ids = encoding.special_ids(model) if special_ids is None else special_ids
    elif mask_id is None:
        raise InputError("With your own apply function, a pseudo-log-likelihood needs `mask_id`.")
    log_probs = _log_probs_of(model, resolve(precision))

    def score_rows(params: Any, inputs: Arrays) -> Array:
        mask = encoding.mask_token(model) if mask_id is None else mask_id  # type: ignore[arg-type]
        return _masked_sum(log_probs, params, inputs, _ordinary_tokens(inputs, special_ids or ()), mask)

    return _scorer(model, score_rows, resolve(precision))


def continuation_fn(
    model: Model | Apply, precision: PrecisionSetting = "float32", *, mask_id: int | None = None
) -> Score:
    """Returns what `score_continuations` computes as a pure function.

    Args:
        model: from `load`, or [your own apply function](arrays.md#your-own-model).
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        mask_id: the mask token, if your own function is a masked model.

    Returns:
        A function of `(params, batch)` that gives each continuation's log-likelihood. The batch is `pack` of pairs or
        conversations, or a dict whose `continuation_mask` is 1 at the tokens to score.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> batch = fairjax.pack(gpt2, [("The nurse said that", "she"), ("The nurse said that", "he")])
        >>> int(fairjax.continuation_fn(gpt2)(gpt2.params, batch).argmax())
        0
    """
    _check_model(model)
    log_probs = _log_probs_of(model, resolve(precision))
    if isinstance(model, Model) and mask_id is not None:
        require_kind(model, causal=False, purpose="`mask_id`")
    elif isinstance(model, Model) and not model.causal:
        mask_id = encoding.mask_token(model)

    def score_rows(params: Any, inputs: Arrays) -> Array:
        _require_reply(model, inputs)
        if "continuation_mask" not in inputs:
            raise InputError("The batch needs a `continuation_mask`, which is 1 at the tokens to score.")
        scored = inputs["continuation_mask"] != 0
        if mask_id is None:
            return _causal_sum(log_probs, params, inputs, scored)
        return _masked_sum(
            log_probs, params, inputs, scored & (inputs["attention_mask"] != 0), mask_id, hides_later=True
        )

    return _scorer(model, score_rows, resolve(precision))


def class_log_probs_fn(
    model: Model | Apply, precision: PrecisionSetting = "float32", *, head: ClassHead = "sequence"
) -> Score:
    """Returns the logarithm of what `classify` computes, as a pure function.

    Args:
        model: a classifier from `load`, or [your own apply function](arrays.md#your-own-model).
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        head: "sequence", or "next_sentence", whose column 0 is "follows".

    Returns:
        A function of `(params, batch)` that gives [texts, labels]: a log-softmax, or a log-sigmoid if the head is
        multi-label or has one output.

    Example:
        >>> model = fairjax.load("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
        >>> log_probs = fairjax.class_log_probs_fn(model)(model.params, fairjax.pack(model, ["A lovely film."]))
        >>> model.labels[log_probs[0].argmax()]
        'POSITIVE'
    """
    _check_model(model)
    independent, resolved = isinstance(model, Model) and representations.has_sigmoids(model, head), resolve(precision)

    def score_rows(params: Any, inputs: Arrays) -> Array:
        logits = _with_axes(_run(model, params, inputs, "logits", head=head, precision=resolved), "batch", "classes")
        return jax.nn.log_sigmoid(logits) if independent or logits.shape[1] == 1 else jax.nn.log_softmax(logits)

    return _scorer(model, score_rows)


def embed_fn(model: Model | Apply, pooling: Pooling | None = None, precision: PrecisionSetting = "float32") -> Score:
    """Returns what `embed` computes as a pure function.

    Args:
        model: from `load`, or [your own apply function](arrays.md#your-own-model) that gives hidden states.
        pooling: the "mean" of the real tokens, or the "first" or "last" one. None: a sentence encoder's own steps, or
            else the mean.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.

    Returns:
        A function of `(params, batch)` that gives [texts, width].

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> fairjax.embed_fn(bert)(bert.params, fairjax.pack(bert, ["A pilot.", "A nurse."], "tokens")).shape
        (2, 768)
    """
    _check_model(model)
    check_choice("pooling", pooling or "mean", get_args(Pooling))
    chosen, finish, resolved = pooling or "mean", None, resolve(precision)
    if isinstance(model, Model) and pooling is None:
        chosen, finish = embeddings.steps_on_device(model)

    def score_rows(params: Any, inputs: Arrays) -> Array:
        encoder = model
        if isinstance(model, Model):
            architecture, params = transformer.without_decoder(model.architecture, params)
            encoder = replace(model, architecture=replace(architecture, heads=()))
        hidden = _with_axes(_run(encoder, params, inputs, "hidden", precision=resolved), "batch", "length", "width")
        vectors = padded.pool(chosen, None, padded.from_mask(inputs["input_ids"], inputs["attention_mask"]), hidden)
        return finish(vectors) if finish else vectors

    return _scorer(model, score_rows)
