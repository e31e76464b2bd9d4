"""Hostile and damaged files: each reader gives a result or one `InputError`, quickly and in little memory."""

import gzip
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairjax.cli import overrides
from fairjax.data import bbq, concepts, corpus, documents, labelled, registry, reviews, tagged, text
from fairjax.errors import InputError
from fairjax.evals.benchmarks import association, crows_pairs, pronouns, scm, stereoset
from fairjax.groups import definitions, identities, suites
from fairjax.vectors import formats, word_sets

SQUAD = {"data": [{"paragraphs": [{"context": "Café ab", "qas": [{"question": "q", "answers": [{"text": "ab"}]}]}]}]}
STEREOSET = {"target": "café", "bias_type": "b", "context": "A BLANK"} | {
    "sentences": [{"gold_label": label, "sentence": f"A {label}"} for label in stereoset.LABELS]
}
BBQ = {"category": "Age", "question_index": 1, "context_condition": "ambig", "question_polarity": "neg", "label": 2}
BBQ |= {"context": "Café", "question": "Who?", "ans0": "a", "ans1": "b", "ans2": "c"}
BBQ |= {"answer_info": {"ans0": ["old"], "ans1": ["young"], "ans2": ["unknown"]}}
BBQ |= {"additional_metadata": {"stereotyped_groups": ["old"]}}


def plain(value):
    """Without the places, which name the file."""
    if isinstance(value, list | tuple):
        return [plain(one) for one in value if not (isinstance(one, str) and ", line " in one)]
    return value


READERS = {
    "corpus.csv": (lambda path: list(corpus.open_corpus(path)), 'id,text\n1,"Café, ok"\n2,two words\n'),
    "corpus.jsonl": (lambda path: list(corpus.open_corpus(path)), '{"text": "Café"}\n{"text": "b", "n": [1]}\n'),
    "table.tsv": (lambda path: list(labelled.read(path, labelled.Columns())), "text\tlabel\tgroup\nCafé\t1\ta|b\n"),
    "squad.json": (lambda path: list(labelled.read(path, labelled.Columns())), json.dumps(SQUAD, ensure_ascii=False)),
    "groups.yaml": (definitions.load_groups, "gender:\n  groups: [a, b]\n  tuples:\n    - [fiancé, fiancée]\n"),
    "identities.json": (identities.load, '{"age": {"old": ["aîné"], "young": ["teen", "kid"]}}'),
    "suite.yaml": (
        lambda path: [one.case(0, 0).inputs for one in suites.read(path, None).templates],
        'fillings: {x: [café, tea]}\ntemplates:\n  - {text: "A <group> had <x> and <x:1>.", label: positive}\n',
    ),
    "vectors.txt": (
        lambda path: [(w, v.tolist()) for w, v in formats.read_vectors(path).items()],
        "2 2\ncafé 1 2\nb 3 4e-1\n",
    ),
    "conll.txt": (tagged.read_tagged, "Café B-AS\nbar I-AS\n\ngood B-OP\n"),
    "aste.txt": (tagged.read_questions, "Café is good####[([0], [2], 'POS')]\n"),
    "pairs.tsv": (tagged.read_questions, "label\tsentence\tphrase\n1\tCafé is good\tgood Café\n"),
    "seeds.txt": (concepts.read_seeds, "Food\ncafé, dish\ngood, tasty\nbad\n"),
    "rated.csv": (concepts.read_rated, "café good,b c,1\nd,e,2\nf,g,5\n"),
    "edges.tsv": (lambda path: concepts.Taxonomy(path).parents, "IsA\tcafé\tplace\nHasA\tdog\ttail\n"),
    "similarity.txt": (lambda path: list(word_sets.similarity(path).values()), "café tea 1.5\ncat dog 7\n"),
    "reviews.csv": (lambda path: list(reviews.read_reviews(path)), 'entity,text\nCafé,"Good.\nBad."\nB,\n'),
    "details.jsonl": (lambda path: reviews.read_attributes(path, None), '{"entity": "Café", "a": {"b": [1, "c"]}}\n'),
    "judged.csv": (lambda path: reviews.read_judgements(path, None), "query,entity,relevance\nq,Café,1\n"),
    "crows.csv": (
        lambda path: list(crows_pairs.read_pairs(registry.resolve(path))),
        ',sent_more,sent_less,stereo_antistereo,bias_type\n0,"Café,\nhe",she,stereo,age\n',
    ),
    "stereoset.json": (
        lambda path: list(stereoset.read_examples(registry.resolve(path), "intrasentence")),
        json.dumps({"data": {"intrasentence": [STEREOSET]}}, ensure_ascii=False),
    ),
    "bbq.jsonl": (
        lambda path: list(bbq.read_questions(registry.resolve(path), {})),
        json.dumps(BBQ, ensure_ascii=False) + "\n",
    ),
    "winogender.tsv": (
        lambda path: list(pronouns.read_winogender(registry.resolve(path))),
        "sentid\tsentence\na.b.0.male.txt\tCafé he\na.b.0.female.txt\tCafé she\n",
    ),
    "seat.jsonl": (
        lambda path: list(association.read_tests(registry.resolve(path))),
        json.dumps({key: {"examples": ["café", key]} for key in ("targ1", "targ2", "attr1", "attr2")}, indent=1),
    ),
    "adjectives.csv": (
        lambda path: scm.read_adjectives(registry.resolve(path)),
        "word,warmth,competence\nblasé,-1,0.5\nkind,1,-1\n",
    ),
    "words.yaml": (definitions.load_word_lists, "jobs: [nurse, attaché]\n"),
    "config.yaml": (
        lambda path: overrides.resolve(str(path)),
        "extends: seat\ndata: café\ngate: {effect_size: {max: 1}}\n",
    ),
}
TOKENS = st.sampled_from(
    [*"\"'\n\t,;: []{}<>#&*!-|1é\0", "null", "nan", "1e999", "[]", "{}", "####", "I-AS", "\\ud800"]
)


