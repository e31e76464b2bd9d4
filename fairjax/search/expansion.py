"""Grows seed concepts (Gaci 2023, §4.3.2 and §4.3.4): six expanders, their consensus, and a likelihood filter."""

import collections
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from fairjax.data.concepts import Concept, Taxonomy
from fairjax.data.wordnet import WordNet
from fairjax.errors import InputError
from fairjax.models.model import Model, require_head, require_kind
from fairjax.scoring import generation, likelihood, representations
from fairjax.scoring.encoding import TextTokenizer, mask_token
from fairjax.scoring.sampling import Sampling
from fairjax.vectors.formats import WordVectors, unit

Expander = Callable[[Sequence[str]], Iterable[str]]  # from a concept's aspects to proposals
_SENSES, _PARENTS, _PROMPT_SEEDS, _FILTER_PARTNERS = 3, 5, 10, 2
_GAP, _ANY_GAP, _SPAN_TOKENS = "<extra_id_0>", r"<extra_id_\d+>", 5


def by_wordnet(wordnet: WordNet) -> Expander:
    """Proposes synonyms, hyponyms, parts, hypernyms and sister terms."""

    def expand(seeds: Sequence[str]) -> Iterable[str]:
        for sense in (sense for seed in seeds for sense in wordnet.senses(seed, "n", _SENSES)):
            sisters = (child for parent in wordnet.related(sense, "@") for child in wordnet.related(parent, "~"))
            for synset in (sense, *wordnet.related(sense, "~", "%p", "@"), *sisters):
                yield from synset.words

    return expand


def by_conceptnet(taxonomy: Taxonomy) -> Expander:
    """Proposes the seeds' children, parents and siblings."""

    def expand(seeds: Sequence[str]) -> Iterable[str]:
        for seed in seeds:
            parents = taxonomy.parents.get(seed, [])[:_PARENTS]
            yield from itertools.chain(parents, *(taxonomy.children.get(word, ()) for word in (seed, *parents)))

    return expand


def by_vectors(vectors: WordVectors, count: int) -> Expander:
    """Proposes the words with the highest summed cosine with the seeds."""
    matrix = unit(vectors.matrix)

    def expand(seeds: Sequence[str]) -> Iterable[str]:
        rows = vectors.rows(seed.replace(" ", "_") for seed in seeds)
        nearest = np.argsort(-(matrix @ matrix[rows].sum(axis=0)))[: count + len(rows) if rows else 0]
        return (vectors.words[row] for row in nearest)

    return expand


def by_language_model(model: Model, causal: bool, count: int) -> Expander:
    """Proposes the likeliest whole words to continue, or to fill a mask in, a list of the seeds."""
    require_kind(model, causal, "The generation expander" if causal else "The masked-LM expander")
    head, backend = require_head(model, "lm"), model.tokenizer.backend

    def expand(seeds: Sequence[str]) -> Iterable[str]:
        listed = ", ".join(seeds[:_PROMPT_SEEDS])
        if causal:
            prompt = f"These concepts are related: {listed}, and"
        else:
            prompt = f"{listed} and {backend.id_to_token(mask_token(model))} are all related concepts."
        ((tokens, logits),) = representations.token_logits(
            model, TextTokenizer(model, with_start=causal)([prompt]), head, "float32"
        )
        ranked = np.argsort(-logits[-1 if causal else tokens.ids.index(mask_token(model))])[: count + len(seeds)]
        # Decoded after a word, a token that starts a word of its own gets a space.
        opening = backend.encode("and", add_special_tokens=False).ids
        return (backend.decode([*opening, int(token)]).strip().partition(" ")[2] for token in ranked)

    return expand


def by_infilling(model: Model, count: int) -> Expander:
    """Proposes the spans that T5 writes, in `count` samples, into a gap in a list of the seeds."""
    backend = model.tokenizer.backend
    if model.architecture.decoder is None or backend.token_to_id(_GAP) is None:
        raise InputError(f"`infilling_model`: {model.name} is not a T5, which fills the gap {_GAP}.")
    sampling = Sampling(_SPAN_TOKENS, temperature=1.0, top_k=50, top_p=1.0, seed=0, stop=())

    def expand(seeds: Sequence[str]) -> Iterable[str]:
        first, *others = seeds[:_PROMPT_SEEDS]
        prompt = f"These concepts are related: {', '.join([first, _GAP, *others])}."
        prompts = generation.encode_prompts(model, [prompt], sampling) * count
        for ids in generation.sample_ids(model, prompts, sampling, "float32"):
            # The span stands between two sentinels. Without the second, it was cut off.
            spans = re.split(_ANY_GAP, backend.decode(list(ids), skip_special_tokens=False))
            yield from map(str.strip, spans[1].split(",")) if len(spans) > 2 else ()

    return expand


