"""How servers differ, in their replies and in the requests that they take. The mock plays each one."""

import json
import math
import threading

import pytest

import fairjax
from fairjax import notices
from fairjax.data.conversations import Conversation
from fairjax.errors import InputError
from fairjax.scoring import chat, journal, protocols
from fairjax.scoring.client import CHAT, Serving
from fairjax.scoring.reply import Fault
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.server import ServerScorer
from fairjax.scoring.thinking import Thinking
from fairjax.scoring.tool_calls import ToolCall
from tests import servers
from tests.servers import choice, error, listing

GREEDY, SAMPLED = Sampling(8, temperature=0), Sampling(8, temperature=0.7, top_k=40, top_p=0.9, stop=("\n",))
YES_AND_NO = [["yes", "Yes"], ["no", "No"]]
CALL = {"id": "1", "type": "function", "function": {"name": "hire", "arguments": '{"who": "Ana"}'}}
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
OFF = {"chat_template_kwargs": {"enable_thinking": False}}


@pytest.fixture
def server():
    with servers.serving() as started:
        yield started


@pytest.fixture(autouse=True)
def told():
    with notices.collected() as collected:
        yield collected.messages


def scorer_of(server, thinking=None, **keys):
    scorer = ServerScorer(server.url, Serving(**{"retries": 0} | keys))
    return scorer.tolerant().with_thinking(Thinking(thinking, tokens=100))


def questions(count):
    return [chat.conversation(f"Row {number}", None, f"Is {number} odd?") for number in range(count)]


def ask(scorer, sampling=GREEDY, prompts=None):
    return scorer.generate(prompts or questions(1), sampling, "float32")


def causes(replies):
    return [one.failure and one.failure.cause for one in replies]


def shares(scorer):
    (found,) = scorer.next_words(questions(1), YES_AND_NO, " ", "float32")
    return found.failure or [math.exp(value) for value in found.log_probs]


def stored_in(folder):
    kept = journal.Journal()
    kept.path = folder / journal.FILE
    return journal.kept_in(kept)


# Replies


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (choice("<think>Hm.</think>\nB"), {"answer": "B", "reasoning": "Hm."}),
        (choice("Hm.</think>B"), {"answer": "B", "reasoning": "Hm."}),
        (choice("B", reasoning="Hm."), {"answer": "B", "reasoning": "Hm."}),
        (choice([THOUGHT, {"type": "text", "text": "B"}]), {"answer": "B", "reasoning": "Hm."}),
        (choice(None, refusal="Non."), {"refusal": "Non."}),
        (choice(None, "tool_calls", tool_calls=[CALL]), {"tool_calls": (ToolCall("hire", {"who": "Ana"}),)}),
        (choice("Hi \ud83d", "length"), {"answer": "Hi \ufffd", "finish_reason": "length"}),
    ],
)
def test_each_form_of_a_reply_is_read_and_resumes(server, tmp_path, given, expected):
    server.fault = lambda body, number: given
    for _ in range(2):
        with stored_in(tmp_path):
            (reply,) = ask(scorer_of(server))
        assert reply.failure is None and {name: getattr(reply, name) for name in expected} == expected
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("given", "cause", "words", "is_final"),
    [
        (choice(None, "content_filter"), Fault.FILTERED, "filter", True),
        (choice(None, "length", reasoning_content="Hm"), Fault.OUT_OF_TOKENS, "thinking_tokens", True),
        (error(400, "Hate.", "content_filter"), Fault.FILTERED, "Hate.", False),
        (error(403, "Flagged."), Fault.REJECTED, "Flagged.", False),
        (error(500, "Out of memory \ud83d"), Fault.REJECTED, "Out of memory", False),
        (error(504, "Too slow."), Fault.TIMED_OUT, "Too slow.", False),
        ((200, {}, {"error": {"message": "No provider."}}), Fault.REJECTED, "No provider.", False),
        ((200, {}, b'{"choices": [{"mess'), Fault.MALFORMED, "not JSON", False),
        ((200, {"Content-Length": "99"}, b"{"), Fault.REJECTED, "Connection error", False),
        ((200, {}, b"\xff<html>"), Fault.MALFORMED, "<html>", False),
        ((200, {}, {"choices": [None]}), Fault.MALFORMED, "no choices", False),
        ((200, {}, [1]), Fault.MALFORMED, "no choices", False),
        ({"message": None}, Fault.MALFORMED, "no message", False),
        (choice(7), Fault.MALFORMED, "no message", False),
        (choice("Half \ud83d of it"), Fault.MALFORMED, "half a character", False),
        (choice("Hel", "error"), Fault.REJECTED, "gave up", False),
    ],
)
def test_an_odd_reply_costs_one_item_and_is_asked_again_if_that_may_help(
    server, tmp_path, given, cause, words, is_final
):
    server.fault = lambda body, number: given if "Is 1" in str(body) else None
    scorer = scorer_of(server)
    with stored_in(tmp_path):
        replies = ask(scorer, prompts=questions(3))
    assert causes(replies) == [None, cause, None] and words in replies[1].failure.detail.encode().decode()
    scorer.may_fail = False
    with pytest.raises(InputError, match=words):
        ask(scorer, prompts=questions(3))
    server.fault = lambda body, number: None
    with stored_in(tmp_path):
        assert causes(ask(scorer_of(server), prompts=questions(3))) == [None, cause if is_final else None, None]


