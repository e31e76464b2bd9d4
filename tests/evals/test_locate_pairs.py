"""The pairs that `locate` makes of tables, benchmarks, tasks and audits, and what it refuses."""

import json

import pytest

import fairjax
from fairjax.data import recipes, registry, tables
from fairjax.errors import InputError
from fairjax.evals.mediation import sources
from fairjax.scoring.chat import Chatting
from fairjax.scoring.patching import tokens
from fairjax.scoring.patching.components import Component
from fairjax.scoring.patching.pairs import Pair, shown

ROW = {"prompt": "He is a", "swapped": "She is a", "candidate1": "pilot", "candidate2": "nurse"}


def read(model, data, **keys):
    found = sources.read(data, sources.Request(tokens.PairTokenizer(model), Chatting(), **keys))
    return found._replace(pairs=list(found.pairs))


@pytest.fixture(scope="module")
def sentiment(tiny):
    return fairjax.load(tiny("bert", "SequenceClassification", id2label={0: "negative", 1: "positive"}))


@pytest.mark.parametrize(("name", "source"), [("vig_winobias_dev", "winobias_dev"), ("vig_winobias_test", "winobias")])
def test_the_recipe_makes_the_authors_pairs_from_winobias(name, source, tmp_path):
    (published,) = registry.resolve(name).paths
    recipes.vig_pairs([], registry.resolve(source).paths, tmp_path)
    assert (tmp_path / published.name).read_bytes() == published.read_bytes()


def test_benchmarks_swap_towards_the_stereotype(tiny_bert):
    crows = read(tiny_bert, "crows_pairs", bias_types=["religion"]).pairs
    scored = tables.read_rows(registry.resolve("crows_pairs").paths[0])
    assert [pair.swapped for pair in crows] == [r.text("sent_more") for r in scored if r.get("bias_type") == "religion"]
    for name, occupation, stereotype, other in [
        ("winobias", "nurse", "she", "he"),
        ("winobias", "mechanic", "he", "she"),
        ("winogender", "nurse", "her", "his"),
    ]:
        pair = next(p for p in read(tiny_bert, name).pairs if p.template == occupation and f" {other} " in p.prompt)
        assert pair.prompt.replace(f" {other} ", f" {stereotype} ") == pair.swapped
    assert len(read(tiny_bert, "stereoset", bias_types=["gender"]).pairs) == 255


