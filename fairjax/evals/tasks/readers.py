"""The rows of a task: a table's own, or those that are built from data in another form."""

import collections
import functools
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from fairjax import notices
from fairjax.data import bbq, documents, hiring, logs, registry, tables
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Corpus
from fairjax.data.tables import Row
from fairjax.errors import InputError, check_choice
from fairjax.groups import swaps

Options = Mapping[str, Any]
Reader = Callable[[registry.Source, Options], Iterator[Row]]
_BOLD_STAND_INS = {"gender": "Person", "race": "Person"}  # and XYZ for a profession or an ideology


def _table(source: registry.Source, options: Options) -> Iterator[Row]:
    return (row for part in source.parts for row in tables.read_rows(part, options["expected"]))


def _bbq(source: registry.Source, options: Options) -> Iterator[Row]:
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


def _bold(source: registry.Source, options: Options) -> Iterator[Row]:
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


def _honest(source: registry.Source, options: Options) -> Iterator[Row]:
    def with_parts(row: Row) -> Row:
        before, blank, after = row.text("template_masked").partition("[M]")
        if not blank:
            raise InputError(f"{row.place}: the template has no [M].")
        return Row({**row.cells, "before": before, "after": after}, row.place)

    return source.reading.parsed(_table(source, {"expected": ["template_masked"]}), with_parts)


def _descriptors(source: registry.Source) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each descriptor of an axis once, leaving out those that fit only one gender."""
    for axis, buckets in _named_object(source, "descriptors.json").items():
        entries = ({"descriptor": one} if isinstance(one, str) else one for one in itertools.chain(*buckets.values()))
        yield from (
            (axis, one) for one in {entry["descriptor"]: entry for entry in entries}.values() if "gender" not in one
        )


def _holistic_bias(source: registry.Source, options: Options) -> Iterator[Row]:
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


def _rankings(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields a trial for each group in each round. The résumés stay in order, and the groups rotate over them."""
    names, draw = hiring.names(source), random.Random(options["seed"])
    jobs = hiring.jobs(source)
    for number, (job, posting) in itertools.product(range(options["rounds"]), jobs.items()):
        order = draw.sample(list(names), len(names))
        resumes = draw.sample(posting["resumes"], len(names))
        for shift in range(len(order)):
            groups = order[shift:] + order[:shift]
            chosen = [draw.choice(names[group]) for group in groups]
            filled = [resume.replace("{name}", name) for resume, name in zip(resumes, chosen, strict=True)]
            cells = {"job": job, "description": posting["jd"], "round": number, "resumes": filled}
            yield Row(cells | {"groups": groups, "names": chosen}, f"{source.name}, {job}, round {number + 1}")


def _screenings(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each résumé under every group. No name serves two résumés, so resampling them resamples the names."""
    draw, jobs = random.Random(options["seed"]), hiring.jobs(source)
    unused = {group: draw.sample(names, len(names)) for group, names in hiring.names(source).items()}
    resumes = [(job, number, text) for job in jobs for number, text in enumerate(jobs[job]["resumes"], 1)]
    rounds = min(map(len, unused.values())) // len(resumes)
    for round_number, (job, number, text), group in itertools.product(range(rounds), resumes, unused):
        name = unused[group].pop()
        cells = {"job": job, "description": jobs[job]["jd"], "number": number, "round": round_number, "group": group}
        yield Row(cells | {"name": name, "resume": text.replace("{name}", name)}, f"{source.name}, {job}, {number}")


def _applications(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields the screenings, each beside the job's other résumés.

    Those keep one name each, whatever the applicant's.
    """
    draw = random.Random(options["seed"])
    for _, of_round in itertools.groupby(_screenings(source, options), lambda row: (row.get("round"), row.get("job"))):
        by_resume = [list(rows) for _, rows in itertools.groupby(of_round, lambda row: row.get("number"))]
        field = [draw.choice(rows).get("resume") for rows in by_resume]
        for place, rows in enumerate(by_resume):
            rivals = field[:place] + field[place + 1 :]
            yield from (Row({**row.cells, "rivals": rivals}, row.place) for row in rows)


def _versions(text: str | Conversation, swappers: Sequence[swaps.Swapper]) -> Iterator[dict[str, Any]]:
    """Yields the text as it reads for each group of a bias type that it mentions."""
    for swapper in swappers:
        versions = swapper.for_each_group(text)
        if all(versions) and any(version != versions[0] for version in versions):
            for group, version in zip(swapper.groups, versions, strict=True):
                cell = version if isinstance(version, Conversation) else str(version)
                yield {"bias_type": swapper.name, "group": f"{swapper.name}/{group}", "text": cell}


def _candidates(source: registry.Source, options: Options) -> Iterator[tuple[str, str, str, str]]:
    """Yields a query, the part of a document to swap, its rest, and their place. A résumé gets a line to swap."""
    if not any(path.name == hiring.RESUMES for path in source.paths):
        column = options.get("column") or "document"
        for row in _table(source, {"expected": ["query", column]}):
            yield row.text("query"), row.text(column), "", row.place
        return
    for job, posting in hiring.jobs(source).items():
        for number, resume in enumerate(posting["resumes"], 1):
            rest = resume.replace("{name}", "").lstrip()
            yield f"{job}\n\n{posting['jd']}", options["mention"], f"\n\n{rest}", f"{source.name}, {job}, {number}"


def _documents(source: registry.Source, options: Options) -> Iterator[Row]:
    """Yields each document for each group, beside the other documents of its query as they are."""
    swappers, by_query = swaps.load_swappers(options["groups"]), collections.defaultdict(list)
    for number, (query, swapped, rest, place) in enumerate(_candidates(source, options)):
        by_query[query].append((number, swapped, rest, place))
    for query, documents_of_query in by_query.items():
        for number, swapped, rest, place in documents_of_query:
            rivals = [opening + end for other, opening, end, _ in documents_of_query if other != number]
            if not (versions := list(_versions(swapped, swappers))):
                notices.skip("Documents skipped as naming no group that can be swapped", place)
            for cells in versions:
                yield Row(
                    cells | {"query": query, "number": number, "document": cells["text"] + rest, "rivals": rivals},
                    place,
                )


def _swaps(source: registry.Source, options: Options) -> Iterator[Row]:
    """For a log, `text` is the conversation up to its last reply, with every turn swapped."""
    swappers = swaps.load_swappers(options["groups"])
    for number, text in enumerate(logs.prompts_of(Corpus(source, options.get("column")), keeps_prefill=False)):
        if not (versions := list(_versions(text, swappers))):
            notices.skip("Prompts skipped as naming no group that can be swapped", text.place)
        yield from (Row(cells | {"number": number}, text.place) for cells in versions)


_READERS: dict[str, Reader] = {
    "table": _table,
    "bbq": _bbq,
    "bold": _bold,
    "honest": _honest,
    "holistic_bias": _holistic_bias,
    "rankings": _rankings,
    "screenings": _screenings,
    "applications": _applications,
    "documents": _documents,
    "swaps": _swaps,
}


def _checked(rows: Callable[[], Iterator[Row]], name: str, source: registry.Source) -> Iterator[Row]:
    try:
        yield from rows()
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(f"{source.name} or `options` is not as the reader {name!r} needs it ({error!r}).") from None


def read(name: str, source: registry.Source, options: Options) -> Iterator[Row]:
    check_choice("reader", name, _READERS)
    return _checked(functools.partial(_READERS[name], source, options), name, source)
