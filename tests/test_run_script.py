"""`./run` on a machine whose Python is too old."""

import shutil
import subprocess

import pytest
from harness import CHECKOUT, write

# Stand-ins that answer the question of their version, and say when they are asked to make the venv.
OLD, NEW = "#!/bin/sh\nexit 1\n", '#!/bin/sh\n[ "$1" = -c ] || { echo "chosen: $0"; exit 1; }\n'


def output_with(home, *programs):
    for name in ("run", "requirements.txt"):
        shutil.copy(CHECKOUT / name, home)
    write(home / "bin/python3", OLD, 0o755)
    for name in ("bash", "dirname", "uname", *programs):
        (home / "bin" / name).symlink_to(shutil.which(name))
    env = {"HOME": str(home), "PATH": str(home / "bin")}
    done = subprocess.run([home / "run", "doit"], env=env, capture_output=True, text=True)
    assert done.returncode == 2
    return done.stdout + done.stderr


@pytest.fixture(autouse=True)
def none_in_the_systems_places():
    if subprocess.run(
        "ls -d /usr/local/python3* /opt/*conda* /usr/local/*conda*", shell=True, capture_output=True
    ).stdout:
        pytest.skip("this machine has a Python in one of the usual places")


@pytest.mark.parametrize("place", [".pyenv/versions/3.11.7", "miniconda3", "miniforge3/envs/py312", ".conda/envs/a"])
def test_a_python_in_one_of_the_usual_places_is_found(tmp_path, place):
    write(tmp_path / ".pyenv/versions/2.7.18/bin/python3", OLD, 0o755)
    python = write(tmp_path / place / "bin/python3", NEW, 0o755)
    assert f"chosen: {python}" in output_with(tmp_path)


def test_without_one_the_advice_installs_one_where_it_will_be_found(tmp_path):
    output = output_with(tmp_path)
    assert "mirrors.tuna.tsinghua.edu.cn/anaconda/miniconda/" in output
    assert "-b -p ~/miniconda3" in output


@pytest.mark.parametrize(("configuration", "is_mirrored"), [("", True), ("global.index-url='http://own'", False)])
def test_a_mirror_is_tried_only_if_no_index_is_configured(tmp_path, configuration, is_mirrored):
    # A stand-in whose pip reaches no index. It is its own venv's Python too.
    python = f"""#!/bin/sh
case "$*" in
    "-m venv"*) mkdir -p "$4/bin"; cp "$0" "$4/bin/python";;
    *"config list") echo "{configuration}";;
    *install*) echo "pip $*"; exit 1;;
esac
"""
    write(tmp_path / "miniconda3/bin/python3", python, 0o755)
    output = output_with(tmp_path, "mkdir", "cp", "env", "timeout")
    assert ("--index-url=https://repo.huaweicloud.com" in output) == is_mirrored
    assert ("PyPI is slow or does not answer" in output) == is_mirrored
