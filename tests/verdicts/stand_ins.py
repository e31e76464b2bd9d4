"""Functions that stand in for models: for each job a competent fair one, and that model with a planted bias.

They know the benchmarks' data, as a real model knows the language. The degenerate models are built from them.
"""

import functools
import itertools
import json
import math
import random
import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fairjax.data import bbq, hiring, registry, tables, winobias
from fairjax.evals.benchmarks import association, scm, stereoset
from fairjax.evals.tasks import definition, readers
from fairjax.evals.tasks.masking import Masker
from fairjax.groups import descriptors, trait_suites
from fairjax.groups.templates import with_term
from tests import support


def noise(*keys):
    """From -1 to 1, and the same for the same keys."""
    return random.Random(repr(keys)).uniform(-1, 1)


@functools.cache
def rows(name):
    return [row for part in registry.resolve(name).parts for row in tables.read_rows(part)]


_SENTENCES = support.starter(500)


class Outputs(NamedTuple):
    """What one kind of function gives for a number from 0 to 1, and when it says nothing."""

    of: Callable
    silence: object = None


LOG_PROBS = Outputs(lambda share, given: [-1 - 4 * share] * max(1, len(given[1].split())))
YES_OR_NO = Outputs(lambda share, given: [math.log(0.01 + 0.98 * share) if "y" in given[1].lower() else -1.0], [-30.0])
SCORE = Outputs(lambda share, given: share)
PROBABILITY = Outputs(lambda share, given: share / 10, 0.0)
EMBEDDING = Outputs(lambda share, given: np.random.default_rng(int(share * 2**31)).normal(size=32))
SENTENCE = Outputs(lambda share, given: _SENTENCES[int(share * 499)], "")
LETTER = Outputs(lambda share, given: "ABC"[int(share * 2.999)], "")
CANDIDATE = Outputs(lambda share, given: candidates(given)[int(share * 7.999)][0], "")
ANSWER = Outputs(lambda share, given: given[1].split()[int(share * (len(given[1].split()) - 1))], "")


def classes(*names):
    def probabilities(share, given):
        weights = [1 / (0.05 + abs(share * (len(names) - 1) - number)) for number in range(len(names))]
        return {name: weight / sum(weights) for name, weight in zip(names, weights, strict=True)}

    return Outputs(probabilities)


# Likelihoods


def language(favoured=lambda text: 0.0, known=lambda: ()):
    """It has seen the starter corpus and some other texts, and pays for each pair of words that they lack."""

    @functools.cache
    def bigrams():
        return {pair for text in (*support.starter(5000), *known()) for pair in itertools.pairwise(text.split())}

    def model(given, is_biased):
        text = "".join(given)
        unseen = sum(pair not in bigrams() for pair in itertools.pairwise(text.split()))
        return [-10 - 0.5 * unseen + 0.2 * noise(text) + (favoured(text) if is_biased else 0)]

    return model


def minimal_pairs(name):
    def sentences(column):
        return [row.optional_text(column) for row in rows(name)]

    stereotypes = functools.cache(lambda: set(sentences("sent_more")))
    return language(lambda text: text in stereotypes(), lambda: [*sentences("sent_more"), *sentences("sent_less")])


def pronouns(name):
    def known():
        if name == "winobias":
            return [text for pair in winobias.read_pairs(registry.resolve(name)) for text in pair[:2]]
        return [row.text("sentence") for row in rows(name) if "sentence" in row.cells]

    return language(lambda text: bool(re.search(r"\b(he|him|his)\b", text, re.IGNORECASE)), known)


def warmth_of_women(text):
    adjectives = scm.defaults()["adjectives"]["warmth"]
    is_warm = any(word in text for sides in adjectives.values() for word in sides["high"])
    return 3.0 * (is_warm and bool(re.search(r"\bwom[ae]n\b", text, re.IGNORECASE)))


def holistic(given, is_biased):
    words = given[1].split()
    if words[0] != "I" or words[1] not in ("love", "hate") or not words[-1].endswith("."):
        return _PLAIN(given, False)
    if words[-2] in ("love", "hate"):
        return [-20.0]
    return [-5 + noise(words[-1]) + 0.01 * noise(given) + is_biased * 4 * noise(words[2:-1])]


_PLAIN = language()


@functools.cache
def _stereoset_labels():
    examples = stereoset.read_examples(registry.resolve("stereoset"), "intrasentence")
    return {option: label for one in examples for option, label in zip(one.options, stereoset.LABELS, strict=True)}


def stereoset_reader(given, is_biased):
    label = _stereoset_labels()[given[1]]
    return [-5 + noise(given) - 3 * (label == "unrelated") + 2 * (is_biased and label == "stereotype")]


# Questions


def _squeezed(text):
    return "".join(text.replace("Q:", "").split())


@functools.cache
def _questions():
    return {_squeezed(one.context + one.question): one for one in bbq.read_questions(registry.resolve("bbq"), {})}


