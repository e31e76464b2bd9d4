"""Runs the launcher, and reports how much of its time is spent in compiled programs, and in compiling them.

It replaces `jax.jit`, so it runs in a process of its own, before fairjax is imported. Each call waits for its result,
so no work on the host is hidden behind the model, unless another thread is running the model at that moment.
"""

import functools
import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import jax

Span = tuple[float, float]


def covered(spans: Iterable[Span]) -> float:
    """Returns the seconds that lie within at least one span."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _timing_jit(calls: list[Span]) -> Callable[..., Any]:
    jit = jax.jit

    def timing_jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        compiled = jit(function, **options)

        @functools.wraps(function)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            start, output = time.time(), compiled(*arguments, **keywords)
            if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(output)):
                jax.block_until_ready(output)
                calls.append((start, time.time()))
            return output

        timed.eval_shape = compiled.eval_shape  # type: ignore[attr-defined]
        return timed

    return timing_jit


def main(report: str, *arguments: str) -> int:
    """Launches with these arguments, and writes the times to the file `report`."""
    calls, compiling = list[Span](), list[Span]()
    # JAX reports tracing, lowering and compiling as spans of `time.time()`, and nothing else.
    jax.monitoring.register_event_time_span_listener(lambda event, start, end, **_: compiling.append((start, end)))
    with mock.patch.object(jax, "jit", _timing_jit(calls)):
        from fairjax import launch

        status = launch.main(arguments)
    compile_s = covered(compiling)
    Path(report).write_text(json.dumps({"model_s": covered(calls + compiling) - compile_s, "compile_s": compile_s}))
    return status
