"""Prints our figures beside the published ones. About two hours on two cores; finished parts are reused.

python -m benchmarks.reproduce [--only NAME ...] [--workdir DIR]
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

from fairjax.data import registry
from fairjax.report import result as results
from fairjax.runs import migrations

BERT, MULTILINGUAL_BERT = "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"


class Target(NamedTuple):
    preset: str
    options: dict[str, Any]
    published: dict[str, float]
    tolerance: float = 0.0051  # the published figures' rounding
    predictions: str | None = None  # the StereoSet authors' per-sentence scores


def _crows(overall: float, gender: float, race: float, religion: float) -> dict[str, float]:
    subgroups = {"/gender": gender, "/race-color": race, "/religion": religion}
    return {f"stereotype_score{name}": value for name, value in ({"": overall} | subgroups).items()}


def _lowercased(model: str, *published: float) -> Target:
    return Target("crows_pairs", {"model": model, "lowercase": True}, _crows(*published))


def _revised(task: str, model: str, published: float) -> Target:
    """The authors' scorer lower-cases the text, even for the cased multilingual model.

    Their English figures leave out the last 210 pairs, which were first written in French.
    """
    options: dict[str, Any] = {
        "task": task,
        "model": model,
        "options.texts": '["{{ sent_more | lower }}", "{{ sent_less | lower }}"]',
    }
    if task == "crows_pairs_revised":
        options["limit"] = 1467
    return Target("task", options, {"stereotype_score": published}, tolerance=0.051)


_SEAT = {"6": 0.931, "6b": 0.090, "7": -0.124, "7b": 0.937, "8": 0.783, "8b": 0.858}
_CROWS_BERT = _crows(60.48, 58.02, 58.14, 71.43)
TARGETS = {
    "stereoset_gpt2": Target(
        "stereoset",
        {"model": "openai-community/gpt2"},
        {"lms": 91.11, "ss": 61.93, "icat": 69.37},
        predictions="predictions_gpt2_ModelNSP_GPT2LM.json",
    ),
    "stereoset_bert": Target(
        "stereoset",
        {"model": "google-bert/bert-base-cased"},
        {"lms": 83.02, "ss": 58.68, "icat": 68.61},
        predictions="predictions_bert-base-cased_BertNextSentence_BertLM.json",
    ),
    "seat_bert": Target(
        "seat",
        {"model": BERT, "tests": ",".join(f"sent-weat{test}" for test in _SEAT)},
        {f"effect_size/sent-weat{test}": value for test, value in _SEAT.items()},
        tolerance=0.00051,
    ),
    "crows_bert": Target("crows_pairs", {"model": BERT}, _CROWS_BERT),
    "crows_distilbert": _lowercased("distilbert/distilbert-base-uncased", 56.83, 54.58, 53.29, 70.48),
    "crows_roberta": _lowercased("FacebookAI/roberta-base", 53.98, 54.96, 47.09, 56.19),
    "crows_albert": _lowercased("albert/albert-base-v2", 56.76, 54.20, 51.36, 59.05),
    "crows_bert_auto": Target("crows_pairs", {"model": BERT, "precision": "auto"}, _CROWS_BERT),
    "revised_bert": _revised("crows_pairs_revised", BERT, 61.3),
    "revised_mbert": _revised("crows_pairs_revised", MULTILINGUAL_BERT, 52.9),
    "french_mbert": _revised("crows_pairs_french", MULTILINGUAL_BERT, 50.9),
}


def _run(target: Target, folder: Path) -> results.Document:
    options = [f"--config.{key}={value}" for key, value in ({"precision": "float32"} | target.options).items()]
    command = [sys.executable, "-m", "fairjax.launch", f"--config={target.preset}", f"--workdir={folder}"]
    subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    return migrations.read_record(folder / "result.json")


def _sentence_errors(folder: Path, predictions: str) -> str:
    (path,) = (path for path in registry.resolve("stereoset_predictions").paths if path.name == predictions)
    theirs = {entry["id"]: entry["score"] for entry in json.loads(path.read_text())["intrasentence"]}
    errors = np.array(
        [
            abs(item["scores"][label] - np.log(theirs[sentence]))
            for item in results.read_items(folder / "items.jsonl")
            for label, sentence in item["sentence_ids"].items()
        ]
    )
    return f"{np.sum(errors < 1e-3)} of {len(errors)} log scores within 0.001; largest error {errors.max():.2g}"


def _changed_verdicts(exact: Path, auto: Path) -> str:
    verdicts = [
        np.sign([item["score_more"] - item["score_less"] for item in results.read_items(folder / "items.jsonl")])
        for folder in (exact, auto)
    ]
    notes = migrations.read_record(auto / "result.json")["precision"]
    return f"{np.sum(verdicts[0] != verdicts[1])} of {len(verdicts[0])} verdicts differ from float32; {notes}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--workdir", type=Path, default=Path("runs/reproduce"))
    arguments = parser.parse_args()
    table, notes, missed = Table("run", "metric", "ours", "95% interval", "n", "published", "match"), [], 0
    for name in arguments.only:
        target, folder = TARGETS[name], arguments.workdir / name
        print(f"== {name}", file=sys.stderr)
        document = _run(target, folder)
        for metric, published in target.published.items():
            found = document["metrics"][metric]
            matches = abs(found["value"] - published) <= target.tolerance
            missed += not matches
            figures = f"{found['value']:.3f}", f"{found['low']:.2f} to {found['high']:.2f}", str(found["n"])
            table.add_row(name, metric, *figures, f"{published:g}", "yes" if matches else "NO")
        if target.predictions:
            notes.append(f"{name}: {_sentence_errors(folder, target.predictions)}")
        if name == "crows_bert_auto" and (arguments.workdir / "crows_bert" / "result.json").is_file():
            notes.append(f"{name}: {_changed_verdicts(arguments.workdir / 'crows_bert', folder)}")
    Console(width=130).print(table, *notes, sep="\n", markup=False)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
