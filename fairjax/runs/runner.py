"""Runs a job in its workdir."""

import glob
import hashlib
from pathlib import Path

import pydantic_core

from fairjax import notices, reads
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.report import headline, html
from fairjax.report import result as results
from fairjax.runs import gate
from fairjax.runs.config import FITTING_KEYS
from fairjax.runs.finished import Run
from fairjax.runs.identity import EarlierRun, holds_config
from fairjax.runs.job import Job
from fairjax.runs.workdir import AlreadyFinished, Workdir
from fairjax.stats.reasons import Cause, Reason


def _first_workdir(name: str, job: Job) -> Path:
    changed = job.as_json(exclude_defaults=True, exclude=FITTING_KEYS)
    digest = hashlib.sha256(pydantic_core.to_json(changed)).hexdigest()
    path = Path("runs") / f"{Path(name).stem}-{digest[:8]}"
    # An earlier release may have listed the keys in another order, and so have named the folder otherwise.
    earlier = [] if path.exists() else sorted(path.parent.glob(f"{glob.escape(Path(name).stem)}-{'[0-9a-f]' * 8}"))
    return next((folder for folder in earlier if holds_config(folder, job)), path)


def default_workdir(name: str, job: Job, overwrite: bool = False) -> Path:
    """The same command finds its earlier work, and a different one gets a folder of its own.

    Where that work cannot stand for today, as a finished run on a server cannot, it gets NAME-HASH-2, and so on.
    """
    latest = first = _first_workdir(name, job)
    number = 2
    while (following := first.with_name(f"{first.name}-{number}")).exists():
        latest, number = following, number + 1
    return following if not overwrite and EarlierRun(latest, job).is_spent() else latest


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


def _finish(job: Job, workdir: Workdir) -> results.Document:
    try:
        with notices.collected() as noticed:
            result = job.run(workdir)
    except AlreadyFinished:
        progress.say("This run has already finished; --overwrite would repeat it.")
        return results.read_document(workdir.path / "result.json")
    result.notices += noticed.lines()
    _note_builds(result, workdir.reads, bool(job.gate))
    result.counts["skipped"] = result.counts.get("skipped", 0) + noticed.skipped_count
    verdict = gate.verdict(result, job.bounds(result), job.allow_partial, job.values("max_failed").get("max_failed", 0))
    document = results.to_document(result, job.job, workdir.inputs, verdict)
    document["read"] = workdir.reads.as_json()
    document["headline"] = result.headline or headline.sentences(document)
    workdir.publish(document, html.render(result, document, job.to_yaml()))
    return document


def run(job: Job, path: Path, overwrite: bool = False, temporary: bool = False, is_part: bool = False) -> Run:
    # A run that an earlier release began with such a key may still finish.
    if (unused := job.unused_keys()) and not holds_config(path, job):
        key = min(unused)
        raise InputError(f"`{key}` would have no effect, since {unused[key]}. Remove it.")
    with Workdir(path, job, overwrite, temporary, is_part).claimed() as workdir:
        document = _finish(job, workdir)
    return Run(job, path.absolute(), document, workdir.model)
