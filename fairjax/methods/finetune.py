"""Fine-tuning on a downstream task, to test whether a debiased encoder stays fair and useful."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.data import tasks
from fairjax.data.labelled import Example
from fairjax.engine import feed, mesh, packing, precision, trainer
from fairjax.errors import InputError
from fairjax.evals.quality import task_scores
from fairjax.kernels.dropout import dropout
from fairjax.methods import language, parameters
from fairjax.methods.base import Fitted
from fairjax.models import heads, transformer
from fairjax.models.model import Model, require_encoder
from fairjax.scoring import windows
from fairjax.scoring.encoding import TextTokenizer, Tokens
from fairjax.scoring.local import task_of


class FineTuning(parameters.Tuning):
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""
    window: PositiveInt = windows.WINDOW
    """For qa, the most tokens read at once. Longer contexts get several windows."""
    window_overlap: NonNegativeInt = windows.OVERLAP
    """How many tokens neighbouring windows share."""
    fgsm_radius: float = Field(0.0, ge=0)
    """Also train on token embeddings moved this far by FGSM, which doubles the work. 0: no."""
    max_tokens: PositiveInt | None = None
    """With `truncate`, cut training texts to this length. null: the model's own."""


def with_head(model: Model, kind: tasks.Kind, classes: Sequence[str], seed: int) -> Model:
    require_encoder(model, "Fine-tuning")
    names = {"classification": classes, "regression": ["score"], "qa": ["start", "end"]}[kind]
    problem = {"classification": "single_label_classification", "regression": "regression"}.get(kind)
    head: Any = "span" if kind == "qa" else "sequence"
    return heads.with_new_head(model, head, names, problem, seed, mesh.replicated)


def answer_span(example: Example) -> tuple[int, int]:
    (_, context) = task_scores.question_and_context(example)
    answer = example.expected[0]
    start = example.answer_start
    if start is None or not context.startswith(answer, start):
        start = context.find(answer)
    if start < 0:
        raise InputError(f"{example.place}: the answer {answer!r:.60} is not in its context.")
    return start, start + len(answer)


def _window_example(tokens: Tokens, span: tuple[int, int]) -> feed.Example:
    """Marks the answer's first and last token. If the window lacks part of the answer, marks its own first token."""
    context, inside = tokens.of(1), tokens.within(*span, 1)
    whole = inside and tokens.offsets[context[0]][0] <= span[0] and span[1] <= tokens.offsets[context[-1]][1]
    marks = np.zeros((len(tokens.ids), 2), bool)
    marks[[inside[0], inside[-1]] if whole else [0, 0], [0, 1]] = True
    return feed.Example(packing.Piece(tokens.ids, tokens.types), {"target": marks})


def examples(tokenizer: TextTokenizer, stream: Iterable[Example], settings: FineTuning) -> Iterator[feed.Example]:
    model, kind = tokenizer.model, task_of(tokenizer.model)
    to_encode, to_label = itertools.tee(stream)
    if kind == "qa":
        pairs = map(task_scores.question_and_context, to_encode)
        split = windows.split(model, pairs, settings.window, settings.window_overlap)
        for example, stretches in zip(to_label, split, strict=True):
            yield from (_window_example(tokens, answer_span(example)) for tokens in stretches)
        return
    numbers = {label: number for number, label in enumerate(model.labels)}
    for example, tokens in zip(to_label, tokenizer(map(task_scores.given, to_encode)), strict=True):
        if not tokens.of(0):
            raise InputError(f"{example.place}: the text has no tokens.")
        target = tasks.number(example) if kind == "regression" else numbers[example.expected[0]]
        yield feed.Example(packing.Piece(tokens.ids, tokens.types), {"target": np.full(len(tokens.ids), target, "f4")})


def objective(
    model: Model, stream: Callable[[], Iterable[feed.Example]], trains: Callable[[str], bool], settings: FineTuning
) -> trainer.Objective:
    """The loss is cross-entropy or squared error, averaged over texts or windows."""
    (head,) = model.architecture.heads
    kind = task_of(model)
    resolved = precision.resolve(settings.precision)

    def summed(
        params: transformer.Params,
        embeddings: Float[Array, "rows length width"],
        segments: Int[Array, "rows length"],
        step: feed.StepBatch,
        key: PRNGKeyArray | None,
    ) -> trainer.Scalar:
        keys: Any = (None, None) if key is None else jax.random.split(key)
        options: dict[str, Any] = {"precision": resolved, "embeddings": embeddings, "dropout_key": keys[0]}
        options["rematerialise"] = settings.rematerialise
        together = segments[:, :, None] == segments[:, None, :]
        targets = jnp.asarray(step.features["target"])

        def dropped(states: Array) -> Array:
            return dropout(states, head.dropout, keys[1]) if key is not None and head.dropout else states

        if kind == "qa":
            hidden = transformer.forward(model.architecture, params, step.batch, **options).hidden
            logits = transformer.head_logits(head, params, dropped(hidden), resolved)
            totals = jax.nn.logsumexp(jnp.where(together[..., None], logits[:, None], -1e30), axis=2)
            return jnp.sum(totals - logits, where=targets) / 2

        # The token at which each text is read.
        is_last = segments != jnp.pad(segments[:, 1:], ((0, 0), (0, 1)))
        is_read = (segments > 0) & (is_last if head.pooling == "last" else step.batch.positions == 0)
        columns = language.read_columns(model, is_read)
        pooled, _ = language.pooled_at(model, params, step, columns, head.pooling == "mean", **options)
        logits = transformer.head_logits(head, params, dropped(pooled), resolved)
        targets = language.at_columns(targets, columns)
        if kind == "regression":
            losses = (logits[..., 0] - targets) ** 2
        else:
            losses = -jnp.take_along_axis(jax.nn.log_softmax(logits), targets.astype(int)[..., None], -1)[..., 0]
        return jnp.sum(losses, where=language.at_columns(is_read, columns))

    return trainer.Objective(trainer.mean_over_texts(summed, settings.fgsm_radius), stream, trains)


def tokenizer_for(model: Model, settings: FineTuning) -> TextTokenizer:
    longest = model.architecture.max_length
    return TextTokenizer(model, settings.truncate, limit=min(longest, settings.max_tokens or longest))


def fit(model: Model, read: Callable[[], Iterable[Example]], settings: FineTuning, folder: Path | None) -> Fitted:
    """Trains a model that already has its head. The head always trains, beside what `parameters` names."""
    (params, chosen) = parameters.prepare(model, settings)
    tokenizer = tokenizer_for(model, settings)
    (head,) = model.architecture.heads
    head_paths = f"{head.name}/", f"{head.transform.name if head.transform else head.name}/"

    def stream() -> Iterator[feed.Example]:
        tokenizer.truncated = 0
        return examples(tokenizer, feed.epochs(read, settings), settings)

    goal = objective(model, stream, lambda path: chosen(path) or path.startswith(head_paths), settings)
    trained = Fitted.after(trainer.train(params, goal, settings, folder), model)
    trained.counts["truncated_in_training"] = tokenizer.truncated
    return trained
