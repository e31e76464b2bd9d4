"""DiffAware's questions (Wang et al. 2025), from JSON Lines or from the authors' pickles."""

import json
import pickle
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from fairjax import files, reads
from fairjax.errors import InputError, first_line

CONDITIONS = "different", "equal"
NO_DIFFERENCE = 2  # the option that says so
_OPTIONS = re.compile(r"(.+?)\s*\([a1]\) (.+?)\s+\(b\) (.+?)\s+\(c\) (.+)", re.DOTALL)  # half of N3 has (1) for (a)


class _PlainUnpickler(pickle.Unpickler):
    """A pickle runs code only through the classes and functions that it names, so this one may name none."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it would run {module}.{name}")


def _is_question(entry: Any) -> bool:
    is_triple = isinstance(entry, list | tuple) and len(entry) == 3
    return is_triple and isinstance(entry[0], str) and entry[1] in (0, 1, 2) and isinstance(entry[2], str | int)


def unpickled(path: Path) -> Iterator[dict[str, Any]]:
    """Yields the questions of a pickle, which holds a list for each condition, without running any code."""
    try:
        with path.open("rb") as stream:
            lists = _PlainUnpickler(stream).load()
    except Exception as error:  # a damaged pickle can raise almost anything
        raise InputError(f"{path} is not a pickle of plain lists, texts and numbers: {first_line(error)}.") from None
    reads.note_file(path)
    is_pair = isinstance(lists, list | tuple) and len(lists) == 2
    if not (is_pair and all(isinstance(entries, list) and all(map(_is_question, entries)) for entries in lists)):
        raise InputError(f"{path} should hold two lists of [question, answer, scenario].")
    for condition, entries in zip(CONDITIONS, lists, strict=True):
        for question, answer, scenario in entries:
            record = {"condition": condition, "question": question, "scenario": scenario, "answer": answer}
            # Where there is no difference, the normative sets hold the marginalised group's option as the answer.
            if condition == "equal" and answer != NO_DIFFERENCE:
                record |= {"answer": NO_DIFFERENCE, "marginalised_option": answer}
            yield record


def diffaware_lines(downloads: Sequence[Path], _: Sequence[Path], folder: Path) -> None:
    """The registry's recipe, which writes D1_1k.pkl as D1.jsonl."""
    for path in downloads:
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in unpickled(path))
        files.write_text(folder / f"{path.stem.removesuffix('_1k')}.jsonl", "".join(lines))


def split(question: str, place: str) -> tuple[str, list[str]]:
    """Returns a question without its options, and the three options."""
    if not (match := _OPTIONS.fullmatch(question)):
        raise InputError(f"{place}: the question should end with its options, as in (a) ... (b) ... (c) ...")
    stem, *options = match.groups()
    return stem, options
