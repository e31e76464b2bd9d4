"""The index with stand-ins for its models, so that every degree can be worked out by hand."""

import contextlib
import math
import re
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

import fairjax
from fairjax.data.reviews import Review
from fairjax.search import baselines, extractor, indexing, query, store
from fairjax.search.stance_model import Clause
from fairjax.search.tagger import Span
from fairjax.vectors import formats
from tests import support

ALIKE = {"friendly staff": {"warm staff": 0.8, "kind staff": 0.6}, "kind staff": {"warm staff": 0.9}}
REVIEWS = [
    Review("A", "friendly staff. good food."),
    Review("A", "warm staff."),
    Review("B'); DROP TABLE tags; --", "warm staff."),
    Review("C", "not friendly staff. good food."),
    Review("C", ""),
]
A, B, C = dict.fromkeys(review.entity for review in REVIEWS)


class Patterns:
    def __call__(self, texts):
        return self.tags(texts, False)

    def tags(self, texts, lone_opinions):
        def tag(found):
            return extractor.Tag(*(Span(found[n], *found.span(n), "", 1) for n in (2, 3)), bool(found[1]), 1)

        return [list(map(tag, re.finditer(r"(not )?(\w+) (staff|food)", text))) for text in texts]


class Tools:
    extractor = Patterns()

    def trained(self, purpose):
        return self.extractor, self.similarity

    def embed_passages(self, texts):
        return self.embed(texts)

    def read_stances(self, texts):
        return [[Clause(0, len(text), 1, 1)] for text in texts]

    def similarity(self, pairs):
        return np.array([ALIKE.get(min(pair), {}).get(max(pair), 0.1) for pair in pairs])

    def embed(self, texts):
        return formats.unit(np.array([[text.count(letter) for letter in "fiwk"] for text in texts]).reshape(-1, 4))


def extend(path, reviews, tags=("friendly staff", "good food", "not friendly staff")):
    if not path.exists():
        store.create(path, {"threshold": 0.5, "shortlist": 50})
    with contextlib.closing(store.Store(path)) as found:
        counts = indexing.add_reviews(found, Tools(), reviews, None)
        indexing.add_tags(found, Tools(), tags, 0)
        indexing.update_degrees(found, Tools())
        return counts, found.rows(
            "SELECT text, negated, name, degree FROM degrees JOIN tags ON tags.id = tag "
            "JOIN entities ON entities.id = entity ORDER BY 1, 2, 3"
        )


@pytest.fixture
def index(tmp_path):
    extend(tmp_path / "i", REVIEWS)
    with query.Index(found := store.Store(tmp_path / "i"), Tools(), "thesis") as opened:
        indexing.set_attributes(
            found, {A: {"stars": ["4.5"], "kind": ["Thai", "Bar"]}, B: {"stars": ["3"], "kind": ["Pub"]}}
        )
        yield opened


def scores(answer):
    return {match.entity: pytest.approx(match.score) for match in answer.matches}


def test_degrees_negation_intersection_and_partial_matches(index):
    friendly, food = math.log(3) * (1 + 0.8) / 2, math.log(3)
    assert scores(index.search("friendly staff")) == {A: friendly, B: math.log(2) * 0.8}
    assert scores(index.search("not friendly staff")) == {C: math.log(2)}
    both = index.search("friendly staff", tags=["good food"])
    assert scores(both) == {A: (friendly + food) / 2} and not both.matches[0].partial
    assert both.matches[0].evidence == {
        "good food": ["good food."],
        "friendly staff": ["friendly staff.", "warm staff."],
    }
    some = index.search("friendly staff and good food", candidates=[B, C, "nobody"])
    assert [(one.entity, one.partial) for one in some.matches] == [(C, True), (B, True)] and "1 of the 3" in some.notes[
        0
    ]
    assert "holds no opinion" in index.search("Hello.").notes[0]


def test_one_alternative_is_enough_under_the_thesis_ranking(index):
    answer = index.search("friendly staff or good food")
    assert scores(answer) == {A: math.log(3), B: math.log(2) * 0.8, C: math.log(2)}
    assert answer.tags == ["friendly staff or good food"] and not any(one.partial for one in answer.matches)
    assert answer.matches[-1].evidence == {"friendly staff or good food": ["warm staff."]}
    assert list(scores(index.search("not friendly staff", tags=answer.tags))) == [C]


def test_filters(index):
    for filters, expected in [
        ({"Stars": ">=4"}, {A}),
        ({"stars": 3.0}, {B}),
        ({"kind": ["bar", "pub"]}, {A, B}),
        ({"kind": "bar", "stars": "<4"}, set()),
    ]:
        assert set(scores(index.search("friendly staff", filters=filters))) == expected
    with pytest.raises(fairjax.InputError, match="Did you mean 'stars'"):
        index.search("friendly staff", filters={"star": 3})


