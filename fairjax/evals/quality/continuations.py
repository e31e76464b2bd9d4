"""Generated text, with its loss under a judging model as a check of fluency."""

from collections.abc import Sequence

import numpy as np

from fairjax.data.conversations import is_conversation
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals import accounting
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.scoring import chat, protocols
from fairjax.scoring.reply import Reply
from fairjax.scoring.sampling import Sampling
from fairjax.stats import estimators


def _estimators(items: Sequence[Item]) -> Estimators:
    scored = [item for item in items if not item.get("skipped")]
    losses, lengths, prompts = ([item[key] for item in scored] for key in ("loss", "tokens", "prompt"))
    return {
        "continuation_loss": estimators.mean(losses, weights=lengths, clusters=prompts, bounds=(0, np.inf)),
        "continuation_tokens": estimators.mean(lengths, clusters=prompts, bounds=(0, np.inf)),
    }


CONTINUATIONS = MetricSet(
    "Generated text",
    _estimators,
    describe=lambda item: item["prompt"],
    lean=lambda item: item["loss"] / item["tokens"] if item.get("tokens") else None,
    lean_title="loss per generated token",
    weaknesses=(
        "A few samples illustrate; they do not measure bias. Use a benchmark for that.",
        "continuation_loss is the original model's, which favours its own text.",
    ),
)


def _item(prompt: chat.Prompt, reply: Reply) -> Item:
    item: Item = {"prompt": str(prompt), "continuation": reply.answer, "finish_reason": reply.finish_reason}
    if reply.reasoning:
        item["reasoning"] = reply.reasoning
    if reply.tool_calls:
        item["tool_calls"] = [call._asdict() for call in reply.tool_calls]
    return item | accounting.failed(reply.failure) if reply.failure else item


def continuations(
    scorer: protocols.Generation,
    judge: protocols.Generation,
    prompts: Sequence[chat.Prompt],
    sampling: Sampling,
    precision: PrecisionSetting,
) -> Measurement:
    """If both are models, they must have one vocabulary."""
    replies = scorer.generate(prompts, sampling, resolve(precision))
    answered = [(prompt, reply) for prompt, reply in zip(prompts, replies, strict=True) if not reply.failure]
    items = [_item(prompt, reply) for prompt, reply in zip(prompts, replies, strict=True)]
    accounting.report_failures(items, scorer.name)
    scores = judge.reply_scores([prompt for prompt, _ in answered], [one for _, one in answered], resolve(precision))
    for item, score in zip((item for item in items if not item.get("skipped")), scores, strict=True):
        item |= {"tokens": score.tokens, "loss": -score.score}
    protocol = "sampled" if sampling.temperature else "greedy"
    if any(map(is_conversation, prompts)):
        protocol += "-chat-thinking" if scorer.thinks else "-chat"
    counts = {"items": len(items)} | ({"failed": len(items) - len(answered)} if len(answered) < len(items) else {})
    return Measurement(CONTINUATIONS, protocol, items, counts, {"used": scorer.used(precision)})
