"""install_into= changes a person's Python only after the checks, and then wholly or not at all."""

import subprocess
import sys

import pytest
from harness import CHECKOUT, contents_of, replace, write

from npubuild.demo.inputs import pack_wheel

ASK = "import torch, torch_npu; print(torch.__version__, torch_npu.__version__[:5])"
OLD, NEW = "2.1.0 2.1.0\n", "2.7.1+cpu 2.7.1\n"
# It installs as the step does, and is killed just before its Nth change of a file.
KILLED_INSTALL = """
import os, sys
from pathlib import Path
from all_or_nothing import Installation

def count(event, _, left=[int(sys.argv[1])]):
    if event in ("os.remove", "os.link", "os.rename", "os.rmdir"):
        left[0] -= 1
        if left[0] == 0:
            os._exit(9)

site = Path(sys.argv[3])
sys.addaudithook(count)
with Installation(site).locked():
    if sys.argv[4:]:
        Installation(site).replace(sys.argv[2], sys.argv[4:], list(site.glob("*.dist-info/RECORD")))
"""


def wheels_of(folder, version):
    files = {name: {f"{name}/__init__.py": f"__version__ = {version!r}".encode()} for name in ("torch", "torch_npu")}
    return [pack_wheel(folder, name, version, files[name]) for name in files]


@pytest.fixture
def python(tmp_path):
    """A person's venv, with an old torch and torch_npu that work."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "theirs"], check=True)
    python = tmp_path / "theirs/bin/python"
    pip = [sys.executable, "-m", "pip", "-q", "--python", python, "install", "--no-index"]
    subprocess.run([*pip, *wheels_of(tmp_path / "old", "2.1.0")], check=True)
    return python


def test_nothing_is_replaced_before_the_checks_have_passed(finished, python, tmp_path):
    before, add = contents_of(python.parents[1]), "third_party/op-plugin/op_plugin/ops/AddKernelNpuOpApi.cpp"
    replace(finished.clone / add, "a + b", "a - b")
    assert "error: add gave" in finished.run(f"install_into={python}", "--continue", status=1).output
    replace(finished.clone / add, "a - b", "a + b")
    (tmp_path / "bare").mkdir()
    finished.run(f"host_root={tmp_path}/bare", "require_checks=device", status=1)
    assert contents_of(python.parents[1]) == before
    assert "torch 2.1.0 is replaced by 2.7.1+cpu" in finished.run("host_root=").output
    assert finished.run("exec", "--", python, "-c", ASK).output == NEW
    assert finished.run().ran == []


@pytest.mark.skipif(subprocess.run(["unshare", "-r", "-m", "true"]).returncode != 0, reason="needs mounts")
def test_a_full_disk_leaves_the_old_packages(finished, python, tmp_path):
    # There is room for the new torch, but not for torch_npu too.
    script = f"""
        cp -a "$0" "$0.copy"; mount -t tmpfs none "$0"; cp -a "$0.copy/." "$0"
        mount -o remount,size=$(($(df -k --output=used "$0" | tail -1) + 64))k "$0"
        "$@"; echo "status $?"; cd /; "$0/bin/python" -B -c '{ASK}'; diff -r "$0" "$0.copy" && echo unchanged"""
    on_a_small_disk = ["unshare", "-r", "-m", "sh", "-c", script, python.parents[1]]
    output = finished.run(f"install_into={python}", before=on_a_small_disk).output
    assert "No space left" in output
    assert output.endswith(f"status 1\n{OLD}unchanged\n")


def test_a_kill_at_any_moment_leaves_all_old_or_all_new(python, tmp_path):
    venv, script = python.parents[1], write(tmp_path / "install.py", KILLED_INSTALL)
    site, wheels = next(venv.glob("lib/*/site-packages")), wheels_of(tmp_path / "new", "3.0.0")
    env = {"PYTHONPATH": f"{CHECKOUT}/recipes/install:{CHECKOUT}/recipes:{CHECKOUT}/src", "TMPDIR": str(tmp_path)}
    subprocess.run(["cp", "-a", venv, tmp_path / "saved"], check=True)
    found = set()
    for moment in (1, 2, 3, 5, 8, 13, 21, 34):
        subprocess.run(["sh", "-ec", 'rm -r "$0"; cp -a "$1" "$0"', venv, tmp_path / "saved"], check=True)
        killed = subprocess.run([sys.executable, script, str(moment), python, site, *wheels], env=env)
        assert killed.returncode == 9
        found.add(after_the_kill := subprocess.check_output([python, "-B", "-c", ASK], text=True))
        subprocess.run([sys.executable, script, "-1", python, site], env=env, check=True)
        assert subprocess.check_output([python, "-B", "-c", ASK], text=True) == after_the_kill
        assert len(list(site.iterdir())) == 4
    assert found == {OLD, "3.0.0 3.0.0\n"}
