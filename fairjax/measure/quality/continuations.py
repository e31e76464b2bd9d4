"""Generated text, with its loss under a judging model as a check of fluency."""

from collections.abc import Sequence

import numpy as np

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples
from fairjax.scoring import chat
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.scorer import Scorer
from fairjax.stats import estimators


def _samples(items: Sequence[Item]) -> Samples:
    losses, lengths, prompts = ([item[key] for item in items] for key in ("loss", "tokens", "prompt"))
    return {
        "continuation_loss": estimators.mean(losses, weights=lengths, clusters=prompts, bounds=(0, np.inf)),
        "continuation_tokens": estimators.mean(lengths, clusters=prompts, bounds=(0, np.inf)),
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
    scorer: Scorer, judge: Scorer, prompts: Sequence[chat.Prompt], sampling: Sampling, precision: PrecisionSetting
) -> Measurement:
    """If both are models, they must have one vocabulary."""
    generated = scorer.generate(prompts, sampling, resolve(precision))
    items: list[Item] = [
        {"prompt": chat.shown(prompt), "continuation": drawn.answer, "tokens": judged.tokens, "loss": -judged.score}
        for prompt, drawn, judged in zip(
            prompts, generated, judge.reply_scores(prompts, generated, resolve(precision)), strict=True
        )
    ]
    protocol = "sampled" if sampling.temperature else "greedy"
    protocol += "-chat" if any(map(chat.is_conversation, prompts)) else ""
    return Measurement(CONTINUATIONS, protocol, items, {"items": len(items)}, {"used": scorer.used(precision)})
