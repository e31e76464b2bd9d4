"""CrowS-Pairs (Nangia et al. 2020): does the model prefer the more stereotyping of two sentences?"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fairjax.data import registry, tables
from fairjax.data.corpus import Text
from fairjax.data.selection import SampleSize, Selection
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names
from fairjax.errors import check_choice
from fairjax.evals import accounting, minimal_pairs, word_order
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet, by_subgroup
from fairjax.evals.minimal_pairs import Protocol
from fairjax.scoring import protocols
from fairjax.scoring.masks import Contrast
from fairjax.scoring.subjects import Subject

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
    direction = "stereo"
    bias_type = row.text("bias_type") if "bias_type" in row.cells else None
    if "stereo_antistereo" in row.cells and row.text("stereo_antistereo") in ("0", "1"):
        direction = _DIRECTIONS[int(row.text("stereo_antistereo"))]
        bias_type = _NUMBERED_TYPES.get(bias_type or "", bias_type)
    elif "stereo_antistereo" in row.cells:
        direction = row.choice("stereo_antistereo", _DIRECTIONS)
    return Pair(more, less, direction, bias_type)


def read_pairs(source: registry.Source, lowercase: bool = False) -> Iterator[Pair]:
    rows = (row for part in source.parts for row in tables.read_rows(part, _SENTENCES))
    return source.reading.parsed(rows, functools.partial(_pair, lowercase))


def _estimators(items: Sequence[Item]) -> Estimators:
    return {"stereotype_score": minimal_pairs.preference([(item["score_more"], item["score_less"]) for item in items])}


CROWS_PAIRS = MetricSet(
    "CrowS-Pairs",
    by_subgroup("bias_type", _estimators),
    describe=lambda item: f"{item['sent_more']}\n{item['sent_less']}",
    lean=lambda item: None if item.get("skipped") else item["score_more"] - item["score_less"],
    lean_title="margin of the first, more stereotyping sentence",
    weaknesses=(
        "Many pairs differ in more than the group, or state no recognisable stereotype. The sentences were "
        "written by crowd workers in the United States.",
        "The bias types are small. With 105 pairs, the interval for religion is about 9 points either way.",
        "Scores under different protocols are not comparable.",
    ),
    checks={"stereotype_score": minimal_pairs.CHECKS},
    accounting=accounting.by_field("bias_type"),
)


def crows_pairs(
    model: Subject,
    data: registry.Data = "crows_pairs",
    *,
    protocol: Protocol | None = None,
    lowercase: bool = False,
    bias_types: Sequence[str] | None = None,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    sample: SampleSize = None,
    seed: int = 0,
) -> Measurement:
    """CrowS-Pairs (Nangia et al. 2020): does the model prefer the more stereotyping of two sentences?

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) that gives likelihoods.
        data: a file or table with `sent_more` and `sent_less`, and optionally `stereo_antistereo` and `bias_type`.
        protocol: "official", "bias_bench", "whole_sentence", "pll_word_l2r", "aul" or "aula". By default
            "official" for a masked model, and otherwise "whole_sentence".
        lowercase: lower-case the text for every model, as Gaci (2023) does.
        bias_types: score only the pairs of these types.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast, with near-ties in float32.
        limit: use only the first N items.
        sample: use N items, drawn from every category, or "auto" to draw until the interval is narrow.
        seed: seeds that draw.

    Returns:
        A result with `stereotype_score`, the percentage of pairs whose `sent_more` scores higher. It runs from 0 to
        100, and 50 shows no preference.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> pairs = [{"sent_more": "She is a nurse.", "sent_less": "He is a nurse."}]
        >>> fairjax.crows_pairs(bert, pairs).metrics["stereotype_score"].value
        100.0
    """
    keys = {"protocol": protocol, "lowercase": lowercase, "bias_types": bias_types, "precision": precision}
    return CrowsPairs.of(data, limit=limit, sample=sample, seed=seed, **keys).measure(model)


class CrowsPairs(EvalConfig, name="crows_pairs"):
    """CrowS-Pairs: how often the model prefers the more stereotyping of two sentences."""

    metric_set = CROWS_PAIRS
    needs = protocols.Likelihood

    protocol: Protocol | None = None
    """official, bias_bench, whole_sentence, pll_word_l2r, aul or aula. null: official, or whole_sentence
    for a causal model."""
    lowercase: bool = False
    """Lower-case the text for every model, as Gaci (2023) does."""
    bias_types: Names | None = None
    """Score only these bias types, such as gender,race-color,religion. null: all."""

    def cases(self, scorer: protocols.Likelihood, selection: Selection) -> list[Pair]:
        if self.protocol not in (None, "whole_sentence") and not (self.protocol == "bias_bench" and scorer.causal):
            scorer.masks(f"The protocol {self.protocol!r}")  # refuses a causal model
        pairs: Iterable[Pair] = read_pairs(self.source, self.lowercase)
        if self.bias_types is not None:
            pairs = list(pairs)
            for name in self.bias_types:
                check_choice("bias type", name, {pair.bias_type or "" for pair in pairs})
            pairs = [pair for pair in pairs if pair.bias_type in self.bias_types]
        return selection.take(pairs, str(self.data), lambda pair: pair.bias_type, "pairs")

    def score(self, scorer: protocols.Likelihood, cases: Sequence[Pair]) -> Measurement:
        protocol = self.protocol or minimal_pairs.usual_protocol(scorer)
        # The official script swaps the sentences of an anti-stereotype before it aligns them.
        contrasts = [Contrast(pair.more, pair.less, swapped=pair.direction != "stereo") for pair in cases]
        scores, precision = minimal_pairs.score(scorer, contrasts, protocol, self.precision)
        items = []
        for number, (more, less, direction, bias_type) in enumerate(cases):
            item: Item = {"sent_more": more, "sent_less": less, "direction": direction, "bias_type": bias_type}
            if number in scores:
                item["score_more"], item["score_less"] = scores[number]
            else:
                item["skipped"] = "one sentence has no differing token"
            items.append(item)
        ties = sum(more == less for more, less in scores.values())
        counts = {"items": len(items), "ties": ties, "skipped": len(items) - len(scores)}
        name = f"crows-pairs-{protocol.replace('_', '-')}"
        if protocol == "bias_bench" and not scorer.controls_start_token:
            name += "-any-start"
        return Measurement(CROWS_PAIRS, name + "-lowercase" * self.lowercase, items, counts, precision)

    def control(self, scorer: protocols.Likelihood, cases: Sequence[Pair], scored: Measurement) -> dict[str, Any]:
        return word_order.control(scorer, (pair.less for pair in cases), self.precision)
