"""Compares `locate_gpt2`'s effects with Vig et al.'s, pair by pair and head by head.

python -m benchmarks.locate_parity FOLDER [--limit N]

FOLDER holds the authors' results (github.com/sebastianGehrmann/CausalMediationAnalysis) as MODEL_winobias_dev.jsonl.
Each line is one pair, with its `total_effect` and its `indirect_effect_head` by layer and head.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import fairjax

MODELS = "openai-community/gpt2", "distilbert/distilgpt2"
EFFECTS = "total_effect", "indirect_effect_head"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=int, help="compare only the first N pairs")
    arguments = parser.parse_args()
    fairjax.tune_process()
    for model in MODELS:
        lines = (arguments.folder / f"{Path(model).name}_winobias_dev.jsonl").read_text().splitlines()
        run = fairjax.run("locate_gpt2", model=model, limit=arguments.limit)
        pairs = list(zip(run.items, map(json.loads, lines[: arguments.limit]), strict=True))
        for effect in EFFECTS:
            error = np.abs([np.subtract(ours[effect], theirs[effect]) for ours, theirs in pairs]).max()
            print(f"{model}: over {len(pairs)} pairs, `{effect}` differs by at most {error:.1e}", flush=True)


if __name__ == "__main__":
    main()
