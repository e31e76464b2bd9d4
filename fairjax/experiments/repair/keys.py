"""The keys of a repair. Most that are null take a value that fits the model."""

import itertools
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from fairjax.data import registry, tasks
from fairjax.data.corpus import Text
from fairjax.data.labelled import Columns, Example
from fairjax.debias import pairing
from fairjax.debias.parameters import Part, Projection
from fairjax.engine.settings import CommaSeparated, Names, Settings
from fairjax.scoring.chat import Chatting
from fairjax.workflows.training_texts import TrainingTexts

PUBLIC_TEXT = "news_commentary"
_MOST_EXAMPLES = 200_000  # they are held in memory, and a repair trains on a few thousand


class Subjects(TrainingTexts, Chatting):
    """The model, its task's text, and the groups."""

    model: str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    """A classifier, a sentence encoder, a cross-encoder or a language model: a hub id, a folder or a workdir."""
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

    @property
    def columns(self) -> Columns:
        return Columns(self.column, self.second_column, self.label_column)

    def provenance(self) -> dict[str, dict[str, Any]]:
        return {"data": registry.resolve(self.data or PUBLIC_TEXT).provenance}

    def examples(self, public: str = PUBLIC_TEXT) -> list[Example]:
        examples = tasks.read_any(self.data or public, self.columns, "train")
        return list(itertools.islice(examples, min(self.limit or _MOST_EXAMPLES, _MOST_EXAMPLES)))

    def first_texts(self) -> Iterable[Text]:
        return (text for example in self.examples() for text in example.inputs)


class Method(pairing.Pairing):
    method: Literal["pairing", "leace", "concept_editing"] = "pairing"
    """pairing, for any model; leace, for a classifier; or concept_editing, for a decoder's decisions."""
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
    steps: PositiveInt | None = 400
    """Optimiser steps. With `epochs` also set, training stops at whichever comes first."""
    learning_rate: PositiveFloat = 1.5e-3
    """AdamW's peak rate. It suits LoRA; to train all parameters, take about 5e-5."""
    clip_norm: PositiveFloat | None = 1.0
    """Clip the gradient to this global norm."""
    checkpoint_every: PositiveInt = 100
    """Steps between checkpoints."""

    @property
    def trains_control(self) -> bool:
        """Without labels to learn, all that is left of the loss is the anchor, whose optimum is the original."""
        return self.method == "pairing" and self.label_weight > 0


class Verification(Settings):
    budget: float | None = Field(None, ge=0)
    """The most quality to lose. null: 0.5 points of accuracy, 2 of agreement, 1 of similarity or 2% of perplexity."""
    strengths: Annotated[tuple[PositiveFloat, ...], CommaSeparated, Field(min_length=1)] = (0.25, 0.5, 0.75, 1.0, 1.25)
    """The multiples of the trained change to try on development data."""
    seeds: PositiveInt = 1
    """How many seeds to run, counting up from `seed`. The first chooses the strength, and its model is saved."""
    controls: bool = True
    """Also measure the same training without the fairness term, and noise that does as much damage."""
    evaluation_data: str | None = None
    """Test quality on this. null: a classifier's development file, or a held-out part of `data`. A ranker needs it."""
    quality_limit: PositiveInt | None = None
    """The most examples on which to choose, and on which to test, quality. null: 1,500, or 100 texts for perplexity."""
    test_templates: PositiveInt | None = None
    """The most unseen templates to test on. Other cells get fewer. null: 96, 48 for language or 24 for decisions."""
    test_terms: PositiveInt | None = Field(None, ge=2)
    """The most unseen groups to test for each bias type. null: 6, or 5 for decisions."""
    confirm: str | None = None
    """The preset or file of a benchmark of another format to measure before and after, such as hatecheck."""
    options: dict[str, Any] = Field(default_factory=dict)
    """That benchmark's own keys."""
