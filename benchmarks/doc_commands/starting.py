"""Runs the launcher as far as `Workdir.begin`, which every job calls once its inputs are checked."""

import contextlib
import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.doc_commands import stand_ins
from benchmarks.doc_commands.pages import Command
from fairjax import launch
from fairjax.cli import command_line
from fairjax.errors import InputError
from fairjax.models.hub import Source
from fairjax.runs import presets
from fairjax.runs.workdir import Workdir

# What needs a gated model or several accelerators is tried on a small model, on one device.
_BEYOND_ONE_MACHINE = {
    "model=meta-llama/Meta-Llama-3-70B": f"model={stand_ins.CHAT_MODEL}",
    "tensor_parallel=8": "tensor_parallel=1",
}


class _Started(BaseException):
    """It is no `Exception`, so that it passes the launcher's handlers."""


@contextlib.contextmanager
def _shrunk_models(folder: Path) -> Iterator[None]:
    """Within it, each Hub model is loaded as a small random copy."""
    open_source = Source.__init__

    def open_copy(source: Source, name: str, *arguments: Any, **options: Any) -> None:
        repository = name.partition("@")[0]
        if re.fullmatch(r"(?!runs/)\w[\w.-]*/[\w.-]+", repository) and not Path(name).exists():
            if not (folder / repository).exists():
                stand_ins.shrunk(repository, folder / repository)
            open_source(source, str(folder / repository), *arguments, **options)
            source.name, source.commit = name, "0" * 40
        else:
            open_source(source, name, *arguments, **options)

    def download_nothing(source: Source, *_: Any) -> Path:
        return source.folder

    with mock.patch.object(Source, "__init__", open_copy), mock.patch.object(Source, "_download", download_nothing):
        yield


@contextlib.contextmanager
def set_up(folder: Path, shrunk: bool) -> Iterator[str]:
    """Works in `folder`, and yields the URL of a stand-in server."""
    models = _shrunk_models(folder / "hub") if shrunk else contextlib.nullcontext()
    with contextlib.chdir(folder), models, stand_ins.chat_server() as server:
        yield server


def _provide_inputs(arguments: Sequence[str]) -> None:
    flags, overrides, _ = command_line.parse(arguments)
    if not flags.config:
        return
    stand_ins.provide(flags.config)
    for value in (*overrides.values(), *presets.read(flags.config).values()):  # a preset may name an earlier run
        stand_ins.provide(str(value))


def failure(command: Command, server: str) -> str | None:
    """Why the command does not start in the current folder, if it does not. Every URL in it becomes `server`."""
    arguments = [re.sub(r"https?://[^\s,]+", server, word) for word in command.arguments]
    for large, small in _BEYOND_ONE_MACHINE.items():
        arguments = [word.replace(large, small) for word in arguments]
    try:
        _provide_inputs(arguments)
    except InputError as error:
        return f"an input that could not be made: {error}"
    output = io.StringIO()
    with (
        tempfile.TemporaryDirectory() as workdir,
        mock.patch.object(Workdir, "begin", side_effect=_Started),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            status = launch.main([*arguments, f"--workdir={workdir}"])
        except _Started:
            return None
    only_prints = not {"--help", "--list", "--version"}.isdisjoint(arguments)
    return None if status == 0 and only_prints else f"exit status {status}: {output.getvalue()[-1500:].strip()}"