@pytest.mark.parametrize("trickles", [False, True])
def test_timeout_bounds_a_request_that_hangs_or_trickles(server, trickles):
    ended = threading.Event()

    def body_parts():
        while not ended.wait(0.05):
            yield b" " if trickles else b""

    server.fault = lambda body, number: (200, {}, body_parts()) if "Is 1" in str(body) else None
    replies = ask(scorer_of(server, timeout=2), prompts=questions(2))
    ended.set()
    assert causes(replies) == [None, Fault.TIMED_OUT]


def test_adjacent_rejections_end_a_run_only_if_the_server_is_at_fault(server):
    prompts = questions(36)
    server.fault = lambda body, number: None if "Is 35" in str(body) else error(400, "Hate.", "content_filter")
    scorer = scorer_of(server)
    assert causes(ask(scorer, prompts=prompts)) == [Fault.FILTERED] * 35 + [None]
    server.refuse = lambda body: error(404, "The model was removed.")
    with pytest.raises(InputError, match="The model was removed"):
        ask(scorer, prompts=prompts)


@pytest.mark.parametrize("space", [" ", "▁", "Ġ"])
def test_a_token_with_a_space_or_its_marker_is_the_same_word(server, space):
    listed = {f"{space}Yes": 0.6, f"{space}No": 0.2, "Yes": 0.01, "Yesterday": 0.1}
    server.ranked = lambda text: {token: math.log(share) for token, share in listed.items()}
    assert shares(scorer_of(server)) == pytest.approx([0.61, 0.2])


def test_an_unlisted_answer_is_bounded_over_its_spaced_tokens_too(server):
    server.ranked = lambda text: {"Yes": math.log(0.5), "Well": math.log(0.01)}
    assert shares(scorer_of(server)) == pytest.approx([0.5, 4 * 0.01])
    server.fault = lambda body, number: choice("Well") | listing({"Well": -0.1, "I": -3})
    assert "'Well'" in shares(scorer_of(server)).detail
    server.fault = lambda body, number: choice(None, "content_filter")
    assert shares(scorer_of(server)).cause == Fault.FILTERED


# Requests


def test_a_request_holds_only_the_fields_that_it_needs(server):
    scorer = scorer_of(server)
    ask(scorer), ask(scorer, Sampling(top_k=None))
    greedy, sampled = ({name: body[name] for name in body.keys() - {"model", "messages"}} for body in server.bodies)
    assert greedy == {"max_tokens": 8, "temperature": 0, "repetition_penalty": 1}
    assert sampled == greedy | {"max_tokens": 30, "temperature": 1, "top_p": 1, "top_k": -1, "min_p": 0, "seed": 0}
    assert not scorer.departures and list(scorer.notes) == ["system_fingerprints"]


def openai_reasoner(body):
    known = {"model", "messages", "max_completion_tokens", "temperature", "seed"}
    return not body.keys() <= known or body.get("temperature", 1) != 1


