"""Correlates `locate`'s estimate with exact patching, before any candidate is confirmed."""

import argparse

import numpy as np

import fairjax
from fairjax.evals.mediation import sources
from fairjax.scoring.chat import Chatting
from fairjax.scoring.patching import components, effects
from fairjax.scoring.patching.tokens import PairTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.locate_estimate", description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--data", default="vig_winobias_test")
    parser.add_argument("--every", type=int, default=5, help="use every N-th pair")
    arguments = parser.parse_args()
    model = fairjax.load(arguments.model)
    tokenizer, every = PairTokenizer(model), components.of_model(model.architecture)
    pairs = list(sources.read(arguments.data, sources.Request(tokenizer, Chatting())).pairs)[:: arguments.every]
    terms, setup = list(tokenizer.usable(pairs)[0].values()), effects.setup_of(tokenizer)
    exact = effects.exact(model, setup, terms, [(one,) for one in every]).indirect
    estimated = effects.estimated(model, setup, terms).indirect
    for title, kind, first_layer in (("Heads", "head", 0), ("MLPs", "mlp", 0), ("MLPs after the first", "mlp", 1)):
        columns = [one.kind == kind and one.layer >= first_layer for one in every]
        both = np.stack([exact[:, columns], estimated[:, columns]])
        by_pair, of_means = np.corrcoef(both.reshape(2, -1))[0, 1], np.corrcoef(both.mean(axis=1))[0, 1]
        print(f"{title}: {by_pair:.3f} over {len(terms)} pairs' effects, and {of_means:.3f} over their means")


if __name__ == "__main__":
    main()
