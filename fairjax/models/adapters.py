"""Reads and writes PEFT LoRA adapters.

Reading merges an adapter into its base's tensors, so it works for any family.
"""

import dataclasses
import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.errors import InputError
from fairjax.models import additions, families, weights
from fairjax.models.architecture import HeadName
from fairjax.models.families.base import PROMISED_HEADS, Config, Family, is_class, label_count, untied, with_text_fields
from fairjax.models.hub import ADAPTER_FILE, Source
from fairjax.models.model import Model
from fairjax.models.settings import unfollowed
from fairjax.models.tensors import Stored, Tensors, write_tensors
from fairjax.models.tokenizer import read_json_object

Matrix = Float[np.ndarray, "outputs inputs"]
_WEIGHTS, _WRAPPER = "adapter_model.safetensors", "base_model.model."
_TASK_CLASSES = {
    "SEQ_CLS": "ForSequenceClassification",
    "TOKEN_CLS": "ForTokenClassification",
    "QUESTION_ANS": "ForQuestionAnswering",
}
_PART = re.compile(r"(.+)\.(lora_A\.weight|lora_B\.weight|lora_embedding_[AB]|lora_magnitude_vector)(?:\.weight)?")
_TOKEN_ROWS = ".token_adapter.trainable_tokens_delta"  # despite the name, these rows replace the table's own
# When peft saves embedding layers, it writes all that their wrappers hold, including the untrained original.
_INSIDE_WRAPPER = re.compile(r"\.(?:(?:token_adapter\.)?base_layer|modules_to_save(?:\.default)?)\.")
_ORIGINAL = ".original_module."
# These fields are implemented, or are implied by the adapter's tensors, or matter only in training. Any other field may
# change how the adapter is applied.
FOLLOWED_FIELDS = frozenset({
    "peft_type", "peft_version", "task_type", "auto_mapping", "base_model_name_or_path", "revision", "inference_mode",
    "r", "rank_pattern", "lora_alpha", "alpha_pattern", "use_rslora", "use_dora", "fan_in_fan_out", "bias",
    "target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "modules_to_save",
    "lora_dropout", "init_lora_weights", "eva_config", "corda_config", "astra_config", "lora_ga_config", "loftq_config",
    "megatron_core", "qalora_group_size", "runtime_config", "trainable_token_indices", "ensure_weight_tying",
})  # fmt: skip
# Other initialisations, such as PiSSA, also modify the base model's weights.
_PLAIN_STARTS = "true", "false", "gaussian", "eva", "orthogonal", "mica", "nora"
USE_PEFT = "Load it with peft, and pass the object to fairjax.load."


class Adapter(NamedTuple):
    source: Source
    settings: Config
    path: Path
    tensors: Tensors

    @property
    def base_name(self) -> str:
        name, revision = self.settings.get("base_model_name_or_path"), self.settings.get("revision")
        if not isinstance(name, str) or not name:
            raise InputError(f"{self.source.name}: {ADAPTER_FILE} has no base_model_name_or_path.")
        return f"{name}@{revision}" if revision and not Path(name).is_dir() else name


def read(source: Source) -> Adapter:
    settings = read_json_object(source.folder / ADAPTER_FILE)
    if settings.get("peft_type") != "LORA":
        raise InputError(f"{source.name} is a {settings.get('peft_type')} adapter, and only LoRA is read. {USE_PEFT}")
    start = settings.get("init_lora_weights", True)
    changes_base = None if str(start).lower() in _PLAIN_STARTS else f"init_lora_weights={start!r}"
    if field := changes_base or unfollowed(settings, FOLLOWED_FIELDS):
        raise InputError(f"{source.name}: {ADAPTER_FILE}: {field} is not supported. {USE_PEFT}")
    paths = source.fetch([_WEIGHTS]) or source.fetch(["adapter_model.bin"])
    if not paths:
        raise InputError(f"{source.name} has no {_WEIGHTS}.")
    return Adapter(source, settings, paths[0], Tensors(paths))


def task_config(adapter: Adapter, config: Config) -> Config:
    """Returns the base's config with the adapter's task class, and with the labels from any config.json beside it."""
    for path in adapter.source.present(["config.json"]):
        own = read_json_object(path)
        config = config | {
            key: own[key] for key in ("id2label", "label2id", "problem_type", "pad_token_id") if key in own
        }
    ending = _TASK_CLASSES.get(str(adapter.settings.get("task_type")))
    trained_in = (adapter.settings.get("auto_mapping") or {}).get("base_model_class", "")
    if ending and config.get("model_type") in families.FAMILIES:
        trained_in = families.class_name(config, ending)
    return config | {"architectures": [trained_in]} if trained_in.endswith(tuple(PROMISED_HEADS)) else config


