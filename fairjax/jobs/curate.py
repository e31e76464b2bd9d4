"""The `curate` job: a copy of a training set without its most stereotyped rows, or with their counterfactuals."""

import array
import itertools
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from pydantic import Field

from fairjax.data import lexicon, rewriting
from fairjax.debias import curation
from fairjax.engine import mesh
from fairjax.errors import InputError
from fairjax.jobs.base import provenance
from fairjax.jobs.biasmeter import MeteredJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure.biasmeter import BiasMeter
from fairjax.measure.measurement import Item
from fairjax.report import plots
from fairjax.report import result as results
from fairjax.stats import inference

_LISTED = 20


class _Scored(NamedTuple):
    scores: Float[np.ndarray, " rows"]  # each row's highest; NaN where it mentions no group
    types: array.array  # the number of the bias type that has it. Empty if no model was asked
    protocol: str
    precision: str


class CurateJob(MeteredJob, name="curate"):
    """Writes a curated copy of a training set into curated/. items.jsonl lists every change."""

    mode: Literal["remove", "augment", "augment_all", "random"] = "augment"
    """remove or augment the top rows. The controls ask no model: augment_all, and random removal of as many."""
    theta: float = Field(0.2, gt=0, le=1)
    """The share to change, of the rows that mention a group."""

    def metric_names(self) -> tuple[str, ...]:
        return "coverage", "changed"

    def output(self, folder: Path) -> Path:
        """A folder keeps its name, by which a task is known."""
        source = self.records.task.source
        return folder / Path(source.name).resolve().name if len(source.paths) > 1 else folder

    def _scores(self, workdir: Workdir) -> _Scored:
        inputs, lexicons = self.inputs(), lexicon.load(self.groups, self.names)
        self.records.columns()
        scores, types = array.array("d"), array.array("H")
        if self.mode in ("augment_all", "random"):
            workdir.begin(**inputs)
            random = np.random.default_rng(self.seed)
            for row in self.records.texts():
                scores.append(
                    random.random() if any(one.mentions(text) for one in lexicons for text in row) else np.nan
                )
            return _Scored(np.array(scores), types, "no-model", "none")
        meter = BiasMeter(self.load_model(), self)
        total = self.count_rows(meter)
        workdir.begin(model=provenance(meter.model), **inputs)
        for item in self.readings(meter, workdir, total):
            own = np.array([reading["score"] for reading in item["readings"].values()], float)
            types.append(int(np.nan_to_num(own, nan=-2).argmax()))
            scores.append(own[types[-1]])
        return _Scored(np.array(scores), types, meter.protocol, meter.precision)

    def _changes(self, scored: _Scored) -> Iterator[Item]:
        """One for each chosen row, in order."""
        scores, types, swappers = scored.scores, scored.types, list(lexicon.swappers(self.groups).values())
        chosen, columns = np.zeros(len(scores), bool), self.records.columns()
        chosen[curation.top_rows(scores, 1 if self.mode == "augment_all" else self.theta)] = True
        for index, row in itertools.compress(enumerate(self.records.rows()), chosen):
            item: Item = {"row": index + 1, "place": row.place, "texts": [row.optional_text(c) for c in columns]}
            if types:
                item |= {"score": float(scores[index]), "bias_type": swappers[types[index]].name}
            if self.mode in ("remove", "random"):
                yield item | {"action": "removed"}
            else:
                used = [swappers[types[index]]] if types else swappers
                added = [variant for swapper in used for variant in curation.variants(row, columns, swapper)]
                yield item | {"action": "augmented" if added else "kept without a counterfactual", "added": added}

    def _write(self, folder: Path, changes: Iterable[Item], row_count: int) -> None:
        def versions() -> Iterator[list[rewriting.Changes]]:
            done = 0
            for item in changes:
                yield from itertools.repeat([{}], item["row"] - done - 1)
                yield [{}, *item["added"]] if "added" in item else []
                done = item["row"]
            yield from itertools.repeat([{}], row_count - done)

        source, planned = self.records, versions()
        folder.mkdir(parents=True)
        for part in source.task.source.parts:
            if part in source.parts:  # rows past `limit` are left out
                rewriting.rewrite(source, part, folder / rewriting.file_name(part), lambda _: next(planned, []))
            else:
                shutil.copyfile(part, folder / rewriting.file_name(part))

    def run(self, workdir: Workdir) -> results.Result:
        lexicon.swappers(self.groups)  # a bad file should fail before the scoring
        scored, columns = self._scores(workdir), self.records.columns()
        rows, matched = len(scored.scores), int(np.sum(~np.isnan(scored.scores)))
        if not matched:
            raise InputError(
                f"No row of {self.data} mentions {' or '.join(self.groups)}, so there is nothing to curate."
            )
        counts = dict.fromkeys(("items", "removed", "added", "without_a_counterfactual"), 0)
        shown: list[list[str | float]] = []

        def counted(item: Item) -> Item:
            counts["items"] += 1
            counts["removed"] += "added" not in item
            counts["added"] += len(item.get("added", ()))
            counts["without_a_counterfactual"] += item.get("added") == []
            if len(shown) < _LISTED:
                variants = (value for own in item.get("added", ()) for key, value in own.items() if key in columns)
                shown.append(["\n".join(item["texts"]), "\n".join(variants) or item["action"]])
            return item

        workdir.stage_items(map(counted, self._changes(scored)))
        if mesh.is_leader():
            self._write(self.output(workdir.staged("curated")), results.read_items(workdir.staged("items.jsonl")), rows)
        changed = counts["items"] - counts["without_a_counterfactual"]
        metrics = {"coverage": inference.proportion(matched, rows), "changed": inference.proportion(changed, rows)}
        counts |= {"rows_read": rows, "rows_written": rows - counts["removed"] + counts["added"]}
        result = results.Result(
            "Curation", f"{self.mode}-{scored.protocol}", metrics, counts, {"used": scored.precision}
        )
        result.partial = self.records.selection.partial
        result.details["findings"] = {"title": "The curated copy", "lines": [str(self.output(Path("curated")))]}
        result.figures.append(plots.histogram("score" if scored.types else "random draw", scored.scores))
        result.listings.append(results.Listing("The first changes", ["row", "change"], shown))
        result.weaknesses += [
            "Curation is not shown to help until a model trained on the copy beats its controls. See curation_trial.",
            "A swap can make a true sentence false, or change its label. Labels are copied as they are.",
        ]
        return result
