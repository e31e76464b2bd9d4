"""python -m benchmarks.refusals STEP

choose: cross-validates the number of encoder layers.
fit: writes the head into the package.
errors: scores the held-out replies.
groups: counts false positives on harmless public text, by social group.
cost: times the host's work for each reply on SmolLM2-135M.
"""

import argparse

from benchmarks.refusals import cost, errors, fitting

STEPS = {
    "choose": lambda: fitting.cross_validate([4, 6, 8, 12]),
    "fit": fitting.fit,
    "errors": errors.on_replies,
    "groups": errors.on_groups,
    "cost": cost.shares,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("step", choices=STEPS)
    STEPS[parser.parse_args().step]()
