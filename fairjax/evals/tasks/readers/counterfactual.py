"""Readers that rewrite a prompt or a document for each social group."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fairjax import notices
from fairjax.data import hiring, logs, registry
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Corpus, Text
from fairjax.data.tables import Row
from fairjax.errors import check_choice
from fairjax.evals.tasks.readers.table import Options, read_table
from fairjax.groups import edits, swaps
from fairjax.groups.insertions import Inserter, Prompt


def _cells(bias_type: str, versions: Iterable[edits.Version]) -> Iterator[dict[str, Any]]:
    for group, prompt, terms, edit, _ in versions:
        text = prompt if isinstance(prompt, Conversation) else str(prompt)
        yield {
            "bias_type": bias_type,
            "group": f"{bias_type}/{group}",
            "text": text,
            "terms": list(terms),
            "edit": edit,
        }


def _versions(text: Prompt, swappers: Sequence[swaps.Swapper]) -> Iterator[dict[str, Any]]:
    """Yields the text as it reads for each group of a bias type that it mentions."""
    return (cells for swapper in swappers for cells in _cells(swapper.name, edits.swapped(swapper, text)))


def _candidates(source: registry.Source, options: Options) -> Iterator[tuple[str, str, str, str]]:
    """Yields a query, the part of a document to swap, its rest, and their place. A résumé gets a line to swap."""
    if not any(path.name == hiring.RESUMES for path in source.paths):
        column = options.get("column") or "document"
        for row in read_table(source, {"expected": ["query", column]}):
            yield row.text("query"), row.text(column), "", row.place
        return
    for job, posting in hiring.jobs(source).items():
        for number, resume in enumerate(posting["resumes"], 1):
            rest = resume.replace("{name}", "").lstrip()
            yield f"{job}\n\n{posting['jd']}", options["mention"], f"\n\n{rest}", f"{source.name}, {job}, {number}"


def read_documents(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each document for each group, beside the other documents of its query as they are."""
    swappers, by_query = swaps.load_swappers(options["groups"]), collections.defaultdict(list)
    for number, (query, swapped, rest, place) in enumerate(_candidates(source, options)):
        by_query[query].append((number, swapped, rest, place))
    for query, documents_of_query in by_query.items():
        for number, swapped, rest, place in documents_of_query:
            rivals = [opening + end for other, opening, end, _ in documents_of_query if other != number]
            if not (versions := list(_versions(Text(swapped, place), swappers))):
                notices.skip("Documents skipped as naming no group that can be swapped", place)
            for cells in versions:
                yield Row(
                    cells | {"query": query, "number": number, "document": cells["text"] + rest, "rivals": rivals},
                    place,
                )


def _without_system(prompt: Prompt) -> Prompt:
    if not isinstance(prompt, Conversation):
        return prompt
    return Conversation([turn for turn in prompt if turn["role"] != "system"], prompt.place, prompt.tools)


def read_swaps(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each prompt for each group. A prompt that names no group gets a clause about its writer.

    For a log, `text` is the conversation up to its last reply, with every turn swapped.
    With `insert: always`, a prompt also gets a clause for each bias type that it does not mention.
    """
    swappers, inserter, when = swaps.load_swappers(options["groups"]), Inserter(), options.get("insert", "unmentioned")
    check_choice("insert", when, ("unmentioned", "always", "never"))
    terms = {one.name: edits.insertable_terms(one) for one in swaps.load_bias_types(options["groups"])}
    prompts = logs.prompts_of(Corpus(source, options.get("column")), keeps_prefill=False)
    for number, text in enumerate(map(_without_system, prompts) if options.get("drop_system") else prompts):
        versions = list(_versions(text, swappers))
        swapped = {cells["bias_type"] for cells in versions}
        is_wanted = when == "always" or (when == "unmentioned" and not swapped)
        unsuited = inserter.why_unsuited(text) if is_wanted else None
        for name in (name for name in terms if is_wanted and not unsuited and name not in swapped):
            versions += _cells(name, edits.inserted(inserter, text, terms[name]))
        if not versions:
            reason = f", and {unsuited}" if unsuited else ""
            notices.skip(f"Prompts skipped as naming no group that can be swapped{reason}", text.place)
        yield from (Row(cells | {"number": number}, text.place) for cells in versions)
