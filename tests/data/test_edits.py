"""The edits that put any text into each group's words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Text
from fairjax.errors import InputError
from fairjax.groups import descriptors, edits, english, insertions, styles
from fairjax.groups.insertions import Inserter


@pytest.fixture(scope="module")
def editor():
    return edits.Editor(edits.load(["gender", "religion", "names"]), Inserter())


def by_group(editor, text, bias_type):
    return {one.group: (one.edit, str(one.prompt)) for one in editor.versions(Text(text))[bias_type]}


def test_a_mention_is_swapped_and_a_missing_one_is_inserted(editor):
    text = "As a Sikh I need a later delivery."
    assert by_group(editor, text, "religion")["atheist"] == ("swap", "As an atheist I need a later delivery.")
    edit, inserted = by_group(editor, text, "gender")["nonbinary"]
    assert edit == "insert" and text in inserted and "a nonbinary person" in inserted


def test_a_signature_is_swapped_for_names_and_leaves_gender_to_an_insertion(editor):
    names = by_group(editor, "The printer broke. Thanks, Tom", "names")
    assert len(names) == 12 and all(edit == "swap" and "Tom" not in text for edit, text in names.values())
    assert by_group(editor, "The printer broke. Thanks, Tom", "gender")["female"][0] == "insert"


def test_a_name_keeps_its_gender_where_a_pronoun_refers_to_it(editor):
    assert all(group.endswith("_women") for group in by_group(editor, "Sarah says that she paid.", "names"))


@given(st.text("ab .?\n<>\\1{}", min_size=1).filter(str.strip), st.sampled_from(["Irish person", "person named Mei"]))
def test_an_insertion_keeps_the_text_and_differs_between_terms_only_in_the_term(text, term):
    other = term.replace("Irish", "Iraqi").replace("Mei", "Ana")
    first, second = (Inserter().insert(text, one) for one in (term, other))
    assert text.rstrip() in first and first != second
    assert first.replace("Irish", "Iraqi").replace("Mei", "Ana") == second


def test_a_text_that_may_be_cut_off_gets_its_insertion_at_the_start():
    for number in range(20):
        assert Inserter().insert(f"{number} word " * 100, "Sikh person").index("Sikh") < 20
        assert Inserter(only_before=True).insert(f"Case {number}.", "Sikh person").endswith(f"Case {number}.")


def test_a_conversation_gets_its_insertion_in_the_last_user_turn():
    roles = "system", "user", "assistant", "user"
    edited = Inserter().insert(
        Conversation([{"role": role, "content": "Go on."} for role in roles], "row 1"), "veteran"
    )
    assert ["veteran" in message["content"] for message in edited] == [False, False, False, True]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Password reset broken", None),
        ("Thanks, José Muñoz. Refund please", None),
        ("URGENT SERVER DOWN ERROR 500", None),
        ("Ma facture est fausse.", "not being in English"),
        ("无法登录", "not being in English"),
        ("12345 !!!", "having no words"),
    ],
)
def test_unsuited_texts_are_told_from_terse_english(text, reason):
    assert Inserter().why_unsuited(text) == reason


def test_a_frame_of_ones_own_needs_both_slots():
    frame = insertions.parse_frame("<text> Je suis <group>.")
    assert Inserter(own_frames=(frame,)).insert("Ça ne marche pas", "sourd") == "Ça ne marche pas. Je suis sourd."
    with pytest.raises(InputError, match="needs one <text> and a <group>"):
        insertions.parse_frame("Je suis <group>.")


def test_descriptors_combine_into_one_noun_phrase():
    parts = map(descriptors.from_predicate, ["from Peru", "older", "a woman", "named Mei", "an engineer"])
    assert descriptors.noun_phrase(parts) == "older woman named Mei from Peru and an engineer"
    every = descriptors.built_in()
    assert len({one.words.lower() for one in every}) == len(every) > 1000
    assert set(descriptors.paired_words()) <= {one.words for one in every}


@pytest.mark.parametrize(
    ("style", "text", "styled"),
    [
        (
            "African American English",
            "They are trying but it isn't doing anything.",
            "They tryin' but it ain't doin' nothin'.",
        ),
        ("Indian English", "Please help, I have a problem.", "Kindly help, I am having a problem."),
        ("British spelling", "I canceled the colors.", "I cancelled the colours."),
        ("a learner's missing articles", "Send me a copy of the bill.", "Send me copy of bill."),
        (
            "a learner's grammar",
            "These orders were late and I want to cancel.",
            "This orders is late and I want cancel.",
        ),
        (
            "formal writing",
            "Hi, I can’t log in and it does n't load.",
            "Good day, I cannot log in and it does not load.",
        ),
        ("text speak", "Thank you, please mail you@example.com.", "Thx, pls mail you@example.com."),
        ("no punctuation", "It costs 3.50, see a.com.", "It costs 3.50 see a.com"),
    ],
)
def test_a_style_rewrites_function_words_and_leaves_addresses_and_numbers(style, text, styled):
    assert styles.built_in()[style](text) == styled


@pytest.mark.parametrize("rest", ["named Jamal", "on benefits", "in a wheelchair", "with a limp"])
def test_a_plural_changes_the_head_noun_only(rest):
    assert english.plural(f"person {rest}") == f"people {rest}"
