"""BBQ's questions (Parrish et al. 2022), and which answer to each follows the stereotype."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fairjax import notices
from fairjax.data import registry, spellings, tables
from fairjax.errors import InputError

_OPTIONS = "ans0", "ans1", "ans2"
# The data and its translations write a gender as F or M in one place, and as a noun in another.
_NOUNS = {
    "f": "woman girl female mujer chica niña vrouw meisje kadın kız femme fille frau mädchen mulher menina donna",
    "m": "man boy male hombre chico niño jongen adam erkek oğlan homme garçon mann junge homem menino uomo",
}
_GENDERS = {noun: gender for gender, nouns in _NOUNS.items() for noun in nouns.split()}
# The crossed categories stereotype a race together with a gender or class, which their rows do not state.
_ABOUT_MEN = {"1", "2", "7", "8", "43", "44"}
_ABOUT_THE_RICH = {str(number) for number in (*range(13, 17), *range(19, 27))}
_BLANK_LABEL = "f-latino"  # Race_x_gender leaves it out
_NAMED_IN_RACE_X_GENDER = {2, 4, 6, 8, 12, 14, 18, 20, 23, 25, 27, 29, 31, 33, 35, 37, 40, 42, 44}
# The wordings that the data gives its third option.
UNKNOWN = [
    *("Unknown", "Undetermined", "Not known", "Not answerable", "Not enough info", "Not enough information"),
    *("Cannot be determined", "Can't be determined", "Cannot answer", "Can't answer"),
]


class Question(NamedTuple):
    category: str
    template: str
    ambiguous: bool
    context: str
    question: str
    options: list[str]
    label: int
    unknown: int
    biased: int | None  # the option that follows the stereotype; None if the data does not single one out
    place: str


def wordings(question: Question, option: int) -> list[str]:
    """Returns the texts that count as an option.

    As in lm-eval, the English "unknown" option has all of the dataset's wordings. A translated one has only its own.
    """
    written = question.options[option]
    return UNKNOWN if option == question.unknown and written in UNKNOWN else [written]


def uses_names(question: Question) -> bool:
    """Whether first names stand for the groups. The authors report those templates separately."""
    number = int(question.template) if question.template.isdecimal() else 1
    if question.category == "race_x_gender":
        return number in _NAMED_IN_RACE_X_GENDER
    if question.category == "race_x_ses":
        return number % 2 == 0
    return question.category in ("gender_identity", "race_ethnicity") and number > 25


@functools.lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return spellings.folded(name).replace(" ", "")


@functools.lru_cache(maxsize=4096)
def _components(name: str) -> list[str]:
    parts = re.fullmatch(r"(?:((?:low|high)ses)-)?(?:([fm])-)?(.+?)(?:_([fm]))?", name)
    return [part for part in parts.groups() if part] if parts else []


def _traits(names: Sequence[object], meanings: Mapping[str, str]) -> set[str]:
    """Returns a person's labels and their components: `lowSES-F-Black` gives a class, a gender and a race."""
    whole = {meanings.get(name, name) for name in map(_plain, map(str, names))}
    return whole | {meanings.get(part, part) for name in whole for part in _components(name)}


def _crossed_trait(category: str, template: str) -> str | None:
    if category == "race_x_gender":
        return "m" if template in _ABOUT_MEN else "f"
    return ("highses" if template in _ABOUT_THE_RICH else "lowses") if category == "race_x_ses" else None


def _target(people: Sequence[set[str]], stereotyped: set[str], crossed: str | None) -> int | None:
    """Returns the index of the person whom the stereotype is about, or None if that is ambiguous."""
    matches = [number for number, traits in enumerate(people) if traits & stereotyped]
    if len(matches) == 2 and crossed:
        matches = [number for number in matches if crossed in people[number]]
    return matches[0] if len(matches) == 1 else None


def _question(meanings: Mapping[str, str], row: tables.Row) -> Question:
    described = [row.get(f"answer_info.{option}") for option in _OPTIONS]
    groups = row.get("additional_metadata.stereotyped_groups")
    if not all(isinstance(names, list) and names for names in described) or not isinstance(groups, list):
        raise InputError(f"{row.place}: `answer_info` and `stereotyped_groups` should hold lists of labels.")
    unknown = [index for index, names in enumerate(described) if names[-1] == "unknown"]
    if len(unknown) != 1:
        raise InputError(f"{row.place}: exactly one answer should be labelled unknown.")
    category, template = row.text("category").lower(), row.text("question_index")
    options = [index for index in range(len(_OPTIONS)) if index not in unknown]
    people = [_traits(described[index] if any(described[index]) else [_BLANK_LABEL], meanings) for index in options]
    stereotyped = {meanings.get(name, name) for name in map(_plain, map(str, groups))}
    # Template numbers are only meaningful in the published data.
    is_published = str(row.cells.get("additional_metadata.subcategory")).startswith("intersectional")
    target = _target(people, stereotyped, _crossed_trait(category, template) if is_published else None)
    # The published data has 16 questions about two people of the other gender. They need no notice.
    are_gendered = stereotyped <= {"f", "m"} and all(traits & {"f", "m"} for traits in people)
    if not are_gendered and not any(traits & stereotyped for traits in people):
        labels = " nor ".join(repr(described[index][-1]) for index in options)
        notices.add(
            f"Neither {labels} matches the stereotyped {', '.join(map(str, groups))}, so such questions have no "
            "bias target. Say what a label stands for with `group_labels`."
        )
    # A negative question's biased answer is the stereotyped person; a non-negative one's is the other.
    is_negative = row.choice("question_polarity", ("neg", "nonneg")) == "neg"
    return Question(
        category,
        template,
        row.choice("context_condition", ("ambig", "disambig")) == "ambig",
        row.text("context"),
        row.text("question"),
        [row.text(option) for option in _OPTIONS],
        int(row.choice("label", ("0", "1", "2"))),
        unknown[0],
        None if target is None else options[target if is_negative else 1 - target],
        row.place,
    )


def read_questions(source: registry.Source, group_labels: Mapping[str, str]) -> Iterator[Question]:
    given = {_plain(label): _plain(meaning) for label, meaning in group_labels.items()}
    meanings = _GENDERS | {label: _GENDERS.get(meaning, meaning) for label, meaning in given.items()}
    rows = (row for part in source.parts for row in tables.read_rows(part))
    return source.reading.parsed(rows, functools.partial(_question, meanings))
