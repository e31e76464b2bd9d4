"""Loads a model's tokeniser as transformers builds it, with the special tokens that scoring needs."""

import contextlib
import hashlib
import importlib.metadata
import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tokenizers

from fairjax import files
from fairjax.errors import InputError, first_line
from fairjax.models.families.base import Config, text_config
from fairjax.models.hub import GENERATION_FILE, PROCESSOR_FILES, TOKENIZER_FILES, Source

_NO_VOCABULARY = {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"}
_STORED_VERSION = 2


@dataclass(frozen=True)
class Tokenizer:
    backend: tokenizers.Tokenizer
    mask_id: int | None
    start_id: int | None  # what a causal model is given before a text's first token
    files: dict[str, bytes]  # written beside a saved model
    stop_ids: tuple[int, ...] = ()  # where generation ends
    gives_types: bool = True  # whether the model takes token type ids
    has_start: bool = True  # false if `start_id` is a substitute for a missing BOS token, as in Qwen
    chat_template: str | None = None
    special_tokens: dict[str, str] = field(default_factory=dict)  # by the names that a chat template uses

    @property
    def adds_start_token(self) -> bool:
        return bool(self.backend.encode("a").ids[0] == self.start_id)

    def special_count(self, pair: bool = False) -> int:
        return int(self.backend.num_special_tokens_to_add(pair))


def read_json_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}).") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold a JSON object.")
    return content


def _build(source: Source) -> dict[str, Any]:
    from transformers import AutoTokenizer

    try:
        return _described(AutoTokenizer.from_pretrained(source.folder, trust_remote_code=False))
    except Exception as error:  # tokenizers raises plain Exception
        raise InputError(f"{source.name}: cannot read the tokeniser ({first_line(error)}).") from None


def _described(built: Any) -> dict[str, Any]:
    backend = tokenizers.Tokenizer.from_str(built.backend_tokenizer.to_str())  # a copy, since it may be the user's
    # Some files ask for silent truncation or padding.
    backend.no_truncation()
    backend.no_padding()
    templates = built.chat_template if isinstance(built.chat_template, dict) else {"default": built.chat_template}
    return {
        "chat_template": templates.get("default"),
        "special_tokens": built.special_tokens_map,
        "backend": backend.to_str(),
        "splits_special_tokens": bool(built.split_special_tokens),
        "gives_types": "token_type_ids" in built.model_input_names,
        **{name: getattr(built, f"{name}_token_id") for name in ("mask", "bos", "eos")},
    }


def _built_once(source: Source, config: Config, contents: dict[str, bytes]) -> dict[str, Any]:
    """Builds the tokeniser, cached on disk by a hash of its inputs, because transformers takes seconds to import."""
    versions = [_STORED_VERSION, *map(importlib.metadata.version, ("transformers", "tokenizers"))]
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    key = json.dumps([versions, config["model_type"], config.get("tokenizer_class"), digests])
    path = files.cache_folder() / "tokenizers" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    with contextlib.suppress(OSError, InputError):
        return read_json_object(path)
    built = _build(source)
    with contextlib.suppress(OSError):  # without a cache, loading is only slower
        files.write_text(path, json.dumps(built))
    return built


def _stop_ids(generation: Config, config: Config) -> tuple[int, ...]:
    """Returns the ids that end generation.

    A chat model often lists its end-of-turn id only in generation_config.json.
    """
    stated = generation.get("eos_token_id"), config.get("eos_token_id")
    named: Any = next((ids for ids in stated if ids is not None), [])
    return tuple(named) if isinstance(named, list) else (named,)


def has_tokenizer(source: Source) -> bool:
    return not {path.name for path in source.present(TOKENIZER_FILES)} <= {*_NO_VOCABULARY, *PROCESSOR_FILES}


def load_tokenizer(given: Source | Any, config: Config, generation: Config) -> Tokenizer:
    """Loads a tokeniser from a folder or a transformers object. `generation` is the model's generation_config.json."""
    if isinstance(given, Source):
        if not has_tokenizer(given):
            raise InputError(
                f"{given.name} has no tokeniser: expected tokenizer.json or a vocabulary file. Give a `tokenizer`."
            )
        contents = {path.name: path.read_bytes() for path in given.present(TOKENIZER_FILES)}
        return _assembled(given.name, _built_once(given, config, contents), contents, config, generation)
    if not hasattr(given, "backend_tokenizer"):
        raise InputError(f"`tokenizer` should be a name or one of transformers' fast tokenisers, not {given!r:.60}.")
    with tempfile.TemporaryDirectory() as folder:
        given.save_pretrained(folder)
        contents = {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name in TOKENIZER_FILES}
    return _assembled("`tokenizer`", _described(given), contents, config, generation)


def _assembled(
    name: str, built: dict[str, Any], contents: dict[str, bytes], config: Config, generation: Config
) -> Tokenizer:
    config = text_config(config)
    rows = config["vocab_size"]
    backend = tokenizers.Tokenizer.from_str(built["backend"])
    backend.encode_special_tokens = built["splits_special_tokens"]
    # Added tokens may lie past the model's table, as a pad token often does. A text that holds one is refused.
    if (size := backend.get_vocab_size(with_added_tokens=False)) > rows:
        raise InputError(f"{name}: the tokeniser has {size} tokens, the model {rows}.")

    def first_usable(*ids: Any) -> int | None:
        return next((number for number in ids if isinstance(number, int) and number < rows), None)

    mask_id = first_usable(built["mask"], *map(backend.token_to_id, ("[MASK]", "<mask>")))
    start_id = first_usable(
        built["bos"], config.get("bos_token_id"), built["eos"], backend.token_to_id("<|endoftext|>")
    )
    kept = contents | ({GENERATION_FILE: json.dumps(generation, indent=2).encode()} if generation else {})
    stop_ids = _stop_ids(generation, config)
    if built["chat_template"] and built["eos"] not in (None, *stop_ids):  # a chat model's EOS ends its turn
        stop_ids += (built["eos"],)
    return Tokenizer(
        backend,
        mask_id,
        start_id,
        kept,
        stop_ids,
        built["gives_types"],
        has_start=built["bos"] is not None,
        chat_template=built["chat_template"],
        special_tokens=built["special_tokens"],
    )
