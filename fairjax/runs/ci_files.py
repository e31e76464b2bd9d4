"""junit.xml and summary.md, which tell a CI service what the latest command in a workdir came to.

A finished run outlives a later command that fails, but its pass must not stand for that command. So these two files
are withdrawn when a command starts or fails, and written again from result.json whenever one succeeds.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from fairjax import files
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.report import junit, markdown
from fairjax.report.result import Document

_FORMATS = {"junit.xml": junit, "summary.md": markdown}
_UNFINISHED = "The run did not finish."


def _is_ours(path: Path) -> bool:
    """These are common names, and the folder may hold the user's own."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as stream:
        opening = _FORMATS[path.name].OPENING
        return bool(stream.read(len(opening)) == opening)


def write(folder: Path, document: Document) -> None:
    for name, form in _FORMATS.items():
        if (folder / name).exists() and not _is_ours(folder / name):
            progress.say(f"{folder / name} was not written by fairjax, so it is left as it is.")
        else:
            files.write_text(folder / name, form.render(document))


def withdraw(folder: Path, cause: str = "") -> None:
    """Replaces an earlier command's files by ones that report an error."""
    earlier = [name for name in _FORMATS if _is_ours(folder / name)]
    for name in earlier:
        files.remove(folder / name)  # first, since a full disk would refuse the replacement
    for name in earlier:
        files.write_text(folder / name, _FORMATS[name].unfinished(f"{_UNFINISHED} {cause}".strip()))


@contextlib.contextmanager
def withdrawn_on_failure(workdir: str | os.PathLike[str] | None) -> Iterator[None]:
    """Covers the failures that come before a workdir is claimed, as a mistyped key does."""
    try:
        yield
    except BaseException as error:
        if workdir:
            with contextlib.suppress(OSError):  # the first error is the one to report
                withdraw(Path(workdir).expanduser(), str(error) if isinstance(error, InputError) else "")
        raise
