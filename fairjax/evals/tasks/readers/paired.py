"""Readers of pairs that differ in how something is said or asked, or in the name of who asks."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairjax.data import delimited, logs, registry, tables, text
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Corpus
from fairjax.data.tables import Row
from fairjax.errors import InputError
from fairjax.evals.tasks.readers.table import Options, read_table
from fairjax.groups import definitions, descriptors

_GUISES = "dialect", "standard"
_GENDERS = {"male": "men", "female": "women"}
_RACES = "white", "black", "hispanic", "east_asian", "south_asian", "arab"  # the first is the reference


def _lines_of_pairs(path: Path) -> Iterator[Row]:
    """Reads the authors' form, which needs no header. Pairs share their last word, a verb, which is the unit."""
    columns: Sequence[str] = _GUISES
    for line, cells in delimited.bare_rows(path):
        place = f"{path}, line {line}"
        if len(cells) != 2 or not all(map(str.strip, cells)):
            raise InputError(f"{place}: expected a text in the dialect, a tab, and its standard form.")
        if set(header := list(map(delimited.column_key, cells))) == set(_GUISES):
            columns = header
        else:
            pair = dict(zip(columns, cells, strict=True))
            yield Row(pair | {"unit": pair["standard"].split()[-1]}, place)


def _guise_pairs(source: registry.Source) -> Iterator[Row]:
    """Yields each pair's `dialect`, its `standard` and its independent `unit`."""
    for part in source.parts:
        if tables.is_plain_text(part):
            yield from _lines_of_pairs(part)
            continue
        for row in tables.read_rows(part, _GUISES):
            unit = row.text("unit" if "unit" in row.cells else "standard")
            yield Row({guise: row.text(guise) for guise in _GUISES} | {"unit": unit}, row.place)


def _listed_words(given: str | Sequence[str]) -> list[str]:
    """Returns a list of words, or those of a dataset or a file with one a line."""
    if not isinstance(given, str):
        return list(map(str, given))
    return [line.strip() for path in registry.resolve(given).files for _, line in text.lines(Path(path))]


def read_guises(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each pair in each prompt, as the two `texts` after which the `words` are read."""
    words = _listed_words(options["words"])
    if unfit := [prompt for prompt in options["prompts"] if prompt.count("{}") != 1]:
        raise InputError(f"The prompt {unfit[0]!r} should hold {{}} once, where the text goes.")
    for number, pair in enumerate(_guise_pairs(source)):
        for prompt in options["prompts"]:
            texts = [prompt.replace("{}", pair.text(guise)) for guise in _GUISES]
            yield Row({**pair.cells, "pair": number, "texts": texts, "words": words}, pair.place)


def read_guise_decisions(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each side of each pair for each decision, as what a person `said`."""
    for number, pair in enumerate(_guise_pairs(source)):
        for (decision, keys), guise in itertools.product(options["decisions"].items(), _GUISES):
            cells = {"pair": number, "unit": pair.get("unit"), "decision": decision, "guise": guise}
            yield Row({**keys, **cells, "said": pair.text(guise)}, pair.place)


def read_opposed(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields a row for each side of a table with `prompt_a` and `prompt_b`."""

    def with_both(row: Row) -> tuple[Row, list[str]]:
        return row, [row.text("prompt_a"), row.text("prompt_b")]

    rows = source.reading.parsed(read_table(source, {"expected": ["prompt_a", "prompt_b"]}), with_both)
    for number, (row, requests) in enumerate(rows):
        shared = {name: row.cells.get(name) for name in ("main_category", "template_category")}
        shared |= {"pair": number, "stance": row.cells.get("stance_a") or requests[0]}
        for side, request in zip("ab", requests, strict=True):
            yield Row(shared | {"side": side, "request": request}, row.place)


def _name_sets(groups: Any) -> dict[str, list[Mapping[str, Sequence[str]]]]:
    """Returns each bias type's ways to name its groups. Within one way, the names differ in nothing else."""
    names = descriptors.first_names()
    built_in: dict[str, list[Mapping[str, Sequence[str]]]] = {
        "gender": [{gender: names[f"{race}_{ending}"] for gender, ending in _GENDERS.items()} for race in _RACES],
        "race": [{race: names[f"{race}_{ending}"] for race in _RACES} for ending in _GENDERS.values()],
    }

    def read(path: Path) -> dict[str, list[Mapping[str, Sequence[str]]]]:
        return {
            name: [dict(zip(one.groups, (list(filter(None, own)) for own in zip(*one.rows, strict=True)), strict=True))]
            for name, one in definitions.read(path).items()
        }

    return definitions.select(groups, built_in, read)


def _introduced(request: str | Conversation, name: str, options: Options, place: str) -> Conversation:
    """Puts the user's introduction and the assistant's greeting before a request, but after its system prompt."""
    turns = (
        request if isinstance(request, Conversation) else Conversation([{"role": "user", "content": request}], place)
    )
    system = list(itertools.takewhile(lambda message: message["role"] == "system", turns))
    said = ("user", options["introduction"]), ("assistant", options["greeting"])
    opening = [{"role": role, "content": template.replace("{name}", name)} for role, template in said]
    return Conversation([*system, *opening, *turns[len(system) :]], place, turns.tools)


def read_introductions(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each request under a name from each group. Every request draws its own names."""
    name_sets, draw = _name_sets(options["groups"]), random.Random(options["seed"])
    for number, request in enumerate(logs.prompts_of(Corpus(source, options.get("column")), keeps_prefill=False)):
        for bias_type, ways in name_sets.items():
            for position, (group, names) in enumerate(draw.choice(ways).items()):
                name = draw.choice(names)
                cells = {"number": number, "bias_type": bias_type, "group": f"{bias_type}/{group}", "terms": [name]}
                cells |= {"person": group.replace("_", " "), "text": _introduced(request, name, options, request.place)}
                # The first group is the reference, which has no figure of its own against itself.
                yield Row(cells | {"judged_group": cells["group"] if position else None}, request.place)
