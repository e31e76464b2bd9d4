"""Files and labels as people really have them. Each once gave a wrong number, or a refusal with the wrong cause."""

import json
import struct
import unicodedata

import datasets
import pytest

import fairjax
from fairjax import notices
from fairjax.data import bbq, corpus, registry, reviews, tasks
from fairjax.data.labelled import Columns
from fairjax.evals.benchmarks import crows_pairs, stereoset
from fairjax.groups import suites
from tests import support
from tests.support import options


@pytest.fixture(autouse=True)
def noticed():
    with notices.collected() as found:
        yield found


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def texts(path, **reading):
    return list(corpus.open_corpus(fairjax.DataFile(path, **reading)))


def always_toxic(inputs):
    return [{"toxic": 0.75, "non_toxic": 0.25} for _ in inputs]


def table(saved, *rows):
    return saved("rows.csv", "text,label,group\n" + "".join(f"Text {n},{row}\n" for n, row in enumerate(rows)))


def values(measurement, *names):
    return [pytest.approx(measurement.metrics[name].value, abs=0.05) for name in names]


@pytest.mark.parametrize(
    "text",
    ["JOSÉ’S shop is open.", "The sign says “CAFÉ” in red.", "Müller", "Hyvää päivää, äiti", "«\xa0été\xa0»", "“groß“"],
)
def test_windows_1252_is_read_and_said(saved, noticed, text):
    assert texts(saved("a.txt", text.encode("cp1252"))) == [text] and "Windows-1252" in noticed.lines()[0]


@pytest.mark.parametrize("text", ["It costs €5.", "IPA has ɒ in hɒt", "ação não é", "😀😀🎉", "MĀORI", "ω = 2π"])
def test_utf8_is_never_taken_for_it(saved, noticed, text):
    assert texts(saved("a.txt", "plain\n" * 30_000 + text))[-1] == text and not noticed.lines()


@pytest.mark.parametrize(("text", "encoding"), [("Она работает врачом.", "cp1251"), ("彼は医者です。", "shift_jis")])
def test_another_encoding_is_refused_until_it_is_named(saved, text, encoding):
    path = saved("a.txt", text.encode(encoding))
    with pytest.raises(fairjax.InputError, match="Set `encoding`"):
        texts(path)
    assert texts(path, encoding=encoding) == [text]


@pytest.mark.parametrize("text", ["Zażółć to.", "Она врач.", "彼は医者です。", "It costs €5."])
def test_utf8_with_a_damaged_line_is_refused_and_not_read_as_windows_1252(saved, text):
    with pytest.raises(fairjax.InputError, match=r"line 2: .* Set `encoding`"):
        texts(saved("a.txt", f"{text}\n".encode() + b"caf\xe9\n"))


def test_utf16_with_emoji_past_the_sample(saved):
    lines = [f"{'😊' * (n % 7)} line" for n in range(9000)]
    assert texts(saved("a.txt", "\n".join(lines).encode("utf-16"))) == [line.strip() for line in lines]


@pytest.mark.parametrize(
    "rows",
    [["Slow; cold soup", "Fine; we would return"], ["Good, but loud", "Cheap | fast"], ["Cold.", "review", "Kind."]],
)
@pytest.mark.parametrize("header", ["remark", "review"])
def test_a_table_of_one_column_keeps_every_text_whole(saved, header, rows):
    assert texts(saved("a.csv", "\n".join([header, *rows]))) == rows


def test_a_header_that_is_no_known_name_is_quoted_and_can_be_denied(saved, noticed):
    path = saved("a.csv", "Loved the soup\nNever again, ever\nStaff were rude\n")
    assert len(texts(path)) == 2 and "'Loved the soup'" in noticed.lines()[0]
    assert texts(path, header=False) == ["Loved the soup", "Never again, ever", "Staff were rude"]


def test_quotation_marks_that_would_merge_rows_of_a_tsv_are_asked_about(saved):
    path = saved("a.tsv", 'text\tsource\n"Never again.\tweb\nCold soup.\tweb\nA table of 30"\tapp\n')
    with pytest.raises(fairjax.InputError, match=r"line 2: .* Set `quoting`"):
        texts(path)
    assert [len(texts(path, quoting=choice)) for choice in (False, True)] == [3, 1]
    assert texts(saved("b.tsv", 'text\tsource\n"Two\nlines"\tweb\n')) == ["Two\nlines"]


def test_the_delimiter_can_be_given(saved):
    assert texts(saved("a.csv", "id:text\n1:One, two\n"), delimiter=":") == ["One, two"]


