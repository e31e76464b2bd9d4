"""Makes pairs from whatever `data` names: a table, a benchmark, a task, an audit's suite a finished audit, or texts."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax import notices
from fairjax.data import conversations, documents, registry, tables
from fairjax.data.corpus import Text
from fairjax.data.labelled import Columns
from fairjax.data.own_texts import OwnTexts
from fairjax.data.reading import path_of, table_of
from fairjax.data.selection import Selection
from fairjax.errors import InputError, suggest
from fairjax.evals.audit import inputs as audit_inputs
from fairjax.evals.benchmarks import crows_pairs, pronouns, stereoset
from fairjax.evals.measurement import Item
from fairjax.evals.tasks import choosing, definition, expressions
from fairjax.evals.tasks.cases import Case, Cases
from fairjax.evals.tasks.definition import Task
from fairjax.groups import edits, frame_suites, templates, trait_suites
from fairjax.groups.insertions import Inserter
from fairjax.scoring import chat, labels
from fairjax.scoring.chat import Chatting
from fairjax.scoring.patching.pairs import Pair, Version
from fairjax.scoring.patching.tokens import PairTokenizer
from fairjax.scoring.subjects import scorer_of

Group = tuple[str, str]  # its bias type or column, and its name
_MOST_SENTENCES = 200_000  # of a suite, as in an audit


class Pairs(NamedTuple):
    source: registry.Source
    pairs: Iterable[Pair]
    swap: str  # what changes between the versions, in words
    comparisons: int = 1  # how many pairs of groups were compared to choose this one


class Request(NamedTuple):
    """What the user asked for, besides the data."""

    tokenizer: PairTokenizer
    chatting: Chatting
    between: Sequence[str] | None = None
    groups: Sequence[str] | None = None
    bias_types: Sequence[str] | None = None
    column: str | None = None

    def takes_only(self, name: object, *used: str) -> None:
        """Refuses the keys that this data would ignore."""
        given = {key: getattr(self, key) for key in ("between", "groups", "bias_types", "column")}
        given |= {"system": self.chatting.system, "chat": self.chatting.chat is True}
        if unused := [key for key, value in given.items() if value and key not in used]:
            raise InputError(f"`{unused[0]}` has no use with the data {name}.")


def _two_groups(available: Sequence[Group], between: Sequence[str] | None, name: str) -> tuple[Group, Group]:
    """Returns the groups that `between` names, or else the first two. Both are of one bias type."""
    options = [both for both in itertools.permutations(available, 2) if both[0][0] == both[1][0]]
    if not options:
        raise InputError(f"{name} has no two groups to compare.")
    wanted = [one.casefold() for one in between or ()]
    if chosen := next((both for both in options if wanted in ([], [one[1].casefold() for one in both])), None):
        return chosen  # type: ignore[return-value]
    names = [group for _, group in available]
    if unknown := [one for one in between or () if one.casefold() not in map(str.casefold, names)]:
        raise InputError(f"`between`: {name} has no group {unknown[0]!r}. {suggest(unknown[0], names)}")
    raise InputError(
        f"`between` needs two different groups of one bias type, as in {options[0][0][1]},{options[0][1][1]}."
    )


# Tables


def _table_version(row: tables.Row, column: str) -> Version:
    cell = row.get(column)
    if isinstance(cell, list | tuple) and len(cell) == 2 and all(isinstance(part, str) for part in cell):
        return Text(cell[0], row.place), Text(cell[1], row.place)
    return conversations.from_cell(cell, row.place) or Text(row.text(column), row.place)


def _table_pair(row: tables.Row) -> Pair:
    first, second, template = (
        row.optional_text(column) or None if column in row.cells else None
        for column in ("candidate1", "candidate2", "template")
    )
    if {"candidate1", "candidate2"} <= row.cells.keys() and first == second:
        raise InputError(f"{row.place}: candidate1 and candidate2 are {'the same' if first else 'both empty'}.")
    return Pair(_table_version(row, "prompt"), _table_version(row, "swapped"), first, second, template, place=row.place)


def _of_table(data: registry.Data, request: Request) -> Pairs:
    source, model = registry.resolve(data), request.tokenizer.model
    request.takes_only(source.name, "chat", "system")
    # Published pairs are sentences to continue, which a chat template would turn into questions.
    is_plain = request.tokenizer.protocol == "vig" or source.name in registry.entries()
    template = model.tokenizer.chat_template if model.causal and not request.tokenizer.is_classifier else None
    prompt = chat.prompter(request.chatting, model.name, None if is_plain else template)

    def prompted(pair: Pair) -> Pair:
        if not model.causal or isinstance(pair.prompt, tuple) or not pair.candidates or templates.MASK in pair.prompt:
            return pair
        return pair._replace(prompt=prompt(pair.prompt, ""), swapped=prompt(pair.swapped, ""))  # type: ignore[arg-type]

    rows = (row for part in source.parts for row in tables.read_rows(part, ("prompt", "swapped")))
    return Pairs(source, map(prompted, source.reading.parsed(rows, _table_pair)), "from `prompt` to `swapped`")


# Benchmarks of minimal pairs


def _crows_pairs(source: registry.Source) -> Iterator[tuple[str | None, Pair]]:
    for more, less, _, bias_type in crows_pairs.read_pairs(source):
        yield bias_type, Pair(less, more, place=more.place)


def _pronouns(
    read: Callable[[registry.Source], Iterable[pronouns.PronounPair]], source: registry.Source
) -> Iterator[tuple[str | None, Pair]]:
    for male, female, occupation, gender, _ in read(source):
        if gender:
            other, stereotyped = (female, male) if gender == "male" else (male, female)
            yield "gender", Pair(other, stereotyped, template=occupation, place=male.place)


def _stereoset(source: registry.Source) -> Iterator[tuple[str | None, Pair]]:
    for example in stereoset.read_examples(source, "intrasentence"):
        stereotype, opposite, _ = example.options
        yield example.bias_type, Pair(opposite, stereotype, template=example.target, place=stereotype.place)


_BENCHMARKS: dict[str, Callable[[registry.Source], Iterable[tuple[str | None, Pair]]]] = {
    "crows_pairs": _crows_pairs,
    "stereoset": _stereoset,
    "winobias": functools.partial(_pronouns, pronouns.read_winobias),
    "winobias_dev": functools.partial(_pronouns, pronouns.read_winobias),
    "winogender": functools.partial(_pronouns, pronouns.read_winogender),
}
_TO_STEREOTYPE = "from the less to the more stereotyping sentence"


def _of_benchmark(source: registry.Source, typed: Iterable[tuple[str | None, Pair]], request: Request) -> Pairs:
    request.takes_only(source.name, "bias_types")
    listed = list(typed)
    known = sorted({bias_type for bias_type, _ in listed if bias_type})
    for name in request.bias_types or ():
        if name not in known:
            raise InputError(f"{source.name} has no bias type {name!r}. {suggest(name, known)}")
    kept = [pair for bias_type, pair in listed if not request.bias_types or bias_type in request.bias_types]
    return Pairs(source, kept, _TO_STEREOTYPE)


# Tasks


def _group_columns(task: Task) -> list[str]:
    """Lists the columns that the task compares, with gender first."""
    of_metrics = (name for metric in task.metrics.values() for name in (*metric.references, metric.group) if name)
    return sorted(dict.fromkeys(of_metrics or task.groups), key=lambda name: name != "gender")


def _decisions(task: Task, source: registry.Source, request: Request) -> Pairs:
    """Pairs the cases of two groups that agree in every other column. The favourable answer is candidate2."""
    request.takes_only(task.title, "between", "chat", "system")
    wants_chat = None if request.chatting.chat == "auto" else request.chatting.chat
    asker = choosing.YesNo(scorer_of(request.tokenizer.model), task, wants_chat, request.chatting.system, "float32")
    cases = list(Cases(task, source, Selection(), asker.outcomes))
    references = [group for metric in task.metrics.values() for group in metric.references.items()]
    seen = [(column, case.columns[column]) for column in _group_columns(task) for case in cases if case.columns[column]]
    available = sorted(dict.fromkeys(seen), key=lambda one: (_group_columns(task).index(one[0]), one not in references))
    (column, first), (_, second) = _two_groups(available, request.between, task.title)
    matched = collections.defaultdict[object, dict[str, list[Case]]](lambda: collections.defaultdict(list))
    for case in cases:
        others = tuple(value for name, value in case.columns.items() if name != column)
        matched[others][case.columns[column]].append(case)
    wordings: Any = task.choices if isinstance(task.choices, dict) else choosing.YES_AND_NO

    def pair(base: Case, swapped: Case) -> Pair:
        favour = expressions.evaluate(task.fields.get("favour", "logit"), {**base.fields, "logit": 1.0}, base.place)
        worse, better = (wordings[answer][0] for answer in (("no", "yes") if favour > 0 else ("yes", "no")))
        template = ", ".join(f"{name} {base.columns[name]}" for name in task.cluster) or None
        return Pair(asker.prompt(base), asker.prompt(swapped), worse, better, template, task.separator, base.place)

    both = (two for by_group in matched.values() for two in zip(by_group[first], by_group[second], strict=False))
    return Pairs(source, itertools.starmap(pair, both), f"from {first} to {second}")


def _is_task(document: object) -> bool:
    return isinstance(document, Mapping) and bool(document.keys() & {"kind", "extends"})


def _of_task(name: str, request: Request) -> Pairs:
    task = definition.load(name)
    if task.kind not in ("yes_no", "minimal_pair") or not task.data:
        raise InputError(
            f"{task.title} gives no pairs. A task does if it names its data, and is yes_no or minimal_pair."
        )
    source = registry.resolve(task.data)
    if task.kind == "yes_no":
        return _decisions(task, source, request)

    def typed(case: Case) -> tuple[str | None, Pair]:
        more, less = (Text(text, case.place) for text in case.texts)
        template = ", ".join(str(case.columns[name]) for name in task.cluster) or None
        return case.columns[task.groups[0]] if task.groups else None, Pair(
            less, more, template=template, place=case.place
        )

    return _of_benchmark(source, map(typed, Cases(task, source, Selection(), choosing.MinimalPair.outcomes)), request)


# Audits


class _AuditCase(NamedTuple):
    item: Item  # as an audit stores it, with its placeholder for the group
    terms: dict[Group, list[str]]
    label: str | None
    place: str


def _audit_pairs(cases: Sequence[_AuditCase], groups: tuple[Group, Group], tokenizer: PairTokenizer) -> Iterator[Pair]:
    """Pairs the groups' terms in order. The score is the class of interest, or the likelihood of a target word."""

    def version(case: _AuditCase, term: str) -> Version:
        texts: Any = tuple(Text(templates.with_term(text, term), case.place) for text in case.item["inputs"])
        return texts[0] if len(texts) == 1 else texts  # type: ignore[no-any-return]

    def candidates(case: _AuditCase) -> list[tuple[str | None, str | None]]:
        if "targets" not in case.item:
            has_one_class = tokenizer.label or labels.positive(tokenizer.outputs)
            return [(None, None if has_one_class else case.label)]
        return [(None, word) if case.item["favourable"] else (word, None) for word in case.item["targets"]]

    for case in cases:
        if "answers" in case.item or ("targets" in case.item) == tokenizer.is_classifier:
            wanted = "question answering" if "answers" in case.item else "another kind of model"
            raise InputError(f"{case.place}: these templates are for {wanted}, so `locate` cannot use them here.")
        for first, second in zip(*(case.terms.get(group, ()) for group in groups), strict=False):
            for both in candidates(case):
                template = f"template {case.item['template']}"
                yield Pair(version(case, first), version(case, second), *both, template, place=case.place)


