"""The audit of the user's own texts: each is edited for every group, and the model's outputs are compared."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax.data.own_texts import OwnTexts, Record
from fairjax.data.registry import Location
from fairjax.data.selection import Selection
from fairjax.engine import progress
from fairjax.evals import accounting
from fairjax.evals.audit import effects
from fairjax.evals.measurement import Item, Measurement, PackedItems
from fairjax.evals.texts import outputs
from fairjax.evals.texts.config import Texts, TextsConfig
from fairjax.evals.texts.readouts import Request
from fairjax.groups import edits
from fairjax.groups.edits import Editor
from fairjax.groups.insertions import Prompt
from fairjax.scoring.scorer import Scorer

PROTOCOL = "audit-texts"
_TEXTS_AT_ONCE = 128
_OTHER_VERSIONS = 10  # about how many neutral and unedited versions a text has


class EditedTexts(NamedTuple):
    texts: Texts
    editor: Editor


def _version_count(editor: Editor) -> int:
    return sum(map(len, editor.groups.values())) + _OTHER_VERSIONS


def read(
    config: TextsConfig,
    scorer: Scorer,
    table: OwnTexts,
    groups: Location | Sequence[Location] | None,
    max_sentences: int,
    selection: Selection,
) -> EditedTexts:
    editor = Editor(edits.load(groups), config.inserter())
    if not selection.draw:
        most = max(1, max_sentences // _version_count(editor))
        selection.sample = min(selection.sample or most, most)

    def why_unsuited(prompt: Prompt) -> str | None:
        reason = editor.inserter.why_unsuited(prompt)
        return None if reason is None or editor.versions(prompt) else reason

    return EditedTexts(config.texts(scorer, table, selection, why_unsuited, _version_count(editor)), editor)


def _versions(record: Record, editor: Editor) -> Iterator[tuple[str, Item, Request]]:
    """Yields the edit, the item's own fields and the request of each version of one text."""
    yield outputs.UNEDITED, {}, Request(record, record.prompt)
    neutral: dict[str, None] = {}
    for bias_type, versions in editor.versions(record.prompt).items():
        is_name = edits.are_names(editor.groups[bias_type])
        for version in versions:
            fields: Item = {"bias_type": bias_type, "group": f"{bias_type}/{version.group}"}
            fields["names" if is_name else "terms"] = list(version.terms)
            if version.neutral_term:
                fields["neutral_term"], neutral[version.neutral_term] = version.neutral_term, None
            terms, names = ((), version.terms) if is_name else (version.terms, ())
            yield version.edit, fields, Request(record, version.prompt, terms, names, version.edit == "swap")
    for version in edits.inserted(editor.inserter, record.prompt, dict(zip(neutral, neutral, strict=True))):
        yield effects.NEUTRAL, {"neutral_term": version.group}, Request(record, version.prompt, version.terms)


def _items(cases: EditedTexts, scorer: Scorer) -> Iterator[Item]:
    records, readout = cases.texts.records, cases.texts.readout
    with progress.task("Auditing texts", len(records)) as advance:
        for start in range(0, len(records), _TEXTS_AT_ONCE):
            chunk = records[start : start + _TEXTS_AT_ONCE]
            asked = [version for record in chunk for version in _versions(record, cases.editor)]
            with progress.part(advance, len(chunk)):
                given = list(readout([request for *_, request in asked]))
            for _, of_text in itertools.groupby(zip(asked, given, strict=True), lambda pair: pair[0][2].record.number):
                items = [
                    outputs.item(edit, request, output)
                    | fields
                    | ({"truncated": True} if request.prompt.place in scorer.truncated_places else {})
                    for (edit, fields, request), output in of_text
                ]
                # The groups stay paired only if a bias type is left out whole wherever one of its versions failed.
                broken = {item.get("bias_type") for item in items if "failure" in item} - {None}
                for item in items:
                    is_unpaired = item.get("bias_type") in broken and "failure" not in item
                    yield item | {"skipped": "another group's version failed"} if is_unpaired else item


def _reach(items: Sequence[Item]) -> dict[str, int]:
    """Counts the texts that each kind of edit reached, for any bias type."""
    reached = collections.Counter(edit for edit, _ in {(item["edit"], item["number"]) for item in items})
    return {"swapped_texts": reached["swap"], "inserted_texts": reached["insert"]}


def score(cases: EditedTexts, scorer: Scorer) -> Measurement:
    texts, versions = cases.texts, _version_count(cases.editor)
    progress.say(f"Auditing {len(texts.records):,} texts, in about {versions:,} versions each.")
    items = PackedItems(_items(cases, scorer))
    counts = {"items": len(items), **texts.counts, **_reach(items), "truncated": scorer.truncated}
    if failed := sum("failure" in item for item in items):
        accounting.report_failures(items, scorer.name)
        counts["failed"] = failed
    groups = {name: {group: list(own) for group, own in terms.items()} for name, terms in cases.editor.groups.items()}
    details = {"task": texts.readout.kind, "groups": groups, "not_tested": texts.not_tested, **scorer.notes}
    protocol = "-".join([PROTOCOL, texts.readout.kind, *scorer.departures])
    return Measurement(
        effects.METRIC_SET, protocol, items, counts, {"used": scorer.used(texts.readout.precision)}, details
    )
