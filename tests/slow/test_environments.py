"""`doctor` on environments that real pip has broken with published wheels. Its own commands must put them right."""

import json
import os
import subprocess
import sys

import pytest
from harness import Workspace

pytestmark = pytest.mark.slow
# The index must have torch's CPU build of this version.
TORCH = "torch==2.13.0+cpu"
BOTH_TRITONS = "$PIP install --no-deps triton-ascend==3.2.0; $PIP install --no-deps triton==3.2.0"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """One venv serves all cases, since each leaves it healthy."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    shell(folder / "bin/python", f"$PIP install --no-compile {TORCH} && $PIP install --no-deps torch-npu==2.13.0")
    return folder / "bin/python"


def shell(python, lines):
    env = {**os.environ, "PIP": f"{python} -m pip", "PIP_NO_COMPILE": "0"}
    subprocess.run(["bash", "-ec", lines], cwd=next(python.parents[1].glob("lib/*/site-packages")), env=env, check=True)


def problems_of(python, folder, index):
    """`index` stands in for PyTorch's and Huawei's: pip's own has what these cases need."""
    words = [f"install_into={python}", f"torch_index={index}", f"ascend_index={index}", f"host_root={index}"]
    return json.loads(Workspace(folder).run("doctor", "--json", *words).output)["environment"]["problems"]


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("$PIP install --no-deps torch-npu==2.8.0.post2", "torch-npu 2.8.0.post2 needs torch 2.8.0"),
        ("$PIP install --no-deps torch===2.13.0", "is a CUDA build"),
        (BOTH_TRITONS, "triton has overwritten"),
        (
            f"{BOTH_TRITONS}; $PIP uninstall -y triton",
            "triton-ascend is half removed",
        ),
    ],
)
def test_its_commands_repair_what_it_names(python, tmp_path, damage, fault):
    (index := tmp_path / "empty").mkdir()
    assert problems_of(python, tmp_path, index) == []
    shell(python, damage)
    problems = problems_of(python, tmp_path, index)
    assert fault in " ".join(problem["problem"] for problem in problems)
    shell(python, "\n".join(problem["fix"] for problem in problems))
    assert problems_of(python, tmp_path, index) == []
