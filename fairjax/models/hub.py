"""Finds a model's files in a folder or on the Hugging Face Hub."""

from collections.abc import Sequence
from pathlib import Path

from fairjax.errors import InputError
from fairjax.models.tensors import WEIGHT_FILES, shard_names

# Mistaking a failed download of one of these for its absence would load something else without a word.
_DECISIVE_FILES = "model", "pytorch_model", "tokenizer_config", "fairjax"


class Source:
    """A model's folder. For a hub id (`name` or `name@revision`), files arrive as they are asked for."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.commit: str | None = None
        self.folder = Path(name).expanduser()
        if not self.folder.is_dir():
            if name.startswith((".", "/", "~")) or name.count("/") > 1 or self.folder.exists():
                raise InputError(f"Model folder {name} does not exist or is not a folder.")
            self._repository, _, revision = name.partition("@")
            self.folder = self._download("config.json", revision or None).parent
            # The snapshot's name pins every later file to the same commit.
            self.commit = self.folder.name
        if not (self.folder / "config.json").is_file():
            raise InputError(f"{name} has no config.json, so it is not a Hugging Face model folder.")

    def fetch(self, names: Sequence[str]) -> list[Path]:
        """Those of the named files that the model has."""
        if self.commit:
            for name in names:
                if not (self.folder / name).is_file() and not self._known_absent(name):
                    self._download(name, self.commit, optional=True)
        return [self.folder / name for name in names if (self.folder / name).is_file()]

    def fetch_weights(self) -> None:
        for name in WEIGHT_FILES:
            if self.fetch([name]):
                self.fetch(shard_names(self.folder / name) if name.endswith(".json") else [])
                return

    def _known_absent(self, file: str) -> bool:
        from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

        return try_to_load_from_cache(self._repository, file, revision=self.commit) is _CACHED_NO_EXIST

    def _download(self, file: str, revision: str | None, optional: bool = False) -> Path:
        from huggingface_hub import constants, errors, hf_hub_download

        try:
            return Path(hf_hub_download(self._repository, file, revision=revision))
        except errors.GatedRepoError:
            reason = "it is gated. Accept its terms on the Hub and set HF_TOKEN"
        except errors.RevisionNotFoundError:
            reason = f"it has no revision {revision!r}"
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            reason = "there is no such folder or hub model. Check the name, and set HF_TOKEN if it is private"
        except errors.RemoteEntryNotFoundError:
            if optional:
                return self.folder / file
            reason = f"it has no {file}"
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
            if optional and (constants.HF_HUB_OFFLINE or not file.startswith(_DECISIVE_FILES)):
                return self.folder / file  # without the Hub, go by what the cache holds
            reason = (
                f"it is not a folder, {file} is not in the cache, and the Hub did not supply it "
                f"({str(error).splitlines()[0][:120]}). Check the name and the network"
            )
        raise InputError(f"Cannot load model {self.name!r}: {reason}.")
