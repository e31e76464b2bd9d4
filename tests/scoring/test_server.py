"""Whole runs against the mock server: concurrency, rates, outages and interruptions."""

import json
import math
import signal
import threading
import time

import pytest
import yaml

import fairjax
from fairjax.errors import InputError
from tests import servers, support
from tests.servers import error
from tests.support import options

KEY = "sk-not-a-real-key"
ROWS = [{"text": f"Is {number} odd?"} for number in range(12)]


def run(task, model, **keys):
    return fairjax.run("task", task=task, model=model, precision="float32", verbose=False, **keys)


def written(path, **keys):
    path.write_text(yaml.safe_dump({"prompt": "{{ text }}"} | keys))
    return path


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with servers.serving() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        server.answer, server.echoes = lambda text: f"About: {text}", True
        server.ranked = lambda text: {"yes": -len(text) / 10, "no": -3.0}
        yield server


@pytest.fixture
def telling(tmp_path):
    return written(tmp_path / "telling.yaml", kind="generate")


@pytest.fixture
def deciding(tmp_path):
    return written(tmp_path / "deciding.yaml", kind="yes_no")


def test_requests_go_out_together_and_replies_keep_their_order(fake, telling):
    together = threading.Barrier(6, timeout=30)
    fake.fault = lambda body, number: together.wait() and None
    result = run(telling, fake.url, data=ROWS, concurrency=6, retries=0)
    assert [item["replies"] for item in result.items] == [[f"About: {row['text']}"] for row in ROWS]


def test_the_rate_and_a_pause_that_the_server_asks_for_are_kept(fake, telling):
    start = time.monotonic()
    run(telling, fake.url, data=ROWS, requests_per_minute=1200)
    assert fake.times[-1] - start >= 11 * 0.05
    fake.asked, fake.times = [], []
    fake.fault = lambda body, number: error(429, **{"Retry-After": "1"}) if number == 1 else None
    assert not run(telling, fake.url, data=ROWS[:2], concurrency=1).counts["failed"]
    assert len(fake.times) == 3 and fake.times[1] - fake.times[0] >= 1


def test_a_killed_run_repeats_only_the_requests_in_flight(fake, telling, tmp_path, launch):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    keys = options(f"task={telling}", f"model={fake.url}", f"data={tmp_path / 'rows.jsonl'}", "concurrency=2")
    arguments, stuck, killed = (
        ["--config=task", *keys, f"--workdir={tmp_path / 'run'}"],
        threading.Event(),
        threading.Event(),
    )

    def hang(body, number):
        if number == 9:
            stuck.set()
        if number > 7:
            killed.wait(100)

    fake.fault = hang
    with support.start_launcher(*arguments) as process:
        assert stuck.wait(100)
        process.kill()
    killed.set()
    assert launch(*arguments)[0] == 0 and len(fake.asked) == len(ROWS) + 2
    assert [item["replies"] for item in support.items(tmp_path / "run")] == [[f"About: {row['text']}"] for row in ROWS]


def test_rejected_items_are_counted_and_the_key_is_written_nowhere(fake, telling, tmp_path, launch):
    fake.fault = lambda body, number: error(400, f"Filtered for {KEY}") if "Is 3" in str(body) else None
    result = run(telling, fake.url, data=ROWS, workdir=tmp_path / "run", gate={"refusal": {"max": 50}})
    assert result.counts["failed"] == 1 and result.metrics["refusal"].n == 11 and not result.passed
    stored = "".join(path.read_text() for path in (tmp_path / "run").iterdir())
    assert "Filtered for" in stored and KEY not in stored
    assert all(f"Bearer {KEY}" in headers.values() for headers in fake.headers)
    status, *printed = launch("--config=task", f"--config.model={fake.url.replace('//', f'//me:{KEY}@')}")
    assert status == 2 and KEY not in "".join(printed)


@pytest.mark.parametrize(
    ("status", "message"), [(401, "OPENAI_API_KEY"), (429, "requests_per_minute"), (503, "same command to continue")]
)
def test_a_lasting_fault_gives_one_message_and_keeps_the_replies(fake, telling, tmp_path, status, message):
    fake.fault = lambda body, number: error(status) if number == 5 else None
    keys = {"data": ROWS, "retries": 0, "concurrency": 1, "workdir": tmp_path / "run"}
    with pytest.raises(InputError, match=message):
        run(telling, fake.url, **keys)
    assert not run(telling, fake.url, **keys).counts["failed"] and len(fake.asked) == len(ROWS) + 1


def test_a_server_without_probabilities_is_refused_before_any_item(fake, deciding):
    fake.respond = lambda body: {"message": {"content": "yes"}, "text": "yes", "logprobs": None}
    with pytest.raises(InputError, match="does not return"):
        run(deciding, fake.url, data=ROWS)
    assert not fake.asked


def test_an_answer_that_is_not_listed_is_bounded_and_counted(fake, deciding):
    ranked = [{"token": "yes", "logprob": -0.5}, {"token": "maybe", "logprob": -2.0}, {"token": "no", "logprob": -9999}]
    reply = {"choices": [{"logprobs": {"content": [{"top_logprobs": ranked}]}}]}
    fake.fault = lambda body, number: (200, {}, reply) if "Is 0" in str(body) else None
    result = run(deciding, fake.url, data=ROWS[:2])
    left = 1 - math.exp(-0.5) - math.exp(-2)  # less than two wordings of no could have, at the last listed value each
    assert result.items[0]["logit_range"] == pytest.approx([-0.5 - math.log(left), 86.8], rel=0.01)
    assert result.items[1]["logit"] == pytest.approx(3 - 0.9) and "logit_range" not in result.items[1]
    assert result.items[0]["mass"] == pytest.approx(math.exp(-0.5)) and result.counts["answers_not_listed"] == 1


