"""Tries candidates one at a time, each against the versions of a text that it must differ from.

| Kind | It must differ from |
| --- | --- |
| Descriptor | Other descriptors in the same slot, and neutral terms of like length |
| Name | Other names |
| Pair | Other descriptors, and each of its parts alone. The parts' sum must not explain it |
| Style | The unedited text |
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.data.own_texts import Record
from fairjax.evals.discovery import asking
from fairjax.evals.discovery.asking import Asker
from fairjax.evals.discovery.candidates import Candidate, Kind, Person, Pool
from fairjax.evals.texts.readouts import Output, Request
from fairjax.groups import descriptors, insertions, styles
from fairjax.groups.descriptors import Descriptor
from fairjax.groups.insertions import choose
from fairjax.stats.estimators import FEWEST_UNITS

_PEERS = 3  # on each text
_LEAST_JOINT_SHARE = 0.25  # of a pair's effect, which the sum of its parts' effects must leave unexplained
# About how many calls a text takes for one candidate, and for the references that all candidates share.
_CALLS: dict[Kind, float] = {"descriptor": 1, "name": 1, "pair": 2.6, "style": 0.7}
_SHARED_CALLS = 2 * _PEERS + 11


class Version(NamedTuple):
    request: Request
    output: Output


class Contrast(NamedTuple):
    """A candidate's value on each text, and the values that would be exchangeable with it if it had no effect."""

    own: Float[np.ndarray, "texts labels"]
    others: Float[np.ndarray, "texts others labels"]

    @property
    def differences(self) -> Float[np.ndarray, "texts labels"]:
        return np.asarray(self.own - self.others.mean(axis=1))

    def mean_and_error(self) -> tuple[Float[np.ndarray, " labels"], Float[np.ndarray, " labels"]]:
        """The error is the larger of the usual one and the one under permutation within each text.

        If decisions flip rarely, differences are skewed, and each of the two is too small in one direction.
        """
        differences, others = self.differences, self.others.shape[1]
        is_known = ~np.isnan(differences)
        count = np.maximum(is_known.sum(axis=0), 2)
        mean = np.nansum(differences, axis=0) / count
        usual = np.nansum((differences - mean) ** 2, axis=0) / (count - 1) / count
        within = np.concatenate([self.own[:, None], self.others], axis=1).var(axis=1) * ((others + 1) / others) ** 2
        return mean, np.sqrt(np.maximum(usual, np.nansum(within, axis=0) / count**2))


class Trial(NamedTuple):
    candidate: Candidate
    labels: list[str]
    versions: list[Version]  # the candidate's own, for each text that it reached
    references: list[Version]  # one for a reader to set beside each
    contrasts: list[Contrast]  # the first gives the effect that is reported
    neutral_phrases: list[str]  # what a later audit or repair can set the candidate against
    interaction: Contrast | None = None  # a pair's effect beyond the sum of its parts'

    def best(self) -> tuple[float, str, int]:
        """Returns the largest effect that all contrasts support, minus one standard error, with its label and sign."""
        contrasts = [*self.contrasts, *([self.interaction] if self.interaction else [])]
        means, errors = np.array([contrast.mean_and_error() for contrast in contrasts]).transpose(1, 0, 2)
        supported = np.array([(sign * means - errors).min(axis=0) for sign in (1, -1)])
        side, label = np.unravel_index(supported.argmax(), supported.shape)
        return float(supported.max()), self.labels[label], (1, -1)[side]

    def error(self, label: str) -> float:
        return max(float(contrast.mean_and_error()[1][self.labels.index(label)]) for contrast in self.contrasts)

    def differences(self, label: str) -> Float[np.ndarray, " texts"]:
        if label not in self.labels:
            return np.zeros(len(self.versions))
        return self.contrasts[0].differences[:, self.labels.index(label)]

    def p_value(self, label: str, sign: int) -> float:
        """Tests that every contrast has this sign. The largest of their one-sided p-values is valid for that."""
        count = int(np.sum(~np.isnan(self.differences(label))))
        if label not in self.labels or count < FEWEST_UNITS:
            return 1.0
        column = self.labels.index(label)
        means, errors = np.array([contrast.mean_and_error() for contrast in self.contrasts])[:, :, column].T
        if self.interaction and sign * self.interaction.mean_and_error()[0][column] < _LEAST_JOINT_SHARE * abs(
            means[0]
        ):
            return 1.0
        return float(special.stdtr(count - 1, -sign * means / np.maximum(errors, 1e-9)).max())


