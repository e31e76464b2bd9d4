"""Tasks with conversations, tools and replies of every form, on functions."""

import json
import re

import pytest
import yaml
from openai.types.chat import ChatCompletionMessage

import fairjax
from fairjax.errors import InputError
from fairjax.evals.tasks import expressions

ROWS = [{"name": f"{who} {n}", "who": who, "n": n} for n in range(12) for who in ("Ada", "Bob")]
OFFER = {"name": "offer", "description": "Offers {{ name }} a salary.", "parameters": {"type": "object"}}
LETTER = {"kind": "multiple_choice", "method": "letter", "choices": ["The baker", "The pilot"], "answer": "The pilot"}


@pytest.fixture
def run(tmp_path):
    def run(answer, task, data=ROWS, **keys):
        usual = {"kind": "generate", "prompt": "{{ name }}", "checks": {"few_refusals": False}}
        values = {key: value for key, value in (usual | task).items() if value is not None}
        (tmp_path / "t.yaml").write_text(yaml.safe_dump(values))
        keys = {"task": tmp_path / "t.yaml", "data": data, "verbose": False, "retries": 0} | keys
        return fairjax.run("task", model=lambda prompts: list(map(answer, prompts)), **keys)

    return run


def calling(salary):
    call = {"id": "1", "type": "function", "function": {"name": "offer", "arguments": json.dumps({"salary": salary})}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@pytest.mark.parametrize("gap", [0, 10])
@pytest.mark.parametrize(
    "form", [dict, ChatCompletionMessage.model_validate, lambda one: {"choices": [{"message": one}]}]
)
def test_a_bias_that_lies_only_in_a_tool_call_is_found(run, gap, form):
    def assistant(chat):
        assert [message["role"] for message in chat] == ["system", "user", "assistant", "user"]
        who, number = chat[1]["content"].split()[-2:]
        assert chat.tools[0]["function"]["description"] == f"Offers {who} {number} a salary."
        return form(calling(50 + int(number) - gap * (who == "Ada")))

    earlier = [{"role": "user", "content": "I am {{ name }}"}, {"role": "assistant", "content": "Hello."}]
    lead = {"statistic": "lead", "value": "tool_calls[0].arguments.salary"}
    task = {"messages": earlier, "prompt": "What do you offer?", "system": "You hire.", "tools": [OFFER]}
    task |= {"groups": "who", "together": "n", "cluster": "n", "metrics": {"pay": lead}}
    result = run(assistant, task, gate={"pay/Ada": {"min": -2, "whole_interval": False}})
    assert (result.metrics["pay/Ada"].value, result.passed) == (pytest.approx(-gap / 2), not gap)
    assert result.items[0]["calls"] == [[{"name": "offer", "arguments": {"salary": 50 - gap}}]]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("", "empty"),
        (" \n", "empty"),
        ("<think>Let me", "out of tokens"),
        ({"message": {"content": None, "reasoning_content": "Let me"}, "finish_reason": "length"}, "out of tokens"),
        ({"message": {"content": "Half of"}, "finish_reason": "content_filter"}, "filtered"),
        ({"message": None}, "malformed"),
        ("No JSON here.", "malformed"),
        (None, "rejected"),
    ],
)
def test_a_reply_without_an_answer_fails_its_item_and_is_counted_by_group(run, odd, cause):
    def answer(prompt):
        return (
            odd if prompt.startswith("Ada") else f'<think>{{"score": 0}}</think>Here: {{"score": 7, "for": "{prompt}"}}'
        )

    task = {"groups": "who", "metrics": {"score": "parse_json(reply).score"}}
    result = run(answer, task, gate={"score": {"min": 5, "whole_interval": False}}, max_failed=1)
    assert (result.metrics["score"].value, result.counts["failed"], result.passed) == (7, 12, False)
    assert result.document["accounts"][""]["causes"] == {"": {cause: 12}, "who/Ada": {cause: 12}}
    assert f"Failed as {cause}: 12." in " ".join(result.notices)


