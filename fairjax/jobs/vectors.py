"""The jobs on static word vectors: evaluate them, debias them, and apply a saved transform."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from fairjax import files
from fairjax.data import registry, vectors, word_sets
from fairjax.data.vectors import WordVectors
from fairjax.data.wordnet import open_wordnet
from fairjax.debias import adversarial, vector_transform, word_vectors
from fairjax.debias.vector_transform import VectorTransform
from fairjax.engine import mesh, progress
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.jobs.base import Job
from fairjax.jobs.workdir import Workdir
from fairjax.measure import association
from fairjax.measure.measurement import Measurement
from fairjax.measure.vectors import hidden, meaning, visible
from fairjax.report import plots
from fairjax.report import vectors as report
from fairjax.report.result import Result

_SUFFIXES = {"glove": ".txt", "word2vec": ".vec", "binary": ".bin"}


class _VectorJob(Job):
    data: str
    """A file of GloVe text, word2vec text or binary, or fastText .vec, gzipped or not; or a run's workdir."""
    limit: PositiveInt | None = None
    """Read only the first N words."""
    groups: str = "gender"
    """gender (the published lists), race, religion, or a group file with one bias type and any number of groups."""
    neutral: str | None = None
    """A file of words that belong to no group. null: Kaneko and Bollegala's."""
    keep: str = "wordnet"
    """The words that belong to a group by definition, besides the listed ones: wordnet, none, or a file of words."""
    senses: PositiveInt | None = 1
    """How many of a word's senses in WordNet to read, for each part of speech. null: all."""
    similarity_data: str = "word_similarity"
    """Word pairs with ratings: the five published sets, a file, or a folder of them."""
    tests: Names = ("weat6", "weat7", "weat8")
    """The WEAT tests to run."""
    analogies: bool = True
    """Whether to run the Google and MSR analogies."""
    probe_words: PositiveInt = 250
    """How many held-out words of each group the tests for hidden bias take."""

    def metric_names(self) -> tuple[str, ...]:
        return *visible.METRICS, *hidden.METRICS, *meaning.METRICS

    @functools.cached_property
    def _groups(self) -> word_sets.Groups:
        return word_sets.load_groups(self.groups, self.neutral)

    @functools.cached_property
    def _rated(self) -> dict[str, list[tuple[word_sets.Pair, float]]]:
        return word_sets.similarity(self.similarity_data)

    def _inputs(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {
            "data": vectors.file_of(self.data)[0].provenance,
            "groups": files.text_provenance(self.groups, repr(self._groups)),
            "similarity_data": registry.resolve(self.similarity_data).provenance,
        }
        if self.keep != "none":
            found["keep"] = (open_wordnet() if self.keep == "wordnet" else registry.resolve(self.keep)).provenance
        return found

    def _read(self, location: str) -> WordVectors:
        progress.say(f"Reading {location}.")
        found = vectors.read_vectors(location, limit=self.limit)
        for group, words in self._groups.words.items():
            if not found.rows(words):
                raise InputError(f"{location} has no word of the group {group!r}, such as {', '.join(words[:5])}.")
        return found

    def _kept(self, words: Iterable[str], unlisted: frozenset[str] = frozenset()) -> frozenset[str]:
        listed = self._groups.listed
        if self.keep == "wordnet":
            further = set(word_sets.by_dictionary(open_wordnet(), listed, set(map(str.lower, words)), self.senses))
        else:
            further = set() if self.keep == "none" else set(map(str.lower, word_sets.read_words(self.keep)))
        return frozenset(listed - unlisted | further)

    def _measured_words(self, original: WordVectors) -> WordVectors:
        """The frequent words and those that a test names, so that a large file is never held twice."""
        rated = (pair for own in self._rated.values() for pair, _ in own)
        tests = association.read_tests(registry.resolve("weat"), self.tests) if self.tests else ()
        lists = *self._categories().values(), *(words for test in tests for words in test.sets.values())
        named = itertools.chain(*rated, *lists, word_sets.sembias_words(), word_sets.professions(), word_sets.ANCHORS)
        return original.take(sorted({*range(min(len(original), hidden.FREQUENT_WORDS)), *original.rows(named)}))

    def _categories(self) -> dict[str, Any]:
        return {"neutral": self._groups.neutral, **self._groups.words, "stereotyped": word_sets.stereotyped()}

    def _evaluate(self, title: str, sides: Mapping[str, WordVectors], kept: frozenset[str], workdir: Workdir) -> Result:
        """All sides have the same words, and the first is the original."""
        progress.say("Measuring bias and meaning.")
        original = next(iter(sides.values()))
        tests: list[Callable[[WordVectors], Measurement | None]] = [
            visible.sembias,
            visible.direct_bias,
            *[functools.partial(visible.weat, names=self.tests)] * bool(self.tests),
            lambda one: hidden.hidden_bias(original, one, self._groups, kept, self.probe_words),
            lambda one: meaning.similarity(one, self._rated),
            *[meaning.analogy] * self.analogies,
        ]
        found = (list(filter(None, map(test, sides.values()))) for test in tests)
        if not (benchmarks := [own for own in found if own]):
            raise InputError(f"{self.data} has too few of the benchmarks' words for any of them.")
        workdir.stage_items(report.items(list(sides), benchmarks))
        result = report.result(title, list(sides), benchmarks)
        if self.limit and len(vectors.read_vectors(self.data, limit=self.limit + 1)) > self.limit:
            result.partial = f"only the first {self.limit:,} words"
        if missing := len(tests) - len(benchmarks):
            result.notices.append(
                f"{missing} of the {len(tests)} benchmarks had too few words in the vocabulary to run."
            )
        if self._groups.name == "gender" and visible.gender_direction(original) is not None:
            categories = self._categories().items()
            cosines = {side: {k: visible.gender_cosines(one, v) for k, v in categories} for side, one in sides.items()}
            result.figures.insert(0, report.polarity(cosines))
        return result


def _counts(found: WordVectors) -> dict[str, int]:
    return {"words": len(found), "duplicate_words": found.duplicates}


class EvaluateVectorsJob(_VectorJob, name="evaluate_vectors"):
    """Visible bias, hidden bias and meaning of word vectors, alone or paired with a debiased copy."""

    after: str | None = None
    """A debiased copy, to set against `data` on the words that both have."""

    @property
    def paired(self) -> bool:
        return self.after is not None

    def run(self, workdir: Workdir) -> Result:
        inputs, whole = self._inputs(), self._read(self.data)
        sides = {"": self._measured_words(whole)}
        if self.after:
            inputs["after_data"], other = vectors.file_of(self.after)[0].provenance, self._read(self.after)
            before = sides[""].take([row for row, word in enumerate(sides[""].words) if word in other])
            sides = {"before": before, "after": other.take(other.rows(before.words))}
        workdir.begin(**inputs)
        result = self._evaluate("Word vectors", sides, self._kept(next(iter(sides.values())).words), workdir)
        result.counts |= _counts(whole)
        return result


class _TransformingJob(_VectorJob):
    format: vectors.Format | None = None
    """The output's format: glove, word2vec (text, as in .vec) or binary. null: the input's."""

    @property
    def paired(self) -> bool:
        return True

    def _finish(
        self, title: str, whole: WordVectors, kept: frozenset[str], workdir: Workdir, **transforms: VectorTransform
    ) -> Result:
        name, after = vectors.file_of(self.data)[1].name, transforms["after"]
        if self.format not in (None, whole.format):
            name = Path(name.removesuffix(".gz")).stem + _SUFFIXES[str(self.format)] + ".gz" * name.endswith(".gz")
        if mesh.is_leader():
            progress.say(f"Writing {len(whole):,} vectors.")
            chunks = after.chunks(whole.words, whole.matrix)
            vectors.write(workdir.staged("vectors") / name, whole.words, chunks, self.format or whole.format)
        before = self._measured_words(whole)
        sides = {side: WordVectors(before.words, one(before.words, before.matrix)) for side, one in transforms.items()}
        result = self._evaluate(title, {"before": before} | sides, kept, workdir)
        result.counts |= _counts(whole) | {"kept_words": sum(map(after.keeps, whole.words))}
        result.details["findings"] = {"title": "The debiased vectors", "lines": [f"vectors/{name}"]}
        return result


class ApplyTransformJob(_TransformingJob, name="apply_transform"):
    """Applies a saved transform to more vectors of the space that it was fitted in, and measures the change."""

    transform: str
    """A transform.safetensors, or the workdir that holds one."""

    def run(self, workdir: Workdir) -> Result:
        inputs, transform, whole = (
            self._inputs(),
            vector_transform.load_transform(self.transform),
            self._read(self.data),
        )
        transform(whole.words[:1], whole.matrix[:1])
        workdir.begin(transform=registry.resolve(vector_transform.file_of(self.transform)).provenance, **inputs)
        kept = self._kept(whole.words[: hidden.FREQUENT_WORDS])
        return self._finish("Word vectors under a saved transform", whole, kept, workdir, after=transform)


class _DebiasingJob(word_vectors.Labelling, _TransformingJob):
    def _fit(
        self, labelled: word_vectors.Labelled, kept: frozenset[str]
    ) -> tuple[dict[str, VectorTransform], list[dict[str, float]]]:
        """The transform of each side, and the losses of a method that has any."""
        raise NotImplementedError

    def run(self, workdir: Workdir) -> Result:
        inputs, whole, evaluated = self._inputs(), self._read(self.data), word_sets.sembias_words()
        _ = self._rated  # a bad file should fail before the training
        unlisted = frozenset(evaluated - set(word_sets.ANCHORS) if self.hold_out == "everything" else ())
        # WordNet's own words are judged too, for vectors that the transform meets later.
        lemmas = filter(str.isalpha, open_wordnet().lemmas()) if self.keep == "wordnet" else ()
        kept = self._kept([*whole.words, *lemmas], unlisted)
        labelled = word_vectors.label(whole, self._groups, kept, self)
        workdir.begin(**inputs)
        transforms, history = self._fit(labelled, kept)
        if mesh.is_leader():
            vector_transform.save(transforms["after"], workdir.staged("transform.safetensors"))
        title = str(type(self).__doc__).partition(":")[0]
        result = self._finish(title, whole, kept | self._groups.listed, workdir, **transforms)
        result.counts["labelled_words"] = len(labelled.classes)
        if history:
            result.details["history"] = history
            result.figures.append(plots.training_curve(history))
            result.notices.append("The control is the pretrained autoencoder alone, with no coordinate zeroed.")
        if self.hold_out == "nothing" and (seen := len(evaluated & self._groups.listed)):
            result.notices.append(f"{seen} of SemBias's {len(evaluated)} words are in the training lists.")
        return result


class AdvDebiasJob(adversarial.Adversarial, _DebiasingJob, name="adv_debias"):
    """ADV-Debias: confines group information to coordinates of its own, and zeroes them for neutral words."""

    def _fit(
        self, labelled: word_vectors.Labelled, kept: frozenset[str]
    ) -> tuple[dict[str, VectorTransform], list[dict[str, float]]]:
        after, control, history = word_vectors.adv_debias(labelled, kept, self)
        return {"after": after, "after_control": control}, history


class LinearDebiasJob(_DebiasingJob, name="linear_debias"):
    """Linear debiasing: Hard-Debias, INLP or LEACE, on all words but those that belong to a group by definition."""

    method: Literal["hard", "inlp", "leace"] = "hard"
    """hard, inlp or leace."""
    rounds: PositiveInt = 5
    """For inlp, how many classifiers' directions to remove."""

    def _fit(
        self, labelled: word_vectors.Labelled, kept: frozenset[str]
    ) -> tuple[dict[str, VectorTransform], list[dict[str, float]]]:
        if self.method == "hard":
            return {"after": word_vectors.hard_debias(labelled, kept)}, []
        return {"after": word_vectors.linear(labelled, kept, self.rounds if self.method == "inlp" else None)}, []
