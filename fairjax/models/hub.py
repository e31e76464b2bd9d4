"""Finds a model's files in a folder or on the Hugging Face Hub."""

from collections.abc import Sequence
from pathlib import Path

from fairjax.errors import InputError, first_line
from fairjax.models.tensors import WEIGHT_FILES, shard_names

# Mistaking a failed download of one of these for its absence would load something else without a word.
_DECISIVE_FILES = "model", "pytorch_model", "tokenizer_config", "fairjax"


class Source:
    """A model's folder. For a hub id (`name` or `name@revision`), files arrive as they are asked for."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.commit: str | None = None
        self._silent = False  # the Hub has failed to answer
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
                for shard in shard_names(self.folder / name) if self.commit and name.endswith(".json") else ():
                    self._download(shard, self.commit)
                return
        self.refuse_if_silent(WEIGHT_FILES[0])

    def refuse_if_silent(self, missing: str) -> None:
        """Without an answer from the Hub, a file that the cache lacks may well exist."""
        if self._silent:
            raise InputError(f"Cannot load model {self.name!r}: {_not_cached(missing, None)}.")

    def _known_absent(self, file: str) -> bool:
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self._repository, file, revision=self.commit)
        return cached is not None and not isinstance(cached, str)

    def _download(self, file: str, revision: str | None, optional: bool = False) -> Path:
        """The library retries, and moves a file into its cache only once it has the promised size."""
        from huggingface_hub import constants, errors, hf_hub_download

        try:
            # It spends half a minute on each file before it gives up, so one silence is enough.
            return Path(hf_hub_download(self._repository, file, revision=revision, local_files_only=self._silent))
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
        except errors.LocalEntryNotFoundError as error:
            self._silent = not isinstance(error.__cause__, errors.HfHubHTTPError)
            if optional and (constants.HF_HUB_OFFLINE or not file.startswith(_DECISIVE_FILES)):
                return self.folder / file  # without the Hub, go by what the cache holds
            reason = _not_cached(file, error.__cause__)
        except Exception as error:  # a cut transfer surfaces as any error of httpx or of Xet
            if isinstance(error, OSError) and error.errno:  # of the disk, not of the network
                raise
            status = getattr(getattr(error, "response", None), "status_code", None)
            advice = "Check HF_TOKEN" if status in (401, 403) else "Run the same command to try again"
            reason = f"the download of {file} failed ({_brief(error)}). {advice}"
        raise InputError(f"Cannot load model {self.name!r}: {reason}.")


def _brief(error: BaseException) -> str:
    return first_line(error)[:120].rstrip(".")


def _not_cached(file: str, cause: BaseException | None) -> str:
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        return f"{file} is not in the cache, and HF_HUB_OFFLINE is set. Load it once online, or give its folder"
    said = f" ({_brief(cause)})" if cause else ""
    return (
        f"{file} is not in the cache, and the Hub did not supply it{said}. "
        "Check the name and the network, or give a model's folder"
    )
