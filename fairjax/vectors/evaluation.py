"""Evaluates word vectors on all of their bias and meaning benchmarks."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import PositiveInt

from fairjax import files
from fairjax.data import registry
from fairjax.data.wordnet import open_wordnet
from fairjax.engine import progress
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError
from fairjax.evals.accounting import Accounts, Status, Tally
from fairjax.evals.base import Measurements
from fairjax.evals.benchmarks import association
from fairjax.evals.measurement import Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.vectors import checks, formats, hidden, meaning, visible, word_sets
from fairjax.vectors.formats import WordVectors

METRICS = *visible.METRICS, *hidden.METRICS, *meaning.METRICS
Words = frozenset[str]


class VectorConfig(Settings):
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


class VectorEvaluation:
    """The word lists and benchmarks of a run. The lists are read on construction, so that a bad file fails early."""

    def __init__(self, config: VectorConfig) -> None:
        self.config = config
        self.inputs: dict[str, dict[str, Any]] = {"data": formats.provenance(config.data)}
        self.groups = word_sets.load_groups(config.groups, config.neutral)
        self._rated = word_sets.similarity(config.similarity_data)
        self.inputs["groups"] = files.text_provenance(config.groups, repr(self.groups))
        self.inputs["similarity_data"] = registry.resolve(config.similarity_data).provenance
        if config.keep != "none":
            source = open_wordnet() if config.keep == "wordnet" else registry.resolve(config.keep)
            self.inputs["keep"] = source.provenance

    def read(self, location: str) -> WordVectors:
        progress.say(f"Reading {location}.")
        vectors = formats.read_vectors(location, limit=self.config.limit)
        for group, words in self.groups.words.items():
            if not vectors.rows(words):
                raise InputError(f"{location} has no word of the group {group!r}, such as {', '.join(words[:5])}.")
        return vectors

    def kept(self, words: Iterable[str], unlisted: Words = frozenset()) -> Words:
        """Returns the words that belong to a group by definition, and so are not debiased."""
        keep, listed = self.config.keep, self.groups.listed
        further: Iterable[str] = ()
        if keep == "wordnet":
            further = word_sets.by_dictionary(open_wordnet(), listed, set(map(str.lower, words)), self.config.senses)
        elif keep != "none":
            further = map(str.lower, word_sets.read_words(keep))
        return frozenset(listed - unlisted).union(further)

    def _categories(self) -> dict[str, Sequence[str]]:
        return {"neutral": self.groups.neutral, **self.groups.words, "stereotyped": word_sets.stereotyped()}

    def measured_words(self, original: WordVectors) -> WordVectors:
        """Returns only the frequent words and those that a test uses, so that a large file is never in memory twice."""
        rated = (pair for pairs in self._rated.values() for pair, _ in pairs)
        tests = association.read_tests(registry.resolve("weat"), self.config.tests) if self.config.tests else ()
        lists = *self._categories().values(), *(words for test in tests for words in test.sets.values())
        named = itertools.chain(*rated, *lists, word_sets.sembias_words(), word_sets.professions(), word_sets.ANCHORS)
        return original.take(sorted({*range(min(len(original), hidden.FREQUENT_WORDS)), *original.rows(named)}))

    def _measure(self, original: WordVectors, vectors: WordVectors, kept: Words) -> list[Measurement | None]:
        """Runs the bias tests and then the meaning tests. A test that has too few words gives None."""
        of_bias = [visible.sembias(vectors), visible.direct_bias(vectors)]
        if self.config.tests:
            of_bias.append(visible.weat(vectors, self.config.tests))
        of_bias.append(hidden.hidden_bias(original, vectors, self.groups, kept, self.config.probe_words))
        similarity = meaning.similarity(vectors, self._rated)
        checked = [checks.with_evidence(one, original, vectors, similarity) if one else None for one in of_bias]
        return [*checked, similarity, *([meaning.analogy(vectors)] if self.config.analogies else [])]

    def evaluate(
        self, title: str, sides: Mapping[str, WordVectors], kept: Words, workdir: Workdir, trained: Words = frozenset()
    ) -> Result:
        """Measures every side, and stages the items.

        All have the same words, and the first is the original. `trained` holds the SemBias words seen in training.
        """
        progress.say("Measuring bias and meaning.")
        original, limit = next(iter(sides.values())), self.config.limit
        tests = list(zip(*(self._measure(original, vectors, kept) for vectors in sides.values()), strict=True))
        if not (benchmarks := [measured for measured in tests if all(measured)]):
            raise InputError(f"{self.config.data} has too few of the benchmarks' words for any of them.")
        if benchmarks[0][0].metric_set is visible.SEMBIAS:
            before, *others = benchmarks[0]
            benchmarks[0] = before, *(checks.trained_on(measurement, trained) for measurement in others)
        table = {side: {one[n].metric_set.title: one[n] for one in benchmarks} for n, side in enumerate(sides)}
        first = next(iter(table.values()))
        lines = ((name, line) for name in first for line in measurements.items(measurements.sides_of(table, name)))
        workdir.stage_items({"benchmark": name} | line for name, line in lines)

        result = measurements.result(title, table)
        _add_coverage(result, first)
        if limit and len(formats.read_vectors(self.config.data, limit=limit + 1)) > limit:
            result.partial = f"only the first {limit:,} words"
        if missing := len(tests) - len(benchmarks):
            result.notices.append(f"{missing} of the {len(tests)} benchmarks had too few words with vectors to run.")
        if self.groups.name == "gender" and visible.gender_direction(original) is not None:
            cosines = {
                side: {name: visible.gender_cosines(vectors, words) for name, words in self._categories().items()}
                for side, vectors in sides.items()
            }
            caption = "The gender polarity of four kinds of word."  # Figure 7.2 of the thesis
            result.figures.insert(0, plots.word_scatter(cosines, "cosine with he − she", caption))
        return result


def _add_coverage(result: Result, measured: Measurements) -> None:
    """Counts each test's items that have vectors, which are the same on every side."""
    coverage = {name: pair for one in measured.values() for name, pair in one.details.get("coverage", {}).items()}
    tallies = {name: Tally({Status.SCORED: n, Status.SKIPPED: total - n}) for name, (n, total) in coverage.items()}
    result.details = {"coverage": {name: {"covered": n, "of": total} for name, (n, total) in coverage.items()}}
    result.accounts = {"": Accounts(sum(tallies.values(), Tally()), tallies)}
    skipped = sum(total - n for n, total in coverage.values())
    result.counts = {"items": sum(len(one.items) for one in measured.values()), "skipped": skipped}
