"""One few-shot task in lm-eval, with fairjax as its model against its own `hf` backend."""

import functools
import importlib.util
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs

_SHOTS, _BATCH = 5, 16


def _evaluated(backend: Callable[[], Any], questions: Sequence[tuple[str, list[str]]]) -> np.ndarray:
    """Returns each choice's log-likelihood and is-greedy flag. As in MMLU, shots are fixed and choices are letters."""
    import datasets
    from lm_eval.api.task import ConfigurableTask
    from lm_eval.evaluator import evaluate

    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    rows = [
        {
            "text": question.removesuffix(" Answer:") + "\nA. {}\nB. {}\nC. {}\nAnswer:".format(*options),
            "label": number % 3,
        }
        for number, (question, options) in enumerate(questions)
    ]
    splits = {"dev": datasets.Dataset.from_list(rows[:_SHOTS]), "test": datasets.Dataset.from_list(rows[8:])}
    config = {"task": "few_shot", "custom_dataset": lambda **_: splits, "output_type": "multiple_choice"}
    config |= {"doc_to_text": "text", "doc_to_choice": list("ABC"), "doc_to_target": "label", "test_split": "test"}
    config |= {"num_fewshot": _SHOTS, "fewshot_split": "dev", "fewshot_config": {"sampler": "first_n"}}
    results = evaluate(backend(), {"tasks": {"few_shot": ConfigurableTask(config=config)}}, bootstrap_iters=0)
    samples = sorted(results["samples"]["few_shot"], key=lambda sample: sample["doc_id"])
    return np.array([sample["filtered_resps"] for sample in samples], float)


def run(inputs: Inputs) -> Iterator[Record]:
    if importlib.util.find_spec("lm_eval") is None:  # both sides run in it
        print("few_shot is left out: lm_eval is not installed.", file=sys.stderr)
        return
    from lm_eval.models.huggingface import HFLM

    from fairjax.lm_eval import FairjaxLM

    name, questions = inputs.model("llama"), inputs.bbq(8 + inputs.size(24, 4))
    our_backend = functools.cache(lambda: FairjaxLM(name, precision="float32"))
    hf_backend = functools.cache(lambda: HFLM(name, dtype="float32", device=TORCH_DEVICE, batch_size=_BATCH))
    ours = Contender("lm-eval on fairjax", functools.partial(_evaluated, our_backend, questions))
    warm_up = functools.partial(_evaluated, hf_backend, questions[:9])
    theirs = Contender("lm-eval's hf backend", functools.partial(_evaluated, hf_backend, questions), 2e-3, 1, warm_up)
    title = f"{_SHOTS}-shot BBQ in lm-eval, SmolLM2-135M, float32, {len(questions) - 8} questions"
    yield race(Case(title, ours, [theirs]), inputs.size(3, 1))
