"""Implements the modules of a sentence-transformers folder: prompts, pooling, dense layers and normalisation."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.errors import InputError
from fairjax.models.hub import MODULES_FILE, Source
from fairjax.models.settings import unfollowed
from fairjax.models.tensors import Tensors
from fairjax.models.tokenizer import read_json_object

Vector = Float[Any, " width"]  # of NumPy, or of JAX in a pure scorer
_SETTINGS = "config_sentence_transformers.json"
# The first of these files that exists is used. The others are its names in early releases.
_TRANSFORMER_SETTINGS = [
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
]
# Older files have a flag for each pooling mode, and concatenate the pooled vectors in this order.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
# Each takes the vector, its array library, and that library's special functions.
_ACTIVATIONS = {
    "Identity": lambda x, *_: x,
    "Tanh": lambda x, library, _: library.tanh(x),
    "ReLU": lambda x, library, _: library.maximum(x, 0),
    "GELU": lambda x, _, functions: x * functions.ndtr(x),
    "Sigmoid": lambda x, _, functions: functions.expit(x),
}


def _reading(task: str, output: str, name: str) -> dict[str, Any]:
    """Returns the settings of a Transformer module that takes plain text, without a chat template."""
    text = {"method": "forward", "method_output_name": output}
    return {"transformer_task": task, "modality_config": {"text": text}, "module_output_name": name}


_ON_POOLED = dict.fromkeys(("module_input_name", "module_output_name"), "sentence_embedding")
_NOTES = "__version__", "requirements"
_WIDTHS = "embedding_dimension", "word_embedding_dimension"
# For each kind of file: the fields that we implement or that affect no output, and the fields that must keep their
# default.
FOLLOWED_FIELDS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "SentenceTransformer": (
        (*_NOTES, "prompts", "default_prompt_name", "similarity_fn_name", "truncate_dim"),
        {"model_type": "SentenceTransformer"},
    ),
    "Transformer": (
        ("max_seq_length", "do_lower_case", "unpad_inputs"),
        _reading("feature-extraction", "last_hidden_state", "token_embeddings"),
    ),
    "Pooling": ((*_WIDTHS, "pooling_mode", "include_prompt", *(f"pooling_mode_{flag}" for flag in _POOLING_FLAGS)), {}),
    "Dense": (("in_features", "out_features", "bias", "activation_function"), _ON_POOLED),
    "Normalize": ((), _ON_POOLED),
    "Dropout": (("dropout",), {}),
    # A ranker's scores are its logits, before any activation.
    "CrossEncoder": ((*_NOTES, "prompts", "activation_fn", "keep_in_fp32_modules"), {"model_type": "CrossEncoder"}),
    "CrossEncoder's Transformer": (
        ("max_seq_length", "unpad_inputs"),
        _reading("sequence-classification", "logits", "scores"),
    ),
}


class Dense(NamedTuple):
    weight: Float[np.ndarray, "outputs inputs"]
    bias: Float[np.ndarray, " outputs"]
    activation: str

    def __call__(self, vector: Vector) -> Vector:
        if isinstance(vector, jax.Array):
            projected = jnp.matmul(self.weight, vector, precision="highest") + self.bias
            return _ACTIVATIONS[self.activation](projected, jnp, jax.scipy.special)
        return _ACTIVATIONS[self.activation](self.weight @ vector + self.bias, np, special)


def normalised(vector: Vector) -> Vector:
    library = jnp if isinstance(vector, jax.Array) else np
    return vector / library.maximum(library.linalg.norm(vector), 1e-12)


@dataclass(frozen=True)
class SentenceEncoder:
    files: dict[str, bytes]  # written beside a saved model
    fault: str | None = None  # why its modules cannot be run; the transformer itself still works
    poolings: tuple[str, ...] = ("mean",)
    pools_prompt: bool = True
    steps: tuple[Any, ...] = ()  # each maps a vector to a vector
    prompts: Mapping[str, str] = field(default_factory=dict)
    default_prompt: str | None = None
    max_length: int | None = None
    lowercase: bool = False
    similarity: str = "cosine"
    kept_dimensions: int | None = None

    def pool(self, states: Float[np.ndarray, "tokens width"], skipped: int) -> Vector:
        """Pools the hidden states, leaving out the first `skipped` tokens."""
        kept, places = states[skipped:], np.arange(skipped + 1, len(states) + 1, dtype=np.float32)
        by_name = {
            "cls": kept[0],
            "max": kept.max(axis=0),
            "mean": kept.mean(axis=0),
            "mean_sqrt_len_tokens": kept.sum(axis=0) / len(kept) ** 0.5,
            "weightedmean": places @ kept / places.sum(),
            "lasttoken": kept[-1],
        }
        return np.concatenate([by_name[name] for name in self.poolings])

    def finish(self, pooled: Vector) -> Vector:
        for step in self.steps:
            pooled = step(pooled)
        return pooled[: self.kept_dimensions]


def _poolings(settings: Mapping[str, Any]) -> tuple[str, ...]:
    flagged = [name for flag, name in _POOLING_FLAGS.items() if settings.get(f"pooling_mode_{flag}")]
    named = settings.get("pooling_mode") or flagged or "mean"
    poolings = (named,) if isinstance(named, str) else tuple(named)
    if unknown := set(poolings) - set(_POOLING_FLAGS.values()):
        raise InputError(f"its pooling {unknown.pop()!r} is not supported")
    return poolings


def _settings(source: Source, kind: str, *names: str) -> dict[str, Any]:
    """Reads the first of these files that exists, and refuses any field that fairjax does not implement."""
    for path in source.present(names):
        settings = read_json_object(path)
        if field := unfollowed(settings, *FOLLOWED_FIELDS[kind]):
            raise InputError(f"{path.relative_to(source.folder)} sets {field}, which is not supported")
        return settings
    return {}


def _dense(source: Source, folder: str, settings: Mapping[str, Any], width: int) -> Dense:
    named = settings.get("activation_function", "torch.nn.Tanh")
    activation = named.rpartition(".")[2]
    if activation not in _ACTIVATIONS or not named.startswith("torch."):
        raise InputError(f"{folder} sets activation_function={named!r}, which is not supported")
    tensors = Tensors(source.present([f"{folder}/model.safetensors", f"{folder}/pytorch_model.bin"])[:1])
    weight = tensors["linear.weight"].astype(np.float32)
    if weight.shape[1] != width:
        raise InputError(f"{folder} takes {weight.shape[1]} numbers, but is given {width}")
    return Dense(weight, tensors.get("linear.bias", np.zeros(len(weight))).astype(np.float32), activation)


def _followed(source: Source, modules: list[tuple[str, str]], width: int, files: dict[str, bytes]) -> SentenceEncoder:
    settings: dict[str, Any] = {}
    for path in source.present(["tokenizer_config.json"]):
        settings["model_max_length"] = read_json_object(path).get("model_max_length")
    settings |= _settings(source, "Transformer", *_TRANSFORMER_SETTINGS)
    settings |= _settings(source, "SentenceTransformer", _SETTINGS)
    kinds = [kind for kind, _ in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize", "Dropout"}:
        raise InputError(f"its modules ({', '.join(kinds)}) are not a transformer, a pooling, Dense and Normalize")
    pooling, *others = (_settings(source, kind, f"{folder}/config.json") for kind, folder in modules[1:])
    if not pooling:
        raise InputError(f"{modules[1][1]}/config.json is missing or empty")
    width *= len(_poolings(pooling))
    steps: list[Any] = []
    for (kind, folder), own in zip(modules[2:], others, strict=True):
        if kind == "Dense":
            steps.append(_dense(source, folder, own, width))
            width = len(steps[-1].weight)
        elif kind == "Normalize":
            steps.append(normalised)
    return SentenceEncoder(
        files,
        poolings=_poolings(pooling),
        pools_prompt=pooling.get("include_prompt", True),
        steps=tuple(steps),
        prompts=settings.get("prompts") or {},
        default_prompt=settings.get("default_prompt_name"),
        max_length=settings.get("max_seq_length") or settings.get("model_max_length"),
        lowercase=settings.get("do_lower_case", False),
        similarity=settings.get("similarity_fn_name") or "cosine",
        kept_dimensions=settings.get("truncate_dim"),
    )


def _modules(source: Source) -> list[tuple[str, str]]:
    """Returns each module's class and folder. A custom class keeps its full name, so it matches no supported one."""
    modules = []
    for entry in json.loads((source.folder / MODULES_FILE).read_bytes()):
        kind, folder = entry["type"], PurePosixPath(entry["path"])
        if folder.is_absolute() or ".." in folder.parts:
            raise InputError(f"the module {folder} lies outside its folder")
        modules.append((kind.rpartition(".")[2] if kind.startswith("sentence_transformers.") else kind, str(folder)))
    return modules


