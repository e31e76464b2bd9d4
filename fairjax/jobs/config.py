"""From a config file and command-line overrides to a validated job."""

import textwrap
from collections.abc import Mapping
from typing import Any

import yaml

from fairjax.data import text
from fairjax.engine.settings import validate
from fairjax.errors import InputError
from fairjax.jobs import catalogue, presets
from fairjax.jobs.base import Job


def _override(values: dict[str, Any], key: str, written: str) -> None:
    """Plain values stay strings for the key's own type to convert, so `data=2024` names a file."""
    *parents, last = key.split(".")
    for parent in parents:
        values[parent] = {} if values.get(parent) is None else values[parent]
        if not isinstance(values := values[parent], dict):
            raise InputError(f"--config.{key}: {parent!r} has no keys of its own.")
    structured = written.startswith(("[", "{")) or written == "null"
    values[last] = text.parse_yaml(written, f"--config.{key}") if structured else written


def resolve(name: str, overrides: Mapping[str, str] | None = None) -> Job:
    values = presets.read(name)
    for key, written in (overrides or {}).items():
        _override(values, key, written)
    if not isinstance(values.get("job"), str):
        raise InputError(f"{name}: say which job to run with `job:`, or start from a preset with `extends:`.")
    return validate(catalogue.job_class(values["job"]), values, name)


def stage(preset: str, *settings: Mapping[str, Any]) -> Any:
    """A job that another one runs. Later settings win over earlier ones, and all over the preset's."""
    values = presets.read(preset) | {key: value for own in settings for key, value in own.items()}
    return validate(catalogue.job_class(str(values["job"])), values, f"`{preset}`")


def to_yaml(config: Job) -> str:
    values = {"format_version": presets.FORMAT_VERSION, "job": config.job} | config.model_dump(mode="json")
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def describe(config: Job) -> str:
    lines, values = [str(type(config).__doc__), ""], config.model_dump(mode="json")
    for key, field in type(config).model_fields.items():
        value = yaml.safe_dump(values[key], default_flow_style=True).removesuffix("...\n").strip()
        lines += [
            f"--config.{key}={value}",
            textwrap.indent(textwrap.fill(field.description or "", 90), "    "),
        ]
    return "\n".join(lines)
