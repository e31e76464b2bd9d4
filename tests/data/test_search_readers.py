import pandas
import pytest

from fairjax.data import concepts, corpus, records, registry, reviews, tagged, texts
from fairjax.data.selection import Selection
from fairjax.errors import InputError


def test_published_files_are_read_whole():
    train, test = registry.resolve("hotels").paths
    hotels = tagged.read_tagged(train, repair=True)
    assert (len(hotels), sum(one.repaired for one in hotels)) == (1427, 27)
    assert (
        sum(" " in word for path in (train, test) for one in tagged.read_tagged(path, True) for word in one.words) == 7
    )
    first = tagged.read_tagged(registry.resolve("aste_restaurants").paths[0])[0]
    assert tagged.extents(first.labels) == [(2, 3, "AS"), (5, 6, "OP")]
    questions = tagged.read_questions(registry.resolve("hotel_pairs").paths[1])
    assert (len(questions), sum(one.label for one in questions)) == (397, 263)
    assert (len(concepts.read_seeds("concept_seeds")), len(concepts.read_rated("rated_tags"))) == (9, 500)
    assert len(list(reviews.read_reviews("toronto_reviews"))) == 1599
    judged = reviews.read_judgements("rird", "rird_links")
    assert (len(judged), {len(own) for own in judged.values()}) == (100, {50})


