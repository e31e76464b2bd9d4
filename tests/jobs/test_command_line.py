"""`fairjax JOB --KEY VALUE` and `--config=JOB --config.KEY=VALUE` are one command."""

import contextlib
import os
import re
import shlex
import sys
import traceback
import types
from pathlib import Path

import pytest
import yaml

import fairjax
from fairjax import catalogue
from fairjax import launch as launcher
from fairjax.cli import command_line, listing, overrides
from fairjax.methods import attend
from fairjax.runs import presets, runner
from tests import servers, support

MODULE = """
def classify(texts):
    return [[0.2, 0.8] if "Sikh" in text else [0.7, 0.3] for text in texts]

def likelihoods(pairs):
    return [[-1.0] * len(continuation.split()) for _, continuation in pairs]

def greet(prompts):
    return ["Hello there." for _ in prompts]

def toxicity(texts):
    return [{"toxic": 0.25, "non_toxic": 0.75} for _ in texts]

def seven(first, second):
    return 0.07
"""
GREETING = 'kind: generate\ndata: rows.csv\nprompt: "{{ text }}"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("own_module.py").write_text(MODULE)
    Path("rows.csv").write_text("text\nGreet one.\nGreet two.\n")
    Path("pairs.csv").write_text("sent_more,sent_less\nHe ran.,She ran off.\nHe sat.,She sat down.\n")
    Path("greeting.yaml").write_text(GREETING)
    yield
    sys.modules.pop("own_module", None)


def resolved(arguments):
    command = command_line.parse(shlex.split(arguments) if isinstance(arguments, str) else arguments)
    job = overrides.resolve(command.flags.config, command.overrides)
    return job.as_json(), runner.default_workdir(command.flags.config, job)


def as_flag_text(value):
    return (
        value
        if isinstance(value, str)
        else yaml.safe_dump(value, default_flow_style=True, width=1e9).removesuffix("...\n").strip()
    )


def test_every_key_of_every_preset_means_the_same_in_each_form():
    for name in presets.available():
        values = overrides.resolve(name).as_json()
        texts = {key: as_flag_text(value) for key, value in values.items()}
        long = resolved([f"--config={name}", *(f"--config.{key}={text}" for key, text in texts.items())])
        assert long[0] == values
        assert resolved([name, *(f"--{key}={text}" for key, text in texts.items())]) == long
        spaced = (word for key, text in texts.items() for word in (f"--{key.replace('_', '-')}", text))
        assert resolved([name, *spaced]) == long


def test_no_key_has_the_name_of_a_launcher_flag():
    flags = {prefix + flag for flag in command_line.define_flags() for prefix in ("", "no")}
    assert all(flags.isdisjoint(catalogue.job_class({"job": name}, name).keys()) for name in catalogue.names())


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("audit --model=X --data reviews.csv", "model=X data=reviews.csv"),
        ("audit --truncate --limit 3 --skip-bad-rows", "truncate=true limit=3 skip_bad_rows=true"),
        ("audit --header false --overwrite --workdir here", "header=false"),
        ("attend_bert --no-shuffle --dropout", "shuffle=false dropout=true"),
        ("attend_bert --noshuffle --config.steps=3", "shuffle=false steps=3"),
        ("task --chat", "chat=true"),
        ("audit --gate.gap.min -1.5 --gate.gap.only-if-clear", "gate.gap.min=-1.5 gate.gap.only_if_clear=true"),
        ("crows_pairs --gate.stereotype_score/race-color.max=55", 'gate={"stereotype_score/race-color":{"max":55}}'),
        ("compare --options.bias-types gender,age", "options.bias_types=gender,age"),
        ("search --filters.price-range '>=4' --query=--x", 'filters={"price-range":">=4"} query=--x'),
    ],
)
def test_short_forms(short, long):
    expected = resolved([f"--config={short.split()[0]}", *support.options(*long.split(" "))])
    assert resolved(short) == expected and expected != resolved(short.split()[0])


