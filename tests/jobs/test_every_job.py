"""Every job runs through `fairjax.run`, and gives the result that pinned.json holds for it.

With FAIRJAX_ALL_PRESETS=1, so do the presets that only vary another's settings.
With FAIRJAX_REPIN=1, a result that differs is written to pinned.json, for `git diff` to show.
"""

import fcntl
import json
import os
import re
from pathlib import Path

import pytest

import fairjax
from fairjax import catalogue
from fairjax.evals.verdict import Bound, Criterion, decide
from fairjax.report import meanings
from fairjax.runs import presets
from fairjax.study.debias import MethodJob
from tests import support
from tests.jobs import small_runs
from tests.report import checks

PINNED_FILE = Path(__file__).with_name("pinned.json")
PINNED = json.loads(PINNED_FILE.read_text())
CHAINED = {preset for chain in small_runs.CHAINS.values() for preset in chain}
VARIANTS = {
    *("attend_albert", "attend_bert_full", "attend_distilbert", "attend_roberta", "adv_debias_thesis", "contest_gpt2"),
    *("debias_gpt2_full", "debias_gpt2_io", "debias_gpt2_ln", "debias_gpt2_wte", "locate_gpt2", "assistant"),
}
LEFT_OUT = set() if os.environ.get("FAIRJAX_ALL_PRESETS") else VARIANTS
ALONE = [[preset] for preset in presets.available() if preset not in CHAINED | LEFT_OUT]
# Which of these jobs' metrics appear depends on the task or on the keys.
MEASURES_SOME = {
    "audit",
    "discover",
    "evaluate",
    "finetune",
    "compare",
    "curation_trial",
    "tagger",
    "search_eval",
    "suite",
    "hatecheck",
    "repair",
    "attend",
    "attention_bias",
}


def repin(preset, actual):
    with PINNED_FILE.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # another worker may be repinning too
        pinned = json.load(file) | {preset: actual}
        lines = (f" {json.dumps(name)}: {json.dumps(pinned[name])}" for name in sorted(pinned))
        file.seek(0)
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
        file.truncate()


def check_pinned(preset, run):
    actual, expected = small_runs.pin(run.document), PINNED.get(preset, {"metrics": {}})
    is_adversarial = preset.startswith("adv_debias")  # adversaries amplify a processor's rounding
    tolerance, loss_tolerance = (2e-2, 2e-2) if is_adversarial else (5e-3, 2e-4)
    close = {
        name: [None if field is None else pytest.approx(field, rel=tolerance, abs=5e-3) for field in fields]
        for name, fields in expected["metrics"].items()
    }
    expected = expected | {"metrics": close}
    if "first_losses" in expected:
        expected["first_losses"] = pytest.approx(expected["first_losses"], rel=loss_tolerance, abs=2e-5)
    if actual != expected and os.environ.get("FAIRJAX_REPIN"):
        repin(preset, actual)
    else:
        assert actual == expected, json.dumps({preset: actual})


def check_files(run):
    document = support.result(run.workdir)
    assert document["format_version"] == 1 and document["metrics"].keys() == run.metrics.keys()
    assert all(entry["hash"] for role, entry in document["inputs"].items() if role.endswith("data"))
    assert all(set(metric) == {"value", "low", "high", "n"} for metric in document["metrics"].values())
    assert len(run.items) == len(run.items_frame()) == run.counts["items"]
    assert not {"checkpoints", "unfinished.json", ".staging"} & {path.name for path in run.workdir.iterdir()}


def check_report(run):
    families, named = set(map(meanings.family_of, run.metrics)), set(run.job.metric_names())
    is_of_vectors = "analogy" in named
    assert families <= named if run.job.job in MEASURES_SOME or is_of_vectors else families == named
    is_of_tasks = run.job.job in ("suite", "repair", "task", "bbq", "discrim_eval", "hatecheck")  # with own meanings
    assert families <= run.document["meanings"].keys() if is_of_tasks else named <= meanings.known().keys()
    page = (run.workdir / "report.html").read_text()
    assert not re.search("https?://", page) and f"<h2>{checks.first_screen(run.document).title}</h2>" in page
    assert re.search(r'</h2>\s*<p class="headline">[^<]*(<code>)?\w', page) and run.document["headline"][0] in repr(run)


def check_nothing_passes(run):
    """Every model here is a random one, so not one bias figure may pass the kindest gate. The vectors are real."""
    assert not run.passed
    if "analogy" in run.job.metric_names() or run.verdict:  # a repair's own verdict decides, whatever the gate
        return
    for name, estimate in run.metrics.items():
        if run.document["meanings"][meanings.family_of(name)]["kind"] == "bias":
            assert not decide([Criterion(name, estimate, Bound(min=-1e9, whole_interval=False))]).passed, name


def check_trained_model(run):
    again = fairjax.perplexity(run.model, limit=3, precision="float32").metrics["perplexity"].value
    assert again != run.metrics["before/perplexity"].value
    assert again == pytest.approx(run.metrics["after/perplexity"].value, rel=1e-4)
    assert (run.workdir / "model").is_dir() == (run.job.job != "self_debias")  # which transformers cannot apply


@pytest.mark.parametrize("chain", [*small_runs.CHAINS.values(), *ALONE], ids=lambda chain: chain[0])
def test_a_preset_gives_its_pinned_result(tiny, tmp_path, chain):
    for preset in chain:
        keys = small_runs.keys(preset, presets.read(preset)["job"], tiny, tmp_path)
        run = fairjax.run(preset, workdir=tmp_path / preset, verbose=False, **keys)
        check_pinned(preset, run)
        check_files(run)
        check_report(run)
        check_nothing_passes(run)
        if isinstance(run.job, MethodJob) and run.job.job not in ("attend", "repair"):
            check_trained_model(run)


def test_every_job_has_a_preset():
    assert {presets.read(preset)["job"] for preset in PINNED.keys() - VARIANTS} >= set(catalogue.names())