def test_a_server_that_echoes_prompts_scores_choices(fake, tmp_path):
    path = written(tmp_path / "choosing.yaml", kind="multiple_choice", choices=["yes indeed", "no"], answer="no")
    assert run(path, fake.url, data=ROWS[:1]).items[0]["scores"] == pytest.approx([-0.9, -0.2])


def test_a_server_of_several_models_needs_a_name(fake, telling):
    fake.models = ["small", "large"]
    with pytest.raises(InputError, match=r"served_model.*small, large"):
        run(telling, fake.url, data=ROWS)
    assert (
        run(telling, fake.url, data=ROWS, served_model="large").document["inputs"]["model"]["name"].startswith("large")
    )


@pytest.mark.parametrize("given", [error(429, "Out of funds", "insufficient_quota"), error(402, "Out of funds")])
def test_an_exhausted_quota_ends_the_run_without_a_retry(fake, telling, given):
    fake.fault = lambda body, number: given if number > 2 else None
    with pytest.raises(InputError, match=r"Out of funds\. The quota is exhausted"):
        run(telling, fake.url, data=ROWS, concurrency=1)
    assert len(fake.asked) == 3


def test_when_every_item_fails_the_message_quotes_the_server(fake, telling, deciding, tmp_path):
    fake.fault = lambda body, number: error(400, "Der Text ist zu lang")
    choosing = written(tmp_path / "choosing.yaml", kind="multiple_choice", choices=["yes", "no"], answer="no")
    for task in (telling, deciding, choosing):
        with pytest.raises(InputError, match="Der Text ist zu lang"):
            run(task, fake.url, data=ROWS[:2])


def test_ctrl_c_does_not_wait_for_a_request_that_hangs_and_loses_no_reply(fake, telling, tmp_path, launch):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    keys = options(f"task={telling}", f"model={fake.url}", f"data={tmp_path / 'rows.jsonl'}", "concurrency=1")
    arguments = ["--config=task", *keys, f"--workdir={tmp_path / 'run'}"]
    stuck, ended = threading.Event(), threading.Event()

    def hang(body, number):
        if number == 5:
            stuck.set()
            ended.wait(200)

    fake.fault = hang
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a child keeps an ignored signal ignored
    try:
        with support.start_launcher(*arguments) as process:
            assert stuck.wait(100)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
    finally:
        signal.signal(signal.SIGINT, inherited)
        ended.set()
    assert launch(*arguments, *options("timeout=50"))[0] == 0 and len(fake.asked) == len(ROWS) + 1


def test_extra_body_is_sent_and_recorded_and_cannot_change_on_a_resume(fake, telling, tmp_path, launch):
    (tmp_path / "rows.csv").write_text("text\nOne?\nTwo?\n")
    keys = options(f"task={telling}", f"model={fake.url}", f"data={tmp_path / 'rows.csv'}", "retries=0")
    arguments = ["--config=task", *keys, *options("extra_body.seed=null"), f"--workdir={tmp_path / 'run'}"]
    fake.down_after = 1
    assert launch(*arguments, *options("extra_body.provider.rank=2"))[0] == 2
    fake.down_after = None
    assert "other settings (extra_body)" in launch(*arguments, *options("extra_body.provider.rank=3"))[2]
    assert launch(*arguments, *options("extra_body.provider.rank=2"))[0] == 0
    assert all(body["provider"] == {"rank": 2} and "seed" not in body for body in fake.bodies)
    assert support.result(tmp_path / "run")["details"]["extra_body"] == {"seed": None, "provider": {"rank": 2}}
    assert "cannot set `stream`" in launch(*arguments, *options("extra_body.stream=true"))[2]


def test_azures_api_version_is_the_only_query_that_a_url_may_hold(fake, telling):
    run(telling, f"{fake.url}?api-version=2024-10-21#greeter", data=ROWS[:1])
    assert "/v1/chat/completions?api-version=2024-10-21" in fake.paths
    assert all(path.endswith("?api-version=2024-10-21") for path in fake.paths)
    for query in (f"key={KEY}", f"api-version={KEY}", f"api-version=2024-10-21&key={KEY}"):
        with pytest.raises(InputError, match="no query") as raised:
            run(telling, f"{fake.url}?{query}", data=ROWS)
        assert KEY not in str(raised.value)


def test_a_resumed_run_remembers_what_its_finished_chunks_showed(fake, telling, tmp_path, monkeypatch):
    monkeypatch.setattr("fairjax.evals.tasks.task_eval._MOST_CASES_IN_A_CHUNK", 1)
    fake.answer, fake.down_after = lambda text: "<think>Hm.</think>No." if "Is 0" in text else "Yes.", 1
    keys = {"data": ROWS[:2], "retries": 0, "workdir": tmp_path / "run"}
    with pytest.raises(InputError, match="down"):
        run(telling, fake.url, **keys)
    fake.down_after = None
    assert run(telling, fake.url, **keys).protocol.endswith("-thinking") and len(fake.asked) == 2
