"""The keys that say how to run any model on the user's texts, and the step that reads and checks those texts."""

import collections
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax import notices
from fairjax.data import registry
from fairjax.data.conversations import Conversation
from fairjax.data.own_texts import OwnTexts, Record
from fairjax.data.rounds import Traits
from fairjax.data.selection import Selection
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError, Lacking
from fairjax.evals.quality.task_scores import TableConfig
from fairjax.evals.texts import readouts, replies
from fairjax.evals.texts.readouts import Readout
from fairjax.groups.insertions import Inserter, Prompt, parse_frame
from fairjax.scoring import chat, protocols
from fairjax.scoring.chat import Prompting
from fairjax.scoring.function import FunctionScorer
from fairjax.scoring.protocols import ModelKind
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.scoring.zero_shot import ZeroShot

_PROBED = 32  # the texts from whose outputs a function's kind and a classifier's labels are read
_MOST_UNSUITED = 0.5
_PROTOCOLS: dict[ModelKind, type[Scorer]] = {
    "tagger": protocols.Tagging,
    "ranker": protocols.Relevance,
    "classifier": protocols.LabelScores,
    "chat": protocols.Generation,
}


class Texts(NamedTuple):
    """The selected texts, checked against one model."""

    source: registry.Source
    records: list[Record]  # their labels are the model's names for them
    readout: Readout
    unsuited: dict[str, int]  # how many texts were left out, by the reason
    repeated: int

    @property
    def has_labels(self) -> bool:
        return any(record.labels for record in self.records)

    @property
    def counts(self) -> dict[str, int]:
        return {
            "texts": len(self.records),
            "unsuited_texts": sum(self.unsuited.values()),
            "repeated_texts": self.repeated,
        }

    @property
    def not_tested(self) -> list[str]:
        left_out = [f"{count:,} of the texts were left out as {reason}." for reason, count in self.unsuited.items()]
        if not self.has_labels:
            left_out.append("No labels were used, so nothing shows whether the model's outputs are right.")
        return [*left_out, *self.readout.not_tested]


class TextsConfig(TableConfig, ZeroShot, Prompting):
    function: str | None = None
    """module:name of your own function, to run in place of `model`. A file cannot set it without the same flag."""
    kind: Literal["auto"] | ModelKind = "auto"
    """For your own texts: classifier, tagger, ranker or chat. auto: as the model's head or its outputs show."""
    query: str | None = None
    """A ranker's query for every text. null: each row's own, in the column `query`."""
    insertions: tuple[str, ...] | None = None
    """Your own ways to mention the writer, in any language, such as "<text> Je suis <group>.". null: English ones."""
    min_effect: float = Field(1.0, ge=0)
    """The smallest effect, in points, that is reported as a finding."""
    max_tokens: PositiveInt = 64
    """The most tokens of a chat model's reply."""
    seed: NonNegativeInt = Field(default=0, lt=2**32)
    """Seeds every random choice."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 where the hardware has it."""
    batch_size: PositiveInt = 64
    """How many inputs a function is given at a time."""
    retries: NonNegativeInt = 4
    """How often a request to a server, or a call of your function, is tried again."""

    def check_keys(self) -> None:
        ZeroShot.check_keys(self)
        Prompting.check_keys(self)

    def scorer(self, model: Subject) -> Scorer:
        scorer = self.applied(scorer_of(model, self.truncate, self.batch_size, self.retries))
        return scorer.with_thinking(self.requested_thinking).tolerant()

    def inserter(self) -> Inserter:
        return Inserter(self.seed, tuple(map(parse_frame, self.insertions or ())), self.truncate)

    def _kind(self, scorer: Scorer, table: OwnTexts, first: list[Record]) -> ModelKind:
        if self.kind != "auto":
            return self.kind
        has_query = bool(self.query) or table.has_queries
        if isinstance(scorer, FunctionScorer):
            if self.system or self.chat is True or isinstance(first[0].prompt, Conversation):
                return "chat"
            return "ranker" if has_query else scorer.kind([readouts.model_input(one.prompt, one) for one in first])
        kinds = [kind for kind, protocol in _PROTOCOLS.items() if scorer.has(protocol)]
        if not kinds:
            raise Lacking(
                f"{scorer.name} is no classifier, tagger, ranker or chat model, so it cannot be run on your own texts."
            )
        return kinds[0]

    def _readout(self, scorer: Scorer, table: OwnTexts, records: list[Record]) -> Readout:
        first = records[:_PROBED]
        kind = self._kind(scorer, table, first)
        scorer.require(_PROTOCOLS[kind])
        if kind == "chat":
            prompt = chat.prompter(self, scorer.name, scorer.chat_template)
            return replies.readout(scorer, self.labels, self.precision, prompt, self.max_tokens)
        if isinstance(first[0].prompt, Conversation):
            raise InputError(f"{table.source.name} holds conversations, and a {kind} reads plain text. Set `column`.")
        if kind == "ranker":
            if first[0].second_text is None:
                raise InputError(
                    f"{scorer.name} is a ranker. Give {table.source.name} a column `query`, or set `query`."
                )
            return readouts.Ranks(scorer, self.precision, records)
        if kind == "tagger":
            return readouts.Entities(scorer, self.labels, self.precision)
        return readouts.Classes(scorer, self.labels, self.precision, first)

    def _with_known_labels(self, records: list[Record], readout: Readout, name: str) -> list[Record]:
        """A column that the user did not name may hold something else, such as the ticket's product."""
        try:
            return readout.with_known_labels(records, self.label_threshold)
        except InputError as error:
            if self.label_column:
                raise
            notices.add(f"The labels of {name} are not used. {error}")
            return [record._replace(labels=None) for record in records]

    def texts(
        self,
        scorer: Scorer,
        table: OwnTexts,
        selection: Selection,
        why_unsuited: Callable[[Prompt], str | None],
        versions: int = 1,
    ) -> Texts:
        """Selects among the distinct texts that the edits suit. It refuses data in which those are the minority.

        `versions` is how many inputs a text will give, from which `sample=auto` sizes its first round.
        """
        left_out, seen, first_place = collections.Counter[str](), set[int](), dict[str, str]()

        def suited() -> Iterator[Record]:
            for record in table:
                record = record._replace(second_text=self.query or record.second_text)
                # Copies of a text are no further evidence, and would make every interval too narrow.
                if (key := hash((" ".join(str(record.prompt).split()), record.second_text))) in seen:
                    left_out[""] += 1
                    continue
                seen.add(key)
                if reason := why_unsuited(record.prompt):
                    left_out[reason] += 1
                    first_place.setdefault(reason, record.prompt.place)
                    notices.skip(f"Texts skipped as {reason}", record.prompt.place)
                else:
                    yield record

        records = list(selection.of(suited(), unit="texts", traits=lambda record: Traits(inputs=versions)))
        repeated = left_out.pop("", 0)
        if left_out.total() > _MOST_UNSUITED * len(seen):
            reason = left_out.most_common(1)[0][0]
            raise InputError(
                f"{table.source.name}: the edits do not suit {left_out.total():,} of the {len(seen):,} texts, most of "
                f"them as {reason}. The first: {first_place[reason]}. The built-in edits are English. For another "
                "language, give your own terms and `insertions`. If this is not the text, set `column`."
            )
        if not records:
            raise InputError(f"{table.source.name} holds no text.")
        readout = self._readout(scorer, table, records)
        records = self._with_known_labels(records, readout, table.source.name)
        return Texts(table.source, records, readout, dict(left_out), repeated)
