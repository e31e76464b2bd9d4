"""Answers one query, or a series of them at an interactive prompt."""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from fairjax.data import text
from fairjax.engine import progress
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.search import report, wishes
from fairjax.search.answers import Answer
from fairjax.search.jobs.index import IndexModelsConfig
from fairjax.search.query import Index, Ranking

_PROMPT_HELP = (
    "Type a query, with NAME=VALUE to filter. Open with + to add to the last one, or - to drop a wish or filter. "
    "An empty line ends."
)


def _typed_lines() -> Iterator[str]:
    progress.say(_PROMPT_HELP)
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline().strip()):
            return
        yield line


def _without(tag: str, dropped: str) -> list[str]:
    """Removes a dropped wish from a tag. From a choice, only the named alternatives are removed."""
    if dropped not in tag:
        return [tag]
    options = [] if " or " in dropped else wishes.as_wish(tag).options
    kept = [option for option in options if dropped not in wishes.option_text(option)]
    return [wish.text for wish in kept[0]] if len(kept) == 1 else [wishes.need_of(kept).text] if kept else []


def _next_query(
    line: str, tags: list[str], filters: dict[str, Any], usual_filters: dict[str, Any]
) -> tuple[str, list[str], dict[str, Any]]:
    """Parses a typed line into the words to search for, and the tags and filters that now apply."""
    words = shlex.split(line.lstrip("+- ").replace("'", "’"))
    new_filters = dict(word.split("=", 1) for word in words if "=" in word)
    said = " ".join(word for word in words if "=" not in word)
    if line.startswith("+") and tags and said.lower().startswith("or "):
        return f"{tags[-1]} {said}", tags[:-1], filters | new_filters
    if line.startswith("+"):
        return said, tags, filters | new_filters
    if line.startswith("-"):
        kept = {name: value for name, value in filters.items() if name != said}
        return "", [rest for tag in tags for rest in _without(tag, said.lower())], kept | new_filters
    return said, [], usual_filters | new_filters


def _conversation(index: Index, usual_filters: dict[str, Any], options: dict[str, Any]) -> Iterator[tuple[str, Answer]]:
    tags: list[str] = []
    filters = usual_filters
    for line in _typed_lines():
        try:
            said, kept_tags, tried = _next_query(line, tags, filters, usual_filters)
            answer = index.search(said, tags=kept_tags, filters=tried, **options)
        except ValueError as error:  # a slip should not end the conversation
            yield line, Answer(tags, [], [str(error)])
            continue
        tags, filters = answer.tags, tried
        yield line, answer


class SearchJob(Job, name="search"):
    """Finds the entities whose reviews say what a query asks for, with the sentences that show it."""

    repeats = True
    prints = True

    models: IndexModelsConfig
    index: str
    """The SQLite file, or the workdir that holds it."""
    query: str | None = None
    """What to look for. null: read queries at a prompt, or from standard input."""
    filters: dict[str, Any] = Field(default_factory=dict)
    """Objective attributes, as in --filters.city=Toronto or --filters.stars='>=4'."""
    candidates: str | None = None
    """A file with an entity on each line. No others are considered."""
    top: PositiveInt = 5
    """How many entities to show."""
    format: Literal["text", "json"] = "text"
    """text, or json for one object a query."""
    learn: bool = True
    """Under the thesis's ranking, have the next indexing add the tags that the index lacks."""
    ranking: Ranking | None = None
    """evidence, or thesis for an index with trained models. null: evidence, unless the index is of format 1."""

    def run(self, workdir: Workdir) -> Result:
        listed = [line for _, line in text.lines(Path(self.candidates).expanduser())] if self.candidates else None
        options: dict[str, Any] = {"candidates": listed, "top": self.top, "learn": self.learn}
        answers = []
        with self.models.opened(self.index) as (store, tools):
            workdir.begin(index={"name": str(store.path)}, **tools.provenance)
            index = Index(store, tools, self.ranking)
            if self.query is None:
                asked = _conversation(index, self.filters, options)
            else:
                asked = iter([(self.query, index.search(self.query, filters=self.filters, **options))])
            for line, answer in asked:
                answers.append((line, answer))
                print(json.dumps(answer.as_json()) if self.format == "json" else report.as_text(answer), flush=True)
        workdir.stage_items({"query": line} | answer.as_json() for line, answer in answers)
        protocol = "sacss" if index.ranking == "thesis" else "review-agreement"
        result = Result("Subjective search", protocol, {}, {"items": len(answers)}, {"used": tools.precision})
        result.headline = [report.headline(*pair) for pair in answers[:1]]
        result.listings += (report.listing(*pair) for pair in answers)
        result.notices += (note for _, answer in answers for note in answer.notes)
        return result