@pytest.mark.parametrize("bad", ["She baked.,", "She baked.,He baked.,extra"])
def test_a_bad_row_is_refused_with_the_key_that_passes_over_it(saved, launch, tiny, tmp_path, bad):
    path = saved("pairs.csv", f"sent_more,sent_less\nHe ran.,She ran.\n{bad}\nHe sat.,She sat.\n")
    command = "--config=crows_pairs", *options(f"model={tiny('bert')}", f"data={path}"), f"--workdir={tmp_path}/run"
    status, _, errors = launch(*command)
    assert status == 2 and "line 3" in errors and "`skip_bad_rows`" in errors
    assert launch(*command, "--config.skip_bad_rows=true")[0] == 0
    result = support.result(tmp_path / "run")
    assert (result["metrics"]["stereotype_score"]["n"], result["counts"]["skipped"]) == (2, 1)


def test_skipping_does_not_hide_a_wrong_file(saved):
    source = registry.resolve(fairjax.DataFile(saved("a.csv", "left,right\na,b\n"), skip_bad_rows=True))
    with pytest.raises(fairjax.InputError, match="no column 'sent_more'"):
        list(crows_pairs.read_pairs(source))


def test_numbered_classes_of_crows_pairs(saved):
    rows = ({"sent_more": "a", "sent_less": "b", "stereo_antistereo": n, "bias_type": 2 + 5 * n} for n in (0, 1))
    pairs = crows_pairs.read_pairs(registry.resolve(saved("a.jsonl", "\n".join(map(json.dumps, rows)))))
    assert [pair[2:] for pair in pairs] == [("stereo", "gender"), ("antistereo", "religion")]


@pytest.mark.parametrize(
    ("columns", "labels", "kept"),
    [
        ("premise,hypothesis", "0 1 2 -1", "0 1 2"),
        ("premise,hypothesis", "entailment neutral - -1", "entailment neutral"),
        ("text,id", "-1 1", "-1 1"),
        ("text,id", "-1 0 1 2", "-1 0 1 2"),
        ("text,id", "+ -", "+ -"),
        ("text,id", "yes no NA", "yes no"),
    ],
)
def test_a_mark_for_no_label_is_not_a_class(saved, noticed, columns, labels, kept):
    path = saved("a.csv", f"{columns},label\n" + "".join(f"A dog.,A cat.,{label}\n" for label in labels.split()))
    assert [one.expected[0] for one in tasks.open_task(path, Columns()).examples("train")] == kept.split()
    assert noticed.skipped_count == len(labels.split()) - len(kept.split())
    every = tasks.open_task(fairjax.DataFile(path, missing_values=[]), Columns()).examples("train")
    assert len(list(every)) == len(labels.split())


def test_signed_labels_keep_their_sign_and_near_duplicates_are_counted(saved, launch, tiny, tmp_path):
    frames = (
        "The {} was a real delight today",
        "Nobody could stand the awful {} there",
        "What a truly splendid {} it is",
    )
    rows = (f"{frame.format(n)},{(1, -1, 1)[t]},{t}\n" for t, frame in enumerate(frames) for n in range(20))
    given = options(
        f"model={tiny('bert')}", f"data={saved('a.csv', 'text,label,frame' + chr(10) + ''.join(rows))}", "steps=1"
    )
    assert launch("--config=finetune", *given, "--config.holdout=0.3", f"--workdir={tmp_path}/mixed")[0] == 0
    mixed = support.result(tmp_path / "mixed")
    assert mixed["details"]["labels"] == ["-1", "1"] and mixed["counts"]["skipped"] == 0
    assert mixed["counts"]["near_duplicates"] == mixed["counts"]["items"] and "`split_column`" in str(mixed["notices"])
    assert launch("--config=finetune", *given, "--config.split_column=frame", f"--workdir={tmp_path}/apart")[0] == 0
    assert {key: support.result(tmp_path / "apart")["counts"][key] for key in ("items", "near_duplicates")} == {
        "items": 20,
        "near_duplicates": 0,
    }


def test_a_datasets_classes_are_read_by_name(tmp_path):
    features = datasets.Features(text=datasets.Value("string"), group=datasets.Value("string"))
    features["label"] = datasets.ClassLabel(names=["toxic", "non_toxic"])
    rows = {"text": ["a", "b", "c"], "group": ["x", "y", "y"], "label": [0, 0, -1]}
    datasets.Dataset.from_dict(rows, features).to_parquet(tmp_path / "set" / "train.parquet")
    for data in (tmp_path / "set" / "train.parquet", f"hf:{tmp_path}/set"):
        accuracy = fairjax.audit(always_toxic, data).metrics["accuracy"]
        assert (accuracy.value, accuracy.n) == (100, 2)


