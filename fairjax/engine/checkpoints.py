"""Saves and restores training state with Orbax. A checkpoint becomes visible only once it is complete."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from jaxtyping import Array, UInt32

from fairjax import files
from fairjax.engine import mesh, progress
from fairjax.errors import InputError, first_line

FORMAT_VERSION = 1


@jax.jit
def _summed_bits(state: Any) -> UInt32[Array, ""]:
    sums = [jax.lax.bitcast_convert_type(leaf, jnp.uint32).sum(dtype=jnp.uint32) for leaf in jax.tree.leaves(state)]
    return jnp.stack(sums).sum(dtype=jnp.uint32)


def checksum(state: Any) -> int:
    """Returns a checksum of the state that does not depend on its sharding.

    Orbax stores arrays without a checksum, so it would not notice a corrupted byte.
    """
    return int(_summed_bits(state))


def _raise_unless_damage(error: Exception, folder: Path) -> None:
    """Re-raises `error` unless it means that the checkpoint's content is corrupt.

    Only a corrupt checkpoint is moved aside. After any other error, such as a permission error, it stays in place for
    the next attempt.
    """
    cause: BaseException = error
    while cause.__cause__:  # Orbax wraps what goes wrong in its threads
        cause = cause.__cause__
    is_content = isinstance(cause, ValueError | KeyError | FileNotFoundError) and not isinstance(cause, InputError)
    if not is_content:
        raise error
    # TensorStore reports everything as a ValueError, with a status before its message.
    if re.match("PERMISSION_DENIED|RESOURCE_EXHAUSTED|UNAVAILABLE|DEADLINE_EXCEEDED|ABORTED", str(cause)):
        raise OSError(f"Cannot read the checkpoint in {folder}: {first_line(cause)[:200]}") from None
    for path in filter(Path.is_file, folder.rglob("*")):
        path.open("rb").close()  # a file that is only unreadable can look like one that is missing


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        # Saving is synchronous because the next step donates the state's buffers.
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        # Compression would more than double the time of a save, and weights hardly compress.
        handlers = {"state": ocp.PyTreeCheckpointHandler(use_compression=False), "notes": ocp.JsonCheckpointHandler()}
        self._manager = ocp.CheckpointManager(self.folder, options=options, item_handlers=handlers)

    def save(self, step: int, state: Any, history: list[dict[str, float]]) -> None:
        # Check for space first: if the disk fills during a save, every Orbax thread prints a traceback.
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(state))
        if mesh.from_leader(shutil.disk_usage(self.folder).free < size):
            raise OSError(f"No space for a checkpoint of {size / 2**20:,.0f} MB in {self.folder}")
        notes = {"format_version": FORMAT_VERSION, "history": history, "checksum": checksum(state)}
        contents = ocp.args.Composite(state=ocp.args.PyTreeSave(state), notes=ocp.args.JsonSave(notes))
        try:
            self._manager.save(step, args=contents, force=True)
        except ValueError as error:  # how TensorStore reports a full disk
            raise OSError(f"Cannot write a checkpoint in {self.folder}: {first_line(error)[:200]}") from None

    @property
    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def restore(self, like: Any) -> tuple[Any, list[dict[str, float]]] | None:
        """Returns the state and loss history of the newest readable checkpoint, with the shardings of `like`."""
        placed = ocp.args.PyTreeRestore(like, restore_args=ocp.checkpoint_utils.construct_restore_args(like))
        for step in sorted(self._manager.all_steps(), reverse=True):
            try:
                notes = self._manager.restore(step, args=ocp.args.Composite(notes=ocp.args.JsonRestore())).notes
                if notes["format_version"] > FORMAT_VERSION:
                    raise InputError(f"{self.folder} was written by a newer fairjax. Upgrade to resume it.")
                state = self._manager.restore(step, args=ocp.args.Composite(state=placed))
                if checksum(state.state) != notes["checksum"]:
                    raise ValueError("the checksum differs")
                return state.state, notes["history"]
            except Exception as error:
                _raise_unless_damage(error, self.folder / str(step))
                progress.say(f"Checkpoint {step} is unreadable ({type(error).__name__}); going further back.")
                if mesh.is_leader():
                    aside = self.folder / f"unreadable-{step}"
                    files.remove(aside)
                    (self.folder / str(step)).rename(aside)
                mesh.from_leader(0)
                self._manager.reload()
        return None

    def close(self) -> None:
        self._manager.close()


@contextlib.contextmanager
def opened(folder: Path | None) -> Iterator[Checkpoints | None]:
    if folder is None:
        yield None
        return
    with contextlib.closing(Checkpoints(folder)) as checkpoints:
        yield checkpoints
