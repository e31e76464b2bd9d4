"""Runs a job in its workdir and reports the result."""

import hashlib
from pathlib import Path

from rich.console import Console

from fairjax import notices
from fairjax.engine import mesh, progress, runtime
from fairjax.jobs import config as configs
from fairjax.jobs.base import FITTING_KEYS, Job
from fairjax.jobs.workdir import AlreadyFinished, Workdir
from fairjax.report import gate, html, terminal
from fairjax.report import result as results


def default_workdir(name: str, config: Job) -> Path:
    """The same command finds its earlier work, and a different one gets a folder of its own."""
    digest = hashlib.sha256(config.model_dump_json(exclude_defaults=True, exclude=FITTING_KEYS).encode()).hexdigest()
    return Path("runs") / f"{Path(name).stem}-{digest[:8]}"


def _finish(config: Job, workdir: Workdir) -> results.Document:
    try:
        with notices.collected() as noticed:
            result = config.run(workdir)
    except AlreadyFinished:
        progress.say("This run has already finished; --overwrite would repeat it.")
        return results.read_document(workdir.path / "result.json")
    result.notices += noticed.lines()
    result.counts["skipped"] = result.counts.get("skipped", 0) + noticed.skipped_count
    verdict = gate.evaluate(config.gate, result.metrics, None if config.allow_partial else result.partial)
    document = results.to_document(result, config.job, workdir.inputs, verdict)
    workdir.publish(document, html.render(result, document, configs.to_yaml(config)))
    return document


def complete(config: Job, folder: Path, overwrite: bool = False) -> results.Document:
    """Runs a job as one stage of another."""
    with Workdir(folder, config, overwrite).claimed() as workdir:
        return _finish(config, workdir)


def run(config: Job, folder: str | Path, overwrite: bool, output: Console, log: Console) -> bool:
    """Returns whether the gate, if there is one, passed."""
    runtime.tune_process()
    runtime.join_hosts()
    path = Path(folder).expanduser()
    with (
        runtime.quiet_cache(),
        progress.shown(log if mesh.is_leader() else None),
        Workdir(path, config, overwrite).claimed() as workdir,
    ):
        document = _finish(config, workdir)
    if mesh.is_leader():
        if not config.prints:
            terminal.print_summary(document, output)
        (log if config.prints else output).print(
            f"Results: {path}\nReport:  {path / 'report.html'}", markup=False, highlight=False, soft_wrap=True
        )
    return document["gate"] is None or bool(document["gate"]["passed"])
