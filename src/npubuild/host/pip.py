"""Runs npubuild's own pip for other interpreters."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from npubuild import step
from npubuild.core import Problem, msg
from npubuild.core.environment import as_user
from npubuild.core.files import link

# pip's --platform and --python-version choose wheels, but it still reads environment markers from the running Python.
_PIP_FOR_ANOTHER_BOX = """\
import platform, runpy, sys
arch, version = sys.argv.pop(1), sys.argv.pop(1) + ".0"
platform.machine, platform.python_version = lambda: arch, lambda: version
platform.python_version_tuple = lambda: tuple(version.split("."))
runpy.run_module("pip", run_name="__main__")
"""
# The wheel that ensurepip would install, where Python keeps it or where distributions do; or else an installed pip.
_FIND_PIP = """\
import glob, os, sys
library = os.path.dirname(os.__file__)
wheels = glob.glob(library + "/ensurepip/_bundled/pip-*.whl")
wheels += glob.glob(sys.base_prefix + "/share/python*-wheels/pip-*.whl")
installed = [folder + "/pip" for folder in sys.path + [library + "/site-packages"] if os.path.isdir(folder + "/pip")]
print("%d.%d" % sys.version_info[:2], *([wheel + "/pip" for wheel in wheels] + installed)[:1])
"""


def pip_command(python: str) -> list[str]:
    """Return the command that runs npubuild's own pip on another interpreter, which then needs no pip."""
    options = ["--disable-pip-version-check", "--no-input"]
    if its_own := _pip_of_an_old_python(python):
        return [python, its_own, *options]
    return [sys.executable, "-m", "pip", "--python", python, *options]


@cache
def _pip_of_an_old_python(python: str) -> str:
    """Find the pip that came with an old Python, on which a current pip does not run."""
    from importlib.metadata import metadata

    from packaging.specifiers import SpecifierSet

    asked = subprocess.run([python, "-I", "-c", _FIND_PIP], capture_output=True, text=True, env=pip_environment())
    version, _, found = asked.stdout.strip().partition(" ")
    if not version or version in SpecifierSet(metadata("pip")["Requires-Python"] or ""):
        return ""
    if not found:
        what = msg("npubuild's pip does not run on Python {0}, and {1} has none of its own", version, python)
        raise Problem(what, fix=msg("Install the OS package python3-pip, or pass python= with a newer one."))
    return found


def pip_environment() -> dict[str, str]:
    env = as_user("PYTHONUSERBASE", "LD_LIBRARY_PATH") | {"PIP_NO_CACHE_DIR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return {name: value for name, value in env.items() if name != "PYTHONPATH"}


def install_offline(python: str, *words: str | Path) -> None:
    """Run `pip install` with no index. Ignore pip.conf, whose `user` or `target` would redirect the install."""
    env = {name: value for name, value in pip_environment().items() if not name.startswith("PIP_")}
    options = ("--no-index", "--no-cache-dir", "--no-compile", "--no-warn-script-location")
    env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_ROOT_USER_ACTION": "ignore"}
    step.run([*pip_command(python), "install", *options, *words], env=env)


def use_index(env: dict[str, str], index: str, extra_indexes: Sequence[str] = ()) -> list[str]:
    """Return pip's options for an index or a folder of wheels. Its URL goes into `env`, since `ps` shows options."""
    _provide_socks(env)
    if os.path.isdir(index):
        env["PIP_FIND_LINKS"] = Path(index).absolute().as_uri()  # in place of pip.conf's, not beside them
        return ["--no-index"]
    if index:
        env["PIP_INDEX_URL"] = index
    return [f"--extra-index-url={url}" for url in extra_indexes] + trust_options(index, *extra_indexes)


def trust_options(*indexes: str) -> list[str]:
    """Return the options that make pip trust a plain http index. The person who named it trusts it."""
    plain = [re.match(r"http://(?:.*@)?([^/?#]+)", url) for url in indexes]
    return [f"--trusted-host={host[1]}" for host in plain if host]


def _provide_socks(env: dict[str, str]) -> None:
    """Make PySocks available to the target interpreter, since pip needs it for a SOCKS proxy."""
    if any(name.lower().endswith("_proxy") and value.startswith("socks") for name, value in env.items()):
        import socks

        folder = Path(env["TMPDIR"], "socks")
        link(folder / "socks.py", socks.__file__)
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(folder)]))


def run_pip(python: str, *words: str | Path, index: str = "", extra_indexes: Sequence[str] = ()) -> None:
    """Run a pip command, such as `install` or `wheel`, in the step's own environment."""
    env = os.environ | {"PIP_NO_CACHE_DIR": "1", "PIP_USER": "0", "PIP_ROOT_USER_ACTION": "ignore"}
    step.run([*pip_command(python), *words, *use_index(env, index, extra_indexes)], env=env)


def download_command(python: str, arch: str, version: str) -> list[str]:
    """Return the `pip download` command for a local interpreter, or else for a version and an architecture."""
    if python and arch == platform.machine():
        # An old pip cannot print its progress as lines.
        return [*pip_command(python), "download", f"--progress-bar={'off' if _pip_of_an_old_python(python) else 'raw'}"]
    # glibc 2.34 is that of openEuler 22.03, the oldest system in use on these machines.
    tags = [f"linux_{arch}", f"manylinux2014_{arch}", *(f"manylinux_2_{minor}_{arch}" for minor in range(17, 35))]
    options = ["--progress-bar=raw", f"--python-version={version}", *(f"--platform={tag}" for tag in tags)]
    return [sys.executable, "-c", _PIP_FOR_ANOTHER_BOX, arch, version, "--no-input", "download", *options]
