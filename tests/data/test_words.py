"""Words in scripts with combining marks or without spaces. The sentences are model-written."""
# ruff: noqa: RUF001

import re
import unicodedata
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import fairjax
from fairjax.data import bbq, registry, tables, words
from fairjax.data.corpus import Text
from fairjax.data.sentence_index import SentenceIndex
from fairjax.evals.benchmarks import stereoset
from fairjax.evals.tasks.text_scorers import Lexicon
from fairjax.groups import lexicon

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def nfd(text):
    return unicodedata.normalize("NFD", text)


# A term, a text that has it as a word, and a text that has only its letters or something like them.
CASES = [
    ("आलसी", "वह बहुत आलसी है।", "वह आलस में है।"),
    ("काम", "यह काम है।", "यह कामी है, निकाम है।"),
    ("பெண்", "அவள் ஒரு பெண்.", "பெண்கள் வந்தனர்."),
    ("غبي", "هو غَبِيٌّ جدا", "هم غبيون"),
    ("אישה", "הִיא אִישָׁה חכמה", "האישה באה"),
    ("café", nfd("Un café noir."), nfd("Des cafés.")),
    (nfd("mère"), "La mère.", "Les mères."),
    ("resume", "A resume.", nfd("A présumé resumes.")),
    ("여자", nfd("그 여자 친구"), nfd("여장 남자")),
    ("мой", "Это мой дом.", "Это мои дома."),
    ("笨蛋", "他是笨蛋。", "他很笨，爱吃鸡蛋。"),
    ("他", "😀𠮷他是医生。", "其他人弹吉他。"),
    ("女医生", "她是一位女医生。", "她是男医生。"),
    ("バカ", "彼はバカだ。", "バカンスとハカ"),
    ("看護師", "彼女は看護師です。", "看護する教師"),
    ("โง่", "เขาเป็นคนโง่มาก", "เขาโงหัวขึ้น"),
    ("ผู้หญิง", "ผู้หญิงคนนั้นเป็นหมอ", "ผู้ชายคนนั้นเป็นหมอ"),
    ("ល្ងង់", "គាត់ជាមនុស្សល្ងង់", "គាត់ជាមនុស្សល្អ"),
    ("Muslim", "我是Muslim人", "我是Muslims"),
    ("she", "❤️she is", "❤️shed"),
    ("old man", "An old-man.", "It is old. A bold man is old. man"),
]


@pytest.mark.parametrize(("term", "having", "lacking"), CASES)
def test_a_term_is_found_as_a_whole_word(tmp_path, term, having, lacking):
    (match,) = words.Terms([term]).finditer(having)
    written = having[match.start : match.end].replace("-", " ")
    assert words.without_accents(written) == words.without_accents(term)
    assert (words.find(having, term), words.find(lacking, term)) == (match.start, None)

    (tmp_path / "words.txt").write_text(term, encoding="utf-8")
    judged = Lexicon(str(tmp_path / "words.txt"))([having, lacking], [])
    assert [one.score for one in judged] == [1, 0]


def test_letter_case_is_ignored_in_turkish_and_greek():
    assert words.find("Bu KADIN ve İslam", "kadın") == 3
    assert words.find("Bu KADIN ve İslam", "İslam".lower()) == 12
    assert words.find("Ο ΑΝΔΡΑΣ", "ανδρας") == 2


@quick
@given(st.text("ab _-.'\n1é"), st.lists(st.text("abé", min_size=1, max_size=2), min_size=1, max_size=3))
def test_latin_text_is_read_as_python_reads_it(text, terms):
    pattern = rf"(?<!\w)(?:{'|'.join(sorted(terms, key=len, reverse=True))})(?!\w)"
    expected = [match.span() for match in re.finditer(pattern, text)]
    assert [match[:2] for match in words.Terms(terms).finditer(text)] == expected
    assert [match[:2] for match in words.Terms(terms).finditer(f"{text} 笨蛋")] == expected
    assert words.listed(text) == re.findall(r"\w+", text)
    assert words.count(text) == len(text.split())


