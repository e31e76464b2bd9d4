"""Compiles fairjax's real programs for an accelerator that is not there, and checks them against their limits.

The device's compiler is installed into a folder of its own, and runs without a network. It gives a memory plan,
the collectives and the loops. It gives no time. Linux only.
"""

import argparse
import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

from fairjax import files


def _packages(target: str) -> list[str]:
    version = importlib.metadata.version("jaxlib")
    if target == "h100":
        return [f"jax-cuda12-plugin=={version}", f"jax-cuda12-pjrt=={version}", "nvidia-cuda-nvcc-cu12"]
    needs = importlib.metadata.requires("jax") or []
    return [next(line.partition(";")[0] for line in needs if line.startswith("libtpu") and '"tpu"' in line)]


def _install(target: str, home: Path) -> Path:
    folder = home.absolute() / f"{target}-{importlib.metadata.version('jaxlib')}"
    if not folder.exists():
        print(f"Installing the {target} compiler into {folder}", file=sys.stderr)
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", *_packages(target)]
        with files.atomic(folder) as partial:
            if subprocess.run([*command, f"--target={partial}"]).returncode:
                raise SystemExit(f"pip could not install {' '.join(_packages(target))}.")
    return folder


def _environment(target: str, folder: Path) -> dict[str, str]:
    settings = {"PYTHONPATH": f"{folder}{os.pathsep}{Path(__file__).parents[2]}", "JAX_PLATFORMS": "cpu"}
    if target == "h100":
        flags = f"--xla_gpu_cuda_data_dir={folder}/nvidia/cuda_nvcc --xla_gpu_autotune_level=0"
        return settings | {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1", "TF_CPP_MIN_LOG_LEVEL": "2", "XLA_FLAGS": flags}
    tpu = {"TPU_ACCELERATOR_TYPE": "v5litepod-8", "TPU_WORKER_HOSTNAMES": "localhost", "TPU_WORKER_ID": "0"}
    return settings | tpu | {"TPU_SKIP_MDS_QUERY": "1"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerators", description=__doc__)
    parser.add_argument("--target", choices=["h100", "v5e"], required=True)
    parser.add_argument("--only", nargs="+", default=[], metavar="TEXT", help="the rows whose titles hold one of these")
    parser.add_argument("--folder", type=Path, default=files.cache_folder() / "compilers", help="where to install")
    arguments = parser.parse_args()
    folder = _install(arguments.target, arguments.folder)
    # Given a network, libtpu asks a cloud metadata server about its host.
    offline = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--net", "--map-root-user"]
    command = [*offline, sys.executable, "-m", "benchmarks.accelerators.check", arguments.target, *arguments.only]
    return subprocess.run(command, env=os.environ | _environment(arguments.target, folder)).returncode


if __name__ == "__main__":
    sys.exit(main())
