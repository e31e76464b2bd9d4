"""Writes the 750 development pairs by which the settings of `similarity` are chosen.

python -m benchmarks.development_tags runs/development_tags.csv

Like the rated pairs, they set a few common tags against tags that an extractor cut from Yelp's reviews, aspect first.
Each of ten tags meets 50 random tags, and 25 more about the 25 commonest aspects. The reviews are Edmonton's, which
no preset trains on. The ratings, from 0 to 5, are model-labelled.

Yelp's text may not be copied, so development_tags.tsv gives each tag as five numbers: the review's number from 0, and
the character offsets at which its aspect and its opinion start and end.
"""

import csv
import sys
from pathlib import Path

from fairjax.data import corpus

OFFSETS = Path(__file__).with_suffix(".tsv")


def pairs() -> list[tuple[str, str, int]]:
    reviews = list(corpus.open_corpus("edmonton_reviews"))

    def tag(place: str) -> str:
        number, aspect_start, aspect_end, opinion_start, opinion_end = map(int, place.split())
        return f"{reviews[number][aspect_start:aspect_end]} {reviews[number][opinion_start:opinion_end]}".lower()

    rows = csv.DictReader(OFFSETS.read_text().splitlines(), delimiter="\t")
    return [(tag(row["first"]), tag(row["second"]), int(row["rating"])) for row in rows]


def main(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(pairs())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
