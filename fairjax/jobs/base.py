"""The keys that jobs share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationInfo, field_validator, model_validator

from fairjax.data.reading import DataFile, Reading
from fairjax.data.selection import Selection
from fairjax.engine import loading
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names, Settings
from fairjax.errors import suggest
from fairjax.jobs import catalogue
from fairjax.models.model import Model
from fairjax.report.gate import Bound
from fairjax.report.result import Result
from fairjax.report.summary import split_side

if TYPE_CHECKING:
    from fairjax.jobs.workdir import Workdir

# They fit the work to the devices and change no result, so a run that ran out of memory resumes with others.
FITTING_KEYS = {"tensor_parallel", "inference_tokens"}


class ReadingKeys(Settings):
    encoding: str | None = None
    """The encoding of your data files, such as cp1251. null: UTF-8, UTF-16 or Windows-1252, as the bytes show."""
    delimiter: str | None = None
    """What separates a table's cells: one character, tab, space, or none for one column. null: as its header shows."""
    quoting: bool | None = None
    """Whether quotation marks enclose cells, or are part of the text. null: as the table shows."""
    header: bool | None = None
    """false for a table without a header. Its columns are then text, column_2 and so on."""
    missing_values: Names | None = None
    """The cells that stand for no label or no group. null: NA, nan, null, - and the like, and -1 in inference data."""
    skip_bad_rows: bool = False
    """Pass over unusable rows and count them, instead of refusing the file."""

    @field_validator(
        "data", "evaluation_data", "unlabelled_data", "adaptation_data", "attributes", "links", check_fields=False
    )
    @classmethod
    def _read_as_told(cls, name: str | None, known: ValidationInfo) -> str | None:
        """The keys above travel with the name, to wherever the file is opened."""
        return name and DataFile(name, **{key: known.data[key] for key in READING_KEYS if key in known.data})


READING_KEYS = frozenset(vars(Reading()))


class SampleKeys(Settings):
    sample: PositiveInt | None = None
    """Use N items, drawn with `seed` from every category. Like `limit`, it marks the result as partial."""
    seed: NonNegativeInt = Field(default=0, lt=2**32)
    """Seeds every random choice."""


class Job(ReadingKeys):
    """A frozen config that knows how to run: check and read the inputs, `workdir.begin`, then work."""

    repeats: ClassVar[bool] = False  # its real product lies elsewhere, so each run replaces its last report
    prints: ClassVar[bool] = False  # it writes to standard output itself, and wants no summary there

    job: str
    """The job that this config is for."""
    gate: dict[str, Bound] = Field(default_factory=dict)
    """Bounds that set the exit status, as in --config.gate.METRIC.max=55. Also `min` and `whole_interval`."""
    allow_partial: bool = False
    """Let the gate pass although `limit` or `sample` left items out."""

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            catalogue.register(name, cls)

    @property
    def paired(self) -> bool:
        """Whether metrics carry before/, after/ and change/."""
        return False

    def select(self) -> Selection:
        """A new selection, for a job that has `limit`, and perhaps `sample`."""
        return Selection(**self.model_dump(include={"limit", "sample", "seed"}))

    def metric_names(self) -> tuple[str, ...]:
        """Without sides and subgroups. Lets a mistyped gate fail before the work."""
        raise NotImplementedError

    def run(self, workdir: "Workdir") -> Result:
        raise NotImplementedError

    @model_validator(mode="after")
    def _gate_names_metrics(self) -> Self:
        sides = ("before/", "after/", "change/") if self.paired else ("",)
        for name in self.gate:
            side, metric = split_side(name)
            if bool(side) != self.paired or metric.partition("/")[0] not in self.metric_names():
                known = [side + metric for side in sides for metric in self.metric_names()]
                raise ValueError(f"the gate names {name!r}, which this job does not measure. {suggest(name, known)}")
        return self


class DeviceKeys(Settings):
    sharded: bool = False
    """Split parameters and optimiser state over all the devices, for a model too large for one."""
    tensor_parallel: PositiveInt | None = None
    """How many devices share one copy of the model. null: 1, or up to 8 with `sharded`."""
    inference_tokens: PositiveInt | None = None
    """The most tokens in one pass of scoring or generation, for each copy. null: from the device's memory."""

    def load(self, name: str | Path) -> Model:
        return loading.load(name, dtype="checkpoint", **self.model_dump(include=set(DeviceKeys.model_fields)))


class ModelJob(DeviceKeys, Job):
    model: str = "google-bert/bert-base-uncased"
    """A hub id (optionally ID@REVISION), a folder, a training run's workdir or a delta file."""
    data: str
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]."""
    limit: PositiveInt | None = None
    """Use only the first N items."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 where the hardware has it, with near-ties in float32."""

    def load_model(self) -> Model:
        return self.load(self.model)


class CorpusKeys(Settings):
    column: str | None = None
    """The text column of a table. Not needed when it is obvious."""
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""


def provenance(model: Model) -> dict[str, str | None]:
    return {"name": model.name, "revision": model.revision}