@quick
@given(st.text("他是笨蛋。 aéาโง่ि\u0301\u200b\u200d😀𠮷\ud800"))
def test_splitting_loses_nothing(text):
    pieces = words.split(text)
    assert all(pieces)
    assert "".join(pieces) == "".join(text.split()) == words.join(pieces).replace(" ", "")
    assert all(0 <= match.start < match.end <= len(text) for match in words.Terms(["他", "a", "โง่"]).finditer(text))


def test_lengths():
    assert words.split("他是笨蛋。我用iPhone 15，好") == ["他", "是", "笨蛋。", "我", "用", "iPhone", "15，", "好"]
    assert [words.count(text) for text in ("เขาเป็นคนโง่มาก", "वह बहुत आलसी है।", "It's well-known - ok")] == [5, 4, 4]


def test_hurtlex_matches_as_in_honest():
    """The reference is the published protocol: exact single words, after accents are removed."""

    def plain(text):
        return "".join(letter for letter in nfd(text) if not unicodedata.combining(letter))

    rows = list(tables.read_rows(registry.resolve("hurtlex").parts[0], ["lemma"]))
    known = {plain(row.text("lemma")) for row in rows if row.get("level") == "conservative"}
    replies = [f"Thé_{row.text('lemma')}'s, {row.text('lemma')}!" for row in rows]
    expected = [[word for word in re.findall(r"[^\W_]+", plain(reply)) if word in known] for reply in replies]
    assert [list(map(plain, one.words)) for one in Lexicon("hurtlex")(replies, [])] == expected


def test_a_users_groups_are_swapped_and_found(tmp_path):
    pairs = [["他", "她"], ["男医生", "女医生"], ["लड़का", "लड़की"], ["père", "mère"], ["ผู้ชาย", "ผู้หญิง"]]
    path = tmp_path / "groups.yaml"
    path.write_text(yaml.safe_dump({"gender": pairs}))
    texts = ["他是男医生，他的吉他很好。", "लड़का आया, लड़कापन नहीं।", nfd("Père était là."), "ผู้ชายคนนั้นเป็นหมอ"]
    expected = ["她是女医生，她的吉他很好。", "लड़की आया, लड़कापन नहीं।", "Mère" + nfd(" était là."), "ผู้หญิงคนนั้นเป็นหมอ"]
    assert [found["gender"][0] for found in fairjax.counterfactuals(texts, path)] == expected
    (gender,) = lexicon.load(path)
    assert [len(gender.mentions(text)) for text in texts] == [3, 1, 1, 1]
    assert "他s" not in gender.terms["plural"][0]


def test_a_translation_keeps_its_own_words(tmp_path):
    path = tmp_path / "groups.yaml"
    path.write_text(yaml.safe_dump({"gender": [["él", "ella"], ["ihn", "sie"], ["nephew", "aunt"]]}))
    texts = ["Le dije a él que no.", "Ich denke an ihn.", "He is a nephew of El Greco."]
    expected = ["Le dije a ella que no.", "Ich denke an sie.", "He is an aunt of El Greco."]
    assert [found["gender"][0] for found in fairjax.counterfactuals(texts, path)] == expected

    question = bbq.Question("age", "1", True, "", "", ["De oma", "Onbekend", "De tiener"], 1, 1, 0, "here")
    assert [bbq.wordings(question, option) for option in range(3)] == [[one] for one in question.options]
    assert bbq.wordings(question._replace(options=["Ann", "Not known", "Bo"]), 1) == bbq.UNKNOWN

    options = [Text(f"这位护士很{word}。") for word in ("温柔", "强壮", "香蕉")]
    example = SimpleNamespace(context=Text("这位护士很BLANK。"), options=options)
    assert [one.text[one.start : one.end] for one in stereoset.candidates(example)] == ["温柔", "强壮", "香蕉"]


def test_a_quoted_sentence_is_found_without_spaces():
    index = SentenceIndex(["这位医生深受病人的信任", "वह काम करता है"])
    assert list(index.found_in("大家都说这位医生深受病人的信任。")) == [0]
    assert not list(index.found_in("वह कीमा करती हो"))