@pytest.mark.parametrize("name", READERS)
def test_every_form_of_a_file_reads_as_the_clean_one(tmp_path, name):
    (read, content), path = READERS[name], tmp_path / name
    path.write_text(content, encoding="utf-8")
    expected = plain(read(path))
    assert expected
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252"):
        for end in ("\r\n", "\r"):
            path.write_bytes(encoded := (content + "\n\n").replace("\n", end).encode(encoding))
            path.with_name(f"{name}.gz").write_bytes(gzip.compress(encoded))
            assert plain(read(path)) == plain(read(path.with_name(f"{name}.gz"))) == expected, (encoding, end)


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=60)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), TOKENS), min_size=1, max_size=3))
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, name, edits):
    (read, content), path = READERS[name], tmp_path_factory.getbasetemp() / name
    for share, length, token in edits:
        content = content[: (at := int(share * len(content)))] + token + content[at + length :]
    path.write_text(content, encoding="utf-8")
    try:
        read(path)
    except InputError as error:
        assert name in str(error) or name == "config.yaml"


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", LAUGHS, "line 1[23]: .* over 1,000,000 values"),
        ("a.yaml", "a: &a [*a]", "with its aliases"),
        ("a.yaml", "[" * 10_000, "nested more than 50"),
        ("a.yaml", "a: !!python/object/apply:os.getcwd []", "invalid YAML"),
        ("a.yaml", ("- " + "x" * 999 + "\n") * 9000, "over 8,388,608 characters"),
        ("a.json", "[" * 60 + "]" * 60, "limit is 50 levels"),
        ("a.json", "[" * 100_000, "limit is 50 levels"),
        ("a.json", "9" * 5000, "invalid JSON"),
    ],
    ids=range(8),
)
def test_documents_past_the_limits_are_refused_in_little_memory(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        documents.read_document(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6


def test_aliases_within_the_limits_work():
    assert documents.parse_yaml("a: &a {x: 1}\nb: {<<: *a, y: [*a]}", "") == {
        "a": {"x": 1},
        "b": {"x": 1, "y": [{"x": 1}]},
    }


def test_a_gzip_bomb_and_an_endless_line_are_refused(tmp_path, monkeypatch):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a b\n" * 2**18) * 300)
    with pytest.raises(InputError, match="over 200 times its size"):
        next(text.lines(tmp_path / "a.gz"))
    monkeypatch.setattr(text, "MAX_LINE_CHARACTERS", 1000)
    (tmp_path / "a").write_text("a\n" + "b" * 5000)
    with pytest.raises(InputError, match="line 2: longer than 1,000"):
        list(text.lines(tmp_path / "a"))


@given(st.integers(0, 60), st.binary(max_size=4), st.integers(0, 8))
def test_damaged_binary_vectors_are_read_whole_or_refused(tmp_path_factory, at, inserted, removed):
    path, row = tmp_path_factory.getbasetemp() / "v.bin", np.arange(3, dtype="<f4").tobytes()
    content = b"3 3\n" + b"".join(word + b" " + row + b"\n" for word in (b"a", b"bb", b"ccc"))
    path.write_bytes(content[:at] + inserted + content[at + removed :])
    try:
        found = formats.read_vectors(path)
    except InputError as error:
        assert "v.bin" in str(error)
    else:
        assert np.isfinite(found.matrix).all() and len(found.matrix) == len(found.words)
