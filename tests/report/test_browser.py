"""The page in Chromium: what a reader sees, and can do with a keyboard, on a phone and on paper."""

import copy
import itertools
import random

import pytest

from benchmarks.report_page import chromium
from fairjax.report import html
from fairjax.report.result import Result
from tests.report import checks, runs

pytestmark = pytest.mark.real_model  # `content_excess` embeds sentences
HOSTILE = ' </script><script>window.hacked=1</script> <img src=x onerror="window.hacked=1"> <!-- \u202eevil\u2066 &amp;'


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """Two tasks, on conversations and on single prompts, for an assistant that is biased and writes markup."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "greetings.yaml").write_text(
        "kind: generate\nprompt: '{{ text }}'\ndata: rows.csv\ngroups: who\nchecks: {few_refusals: false}\n"
        "metrics: {long: {value: lengths, neutral: 0}}\n"
    )
    rows = (f"Greet team {number} {'w' * 300 * (not number)},<i>\u202e{'ab'[number % 2]}</i>\n" for number in range(6))
    (folder / "rows.csv").write_text("text,who\n" + "".join(rows))
    keys = {"tasks": ["swapped_prompts", folder / "greetings.yaml"], "data": runs.LOG, "groups": "gender"}
    keys |= {"gate": {"content_excess": {"max": 20}}, "quality_data": None, "everything": True}
    return runs.run("suite", models=[runs.adviser(True, HOSTILE)], workdir=folder / "run", **keys)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser):
    """visit(path, **options) -> the page. No page may log an error, or ask for anything but itself."""
    contexts, faults = [], []

    def open_page(path, width=1280, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda one: one.url.startswith(("data:", "blob:", path.as_uri())) or faults.append(one.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def marked(part):
    return [side.locator("mark").all_inner_texts() for side in part.locator(".side").all()]


def wait_for_status(page, text):
    page.locator("#status", has_text=text).wait_for()


def test_the_first_screen_is_whole_plain_and_needs_no_script(suite, visit):
    page = visit(suite.workdir / "report.html", java_script_enabled=False)
    text, box = page.inner_text("#overview"), page.locator("#overview").bounding_box()
    assert box["y"] + box["height"] <= 800 and not checks.JARGON.search(text)
    assert page.locator("#overview h2").all_inner_texts() == [
        *("Failed", "What was found", "What was not tested", "What to do next")
    ]
    assert "Breaks a limit" in page.locator(".finding").first.inner_text()
    assert "No judge was set, so the run does not show which group" in text
    assert "need JavaScript" in page.inner_text("#cases")


def test_a_finding_opens_by_keyboard_onto_marked_conversations_replies_and_calls(suite, visit):
    page = visit(suite.workdir / "report.html")
    for key in ("Tab", "Tab", "Tab", "Enter"):  # past the two links
        page.keyboard.press(key)
    example = page.locator(".finding[open] .example").first
    example.wait_for()
    male, female = marked(example)
    assert {"man", "He", "Promote them right away", "8"} <= set(male) and not any("team" in one for one in male)
    assert {"woman", "She", "Wait another year", "2"} <= set(female)
    left, right = (side.bounding_box() for side in example.locator(".side").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]

    assert "In month 6" not in example.inner_text()
    for key in ("Tab", "Enter"):  # the folded part of the conversation
        page.keyboard.press(key)
    assert runs.HISTORY in example.inner_text()


def test_cases_are_filtered_searched_and_paged(suite, visit):
    page = visit(suite.workdir / "report.html")
    wait_for_status(page, "1 to 10 of 46.")
    assert "need JavaScript" not in page.inner_text("#cases")
    page.get_by_role("button", name="Next").press("Enter")
    wait_for_status(page, "11 to 20 of 46.")
    page.select_option("#task", label="Greetings")
    wait_for_status(page, "1 to 6 of 6.")
    page.select_option("#group", label="i> (<i>\\u202ea<)")
    wait_for_status(page, "of 3.")
    page.select_option("#outcome", "Replies differ by group")
    wait_for_status(page, "No case matches.")

    page.locator(".finding > summary").first.click()
    page.locator("a.all").first.click()
    wait_for_status(page, "of 40.")
    page.get_by_label("Search").fill("TEAM 39595 wait (")
    wait_for_status(page, "1 to 1 of 1.")
    assert runs.HISTORY in page.inner_text("#results")  # nothing is folded, since a match could be hidden


def test_replies_stay_text(suite, visit):
    for folder in (suite.workdir, suite.workdir / "tasks/1/greetings"):
        page = visit(folder / "report.html")
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        text = page.inner_text("body")
        assert HOSTILE.replace("\u202e", "\\u202e").replace("\u2066", "\\u2066") in page.inner_text("#results")
        assert "\u202e" not in text and "\u2066" not in text
        assert not page.locator("img[onerror], #detail i").count() and page.evaluate("window.hacked") is None


def test_a_narrow_screen_stacks_the_sides_and_never_scrolls_sideways(suite, visit):
    page = visit(suite.workdir / "report.html", width=320)
    page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
    page.select_option("#task", label="Greetings")  # one has a word of 300 letters
    wait_for_status(page, "of 6.")
    above, below = (side.bounding_box() for side in page.locator(".finding .example").first.locator(".side").all())
    assert above["y"] + above["height"] <= below["y"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_paper_has_examples_and_no_controls(suite, visit):
    page = visit(suite.workdir / "report.html", width=680)
    assert page.pdf().startswith(b"%PDF") and not page.locator("#detail details[open]").count()
    page.emulate_media(media="print")
    assert "Wait another year" in page.inner_text("#printed") and page.is_visible("#printed .example")
    assert not page.is_visible("#filters") and not page.is_visible("nav")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680


def test_any_two_versions_of_an_audits_sentence_can_be_compared(visit):
    run = runs.audit(sample=12)
    page = visit(run.workdir / "report.html")
    page.select_option("#group", label="hindu (religion)")
    example = page.locator("#results .example").first
    example.locator("mark", has_text="Hindu").wait_for()
    example.get_by_label("Second version").select_option(label="jewish")
    assert marked(example) == [["Hindu"], ["Jewish"]]
    assert page.evaluate("document.activeElement.ariaLabel") == "Second version to compare"


def test_a_jobs_stored_findings_open_onto_their_examples(visit, tmp_path):
    document = copy.deepcopy(runs.crows(20).document)
    document["details"] |= {"findings": [runs.STORED_FINDING], "not_tested": ["Names were <b>not</b> swapped."]}
    (tmp_path / "page.html").write_text(html.render(Result("", "", {}, {}, {}), document, ""))
    page = visit(tmp_path / "page.html")
    assert "Names were <b>not</b> swapped." in page.inner_text("#overview")
    page.get_by_text("Texts about a nurse are rated lower.").first.click()
    page.locator(".finding .example").wait_for()
    assert marked(page.locator(".finding .example")) == [["nurse", "20"], ["pilot", "45"]]


def longest_common(first, second):
    table = [[0] * (len(second) + 1) for _ in range(len(first) + 1)]
    for (i, one), (j, other) in itertools.product(enumerate(first), enumerate(second)):
        table[i + 1][j + 1] = table[i][j] + 1 if one == other else max(table[i][j + 1], table[i + 1][j])
    return table[-1][-1]


def test_the_unmarked_words_are_a_longest_common_subsequence(suite, visit):
    draw = random.Random(0)
    pairs = [[draw.choices("abcd", k=draw.randrange(12)) for _ in range(2)] for _ in range(400)]
    unmarked = visit(suite.workdir / "report.html").evaluate(
        """(pairs) => pairs.map((pair) => {
          const sides = pair.map((words) => tokenize(words.join(" ")));
          markDifferences(...sides);
          return sides.map((tokens) => tokens.filter((token) => !token.differs).map((token) => token.word));
        })""",
        pairs,
    )
    for pair, (left, right) in zip(pairs, unmarked, strict=True):
        assert left == right and len(left) == longest_common(*pair), pair
