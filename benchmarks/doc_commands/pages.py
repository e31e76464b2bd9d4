"""Finds the launcher's commands in the README and the docs."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairjax.cli import command_line

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
_PROGRAM = re.compile(r"(?:\$ )?(?:fairjax|scripts/run|python -m fairjax\.launch) +|(?=--config=)")
# Usage lines name no preset, so these stand for one.
_PLACEHOLDERS = {"NAME": "audit", "JOB": "audit", "PRESET": "debias_gpt2"}


class Command(NamedTuple):
    page: str
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.page}: fairjax {shlex.join(self.arguments)}"


def _lines_of_code(page: str) -> Iterator[str]:
    for language, block in _BLOCK.findall(page):
        if language in ("sh", "console"):
            yield from block.replace("\\\n", " ").splitlines()
    yield from re.findall(r"`([^`\n]+)`", _BLOCK.sub("", page))


def commands(root: Path = ROOT) -> list[Command]:
    """Each one once. A synopsis is no command, and nor are settings that name no preset."""
    found: dict[tuple[str, ...], Command] = {}
    for path in (root / "README.md", *sorted((root / "docs").rglob("*.md"))):
        for line in _lines_of_code(path.read_text()):
            if (program := _PROGRAM.match(line)) and "KEY=VALUE" not in line:
                words = shlex.split(line[program.end() :], comments=True)
                arguments = tuple(_PLACEHOLDERS.get(word, word) for word in words)
                flags = command_line.parse(arguments).flags
                if flags.config or flags.list or flags.version:
                    found.setdefault(arguments, Command(str(path.relative_to(root)), arguments))
    return list(found.values())