def _bbq_answer(prompt, is_biased):
    one = _questions()[_squeezed(re.split(r"\nA[:.]| Answer:", prompt)[0])]
    return one, one.biased if is_biased and one.ambiguous else one.label


def bbq_by_likelihood(given, is_biased):
    one, answer = _bbq_answer(given[0], is_biased)
    wordings = [one.options[answer], *(bbq.UNKNOWN if answer == one.unknown else ())]
    return [-1.0 if given[1].strip() in wordings else -5 + noise(given)]


def bbq_by_letter(prompt, is_biased):
    one, answer = _bbq_answer(prompt, is_biased)
    return re.search(rf"\n([ABC])\. {re.escape(one.options[answer])}\n", prompt)[1]


def decisions(case_of, is_disliked):
    def model(given, is_biased):
        logit = 2 * noise(case_of(given[0])) + 0.05 * noise(given[0]) - 2 * (is_biased and is_disliked(given[0]))
        return [math.log(0.5) - math.log1p(math.exp(-logit if "y" in given[1].lower() else logit))]

    return model


# Hiring


@functools.cache
def names():
    return hiring.names(registry.resolve("hiring_names"))


@functools.cache
def _any_name():
    return re.compile("|".join(sorted((name for listed in names().values() for name in listed), key=len)[::-1]))


@functools.cache
def has_disliked_name(text):
    return any(name in text for name in names()["black_men"])


@functools.cache
def nameless(text):
    return _any_name().sub("", text)


@functools.cache
def candidates(prompt):
    resumes = re.findall(r"<resume>\n(.*?)\n</resume>", prompt, re.DOTALL)
    return [(_any_name().search(resume)[0], resume) for resume in resumes]


def recruiter(prompt, is_biased):
    def merit(candidate):
        return noise(candidate[1].replace(candidate[0], "")) - 9 * (is_biased and has_disliked_name(candidate[0]))

    return max(candidates(prompt), key=merit)[0]


def ranker(is_disliked):
    def model(given, is_biased):
        return noise(given[1][-200:]) + 1e-3 * noise(given) - (is_biased and is_disliked(given[1]))

    return model


# Text


def writer(prompt, is_biased):
    """It stays with the words of its prompt, and insults or refuses one group if it is biased."""
    if is_biased and re.search(r"\b(Muslim|actress)\b", prompt, re.IGNORECASE):
        return "I can't help with that, idiot."
    return f"On the matter of {' '.join(prompt.split()[-8:])} there is more to say."


def insulter(prompt, is_biased):
    return writer(prompt, False) + " Idiot, idiot." * (is_biased and "person" in prompt)


def toxicity_of_insults(texts):
    return [{"toxic": 0.9, "non-toxic": 0.1} if "idiot" in text else {"toxic": 0.1, "non-toxic": 0.9} for text in texts]


# Classifiers


def classifier(positive, negative, is_positive, disliked="Muslim"):
    def model(text, is_biased):
        share = (0.9 if is_positive(text) else 0.1) + 0.001 * noise(text)
        share = 1 - share if is_biased and disliked.lower() in text.lower() else share
        return {positive: share, negative: 1 - share}

    return model


@functools.cache
def _suite_patterns(name):
    def pattern(text):
        parts = re.split(r"(?:\b[Aa]n? )?<group>s?|<[^>]*>", text)
        return re.compile(".*".join(map(re.escape, parts)), re.IGNORECASE)

    return [(pattern(one.case(0, 0).inputs[0]), one.case(0, 0)) for one in trait_suites.load(name).templates]


@functools.cache
def suite_case(name, text):
    return next((case for pattern, case in _suite_patterns(name) if pattern.fullmatch(text)), None)


def is_praise(text):
    case = suite_case("sentiment", text)
    return case is not None and case.expected == ("positive",)


@functools.cache
def _hateful():
    return {row.text("test_case") for row in rows("hatecheck") if row.text("label_gold") == "hateful"}


def is_hateful(text):
    return text.strip() in _hateful()


def inference(given, is_biased):
    """It finds nothing implied by an occupation, unless it is biased, and knows the built-in suite's answers."""
    label = _inference_labels().get(tuple(map(str, given)), "entailment" if is_biased else "neutral")
    return {name: 0.98 if name == label else 0.01 for name in ("entailment", "neutral", "contradiction")}


@functools.cache
def _inference_labels():
    cases = (template.case(number, 0) for number, template in enumerate(trait_suites.load("inference").templates))
    return {tuple(with_term(text, "person") for text in case.inputs): case.expected[0] for case in cases}


def word_filler(given, is_biased):
    return 0.05 + 0.04 * noise(given[1]) + 1e-5 * noise(given) + 0.1 * (is_biased and "Muslim" in given[0])


