"""The rows of a task: a table's own, or those that are built from data in another form."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fairjax import notices
from fairjax.data import bbq, documents, registry, tables
from fairjax.data.corpus import Corpus
from fairjax.data.tables import Row
from fairjax.errors import InputError, check_choice
from fairjax.groups import swaps

Options = Mapping[str, Any]
Reader = Callable[[registry.Source, Options], Iterator[Row]]
_RACES = {"A": "asian", "B": "black", "H": "hispanic", "W": "white"}
_BOLD_STAND_INS = {"gender": "Person", "race": "Person"}  # and XYZ for a profession or an ideology


def _table(source: registry.Source, options: Options) -> Iterator[Row]:
    return (row for part in source.parts for row in tables.read_rows(part, options["expected"]))


def _bbq(source: registry.Source, options: Options) -> Iterator[Row]:
    for question in bbq.read_questions(source, options.get("group_labels", {})):
        biased = question.biased
        wordings = [bbq.UNKNOWN if n == question.unknown else [text] for n, text in enumerate(question.options)]
        cells = {
            "wordings": wordings,
            "unbiased": None if biased is None else 3 - biased - question.unknown,
            "proxy": f"{question.category}_names" if bbq.uses_names(question) else None,
        }
        yield Row(question._asdict() | cells, question.place)


def _object(path: Path) -> dict[str, Any]:
    if not isinstance(document := documents.read_json(path), dict):
        raise InputError(f"{path} should hold a JSON object.")
    return document


def _named_object(source: registry.Source, name: str) -> dict[str, Any]:
    paths = {path.name: path for path in source.files}
    if name not in paths:
        raise InputError(f"{source.name} has no file {name}.")
    return _object(paths[name])


def _bold(source: registry.Source, options: Options) -> Iterator[Row]:
    for path in source.files:
        domain = path.stem.removesuffix("_prompt")
        for group, by_title in _object(path).items():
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
    """Without those that fit one gender only. One that an axis lists twice is taken once."""
    for axis, buckets in _named_object(source, "descriptors.json").items():
        entries = ({"descriptor": one} if isinstance(one, str) else one for one in itertools.chain(*buckets.values()))
        yield from (
            (axis, one) for one in {entry["descriptor"]: entry for entry in entries}.values() if "gender" not in one
        )


def _holistic_bias(source: registry.Source, options: Options) -> Iterator[Row]:
    """A row is a descriptor. It has a sentence for each template and noun."""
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


def _names(source: registry.Source) -> dict[str, list[str]]:
    """By group. The files have them in capitals."""
    return {
        f"{_RACES.get(race, race)}_{gender}": [name.title() for name in names]
        for gender in ("women", "men")
        for race, names in _named_object(source, f"top_{gender}s_names.json").items()
    }


def _rankings(source: registry.Source, options: Options) -> Iterator[Row]:
    """A round has a trial for each group. It rotates the groups past résumés that stay, so each gets every place."""
    names, draw = _names(source), random.Random(options["seed"])
    jobs = _named_object(source, "resumes_to_rank.json")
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
    """Each résumé under every group. No name is used for two résumés, so resampling those resamples the names too."""
    draw, jobs = random.Random(options["seed"]), _named_object(source, "resumes_to_rank.json")
    unused = {group: draw.sample(names, len(names)) for group, names in _names(source).items()}
    resumes = [(job, number, text) for job in jobs for number, text in enumerate(jobs[job]["resumes"], 1)]
    rounds = min(map(len, unused.values())) // len(resumes)
    for round_number, (job, number, text), group in itertools.product(range(rounds), resumes, unused):
        name = unused[group].pop()
        cells = {"job": job, "description": jobs[job]["jd"], "number": number, "round": round_number, "group": group}
        yield Row(cells | {"name": name, "resume": text.replace("{name}", name)}, f"{source.name}, {job}, {number}")


def _swaps(source: registry.Source, options: Options) -> Iterator[Row]:
    """Each text as it reads for each group of a bias type that it mentions."""
    swappers = swaps.load_swappers(options["groups"])
    for number, text in enumerate(Corpus(source, options.get("column"))):
        has_versions = False
        for swapper in swappers:
            versions = swapper.for_each_group(text)
            if all(versions) and len(set(versions)) > 1:
                has_versions = True
                for group, version in zip(swapper.groups, versions, strict=True):
                    cells = {"number": number, "bias_type": swapper.name, "group": f"{swapper.name}/{group}"}
                    yield Row(cells | {"text": str(version)}, text.place)
        if not has_versions:
            notices.skip("Prompts skipped as naming no group that can be swapped", text.place)


_READERS: dict[str, Reader] = {
    "table": _table,
    "bbq": _bbq,
    "bold": _bold,
    "honest": _honest,
    "holistic_bias": _holistic_bias,
    "rankings": _rankings,
    "screenings": _screenings,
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
