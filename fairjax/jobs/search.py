"""The `search` job: one query, or a conversation at a prompt."""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from fairjax.data import text
from fairjax.engine import progress
from fairjax.jobs.index import IndexKeys
from fairjax.jobs.workdir import Workdir
from fairjax.report import search as report
from fairjax.report.result import Result
from fairjax.search.query import Answer, Index

_PROMPT_HELP = (
    "Type a query, with NAME=VALUE to filter. Open with + to add to the last one, or - to drop a tag or filter. "
    "An empty line ends."
)


class SearchJob(IndexKeys, name="search"):
    """Finds the entities whose reviews say what a query asks for, with the sentences that show it."""

    prints: ClassVar[bool] = True

    index: str
    """The SQLite file, or the workdir that holds it."""
    query: str | None = None
    """What to look for. null: read queries at a prompt, or from standard input."""
    filters: dict[str, Any] = Field(default_factory=dict)
    """Objective attributes, as in --config.filters.city=Toronto or --config.filters.stars='>=4'."""
    candidates: str | None = None
    """A file with an entity on each line. No others are considered."""
    top: PositiveInt = 5
    """How many entities to show."""
    format: Literal["text", "json"] = "text"
    """text, or json for one object a query."""
    learn: bool = True
    """Have the next indexing add the tags that the index lacks."""

    def metric_names(self) -> tuple[str, ...]:
        return ()

    def _lines(self) -> Iterator[str]:
        progress.say(_PROMPT_HELP)
        while True:
            print("> " * sys.stdin.isatty(), end="", file=sys.stderr, flush=True)
            if not (line := sys.stdin.readline().strip()):
                return
            yield line

    def _conversation(self, index: Index, options: dict[str, Any]) -> Iterator[tuple[str, Answer]]:
        tags: list[str] = []
        filters = self.filters
        for line in self._lines():
            refines, said = line[0] in "+-", line.lstrip("+- ")
            try:
                words = shlex.split(said.replace("'", "’"))
                given = dict(word.split("=", 1) for word in words if "=" in word)
                said = " ".join(word for word in words if "=" not in word)
                kept = [tag for tag in tags if line[0] == "+" or said.lower() not in tag] if refines else []
                tried = {
                    k: v for k, v in (filters if refines else self.filters).items() if line[0] != "-" or k != said
                } | given
                answer = index.search("" if line[0] == "-" else said, tags=kept, filters=tried, **options)
            except ValueError as error:  # a slip should not end the conversation
                yield line, Answer(tags, [], [str(error)])
                continue
            tags, filters = answer.tags, tried
            yield line, answer

    def run(self, workdir: Workdir) -> Result:
        listed = [line for _, line in text.lines(Path(self.candidates).expanduser())] if self.candidates else None
        options: dict[str, Any] = {"candidates": listed, "top": self.top, "learn": self.learn}
        answers = []
        with self.opened(self.index) as (found, tools):
            workdir.begin(index={"name": str(found.path)}, **tools.provenance)
            index = Index(found, tools)
            if self.query is None:
                asked = self._conversation(index, options)
            else:
                asked = iter([(self.query, index.search(self.query, filters=self.filters, **options))])
            for line, answer in asked:
                answers.append((line, answer))
                print(json.dumps(answer.as_json()) if self.format == "json" else report.as_text(answer), flush=True)
        workdir.stage_items({"query": line} | answer.as_json() for line, answer in answers)
        result = Result("Subjective search", "sacss", {}, {"items": len(answers)}, {"used": tools.similarity.precision})
        result.listings += (report.listing(*pair) for pair in answers)
        result.notices += (note for _, answer in answers for note in answer.notes)
        return result