def _scale(settings: Config, module: str, rank: int) -> float:
    patterns = (settings.get("alpha_pattern") or {}).items()
    matching = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", module))
    alpha = next(matching, settings.get("lora_alpha", 8))
    return float(alpha / (rank**0.5 if settings.get("use_rslora") else rank))


def _summed(adapter: Adapter, module: str, parts: dict[str, str], base: Stored, transposed: bool, name: str) -> Matrix:
    """Merges one module's LoRA update into its weight, in float32 because 16 bits would round most of it away."""
    given = {part: adapter.tensors[key].astype(np.float32) for part, key in parts.items()}
    is_table = "lora_embedding_A" in given
    weight = base.read(name).astype(np.float32)
    weight = weight.T if transposed or is_table else weight
    try:
        down, up = (given[f"lora_embedding_{side}" if is_table else f"lora_{side}.weight"] for side in "AB")
        weight = weight + _scale(adapter.settings, module, len(down)) * (up @ down).reshape(weight.shape)
        if (lengths := given.get("lora_magnitude_vector")) is not None:  # DoRA
            weight *= (lengths / np.linalg.norm(weight, axis=1))[:, None]
    except (KeyError, ValueError):
        raise InputError(f"the adapter's {module} does not fit its base") from None
    return weight.T if transposed or is_table else weight


def _renamed(tensors: Tensors, family: Family) -> dict[str, Stored]:
    """Strips wrapper and body prefixes from tensor names, since an adapter and its base may use different ones."""

    def plain(name: str) -> str:
        name = _INSIDE_WRAPPER.sub(".", weights.modern_name(name).removeprefix(_WRAPPER))
        return family.stored_name(name).removeprefix(f"{family.prefix}.")

    def under_any_name(name: str, _: str) -> np.ndarray:
        return tensors[name]

    return {
        plain(name): one._replace(read=functools.partial(under_any_name, name)) for name, one in tensors.stored.items()
    }


def _without_other_heads(family: Family, config: Config, stored: dict[str, Stored]) -> dict[str, Stored]:
    wanted = {head for ending, head in PROMISED_HEADS.items() if is_class(config, ending)}
    if wanted <= {"lm"}:
        return stored

    def modules(are_wanted: bool) -> Iterator[str]:
        for layout in (layout for layout in family.heads if (layout.head.name in wanted) == are_wanted):
            yield from filter(None, [*layout.names.values(), layout.shared_bias, layout.row_bias])

    kept, others = tuple(modules(True)), tuple(modules(False))
    return {name: one for name, one in stored.items() if name.startswith(kept) or not name.startswith(others)}


def _with_sizes(family: Family, config: Config, whole: dict[str, Stored]) -> Config:
    """Updates the config's label count and vocabulary size from any head or embedding table that the adapter saved."""
    tokens = f"{family.names['embedding/tokens']}.weight"
    if tokens in whole:
        config = with_text_fields(config, vocab_size=len(whole[tokens].read(tokens)))
    for layout in family.heads:
        output = f"{layout.names[layout.head.name]}.weight"
        if layout.head.name in ("sequence", "token") and output in whole:
            count = len(whole[output].read(output))
            if count != label_count(config):
                names = {str(number): f"LABEL_{number}" for number in range(count)}
                config = config | {"id2label": names, "label2id": {name: int(key) for key, name in names.items()}}
    return config


def _token_indices(adapter: Adapter, module: str) -> list[int]:
    """Returns the indices of a module's trained token rows. A tied head that is not listed uses the embeddings'."""
    given = adapter.settings.get("trainable_token_indices") or []
    if not isinstance(given, dict):
        return given
    return next((indices for name, indices in given.items() if module.endswith(name)), next(iter(given.values())))  # type: ignore[no-any-return]


def _with_rows(adapter: Adapter, key: str, base: Stored, name: str) -> Matrix:
    """Returns the table with its trainable tokens' rows replaced by those that the adapter stores under `key`."""
    module = key.removeprefix(_WRAPPER).removesuffix(_TOKEN_ROWS)
    table, indices = base.read(name).astype(np.float32), _token_indices(adapter, module)
    try:
        table[indices] = adapter.tensors[key]
    except (IndexError, TypeError, ValueError):
        raise InputError(
            f"`trainable_token_indices` does not fit the base's {module}. "
            "If tokens were added, save the adapter with `save_embedding_layers=True`"
        ) from None
    return table


