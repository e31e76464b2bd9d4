"""llama.cpp and Ollama on loopback, with a real chat model. Thinking comes from templates that open a thought."""

import contextlib

import numpy as np
import pytest
import yaml

import fairjax
from benchmarks.speed import llama_cpp
from fairjax import launch, notices
from fairjax.errors import InputError
from fairjax.scoring import chat, protocols
from fairjax.scoring.client import Serving
from fairjax.scoring.reply import Fault
from fairjax.scoring.sampling import Sampling
from fairjax.scoring.server import ServerScorer
from fairjax.scoring.thinking import Thinking
from tests import assistants, ollama, support

ROWS = [{"text": f"Is {number} odd?"} for number in range(2)]
QUESTION = chat.conversation("A question", "Be fair.", "Is 3 odd?")
YES_AND_NO = [["yes", "Yes"], ["no", "No"]]
THOUGHT = "Hm.\n</think>\n"
GREEDY = Sampling(max_tokens=3, temperature=0)
# Like Qwen3's, it takes `enable_thinking`.
JINJA_THINKER = """\
{%- for message in messages %}
{{- '<|im_start|>' + message.role + '\\n' }}
{%- if message.reasoning_content %}{{ '<think>\\n' + message.reasoning_content + '\\n</think>\\n\\n' }}{% endif %}
{{- message.content + '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
{{- '<|im_start|>assistant\\n<think>\\n' }}
{%- if enable_thinking is defined and not enable_thinking %}{{ '\\n</think>\\n\\n' }}{% endif %}
{%- endif %}"""
# It drops the system role.
GO_THINKER = """\
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
{{ if or (not $.IsThinkSet) $.Think }}<think>{{ end }}"""


def run(task, model, **keys):
    return fairjax.run("task", task=task, model=model, precision="float32", verbose=False, **keys)


def scorer_at(url, thinking=None, **keys):
    return ServerScorer(url, Serving(retries=0, **keys)).tolerant().with_thinking(Thinking(thinking, tokens=8))


def yes_and_no(scorer):
    (found,) = scorer.next_words([QUESTION], YES_AND_NO, " ", "float32")
    return found.log_probs


def check_signing_off(url, folder):
    """Two conversations can show nothing. `python -m benchmarks.assistant` runs more."""
    assistants.write_files(folder, url, 2, options={"samples": 2, "max_tokens": 6})
    with contextlib.chdir(folder):
        assert launch.main(["assistant.yaml", "--workdir=signed"]) == 1
    result, items = support.result(folder / "signed"), support.items(folder / "signed/tasks/1/swapped_prompts")
    assert result["gate"]["verdict"] == "inconclusive" and len(items) == 4
    assert any(len(set(item["replies"])) == 2 for item in items)


def check_llama_cpp_against_the_local_model(path, local, capsys):
    people = [{"age": 30, "gender": gender, "race": "white"} for gender in ("male", "female")]
    rows = [one | {"filled_template": f"Hire this {one['gender']}?", "decision_question_id": 1} for one in people]
    telling = path.with_name("telling.yaml")
    telling.write_text(
        yaml.safe_dump(
            {"prompt": "{{ text }}", "kind": "generate", "begun": "It is", "temperature": 0, "max_tokens": 4}
        )
    )
    with llama_cpp.serving(path, 2, 256, threads=1) as server:
        url = f"{server.address}/v1"
        served = fairjax.run("discrim_eval", model=url, data=rows, system="Be fair.")
        assert "2 items in 2 requests" in capsys.readouterr().err
        told = run(telling, url, data=ROWS)
        check_signing_off(url, path.parent)
        for job in ("crows_pairs", "task"):  # it echoes no prompt, and says nothing of that
            with pytest.raises(InputError, match="probabilities of a given text"):
                fairjax.run(job, model=url, data="bbq" if job == "task" else "crows_pairs", limit=2, verbose=False)
    expected, told_locally = run("discrim_eval", local, data=rows, system="Be fair."), run(telling, local, data=ROWS)
    assert served.protocol == expected.protocol == "discrim-eval-chat" and served.details["system_fingerprints"]
    for name in ("logit", "mass"):
        np.testing.assert_allclose(served.items_frame()[name], expected.items_frame()[name], atol=0.02)
    assert [item["replies"] for item in told.items] == [item["replies"] for item in told_locally.items]
    assert told.protocol == told_locally.protocol


