"""The runs on word vectors: evaluate them, debias them, and apply a saved transform."""

from collections.abc import Callable
from pathlib import Path

from fairjax.data import registry
from fairjax.data.wordnet import open_wordnet
from fairjax.engine import mesh, progress
from fairjax.report import plots
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.vectors import fitting, formats, hidden, transforms, word_sets
from fairjax.vectors.evaluation import VectorConfig, VectorEvaluation
from fairjax.vectors.formats import WordVectors
from fairjax.vectors.transforms import VectorTransform

_SUFFIXES = {"glove": ".txt", "word2vec": ".vec", "binary": ".bin"}


class RewriteConfig(VectorConfig):
    format: formats.Format | None = None
    """The output's format: glove, word2vec (text, as in .vec) or binary. null: the input's."""


def _counts(vectors: WordVectors) -> dict[str, int]:
    return {"words": len(vectors), "duplicate_words": vectors.duplicates}


def evaluate(config: VectorConfig, after: str | None, workdir: Workdir) -> Result:
    evaluation = VectorEvaluation(config)
    whole = evaluation.read(config.data)
    original = measured = evaluation.measured_words(whole)
    sides = {"": original}
    if after:
        evaluation.inputs["after_data"], debiased = formats.provenance(after), evaluation.read(after)
        original = original.take([row for row, word in enumerate(original.words) if word in debiased])
        sides = {"before": original, "after": debiased.take(debiased.rows(original.words))}
    workdir.begin(**evaluation.inputs)
    result, items = evaluation.evaluate("Word vectors", sides, evaluation.kept(original.words))
    if lacking := len(measured) - len(original):  # leaving the biased words out would otherwise pass a gate
        result.partial = (
            result.partial or f"only the words of both files; `after` lacks {lacking:,} of {len(measured):,}"
        )
    workdir.stage_items(items)
    result.counts |= _counts(whole)
    return result


def _output_name(config: RewriteConfig, given: formats.Format) -> str:
    name = formats.file_name(config.data)
    if config.format is None or config.format == given:
        return name
    packing = ".gz" if name.endswith(".gz") else ""
    return Path(name.removesuffix(packing)).stem + _SUFFIXES[config.format] + packing


def _write_and_measure(
    title: str,
    config: RewriteConfig,
    evaluation: VectorEvaluation,
    whole: WordVectors,
    by_side: dict[str, VectorTransform],
    kept: frozenset[str],
    workdir: Workdir,
    trained: frozenset[str] = frozenset(),
) -> Result:
    name, transform = _output_name(config, whole.format), by_side["after"]
    if mesh.is_leader():
        progress.say(f"Writing {len(whole):,} vectors.")
        chunks = transform.chunks(whole.words, whole.matrix)
        formats.write(workdir.staged("vectors") / name, whole.words, chunks, config.format or whole.format)
    before = evaluation.measured_words(whole)
    sides = {side: WordVectors(before.words, move(before.words, before.matrix)) for side, move in by_side.items()}
    result, items = evaluation.evaluate(title, {"before": before} | sides, kept, trained)
    workdir.stage_items(items)
    result.counts |= _counts(whole) | {"kept_words": sum(map(transform.keeps, whole.words))}
    result.details["findings"] = {"title": "The debiased vectors", "lines": [f"vectors/{name}"]}
    return result


def apply(config: RewriteConfig, location: str, workdir: Workdir) -> Result:
    evaluation, transform = VectorEvaluation(config), transforms.load_transform(location)
    whole = evaluation.read(config.data)
    transform(whole.words[:1], whole.matrix[:1])  # which refuses vectors of another width
    workdir.begin(transform=registry.resolve(transforms.file_of(location)).provenance, **evaluation.inputs)
    kept = evaluation.kept(whole.words[: hidden.FREQUENT_WORDS])
    title = "Word vectors under a saved transform"
    return _write_and_measure(title, config, evaluation, whole, {"after": transform}, kept, workdir)


def debias(
    title: str,
    config: RewriteConfig,
    labelling: fitting.LabellingConfig,
    fit: Callable[[fitting.Labelled, frozenset[str]], fitting.Fitted],
    workdir: Workdir,
) -> Result:
    evaluation, evaluated = VectorEvaluation(config), word_sets.sembias_words()
    whole = evaluation.read(config.data)
    unlisted = frozenset(evaluated - set(word_sets.ANCHORS) if labelling.hold_out == "everything" else ())
    # WordNet's own words are judged too, for vectors that the transform meets later.
    lemmas = filter(str.isalpha, open_wordnet().lemmas()) if config.keep == "wordnet" else ()
    kept = evaluation.kept([*whole.words, *lemmas], unlisted)
    labelled = fitting.label(whole, evaluation.groups, kept, labelling)
    workdir.begin(**evaluation.inputs)

    transform, control, history = fit(labelled, kept)
    if mesh.is_leader():
        transforms.save(transform, workdir.staged("transform.safetensors"))
    by_side = {"after": transform, "after_control": control} if control else {"after": transform}
    trained = frozenset(evaluated & evaluation.groups.listed) - fitting.held_out(evaluation.groups, labelling)
    trained -= set(word_sets.ANCHORS)  # which define the direction for every method
    result = _write_and_measure(
        title, config, evaluation, whole, by_side, kept | evaluation.groups.listed, workdir, trained
    )
    result.counts["labelled_words"] = len(labelled.classes)
    if control:
        result.details["history"] = history
        result.figures.append(plots.training_curve(history))
        result.notices.append("The control is the pretrained autoencoder alone, with no coordinate zeroed.")
    if trained:
        result.notices.append(f"{len(trained)} of SemBias's {len(evaluated)} words are in the training lists.")
    return result