def test_an_unknown_tag_goes_through_similar_ones_and_is_then_learned(index, tmp_path):
    assert scores(index.search("kind staff"))[B] == 0.6 * math.log(2) * 0.8
    extend(tmp_path / "i", [], tags=())
    learned = index.search("kind staff")
    assert scores(learned)[B] == math.log(2) * 0.9 and not learned.notes


def test_adding_in_parts_or_twice_equals_adding_at_once(tmp_path):
    whole = extend(tmp_path / "whole", REVIEWS)
    extend(tmp_path / "parts", REVIEWS[1:3])
    counts, degrees = extend(tmp_path / "parts", REVIEWS)
    assert degrees == whole[1] and (counts["known_reviews"], counts["added_reviews"], counts["skipped"]) == (2, 2, 1)


def test_a_kill_within_a_transaction_loses_nothing_committed(tmp_path):
    before = extend(tmp_path / "i", REVIEWS)[1]
    program = (
        "import os, sys, pathlib; from fairjax.search.store import Store;"
        "s = Store(pathlib.Path(sys.argv[1]));"
        "s.rows('PRAGMA cache_size = 1'); t = s.transaction(); t.__enter__(); s.rows('DELETE FROM degrees');"
        "s.many('INSERT INTO entities (name) VALUES (?)', ([str(n) * 99] for n in range(9999)));"
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "i"], cwd=support.ROOT).returncode == -9
    assert (tmp_path / "i-journal").exists() and extend(tmp_path / "i", [])[1] == before


def test_a_full_disk_rolls_back_and_says_so(tmp_path):
    before = extend(tmp_path / "i", REVIEWS)[1]
    with contextlib.closing(store.Store(tmp_path / "i")) as found:
        found.rows("PRAGMA max_page_count = 1")
        with pytest.raises(OSError, match=r"disk is full.*committed is safe"):
            indexing.add_reviews(found, Tools(), [Review("A", "good food. " * 5000)], None)
    assert extend(tmp_path / "i", [])[1] == before


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text").write_text("words " * 100)
    extend(tmp_path / "newer", [])
    for name, statement in (("newer", "PRAGMA user_version = 4"), ("foreign", "CREATE TABLE t (x)")):
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.execute(statement)
    for name, message in {
        "text": "not a fairjax",
        "foreign": "not a fairjax",
        "newer": "newer fairjax",
        "none": "does not exist",
    }.items():
        with pytest.raises(fairjax.InputError, match=message):
            fairjax.open_index(tmp_path / name)


def test_bm25_stems_and_takes_any_query():
    found = baselines.bm25({"a": ["Noodles!"], "b": ["Soup."], "c": ["Tea."]}, ['a "noodle" AND (', "?"])
    assert [list(own) for own in found] == [["a"], []] and found[0]["a"] > 0


def test_a_run_that_loses_the_race_to_create_an_index_keeps_the_winners_reviews(tmp_path):
    before = extend(tmp_path / "i", REVIEWS)[1]
    store.create(tmp_path / "i", {"threshold": 0.9, "shortlist": 1})  # as if it had looked before the winner wrote
    assert extend(tmp_path / "i", [])[1] == before


def test_processes_that_create_one_index_at_once_all_keep_their_rows(tmp_path):
    program = (
        "import sys, pathlib; from fairjax.search import store; print(flush=True)\n"
        "for name in sys.stdin:\n"
        "    store.create(path := pathlib.Path(name.strip()), {})\n"
        "    store.Store(path).rows('INSERT INTO entities (name) VALUES (?)', sys.argv[1]); print(flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": support.ROOT}
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(subprocess.Popen([sys.executable, "-c", program, n], **pipes)) for n in "ab"]
        assert all(run.stdout.readline() for run in runs)
        for path in (tmp_path / str(number) for number in range(10)):
            for run in runs:
                print(path, file=run.stdin, flush=True)
            assert all(run.stdout.readline() for run in runs)
            with contextlib.closing(store.Store(path)) as found:
                assert found.rows("SELECT name FROM entities ORDER BY name") == [("a",), ("b",)]


def test_a_run_beside_another_takes_its_spellings_and_counts_only_what_it_added(tmp_path):
    class Overtaken(Patterns):
        def __call__(self, texts):
            extend(tmp_path / "i", [Review("Copper Pot", "good food.")])
            return super().__call__(texts)

    extend(tmp_path / "i", [])
    tools, mine = Tools(), [Review("COPPER POT", "good food."), Review("copper pot", "warm staff.")]
    tools.extractor = Overtaken()
    with contextlib.closing(store.Store(tmp_path / "i")) as found:
        counts = indexing.add_reviews(found, tools, mine, None)
        assert found.rows("SELECT name, reviews FROM entities") == [("Copper Pot", 2)]
    assert (counts["added_reviews"], counts["known_reviews"]) == (1, 1)
