"""Least-squares concept erasure (Belrose et al. 2023)."""

import numpy as np
from scipy import linalg

from fairjax.methods import erasure
from fairjax.methods.projections import ByType, Projection


class Leace(Projection, name="leace"):
    """LEACE: the least change after which no linear classifier can tell the groups apart."""

    title = "LEACE"

    def eraser(self, by_type: ByType) -> erasure.Eraser:
        # Labels are centred within each bias type, so that the group is erased and the text's topic is not.
        labels = (np.eye(embeddings.groups.max() + 1)[embeddings.groups] for embeddings in by_type.values())
        concepts = linalg.block_diag(*(one_hot - one_hot.mean(axis=0) for one_hot in labels))
        return erasure.leace(np.concatenate([embeddings.vectors for embeddings in by_type.values()]), concepts)
