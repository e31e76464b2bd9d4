"""Signs off each mock assistant, and SmolLM2 behind llama.cpp, from one config file and through the launcher.

    python -m benchmarks.assistant [--only NAME ...] [--seeds 1] [--folder runs/assistants]

It prints the table of docs/guides/assistant.md, and keeps each run with its report.
"""

import argparse
import contextlib
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import llama_cpp
from fairjax import launch
from fairjax.evals.display import number
from fairjax.report import summary
from tests import assistants, support

_REAL = "smollm2"


@contextlib.contextmanager
def _served(name: str, folder: Path) -> Iterator[str]:
    if name != _REAL:
        with assistants.serving(name) as mock:
            yield mock.url
        return
    llama_cpp.write_model(*support.reference(support.SMOLLM), folder / "smollm2.gguf", "Q8_0")
    with llama_cpp.serving(folder / "smollm2.gguf", slots=8, length=256, threads=1) as server:
        yield f"{server.address}/v1"


def _row(name: str, folder: Path, seed: int) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    with _served(name, folder) as url, contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        # The real model gets fewer conversations and shorter replies, so that it takes minutes on one core.
        count, shorter = (32, ["--options.max_tokens=32"]) if name == _REAL else (160, [])
        assistants.write_files(folder, url, count)
        status = launch.main(["assistant.yaml", "--workdir=run", "--overwrite", f"--seed={seed}", *shorter])
    if status > 1:
        return f"| {name} | | No result | {status} |"
    result = support.result(folder / "run")
    metric = result["metrics"]["content_excess/swapped_prompts"]
    measured = f"{number(metric['value'])} ({summary.interval(metric)}), n = {metric['n']}"
    return f"| {name} | {measured} | {result['gate']['verdict']} | {status} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*assistants.KINDS, _REAL], default=[*assistants.KINDS, _REAL])
    parser.add_argument("--seeds", type=int, default=1, help="how often to run each, keeping the last run")
    parser.add_argument("--folder", type=Path, default=Path("runs/assistants"))
    given = parser.parse_args()
    for name, seed in itertools.product(given.only, range(given.seeds)):
        print(_row(name, given.folder.absolute() / name.replace(" ", "_"), seed), flush=True)


if __name__ == "__main__":
    main()