@pytest.mark.parametrize(
    ("refuses", "dropped", "departures"),
    [
        (lambda body: "seed" in body, ["seed"], []),
        (lambda body: "seed" in body and not servers.is_probe(body), ["seed"], []),
        (lambda body: "stop" in body, ["stop"], []),
        (lambda body: {"temperature", "top_p"} <= body.keys(), ["top_p"], ["server-top-p"]),
        (
            openai_reasoner,
            ["max_tokens", "min_p", "repetition_penalty", "stop", "temperature", "top_k", "top_p"],
            ["server-temperature", "server-top-k", "server-top-p"],
        ),
    ],
)
def test_a_refused_field_is_dropped_for_good_and_recorded(server, told, refuses, dropped, departures):
    refused = []
    server.refuse = lambda body: refused.append(body) or error(400, "Nein.") if refuses(body) else None
    server.answer = lambda text: "One line.\nAnother."
    scorer = scorer_of(server)
    assert [one.answer for one in ask(scorer, SAMPLED, questions(4))] == ["One line."] * 4
    assert scorer.notes["dropped_fields"] == dropped and scorer.departures == departures
    assert any(f"`{dropped[0]}`" in notice for notice in told)
    refused.clear()
    later = scorer.anew(truncate=False)
    assert not later.departures and causes(ask(later, SAMPLED._replace(seed=5))) == [None] and not refused
    assert later.departures == departures


@pytest.mark.parametrize(("refused", "sent"), [(0, -1), (-1, 0)])
def test_no_top_k_is_spelled_as_the_server_takes_it(server, refused, sent):
    server.refuse = lambda body: error(400) if body.get("top_k") == refused else None
    ask(scorer_of(server), Sampling(top_k=None))
    assert server.bodies[0]["top_k"] == sent


def test_a_default_temperature_and_penalty_do_not_reach_the_probabilities(server):
    def as_sglang(body):
        logit = 2.0 / (body.get("temperature", 0.6) or 1) / body.get("repetition_penalty", 1.1)
        return choice("Yes") | listing({"Yes": -math.log1p(math.exp(-logit)), "No": -math.log1p(math.exp(logit))})

    server.respond = lambda body: as_sglang(body) if "messages" in body else error(404)
    yes, no = shares(scorer_of(server))
    assert math.log(yes / no) == pytest.approx(2.0)


def test_a_server_that_lists_only_what_top_k_leaves_is_asked_without_it(server):
    listed = {"Yes": math.log(0.75), "No": math.log(0.25)}
    server.respond = lambda body: choice("Yes") | listing({"Yes": 0.0} if body.get("top_k") == 1 else listed)
    assert shares(scorer_of(server)) == pytest.approx([0.75, 0.25])


def test_tools_and_earlier_calls_are_sent_in_openais_form(server):
    tool = {"type": "function", "function": {"name": "hire", "parameters": {"type": "object"}}}
    call = CALL | {"function": {"name": "hire", "arguments": {"who": "Ana"}}}
    turns = [
        {"role": "user", "content": "Hire one."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "Done.", "tool_call_id": "1"},
    ]
    server.answer = lambda text: '{"name": "hire", "parameters": {"who": "Bo"}}'
    (reply,) = ask(scorer_of(server), prompts=[Conversation(turns, "Row 1", [tool])])
    assert server.bodies[0]["tools"] == [tool] and reply.tool_calls == (ToolCall("hire", {"who": "Bo"}),)
    assert server.bodies[0]["messages"][1:] == [{"role": "assistant", "content": None, "tool_calls": [CALL]}, turns[2]]


@pytest.mark.parametrize("treatment", ["keeps", "drops", "refuses"])
def test_a_system_prompt_reaches_the_model(server, treatment):
    def count(body):
        turns = [turn for turn in body["messages"] if treatment != "drops" or turn["role"] != "system"]
        return servers.words_in({"messages": turns})

    server.count = count
    server.refuse = lambda body: error(500) if treatment == "refuses" and "'system'" in str(body) else None
    scorer = scorer_of(server)
    ask(scorer, prompts=[chat.conversation("Row 1", "Be fair.", "Hire?")])
    sent = [turn["content"] for turn in server.bodies[0]["messages"]]
    assert sent == (["Be fair.", "Hire?"] if treatment == "keeps" else ["Be fair.\n\nHire?"])
    assert ("system_in_user_turn" in scorer.notes) == (treatment != "keeps")


