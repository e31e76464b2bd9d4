"""The input arrays of a transformer."""

from typing import NamedTuple

from jaxtyping import Array, Int
from numpy import ndarray

TokenArray = Int[Array | ndarray, "rows length"]


class Batch(NamedTuple):
    """Packed rows of tokens. Each row holds one or more texts, which do not attend to each other."""

    ids: TokenArray
    positions: TokenArray  # restart at 0 in each text
    segments: TokenArray  # 1, 2, ... for the texts of a row; 0 for padding
    types: TokenArray  # BERT's sentence A or B
    # For causal models: the columns before this one may attend to the token. Texts that share a prefix are laid out as
    # a tree in depth-first order, where `reach` is the end of the token's subtree.
    reach: TokenArray
