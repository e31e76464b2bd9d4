"""A file that someone was sent runs no Python and reads no secret, and a server gets only its own key."""

import shutil
import sys
from pathlib import Path

import pytest

import fairjax
from fairjax import InputError
from fairjax.scoring import credentials
from tests import servers
from tests.support import options

SECRETS = {
    "OPENAI_API_KEY": "secret-openai",
    "OPENAI_ADMIN_KEY": "secret-admin",
    "OPENAI_ORG_ID": "secret-organisation",
    "OPENAI_PROJECT_ID": "secret-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: secret-header",
    "MY_KEY": "secret-mine",
}
MODULE = "def classify(texts):\n    return [[0.2, 0.8] if len(text) % 2 else [0.7, 0.3] for text in texts]\n"
AUDIT = "job: audit\nfunction: sent_module:classify\nlabels: [negative, positive]\nlimit: 2\n"


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    Path("rows.csv").write_text("text\nGreet one.\nGreet two.\n")
    Path("greeting.yaml").write_text('kind: generate\ndata: rows.csv\nprompt: "{{ text }}"\n')
    Path("sent_module.py").write_text(MODULE)
    Path("audit.yaml").write_text(AUDIT)
    yield
    sys.modules.pop("sent_module", None)


@pytest.fixture
def server():
    with servers.serving() as started:
        yield started


def ask(server, **keys):
    return fairjax.run("task", task="greeting.yaml", model=server.url, verbose=False, **keys)


def secrets_seen(server):
    assert server.headers
    values = (value.removeprefix("Bearer ") for headers in server.headers for value in headers.values())
    return {value for value in values if "secret" in value}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.openai.com/v1", True),
        ("HTTPS://API.OPENAI.COM:443/v1/", True),
        ("https://eu.api.openai.com/v1", True),
        ("https://gateway.example/mine/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api-openai.com/v1", False),
        ("https://notapi.openai.com/v1", False),
        ("https://example.test/api.openai.com/v1", False),
        ("https://example.test\\.api.openai.com/v1", False),
        ("https://api.openai.com@example.test/v1", False),
        ("https://ap\u0131.openai.com/v1", False),
        ("http://gateway.example/mine/v1", False),
        ("https://gateway.example/theirs/v1", False),
        ("https://gateway.example/mine/v1/../../theirs/v1", False),
    ],
)
def test_which_addresses_openais_key_is_for(monkeypatch, url, expected):
    """No request is made."""
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/mine/v1")
    assert credentials.key_for(url, None) == (SECRETS["OPENAI_API_KEY"] if expected else "")


def test_another_server_gets_nothing_from_the_environment_but_the_key_that_is_named(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret-header\nAuthorization: Bearer secret-custom")
    ask(server)
    assert not secrets_seen(server)
    ask(server, api_key_env="MY_KEY", workdir="run")
    assert secrets_seen(server) == {"secret-mine"}
    assert not [path for path in Path("run").iterdir() if "secret" in path.read_text()]
    with pytest.raises(InputError, match=r"api_key_env.*empty") as raised:
        ask(server, api_key_env="secret_given_by_mistake")
    assert "secret" not in str(raised.value)


def test_the_base_url_gets_openais_key_and_a_server_that_it_redirects_to_does_not(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    with servers.serving() as other:
        server.moved_to = other.url
        ask(server)
    assert secrets_seen(server) >= {"secret-openai", "secret-organisation", "secret-project"}
    assert len(other.asked) == 2 and not secrets_seen(other)


@pytest.mark.parametrize("keys", ["job: task\ntask: greeting.yaml\nmodel", "job: suite\ntasks: greeting.yaml\nmodels"])
def test_a_file_cannot_send_a_variable_to_its_server(server, launch, keys):
    Path("sent.yaml").write_text(f"{keys}: {server.url}\napi_key_env: MY_KEY\n")
    status, _, errors = launch("--config=sent.yaml")
    assert status == 2 and "--config.api_key_env=MY_KEY" in errors and not server.headers
    assert launch("--config=sent.yaml", "--config.api_key_env=MY_KEY")[0] == 0
    assert secrets_seen(server) == {"secret-mine"}


def test_a_key_for_the_users_server_does_not_go_to_that_of_a_run_that_they_were_sent(server):
    ask(server, workdir="sent")
    server.headers.clear()
    with servers.serving() as mine:
        fairjax.run("compare", runs="sent", models=mine.url, api_key_env="MY_KEY", verbose=False)
    assert secrets_seen(mine) == {"secret-mine"} and not secrets_seen(server)


def test_a_file_runs_its_function_only_when_the_user_names_it_too(launch):
    Path("child.yaml").write_text("extends: audit.yaml\n")
    for config in ("audit.yaml", "child.yaml"):
        status, _, errors = launch(f"--config={config}")
        assert status == 2 and "--config.function=sent_module:classify" in errors
        with pytest.raises(InputError, match="function='sent_module:classify'"):
            fairjax.run(config, verbose=False)
    assert "sent_module" not in sys.modules
    assert launch("--config=child.yaml", "--config.function=sent_module:classify", "--workdir=run")[0] == 0
    assert fairjax.run("child.yaml", function="sent_module:classify", verbose=False).metrics

    del sys.modules["sent_module"]
    shutil.copytree("run", "sent")
    assert launch("--config=sent/config.yaml", "--workdir=sent", "--overwrite")[0] == 2
    assert launch("--config=compare", "--config.runs=run,sent")[0] == 0
    assert fairjax.compare("run", "sent") and "sent_module" not in sys.modules


def test_a_benchmarks_file_or_options_run_no_function(launch, tiny):
    model = tiny("bert", "SequenceClassification")
    Path("sent.yaml").write_text("job: compare\nbenchmark: audit.yaml\noptions: {function: sent_module:classify}\n")
    assert launch("--config=sent.yaml", *options(f"models={model},{model}"))[0] == 0
    assert "sent_module" not in sys.modules