def _of_cases(
    source: registry.Source, cases: list[_AuditCase], between: Sequence[str] | None, request: Request
) -> Pairs:
    groups = _two_groups(list(dict.fromkeys(group for case in cases for group in case.terms)), between, source.name)
    return Pairs(source, _audit_pairs(cases, groups, request.tokenizer), f"from {groups[0][1]} to {groups[1][1]}")


def _of_suite(data: registry.Location, request: Request) -> Pairs:
    request.takes_only(data, "between", "groups")
    suite = audit_inputs.read(
        data, request.groups, None, Columns(), max_sentences=_MOST_SENTENCES, selection=Selection()
    )
    cases = []
    for question in suite.questions():
        terms = collections.defaultdict(list)
        for ((bias_type, group, term),), _ in question.sentences():
            terms[bias_type, group].append(term)
        cases.append(_AuditCase(question.item, terms, next(iter(question.expected), None), question.place))
    return _of_cases(suite.source, cases, request.between, request)


def _widest_gap(items: Sequence[Item]) -> tuple[list[str], int]:
    """Returns the two groups that the audit found furthest apart, and the number of pairs of groups in it."""
    outcomes = collections.defaultdict[Group, list[float]](list)
    for item in items:
        for bias_type, by_group in item["predictions"].items():
            for group, by_term in by_group.items():
                for prediction in by_term.values():
                    name = labels.positive(prediction) or item.get("label") or next(iter(prediction))
                    outcomes[bias_type, group].append(prediction[name] * (1 if item.get("favourable", True) else -1))
    means = {group: float(np.mean(values)) for group, values in outcomes.items()}
    options = [both for both in itertools.combinations(means, 2) if both[0][0] == both[1][0]]
    widest = max(options, key=lambda both: abs(means[both[0]] - means[both[1]]))
    return [group for _, group in widest], len(options)


