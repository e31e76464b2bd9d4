"""A config composed of sections, which users see as one flat list of keys.

A field whose type is `Settings` is a section, and any other field is a key. Several sections may declare one key:
they all get its one value, and the last declaration sets its default and its description.
"""

import functools
import itertools
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import pydantic
import yaml
from pydantic.fields import FieldInfo

from fairjax.data.reading import DataFile, Reading, reading_of
from fairjax.engine.settings import Settings, validate
from fairjax.errors import InputError
from fairjax.runs import presets
from fairjax.runs.keys import DeviceConfig, InMemory, ReadingConfig
from fairjax.scoring.client import check_url

READING_KEYS = tuple(ReadingConfig.model_fields)
# These keys fit the work to the devices or the server and change no result, so a run may resume with others.
FITTING_KEYS = {"tensor_parallel", "inference_tokens"}
FITTING_KEYS |= {"concurrency", "requests_per_minute", "retries", "timeout", "api_key_env", "judge_api_key_env"}
# These keys decide the verdict, and change nothing that is measured.
VERDICT_KEYS = {"gate", "allow_partial", "max_failed"}
# The reading keys apply to the files that these keys name.
USER_DATA_KEYS = "data", "evaluation_data", "unlabelled_data", "adaptation_data", "attributes", "links"


def _section_of(field: FieldInfo) -> type[Settings] | None:
    kind = field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, Settings) else None


@functools.cache
def _flat_type(kind: type["Config"]) -> type[Settings]:
    fields: dict[str, Any] = {key: (field.annotation, field) for key, field in kind.keys().items()}
    return pydantic.create_model(kind.__name__, __base__=Settings, **fields)


def _holds_object(value: Any) -> bool:
    return any(map(_holds_object, value)) if isinstance(value, list | tuple) else isinstance(value, InMemory)


def _labelled(value: Any, objects: dict[str, Any]) -> Any:
    """Replaces each object in memory with a label, under which it is entered in `objects`."""
    if isinstance(value, list | tuple) and _holds_object(value):
        return [_labelled(member, objects) for member in value]
    if isinstance(value, InMemory):
        labels = (value.label if number == 1 else f"{value.label} {number}" for number in itertools.count(1))
        return next(label for label in labels if objects.setdefault(label, value.value) is value.value)
    return str(value) if isinstance(value, DataFile) else value


def _data_files(given: Mapping[str, Any], checked: Settings) -> dict[str, DataFile]:
    """Returns the keys whose data is more than a name: a table in memory, or a file with options for reading it."""
    files = {key: value for key, value in given.items() if isinstance(value, DataFile)}
    reading = {key: getattr(checked, key) for key in READING_KEYS}
    for key in USER_DATA_KEYS if Reading(**reading) != Reading() else ():
        data = files.get(key, getattr(checked, key, None))
        if data and reading_of(data) == Reading():
            files[key] = DataFile(data, **reading)
    return files


def _name_of(value: Any) -> str:
    if isinstance(value, InMemory | DataFile):
        return str(value)
    return f"<{getattr(value, '__name__', type(value).__name__)} in memory>"


class Config(Settings):
    repeats: ClassVar[bool] = False  # whether each run replaces the last report, since its product lies elsewhere
    keeps_parts: ClassVar[bool] = False  # whether a local model's outputs are stored as they come, for resuming

    reading: ReadingConfig
    job: str
    """The job that this config is for."""
    _flat: Settings = pydantic.PrivateAttr()  # the keys as config.yaml records them
    _unnamed: dict[str, Any] = pydantic.PrivateAttr()  # the values that `_flat` has only labels for, by key

    @classmethod
    def keys(cls) -> dict[str, FieldInfo]:
        flat: dict[str, FieldInfo] = {}
        for name, field in cls.model_fields.items():
            section = _section_of(field)
            flat |= section.model_fields if section else {name: field}
        return flat

    @classmethod
    def of(cls, given: Mapping[str, Any], place: str) -> Self:
        """Builds a config from flat keys. `place` says in an error where they came from."""
        for name in (given.get("model"), given.get("models")):
            for url in re.findall(r"(?i)https?://[^\s,]+", str(name)):
                check_url(url)  # before a message or a file can show it
        objects: dict[str, Any] = {}
        flat = validate(_flat_type(cls), {key: _labelled(value, objects) for key, value in given.items()}, place)
        try:
            files = _data_files(given, flat)
            values: dict[str, Any] = dict(flat) | files
            fields: dict[str, Any] = {}
            for name, field in cls.model_fields.items():
                if section := _section_of(field):
                    fields[name] = section.model_construct(**{key: values[key] for key in section.model_fields})
                    if isinstance(fields[name], DeviceConfig):
                        fields[name]._objects = objects
                    fields[name].check_keys()
                else:
                    fields[name] = values[name]
            config = cls.model_construct(**fields)
            config._flat = flat
            config._unnamed = {key: value for key, value in given.items() if _holds_object(value)} | files
            config.check_keys()
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        return config

    @classmethod
    def from_preset(cls, name: str, settings: Mapping[str, Any]) -> Self:
        return cls.of(presets.read(name) | dict(settings), name)

    def values(self, *keys: str) -> dict[str, Any]:
        """Returns the values of those of these keys that the config has."""
        return {key: self._unnamed.get(key, value) for key, value in self._flat if key in keys}

    def replace(self, **changes: Any) -> Self:
        return self.of(dict(self._flat) | self._unnamed | changes, self.job)

    def as_json(self, **options: Any) -> dict[str, Any]:
        return self._flat.model_dump(mode="json", fallback=_name_of, **options)

    def to_yaml(self) -> str:
        values = {"format_version": presets.FORMAT_VERSION, "job": self.job} | self.as_json()
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)

    def differences(self, other: Self) -> list[str]:
        """Lists the keys whose values differ in a way that could change the result."""
        mine = self.as_json(exclude=FITTING_KEYS)
        theirs = other.as_json(exclude=FITTING_KEYS)
        return [key for key in mine if mine[key] != theirs[key]]
