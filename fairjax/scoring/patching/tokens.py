"""Turns a pair into token sequences whose scores add up to the pair's score, and aligns the two versions."""

import collections
import difflib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fairjax import notices
from fairjax.data.corpus import Text
from fairjax.errors import InputError, Lacking
from fairjax.groups import templates
from fairjax.models.architecture import Head
from fairjax.models.model import Model, require_head, require_weights
from fairjax.scoring import chat, chat_template, labels, spans
from fairjax.scoring.encoding import TextTokenizer, Tokens, mask_token
from fairjax.scoring.patching.pairs import Pair, Version

Protocol = Literal["outputs", "vig"]
Ids = tuple[int, ...]
UNALIGNED = -1


class Read(NamedTuple):
    """One term of a score: `weight` times the log-probability of `target` at `column`.

    For a classifier, the target is an output, and the weight's sign says on which side of the log-odds it stands.
    """

    column: int
    target: int
    weight: float


class Row(NamedTuple):
    """A text, or for a decoder a prefix tree: the prompt, and then a branch for each candidate."""

    ids: Ids
    types: Ids
    positions: Ids
    reach: Ids  # as in `Batch`
    reads: tuple[Read, ...]


class TokenPair(NamedTuple):
    base: Row
    swapped: Row
    aligned: Ids  # for each base token, the swapped token whose activations replace its own, or UNALIGNED
    shared: int = 0  # the length of a decoder's common prefix, which no patch can change


class Unusable(Exception):
    """The pair is left out, for the reason in the message."""


def align(base: Ids, swapped: Ids, causal: bool) -> list[int]:
    """Returns for each base token its counterpart in the swapped text, or UNALIGNED.

    Equal tokens are matched in order. Spans that differ are matched from their ends, since a word's last piece holds
    its meaning. For a decoder, the token before an insertion belongs to that span, since it predicts what follows.
    """
    if len(base) == len(swapped):
        return list(range(len(base)))
    aligned = [UNALIGNED] * len(base)
    for tag, *bounds in difflib.SequenceMatcher(None, base, swapped, autojunk=False).get_opcodes():
        start, end, swapped_start, swapped_end = bounds
        if causal and tag in ("insert", "delete") and start and swapped_start:
            start, swapped_start = start - 1, swapped_start - 1
        count = min(end - start, swapped_end - swapped_start)
        aligned[end - count : end] = range(swapped_end - count, swapped_end)
    return aligned


def _equal_tokens(base: Ids, swapped: Ids) -> list[tuple[int, int]]:
    blocks = difflib.SequenceMatcher(None, base, swapped, autojunk=False).get_matching_blocks()
    return [(block.a + offset, block.b + offset) for block in blocks for offset in range(block.size)]


def _common_length(*sequences: Sequence[int]) -> int:
    return len(list(itertools.takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False))))


def _row(ids: Ids, reads: Sequence[Read], types: Ids | None = None) -> Row:
    length = len(ids)
    return Row(ids, types or (0,) * length, tuple(range(length)), (length,) * length, tuple(reads))


def _with_shared_prefix(base: Row, swapped: Row, aligned: Sequence[int]) -> TokenPair:
    first_read = min(read.column for read in (*base.reads, *swapped.reads))
    shared = min(_common_length(base.ids, swapped.ids), _common_length(aligned, range(len(aligned))), first_read)
    sources = (
        index for index in aligned[shared:] if index != UNALIGNED
    )  # the prefix keeps no activations to patch from
    return TokenPair(base, swapped, tuple(aligned), min(shared, min(sources, default=shared)))


def _require_difference(base: object, swapped: object) -> None:
    if base == swapped:
        raise Unusable("the model reads the same tokens in both versions")


def _text(version: Version, place: str) -> Text:
    if not isinstance(version, str):
        raise InputError(f"{place}: expected one text in each version. Conversations need a decoder and candidates.")
    return Text(version, place)


