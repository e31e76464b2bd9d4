"""What must hold of every job's report. The tests that run each job and each benchmark call these."""

import base64
import gzip
import json
import re

from fairjax.report import overview

_TERMS = r"""
    intervals? confidence p[\s-]values? [pn]\s= significan\w+ bootstrap\w* means? median variance deviations? holm null
    correlat\w+ regression logits? log-\w+ odds nats hypothes\w+ stratifi\w+ sampl\w+ estimat\w+ auc f1 perplexit\w+
    clusters? (?:off|from)\sneutral neutral:?\s\d+ paired metrics? probabilit\w+ likelihoods? percentiles? cosines?
    distributions? statistic\w* ratios? thresholds? effect\ssize z-score counterfactuals? validity excess precision
    recall bounds?
"""
JARGON = re.compile(rf"\b({'|'.join(_TERMS.split())})(?!\w)", re.IGNORECASE)
CLAIMS_FAIRNESS = re.compile(r"unbiased|no bias|bias-free|free of bias|(?<!show that the model )is fair", re.IGNORECASE)


def sentences(screen):
    found = [one.summary for one in screen.findings] or [screen.no_findings]
    return [screen.title, screen.explanation, screen.tested, *found, *screen.not_tested, *screen.next_steps]


def first_screen(document):
    """Returns the overview, once it is shown to be plain, and true to the stored verdict."""
    screen, gate = overview.of(document), document["gate"]
    text = "\n".join(sentences(screen))
    assert not JARGON.search(text), text
    assert not CLAIMS_FAIRNESS.search(text) and not re.search(r"[{}`]|\bNone\b(?! was)|\bnan\b", text), text
    assert screen.outcome == (gate and gate["verdict"])
    assert (screen.title == "Passed") == bool(gate and gate["passed"])
    misses = {one["metric"] for one in (gate or {}).get("reasons", ()) if one["cause"] == "outside_bound"}
    assert {one.metric for one in screen.findings if one.breaks_limit} == misses & document["metrics"].keys()
    if screen.outcome in ("fail", "inconclusive"):
        assert re.match("Do not sign off|Keep the original", screen.next_steps[0])
    if document.get("partial"):
        assert "Only some of the available cases were run." in screen.not_tested
    return screen


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


def data_in(page):
    """Returns the index that the page's script reads, and all the examples."""
    index, *chunks = map(unpacked, re.findall(r'octet-stream"[^>]*>([^<]*)<', page))
    return index, [example for chunk in chunks for example in chunk]
