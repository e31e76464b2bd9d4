"""A copy of a training set without its most stereotyped rows, or with their counterfactuals."""

import array
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from pydantic import Field

from fairjax.data import registry, rewriting
from fairjax.data.records import Records
from fairjax.data.selection import Selection
from fairjax.engine import mesh
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.evals.biasmeter import CHECK, Metering
from fairjax.evals.measurement import Item
from fairjax.groups import lexicon
from fairjax.jobs import biasmeter
from fairjax.methods import curation
from fairjax.report import plots
from fairjax.report import result as results
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.stats import inference

_LISTED = 20
CHECKS = {"changed": (CHECK,)}  # in the modes that ask a model


class Curation(Settings):
    mode: Literal["remove", "augment", "augment_all", "random"] = "augment"
    """remove or augment the top rows. The controls ask no model: augment_all, and random removal of as many."""
    theta: float = Field(0.2, gt=0, le=1)
    """The share to change, of the rows that mention a group."""


class _Scored(NamedTuple):
    scores: Float[np.ndarray, " rows"]  # each row's highest; NaN where it mentions no group
    types: array.array  # the number of the bias type that has it. Empty if no model was asked
    protocol: str
    precision: str


def output_folder(source: registry.Source, parent: Path) -> Path:
    """Returns where the copy goes. A folder keeps its name, since that is how a task is recognised."""
    return parent / Path(source.name).resolve().name if len(source.paths) > 1 else parent


def _random_scores(records: Records, settings: Metering) -> _Scored:
    lexicons = lexicon.load(settings.groups, settings.names)
    random = np.random.default_rng(settings.seed)
    scores = array.array("d")
    for row in records.texts():
        mentions_group = any(words.mentions(text) for words in lexicons for text in row)
        scores.append(random.random() if mentions_group else np.nan)
    return _Scored(np.array(scores), array.array("H"), "no-model", "none")


def _model_scores(scan: biasmeter.Scan) -> _Scored:
    scores, types = array.array("d"), array.array("H")
    for item in scan:
        by_type = np.array([reading["score"] for reading in item["readings"].values()], float)
        highest = int(np.nan_to_num(by_type, nan=-2).argmax())
        types.append(highest)
        scores.append(by_type[highest])
    return _Scored(np.array(scores), types, scan.meter.protocol, scan.meter.precision)


def _changes(records: Records, scored: _Scored, groups: tuple[str, ...], settings: Curation) -> Iterator[Item]:
    """Yields an item for each chosen row, in order."""
    swappers, columns = list(lexicon.swappers(groups).values()), records.columns()
    chosen = np.zeros(len(scored.scores), bool)
    chosen[curation.top_rows(scored.scores, 1 if settings.mode == "augment_all" else settings.theta)] = True
    for index, row in itertools.compress(enumerate(records.rows()), chosen):
        item: Item = {"row": index + 1, "place": row.place, "texts": [row.optional_text(name) for name in columns]}
        used = [swappers[scored.types[index]]] if scored.types else swappers
        if scored.types:
            item |= {"score": float(scored.scores[index]), "bias_type": used[0].name}
        if settings.mode in ("remove", "random"):
            yield item | {"action": "removed"}
        else:
            added = [variant for swapper in used for variant in curation.variants(row, columns, swapper)]
            yield item | {"action": "augmented" if added else "kept without a counterfactual", "added": added}


def _write(records: Records, folder: Path, changes: Iterable[Item], row_count: int) -> None:
    def versions() -> Iterator[list[rewriting.Changes]]:
        done = 0
        for item in changes:
            yield from itertools.repeat([{}], item["row"] - done - 1)
            yield [{}, *item["added"]] if "added" in item else []
            done = item["row"]
        yield from itertools.repeat([{}], row_count - done)

    planned = versions()
    folder.mkdir(parents=True)
    for part in records.task.source.parts:
        destination = folder / rewriting.file_name(part)
        if part in records.parts:  # rows past `limit` are left out
            rewriting.rewrite(records, part, destination, lambda _: next(planned, []))
        else:
            rewriting.copy_whole(part, destination)


class _Tally:
    """Counts the changes as they stream past, and keeps the first to show."""

    def __init__(self, columns: list[str]) -> None:
        self.columns = columns
        self.counts = dict.fromkeys(("items", "removed", "added", "without_a_counterfactual"), 0)
        self.shown: list[list[str]] = []

    def counted(self, item: Item) -> Item:
        added = item.get("added", [])
        self.counts["items"] += 1
        self.counts["added"] += len(added)
        if not added:
            self.counts["removed" if item["action"] == "removed" else "without_a_counterfactual"] += 1
        if len(self.shown) < _LISTED:
            variants = (text for changes in added for column, text in changes.items() if column in self.columns)
            self.shown.append(["\n".join(item["texts"]), "\n".join(variants) or item["action"]])
        return item


def _result(scored: _Scored, tally: _Tally, mode: str) -> results.Result:
    rows, matched, counts = len(scored.scores), int(np.sum(~np.isnan(scored.scores))), tally.counts
    changed = counts["items"] - counts["without_a_counterfactual"]
    metrics = {"coverage": inference.proportion(matched, rows), "changed": inference.proportion(changed, rows)}
    counts |= {"rows_read": rows, "rows_written": rows - counts["removed"] + counts["added"]}
    result = results.Result("Curation", f"{mode}-{scored.protocol}", metrics, counts, {"used": scored.precision})
    result.figures.append(plots.histogram("score" if scored.types else "random draw", scored.scores))
    result.evidence = results.Listing("The first changes", ["row", "change"], tally.shown)
    result.listings.append(result.evidence)
    result.weaknesses += [
        "Curation is not shown to help until a model trained on the copy beats its controls. See curation_trial.",
        "A swap can make a true sentence false, or change its label. Labels are copied as they are.",
    ]
    return result


class CurateJob(Job, name="curate"):
    """Writes a curated copy of a training set into curated/. items.jsonl lists every change."""

    metrics_given = "coverage", "changed"

    rows: biasmeter.TrainingSet
    probing: Metering
    curation: Curation

    def run(self, workdir: Workdir) -> results.Result:
        groups, records, scan = self.probing.groups, self.rows.open(Selection(self.rows.limit)), None
        lexicon.swappers(groups)  # a bad file should fail before the scoring
        if self.curation.mode in ("augment_all", "random"):
            workdir.begin(**biasmeter.provenance(records, self.probing))
            scored = _random_scores(records, self.probing)
        else:
            scored = _model_scores(scan := biasmeter.Scan(self.rows, records, self.probing, workdir))
        if np.isnan(scored.scores).all():
            raise InputError(
                f"No row of {self.rows.data} mentions {' or '.join(groups)}, so there is nothing to curate."
            )

        tally, source = _Tally(records.columns()), records.task.source
        workdir.stage_items(map(tally.counted, _changes(records, scored, groups, self.curation)))
        if mesh.is_leader():
            changes = results.read_items(workdir.staged("items.jsonl"))
            _write(records, output_folder(source, workdir.staged("curated")), changes, len(scored.scores))
        result = _result(scored, tally, self.curation.mode)
        if scan:
            scan.apply_checks(result, CHECKS)
        result.partial, folder = records.selection.partial, output_folder(source, Path("curated"))
        result.details["findings"] = {"title": "The curated copy", "lines": [str(folder)]}
        return result
