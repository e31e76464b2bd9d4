"""Detects the platform. Every choice between a CPU's code path and an accelerator's goes through this module."""

from typing import Any

import jax


def device() -> Any:
    return jax.local_devices()[0]


def accelerated() -> bool:
    return bool(device().platform != "cpu")