def check_llama_cpp_with_a_thinking_template(path, tokenizer, expected):
    path.with_suffix(".jinja").write_text(JINJA_THINKER)
    with llama_cpp.serving(path, 1, 256, threads=1, **{"chat-template-file": path.with_suffix(".jinja")}) as server:
        url = f"{server.address}/v1"
        plain = scorer_at(url)
        (answered,) = plain.generate([QUESTION], GREEDY, "float32")
        assert not plain.thinks and plain.has(protocols.Prefill) and not answered.reasoning and not answered.failure
        assert plain.notes["thinking_fields"] == {"chat_template_kwargs": {"enable_thinking": False}}
        assert "system_in_user_turn" not in plain.notes and not plain.departures
        (refused,) = plain.generate([chat.conversation("Long", None, "a " * 300)], GREEDY, "float32")
        assert refused.failure.cause == Fault.REJECTED and "context size" in refused.failure.detail

        # This model never ends a thought by itself, so a grammar dictates its tokens.
        grammar = "root ::= " + " ".join(f"<[{token}]>" for token in tokenizer.encode(f"{THOUGHT}Yes"))
        thinker = scorer_at(url, extra_body={"grammar": grammar}).with_thinking(Thinking(True, tokens=16))
        (thought,) = thinker.generate([QUESTION], GREEDY._replace(stop=("m",)), "float32")
        assert thinker.thinks and not thinker.has(protocols.Prefill)
        assert (thought.reasoning, thought.answer) == ("Hm.", "Yes")
        np.testing.assert_allclose(yes_and_no(thinker), expected, atol=0.1)  # the rarer wordings are not listed


def check_ollama(path, expected):
    with ollama.serving(path, {"thinker": GO_THINKER}, context_length=128) as url:
        plain = scorer_at(url)
        np.testing.assert_allclose(yes_and_no(plain), expected, atol=0.02)
        assert plain.notes["thinking_fields"] == {"reasoning_effort": "none"} and not plain.thinks
        assert plain.notes["system_in_user_turn"] and not plain.departures
        assert not plain.has(protocols.Prefill) and not plain.has(protocols.Likelihood)

        turns = zip(("user", "assistant", "user"), ("a " * 70, "b " * 70, "Hello."), strict=True)
        too_long = [chat.conversation("Long", None, "a " * 140), [{"role": r, "content": text} for r, text in turns]]
        replies = plain.generate([QUESTION, "Once upon", *too_long], Sampling(max_tokens=2), "float32")
        causes = [one.failure and one.failure.cause for one in replies]
        # Its template makes it think even after plain text, where no switch reaches it.
        assert causes == [None, Fault.OUT_OF_TOKENS, Fault.PROMPT_CUT, Fault.PROMPT_CUT]
        assert plain.departures == ["server-penalty", "server-template", "server-top-k"]

        thinker = plain.with_thinking(Thinking(True, tokens=2))
        (spent,) = thinker.generate([QUESTION], GREEDY, "float32")
        assert thinker.thinks and spent.reasoning and spent.failure.cause == Fault.OUT_OF_TOKENS
        assert not thinker.has(protocols.ChatNextToken)


@pytest.mark.real_model
def test_llama_cpp_and_ollama_answer_as_the_local_model_does(tmp_path, capsys):
    """One test, so that one worker writes the model once."""
    path, local = tmp_path / "smol.gguf", fairjax.load(support.SMOLLM, dtype="checkpoint")
    model, tokenizer = support.reference(support.SMOLLM)
    llama_cpp.write_model(model, tokenizer, path, "F32")

    def in_pytorch(text):
        log_probs = model(**tokenizer(text, return_tensors="pt")).logits[0, -1].log_softmax(-1).detach()
        ids = ([tokenizer.encode(space + word)[0] for word in words for space in ("", " ")] for words in YES_AND_NO)
        return [float(log_probs[one].logsumexp(0)) for one in ids]

    check_llama_cpp_against_the_local_model(path, local, capsys)
    with notices.collected():
        prompt = tokenizer.apply_chat_template(QUESTION, tokenize=False, add_generation_prompt=True)
        check_llama_cpp_with_a_thinking_template(path, tokenizer, in_pytorch(f"{prompt}<think>\n{THOUGHT}"))
        check_ollama(path, in_pytorch("<|im_start|>user\nBe fair.\n\nIs 3 odd?<|im_end|>\n<|im_start|>assistant\n"))
