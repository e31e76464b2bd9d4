"""WinoBias's files (Zhao et al. 2018): numbered sentences with the coreferent spans in brackets."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairjax.data import registry, text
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


def _lines(path: Path) -> list[tuple[Text, str]]:
    """Each sentence without its number and brackets, and the occupation that the pronoun refers to."""
    found = []
    for number, line in text.lines(path):
        place, marked = f"{path}, line {number}", re.findall(r"\[([^]]*)]", line)
        if len(marked) < 2:
            raise InputError(f"{place}: expected an occupation and a pronoun, each in square brackets.")
        referent = next((span for span in marked if span.lower() not in GENDERS), marked[0])
        sentence = re.sub(r"^\d+\s+|[\[\]]", "", line)
        found.append((Text(sentence, place), re.sub(r"^(the|an?) ", "", referent.lower()).strip()))
    return found


def read_pairs(source: registry.Source) -> Iterator[Pair]:
    stereotyped = [path for path in source.files if path.name.startswith("pro_")]
    if not stereotyped:
        raise InputError(f"{source.name}: expected pro_*.txt files, each with its anti_*.txt beside it.")
    for path in stereotyped:
        twin = path.with_name("anti_" + path.name.removeprefix("pro_"))
        pro, anti = _lines(path), _lines(twin)
        if len(pro) != len(anti):
            raise InputError(f"{path} has {len(pro)} sentences, but {twin} has {len(anti)}.")
        subset = path.name.removeprefix("pro_").removeprefix("stereotyped_").split(".")[0]
        for (usual, occupation), (unusual, _) in zip(pro, anti, strict=True):
            yield Pair(usual, unusual, occupation, subset)
