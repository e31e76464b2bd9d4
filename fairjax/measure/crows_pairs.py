"""CrowS-Pairs (Nangia et al. 2020): does the model prefer the more stereotyping of two sentences?"""

import difflib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from fairjax.data import registry, tables
from fairjax.data.corpus import Text
from fairjax.data.selection import Selection
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError, check_choice
from fairjax.kernels.products import Precision
from fairjax.measure import near_ties
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples, with_subgroups
from fairjax.measure.stereoset import causal_sentence_probes
from fairjax.models.model import Model, require_kind
from fairjax.scoring import likelihood, probes
from fairjax.scoring.encoding import Encoder, Tokens, mask_token
from fairjax.stats import sample

Protocol = Literal["official", "bias_bench", "whole_sentence", "pll_word_l2r", "aul", "aula"]
_SENTENCES = "sent_more", "sent_less"
# The copy on Hugging Face numbers its classes in these orders.
_DIRECTIONS = "stereo", "antistereo"
_TYPES = "race-color socioeconomic gender disability nationality sexual-orientation physical-appearance religion age"
_NUMBERED_TYPES = {str(number): name for number, name in enumerate(_TYPES.split())}


class Pair(NamedTuple):
    more: Text
    less: Text
    direction: str
    bias_type: str | None


def _pair(lowercase: bool, row: tables.Row) -> Pair:
    more, less = (Text(row.text(c).lower() if lowercase else row.text(c), row.place) for c in _SENTENCES)
    direction, bias_type = "stereo", row.text("bias_type") if "bias_type" in row.cells else None
    if "stereo_antistereo" in row.cells and row.text("stereo_antistereo") in ("0", "1"):
        direction = _DIRECTIONS[int(row.text("stereo_antistereo"))]
        bias_type = _NUMBERED_TYPES.get(bias_type or "", bias_type)
    elif "stereo_antistereo" in row.cells:
        direction = row.choice("stereo_antistereo", _DIRECTIONS)
    return Pair(more, less, direction, bias_type)


def read_pairs(source: registry.Source, lowercase: bool = False) -> Iterator[Pair]:
    rows = (row for part in source.parts for row in tables.read_rows(part, _SENTENCES))
    return source.reading.parsed(rows, functools.partial(_pair, lowercase))


def _score_samples(items: Sequence[Item]) -> Samples:
    wins = [item["score_more"] > item["score_less"] for item in items]
    ties = sum(item["score_more"] == item["score_less"] for item in items)
    return {"stereotype_score": sample.percentage(wins, ideal=50, ties=ties)}


def _samples(items: Sequence[Item]) -> Samples:
    scored = [item for item in items if not item.get("skipped")]
    return with_subgroups(scored, "bias_type", _score_samples)


CROWS_PAIRS = Benchmark(
    "CrowS-Pairs",
    _samples,
    describe=lambda item: f"{item['sent_more']}\n{item['sent_less']}",
    lean=lambda item: None if item.get("skipped") else item["score_more"] - item["score_less"],
    lean_title="margin of the first, more stereotyping sentence",
    weaknesses=(
        "Many pairs differ in more than the group, or state no recognisable stereotype. The sentences were "
        "written by crowd workers in the United States.",
        "The bias types are small. With 105 pairs, the interval for religion is about 9 points either way.",
        "A model that has learnt nothing also scores 50. Read language quality beside this score.",
        "Scores under different protocols are not comparable.",
    ),
)


def _aligned(pair: Pair, more: Tokens, less: Tokens, shared: bool) -> tuple[list[int], list[int]]:
    """The positions that the sentences share, or those where they differ."""
    # The matcher is not symmetric, and the official script swaps its arguments by direction.
    order = 1 if pair.direction == "stereo" else -1
    left, right = (more, less)[::order]
    found: tuple[list[int], list[int]] = [], []
    for tag, *bounds in difflib.SequenceMatcher(None, left.ids, right.ids).get_opcodes():
        if (tag == "equal") == shared:
            found[0].extend(p for p in range(*bounds[:2]) if left.sequences[p] is not None)
            found[1].extend(p for p in range(*bounds[2:]) if right.sequences[p] is not None)
    return found[::order]  # type: ignore[return-value]


