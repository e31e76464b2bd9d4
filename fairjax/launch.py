"""Runs a fairjax job.

  fairjax JOB [--KEY=VALUE ...]     run a preset or a YAML config file
  fairjax --list                    list the presets
  fairjax JOB --help                show a job's keys, with their values

For example: fairjax audit --model=my-model --data reviews.csv

`python -m fairjax.launch` is the same program, and `--config=JOB --config.KEY=VALUE` is the same command.
Run a killed command again and it resumes.
Exit status: 0 done, 1 a gate or a repair failed or was inconclusive, 2 bad input or config, 3 any other failure.
"""

import difflib
import io
import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags
from rich.console import Console

import fairjax
from fairjax.cli import command_line, listing
from fairjax.errors import InputError, printable

if TYPE_CHECKING:
    from fairjax.runs.job import Job


def _usage(values: flags.FlagValues) -> str:
    return f"{__doc__}\n" + "\n".join(f"  --{name:<11}{values[name].help}" for name in values if name != "h")


def _run(arguments: Sequence[str]) -> int:
    values, given, prefix = command_line.parse(arguments)
    if values.version:
        print(f"fairjax {fairjax.__version__}")
        return 0
    if values.list:
        print(listing.listing())
        return 0
    if values.config is None:
        if not values.help:
            nearest = difflib.get_close_matches(next(iter(given), ""), values, n=1)
            hint = f" Did you mean --{nearest[0]}?" if nearest else ""
            raise InputError(f"Name a job first, as in `fairjax audit`. --list shows the presets.{hint}")
        print(_usage(values))
        return 0

    from fairjax.cli import job_help, overrides  # these import JAX, which --list does not need
    from fairjax.runs import consent

    if values.help:
        print(printable(job_help.describe(values.config, given, prefix)))
        return 0
    job = overrides.resolve(values.config, given)
    with consent.to(overrides.given_keys(job, given)):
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
