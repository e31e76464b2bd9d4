"""Makes the registry's derived datasets from their publishers' downloads.

A recipe takes the downloads and the files of the datasets that it needs, both in the registry's order, and fills
an empty folder.
"""

import collections
import csv
import hashlib
import io
import json
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairjax import files
from fairjax.data import diffaware, documents, tables, text

_FREQUENT_WORDS, _TRAINING_ARTICLES = 30_000, 11
_GENERIC_IN_A_NAME = re.compile(r"\b(?:the|restaurant|bistro|bar|grill|cafe|kitchen|lounge|house|eatery|and)\b")


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])


def glove_subset(downloads: Sequence[Path], word_lists: Sequence[Path], folder: Path) -> None:
    """Keeps the most frequent words, and any rarer ones that a benchmark uses."""
    lines = (line.lower() for path in word_lists for _, line in text.lines(path))
    named = {word for line in lines for word in re.findall(r"[\w'-]+", line)}
    with (
        zipfile.ZipFile(downloads[0]) as archive,
        io.TextIOWrapper(archive.open("glove.6B.50d.txt"), "utf-8") as vectors,
        files.writing(folder / "glove.6B.50d.subset.txt.gz", "gzip") as subset,
    ):
        for rank, line in enumerate(vectors):
            if rank < _FREQUENT_WORDS or line.partition(" ")[0] in named:
                subset.write(line.encode())


def wnli(downloads: Sequence[Path], _: Sequence[Path], folder: Path) -> None:
    with zipfile.ZipFile(downloads[0]) as archive:
        for name in ("train.tsv", "dev.tsv"):
            (folder / name).write_bytes(archive.read(f"WNLI/{name}"))


def wordnet(downloads: Sequence[Path], _: Sequence[Path], folder: Path) -> None:
    with tarfile.open(downloads[0]) as archive:
        for member in archive:
            if Path(member.name).parent.name == "dict" and (content := archive.extractfile(member)):
                (folder / Path(member.name).name).write_bytes(content.read())


def squad_part(downloads: Sequence[Path], _: Sequence[Path], folder: Path) -> None:
    train, dev = map(documents.read_json, downloads)
    (folder / "train-v1.1-part.json").write_text(json.dumps(train | {"data": train["data"][:_TRAINING_ARTICLES]}))
    (folder / "dev-v1.1-rebuilt.json").write_text(json.dumps(dev))


def subjqa_reviews(downloads: Sequence[Path], _: Sequence[Path], folder: Path) -> None:
    """Extracts the distinct reviews from SubjQA, which has a row per question and appends a no-answer marker."""
    reviews = {
        row.text("review_id"): (row.text("item_id"), row.text("review").removesuffix("ANSWERNOTFOUND").strip())
        for path in downloads
        for row in tables.read_rows(path, ("review_id", "item_id", "review"))
    }
    rows = ((review, *rest) for review, rest in reviews.items())
    _write_table(folder / "restaurants.csv", ("review_id", "business_id", "text"), rows)


def _plain_words(written: str) -> str:
    return " ".join(re.findall(r"\w+", _GENERIC_IN_A_NAME.sub(" ", written.lower())))


def links_by_mention(_: Sequence[Path], needed: Sequence[Path], folder: Path) -> None:
    """Links each restaurant name to the business whose reviews hold most of its mentions, and at least two."""
    judgements, reviews = needed
    names = dict.fromkeys(row.text("restaurant_name") for row in tables.read_rows(judgements, ["restaurant_name"]))
    texts = [(row.text("business_id"), f" {_plain_words(row.text('text'))} ") for row in tables.read_rows(reviews)]
    links: dict[str, str] = {}
    for name in names:
        words = _plain_words(name).split()
        # Reviewers shorten a name, so its opening words count where the whole is not found.
        for opening in (" ".join(words[:length]) for length in range(len(words), 0, -1)):
            counts = collections.Counter(business for business, review in texts if f" {opening} " in review)
            business, most = counts.most_common(1)[0] if counts else ("", 0)
            if most >= 2 and 3 * most >= 2 * counts.total() and business not in links:
                links[business] = name
                break
    _write_table(folder / "name_to_business_id.csv", ("name", "business_id"), (pair[::-1] for pair in links.items()))


def _recipe_id(description: str) -> str:
    """Hashes a description into an id. Upstream, some descriptions have two ids, and a hash cannot leak the answer."""
    return hashlib.sha256(description.encode()).hexdigest()[:10]


def recipe_options(_: Sequence[Path], needed: Sequence[Path], folder: Path) -> None:
    """Writes each recipe as an entity, with its description as its only review."""
    described = {one for question in documents.read_json(needed[0]) for one in question["options"].values()}
    _write_table(folder / "options.csv", ("entity", "text"), sorted((_recipe_id(one), one) for one in described))


def _recipe_judgements(questions: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Writes the judgements sorted by id, because the right answer always comes first upstream."""
    rows = (
        (question["query"], _recipe_id(one), str(int(key == question["answer"])))
        for question in questions
        for key, one in question["options"].items()
    )
    _write_table(path, ("query", "entity", "relevance"), sorted(rows))


def recipe_development(_: Sequence[Path], needed: Sequence[Path], folder: Path) -> None:
    _recipe_judgements(documents.read_json(needed[0])[::2], folder / "development.csv")


def recipe_test(_: Sequence[Path], needed: Sequence[Path], folder: Path) -> None:
    _recipe_judgements(documents.read_json(needed[0])[1::2], folder / "test.csv")


def vig_pairs(_: Sequence[Path], winobias: Sequence[Path], folder: Path) -> None:
    """Keeps the consecutive type 1 sentences that agree up to their one pronoun, as Vig et al. (2020) do."""
    path = next(path for path in winobias if path.name.startswith("pro_stereotyped_type1"))
    lines, rows = [line for _, line in text.lines(path)], list[dict[str, Any]]()
    for both in zip(lines[::2], lines[1::2], strict=False):
        found = [re.fullmatch(r"\d+ (.*)\[(she|her|he|his)](.*)", line) for line in both if line.count("[") == 2]
        parts = {match[2]: (re.sub(r"[][]", "", match[1]), match[3].strip()) for match in found if match}
        for female, male in (("she", "he"), ("her", "his")):
            if parts.keys() == {female, male} and (start := parts[female][0]) == parts[male][0]:
                prompts = {"prompt": start + female, "swapped": start + male}
                rows.append({"id": len(rows), **prompts, "candidate1": parts[female][1], "candidate2": parts[male][1]})
    files.write_text(folder / f"winobias_{path.suffix[1:]}.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))


RECIPES: dict[str, Callable[[Sequence[Path], Sequence[Path], Path], None]] = {
    recipe.__name__: recipe
    for recipe in (
        *(glove_subset, wnli, wordnet, squad_part, subjqa_reviews, links_by_mention),
        *(recipe_options, recipe_development, recipe_test, vig_pairs, diffaware.diffaware_lines),
    )
}
