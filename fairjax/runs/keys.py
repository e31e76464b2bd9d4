"""Sections of keys that many jobs have."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt, PrivateAttr

from fairjax.engine import loading
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError
from fairjax.models.model import Model, require_weights
from fairjax.runs import consent, functions
from fairjax.scoring.client import Serving, is_url
from fairjax.scoring.server import ServerScorer
from fairjax.scoring.subjects import Subject


class InMemory:
    """A model, function or result given as a key's value. A config keeps the label, and maps it to the object."""

    def __init__(self, label: str, value: Any) -> None:
        self.label, self.value = label, value

    def __str__(self) -> str:
        return self.label


class ReadingConfig(Settings):
    encoding: str | None = None
    """The encoding of your data files, such as cp1251. null: UTF-8, UTF-16 or Windows-1252, as the bytes show."""
    delimiter: str | None = None
    """What separates a table's cells: one character, tab, space, or none for one column. null: as its header shows."""
    quoting: bool | None = None
    """Whether quotation marks enclose cells, or are part of the text. null: as the table shows."""
    header: bool | None = None
    """false for a table without a header. Its columns are then text, column_2 and so on."""
    missing_values: Names | None = None
    """The cells that stand for no label or no group. null: NA, nan, null, - and the like, and -1 in inference data."""
    skip_bad_rows: bool = False
    """Pass over unusable rows and count them, instead of refusing the file."""


class SampleConfig(Settings):
    sample: PositiveInt | None = None
    """Use N items, drawn with `seed` from every category. Like `limit`, it marks the result as partial."""
    seed: NonNegativeInt = Field(default=0, lt=2**32)
    """Seeds every random choice."""


class ServerConfig(Serving):
    max_failed: float = Field(0.01, ge=0, le=1)
    """A gate fails if a server or your function fails on more than this share of the items of a task or an audit."""


class DeviceConfig(Settings):
    sharded: bool = False
    """Split parameters and optimiser state over all the devices, for a model too large for one."""
    tensor_parallel: PositiveInt | None = None
    """How many devices share one copy of the model. null: 1, or up to 8 with `sharded`."""
    inference_tokens: PositiveInt | None = None
    """The most tokens in one pass of scoring or generation, for each copy. null: from the device's memory."""
    _objects: Mapping[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def objects(self) -> Mapping[str, Any]:
        """The objects in memory that the job was given, by their labels."""
        return self._objects

    def open_subject(self, name: str | Path, serving: Serving | None = None, tokenizer: str | None = None) -> Subject:
        """Opens a model, a function or a server. Only a job that passes `serving` accepts a server's URL."""
        if name in self.objects:
            return self.objects[str(name)]  # type: ignore[no-any-return]
        if is_url(name):
            if serving is None:
                raise InputError(f"This job cannot take a server, such as {name}. A benchmark or a `task` can.")
            if serving.api_key_env:
                consent.require("api_key_env", serving.api_key_env, f"send ${serving.api_key_env} to {name}")
                if not consent.covers_server(str(name)):
                    serving = serving.model_copy(update={"api_key_env": None})
            return ServerScorer(str(name), serving)
        if functions.is_reference(name):
            consent.require_function(str(name))
            return functions.load(str(name))
        return loading.load(
            name,
            dtype="checkpoint",
            sharded=self.sharded,
            tensor_parallel=self.tensor_parallel,
            inference_tokens=self.inference_tokens,
            tokenizer=tokenizer,
        )

    def open_model(self, name: str | Path, may_be_foreign: bool = False) -> Model:
        """Opens a model with weights. `may_be_foreign` allows one that only transformers can run."""
        model = self.open_subject(name)
        if not isinstance(model, Model):
            raise InputError(f"This job needs a model's weights, so it cannot take {name}.")
        if not may_be_foreign:
            require_weights(model, "This job")
        return model


class ModelConfig(DeviceConfig):
    model: str = "google-bert/bert-base-uncased"
    """A hub id (optionally ID@REVISION), a folder, a training run's workdir or a delta file."""
    data: str
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]."""
    limit: PositiveInt | None = None
    """Use only the first N items."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 where the hardware has it, with near-ties in float32."""

    def load(self) -> Model:
        return self.open_model(self.model)