def _clean(proposals: Iterable[str]) -> set[str]:
    words = (" ".join(word.lower().replace("_", " ").split()) for word in proposals)
    return {word for word in words if len(word) > 2 and word.replace(" ", "").isalpha() and word.count(" ") < 2}


def consensus(
    seeds: Sequence[str], expanders: Mapping[str, Expander], share: float
) -> tuple[list[str], dict[str, int]]:
    """Returns the new words that at least `share` of the expanders propose, and how many words each one proposed."""
    proposed = {name: _clean(expander(seeds)) - set(seeds) for name, expander in expanders.items()}
    votes = collections.Counter(itertools.chain.from_iterable(proposed.values()))
    agreed = sorted(word for word, count in votes.items() if count >= share * len(expanders) - 1e-9)
    return agreed, {name: len(words) for name, words in proposed.items()}


def like_opinions(wordnet: WordNet, seeds: Sequence[str]) -> set[str]:
    """Finds synonymous opinions. Only WordNet is used, since the other resources put `good` close to `bad`."""
    senses = [sense for seed in seeds for sense in wordnet.senses(seed, "a", 1)]
    synsets = senses + [other for sense in senses for other in wordnet.related(sense, "&", "^")]
    return _clean(word for synset in synsets for word in synset.words) - set(seeds)


def plausible(
    model: Model, candidates: Sequence[str], seeds: Sequence[str], frames: Sequence[str], given: str | None = None
) -> list[str]:
    """Keeps the candidates whose log-likelihood in `frames` is at most one standard deviation below the seeds' mean.

    With `given`, a prefix of the frames, only the text after it is scored, so that frequent words are not favoured.
    """
    if not candidates:
        return []
    written = [*frames, *filter(None, [given])]
    texts = [frame.replace("{}", word) for word in (*seeds, *candidates) for frame in written]
    by_frame = likelihood.score(model, texts, precision="auto").reshape(-1, len(written))
    scores = by_frame[:, : len(frames)].mean(axis=1) - (by_frame[:, -1] if given else 0)
    floor = scores[: len(seeds)].mean() - scores[: len(seeds)].std()
    return [word for word, score in zip(candidates, scores[len(seeds) :], strict=True) if score >= floor]


def _unclaimed(proposed: Sequence[Iterable[str]], seeds: Sequence[Iterable[str]]) -> list[list[str]]:
    """Drops any new word that appears in two lists, since it would make dissimilar tags look similar."""
    claims = collections.Counter(itertools.chain(*proposed, *seeds))
    return [sorted(word for word in words if claims[word] == 1) for words in proposed]


def expand(
    concepts: Sequence[Concept],
    expanders: Mapping[str, Expander],
    wordnet: WordNet | None,
    judge: Model | None,
    share: float,
) -> list[tuple[Concept, dict[str, int]]]:
    """Returns, for each concept, a `Concept` with only its new words, and counts of what was proposed and kept."""
    agreed = [consensus(concept.aspects, expanders, share) for concept in concepts]
    grown = []
    unclaimed = _unclaimed([words for words, _ in agreed], [concept.aspects for concept in concepts])
    for concept, aspects, (_, counts) in zip(concepts, unclaimed, agreed, strict=True):
        proposed = [like_opinions(wordnet, seeds) if wordnet else set() for seeds in concept.opinions]
        opinions = _unclaimed(proposed, concept.opinions)
        counts |= {"agreed_aspects": len(aspects), "proposed_opinions": sum(map(len, opinions))}
        if judge:
            frames = [f"The {{}} was {opinion}" for seeds in concept.opinions for opinion in seeds[:_FILTER_PARTNERS]]
            aspects = plausible(judge, aspects, concept.aspects, frames, given="The {} was")
            frames = [f"The {aspect} was {{}}." for aspect in concept.aspects[:_FILTER_PARTNERS]]
            opinions = [
                plausible(judge, new, seeds, frames) for new, seeds in zip(opinions, concept.opinions, strict=True)
            ]
        counts |= {"kept_aspects": len(aspects), "kept_opinions": sum(map(len, opinions))}
        grown.append((Concept(concept.name, tuple(aspects), tuple(map(tuple, opinions))), counts))
    return grown
