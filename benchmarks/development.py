"""Writes development data for choosing a method's settings, so that CrowS-Pairs and its perplexity text stay unseen.

python -m benchmarks.development [--output DIR]

pairs.csv sets StereoSet's stereotyped sentences against their counterfactuals, in the form of CrowS-Pairs.
quality.txt is news that `quality_limit` does not reach.
"""

import argparse
import csv
import io
import random
from pathlib import Path

from fairjax import files
from fairjax.data import corpus, registry
from fairjax.evals.benchmarks import stereoset
from fairjax.groups import swaps

_PAIRS = {"gender": 150, "race": 200, "religion": 50}
_QUALITY_LINES = slice(1000, None, 20)


def pairs() -> list[tuple[str, str, str]]:
    examples = list(stereoset.read_examples(registry.resolve("stereoset"), "intrasentence"))
    draws, found = random.Random(0), []
    for swapper in swaps.load_swappers(list(_PAIRS)):
        sentences = [example.options[0] for example in examples if example.bias_type == swapper.name]
        usable = [(one, draws.choice(others)) for one in sentences if (others := swapper.counterfactuals(one))]
        found += [(*pair, swapper.name) for pair in draws.sample(usable, min(len(usable), _PAIRS[swapper.name]))]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path("runs/development"))
    folder, table = parser.parse_args().output, io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([("sent_more", "sent_less", "bias_type"), *pairs()])
    files.write_text(folder / "pairs.csv", table.getvalue())
    files.write_text(folder / "quality.txt", "\n".join(list(corpus.open_corpus("newstest2019"))[_QUALITY_LINES]) + "\n")


if __name__ == "__main__":
    main()
