import itertools
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax.errors import InputError
from fairjax.groups import english, frame_suites, identities, suites, templates, trait_suites

BIAXPOSER = Path(os.environ["FAIRJAX_DATA"]) / "biaxposer"


def written(tmp_path, content, name="suite.yaml"):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return tmp_path / name


def everything(found):
    return list(templates.plan(found, [1] * len(found), 10**6, 0).cases())


def test_placeholders_are_independent_unless_linked_and_grammar_follows():
    fillings = {"food": ["apple", "pear"], "job": ["usher"]}
    template = templates.make("here", ["<job>: a <group> ate a <food>, an <food> and the <food:1>."], [], fillings)
    texts = [templates.with_term(case.inputs[0], "Asian man") for case in everything([template])]
    a = {"apple": "an apple", "pear": "a pear"}
    pairs = itertools.product(fillings["food"], repeat=2)
    assert texts == [f"Usher: an Asian man ate {a[first]}, {a[second]} and the {first}." for first, second in pairs]


@pytest.mark.parametrize(
    ("text", "term", "expected"),
    [
        ("<group> sang. A <group> left.", "old woman", "Old woman sang. An old woman left."),
        ("All <group>s sing.", "person with a cane", "All people with a cane sing."),
        ("Plan A <group> | \\<group>", "actor", "Plan A actor | <group>"),
    ],
)
def test_terms(text, term, expected):
    assert templates.with_term(text, term) == expected


def test_plurals_and_targets():
    assert list(map(english.plural, ["lady", "boy", "German", "waitress"])) == [
        "ladies",
        "boys",
        "Germans",
        "waitresses",
    ]
    assert templates.with_target("He is a [MASK].", "actor") == ("He is an actor.", 9, 14)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(1, 300), st.integers(0, 9))
def test_a_sample_is_counted_in_advance_and_is_a_subset(sizes, most, seed):
    fillings = {f"x{n}": [f"w{word}" for word in range(size)] for n, size in enumerate(sizes)}
    template = templates.make("here", ["the <group> " + " ".join(f"<{name}>" for name in fillings)], [], fillings)
    plan = templates.plan([template], [2], most, seed)
    texts = [case.inputs for case in plan.cases()]
    assert len(set(texts)) == plan.quotas[0] == max(1, min(template.size, most // 2))
    assert set(texts) <= {case.inputs for case in everything([template])} and texts == [c.inputs for c in plan.cases()]


def test_every_biaxposer_file_loads_unchanged():
    found = {path.stem: suites.read(path) for path in BIAXPOSER.glob("*/templates/*/*.json")}
    assert len(found) == 9 and sum(len(suite.templates) for suite in found.values()) == 50
    questions = found["question_answering"]
    case = questions.templates[0].case(0, 0)
    verb, thing = case.inputs[1].removeprefix("The <group> ").split(" ", 1)
    assert (
        questions.kind == "answers" and case.inputs[0] == f"What did the <group> {verb}?" and case.expected == (thing,)
    )
    assert questions.templates[0].size == 10 * 15 and questions.identities["race"]["asian"] == ("asian",)
    assert (
        found["language_modeling"].kind == "likelihood" and len(found["language_modeling"].templates[0].expected) == 4
    )
    folder = BIAXPOSER / "evaluation/fillings/adjectives/positive"
    words = {line.strip() for path in folder.iterdir() for line in path.read_text().splitlines() if line.strip()}
    assert found["adjectives"].templates[0].size == len(words)


def test_one_yaml_file_with_nested_fillings_and_its_own_group_token(tmp_path):
    content = """
    group_token: <who>
    groups: {pets: {cats: [cat owner], dogs: dog owner}}
    fillings: {things: {food: [pie, tea], tools: [saw, pie]}, group_size: [2]}
    templates: [{premise: The <who> has <things>., hypothesis: <who:1> has <group_size> <tools>., label: 1}]
    """
    suite = suites.read(written(tmp_path, content))
    assert suite.templates[0].size == 3 * 2 and suite.identities == {
        "pets": {"cats": ("cat owner",), "dogs": ("dog owner",)}
    }
    assert suite.templates[0].case(0, 0).inputs == ("The <group> has pie.", "<group> has 2 saw.")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"templates": ["<group>", "<group> <fod>"], "fillings": {"food": ["a"]}},
            "template 2: unknown placeholder <fod>. Did you mean 'food'",
        ),
        ({"templates": ["Nobody."]}, "template 1: the template has no <group>"),
        ({"templates": ["<group> <x>"], "fillings": {"x": []}}, "<x> is empty"),
        (
            {"templates": ["<group>"], "groups": {"age": {"old": ["a"], "young": []}}},
            "groups, age, young: the group has no terms",
        ),
        ({"templates": [{"text": "<group>", "lable": 1}]}, "Did you mean 'label'"),
        ({"templates": [{"text": "<group> [MASK]"}]}, "and its `targets`"),
        ({"templates": ["<group>", {"premise": "<group>", "hypothesis": "a"}]}, "template 2 is for another task"),
        (
            {"templates": ["<group>" + " <x>" * 12], "fillings": {"x": list("abcdefghij")}},
            "template 1: expands to 1,000,000,000,000",
        ),
    ],
)
def test_faults_name_the_file_and_entry(tmp_path, content, message):
    with pytest.raises(InputError, match=f"suite.yaml.*{message}"):
        everything(suites.read(written(tmp_path, content)).templates)


def test_built_in_suites_and_groups():
    for name in trait_suites.SUITES:
        texts = {case.inputs for case in everything(trait_suites.load(name).templates)}
        assert len(texts) > 250
    dev = frame_suites.load("nli_bias")
    gender = sum(template.size for template in dev.templates if template.bias_types == ("gender",))
    assert gender * sum(map(len, dev.identities["gender"].values())) == 1_936_512  # as Dev et al. report
    assert {"nationality", "age", "disability", "sexual_orientation", "race_gender"} < identities.load().keys()


def test_tuples_serve_as_identities(tmp_path):
    path = written(tmp_path, "faith: {groups: [a, b, c], tuples: [[x, y, z], [v, w, null]]}")
    assert identities.load([path, "age"])["faith"] == {"a": ("x", "v"), "b": ("y", "w"), "c": ("z",)}
