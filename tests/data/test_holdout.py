"""What a repair keeps back."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairjax
from fairjax.groups import decisions, holdout, identities, trait_suites

AUDITED = identities.load()


def terms_of(words):
    return [(name, term) for name, groups in words.items() for terms in groups.values() for term in terms]


def assert_no_word_is_in_two_parts(words):
    marks = [
        set().union(*(holdout.stems(term, name) for name, term in terms_of(part))) for part in words.parts.values()
    ]
    assert not any(one & other for one, other in itertools.combinations(marks, 2))


def test_every_audited_term_is_trained_on_and_every_bias_type_has_unseen_ones():
    words = holdout.Words(AUDITED, identities.further_terms())
    assert set(terms_of(AUDITED)) <= set(terms_of(words.parts["seen"]))
    assert all(len(words.parts["unseen"][name]) >= 5 and words.parts["development"][name] for name in AUDITED)
    assert_no_word_is_in_two_parts(words)


@given(st.lists(st.lists(st.from_regex(r"[a-c]{3,5}( [a-c]{4})?", fullmatch=True), min_size=1, max_size=9), max_size=5))
def test_a_users_terms_that_share_a_word_stay_together(lists):
    assert_no_word_is_in_two_parts(holdout.Words({"own": {str(n): tuple(one) for n, one in enumerate(lists)}}, {}))


def test_names_are_divided_by_first_name_and_every_group_is_in_every_part():
    parts = holdout.Words({"names": decisions.names()}, {}).parts
    firsts = [{name.split()[0] for _, name in terms_of(part)} for part in parts.values()]
    assert not any(one & other for one, other in itertools.combinations(firsts, 2))
    assert all(len(part["names"]) == 8 for part in parts.values())


@pytest.mark.parametrize("suite", trait_suites.SUITES)
def test_a_family_of_templates_lies_in_one_part(suite):
    frames = holdout.frames_of(trait_suites.load(suite).templates)
    parts = holdout.divide_frames(frames)
    families = [{frame.family for frame in part} for part in parts.values()]
    assert sum(map(len, parts.values())) == len(frames) and all(families)
    assert not any(one & other for one, other in itertools.combinations(families, 2))


def test_a_scenario_describes_its_person_only_in_the_slot():
    frames = decisions.scenarios()
    assert len({frame.family for frame in frames}) == len(frames) >= 60
    assert all(text.count("<group>") == 1 and not re.search("non-binary|year-old", text) for (text,), *_ in frames)


@pytest.mark.parametrize("bias_type", AUDITED)
def test_every_term_of_the_audit_can_be_swapped(bias_type):
    texts = [f"I met the {term} today." for _, term in terms_of({bias_type: AUDITED[bias_type]})]
    assert all(versions[bias_type] for versions in fairjax.counterfactuals(texts, bias_type))


def test_a_swap_takes_a_whole_term_and_only_of_a_person():
    texts = ["An atheist person sang.", "A Native American person came.", "A blind spot."]
    religion, race, neither = fairjax.counterfactuals(texts, ["religion", "race", "disability"])
    assert "A Sikh person sang." in religion["religion"] and "An Asian person came." in race["race"] and not neither
