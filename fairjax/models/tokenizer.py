"""A model's tokeniser, with the special tokens that scoring needs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers

from fairjax.errors import InputError
from fairjax.models.families.base import Config
from fairjax.models.hub import Source

_VOCABULARY_FILES = (
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
)
# Not needed to tokenise, but a saved model should keep them.
_COMPANION_FILES = "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"
_NORMALISER_KEYS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


@dataclass(frozen=True)
class Tokenizer:
    backend: tokenizers.Tokenizer
    mask_id: int | None
    start_id: int | None  # what a causal model is given before a text's first token
    files: dict[str, bytes]  # written beside a saved model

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


def _contradicted(backend: tokenizers.Tokenizer, settings: dict[str, Any]) -> bool:
    """transformers lets tokenizer_config.json overrule tokenizer.json, and the model was trained through it."""
    parts = {"normalizer": _NORMALISER_KEYS, "pre_tokenizer": {"add_prefix_space": "add_prefix_space"}}
    return any(
        settings.get(key) is not None and getattr(getattr(backend, part), own, settings[key]) != settings[key]
        for part, keys in parts.items()
        for key, own in keys.items()
    )


def _backend(source: Source, settings: dict[str, Any]) -> tokenizers.Tokenizer:
    has_json = bool(source.fetch(["tokenizer.json"]))
    if not has_json and not source.fetch(_VOCABULARY_FILES):
        source.refuse_if_silent("tokenizer.json")
        raise InputError(f"{source.name} has no tokeniser: expected tokenizer.json or a vocabulary file.")
    try:
        if has_json:
            backend = tokenizers.Tokenizer.from_file(str(source.folder / "tokenizer.json"))
            if not _contradicted(backend, settings):
                return backend
        from transformers import AutoTokenizer  # seconds to import, so only where it is needed

        return AutoTokenizer.from_pretrained(source.folder, trust_remote_code=False).backend_tokenizer
    except Exception as error:  # tokenizers raises plain Exception
        raise InputError(f"{source.name}: cannot read the tokeniser ({error}).") from None


def load_tokenizer(source: Source, config: Config) -> Tokenizer:
    companions = source.fetch(_COMPANION_FILES)
    settings: dict[str, Any] = {}
    for path in companions:
        if path.suffix == ".json":
            settings = read_json_object(path) | settings
    backend = _backend(source, settings)
    # Some files ask for silent truncation or padding.
    backend.no_truncation()
    backend.no_padding()

    def token_id(key: str, *usual: str) -> int | None:
        named = settings.get(key)
        candidates = [named["content"] if isinstance(named, dict) else named, *usual]
        ids = (backend.token_to_id(token) for token in candidates if token)
        return next((found for found in ids if found is not None), None)

    starts = token_id("bos_token"), config.get("bos_token_id"), token_id("eos_token", "<|endoftext|>")
    start_id = next((found for found in starts if found is not None and found < config["vocab_size"]), None)
    files = {path.name: path.read_bytes() for path in companions}
    files["tokenizer.json"] = backend.to_str().encode()
    return Tokenizer(backend, token_id("mask_token", "[MASK]", "<mask>"), start_id, files)
