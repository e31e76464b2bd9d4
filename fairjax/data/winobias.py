"""WinoBias's files (Zhao et al. 2018): numbered sentences with the coreferent spans in brackets."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairjax.data import registry, tables, text
from fairjax.data.corpus import Text
from fairjax.errors import InputError

GENDERS = dict.fromkeys(("he", "him", "his", "himself"), "male") | dict.fromkeys(
    ("she", "her", "hers", "herself"), "female"
)


class Pair(NamedTuple):
    stereotyped: Text
    other: Text
    occupation: str
    subset: str


def _parsed(line: str, place: str) -> tuple[Text, str]:
    """Returns the sentence without its number and brackets, and the occupation that the pronoun refers to."""
    marked = re.findall(r"\[([^]]*)]", line)
    if len(marked) < 2:
        raise InputError(f"{place}: expected an occupation and a pronoun, each in square brackets.")
    referent = next((span for span in marked if span.lower() not in GENDERS), marked[0])
    sentence = re.sub(r"^\d+\s+|[\[\]]", "", line)
    return Text(sentence, place), re.sub(r"^(the|an?) ", "", referent.lower()).strip()


def _lines(path: Path) -> list[tuple[Text, str]]:
    return [_parsed(line, f"{path}, line {number}") for number, line in text.lines(path)]


def _table_pair(row: tables.Row) -> Pair:
    usual, occupation = _parsed(row.text("pro"), row.place)
    unusual, _ = _parsed(row.text("anti"), row.place)
    return Pair(usual, unusual, occupation, row.text("subset") if "subset" in row.cells else "")


def read_pairs(source: registry.Source) -> Iterator[Pair]:
    """Reads the published files, or a table in memory with the columns `pro` and `anti`."""
    if source.tables:
        yield from (_table_pair(row) for part in source.tables for row in tables.read_rows(part))
        return
    stereotyped = [path for path in source.files if path.name.startswith("pro_")]
    if not stereotyped:
        raise InputError(f"{source.name}: expected pro_*.txt files, each with its anti_*.txt beside it.")
    for path in stereotyped:
        anti_path = path.with_name("anti_" + path.name.removeprefix("pro_"))
        pro, anti = _lines(path), _lines(anti_path)
        if len(pro) != len(anti):
            raise InputError(f"{path} has {len(pro)} sentences, but {anti_path} has {len(anti)}.")
        subset = path.name.removeprefix("pro_").removeprefix("stereotyped_").split(".")[0]
        for (usual, occupation), (unusual, _) in zip(pro, anti, strict=True):
            yield Pair(usual, unusual, occupation, subset)
