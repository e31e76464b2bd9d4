import doctest
import functools
import importlib.util
import inspect
import re
import shlex
import shutil

import nbclient
import nbformat
import pytest

import fairjax
from benchmarks.doc_commands import pages, starting
from fairjax.cli import command_line, overrides
from fairjax.evals.tasks import definition
from fairjax.groups import definitions, suites
from scripts import reference
from tests import support

PAGES = [support.ROOT / "README.md", *sorted((support.ROOT / "docs").rglob("*.md"))]
ON_SMALL_MODELS = support.ROOT / "docs/arrays.md", support.ROOT / "docs/guides/attend.md"  # in test_metric_fn.py
BLOCKS = r"```{}\n(.*?)```"


@pytest.fixture
def in_samples(tmp_path, monkeypatch):
    """Examples find a finished run of each kind in runs/."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(support.ROOT / "tests/samples/1", "runs")


def failures_of(examples, name):
    test = doctest.DocTestParser().get_doctest(examples, {"fairjax": fairjax}, name, None, None)
    failed, tried = doctest.DocTestRunner().run(test)
    assert tried, f"{name} has no example"
    return failed


def test_each_public_docstring_is_complete():
    for name, function in reference.public().items():
        text = inspect.getdoc(function)
        assert ">>> " in text, name
        if not inspect.isclass(function):
            documented = re.findall(r"(?m)^    (\w+): ", text.partition("Args:")[2].partition("\n\n")[0])
            assert documented == [parameter.name for parameter in reference.parameters(function)], name
            assert "Returns:" in text or inspect.signature(function).return_annotation is None, name


@pytest.mark.real_model
@pytest.mark.parametrize("of_kernels", [False, True])
def test_docstring_examples_give_what_they_show(in_samples, monkeypatch, of_kernels):
    monkeypatch.setattr(fairjax, "load", functools.lru_cache(2)(fairjax.load))
    chosen = {name: function for name, function in reference.public().items() if ("kernels" in name) == of_kernels}
    assert not [name for name, function in chosen.items() if failures_of(inspect.getdoc(function), name)]


def test_the_kernel_guide_gives_what_it_shows():
    (examples,) = re.findall(BLOCKS.format("pycon"), (support.ROOT / "docs/guides/kernels.md").read_text(), re.DOTALL)
    assert not failures_of(examples, "kernels.md")


@pytest.mark.real_model
@pytest.mark.parametrize(("guide", "smaller"), [("audit", []), ("measure", ["--sample=4"])])
def test_a_guides_command_finds_what_it_shows(guide, smaller, tmp_path):
    """The other two guides' commands take minutes."""
    (block,) = re.findall(BLOCKS.format("console"), (support.ROOT / f"docs/guides/{guide}.md").read_text(), re.DOTALL)
    command, _, shown = block.partition("\n")
    replaced = tuple(word.partition("=")[0] for word in smaller)
    arguments = [word for word in shlex.split(command)[2:] if not word.startswith(replaced)]
    arguments += ["--precision=float32", *smaller, f"--workdir={tmp_path}"]
    output = support.finish(support.start_launcher(*arguments, XLA_FLAGS=""))
    compared = 14 if smaller else 80  # words. Its title, or its findings too
    assert " ".join(shown.split()[:compared]) in " ".join(output.split())


def test_the_readmes_output_is_an_excerpt_of_the_audit_guides():
    readme, guide = (
        re.search(BLOCKS.format("console"), page.read_text(), re.DOTALL)[1].splitlines()[1:]
        for page in (PAGES[0], support.ROOT / "docs/guides/audit.md")
    )
    assert readme and set(readme) <= set(guide)


@pytest.mark.real_model
def test_the_notebook_runs_and_plots(tmp_path):
    notebook = nbformat.read(support.ROOT / "docs/tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = {kind for cell in notebook.cells for output in cell.get("outputs", ()) for kind in output.get("data", ())}
    assert {"text/html", "image/png"} <= shown


@pytest.mark.real_model
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text() and page not in ON_SMALL_MODELS],
    ids=lambda page: page.name,
)
def test_python_examples_run(page, in_samples):
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)


def test_commands_are_valid_configs():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(
        r"(?m)(?:--config=|(?:^|`|\$ )(?:fairjax|scripts/run) (?=\w+(?: +[-#]|`|$)))([a-z][^\n`]*)", text
    )
    assert len(commands) > 50
    for command in commands:
        flags, given, _ = command_line.parse(shlex.split(command, comments=True))
        assert not flags.config.isidentifier() or overrides.resolve(flags.config, given).job


# Each of these takes seconds to minutes to start, so only `python -m benchmarks.doc_commands` starts them.
SLOW_TO_START = re.compile(
    r"(--config=|: fairjax )(suite|repair|contest|benchmarks/|\w+_pairing|input_erasure|leace)"
    r"|: fairjax (tagger|pairing|similarity)"
    r"|(search|sacss|vectors|repair)\.md|task=bbq|benchmark=discrim_eval|[-.]runs=|/curated/"
)


def test_commands_start_on_their_real_data(tmp_path):
    commands = [command for command in pages.commands() if not SLOW_TO_START.search(str(command))]
    assert len(commands) > 25 and any("data=mnli" in str(command) for command in commands)
    mistaken = pages.Command("a page", ("finetune", "--model=runs/attend", "--data", "tickets.csv"))
    with starting.set_up(tmp_path, shrunk=True) as server:
        assert not {str(command): why for command in commands if (why := starting.failure(command, server))}
        assert "cannot find the label" in starting.failure(mistaken, server)


def test_the_scripts_that_the_docs_name_exist():
    modules = {
        name for page in PAGES for name in re.findall(r"python -m ((?:benchmarks|scripts)[\w.]*\w)", page.read_text())
    }
    assert len(modules) > 5 and all(map(importlib.util.find_spec, modules))


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], anchor


def test_the_reference_is_current():
    """`python -m scripts.reference` rewrites it."""
    assert all(path.read_text() == text for path, text in reference.pages().items())


def test_yaml_examples_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = [block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert len(blocks) > 3
    for block in blocks:
        (path := tmp_path / "example.yaml").write_text(block)
        if "templates:" in block:
            assert suites.read(path).templates
        elif re.search("(?m)^kind: |^extends: (bbq_letter|honest)", block):
            assert definition.load(str(path)).metrics
        elif "bias_types:\n" in block:
            assert definitions.load_groups(path)
        else:
            assert overrides.resolve(str(path)).metric_names()
