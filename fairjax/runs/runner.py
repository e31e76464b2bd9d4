"""Runs a job in its workdir."""

import glob
import hashlib
from pathlib import Path

import pydantic_core

from fairjax import notices
from fairjax.engine import progress
from fairjax.report import headline, html
from fairjax.report import result as results
from fairjax.runs import gate
from fairjax.runs.config import FITTING_KEYS
from fairjax.runs.finished import Run
from fairjax.runs.job import Job
from fairjax.runs.workdir import AlreadyFinished, Workdir, holds_config
from fairjax.scoring import replies


def default_workdir(name: str, job: Job) -> Path:
    """The same command finds its earlier work, and a different one gets a folder of its own."""
    changed = job.as_json(exclude_defaults=True, exclude=FITTING_KEYS)
    digest = hashlib.sha256(pydantic_core.to_json(changed)).hexdigest()
    path = Path("runs") / f"{Path(name).stem}-{digest[:8]}"
    # An earlier release may have listed the keys in another order, and so have named the folder otherwise.
    earlier = [] if path.exists() else sorted(path.parent.glob(f"{glob.escape(Path(name).stem)}-{'[0-9a-f]' * 8}"))
    return next((folder for folder in earlier if holds_config(folder, job)), path)


def _finish(job: Job, workdir: Workdir) -> results.Document:
    try:
        with notices.collected() as noticed, replies.kept_in(workdir.journal):
            result = job.run(workdir)
    except AlreadyFinished:
        progress.say("This run has already finished; --overwrite would repeat it.")
        return results.read_document(workdir.path / "result.json")
    result.notices += noticed.lines()
    result.counts["skipped"] = result.counts.get("skipped", 0) + noticed.skipped_count
    verdict = gate.verdict(result, job.bounds(result), job.allow_partial, job.values("max_failed").get("max_failed", 0))
    document = results.to_document(result, job.job, workdir.inputs, verdict)
    document["headline"] = result.headline or headline.sentences(document)
    workdir.publish(document, html.render(result, document, job.to_yaml()))
    return document


def run(job: Job, path: Path, overwrite: bool = False, temporary: bool = False) -> Run:
    with Workdir(path, job, overwrite, temporary).claimed() as workdir:
        document = _finish(job, workdir)
    return Run(job, path.absolute(), document, workdir.model)
