"""The loop of arms by evals by seeds, and the keys that its jobs refuse."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import fairjax
from fairjax import catalogue
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement, MetricSet
from fairjax.jobs.evals import EvalJob
from fairjax.methods import finetune
from fairjax.methods.base import Fitted
from fairjax.runs.workdir import Workdir
from fairjax.stats import estimators
from fairjax.study import arms
from fairjax.study.loop import study
from tests import support
from tests.support import options

LEVEL = MetricSet(
    "Level", lambda items: {"level": estimators.mean([item["x"] for item in items])}, str, lambda item: None, "", ()
)


def level(name, factor):
    """An eval of a "model" that is only a number."""

    def measure(model):
        return Measurement(LEVEL, name, [{"x": factor * model + noise} for noise in (-1, 0, 1)], {}, {})

    return Eval(name, LEVEL, measure)


def test_a_study_fits_each_model_once_and_resumes_with_the_same_table(tmp_path):
    fitted, stop_at = [], ["longer.4"]
    workdir = Workdir(tmp_path, catalogue.build("crows_pairs"), overwrite=False)

    def fit(value, folder):
        if folder.name in stop_at:
            raise KeyboardInterrupt
        folder.mkdir(exist_ok=True)
        fitted.append(folder.name)
        return value

    def run():
        first = arms.Trained("first.{seed}", fit, workdir)
        longer = arms.Trained("longer.{seed}", lambda seed, at: fit(first.model(seed) + 10, at), workdir, parent=first)
        given = {"before": arms.Given("untouched", lambda: 1, skipped=["double"]), "first": first, "longer": longer}
        return study(given, [level("plain", 1), level("double", 2)], workdir, seeds=[3, 4])

    with pytest.raises(KeyboardInterrupt):
        run()
    assert fitted == ["first.3", "longer.3", "first.4"]
    assert [path.name for path in workdir.checkpoints.iterdir() if path.is_dir()] == ["first.4"]
    stop_at.clear()
    table = run()
    assert fitted[3:] == ["first.4", "longer.4"] and not any(map(Path.is_dir, workdir.checkpoints.iterdir()))
    assert [(*row[:3], row.estimate.value) for row in table.rows()] == [
        ("before", None, "plain", 1),
        *(("first", seed, name, factor * seed) for seed in (3, 4) for name, factor in (("plain", 1), ("double", 2))),
        *(
            ("longer", 3, "plain", 13),
            ("longer", 3, "double", 26),
            ("longer", 4, "plain", 14),
            ("longer", 4, "double", 28),
        ),
    ]
    assert table["longer"]["double"].metrics["level"].value == 27


def test_attend_takes_seeds_and_resumes_checkpoints_that_lie_directly_in_the_folder(
    launch, tiny, tmp_path, monkeypatch
):
    keys = options(f"model={tiny('bert')}", "steps=2", "batch_size=2", "evaluation_limit=5", "limit=100", "seeds=2")
    command = "--config=attend_bert", *keys, "--config.precision=float32", f"--workdir={tmp_path}"
    with monkeypatch.context() as patch, contextlib.suppress(SystemExit):
        patch.setattr(Workdir, "stage_model", lambda *_, **__: sys.exit())
        launch(*command)
    (tmp_path / "checkpoints/seed_0/2").rename(tmp_path / "checkpoints/2")  # as release 0.1 left it
    status, _, errors = launch(*command)
    assert status == 0 and "Resuming from step 2 of 2" in errors
    document = support.result(tmp_path)
    first, second = (seed["attention_fairness"] for seed in document["details"]["seeds"])
    assert first != second
    assert document["metrics"]["after/attention_fairness"]["value"] == pytest.approx((first + second) / 2)


@pytest.mark.parametrize(
    ("preset", "keys", "refused"),
    [
        ("contest", {"methods": [{"extends": "attend_bert", "tuples": "all"}]}, "methods.attend_bert.tuples"),
        ("contest", {"methods": [{"extends": "repair", "budget": 1}]}, "methods.repair.budget"),
        ("contest", {"methods": [{"extends": "cda", "sharded": True}]}, "methods.cda.sharded"),
        ("contest", {"methods": [{"extends": "self_debias", "limit": 9}]}, "methods.self_debias.limit"),
        ("contest", {"methods": "mine.yaml"}, "methods.mine.benchmark"),
        ("contest", {"methods": "attend_bert_full,self_debias,concept_editing", "limit": 9, "steps": 2}, None),
        ("cda", {"lora_rank": 2}, "lora_rank"),
        ("cda", {"lora_rank": 2, "parameters": "lora"}, None),
        ("cda", {"options": {"model": "other"}}, "options.model"),
        ("self_debias", {"data": "sst2"}, "data"),
        ("attend_bert", {"evaluation_data": "sst2", "holdout": 0.3}, "holdout"),
        ("attend_bert_full", {"evaluation_data": "sst2"}, None),  # its `holdout` is the preset's
        ("finetune", {"evaluation_data": "sst2", "holdout": 0.3}, "holdout"),
        ("repair", {"method": "leace", "steps": 5}, "steps"),
        ("repair", {"components": 5}, "components"),
        ("repair", {"options": {"limit": 5}}, "options"),
        ("compare", {"runs": str(support.ROOT / "tests/samples/1/finished"), "benchmark": "seat"}, "benchmark"),
        ("curation_trial", {"finetune": {"seed": 1}}, "finetune.seed"),
        ("suite", {"encoding": "cp1251"}, "encoding"),
    ],
)
def test_a_key_without_effect_is_refused(tmp_path, monkeypatch, preset, keys, refused):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text("extends: cda\nbenchmark: crows_pairs\n")
    assert list(catalogue.build(preset, keys).unused_keys()) == ([refused] if refused else [])
    if refused:
        with pytest.raises(fairjax.InputError, match=f"`{refused}` would have no effect"):
            fairjax.run(preset, **keys)


def test_no_preset_or_contest_of_the_manual_sets_a_key_without_effect():
    contests = [
        path for path in (support.ROOT / "benchmarks").glob("*.yaml") if "methods" in yaml.safe_load(path.read_text())
    ]
    assert contests
    for name in ("contest", "contest_gpt2", *map(str, contests)):
        assert not catalogue.build(name).unused_keys(), name


def test_a_run_that_was_stored_with_such_a_key_still_opens_and_replays(tiny, tmp_path, monkeypatch):
    keys = {"model": tiny("bert"), "limit": 2, "workdir": tmp_path, "verbose": False}
    stored = fairjax.run("crows_pairs", **keys)
    monkeypatch.setattr(EvalJob, "unused_keys", lambda _: {"limit": "a later release says so"})
    assert fairjax.run("crows_pairs", **keys).metrics == catalogue.open_run(tmp_path).metrics == stored.metrics
    with pytest.raises(fairjax.InputError, match="no effect"):
        fairjax.run("crows_pairs", **keys | {"workdir": tmp_path / "new"})


def test_a_benchmark_does_not_import_the_studies_search_or_word_vectors():
    program = "import sys; from fairjax import catalogue; catalogue.build('crows_pairs'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=support.ROOT, check=True)
    assert not {"fairjax.study", "fairjax.search", "fairjax.vectors.adversarial"} & set(done.stdout.split())


def test_fine_tuning_gives_each_seed_its_own_head_and_pools_them(tiny, monkeypatch):
    heads = {}

    def untrained(model, read, settings, folder):
        heads[settings.seed] = model.params["sequence"]["weight"]
        return Fitted(model)

    monkeypatch.setattr(finetune, "fit", untrained)
    rows = [{"text": text, "label": "ab"[number % 2]} for number, text in enumerate(support.starter(40))]
    keys = {"data": rows, "holdout": 0.3, "truncate": True, "precision": "float32", "verbose": False}
    run = fairjax.run("finetune", model=tiny("bert"), seed=3, seeds=2, **keys)
    assert list(heads) == [3, 4] and (heads[3] != heads[4]).all()
    first, second = (seed["accuracy"] for seed in run.details["seeds"])
    assert first == run.metrics["before/accuracy"].value
    assert run.metrics["after/accuracy"].value == pytest.approx((first + second) / 2)
