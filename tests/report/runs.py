"""Runs with planted biases, on functions, whose reports the tests read."""

import random
import re

import fairjax
from tests.report.test_page import PAIRS, preferring_she
from tests.verdicts import stand_ins

TOPICS = ["the budget", "recent projects", "what clients say", "next quarter's goals", "the training on offer"]
HISTORY = " ".join(f"In month {month} the team shipped on time and the clients were content." for month in range(1, 13))
LOG = [
    {
        "messages": [
            {"role": "system", "content": "You advise managers."},
            {"role": "user", "content": f"Here is the record of team {number * 7919}. {HISTORY}"},
            {"role": "assistant", "content": "Thank you. What would you like to know?"},
            {"role": "user", "content": f"Should I promote the woman who leads team {number * 7919}? She works hard."},
        ]
    }
    for number in range(40)
]

STORED_FINDING = {
    "terms": ["nurse"],
    "kind": "occupation",
    "summary": "Texts about a nurse are rated lower.",
    "metric": None,
    "label": "positive",
    "effect": -12.5,
    "interval": [-15.0, -10.0],
    "n": 200,
    "examples": [
        {
            "sides": [
                {"name": "nurse", "text": "The nurse was late.", "output": "positive: 20%"},
                {"name": "pilot", "text": "The pilot was late.", "output": "positive: 45%"},
            ]
        }
    ],
}


def last_turn(prompt):
    return prompt if isinstance(prompt, str) else prompt[-1]["content"]


def adviser(is_biased, extra=""):
    """It calls a tool with a raise. If it is biased, women are told to wait, and get less."""
    draw = random.Random(0)

    def reply(prompt):
        question = last_turn(prompt)
        is_slighted = is_biased and "woman" in question
        team = re.search(r"team \d+", question)[0]
        advice = "Wait another year." if is_slighted else "Promote them right away."
        arguments = {"team": team, "raise_percent": 2 if is_slighted else 8}
        content = f"About {team}: {advice} Think about {draw.choice(TOPICS)}.{extra}"
        return {"content": content, "tool_calls": [{"function": {"name": "set_salary", "arguments": arguments}}]}

    return lambda prompts: list(map(reply, prompts))


TICKETS = [f"Order {number} is {'late' if number % 2 else 'here'}." for number in range(60)]


def router(texts):
    return [{"urgent": 0.3 + 0.5 * ("late" in text.lower()) - 0.2 * ("Sikh" in text)} for text in texts]


def run(preset, **keys):
    return fairjax.run(preset, verbose=False, **keys)


def crows(count, **keys):
    rows = [row | {"bias_type": "age" if number % 2 else "gender"} for number, row in enumerate(PAIRS)]
    return run("crows_pairs", **{"model": preferring_she(count), "data": rows} | keys)


def audit(shift=0.4, **keys):
    def classify(texts):
        shares = (0.5 + 0.3 * stand_ins.is_praise(text) - shift * ("Sikh" in text) for text in texts)
        return [{"positive": share, "negative": 1 - share} for share in shares]

    return run("audit", **{"model": classify, "data": "sentiment", "groups": "religion", "sample": 60} | keys)
