import re

import pytest

import fairjax
from fairjax.jobs import config
from tests import support

PAGES = [support.ROOT / "README.md", *sorted((support.ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)


def test_commands_name_real_presets_and_keys():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"--config=([a-z_]+)(?![\w./])([^\n`]*)", text)
    assert len(commands) > 10
    for preset, rest in commands:
        keys = set(re.findall(r"--config\.([a-z_]+)", rest))
        assert keys <= set(type(config.resolve(preset)).model_fields), (preset, keys)


def test_links_lead_somewhere_and_every_public_name_is_documented():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in fairjax.__all__ if not re.search(rf"(`|fairjax\.){name}\b", text)] == []
