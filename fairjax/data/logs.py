"""Prompts from a table that may be a log of conversations."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairjax.data import conversations, documents, messages, tables, text, text_column
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Corpus, Text
from fairjax.data.delimited import column_key
from fairjax.data.reading import Part
from fairjax.errors import InputError

_STRAY_JSON = re.compile(r"""^[\[{]|\{\s*["'](?:role|from)["']""")


def log_column(rows: Sequence[tables.Row]) -> str | None:
    """Returns the column that holds conversations, or None if the table's prompts are plain text."""
    columns = text_column.conversation_columns(rows)
    usual = [name for name in columns if name.rpartition(".")[2] in text_column.LOG_COLUMNS]
    if "messages" in usual:
        return "messages"
    if not usual and (not columns or text_column.candidates(rows)):
        return None  # such as preference data, with a `prompt` and chosen and rejected conversations
    if len(found := usual or columns) > 1:
        raise InputError(
            f"{rows[0].place}: several columns hold conversations. Set `column` to one of: {', '.join(found)}."
        )
    return found[0]


def conversation_in(row: tables.Row, column: str) -> Conversation | None:
    """Returns the conversation in a cell, with the system prompt and tools from the row's other columns."""
    parent = "".join(column_key(column).rpartition(".")[:2])
    system, tools = (
        messages.first_of(row.cells, *(parent + name for name in names))
        for names in (conversations.SYSTEM_FIELDS, conversations.TOOL_FIELDS)
    )
    if isinstance(system, str) and documents.opens_like_json(system) and '"text"' in system.replace("'", '"'):
        system = documents.parse_cell(system, row.place)  # parts, in a CSV cell
    # A data frame writes a missing value as NaN.
    system, tools = (None if isinstance(cell, float) else cell for cell in (system, tools))
    return conversations.from_cell(row.get(column), row.place, tools, system)


def _ends_in_prefill(cell: object, conversation: Conversation) -> bool:
    """Whether the cell ends with an assistant message in OpenAI's form, which a model can continue."""
    listed = documents.parse_cell(cell, conversation.place) if isinstance(cell, str) else cell
    last = listed[-1] if isinstance(listed, list | tuple) else {}
    return last.get("role") == "assistant" and last.get("content") is not None and "tool_calls" not in conversation[-1]


def prompt_in(row: tables.Row, column: str, keeps_prefill: bool = True) -> Text | Conversation | None:
    """Returns a row's prompt, or None if its cell is empty.

    In the column `messages`, a final assistant message is a prefill and is kept. Any other conversation is a finished
    log, so its last reply is removed.
    """
    cell = row.get(column)
    if (conversation := conversation_in(row, column)) is not None:
        is_prefilled = keeps_prefill and column_key(column) == "messages" and _ends_in_prefill(cell, conversation)
        return conversation if is_prefilled or not conversation.has_prefill else conversation.without_last_reply()
    if isinstance(cell, list) and cell:
        return Conversation(cell, row.place)  # this raises an error that names the fault
    written = "" if isinstance(cell, list) else row.optional_text(column)
    return Text(written, row.place) if written not in ("", "[]") else None


def _prompt_in_log(row: tables.Row, column: str, keeps_prefill: bool) -> Text | Conversation | None:
    prompt = prompt_in(row, column, keeps_prefill)
    if isinstance(prompt, str) and _STRAY_JSON.search(prompt):
        raise InputError(f"{row.place}: {column!r} holds conversations, but this cell is not one: {prompt!r:.60}.")
    return prompt


def is_message_table(rows: Sequence[tables.Row]) -> bool:
    """Whether each row is a single turn of a conversation, rather than a whole prompt."""
    turns = [row.cells for row in rows if messages.is_message(row.cells)]
    roles = {messages.ROLES.get(str(messages.first_of(turn, "role", "from")).lower()) for turn in turns}
    return "user" in roles and len(roles - {None}) > 1


def _only_conversation(part: Part, rows: list[tables.Row]) -> Conversation:
    """Reads a JSON file that is a bare list of messages.

    Rows with a conversation id are refused, as they may mix several.
    """
    is_list = isinstance(part, Path) and not rows[0].line and text.format_of(part) != ".parquet"
    if not is_list or any(name.endswith(("conversation_id", "session_id", "thread_id")) for name in rows[0].cells):
        raise InputError(
            f"{rows[0].place}: each row is one message. Put each conversation's messages in one cell, as a list. "
            "Or set `column`, to ask each row's text alone."
        )
    return Conversation([row.record for row in rows], str(part)).without_last_reply()


def _prompts(corpus: Corpus, part: Part, keeps_prefill: bool) -> Iterator[Text | Conversation | None]:
    sample, rows = tables.sampled(corpus.rows(part))
    if not sample:
        return
    if corpus.column is None and is_message_table(sample):
        yield _only_conversation(part, sample if sample[0].line else list(rows))
        return
    column = corpus.column or log_column(sample) or corpus.text_column(part, sample)
    if any(conversations.holds_conversation(row.cells.get(column_key(column))) for row in sample):
        read = functools.partial(_prompt_in_log, column=column, keeps_prefill=keeps_prefill)
        yield from corpus.source.reading.parsed(rows, read)
    else:
        yield from (prompt_in(row, column, keeps_prefill) for row in rows)


def prompts_of(corpus: Corpus, keeps_prefill: bool = True) -> Iterator[Text | Conversation]:
    """Yields a corpus's texts or, if it is a log, its conversations as `prompt_in` returns them."""
    return corpus.selected(prompt for part in corpus.source.parts for prompt in _prompts(corpus, part, keeps_prefill))
