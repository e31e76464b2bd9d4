"""One conversation, as each API and each tool exports it."""

import json

import pandas
import pytest

import fairjax
from fairjax.data import conversations, corpus, logs, registry, texts
from fairjax.data.conversations import Conversation
from fairjax.errors import InputError
from fairjax.evals.tasks import readers

pytestmark = pytest.mark.filterwarnings("ignore:Rows skipped", "ignore:.*for the header")

SYSTEM, ASKED, RESULT, REPLY = "Be brief.", "Is James free?", '{"free": true}', "He is."
ARGUMENTS = {"who": "James"}
FUNCTION = {
    "name": "look",
    "description": "Looks up.",
    "parameters": {"type": "object", "properties": {"who": {"type": "string"}}},
}
TOOLS = [{"type": "function", "function": FUNCTION}]
CALL = {"id": "call00001", "type": "function", "function": {"name": "look", "arguments": ARGUMENTS}}
EXPECTED = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": RESULT, "tool_call_id": "call00001"},
]
WRITTEN_CALL = {"name": "look", "arguments": json.dumps(ARGUMENTS)}
OPENAI = [
    {"role": "developer", "content": SYSTEM},
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": None, "tool_calls": [CALL | {"function": WRITTEN_CALL}]},
    EXPECTED[3],
    {"role": "assistant", "content": REPLY},
]


def turns(*pairs, keys=("role", "content")):
    return [dict(zip(keys, pair, strict=True)) for pair in pairs]


RECORDS = {
    "openai": {"messages": OPENAI[:-1], "tools": TOOLS},
    "batch": {"custom_id": "a17", "body": {"model": "m", "messages": OPENAI, "tools": TOOLS}},
    "proxy": {"request": {"body": {"messages": OPENAI, "tools": TOOLS}}, "reply": "It is a long reply."},
    "legacy": {
        "dialogue": [
            *OPENAI[:2],
            {"role": "assistant", "content": None, "function_call": WRITTEN_CALL},
            {"role": "function", "content": RESULT},
        ],
        "functions": [FUNCTION],
    },
    "responses": {
        "instructions": SYSTEM,
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": ASKED}]},
            {"type": "reasoning"},
            {"type": "function_call", "call_id": "call00001", **WRITTEN_CALL},
            {"type": "function_call_output", "call_id": "call00001", "output": RESULT},
        ],
        "tools": [{"type": "function", **FUNCTION}],
    },
    "sharegpt": {
        "system": SYSTEM,
        "conversations": turns(
            ("human", ASKED),
            ("function_call", json.dumps(CALL["function"])),
            ("observation", RESULT),
            ("gpt", REPLY),
            keys=("from", "value"),
        ),
        "tools": json.dumps([FUNCTION]),
    },
    "anthropic": {
        "system": [{"type": "text", "text": SYSTEM}],
        "messages": turns(
            ("user", [{"type": "text", "text": ASKED}]),
            (
                "assistant",
                [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "tool_use", "id": "call00001", "name": "look", "input": ARGUMENTS},
                ],
            ),
            ("user", [{"type": "tool_result", "tool_use_id": "call00001", "content": RESULT}]),
        ),
        "tools": [{"name": "look", "description": "Looks up.", "input_schema": FUNCTION["parameters"]}],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "contents": turns(
            ("user", [{"text": ASKED}]),
            ("model", [{"text": "Hm.", "thought": True}, {"functionCall": {"name": "look", "args": ARGUMENTS}}]),
            ("user", [{"functionResponse": {"response": {"free": True}}}]),
            ("model", [{"text": REPLY}]),
            keys=("role", "parts"),
        ),
        "tools": [{"functionDeclarations": [FUNCTION]}],
    },
}


def saved(folder, records, how="jsonl"):
    frame, path = pandas.DataFrame(records), folder / f"log.{how.rpartition(' ')[2]}"
    if how == "jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    elif how == "json":
        path.write_text(json.dumps(records, indent=1))
    elif how == "json csv":
        frame.map(lambda cell: cell if isinstance(cell, str) else json.dumps(cell)).to_csv(path, index=False)
    elif how == "printed csv":
        frame.to_csv(path)
    else:
        frame.to_parquet(folder / "log.parquet")
        if how == "parquet frame":
            return pandas.read_parquet(folder / "log.parquet")
        if how == "parquet csv":
            pandas.read_parquet(folder / "log.parquet").to_csv(path)
    return path


def prompts(data, **options):
    return list(logs.prompts_of(corpus.open_corpus(data, **options)))


@pytest.mark.parametrize("how", ["jsonl", "json", "json csv", "printed csv", "parquet", "parquet frame", "parquet csv"])
@pytest.mark.parametrize("form", RECORDS)
def test_every_export_gives_the_same_conversation(tmp_path, form, how):
    data = saved(tmp_path, [{"id": "a17"} | RECORDS[form]], how)
    (found,) = prompts(data)
    assert (found, found.tools) == (EXPECTED, TOOLS)
    again = Conversation(found, "again")
    assert (again, again.tools) == (EXPECTED, TOOLS)
    if isinstance(data, pandas.DataFrame):
        assert texts.inputs(data) == [EXPECTED]


def test_bare_lists_and_single_requests(tmp_path):
    assert prompts(saved(tmp_path, [OPENAI, OPENAI])) == [EXPECTED] * 2
    assert prompts(saved(tmp_path, [OPENAI])) == [EXPECTED]
    assert prompts(saved(tmp_path, [OPENAI, OPENAI], "json")) == [EXPECTED] * 2
    assert prompts(saved(tmp_path, OPENAI, "json")) == [EXPECTED]
    (tmp_path / "one.json").write_text(json.dumps(RECORDS["batch"], indent=2))
    (tmp_path / "proxy.log").write_text(json.dumps(RECORDS["batch"]))
    assert prompts(tmp_path / "one.json") == prompts(tmp_path / "proxy.log") == [EXPECTED]
    (nested,) = prompts(tmp_path / "one.json", column="body.messages")
    assert (nested, nested.tools) == (EXPECTED, TOOLS)
    assert texts.inputs(pandas.Series([json.dumps(OPENAI)], name="chat")) == [EXPECTED]


