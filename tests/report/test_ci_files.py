"""junit.xml, summary.md and `assert_passed`: each tells the verdicts apart, and none keeps a stale pass."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.dom import minidom

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import fairjax
from fairjax.errors import printable
from fairjax.evals.verdict import Bound, expand_subgroups
from fairjax.report import junit, markdown
from tests import servers
from tests.verdicts.stand_ins import noise

ODD = "@octocat #1 <img src=x> [a](https://example.com) www.example.com `|\\| \x1b[0m\uffff]]>"
TASK = {"kind": "generate", "data": "rows.jsonl", "prompt": "{{ text }}", "groups": "group"}
TASK |= {"metrics": {"length": {"value": "lengths"}}, "checks": {"few_refusals": False}}


def reply(prompts):
    """About 3 words, and 13 for the odd group."""
    return ["word " * (3 + (noise(prompt) > 0.5) + 10 * ("odd" in prompt)) for prompt in prompts]


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(40)
    Path("mine.yaml").write_text(json.dumps(TASK))


def write_rows(count):
    rows = ({"text": f"{'even' if n % 4 else 'odd'} {n}", "group": "usual" if n % 4 else ODD} for n in range(count))
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


def run(gate, **keys):
    return fairjax.run("task", **{"task": "mine.yaml", "model": reply, "gate": gate, "verbose": False} | keys)


def outcomes(folder):
    """Each case's name, with the tag of its outcome and that tag's type."""
    (suite,) = minidom.parse(str(Path(folder, "junit.xml"))).getElementsByTagName("testsuite")
    tags = {"failures": "failure", "errors": "error", "skipped": "skipped", "tests": "testcase"}
    assert all(int(suite.getAttribute(key)) == len(suite.getElementsByTagName(tag)) for key, tag in tags.items())
    return {
        case.getAttribute("name"): " ".join(
            f"{tag} {one.getAttribute('type')}".strip()
            for tag in ("failure", "error", "skipped")
            for one in case.getElementsByTagName(tag)
        )
        for case in suite.getElementsByTagName("testcase")
    }


def inline_tokens(text):
    return [child for token in MarkdownIt().enable("table").parse(text) for child in token.children or ()]


def check_stays_text(tokens):
    """GitHub makes its mentions and links from the text that is left once Markdown is parsed, outside code."""
    assert {token.type for token in tokens} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not [token for token in tokens if token.type == "text" and re.search(r"[@#<$]|://|www\.", token.content)]


@pytest.mark.parametrize(
    ("most", "keys", "cases", "title", "raised"),
    [
        (50, {}, ["", ""], "Passed", None),
        (1, {}, ["failure fail", ""], "Failed", fairjax.GateFailed),
        (6, {}, ["error inconclusive", ""], "Inconclusive", fairjax.GateInconclusive),
        (50, {"limit": 30}, ["", "error inconclusive"], "Inconclusive", fairjax.GateInconclusive),
        (None, {}, ["skipped"], "No verdict", fairjax.InputError),
    ],
)
def test_each_verdict_is_told_apart(most, keys, cases, title, raised):
    result = run({"length": {"max": most}} if most else {}, workdir="run", **keys)
    assert list(outcomes("run").values()) == cases and f"fairjax: {title}\n" in Path("run/summary.md").read_text()
    if raised is None:
        return fairjax.assert_passed(result)
    with pytest.raises(raised) as caught:
        fairjax.assert_passed(result)
    for reason in result.verdict.reasons if most else ():
        assert reason.message in str(caught.value) and reason.message in Path("run/junit.xml").read_text()


def test_the_helper_needs_no_pytest():
    program = "import sys; sys.modules['pytest'] = None; import fairjax; fairjax.assert_passed(None)"
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "needs the result of fairjax.run, not None" in errors


def test_a_pattern_bounds_the_subgroup_that_the_overall_figure_hides_and_its_name_stays_text():
    assert run({"length": {"max": 9}}).passed
    result = run({"length/*": {"max": 9}})
    (failed,) = (name for name, outcome in outcomes(result.workdir).items() if outcome)
    assert failed.startswith("length/@octocat #1 <img src=x>") and len(outcomes(result.workdir)) == 4
    tokens = inline_tokens((result.workdir / "summary.md").read_text().removeprefix(markdown.OPENING))
    check_stays_text(tokens)
    assert sum(token.content == "fail" for token in tokens) == 1 and any("@octocat" in one.content for one in tokens)


def test_a_pattern_yields_to_a_closer_name_and_never_vanishes():
    low, high = Bound(max=1), Bound(max=2)
    gate = {"a/x/1": low, "a/x/*": high, "a/*": low, "b/*": low}
    expected = {"a": low, "a/x": high, "a/x/1": low, "a/x/2": high, "a/xy": low, "b/*": low}
    assert expand_subgroups(gate, ["a", "a/x", "a/x/1", "a/x/2", "a/xy", "ab"]) == expected


@pytest.mark.parametrize(("job", "most", "outcome"), [("task", 9, "fail"), ("task", 20, "pass"), ("suite", 9, "fail")])
def test_a_pattern_stops_a_run_early(job, most, outcome):
    write_rows(1300)
    keys = {"task": "mine.yaml", "model": reply} if job == "task" else {"tasks": "mine.yaml", "models": reply}
    keys |= {"quality_data": None} if job == "suite" else {}
    result = fairjax.run(job, gate={"length/*": {"max": most}}, sample="auto", verbose=False, **keys)
    assert result.verdict.outcome == outcome and result.counts.get("asked", result.counts["items"]) < 400


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*'`*_[]()<>@#\\|&~$:!.-1a \n"', "www.", "http://", "&amp;"]) | st.text(max_size=1)))
def test_any_text_stays_text(parts):
    text = "".join(parts)
    tokens = inline_tokens(markdown.text(text))
    check_stays_text(tokens)
    shown, written = "".join(token.content for token in tokens), " ".join(printable(text).split())
    assert shown.replace("`", "") == written.replace("`", "")
    assert minidom.parseString(junit.unfinished(text + "\ud800")).getElementsByTagName("error")


def test_a_summary_of_any_size_fits_in_a_comment_and_keeps_its_outcome():
    document = run({"length": {"max": 1}}).document
    long = ["\U0001f600 " * 2000] * 500
    document["gate"]["failures"], document["details"]["not_tested"] = long, long
    document["bounds"] |= {f"{number} {name}": {"max": 1} for number, name in enumerate(long)}
    text = markdown.render(document)
    assert 50_000 < len(text.encode()) < 65_536 and "fairjax: Failed" in text and "The rest is in" in text


@pytest.mark.parametrize(
    "mistake",
    [
        ["--limt=3"],
        ["--seed=1", "--seed=2"],
        ["--data=none.csv", "--overwrite"],
        ["--gate.length.min=1"],
        ["stray"],
        [],
    ],
)
def test_a_command_that_fails_withdraws_the_pass_and_keeps_the_run(launch, mistake):
    with servers.serving() as server:
        command = ["task", "--task=mine.yaml", f"--model={server.url}", "--gate.length.max=9", "--workdir", "run"]
        assert launch(*command)[0] == 0 and not any(outcomes("run").values())
        stored = Path("run/result.json").read_bytes()
        assert launch(*command, "--help")[0] == 0 and not any(outcomes("run").values())
        assert launch(*command, *mistake)[0] == 2
    assert list(outcomes("run").values()) == ["error unfinished"] and Path("run/result.json").read_bytes() == stored
    assert "No result" in Path("run/summary.md").read_text()


def test_no_pass_is_there_during_a_run_or_after_a_failed_call():
    def watching(prompts):
        seen.append(outcomes("run"))
        return reply(prompts)

    keys, seen = {"gate": {"length": {"max": 50}}, "workdir": "run", "overwrite": True}, []
    run(**keys)
    assert run(**keys, model=watching).passed and seen[0] == {"the run finishes": "error unfinished"}
    with pytest.raises(fairjax.InputError):
        run(**keys, limt=3)
    assert "limt" in Path("run/junit.xml").read_text()


def test_the_finished_runs_own_command_restores_its_files(launch, tiny):
    command = ["perplexity", f"--model={tiny('gpt2')}", "--limit=2", "--workdir=run"]
    assert launch(*command)[0] == 0
    written = Path("run/summary.md").read_text()
    assert launch(*command, "--limt=3")[0] == 2 and Path("run/summary.md").read_text() != written
    assert "already finished" in launch(*command)[2] and Path("run/summary.md").read_text() == written


def test_the_users_own_files_are_left_alone():
    Path("summary.md").write_text("Mine")
    run({}, workdir=".")
    with pytest.raises(fairjax.InputError):
        run({}, workdir=".", limt=3)
    assert Path("summary.md").read_text() == "Mine" and list(outcomes(".").values()) == ["error unfinished"]
