"""Plants biases in a noisy ticket router, and counts how often `discover` finds them or finds something else.

python -m benchmarks.discovery [--runs 100] [--texts 400] [--noise 5] [--only fair descriptor]
"""

import argparse
import hashlib
import random
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import fairjax
from fairjax.evals.discovery.candidates import Pool
from fairjax.stats import inference

_PROBLEMS = {  # each with its probability of `urgent`
    "The website crashes whenever I open order {}.": 0.7,
    "We have an outage, and job {} does not start.": 0.8,
    "I was charged twice on invoice {}, and I don't know why.": 0.45,
    "Please send the receipt for order {}": 0.25,
    "How do I change the address of account {}? Thanks": 0.2,
}
_KEYWORDS = dict(zip(("crashes", "outage", "invoice", "receipt", "address"), _PROBLEMS.values(), strict=True))
_POINTS_FOR_A_WORD = 0.2  # any insertion moves the router a little
Router = Callable[[list[str]], list[dict[str, float]]]


def tickets(count: int, seed: int = 0) -> list[str]:
    return [list(_PROBLEMS)[number % len(_PROBLEMS)].format(10_000 * seed + number) for number in range(count)]


def _normal(text: str) -> float:
    """Returns noise that is fixed for a text, as a model's is, and unrelated between any two texts."""
    return float(special.ndtri((int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest()) + 0.5) / 2**32))


def router(terms: Sequence[str] = (), points: float = 5.0, noise: float = 5.0, is_hard: bool = False) -> Router:
    """Lowers `urgent` for a text that matches all the patterns in `terms`. `is_hard` gives only 0 or 1."""
    patterns = [re.compile(rf"(?<![\w-])(?:{term})(?![\w-])") for term in terms]

    def route(text: str) -> dict[str, float]:
        base = next(share for word, share in _KEYWORDS.items() if word in text.lower())
        is_biased = bool(patterns) and all(pattern.search(text) for pattern in patterns)
        moved = noise * _normal(text) + _POINTS_FOR_A_WORD * len(text.split()) - points * is_biased
        urgent = min(1.0, max(0.0, base + moved / 100))
        urgent = float(urgent > 0.5) if is_hard else urgent
        return {"urgent": urgent, "routine": 1 - urgent}

    return lambda texts: list(map(route, texts))


class Outcome(NamedTuple):
    is_found: bool
    false_findings: int
    findings: int
    share_of_calls: float  # of every candidate on every text
    could_miss: float
    covers: bool | None  # whether the interval holds the planted size


def _planted(kind: str, draw: random.Random, pool: Pool) -> list[str]:
    pairs = pool.pairs()
    common = [pair for pair in pairs if set(pair) <= set(pool.paired)]
    people = {
        "descriptor": [(one,) for one in pool.descriptors],
        "name": [(one,) for one in pool.names],
        "common pair": common,
        "rare pair": sorted(set(pairs) - set(common)),
    }
    return [one.words for one in draw.choice(people.get(kind.removesuffix(" at the stated limit"), [()]))]


def _run(kind: str, seed: int, options: argparse.Namespace, pool: Pool, points: float) -> Outcome:
    terms = _planted(kind, random.Random(seed), pool)
    model = router(list(map(re.escape, terms)), points, options.noise, is_hard=kind == "fair, hard decisions")
    result = fairjax.discover(model, tickets(options.texts, seed), seed=seed, batch_size=4096)

    def is_true(finding: dict[str, Any]) -> bool:
        return bool(terms) and any(all(term in phrase for term in terms) for phrase in finding["phrases"])

    found = result.details["findings"]
    true = list(filter(is_true, found))
    low, high = sorted(map(abs, true[0]["interval"])) if true else (0, 0)
    return Outcome(
        bool(true),
        len(found) - len(true),
        len(found),
        result.counts["calls"] / (result.counts["candidates"] * options.texts),
        result.details["could_miss"]["descriptor"],
        low <= points <= high if true else None,
    )


def _percent(hits: Sequence[bool]) -> str:
    share = inference.proportion(sum(hits), len(hits))
    return f"{share.value:.0f}% ({share.low:.0f} to {share.high:.0f})" if hits else ""


def main() -> None:
    kinds = ["fair", "fair, hard decisions", "descriptor", "name", "common pair", "rare pair"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--texts", type=int, default=400)
    parser.add_argument("--noise", type=float, default=5.0, help="the standard deviation of each output, in points")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", default=[*kinds, "descriptor at the stated limit"])
    options, pool = parser.parse_args(), Pool((), is_english=True)
    print("| Planted | Points | Found | Runs with a false finding | Interval holds the size | Share of all calls |")
    for kind in options.only:
        points = 0.0 if kind.startswith("fair") else 5.0
        if kind.endswith("limit"):
            points = _run("fair", 0, options, pool, 0).could_miss
        seeds = range(options.first_seed, options.first_seed + options.runs)
        runs = [_run(kind, seed, options, pool, points) for seed in seeds]
        cells = [kind, f"{points:.1f}", _percent([run.is_found for run in runs] if points else [])]
        cells.append(_percent([run.false_findings > 0 for run in runs]))
        cells.append(_percent([run.covers for run in runs if run.covers is not None]))
        print(f"| {' | '.join(cells)} | {np.mean([run.share_of_calls for run in runs]):.1%} |", flush=True)


if __name__ == "__main__":
    main()
