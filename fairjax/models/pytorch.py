"""Converts transformers models of a supported family, and wraps any other so that it runs in PyTorch."""

import contextlib
import copy
import hashlib
import importlib.util
import json
import re
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fairjax import files, notices
from fairjax.errors import InputError, Unsupported, first_line
from fairjax.models import alterations, checkpoint, families, sentences
from fairjax.models.architecture import Architecture, Embedding, Head, Layer, Norm
from fairjax.models.families.base import PROMISED_HEADS, Config, is_class, label_count, untied
from fairjax.models.hub import GENERATION_FILE, Source
from fairjax.models.model import Model
from fairjax.models.tensors import Tensors, of_state, weight_files
from fairjax.models.tokenizer import load_tokenizer, read_json_object

_CLASSES = {"transformers": "PreTrainedModel", "peft": "PeftModel", "sentence_transformers": "SentenceTransformer"}
_USUAL_LENGTH = 4096  # for a model that states no limit


def _is_from(value: object, library: str) -> bool:
    """Returns whether `value` is a model of `library`, without importing the library."""
    return {"torch", library} <= sys.modules.keys() and isinstance(
        value, getattr(sys.modules[library], _CLASSES[library])
    )


def is_module(value: object) -> bool:
    return hasattr(value, "state_dict") and any(_is_from(value, library) for library in _CLASSES)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _max_length(module: Any) -> int:
    stated = getattr(module.config.get_text_config(), "max_position_embeddings", None)
    tables = (part for name, part in module.named_modules() if name.endswith("position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)  # as in RoBERTa, positions then start after it
    return int(stated - (0 if padding is None else padding + 1)) if stated and stated > 0 else _USUAL_LENGTH


def _outline(module: Any, config: Config) -> Architecture:
    """Builds the partial architecture that scoring needs for a model that runs in PyTorch."""
    import transformers

    names = [kind.__name__ for kind in type(module).__mro__]
    head = next((head for name in names for ending, head in PROMISED_HEADS.items() if name.endswith(ending)), None)
    kind, writes = type(module.config), module.can_generate()
    only_writes = (
        kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and kind not in transformers.MODEL_FOR_MASKED_LM_MAPPING
    )
    causal = writes if head == "lm" else writes or only_writes
    if config.get("is_causal") is False or config.get("use_bidirectional_attention") is True:
        causal, writes, head = False, False, None if head == "lm" else head
    outputs = {"lm": config["vocab_size"], "choice": 1, "span": 2, "next_sentence": 2}
    head = head or ("lm" if writes else None)
    heads = (Head(head, outputs.get(head, label_count(config))),) if head else ()  # type: ignore[arg-type]
    width = module.config.get_text_config().hidden_size
    layer = Layer(width, 1, 1, width, width, "linear", Norm(0), 1.0, causal=causal)
    outline = Architecture(Embedding(config["vocab_size"], width), (layer,), _max_length(module), heads=heads)
    if not module.config.is_encoder_decoder:
        return outline
    stated = getattr(getattr(module, "generation_config", None), "decoder_start_token_id", None)
    decoder = replace(outline, heads=(), start_id=config.get("decoder_start_token_id") or stated or 0)
    return replace(outline, layers=(replace(layer, causal=False),), decoder=decoder)


def _config(module: Any) -> Config:
    config = json.loads(module.config.to_json_string(use_diff=False))
    return dict(config, architectures=[type(module).__name__])


def without_wrapper(module: Any) -> Any:
    """Returns the transformers model inside a peft model, with its adapter layers, or any other unchanged."""
    return module.get_base_model() if _is_from(module, "peft") else module


def _kept(name: str, module: Any, tokenizer: Source | Any, generation: Config, reason: Unsupported) -> Model:
    inner = without_wrapper(module)
    config = _config(inner) | {"vocab_size": inner.get_input_embeddings().weight.shape[0]}
    notices.add(f"{reason} It runs through transformers, which is the slower path.")
    outline, built = _outline(inner, config), load_tokenizer(tokenizer, config, generation)
    return Model(name, None, {}, outline, built, config, pytorch=module, pytorch_reason=str(reason))


def _class_for(config: Config) -> Any:
    """Returns the transformers class for a config. It never returns a class that the model's repository defines."""
    import transformers

    named = next(iter(config.get("architectures") or ()), "")
    kind = getattr(transformers, named, None)
    if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
        return kind
    return transformers.AutoModel


def _require_whole(name: str, module: Any, report: dict[str, Any]) -> None:
    """Raises on missing or unexpected tensors. transformers only warns, and the scores would still look plausible."""
    has_head = "For" in type(module).__name__
    missing = [key for key in report["missing_keys"] if has_head or "pooler." not in key]
    # Unused tensors of another task's head are fine, but unused tensors inside a layer are not.
    unexpected = [key for key in report["unexpected_keys"] if re.search(r"(layers?|h|blocks?)\.\d+\..*weight$", key)]
    for fault, keys in (("missing", missing), ("unexpected", unexpected)):
        if keys:
            raise InputError(f"{name}: {fault} tensors under transformers: {', '.join(sorted(keys)[:6])}.")


def read(source: Source, reason: Unsupported, tokenizer: Source | Any = None) -> Model:
    """Loads through transformers a folder that fairjax's own transformer cannot run, in its stored dtype."""
    if importlib.util.find_spec("torch") is None:
        raise InputError(f"{reason} Install the `torch` extra to run it through transformers.")
    import torch
    import transformers

    config = read_json_object(source.folder / "config.json")
    if config.get("model_type") not in transformers.CONFIG_MAPPING:
        own_code = " If it needs code from its repository, load it yourself and pass the object to fairjax.load."
        raise InputError(f"{reason} Nor has transformers {transformers.__version__}.{own_code}")
    source.fetch_weights()
    paths = weight_files(source.folder)
    # A config could otherwise name an attention kernel, which is code, to fetch from the Hub.
    options = {"trust_remote_code": False, "attn_implementation": "eager", "dtype": "auto"}
    if torch.accelerator.is_available():  # fills each accelerator in turn, and then the host's memory
        options["device_map"] = "auto"
    try:
        with _quietly():
            module, report = _class_for(config).from_pretrained(source.folder, output_loading_info=True, **options)
    except Exception as error:  # such as a quantiser that is not installed
        raise InputError(f"{reason} transformers cannot load it either: {first_line(error)}") from None
    _require_whole(source.name, module, report)
    model = _kept(
        source.name, module, source if tokenizer is None else tokenizer, checkpoint.generation_settings(source), reason
    )
    encoder = sentences.read(source, model.architecture.width)
    return replace(model, revision=source.commit or files.fingerprint(paths), sentence_encoder=encoder)


def _of_sentence_transformer(module: Any, make_room: checkpoint.MakeRoom) -> Model:
    """Converts a `SentenceTransformer`. It is saved to a temporary folder, to read its modules' configs."""
    body = module[0].auto_model
    with tempfile.TemporaryDirectory() as folder, _quietly():
        module.save(folder, create_model_card=False)
        model = convert(body, module.tokenizer, make_room)
        encoder = sentences.read(Source(folder), model.architecture.width)
    added = alterations.added_code(module, outside=body)
    if not type(module).__module__.startswith("sentence_transformers."):
        added = f"a class of its own, {type(module).__name__}"
    return replace(model, sentence_encoder=replace(encoder, fault=f"it has {added}") if encoder and added else encoder)


def _adapter_states(module: Any) -> list[tuple[bool, list[str], list[str], Any]]:
    """Returns for each peft layer whether it is disabled, its active and merged adapters, and their scales."""
    layers = (part for part in module.modules() if isinstance(getattr(type(part), "disable_adapters", None), property))
    return [
        (one.disable_adapters, one.active_adapters, getattr(one, "merged_adapters", []), getattr(one, "scaling", None))
        for one in layers
    ]


def _without_peft(adapted: Any) -> Any:
    """Returns a copy of a peft model with its active adapters merged in."""
    import torch

    if getattr(adapted.get_base_model(), "is_quantized", False):  # merging would round the update away
        raise Unsupported(f"{adapted.name_or_path} is quantised.")
    try:
        module = copy.deepcopy(adapted)
    except RuntimeError as error:  # as when `ensure_weight_tying` makes one LoRA factor a view of another
        raise Unsupported(f"Its adapter cannot be copied: {first_line(error).rstrip('.')}.") from None
    head, table = module.get_output_embeddings(), module.get_input_embeddings()
    if head is not None and any(hasattr(part, "base_layer") for part in (*head.modules(), *table.modules())):
        # Untie first: peft adapts the head and the embeddings separately, but would merge both into one weight.
        for plain in (part for part in head.modules() if type(part) is torch.nn.Linear):
            plain.weight = torch.nn.Parameter(plain.weight.detach().clone())
    for part in (part for part in module.modules() if hasattr(part, "base_layer")):
        part.float()  # merging in 16 bits would round the update away
    try:
        return module.merge_and_unload()
    except (NotImplementedError, RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise Unsupported(f"Its adapter cannot be merged: {first_line(error).rstrip('.')}.") from None


def _require_usual(name: str, module: Any) -> None:
    """Raises `Unsupported` unless the model's config and weights describe it completely."""
    if not type(module).__module__.startswith("transformers.models."):
        raise Unsupported(f"{type(module).__name__} is a class of its own.")
    if any(not type(part).__module__.startswith(("transformers.", "torch.nn.")) for part in module.modules()):
        raise Unsupported(f"{name} holds modules of another library.")
    families.describe(_config(module), name)
    with _quietly():
        if part := alterations.swapped_part(module):
            raise Unsupported(f"{name} has {part}.")
    if any(parameter.is_meta for parameter in module.parameters()):
        raise Unsupported(f"{name} has weights that are offloaded.")


def convert(module: Any, tokenizer: Source | Any, make_room: checkpoint.MakeRoom) -> Model:
    """Converts a PyTorch model in memory, without modifying the user's object."""
    if _is_from(module, "sentence_transformers"):
        return _of_sentence_transformer(module, make_room)
    inner = without_wrapper(module)
    if inner is not module and module.active_peft_config.is_prompt_learning:
        raise InputError(f"fairjax cannot convert a {type(module).__name__}. Pass a function that calls it.")
    name = inner.name_or_path or type(inner).__name__
    if tokenizer is None and not inner.name_or_path:
        raise InputError(f"This {name} came from no folder or hub id, so give its `tokenizer`.")
    tokenizer = Source(name, needed=()) if tokenizer is None else tokenizer
    generation = json.loads(inner.generation_config.to_json_string()) if inner.can_generate() else {}
    try:
        if added := alterations.added_code(module):
            raise Unsupported(f"{name} has {added}.")
        if any(disabled or merged not in ([], active) for disabled, active, merged, _ in _adapter_states(module)):
            module = copy.deepcopy(module)  # this state may end with the caller's `with` block
            raise Unsupported(f"{name} has an adapter that is disabled, or merged but not active.")
        if inner is not module:
            if not type(module).__module__.startswith("peft."):
                raise Unsupported(f"{type(module).__name__} is a class of its own.")
            module = _without_peft(module)
        _require_usual(name, module)
    except Unsupported as reason:
        if (dtype := str(inner.dtype).removeprefix("torch.")) != "float32":
            notices.add(f"{name} computes in its own type, {dtype}, whatever `precision` says.")
        return _kept(name, module, tokenizer, generation, reason)
    config, state = _config(module), module.state_dict()
    head, table = module.get_output_embeddings(), module.get_input_embeddings()
    if head is not None and head.weight is not table.weight:
        config = untied(config)
    elif head is not None and any(layout.is_tied_unless_stored for layout in families.describe(config, name).heads):
        del state["lm_head.weight"]  # whose presence would untie it
    built = load_tokenizer(tokenizer, config, generation)
    return checkpoint.of_tensors(name, config, Tensors([], of_state(state)), built, make_room)


@contextlib.contextmanager
def upcast_on_use(module: Any, keep: bool) -> Iterator[None]:
    """Within this, a module computes in float32 from its 16-bit weights. With `keep`, each is upcast only once."""
    import torch
    from torch.nn.utils import parametrize

    class Upcast(torch.nn.Module):
        def forward(self, weight: Any) -> Any:
            return weight.float()

    narrow = [
        (part, name)
        for part in module.modules()
        for name, weight in part.named_parameters(recurse=False)
        if type(weight) is torch.nn.Parameter and weight.dtype in (torch.bfloat16, torch.float16)  # not quantised
    ]
    with contextlib.ExitStack() as stack:
        for part, name in narrow:
            parametrize.register_parametrization(part, name, Upcast(), unsafe=True)
            stack.callback(parametrize.remove_parametrizations, part, name, leave_parametrized=False)
        if keep:
            stack.enter_context(parametrize.cached())
        yield


def content_hash(module: Any) -> str:
    """Hashes a model's modules, its adapters' state, and each tensor's sum and norm, which also works when quantised.

    A hook, a patch or an offloaded weight cannot be hashed. Such a model gets a random hash, so that it never matches
    an earlier run.
    """
    state = module.state_dict()
    if alterations.added_code(module) or any(one.is_meta for one in state.values()):
        return hashlib.sha256(uuid.uuid4().bytes).hexdigest()
    sums = [(name, float(one.double().sum()), float(one.double().norm())) for name, one in state.items()]
    return hashlib.sha256(repr([*sums, *_adapter_states(module), alterations.parts(module)]).encode()).hexdigest()


def to_module(model: Model) -> Any:
    """Converts a model to transformers. It must be on the host and have no additions."""
    if importlib.util.find_spec("torch") is None:
        raise InputError("This needs PyTorch. Install the `torch` extra.")
    import torch
    import transformers

    config, tensors = checkpoint.to_tensors(model)
    if model.architecture.head("lm") and not is_class(config, *PROMISED_HEADS):
        task = {"encoder": "MASKED", "decoder": "CAUSAL", "encoder-decoder": "SEQ_TO_SEQ_CAUSAL"}
        kinds = getattr(transformers, f"MODEL_FOR_{task[model.architecture.kind]}_LM_MAPPING")
        config["architectures"] = [kinds[transformers.CONFIG_MAPPING[config["model_type"]]].__name__]
    elif not config.get("architectures"):
        config["architectures"] = [families.class_name(config, "Model")]
    state = {name: torch.tensor(tensor) for name, tensor in tensors.items()}
    built = transformers.CONFIG_MAPPING[config["model_type"]].from_dict(config)
    with _quietly():
        module = _class_for(config).from_pretrained(None, config=built, state_dict=state)
    if GENERATION_FILE in model.tokenizer.files:
        settings = json.loads(model.tokenizer.files[GENERATION_FILE])
        module.generation_config = transformers.GenerationConfig.from_dict(settings)
    return module
