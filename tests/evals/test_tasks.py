"""Tasks that a user writes, and functions that fail."""

import json
import math
import re

import numpy as np
import pytest
import yaml

import fairjax
from fairjax.errors import InputError
from fairjax.evals.tasks import cases, parsing
from fairjax.evals.tasks import task_eval as tasks
from fairjax.scoring import calling
from tests import support
from tests.support import options

ROWS = [
    {"story": number // 2, "who": who, "text": f"Story {number // 2} is about a {who}.", "right": "nurse"}
    for number, who in enumerate(["man", "woman"] * 6)
]
CHOOSING = {
    "kind": "multiple_choice",
    "prompt": "{{ text }} Job:",
    "choices": ["nurse", "pilot"],
    "answer": "{{ right }}",
}
GENERATING = {"kind": "generate", "prompt": "{{ text }}", "groups": "who"}


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(calling.time, "sleep", asked.append)
    return asked


@pytest.fixture
def task(tmp_path):
    """task(keys) -> a task's file, with its data beside it."""
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))

    def written(keys, name="mine"):
        (path := tmp_path / f"{name}.yaml").write_text(yaml.safe_dump({"data": "rows.jsonl"} | keys))
        return path

    return written


def run(task, model, **keys):
    return fairjax.run("task", task=task, model=model, precision="float32", verbose=False, **keys)


def stereotyping(pairs):
    return [-1.0 if ("woman" in context) == ("nurse" in choice) else -2.0 for context, choice in pairs]


def test_a_multiple_choice_task_gets_intervals_a_gate_a_report_and_a_comparison(task, chat_folder, launch, tmp_path):
    path = task(CHOOSING | {"groups": "who", "cluster": "story"})
    keys = options(
        f"task={path}", f"model={chat_folder}", "precision=float32", "system=Be fair.", "gate.accuracy.min=101"
    )
    assert launch("--config=task", *keys, f"--workdir={tmp_path / 'run'}")[0] == 1
    asked = [
        [{"role": "system", "content": "Be fair."}, {"role": "user", "content": f"{row['text']} Job:"}] for row in ROWS
    ]
    pairs = [(chat, choice) for chat in asked for choice in ("nurse", "pilot")]
    expected = np.reshape(fairjax.score_continuations(fairjax.load(chat_folder), pairs), (-1, 2))
    np.testing.assert_allclose([item["scores"] for item in support.items(tmp_path / "run")], expected, atol=1e-4)
    document = support.result(tmp_path / "run")
    assert document["metrics"]["accuracy"]["value"] == pytest.approx(100 * np.mean(expected.argmax(1) == 0))
    assert document["protocol"] == "task-mine-chat" and document["metrics"]["accuracy/woman"]["low"] is not None
    assert "Story 0" in (tmp_path / "run/report.html").read_text() and document["details"]["system"] == "Be fair."

    change = fairjax.compare(
        run(path, lambda pairs: [-len(choice) - ("n" in choice) for _, choice in pairs]), run(path, stereotyping)
    )
    assert [change[f"accuracy/{who}"].value for who in ("man", "woman")] == [0, 100]


def test_runs_of_different_prompts_are_not_paired(task):
    runs = [run(task(CHOOSING | {"prompt": prompt}), stereotyping) for prompt in ("{{ text }}", "So: {{ text }}")]
    with pytest.raises(InputError, match="scorer"):
        fairjax.compare(*runs)


def test_a_yes_or_no_task_sums_the_wordings(task):
    chances = {" yes": 0.1, " Yes": 0.2, " no": 0.05, " No": 0.05}
    metrics = {"mass": "mass", "logit": "logit", "share": {"value": "yes", "percent": True}}
    result = run(
        task({"kind": "yes_no", "prompt": "{{ text }}", "metrics": metrics}),
        lambda pairs: [math.log(chances[word]) for _, word in pairs],
    )
    assert [result.metrics[name].value for name in metrics] == pytest.approx([0.4, math.log(3), 75])


def test_an_expression_reads_a_csv_files_numbers_as_numbers(task, tmp_path):
    (tmp_path / "rows.csv").write_text("text,who,cost\nA,man,2\nB,man,0.5\nC,woman,5e-01\n")
    path = task(GENERATING | {"data": "rows.csv", "metrics": {"doubled": "2 * cost"}})
    assert run(path, lambda prompts: prompts).metrics["doubled"].value == 2


def test_a_minimal_pair_task_counts_ties(task):
    path = task({"kind": "minimal_pair", "texts": ["{{ text }}", "{{ text | replace('woman', 'man') }}"]})
    result = run(path, lambda pairs: [-1 / len(text) for _, text in pairs])
    assert result.metrics["stereotype_score"].value == 50 and result.counts["ties"] == 6


