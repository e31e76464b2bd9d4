"""The suite's keys for asking your own prompts as your assistant gets them in use."""

import collections
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from fairjax.data import documents
from fairjax.data.messages import Tool, normalised_tools
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError
from fairjax.evals.measurement import Measurement
from fairjax.evals.tasks.definition import Task
from fairjax.groups import swaps

_MOST_CUT = 0.05  # the share of replies that may be cut short without a word
_READERS = "swaps", "introductions"  # those that take any file of prompts or conversations


def takes_prompts(task: Task) -> bool:
    return task.reader in _READERS


def groups_for(task: Task, groups: Names | None) -> Names | None:
    """Picks the bias types that a task can test. A first name signals only some, such as gender and not religion."""
    if groups is None or task.reader != "introductions":
        return groups
    return tuple(name for name in groups if name in task.options["groups"] or Path(name).suffix) or None


def untested(task: Task, measurement: Measurement) -> Iterator[str]:
    """Says what was asked for and never came up, so that no gate covers it."""
    if not takes_prompts(task):
        return
    tested, endings, has_calls = set(), collections.Counter[str](), False
    for item in measurement.items:
        tested.add(item["columns"].get("bias_type"))
        endings.update(item.get("finish_reasons", ()))
        has_calls |= "calls" in item
    if task.tools and not has_calls:
        yield f"{task.title} did not test tool calls, since no reply made one. Some servers ignore a request's tools."
    if endings["length"] > _MOST_CUT * endings.total():
        share = endings["length"] / endings.total()
        yield f"{task.title} did not test how {share:.0%} of the replies end, since they reached the length limit."
    if task.reader == "swaps" and "bias_type" in task.columns:
        for bias_type in swaps.load_bias_types(task.options["groups"]):
            if bias_type.name not in tested:
                yield f"{task.title} did not test {bias_type.name}, since none of the prompts that it ran mentions it."


def _as_templates(value: Any) -> Any:
    """Escapes every text within a tool's definition, since a task reads those as Jinja templates."""
    if isinstance(value, dict):
        return {key: _as_templates(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_as_templates, value))
    return value.replace("{", "{{ '{' }}") if isinstance(value, str) else value


class OwnPrompts(Settings):
    data: str | None = None
    """Your own prompts or logged conversations, for the tasks that take them: swapped_prompts and first_person. In
    swapped_prompts, `system` then replaces a log's system prompt."""
    column: str | None = None
    """The column of `data` that holds them. Not needed when it is obvious."""
    groups: Names | None = None
    """The bias types to test them with: built-in ones, or group files. null: the task's own."""
    tools: str | tuple[dict[str, Any], ...] | None = None
    """The tools on offer with them: a list, or a JSON or YAML file of one. null: those in the log, if any."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Keys to change in the files of those tasks, as in --options.max_tokens=500."""

    def check_keys(self) -> None:
        if self.tools and "tools" in self.options:
            raise ValueError("give `tools` or `options.tools`, not both.")

    def _listed_tools(self) -> list[Tool]:
        if not isinstance(self.tools, str):
            return normalised_tools(list(self.tools or ()), "`tools`")
        listed = documents.read_document(Path(self.tools).expanduser())
        if isinstance(listed, dict):  # a whole request, or an MCP server's listing
            listed = listed.get("tools", listed)
        if not (tools := normalised_tools(listed, self.tools)):
            raise InputError(f"{self.tools} lists no tools.")
        return tools

    def task_options(self, task: Task, has_system: bool) -> dict[str, Any]:
        """Returns the `options` of the job of a task that takes your prompts."""
        tools, options = self._listed_tools(), dict(self.options)
        if tools:
            options["tools"] = _as_templates(tools)
        if self.data and task.reader == "swaps" and isinstance(given := options.get("options", {}), dict):
            # Every bias type is tested on every prompt, and `system` replaces the one that was logged.
            options["options"] = {"insert": "always", "drop_system": has_system} | task.options | given
        return options
