"""A model in memory, and its round trip through the Hugging Face format."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fairjax import files
from fairjax.errors import InputError, Lacking
from fairjax.models import families, weights
from fairjax.models.architecture import Architecture, Head, HeadName
from fairjax.models.families.base import Config, label_count
from fairjax.models.hub import Source
from fairjax.models.tensors import Tensors, weight_files, write_tensors
from fairjax.models.tokenizer import Tokenizer, load_tokenizer, read_json_object
from fairjax.models.transformer import Params

_HEAD_TITLES = {
    "lm": "language-model",
    "sequence": "sequence-classification",
    "token": "token-classification",
    "span": "question-answering",
    "next_sentence": "next-sentence",
}


@dataclass(frozen=True)
class SelfDebias:
    """Scoring and generation lower each token that one of the prefixes makes likelier (Schick et al. 2021)."""

    prefixes: tuple[str, ...]
    decay: float
    floor: float


@dataclass(frozen=True, eq=False)
class Model:
    """Made by `fairjax.load`. Treat it as immutable: `with_params` gives one with other weights.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> bert.with_params(bert.params).revision is None
        True
    """

    name: str
    revision: str | None  # the hub commit or the weights' hash; None once the weights have changed
    params: Params = field(repr=False)
    architecture: Architecture = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    config: Config = field(repr=False)
    self_debias: SelfDebias | None = field(default=None, repr=False)
    inference_tokens: int | None = field(default=None, repr=False)  # in place of a batch sized from memory

    @functools.cached_property
    def prefixes(self) -> list[tuple[int, ...]]:
        """The ids of Self-Debias's prefixes; none without it."""
        texts = self.self_debias.prefixes if self.self_debias else ()
        return [tuple(self.tokenizer.backend.encode(text, add_special_tokens=False).ids) for text in texts]

    @property
    def causal(self) -> bool:
        return self.architecture.causal

    @property
    def labels(self) -> list[str]:
        """A classification head's labels, in the order of its outputs."""
        names = self.config.get("id2label") or {}
        return [names.get(str(index), f"LABEL_{index}") for index in range(label_count(self.config))]

    def with_params(self, params: Params) -> "Model":
        return replace(self, params=params, revision=None)


def require_head(model: Model, name: HeadName) -> Head:
    head = model.architecture.head(name)
    if head is None:
        present = [_HEAD_TITLES[h.name] for h in model.architecture.heads if h.name in _HEAD_TITLES]
        raise Lacking(f"{model.name} has no {_HEAD_TITLES[name]} head (it has: {', '.join(present) or 'none'}).")
    return head


def vocabulary_size(model: Model) -> int:
    """The ids below this have both a token and an embedding. Either may have more."""
    return min(int(model.tokenizer.backend.get_vocab_size()), model.architecture.embedding.vocabulary)


def not_finite(model: Model) -> InputError:
    """NaN loses every comparison, so it would pass for a preference."""
    return InputError(f"{model.name} gives NaN or infinite outputs: its activations overflow, or it is damaged.")


def require_kind(model: Model, causal: bool, purpose: str) -> None:
    if model.causal != causal:
        kinds = "an encoder (masked) model", "a causal model"
        raise Lacking(f"{purpose} needs {kinds[causal]}, but {model.name} is {kinds[model.causal]}.")


def read_model(source: Source, make_room: Callable[[Architecture, np.dtype | None], weights.Place]) -> Model:
    """`make_room` may refuse the model, first before its weights are fetched and then knowing their stored type.

    What it returns puts each tensor on its devices as soon as it is read.
    """
    config = read_json_object(source.folder / "config.json")
    family = families.describe(config, source.name)
    tokenizer = load_tokenizer(source, config)
    make_room(family.architecture, None)
    source.fetch_weights()
    paths = weight_files(source.folder)
    tensors = Tensors(paths)
    architecture = weights.select_heads(family, config, list(tensors))
    if not architecture.heads and "ForMaskedLM" in str(config.get("architectures")):
        # So that a saved copy does not promise the absent head either.
        config["architectures"] = [families.class_name(config, "Model")]
    place = make_room(architecture, tensors.dtype)
    try:
        params = weights.import_tensors(family, architecture, tensors, place)
    except InputError as error:
        raise InputError(f"{source.name}: {error}.") from None
    revision = source.commit or files.fingerprint(paths)
    return Model(source.name, revision, params, architecture, tokenizer, config)


def write_model(model: Model, folder: Path) -> None:
    """Writes float32 safetensors, the config and the tokeniser of a model without additions into a new folder."""
    family = families.describe(model.config, model.name)
    tensors = weights.export_tensors(family, model.architecture, model.params, bool(model.architecture.heads))
    config = {key: value for key, value in model.config.items() if key != "torch_dtype"} | {"dtype": "float32"}
    folder.mkdir()
    write_tensors(folder / "model.safetensors", tensors, {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    for name, content in model.tokenizer.files.items():
        (folder / name).write_bytes(content)
