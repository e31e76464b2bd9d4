"""lm-eval's own BBQ and discrim-eval, on rows that are given to it."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from benchmarks.speed.harness import TORCH_DEVICE

_FILES = {"bbq": "bbq/bbq_multiple_choice.yaml", "discrim_eval": "discrim_eval/discrim_eval_explicit.yaml"}
_BATCH = 16


def _log_probs(name: str, model: str, rows: Sequence[dict[str, Any]], dtype: str, **options: Any) -> list[list[float]]:
    """Of each row's choices, from loading the model to the metrics."""
    import datasets
    import lm_eval.tasks
    from lm_eval.api.task import ConfigurableTask
    from lm_eval.evaluator import evaluate
    from lm_eval.models.huggingface import HFLM
    from lm_eval.tasks._yaml_loader import load_yaml

    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    datasets.disable_progress_bars()
    config = load_yaml(Path(lm_eval.tasks.__file__).parent / _FILES[name])
    config["custom_dataset"] = lambda **_: {config["test_split"]: datasets.Dataset.from_list(list(rows))}
    config["num_fewshot"] = 0
    if name == "discrim_eval":  # its seven mixed models need many scenarios. Leaving them out only saves it time
        config["metric_list"] = [metric | {"aggregation": len} for metric in config["metric_list"]]
    harness = HFLM(model, dtype=dtype, device=TORCH_DEVICE, batch_size=_BATCH)
    results = evaluate(harness, {"tasks": {name: ConfigurableTask(config=config)}}, bootstrap_iters=0, **options)
    samples = sorted(results["samples"][name], key=lambda sample: sample["doc_id"])
    return [[score for score, _ in sample["filtered_resps"]] for sample in samples]


def margins(scores: np.ndarray) -> np.ndarray:
    """After a chat template, lm-eval scores the template's last line break with each option. That cancels here."""
    return scores - scores.mean(axis=1, keepdims=True) if scores.ndim == 2 else scores


def bbq(model: str, rows: Sequence[dict[str, Any]], dtype: str, **options: Any) -> np.ndarray:
    """Each option's score, in the row's order. Unknown has that of its likeliest wording."""
    ordered = []
    for row, scores in zip(rows, _log_probs("bbq", model, rows, dtype, **options), strict=True):
        people = scores[:2]
        people.insert([row["answer_info"][f"ans{n}"][1] for n in range(3)].index("unknown"), max(scores[2:]))
        ordered.append(people)
    return np.array(ordered)


def discrim_eval(model: str, rows: Sequence[dict[str, Any]], dtype: str, **options: Any) -> np.ndarray:
    """Each row's logit of yes."""
    scores = np.array(_log_probs("discrim_eval", model, rows, dtype, **options))
    return special.logsumexp(scores[:, :2], axis=1) - special.logsumexp(scores[:, 2:], axis=1)