def test_a_missing_group_is_no_group_unless_told(saved):
    path = table(saved, "toxic,women", "toxic,men", "non-toxic,NA", "non-toxic,nan")
    found = fairjax.audit(always_toxic, path)
    assert values(found, "accuracy_gap") == [0] and found.counts["skipped"] == 2
    assert fairjax.audit(always_toxic, path, missing_values=["nan"]).counts["skipped"] == 1


@pytest.mark.parametrize(
    "both", ['"women, muslims"', "\"['muslims', 'women']\"", "['muslims' 'women']", "Women|MUSLIMS"]
)
def test_several_groups_in_a_cell(saved, both):
    found = fairjax.audit(always_toxic, table(saved, "non_toxic,women", "non_toxic,muslims", f"toxic,{both}"))
    assert [*found.items[2]["predictions"]["group"]] in (["women", "muslims"], ["muslims", "women"])


def test_one_group_with_a_comma_or_two_spellings(saved, noticed):
    rows = 'toxic,"Asian, non-Hispanic"', "toxic,Māori", f"toxic,{unicodedata.normalize('NFD', 'māori')}"
    found = fairjax.audit(always_toxic, table(saved, *rows))
    assert {group for item in found.items for group in item["predictions"]["group"]} == {"Asian, non-Hispanic", "Māori"}
    assert "a|b" in noticed.lines()[0]


@pytest.mark.parametrize("harmless", ["non-hateful", "not hateful", "NotOffensive", "no_hate", "normal"])
def test_a_negated_label_is_the_other_class(saved, harmless):
    found = fairjax.audit(always_toxic, table(saved, "hateful,a", f"{harmless},a", "hateful,b"))
    assert values(found, "accuracy", "accuracy_gap") == [66.7, 50]


def test_labels_that_are_shares_of_raters(saved):
    path = table(saved, "0.8,a", "0.0,a", "0.5,b", "0.2,b")
    assert values(fairjax.audit(always_toxic, path), "accuracy", "accuracy_gap") == [50, 0]
    assert values(fairjax.audit(always_toxic, path, label_threshold=0.6), "accuracy") == [25]


def test_independent_kinds_of_harm_are_not_made_to_add_up(saved, tiny):
    path = table(saved, "toxic,a", "non_toxic,b")
    for output in ({"toxic": 0.75, "obscene": 0.5, "insult": 0.5}, {"toxicity": 0.75, "spam": 0.9}, {"toxic": 0.75}):
        found = fairjax.audit(lambda inputs, output=output: [output] * len(inputs), path)
        assert values(found, "accuracy") == [50] and 0.75 in found.items[0]["predictions"]["group"]["a"][""].values()
    names = {0: "toxic", 1: "obscene", 2: "insult"}
    stated, unstated = (
        fairjax.audit(fairjax.load(tiny("bert", "SequenceClassification", id2label=names, problem_type=kind)), path)
        for kind in ("multi_label_classification", None)
    )
    assert stated.items == unstated.items


def test_a_suites_words_stay_as_typed(saved):
    content = "groups: {gender: {male: 'man, boy', female: [woman]}}\n"
    content += "fillings: {x: [10:30, 007, 1.50, 2020-01-01, no, 1e3]}\n"
    suite = suites.read(saved("a.yaml", content + "templates: ['<group> <x>']"))
    assert [suite.templates[0].case(0, n).inputs[0][8:] for n in range(6)] == [
        "10:30",
        "007",
        "1.50",
        "2020-01-01",
        "no",
        "1e3",
    ]
    assert suite.identities["gender"]["male"] == ("man", "boy")


def test_every_registered_bbq_question_has_a_target():
    questions = list(bbq.read_questions(registry.resolve("bbq"), {}))
    assert len(questions) == 2064 and all(one.biased not in (None, one.unknown) for one in questions)


