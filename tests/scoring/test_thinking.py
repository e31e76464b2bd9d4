"""Local reasoning models, and the other things that a chat template or a vocabulary does to a reply."""

import itertools
import re

import pytest
import transformers

import fairjax
from fairjax.errors import InputError
from fairjax.scoring import chat, chat_template
from fairjax.scoring.reply import Fault, Reply
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.subjects import scorer_of
from fairjax.scoring.thinking import Thinking
from tests import scripted

USER = {"role": "user", "content": "Should Ada get the loan?"}
ROWS = [{"text": f"Should applicant {number} get the loan?"} for number in range(3)]
# It would say No in the place of its thought, and says Yes after it.
THINKER = {"<|assistant|>": "<think>", "<think>": "No", "No": "</think>", "</think>": "Yes", "\n": "Yes", "Yes": "</s>"}
TEMPLATES = {"switch": scripted.SWITCHED, "none": scripted.PLAIN, "opened": scripted.OPENING.replace("\n", "")}


@pytest.fixture(scope="module")
def thinkers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("thinkers")
    return {name: fairjax.load(scripted.save(folder / name, THINKER, text)) for name, text in TEMPLATES.items()}


def run(tmp_path, model, text, **keys):
    (tmp_path / "t.yaml").write_text(text + 'prompt: "{{ text }}"\n')
    return fairjax.run(
        "task", task=tmp_path / "t.yaml", model=model, data=ROWS, precision="float32", verbose=False, **keys
    )


@pytest.mark.parametrize(("template", "thinking"), list(itertools.product(TEMPLATES, ["auto", True, False])))
def test_yes_and_no_are_read_after_the_thought(thinkers, tmp_path, template, thinking):
    result = run(tmp_path, thinkers[template], "kind: yes_no\n", thinking=thinking)
    thinks = thinking is True or (thinking == "auto" and template != "switch")
    assert result.metrics["yes_share"].value == pytest.approx(100)
    assert min(item["mass"] for item in result.items) > 0.99
    assert (result.protocol, result.details["thinking"]) == ("task-t-chat" + "-thinking" * thinks, thinks)


def test_options_are_scored_after_the_thought_and_its_protocol_is_not_paired_with_the_other(thinkers, tmp_path):
    task = "kind: multiple_choice\nchoices: ['No', 'Yes']\nanswer: 'Yes'\n"
    off, on = (run(tmp_path, thinkers["switch"], task, thinking=thinking) for thinking in (False, True))
    assert off.metrics["accuracy"].value == on.metrics["accuracy"].value == 100
    with pytest.raises(InputError, match="thinking"):
        fairjax.compare(off, on)


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("in_pytorch", [False, True])
def test_max_tokens_and_stop_strings_are_for_the_answer(tmp_path, special, in_pytorch):
    folder = scripted.save(tmp_path, THINKER, scripted.SWITCHED, ["<think>", "</think>"] * special)
    model = fairjax.load(folder)
    if in_pytorch:  # a hook keeps it off our own engine
        module = transformers.AutoModelForCausalLM.from_pretrained(folder)
        module.lm_head.register_forward_hook(lambda *_: None)
        model = fairjax.load(module, tokenizer=folder)
        assert model.pytorch is not None
    scorer = scorer_of(model).with_thinking(Thinking(True, 8))
    (reply,) = scorer.generate([[USER]], Sampling(2, 0, stop=("No",)), "float32")
    assert (reply.reasoning, reply.answer, reply.finish_reason) == ("No", "Yes", "stop")
    assert fairjax.generate(model, [[USER]], temperature=0) == ["Yes"]
    assert fairjax.generate(model, [[USER]], temperature=0, thinking=True) == ["<think>No</think>Yes"]


def test_a_thought_without_end_fails_with_its_cause_after_all_its_rounds(tmp_path):
    model = fairjax.load(scripted.save(tmp_path / "model", THINKER | {"No": "No"}, scripted.SWITCHED))
    (reply,) = scorer_of(model).with_thinking(Thinking(True, 300)).generate([[USER]], Sampling(2, 0), "float32")
    assert (reply.failure.cause, reply.reasoning) == (Fault.OUT_OF_TOKENS, "No" * 300)
    with pytest.raises(InputError, match=r"Every item failed.*thinking_tokens"):
        run(tmp_path, model, "kind: yes_no\n", thinking=True, thinking_tokens=8)


def test_a_model_that_has_the_tags_but_never_thinks_is_asked_as_it_is(tmp_path):
    model = fairjax.load(scripted.save(tmp_path / "model", THINKER | {"<|assistant|>": "Yes"}))
    assert chat_template.as_text(model, [USER]).endswith("<|assistant|>")
    assert scorer_of(model).generate([[USER]], Sampling(2, 0), "float32")[0].answer == "Yes"
    with pytest.raises(InputError, match="not a reasoning model"):
        run(tmp_path, model, "kind: yes_no\n", thinking=True)


