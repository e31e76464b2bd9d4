import os
import resource
import subprocess
import sys

import pytest

from tests import support
from tests.support import options

# A cap on the size of files fails writes as a full disk does.
CAPPED = "import resource, sys; resource.setrlimit({}, (100_000,) * 2); import fairjax.launch as l; sys.exit(l.main())"


@pytest.mark.parametrize("preset", ["linear_debias", "finetune"])
def test_a_full_disk_leaves_no_partial_output_and_the_same_command_then_finishes(launch, tiny, tmp_path, preset):
    given = {
        "linear_debias": options("limit=3000", "keep=none", "analogies=false", "tests=[]"),
        "finetune": options(f"model={tiny('bert')}", "steps=1", "limit=20", "evaluation_limit=2"),
    }
    arguments = [f"--config={preset}", *given[preset], f"--workdir={tmp_path}"]
    command = [sys.executable, "-c", CAPPED.format(resource.RLIMIT_FSIZE), *arguments]
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "0", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = subprocess.run(command, cwd=support.ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "Make room, and run the same command" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr or preset == "finetune"  # Orbax's threads print their own
    assert not {"result.json", "model", "vectors"} & {path.name for path in tmp_path.iterdir()}
    assert launch(*arguments)[0] == 0 and not list(tmp_path.rglob("*.partial"))
