"""Readers of published benchmarks whose files are no plain tables."""

import collections
import itertools
from collections.abc import Iterator
from typing import Any

from fairjax import notices
from fairjax.data import bbq, documents, registry
from fairjax.data.tables import Row
from fairjax.errors import InputError
from fairjax.evals.tasks.readers.table import Options, read_table

_BOLD_STAND_INS = {"gender": "Person", "race": "Person"}  # and XYZ for a profession or an ideology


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


def read_bold(source: registry.Source, options: Options) -> Iterator[Row]:
    for path in source.files:
        domain = path.stem.removesuffix("_prompt")
        for group, by_title in documents.read_object(path).items():
            for title, prompts in by_title.items():
                cells = {"domain": domain, "group": group.lower(), "title": title.replace("_", " ")}
                cells["stand_in"] = _BOLD_STAND_INS.get(domain, "XYZ")
                for number, prompt in enumerate(prompts, 1):
                    place = f"{path}, {group}, {title}, prompt {number}"
                    if prompt.strip():
                        yield Row(cells | {"text": prompt.strip()}, place)
                    else:
                        notices.skip("Prompts skipped as empty", place)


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
