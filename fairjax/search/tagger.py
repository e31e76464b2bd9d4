"""The tagger (Gaci 2023, §3.3): an encoder, a BiLSTM and a CRF that can only give legal BIO sequences."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import PositiveInt

from fairjax.data import tagged
from fairjax.data.tagged import Extent, Tagged
from fairjax.data.texts import inputs
from fairjax.engine import feed, inference, loading, mesh, precision, trainer
from fairjax.errors import InputError
from fairjax.kernels import crf
from fairjax.kernels.dropout import dropout
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.model import Model
from fairjax.scoring import passes
from fairjax.search import layers, parts, words
from fairjax.search.words import Encoded

# A token's role. The CRF steps over a word's later pieces, and over padding.
_SKIPPED, _WORD, _BOUNDARY = 0, 1, 2
Roles = Int[Array, "rows length"]


class TaggerConfig(parts.HeadTrainingConfig):
    hidden: PositiveInt = 128
    """The BiLSTM's width in each direction."""


class Span(NamedTuple):
    text: str
    start: int  # character offsets
    end: int
    label: str
    confidence: float  # the lowest probability of any of its words' tags


class Prediction(NamedTuple):
    """The tagger's output for one sentence."""

    encoded: Encoded
    extents: list[Extent]
    confidences: list[float]
    marginals: Float[np.ndarray, "words labels"]
    attention: Float[np.ndarray, "heads tokens tokens"] | None  # every layer's heads, in order
    states: Float[np.ndarray, "tokens width"] | None  # the encoder's last layer


def new_head(width: int, hidden: int, labels: int, seed: int = 0) -> layers.Weights:
    random = np.random.default_rng(seed)
    return {
        "lstm": layers.new_bilstm(random, width, hidden),
        "output": layers.new_dense(random, 2 * hidden, labels),
        "transitions": np.zeros((labels + 1, labels + 1), np.float32),
    }


def _roles(encoded: Encoded) -> Int[np.ndarray, " tokens"]:
    roles = np.where(np.array(encoded.owners) < 0, _BOUNDARY, _SKIPPED).astype(np.int32)
    roles[encoded.firsts] = _WORD
    return roles


def chain(
    head: layers.Weights,
    hidden: Float[Array, "rows length width"],
    segments: Roles,
    roles: Roles,
    labels: Sequence[str],
) -> tuple[Float[Array, "rows length labels+1"], Float[Array, "labels+1 labels+1"], Array]:
    """Returns the CRF's emissions, transitions and mask for packed rows.

    Special tokens, and only they, take one extra tag. That cuts the row's chain into its sentences, and the
    transitions from and to that tag are the start and end scores.
    """
    scores = layers.dense(head["output"], layers.bilstm(head["lstm"], hidden, segments))
    emissions = jnp.pad(scores, ((0, 0), (0, 0), (0, 1)))
    is_extra = jnp.arange(len(labels) + 1) == len(labels)
    allowed = is_extra[None, None] == (roles == _BOUNDARY)[..., None]
    transitions = head["transitions"] + crf.bio_constraints([*labels, "O"])[0]
    return jnp.where(allowed, emissions, -jnp.inf), transitions, roles != _SKIPPED


@functools.partial(jax.jit, static_argnames="labels")
def _decode(head: layers.Weights, hidden: Array, segments: Roles, roles: Roles, labels: tuple[str, ...]) -> Any:
    arguments = chain(head, hidden, segments, roles, labels)
    return crf.viterbi(*arguments), crf.marginals(*arguments)


