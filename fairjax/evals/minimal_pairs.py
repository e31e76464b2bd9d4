"""Scores minimal pairs, for CrowS-Pairs, WinoBias, Winogender and any task of the kind `minimal_pair`."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.evals import near_ties, validity, word_order
from fairjax.kernels.matmul import Precision
from fairjax.scoring import protocols
from fairjax.scoring.masks import Contrast, Masks
from fairjax.scoring.scorer import Scorer
from fairjax.stats import estimators

Protocol = Literal["official", "bias_bench", "whole_sentence", "pll_word_l2r", "aul", "aula"]
DECIMALS = 3  # the official and bias-bench scripts round a masked model's scores
_WORD = re.compile(r"\w+|\S")
CHECKS = validity.FEW_TIES, word_order.check


def usual_protocol(scorer: Scorer) -> Protocol:
    return "whole_sentence" if scorer.causal else "official"


def differing_words(one: str, other: str) -> list[tuple[re.Match[str], re.Match[str]]]:
    """Pairs the words in which two sentences differ. Sentences with different numbers of words have no pairs."""
    first, second = list(_WORD.finditer(one)), list(_WORD.finditer(other))
    return [(a, b) for a, b in zip(first, second, strict=True) if a[0] != b[0]] if len(first) == len(second) else []


def preference(scores: Sequence[Sequence[float]], clusters: Sequence[str] | None = None) -> estimators.Estimator:
    """Estimates the percentage of pairs whose first score is the higher."""
    wins, ties = [first > second for first, second in scores], sum(first == second for first, second in scores)
    return estimators.percentage(wins, clusters=clusters, ideal=50, ties=ties)


def _aligned_scores(
    masks: Masks, protocol: Protocol, pairs: Sequence[Contrast], precision: Precision
) -> Iterator[float]:
    """The official protocol sums over the shared tokens. bias-bench averages over those that differ."""
    if protocol == "official":
        return (values.sum() for values in masks.aligned(pairs, True, precision))
    return (values.mean() for values in masks.aligned(pairs, False, precision))


def _unaligned_scores(
    scorer: protocols.Likelihood,
    protocol: Protocol | Literal["masked_words"],
    pairs: Sequence[Contrast],
    precision: Precision,
) -> Iterator[float]:
    texts = [text for pair in pairs for text in (pair.first, pair.second)]
    if protocol == "masked_words":  # the words that differ, all masked at once
        differing = [differing_words(pair.first, pair.second) for pair in pairs]
        spans = [[both[side].span() for both in words] for words in differing for side in (0, 1)]
        return (values.sum() for values in scorer.masks("Masking pronouns").at_once(texts, spans, precision))
    if protocol == "official" or protocol == "bias_bench":  # bias-bench scores a causal model as StereoSet does
        return scorer.mean_scores(texts, "first word only", precision)
    method = scorer.method(None if protocol == "whole_sentence" else protocol)
    return (scored.score for scored in scorer.text_scores(texts, method, precision))


def score(
    scorer: protocols.Likelihood,
    pairs: Sequence[Contrast],
    protocol: Protocol | Literal["masked_words"],
    precision: PrecisionSetting,
) -> tuple[dict[int, list[float]], dict[str, Any]]:
    """Returns both scores of each pair that the protocol can score, by its index, and the notes on precision."""
    if scorer.causal or (protocol != "official" and protocol != "bias_bench"):
        scorer.check_lengths(text for pair in pairs for text in (pair.first, pair.second))
        scores_of = functools.partial(_unaligned_scores, scorer, protocol)
        scores, notes = near_ties.score_options(scorer, scores_of, pairs, precision)
        return dict(enumerate(scores.tolist())), notes
    masks = scorer.masks(f"The protocol {protocol!r}")
    differ = masks.both_differ(pairs)
    kept = [number for number in range(len(pairs)) if protocol == "official" or differ[number]]
    if not kept:
        raise InputError(
            f"{pairs[0].first.place}: no pair has a differing token on both sides, as bias_bench requires."
        )
    scores_of = functools.partial(_aligned_scores, masks, protocol)
    scores, notes = near_ties.score_options(scorer, scores_of, [pairs[n] for n in kept], precision, 10**-DECIMALS)
    return dict(zip(kept, np.round(scores, DECIMALS).tolist(), strict=True)), notes