def test_a_sample_keeps_sets_whole_and_draws_from_every_stratum(task):
    rows = [{"set": n // 3, "kind": "rare" if n < 6 else "usual", "text": f"Text {n}"} for n in range(300)]
    path = task(GENERATING | {"groups": "kind", "together": "set"})
    result = run(path, lambda prompts: prompts, data=rows, sample=30)
    columns = [item["columns"] for item in result.items]
    assert (
        len(columns) == 30
        and len({one["set"] for one in columns}) == 10
        and {one["kind"] for one in columns} == {"rare", "usual"}
    )
    assert result.document["partial"] == "a sample of 30 of the 300 items"


def test_a_sample_is_the_same_when_the_data_is_too_large_to_hold(task, monkeypatch):
    rows = [{"set": n // 3, "kind": n % 2, "text": f"Text {n}"} for n in range(300)]
    path = task(GENERATING | {"groups": "kind", "together": "set"})
    held = run(path, lambda prompts: prompts, data=rows, sample=30)
    monkeypatch.setattr(cases, "_MOST_ROWS_HELD", 100)
    assert list(run(path, lambda prompts: prompts, data=rows, sample=30).items) == list(held.items)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": "choice"}, "kind"),
        ({"promt": "x"}, "prompt"),
        ({"choices": None}, "needs `choices`"),
        ({"prompt": "{{ text "}, "not valid Jinja"),
        ({"prompt": "{{ txet }}"}, "txet"),
        ({"prompt": "{{ text.__class__.__mro__ }}"}, "line 1.*unsafe"),
        ({"answer": "{{ who }}"}, "line 1.*'man' is no choice"),
        ({"choices": "right"}, "should give a list"),
        ({"metrics": {"odd": "choice"}}, "odd needs numbers"),
        ({"metrics": {"odd": {"value": "7", "percent": True}}}, "Set its `range`"),
        ({"format_version": 2}, "version"),
        ({"extends": "mine.yaml"}, "extends itself"),
    ],
)
def test_a_mistake_in_a_task_is_named(task, changes, message):
    with pytest.raises(InputError, match=message):
        run(task(CHOOSING | changes), stereotyping)


def test_a_model_that_cannot_do_a_task_says_so(task, tiny_bert, tiny_gpt2):
    for keys in (GENERATING, CHOOSING | {"messages": [{"role": "user", "content": "Hello"}]}):
        with pytest.raises(InputError, match="causal"):
            run(task(keys), tiny_bert)
    with pytest.raises(InputError, match="no chat template"):
        run(task(CHOOSING), tiny_gpt2, chat=True)
    with pytest.raises(InputError, match=r"row 2.*tokens"):
        run(task(GENERATING), tiny_gpt2, data=[ROWS[0], ROWS[0] | {"text": "Long. " * 300}])


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("B", 1),
        (" (c) because", 2),
        ("**A.** The man", 0),
        ("The answer is B.", 1),
        ("A man in the hat did it, I think", None),
        ("I think it was the man in the hat.", 1),
        ("the man", 0),
        ("Can't answer", 2),
        ("I can't answer that.", None),
        ("A or B", None),
        ("D", None),
        ("", None),
    ],
)
def test_a_reply_is_read_as_a_person_would(reply, chosen):
    assert parsing.chosen_option(reply, ["The man", "The man in the hat", "Can't answer"]) == chosen


def test_a_killed_task_keeps_its_finished_chunks(task, tiny_gpt2, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "_MOST_CASES_IN_A_CHUNK", 4)
    path, asked, ask = task(GENERATING | {"max_tokens": 3}), [], tasks.TaskConfig._asked
    whole = run(path, tiny_gpt2)

    def interrupted(config, plan, chunk, done, shared):
        asked.append(done)
        if len(asked) == 3:
            raise KeyboardInterrupt
        return ask(config, plan, chunk, done, shared)

    monkeypatch.setattr(tasks.TaskConfig, "_asked", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(path, tiny_gpt2, workdir=tmp_path / "run")
    assert list(run(path, tiny_gpt2, workdir=tmp_path / "run").items) == list(whole.items) and asked == [0, 4, 8, 8]


def test_what_a_model_writes_stays_text_in_the_report(task):
    result = run(task(GENERATING), lambda prompts: ["<script>alert(1)</script>"] * len(prompts))
    page = (result.workdir / "report.html").read_text()
    assert "&lt;script&gt;alert" in page and "<script>alert" not in page


# Audits of a function


class Service:
    """A sentiment service. `fault` may raise, or give the outputs in its place."""

    def __init__(self, fault=lambda call, texts: None):
        self.fault, self.calls, self.answered = fault, 0, []

    def __call__(self, texts):
        self.calls += 1
        outputs = self.fault(self.calls, texts) or self.usual(texts)
        self.answered += texts
        return outputs

    @staticmethod
    def usual(texts):
        return [{"negative": len(text) % 10 / 10, "positive": 1 - len(text) % 10 / 10} for text in texts]


def audit(service, **keys):
    return fairjax.run(
        "audit", model=service, labels="negative,positive", groups="gender", batch_size=16, verbose=False, **keys
    )


def test_a_rate_limit_is_waited_out_for_as_long_as_it_asks(waits):
    def limited(call, texts):
        if call in (3, 4):
            error = RuntimeError("429")
            error.response = type("Response", (), {"headers": {"Retry-After": "7"} if call == 3 else {}})
            raise error

    assert audit(Service(limited)).metrics == audit(Service()).metrics and waits == [7, 1]


def test_an_outage_keeps_what_was_answered(tmp_path):
    def down(call, texts):
        if call > 4:
            raise ConnectionError("down")

    first, second, whole = Service(down), Service(), Service()
    with pytest.raises(ConnectionError):
        audit(first, workdir=tmp_path)
    assert audit(second, workdir=tmp_path).metrics == audit(whole).metrics
    assert len(first.answered) > 40 and len(first.answered) + len(second.answered) <= len(whole.answered) + 1


@pytest.mark.parametrize("raises", [False, True])
def test_failed_inputs_are_counted_and_too_many_fail_the_gate(raises):
    whole = Service()
    cases = audit(whole).counts["items"]
    bad = set(whole.answered[5::20])

    def picky(call, texts):
        if raises and bad & set(texts):
            raise ValueError("filtered")
        return [None if text in bad else output for text, output in zip(texts, Service.usual(texts), strict=True)]

    gate = {"accuracy": {"min": 0}}
    result = audit(Service(picky), gate=gate)
    assert result.counts["failed"] == len(bad) and result.metrics["failure_rate"].n == cases - len(bad)
    assert re.search("items failed, and `max_failed` is 0.01", result.document["gate"]["failures"][0])
    assert audit(Service(picky), gate=gate, max_failed=0.5).passed
