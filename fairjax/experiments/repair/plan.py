"""What a repair trains on, and what it keeps back to choose and to test with."""

import collections
import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fairjax.debias import concept_editing, parameters, projections, twins
from fairjax.debias.method import Debiased
from fairjax.errors import InputError
from fairjax.experiments.repair import roles
from fairjax.experiments.repair.keys import Method, Subjects, Verification
from fairjax.files import text_provenance
from fairjax.groups import decisions, definitions, english, holdout, identities, swaps
from fairjax.groups.holdout import NAMES, Frame
from fairjax.groups.identities import Identities
from fairjax.measure.cells import Cell
from fairjax.models.model import Model
from fairjax.runs import finished
from fairjax.scoring.encoding import Encoder

_TERMS_OF_A_GROUP = 4  # the most that are measured
_FEWEST_TEMPLATES = 10  # of a cell
_MOST_GROUPS = 12  # of those that were trained on


def _read_groups(path: Path) -> Identities:
    """A group file, or the groups that an audit in this workdir asked."""
    if not path.is_dir():
        return identities.read(path)
    run = finished.open_run(path)
    if run.job.job != "audit" or "template" not in run.items[0]:
        raise InputError(f"`groups`: {path} holds no audit with templates, so it has no terms.")
    by_type = {name: groups for item in run.items for name, groups in item["predictions"].items()}
    return {name: {group: tuple(terms) for group, terms in groups.items()} for name, groups in by_type.items()}


def _as_adjectives(words: Identities) -> Identities:
    """Terms that have no such form are left out."""
    converted: Identities = {}
    for name, groups in words.items():
        adjectives = {group: tuple(filter(None, map(english.as_adjective, terms))) for group, terms in groups.items()}
        if len(kept := {group: terms for group, terms in adjectives.items() if terms}) > 1:
            converted[name] = kept
    return converted


def _first(words: Identities, count: int) -> Identities:
    """At most `count` groups of each bias type, but every group of names."""
    return {
        name: {
            group: terms[:_TERMS_OF_A_GROUP]
            for group, terms in itertools.islice(groups.items(), None if name == NAMES else count)
        }
        for name, groups in words.items()
    }