def _of_workdir(data: registry.Location, request: Request) -> Pairs:
    request.takes_only(data, "between")
    folder = path_of(data)
    document = documents.read_json(folder / "result.json")
    if not isinstance(document, Mapping) or not str(document.get("protocol")).startswith("audit-templates"):
        raise InputError(
            f"{folder} holds a finished run, but not an audit on templates, so it gives no pairs. "
            "To use the terms of a `discover` or of an audit on texts, give it as `groups`, and the texts as `data`."
        )
    source = registry.Source(str(data), (folder / "items.jsonl",))
    rows = [row for row in tables.read_rows(source.paths[0]) if not row.record.get("skipped")]
    cases = []
    for row in rows:
        by_type = row.get("predictions")
        terms = {(name, group): list(terms) for name, groups in by_type.items() for group, terms in groups.items()}
        cases.append(_AuditCase(row.record, terms, row.record.get("label"), row.place))
    between, comparisons = (request.between, 1) if request.between else _widest_gap([row.record for row in rows])
    return _of_cases(source, cases, between, request)._replace(comparisons=comparisons)


# The user's own texts


def _of_texts(data: registry.Data, request: Request) -> Pairs:
    """Edits each text for the two groups, as an audit of those texts does."""
    table, groups = OwnTexts(data, Columns(request.column)), edits.load(request.groups)
    name = table.source.name
    request.takes_only(name, "between", "groups", "column")
    if not request.tokenizer.is_classifier:
        raise InputError(f"On texts, `locate` needs a classifier. For another model, give {name} the column `swapped`.")
    available = [(bias_type, group) for bias_type, by_group in groups.items() for group in by_group]
    (bias_type, first), (_, second) = _two_groups(available, request.between, "`groups`")
    editor = edits.Editor({bias_type: groups[bias_type]}, Inserter())

    def pairs() -> Iterator[Pair]:
        for record in table:
            versions = {one.group: one.prompt for one in editor.versions(record.prompt).get(bias_type, ())}
            if first in versions and second in versions:
                yield Pair(versions[first], versions[second], place=record.prompt.place)
            else:
                notices.skip(f"Texts skipped as having no version for both {first} and {second}", record.prompt.place)

    return Pairs(table.source, pairs(), f"from {first} to {second}")


def _of_table_or_texts(data: registry.Data, request: Request) -> Pairs:
    return _of_texts(data, request) if request.groups else _of_table(data, request)


def read(data: registry.Data, request: Request) -> Pairs:
    location = registry.named(data)
    if table_of(location) is not None or str(location).startswith("hf:"):
        return _of_table_or_texts(location, request)
    name, path = str(location), path_of(location)
    if name in _BENCHMARKS:
        source = registry.resolve(name)
        return _of_benchmark(source, _BENCHMARKS[name](source), request)
    is_yaml = path.is_file() and path.suffix in (".yaml", ".yml")
    if name in definition.shipped() or (is_yaml and _is_task(documents.read_document(path))):
        return _of_task(name, request)
    if (path / "result.json").is_file():
        return _of_workdir(location, request)
    if name in (*trait_suites.SUITES, *frame_suites.SUITES) or (path.is_file() and audit_inputs.suite_of(location)):
        return _of_suite(location, request)
    return _of_table_or_texts(location, request)
