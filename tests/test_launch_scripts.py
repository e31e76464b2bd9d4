"""The cluster scripts, against stand-ins for srun, gcloud and Python that only record what they are asked."""

import os
import shutil
import subprocess

import pytest

from scripts import needs
from tests import support

ARGUMENTS = ["--config=score", "--config.data=my file; $HOME's.txt"]
STAND_INS = {
    "python": """case $2 in
        venv) mkdir -p "$3/bin"; for tool in python pip uv; do cp "$0" "$3/bin/$tool"; done;;
        pip) ;;  # installs uv
        install) echo "install ${!#}" >> "$LOG";;
        --config*) ;;  # scripts/needs.py
        *) printf '%s\\n' "coordinator ${FAIRJAX_COORDINATOR:-none}" "$@" >> "$LOG";;
    esac""",
    "nvidia-smi": 'echo "$GPU"',
    "srun": 'shift; exec "$@"',
    "gcloud": """cd "$REMOTE"; command=${!#}
        if [ "$4" = scp ]; then cp "$5" "${6#*:}"; else bash -c "${command#--command=}"; fi""",
}


@pytest.mark.parametrize(
    ("command", "gpu", "extra", "coordinator"),
    [
        (["workstation.sh"], "570.86.15, 9.0", "cuda", "none"),
        (["workstation.sh"], "580.65.06, 10.0", "cuda13", "none"),
        (["workstation.sh"], "580.65.06, 7.0", "cuda", "none"),
        (["slurm.sh"], "", "cuda", "auto"),
        (["slurm.sh"], "590.44.01, 9.0", "cuda13", "auto"),
        (["tpu.sh", "slice", "zone"], "", "tpu", "auto"),
    ],
)
def test_scripts_install_the_extra_and_pass_arguments_intact(tmp_path, command, gpu, extra, coordinator):
    checkout, tools, remote = (tmp_path / name for name in ("checkout", "bin", "remote"))
    for folder in ("launch", "scripts"):
        shutil.copytree(support.ROOT / folder, checkout / folder)
    shutil.copy(support.ROOT / "pyproject.toml", checkout)
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test"
    subprocess.run(commit, shell=True, cwd=checkout, check=True)
    tools.mkdir()
    remote.mkdir()
    for name, body in STAND_INS.items():
        (tools / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tools / name).chmod(0o755)
    environment = {"PATH": f"{tools}:{os.defpath}", "PYTHON": "python", "TPU_PYTHON": "python", "HOME": str(tmp_path)}
    environment |= {"GPU": gpu, "LOG": str(tmp_path / "log"), "REMOTE": str(remote), "SLURM_SUBMIT_DIR": str(checkout)}
    subprocess.run([checkout / "launch" / command[0], *command[1:], *ARGUMENTS], env=environment, check=True)
    installed, *launched = (tmp_path / "log").read_text().splitlines()
    assert installed.endswith(f"[{extra}]")
    assert launched == [f"coordinator {coordinator}", "-m", "fairjax.launch", *ARGUMENTS]


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (["--config=adv_debias_thesis"], "wordnet"),
        (["--config", "subjective_search", "--config.query=a b"], "wordnet parser"),
        (["--config=crows_pairs"], ""),
        (["--config=typo"], ""),
    ],
)
def test_what_a_preset_needs_installed(arguments, wanted):
    assert needs.needs(arguments) == wanted
