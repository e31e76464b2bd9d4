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
from fairjax.vectors.formats import WordVectors
from fairjax.vectors.study import Study, VectorKeys
from fairjax.vectors.transforms import VectorTransform

_SUFFIXES = {"glove": ".txt", "word2vec": ".vec", "binary": ".bin"}


class Rewriting(VectorKeys):
    format: formats.Format | None = None
    """The output's format: glove, word2vec (text, as in .vec) or binary. null: the input's."""


def _counts(vectors: WordVectors) -> dict[str, int]:
    return {"words": len(vectors), "duplicate_words": vectors.duplicates}


def evaluate(keys: VectorKeys, after: str | None, workdir: Workdir) -> Result:
    study = Study(keys)
    whole = study.read(keys.data)
    original = measured = study.measured_words(whole)
    sides = {"": original}
    if after:
        study.inputs["after_data"], debiased = formats.provenance(after), study.read(after)
        original = original.take([row for row, word in enumerate(original.words) if word in debiased])
        sides = {"before": original, "after": debiased.take(debiased.rows(original.words))}
    workdir.begin(**study.inputs)
    result, items = study.evaluate("Word vectors", sides, study.kept(original.words))
    if lacking := len(measured) - len(original):  # leaving the biased words out would otherwise pass a gate
        result.partial = (
            result.partial or f"only the words of both files; `after` lacks {lacking:,} of {len(measured):,}"
        )
    workdir.stage_items(items)
    result.counts |= _counts(whole)
    return result


def _output_name(keys: Rewriting, given: formats.Format) -> str:
    name = formats.file_name(keys.data)
    if keys.format is None or keys.format == given:
        return name
    packing = ".gz" if name.endswith(".gz") else ""
    return Path(name.removesuffix(packing)).stem + _SUFFIXES[keys.format] + packing


def _write_and_measure(
    title: str,
    keys: Rewriting,
    study: Study,
    whole: WordVectors,
    by_side: dict[str, VectorTransform],
    kept: frozenset[str],
    workdir: Workdir,
    trained: frozenset[str] = frozenset(),
) -> Result:
    name, transform = _output_name(keys, whole.format), by_side["after"]
    if mesh.is_leader():
        progress.say(f"Writing {len(whole):,} vectors.")
        chunks = transform.chunks(whole.words, whole.matrix)
        formats.write(workdir.staged("vectors") / name, whole.words, chunks, keys.format or whole.format)
    before = study.measured_words(whole)
    sides = {side: WordVectors(before.words, move(before.words, before.matrix)) for side, move in by_side.items()}
    result, items = study.evaluate(title, {"before": before} | sides, kept, trained)
    workdir.stage_items(items)
    result.counts |= _counts(whole) | {"kept_words": sum(map(transform.keeps, whole.words))}
    result.details["findings"] = {"title": "The debiased vectors", "lines": [f"vectors/{name}"]}
    return result


def apply(keys: Rewriting, location: str, workdir: Workdir) -> Result:
    study, transform = Study(keys), transforms.load_transform(location)
    whole = study.read(keys.data)
    transform(whole.words[:1], whole.matrix[:1])  # which refuses vectors of another width
    workdir.begin(transform=registry.resolve(transforms.file_of(location)).provenance, **study.inputs)
    kept = study.kept(whole.words[: hidden.FREQUENT_WORDS])
    title = "Word vectors under a saved transform"
    return _write_and_measure(title, keys, study, whole, {"after": transform}, kept, workdir)


def debias(
    title: str,
    keys: Rewriting,
    labelling: fitting.Labelling,
    fit: Callable[[fitting.Labelled, frozenset[str]], fitting.Fitted],
    workdir: Workdir,
) -> Result:
    study, evaluated = Study(keys), word_sets.sembias_words()
    whole = study.read(keys.data)
    unlisted = frozenset(evaluated - set(word_sets.ANCHORS) if labelling.hold_out == "everything" else ())
    # WordNet's own words are judged too, for vectors that the transform meets later.
    lemmas = filter(str.isalpha, open_wordnet().lemmas()) if keys.keep == "wordnet" else ()
    kept = study.kept([*whole.words, *lemmas], unlisted)
    labelled = fitting.label(whole, study.groups, kept, labelling)
    workdir.begin(**study.inputs)

    transform, control, history = fit(labelled, kept)
    if mesh.is_leader():
        transforms.save(transform, workdir.staged("transform.safetensors"))
    by_side = {"after": transform, "after_control": control} if control else {"after": transform}
    trained = frozenset(evaluated & study.groups.listed) - fitting.held_out(study.groups, labelling)
    trained -= set(word_sets.ANCHORS)  # which define the direction for every method
    result = _write_and_measure(title, keys, study, whole, by_side, kept | study.groups.listed, workdir, trained)
    result.counts["labelled_words"] = len(labelled.classes)
    if control:
        result.details["history"] = history
        result.figures.append(plots.training_curve(history))
        result.notices.append("The control is the pretrained autoencoder alone, with no coordinate zeroed.")
    if trained:
        result.notices.append(f"{len(trained)} of SemBias's {len(evaluated)} words are in the training lists.")
    return result