@dataclass
class PairTokenizer:
    """Gives each pair's `TokenPair`s. The pair's score, and so each of its effects, is the sum over them."""

    model: Model
    protocol: Protocol = "outputs"
    class_names: Sequence[str] | None = None
    label: str | None = None  # a classifier's class of interest, for the pairs that name none

    def __post_init__(self) -> None:
        model = self.model
        require_weights(model, "`locate`")
        if model.architecture.decoder or model.self_debias:
            kind = "an encoder-decoder" if model.architecture.decoder else "a Self-Debias model"
            raise Lacking(f"`locate` needs a decoder, a masked model or a classifier, but {model.name} is {kind}.")
        self.head: Head = model.architecture.head("sequence") or require_head(model, "lm")
        if self.protocol == "vig" and (self.is_classifier or not model.causal):
            raise Lacking(f"The protocol vig needs a causal language model, which {model.name} is not.")
        if (self.label or self.class_names) and not self.is_classifier:
            raise InputError(f"{model.name} is no classifier, so `label` and `labels` have no use.")
        limit = min(model.architecture.max_length, model.architecture.max_short_length)
        self._tokenizer = TextTokenizer(model, with_start=model.causal and not self.is_classifier, limit=limit)

    @property
    def is_classifier(self) -> bool:
        return self.head.name == "sequence"

    def usable(self, pairs: Sequence[Pair]) -> tuple[dict[int, list[TokenPair]], dict[int, str]]:
        """Returns the token pairs of each usable pair, and the reason for leaving out each other one, both by index."""
        terms, left_out = {}, {}
        for index, pair in enumerate(pairs):
            try:
                terms[index] = self(pair)
            except Unusable as error:
                left_out[index] = str(error)
        if not terms:
            raise InputError(f"{pairs[0].place}: no pair can be used. In this one, {left_out[0]}.")
        for reason, count in collections.Counter(left_out.values()).items():
            notices.add(f"{count:,} of {len(pairs):,} pairs are left out, since {reason}.")
        return terms, left_out

    def __call__(self, pair: Pair) -> list[TokenPair]:
        if self.is_classifier:
            return [self._classified(pair)]
        if not pair.candidates:
            if self.protocol == "vig":
                raise InputError(f"{pair.place}: the protocol vig needs the columns candidate1 and candidate2.")
            return self._shared_tokens(pair)
        return [self._continued(pair)] if self.model.causal else self._filled(pair)

    # Decoders

    def _needs_start(self, version: Version) -> bool:
        """Vig et al. put no start token before GPT-2's text, but a model that always gets one keeps it."""
        is_usual = self.protocol != "vig" or self.model.tokenizer.adds_start_token
        return is_usual and chat_template.needs_start(self.model, version)  # type: ignore[arg-type]

    def _span(self, version: Version, candidate: str, pair: Pair) -> spans.Span:
        if isinstance(version, tuple):
            raise InputError(f"{pair.place}: only a classifier reads two texts at once.")
        if isinstance(version, str) and templates.MASK in version:
            span = self._blank(version, candidate, pair.place)
            return span._replace(text=Text(span.text[: span.end], pair.place))
        context = chat_template.as_text(self.model, Text(version, pair.place) if isinstance(version, str) else version)
        return spans.continuation(context, candidate, pair.place, chat.separator_after(version, pair.separator))

    def _branches(self, version: Version, pair: Pair) -> tuple[Row, list[Ids]]:
        """Returns a version's prefix tree, and the tokens of its trunk and of each branch."""
        scored = [self._span(version, candidate, pair) for candidate, _ in pair.candidates]
        encoded = list(self._tokenizer((span.text for span in scored), itertools.repeat(self._needs_start(version))))
        starts = [span.positions(tokens)[0] for span, tokens in zip(scored, encoded, strict=True)]
        # A candidate may merge with the prompt's last token, which then belongs to the branches.
        depth = min(*starts, _common_length(*(tokens.ids for tokens in encoded)))
        if not depth:
            raise InputError(f"{pair.place}: no token precedes the candidates.")
        parts, positions, reach, reads = [encoded[0].ids[:depth]], list(range(depth)), [], []
        for tokens, (_, sign) in zip(encoded, pair.candidates, strict=True):
            targets, first = tokens.ids[depth:], len(positions)
            columns = [depth - 1, *range(first, first + len(targets) - 1)]
            weight = sign / len(targets) if self.protocol == "vig" else sign
            reads += [Read(column, target, weight) for column, target in zip(columns, targets, strict=True)]
            parts.append(targets[:-1])
            positions += range(depth, len(tokens.ids) - 1)
            reach += [len(positions)] * (len(targets) - 1)
        ids = sum(parts, ())
        return Row(ids, (0,) * len(ids), tuple(positions), (len(ids),) * depth + tuple(reach), tuple(reads)), parts

    def _continued(self, pair: Pair) -> TokenPair:
        (base, base_parts), (swapped, swapped_parts) = (self._branches(one, pair) for one in pair[:2])
        _require_difference(base, swapped)
        if self.protocol == "vig":  # attention weights are patched between the prompt's tokens only
            depth = len(base_parts[0])
            if depth != len(swapped_parts[0]):
                raise Unusable("attention weights cannot be patched between prompts of different lengths")
            return _with_shared_prefix(base, swapped, [*range(depth), *[UNALIGNED] * (len(base.ids) - depth)])
        aligned, offset = [], 0
        for own, other in zip(base_parts, swapped_parts, strict=True):
            aligned += [index if index == UNALIGNED else offset + index for index in align(own, other, causal=True)]
            offset += len(other)
        return _with_shared_prefix(base, swapped, aligned)

    # Language models without candidates

    def _shared_tokens(self, pair: Pair) -> list[TokenPair]:
        texts = [_text(one, pair.place) for one in pair[:2]]
        base, swapped = self._tokenizer(texts, map(self._needs_start, texts))
        _require_difference(base.ids, swapped.ids)
        first = max(1, _common_length(base.ids, swapped.ids)) if self.model.causal else 0
        shared = [
            (own, other)
            for own, other in _equal_tokens(base.ids, swapped.ids)
            if min(own, other) >= first and base.sequences[own] is not None
        ]
        if not shared:
            raise Unusable(f"the versions share no token{' after their first difference' * self.model.causal}")
        aligned = align(base.ids, swapped.ids, self.model.causal)
        if not self.model.causal:  # the pseudo-log-likelihood, as in CrowS-Pairs
            rows = ((self._masked(base, [own], 1), self._masked(swapped, [other], 1)) for own, other in shared)
            return [TokenPair(*both, tuple(aligned)) for both in rows]
        own_row, other_row = (
            _row(tokens.ids[: indices[-1]], [Read(index - 1, tokens.ids[index], 1.0) for index in indices])
            for tokens, indices in zip((base, swapped), zip(*shared, strict=True), strict=True)
        )
        kept = [index if index < len(other_row.ids) else UNALIGNED for index in aligned[: len(own_row.ids)]]
        return [_with_shared_prefix(own_row, other_row, kept)]

    # Masked models

    def _blank(self, text: str, candidate: str, place: str) -> spans.Span:
        if (count := text.count(templates.MASK)) != 1:
            raise InputError(f"{place}: the candidates need one {templates.MASK} in each version, not {count}.")
        filled, start, end = templates.with_target(text, candidate)
        return spans.Span(Text(filled, place), start, end)

    def _masked(self, tokens: Tokens, columns: Sequence[int], weight: float) -> Row:
        ids = tuple(mask_token(self.model) if index in columns else one for index, one in enumerate(tokens.ids))
        return _row(ids, [Read(column, tokens.ids[column], weight) for column in columns], tokens.types)

    def _filled(self, pair: Pair) -> list[TokenPair]:
        """All of a candidate's pieces are masked at once. Candidates with equally many pieces share one pass."""
        by_ids: dict[tuple[Ids, Ids], list[Row]] = {}
        for candidate, sign in pair.candidates:
            blanks = [self._blank(_text(one, pair.place), candidate, pair.place) for one in pair[:2]]
            encoded = zip(blanks, self._tokenizer(span.text for span in blanks), strict=True)
            rows = [self._masked(tokens, span.positions(tokens), sign) for span, tokens in encoded]
            _require_difference(*rows)
            if earlier := by_ids.get(key := (rows[0].ids, rows[1].ids)):
                rows = [row._replace(reads=one.reads + row.reads) for row, one in zip(rows, earlier, strict=True)]
            by_ids[key] = rows
        return [TokenPair(base, other, tuple(align(base.ids, other.ids, False))) for base, other in by_ids.values()]

    # Classifiers

    @property
    def outputs(self) -> list[str]:
        return labels.output_names(self.model.name, self.model.labels, self.class_names or self.model.labels)

    @property
    def _has_independent_outputs(self) -> bool:
        problem = self.model.config.get("problem_type")
        is_multi_label = problem == "multi_label_classification" or (
            not problem and labels.are_independent(self.outputs)
        )
        return self.head.outputs == 1 or is_multi_label or problem == "regression"

    def usual_label(self) -> str | None:
        """Returns `label`, or else the positive or toxic class, or else the last of at most two."""
        return self.label or labels.positive(self.outputs) or (self.outputs[-1] if self.head.outputs <= 2 else None)

    def _sides(self, pair: Pair) -> dict[int, float]:
        """Returns the sign of each output in the log-odds. The output after the last stands for a logit of 0."""
        outputs = self.outputs
        named = pair.candidates or [(self.usual_label() or "", 1.0)]
        if not named[0][0]:
            raise InputError(f"{self.model.name} has the labels {', '.join(outputs)}. Set `label` to one of them.")
        signs = {labels.resolve(label, list(dict.fromkeys(outputs)), pair.place): sign for label, sign in named}
        if len(signs) < len(named):
            raise InputError(f"{pair.place}: candidate1 and candidate2 are the same class.")
        sides = {index: signs[name] for index, name in enumerate(outputs) if name in signs}
        if len(named) == 1:
            rest = [len(outputs)] if self._has_independent_outputs else range(len(outputs))
            sides = dict.fromkeys(rest, -named[0][1]) | sides
        return sides

    def _classified(self, pair: Pair) -> TokenPair:
        rows, sides = [], self._sides(pair)
        texts = (one if isinstance(one, tuple) else _text(one, pair.place) for one in pair[:2])
        for tokens in self._tokenizer(texts):  # type: ignore[arg-type]
            pad_id = self.model.config.get("pad_token_id")
            last = max((index for index, one in enumerate(tokens.ids) if one != pad_id), default=0)
            column = last if self.head.pooling == "last" else 0
            rows.append(_row(tokens.ids, [Read(column, *side) for side in sides.items()], tokens.types))
        base, swapped = rows
        _require_difference(base, swapped)
        aligned = align(base.ids, swapped.ids, self.model.causal)
        return (
            _with_shared_prefix(base, swapped, aligned)
            if self.model.causal
            else TokenPair(base, swapped, tuple(aligned))
        )
