"""Hashable descriptions of a transformer. Every supported family is one setting of these."""

from dataclasses import dataclass
from typing import Literal

HeadName = Literal["lm", "sequence", "token", "span", "next_sentence", "sentence_order", "discriminator"]


@dataclass(frozen=True)
class Norm:
    epsilon: float
    centred: bool = True  # false for RMS norm
    bias: bool = True


@dataclass(frozen=True)
class Rotary:
    frequencies: tuple[float, ...]
    scale: float = 1.0


@dataclass(frozen=True)
class Embedding:
    vocabulary: int
    width: int
    positions: int = 0  # rows of the learned position table; 0 with rotary positions
    position_offset: int = 0  # RoBERTa reserves the first rows
    types: int = 0
    norm: Norm | None = None
    projection: int | None = None  # the layers' width, where the table is narrower
    dropout: float = 0.0


@dataclass(frozen=True)
class Layer:
    width: int
    heads: int
    key_heads: int
    head_size: int
    mlp_width: int
    activation: str
    norm: Norm
    score_scale: float
    pre_norm: bool = False
    attention_norm: bool = True  # ModernBERT's first layer has none
    query_key_norm: bool = False
    gated: bool = False
    causal: bool = False
    window: int | None = None  # the greatest distance at which a token is visible
    rotary: Rotary | None = None
    biases: frozenset[str] = frozenset({"query", "key", "value", "output", "up", "down"})
    groups: tuple[tuple[str, int], ...] = ()  # block-diagonal projections (SqueezeBERT)
    dropout: float = 0.0
    attention_dropout: float = 0.0


@dataclass(frozen=True)
class Transform:
    """Dense, activation and optional norm before a head's output. Heads that share `name` share weights."""

    name: str
    width: int
    activation: str
    norm: Norm | None = None
    bias: bool = True


@dataclass(frozen=True)
class Head:
    name: HeadName
    outputs: int
    transform: Transform | None = None
    bias: bool = True
    tied: bool = False  # the output weights are the token embeddings
    pooling: Literal["first", "mean", "last"] | None = None
    dropout: float = 0.0  # on its input, in fine-tuning


@dataclass(frozen=True)
class Architecture:
    embedding: Embedding
    layers: tuple[Layer, ...]
    max_length: int
    final_norm: Norm | None = None
    shared_layers: tuple[int, ...] | None = None  # whose weights each layer uses (ALBERT)
    heads: tuple[Head, ...] = ()
    pooler: Transform | None = None  # kept for export even when no head uses it

    @property
    def causal(self) -> bool:
        return self.layers[0].causal

    @property
    def width(self) -> int:
        return self.layers[0].width

    @property
    def layer_names(self) -> list[str]:
        return [f"layer_{index}" for index in self.shared_layers or range(len(self.layers))]

    def head(self, name: HeadName) -> Head | None:
        return next((head for head in self.heads if head.name == name), None)
