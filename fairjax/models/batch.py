"""The arrays that a transformer reads."""

from typing import NamedTuple

from jaxtyping import Array, Int
from numpy import ndarray

TokenArray = Int[Array | ndarray, "rows length"]


class Batch(NamedTuple):
    """Rows of tokens, each holding one or more texts that cannot see each other."""

    ids: TokenArray
    positions: TokenArray  # restart at 0 in each text
    segments: TokenArray  # 1, 2, ... for the texts of a row; 0 for padding
    types: TokenArray  # BERT's sentence A or B
    # Causal models only: a token is visible up to, but not including, this column. Texts that share a
    # prefix are laid out as a tree in depth-first order, where this is the end of the token's subtree.
    reach: TokenArray
