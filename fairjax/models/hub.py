"""Finds a model's files in a folder or on the Hugging Face Hub."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairjax.errors import InputError, first_line
from fairjax.models.tensors import WEIGHT_FILES, shard_names

# A multimodal model's settings for images. fairjax only keeps them with the tokeniser, for saving.
PROCESSOR_FILES = "preprocessor_config.json", "processor_config.json", "chat_template.json"
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
    *PROCESSOR_FILES,
)
GENERATION_FILE = "generation_config.json"
ADAPTER_FILE = "adapter_config.json"
MODULES_FILE = "modules.json"  # of sentence-transformers


class Source:
    """A model's folder. For a hub id (`name` or `name@revision`), the weights are downloaded only on request."""

    def __init__(self, name: str, needed: Sequence[str] = ("config.json", ADAPTER_FILE)) -> None:
        self.name = name
        self.commit: str | None = None
        self.folder = Path(name).expanduser()
        if not self.folder.is_dir():
            self._repository, _, revision = name.partition("@")
            if name.startswith((".", "/", "~")) or self._repository.count("/") > 1 or self.folder.exists():
                raise InputError(f"Model folder {name} does not exist or is not a folder.")
            self.folder = self._download(
                [*TOKENIZER_FILES, GENERATION_FILE, ADAPTER_FILE, MODULES_FILE], revision or None
            )
            # The snapshot's name pins every later file to the same commit.
            self.commit = self.folder.name
        if needed and not self.present(needed):
            raise InputError(f"{name} has no config.json, so it is not a Hugging Face model folder.")

    def present(self, names: Sequence[str]) -> list[Path]:
        return [self.folder / name for name in names if (self.folder / name).is_file()]

    def fetch(self, names: Sequence[str]) -> list[Path]:
        """Downloads the named files if necessary, and returns those that the model has."""
        if self.commit and len(self.present(names)) < len(names):
            self._download(names, self.commit)
        return self.present(names)

    def fetch_weights(self) -> bool:
        """Downloads the weights if necessary, and returns whether the model has any."""
        name = next((name for name in WEIGHT_FILES if self.fetch([name])), "")
        if name.endswith(".json"):
            self.fetch(shard_names(self.folder / name))
        return bool(name)

    def _download(self, names: Sequence[str], revision: str | None) -> Path:
        """Downloads files with huggingface_hub, which retries, caches atomically and uses its cache when offline."""
        from huggingface_hub import constants, errors, snapshot_download, utils

        class PatientBar(utils.tqdm):
            """A progress bar that appears only after two seconds, so that cached files print nothing."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"delay": 2})

        wanted = ["config.json", *names]
        try:
            return Path(
                snapshot_download(self._repository, revision=revision, allow_patterns=wanted, tqdm_class=PatientBar)
            )
        except errors.GatedRepoError:
            reason = "it is gated. Accept its terms on the Hub and set HF_TOKEN"
        except errors.RevisionNotFoundError:
            reason = f"it has no revision {revision!r}"
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            reason = "there is no such folder or hub model. Check the name, and set HF_TOKEN if it is private"
        except errors.LocalEntryNotFoundError as error:
            cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else _brief(error.__cause__ or error)
            reason = f"it is not in the cache, or not whole ({cause}). Check the name and the network, or give a folder"
        except Exception as error:  # an interrupted transfer can raise any error of httpx or Xet
            if isinstance(error, OSError) and error.errno:  # a disk error, not a network error
                raise
            status = getattr(getattr(error, "response", None), "status_code", None)
            advice = "Check HF_TOKEN" if status in (401, 403) else "Run the same command to try again"
            reason = f"a download failed ({_brief(error)}). {advice}"
        raise InputError(f"Cannot load model {self.name!r}: {reason}.")


def _brief(error: BaseException) -> str:
    return first_line(error)[:120].rstrip(".")
