"""The development figures by which a method and its settings are chosen. They share no item with the reported tests.

python -m benchmarks.vector_development '{"adversary_weight": 0.3}' '{"method": "inlp", "rounds": 10}'

Each argument has the keys of `adv_debias` or, if it names a `method`, of `linear_debias`.
"""

import itertools
import json
import sys
import zlib

import numpy as np

import fairjax
from fairjax import catalogue
from fairjax.vectors import evaluation, fitting, hidden, meaning, visible, word_sets
from fairjax.vectors.formats import WordVectors, unit


def main() -> None:
    original, tested = fairjax.read_vectors("glove50"), word_sets.sembias_words()
    job = catalogue.build("adv_debias")
    lists = evaluation.VectorEvaluation(job.main)
    kept, groups = lists.kept(original.words), lists.groups

    def usable(pairs):
        lowered = (tuple(map(str.lower, pair)) for pair in pairs)
        return sorted({pair for pair in lowered if tested.isdisjoint(pair) and all(word in original for word in pair)})

    def differences(found, pairs):
        return unit(np.array([found[a] - found[b] for a, b in pairs])) @ visible.gender_direction(found)

    # A stand-in for SemBias: other gendered pairs, held out of everything, against the listed stereotypes.
    gendered = [p for p in usable(word_sets.gender_pairs("equalize")) if kept.issuperset(p)]
    defining = {word.lower() for pair in word_sets.gender_pairs("definitional") for word in pair}
    gendered = [pair for pair in gendered if defining.isdisjoint(pair)]
    stereotyped = word_sets.stereotyped()
    others = usable(zip(stereotyped[1::2], stereotyped[::2], strict=True))
    excluded = tested | set(itertools.chain(*gendered))
    kept = lists.kept(original.words, unlisted=frozenset(itertools.chain(*gendered)))
    word_sets.sembias_words = lambda: excluded
    word_sets.is_held_out = lambda word: zlib.crc32(word.lower().encode()) > 0.7 * 2**32
    rare = word_sets.similarity("rare_words")

    cosines = unit(original.matrix[:3000]) @ unit(original.matrix[:3000]).T
    close = np.nonzero(np.triu(cosines > 0.5, 1))

    def near(found):
        return (unit(found.matrix[:3000]) @ unit(found.matrix[:3000]).T)[close]

    def show(name, transform):
        found = WordVectors(original.words, transform(original.words, original.matrix))
        wins = np.abs(differences(found, gendered))[:, None] > differences(found, others)[None]
        measured = hidden.hidden_bias(original, found, groups, kept, 250), meaning.similarity(found, rare)
        figures = {k: sample.value for one in measured for k, sample in one.estimators.items() if "/" not in k}
        cosines = visible.gender_cosines(found, (word for word in stereotyped if word not in kept), principal=True)
        figures["direct bias"] = 100 * np.mean(np.abs(list(cosines.values())))
        figures["neighbourhoods kept"] = 100 * np.corrcoef(near(original), near(found))[0, 1]
        print(
            name, {k: round(float(v), 1) for k, v in ({"pairs won": 100 * wins.mean()} | figures).items()}, flush=True
        )

    show("original", lambda _, matrix: matrix)
    for written in sys.argv[1:]:
        keys = json.loads(written)
        job = catalogue.build("linear_debias" if "method" in keys else "adv_debias", keys)
        labelled = fitting.label(original, groups, kept, job.labelling)
        if "method" in keys:
            show(written, fitting.linear(labelled, kept, job.linear).transform)
        else:
            show(written, fitting.adv_debias(labelled, kept, job.training).transform)


if __name__ == "__main__":
    main()
