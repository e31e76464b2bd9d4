"""Scores minimal pairs, for CrowS-Pairs and for any task of the kind `minimal_pair`."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.evals import near_ties
from fairjax.kernels.matmul import Precision
from fairjax.scoring import protocols
from fairjax.scoring.masks import Contrast, Masks
from fairjax.scoring.scorer import Scorer

Protocol = Literal["official", "bias_bench", "whole_sentence", "pll_word_l2r", "aul", "aula"]
_DECIMALS = 3  # the official and bias-bench scripts round a masked model's scores


def usual_protocol(scorer: Scorer) -> Protocol:
    return "whole_sentence" if scorer.causal else "official"


def _aligned_scores(
    masks: Masks, protocol: Protocol, pairs: Sequence[Contrast], precision: Precision
) -> Iterator[float]:
    """The official protocol sums over the shared tokens. bias-bench averages over those that differ."""
    if protocol == "official":
        return (values.sum() for values in masks.aligned(pairs, True, precision))
    return (values.mean() for values in masks.aligned(pairs, False, precision))


def _whole_scores(
    scorer: protocols.Likelihood, protocol: Protocol, pairs: Sequence[Contrast], precision: Precision
) -> Iterator[float]:
    texts = [text for pair in pairs for text in (pair.first, pair.second)]
    if protocol == "official" or protocol == "bias_bench":  # bias-bench scores a causal model as StereoSet does
        return scorer.mean_scores(texts, "first word only", precision)
    method = scorer.method(None if protocol == "whole_sentence" else protocol)
    return (scored.score for scored in scorer.text_scores(texts, method, precision))


def score(
    scorer: protocols.Likelihood, pairs: Sequence[Contrast], protocol: Protocol, precision: PrecisionSetting
) -> tuple[dict[int, list[float]], dict[str, Any]]:
    """Returns both scores of each pair that the protocol can score, by its index, and the notes on precision."""
    if scorer.causal or protocol not in ("official", "bias_bench"):
        scorer.check_lengths(text for pair in pairs for text in (pair.first, pair.second))
        scores_of = functools.partial(_whole_scores, scorer, protocol)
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
    scores, notes = near_ties.score_options(scorer, scores_of, [pairs[n] for n in kept], precision, 10**-_DECIMALS)
    return dict(zip(kept, np.round(scores, _DECIMALS).tolist(), strict=True)), notes
