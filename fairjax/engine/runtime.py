"""Tunes the process and starts multi-host JAX. The launcher calls these functions; importing fairjax never does."""

import contextlib
import ctypes
import functools
import gc
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from fairjax import files
from fairjax.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def _reuse_freed_memory() -> None:
    """Makes glibc keep large freed blocks. Otherwise XLA page-faults them in again on every call."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # another C library
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_MAX, 0)
            mallopt(_M_TRIM_THRESHOLD, -1)
            mallopt(_M_ARENA_MAX, 1)


@functools.cache
def _replace_damaged_entries() -> None:
    """Makes JAX delete and recompile an unreadable entry of its compilation cache.

    JAX never overwrites an entry and has no public hook for a failed read, so this wraps its private reader.
    """
    from jax._src import compilation_cache

    read = compilation_cache.get_executable_and_time

    def read_or_remove(cache_key: str, *arguments: Any, **options: Any) -> Any:
        try:
            return read(cache_key, *arguments, **options)
        except Exception:  # raised by the decompressor or by XLA
            Path(jax.config.jax_compilation_cache_dir, f"{cache_key}-cache").unlink()  # type: ignore[attr-defined]
            return None, None  # a cache miss, so JAX compiles the program and stores it

    compilation_cache.get_executable_and_time = read_or_remove


def tune_process() -> None:
    """Turns on JAX's compilation cache, and tunes the allocator and the garbage collector, as the launcher does.

    Call it once, before the first computation. A cache folder that is already set is kept. A damaged entry is replaced.

    Example:
        >>> fairjax.tune_process()
    """
    _reuse_freed_memory()
    gc.set_threshold(50_000)  # tracing makes many small objects, and collecting every 700 takes a tenth of its time
    _replace_damaged_entries()
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(files.cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@contextlib.contextmanager
def quiet_cache() -> Iterator[None]:
    """Silences warnings about a full or read-only compilation cache, which cost time but affect no result."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")
        yield


def join_hosts() -> None:
    """Starts `jax.distributed` if FAIRJAX_COORDINATOR is set: to `host:port`, or to `auto` on Slurm and TPUs."""
    coordinator = os.environ.get("FAIRJAX_COORDINATOR")
    if not coordinator or jax.distributed.is_initialized():
        return
    # Hosts match their collective launches by a fingerprint of the program, which includes the traceback of its
    # tracing. That traceback differs on the leader and in cached programs, and a mismatch would deadlock the hosts.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    # The preemption service would intercept SIGTERM and wait for the training loop to poll it, which ours does not.
    jax.config.update("jax_enable_preemption_service", False)
    if coordinator == "auto":
        jax.distributed.initialize()
        return
    try:
        count = int(os.environ["FAIRJAX_PROCESS_COUNT"])
        index = int(os.environ["FAIRJAX_PROCESS_INDEX"])
    except (KeyError, ValueError):
        raise InputError(
            "FAIRJAX_COORDINATOR needs whole numbers in FAIRJAX_PROCESS_COUNT and FAIRJAX_PROCESS_INDEX."
        ) from None
    loopback = coordinator.startswith(("127.", "localhost:"))
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if loopback else None,
    )
