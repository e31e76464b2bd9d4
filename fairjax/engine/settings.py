"""The base class of frozen, validated configs, and the config that every training method shares."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError, suggest


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaSeparated = BeforeValidator(_split_commas)  # `a,b` stands for `[a, b]`
Names = Annotated[tuple[str, ...], CommaSeparated]


class Settings(BaseModel):
    """A frozen, validated config. The docstring under each field is its text in `--help`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    def check_keys(self) -> None:
        """Raises a ValueError for keys that are valid alone, but not together."""

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        self.check_keys()
        return self


Kind = TypeVar("Kind", bound=Settings)


def _plain(value: Any) -> Any:
    """Converts `Path` values to strings, so that Python callers may pass paths."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(value) if isinstance(value, PurePath) else value


def validate(kind: type[Kind], values: Mapping[str, Any], place: str) -> Kind:
    try:
        return kind.model_validate({key: _plain(value) for key, value in values.items()})
    except ValidationError as errors:
        # Report a mistyped key first, since it is the likely cause of any other error.
        error = min(errors.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = ".".join(map(str, error["loc"]))
    message = error["msg"].removeprefix("Value error, ").rstrip(".?")
    if error["type"] == "extra_forbidden":
        hint = suggest(key, kind.model_fields) if len(error["loc"]) == 1 else ""
        raise InputError(f"{place}: unknown key {key!r}. {hint}".rstrip())
    if error["type"] == "missing":
        raise InputError(f"{place}: {key!r} is required. Set it with --{key}=...")
    if not key:
        raise InputError(f"{place}: {error['msg'].removeprefix('Value error, ')}")
    raise InputError(f"{place}: {key} is {error['input']!r:.80}, but: {message}.")


class Training(Settings):
    steps: PositiveInt | None = 300
    """Optimiser steps. With `epochs` also set, training stops at whichever comes first."""
    epochs: PositiveInt | None = None
    """Passes over the data."""
    batch_tokens: PositiveInt = 512
    """Tokens in a step, over all devices; examples are packed to fill it."""
    batch_size: PositiveInt | None = None
    """Examples in a step, in place of `batch_tokens`. Compiles more shapes."""
    accumulation: PositiveInt = 1
    """Split each step into this many passes. Saves memory; the update is the same."""
    rematerialise: bool = False
    """Recompute each layer in the backward pass. Saves memory; the update is the same."""
    learning_rate: PositiveFloat = 5e-5
    """AdamW's peak rate."""
    schedule: Literal["cosine", "constant"] = "cosine"
    """The rate after warm-up: cosine or constant."""
    warmup: float = Field(0.1, ge=0, lt=1)
    """The share of the steps over which the rate rises."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's decoupled decay, on every trained parameter, as in PyTorch."""
    clip_norm: PositiveFloat | None = None
    """Clip the gradient to this global norm."""
    dropout: bool = False
    """Train with the dropout rates in the model's config."""
    shuffle: bool = True
    """Shuffle each epoch, through a buffer of 50,000 texts."""
    checkpoint_every: PositiveInt = 100
    """Steps between checkpoints."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. Trained weights and optimiser state stay float32."""
    seed: NonNegativeInt = Field(0, lt=2**32)
    """Seeds every random choice."""

    def check_keys(self) -> None:
        if self.steps is None and self.epochs is None:
            raise ValueError("set `steps` or `epochs`")