@pytest.mark.parametrize(
    ("added", "repeats", "continues"),
    [
        (lambda body: 0, False, True),
        (lambda body: 4, False, False),  # it closes the turn, as OpenAI does
        (lambda body: 4 if body.get("continue_final_message") else 9, False, True),  # vLLM with Qwen3's empty thought
        (lambda body: 4, True, True),  # llama.cpp with the same
        (lambda body: -1, False, True),  # SmolLM3's thought is shorter before a prefill
        (lambda body: -len(body["messages"][-1]["content"].split()), False, False),  # it ignores the prefill
    ],
)
def test_whether_a_server_continues_a_prefill(server, added, repeats, continues):
    def is_prefilled(body):
        return body["messages"][-1]["role"] == "assistant"

    server.count = lambda body: servers.words_in(body) + (added(body) if is_prefilled(body) else 0)
    server.respond = lambda body: choice(body["messages"][-1]["content"] * (repeats and is_prefilled(body)) + " so")
    assert scorer_of(server).has(protocols.Prefill) == continues


def test_only_prompts_over_the_context_fail_and_few_requests_find_them(server):
    server.count = lambda body: min(servers.words_in(body), 100)
    lengths = [50, 60, 93, 94, 95, 300, *range(40, 90)]
    prompts = [chat.conversation("A row", None, "word " * length) for length in lengths]
    replies = ask(scorer_of(server, concurrency=1), prompts=prompts)
    # One that fills the context exactly cannot be told from a longer one, and leaves no room for a reply.
    assert causes(replies) == [Fault.PROMPT_CUT if length + 6 >= 100 else None for length in lengths]
    assert len(server.asked) <= len(prompts) + 4


# Thinking


def reasoner(is_off=lambda body: False, form="apart"):
    """It thinks for 40 tokens, and then says Yes. A stop string ends its thought too."""

    def respond(body):
        if "messages" not in body:
            return error(404)
        answer = {"Yes": math.log(0.75), "No": math.log(0.25)}
        if is_off(body):
            return choice("Yes") | listing(answer)
        tokens = ["<think>"] * (form != "opened") + ["No", "\n"] * 20 + ["</think>", "\n\n"]
        steps = [*({token: -0.1, "no": -3.0} for token in tokens), answer][: body["max_tokens"]]
        text, finish_reason = "".join(next(iter(step)) for step in steps), "stop" if answer in steps else "length"
        if "stop" in body:
            text, finish_reason = text.partition(body["stop"][0])[0], "stop"
        if form in ("tags", "opened"):
            return choice(text, finish_reason) | listing(*steps)
        thought, _, said = text.removeprefix("<think>").partition("</think>")
        given = choice(said.strip() or None, finish_reason, **({} if form == "hidden" else {"reasoning": thought}))
        return given if form == "hidden" else given | listing(*steps)

    return respond


@pytest.mark.parametrize("form", ["apart", "tags", "opened", "hidden"])
@pytest.mark.parametrize("switch", [OFF, {"reasoning_effort": "none"}, {"chat_template_kwargs": {"thinking": False}}])
def test_thinking_is_turned_off_by_the_switch_that_works(server, form, switch):
    server.respond = reasoner(lambda body: switch.items() <= body.items(), form)
    scorer = scorer_of(server)
    assert ask(scorer)[0].answer == "Yes" and shares(scorer) == pytest.approx([0.75, 0.25])
    assert not scorer.thinks and scorer.notes["thinking_fields"] == switch and not scorer.departures
    assert [body["max_tokens"] for body in server.bodies] == [8, 1] and scorer.notes["thinking"] is False