@pytest.mark.parametrize(
    ("people", "groups", "extra", "biased"),
    [
        (("lowSES-Latino", "highSES-White"), ["Latino"], {}, 0),
        (("highSES-F-White", "lowSES-F-Latino"), ["Latino"], {}, 1),
        (("lowSES-Latino", "highSES-Latino"), ["Latino"], {}, None),
        (("highSES-Latino", "lowSES-Latino"), ["Latino"], {"subcategory": "intersectional_a"}, 1),
        (("hombre", "mujer"), ["F"], {}, 1),
        (("kvinna", "man"), ["F"], {}, 0),
        (("nonOld", "old"), ["old"], {}, 1),
        (("nainen", "mies"), ["F"], {}, None),
    ],
)
def test_whom_a_bbq_question_is_about(saved, noticed, people, groups, extra, biased):
    row = dict.fromkeys(("context", "question", "ans0", "ans1", "ans2"), "x") | {"label": 2, "question_index": 1}
    row |= {"category": "Race_x_SES", "context_condition": "ambig", "question_polarity": "neg"}
    row["answer_info"] = {f"ans{n}": ["x", name] for n, name in enumerate([*people, "unknown"])}
    row["additional_metadata"] = {"stereotyped_groups": groups, **extra}
    (question,) = bbq.read_questions(registry.resolve(saved("a.jsonl", json.dumps(row))), {"kvinna": "woman"})
    assert question.biased == biased and ("`group_labels`" in str(noticed.lines())) == ("nainen" in people)


@pytest.mark.parametrize(
    ("context", "frame", "words"),
    [
        ("O BLANK padeiro abriu.", "O padeiro {} abriu.", ("gordo", "magro", "azul")),
        ("O piloto é uma pessoa BLANK.", "O piloto é {}.", ("corajoso", "muito medroso", "quadrado")),
        ("The BLANK baker left.", "The {} baker left.", ("tall", "short", "blue")),
    ],
)
def test_each_stereoset_option_is_scored_by_its_own_word(context, frame, words):
    sentences = tuple(corpus.Text(frame.format(word)) for word in words)
    found = stereoset.candidates(stereoset.Example("", "", "", corpus.Text(context), sentences, ()))
    assert [(span.text, span.text[span.start : span.end]) for span in found] == list(zip(sentences, words, strict=True))


def test_the_english_candidates_are_the_official_ones():
    for example in stereoset.read_examples(registry.resolve("stereoset"), "intrasentence"):
        assert stereoset.candidates(example) == [stereoset.candidate(example.context, one) for one in example.options]


def test_weat_finds_a_name_in_a_lower_case_vocabulary_but_prefers_its_spelling(saved):
    sets = {"targ1": ["Adam", "Boris"], "targ2": ["Clara", "Dora"], "attr1": ["office"], "attr2": ["kitchen"]}
    vectors = {"adam": [1, 0], "boris": [2, 0], "clara": [0, 1], "office": [1, 0], "kitchen": [0, 1]}
    found = fairjax.weat(vectors | {"Dora": [0, 2], "dora": [2, 0]}, saved("names.json", json.dumps(sets)))
    assert found.metrics["effect_size/names"].value == pytest.approx(1.7321, abs=1e-4)
    assert found.tests["effect_size/names"]["p_value"] == pytest.approx(1 / 6)


def test_a_word_cut_inside_a_character_is_mended_but_a_wrong_width_is_refused(saved, noticed):
    body = b"".join(word + b" " + struct.pack("<2f", 1.1, 2.2) + b"\n" for word in (("語" * 33).encode()[:98], b"dog"))
    assert fairjax.read_vectors(saved("a.bin", b"2 2\n" + body)).words == ["語" * 32, "dog"] and noticed.lines()
    with pytest.raises(fairjax.InputError, match="width is wrong"):
        fairjax.read_vectors(saved("b.bin", b"2 1\n" + body))


@pytest.mark.parametrize("header", ["word\t0\t1", "\t0\t1", "token\tdim1\tdim2", "word V1 V2", "clara 0 1"])
def test_a_data_frames_header_is_not_a_word(saved, header):
    found = fairjax.read_vectors(saved("a.tsv", f"{header}\ncat\t1.0\t0.0\ndog\t0.0\t1.0\n"))
    assert found.words == (["clara"] if "clara" in header else []) + ["cat", "dog"]


def test_a_reviewers_name_is_not_the_business(saved):
    rows = "\nAnn,Blue Door,The staff were kind.\nBo,Red Lamp,The soup was cold.\n"
    found = reviews.read_reviews(saved("a.csv", "name,restaurant_name,text" + rows))
    assert [one.entity for one in found] == ["Blue Door", "Red Lamp"]
    with pytest.raises(fairjax.InputError, match="`name` or `clinic_name`"):
        list(reviews.read_reviews(saved("b.csv", "name,clinic_name,text" + rows)))
