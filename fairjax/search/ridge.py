"""Ridge regression on embeddings, in closed form. Importing scikit-learn for it would slow every first query."""

import numpy as np
from jaxtyping import Float


def weights(
    rows: Float[np.ndarray, "texts width"], targets: Float[np.ndarray, "texts *outputs"], penalty: float
) -> Float[np.ndarray, "width *outputs"]:
    """Returns the weights of a fit whose intercept is not penalised."""
    centred = rows - rows.mean(axis=0)
    square = centred.T @ centred + penalty * np.eye(rows.shape[1])
    return np.linalg.solve(square, centred.T @ targets.astype(np.float32)).astype(np.float32)
