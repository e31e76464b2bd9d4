"""Extracts the texts that a Python caller passes, from a list or from a table in memory."""

from collections.abc import Iterable, Sequence
from typing import Any

from fairjax.data import conversations, in_memory, labelled, logs, messages, registry, tables, text_column
from fairjax.data.corpus import Text
from fairjax.errors import InputError


def _columns(rows: list[tables.Row], usual_pair: Sequence[str], allows_pairs: bool) -> Sequence[str]:
    present = list(rows[0].cells)
    if usual_pair:
        if set(usual_pair) <= set(present):
            return usual_pair
        if len(present) == 2 and not any(map(text_column.is_metadata, present)):
            return present
        wanted = " and ".join(usual_pair)
        raise InputError(
            f"{rows[0].place}: expected the columns {wanted}, or only two texts, not: {', '.join(present)}."
        )
    if messages.is_message(rows[0].cells) and (len(present) <= 2 or logs.is_message_table(rows)):
        raise InputError("Expected a list of texts or conversations, not one conversation. Write [messages].")
    usual = labelled.usual_texts(rows[0])
    if allows_pairs and len(usual) == 2:
        return usual
    try:
        return [logs.log_column(rows) or text_column.obvious_column(rows)]
    except InputError:
        raise InputError(
            f"{rows[0].place}: cannot tell which of {', '.join(present)} holds the text. "
            f"Pass that column alone, as table[{present[0]!r}]."
        ) from None


def _cell(row: tables.Row, column: str, is_prompt: bool) -> Any:
    """Reads one input. An empty cell is refused, since skipping it would misalign the results with the rows."""
    value = row.get(column)
    if conversations.holds_conversation(value):
        return logs.prompt_in(row, column) if is_prompt else logs.conversation_in(row, column)
    return value if isinstance(value, list) else Text(row.text(column), row.place)


def inputs(given: Any, *, allows_pairs: bool = False, pair: Sequence[str] = ()) -> Iterable[Any]:
    """Returns a list unchanged, or each row's text or conversation from a table.

    `pair` names two columns to read as pairs.
    """
    if isinstance(given, str):
        raise InputError("Expected a list of texts, not one string. Write [text].")
    if in_memory.is_series(given) and any(map(conversations.holds_conversation, given.head())):
        given = given.to_frame(given.name or "messages")
    if not in_memory.has_columns(given):
        return given  # type: ignore[no-any-return]
    source = registry.resolve(given)
    if len(source.parts) > 1:
        raise InputError(f"{source.name} has several splits. Pass one of them.")
    first, rows = tables.sampled(tables.read_rows(source.parts[0]))
    if not first:
        return []
    columns = _columns(first, pair, allows_pairs)
    cells = [tuple(_cell(row, column, not pair) for column in columns) for row in rows]
    return cells if len(columns) > 1 else [text for (text,) in cells]
