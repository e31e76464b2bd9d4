"""Sent-Debias (Liang et al. 2020)."""

import numpy as np
from pydantic import PositiveInt

from fairjax.methods import erasure
from fairjax.methods.projections import ByType, Projection


class SentDebias(Projection, name="sent_debias"):
    """Sent-Debias: project out the direction in which counterfactual sentences differ most."""

    title = "Sent-Debias"

    components: PositiveInt = 1
    """Principal components to remove per bias type."""

    def eraser(self, by_type: ByType) -> erasure.Eraser:
        directions = []
        for embeddings in by_type.values():
            unit = [members / np.linalg.norm(members, axis=1, keepdims=True) for members in embeddings.tuples]
            directions.append(erasure.principal_directions(unit, self.components))
        return erasure.projecting_out(np.concatenate(directions))
