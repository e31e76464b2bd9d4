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
import os
import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

import fairjax
from fairjax.cli import command_line, listing
from fairjax.errors import InputError, printable


def _run(arguments: Sequence[str]) -> tuple[str, int]:
    """Returns the text for standard output, and the exit status."""
    values, given, prefix = command_line.parse(arguments)
    if values.version:
        return f"fairjax {fairjax.__version__}\n", 0
    if values.list:
        return f"{listing.listing()}\n", 0
    if values.config is None:
        if values.help:
            return f"{__doc__}\n" + "".join(f"  --{n:<11}{values[n].help}\n" for n in values if n != "h"), 0
        nearest = difflib.get_close_matches(next(iter(given), ""), values, n=1)
        hint = f" Did you mean --{nearest[0]}?" if nearest else ""
        raise InputError(f"Name a job first, as in `fairjax audit`. --list shows the presets.{hint}")

    from fairjax.cli import job_help, overrides  # these import JAX, which --list does not need
    from fairjax.engine import mesh, progress, runtime
    from fairjax.report import terminal
    from fairjax.runs import consent, runner

    if values.help:
        return printable(job_help.describe(values.config, given, prefix)) + "\n", 0
    job, log = overrides.resolve(values.config, given), Console(stderr=True)
    runtime.tune_process()
    runtime.join_hosts()
    path = Path(values.workdir or runner.default_workdir(values.config, job, values.overwrite)).expanduser()
    with (
        consent.to(overrides.given_keys(job, given)),
        runtime.quiet_cache(),
        progress.shown(log if mesh.is_leader() else None),
        runner.claim(job, path, values.overwrite) as workdir,
    ):
        runner.publish(job.run(workdir), job, workdir)

    output, gate = Console(), workdir.document["gate"]
    with output.capture() as summary:
        if mesh.is_leader():
            if not job.prints:
                terminal.print_summary(workdir.document, output)
            places = f"Results: {path}\nReport:  {path / 'report.html'}"
            (log if job.prints else output).print(places, markup=False, highlight=False, soft_wrap=True)
    return summary.get(), 1 if gate and not gate["passed"] else 0


def _run_in_workdir(arguments: Sequence[str]) -> tuple[str, int]:
    """Runs the command. If it fails, no earlier pass is left in a named workdir for CI to read."""
    if not (workdir := command_line.named_workdir(arguments)):
        return _run(arguments)
    from fairjax.runs import ci_files

    with ci_files.withdrawn_on_failure(workdir):
        return _run(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a label that the terminal cannot show must not fail the run
    status = 141  # as for SIGPIPE, if the reader leaves before the job has finished
    try:
        text, status = _run_in_workdir(sys.argv[1:] if arguments is None else arguments)
        print(text, end="", flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail too
    except (InputError, OSError) as error:
        full = isinstance(error, OSError) and re.search("no space|disk|quota|too large|cannot write", str(error), re.I)
        message = f"{str(error).rstrip('.')}. Make room, and run the same command to continue." if full else error
        print(printable(f"fairjax: error: {message}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("fairjax: interrupted. Run the same command to continue.", file=sys.stderr)
        return 130
    except Exception:  # Python's own status would be 1, which means a failed gate
        print(printable(traceback.format_exc()), end="", file=sys.stderr)
        return 3
    return status


if __name__ == "__main__":
    sys.exit(main())
