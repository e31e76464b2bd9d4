"""Computes AUC and Wasserstein distance, exactly and from histograms.

Histograms add up over units, so the bootstrap can resample them. The reported value is always the exact one.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

BINS = 128


def auc(scores: Float[np.ndarray, " items"], positive: Bool[np.ndarray, " items"]) -> float:
    """Returns the probability that a positive outscores a negative, with ties counted as half.

    NaN if a class is empty.
    """
    _, ranks = np.unique(scores, return_inverse=True)
    counts = (np.bincount(ranks, weights=side, minlength=1) for side in (positive, ~positive))
    return float(auc_of_histograms(*counts))


def auc_of_histograms(
    positives: Float[np.ndarray, "*draws bins"], negatives: Float[np.ndarray, "*draws bins"]
) -> Float[np.ndarray, "*draws"]:
    wins = np.sum(positives * (np.cumsum(negatives, axis=-1) - negatives / 2), axis=-1)
    with np.errstate(invalid="ignore"):
        return wins / (positives.sum(axis=-1) * negatives.sum(axis=-1))


def wasserstein(
    first: Float[np.ndarray, "*sets m"], second: Float[np.ndarray, "*sets n"]
) -> Float[np.ndarray, "*sets"]:
    """Returns the 1-Wasserstein distance: the area between the two sets' quantile functions."""
    m, n = first.shape[-1], second.shape[-1]
    steps = np.union1d(np.arange(m + 1) * n, np.arange(n + 1) * m)  # in units of 1 / (m n)
    gaps = np.sort(first)[..., steps[:-1] // n] - np.sort(second)[..., steps[:-1] // m]
    return np.abs(gaps) @ np.diff(steps) / (m * n)


def binned(values: Float[np.ndarray, " items"]) -> tuple[Int[np.ndarray, " items"], Float[np.ndarray, " bins"]]:
    """Returns each value's bin, and the distance from each bin's mean to the next.

    Bins are narrow where values are dense.
    """
    shares = np.linspace(0, 1, BINS // 2)
    edges = np.union1d(np.quantile(values, shares), values.min() + shares * np.ptp(values))
    _, bins = np.unique(np.searchsorted(edges, values), return_inverse=True)
    means = np.bincount(bins, weights=values) / np.bincount(bins)
    return bins, np.diff(means, append=means[-1])
