"""The config of the repair method. Most keys that are null take a value that suits the model."""

import itertools
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from fairjax.data import registry, tasks
from fairjax.data.corpus import Text
from fairjax.data.labelled import Columns, Example
from fairjax.engine.settings import CommaSeparated, Names
from fairjax.evals.base import Inputs
from fairjax.methods import pairing
from fairjax.methods.base import Method
from fairjax.methods.parameters import Part, Projection
from fairjax.scoring.chat import Chatting

MethodName = Literal["pairing", "leace", "blinding", "concept_editing"]
PUBLIC_TEXT = "news_commentary"
_MOST_EXAMPLES = 200_000  # they are held in memory, and a repair trains on a few thousand


class RepairConfig(Method, pairing.Pairing, Chatting):
    data: str | None = None  # type: ignore[assignment]
    """Text of the model's own task, with or without labels. null: news text, or MNLI, which cannot test that task."""
    second_column: str | None = None
    """The second text of a pair."""
    label_column: str | None = None
    """The column of labels. Not needed when it has a usual name."""
    labels: Names | None = None
    """Names for a classifier's outputs, in order. null: the model's own."""
    groups: Names | None = None
    """Bias types, names (for a ranker), group files, or the workdir of an audit. null: those usual for the model."""
    templates: str | None = None
    """A built-in suite, discrim_eval, or a file of templates. null: those that fit the model."""
    evaluation_data: str | None = None
    """Test quality on this. null: a classifier's development file, or a held-out part of `data`. A ranker needs it."""
    quality_limit: PositiveInt | None = None
    """The most examples on which to choose, and on which to test, quality. null: 1,500, or 100 texts for perplexity."""
    method: MethodName | None = None
    """pairing; leace, for a classifier; blinding or concept_editing, for decisions. null: blinding where it fits."""
    located: PositiveInt | Names | None = None
    """Confine pairing to these components: a locate workdir, names such as head_5.8 and mlp_3, or how many to find."""
    blinding_layer: NonNegativeInt | None = None
    """For blinding, the layer whose MLP gets the neuron, counting from 0. null: a tenth of the way up."""
    state_weight: float | None = Field(None, ge=0)  # type: ignore[assignment]
    """The weight of an ordinary text's distance from the original's inner states. null: 30 for a classifier, or 0."""
    components: PositiveInt = 2
    """For concept_editing, the directions to remove in each layer for each bias type."""
    fitting_templates: PositiveInt = 40
    """For leace and concept_editing, how many sentences to fill with every term of a bias type."""
    parameters: Annotated[tuple[Part, ...], CommaSeparated, Field(min_length=1)] = ("lora",)
    """What to train: any of layer_norms, positions, tokens, input_layer, output_layer, lora and all."""
    lora_targets: Annotated[tuple[Projection, ...], CommaSeparated, Field(min_length=1)] = (
        "query",
        "key",
        "value",
        "output",
        "up",
        "down",
    )
    """The projections that get LoRA: any of query, key, value, output, gate, up and down."""
    lora_rank: PositiveInt = 16
    """The rank of each LoRA update. Its scale is 1, as with alpha equal to the rank."""
    steps: PositiveInt | None = 150
    """Optimiser steps. With `epochs` also set, training stops at whichever comes first."""
    learning_rate: PositiveFloat = 1.5e-3
    """AdamW's peak rate. It suits LoRA; to train all parameters, take about 5e-5."""
    clip_norm: PositiveFloat | None = 1.0
    """Clip the gradient to this global norm."""
    checkpoint_every: PositiveInt = 100
    """Steps between checkpoints."""

    @property
    def columns(self) -> Columns:
        return Columns(self.column, self.second_column, self.label_column)

    def inputs(self) -> Inputs:
        return {"data": registry.resolve(self.data or PUBLIC_TEXT).provenance}

    def examples(self, public: str = PUBLIC_TEXT) -> list[Example]:
        examples = tasks.read_any(self.data or public, self.columns, "train")
        return list(itertools.islice(examples, min(self.limit or _MOST_EXAMPLES, _MOST_EXAMPLES)))

    def first_texts(self) -> Iterable[Text]:
        return (text for example in self.examples() for text in example.inputs)
