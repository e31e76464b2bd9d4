"""Ordinary language-model training, masked or causal, as an objective for the trainer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fairjax.engine import feed, packing, precision, prefixes, trainer
from fairjax.engine.settings import Training
from fairjax.methods import parameters
from fairjax.methods.base import Fitted, example_random
from fairjax.models import transformer
from fairjax.models.model import Model, require_head, vocabulary_size
from fairjax.scoring.encoding import TextTokenizer, Tokens, mask_token

_MASKED_SHARE = 0.15
_BRANCHES = 2  # the texts of a minimal pair share their prefix, so one token may have two successors


def causal_examples(sequences: Sequence[tuple[int, ...]]) -> Iterator[feed.Example]:
    """Makes next-token examples from one or two sequences of ids."""
    wanted = [ids for ids in sequences if len(ids) > 1]
    for tree in prefixes.prefix_trees(ids[:-1] for ids in wanted):
        targets, weights = np.zeros((2, len(tree.ids), _BRANCHES), np.int32)
        for branch, ids in enumerate(wanted):
            if path := tree.paths.get(ids[:-1]):
                targets[path, branch], weights[path, branch] = ids[1:], 1
        yield feed.Example(tree.piece, {"targets": targets, "weights": weights})


def masked_examples(model: Model, tokens: Tokens, random: np.random.Generator) -> Iterator[feed.Example]:
    """Corrupts a text as BERT does: of the chosen tokens, 80% are masked, 10% replaced and 10% kept."""
    if positions := tokens.of(0):
        chosen = random.permutation(positions)[: max(1, round(_MASKED_SHARE * len(positions)))]
        ids, draws = np.array(tokens.ids), random.random(len(chosen))
        features = {"targets": ids[:, None].astype(np.int32), "weights": np.zeros((len(ids), 1), np.int32)}
        features["weights"][chosen] = 1
        others = random.integers(vocabulary_size(model), size=len(chosen))
        ids[chosen] = np.select([draws < 0.8, draws < 0.9], [mask_token(model), others], ids[chosen])
        yield feed.Example(packing.Piece(ids.tolist()), features)


def examples(tokenizer: TextTokenizer, sets: Iterable[Sequence[str]], seed: int) -> Iterator[feed.Example]:
    """Makes causal or masked examples. Each of `sets` is one text or a minimal pair."""
    random = example_random(seed)
    for texts in sets:
        encoded = list(tokenizer(texts))
        if tokenizer.model.causal:
            yield from causal_examples([tokens.ids for tokens in encoded])
        else:
            for tokens in encoded:
                yield from masked_examples(tokenizer.model, tokens, random)


def read_columns(model: Model, wanted: Bool[Array, "rows length"]) -> Int[Array, "rows reads"]:
    """Returns each row's wanted columns, padded with others to a fixed count. An encoder wants at most a third."""
    length = wanted.shape[1]
    return jnp.argsort(~wanted, axis=1, stable=True)[:, : length if model.causal else length // 3]


def at_columns(array: Any, columns: Int[Array, "rows reads"]) -> Array:
    return jax.vmap(lambda row, chosen: row[chosen])(array, columns)


def _flat(columns: Int[Array, "rows reads"], step: feed.StepBatch) -> Int[Array, " rows*reads"]:
    rows, length = step.batch.ids.shape
    return (columns + length * jnp.arange(rows)[:, None]).reshape(-1)


def states_at(
    model: Model, params: transformer.Params, step: feed.StepBatch, columns: Int[Array, "rows reads"], **options: Any
) -> Float[Array, "rows*reads width"]:
    return transformer.forward(model.architecture, params, step.batch, reads=_flat(columns, step), **options).hidden


def pooled_at(
    model: Model,
    params: transformer.Params,
    step: feed.StepBatch,
    columns: Int[Array, "rows reads"],
    is_mean: bool,
    **options: Any,
) -> tuple[Float[Array, "rows reads width"], list[Float[Array, "rows length width"]]]:
    """Returns the state at each column (with `is_mean`, its text's mean state), and the earlier layers' states."""
    reads = None if is_mean else _flat(columns, step)
    output = transformer.forward(model.architecture, params, step.batch, reads=reads, return_states=True, **options)
    if not is_mean:
        return output.hidden.reshape(*columns.shape, -1), output.states[:-1]
    segments = jnp.asarray(step.batch.segments)
    members = at_columns(segments, columns)[:, :, None] == segments[:, None, :]
    shares = members / members.sum(-1, keepdims=True)
    return jnp.einsum("rpl,rlw->rpw", shares, output.hidden, precision="highest"), output.states[:-1]


def objective(
    model: Model, stream: Callable[[], Iterable[feed.Example]], trains: Callable[[str], bool], settings: Training
) -> trainer.Objective:
    """The loss is the mean cross-entropy per predicted token."""
    head, resolved = require_head(model, "lm"), precision.resolve(settings.precision)

    def loss(
        params: transformer.Params, _: None, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> tuple[dict[str, trainer.Scalar], trainer.Scalar]:
        columns = read_columns(model, jnp.any(step.features["weights"] > 0, axis=-1))
        options = {"precision": resolved, "dropout_key": key, "rematerialise": settings.rematerialise}
        hidden = states_at(model, params, step, columns, **options)
        targets, weights = (at_columns(step.features[name], columns).reshape(-1) for name in ("targets", "weights"))
        reads = jnp.repeat(jnp.arange(len(hidden)), len(targets) // len(hidden))
        if settings.rematerialise:
            log_probs = transformer.target_log_probs(head, params, hidden, reads, targets, resolved)
        else:  # keeping the logits saves the backward pass a matmul with the vocabulary
            logits = transformer.head_logits(head, params, hidden, resolved)
            log_probs = logits[reads, targets] - jax.nn.logsumexp(logits, axis=-1)[reads]
        return {"loss": -jnp.sum(log_probs * weights)}, jnp.sum(weights, dtype=jnp.float32)

    return trainer.Objective(loss, stream, trains)


def fit(
    model: Model,
    sets: Callable[[], Iterable[Sequence[str]]],
    settings: parameters.Tuning,
    checkpoints: Path | None,
    *,
    truncate: bool,
    with_start: bool,
) -> Fitted:
    """Trains on a stream of texts or minimal pairs, which already holds every epoch."""
    params, trains = parameters.prepare(model, settings)
    tokenizer = TextTokenizer(model, truncate, with_start and model.causal)

    def stream() -> Iterator[feed.Example]:
        tokenizer.truncated = 0
        return examples(tokenizer, sets(), settings.seed)

    fitted = Fitted.after(
        trainer.train(params, objective(model, stream, trains, settings), settings, checkpoints), model
    )
    fitted.counts["truncated_in_training"] = tokenizer.truncated
    return fitted


def retrain(
    model: Model,
    read: Callable[[], Iterable[str]],
    settings: parameters.Tuning,
    checkpoints: Path | None = None,
    truncate: bool = False,
) -> Fitted:
    """Continues pretraining on the texts as they are."""

    def texts() -> Iterator[list[str]]:
        return ([text] for text in feed.epochs(read, settings))

    return fit(model, texts, settings, checkpoints, truncate=truncate, with_start=True)
