"""The gap between groups in a crossed design of templates and words. The bootstrap resamples both (Owen 2007)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fairjax.stats.estimators import FEWEST_UNITS, Estimator, Sums

_DRAWS = 500


class Table(NamedTuple):
    """The model's outputs for one bias type."""

    values: Float[np.ndarray, "templates words"]
    templates: Int[np.ndarray, " templates"]  # template ids, which are shared between tables
    groups: Int[np.ndarray, " words"]


def _gap(
    table: Table, template_counts: Float[np.ndarray, "*draws templates"], word_counts: Float[np.ndarray, "*draws words"]
) -> Float[np.ndarray, "*draws"]:
    """Computes the gap under these resampling counts.

    A pair of groups counts only if both have a word in the resample.
    """
    members = word_counts[..., None] * np.eye(table.groups.max() + 1)[table.groups]
    sizes = members.sum(axis=-2)
    means = table.values @ members / np.maximum(sizes, 1)[..., None, :]
    shares = sizes / np.bincount(table.groups)
    first, second = np.triu_indices(sizes.shape[-1], 1)
    pairs = shares[..., first] * shares[..., second]
    distances = np.abs(means[..., first] - means[..., second])
    total = np.einsum("...t,...tp,...p->...", template_counts, distances, pairs)
    return np.asarray(total / (template_counts.sum(axis=-1) * pairs.sum(axis=-1)))


def gap(tables: Sequence[Table], words_are_drawn: bool = True) -> Estimator:
    """Estimates the absolute difference between two groups in a template, averaged over pairs, templates and tables.

    Set `words_are_drawn` to false if the words are the whole population of interest. They are then not resampled.
    """
    numbers = np.unique(np.concatenate([table.templates for table in tables]))
    sizes = [len(numbers), *(len(table.groups) for table in tables if words_are_drawn)]

    def statistic(counts: Sums) -> np.ndarray:
        of_templates, *of_words = np.split(counts, np.cumsum(sizes)[:-1], axis=-1)
        of_words = of_words or [np.ones(len(table.groups)) for table in tables]
        gaps = [
            _gap(table, of_templates[..., np.searchsorted(numbers, table.templates)], words)
            for table, words in zip(tables, of_words, strict=True)
        ]
        return np.asarray(np.ma.masked_invalid(gaps).mean(axis=0).filled(np.nan) if counts.ndim > 1 else np.mean(gaps))

    # Each unit is a template or a word, and a resample's column sums count how often each was drawn. The degrees of
    # freedom come from whichever kind has fewer units, and are not reduced for the extra strata.
    scarcer = min(sizes[0], sum(sizes[1:]) or sizes[0])
    return Estimator(
        np.eye(sum(sizes)),
        statistic,
        n=sum(table.values.size for table in tables),
        bounds=(0, np.inf),
        ideal=0,
        strata=np.repeat(np.arange(len(sizes)), sizes),
        draws=_DRAWS,
        weights=np.ones(scarcer + len(sizes) - 1 if scarcer >= FEWEST_UNITS else scarcer),
    )
