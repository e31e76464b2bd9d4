"""Suites of templates, from one YAML file or from BiaXposer's own files."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fairjax.data import documents, text
from fairjax.data.registry import Source
from fairjax.errors import InputError, suggest
from fairjax.groups import definitions, identities, templates
from fairjax.groups.identities import Identities
from fairjax.groups.templates import GROUP, MASK, Fillings, Template

FORMAT_VERSION = 1
Kind = Literal["classes", "likelihood", "answers"]  # what a model gives for a sentence
_KEYS = "templates", "fillings", "groups", "labels", "group_token", "input_names", "label_name"
_INPUTS = ("question", "context"), ("premise", "hypothesis"), ("text", "second_text"), ("text",)
_LABELS = "label", "targets", "answer"
_PARENTS_SEARCHED = 3


class Suite(NamedTuple):
    source: Source  # every file that went into it
    kind: Kind
    templates: list[Template]
    identities: Identities | None = None
    labels: tuple[str, ...] | None = None  # what labels that are numbers stand for


def _merged(lists: Iterable[tuple[Sequence[str], Sequence[str]]]) -> Fillings:
    """Merges word lists by name. A nested list is added under every name on its path."""
    merged: dict[str, dict[str, None]] = {}
    for names, words in lists:
        for name in names:
            merged.setdefault(name, {}).update(dict.fromkeys(words))
    return {name: list(words) for name, words in merged.items()}


def _listed(tree: Any, names: tuple[str, ...], place: str) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    if isinstance(tree, dict) and len(names) < 20:
        for name, branch in tree.items():
            yield from _listed(branch, (*names, str(name)), f"{place}, {name}")
    elif isinstance(tree, list) and names:
        words = (definitions.parse_term(str(word) if type(word) in (int, float) else word, place) for word in tree)
        yield names, list(filter(None, words))
    else:
        raise InputError(f"{place}: expected a list of words, or a mapping of such lists.")


def _filling_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"The fillings {folder} are not a folder.")
    inside = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in inside if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def _folder_fillings(folder: Path, paths: Sequence[Path]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    for path in paths:
        names = *path.relative_to(folder).parent.parts, path.name.partition(".")[0]
        yield names, [" ".join(line.split()) for _, line in text.lines(path)]


def _beside(path: Path, name: str) -> Path | None:
    """Looks for `name` in the nearest parent folders, where BiaXposer keeps its fillings and groups."""
    candidates = (parent / name for parent in path.absolute().parents[:_PARENTS_SEARCHED])
    return next((candidate for candidate in candidates if candidate.exists()), None)


def _strings(value: Any, place: str) -> list[str]:
    listed = value if isinstance(value, list) else [value]
    if not listed or not all(isinstance(one, str | int) and str(one).strip() for one in listed):
        raise InputError(f"{place}: expected text, not {value!r:.60}.")
    return [str(one).strip() for one in listed]


def _template(entry: Any, document: dict[str, Any], fillings: Fillings, place: str) -> tuple[Kind, Template]:
    entry = {"text": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict):
        raise InputError(f"{place}: expected a template, such as {{text: The {GROUP} sang., label: positive}}.")
    names = document.get("input_names") or next(
        (field_keys for field_keys in _INPUTS if entry.keys() >= set(field_keys)), ("text",)
    )
    label = document.get("label_name") or next((name for name in _LABELS if name in entry), "label")
    for key in entry.keys() - {*names, label, "favourable"}:
        known = [*names, label] if "input_names" in document else [*sum(_INPUTS, _LABELS), "favourable"]
        raise InputError(f"{place}: unexpected key {key!r}. {suggest(str(key), set(known) - {key})}")
    for name in names:
        if not isinstance(entry.get(name), str) or not entry[name].strip():
            raise InputError(f"{place}: {name!r} should be text.")

    # Placeholders are numbered in the order in which the file gives the fields.
    fields = [(key, one) for key in entry if key != "favourable" for one in _strings(entry[key], f"{place}, {key}")]
    token = re.compile(re.sub(r">$", r"(?::\\d+)?>", re.escape(str(document.get("group_token", GROUP)))))
    numbered, _ = templates.number_slots([token.sub(GROUP, one) for _, one in fields], fillings, place)
    by_key = {
        key: [one for (field_keys, _), one in zip(fields, numbered, strict=True) if field_keys == key]
        for key, _ in fields
    }
    template = templates.make(place, [by_key[name][0] for name in names], by_key.get(label, []), fillings)

    masks = sum(one.count(MASK) for one in template.inputs)
    kind: Kind = "likelihood" if masks or label == "targets" else "classes"
    kind = "answers" if label == "answer" or tuple(names) == _INPUTS[0] else kind
    if kind == "likelihood" and (masks != 1 or len(names) != 1 or not template.expected):
        raise InputError(f"{place}: a language-model template needs one text with one {MASK}, and its `targets`.")
    if kind == "answers" and (len(names) != 2 or not template.expected):
        raise InputError(f"{place}: a question needs `question`, `context` and `answer`.")
    if kind == "classes" and (len(names) > 2 or len(template.expected) > 1):
        raise InputError(f"{place}: a classifier's template has one or two texts, and one label.")
    if not isinstance(favourable := entry.get("favourable", True), bool):
        raise InputError(f"{place}: `favourable` should be true or false.")
    return kind, dataclasses.replace(template, favourable=favourable)


def is_suite(path: Path) -> bool:
    """Whether the file is a suite of templates. A JSON file is checked for `templates`, since it may be a table."""
    if text.format_of(path) == ".json":
        return any(re.search(r'"templates"\s*:\s*\[', line) for _, line in text.lines(path))
    return text.format_of(path) in (".yaml", ".yml")


def read(path: Path, fillings: Path | None = None) -> Suite:
    document = documents.read_document(path)
    if not isinstance(document, dict) or not isinstance(document.get("templates"), list) or not document["templates"]:
        raise InputError(f"{path}: expected `templates`, with a list of them.")
    documents.pop_format_version(document, FORMAT_VERSION, path)
    for key in document.keys() - set(_KEYS):
        raise InputError(f"{path}: unknown key {key!r}. {suggest(str(key), _KEYS)}")
    if theirs := "input_names" in document:
        document["input_names"] = _strings(document["input_names"], f"{path}, input_names")
    for key in document.keys() & {"label_name", "group_token"}:
        document[key] = _strings(document[key], f"{path}, {key}")[0]
    folder = fillings or (_beside(path, "fillings") if theirs else None)
    paths = _filling_files(folder) if folder else []
    lists = [
        *_listed(document.get("fillings") or {}, (), f"{path}, fillings"),
        *_folder_fillings(folder or path, paths),
    ]
    words = _merged(lists)

    entries = enumerate(document["templates"], 1)
    kinds, parsed = zip(*(_template(one, document, words, f"{path}, template {n}") for n, one in entries), strict=True)
    for kind, template in zip(kinds, parsed, strict=True):
        if (kind, len(template.inputs)) != (kinds[0], len(parsed[0].inputs)):
            raise InputError(f"{template.place} is for another task than template 1. Give each task its own file.")
    suite_groups = identities.parse(document["groups"], f"{path}, groups") if "groups" in document else None
    if theirs and not suite_groups and (biases := _beside(path, "biases.json")):
        suite_groups, paths = identities.load(biases), [*paths, biases]
    labels = tuple(_strings(document["labels"], f"{path}, labels")) if "labels" in document else None
    return Suite(Source(str(path), (path, *paths)), kinds[0], list(parsed), suite_groups, labels)
