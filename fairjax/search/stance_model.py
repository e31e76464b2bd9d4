"""Reads the praise and the complaints in a sentence, with the first layers of an NLI model and a small fitted head.

Each token's hidden state tells the stance of the words around it, so one pass reads all that a sentence mentions.
The head reads the token's embedding too, since by that layer the encoder has lost that "loud" is a complaint.
`python -m benchmarks.search_stances fit` makes the head. Indexes store its readings, so a new head is a new format.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from jaxtyping import Float
from scipy import special

from fairjax.engine import loading
from fairjax.kernels.matmul import Precision
from fairjax.models import architecture, heads
from fairjax.models.model import Model
from fairjax.scoring import representations
from fairjax.scoring.encoding import TextTokenizer
from fairjax.search import clauses

ENCODER = "cross-encoder/nli-deberta-v3-xsmall@a150876415327c80daeff35ca6f68f5ed8cf5c24"
LAYERS = 10  # of the encoder's 12. The last two mix the whole sentence into every token
RESOURCES = Path(__file__).parent / "resources"
HEAD_FILE = RESOURCES / "stance_head.safetensors"
COMPLAINT, MENTION, PRAISE = range(3)  # the head's classes
CLEAR = 0.2  # a stance nearer to 0 counts for neither side
Head = Mapping[str, Any]


class Clause(NamedTuple):
    """A stretch of a sentence that has one stance."""

    start: int  # in characters
    end: int
    stance: float  # P(praise) − P(complaint), or 0 if it most likely only mentions something
    lean: float  # that difference in any case, which is good enough to average into a review's tone


def encoder(layers: int = LAYERS) -> Model:
    whole = loading.load_pinned(ENCODER, "Stances are read by a model of 280 MB")
    return heads.first_layers(heads.without_heads(whole), layers)


def token_embeddings(model: Model) -> Float[np.ndarray, "vocabulary width"]:
    return np.asarray(model.params["embedding"]["tokens"]["weight"])


class Reader(NamedTuple):
    model: Model  # with the part of the head's hidden layer that reads states, so that it runs in the engine
    of_tokens: Float[np.ndarray, "vocabulary hidden"]  # the output of the part that reads embeddings
    head: Head


@functools.cache
def reader() -> Reader:
    """Loads the encoder and the head once in a process."""
    model, head = encoder(), safetensors.numpy.load_file(HEAD_FILE)
    of_states, of_embeddings = np.split(head["hidden"], 2, axis=1)
    layer = {"token": {"weight": of_states, "bias": head["hidden_bias"]}}
    return Reader(model.with_params(model.params | layer), token_embeddings(model) @ of_embeddings.T, head)


def logits(head: Head, hidden: Float[Any, "*tokens hidden"]) -> Float[Any, "*tokens 3"]:
    """Applies the rest of the head to its hidden layer's output. It takes NumPy or JAX arrays."""
    return hidden.clip(0) @ head["output"] + head["bias"]


def clauses_of(text: str, offsets: clauses.Offsets, scores: Float[np.ndarray, "tokens 3"]) -> list[Clause]:
    """Divides a text by its tokens' logits. The clauses cover the whole text, and there is at least one."""
    if not offsets:
        return [Clause(0, len(text), 0.0, 0.0)]
    firsts = clauses.first_tokens(text, offsets, scores)
    means = np.add.reduceat(scores, firsts) / np.diff(firsts, append=len(scores))[:, None]
    probabilities = special.softmax(means, axis=1)
    leans = probabilities[:, PRAISE] - probabilities[:, COMPLAINT]
    stances = np.where(means.argmax(axis=1) == MENTION, 0, leans)
    spans = itertools.pairwise([0, *(offsets[token][0] for token in firsts[1:]), len(text)])
    found: list[Clause] = []
    for (start, end), *numbers in zip(spans, stances.tolist(), leans.tolist(), strict=True):
        # In "I had the soup, and it was cold", the verdict is on what the mention names.
        continues = found and not found[-1].stance and clauses.REFERS_BACK.match(text, start)
        found.append(Clause(found.pop().start if continues else start, end, *numbers))
    return found


def read(texts: Sequence[str], precision: Precision) -> Iterator[list[Clause]]:
    """Yields each text's clauses."""
    model, of_tokens, head = reader()
    layer = architecture.Head("token", len(head["hidden_bias"]))
    # The encoder tells cases apart, and reads a sentence in capitals poorly.
    encoded = TextTokenizer(model, truncate=True)([text.lower() if text.isupper() else text for text in texts])
    scored = representations.token_logits(model, encoded, layer, precision)
    for text, (tokens, hidden) in zip(texts, scored, strict=True):
        positions = tokens.of(0)
        scores = logits(head, hidden + of_tokens[list(tokens.ids)])
        yield clauses_of(text, [tokens.offsets[at] for at in positions], scores[positions])
