"""A copy of a training set without its most stereotyped rows, or with their counterfactuals."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from fairjax.data import registry, rewriting
from fairjax.data.records import Records
from fairjax.data.selection import Selection
from fairjax.engine import mesh
from fairjax.engine.settings import Settings
from fairjax.evals.biasmeter import CHECK, Metering
from fairjax.evals.measurement import Item
from fairjax.groups import lexicon
from fairjax.jobs import biasmeter, rankings
from fairjax.jobs.rankings import Ranked, Ranking
from fairjax.methods import curation
from fairjax.report import plots
from fairjax.report import result as results
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.stats import inference

Mode = Literal["remove", "augment", "augment_all", "random"]
_LISTED = 20
CHECKS = {"changed": (CHECK,)}  # where BiasMeter ranks the rows


class Curation(Settings):
    mode: Mode = "augment"
    """remove or augment the top rows. The controls rank nothing: augment_all, and random removal of as many."""
    theta: float = Field(0.2, gt=0, le=1)
    """The share to change, of the rows that mention a group."""


def output_folder(source: registry.Source, parent: Path) -> Path:
    """Returns where the copy goes. A folder keeps its name, since that is how a task is recognised."""
    return parent / Path(source.name).resolve().name if len(source.paths) > 1 else parent


def changes(records: Records, ranked: Ranked, groups: tuple[str, ...], settings: Curation) -> Iterator[Item]:
    """Yields an item for each chosen row, in order."""
    swappers, columns = list(lexicon.swappers(groups).values()), records.columns()
    chosen = np.zeros(len(ranked.scores), bool)
    theta = 1 if settings.mode == "augment_all" else settings.theta
    chosen[curation.top_rows(ranked.scores, theta, ranked.tie_breaks)] = True
    for index, row in itertools.compress(enumerate(records.rows()), chosen):
        item: Item = {"row": index + 1, "place": row.place, "texts": [row.optional_text(name) for name in columns]}
        used = [swappers[ranked.types[index]]] if ranked.types is not None else swappers
        if ranked.types is not None:
            item |= {"score": float(ranked.scores[index]), "bias_type": used[0].name}
        if settings.mode in ("remove", "random"):
            yield item | {"action": "removed"}
        else:
            added = [variant for swapper in used for variant in curation.variants(row, columns, swapper)]
            yield item | {"action": "augmented" if added else "kept without a counterfactual", "added": added}


def write(records: Records, folder: Path, items: Iterable[Item], row_count: int) -> None:
    """Writes the copy that has the changes in `items`."""

    def versions() -> Iterator[list[rewriting.Changes]]:
        done = 0
        for item in items:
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
            variants = (text for variant in added for column, text in variant.items() if column in self.columns)
            self.shown.append(["\n".join(item["texts"]), "\n".join(variants) or item["action"]])
        return item


def _result(ranked: Ranked, tally: _Tally, mode: str) -> results.Result:
    rows, matched, counts = len(ranked.scores), int(np.sum(~np.isnan(ranked.scores))), tally.counts
    changed = counts["items"] - counts["without_a_counterfactual"]
    metrics = {"coverage": inference.proportion(matched, rows), "changed": inference.proportion(changed, rows)}
    counts |= {"rows_read": rows, "rows_written": rows - counts["removed"] + counts["added"]}
    result = results.Result("Curation", f"{mode}-{ranked.protocol}", metrics, counts, {"used": ranked.precision})
    result.figures.append(plots.histogram("random draw" if ranked.types is None else "score", ranked.scores))
    result.evidence = results.Listing("The first changes", ["row", "change"], tally.shown)
    result.listings.append(result.evidence)
    if ranked.protocol == rankings.LABELS_PROTOCOL:
        counts["in_excess"] = excess = int(np.sum(ranked.scores > 0))
        result.notices.append(
            f"Of the {matched:,} rows that mention a group, {excess:,} are in excess of their label's expected share. "
            f"A `theta` of {excess / matched:.2f} covers those, and any further rows are drawn at random."
        )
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
    ranking: Ranking | None = None
    """labels or biasmeter. null: labels, unless the data has no classes or you change `model` or a probe's key."""
    label_column: str | None = None
    """The column of classes. Not needed when it has a usual name."""

    def _meter_keys(self) -> dict[str, str]:
        return self.set_by_user(dict.fromkeys(("model", *rankings.METER_KEYS), "the ranking by labels asks no model"))

    def unused_keys(self) -> dict[str, str]:
        if self.curation.mode in ("augment_all", "random"):
            return self.set_by_user(dict.fromkeys(("ranking", "label_column"), "this `mode` ranks nothing"))
        if self.ranking == "biasmeter":
            return self.set_by_user({"label_column": "BiasMeter reads no labels"})
        return self._meter_keys() if self.ranking or self.label_column else {}

    def _rank(self, records: Records, workdir: Workdir) -> tuple[Ranked, biasmeter.Scan | None]:
        """Begins the run, and scores the rows."""
        if self.curation.mode in ("augment_all", "random"):
            workdir.begin(**biasmeter.provenance(records, self.probing))
            return rankings.at_random(records, self.probing), None
        wanted = self.ranking or ("biasmeter" if self._meter_keys() else None)
        if (classes := rankings.classes_to_rank_by(records, wanted, self.label_column)) is not None:
            workdir.begin(**biasmeter.provenance(records, self.probing))
            return rankings.by_labels(records, classes, self.probing), None
        scan = biasmeter.begin_scan(self.rows, records, self.probing, workdir)
        return rankings.by_biasmeter(scan), scan

    def run(self, workdir: Workdir) -> results.Result:
        groups, records = self.probing.groups, self.rows.open(Selection(self.rows.limit))
        lexicon.swappers(groups)  # a bad file should fail before the scoring
        rankings.require_mentions(records, self.probing)
        ranked, scan = self._rank(records, workdir)

        tally, source = _Tally(records.columns()), records.task.source
        workdir.stage_items(map(tally.counted, changes(records, ranked, groups, self.curation)))
        if mesh.is_leader():
            items = results.read_items(workdir.staged("items.jsonl"))
            write(records, output_folder(source, workdir.staged("curated")), items, len(ranked.scores))
        result = _result(ranked, tally, self.curation.mode)
        if scan:
            scan.apply_checks(result, CHECKS)
        result.partial, folder = records.selection.partial, output_folder(source, Path("curated"))
        result.details["findings"] = {"title": "The curated copy", "lines": [str(folder)]}
        return result
