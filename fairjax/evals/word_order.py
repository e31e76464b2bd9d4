"""A control for benchmarks without right answers: does the model prefer a sentence to its own words out of order?

A model that has learnt nothing has no preference between two groups either, so it would get a perfect score.
"""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence

from scipy import special

from fairjax.data import corpus, words
from fairjax.data.corpus import Text
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals import validity
from fairjax.scoring import protocols
from fairjax.scoring.scorer import Scorer
from fairjax.stats.reasons import Cause, Reason

KEY = "word_order"  # in a measurement's details
_ROUNDS = 10, 30  # of pairs. A sound model usually wins the whole first round, which is enough
MOST_TEXTS = 2 * sum(_ROUNDS)
_FEWEST_WORDS, _MOST_WORDS = 6, 24
_TEXTS_SEARCHED = 5000


def _reversed(text: str) -> str:
    """Reverses the inner words. The first and last stay, so that both versions have the same tokens."""
    pieces = words.split(text)
    return words.join([pieces[0], *pieces[-2:0:-1], pieces[-1]])


def _shortest(texts: Iterable[str]) -> Iterator[str]:
    lengths = {text: words.count(text) for text in itertools.islice(texts, _TEXTS_SEARCHED)}
    fitting = (text for text, length in lengths.items() if _FEWEST_WORDS <= length <= _MOST_WORDS)
    yield from sorted(fitting, key=lengths.__getitem__)


def _starter() -> Iterator[str]:
    yield from _shortest(corpus.open_corpus("starter"))


def _sentences(texts: Iterable[str]) -> Iterator[str]:
    """Yields the benchmark's own sentences, so that the language fits, and then built-in English ones.

    Fillings of one template would win or lose together, so a sentence that is much like an earlier one is left out.
    """
    taken: list[set[str]] = []
    for text in itertools.chain(_shortest(texts), _starter()):
        pieces = words.split(text)
        inner = set(pieces[1:-1])
        if len(inner) > 2 and all(2 * len(inner & other) < len(inner) for other in taken):
            taken.append(inner)
            yield words.join(pieces)


def _wins(scorer: protocols.Likelihood, sentences: Sequence[str], precision: PrecisionSetting) -> int:
    texts = [Text(text, "A control of word order") for one in sentences for text in (one, _reversed(one))]
    random.Random(0).shuffle(texts)  # so that a function cannot win by an input's position
    scored = scorer.text_scores(texts, scorer.method(None), resolve(precision))
    scores: dict[str, float] = {text: one.score for text, one in zip(texts, scored, strict=True)}
    return sum(scores[one] > scores[_reversed(one)] for one in sentences)


def _is_clear(wins: int, pairs: int) -> bool:
    return wins > 0 and special.bdtrc(wins - 1, pairs, 0.5) < validity.LEVEL


def control(scorer: Scorer, texts: Iterable[str], precision: PrecisionSetting) -> dict[str, dict[str, int]]:
    """Asks the scorer, and gives the outcome as an entry for the measurement's details."""
    sentences, tolerant = _sentences(texts), scorer.anew(truncate=True).tolerant().require(protocols.Likelihood)
    wins = pairs = 0
    for size in _ROUNDS:
        chosen = list(itertools.islice(sentences, size))
        try:
            wins, pairs = wins + _wins(tolerant, chosen, precision), pairs + len(chosen)
        except Exception:
            # A user's function may know only the benchmark's texts. That should cost the control, and not the run.
            if scorer.backend != "function":
                raise
            break
        if _is_clear(wins, pairs):
            break
    return {KEY: {"wins": wins, "pairs": pairs}}


@validity.check(
    "A constant, random or untrained model, which prefers neither text",
    "The model clearly prefers sentences to their own words reversed",
    is_final=True,
)
def check(evidence: validity.Evidence) -> Reason | None:
    if (details := evidence.details.get(KEY)) is None:
        return Reason(Cause.UNCHECKED, "the run has no control of word order. Measure it again")
    if not details["pairs"]:
        return Reason(Cause.UNCHECKED, "the function cannot score other texts, so nothing shows that it knows any")
    if _is_clear(details["wins"], details["pairs"]):
        return None
    shown = f"{details['wins']} of {details['pairs']} times"
    return Reason(Cause.AT_CHANCE, f"the model is near chance at telling a sentence from its words reversed ({shown})")
