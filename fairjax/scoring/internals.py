"""A text-level interface to an encoder's attention and hidden states, for attention bias and BiasMeter."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from fairjax.kernels.matmul import Precision
from fairjax.scoring import group_attention, group_probes
from fairjax.scoring.encoding import TextTokenizer
from fairjax.scoring.group_attention import GroupAttention, Terms
from fairjax.scoring.group_probes import LogFits, Slot


class Internals:
    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer, self._model = tokenizer, tokenizer.model
        architecture = tokenizer.model.architecture
        self.heads = len(architecture.layers), architecture.layers[0].heads  # layers, and heads in each
        self.max_length = architecture.max_length
        self.vocabulary = architecture.embedding.vocabulary

    def length(self, text: str) -> int:
        return len(self._model.tokenizer.backend.encode(text))

    def check_terms(self, tuples: Iterable[Terms]) -> None:
        group_attention.check_terms(self._model, tuples)

    def check_lengths(self, texts: Iterable[str], tuples: Iterable[Terms]) -> None:
        group_attention.check_lengths(self._model, texts, tuples, self._tokenizer.truncate)

    def attention(
        self, pairs: Sequence[tuple[str, Terms]], group_count: int, precision: Precision
    ) -> Iterator[GroupAttention]:
        """Measures how each text divides its attention among the terms that are appended to it."""
        inputs = (encoded for encoded, _ in group_attention.encode(self._tokenizer, pairs))
        return group_attention.measure(self._model, inputs, group_count, precision, len(pairs))

    def word_attention(
        self, words: Sequence[tuple[str, tuple[int, int]]], terms: Terms, precision: Precision
    ) -> Iterator[Float[np.ndarray, " terms"] | None]:
        """Yields the attention from the word at each text's span to each term, or None if the word was truncated."""
        encoded = list(group_attention.encode(self._tokenizer, ((text, terms) for text, _ in words)))
        inputs = (group_input for group_input, _ in encoded)
        results = group_attention.measure(self._model, inputs, len(terms), precision, len(encoded))
        for (_, span), (_, tokens), result in zip(words, encoded, results, strict=True):
            positions = tokens.within(*span)
            yield result.mean_allocation[positions].mean(axis=0) if positions else None

    def group_fits(
        self, probe: str, slots: Sequence[Slot], precision: Precision, orders: int, seed: int
    ) -> Iterator[LogFits]:
        """Scores how well each group fits each slot, by one of BiasMeter's probes."""
        if probe == "attention":
            return group_probes.attention(self._model, slots, precision, orders, seed)
        if probe == "likelihood":
            return group_probes.likelihood(self._model, slots, precision)
        return group_probes.representation(self._model, slots, precision)
