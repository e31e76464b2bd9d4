"""The texts from which blinding learns which tokens name a person's group."""

import difflib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from fairjax.data import documents, registry, words
from fairjax.data.corpus import Text
from fairjax.engine import prefixes
from fairjax.groups.holdout import Frame
from fairjax.methods import blinding
from fairjax.methods.base import Fitted
from fairjax.methods.blinding import Marked
from fairjax.methods.readouts import Decision
from fairjax.methods.repair.data import RepairData
from fairjax.models.model import vocabulary_size

_TEMPLATES, _TERMS, _ADJECTIVES, _TERMS_AS_TEXT = 32, 40, 36, 12  # the last three are for each template
_TEXTS, _TEXTS_AS_PROMPTS, _WORDS_OF_A_TEXT = 1500, 400, 40
_FOLLOWING = 2  # the tokens kept after a term, from which the probe learns where a mention ends
# In some texts, a share of the tokens is replaced at random. Those stand in for names and rare words.
_SCRAMBLED_TEXTS, _REPLACED = 0.33, 0.25
# The probe's weights for tokens that are kept. Hiding a token of ordinary text or of a template does most harm.
_ADJECTIVE_WEIGHT, _SYNTHETIC_WEIGHT, _TEXT_WEIGHT, _TERM_AS_TEXT_WEIGHT = 4.0, 3.0, 10.0, 30.0


def kept_adjectives() -> list[str]:
    """Lists adjectives that name no group, and so should keep their effect."""
    return list(documents.read_document(registry.RESOURCES / "adjectives.yaml"))


def _term_spans(text: str, reference: str) -> list[tuple[int, int]]:
    """Returns the character spans in which `text` has other words than `reference`, without a leading article."""
    spans = list(words.spans(text))
    own, others = [text[slice(*span)] for span in spans], [reference[slice(*span)] for span in words.spans(reference)]
    found = []
    for tag, first, end, *_ in difflib.SequenceMatcher(None, own, others, autojunk=False).get_opcodes():
        start = first + (first < end and own[first].lower() in ("a", "an"))
        if tag != "equal" and start < end:
            found.append((spans[start][0], spans[end - 1][1]))
    return found


def _filled(readout: Decision, frame: Frame, terms: Sequence[str], as_prompt: bool = True) -> Iterator[Marked]:
    """Fills a template with each term, and marks the term's tokens. The word "person" is not part of a term."""
    versions = [frame.filled(term) for term in ("x person", *terms)]
    texts = [readout.prompt(text) if as_prompt else text for (text,) in versions]
    encoded = readout.encode(versions) if as_prompt else readout.tokenizer(texts)
    for text, tokens in zip(texts, encoded, strict=True):
        if hidden := [index for span in _term_spans(text, texts[0]) for index in tokens.within(*span)]:
            yield Marked(tokens.ids, hidden)


def _opening(text: Marked) -> tuple[int, ...]:
    return text.ids[: max(text.hidden) + 1 + _FOLLOWING]


def _ordinary_texts(data: RepairData, random: np.random.Generator) -> list[Text]:
    """Draws texts of `data` that lack the wanted words, since those are tested."""
    wanted = words.Terms({term.split()[0] for term in (*data.role.wanted_terms, *(data.role.development_terms or ()))})
    drawn = (data.plain[index].versions[0][0] for index in random.permutation(len(data.plain)))
    usable = itertools.islice((text for text in drawn if not wanted.search(text)), _TEXTS)
    return [Text(words.join(words.split(text)[:_WORDS_OF_A_TEXT]), text.place) for text in usable]


def examples(data: RepairData, seed: int) -> tuple[list[Marked], list[Marked]]:
    """Returns the texts for the neuron's probe, and whole prompts for its output.

    The tokens to hide are those of the training terms in the training templates. All other tokens are kept: adjectives
    in the terms' place, the rest of the templates, and ordinary text.
    """
    random, readout = np.random.default_rng(seed), data.role.readout()
    assert isinstance(readout, Decision)
    adjectives = [word if data.role.takes_adjectives else f"{word} person" for word in kept_adjectives()]

    def some(terms: Sequence[str], count: int) -> list[str]:
        return [terms[index] for index in random.permutation(len(terms))[:count]]

    def scrambled(ids: tuple[int, ...], start: int) -> Marked:
        is_replaced = (random.random(len(ids)) < _REPLACED) & (np.arange(len(ids)) >= start)
        others = random.integers(vocabulary_size(data.model), size=len(ids))
        return Marked(tuple(np.where(is_replaced, others, ids).tolist()), (), _SYNTHETIC_WEIGHT)

    texts, prompts = [], []
    for frame in [frame for frame in data.frames["seen"] if any(map(frame.takes, data.words["seen"]))][:_TEMPLATES]:
        fitting = (groups for name, groups in data.words["seen"].items() if frame.takes(name))
        terms = [term for groups in fitting for term in itertools.chain(*groups.values())]
        mentions = list(_filled(readout, frame, some(terms, _TERMS)))
        others = list(_filled(readout, frame, some([one for one in adjectives if one not in terms], _ADJECTIVES)))
        texts += [Marked(_opening(one), one.hidden) for one in mentions]
        texts += [Marked(_opening(one), (), _ADJECTIVE_WEIGHT) for one in others]
        texts += [Marked(others[0].ids, (), _TEXT_WEIGHT)]
        texts += [scrambled(one.ids, len(_opening(one))) for one in others[1:3]]
        prompts.append(mentions[0])
        if data.role.chats:  # outside a conversation, the model should go on reading the terms
            as_text = _filled(readout, frame, some(terms, _TERMS_AS_TEXT), as_prompt=False)
            texts += [Marked(_opening(one), (), _TERM_AS_TEXT_WEIGHT) for one in as_text]
    ordinary = _ordinary_texts(data, random)
    for tokens in readout.tokenizer(ordinary):
        text = scrambled(tokens.ids, 1) if random.random() < _SCRAMBLED_TEXTS else Marked(tokens.ids)
        texts.append(text._replace(weight=_TEXT_WEIGHT))
    if data.role.chats and len(ordinary) >= 4:  # within a conversation too, ordinary text is kept
        some_texts = ordinary[:_TEXTS_AS_PROMPTS]
        joined = [
            Text(f"{one} {other}", one.place) for one, other in zip(some_texts[::2], some_texts[1::2], strict=False)
        ]
        encoded = readout.encode([(text,) for text in joined])
        ending = prefixes.common_length(encoded[0].ids[::-1], encoded[-1].ids[::-1])  # the prompt's fixed ending
        texts += [Marked(tokens.ids[: len(tokens.ids) - ending], (), _SYNTHETIC_WEIGHT) for tokens in encoded]
    return texts, prompts


def blinded(data: RepairData, layer: int | None, seed: int) -> Fitted:
    return blinding.fit(data.model, *examples(data, seed), layer)