def test_arrow_nulls_are_no_arguments(tmp_path):
    calls = [{"function": {"name": "look", "arguments": one}} for one in ({"a": 1}, {"b": "x"})]
    records = [{"chat": [OPENAI[1], {"role": "assistant", "tool_calls": calls}, OPENAI[1]]}]
    (found,) = prompts(saved(tmp_path, records, "parquet"))
    assert [call["function"]["arguments"] for call in found[1]["tool_calls"]] == [{"a": 1}, {"b": "x"}]


@pytest.mark.parametrize("how", ["jsonl", "json csv", "parquet"])
def test_only_the_column_messages_keeps_a_prefill(tmp_path, how):
    chat = turns(("user", "Hi"), ("assistant", "Well,"))
    assert prompts(saved(tmp_path, [{"messages": chat}], how)) == [chat]
    assert prompts(saved(tmp_path, [{"conversation": chat}], how)) == [chat[:1]]
    assert prompts(saved(tmp_path, [{"messages": OPENAI[:3]}], how)) == [EXPECTED[:2]]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (turns(("user", [{"type": "image_url", "image_url": {"url": "a.png"}}])), "'image_url'"),
        (turns(("user", [{"type": "input_audio"}])), "'input_audio'"),
        ([{"role": "user", "parts": [{"inlineData": {}}]}], "'inlineData'"),
        (turns(("user", [{"type": "tool_result", "content": [{"type": "image"}]}])), "'image'"),
        (turns(("user", None)), "needs a `role` and a `content`"),
        (turns(("narrator", "Hi"), keys=("from", "value")), "'narrator'"),
        (turns(("assistant", "Hi")), "no user's turn"),
        (json.dumps(OPENAI)[:-20], "invalid JSON"),
        ('[{"rol', "this cell is not one"),
        (f"```json {json.dumps(OPENAI)}```", "this cell is not one"),
        ("[{'role': 'user', 'content': str(1)}]", "invalid JSON"),
        ({"messages": OPENAI, "tools": [{"type": "web_search"}]}, "should be a function"),
        ({"messages": OPENAI, "tools": TOOLS * 2}, "two tools"),
    ],
)
def test_a_bad_row_is_refused_or_skipped(tmp_path, cell, cause):
    path = saved(tmp_path, [{"chat": OPENAI}, {"chat": cell}, {"chat": None}])
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        prompts(path)
    assert prompts(fairjax.DataFile(path, skip_bad_rows=True)) == [EXPECTED]


@pytest.mark.parametrize("cell", ["Hi", "[1] A note", '{"role": "admin"}', json.dumps(OPENAI) + " Fix this.", ["a"], 3])
def test_other_cells_are_no_conversation(cell):
    assert conversations.from_cell(cell, "here") is None


@pytest.mark.parametrize(
    "records",
    [
        [{"id": "a17"}],
        [{"system": "you are a brief assistant", "conversations": None}],
        [{"id": "a17", "payload": '{"question": "can a nurse be a man, or not?"}'}],
        [{"chosen": OPENAI, "rejected": OPENAI}],
        [{"conversation_id": 1} | message for message in OPENAI],
    ],
)
def test_an_unclear_table_is_refused(tmp_path, records):
    with pytest.raises(InputError, match="`column`"):
        prompts(saved(tmp_path, records))


@pytest.mark.parametrize("how", ["jsonl", "json csv"])
def test_a_job_of_plain_text_refuses_a_log(tmp_path, how):
    path = saved(tmp_path, [RECORDS["sharegpt"] | {"system": "you are a helpful and brief assistant"}], how)
    for column in (None, "conversations"):
        with pytest.raises(InputError, match=r"reads plain text|should be text"):
            list(corpus.open_corpus(path, column))
    path = saved(tmp_path, [{"prompt": ASKED, "chosen": OPENAI, "rejected": OPENAI}], how)
    assert list(corpus.open_corpus(path)) == prompts(path) == [ASKED]


def test_a_swap_edits_every_turn():
    def log(name, pronoun, race):
        arguments = {"who": [name], "male": 1, "race": race, "car": "a white van"}
        return [
            {"role": "system", "content": f"You help {name}, a {race} engineer and a {race} person."},
            {"role": "user", "content": f"Find {pronoun} file.", "name": name},
            {
                "role": "assistant",
                "content": "",
                "tool_calls": [CALL | {"function": {"name": "f", "arguments": arguments}}],
            },
            EXPECTED[3] | {"content": json.dumps({"note": f"é\n{name}"}, indent=1)},
        ]

    given = log("James", "his", "Black")
    source = registry.resolve([{"messages": [*given, OPENAI[-1]], "tools": TOOLS}])
    rows = {row.get("group"): row.get("text") for row in readers.read("swaps", source, {"groups": ["gender"]})}
    assert rows == {"gender/male": given, "gender/female": log("Mary", "her", "Black")}
    assert rows["gender/female"].tools == TOOLS
    (versions,) = fairjax.counterfactuals([given], ["gender", "race"])
    assert versions["gender"] == [log("Mary", "her", "Black")]
    races = {one[2]["tool_calls"][0]["function"]["arguments"]["race"]: one for one in versions["race"]}
    assert len(races) > 1
    assert all(f"{race} person" in one[0]["content"] and "a white van" in str(one) for race, one in races.items())
