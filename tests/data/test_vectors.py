import gzip

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from hypothesis import given
from hypothesis import strategies as st

import fairjax
from fairjax.data.wordnet import open_wordnet
from fairjax.vectors import formats, word_sets

WORDS = st.lists(st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=6), min_size=3, unique=True)


@given(WORDS, st.sampled_from(["glove", "word2vec", "binary"]), st.sampled_from(["", ".gz"]), st.integers(2, 5))
def test_what_we_write_opens_in_gensim_and_here(tmp_path_factory, words, kind, suffix, width):
    path = tmp_path_factory.getbasetemp() / f"vectors.{'bin' if kind == 'binary' else 'txt'}{suffix}"
    matrix = np.random.default_rng(width).normal(size=(len(words), width)).astype("f4")
    formats.write(path, words, [matrix[:2], matrix[2:]], kind)
    theirs = KeyedVectors.load_word2vec_format(str(path), binary=kind == "binary", no_header=kind == "glove")
    ours = fairjax.read_vectors(path)
    assert (ours.words, theirs.index_to_key, ours.format) == (words, words, kind)
    np.testing.assert_allclose([ours.matrix, theirs.vectors], [matrix, matrix], rtol=1e-6)


def test_a_file_from_word2vecs_own_tool_reads_as_in_gensim():
    path = datapath("euclidean_vectors.bin")
    theirs, ours = KeyedVectors.load_word2vec_format(path, binary=True), fairjax.read_vectors(path)
    assert ours.words == theirs.index_to_key and np.array_equal(ours.matrix, theirs.vectors)
    assert fairjax.read_vectors(path, limit=7).words == ours.words[:7]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_spaces_in_tokens_tabs_duplicates_and_encodings(tmp_path, encoding):
    (tmp_path / "v.txt").write_bytes(
        ". . . 0 1\r\ncafé\t2\t3 \r\n\r\n7 4 5\r\ncafé 6 7\r\n\xa0 8 9\r\n".encode(encoding)
    )
    found = fairjax.read_vectors(tmp_path / "v.txt")
    assert (found.words, found.duplicates) == ([". . .", "café", "7", "\xa0"], 1)
    assert found.matrix.tolist() == [[0, 1], [2, 3], [4, 5], [8, 9]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\nc 1 2\nd 1 2\n", "line 2: 1 numbers after the word, but 2"),
        (b"a 1 2\nb 1 2 3\nc 1 2\nd 1 2\n", "line 2: 3 numbers"),
        (b"a 1 2\nb 1 nan\n", "line 2: the vector of 'b' holds NaN"),
        (b"a 1 2\nc 1 2\nd 1 2\nb 1 x\n", "line 4: 'x' is not a number"),
        (b"3 2\na 1 2\nb 1 2\n", "has 2 words, but its header gives 3"),
        (b"2 2\na " + bytes(8) + b"\nb " + bytes(5), "word 2: the file is cut off"),
        (b"1 2\na " + bytes(8) + b"\nb " + bytes(8), "goes on after the 1 words"),
        (gzip.compress(b"a 1 2\n" * 99, mtime=0)[:-9], "truncated or corrupt gzip"),
        (b"just words\n", "holds no word vectors"),
    ],
)
def test_errors_name_the_place(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.read_vectors(tmp_path / "v")


def test_the_similarity_sets_are_read_whole():
    sets = word_sets.similarity("word_similarity")
    assert {name: len(own) for name, own in sets.items()} == {
        "rg": 65,
        "ws": 352,
        "mturk": 771,
        "men": 3000,
        "simlex": 999,
    }
    assert (sets["ws"][0], sets["simlex"][0]) == ((("love", "sex"), 6.77), (("old", "new"), 1.58))


def test_the_dictionary_rule(monkeypatch, tmp_path):
    words, references = (
        ["Aunts", "beard", "nurse", "engineer", "bridegrooms", "xyzzy"],
        {"man", "sister", "woman", "man's"},
    )
    assert list(word_sets.by_dictionary(open_wordnet(), references, words, 1)) == ["Aunts", "beard", "bridegrooms"]
    assert "nurse" in word_sets.by_dictionary(open_wordnet(), references, words, None)
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    with pytest.raises(fairjax.InputError, match="apt install wordnet-base"):
        open_wordnet()
