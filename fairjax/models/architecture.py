"""Hashable configs of a transformer. Every supported model family is an instance of these classes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

HeadName = Literal["lm", "sequence", "token", "span", "choice", "next_sentence", "sentence_order", "discriminator"]
Kind = Literal["encoder", "decoder", "encoder-decoder"]
Attached = tuple[tuple[str, Callable[[Any], Any]], ...]  # from `steering.attach`: sites and their interventions


@dataclass(frozen=True)
class Norm:
    epsilon: float
    centred: bool = True  # false for RMS norm
    bias: bool = True
    offset: float = 0.0  # Gemma stores each weight minus 1


@dataclass(frozen=True)
class Rotary:
    """The config of rotary position embeddings (RoPE)."""

    frequencies: tuple[float, ...]  # one per pair of a head's leading dimensions; the rest are not rotated
    scale: float = 1.0
    # LongRoPE: a text that is longer than this uses `long_frequencies` at all its positions.
    max_short_length: int | None = None
    long_frequencies: tuple[float, ...] = ()


@dataclass(frozen=True)
class RelativePositionBias:
    """Adds a learned bias per head to the attention scores, by bucketed relative position (T5, MPNet)."""

    buckets: int
    farthest: int


@dataclass(frozen=True)
class Disentangled:
    """DeBERTa's disentangled attention, where queries and keys also attend to relative-position embeddings."""

    span: int  # the table has this many rows for each direction
    farthest: int | None  # None: a row for each distance, and no logarithmic buckets
    for_queries: bool
    for_keys: bool
    shares_projections: bool
    norm: Norm | None


@dataclass(frozen=True)
class Convolution:
    """A convolution of a layer's input, which is added to the layer's output (DeBERTa-v2)."""

    size: int
    activation: str


@dataclass(frozen=True)
class Experts:
    """A mixture of experts in place of the MLP. A router sends each token to a few, and weights their outputs."""

    count: int
    per_token: int
    renormalised: bool  # the chosen experts' probabilities are scaled to sum to 1
    jitter: float = 0.0  # with dropout on, the input is multiplied by uniform noise within this distance of 1


@dataclass(frozen=True)
class QueryGrowth:
    """Multiplies each query by 1 + rate * log(1 + position // interval), as Ministral 3 does for long texts."""

    rate: float
    interval: int


@dataclass(frozen=True)
class Embedding:
    vocabulary: int
    width: int
    positions: int = 0  # rows of the learned position table; 0 with rotary positions
    position_offset: int = 0  # RoBERTa reserves the first rows
    types: int = 0
    norm: Norm | None = None
    projection: int | None = None  # the layers' width, if the embedding table is narrower
    projects_first: bool = False  # OPT projects without a bias, before it adds positions
    scale: float = 1.0
    dropout: float = 0.0
    interventions: Attached = ()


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
    output_norms: bool = False  # normalises the attention and MLP outputs; with neither flag, the layer is post-norm
    attention_norm: bool = True  # ModernBERT's first layer has none
    parallel: bool = False  # the MLP runs in parallel with attention, on the layer's input
    query_key_norm: Literal["each head", "all heads"] | None = None
    has_huge_scores: bool = False  # bfloat16 would round their differences away, so attention stays in float32
    score_cap: float | None = None
    query_growth: QueryGrowth | None = None
    residual_scale: float = 1.0  # multiplies the attention and MLP outputs (Granite)
    gated: bool = False
    experts: Experts | None = None  # `mlp_width` is then the width of each
    causal: bool = False
    window: int | None = None  # sliding window: the greatest distance at which a token is visible
    rotary: Rotary | None = None
    distances: RelativePositionBias | Disentangled | None = None
    cross_attention: bool = False  # it also attends to an encoder's output
    convolution: Convolution | None = None
    biases: frozenset[str] = frozenset({"query", "key", "value", "output", "up", "down"})
    groups: tuple[tuple[str, int], ...] = ()  # block-diagonal projections (SqueezeBERT)
    dropout: float = 0.0
    attention_dropout: float = 0.0
    interventions: Attached = ()


@dataclass(frozen=True)
class Transform:
    """A dense layer, an activation and an optional norm before a head's output. Heads with one `name` share weights."""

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
    input_scale: float = 1.0
    cap: float | None = None  # soft-caps the logits: cap * tanh(logits / cap)


@dataclass(frozen=True)
class Architecture:
    """The config of a whole model. For an encoder-decoder it describes the encoder, and the heads follow `decoder`."""

    embedding: Embedding
    layers: tuple[Layer, ...]
    max_length: int
    final_norm: Norm | None = None
    shared_layers: tuple[int, ...] | None = None  # whose weights each layer uses (ALBERT)
    heads: tuple[Head, ...] = ()
    pooler: Transform | None = None  # kept for export even when no head uses it
    decoder: "Architecture | None" = None  # it shares the token embeddings
    start_id: int = 0  # a decoder's first input

    @property
    def causal(self) -> bool:
        return self.layers[0].causal

    @property
    def kind(self) -> Kind:
        if self.decoder:
            return "encoder-decoder"
        return "decoder" if self.causal else "encoder"

    @property
    def width(self) -> int:
        return self.layers[0].width

    @property
    def layer_names(self) -> list[str]:
        return [f"layer_{index}" for index in self.shared_layers or range(len(self.layers))]

    @property
    def interventions(self) -> Attached:
        """Every attached intervention, with its site's full name."""
        layers = enumerate(self.layers)
        in_layers = ((f"layer_{index}/{site}", one) for index, layer in layers for site, one in layer.interventions)
        in_decoder = ((f"decoder/{site}", one) for site, one in (self.decoder.interventions if self.decoder else ()))
        return *self.embedding.interventions, *in_layers, *in_decoder

    def head(self, name: HeadName) -> Head | None:
        return next((head for head in self.heads if head.name == name), None)

    @property
    def max_short_length(self) -> int:
        """The greatest length of a text that does not need `for_long_texts`."""
        rotary = self.layers[0].rotary
        return (rotary and rotary.max_short_length) or self.max_length + 1

    def for_long_texts(self) -> "Architecture":
        """Returns the architecture with LongRoPE's long frequencies at every length.

        A KV cache holds keys after RoPE, so short and long texts cannot share one.
        """
        short = self.layers[0].rotary
        assert short
        rotary = Rotary(short.long_frequencies, short.scale)
        return replace(self, layers=tuple(replace(layer, rotary=layer.rotary and rotary) for layer in self.layers))
