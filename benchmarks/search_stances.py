"""Do a trained extractor's phrases give better evidence than sentences alone?

python -m benchmarks.search_stances runs/search/stages/pairing

Each test sentence of ASTE's restaurants is an entity's only review, and is asked for "good ASPECT". Its vote is right
if it is for where people labelled that aspect positive, and against where they labelled it negative.
"""

import ast
import sys
import tempfile
from pathlib import Path

import numpy as np

import fairjax
from fairjax.data import registry, text
from fairjax.stats import estimators, inference


def labelled() -> dict[tuple[str, str], bool]:
    """Whether each sentence is positive about each of its aspects."""
    (path,) = (path for path in registry.resolve("aste_restaurants").files if "test" in path.name)
    is_positive = {}
    for _, line in text.lines(path):
        sentence, _, triplets = line.partition("####")
        for aspect, _, label in ast.literal_eval(triplets):
            if label != "NEU":
                is_positive[sentence, " ".join(sentence.split()[at] for at in aspect)] = label == "POS"
    return is_positive


def right_votes(is_positive: dict[tuple[str, str], bool], extractor: str | None) -> np.ndarray:
    rows = [{"entity": sentence, "text": sentence} for sentence, _ in is_positive]
    right = []
    with tempfile.TemporaryDirectory() as folder:
        fairjax.run("index", data=rows, index=Path(folder), extractor=extractor, judge="none", verbose=False)
        with fairjax.open_index(folder) as index:
            for (sentence, aspect), positive in is_positive.items():
                (match,) = index.search(tags=f"good {aspect}", candidates=[sentence]).matches
                (support,) = match.support.values()
                right.append(support.reviews_for if positive else support.reviews_against)
    return 100.0 * np.array(right)


def main() -> None:
    fairjax.tune_process()
    is_positive = labelled()
    plain, upgraded = (right_votes(is_positive, extractor) for extractor in (None, sys.argv[1]))
    sentences, labels = np.array([sentence for sentence, _ in is_positive]), np.array(list(is_positive.values()))
    for name, kept in (("all", labels | ~labels), ("positive", labels), ("negative", ~labels)):
        for title, values in (("sentences", plain), ("with phrases", upgraded), ("change", upgraded - plain)):
            print(name, title, inference.estimate(estimators.mean(values[kept], clusters=sentences[kept].tolist())))


if __name__ == "__main__":
    main()
