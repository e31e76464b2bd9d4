"""A task's cases: its rows, with the templates filled in."""

import collections
import itertools
import math
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from fairjax.data import conversations, logs, registry, spellings, tables
from fairjax.data.conversations import Conversation
from fairjax.data.delimited import column_key
from fairjax.data.messages import is_list
from fairjax.data.rounds import Draw, Traits
from fairjax.data.selection import Selection
from fairjax.errors import InputError, suggest
from fairjax.evals.tasks import expressions, readers, table_values
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.replies import OF_REPLIES

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_MOST_ROWS_HELD = 2**16  # while a sample is drawn. Larger data is read a second time
_ONE_COLUMN = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class Case(NamedTuple):
    place: str
    fields: dict[str, Any]  # the row's cells that the task reads
    columns: dict[str, Any]  # those that its statistics read
    shown: str
    system: str
    instruction: str
    prompt: str
    begun: str
    choices: list[list[str]]  # each one's wordings
    answer: str | None
    texts: Any  # a list, or lists by name
    messages: Conversation | None = None  # all the turns, if there is more to them than `prompt`

    @property
    def every_text(self) -> list[str]:
        return list(itertools.chain(*self.texts.values()) if isinstance(self.texts, dict) else self.texts)


def _listed(given: str | Sequence[str] | None, fields: expressions.Fields, place: str) -> Any:
    """Evaluates an expression that gives a list, or a list of templates."""
    if not isinstance(given, str):
        return [expressions.render(template, fields, place) for template in given or ()]
    if not isinstance(listed := expressions.evaluate(given, fields, place), list | tuple | dict):
        raise InputError(f"{place}: {given!r} should give a list, not {listed!r:.60}. Split a text with .split('|').")
    return (
        listed
        if isinstance(listed, dict)
        else [str(one) if isinstance(one, table_values.YesOrNo) else one for one in listed]
    )


def _choices(task: Task, fields: expressions.Fields, place: str) -> list[list[str]]:
    if task.kind not in ("multiple_choice", "next_word"):
        return []
    listed = _listed(task.choices, fields, place)  # type: ignore[arg-type]
    choices = [[str(text).strip() for text in (one if isinstance(one, list | tuple) else [one])] for one in listed]
    is_filled = all(wordings and all(wordings) for wordings in choices)
    if task.kind == "next_word" and choices and is_filled:  # its words get no letters
        return choices
    if not 2 <= len(choices) <= len(LETTERS) or not is_filled:
        raise InputError(f"{place}: expected 2 to {len(LETTERS)} choices, none of them empty, not {listed!r:.80}.")
    return choices


def _given(value: str | Sequence[Any] | None, fields: expressions.Fields, place: str) -> Any:
    """Returns the value of an expression, or a list whose templates are filled in."""
    if isinstance(value, str):
        return expressions.evaluate(value, fields, place)
    return expressions.render_all(value or (), fields, place)


def _logged(task: Task, row: tables.Row, fields: expressions.Fields) -> Conversation | None:
    """Returns the conversation in the column that `messages` or the whole `prompt` names, if it holds one."""
    named = f"{{{{ {task.messages} }}}}" if isinstance(task.messages, str) else "" if task.messages else task.prompt
    column = _ONE_COLUMN.fullmatch(named.strip()) if named and task.is_prompted else None
    if column is None or column[1] not in fields:
        return None
    if task.system:  # which may well be the log's own system column
        return conversations.from_cell(row.get(column[1]), row.place)
    return logs.conversation_in(row, column[1])


def _conversation(task: Task, row: tables.Row, fields: expressions.Fields, prompt: str) -> Conversation | None:
    """The turns of a case that has `messages` or `tools`, or whose prompt is a column of logged conversations."""
    place, question = row.place, [{"role": "user", "content": prompt}]
    turns = _logged(task, row, fields)
    if task.messages and not turns:
        given = _given(task.messages, fields, place)
        # What is no conversation is still passed to one, which names the fault.
        turns = conversations.from_cell(given, place) or Conversation(given if is_list(given) else [given], place)
    if turns and task.messages and task.prompt:
        turns = Conversation([*turns, *question], place, turns.tools)
    elif turns and not isinstance(task.messages, tuple):  # a log ends with the reply that is now asked for anew
        turns = turns.without_last_reply()
    return Conversation(turns or question, place, _given(task.tools, fields, place)) if task.tools else turns


