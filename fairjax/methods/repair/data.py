"""Splits a repair's terms and templates into those for training, development and testing."""

import collections
import functools
import itertools
from collections.abc import Sequence

from fairjax.errors import InputError
from fairjax.evals.base import Inputs
from fairjax.files import text_provenance
from fairjax.groups import decisions, definitions, edits, english, holdout, identities, swaps
from fairjax.groups.holdout import NAMES, Frame
from fairjax.groups.identities import Identities
from fairjax.methods import blinding, concept_editing, counterfactuals, parameters
from fairjax.methods.repair import roles
from fairjax.methods.repair.config import RepairConfig
from fairjax.models.model import Model
from fairjax.scoring.encoding import TextTokenizer

_MEASURED_TERMS = 4  # for each group
_MEASURED_GROUPS = 12  # among those that are trained on
_FIRST_NAMES = "first_names"


def _as_adjectives(words: Identities) -> Identities:
    """Converts terms to adjectives, and drops those that have no such form."""
    converted: Identities = {}
    for name, groups in words.items():
        adjectives = {group: tuple(filter(None, map(english.as_adjective, terms))) for group, terms in groups.items()}
        if len(kept := {group: terms for group, terms in adjectives.items() if terms}) > 1:
            converted[name] = kept
    return converted


def first_groups(words: Identities, count: int) -> Identities:
    """Keeps at most `count` groups of each bias type, but every group of names."""
    return {
        name: {
            group: terms[:_MEASURED_TERMS]
            for group, terms in itertools.islice(groups.items(), None if name == NAMES else count)
        }
        for name, groups in words.items()
    }


class RepairData:
    """The groups, terms, templates and texts of one repair. Creating it checks the config against the model."""

    def __init__(self, model: Model, config: RepairConfig) -> None:
        self.model, self.config = model, config
        self.role = role = roles.role_of(model, config)
        self.method = config.method or role.usual_method()
        if self.method not in role.methods:
            raise InputError(f"{model.name} is a {role.title}, for which `method` is {' or '.join(role.methods)}.")
        if self.method == "concept_editing":
            concept_editing.check(model)
        elif self.method == "blinding":
            blinding.check(model, config.blinding_layer)
        elif self.method == "pairing":
            parameters.prepare(model, config)
        built_in, frames = identities.load(), role.frames()
        self.groups = self._chosen_groups(built_in, frames)
        further = {
            name: terms for name, terms in identities.further_terms().items() if self.groups.get(name) == built_in[name]
        }
        self._words = holdout.Words(self.groups, further)
        self.words = {part: self.in_form(words) for part, words in self._words.parts.items()}
        for name in self.groups.keys() - self.words["seen"].keys():
            raise InputError(f"`groups`: {name} needs two groups with terms like 'Sikh person' for these templates.")
        self.untreated = self.in_form({name: terms for name, terms in built_in.items() if not self._touches(name)})
        usable = [frame for frame in frames if any(map(frame.takes, [*self.groups, *self.untreated]))]
        self.frames = holdout.divide_frames(usable)
        self.plain = list(map(role.plain, role.training))
        if config.label_weight and all(one.label is None for one in self.plain):
            raise InputError("`label_weight` needs `data` with labels, each of which is one output of a classifier.")
        collections.deque(
            TextTokenizer(model, config.truncate)(counterfactuals.text_or_pair(one.versions[0]) for one in self.plain),
            0,
        )

    def _chosen_groups(self, built_in: Identities, frames: Sequence[Frame]) -> Identities:
        of_suite = (self.role.suite and self.role.suite.identities) or {}
        known = built_in | of_suite
        if any(frame.takes(NAMES) for frame in frames):
            known[NAMES] = decisions.names()
        elif NAMES in (self.config.groups or ()):
            raise InputError(f"`groups`: {NAMES} are for a ranker, and {self.model.name} is a {self.role.title}.")
        chosen = definitions.select(
            self.config.groups or tuple(of_suite) or self.role.groups or tuple(known), known, identities.read
        )
        if NAMES in chosen and edits.are_names(chosen[NAMES]):
            # An audit's "person named Ana" fits any template, unlike the full names that head a résumé.
            chosen = {_FIRST_NAMES if name == NAMES else name: groups for name, groups in chosen.items()}
        for name in chosen:
            if not any(frame.takes(name) for frame in frames):
                raise InputError(f"`groups`: no template is for the bias type {name}.")
        return chosen

    def _touches(self, bias_type: str) -> bool:
        """race_gender is touched by a repair of race, and race by one of race_gender."""
        return any(f"_{a}_" in f"_{b}_" for name in self.groups for a, b in ((name, bias_type), (bias_type, name)))

    def in_form(self, words: Identities) -> Identities:
        """Puts the terms in the grammatical form that the templates need."""
        return _as_adjectives(words) if self.role.takes_adjectives else words

    def inputs(self) -> Inputs:
        frames = [frame.inputs for part in self.frames.values() for frame in part]
        return {
            "groups": text_provenance(", ".join(self.groups), repr(self.words)),
            "templates": text_provenance(self.config.templates or "built-in templates", repr(frames)),
        }

    @functools.cached_property
    def audited(self) -> Identities:
        """Returns the trained terms that are also measured, which are those that the user asked for."""
        seen, asked = self.words["seen"], self.in_form(self.groups)
        kept = {name: {group: seen[name][group] for group in asked[name] if group in seen[name]} for name in seen}
        return first_groups(kept, _MEASURED_GROUPS)

    @functools.cached_property
    def pool(self) -> counterfactuals.Pool:
        terms = {name: list(itertools.chain(*groups.values())) for name, groups in self.words["seen"].items()}
        for name, groups in self.in_form(self.groups).items():  # the terms that were asked for get half the draws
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
        return counterfactuals.Pool(
            read=lambda: self.plain,
            swappers=swappers,
            terms=terms,
            frames=self.role.training_frames(self.frames["seen"]),
            is_held_out=self._words.holds_out,
            only_frames=self.role.only_frames,
            splices=self.role.splices,
            telling_terms=self.role.telling_terms,
        )
