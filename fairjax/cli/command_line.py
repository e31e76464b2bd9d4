"""Splits a command line into the launcher's own flags and the job's keys. It does not import JAX."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from absl import flags

from fairjax.errors import InputError

LONG_PREFIX = "--config."
# These keys map names from the user's own data or metrics to values.
_NAMED_BY_USER = "gate", "custom_metrics", "filters", "group_labels"


class Command(NamedTuple):
    flags: flags.FlagValues  # `flags.config` is the preset or file, in whichever form it was given
    overrides: dict[str, str | None]  # each dotted key's text, or None for a flag without a value
    prefix: str  # how this command spells a key: `--` or `--config.`


def define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_string("config", None, "The preset or YAML file, if it is not the first word.", flag_values=values)
    flags.DEFINE_string("workdir", None, "Where to write. Default: runs/NAME-HASH.", flag_values=values)
    flags.DEFINE_bool("overwrite", False, "Replace another run in the workdir.", flag_values=values)
    flags.DEFINE_bool("list", False, "List the presets.", flag_values=values)
    flags.DEFINE_bool("version", False, "Print the version.", flag_values=values)
    flags.DEFINE_bool("help", False, "Show this text, or a job's keys.", short_name="h", flag_values=values)
    return values


def _with_underscores(key: str) -> str:
    """Replaces dashes by underscores in the parts of a dotted key that fairjax names, and not in the user's names."""
    parts = key.split(".")
    parts[0] = parts[0].replace("-", "_")
    if len(parts) > 1 and parts[0] not in _NAMED_BY_USER:  # as in options.bias-types
        parts[1] = parts[1].replace("-", "_")
    elif len(parts) > 2:  # as in gate.METRIC.whole-interval
        parts[-1] = parts[-1].replace("-", "_")
    return ".".join(parts)


def _is_launcher_flag(argument: str, following: str | None, values: flags.FlagValues) -> bool:
    name, equals, _ = argument.removeprefix("--").partition("=")
    if name == "version":  # with a value, it is a mistyped key: `repair` has `versions`
        return not equals and following is None
    return name in values or name.removeprefix("no") in values or name == "flagfile"


def _split(arguments: Sequence[str], values: flags.FlagValues) -> tuple[dict[str, str | None], list[str]]:
    """Returns the job's keys, and the arguments that are left for absl, which cannot know the keys in advance."""
    overrides: dict[str, str | None] = {}
    in_short_form = set()
    rest = []
    remaining = list(arguments)
    while remaining:
        argument = remaining.pop(0)
        has_following = remaining and not remaining[0].startswith("--") and remaining[0] != "-h"
        following = remaining[0] if has_following else None
        if not argument.startswith("--") or argument == "--" or _is_launcher_flag(argument, following, values):
            rest.append(argument)
            continue
        written, equals, value = argument.removeprefix(LONG_PREFIX).removeprefix("--").partition("=")
        key = _with_underscores(written)
        if not argument.startswith(LONG_PREFIX):
            in_short_form.add(key)
        # Only `--config.KEY` may be repeated, with the last one winning, since scripts append to such commands.
        replaced = {earlier for earlier in overrides if f"{earlier}.".startswith(f"{key}.")}
        if replaced and not in_short_form.isdisjoint({key, *replaced}):
            raise InputError(f"--{key} is given twice. Give it once; a list is written --{key}=FIRST,SECOND.")
        overrides[key] = value if equals else remaining.pop(0) if has_following else None
    return overrides, rest


def named_workdir(arguments: Sequence[str]) -> str | None:
    """Finds `--workdir` in a command that may be invalid otherwise."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--workdir", nargs="?")
    return parser.parse_known_args(arguments)[0].workdir  # type: ignore[no-any-return]


def parse(arguments: Sequence[str]) -> Command:
    values = define_flags()
    overrides, rest = _split(arguments, values)
    try:
        _, *words = values(["fairjax", *rest])
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. A key is written --KEY=VALUE; see --help.") from None
    prefix = "--" if values.config is None else LONG_PREFIX
    if words and values.config is None:
        values["config"].value = words.pop(0)
    if words:
        raise InputError(
            f"Unexpected argument {words[0]!r}: the job is already {values.config!r}. Give a value after its key, "
            "a list as FIRST,SECOND, and text with spaces in quotes."
        )
    return Command(values, overrides, prefix)