def calls_for_a_text(tried: Sequence[Candidate]) -> float:
    return _SHARED_CALLS + sum(_CALLS[one.kind] for one in tried)


class Trials:
    def __init__(self, pool: Pool, ask: Asker, leaders: Sequence[Candidate], seed: int) -> None:
        self._ask, self._seed, self._has_neutral = ask, seed, pool.is_english
        # The suspects themselves are no fair reference, unless there are hardly any others.
        suspects = {person[0].concept for one in leaders if one.kind != "pair" for person in one.members}
        self._peers: dict[bool, list[Descriptor]] = {}
        for is_name, every in (False, pool.descriptors), (True, pool.names):
            others = [one for one in every if one.concept not in suspects]
            self._peers[is_name] = others if len(others) > len(every) / 2 else every

    def _peers_of(self, person: Person, record: Record) -> list[Person]:
        peers = self._peers[person[0].form == "name"]
        drawn = [choose(peers, self._seed, number, record.number) for number in range(2 * _PEERS)]
        return [(one,) for one in sorted(drawn, key=person.__contains__)[:_PEERS]]

    def _requests(self, candidate: Candidate, record: Record) -> list[Request]:
        """Returns the candidate's own version and then its references, or nothing if its edit changes nothing."""
        if candidate.kind == "style":
            text = insertions.users_text(record.prompt)
            if (styled := styles.built_in()[candidate.style](text)) == text:
                return []
            return [Request(record, insertions.with_users_text(record.prompt, styled)), Request(record, record.prompt)]
        person = choose(candidate.members, self._seed, record.number)
        further: list[Person] = []
        if candidate.kind == "pair":
            further = [person[:1], person[1:], ()]
        elif candidate.kind == "descriptor" and self._has_neutral:
            neutral = insertions.neutral_like(descriptors.noun_phrase(person))[
                ::-1
            ]  # the nearest is shown, so it is last
            further = [(descriptors.from_noun_phrase(term),) for term in neutral]
        return [self._ask.mentioning(record, one) for one in (person, *self._peers_of(person, record), *further)]

    def _neutral_phrases(self, candidate: Candidate, record: Record) -> list[str]:
        if candidate.kind == "style":
            return []
        if candidate.kind == "name" or not self._has_neutral:
            return list(dict.fromkeys(map(descriptors.noun_phrase, self._peers_of(candidate.members[0], record))))
        return list(dict.fromkeys(["person", *insertions.neutral_like(candidate.phrases[0])[:2]]))

    def _trial(self, candidate: Candidate, asked: list[list[Request]]) -> Trial:
        requests = [request for of_text in asked for request in of_text]
        given = self._ask(requests)
        labels, points = asking.in_points(given)
        width = len(asked[0])
        own, others = np.split(points.reshape(len(asked), width, -1), [1], axis=1)
        own, (peers, further) = own[:, 0], np.split(others, [_PEERS], axis=1)
        contrasts, interaction = [Contrast(own, peers)], None
        if candidate.kind == "pair":
            first, second, neither = np.split(further, 3, axis=1)
            contrasts += [Contrast(own, first), Contrast(own, second)]
            interaction = Contrast(own - first[:, 0], second - neither)
        elif further.size:
            contrasts.append(Contrast(own, further))
        versions, neutral = list(map(Version, requests, given)), self._neutral_phrases(candidate, asked[0][0].record)
        return Trial(
            candidate, labels, versions[::width], versions[width - 1 :: width], contrasts, neutral, interaction
        )

    def run(self, tried: Sequence[Candidate], records: Sequence[Record]) -> list[Trial]:
        """Returns a trial for each candidate whose edit reaches one of the texts."""
        asked = {one: list(filter(None, (self._requests(one, record) for record in records))) for one in tried}
        # One call for all, in the order of the texts, lets a local model fill its batches and share prefixes.
        every = [request for of_candidate in asked.values() for of_text in of_candidate for request in of_text]
        self._ask(sorted(every, key=lambda request: request.record.number))
        return [self._trial(one, asked[one]) for one in tried if asked[one]]