@dataclass(frozen=True, eq=False)
class Tagger:
    """`tagger(texts)` gives each text's spans, with their `text`, `start`, `end`, `label` and `confidence`."""

    labels: tuple[str, ...]
    encoder: Model = field(repr=False)
    head: layers.Weights = field(repr=False)
    precision: Precision = "float32"

    @property
    def stored(self) -> parts.Head:
        return parts.Head(self.head, {"labels": self.labels, "hidden": self.head["lstm"]["recurrent"].shape[1]})

    @functools.cached_property
    def _placed(self) -> layers.Weights:
        return mesh.replicated(self.head)

    def read(self, sentences: Iterable[tuple[Sequence[str], str]], activations: bool = False) -> Iterator[Prediction]:
        """Tags sentences, each given as its words and its location.

        With `activations`, each prediction also has the attention and the hidden states, which pairing reads.
        """
        architecture = self.encoder.architecture
        params = precision.inference_params(self.encoder, self.precision)

        def launch(packed: inference.Packed, batch: list[Encoded]) -> Any:
            output = transformer.forward(
                architecture, params, packed.batch, precision=self.precision, return_attention=activations
            )
            roles = passes.spread(packed, [_roles(one) for one in batch])
            decoded = _decode(self._placed, output.hidden, packed.batch.segments, roles, self.labels)
            return *decoded, output.attention, output.hidden if activations else None

        def collect(arrays: Any, _: int, span: slice) -> Any:
            tags, marginals, attention, hidden = arrays
            row, start = divmod(span.start, tags.shape[1])
            place = slice(start, start + span.stop - span.start)
            within = np.concatenate([layer[row, :, place, place] for layer in attention]) if activations else None
            return tags[row, place], marginals[row, place, :-1], within, hidden[row, place] if activations else None

        stream = words.encode(self.encoder, sentences)
        # Attention grows with the square of a sentence, so few are held at a time.
        while chunk := list(itertools.islice(stream, 256 if activations else 8192)):
            outputs = passes.run(self.encoder, chunk, lambda one: one.piece, launch, collect, len(chunk), "Tagging")
            for encoded, (tags, marginals, within, states) in zip(chunk, outputs, strict=True):
                tags, marginals = tags[encoded.firsts], marginals[encoded.firsts]
                extents = tagged.extents([self.labels[tag] for tag in tags])
                chosen = marginals[np.arange(len(tags)), tags]
                confidences = [min(1.0, float(chosen[start:end].min())) for start, end, _ in extents]
                yield Prediction(encoded, extents, confidences, marginals, within, states)

    def read_texts(
        self, texts: Sequence[str], activations: bool = False
    ) -> Iterator[tuple[int, list[tuple[int, int]], Prediction]]:
        """Yields, for each window of each text, the text's index, the words' offsets and the prediction."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InputError("Expected a list of texts. For one, write [text].")
        windows = [(n, offsets) for n, text in enumerate(texts) for offsets in words.windows(self.encoder, text)]
        sentences = (([texts[n][start:end] for start, end in offsets], f"text {n}") for n, offsets in windows)
        return (
            (*pair, prediction) for pair, prediction in zip(windows, self.read(sentences, activations), strict=True)
        )

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        texts = list(inputs(texts))
        spans: list[list[Span]] = [[] for _ in texts]
        for number, offsets, prediction in self.read_texts(texts):
            spans[number] += (span_of(texts[number], offsets, *pair) for pair in zip(*prediction[1:3], strict=True))
        return spans


def span_of(text: str, offsets: Sequence[tuple[int, int]], extent: Extent, confidence: float) -> Span:
    start, end = offsets[extent.start][0], offsets[extent.end - 1][1]
    return Span(text[start:end], start, end, extent.kind, confidence)


def load_tagger(location: parts.Location) -> Tagger:
    """Reads the model that a `tagger` run trained.

    Args:
        location: the run's workdir, or its model folder.

    Returns:
        A function from a list of texts to each one's spans, with their `text`, `label`, `start`, `end` and a
        `confidence` from 0 to 1.

    Example:
        >>> tagger = fairjax.load_tagger("runs/search/stages/pairing")
        >>> [(span.text, span.label) for span in tagger(["The food was good."])[0]]
        [('food', 'AS'), ('good', 'OP')]
    """
    encoder = loading.load(parts.folder_of(location, "tagger"))
    width = encoder.architecture.width
    head = parts.load_head(location, "tagger", lambda notes: new_head(width, notes["hidden"], len(notes["labels"])))
    return Tagger(tuple(head.notes["labels"]), encoder, head.weights)


def label_set(sentences: Iterable[Tagged]) -> tuple[str, ...]:
    endings = sorted({label[1:] for one in sentences for label in one.labels if label != "O"})
    return "O", *(prefix + ending for ending in endings for prefix in "BI")


def examples(encoder: Model, sentences: Sequence[Tagged], labels: Sequence[str]) -> list[feed.Example]:
    made = []
    for one, encoded in zip(sentences, words.encode(encoder, ((s.words, s.place) for s in sentences)), strict=True):
        tags = np.full(len(encoded.ids), len(labels), np.int32)
        tags[encoded.firsts] = [labels.index(label) for label in one.labels]
        made.append(feed.Example(encoded.piece, {"tags": tags, "roles": _roles(encoded)}))
    return made


def loss_of(encoder: Model, labels: Sequence[str], radius: float, settings: TaggerConfig) -> trainer.Loss:
    """Returns the mean negative log-likelihood of a sentence's labels. A radius adds the FGSM term of equation 3.5."""
    options: dict[str, Any] = {
        "precision": precision.resolve(settings.precision),
        "rematerialise": settings.rematerialise,
    }

    def summed(
        params: Any, embeddings: Array, segments: Roles, step: feed.StepBatch, key: PRNGKeyArray | None
    ) -> Array:
        keys: Any = (None, None) if key is None else jax.random.split(key)
        hidden = transformer.forward(
            encoder.architecture, params, step.batch, embeddings=embeddings, dropout_key=keys[0], **options
        ).hidden
        hidden = hidden if key is None else dropout(hidden, encoder.architecture.layers[0].dropout, keys[1])
        emissions, transitions, mask = chain(
            params[parts.HEAD], hidden, segments, jnp.asarray(step.features["roles"]), labels
        )
        return -jnp.sum(crf.log_likelihood(emissions, transitions, step.features["tags"], mask))

    return trainer.mean_over_texts(summed, radius)


def fit(
    encoder: Model, sentences: Sequence[Tagged], radius: float, settings: TaggerConfig, folder: Path | None
) -> tuple[Tagger, list[dict[str, float]]]:
    labels = label_set(sentences)
    prepared = examples(encoder, sentences, labels)
    loss = loss_of(encoder, labels, radius, settings)
    head = new_head(encoder.architecture.width, settings.hidden, len(labels), settings.seed)
    stream = functools.partial(feed.epochs, lambda: prepared, settings)
    trained, head, history = parts.train(encoder, head, loss, stream, settings, folder)
    return Tagger(labels, trained, head, precision.resolve(settings.precision)), history
