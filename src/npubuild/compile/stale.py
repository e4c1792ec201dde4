"""Finds stale objects by the compiler's dependency files, so that CMake need not scan headers outside the project.

That scan reads thousands of headers for each source, on one core, and make then reads its result on every run.
"""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypedDict

from npubuild.compile.command import DEPENDENCY_SUFFIX, read_dependencies


class Entry(TypedDict):
    directory: str
    command: str
    file: str


def read_database(build: Path) -> list[Entry]:
    """The build's compile_commands.json."""
    database = build / "compile_commands.json"
    try:
        entries: list[Entry] = json.loads(database.read_bytes())
    except (FileNotFoundError, ValueError):  # CMake has not written it yet, or was killed at it
        return []
    return entries


def changed_outside(build: Path, project: Path, since: float) -> list[str]:
    """The files and folders that are newer than `since` in the include folders outside the project."""
    folders = set[str]()
    for flags in {entry["command"].rpartition(" -o ")[0] for entry in read_database(build)}:
        named = re.findall(r"\0-(?:I|isystem\0)(/[^\0]*)", "\0".join(shlex.split(flags)))
        folders.update(name for name in map(os.path.normpath, named) if not Path(name).is_relative_to(project))
    if not folders:
        return []
    found = subprocess.run(["find", "-L", *folders, "-newermt", f"@{since}", "-print0"], capture_output=True).stdout
    return os.fsdecode(found).split("\0")[:-1]


def objects_that_read(build: Path, paths: Iterable[Path | str]) -> list[Path]:
    """A folder stands for the files in it, since one may be gone. An object with no dependency file counts too."""
    changed = set(map(os.path.realpath, paths))
    if not changed:
        return []

    @cache
    def is_changed(folder: str, name: str) -> bool:
        path = os.path.join(folder, name)
        return not changed.isdisjoint(map(os.path.realpath, (path, os.path.dirname(path))))

    found = []
    for entry in read_database(build):
        folder = entry["directory"]
        made = Path(folder, shlex.split(entry["command"].rpartition(" -o ")[2])[0])
        listing = f"{made}{DEPENDENCY_SUFFIX}"
        names = read_dependencies(listing) if os.path.exists(listing) else []
        if not names or any(is_changed(folder, name) for name in names):
            found.append(made)
    return [made for made in found if made.exists()]