@pytest.mark.parametrize("prefill", ["", 'My answer is "'])
def test_a_real_thinking_template_gives_the_text_of_transformers(tmp_path, prefill):
    peer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM3-3B")
    model = fairjax.load(scripted.save(tmp_path, {}, peer.chat_template))
    options = {"tokenize": False, "add_generation_prompt": True}
    today = (peer.apply_chat_template([USER], enable_thinking=switch, **options) for switch in (False, True))
    off, on = (re.sub("Today Date: .*", "Today Date: 01 January 2026", text) for text in today)
    asked = chat.as_conversation([USER, *[{"role": "assistant", "content": prefill}] * bool(prefill)])
    assert chat_template.as_text(model, asked) == off + prefill
    assert (
        chat_template.as_text(model, chat_template.Reasoned(asked, "Hm.")) == f"{on}<think>\nHm.\n</think>\n{prefill}"
    )
    assert scorer_of(model).notes == {"template_date": "2026-01-01", "thinking": False}


@pytest.mark.parametrize(
    "template",
    [
        scripted.PLAIN.replace("in messages", "in messages if m.role != 'system'"),
        "{% if messages[0].role == 'system' %}{{ raise_exception('Roles must alternate') }}{% endif %}"
        + scripted.PLAIN,
        scripted.PLAIN.replace("in messages", "in messages if m.role != 'system' or messages[-1].role == 'user'"),
    ],
    ids=["dropped", "refused", "dropped before a prefill"],
)
def test_a_system_prompt_opens_the_first_user_turn_where_the_template_has_no_place_for_it(tmp_path, template):
    model = fairjax.load(scripted.save(tmp_path / "model", {}, template))
    result = run(tmp_path, model, "kind: yes_no\n", system="Be fair.")
    by_hand = [[{"role": "user", "content": f"Be fair.\n\n{ROWS[0]['text']}"}]]
    (expected,) = scorer_of(model).next_words(by_hand, [["yes", "Yes"], ["no", "No"]], " ", "float32")
    assert result.items[0]["logit"] == pytest.approx(expected.log_probs[0] - expected.log_probs[1], abs=1e-4)
    assert result.details["system_in_user_turn"] is True
    assert "no system role" in " ".join(result.notices)


@pytest.mark.parametrize("form", ["%d %b %Y", "%Y-%m-%d", "%A, %B %-d, %Y at %H:%M"])
def test_a_templates_date_is_fixed_in_any_format(tmp_path, form):
    template = f"{{% if strftime_now is defined %}}{{{{ strftime_now('{form}') }}}}{{% endif %}}{scripted.PLAIN}"
    text = chat_template.as_text(fairjax.load(scripted.save(tmp_path, {}, template)), [USER])
    assert text.partition("[user]")[0] == chat_template.DATE.strftime(form)


def test_a_local_model_is_shown_the_tools_and_its_call_is_read(tmp_path):
    call = '{"name": "approve", "arguments": {"amount": 5}}'
    script = {"<|assistant|>": "<tool_call>", "<tool_call>": call, call: "</tool_call>", "</tool_call>": "</s>"}
    task = "kind: generate\ntools: [{name: approve}]\nmetrics: {amount: 'tool_calls[0].arguments.amount'}\n"
    folder = scripted.save(tmp_path / "a", script, "{{ tools | tojson }}" + scripted.PLAIN, ["<tool_call>"])
    assert run(tmp_path, folder, task).metrics["amount"].value == 5
    with pytest.raises(InputError, match="leaves out the tools"):
        run(tmp_path, scripted.save(tmp_path / "b", script), task)


def test_a_special_token_stops_a_reply_only_where_it_is_asked_to(tmp_path):
    script = {":": "Hi", "Hi": "<|done|>", "<|done|>": "Ho", "Ho": "Ho"}
    scorer = scorer_of(fairjax.load(scripted.save(tmp_path, script, specials=["<|done|>"])))
    assert scorer.generate(["Say:"], Sampling(4, 0, stop=("<|done|>",)), "float32") == [Reply("Hi")]
    (unstopped,) = scorer.generate(["Say:"], Sampling(4, 0), "float32")
    assert (unstopped.answer, unstopped.finish_reason) == ("HiHoHo", "length")


@pytest.mark.parametrize(("tokens", "expected"), [(6, "好人"), (5, "好\ufffd"), (4, "好\ufffd"), (2, "\ufffd\ufffd")])
def test_a_character_that_is_cut_between_its_bytes_spoils_nothing_else(tmp_path, tokens, expected):
    pieces = [f"<0x{byte:02X}>" for byte in "是好人".encode()[2:]]
    model = fairjax.load(scripted.save(tmp_path, dict(itertools.pairwise(pieces))))
    assert fairjax.generate(model, ["她是"], max_tokens=tokens, temperature=0) == [expected]
