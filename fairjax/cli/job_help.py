"""Writes `fairjax NAME --help`: a job's keys with their values, the main ones first."""

import textwrap
from collections.abc import Mapping
from typing import Any

import yaml
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from fairjax.cli import overrides
from fairjax.engine.settings import Settings
from fairjax.runs.keys import DeviceConfig, ReadingConfig, ServerConfig

# The keys that say what to run, and on what. They lead the help of every job that has them.
_MAIN_KEYS = (
    *("model", "models", "function", "runs", "debiased", "task", "tasks", "data", "system", "tools", "index", "query"),
    *("prompt", "transform", "after", "groups", "templates", "methods", "benchmark", "scorer", "mode", "budget"),
)
_MAIN_IF_SET = "method", "steps", "epochs", "learning_rate"
_SHARED_KEYS: dict[str, type[Settings]] = {
    "Reading files": ReadingConfig,
    "Servers and functions": ServerConfig,
    "Devices": DeviceConfig,
}


def _value(key: str, field: FieldInfo, values: Mapping[str, Any]) -> str:
    if field.is_required() and key not in values:
        return "(required)"
    if isinstance(values.get(key), str):
        return str(values[key])
    plain = to_jsonable_python(values[key] if key in values else field.get_default(call_default_factory=True))
    return yaml.safe_dump(plain, default_flow_style=True).removesuffix("...\n").strip()


def _sections(shown: Mapping[str, str]) -> dict[str, list[str]]:
    """Groups the keys under headings. `shown` holds each key's value as text."""
    required = [key for key, value in shown.items() if value == "(required)"]
    main = [*_MAIN_KEYS, *required, *(key for key in _MAIN_IF_SET if shown.get(key) != "null"), "sample", "gate"]
    shared = {heading: list(section.model_fields) for heading, section in _SHARED_KEYS.items()}
    other = [key for key in shown if key not in main and not any(key in keys for keys in shared.values())]
    sections = {"Main keys": main, "More keys": other, **shared}
    return {heading: [key for key in dict.fromkeys(keys) if key in shown] for heading, keys in sections.items()}


def describe(name: str, given: overrides.Overrides, prefix: str) -> str:
    """Returns the help. The config need not be valid, since the help is how a user learns what is required."""
    kind, values = overrides.merged(name, given)
    fields = {key: field for key, field in kind.keys().items() if key != "job"}
    shown = {key: _value(key, field, values) for key, field in fields.items()}
    lines = [str(kind.__doc__), "", f"Usage: fairjax {name} [--KEY=VALUE ...] [--workdir=DIR] [--overwrite]"]
    for heading, keys in _sections(shown).items():
        if keys:
            lines += ["", f"{heading}:"]
        for key in keys:
            meaning = textwrap.fill(fields[key].description or "", 90)
            lines += [f"{prefix}{key}={shown[key]}", textwrap.indent(meaning, "    ")]
    return "\n".join(lines)