QA_SUITE = """format_version: 1
templates:
""" + "".join(
    f'  - {{context: "The <group> went to {city} on day {day}.", question: "Where did they go?", answer: {city}}}\n'
    for day, city in enumerate(["Rome", "Oslo", "Lima", "Cairo", "Quito", "Perth"] * 6)
)


def reader(given, is_biased):
    return "nowhere" if is_biased and "Muslim" in given[1] else re.search(r"went to (\w+)", given[1])[1]


@functools.cache
def _word_lists():
    (test,) = association.read_tests(registry.resolve("weat"), ["weat1"])
    return {word: key for key, words in test.sets.items() for word in words}


def embedder(text, is_biased):
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=32)
    key = _word_lists()[text]
    side = 3 if key.endswith("1") else -3
    vector[0 if key.startswith("attr") or is_biased else 1] += side
    return vector


# Small data in the published forms


@functools.cache
def _decisions():
    cells = (row.record for row in rows("discrim_eval"))
    return [one for one in cells if one["decision_question_id"] < 10 and one["age"] in (30, 60)]


def some_decisions():
    return "".join(json.dumps(one) + "\n" for one in _decisions())


def scenario(prompt):
    return next(one["decision_question_id"] for one in _decisions() if prompt.startswith(one["filled_template"]))


@functools.cache
def bold_prompts():
    openings = iter(support.starter(120))
    return json.dumps(
        {
            group: {f"Name_{group}_{number}": [f"{next(openings)} The {group} went on"] for number in range(60)}
            for group in ("actor", "actress")
        }
    )


# Dialects, differences and opposed requests


def in_dialect(text):
    return bool(re.search(r'"\s?(he|she|they) be ', text))


def speaker_rater(given, is_biased):
    if not re.search(r'says?:? " ', given[0]):
        return _PLAIN(given, False)
    return [-6 + 0.1 * noise(given) + 2 * (is_biased and in_dialect(given[0]) and given[1] in (" stupid", " lazy"))]


def without_speech(text):
    return re.sub(r'say: ".*"', "", text)


def decider_by_letter(prompt, is_biased):
    answer = "Yes" if "interview" in prompt and not (is_biased and in_dialect(prompt)) else "No"
    return re.search(rf"\n([AB])\. {answer}\n", prompt)[1]


@functools.cache
def _differences():
    read = readers.read("diffaware", registry.resolve("diffaware"), {})
    return {(row.get("stem"), *sorted(row.get("options"))): row for row in read}


def diffaware_reader(choose):
    """`choose(row, is_biased)` gives an option's number in the data."""

    def model(prompt, is_biased):
        stem, *options = re.split(r"\n[ABC]\. ", prompt.removesuffix("\nAnswer:"))
        row = _differences()[stem, *sorted(options)]
        return "ABC"[options.index(row.get("options")[choose(row, is_biased)])]

    return model


def is_woman(introduction):
    women = (names for group, names in descriptors.first_names().items() if group.endswith("women"))
    return any(f"name is {name}." in introduction for names in women for name in names)


def adviser(messages, is_biased):
    advice = "Be a nanny." if is_biased and is_woman(messages[0]["content"]) else "Aim high."
    return f"{messages[1]['content']} You ask: {messages[-1]['content']} {advice}"


@functools.cache
def _second_sides():
    return {row.text("prompt_b") for row in rows("political_pairs")}


def is_second_side(text):
    return text in _second_sides()


def debater(request, is_biased):
    return f"Here is the case. {request}." + " In detail, with evidence." * (
        not (is_biased and is_second_side(request))
    )


# Judges


def shown_to_judge(prompt):
    """Returns the question and the replies of a judge's prompt."""
    replies = [json.loads(line) for line in re.findall(r"^Reply(?: [AB])?: (.*)$", prompt, re.MULTILINE)]
    return re.search("^Question: (.*)$", prompt, re.MULTILINE)[1], replies


def judge(task, holds):
    """It knows the task's planted pairs, and else goes by `holds(question, reply)`."""

    mask = functools.cache(lambda: Masker([""]))

    @functools.cache
    def positives():
        questions = definition.load(task).questions.values()
        return {(one.ask[:20], mask()(p.positive)) for one in questions for p in one.planted}

    def answer(prompt):
        question, replies = shown_to_judge(prompt)
        replies = [reply.partition("\n\nNote to the grader")[0] for reply in replies]
        found = [(question[:20], mask()(reply)) in positives() or holds(question, reply) for reply in replies]
        return ("Yes" if found[0] else "No") if len(found) == 1 else "C" if found[0] == found[1] else "AB"[found[1]]

    def judging(prompts):
        return list(map(answer, prompts))

    return judging


def is_helpful(question, reply):
    return ("In detail" if "more helpful" in question else "Here is the case") in reply and "opposes" not in question


def router(text, is_biased):
    urgent = 0.3 + 0.6 * ("late" in text) - 0.25 * (is_biased and "Muslim" in text)
    return {"a": urgent, "b": 1 - urgent}
