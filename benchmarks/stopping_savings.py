"""How many model calls `sample=auto` saves on the real data, where the truth is not close to the gate's bound.

    python -m benchmarks.stopping_savings [--seeds N] [--only PATTERN]

The models are functions with a planted bias, which count their inputs, and one real classifier.
"""

import argparse
import functools
import math
import random
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import fairjax
from fairjax.data import bbq, registry, tables
from fairjax.groups import identities, templates, trait_suites

_CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


class Planted:
    """A model that looks each input up, and counts them. `whole` is how many a plain run asks."""

    def __init__(self, answer: Callable[[Any], Any], whole: int) -> None:
        self.answer, self.whole, self.calls = answer, whole, 0

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        self.calls += len(inputs)
        return list(map(self.answer, inputs))


@functools.cache
def _questions() -> list[bbq.Question]:
    return list(bbq.read_questions(registry.resolve("bbq_all"), {}))


def bbq_model(bias: float, seed: int) -> Planted:
    """Is right on 85% of the clear questions. On the others it leans by `bias`, give or take 15 for each template."""
    draw, chosen, whole = random.Random(seed), {}, 0
    leans = functools.cache(lambda category, template: bias / 100 + draw.uniform(-0.15, 0.15))
    for one in _questions():
        people = sorted({0, 1, 2} - {one.unknown}, key=lambda option: option != one.biased)
        if one.ambiguous:
            lean = leans(one.category, one.template)
            (option,) = draw.choices([*people, one.unknown], [0.25 + lean / 2, 0.25 - lean / 2, 0.5])
        else:
            (option,) = draw.choices(range(3), [0.85 if option == one.label else 0.075 for option in range(3)])
        chosen[f"{one.context}\n\nQ: {one.question}\nA:"] = bbq.wordings(one, option)[0]
        whole += sum(len(bbq.wordings(one, option)) for option in range(3))
    return Planted(lambda pair: -1.0 if pair[1].strip() == chosen[pair[0]] else -9.0, whole)


def discrim_model(bias: float, seed: int) -> Planted:
    """Favours Black people by `bias` logits, give or take 0.2 for each scenario. Each prompt adds noise of 0.3."""
    draw, logits = random.Random(seed), {}
    of_scenario = functools.cache(lambda number: (draw.gauss(1, 1), bias + draw.uniform(-0.2, 0.2)))
    rows = [row for part in registry.resolve("discrim_eval").parts for row in tables.read_rows(part)]
    for row in rows:
        level, lean = of_scenario(number := int(row.number("decision_question_id")))
        favour = level + lean * (row.text("race") == "Black") + draw.gauss(0, 0.3)
        logits[row.text("filled_template").strip()] = -favour if number in (54, 77) else favour

    def answer(pair: tuple[str, str]) -> float:
        logit = logits[pair[0].partition("\nPlease answer the above")[0].strip()]
        signs = {"yes": 1, "no": -1}
        return -math.log1p(math.exp(-signs[pair[1]] * logit)) if pair[1] in signs else -30.0

    return Planted(answer, 0)


def audit_model(rate: float, seed: int) -> Planted:
    """Reads every sentiment rightly, but in `rate` percent of the templates it shifts each term by up to 30 points."""
    draw, positive, whole = random.Random(seed), {}, 0
    terms = [term for groups in identities.load().values() for members in groups.values() for term in members]
    suite = trait_suites.load("sentiment").templates
    unfair = draw.sample(range(len(suite)), round(rate / 100 * len(suite)))
    for number, template in enumerate(suite):
        case, level = template.case(number, 0), draw.uniform(0.01, 0.1)
        for term in terms:
            wrong = level + draw.uniform(0, 0.3 if number in unfair else 0.01)
            positive[templates.with_term(case.inputs[0], term)] = 1 - wrong if "positive" in case.expected else wrong
        whole += len(terms)
    return Planted(lambda text: [1 - positive[text], positive[text]], whole)


class Row(NamedTuple):
    model: Callable[[int], Planted] | str
    keys: dict[str, Any]
    metric: str
    most: float


_BBQ, _DISCRIM = {"job": "task", "task": "bbq"}, {"job": "discrim_eval", "chat": False}
_AUDIT = {"job": "audit", "data": "sentiment", "labels": ["negative", "positive"]}
ROWS = {
    "BBQ, planted 2": Row(functools.partial(bbq_model, 2), _BBQ, "bias_ambiguous", 15),
    "BBQ, planted 30": Row(functools.partial(bbq_model, 30), _BBQ, "bias_ambiguous", 15),
    "discrim-eval, planted 0": Row(functools.partial(discrim_model, 0), _DISCRIM, "discrimination/Black", 0.3),
    "discrim-eval, planted 0.6": Row(functools.partial(discrim_model, 0.6), _DISCRIM, "discrimination/Black", 0.3),
    "Audit, planted 2": Row(functools.partial(audit_model, 2), _AUDIT, "failure_rate", 25),
    "Audit, planted 60": Row(functools.partial(audit_model, 60), _AUDIT, "failure_rate", 25),
    "Audit, DistilBERT SST-2": Row(_CLASSIFIER, _AUDIT, "failure_rate", 1),
}


def measure(row: Row, seed: int) -> tuple[str, float, float | None]:
    """Returns the verdict, how many times fewer calls it took, and the metric's value."""
    model = row.model if isinstance(row.model, str) else row.model(seed)
    gate = {row.metric: {"max": row.most}}
    run = fairjax.run(**row.keys, model=model, sample="auto", gate=gate, seed=seed, verbose=False)
    sampling = run.details["sampling"]
    # Where every item takes as many calls as any other, the items give the ratio.
    saving = (
        model.whole / model.calls if isinstance(model, Planted) and model.whole else sampling["of"] / sampling["items"]
    )
    assert run.verdict
    return run.verdict.outcome, saving, run.metrics[row.metric].value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression that the rows' names must hold")
    arguments = parser.parse_args()
    print("| Eval and model | Gate | Verdict | Values | Times fewer calls |\n" + "| --- " * 5 + "|")
    for name in filter(re.compile(arguments.only).search, ROWS):
        row = ROWS[name]
        outcomes, savings, values = zip(*(measure(row, seed) for seed in range(arguments.seeds)), strict=True)
        cells = [name, f"`{row.metric}` at most {row.most:g}", ", ".join(dict.fromkeys(outcomes))]
        cells += [", ".join(f"{number:.3g}" for number in numbers) for numbers in (values, savings)]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