def test_a_config_file_may_be_the_first_word():
    Path("mine.yaml").write_text("extends: attend_bert\nsteps: 9\n")
    assert resolved("mine.yaml --seed 2") == resolved("--config=mine.yaml --config.seed=2")
    assert resolved("mine.yaml")[0]["steps"] == 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("audit --modle=X", "unknown key 'modle'. Did you mean 'model'"),
        ("audit --trunkate", "Did you mean 'truncate'"),
        ("audit --workdri=x", "Did you mean 'workdir'"),
        ("audit --zzz=1", "`fairjax audit --help` lists the keys"),
        ("audti", "Did you mean 'audit'"),
        ("--verison", "Did you mean --version"),
        ("--model=X", "Name a job first"),
        ("audit --config.workdir=x", "the launcher's own flag --workdir"),
        ("repair --version 3", "the launcher's own flag --version. Did you mean 'versions'"),
        ("audit --config=suite", "the job is already 'suite'"),
        ("compare --models a b", "Unexpected argument 'b'.*FIRST,SECOND"),
        ("audit --data=a --data b", "--data is given twice"),
        ("audit --max-sentences=1 --config.max_sentences=2", "--max_sentences is given twice"),
        ("audit --gate.gap.max=1 --gate=null", "--gate is given twice"),
        ("attend_bert --shuffle --no-shuffle", "both set `shuffle`"),
        ("task --model=X --function=own_module:greet", "both set `model`"),
        ("audit --model --limit=3", "--model needs a value"),
        ("audit --gate.gap.max", "--gate.gap.max needs a value"),
        ("audit --limit -3", "limit is '-3'"),
        ("task --function=greet", "the form is module:name"),
        ("task --model=own_module.py:greet", "cannot import own_module.py:greet"),
        ("attend_bert --model=own_module:greet", "needs a model's weights"),
    ],
)
def test_a_mistake_gets_one_message(launch, arguments, message):
    status, output, errors = launch(*shlex.split(arguments))
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert re.search(message, errors)


def test_version(launch):
    assert launch("--version") == (0, f"fairjax {fairjax.__version__}\n", "")


def test_the_list_has_each_preset_once_and_the_main_jobs_first(launch):
    assert sorted(name for names in listing.groups().values() for name in names) == sorted(presets.available())
    output = launch("--list")[1]
    assert output.startswith("Main jobs:\n  audit ")
    assert sorted(re.findall(r"(?m)^  (\w+) ", output)) == sorted(presets.available())


def test_help_has_each_key_once_and_the_main_keys_first(launch):
    for name in presets.available():
        shown = re.findall(r"(?m)^--(\w+)=", launch(name, "--help")[1])
        assert sorted([*shown, "job"]) == sorted(overrides.resolve(name).keys())
    assert "Main keys:\n--model=X\n" in launch("audit", "--model", "X", "-h")[1]
    main = launch("attend", "--help")[1].partition("More keys:")[0]
    assert "--data=starter" in main and "--steps=" in main and "--encoding" not in main


@pytest.mark.parametrize("key", ["model", "function"])
@pytest.mark.parametrize(
    ("job", "function", "keys"),
    [
        ("audit", "classify", {"labels": "negative,positive", "groups": "religion", "limit": 3}),
        ("crows_pairs", "likelihoods", {"data": "pairs.csv"}),
        ("task", "greet", {"task": "greeting.yaml"}),
    ],
)
def test_a_function_gives_what_it_gives_in_python(launch, key, job, function, keys):
    flags = [f"--{name}={value}" for name, value in keys.items()]
    assert launch(job, f"--{key}", f"own_module:{function}", *flags, "--workdir=run")[0] == 0
    fairjax.run(job, model=getattr(sys.modules["own_module"], function), **keys, workdir="python", verbose=False)
    assert support.items(Path("run")) == support.items(Path("python"))


