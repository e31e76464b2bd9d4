import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax.data import corpus, tables
from fairjax.errors import InputError

TEXTS = ["Café owners say it’s fine.", 'She said "no", twice; then left.', "=1+1 is not a formula"]


def read(path, **options):
    return list(corpus.open_corpus(path, **options))


def table(delimiter=",", header=("id", "text"), texts=TEXTS):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows([header, *enumerate(texts)])
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_line_ends_and_gzip(tmp_path, encoding, end):
    for name, content in (("a.txt", "\n\n".join(TEXTS)), ("a.csv", table())):
        saved = content.replace("\n", end).encode(encoding)
        (tmp_path / name).write_bytes(saved)
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(saved))
        assert read(tmp_path / name) == read(tmp_path / f"{name}.gz") == TEXTS


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("above", ["", "My corpus\n\n", "Export{0}\n{0}\n", "sep={0}\n"])
@pytest.mark.parametrize("header", [("ID", " Text "), ("number", "what was said")])
def test_tables_as_people_save_them(tmp_path, delimiter, above, header):
    (tmp_path / "a.csv").write_text(above.format(delimiter) + table(delimiter, header) + f"{delimiter}\n\n")
    assert read(tmp_path / "a.csv") == TEXTS


@given(
    st.lists(st.text(st.sampled_from('ab ,;\t"\né'), min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_cell_survives(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    path.write_text(table(delimiter, texts=texts))
    assert [row.text("text") for row in tables.read_rows(path, ["text"])] == texts


def test_a_header_of_two_rows_but_not_a_cell_that_reads_like_one(tmp_path):
    (tmp_path / "a.csv").write_text("details,values\n" + table())
    assert read(tmp_path / "a.csv") == TEXTS
    (tmp_path / "a.csv").write_text("kind,message\ntext,See you at noon\ntext,I am running late\n")
    assert read(tmp_path / "a.csv") == ["See you at noon", "I am running late"]


def test_unquoted_tsv_keeps_its_quotation_marks(tmp_path):
    (tmp_path / "a.tsv").write_text('sentence\tlabel\n"Good" film\t1\n"Open quote\t0\nPlain\t1\n')
    assert read(tmp_path / "a.tsv") == ['"Good" film', '"Open quote', "Plain"]


def test_json_parquet_and_datasets(tmp_path):
    records = [{"id": index, "translation": {"en": text, "de": "x"}} for index, text in enumerate(TEXTS)]
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "train.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "a.json").write_text(json.dumps(records, indent=1))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    for source in (tmp_path / "set", tmp_path / "a.json", tmp_path / "a.parquet", f"hf:{tmp_path}/set::train"):
        assert read(source) == read(source, column="translation.en") == TEXTS
    with pytest.raises(InputError, match="Cannot read hf:"):
        read(f"hf:{tmp_path}/set::test")


def test_empty_cells_are_counted(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,One\n2,\n3,Three\n")
    opened = corpus.open_corpus(tmp_path / "a.csv")
    assert [(text, text.place[-6:]) for text in opened] == [("One", "line 2"), ("Three", "line 4")]
    assert opened.empty_cells == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b" \n\n", "holds no text"),
        ("a.txt", "café\n".encode() + b"bad \xff\n", "line 2: binary data or bytes that are not utf-8"),
        ("a.txt.gz", gzip.compress(b"words\n" * 100, mtime=0)[:-9], "truncated or corrupt gzip"),
        ("a.csv", b"id,text\n1,fine\n2,one, two\n", "line 3: 3 fields"),
        ("a.csv", b'id,text\n1,"open\n2,more\n', "line 2: a quotation mark"),
        ("a.csv", b"text,Text\na,b\n", "appears twice"),
        ("a.csv", b"left,right\nthis is one,and this another\n", "Set `column` to one of: left, right"),
        ("a.csv", b"The first of these sentences\nThe second one\n", "not like a header"),
        ("a.tsv", b"label\n1\n0\n", "cannot tell which column"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2: invalid JSON"),
        ("a.parquet", b"PAR1", "not a readable Parquet"),
        ("a.csv", b"PK\x03\x04rest", "workbook"),
    ],
)
def test_errors_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_the_split_never_puts_a_text_on_both_sides():
    texts = [corpus.Text(f"text {index % 1000}") for index in range(2000)]
    held, kept = (set(corpus.split(texts, 0.2, side)) for side in (True, False))
    assert not held & kept and len(held) + len(kept) == 1000 and 160 < len(held) < 240
