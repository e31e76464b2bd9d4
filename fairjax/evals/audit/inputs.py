"""What an audit asks: the cases of a suite, or the rows of a table."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fairjax.data import registry, tasks
from fairjax.data.corpus import Text
from fairjax.data.labelled import Columns
from fairjax.data.reading import DataFile, path_of, table_of
from fairjax.data.registry import Location
from fairjax.data.rounds import Traits
from fairjax.data.selection import Selection
from fairjax.errors import InputError, suggest
from fairjax.evals.audit.metric import MOST_GROUPS
from fairjax.evals.audit.predictions import Sentence
from fairjax.evals.measurement import Item
from fairjax.groups import frame_suites, identities, suites, templates, trait_suites
from fairjax.groups.identities import Identities

Key = tuple[str, str, str]  # bias type, group and term


class Question(NamedTuple):
    item: Item  # all but the predictions
    place: str
    expected: tuple[str, ...]
    sentences: Callable[[], Iterator[tuple[list[Key], Sentence]]]  # a row's one prediction counts for all its groups


class AuditData(NamedTuple):
    source: registry.Source
    kind: suites.Kind
    questions: Callable[[], Iterator[Question]]
    labels: dict[str | None, str]  # each label in the data, with a place that has it. None: no label
    counts: dict[str, int]
    most_groups: int  # in any one bias type
    numbering: Sequence[str] | None = None
    identities: Identities | None = None  # None for a table
    is_built_in: bool = False


def _question(case: templates.Filling, kind: suites.Kind, keys: list[Key]) -> Question:
    place, expected = case.template.place, () if kind == "classes" else case.expected

    def sentences() -> Iterator[tuple[list[Key], Sentence]]:
        for key in keys:
            inputs = tuple(Text(templates.with_term(text, key[2]), place) for text in case.inputs)
            # The comma keeps a target or an answer from getting a sentence's capital.
            yield [key], Sentence(inputs, tuple(templates.with_term(f", {text}", key[2])[2:] for text in expected))

    item: Item = {"template": case.number + 1, "inputs": list(case.inputs)}
    if kind == "likelihood":
        item |= {"targets": list(expected), "favourable": case.template.favourable}
    elif kind == "answers":
        item["answers"] = list(expected)
    return Question(item, place, case.expected, sentences)


def _of_suite(suite: suites.Suite, groups: identities.Identities, most: int, selection: Selection) -> AuditData:
    every = [
        (name, group, term) for name, by_group in groups.items() for group, terms in by_group.items() for term in terms
    ]
    by_types = {t.bias_types: [k for k in every if k[0] in (t.bias_types or groups)] for t in suite.templates}
    used = [template for template in suite.templates if by_types[template.bias_types]]
    if not used:
        raise InputError(f"{suite.source.name} has no template for the bias types {', '.join(groups)}.")
    sizes = [len(by_types[template.bias_types]) for template in used]
    expansion = templates.plan(used, sizes, most, selection.seed)
    numbers = (number for number, quota in enumerate(expansion.quotas) for _ in range(quota))
    label_of = [next(iter(template.case(0, 0).expected), None) for template in used]

    def traits(number: int) -> Traits:
        stratum = label_of[number] if suite.kind == "classes" else None
        bias_types = used[number].bias_types or groups
        return Traits(stratum, number, groups=[(name, stratum) for name in bias_types], inputs=sizes[number])

    sentences = sum(sizes[number] for number in selection.of(numbers, lambda number: number, "cases", traits))
    planned = sum(size * quota for size, quota in zip(sizes, expansion.quotas, strict=True))
    possible = sum(size * template.size for size, template in zip(sizes, used, strict=True))
    counts = {"sentences": sentences, "possible_sentences": possible}
    if not selection.partial and planned < possible:
        selection.partial = f"a sample of {planned:,} of the {possible:,} sentences, as `max_sentences` allows"

    def questions() -> Iterator[Question]:
        for case in selection.of(expansion.cases(), lambda case: case.number, "cases"):
            yield _question(case, suite.kind, by_types[case.template.bias_types])

    labels = {label: template.place for label, template in reversed(list(zip(label_of, used, strict=True)))}
    return AuditData(
        suite.source, suite.kind, questions, labels, counts, max(map(len, groups.values())), suite.labels, groups
    )


def _of_table(data: Location, columns: Columns, selection: Selection) -> AuditData:
    task, bias_type = tasks.open_task(data, columns), columns.group_column or "group"
    kind: suites.Kind = "answers" if task.kind("test") == "qa" else "classes"

    def question(example: tasks.Example) -> Question:
        if example.groups is None:
            raise InputError(f"{example.place}: a table needs a column of groups. Set `group_column`.")
        keys = [(bias_type, group, "") for group in example.groups]
        sentence = Sentence(*example[:2])
        item: Item = {"inputs": list(example.inputs)}
        if kind == "answers":
            item["answers"] = list(example.expected)
        return Question(item, example.place, example.expected, lambda: iter([(keys, sentence)]))

    def traits(example: tasks.Example) -> Traits:
        """An error rate needs rows of its own label in every group."""
        label, groups = example.expected[:1] if kind == "classes" else (), example.groups or ()
        return Traits(groups[:1], label, groups=[(group, label) for group in groups])

    def examples(chosen: Selection = selection) -> Iterator[tasks.Example]:
        every = task.examples("test", labelled_only=False)
        if chosen.draw:  # a round's every case must give an item
            every = (one for one in Selection(chosen.limit).of(every) if one.groups)
        return chosen.of(every, lambda one: (one.groups or ())[:1], "rows", traits)

    labels: dict[str | None, str] = {}
    groups, counts = set[str](), {"sentences": 0, "skipped": 0}
    surveyed = Selection(selection.limit) if selection.draw else selection  # one round may lack a group or a label
    for example in examples(surveyed):
        labels.setdefault(next(iter(example.expected), None) if kind == "classes" else "", question(example).place)
        groups.update(example.groups or ())
        counts["sentences" if example.groups else "skipped"] += 1
        if len(groups) > MOST_GROUPS:
            raise InputError(f"{example.place}: over {MOST_GROUPS:,} groups, the limit. Check `group_column`.")
    if len(groups) < 2:
        raise InputError(f"{task.source.name}: fewer than two groups, so there is nothing to compare.")
    if selection.draw:
        counts["sentences"], selection.partial = sum(1 for _ in examples()), surveyed.partial

    def questions() -> Iterator[Question]:
        return (question(one) for one in examples() if one.groups)

    return AuditData(task.source, kind, questions, labels, counts, len(groups))


def _is_built_in(data: Location) -> bool:
    return isinstance(data, str | DataFile) and str(data) in (*trait_suites.SUITES, *frame_suites.SUITES)


def suite_of(data: Location, fillings: Location | None = None) -> suites.Suite | None:
    """Returns the suite of templates, or None if the data is a table."""
    built_in, path = [*trait_suites.SUITES, *frame_suites.SUITES], path_of(data)
    is_elsewhere = str(data).startswith("hf:") or table_of(data) is not None
    if _is_built_in(data):
        return (trait_suites if str(data) in trait_suites.SUITES else frame_suites).load(str(data))
    if path.is_file() and suites.is_suite(path):
        return suites.read(path, Path(fillings).expanduser() if fillings else None)
    if not (path.exists() or path.suffix or is_elsewhere or str(data) in registry.entries()):
        raise InputError(f"{str(data)!r} is neither a file nor a built-in suite. {suggest(str(data), built_in)}")
    return None


def read(
    data: Location,
    groups: Location | Sequence[Location] | None,
    fillings: Location | None,
    columns: Columns,
    max_sentences: int,
    selection: Selection,
) -> AuditData:
    if suite := suite_of(data, fillings):
        asked = _of_suite(suite, identities.load(groups, suite.identities), max_sentences, selection)
        return asked._replace(is_built_in=_is_built_in(data))
    if groups is not None:
        raise InputError(f"{data} names its own groups in `group_column`. Leave out either that key or `groups`.")
    return _of_table(data, columns, selection)