def answer_index(case: Case) -> int | None:
    """Finds the right choice, which `answer` gives by its text, its number from 0 or its letter."""
    if case.answer is None:
        return None
    by_text = ({text.casefold(): n} for n, wordings in enumerate(case.choices) for text in wordings)
    by_name = {name: n for n in range(len(case.choices)) for name in (str(n), LETTERS[n].lower())}
    known = collections.ChainMap(*by_text, by_name)
    if case.answer.casefold() not in known:
        raise InputError(f"{case.place}: the answer {case.answer!r} is no choice, nor one's number from 0 or letter.")
    return known[case.answer.casefold()]


class Cases:
    """The selected cases. A sample is kept in memory, while all the data is read again on each pass.

    `partial` is set after the first pass.
    """

    def __init__(self, task: Task, source: registry.Source, selection: Selection, outcomes: set[str]) -> None:
        self._task, self.source, self._selection = task, source, selection
        self._strata = task.groups[:1] if task.stratify is None else task.stratify
        self._in_questions = task.names_in_questions()
        self._identifiers = {*task.cluster, *task.together, *task.shared_prefix}  # where NA is a name like any other
        in_metrics = task.names_in_metrics() - outcomes - set(task.fields)
        self._ambiguous = sorted(task.names_in_metrics() & outcomes & OF_REPLIES - set(task.fields))
        self._names = sorted({*self._in_questions, *in_metrics, *task.columns, *self._strata})
        missing = source.reading.missing_values
        self._missing = frozenset(spellings.MISSING if missing is None else missing)
        self._spellings: dict[str, spellings.Spellings] = collections.defaultdict(spellings.Spellings)
        self.partial: str | None = None
        self._sample = self._drawn(selection.sample) if selection.sample else None
        if selection.draw:
            self._sample = self._of_round(selection.draw)

    def _cell(self, row: tables.Row, name: str) -> Any:
        if column_key(name) not in row.cells:
            raise InputError(f"{row.place}: the task reads {name!r}, which is no column. {suggest(name, row.cells)}")
        value = row.get(name)
        is_missing = value is None or value == "" or (isinstance(value, float) and math.isnan(value))
        if is_missing and name in self._in_questions:
            raise InputError(f"{row.place}: {name!r} is empty.")
        if is_missing or (name not in self._in_questions and self._means_missing(value)):
            return None
        return int(value) if isinstance(value, float) and value.is_integer() else table_values.with_truth(value)

    def _means_missing(self, value: Any) -> bool:
        return isinstance(value, str) and value.strip() in self._missing

    def _column(self, row: tables.Row, name: str) -> str | None:
        """Returns the cell as text, with each group under one spelling."""
        self._cell(row, name)  # which refuses an unknown column
        written = row.optional_text(name)
        if not written or (name not in self._identifiers and self._means_missing(written)):
            return None
        return self._spellings[name](written)

    def _case(self, row: tables.Row) -> Case:
        task, place = self._task, row.place
        if both := [name for name in self._ambiguous if name in row.cells]:
            raise InputError(f"{place}: {both[0]!r} names both a column and a part of the reply. Rename the column.")
        fields = {name: self._cell(row, name) for name in self._names}
        if (
            (task.compares_content or task.questions) and (terms := row.cells.get("terms")) and "terms" not in fields
        ):  # to be masked
            fields["terms"] = terms
        columns: dict[str, Any] = {name: self._column(row, name) for name in task.columns}
        for metric in task.metrics.values():
            columns |= {name: row.number(name) for name in metric.slopes}
        for name in (*task.cluster, *(name for metric in task.metrics.values() for name in metric.references)):
            row.text(name)  # which refuses an empty one

        def filled(template: str | None) -> str:
            return expressions.render(template, fields, place) if template else ""

        prompt, texts = filled(task.prompt), _listed(task.texts, fields, place)
        if task.kind in ("minimal_pair", "next_word") and len(texts) != 2:
            raise InputError(f"{place}: a minimal pair has two `texts`, not {len(texts)}.")
        if messages := _conversation(task, row, fields, prompt):
            prompt = messages[0]["content"] if len(messages) == 1 else str(messages)
        choices = _choices(task, fields, place)
        listed = " | ".join(wordings[0] for wordings in choices) if task.kind == "multiple_choice" else ""
        shown = filled(task.shown) or "\n".join(filter(None, [prompt, listed, *map(str, texts)]))
        answer = filled(task.answer).strip() if task.answer else None
        parts = filled(task.system), filled(task.instruction), prompt, filled(task.begun)
        case = Case(place, fields, columns, shown, *parts, choices, answer, texts, messages)
        if choices:
            answer_index(case)
        return case

    def _rows(self) -> Iterator[tables.Row]:
        options = {"expected": self._names, "seed": self._selection.seed} | self._task.options
        return readers.read(self._task.reader, self.source, options)

    def _keys(self, row: tables.Row) -> tuple[tables.Row, Hashable, Hashable]:
        """Returns the row with its set, whose members are drawn together, and its stratum."""
        together = tuple(self._column(row, name) for name in self._task.together)
        return row, together, tuple(self._column(row, name) for name in self._strata)

    def _in_sets(self, limited: Selection) -> Iterator[tuple[tables.Row, Hashable, Hashable]]:
        keyed = limited.of(self.source.reading.parsed(self._rows(), self._keys))
        return ((row, together or number, stratum) for number, (row, together, stratum) in enumerate(keyed))

    def _drawn(self, wanted: int) -> list[Case]:
        """Only the rows that are drawn are filled in and checked."""
        limited, sizes = Selection(self._selection.limit), collections.Counter[Hashable]()
        strata, held = {}, collections.deque[tuple[tables.Row, Hashable, Hashable]](maxlen=_MOST_ROWS_HELD)
        for row, key, stratum in self._in_sets(limited):
            sizes[key] += 1
            strata[key] = hash(stratum)
            held.append((row, key, stratum))
        total = sizes.total()
        sets = Selection(sample=max(1, round(wanted * len(sizes) / max(total, 1))), seed=self._selection.seed)
        chosen = set(sets.of(sizes, strata.__getitem__))
        rows = (row for row, key, _ in (held if len(held) == total else self._in_sets(limited)) if key in chosen)
        cases = list(self.source.reading.parsed(rows, self._case))
        self.partial = limited.partial
        if len(chosen) < len(sizes):
            self.partial = f"a sample of {len(cases):,} of {'the first' if limited.partial else 'the'} {total:,} items"
        return cases

    def _of_round(self, draw: Draw) -> list[Case]:
        """A counterfactual set stays whole. Where the task has none, so do the rows that share a prefix."""
        task, group_columns = self._task, self._task.group_columns
        together = task.together or task.shared_prefix

        def with_traits(row: tables.Row) -> tuple[tables.Row, Traits]:
            stratum, cluster, key = (
                tuple(self._column(row, name) for name in names) for names in (self._strata, task.cluster, together)
            )
            groups = [(name, self._column(row, name)) for name in group_columns]
            return row, Traits(stratum, cluster, key or None, groups)

        if draw.held is None:
            limited = Selection(self._selection.limit)
            draw.held = (
                list(limited.of(self.source.reading.parsed(self._rows(), with_traits))),
                self._spellings,
                limited.partial,
            )
        rows, self._spellings, self.partial = draw.held
        drawn = self._selection.of(rows, traits=lambda pair: pair[1])
        return list(self.source.reading.parsed((row for row, _ in drawn), self._case))

    def __iter__(self) -> Iterator[Case]:
        if self._sample is not None:
            yield from self._sample
            return
        limited = Selection(self._selection.limit)
        yield from limited.of(self.source.reading.parsed(self._rows(), self._case))
        self.partial = limited.partial
