"""npubuild itself, installed from a wheel or a git URL."""

import site
import subprocess
import sys

import pytest
from harness import CHECKOUT, write

from npubuild.host.pip import download_command


def output_of(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed(folder, *what):
    output_of(sys.executable, "-m", "venv", "--without-pip", folder / "venv", cwd=folder)
    output_of(sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", *what, cwd=folder)
    return folder / "venv/bin"


def test_the_demo_runs_from_a_built_wheel_outside_the_checkout(tmp_path, reference):
    output_of(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=CHECKOUT)
    programs = installed(tmp_path, "--no-index", "--no-deps", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed from this environment; the slow lane installs them afresh.
    write(next(tmp_path.glob("venv/lib/*/site-packages")) / "borrowed.pth", site.getsitepackages()[0])
    write(tmp_path / "npubuild.yaml", "branch: meant-for-a-real-build\n")
    assert "passed   verify:device" in output_of(programs / "npubuild", "demo", cwd=tmp_path)
    assert next(tmp_path.glob("work/demo/dist/*.whl")).read_bytes() == reference.wheel.read_bytes()
    assert "venv/lib" in next(tmp_path.glob("work/demo/logs/latest/gcc.select.log")).read_text()


@pytest.mark.slow
def test_npubuild_works_from_a_git_url(tmp_path):
    programs = installed(tmp_path, f"git+file://{CHECKOUT}")
    assert "passed   verify:device" in output_of(programs / "npubuild", "demo", cwd=tmp_path)
    output_of("git", "clone", CHECKOUT, "clone", cwd=tmp_path)
    assert "passed   verify:device" in output_of(programs / "doit", "demo", "build_torch_npu", cwd=tmp_path / "clone")
    assert f"{tmp_path}/clone/recipes" in (tmp_path / "clone/work/demo/logs/latest/gcc.select.log").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13"])
def test_the_pinned_requirements_are_binary_wheels_for_aarch64(tmp_path, python):
    command = [*download_command("", "aarch64", python), "--only-binary=:all:", "-r", CHECKOUT / "requirements.txt"]
    output_of(*command, cwd=tmp_path)
    names = " ".join(path.name for path in tmp_path.iterdir())
    assert ("aarch64" in names, "x86_64" in names, "tomli-" in names) == (True, False, python == "3.10")