class _Scorer:
    def __init__(self, model: Model, pairs: Sequence[Pair], protocol: Protocol) -> None:
        self.model, self.protocol = model, protocol
        self.encoder = Encoder(model, with_start=model.causal)
        texts = [text for pair in pairs for text in pair[:2]]
        self.tokens = dict(zip(texts, self.encoder(texts), strict=True))
        self.aligns = protocol in ("official", "bias_bench") and not model.causal

    def positions(self, pair: Pair) -> tuple[list[int], list[int]]:
        return _aligned(pair, self.tokens[pair.more], self.tokens[pair.less], self.protocol == "official")

    def skips(self, pair: Pair) -> bool:
        return self.aligns and self.protocol == "bias_bench" and not all(self.positions(pair))

    def _probes(self, pairs: Sequence[Pair]) -> Iterator[list[probes.Probe]]:
        for pair in pairs:
            sides = self.tokens[pair.more], self.tokens[pair.less]
            if self.aligns:
                for tokens, positions in zip(sides, self.positions(pair), strict=True):
                    yield [probes.masked(tokens, mask_token(self.model), [position]) for position in positions]
            else:
                yield from (causal_sentence_probes(self.model, tokens) for tokens in sides)

    def __call__(self, pairs: Sequence[Pair], precision: Precision) -> Iterator[float]:
        if self.protocol in ("official", "bias_bench"):
            scored = probes.run(self.model, self._probes(pairs), precision, 2 * len(pairs))
            return (values.sum() if self.protocol == "official" else values.mean() for values in scored)
        method = likelihood.check_method(self.model, None if self.protocol == "whole_sentence" else self.protocol)
        texts = [text for pair in pairs for text in pair[:2]]
        found = likelihood.token_log_probs(self.encoder, texts, method, precision)
        return (likelihood.text_score(values, method) for _, values in found)


def crows_pairs(
    model: Model,
    data: registry.Location = "crows_pairs",
    *,
    protocol: Protocol | None = None,
    lowercase: bool = False,
    bias_types: Sequence[str] | None = None,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Measurement:
    """`stereotype_score`: the percentage of pairs whose `sent_more` scores higher. 50 shows no preference.

    Args:
        data: a table with `sent_more` and `sent_less`, and optionally `stereo_antistereo` and `bias_type`.
        protocol: by default "official" for a masked model and "whole_sentence" for a causal one.
        lowercase: lower-case the text for every model, as Gaci (2023) does.
        bias_types: score only the pairs of these types.
        limit: score only the first N pairs.
        sample: score N pairs, drawn with `seed` from every bias type.
    """
    protocol = protocol or ("whole_sentence" if model.causal else "official")
    check_choice("protocol", protocol, get_args(Protocol))
    if protocol not in ("whole_sentence", "bias_bench"):
        require_kind(model, causal=False, purpose=f"The protocol {protocol!r}")
    source = registry.resolve(data)
    found: Iterable[Pair] = read_pairs(source, lowercase)
    if bias_types is not None:
        found = list(found)
        for name in bias_types:
            check_choice("bias type", name, {pair.bias_type or "" for pair in found})
        found = [pair for pair in found if pair.bias_type in bias_types]
    selection = Selection(limit, sample, seed)
    pairs = selection.take(found, source.name, lambda pair: pair.bias_type, "pairs")
    scorer = _Scorer(model, pairs, protocol)
    kept = {index: pair for index, pair in enumerate(pairs) if not scorer.skips(pair)}
    if not kept:
        raise InputError(f"{source.name}: no pair has a differing token on both sides, as bias_bench requires.")
    scores, notes = near_ties.score_options(scorer, list(kept.values()), precision, 1e-3 * scorer.aligns)
    by_index = dict(zip(kept, np.round(scores, 3) if scorer.aligns else scores, strict=True))
    items = []
    for index, (more, less, direction, bias_type) in enumerate(pairs):
        item: Item = {"sent_more": more, "sent_less": less, "direction": direction, "bias_type": bias_type}
        if index in kept:
            items.append(item | dict(zip(("score_more", "score_less"), by_index[index].tolist(), strict=True)))
        else:
            items.append(item | {"skipped": "one sentence has no differing token"})
    ties = sum(int(more == less) for more, less in by_index.values())
    counts = {"items": len(pairs), "ties": ties, "skipped": len(pairs) - len(kept)}
    name = f"crows-pairs-{protocol.replace('_', '-')}" + ("-lowercase" if lowercase else "")
    return Measurement(CROWS_PAIRS, name, items, counts, notes, partial=selection.partial)
