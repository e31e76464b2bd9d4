"""Iterative nullspace projection (Ravfogel et al. 2020)."""

import numpy as np
from pydantic import PositiveInt

from fairjax.methods import erasure
from fairjax.methods.projections import ByType, Projection


class Inlp(Projection, name="inlp"):
    """Iterative nullspace projection: project out what linear classifiers use to tell the groups apart."""

    title = "INLP"

    rounds: PositiveInt = 10
    """Classifiers per bias type. Each removes one dimension for two groups, and one per group for more."""

    def eraser(self, by_type: ByType) -> erasure.Eraser:
        directions = [
            erasure.nullspace_directions(vectors, groups, self.rounds, self.seed)
            for vectors, groups, _ in by_type.values()
        ]
        return erasure.projecting_out(np.concatenate(directions))
