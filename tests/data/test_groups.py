import pytest

from fairjax.errors import InputError
from fairjax.groups.definitions import load_groups


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "bias_types:\n  kind:\n    groups: [x, y, z]\n    tuples: [[no, old  man, c], [d, e, null]]"),
        ("a.yaml", "kind: [[no, old man, c], [d, e]]"),
        ("a.json", '{"biases": {"kind": [["no", "old man", "c"], ["d", "e"]]}}'),
        ("a.json", '{"kind": {"x": ["no", "d"], "y": ["old man", "e"], "z": ["c"]}}'),
    ],
)
def test_every_form_gives_the_same_tuples(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    age, kind = load_groups(["age", tmp_path / name])
    assert (age.name, kind.name, kind.tuples) == ("age", "kind", [("no", "old man", "c"), ("d", "e")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("kind: [[a, b], [c]]", "kind, tuple 2: .* fewer than two terms"),
        ("kind: [[a, a]]", "repeats a term"),
        ("kind: [[a, 65]]", "65 is not text"),
        ("kind: []", "expected a list of tuples"),
        ("kind: [[a, b]]\nkind: [[c, d]]", "line 2: .*given twice"),
        ("format_version: 2\nkind: [[a, b]]", "format_version 2"),
        ("kind: !!python/object/apply:os.getcwd []", "invalid YAML"),
    ],
)
def test_errors(tmp_path, content, message):
    (tmp_path / "a.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_groups(tmp_path / "a.yaml")


def test_a_mistyped_built_in_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'religion'"):
        load_groups(["religon"])