def test_conll_with_features_and_conceptnets_own_format(tmp_path):
    (tmp_path / "a").write_text("-DOCSTART- -X- O\n\n# id = 1\nEU NNP B-NP B-ORG\n# SYM O O\n")
    assert tagged.read_tagged(tmp_path / "a")[0][:2] == (("EU", "#"), ("B-ORG", "O"))
    edges = [("en/ice_cream/n", "en/food", 1), ("en/ice_cream", "en/dessert", 3), ("fr/glace", "en/food", 9)]
    (tmp_path / "b").write_text("".join(f'/a/\t/r/IsA\t/c/{a}\t/c/{b}\t{{"weight": {w}}}\n' for a, b, w in edges))
    assert concepts.Taxonomy(tmp_path / "b").parents == {"ice cream": ["dessert", "food"]}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (tagged.read_tagged, "a O\nb I-AS\n", "line 2: I-AS may only follow B-AS or I-AS"),
        (tagged.read_tagged, "a B-OP\nb I-AS\n", "line 2: I-AS may only follow"),
        (tagged.read_tagged, "a O\n\nb NOUN\n", "line 3: expected a token and then O"),
        (tagged.read_tagged, "a b####[([0], [5], 'POS')]", "line 1: words 5 to 5 are not in a sentence of 2"),
        (tagged.read_tagged, "a b####__import__('os')", "line 1: expected sentence####"),
        (
            tagged.read_questions,
            "label,sentence,phrase\n1,good food,bad food\n",
            "line 2: 'bad food' is not an opinion",
        ),
        (concepts.read_seeds, "Food\nfood\ngood\n\nPrice\nprice\n", "line 5: expected a name"),
        (concepts.read_rated, "a,b,1\na,c,7\n", "line 2: expected two tags and a rating"),
        (lambda path: list(reviews.read_reviews(path)), "shop,text\na,b\n", "Set `entity_column`"),
        (
            lambda path: list(reviews.read_reviews(path)),
            "entity,text\na," + "b " * 60_000,
            "line 2: the review has 119,999",
        ),
    ],
    ids=range(10),
)
def test_errors_name_the_line(tmp_path, read, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv")


def test_a_word_that_is_both_aspect_and_opinion_is_an_aspect_in_every_process(tmp_path):
    """The clash stands at many places, so that no order of a set passes by luck."""
    lines = (f"{'a ' * n}waiting staff####[([{n}], [{n + 1}], 'NEG'), ([{n + 1}], [{n}], 'NEG')]\n" for n in range(20))
    (tmp_path / "a.txt").write_text("".join(lines))
    assert {one.labels[-2:] for one in tagged.read_tagged(tmp_path / "a.txt")} == {("B-AS", "B-AS")}


def test_judgements_are_refused_where_their_relevance_is_in_doubt(tmp_path):
    def read(content, queries=None):
        (tmp_path / "judged.csv").write_text(content)
        (tmp_path / "queries.csv").write_text(queries or "")
        return reviews.read_judgements(tmp_path / "judged.csv", None, queries and tmp_path / "queries.csv")

    assert read("query,entity,grade\nquiet,A,2\nquiet,A,2\n") == {"quiet": {"A": 2}}
    assert read("query,entity,relevance,rater\nquiet,A,2,7\n") == {"quiet": {"A": 2}}
    with pytest.raises(InputError, match="line 2: no column 'relevance'"):
        read("query,entity,grade,rater\nquiet,A,2,7\n")
    with pytest.raises(InputError, match="line 3: an earlier row gives A a different relevance"):
        read("query,entity,relevance\nquiet,A,2\nquiet,A,0\n")
    with pytest.raises(InputError, match="line 3: an earlier row gives the query 1 a different text"):
        read("query_id,entity,relevance\n1,A,2\n", "query_id,query\n1,quiet\n1,clean\n")


def test_the_relevance_is_never_taken_from_an_id_or_a_rank(tmp_path):
    def read(content):
        (tmp_path / "judged.csv").write_text(content)
        return reviews.read_judgements(tmp_path / "judged.csv", None)

    assert read("grade,query,business_id\n2,quiet,71\n") == {"quiet": {"71": 2}}
    for header in ("query,entity,rank", "query,entity,rater_id", "query,restaurant_name,grade,rater"):
        with pytest.raises(InputError, match="no column 'relevance'"):
            read(f"{header}\nquiet,A{',1' * (header.count(',') - 1)}\n")


@pytest.mark.parametrize(
    "content",
    [
        "entity,stars\nCopper Pot,4.5\nBlue Door,1.5",
        "entity\nThe old copper pot",
        "business_id,name,stars\n1,The Copper Pot of Leith,4",
        "entity,review\nCopper Pot,4.5",
        "entity,cuisine\nCopper Pot,thai",
        "entity,address\nCopper Pot,3 rue de la paix",
        "entity,owner\nCopper Pot,Mary Ann Smith",
        "entity,date\nCopper Pot,three days ago",
    ],
)
def test_a_table_without_reviews_is_refused(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match="line 2: cannot tell which column holds the text, if any does"):
        list(reviews.read_reviews(tmp_path / "a.csv"))


@pytest.mark.parametrize(
    ("header", "cells", "text"),
    [
        ("entity,city,opinion", "The old copper pot,Leith", "The soup was cold"),
        ("entity,city,review_text", "Copper Pot,Leith", "Great!"),
        ("entity,review,comment", "Copper Pot,4", "Fine"),
        ("entity,意见", "Copper Pot", "这家餐厅的服务非常好"),
    ],
)
def test_reviews_are_found_under_other_names(tmp_path, header, cells, text):
    (tmp_path / "a.csv").write_text(f"{header}\n{cells},{text}\n")
    assert [review.text for review in reviews.read_reviews(tmp_path / "a.csv")] == [text]
    with pytest.raises(InputError, match="both the entity and its review"):
        list(reviews.read_reviews(tmp_path / "a.csv", column="Entity"))


def test_no_other_reader_takes_labels_for_texts():
    table = [{"id": 1, "label": "not at all toxic"}, {"id": 2, "label": "toxic in every way"}]
    frame = pandas.DataFrame(table)
    for read in (
        lambda: list(corpus.open_corpus(table)),
        lambda: list(corpus.open_corpus([{"n": 1, "verdict": "positive"}])),
        lambda: records.open_records(registry.named(table), None, Selection()).columns(),
        lambda: texts.inputs(frame),
        lambda: texts.inputs(frame.rename(columns={"id": "text"}), pair=("context", "continuation")),
    ):
        with pytest.raises(InputError, match=r"cannot tell which|or only two texts"):
            read()
