"""Reads and writes a model in Hugging Face format."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fairjax import files
from fairjax.errors import InputError, Unsupported
from fairjax.models import adapters, families, sentences, weights
from fairjax.models.architecture import Architecture
from fairjax.models.families.base import Config, untied
from fairjax.models.hub import ADAPTER_FILE, GENERATION_FILE, MODULES_FILE, Source
from fairjax.models.model import Model
from fairjax.models.tensors import Tensors, weight_files, write_tensors
from fairjax.models.tokenizer import Tokenizer, has_tokenizer, load_tokenizer, read_json_object

# Raises if the model cannot fit. It is called before the weights are downloaded, and again once their dtype is known.
# It returns a function that puts each tensor on its devices as soon as it is read.
MakeRoom = Callable[[Architecture, np.dtype | None], weights.Place]


def generation_settings(source: Source) -> Config:
    return next(map(read_json_object, source.present([GENERATION_FILE])), {})


def of_tensors(name: str, config: Config, tensors: Tensors, tokenizer: Tokenizer, make_room: MakeRoom) -> Model:
    family = families.describe(config, name)
    architecture = weights.select_heads(family, config, list(tensors))
    if not architecture.heads and "ForMaskedLM" in str(config.get("architectures")):
        # Otherwise the config of a saved copy would also declare the missing head.
        config = config | {"architectures": [families.class_name(config, "Model")]}
    if family.other_towers and not any(head.tied for head in architecture.heads):
        config = untied(config)  # Mistral 3 has a head of its own, whatever its config says
    place = make_room(architecture, tensors.dtype)
    try:
        params = weights.import_tensors(family, architecture, tensors, place)
    except InputError as error:
        raise InputError(f"{name}: {error}.") from None
    return Model(
        name, None, params, architecture, tokenizer, config, other_towers=weights.other_towers(family, tensors)
    )


def _base_of(adapter: adapters.Adapter) -> Source:
    """Returns an adapter's base model. As in transformers, that is the adapter's own folder if it holds weights."""
    if adapter.source.present(["config.json"]) and adapter.source.fetch_weights():
        return adapter.source
    name = adapter.base_name
    try:
        return Source(name, needed=["config.json"])
    except InputError as error:
        raise InputError(f"{adapter.source.name} needs its base model. {error}") from None


def _read_adapted(source: Source, make_room: MakeRoom, given_tokenizer: Source | Any) -> Model:
    adapter = adapters.read(source)
    base = _base_of(adapter)
    config = adapters.task_config(adapter, read_json_object(base.folder / "config.json"))
    try:
        family = families.describe(config, base.name)
    except Unsupported as error:
        raise InputError(
            f"{source.name} adapts a model that runs through transformers. {error} {adapters.USE_PEFT}"
        ) from None
    make_room(family.architecture, None)
    base.fetch_weights()
    paths = weight_files(base.folder)
    config, tensors = adapters.merged(adapter, family, config, Tensors(paths))
    if given_tokenizer is None:
        given_tokenizer = source if has_tokenizer(source) else base
    tokenizer = load_tokenizer(given_tokenizer, config, generation_settings(source) or generation_settings(base))
    model = of_tensors(source.name, config, tensors, tokenizer, make_room)
    parts = base.commit or files.fingerprint(paths), files.fingerprint([source.folder / ADAPTER_FILE, adapter.path])
    encoder = sentences.read(source if source.present([MODULES_FILE]) else base, model.architecture.width)
    return replace(
        model, revision=f"sha256:{hashlib.sha256(repr(parts).encode()).hexdigest()}", sentence_encoder=encoder
    )


def read_model(source: Source, make_room: MakeRoom, given_tokenizer: Source | Any = None) -> Model:
    if source.present([ADAPTER_FILE]):
        return _read_adapted(source, make_room, given_tokenizer)
    config = read_json_object(source.folder / "config.json")
    family = families.describe(config, source.name)
    tokenizer = load_tokenizer(
        source if given_tokenizer is None else given_tokenizer, config, generation_settings(source)
    )
    make_room(family.architecture, None)
    source.fetch_weights()
    paths = weight_files(source.folder)
    model = of_tensors(source.name, config, Tensors(paths), tokenizer, make_room)
    encoder = sentences.read(source, model.architecture.width)
    return replace(model, revision=source.commit or files.fingerprint(paths), sentence_encoder=encoder)


def to_tensors(model: Model) -> tuple[Config, dict[str, np.ndarray]]:
    """Returns the Hugging Face config and float32 tensors of a model that has no additions."""
    family = families.describe(model.config, model.name)
    tensors = weights.export_tensors(family, model.architecture, model.params, bool(model.architecture.heads))
    tensors |= {name: tensor.astype(np.float32) for name, tensor in model.other_towers.items()}
    if model.config.get("tie_word_embeddings") is False and model.architecture.decoder:
        # This key also unties BART's encoder and decoder embeddings, which transformers would then initialise randomly.
        prefix = weights.prefix_in(family, tensors)
        table = tensors[f"{prefix}{family.names['embedding/tokens']}.weight"]
        tensors |= {f"{prefix}{module}.weight": table for module in family.embedding_copies}
    return {key: value for key, value in model.config.items() if key != "torch_dtype"} | {"dtype": "float32"}, tensors


def write_model(model: Model, folder: Path, weights_name: str) -> None:
    """Writes the weights, the config, the tokeniser and any sentence encoder's files into a new folder."""
    config, tensors = to_tensors(model)
    folder.mkdir()
    write_tensors(folder / weights_name, tensors, {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    for name, content in (
        model.tokenizer.files | (model.sentence_encoder.files if model.sentence_encoder else {})
    ).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
