"""A fitted debiasing of word vectors, which can be saved and applied to words that it never saw."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from fairjax import files
from fairjax.errors import InputError
from fairjax.models import additions, tensors
from fairjax.vectors import adversarial, formats
from fairjax.vectors.formats import Matrix

FORMAT_VERSION = 1
_KEY = "fairjax_vector_transform"


@dataclass(frozen=True)
class Header:
    kind: Literal["decoded", "latent", "affine", "hard"]
    width: int
    kept: frozenset[str] | None  # in lower case: the words that belong to a group by definition. None: all
    equalised: tuple[str, ...] = ()  # Hard-Debias sets these words' vectors outright


@dataclass(frozen=True, eq=False)
class VectorTransform:
    """`transform(words, matrix)` gives the debiased matrix. Vectors must come from the space that it was fitted in."""

    header: Header = field(repr=False)
    arrays: Mapping[str, np.ndarray] = field(repr=False)

    def keeps(self, word: str) -> bool:
        """Whether the word keeps its group, as `mother` does."""
        return self.header.kept is None or word.lower().replace(" ", "_") in self.header.kept

    def _chunk(self, words: Sequence[str], matrix: Matrix) -> Matrix:
        header, arrays = self.header, self.arrays
        kept = np.array(list(map(self.keeps, words)), bool)
        if header.kind in ("decoded", "latent"):
            weights = additions.unflatten({k: v for k, v in arrays.items() if k != "scale"})
            scale = arrays["scale"]
            return np.asarray(adversarial.exported(weights, matrix / scale, kept.astype("f4"), header.kind)) * scale
        matrix = formats.unit(matrix) if header.kind == "hard" else matrix
        moved = np.where(kept[:, None], matrix, matrix @ arrays["weight"].T + arrays["bias"])
        if header.kind == "hard":
            moved = formats.unit(moved)
            fixed = dict(zip(header.equalised, arrays["equalised"], strict=True))
            for row, word in enumerate(words):
                moved[row] = fixed.get(word, moved[row])
        return moved

    def chunks(self, words: Sequence[str], matrix: Matrix) -> Iterator[Matrix]:
        if matrix.shape != (len(words), self.header.width):
            raise InputError(
                f"The transform takes {len(words):,} vectors of width {self.header.width}, not {matrix.shape}."
            )
        for start in range(0, len(words), formats.CHUNK):
            yield self._chunk(words[start : start + formats.CHUNK], matrix[start : start + formats.CHUNK])

    def __call__(self, words: Sequence[str], matrix: ArrayLike) -> Matrix:
        given = np.asarray(matrix, np.float32)
        return np.concatenate([given[:0], *self.chunks(list(words), given)], dtype=np.float32)


def save(transform: VectorTransform, path: Path) -> None:
    header = vars(transform.header) | {"format_version": FORMAT_VERSION}
    with files.atomic(path) as partial:
        tensors.write_tensors(partial, transform.arrays, {_KEY: json.dumps(header, default=sorted)})


def file_of(location: str | os.PathLike[str]) -> Path:
    path = Path(location).expanduser()
    path = path / "transform.safetensors" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a transform file, or the workdir of a run that wrote one.")
    return path


def load_transform(location: str | os.PathLike[str]) -> VectorTransform:
    """Reads the debiasing of word vectors that `adv_debias` or `linear_debias` fitted.

    Args:
        location: a run's workdir, or its transform.safetensors.

    Returns:
        A function of `(words, matrix)` that gives the debiased matrix, for vectors of the space that it was fitted in.

    Example:
        >>> transform = fairjax.load_transform("runs/transform.safetensors")
        >>> transform(["nurse"], [[1.0, 2.0, 3.0, 4.0]]).shape
        (1, 4)
    """
    path = file_of(location)
    stored = tensors.read_metadata(path, _KEY, FORMAT_VERSION, "a transform of word vectors")
    try:
        transform = VectorTransform(pydantic.TypeAdapter(Header).validate_python(stored), dict(tensors.Tensors([path])))
        if np.isfinite(transform([""], np.ones((1, transform.header.width)))).all():
            return transform
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError(f"{path} is damaged: its tensors do not make a transform.")