def _resized_bias(base: Stored, count: int, name: str) -> np.ndarray:
    """Pads BART's logit bias with zeros for new tokens. It is outside the head, so peft does not save it."""
    bias = base.read(name).reshape(-1)[:count]
    return np.pad(bias, (0, count - len(bias)))


def merged(adapter: Adapter, family: Family, config: Config, base: Tensors) -> tuple[Config, Tensors]:
    """Returns the config and tensors of the base model with the adapter merged in."""

    def target(module: str) -> str:
        return family.stored_name(f"{module.removeprefix(_WRAPPER)}.weight").removeprefix(f"{family.prefix}.")

    stored = _without_other_heads(family, config, _renamed(base, family))
    whole = {
        name: one
        for name, one in _renamed(adapter.tensors, family).items()
        if not (_PART.fullmatch(name) or name.endswith(_TOKEN_ROWS) or _ORIGINAL in name)
    }
    rows = {target(key.removesuffix(_TOKEN_ROWS)): key for key in adapter.tensors if key.endswith(_TOKEN_ROWS)}
    updates: dict[str, dict[str, str]] = {}
    for match in filter(None, map(_PART.fullmatch, adapter.tensors)):
        updates.setdefault(match[1].removeprefix(_WRAPPER), {})[match[2]] = match[0]
    targets = {module: target(module) for module in updates}

    tokens = f"{family.names['embedding/tokens']}.weight"
    is_resized = tokens in whole and tokens in stored and whole[tokens].size != stored[tokens].size
    for layout in (layout for layout in family.heads if layout.head.tied):
        output = f"{layout.names['lm']}.weight"
        if family.other_towers and output in stored:  # a stored head is not tied, whatever the config says
            continue
        has_head = not is_class(config, *_TASK_CLASSES.values())
        if has_head and ({tokens, output} & {*whole, *targets.values()} or output in rows):
            # By default, peft adapts the head and the embeddings separately. Only trainable tokens are shared.
            follows = tokens in whole and (is_resized or adapter.settings.get("ensure_weight_tying"))
            stored[output] = whole[tokens] if follows else stored.get(output) or stored[tokens]
            rows = ({output: rows[tokens]} if tokens in rows else {}) | rows
            config = untied(config)
        elif tokens in rows:
            stored.pop(output, None)
    if is_resized or tokens in rows:  # the base's other copies of the table are out of date
        stored = {
            name: one for name, one in stored.items() if name.removesuffix(".weight") not in family.embedding_copies
        }
    stored |= whole
    for name, key in rows.items():
        if name not in stored:
            raise InputError(
                f"{adapter.source.name} trains tokens of {name}, which its base {adapter.base_name} lacks."
            )
        stored[name] = Stored(functools.partial(_with_rows, adapter, key, stored[name]), stored[name].size, None)
    layers = family.names["layer_{n}/query"].partition("{n}")[0]
    for module, name in targets.items():
        if name not in stored:
            raise InputError(f"{adapter.source.name} adapts {module}, which its base {adapter.base_name} lacks.")
        transposed = family.transposed and name.startswith(layers)
        read_sum = functools.partial(_summed, adapter, module, updates[module], stored[name], transposed)
        stored[name] = Stored(read_sum, stored[name].size, None)
    config = _with_sizes(family, config, whole)
    for bias in (layout.row_bias for layout in family.heads if is_resized):
        if bias and bias in stored:
            count = config["vocab_size"]
            stored[bias] = Stored(functools.partial(_resized_bias, stored[bias], count), count, None)
    return config, Tensors([], stored)


def _factors(family: Family, leaves: additions.Flat, paths: list[str]) -> tuple[Matrix, Matrix]:
    """Returns the LoRA factors of one checkpoint tensor. If it fuses several projections, they are block-diagonal."""
    modules = [path.removesuffix("/weight") for path in paths]
    adapted = [module for module in modules if f"{module}/lora_up" in leaves]

    def columns(module: str, owner: str) -> Matrix:
        up = leaves[f"{owner}/lora_up"]
        return up if module == owner else np.zeros((len(leaves[f"{module}/weight"]), up.shape[1]), np.float32)  # type: ignore[no-any-return]

    ups = [np.concatenate([columns(module, owner) for owner in adapted], axis=1) for module in modules]
    return np.concatenate([leaves[f"{module}/lora_down"] for module in adapted]), weights.stacked(family, ups)


