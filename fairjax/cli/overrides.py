"""Applies the keys of a command line on top of a preset or config file."""

import contextlib
import difflib
import json
import typing
from collections.abc import Mapping
from typing import Any

from fairjax import catalogue
from fairjax.cli import command_line
from fairjax.data import documents
from fairjax.errors import InputError
from fairjax.evals.verdict import Bound
from fairjax.runs import functions, presets
from fairjax.runs.job import Job

Overrides = Mapping[str, str | None]  # each dotted key's text, or None for a flag without a value


def _path(key: str) -> list[str]:
    """Splits a dotted key. A metric's name may hold dots, so under `gate` only the last part is split off."""
    parts = key.split(".")
    if parts[0] != "gate" or len(parts) < 3:
        return parts
    return ["gate", ".".join(parts[1:-1]), parts[-1]] if parts[-1] in Bound.model_fields else parts


def _type_of(kind: type[Job], key: str) -> Any:
    """Returns the declared type of a dotted key, or None if it has none."""
    first, *rest = _path(key)
    field = kind.keys().get(first)
    if field and rest:  # only a mapping of names to configs, such as `gate`, declares what it holds
        member = typing.get_args(field.annotation)[-1:]
        field = getattr(member[0], "model_fields", {}).get(rest[-1]) if member and len(rest) == 2 else None
    return field and field.annotation


def _is_boolean(kind: type[Job], key: str) -> bool:
    declared = _type_of(kind, key)
    return bool in (declared, *typing.get_args(declared))


def _unknown_key(name: str, key: str, kind: type[Job]) -> InputError:
    launcher_flags = list(command_line.define_flags())
    nearest = difflib.get_close_matches(key, {*kind.keys(), *launcher_flags} - {key}, n=1)
    if key in launcher_flags:
        other = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return InputError(f"{name}: {key!r} is not a key of the job, but the launcher's own flag --{key}.{other}")
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"`fairjax {name} --help` lists the keys."
    return InputError(f"{name}: unknown key {key!r}. {hint}")


def _spelt_out(name: str, key: str, written: str | None, kind: type[Job]) -> tuple[str, str]:
    """Expands the shorthands `--KEY`, `--no-KEY` and `--function` into a key of the job and its text."""
    keys = kind.keys()
    if written is None and _is_boolean(kind, key):
        return key, "true"
    if written is None and _is_boolean(kind, negated := key.removeprefix("no").removeprefix("_")):
        return negated, "false"
    if key == "function" and key not in keys and not {"model", "models"}.isdisjoint(keys):
        if written and ":" not in written:
            raise InputError(f"--function={written}: the form is module:name.")
        key = "model" if "model" in keys else "models"
    if (first := key.partition(".")[0]) not in keys:
        raise _unknown_key(name, first, kind)
    if written is None:
        raise InputError(f"--{key} needs a value: write --{key}=VALUE.")
    return key, written


def _override(values: dict[str, Any], key: str, written: str, kind: type[Job]) -> None:
    """Sets a dotted key. A plain value stays a string for its own type to convert, so `data=2024` names a file."""
    *parents, last = _path(key)
    for parent in parents:
        values[parent] = {} if values.get(parent) is None else values[parent]
        if not isinstance(values := values[parent], dict):
            raise InputError(f"--{key}: {parent!r} has no keys of its own.")
    values[last] = written
    if parents[:1] == ["extra_body"]:  # no type stands behind these keys, and a server wants 5, not "5"
        with contextlib.suppress(ValueError):
            values[last] = json.loads(written)
    if written == "null" or (written.startswith(("[", "{")) and _type_of(kind, key) not in (str, str | None)):
        try:
            values[last] = documents.parse_yaml(written, f"--{key}")
        except InputError:
            if written.endswith(("]", "}")) or not parents:  # within a mapping, it may be meant as text
                raise


def _apply(name: str, overrides: Overrides, kind: type[Job], values: dict[str, Any]) -> dict[str, Any]:
    spelling: dict[str, str] = {}
    for given, text in overrides.items():
        key, written = _spelt_out(name, given, text, kind)
        if spelling.setdefault(key, given) != given:
            raise InputError(f"--{spelling[key]} and --{given} both set `{key}`. Give one of them.")
        _override(values, key, written, kind)
    return values


def merged(name: str, overrides: Overrides) -> tuple[type[Job], dict[str, Any]]:
    """Returns the job's class, and the values of the preset or file with the overrides applied, unvalidated."""
    values = presets.read(name)
    kind = catalogue.job_class({**values, **overrides}, name)
    return kind, _apply(name, overrides, kind, values)


def given_keys(job: Job, overrides: Overrides) -> dict[str, Any]:
    """Returns the values that the command line gave, without those of any file."""
    return _apply(job.job, overrides, type(job), {})


def _import_metric_functions(values: dict[str, Any], given: Mapping[str, Any]) -> None:
    """Imports a custom metric's `score` and `distance`, but only those that the command line itself names."""
    metrics = given.get("custom_metrics")
    for name, metric in metrics.items() if isinstance(metrics, dict) else ():
        for key in ("score", "distance"):
            if isinstance(metric, dict) and functions.is_reference(metric.get(key)):
                values["custom_metrics"][name][key] = functions.load(metric[key])


def resolve(name: str, overrides: Overrides | None = None) -> Job:
    """Returns the validated job of a preset or file, with the overrides applied."""
    kind, values = merged(name, overrides or {})
    _import_metric_functions(values, _apply(name, overrides or {}, kind, {}))
    return kind.of(values, name)