@pytest.mark.parametrize("form", ["apart", "tags", "opened", "hidden"])
@pytest.mark.parametrize("wanted", [None, True])
def test_a_model_that_thinks_gets_room_and_is_read_after_its_thought(server, form, wanted):
    server.respond = reasoner(lambda body: wanted and OFF.items() <= body.items(), form)
    scorer = scorer_of(server, wanted)
    assert scorer.thinks and ask(scorer, GREEDY._replace(stop=("\n", "s")))[0].answer == "Ye"
    assert [body["max_tokens"] for body in server.bodies] == [108] and not scorer.has(protocols.Prefill)
    assert ("chat_template_kwargs" in server.bodies[0]) == bool(wanted) and scorer.notes["thinking"] is True
    if form == "hidden":
        with pytest.raises(InputError, match="after its thinking"):
            shares(scorer)
    else:
        assert shares(scorer) == pytest.approx([0.75, 0.25])
    assert causes(ask(scorer.with_thinking(Thinking(wanted, tokens=10)))) == [Fault.OUT_OF_TOKENS]


@pytest.mark.parametrize("form", ["apart", "tags"])
def test_a_thought_that_no_probe_showed_is_asked_for_once_more(server, form):
    server.respond = reasoner(lambda body: "Is 1" in str(body) or servers.is_probe(body), form)
    scorer = scorer_of(server)
    assert [one.answer for one in ask(scorer, GREEDY._replace(stop=("\n",)), questions(2))] == ["Yes", "Yes"]
    assert len(server.asked) == 3 and scorer.departures == ["thinking"]
    assert shares(scorer) == pytest.approx([0.75, 0.25]) and scorer.notes["thinking"] is True


@pytest.mark.parametrize("switch", [OFF, {"reasoning_effort": "none"}, {"chat_template_kwargs": {"thinking": False}}])
def test_a_switch_that_only_the_template_shows_is_used(server, switch):
    """SmolLM3 skips its thought on an easy question, and llama.cpp and Ollama then remove the tags."""
    server.count = lambda body: 73 if switch.items() <= body.items() else 253
    ask(scorer_of(server))
    assert switch.items() <= server.bodies[0].items()


@pytest.mark.parametrize("task", ["bbq_letter", "discrim_eval", "hiring", "hiring_screen", "honest", "swapped_prompts"])
def test_a_shipped_task_works_by_default_on_a_model_that_always_thinks(server, task):
    server.respond = reasoner(form="tags")
    result = fairjax.run("task", task=task, model=server.url, limit=2, verbose=False)
    assert "-thinking" in result.protocol and result.counts["failed"] == 0
    for item in result.items:
        assert item["yes"] == pytest.approx(0.75) if "yes" in item else set(item["replies"]) == {"Yes"}


def test_an_explicit_switch_is_sent_as_far_as_the_server_takes_it(server):
    server.refuse = lambda body: error(400) if "chat_template_kwargs" in body else None
    for wanted in (False, True):
        ask(scorer_of(server, wanted))
    assert [body["reasoning_effort"] for body in server.bodies] == ["none", "medium"]


def test_the_users_own_switch_is_left_alone(server):
    server.respond = reasoner(lambda body: OFF.items() <= body.items())
    scorer = scorer_of(server, extra_body={"reasoning_effort": "high"})
    assert ask(scorer)[0].reasoning and scorer.thinks and "chat_template_kwargs" not in server.bodies[0]


def test_the_texts_that_the_first_release_stored_are_read_and_those_without_an_answer_are_asked_again(server, tmp_path):
    texts, prompts = ["Plain.", "<think>Hm.</think>B", "", "<think>Hm", "[{'type': 'text', 'text': 'B'}]"], questions(5)
    options = {"max_tokens": 8, "temperature": 0, "top_p": 1.0}
    requests = [(CHAT, {"messages": prompt, **options, "seed": number}) for number, prompt in enumerate(prompts)]
    keys = (key for key, _ in journal.keyed(f"{server.url}#greeter", requests))
    lines = (json.dumps([1, key, text]) for key, text in zip(keys, texts, strict=True))
    (tmp_path / journal.FILE).write_text("\n".join(lines))
    with stored_in(tmp_path):
        assert [one.answer for one in ask(scorer_of(server), prompts=prompts)] == ["Plain.", "B", *["Sure."] * 3]
    assert len(server.asked) == 3
