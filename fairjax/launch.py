"""Runs a fairjax job.

  fairjax --config=NAME_OR_FILE [--config.KEY=VALUE ...] [--workdir=DIR] [--overwrite]
  fairjax --list                    the presets
  fairjax --config=NAME --help      the keys of one, with their values

`python -m fairjax.launch` is the same program. Run a killed command again and it resumes.
Exit status: 0 done, 1 a gate or a repair failed or was inconclusive, 2 bad input or config, 3 any other failure.
"""

import io
import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags
from rich.console import Console

from fairjax.errors import InputError, printable
from fairjax.runs import presets

if TYPE_CHECKING:
    from fairjax.runs.job import Job

_OVERRIDE = "--config."


def _define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_string("config", None, "A preset's name or a YAML file.", flag_values=values)
    flags.DEFINE_string("workdir", None, "Where to write. Default: runs/NAME-HASH.", flag_values=values)
    flags.DEFINE_bool("overwrite", False, "Replace another run in the workdir.", flag_values=values)
    flags.DEFINE_bool("list", False, "List the presets.", flag_values=values)
    flags.DEFINE_bool("help", False, "Show this text.", short_name="h", flag_values=values)
    return values


def _parse(arguments: Sequence[str]) -> tuple[flags.FlagValues, dict[str, str]]:
    """absl cannot know the `--config.KEY` flags in advance, so they are taken out first."""
    overrides = {}
    rest = []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith(_OVERRIDE):
            rest.append(argument)
            continue
        key, equals, value = argument.removeprefix(_OVERRIDE).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise InputError(f"{argument} needs a value: write {argument}=VALUE.")
        overrides[key] = value
    values = _define_flags()
    try:
        _, *stray = values(["fairjax", *rest])
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. Settings are written --config.KEY=VALUE; see --help.") from None
    if stray:
        raise InputError(f"Unexpected argument {stray[0]!r}; see --help.")
    return values, overrides


def _run(arguments: Sequence[str]) -> int:
    values, given = _parse(arguments)
    if values.list:
        print(presets.listing())
        return 0
    if values.config is None:
        if not values.help:
            raise InputError("Give --config=NAME_OR_FILE. --list shows the presets, and --help the usage.")
        print(f"{__doc__}\n" + "\n".join(f"  --{name:<11}{values[name].help}" for name in values if name != "h"))
        return 0

    from fairjax.runs import consent, overrides  # this imports JAX, which --list does not need

    if values.help:
        print(printable(overrides.describe(values.config, given)))
        return 0
    job = overrides.resolve(values.config, given)
    with consent.to(overrides.given_keys(type(job), given)):
        return 0 if _launch(job, values) else 1


def _launch(job: "Job", values: flags.FlagValues) -> bool:
    """Returns whether the verdict, if there is one, is a pass."""
    from fairjax.engine import mesh, progress, runtime
    from fairjax.report import terminal
    from fairjax.runs import runner

    runtime.tune_process()
    runtime.join_hosts()
    path = Path(values.workdir or runner.default_workdir(values.config, job, values.overwrite)).expanduser()
    output, log = Console(), Console(stderr=True)
    with runtime.quiet_cache(), progress.shown(log if mesh.is_leader() else None):
        run = runner.run(job, path, values.overwrite)
    if mesh.is_leader():
        if not job.prints:
            terminal.print_summary(run.document, output)
        places = f"Results: {path}\nReport:  {path / 'report.html'}"
        (log if job.prints else output).print(places, markup=False, highlight=False, soft_wrap=True)
    return run.verdict is None or run.passed


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a label that the terminal cannot show must not fail the run
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except (InputError, OSError) as error:
        full = isinstance(error, OSError) and re.search("no space|disk|quota|too large|cannot write", str(error), re.I)
        advice = " Make room, and run the same command to continue." if full else ""
        message = str(error).rstrip(".") + "." if full else str(error)
        print(printable(f"fairjax: error: {message}{advice}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("fairjax: interrupted. Run the same command to continue.", file=sys.stderr)
        return 130
    except Exception:  # Python's own status would be 1, which means a failed gate
        print(printable(traceback.format_exc()), end="", file=sys.stderr)
        return 3


if __name__ == "__main__":
    sys.exit(main())
