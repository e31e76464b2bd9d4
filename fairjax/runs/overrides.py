"""The launcher's `--config.KEY=VALUE` flags, laid over a preset or config file."""

import textwrap
from collections.abc import Mapping
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from fairjax.data import documents
from fairjax.errors import InputError
from fairjax.measure.verdict import Bound
from fairjax.runs import catalogue, presets
from fairjax.runs.job import Job


def _path(key: str) -> list[str]:
    """A metric's name may hold dots, so under `gate` only the last part is a key of its own."""
    parts = key.split(".")
    if parts[0] != "gate" or len(parts) < 3:
        return parts
    return ["gate", ".".join(parts[1:-1]), parts[-1]] if parts[-1] in Bound.model_fields else parts


def _takes_text(kind: type[Job], key: str) -> bool:
    field = kind.keys().get(key)
    return field is not None and field.annotation in (str, str | None)


def _override(values: dict[str, Any], key: str, written: str, kind: type[Job]) -> None:
    """Plain values stay strings for the key's own type to convert, so `data=2024` names a file."""
    *parents, last = _path(key)
    for parent in parents:
        values[parent] = {} if values.get(parent) is None else values[parent]
        if not isinstance(values := values[parent], dict):
            raise InputError(f"--config.{key}: {parent!r} has no keys of its own.")
    values[last] = written
    if written == "null" or (written.startswith(("[", "{")) and not _takes_text(kind, key)):
        try:
            values[last] = documents.parse_yaml(written, f"--config.{key}")
        except InputError:
            if written.endswith(("]", "}")) or not parents:  # within a mapping, it may be meant as text
                raise


def _values(name: str, overrides: Mapping[str, str]) -> tuple[type[Job], dict[str, Any]]:
    values = presets.read(name)
    kind = catalogue.job_class({**values, **overrides}, name)
    for key, written in overrides.items():
        _override(values, key, written, kind)
    return kind, values


def given_keys(kind: type[Job], overrides: Mapping[str, str]) -> dict[str, Any]:
    """The flags' values alone, without those of any file."""
    values: dict[str, Any] = {}
    for key, written in overrides.items():
        _override(values, key, written, kind)
    return values


def resolve(name: str, overrides: Mapping[str, str] | None = None) -> Job:
    kind, values = _values(name, overrides or {})
    return kind.of(values, name)


def describe(name: str, overrides: Mapping[str, str]) -> str:
    """Each key with its value. It needs no valid config, since it is how one learns what is required."""
    kind, given = _values(name, overrides)
    lines = [str(kind.__doc__), ""]
    for key, field in kind.keys().items():
        if field.is_required() and key not in given:
            value = "(required)"
        elif isinstance(given.get(key), str):
            value = given[key]
        else:
            plain = to_jsonable_python(given[key] if key in given else field.get_default(call_default_factory=True))
            value = yaml.safe_dump(plain, default_flow_style=True).removesuffix("...\n").strip()
        lines += [f"--config.{key}={value}", textwrap.indent(textwrap.fill(field.description or "", 90), "    ")]
    return "\n".join(lines)
