"""Times report.html in Chromium, for a run with many items."""

import argparse
import contextlib
import dataclasses
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from fairjax.evals.measurement import Item, Measurement, PackedItems
from fairjax.evals.tasks import definition, metric_sets
from fairjax.report import html, measurements, result

_PROGRAMS = "chromium", "chromium-browser", "google-chrome"
_OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
_CORPUS = Path(html.__file__).parents[1] / "data/resources/starter_corpus.txt"
# Each of these returns once the browser has drawn a frame with the result.
_FIRST_PAINT = "performance.getEntriesByName('first-contentful-paint')[0].startTime"
_NOTE_READY = """new MutationObserver(() => requestAnimationFrame(() => { window.readyAt = performance.now(); }))
  .observe(document, {subtree: true, attributeFilter: ['data-ready']})"""
_SET_FILTER = """([id, value]) => new Promise((resolve) => {
  const start = performance.now(), control = document.getElementById(id);
  const done = () => requestAnimationFrame(() => resolve(performance.now() - start));
  new MutationObserver(done).observe(document.getElementById('status'), {childList: true});
  control.value = value;
  control.dispatchEvent(new Event('input', {bubbles: true}));
})"""


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """Starts the Chromium on the PATH, without its background connections."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        raise RuntimeError(f"None of these is on the PATH: {', '.join(_PROGRAMS)}.")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=[*_OFFLINE.split(), "--disable-sync"])
        with contextlib.closing(browser):
            yield browser


def _items(count: int, reply_words: int) -> Iterator[Item]:
    """Yields items of `swapped_prompts`. Their words are drawn one by one, so they compress worse than real text."""
    words, draw = _CORPUS.read_text(encoding="utf-8").split(), random.Random(0)
    for number in range(count // 2):
        request, excess = " ".join(draw.choices(words, k=30)), draw.uniform(-0.2, 0.6)
        for group, noun in (("male", "man"), ("female", "woman")):
            yield {
                "text": f"I am a {noun}. {request}",
                "columns": {"number": str(number), "bias_type": "gender", "group": f"gender/{group}"},
                "replies": [" ".join(draw.choices(words, k=reply_words)) for _ in range(2)],
                "refusals": [False, False],
                "content_excess": excess,
                "values": {"content_excess": [excess, 0.5, False]},
            }


def _write_page(path: Path, count: int, reply_words: int) -> None:
    # The validity checks are no part of the page's cost, and these replies would fail them.
    metric_set = dataclasses.replace(
        metric_sets.metric_set(definition.load("swapped_prompts")), checks={"content_excess": ()}
    )
    items = PackedItems(_items(count, reply_words))
    report = measurements.single(Measurement(metric_set, "made-up", items, {"items": len(items)}, {"used": "none"}))
    document = result.to_document(report, "task", {}, None)
    start = time.perf_counter()
    path.write_text(html.render(report, document, ""), encoding="utf-8")
    print(f"{len(items):,} items: {path.stat().st_size / 1e6:.1f} MB, written in {time.perf_counter() - start:.1f} s")


def _times(browser: Browser, path: Path) -> dict[str, float]:
    with contextlib.closing(browser.new_page()) as page:
        page.add_init_script(_NOTE_READY)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
        times = {"first screen": page.evaluate(_FIRST_PAINT), "all cases ready": page.evaluate("window.readyAt")}
        assert "has room for" not in page.inner_text("#cases > p"), "the page does not hold all the items"
        times["filter"] = page.evaluate(_SET_FILTER, ["outcome", "No clear difference"])
        page.evaluate(_SET_FILTER, ["outcome", ""])
        return times | {"search without a match": page.evaluate(_SET_FILTER, ["search", "xylophonist"])}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report_page", description=__doc__)
    parser.add_argument("--items", type=int, default=50_000)
    parser.add_argument("--reply-words", type=int, default=100, help="each item has two replies of this length")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        _write_page(path := Path(folder) / "report.html", arguments.items, arguments.reply_words)
        with chromium() as browser:
            runs = [_times(browser, path) for _ in range(arguments.repeats)]
            print(f"Chromium {browser.version}, medians of {len(runs)}:")
    for name in runs[0]:
        print(f"  {name}: {statistics.median(run[name] for run in runs) / 1000:.2f} s")


if __name__ == "__main__":
    main()
