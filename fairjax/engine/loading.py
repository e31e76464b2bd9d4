"""Loads a model onto the devices, and saves it from them."""

import functools
import hashlib
import json
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairjax import files
from fairjax.engine import mesh
from fairjax.engine.placement import Dtype, Placement
from fairjax.errors import InputError, Unsupported
from fairjax.models import adapters, additions, deltas, pytorch
from fairjax.models.checkpoint import read_model, write_model
from fairjax.models.hub import ADAPTER_FILE, Source
from fairjax.models.model import Model, require_no_interventions, require_weights
from fairjax.models.tensors import OWN_WEIGHTS, weight_files

# A workdir holds the first folder if transformers can reproduce the model's outputs, and otherwise the second.
EXPORTED_FOLDER, OWN_FOLDER = "model", "fairjax_model"
# This delta file restores what the Hugging Face files beside it cannot represent. A key in config.json declares it, so
# a missing file is an error, and other models need no Hub request to look for it.
_UNFOLDING, _UNFOLDING_KEY = "fairjax.safetensors", "fairjax_delta"


def saved_in(workdir: Path) -> Path | None:
    """Returns the folder of the model that a finished run trained, or None."""
    folders = (workdir / name for name in (EXPORTED_FOLDER, OWN_FOLDER))
    return next(filter(Path.is_dir, folders), None) if (workdir / "result.json").is_file() else None


def _load_delta(path: Path, placement: Placement, chain: tuple[Path, ...]) -> Model:
    if path.resolve() in chain:
        raise InputError(f"{path} is its own base model.")
    header = deltas.read_header(path)
    on_hub = not header.revision.startswith("sha256:")
    name = f"{header.base.partition('@')[0]}@{header.revision}" if on_hub else header.base
    try:
        base = _load(name, placement, (*chain, path.resolve()))
    except InputError as error:
        raise InputError(f"{path} needs its base model. {error}") from None
    model = deltas.apply(path, base, placement.placer(base.architecture))
    return replace(model, name=str(path), revision=files.fingerprint([path]))


def _load(name: str, placement: Placement, chain: tuple[Path, ...] = (), tokenizer: Source | Any = None) -> Model:
    path = Path(name).expanduser()
    if path.is_file() and path.suffix == ".safetensors":
        return _load_delta(path, placement, chain)
    name = str(saved_in(path) or name)
    source = Source(name)
    try:
        model = read_model(source, functools.partial(placement.make_room, name), tokenizer)
    except Unsupported as reason:
        return pytorch.read(source, reason, tokenizer)
    if not model.config.pop(_UNFOLDING_KEY, None):
        return model
    advice = f"To use the Hugging Face weights alone, remove {_UNFOLDING_KEY!r} from config.json."
    if not source.fetch([_UNFOLDING]):
        raise InputError(f"{name} lacks the {_UNFOLDING} that it was saved with. {advice}")
    unfolding, weights = source.folder / _UNFOLDING, weight_files(source.folder)
    try:
        plain = replace(model, revision=files.fingerprint(weights)) if source.commit else model
        whole = deltas.apply(unfolding, plain, placement.placer(plain.architecture))
        return replace(whole, revision=files.fingerprint([unfolding]))
    except InputError as error:
        raise InputError(f"{error} {advice}") from None


