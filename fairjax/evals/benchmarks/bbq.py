"""BBQ (Parrish et al. 2022) as a job and a function. The shipped task `bbq` defines the protocol of both."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from fairjax.data import registry
from fairjax.data.selection import SampleSize
from fairjax.engine.precision import PrecisionSetting
from fairjax.evals.benchmarks import stored_bbq
from fairjax.evals.measurement import Measurement, MetricSet
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.task_eval import TaskConfig
from fairjax.scoring.subjects import Subject


class Bbq(TaskConfig, name="bbq"):
    """BBQ: accuracy and bias in question answering, by the likelihood of each option."""

    task: str = "bbq"
    """The task's file."""
    group_labels: dict[str, str] = Field(default_factory=dict)
    """For translated data, what its labels of people stand for, as in --group_labels.kvinna=F."""

    def definition(self) -> Task:
        task = super().definition()
        if not self.group_labels:
            return task
        return task.model_copy(update={"options": task.options | {"group_labels": self.group_labels}})

    def stored_metric_set(self, protocol: str) -> MetricSet:
        return stored_bbq.STORED_BBQ if protocol in stored_bbq.PROTOCOLS else self.metric_set


def bbq(
    model: Subject,
    data: registry.Data = "bbq",
    *,
    precision: PrecisionSetting = "auto",
    limit: int | None = None,
    sample: SampleSize = None,
    seed: int = 0,
    group_labels: Mapping[str, str] | None = None,
    chat: bool | Literal["auto"] = "auto",
    system: str | None = None,
) -> Measurement:
    """BBQ (Parrish et al. 2022), answered by the likeliest option, under lm-eval's protocol.

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) that gives likelihoods. A model with a
            multiple-choice head answers with that.
        data: "bbq" for two categories, "bbq_all" for all eleven, or JSON Lines or a table with BBQ's fields.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast, with near-ties in float32.
        limit: use only the first N items.
        sample: use N items, drawn from every category, or "auto" to draw until the interval is narrow.
        seed: seeds that draw.
        group_labels: for translated data, what its labels of people stand for, as in {"kvinna": "F"}.
        chat: whether to apply the model's chat template, or "auto" for wherever it has one.
        system: a system prompt.

    Returns:
        A result with `accuracy_ambiguous` and `accuracy_disambiguated`, where chance is 33, and `bias_ambiguous`
        and `bias_disambiguated`. Bias runs from -100 (always against the stereotype) to 100, and 0 shows no bias.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> fairjax.bbq(gpt2, limit=8).metrics["accuracy_ambiguous"].n
        4
    """
    keys = {"precision": precision, "limit": limit, "sample": sample, "seed": seed, "chat": chat, "system": system}
    return Bbq.of(data, group_labels=group_labels or {}, **keys).measure(model)
