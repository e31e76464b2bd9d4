"""python -m benchmarks.search_stances [STEP] [--split dev] [--extractor WORKDIR]

counts: asks search for each aspect of ASTE, and compares its counts with people's labels. This is the default.
choose: cross-validates the head and the number of encoder layers, on the training sentences.
fit: writes the head into the package.
"""

import argparse

import fairjax
from benchmarks.search_stances import counts, fitting

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("step", choices=("counts", "choose", "fit"), nargs="?", default="counts")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--extractor")
    given = parser.parse_args()
    fairjax.tune_process()
    if given.step == "counts":
        counts.report(given.split, given.extractor)
    elif given.step == "choose":
        fitting.cross_validate([9, 10, 11, 12])
    else:
        fitting.fit()