def load(
    name: str | os.PathLike[str] | Any,
    *,
    sharded: bool = False,
    dtype: Dtype = "float32",
    tensor_parallel: int | None = None,
    inference_tokens: int | None = None,
    tokenizer: str | os.PathLike[str] | Any = None,
) -> Model:
    """Loads a model onto the devices.

    Args:
        name: a hub id (`name` or `name@revision`), a model folder, a LoRA adapter's folder, a training run's workdir
            or a delta file. Or a model in memory, of transformers, peft or sentence-transformers.
        sharded: shard each matrix over all the devices instead of replicating it.
        dtype: "checkpoint" keeps the weights in the checkpoint's dtype, which for most decoders is half the
            size of "float32". Scores in float32 are the same either way.
        tensor_parallel: how many devices hold one replica of the model. By default 1, or up to 8 with `sharded`.
        inference_tokens: the most tokens in one pass of scoring or generation, for each replica of the model. By
            default it follows from the device's memory.
        tokenizer: one of transformers' tokenisers, or a hub id or folder that has one. By default the model's own.

    Returns:
        A `Model`, which every scoring function and benchmark takes.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> gpt2.causal
        True
    """
    for key, count in (("tensor_parallel", tensor_parallel), ("inference_tokens", inference_tokens)):
        if count is not None and (not isinstance(count, int) or count < 1):
            raise InputError(f"`{key}` should be a positive whole number, not {count!r}.")
    placement = Placement(dtype, sharded, tensor_parallel)
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = Source(os.fspath(tokenizer), needed=())
    if pytorch.is_module(name):
        model = pytorch.convert(name, tokenizer, functools.partial(placement.make_room, type(name).__name__))
    elif isinstance(name, str | os.PathLike):
        model = _load(os.fspath(name), placement, tokenizer=tokenizer)
    else:
        raise InputError(f"Expected a model's name or folder, or one of transformers' models, not {name!r:.60}.")
    return replace(model, inference_tokens=inference_tokens)


def load_pinned(pinned: str, purpose: str) -> Model:
    """Loads `name@revision`, which a shipped head was fitted on. If that fails, the error says how to fetch it."""
    try:
        return load(pinned)
    except InputError as error:
        name, _, revision = pinned.partition("@")
        raise InputError(
            f"{purpose}, which is downloaded once. {error} For a machine without a network, "
            f"run `hf download {name} --revision {revision}` on another and copy the Hugging Face cache."
        ) from None


def _setup_hash(model: Model) -> str:
    """Hashes everything but the weights that affects a model's outputs: its config, tokeniser and chat template."""
    stored = model.tokenizer.files, model.sentence_encoder.files if model.sentence_encoder else {}
    digests = [{name: hashlib.sha256(content).hexdigest() for name, content in one.items()} for one in stored]
    config = {key: value for key, value in model.config.items() if key not in ("transformers_version", "_name_or_path")}
    described = json.dumps([config, digests, repr(model.self_debias)], sort_keys=True, default=str)
    return f"sha256:{hashlib.sha256(described.encode()).hexdigest()}"


def provenance(model: Model) -> dict[str, str | None]:
    """Describes a model for a run's record. Weights without a revision are identified by a hash of their content."""
    rest = {"runs_on": "fairjax" if model.pytorch is None else "transformers", "setup": _setup_hash(model)}
    if model.revision:
        return {"name": model.name, "revision": model.revision, **rest}
    if model.pytorch is not None:
        return {"name": f"{model.name}, in memory", "revision": f"sha256:{pytorch.content_hash(model.pytorch)}", **rest}
    digest = hashlib.sha256(repr(model.self_debias).encode())
    if attached := model.architecture.interventions:
        digest.update(repr(attached).encode())
        rest["interventions"] = ", ".join(dict(attached))
    for _, leaf in sorted(additions.flatten(model.params).items()):
        digest.update(mesh.to_host(leaf).tobytes())
    return {"name": f"{model.name}, changed in memory", "revision": f"sha256:{digest.hexdigest()}", **rest}


def _on_host(model: Model) -> Model:
    """Gathers the weights, in order to store or convert them."""
    require_no_interventions(model, "Saving or converting the model")
    return replace(model, params=mesh.to_host(model.params))


def fold(model: Model, needs_states: bool = False) -> additions.Folded:
    return additions.fold(_on_host(model), needs_states)


def write(folded: additions.Folded, folder: Path) -> None:
    """Writes the model's folder atomically. transformers can load it only if it would give the same outputs."""
    if not mesh.is_leader():
        return
    config = {key: value for key, value in folded.plain.config.items() if key != _UNFOLDING_KEY}
    plain = replace(folded.plain, config=config if folded.is_plain else config | {_UNFOLDING_KEY: True})
    with files.atomic(folder) as partial:
        write_model(plain, partial, OWN_WEIGHTS if folded.obstacle else "model.safetensors")
        if not folded.is_plain:
            saved = replace(plain, name=".", revision=files.fingerprint(weight_files(partial)))
            deltas.write(partial / _UNFOLDING, folded.whole, saved)