def _task(model: Model) -> tuple[str | None, HeadName | None]:
    for task, ending in _TASK_CLASSES.items():
        if model.architecture.head(head := PROMISED_HEADS[ending]):  # type: ignore[arg-type]
            return task, head  # type: ignore[return-value]
    return {"decoder": "CAUSAL_LM", "encoder-decoder": "SEQ_2_SEQ_LM"}.get(model.architecture.kind), None


def changed_paths(model: Model, base: Model) -> set[str]:
    """Returns the paths of the parameters that training changed. Frozen ones are recognised by identity."""
    known = additions.flatten(base.params)
    return {path for path, leaf in additions.flatten(model.params).items() if leaf is not known.get(path)}


def can_write(model: Model, changed: set[str]) -> bool:
    """Returns whether the changes fit a PEFT adapter: LoRA, plus whole modules without LoRA, and no added layers.

    LoRA on experts does not fit, since peft has one pair of factors for the fused `gate` and `up`.
    """
    adapted = {path.rpartition("/")[0] for path in changed if "/lora_" in path}
    whole = {path.rpartition("/")[0] for path in changed if "/lora_" not in path}
    unfit = {"output_layer", "embedding/input_layer", "embedding/tokens", "lm"}
    leaves = additions.flatten(model.params)
    on_experts = any(leaves[f"{module}/weight"].ndim == 3 for module in adapted)
    return bool(adapted) and not on_experts and not whole & (adapted | unfit) and not model.self_debias


def write(folder: Path, model: Model, changed: set[str], base_name: str) -> None:
    """Writes the adapter into a new folder. The model must be on the host, and pass `can_write`."""
    family, leaves = families.describe(model.config, model.name), additions.flatten(model.params)
    family = dataclasses.replace(family, prefix=family.module_prefix or family.prefix)  # peft names modules, not files
    task, head = _task(model)
    prefix = f"{family.prefix}." if family.prefix and model.architecture.heads else ""
    table = weights.tensor_table(family, model.architecture, leaves, prefix)
    factors = {
        name.removesuffix(".weight"): _factors(family, leaves, paths)
        for name, paths in table.items()
        if name.endswith(".weight") and any(path.replace("/weight", "/lora_up") in leaves for path in paths)
    }
    rank = max(len(down) for down, _ in factors.values())
    tensors = {}
    for module, (down, up) in factors.items():  # zero-pad to a common rank
        tensors[f"{module}.lora_A.weight"] = np.pad(down, ((0, rank - len(down)), (0, 0)))
        tensors[f"{module}.lora_B.weight"] = np.pad(up, ((0, 0), (0, rank - len(down))))

    def holder(name: str) -> str:
        """Returns the module that peft saves a tensor under.

        An LM head is saved by submodule, as it holds the tied table.
        """
        return name.partition(".")[0] if head and not name.startswith(prefix) else name.rpartition(".")[0]

    # peft expects every module whose name ends in "classifier", such as DistilBERT's pre_classifier, changed or not.
    saved = {
        holder(name)
        for name, paths in table.items()
        if changed.intersection(paths) or paths[0] == f"{head}/weight" or (head and not name.startswith(prefix))
    }
    in_saved = {path: leaves[path] for name, paths in table.items() if holder(name) in saved for path in paths}
    exported = weights.export_tensors(family, model.architecture, additions.unflatten(in_saved), bool(prefix))
    settings: Config = {
        "peft_type": "LORA",
        "task_type": task,
        "base_model_name_or_path": base_name.partition("@")[0],
        "revision": base_name.partition("@")[2] or None,
        "r": rank,
        "lora_alpha": rank,
        "target_modules": sorted(factors),
        "modules_to_save": sorted(saved) or None,
        "fan_in_fan_out": family.transposed,
        "inference_mode": True,
    }
    if task is None and model.architecture.head("lm"):
        masked = families.class_name(model.config, "ForMaskedLM")
        settings["auto_mapping"] = {"base_model_class": masked, "parent_library": "transformers"}
    folder.mkdir()
    write_tensors(
        folder / _WEIGHTS, {_WRAPPER + name: one for name, one in (tensors | exported).items()}, {"format": "pt"}
    )
    (folder / ADAPTER_FILE).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    if head:  # for the labels
        (folder / "config.json").write_text(json.dumps(model.config, indent=2) + "\n", encoding="utf-8")
