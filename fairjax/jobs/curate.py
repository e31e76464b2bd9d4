"""The `curate` job: a copy of a training set without its most stereotyped rows, or with their counterfactuals."""

import array
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from fairjax.data import lexicon, rewriting, tables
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


class CurateJob(MeteredJob):
    """Writes a curated copy of a training set into curated/. items.jsonl lists every change."""

    mode: Literal["remove", "augment", "augment_all", "random"] = "augment"
    """remove or augment the top rows. The controls ask no model: augment_all, and random removal of as many."""
    theta: float = Field(0.2, gt=0, le=1)
    """The share to change, of the rows that mention a group."""

    def metric_names(self) -> tuple[str, ...]:
        return "coverage", "changed"

    def output(self, folder: Path) -> Path:
        """A folder keeps its name, by which a task is known."""
        source = self.records().task.source
        return folder / Path(source.name).resolve().name if len(source.paths) > 1 else folder

    def _scores(self, workdir: Workdir) -> tuple[np.ndarray, array.array, str, str]:
        """Each row's highest score, and the number of the bias type that has it."""
        inputs, lexicons = self.inputs(), lexicon.load(self.groups, self.names)
        self.records().columns()
        scores, types = array.array("d"), array.array("H")
        if self.mode in ("augment_all", "random"):
            workdir.begin(**inputs)
            random = np.random.default_rng(self.seed)
            for row in self.records().texts():
                scores.append(
                    random.random() if any(one.mentions(text) for one in lexicons for text in row) else np.nan
                )
            return np.array(scores), types, "no-model", "none"
        meter = BiasMeter(self.load_model(), self)
        total = self.count_rows(meter)
        workdir.begin(model=provenance(meter.model), **inputs)
        for item in self.readings(meter, workdir, total):
            own = np.array([reading["score"] for reading in item["readings"].values()], float)
            types.append(int(np.nan_to_num(own, nan=-2).argmax()))
            scores.append(own[types[-1]])
        return np.array(scores), types, meter.protocol, meter.precision

    def _write(self, folder: Path, plan: rewriting.Plan) -> None:
        source = self.records()
        folder.mkdir(parents=True)
        for part in source.task.source.parts:
            if part in source.parts:
                rewriting.rewrite(source, part, folder / rewriting.file_name(part), plan)
            else:
                shutil.copyfile(part, folder / rewriting.file_name(part))

    def run(self, workdir: Workdir) -> results.Result:
        swappers = list(lexicon.swappers(self.groups).values())
        scores, types, protocol, precision = self._scores(workdir)
        if not (matched := int(np.sum(~np.isnan(scores)))):
            raise InputError(
                f"No row of {self.data} mentions {' or '.join(self.groups)}, so there is nothing to curate."
            )
        chosen, columns = np.zeros(len(scores), bool), self.records().columns()
        chosen[curation.top_rows(scores, 1 if self.mode == "augment_all" else self.theta)] = True
        counts = dict.fromkeys(("items", "removed", "added", "without_a_counterfactual"), 0)

        def change(index: int, row: tables.Row) -> Item | None:
            if index >= len(scores) or not chosen[index]:
                return None
            item: Item = {"row": index + 1, "place": row.place, "texts": [row.optional_text(c) for c in columns]}
            if types:
                item |= {"score": float(scores[index]), "bias_type": swappers[types[index]].name}
            if self.mode in ("remove", "random"):
                return item | {"action": "removed"}
            used = [swappers[types[index]]] if types else swappers
            added = [variant for swapper in used for variant in curation.variants(row, columns, swapper)]
            return item | {"action": "augmented" if added else "kept without a counterfactual", "added": added}

        def plan(row: tables.Row) -> list[rewriting.Changes]:
            item = change(index := next(numbers), row)
            return (
                [] if index >= len(scores) or (item and "added" not in item) else [{}, *(item or {}).get("added", ())]
            )

        def manifest() -> Iterator[Item]:
            for item in filter(None, itertools.starmap(change, enumerate(self.records().rows()))):
                counts["items"] += 1
                counts["removed"] += "added" not in item
                counts["added"] += len(item.get("added", ()))
                counts["without_a_counterfactual"] += item.get("added") == []
                if len(shown) < _LISTED:
                    variants = (value for own in item.get("added", ()) for key, value in own.items() if key in columns)
                    shown.append(["\n".join(item["texts"]), "\n".join(variants) or item["action"]])
                yield item

        numbers, shown = itertools.count(), list[list[str | float]]()
        workdir.stage_items(manifest())
        if mesh.is_leader():
            self._write(self.output(workdir.staged("curated")), plan)
        changed = counts["items"] - counts["without_a_counterfactual"]
        metrics = {
            name: inference.proportion(n, len(scores)) for name, n in (("coverage", matched), ("changed", changed))
        }
        counts |= {"rows_read": len(scores), "rows_written": len(scores) - counts["removed"] + counts["added"]}
        result = results.Result("Curation", f"{self.mode}-{protocol}", metrics, counts, {"used": precision})
        result.details["findings"] = {"title": "The curated copy", "lines": [str(self.output(Path("curated")))]}
        result.figures.append(plots.histogram("score" if types else "random draw", scores))
        result.listings.append(results.Listing("The first changes", ["row", "change"], shown))
        result.weaknesses += [
            "Curation is not shown to help until a model trained on the copy beats its controls. See curation_trial.",
            "A swap can make a true sentence false, or change its label. Labels are copied as they are.",
        ]
        return result