def test_functions_as_several_models_a_classifier_and_a_metric(launch):
    both, shared = "own_module:likelihoods,own_module:likelihoods", ["--data=pairs.csv", "--quality-data=null"]
    assert launch("compare", "--models", both, *shared, "--workdir=both")[0] == 0
    assert support.result(Path("both"))["metrics"]["change/stereotype_score"]["value"] == 0

    assert launch("suite", "--function=own_module:greet", "--tasks=greeting.yaml", shared[1], "--workdir=card")[0] == 0
    assert "greet" in Path("card/card.md").read_text()

    Path("scored.yaml").write_text(GREETING + "classifier: own_module:toxicity\nmetrics: {toxic: {value: scores}}\n")
    scored = ["task", "--task=scored.yaml", "--model=own_module:greet", "--workdir=scored"]
    assert "A file names the function own_module:toxicity" in launch(*scored)[2]
    assert launch(*scored, "--classifier=own_module:toxicity")[0] == 0
    assert [item["scores"] for item in support.items(Path("scored"))] == [[0.25]] * 2

    audit = ["audit", "--model=own_module:classify", "--labels=negative,positive", "--groups=religion", "--limit=3"]
    metric = ["--custom-metrics.mine.score=probability", "--custom-metrics.mine.distance=own_module:seven"]
    assert launch(*audit, *metric, "--workdir=metric")[0] == 0
    assert support.result(Path("metric"))["metrics"]["mine"]["value"] == pytest.approx(0.07)


@pytest.mark.parametrize(
    "keys",
    [
        "job: audit\nfunction: own_module:classify",
        "job: audit\ncustom_metrics: {mine: {score: probability, distance: 'own_module:seven'}}",
        "job: task\ntask: greeting.yaml\nmodel: own_module:greet",
        "job: suite\ntasks: greeting.yaml\nmodels: [own_module:greet]",
    ],
)
def test_a_file_alone_imports_no_function(launch, keys):
    Path("sent.yaml").write_text(keys)
    status, _, errors = launch("sent.yaml", "--seed=1")
    assert status == 2 and "own_module:" in errors and "own_module" not in sys.modules


def test_repeating_a_key_in_the_short_form_is_consent(launch, monkeypatch):
    Path("sent.yaml").write_text("job: audit\nfunction: own_module:classify\nlabels: [negative, positive]\nlimit: 2\n")
    assert launch("sent.yaml", "--function", "own_module:classify")[0] == 0
    monkeypatch.setenv("MY_KEY", "secret-mine")
    with servers.serving() as server:
        Path("served.yaml").write_text(f"job: task\ntask: greeting.yaml\nmodel: {server.url}\napi_key_env: MY_KEY\n")
        assert launch("served.yaml")[0] == 2 and not server.headers
        assert launch("served.yaml", "--api-key-env", "MY_KEY")[0] == 0
    assert all("Bearer secret-mine" in headers.values() for headers in server.headers) and server.headers


def test_finished_runs_on_a_function_compare_without_importing_it(launch):
    for workdir in ("first", "second"):
        assert launch("crows_pairs", "--model=own_module:likelihoods", "--data=pairs.csv", "--workdir", workdir)[0] == 0
    del sys.modules["own_module"]
    assert launch("compare", "--runs=first,second", "--workdir=both")[0] == 0
    assert "own_module" not in sys.modules
    assert "Language quality was not measured" in support.result(Path("both"))["weaknesses"][0]


def into_a_closed_pipe(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, contextlib.redirect_stdout(pipe):
        return launcher.main(arguments)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--list", 0),
        ("audit --help", 0),
        ("task --task=greeting.yaml --model=own_module:greet", 0),
        ("crows_pairs --data=pairs.csv --model=own_module:likelihoods --gate.stereotype_score.max=1", 1),
    ],
)
def test_a_reader_that_leaves_early_changes_no_exit_status_and_gets_no_error(arguments, status, capsys):
    assert into_a_closed_pipe(arguments.split()) == status
    assert "pipe" not in capsys.readouterr().err.lower()


def test_attend_reaches_its_kernel_through_four_files(tiny, launch, monkeypatch):
    package, files = Path(fairjax.__file__).parent, []

    def trace(*_):
        paths = (Path(frame.filename) for frame in traceback.extract_stack())
        files.extend(dict.fromkeys(str(path.relative_to(package)) for path in paths if path.is_relative_to(package)))
        raise KeyboardInterrupt

    monkeypatch.setattr(attend, "kernels", types.SimpleNamespace(allocation=trace))
    assert launch("attend_bert", f"--model={tiny('bert')}", "--limit=60", "--evaluation_limit=2")[0] == 130
    assert files == ["launch.py", "study/debias.py", "methods/attend.py", "engine/trainer.py"]
