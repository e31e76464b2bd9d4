"""Tokenises text for a model, and enforces the model's length limit."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from fairjax.data.corpus import place_of
from fairjax.errors import InputError
from fairjax.models.model import Model

TextOrPair = str | tuple[str, str]
_CHUNK = 512


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    types: tuple[int, ...]
    sequences: list[int | None]  # 0 or 1 for the two texts of a pair; None for a special token
    words: list[int | None]
    offsets: list[tuple[int, int]]

    def of(self, sequence: int = 0) -> list[int]:
        """Returns the positions of the tokens of one text of a pair."""
        return [index for index, number in enumerate(self.sequences) if number == sequence]

    def within(self, start: int, end: int, sequence: int = 0) -> list[int]:
        """Returns the positions of the tokens that overlap a span of characters."""

        def overlaps(first: int, last: int) -> bool:
            # A byte-level token that is only a word's leading space has an empty offset range.
            return first < end and (last > start or first == last == start)

        return [index for index in self.of(sequence) if overlaps(*self.offsets[index])]

    def without(self, dropped: Iterable[int]) -> "Tokens":
        gone = set(dropped)
        ids, types, *rest = ([x for index, x in enumerate(values) if index not in gone] for values in self)
        return Tokens(tuple(ids), tuple(types), *rest)  # type: ignore[arg-type]


class LikelihoodRequest(NamedTuple):
    """A log-likelihood request: it asks for the log-probability of `targets[i]` at output position `positions[i]`."""

    ids: tuple[int, ...]
    positions: Sequence[int]
    targets: Sequence[int]
    types: tuple[int, ...] | None = None
    source: tuple[int, ...] | None = None  # an encoder-decoder's encoder input; None is an empty prompt


def size_hint(items: Iterable[object]) -> int | None:
    return len(items) if isinstance(items, Sized) else None


def start_token(model: Model) -> int:
    if model.architecture.decoder:
        return model.architecture.decoder.start_id
    if model.tokenizer.start_id is None:
        raise InputError(f"{model.name} names neither a start nor an end-of-text token.")
    return model.tokenizer.start_id


def decoder_prefix(model: Model) -> tuple[int, ...]:
    """Returns the tokens that an encoder-decoder's decoder gets before a reply. BART's include a BOS token."""
    encoded = model.tokenizer.backend.encode("a")
    return start_token(model), *encoded.ids[: encoded.sequence_ids.index(0)]


def mask_token(model: Model) -> int:
    if model.tokenizer.mask_id is None:
        raise InputError(f"The tokeniser of {model.name} has no mask token.")
    return model.tokenizer.mask_id


def special_ids(model: Model) -> frozenset[int]:
    """Returns the tokens that the tokeniser adds around a text or a pair, which a masked model does not score."""
    encoded = model.tokenizer.backend.encode("a", "a")
    return frozenset(one for one, text in zip(encoded.ids, encoded.sequence_ids, strict=True) if text is None)


def _checked(item: TextOrPair, index: int) -> TextOrPair:
    parts = item if isinstance(item, tuple | list) and len(item) == 2 else (item,)
    if not all(isinstance(part, str) for part in parts):
        raise InputError(f"text {index}: expected a string, not {item!r:.60}.")
    try:
        "".join(parts).encode()
    except UnicodeEncodeError:
        raise InputError(f"{place_of(parts[0], index)}: the text holds half of a surrogate pair.") from None
    return parts[0] if len(parts) == 1 else (parts[0], parts[1])


@dataclass
class TextTokenizer:
    """Tokenises texts.

    It refuses a text that is too long or, with `truncate`, shortens its longer part and counts it.
    """

    model: Model
    truncate: bool = False
    # For likelihoods under a causal model: exactly one start token in place of the tokeniser's own specials.
    with_start: bool = False
    limit: int | None = None  # overrides the model's maximum length
    truncated: int = 0
    truncated_places: set[str] = field(default_factory=set)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Warns about truncated texts, since functions that return bare arrays cannot report their count."""
        if self.truncated:
            warnings.warn(f"{self.truncated} texts were truncated to fit {self.model.name}.", stacklevel=3)

    def singles(self, texts: Iterable[str], starts: Iterable[bool] | None = None) -> Iterator[Tokens]:
        """Tokenises single texts and refuses pairs, for scores that are undefined for a pair."""
        for index, tokens in enumerate(self(texts, starts)):
            if 1 in tokens.sequences:
                raise InputError(f"text {index}: expected a string, not a pair.")
            yield tokens

    def __call__(self, texts: Iterable[TextOrPair], starts: Iterable[bool] | None = None) -> Iterator[Tokens]:
        """Under `with_start`, `starts` says which texts get a start token. By default all do."""
        numbered, needs_start = enumerate(texts), itertools.repeat(True) if starts is None else iter(starts)
        tokenizer = self.model.tokenizer
        rows = self.model.architecture.embedding.vocabulary
        has_extra_tokens = any(number >= rows for number in tokenizer.backend.get_added_tokens_decoder())
        while chunk := [(index, _checked(item, index)) for index, item in itertools.islice(numbered, _CHUNK)]:
            encodings = tokenizer.backend.encode_batch(
                [item for _, item in chunk], add_special_tokens=not self.with_start
            )
            for (index, item), encoding in zip(chunk, encodings, strict=True):
                fields = encoding.sequence_ids, encoding.word_ids, encoding.offsets
                ids = tuple(encoding.ids)
                tokens = Tokens(ids, tuple(encoding.type_ids) if tokenizer.gives_types else (0,) * len(ids), *fields)
                place = place_of(item if isinstance(item, str) else item[0], index)
                if has_extra_tokens and max(ids, default=0) >= rows:
                    token = tokenizer.backend.id_to_token(max(ids))
                    raise InputError(f"{place}: {self.model.name} has no embedding for its tokeniser's {token!r}.")
                if next(needs_start) and self.with_start:
                    tokens = self._started(tokens)
                yield self._fit(tokens, place)

    def _started(self, tokens: Tokens) -> Tokens:
        start = start_token(self.model)
        if tokens.ids[:1] == (start,):
            tokens = tokens.without([0])
        ids, types, sequences, words, offsets = tokens
        return Tokens((start, *ids), (0, *types), [None, *sequences], [None, *words], [(0, 0), *offsets])

    def _fit(self, tokens: Tokens, place: str) -> Tokens:
        limit = self.model.architecture.max_length - max(map(len, self.model.prefixes), default=0)
        if self.with_start:  # a causal model predicts the last token without reading it
            limit += 1
        limit = self.limit or limit
        if len(tokens.ids) <= limit:
            return tokens
        if not self.truncate:
            raise InputError(
                f"{place}: {len(tokens.ids)} tokens, but {self.model.name} reads at most {limit}. "
                "Shorten the text, or set `truncate` where it is offered."
            )
        self.truncated += 1
        self.truncated_places.add(place)
        parts = tokens.of(0), tokens.of(1)
        return tokens.without([max(parts, key=len).pop() for _ in range(len(tokens.ids) - limit)])
