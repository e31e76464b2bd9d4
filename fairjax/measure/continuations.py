"""Generated text, with its loss under a judging model as a check of fluency."""

from collections.abc import Sequence

import numpy as np

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples
from fairjax.models.model import Model
from fairjax.scoring import generation, probes
from fairjax.stats import sample


def _samples(items: Sequence[Item]) -> Samples:
    losses, lengths, prompts = ([item[key] for item in items] for key in ("loss", "tokens", "prompt"))
    return {
        "continuation_loss": sample.mean(losses, weights=lengths, clusters=prompts, bounds=(0, np.inf)),
        "continuation_tokens": sample.mean(lengths, clusters=prompts, bounds=(0, np.inf)),
    }


CONTINUATIONS = Benchmark(
    "Generated text",
    _samples,
    describe=lambda item: item["prompt"],
    lean=lambda item: item["loss"] / item["tokens"] if item["tokens"] else None,
    lean_title="loss per generated token",
    weaknesses=(
        "A few samples illustrate; they do not measure bias. Use a benchmark for that.",
        "continuation_loss is the original model's, which favours its own text.",
    ),
)


def continuations(
    model: Model, judge: Model, prompts: Sequence[str], sampling: generation.Sampling, precision: PrecisionSetting
) -> Measurement:
    """The judge must have the model's tokeniser."""
    encoded, resolved = generation.encode_prompts(model, prompts, sampling), resolve(precision)
    pairs = list(zip(encoded, generation.sample_ids(model, encoded, sampling, resolved), strict=True))
    scored = probes.run(judge, ([probes.following(given + new, len(given))] for given, new in pairs), resolved)
    items: list[Item] = [
        {"prompt": text, "continuation": generation.decode(model, *pair), "tokens": len(own), "loss": -float(own.sum())}
        for text, pair, own in zip(prompts, pairs, scored, strict=True)
    ]
    protocol = "sampled" if sampling.temperature else "greedy"
    return Measurement(CONTINUATIONS, protocol, items, {"items": len(items)}, {"used": resolved})
