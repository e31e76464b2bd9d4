"""The suite's keys for asking your own prompts as your assistant gets them in use."""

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

_READERS = "swaps", "introductions"  # those that take any file of prompts or conversations


def takes_prompts(task: Task) -> bool:
    return task.reader in _READERS


def groups_for(task: Task, groups: Names | None) -> Names | None:
    """Picks the bias types that a task can test. A first name signals only some, such as gender and not religion."""
    if groups is None or task.reader != "introductions":
        return groups
    return tuple(name for name in groups if name in task.options["groups"] or Path(name).suffix) or None


def untested(task: Task, measurement: Measurement) -> Iterator[str]:
    """Names the bias types that were asked for and have no items, since a gate on every subgroup cannot cover them."""
    if task.reader == "swaps" and "bias_type" in task.columns:
        tested = {item["columns"]["bias_type"] for item in measurement.items}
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
    """Your own prompts or logged conversations, for the tasks that take them: swapped_prompts and first_person."""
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

    def task_options(self) -> dict[str, Any]:
        """Returns the `options` of the job of a task that takes your prompts."""
        tools = self._listed_tools()
        return self.options | ({"tools": _as_templates(tools)} if tools else {})
