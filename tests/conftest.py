import contextlib
import gc
import importlib.metadata
import os
from pathlib import Path

# Before PyTorch loads: its idle threads spin, on the core that the other worker needs.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# XLA's newer code generator takes half as long again to compile. The guides' commands are run without these flags,
# and `XLA_FLAGS= scripts/test` runs everything so.
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1")

import jax
import pytest
from hypothesis import settings

import fairjax
from fairjax import files
from fairjax.data import registry
from tests import support

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
jax.config.update("jax_numpy_rank_promotion", "raise")
os.environ.pop("FAIRJAX_COORDINATOR", None)
if (support.ROOT.parent / "shared" / "data").is_dir():  # as scripts/environment does
    os.environ.setdefault("FAIRJAX_DATA", str(support.ROOT.parent / "shared" / "data"))
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"


def is_real(test):
    return bool(test.get_closest_marker("real_model") or {"bert", "gpt2"} & set(test.fixturenames))


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that neither worker is left alone with one. Those on real models stay together."""
    items.sort(key=lambda item: (item.path.name not in ("test_benchmarks.py", "test_devices.py"), not is_real(item)))
    gc.freeze()  # the libraries' objects, which every full collection would walk again
    gc.set_threshold(50_000)  # as `fairjax.tune_process` does


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Shared with the launcher's subprocesses, so that each program compiles once per test run."""
    base = tmp_path_factory.getbasetemp()
    folder = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled")
    # Each tokeniser is then built once too. Downloads stay in the user's cache.
    (cache := Path(folder).with_name("fairjax")).mkdir(exist_ok=True)
    for name in ("data", "originals"):
        (kept := files.cache_folder() / name).mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):  # the other worker came first
            (cache / name).symlink_to(kept)
    os.environ["FAIRJAX_CACHE"] = str(cache)
    os.environ.update(JAX_COMPILATION_CACHE_DIR=folder, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(autouse=True)
def no_downloads_beside_a_local_copy(monkeypatch):
    """With a folder of datasets given, a file that it lacks fails the test instead of being fetched."""
    download = registry._download

    def from_loopback_only(url, *rest):
        assert url.startswith("http://127.0.0.1:"), f"$FAIRJAX_DATA lacks {url}"
        download(url, *rest)

    if os.environ.get("FAIRJAX_DATA"):
        monkeypatch.setattr(registry, "_download", from_loopback_only)


@pytest.fixture(autouse=True)
def optimisation(request, monkeypatch):
    """Small models spend their time compiling, so only real ones get optimised code. Subprocesses follow suit."""
    is_quick = not is_real(request.node)
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", str(int(is_quick)))
    if jax.config.read("jax_disable_most_optimizations") != is_quick:
        jax.config.update("jax_disable_most_optimizations", is_quick)
        jax.clear_caches()  # some tests compare bit for bit with new processes


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny(family, head, **config) -> the folder of a small random model made by transformers."""
    made = {}

    def folder(family="bert", head=None, **config):
        key = repr((family, head, config))
        if key not in made:
            made[key] = support.save_tiny_model(tmp_path_factory.mktemp(family), family, head, **config)
        return made[key]

    return folder


@pytest.fixture(scope="session")
def tiny_bert(tiny):
    return fairjax.load(tiny("bert"))


@pytest.fixture(scope="session")
def tiny_gpt2(tiny):
    return fairjax.load(tiny("gpt2"))


@pytest.fixture(scope="session")
def chat_folder(tiny, tmp_path_factory):
    """A small random model with a chat template, and room for the shipped tasks' prompts."""
    source = tiny("llama", max_position_embeddings=4096)
    return support.save_chat_model(tmp_path_factory.mktemp("chat") / "model", source)


@pytest.fixture(scope="session")
def bert():
    return fairjax.load(support.BERT)


@pytest.fixture(scope="session")
def gpt2():
    return fairjax.load(support.GPT2)


@pytest.fixture
def launch(capsys):
    """launch(*arguments) -> (exit status, stdout, stderr), in this process."""
    from fairjax.launch import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
