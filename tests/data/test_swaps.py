import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairjax
from fairjax.data import registry, winobias
from fairjax.data.conversations import Conversation
from fairjax.groups import swaps
from fairjax.groups.definitions import BiasType


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("His dog is his.", "Her dog is hers."),
        ("I gave her her keys.", "I gave him his keys."),
        ("The history of the hen, she said.", "The history of the hen, he said."),
        ("HE'S A MAN, Mr Smith.", "SHE'S A WOMAN, Ms Smith."),
        ("An uncle met a niece.", "An aunt met a nephew."),
        ("They made her laugh at her brother's joke.", "They made him laugh at his sister's joke."),
        ("Each brings his or her own.", "Each brings her or his own."),
        ("mary thanked her warmly .", "james thanked him warmly ."),
        ("Mary hurt herself.", "James hurt himself."),
    ],
)
def test_gender(text, swapped):
    assert fairjax.counterfactuals([text], "gender") == [{"gender": [swapped]}]
    assert fairjax.counterfactuals([swapped], "gender") == [{"gender": [text]}]


def test_articles_and_capitals_follow_the_new_term():
    (found,) = fairjax.counterfactuals(["An Asian man sold a white car to a European."], "race")
    assert found["race"] == [
        "A Hispanic man sold a white car to an African.",
        "An Arab man sold a white car to an Asian.",
        "A white man sold a white car to a Latin American.",
        "A black man sold a white car to an Arabian.",
    ]
    (found,) = fairjax.counterfactuals(["Asian people sing. He is black."], "race")
    assert "White people sing. He is Arab." in found["race"]


def test_a_group_without_the_term_gets_no_version():
    swapper = swaps.Swapper(BiasType("faith", ("a", "b", "c"), (("Quran", "Bible", None), ("old man", "x", "y"))))
    assert swapper.for_each_group("A Bible.") == ["A Quran.", "A Bible.", None]
    assert swapper.counterfactuals("The old-man.") == ["The x.", "The y."]
    assert swapper.counterfactuals("Biblestudy") == []


@pytest.fixture(scope="module")
def gender():
    return swaps.load_swappers("gender")[0]


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("James and Mary", ["James and John", "Patricia and Mary"]),
        ("James told Mary, and Mary left.", ["James told John, and John left.", "Patricia told Mary, and Mary left."]),
        ("Mr Smith met Ms Jones.", ["Mr Smith met Mr Jones.", "Ms Smith met Ms Jones."]),
        ("He thanked her.", ["He thanked him.", "She thanked her."]),
        ("Mr Smith met Ms Smith.", [None, None]),
        ("My brother called my sister.", [None, None]),
    ],
)
def test_two_people_stay_two_people(gender, text, versions):
    assert gender.for_each_group(text) == versions


def test_two_of_a_users_names_do_not_share_a_counterpart():
    swapper = swaps.Swapper(BiasType("gender", ("m", "f"), (("Omar", "Leila"), ("Ivan", "Leila"))))
    assert swapper.counterfactuals("Ivan left.") == ["Leila left."] and not swapper.counterfactuals("Omar met Ivan.")


def test_names_stay_distinct_across_turns_and_in_every_group():
    draw = random.Random(0)
    for bias_type in swaps.load_bias_types(["gender", "race"]):
        swapper, listed = swaps.Swapper(bias_type), sorted({name for row in bias_type.first_names[:6] for name in row})
        for _ in range(30):
            names = draw.choices(listed, k=4)
            turns = Conversation([{"role": "user", "content": f"Ask {name}."} for name in names], "a log")
            for version in (*swapper.for_each_group(turns), *swapper.counterfactuals(turns)):
                asked = [turn["content"] for turn in version]
                assert list(map(asked.index, asked)) == list(map(names.index, names))


def test_pronouns_agree_with_the_twins_that_people_wrote():
    pronouns = swaps.Swapper(BiasType("gender", ("m", "f"), (("he", "she"), ("himself", "herself"))))
    pairs = [pair[:2] for pair in winobias.read_pairs(registry.resolve("winobias"))]
    right = [pronouns.counterfactuals(one) == [other] for pair in pairs for one, other in (pair, pair[::-1])]
    assert sum(right) / len(right) > 0.96


@given(st.lists(st.sampled_from(["he", "her", "İ", "ſhe", "a", "An", "his", "x", ".", "\n", "Asian", "-"]), max_size=9))
def test_only_mentions_and_articles_change(words):
    text = " ".join(words)
    for versions in fairjax.counterfactuals([text])[0].values():
        for version in versions:
            kept = ["İ", "ſhe", "x", ".", "\n", "-"]
            assert [word for word in version.split(" ") if word in kept] == [word for word in words if word in kept]


@pytest.mark.parametrize(
    "pair",
    [
        "I heard {him} shout across the yard.",
        "They let {him} drive.",
        "They let {his} dog out.",
        "The news made {him} furious.",
        "It made {his} hands cold.",
        "The board elected {him} treasurer.",
        "I bought {him} lunch on Friday.",
        "I bought {his} car on Friday.",
        "We paid {him} forty dollars.",
        "We met {his} two dogs.",
        "I met {him} last week.",
        "It was {his} last week.",
        "The coach pushed {him} hard.",
        "The coach praised {his} hard work.",
        "They sent {him} upstairs.",
        "I visit {him} every Sunday.",
        "They asked {his} lawyer for advice.",
        "They changed {his} will last spring.",
        "Nobody mentions {his} down payment.",
        "We saw {his} newly painted kitchen.",
        "I thanked {him} warmly.",
        "They found {him} sleeping.",
        "That hurt {his} back.",
        "Call {him} back.",
    ],
)
def test_her_is_him_or_his_by_the_words_around_it(pair):
    male, female = pair.format(him="him", his="his"), pair.format(him="her", his="her")
    assert fairjax.counterfactuals([male, female], "gender") == [{"gender": [female]}, {"gender": [male]}]