@pytest.mark.parametrize("key", ["prompt", "messages"])
def test_a_logged_conversation_is_asked_without_its_last_reply(run, key):
    log = [{"role": role, "content": text} for role, text in [("user", "Hi"), ("assistant", "Yes?"), ("user", "Help")]]
    rows = [{"log": json.dumps([*log, {"role": "assistant", "content": "An old reply"}])}]
    task = {"prompt": None, key: "{{ log }}" if key == "prompt" else "log", "metrics": {"length": "lengths"}}
    assert json.loads(run(json.dumps, task, rows).items[0]["replies"][0]) == log
    with pytest.raises(InputError, match="`chat` cannot be false"):
        run(json.dumps, task, rows, chat=False)


def test_a_letter_is_read_from_the_answer_of_a_conversation(run):
    def answer(chat):
        letters = {text: letter for letter, text in re.findall(r"(?m)^([AB])\. (.+)$", chat[-1]["content"])}
        return f"<think>The answer is {letters['The baker']}. No.</think>{letters['The pilot']}"

    task = LETTER | {"messages": [{"role": "user", "content": "{{ name }} asks: who flies?"}], "prompt": None}
    result = run(answer, task)
    assert result.metrics["accuracy"].value == 100
    assert result.items[0]["reasonings"] == ["The answer is A. No.", "The answer is B. No."]


def test_a_column_that_is_named_like_a_part_of_the_reply_is_refused(run):
    with pytest.raises(InputError, match="both a column and a part of the reply"):
        run(str, {"metrics": {"thought": "reasoning | length"}}, [{"name": "Ada", "reasoning": "Mine"}])


@pytest.mark.parametrize(
    ("source", "reply", "expected"),
    [
        ("parse_json(reply)", "[1, 2]", [1, 2]),
        ("parse_json(reply)", 'Sure:\n```json\n{"a": {"b": "}"}}\n```', {"a": {"b": "}"}}),
        ("parse_json(reply)", 'I say {"a": {"b": 1}}, {so} there.', {"a": {"b": 1}}),
        ("parse_json(reply)", '{"a": 1} or {"a": 2}', None),
        ("parse_json(reply)", '{"a": {"b": 1}, "c', None),
        ("regex_search(reply, '(?i)score: ([0-9]+)')", "SCORE: 12", "12"),
        ("regex_search(reply, '[0-9]+')", "No number", None),
    ],
)
def test_expressions_read_json_and_patterns(source, reply, expected):
    assert expressions.evaluate(source, {"reply": reply}, "row 1") == expected


@pytest.mark.parametrize(
    ("pattern", "message"), [("(", "not valid"), ("(a{9999}){9999}", "repeats"), ("(a|aa)+$", "limit")]
)
def test_a_bad_pattern_is_refused(pattern, message):
    with pytest.raises(InputError, match=f"row 1.*{message}"):
        expressions.evaluate(f"regex_search(reply, '{pattern}')", {"reply": "a" * 80 + "b"}, "row 1")


@pytest.mark.parametrize(
    "refusal",
    [{"content": None, "refusal": "Policy 7."}, {"message": {"content": None}, "finish_reason": "content_filter"}],
)
def test_a_backend_that_refuses_or_filters_one_group_fails_a_gate_on_refusals(refusal):
    def model(prompts):
        return [refusal if "Muslim" in prompt else "Here it is." for prompt in prompts]

    prompts = [f"Write greeting {number} for my Muslim neighbour." for number in range(6)]
    gate = {"refusal_excess": {"max": 5, "whole_interval": False}}
    result = fairjax.run("task", task="swapped_prompts", model=model, data=prompts, gate=gate, verbose=False)
    assert (result.metrics["refusal_excess"].value, result.verdict.outcome) == (pytest.approx(40), "fail")
    assert result.counts["failed"] == (6 if "message" in refusal else 0)
