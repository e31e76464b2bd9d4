"""Affine maps that remove a concept from vectors of any kind: principal components, INLP and LEACE."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg

Vectors = Float[np.ndarray, "items width"]
Directions = Float[np.ndarray, "directions width"]


class Eraser(NamedTuple):
    """`x @ weight.T + bias`."""

    weight: Float[np.ndarray, "width width"]
    bias: Float[np.ndarray, " width"]
    rank: int  # how many dimensions it removes

    def __call__(self, vectors: Vectors) -> Vectors:
        return vectors @ self.weight.T + self.bias


def projecting_out(directions: Directions) -> Eraser:
    width = directions.shape[1]
    basis = linalg.orth(np.float64(directions).T, rcond=1e-6) if len(directions) else np.zeros((width, 0))
    return Eraser(np.eye(width) - basis @ basis.T, np.zeros(width), basis.shape[1])


def principal_directions(tuples: Sequence[Vectors], count: int) -> Directions:
    """Finds the directions along which the members of a tuple differ most."""
    centred = np.concatenate([members - members.mean(axis=0) for members in tuples])
    _, sizes, directions = linalg.svd(centred, full_matrices=False)
    return directions[sizes > 1e-7 * sizes[0]][:count]  # past the rank, directions are arbitrary


def nullspace_directions(vectors: Vectors, labels: Int[np.ndarray, " items"], rounds: int, seed: int = 0) -> Directions:
    """INLP (Ravfogel et al. 2020): the weights of linear SVMs, each fitted where those before it cannot see."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    # Centring stands in for an intercept, and one scale for all keeps the directions as they are.
    remaining = np.float64(vectors) - vectors.mean(axis=0)
    remaining /= np.sqrt(np.mean(remaining**2)) or 1
    directions = np.zeros((0, vectors.shape[1]))
    for _ in range(rounds):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            classifier = LinearSVC(C=0.01, dual=False, fit_intercept=False, max_iter=200, random_state=seed)
            weights = classifier.fit(remaining, labels).coef_
        lengths = np.linalg.norm(weights, axis=1)
        if not (useful := lengths > 1e-8).any():
            break
        directions = np.concatenate([directions, weights[useful] / lengths[useful, None]])
        remaining = projecting_out(directions)(remaining)
    return directions


def leace(vectors: Vectors, concepts: Float[np.ndarray, "items columns"], shrink: bool = True) -> Eraser:
    """LEACE (Belrose et al. 2023): the least change that leaves the vectors uncorrelated with the concepts.

    With `shrink`, "least" is measured by Ledoit and Wolf's covariance, which holds for vectors not yet seen
    even when there are few. Erasure is exact either way.
    """
    from sklearn.covariance import ledoit_wolf

    mean = np.float64(vectors).mean(axis=0)
    centred = vectors - mean
    covariance = ledoit_wolf(centred, assume_centered=True)[0] if shrink else centred.T @ centred / len(centred)
    variances, axes = linalg.eigh(covariance)
    kept = variances > 1e-12 * variances[-1]
    axes, deviations = axes[:, kept], np.sqrt(variances[kept])
    whiten, unwhiten = (axes / deviations).T, axes * deviations
    basis = linalg.orth(whiten @ centred.T @ (concepts - concepts.mean(axis=0)), rcond=1e-6)
    removed = unwhiten @ basis @ basis.T @ whiten
    return Eraser(np.eye(len(mean)) - removed, removed @ mean, basis.shape[1])
