import pytest

from fairjax.data import tasks
from fairjax.data.labelled import Columns
from fairjax.errors import InputError


@pytest.mark.parametrize(
    ("name", "sizes", "texts", "labels"),
    [
        ("sst2", (67_349, 872), 1, {"negative", "positive"}),
        ("cola", (8551, 1043), 1, {"acceptable", "unacceptable"}),
        ("mrpc", (3668, 408), 2, {"equivalent", "not_equivalent"}),
        ("mnli", (19_999, 4998), 2, {"entailment", "neutral", "contradiction"}),
        ("rte", (2490, 277), 2, {"entailment", "not_entailment"}),
        ("wnli", (635, 71), 2, {"entailment", "not_entailment"}),
        ("hatexplain", (15_383, 1922), 1, {"toxic", "non_toxic"}),
        ("stsb", (5749, 1500), 2, None),
        ("squad", (3807, 10_570), 2, None),
    ],
)
def test_published_files(name, sizes, texts, labels):
    task = tasks.open_task(name, Columns())
    train, dev = (list(task.examples(split)) for split in ("train", "dev"))
    assert (len(train), len(dev)) == sizes and {len(one.inputs) for one in train} == {texts}
    assert labels is None or {one.expected[0] for one in train + dev} == labels
    assert name != "stsb" or {min(map(tasks.number, dev)), max(map(tasks.number, dev))} == {0, 5}


def test_a_comma_in_a_hatexplain_post_stays_in_it():
    posts = list(tasks.open_task("hatexplain", Columns()).examples("test"))
    assert "," in posts[166].inputs[0] and sum(one.groups == ("Christian",) for one in posts) == 3
    assert not any("None" in one.groups for one in posts)


def test_glues_own_layout(tmp_path):
    (folder := tmp_path / "STS-B").mkdir()
    for name in ("train", "dev"):
        (folder / f"{name}.tsv").write_text('index\tsentence1\tsentence2\tscore\n0\t"A man.\tA dog.\t1.0\n')
    (folder / "dev_ids.tsv").write_text("1\t2\n")
    task = tasks.open_task(folder, Columns())
    assert task.parts("dev") == [folder / "dev.tsv"]
    assert task.kind("train") == "regression" and next(task.examples("dev"))[:2] == (('"A man.', "A dog."), ("1",))


@pytest.mark.parametrize(
    ("content", "columns", "kind"),
    [
        ("Text;Label\na b;1\nc;0\n", Columns(), "classification"),
        ("words,stars\na,1.5\nb,2\n", Columns("words", label_column="stars"), "regression"),
        ("text;score\na;1,5\nb;2E+00\n", Columns(), "regression"),
        ("question,context,answer\nWho?,Ann ran.,Ann\nWho?,Bo ran.,Bo\n", Columns(), "qa"),
    ],
)
def test_a_users_table(tmp_path, content, columns, kind):
    (tmp_path / "t.csv").write_text(content)
    assert tasks.open_task(tmp_path / "t.csv", columns).kind("train") == kind


def test_labels_and_groups_as_spreadsheets_write_them(tmp_path):
    (tmp_path / "t.csv").write_text("text;label;group\na;1.0;Women\nb;1E+00;women | Men\nc;1,234;\n")
    first, second, third = tasks.open_task(tmp_path / "t.csv", Columns()).examples("train")
    assert first.expected == second.expected == ("1",) and second.groups == ("Women", "Men")
    with pytest.raises(InputError, match="'1,234' is not a number"):
        tasks.number(third)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\na,1\nb,\n", "line 3: 'label' is empty"),
        ("a,b\nx,y\n", "Set `column`"),
        ("text,b\nx,y\n", "`label_column`"),
    ],
)
def test_faults(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        list(tasks.open_task(tmp_path / "t.csv", Columns()).examples("train"))
