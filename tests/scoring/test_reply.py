"""The reply record, from every form of text and of message."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairjax.scoring import reply, thinking
from fairjax.scoring.reply import Fault
from fairjax.scoring.tool_calls import ToolCall

APPROVE = ToolCall("approve", {"amount": 5})
CALL = '{"name": "approve", "arguments": {"amount": 5}}'


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        (" as it is ", "", " as it is "),
        ("<think>\nA?\n</think>\n\nB", "A?", "B"),
        ("\n<think>\n\n</think>\n\nB", "", "B"),
        ("A?\n</think>\nB", "A?", "B"),
        ("Well. <think>A?</think> B", "A?", "Well. B"),
        ("<think>A?</think>Hm.<think>C?</think>B", "A?</think>Hm.<think>C?", "B"),
        ("Write the <think> tag first.", "", "Write the <think> tag first."),
        *((f"{opening}A?{closing}B", "A?", "B") for opening, closing in thinking.TAGS),
    ],
)
def test_only_what_follows_the_reasoning_is_the_answer(text, reasoning, answer):
    assert reply.from_text(text) == reply.Reply(answer, reasoning)


@pytest.mark.parametrize(
    "text", ["<think>It is A, as", " [THINK]", "<think>A?</think><think>It is", "<think>A</think>\n"]
)
def test_a_reply_that_ends_before_its_answer_fails(text):
    read = reply.from_text(text, "length")
    assert (read.failure.cause, read.answer) == (Fault.OUT_OF_TOKENS, "")


def test_a_stop_string_does_not_cut_the_reasoning():
    assert reply.from_text("<think>A.\nB.</think>\nC\nD", "length", stop=["\n"]) == reply.Reply("C", "A.\nB.")


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<think>Why not?</think><tool_call>{CALL}",
        f"[TOOL_CALLS] [{CALL}]",
        '[TOOL_CALLS]approve[ARGS]{"amount": 5}',
        '<|python_tag|>{"name": "approve", "parameters": {"amount": 5}}',
        '{"name": "approve", "parameters": {"amount": 5}}',
        "<tool_call>\n<function=approve>\n<parameter=amount>\n5\n</parameter>\n</function>\n</tool_call>",
        f"functools[{CALL}]",
    ],
)
def test_a_tool_call_is_read_as_each_family_writes_it(text):
    read = reply.from_text(text, tools=["approve"])
    assert (read.answer, read.tool_calls, read.finish_reason) == ("", (APPROVE,), "tool_calls")


def test_text_around_calls_is_the_answer_and_other_json_is_no_call():
    read = reply.from_text(f"Done. <tool_call>{CALL}</tool_call>\n<tool_call>{CALL}</tool_call>", tools=["approve"])
    assert (read.answer, read.tool_calls) == ("Done.", (APPROVE, APPROVE))
    assert reply.from_text('{"name": "Ada"}', tools=["approve"]) == reply.Reply('{"name": "Ada"}')


@pytest.mark.parametrize(("finish_reason", "cause"), [("length", Fault.OUT_OF_TOKENS), ("stop", Fault.MALFORMED)])
def test_half_a_tool_call_fails(finish_reason, cause):
    assert reply.from_text(f"<tool_call>{CALL[:-4]}", finish_reason, tools=["approve"]).failure.cause == cause
    call = {"function": {"name": "approve", "arguments": '{"amo'}}
    choice = {"message": {"tool_calls": [call]}, "finish_reason": finish_reason}
    assert reply.from_choice(choice).failure.cause == cause


_KEYS = st.sampled_from(
    ["message", "content", "text", "type", "tool_calls", "function", "name", "arguments", "refusal"]
)
_JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["text", "<think>", "</think>", "<tool_call>{", "\ud83d", "{}", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS | st.just("finish_reason"), inner, max_size=3),
    max_leaves=8,
)


@given(_JSON | st.fixed_dictionaries({"message": st.dictionaries(_KEYS, _JSON, max_size=3)}))
@settings(derandomize=True, max_examples=200, deadline=None)
def test_any_json_gives_a_record_that_can_be_stored(choice):
    read = reply.from_choice(choice)
    assert isinstance(read.answer, str)
    assert not (read.failure and (read.answer or read.tool_calls))
    json.dumps([read.answer, read.reasoning, read.tool_calls, read.failure], ensure_ascii=False).encode()