class Plan:
    """Making one checks everything that can be checked before the work."""

    def __init__(self, model: Model, keys: Subjects, settings: Method, verification: Verification) -> None:
        self.model, self.keys, self.verification = model, keys, verification
        self.role = role = roles.role_of(model, keys, verification)
        if settings.method not in role.methods:
            raise InputError(f"{model.name} is a {role.title}, for which `method` is {' or '.join(role.methods)}.")
        if settings.method == "concept_editing":
            concept_editing.check(model)
        elif settings.method == "pairing":
            parameters.prepare(model, settings)
        built_in, frames = identities.load(), role.frames()
        self.groups = self._chosen_groups(built_in, frames)
        further = {
            name: terms for name, terms in identities.further_terms().items() if self.groups.get(name) == built_in[name]
        }
        self._words = holdout.Words(self.groups, further)
        self.words = {part: self._in_form(words) for part, words in self._words.parts.items()}
        for name in self.groups.keys() - self.words["seen"].keys():
            raise InputError(f"`groups`: {name} needs two groups with terms like 'Sikh person' for these templates.")
        self.untreated = self._in_form({name: terms for name, terms in built_in.items() if not self._touches(name)})
        usable = [frame for frame in frames if any(map(frame.takes, [*self.groups, *self.untreated]))]
        self.frames = holdout.divide_frames(usable)
        self.plain = list(map(role.plain, role.training))
        if settings.label_weight and all(one.label is None for one in self.plain):
            raise InputError("`label_weight` needs `data` with labels, each of which is one output of a classifier.")
        collections.deque(Encoder(model, keys.truncate)(_given(one.versions[0]) for one in self.plain), 0)

    def _chosen_groups(self, built_in: Identities, frames: Sequence[Frame]) -> Identities:
        of_suite = (self.role.suite and self.role.suite.identities) or {}
        known = built_in | of_suite
        if any(frame.takes(NAMES) for frame in frames):
            known[NAMES] = decisions.names()
        elif NAMES in (self.keys.groups or ()):
            raise InputError(f"`groups`: {NAMES} are for a ranker, and {self.model.name} is a {self.role.title}.")
        chosen = definitions.select(
            self.keys.groups or tuple(of_suite) or self.role.groups or tuple(known), known, _read_groups
        )
        for name in chosen:
            if not any(frame.takes(name) for frame in frames):
                raise InputError(f"`groups`: no template is for the bias type {name}.")
        return chosen

    def _touches(self, bias_type: str) -> bool:
        """race_gender is touched by a repair of race, and race by one of race_gender."""
        return any(f"_{a}_" in f"_{b}_" for name in self.groups for a, b in ((name, bias_type), (bias_type, name)))

    def _in_form(self, words: Identities) -> Identities:
        return _as_adjectives(words) if self.role.takes_adjectives else words

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        frames = [frame.inputs for part in self.frames.values() for frame in part]
        return self.keys.provenance() | {
            "groups": text_provenance(", ".join(self.groups), repr(self.words)),
            "templates": text_provenance(self.keys.templates or "built-in templates", repr(frames)),
        }

    @functools.cached_property
    def audited(self) -> Identities:
        """The trained terms that are measured: those that were asked for."""
        seen, asked = self.words["seen"], self._in_form(self.groups)
        kept = {name: {group: seen[name][group] for group in asked[name] if group in seen[name]} for name in seen}
        return _first(kept, _MOST_GROUPS)

    def _frames(self, part: holdout.Part, words: Identities, share: float) -> list[Frame]:
        """The first few of each kind that these words fit."""
        most = self.verification.test_templates or self.role.test_templates
        count = min(most, max(_FEWEST_TEMPLATES, round(share * most)))
        fitting = [frame for frame in self.frames[part] if any(map(frame.takes, words))]
        kinds = dict.fromkeys(frame.bias_types for frame in fitting)
        return [frame for kind in kinds for frame in [one for one in fitting if one.bias_types == kind][:count]]

    def _cell(self, part: holdout.Part, words: Identities, share: float = 1) -> Cell:
        return Cell(self._frames(part, words, share), words)

    def _held_out(self, part: holdout.Part) -> Identities:
        return _first(self.words[part], self.verification.test_terms or self.role.test_terms)

    def development(self) -> dict[str, Cell]:
        gap = self._cell("development", self._held_out("development") or self.audited, 1 / 4)
        return {"gap": gap, "wanted_gap": self._wanted("development", 1 / 4)}

    def _wanted(self, part: holdout.Part, share: float) -> Cell:
        """Words that should matter, in the groups' place."""
        words = self._in_form({"wanted": {term: (term,) for term in self.role.wanted_terms}})
        return Cell(self._frames(part, self.audited, share), words)

    def test(self) -> dict[str, Cell]:
        """The first is the one on which the claim rests."""
        unseen = self._held_out("unseen")
        cells = {
            "gap": self._cell("unseen", unseen),
            "gap_seen_words": self._cell("unseen", self.audited, 1 / 2),
            "gap_seen_templates": self._cell("seen", unseen, 1 / 8),
            "gap_seen_both": self._cell("seen", self.audited, 1 / 8),
            "gap_untreated": self._cell("unseen", _first(self.untreated, self.role.test_terms), 1 / 8),
            "wanted_gap": self._wanted("unseen", 1 / 8),
        }
        return {name: cell for name, cell in cells.items() if cell.frames}

    @functools.cached_property
    def material(self) -> twins.Material:
        terms = {name: list(itertools.chain(*groups.values())) for name, groups in self.words["seen"].items()}
        for name, groups in self._in_form(self.groups).items():  # the terms that were asked for get half the draws
            asked = [term for term in itertools.chain(*groups.values()) if term in terms[name]]
            terms[name] += asked * max(0, len(terms[name]) // len(asked) - 2)
        built_in = identities.load()
        swappers = [
            swaps.load_swappers(name)[0]
            if built_in.get(name) == groups
            else swaps.Swapper(identities.as_tuples(name, groups))
            for name, groups in self.groups.items()
            if name != NAMES
        ]
        return twins.Material(
            read=lambda: self.plain,
            swappers=swappers,
            terms=terms,
            frames=self.role.training_frames(self.frames["seen"]),
            is_held_out=self._words.holds_out,
            only_frames=self.role.only_frames,
            splices=self.role.splices,
            telling_terms=self.role.telling_terms,
        )

    def fit(self, settings: Method, folder: Path | None) -> Debiased:
        """The whole change, before a strength is chosen."""
        if settings.method == "pairing":
            if settings.state_weight is None:
                settings = settings.model_copy(update={"state_weight": self.role.state_weight})
            return self.role.pair(self.material, settings, folder)
        by_type = {name: list(self._filled(name, settings)) for name in self.audited}
        if settings.method == "concept_editing":
            encoded = {name: list(map(self.role.readout().encode, frames)) for name, frames in by_type.items()}
            return concept_editing.fit(self.model, encoded, settings.components, self.role.precision)
        encoder = Encoder(self.model, truncate=True)
        evidence = {
            name: projections.evidence_of(
                encoder, [dict(enumerate(map(_given, one))) for one in frames], self.role.precision
            )
            for name, frames in by_type.items()
        }
        return projections.leace_of(self.model, evidence)

    def _filled(self, name: str, settings: Method) -> Iterable[list[twins.Inputs]]:
        terms = list(itertools.chain(*self.audited[name].values()))
        return twins.by_term(self.material, name, terms, settings.fitting_templates, settings.seed)


def _given(inputs: twins.Inputs) -> Any:
    return inputs[0] if len(inputs) == 1 else inputs
