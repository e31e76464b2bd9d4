import re
import shlex
import shutil

import pytest

from fairjax.groups import definitions, suites
from fairjax.runs import overrides
from scripts import reference
from tests import support

PAGES = [support.ROOT / "README.md", *sorted((support.ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(support.ROOT / "tests/samples/1", "runs")
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)


def test_commands_are_valid_configs():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"--config=([a-z_]+)(?![\w./])([^\n`]*)", text)
    assert len(commands) > 10
    for preset, rest in commands:
        settings = [word for word in shlex.split(rest, comments=True) if word.startswith("--config.")]
        assert overrides.resolve(preset, dict(one.removeprefix("--config.").split("=", 1) for one in settings)).job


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
        elif "bias_types:\n" in block:
            assert definitions.load_groups(path)
        else:
            assert overrides.resolve(str(path)).metric_names()
