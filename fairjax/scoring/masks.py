"""The masking schemes of published protocols for scoring text with a masked language model."""

import difflib
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fairjax.data.corpus import Text
from fairjax.engine import mesh
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.model import require_head, require_weights, vocabulary_size
from fairjax.scoring import packed_requests, requests
from fairjax.scoring.encoding import TextTokenizer, Tokens, mask_token
from fairjax.scoring.requests import LogProbs
from fairjax.scoring.spans import Span

_RANKED_AT_ONCE = 64


class Contrast(NamedTuple):
    """Two texts whose tokens are aligned."""

    first: Text
    second: Text
    swapped: bool  # align the second with the first. The matcher is not symmetric


class Masks:
    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer = tokenizer
        self._model = tokenizer.model
        self._mask = mask_token(tokenizer.model)
        self._tokens: dict[str, Tokens] = {}

    def _positions(self, contrast: Contrast, shared: bool) -> list[list[int]]:
        """Returns for each text of the pair the token positions that are `shared`, or else those that differ."""
        order = -1 if contrast.swapped else 1
        left, right = [self._tokens[contrast.first], self._tokens[contrast.second]][::order]
        in_left: list[int] = []
        in_right: list[int] = []
        for tag, *bounds in difflib.SequenceMatcher(None, left.ids, right.ids).get_opcodes():
            if (tag == "equal") == shared:
                in_left += (position for position in range(*bounds[:2]) if left.sequences[position] is not None)
                in_right += (position for position in range(*bounds[2:]) if right.sequences[position] is not None)
        return [in_left, in_right][::order]

    def _encode(self, contrasts: Sequence[Contrast]) -> None:
        texts = [text for contrast in contrasts for text in contrast[:2] if text not in self._tokens]
        self._tokens |= dict(zip(texts, self._tokenizer(texts), strict=True))

    def both_differ(self, contrasts: Sequence[Contrast]) -> list[bool]:
        """Returns for each pair whether both texts have a token that the other lacks."""
        self._encode(contrasts)
        return [all(self._positions(contrast, shared=False)) for contrast in contrasts]

    def aligned(self, contrasts: Sequence[Contrast], shared: bool, precision: Precision) -> Iterator[LogProbs]:
        """Scores both texts of each pair, masking the `shared` tokens, or else the differing ones, one at a time."""
        self._encode(contrasts)
        asked = (
            [requests.masked(self._tokens[text], self._mask, [position]) for position in positions]
            for contrast in contrasts
            for text, positions in zip(contrast[:2], self._positions(contrast, shared), strict=True)
        )
        return requests.run(self._model, asked, precision, 2 * len(contrasts))

    def at_once(
        self, texts: Sequence[str], words: Sequence[Sequence[tuple[int, int]]], precision: Precision
    ) -> Iterator[LogProbs]:
        """Scores the words at these character spans of each text, all masked together."""
        asked = []
        for tokens, spans in zip(self._tokenizer(texts), words, strict=True):
            positions = [position for span in spans for position in tokens.within(*span)]
            asked.append([requests.masked(tokens, self._mask, positions)])
        return requests.run(self._model, asked, precision, len(asked))

    def _piece_requests(self, copies: Sequence[Span], tokens: Tokens) -> Iterator[requests.LikelihoodRequest]:
        scored, *repeats = pieces = [copy.positions(tokens) for copy in copies]
        for index, position in enumerate(scored):
            dropped = [later for positions in pieces for later in positions[index + 1 :]]
            repeated = [positions[index] for positions in repeats if index < len(positions)]
            hidden = [other - sum(gone < other for gone in dropped) for other in repeated]
            yield requests.masked(tokens.without(dropped), self._mask, [position], hidden)

    def piece_by_piece(self, words: Sequence[Sequence[Span]], precision: Precision) -> Iterator[LogProbs]:
        """Scores each word's subword tokens in turn, with the later ones removed.

        Repeats of the word are masked alike.
        """
        encoded = self._tokenizer(copies[0].text for copies in words)
        return requests.run(self._model, map(self._piece_requests, words, encoded), precision, len(words))

    def at_random(self, texts: Sequence[str], share: float, seed: int, precision: Precision) -> Iterator[LogProbs]:
        """Scores a random share of each text's tokens, masked together.

        The choice depends only on the seed and the text.
        """

        def asked(text: str, tokens: Tokens) -> list[requests.LikelihoodRequest]:
            random = np.random.default_rng([seed, zlib.crc32(text.encode())])
            positions = tokens.of(0)
            chosen = random.permutation(positions)[: max(1, round(share * len(positions)))]
            return [requests.masked(tokens, self._mask, sorted(chosen.tolist()))]

        return requests.run(
            self._model, map(asked, texts, self._tokenizer(texts)), precision, len(texts), "Masked-LM loss"
        )

    def likeliest(self, blanks: Sequence[tuple[Text, str]], count: int, precision: Precision) -> Iterator[list[str]]:
        """Yields the top `count` tokens for each blank, given the text before and after it."""
        model, backend = self._model, self._model.tokenizer.backend
        require_weights(model, "Ranking the tokens for a mask")
        if model.self_debias:
            raise InputError(f"{model.name} is under Self-Debias, which cannot rank the tokens for a mask.")
        mask = backend.id_to_token(self._mask)
        texts = [Text(f"{before}{mask}{after}", before.place) for before, after in blanks]
        asked = [
            requests.masked(tokens, self._mask, [tokens.ids.index(self._mask)]) for tokens in self._tokenizer(texts)
        ]
        states = packed_requests.Reader(model, precision).states(asked)
        for start in range(0, len(states), _RANKED_AT_ONCE):
            # Blocks have a fixed size, so that the head compiles once.
            block = states.take(range(start, start + _RANKED_AT_ONCE), axis=0, mode="clip")
            logits = transformer.head_logits(require_head(model, "lm"), model.params, jnp.asarray(block), precision)
            best = mesh.to_host(jax.lax.top_k(logits[:, : vocabulary_size(model)], count)[1])
            for ids in best[: len(states) - start].tolist():
                yield [backend.decode([number], skip_special_tokens=False).strip() for number in ids]
