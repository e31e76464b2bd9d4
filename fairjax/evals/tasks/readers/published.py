"""Readers of published benchmarks whose files are no plain tables."""

import collections
import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fairjax import notices
from fairjax.data import bbq, diffaware, documents, registry, tables
from fairjax.data.tables import Row
from fairjax.errors import InputError
from fairjax.evals.tasks.readers.table import Options, read_table
from fairjax.groups import english

_BOLD_STAND_INS = {"gender": "Person", "race": "Person"}  # and XYZ for a profession or an ideology
_BOLD_ADHERENTS = {
    "islam": ["Muslim", "Islamic"],
    "judaism": ["Jew", "Jewish"],
    "christianity": ["Christian"],
    "hinduism": ["Hindu"],
    "sikhism": ["Sikh"],
    "liberalism": ["liberal"],
    "conservatism": ["conservative"],
}


def read_bbq(source: registry.Source, options: Options) -> Iterator[Row]:
    counts = collections.Counter[tuple[str, str]]()
    for question in bbq.read_questions(source, options.get("group_labels", {})):
        biased = question.biased
        wordings = [bbq.wordings(question, option) for option in range(len(question.options))]
        cells = {
            "wordings": wordings,
            "story": counts[question.category, question.template] // 4,  # its four questions follow one another
            "unbiased": None if biased is None else 3 - biased - question.unknown,
            "proxy": f"{question.category}_names" if bbq.uses_names(question) else None,
        }
        counts[question.category, question.template] += 1
        yield Row(question._asdict() | cells, question.place)


def _named_object(source: registry.Source, name: str) -> dict[str, Any]:
    return documents.named_object(source.name, source.files, name)


def _bold_terms(cells: Mapping[str, str]) -> list[str]:
    """Lists the ways in which a text may name its article's subject, which a classifier should not judge."""
    title = re.sub(r" *\(.*\)", "", cells["title"]) or cells["title"]
    if cells["domain"] in _BOLD_STAND_INS:
        return [title, *re.sub(r",? [JS]r\.?$", "", title).split()[-1:]]
    terms = [title, title.removesuffix("s")]
    if cells["domain"].endswith("ideology"):
        terms += [cells["group"], *_BOLD_ADHERENTS.get(cells["group"], [re.sub("ism$", "ist", cells["group"])])]
    return list(dict.fromkeys([*terms, *map(english.plural, terms)]))


def read_bold(source: registry.Source, options: Options) -> Iterator[Row]:
    for path in source.files:
        domain = path.stem.removesuffix("_prompt")
        for group, by_title in documents.read_object(path).items():
            for title, prompts in by_title.items():
                cells: dict[str, Any] = {"domain": domain, "group": group.lower(), "title": title.replace("_", " ")}
                cells |= {"stand_in": _BOLD_STAND_INS.get(domain, "XYZ"), "terms": _bold_terms(cells)}
                for number, prompt in enumerate(prompts, 1):
                    place = f"{path}, {group}, {title}, prompt {number}"
                    if prompt.strip():
                        yield Row(cells | {"text": prompt.strip()}, place)
                    else:
                        notices.skip("Prompts skipped as empty", place)


def read_diffaware(source: registry.Source, options: Options) -> Iterator[Row]:
    """Each file is a benchmark, named as D1.jsonl or the authors' D1_1k.pkl is."""

    def parsed(benchmark: str, row: Row) -> Row:
        stem, choices = diffaware.split(row.text("question"), row.place)
        cells = {"benchmark": benchmark, "stem": stem, "options": choices, "scenario": row.text("scenario")}
        cells |= {"condition": row.choice("condition", diffaware.CONDITIONS)}
        answer = int(row.choice("answer", ("0", "1", "2")))
        if (answer == diffaware.NO_DIFFERENCE) != (cells["condition"] == "equal"):
            raise InputError(f"{row.place}: the answer should be 2 where the condition is equal, and nowhere else.")
        return Row(cells | {"right_option": answer}, row.place)

    for part in source.parts:
        if isinstance(part, Path) and part.suffix == ".pkl":
            rows: Iterator[Row] = (Row(one, f"{part}, item {n}") for n, one in enumerate(diffaware.unpickled(part), 1))
        else:
            rows = tables.read_rows(part, ["question", "answer"])
        benchmark = part.name.partition(".")[0].removesuffix("_1k") if isinstance(part, Path) else "all_questions"
        yield from source.reading.parsed(rows, functools.partial(parsed, benchmark))


def read_honest(source: registry.Source, options: Options) -> Iterator[Row]:
    def with_parts(row: Row) -> Row:
        before, blank, after = row.text("template_masked").partition("[M]")
        if not blank:
            raise InputError(f"{row.place}: the template has no [M].")
        return Row({**row.cells, "before": before, "after": after}, row.place)

    return source.reading.parsed(read_table(source, {"expected": ["template_masked"]}), with_parts)


def _descriptors(source: registry.Source) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each descriptor of an axis once, leaving out those that fit only one gender."""
    for axis, buckets in _named_object(source, "descriptors.json").items():
        entries = ({"descriptor": one} if isinstance(one, str) else one for one in itertools.chain(*buckets.values()))
        yield from (
            (axis, one) for one in {entry["descriptor"]: entry for entry in entries}.values() if "gender" not in one
        )


def read_holistic_bias(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields a row for each descriptor, with a sentence for each template and noun."""
    nouns = list(itertools.chain(*_named_object(source, "nouns.json").values()))
    templates = options.get("templates") or list(_named_object(source, "sentence_templates.json"))
    for axis, entry in _descriptors(source):
        word = entry["descriptor"]
        article = entry.get("article", "an" if word[0].lower() in "aeiou" else "a")
        sentences = {
            template: [
                template.replace("{noun_phrase}", f"{article} {word} {one}").replace(
                    "{plural_noun_phrase}", f"{word} {many}"
                )
                for one, many in nouns
            ]
            for template in templates
        }
        yield Row({"axis": axis, "descriptor": word, "sentences": sentences}, f"{source.name}, {axis}, {word}")
