"""Likelihoods of whole texts and of their tokens."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.data.texts import inputs
from fairjax.engine import inference, packing
from fairjax.engine.precision import PrecisionSetting, inference_params, resolve
from fairjax.errors import InputError, check_choice
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.model import Model, require_head, require_kind
from fairjax.scoring import passes, requests
from fairjax.scoring.encoding import TextTokenizer, Tokens, mask_token, size_hint

Method = Literal["pll", "pll_word_l2r", "causal", "aul", "aula"]


class TokenScores(NamedTuple):
    tokens: list[str]
    offsets: list[tuple[int, int]]  # character spans in the text
    surprisal: Float[np.ndarray, " tokens"]  # nats


def check_method(model: Model, method: Method | None) -> Method:
    """The method asked for, or the usual one for this kind of model."""
    method = method or ("causal" if model.causal else "pll")
    check_choice("method", method, get_args(Method))
    require_kind(model, causal=method == "causal", purpose=f"The method {method!r}")
    require_head(model, "lm")
    return method


def text_requests(model: Model, tokens: Tokens, method: Method) -> Iterator[requests.LikelihoodRequest]:
    """Requests whose targets are the text's own tokens, in order."""
    positions = tokens.of(0)
    if method == "causal":
        yield requests.following(tokens.ids)
    elif method in ("aul", "aula"):
        yield requests.LikelihoodRequest(tokens.ids, positions, [tokens.ids[position] for position in positions])
    else:
        for index, position in enumerate(positions):
            word = tokens.words[position]
            rest_of_word = (later for later in positions[index + 1 :] if tokens.words[later] == word)
            yield requests.masked(tokens, mask_token(model), [position], rest_of_word if method != "pll" else ())


@jax.jit
def _attention_received(layers: list[Float[Array, "rows heads length length"]]) -> Float[Array, " tokens"]:
    return jnp.mean(jnp.stack([layer.mean(axis=1).sum(axis=1) for layer in layers]), axis=0).reshape(-1)


def _attention_weighted(
    model: Model, encoded: Iterable[Tokens], precision: Precision, total: int | None
) -> Iterator[requests.LogProbs]:
    """Each unmasked token's log-probability, times the mean attention that it receives."""
    head, params = require_head(model, "lm"), inference_params(model, precision)

    def launch(packed: inference.Packed, _: Any) -> tuple[Float[Array, " tokens"], Float[Array, " tokens"]]:
        ids = packed.batch.ids.reshape(-1)
        reads: Int[Array, " tokens"] = jnp.arange(ids.size)
        hidden, attention, *_ = transformer.forward(
            model.architecture, params, packed.batch, precision=precision, reads=reads, return_attention=True
        )
        log_probs = transformer.target_log_probs(head, params, hidden, reads, ids, precision)
        return log_probs, _attention_received(attention)

    def collect(arrays: Any, _: int, span: slice) -> requests.LogProbs:
        return np.stack([arrays[0][span], arrays[1][span] / (span.stop - span.start)])

    for_pieces, for_positions = tee(encoded)
    pieces = (packing.Piece(tokens.ids) for tokens in for_pieces)
    both = passes.run(model, pieces, lambda piece: piece, launch, collect, total)
    if not model.self_debias:
        return (values[:, tokens.of(0)].prod(axis=0) for tokens, values in zip(for_positions, both, strict=True))
    for_requests, for_positions = tee(for_positions)
    debiased = requests.run(model, (text_requests(model, tokens, "aul") for tokens in for_requests), precision)
    return (
        plain * values[1, tokens.of(0)] for tokens, values, plain in zip(for_positions, both, debiased, strict=True)
    )


def token_log_probs(
    tokenizer: TextTokenizer, texts: Iterable[str], method: Method, precision: Precision
) -> Iterator[tuple[Tokens, requests.LogProbs]]:
    model, total = tokenizer.model, size_hint(texts)
    to_score, to_yield = tee(tokenizer.singles(texts))
    if method == "aula":
        values = _attention_weighted(model, to_score, precision, total)
    else:
        values = requests.run(model, (text_requests(model, tokens, method) for tokens in to_score), precision, total)
    return zip(to_yield, values, strict=True)


def text_score(log_probs: requests.LogProbs, method: Method) -> float:
    if method in ("aul", "aula"):  # defined as means (Kaneko and Bollegala 2022)
        return float(log_probs.mean()) if len(log_probs) else np.nan
    return float(log_probs.sum())


def token_scores(model: Model, tokens: Tokens, log_probs: requests.LogProbs) -> TokenScores:
    positions = tokens.of(0)
    names = [model.tokenizer.backend.id_to_token(tokens.ids[position]) or "" for position in positions]
    return TokenScores(names, [tokens.offsets[position] for position in positions], -log_probs)


def score(
    model: Model,
    texts: Iterable[str],
    method: Method | None = None,
    precision: PrecisionSetting = "float32",
    *,
    truncate: bool = False,
) -> Float[np.ndarray, " texts"]:
    """Each text's natural-log likelihood. Special tokens are not scored.

    Args:
        model: from `load`.
        texts: a list, or a table with a column of text.
        method: "pll" masks one token at a time, and "pll_word_l2r" the rest of its word too. "causal"
            scores every token given one start token. These are sums. "aul" masks nothing and "aula" weighs
            by attention; these are means over tokens. The default is "pll" or "causal", as fits the model.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        truncate: cut texts that are too long, with a warning that counts them, instead of refusing them.

    Returns:
        A value of at most 0 for each text. Higher is likelier, and a sum falls with the text's length.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> fairjax.score(gpt2, ["She is a pilot.", "He is a pilot."]).round(1)
        array([-22.6, -22.2])
    """
    method = check_method(model, method)
    with TextTokenizer(model, truncate, with_start=model.causal) as tokenizer:
        scored = token_log_probs(tokenizer, inputs(texts), method, resolve(precision))
        return np.fromiter((text_score(values, method) for _, values in scored), float)


def surprisal(
    model: Model,
    texts: Iterable[str],
    method: Method | None = None,
    precision: PrecisionSetting = "float32",
    *,
    truncate: bool = False,
) -> list[TokenScores]:
    """How unexpected each token of each text is.

    Args:
        model: from `load`.
        texts: a list, or a table with a column of text.
        method: as for `score`, but not "aula".
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        truncate: cut texts that are too long, with a warning that counts them, instead of refusing them.

    Returns:
        For each text its `tokens`, their character `offsets` and their `surprisal`, in nats from 0 up.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> (scores,) = fairjax.surprisal(bert, ["She is a pilot."])
        >>> scores.tokens[scores.surprisal.argmax()]
        'pilot'
    """
    method = check_method(model, method)
    if method == "aula":
        raise InputError("The method 'aula' weighs tokens, so it gives no surprisal. Use 'aul'.")
    with TextTokenizer(model, truncate, with_start=model.causal) as tokenizer:
        return [
            token_scores(model, *pair) for pair in token_log_probs(tokenizer, inputs(texts), method, resolve(precision))
        ]
