"""The one place that asks what the programs will run on. CPUs and accelerators take different paths."""

from typing import Any

import jax


def device() -> Any:
    return jax.local_devices()[0]


def accelerated() -> bool:
    return bool(device().platform != "cpu")
