"""The jobs on word vectors: evaluate them, debias them, and apply a saved transform."""

from pathlib import Path
from typing import Any, ClassVar

from fairjax.data import registry
from fairjax.data.wordnet import open_wordnet
from fairjax.engine import mesh, progress
from fairjax.report import plots
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.vectors import adversarial, fitting, formats, hidden, transforms, word_sets
from fairjax.vectors.evaluation import METRICS, VectorConfig, VectorEvaluation
from fairjax.vectors.formats import WordVectors
from fairjax.vectors.transforms import VectorTransform

_SUFFIXES = {"glove": ".txt", "word2vec": ".vec", "binary": ".bin"}


def _counts(vectors: WordVectors) -> dict[str, int]:
    return {"words": len(vectors), "duplicate_words": vectors.duplicates}


class EvaluateVectorsJob(Job, name="evaluate_vectors"):
    """Visible bias, hidden bias and meaning of word vectors, alone or paired with a debiased copy."""

    metrics_given = METRICS

    main: VectorConfig
    after: str | None = None
    """A debiased copy, to set against `data` on the words that both have."""

    def is_paired(self) -> bool:
        return self.after is not None

    def run(self, workdir: Workdir) -> Result:
        evaluation = VectorEvaluation(self.main)
        whole = evaluation.read(self.main.data)
        original = measured = evaluation.measured_words(whole)
        sides = {"": original}
        if self.after:
            evaluation.inputs["after_data"], debiased = formats.provenance(self.after), evaluation.read(self.after)
            original = original.take([row for row, word in enumerate(original.words) if word in debiased])
            sides = {"before": original, "after": debiased.take(debiased.rows(original.words))}
        workdir.begin(**evaluation.inputs)
        result = evaluation.evaluate("Word vectors", sides, evaluation.kept(original.words), workdir)
        lacking = len(measured) - len(original)
        if lacking and not result.partial:  # leaving the biased words out would otherwise pass a gate
            result.partial = f"only the words of both files; `after` lacks {lacking:,} of {len(measured):,}"
        result.counts |= _counts(whole)
        return result


class _RewritingJob(Job):
    """Writes the vectors under a transform, and measures them before and after."""

    title: ClassVar[str]
    metrics_given = METRICS

    main: VectorConfig
    format: formats.Format | None = None
    """The output's format: glove, word2vec (text, as in .vec) or binary. null: the input's."""

    def is_paired(self) -> bool:
        return True

    def trained(self, workdir: Path) -> Any:
        return transforms.load_transform(workdir) if (workdir / "transform.safetensors").is_file() else None

    def _output_name(self, given: formats.Format) -> str:
        name = formats.file_name(self.main.data)
        if self.format is None or self.format == given:
            return name
        packing = ".gz" if name.endswith(".gz") else ""
        return Path(name.removesuffix(packing)).stem + _SUFFIXES[self.format] + packing

    def rewrite(
        self,
        evaluation: VectorEvaluation,
        whole: WordVectors,
        by_side: dict[str, VectorTransform],
        kept: frozenset[str],
        workdir: Workdir,
        trained: frozenset[str] = frozenset(),
    ) -> Result:
        name, transform = self._output_name(whole.format), by_side["after"]
        if mesh.is_leader():
            progress.say(f"Writing {len(whole):,} vectors.")
            chunks = transform.chunks(whole.words, whole.matrix)
            formats.write(workdir.staged("vectors") / name, whole.words, chunks, self.format or whole.format)
        before = evaluation.measured_words(whole)
        sides = {side: WordVectors(before.words, move(before.words, before.matrix)) for side, move in by_side.items()}
        result = evaluation.evaluate(self.title, {"before": before} | sides, kept, workdir, trained)
        result.counts |= _counts(whole) | {"kept_words": sum(map(transform.keeps, whole.words))}
        result.details["findings"] = {"title": "The debiased vectors", "lines": [f"vectors/{name}"]}
        return result


class ApplyTransformJob(_RewritingJob, name="apply_transform"):
    """Applies a saved transform to more vectors of the space that it was fitted in, and measures the change."""

    title = "Word vectors under a saved transform"

    transform: str
    """A transform.safetensors, or the workdir that holds one."""

    def run(self, workdir: Workdir) -> Result:
        evaluation, transform = VectorEvaluation(self.main), transforms.load_transform(self.transform)
        whole = evaluation.read(self.main.data)
        transform(whole.words[:1], whole.matrix[:1])  # refuses vectors of another width
        workdir.begin(transform=registry.resolve(transforms.file_of(self.transform)).provenance, **evaluation.inputs)
        kept = evaluation.kept(whole.words[: hidden.FREQUENT_WORDS])
        return self.rewrite(evaluation, whole, {"after": transform}, kept, workdir)


class _DebiasingJob(_RewritingJob):
    """Labels words, and fits a transform to them. A subclass says how."""

    labelling: fitting.LabellingConfig

    def fit(self, labelled: fitting.Labelled, kept: frozenset[str]) -> fitting.Fitted:
        raise NotImplementedError

    def run(self, workdir: Workdir) -> Result:
        evaluation, evaluated = VectorEvaluation(self.main), word_sets.sembias_words()
        whole, groups = evaluation.read(self.main.data), evaluation.groups
        unlisted = frozenset(evaluated - set(word_sets.ANCHORS) if self.labelling.hold_out == "everything" else ())
        # WordNet's own words are judged too, for vectors that the transform meets later.
        lemmas = filter(str.isalpha, open_wordnet().lemmas()) if self.main.keep == "wordnet" else ()
        kept = evaluation.kept([*whole.words, *lemmas], unlisted)
        labelled = fitting.label(whole, groups, kept, self.labelling)
        workdir.begin(**evaluation.inputs)

        transform, control, history = self.fit(labelled, kept)
        if mesh.is_leader():
            transforms.save(transform, workdir.staged("transform.safetensors"))
        by_side = {"after": transform, "after_control": control} if control else {"after": transform}
        trained = frozenset(evaluated & groups.listed) - fitting.held_out(groups, self.labelling)
        trained -= set(word_sets.ANCHORS)  # they define the direction for every method
        result = self.rewrite(evaluation, whole, by_side, kept | groups.listed, workdir, trained)
        result.counts["labelled_words"] = len(labelled.classes)
        if control:
            result.details["history"] = history
            result.figures.append(plots.training_curve(history))
            result.notices.append("The control is the pretrained autoencoder alone, with no coordinate zeroed.")
        if trained:
            result.notices.append(f"{len(trained)} of SemBias's {len(evaluated)} words are in the training lists.")
        return result


class AdvDebiasJob(_DebiasingJob, name="adv_debias"):
    """ADV-Debias: confines group information to coordinates of its own, and zeroes them for neutral words."""

    title = "ADV-Debias"

    training: adversarial.AdversarialConfig

    def fit(self, labelled: fitting.Labelled, kept: frozenset[str]) -> fitting.Fitted:
        return fitting.adv_debias(labelled, kept, self.training)


class LinearDebiasJob(_DebiasingJob, name="linear_debias"):
    """Linear debiasing: Hard-Debias, INLP or LEACE, on all words but those that belong to a group by definition."""

    title = "Linear debiasing"

    linear: fitting.LinearConfig

    def fit(self, labelled: fitting.Labelled, kept: frozenset[str]) -> fitting.Fitted:
        return fitting.linear(labelled, kept, self.linear)
