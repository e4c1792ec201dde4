"""Finds stale objects by the compiler's dependency files, so that CMake need not scan headers outside the project.

That scan reads thousands of headers for each source, on one core, and make then reads its result on every run.
"""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TypedDict

from npubuild.compile.command import DEPENDENCY_SUFFIX, read_dependencies
from npubuild.errors import Problem
from npubuild.shapes import fits

# After the name of an object that is kept aside for later.
KEPT_SUFFIX = ".kept"
_PLAIN_NAME = re.compile(r"[\w./+-]+", re.ASCII)
_MAX_SEARCHED = 40


class Entry(TypedDict):
    directory: str
    command: str
    file: str


def read_database(build: Path) -> list[Entry]:
    """The build's compile_commands.json."""
    database = build / "compile_commands.json"
    try:
        entries: list[Entry] = json.loads(database.read_bytes())
    except (FileNotFoundError, ValueError, RecursionError):  # CMake has not written it yet, or was killed at it
        return []
    return entries if fits(entries, list[Entry]) else []


def words_of(command: str) -> list[str]:
    """Of an entry's command, or a part of it."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    if not words:
        raise Problem(
            "it has a command that cannot be read", where="compile_commands.json", fix="Delete its build folder."
        )
    return words


def changed_outside(build: Path, project: Path, since: float) -> list[str]:
    """The files and folders that are newer than `since` in the include folders outside the project."""
    folders = set[str]()
    for flags in {entry["command"].rpartition(" -o ")[0] for entry in read_database(build)}:
        named = re.findall(r"\0-(?:I|isystem\0)(/[^\0]*)", "\0".join(words_of(flags)))
        folders.update(name for name in map(os.path.normpath, named) if not Path(name).is_relative_to(project))
    if not folders:
        return []
    found = subprocess.run(["find", "-L", *folders, "-newermt", f"@{since}", "-print0"], capture_output=True).stdout
    return os.fsdecode(found).split("\0")[:-1]


def object_of(entry: Entry) -> Path:
    ending = entry["command"].rpartition(" -o ")[2]
    name = ending.partition(" ")[0]
    if not _PLAIN_NAME.fullmatch(name):  # shlex is slow
        name = words_of(ending)[0]
    return Path(entry["directory"], name)


def objects_of(build: Path) -> dict[Path, str]:
    """The objects that are there, each with the folder in which it was compiled."""
    found: dict[Path, str] = {}
    for entry in read_database(build):
        made = object_of(entry)
        found |= {path: entry["directory"] for path in (made, Path(f"{made}{KEPT_SUFFIX}")) if os.path.exists(path)}
    return found


def objects_that_read(objects: Mapping[Path, str], paths: Iterable[Path | str]) -> list[Path]:
    """A folder stands for the files in it, since one may be gone. An object with no dependency file counts too."""
    given = list(paths)
    changed = set(map(os.path.realpath, given))
    if not changed:
        return []
    # To search a dependency file for a few names is many times faster than to parse it.
    endings = {os.path.basename(path) for path in (*given, *changed)}
    can_search = len(endings) <= _MAX_SEARCHED and all(map(_PLAIN_NAME.fullmatch, endings))

    @cache
    def is_changed(folder: str, name: str) -> bool:
        path = os.path.join(folder, name)
        return not changed.isdisjoint(map(os.path.realpath, (path, os.path.dirname(path))))

    def is_stale(listing: Path, folder: str) -> bool:
        text = listing.read_bytes() if listing.exists() else b""
        if b": " not in text:
            return True
        if can_search and not any(ending.encode() in text for ending in endings):
            return False
        return any(is_changed(folder, name) for name in read_dependencies(str(listing)))

    return [made for made, folder in objects.items() if is_stale(Path(f"{made}{DEPENDENCY_SUFFIX}"), folder)]
