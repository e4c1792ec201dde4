"""Finds the Python interpreters on this machine."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.core import Problem, msg
from npubuild.host.system import ask

_PROBE = """
import json, os, sys, sysconfig as c
print(json.dumps([os.path.realpath(sys.executable), "%d.%d" % sys.version_info[:2],
    os.path.exists(os.path.join(c.get_paths()["include"], "Python.h")), c.get_config_var("LIBDIR") or ""]))
"""
_FIX_FOR_TIMEOUT = msg(
    "The machine may be too busy, or the file may be on a slow disk. Try again, or pass python=PATH."
)
_USUAL_FOLDERS = ("usr/local/python3*/bin", "usr/local/bin", "usr/bin")


class Python(NamedTuple):
    path: str
    version: str
    headers: bool
    # Set if the interpreter finds its own libpython only through the user's LD_LIBRARY_PATH.
    library_path: str = ""


class TimedOut(Problem):
    pass


class FoundPythons(list[Python]):
    # What was said of each interpreter that did not answer in time.
    timeouts: Sequence[str] = ()


def probe_python(path: str) -> Python | None:
    status, output = ask([path, "-I", "-S", "-c", _PROBE])
    if status is None:
        raise TimedOut(output, fix=_FIX_FOR_TIMEOUT)
    if status != 0 or not output.rstrip().endswith("]"):
        return None
    real, version, headers, libraries = json.loads(output.splitlines()[-1])
    needed = libraries in map(os.path.normpath, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    return Python(real, version, headers, libraries if needed else "")


def find_pythons(root: Path) -> FoundPythons:
    """List the Python that runs npubuild, and then those on PATH and in the usual places."""
    from concurrent.futures import ThreadPoolExecutor

    # After `su`, PATH often has folders that this user cannot reach.
    folders = [Path(folder) for folder in os.get_exec_path() if os.path.isdir(folder)]
    for pattern in _USUAL_FOLDERS:
        folders += sorted(root.glob(pattern))
    named = []
    for folder in folders:
        named += sorted(folder.glob("python3.*"))
    # A version manager's shims are scripts: slow to start, and most of them stand for nothing.
    paths = [sys.executable, *(str(p) for p in named if re.fullmatch(r"python3\.\d+", p.name) and _is_binary(p))]
    with ThreadPoolExecutor(8) as pool:
        probes = [pool.submit(probe_python, path) for path in dict.fromkeys(map(os.path.realpath, paths))]
    found, timeouts = FoundPythons(), []
    for each in probes:
        try:
            if (python := each.result()) and python not in found:
                found.append(python)
        except TimedOut as timeout:
            timeouts.append(timeout.what)
    found.timeouts = timeouts
    return found


def _is_binary(path: Path) -> bool:
    if not os.access(path, os.R_OK | os.X_OK) or not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def choose_python(asked: str, supported: Sequence[str], pythons: Sequence[Python]) -> Python:
    """Choose a Python. `asked` is a version, a command, a path, or "" for any supported one."""
    wanted = [asked] if asked else supported
    fitting = [python for python in pythons if python.version in wanted]
    if asked and not fitting:
        path = shutil.which(f"python{asked}" if re.fullmatch(r"[\d.]+", asked) else asked)
        if path and (found := probe_python(path)):
            fitting = [found]
    usable = sorted({python.version for python in pythons if python.version in supported})
    fix = (
        msg("Pass python={0}, or python=PATH.", usable[-1])
        if usable
        else msg("Install one of {0}.", ", ".join(supported))
    )
    if not fitting and isinstance(pythons, FoundPythons) and pythons.timeouts:
        raise TimedOut(pythons.timeouts[0], fix=_FIX_FOR_TIMEOUT)
    if not fitting and asked:
        raise Problem(msg("this machine has no Python {0}", asked), fix=fix)
    if not fitting:
        raise Problem(msg("this machine has no supported Python"), fix=fix)
    chosen = max(fitting, key=lambda python: python.headers)
    if chosen.version not in supported:
        raise Problem(msg("this release builds for Python {0}, not {1}", ", ".join(supported), chosen.version), fix=fix)
    return chosen


def find_python(asked: str, supported: Sequence[str], root: Path) -> Python:
    return choose_python(asked, supported, find_pythons(root))
