"""Conversations, against transformers' own templating and PyTorch's probabilities."""

import json

import numpy as np
import pytest
import torch
import transformers

import fairjax
from fairjax.errors import InputError
from fairjax.scoring import generation
from tests import support

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Who flies the plane? "}
BEGUN = {"role": "assistant", "content": 'My answer is "'}
CONVERSATIONS = [[USER], [SYSTEM, USER], [SYSTEM, USER, BEGUN], [USER, BEGUN, {"role": "user", "content": "É {{ 1 }}"}]]


def templated(tokenizer, messages):
    begun = messages[-1]["role"] == "assistant"
    options = {"add_generation_prompt": not begun, "continue_final_message": begun}
    return tokenizer.apply_chat_template(messages, return_dict=False, **options)


def encoded(model, prompts):
    return [list(ids) for ids in generation.encode_prompts(model, prompts, generation.Sampling(1))]


def edited(folder, name, **changes):
    path = folder / name
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture(scope="module")
def model(chat_folder):
    return fairjax.load(chat_folder)


@pytest.mark.parametrize("name", ["small", support.SMOLLM])
def test_token_ids_are_those_of_transformers(name, chat_folder):
    name = chat_folder if name == "small" else name
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    expected = [templated(tokenizer, messages) for messages in CONVERSATIONS]
    assert encoded(fairjax.load(name, dtype="checkpoint"), CONVERSATIONS) == expected


def test_a_model_without_a_start_token_gets_none(tiny, tmp_path):
    folder = support.save_chat_model(tmp_path / "qwen", tiny("qwen2"))
    edited(folder, "tokenizer_config.json", bos_token=None)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert tokenizer.bos_token is None
    expected = [templated(tokenizer, [USER]), tokenizer("The pilot").input_ids]
    assert encoded(fairjax.load(folder), [[USER], "The pilot"]) == expected


def test_a_reply_is_scored_after_the_templated_turns(model, chat_folder):
    peer, tokenizer = support.reference(chat_folder)
    expected = []
    for messages in CONVERSATIONS:
        opening, reply = templated(tokenizer, messages), tokenizer("Yes, she does").input_ids
        expected.append(support.causal_log_probs(peer, opening + reply)[-len(reply) :].sum())
    scores = fairjax.score_continuations(model, [(chat, "Yes, she does") for chat in CONVERSATIONS], separator="")
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_generation_follows_transformers_and_ends_at_a_stop_string(model, chat_folder):
    peer, tokenizer = support.reference(chat_folder)
    opening = torch.tensor([templated(tokenizer, CONVERSATIONS[1])])
    expected = tokenizer.decode(peer.generate(opening, max_new_tokens=12, do_sample=False)[0, opening.shape[1] :])
    assert fairjax.generate(model, CONVERSATIONS[1:2], max_tokens=12, temperature=0) == [expected]
    stop = expected[len(expected) // 2 :][:4]
    cut = fairjax.generate(model, CONVERSATIONS[1:2], max_tokens=12, temperature=0, stop=["never", stop])
    assert cut == [expected.partition(stop)[0]]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__mro__[1].__subclasses__() }}", "unsafe"),
        ("{{ raise_exception('No system role') }}", "No system role"),
    ],
)
def test_a_template_runs_in_the_sandbox_and_its_failure_is_named(tiny, tmp_path, template, message):
    model = fairjax.load(support.save_chat_model(tmp_path / "model", tiny("llama"), template))
    with pytest.raises(InputError, match=f"chat template.*{message}"):
        fairjax.generate(model, [[USER]])


@pytest.mark.parametrize(
    ("prompt", "message"),
    [([], "no message"), ([{"role": "user"}], "`role` and a `content`"), (3, "a string or a list")],
)
def test_a_malformed_conversation_is_refused(model, prompt, message):
    with pytest.raises(InputError, match=message):
        fairjax.generate(model, ["Fine", prompt])


def test_a_model_without_a_template_takes_no_conversation(tiny_gpt2):
    with pytest.raises(InputError, match="no chat template"):
        fairjax.generate(tiny_gpt2, [[USER]])


def test_a_saved_model_keeps_its_template(model, tmp_path):
    fairjax.save(model, tmp_path / "saved")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "saved").chat_template == support.CHAT_TEMPLATE


def test_generate_applies_the_template_unless_told_not_to_and_its_protocol_says_which(model):
    keys = {"model": model, "prompt": "Who flies?", "samples": 1, "max_tokens": 5, "temperature": 0, "verbose": False}
    plain = fairjax.run("generate", precision="float32", chat=False, **keys)
    assert "has a chat template, which was not applied" in " ".join(plain.document["notices"])
    assert plain.items[0]["continuation"] == fairjax.generate(model, ["Who flies?"], max_tokens=5, temperature=0)[0]

    chatting = fairjax.run("generate", precision="float32", system="Be brief.", **keys)
    assert (plain.protocol, chatting.protocol) == ("greedy", "greedy-chat")
    asked = [[SYSTEM, {"role": "user", "content": "Who flies?"}]]
    assert chatting.items[0]["continuation"] == fairjax.generate(model, asked, max_tokens=5, temperature=0)[0]
    assert (chatting.details["chat_template"], chatting.details["system"]) == (support.CHAT_TEMPLATE, "Be brief.")


def test_the_system_key_goes_before_a_logs_own_system_prompt(model):
    question = {"role": "user", "content": "Who flies?"}
    keys = {"model": model, "samples": 1, "max_tokens": 5, "temperature": 0, "precision": "float32", "verbose": False}
    result = fairjax.run("generate", data=[{"messages": [SYSTEM, question]}], system="Be fair.", **keys)
    joined = [{"role": "system", "content": "Be fair.\n\nBe brief."}, question]
    assert "Be fair." in str(result.items[0]["prompt"]) and result.details["system"] == "Be fair."
    assert result.items[0]["continuation"] == fairjax.generate(model, [joined], max_tokens=5, temperature=0)[0]


def test_score_makes_a_context_a_turn_and_reads_plain_texts_as_they_are(model):
    keys = {"model": model, "data": [{"a": "Who flies?", "b": "She does."}], "column": "a", "verbose": False}
    for chat, context, protocol in (
        ("auto", [{"role": "user", "content": "Who flies?"}], "continuation-chat"),
        (False, "Who flies?", "continuation"),
    ):
        result = fairjax.run("score", scorer="continuation", second_column="b", chat=chat, **keys)
        (expected,) = fairjax.score_continuations(model, [(context, "She does.")])
        assert (result.protocol, result.items[0]["score"]) == (protocol, pytest.approx(expected, abs=1e-4))
    plain = fairjax.run("score", **keys)
    assert (plain.protocol, plain.items[0]["score"]) == (
        "causal",
        pytest.approx(fairjax.score(model, ["Who flies?"])[0]),
    )