def _is_cross_encoder(source: Source) -> bool:
    """Returns whether the folder is a cross-encoder that scores a pair by its logit, and so needs no modules."""
    kind = next(map(read_json_object, source.present([_SETTINGS])), {}).get("model_type")
    if kind != "CrossEncoder":
        return False
    try:
        _settings(source, "CrossEncoder", _SETTINGS)
        _settings(source, "CrossEncoder's Transformer", *_TRANSFORMER_SETTINGS)
    except InputError as error:
        raise InputError(f"{source.name}: {str(error).rstrip('.')}. Pass a function that calls the model.") from None
    return True


def read(source: Source, width: int) -> SentenceEncoder | None:
    if not source.present([MODULES_FILE]):
        return None
    try:
        modules = _modules(source)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return SentenceEncoder({}, fault=f"{MODULES_FILE} cannot be read ({error})")
    names = [MODULES_FILE, _SETTINGS, *_TRANSFORMER_SETTINGS, *(f"{folder}/config.json" for _, folder in modules[1:])]
    source.fetch(names)
    if len(modules) == 1 and _is_cross_encoder(source):
        return None
    for folder in (folder for kind, folder in modules if kind == "Dense"):
        names.append(f"{folder}/model.safetensors")
        if not source.fetch(names[-1:]):
            names.append(f"{folder}/pytorch_model.bin")
            source.fetch(names[-1:])
    files = {str(path.relative_to(source.folder)): path.read_bytes() for path in source.present(names)}
    try:
        return _followed(source, modules, width, files)
    except (InputError, FileNotFoundError) as error:
        return SentenceEncoder(files, fault=str(error).rstrip("."))
    except (LookupError, TypeError, AttributeError) as error:
        return SentenceEncoder(files, fault=f"a module's files are incomplete ({error!r})")