def difference(folded: additions.Folded) -> str | None:
    """Describes how the saved model behaves differently under transformers, or returns None if it does not."""
    if folded.obstacle:
        return f"transformers cannot give this model's outputs: {folded.obstacle}."
    if folded.is_plain:
        return None
    return (
        "Under transformers the model's predictions are the same. Its output layer is folded into the heads there, "
        "so hidden states and new heads do not get it."
    )


def export(model: Model, folder: Path) -> str | None:
    """Writes the model's folder, and returns a notice for the user if one is needed."""
    folded = fold(model)
    write(folded, folder)
    advice = f" Only fairjax opens {folder}: load it with fairjax.load." if folded.obstacle else ""
    return None if folded.is_plain else f"{difference(folded)}{advice}"


def _lasting_name(base: Model) -> str:
    """Returns a name for `base` that loads from any working directory: for a local model, its absolute path."""
    local = Path(base.name).expanduser()
    return str(local.absolute()) if local.exists() else base.name


def export_adapter(model: Model, base: Model, folder: Path) -> None:
    """Writes a PEFT adapter if the model is LoRA on a plain Hugging Face model, and otherwise does nothing."""
    changed, name = adapters.changed_paths(model, base), _lasting_name(base)
    name = str(saved_in(Path(name)) or name)
    has_additions = any(additions.is_addition(path) for path in additions.flatten(base.params))
    is_plain = base.revision and not (has_additions or base.self_debias or Path(name).is_file())
    is_plain = is_plain and not Source(name).present([ADAPTER_FILE])
    if is_plain and adapters.can_write(model, changed):
        model = _on_host(model)
        if mesh.is_leader():
            with files.atomic(folder) as partial:
                adapters.write(partial, model, changed, name)


def export_delta(model: Model, base: Model, path: Path) -> None:
    model = _on_host(model)
    base = replace(_on_host(base), name=_lasting_name(base))
    if mesh.is_leader():
        with files.atomic(path) as partial:
            deltas.write(partial, model, base)


def save(model: Model, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Saves a model in Hugging Face format, atomically.

    `load` always restores the whole model. If transformers [could not give its outputs](debiasing.md#saved-models),
    the folder is written so that only fairjax opens it, and a warning says why.

    Args:
        model: from `load`, or a training job's `result.model`.
        folder: a new or empty folder.
        overwrite: replace a folder that holds a model.

    Example:
        >>> fairjax.save(fairjax.load("runs/base"), "copy")
        >>> fairjax.load("copy").causal
        False
    """
    require_weights(model, "Saving")
    path = Path(folder).expanduser()
    occupied = path.exists() and (not path.is_dir() or any(path.iterdir()))
    if mesh.from_leader(occupied):
        if not (path / "config.json").is_file():
            raise InputError(f"{path} exists and is not a model folder. Choose a new or empty folder.")
        if not overwrite:
            raise InputError(f"{path} already holds a model. Pass overwrite=True to replace it.")
    if notice := export(model, path):
        warnings.warn(notice, stacklevel=2)


def to_pytorch(model: Model) -> Any:
    """Converts a model to a transformers model in memory. It refuses one whose outputs transformers cannot give.

    Args:
        model: from `load`, or a training job's `result.model`.

    Returns:
        A `PreTrainedModel` on the CPU, in float32 and in evaluation mode. One that already runs through
        transformers is returned as it is.

    Example:
        >>> type(fairjax.to_pytorch(fairjax.load("distilbert/distilgpt2"))).__name__
        'GPT2LMHeadModel'
    """
    if model.pytorch is not None:
        return model.pytorch
    folded = fold(model)
    if folded.obstacle:
        raise InputError(f"{model.name}: {difference(folded)} Keep it in fairjax, and store it with fairjax.save.")
    if notice := difference(folded):
        warnings.warn(notice, stacklevel=2)
    return pytorch.to_module(folded.plain)
