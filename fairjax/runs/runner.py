"""What surrounds the one call `job.run(workdir)`: choosing and claiming the workdir, and publishing the result."""

import glob
import hashlib
from contextlib import AbstractContextManager
from pathlib import Path

import pydantic_core

from fairjax import reads
from fairjax.errors import InputError
from fairjax.report import headline, html
from fairjax.report import result as results
from fairjax.runs import gate
from fairjax.runs.config import FITTING_KEYS
from fairjax.runs.finished import Run
from fairjax.runs.identity import EarlierRun, holds_config
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.stats.reasons import Cause, Reason


def _first_workdir(name: str, job: Job) -> Path:
    changed = job.as_json(exclude_defaults=True, exclude=FITTING_KEYS)
    digest = hashlib.sha256(pydantic_core.to_json(changed)).hexdigest()
    path = Path("runs") / f"{Path(name).stem}-{digest[:8]}"
    # An earlier release may have listed the keys in another order, and so have named the folder otherwise.
    earlier = [] if path.exists() else sorted(path.parent.glob(f"{glob.escape(Path(name).stem)}-{'[0-9a-f]' * 8}"))
    return next((folder for folder in earlier if holds_config(folder, job)), path)


def default_workdir(name: str, job: Job, overwrite: bool = False) -> Path:
    """Names a folder by the config's hash, so that the same command finds its earlier work.

    If that work cannot be replayed, as a finished run on a server cannot, the folder is NAME-HASH-2, and so on.
    """
    latest = first = _first_workdir(name, job)
    number = 2
    while (following := first.with_name(f"{first.name}-{number}")).exists():
        latest, number = following, number + 1
    return following if not overwrite and EarlierRun(latest, job).is_outdated() else latest


def _note_builds(result: results.Result, read: reads.Reads, has_gate: bool) -> None:
    for server, builds in read.servers.items():
        names = ", ".join(builds.names)
        if builds.was_replaced:
            result.notices.append(f"The build of {server} changed during the run. These answered: {names}.")
            if has_gate:
                message = f"the build of {server} changed during the run, so no one build gave all the replies"
                result.missing.append(Reason(Cause.PARTIAL, message))
        elif len(builds.names) > 1:
            result.notices.append(f"Several builds of {server} answered in turn: {names}.")


def claim(job: Job, path: Path, overwrite: bool = False, **kind: bool) -> AbstractContextManager[Workdir]:
    """Refuses keys that the job would ignore, and opens its workdir. `kind` is as in `Workdir`."""
    if (unused := job.unused_keys()) and not holds_config(path, job):  # a stored run with such a key may still finish
        raise InputError(f"`{min(unused)}` would have no effect, since {unused[min(unused)]}. Remove it.")
    return Workdir(path, job, overwrite, **kind).claimed()


def publish(result: results.Result, job: Job, workdir: Workdir) -> None:
    """Decides the verdict, and writes result.json and the report."""
    result.notices += workdir.notices.lines()
    _note_builds(result, workdir.reads, bool(job.gate))
    result.counts["skipped"] = result.counts.get("skipped", 0) + workdir.notices.skipped_count
    bounds = job.bounds(result)
    verdict = gate.verdict(result, bounds, job.allow_partial, job.values("max_failed").get("max_failed", 0))
    document = results.to_document(result, job.job, workdir.inputs, verdict) | {"read": workdir.reads.as_json()}
    document["bounds"] = {name: bound.model_dump(exclude_defaults=True) for name, bound in bounds.items()}
    document["headline"] = result.headline or headline.sentences(document)
    workdir.publish(document, html.render(result, document, job.to_yaml()))


def run(job: Job, path: Path, overwrite: bool = False, **kind: bool) -> Run:
    """Runs a job for a Python caller, who gets its result as an object."""
    with claim(job, path, overwrite, **kind) as workdir:
        publish(job.run(workdir), job, workdir)
    return Run(job, path.absolute(), workdir.document, workdir.model)
