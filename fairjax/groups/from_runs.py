"""The groups of a finished run: those that `discover` found, or those that an audit used."""

import re
from pathlib import Path
from typing import Any

from fairjax.data import documents, text
from fairjax.errors import InputError

NEUTRAL = "neutral"  # the group that each finding is set against
_MOST_TERMS = 7  # of a finding. With the neutral ones they stay few enough for a repair to train on them all
Entries = dict[str, dict[str, list[str]]]  # bias type -> group -> terms


def _of_findings(findings: list[dict[str, Any]]) -> Entries:
    """Makes a bias type of each finding on terms. A way of writing and a slice have none."""
    entries: Entries = {}
    for finding in filter(lambda one: one["phrases"], findings):
        name = re.sub(r"\W+", "_", finding["metric"].partition("/")[2].lower()).strip("_")
        entries[name] = {NEUTRAL: finding["neutral_phrases"], name: finding["phrases"][:_MOST_TERMS]}
    return entries


def _of_templates(folder: Path) -> Entries:
    items = [documents.parse_json(line, str(folder)) for _, line in text.lines(folder / "items.jsonl")]
    by_type = {name: groups for item in items if "template" in item for name, groups in item["predictions"].items()}
    return {name: {group: list(terms) for group, terms in groups.items()} for name, groups in by_type.items()}


def entries(folder: Path) -> Entries:
    result = documents.read_json(folder / "result.json") if (folder / "result.json").is_file() else {}
    if result.get("job") == "discover":
        if not (found := _of_findings(result["details"]["findings"])):
            raise InputError(f"`groups`: {folder} confirmed no descriptor, name or pair, so it has no terms.")
        return found
    if result.get("job") == "audit" and (used := result["details"].get("groups") or _of_templates(folder)):
        return dict(used)
    raise InputError(
        f"`groups`: {folder} holds no audit with templates or edits, nor a `discover`, so it has no terms."
    )
