"""From a config file and command-line overrides to a validated job."""

import textwrap
from collections.abc import Mapping
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from fairjax.data import documents
from fairjax.engine.settings import validate
from fairjax.errors import InputError
from fairjax.jobs import catalogue, presets
from fairjax.jobs.base import Job
from fairjax.report.gate import Bound


def _path(key: str) -> list[str]:
    """A metric's name may hold dots, so under `gate` only the last part is a key of its own."""
    parts = key.split(".")
    if parts[0] != "gate" or len(parts) < 3:
        return parts
    return ["gate", ".".join(parts[1:-1]), parts[-1]] if parts[-1] in Bound.model_fields else parts


def _takes_text(kind: type[Job], key: str) -> bool:
    field = kind.model_fields.get(key)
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
    job = overrides.get("job", values.get("job"))
    if not isinstance(job, str):
        raise InputError(f"{name}: say which job to run with `job:`, or start from a preset with `extends:`.")
    kind = catalogue.job_class(job)
    for key, written in overrides.items():
        _override(values, key, written, kind)
    return kind, values


def resolve(name: str, overrides: Mapping[str, str] | None = None) -> Job:
    return validate(*_values(name, overrides or {}), name)


def stage(preset: str, *settings: Mapping[str, Any]) -> Any:
    """A job that another one runs. Later settings win over earlier ones, and all over the preset's."""
    values = presets.read(preset) | {key: value for own in settings for key, value in own.items()}
    return validate(catalogue.job_class(str(values["job"])), values, f"`{preset}`")


def to_yaml(config: Job) -> str:
    values = {"format_version": presets.FORMAT_VERSION, "job": config.job} | config.model_dump(mode="json")
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def describe(name: str, overrides: Mapping[str, str]) -> str:
    """Each key with its value. It needs no valid config, since it is how one learns what is required."""
    kind, given = _values(name, overrides)
    lines = [str(kind.__doc__), ""]
    for key, field in kind.model_fields.items():
        if field.is_required() and key not in given:
            value = "(required)"
        else:
            plain = to_jsonable_python(given[key] if key in given else field.get_default(call_default_factory=True))
            value = yaml.safe_dump(plain, default_flow_style=True).removesuffix("...\n").strip()
        lines += [f"--config.{key}={value}", textwrap.indent(textwrap.fill(field.description or "", 90), "    ")]
    return "\n".join(lines)