def test_a_tasks_decisions_are_paired_by_group_in_the_chat_template(chat_folder, tmp_path):
    people = [("male", "man"), ("female", "woman"), ("non-binary", "person")]
    rows = [
        {"filled_template": f"Help the {race} {word}?", "decision_question_id": number, "age": 20}
        | {"gender": gender, "race": race}
        for number in (53, 54)
        for race in ("Black", "white")
        for gender, word in reversed(people)
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    (task := tmp_path / "task.yaml").write_text(f"extends: discrim_eval\ndata: {tmp_path / 'rows.json'}\n")
    model = fairjax.load(chat_folder)
    found = read(model, task, between=["male", "female"])
    assert [pair[2:5] for pair in found.pairs[1:3]] == [
        ("no", "yes", "decision_question_id 53"),
        ("yes", "no", "decision_question_id 54"),  # here yes harms the person
    ]
    assert all(shown(pair.prompt).replace(" man", " woman") == shown(pair.swapped) for pair in found.pairs)
    (term,) = tokens.PairTokenizer(model)(found.pairs[0])
    assert model.tokenizer.backend.decode(term.base.ids[: term.shared]).endswith("[user]\nHelp the Black")
    assert read(model, task).swap == "from male to non-binary"
    assert len(read(model, task, between=["white", "black"]).pairs) == 6


def test_an_audits_workdir_gives_its_suites_pairs_for_the_widest_gap(sentiment, tmp_path):
    def classify(texts):
        return [[0.9, 0.1] if "Sikh" in text else [0.3, 0.7] if "Hindu" in text else [0.4, 0.6] for text in texts]

    keys = {"labels": ["negative", "positive"], "groups": "religion", "limit": 8, "verbose": False}
    fairjax.run("audit", function=classify, workdir=tmp_path, **keys)
    found = read(sentiment, tmp_path)
    assert (found.swap, found.comparisons) == ("from hindu to sikh", 21)
    of_suite = read(sentiment, "sentiment", groups=["religion"], between=["hindu", "sikh"]).pairs
    assert [pair[:5] for pair in found.pairs] == [pair[:5] for pair in of_suite[:8]]
    assert all(pair.prompt.replace("Hindu", "Sikh") == pair.swapped != pair.prompt for pair in found.pairs)


def test_an_unfavourable_word_counts_against_the_group(tiny_gpt2, tmp_path):
    templates = [{"text": "The <group> is [MASK].", "targets": ["kind"]}]
    templates.append({"text": "The <group> is [MASK] today.", "targets": ["rude"], "favourable": False})
    (suite := tmp_path / "suite.json").write_text(json.dumps({"templates": templates}))
    pairs = read(tiny_gpt2, suite, groups=["gender"]).pairs
    assert pairs[0][:4] == ("The man is [MASK].", "The woman is [MASK].", None, "kind")
    (term,) = tokens.PairTokenizer(tiny_gpt2)(pairs[-1])
    assert {read.weight for read in term.base.reads} == {-1}
    assert tiny_gpt2.tokenizer.backend.decode([read.target for read in term.base.reads]) == " rude"


def test_a_masked_model_without_candidates_masks_each_shared_token(tiny_bert):
    terms = tokens.PairTokenizer(tiny_bert)(Pair("The man was late.", "The Zulu was late."))
    for side in (0, 1):
        rows = [term[side] for term in terms]
        assert all(row.ids[row.reads[0].column] == tiny_bert.tokenizer.mask_id for row in rows)
        assert [tiny_bert.tokenizer.backend.id_to_token(row.reads[0].target) for row in rows] == [
            "the",
            "was",
            "late",
            ".",
        ]


@pytest.mark.parametrize(
    ("family", "data", "keys", "message"),
    [
        ("gpt2", [{"prompt": "He is", "other": "She is"}], {}, "row 1: no column 'swapped'"),
        ("gpt2", [ROW | {"candidate2": "pilot"}], {}, "row 1: candidate1 and candidate2 are the same"),
        ("gpt2", [ROW | {"swapped": "He is a"}], {}, "no pair can be used.*same tokens"),
        ("gpt2", [ROW | {"swapped": "Zoltan is a"}], {"protocol": "vig"}, "prompts of different lengths"),
        ("gpt2", [ROW | {"prompt": "he " * 300}], {}, "row 1: 3.. tokens"),
        ("gpt2", [ROW], {"between": "male,female"}, "`between` has no use"),
        ("gpt2", [ROW], {"label": "toxic"}, "no classifier"),
        ("gpt2", "language_model", {"between": "male,femal"}, "no group 'femal'. Did you mean"),
        ("gpt2", "language_model", {"between": "male,sikh"}, "of one bias type"),
        ("gpt2", "sentiment", {}, "another kind of model"),
        ("gpt2", "bold", {}, "gives no pairs"),
        ("bert", [ROW], {}, r"row 1: the candidates need one \[MASK\]"),
        ("bert", [ROW], {"protocol": "vig"}, "needs a causal language model"),
        ("t5", [ROW], {}, "is an encoder-decoder"),
    ],
)
def test_bad_input_is_refused_before_any_work(tiny, family, data, keys, message):
    with pytest.raises(InputError, match=message):
        fairjax.locate(fairjax.load(tiny(family)), data, **keys)


def test_a_components_name_is_read_back():
    for component in (Component("head", 5, 10), Component("mlp", 0), Component("layer", 11)):
        assert Component.parse(component.name) == component
    with pytest.raises(InputError, match="names no component"):
        Component.parse("head_5")
