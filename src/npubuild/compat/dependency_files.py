"""Finds stale objects by the compiler's dependency files. npubuild's own builds watch the compiler instead."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from npubuild.compile.command import DEPENDENCY_SUFFIX
from npubuild.compile.database import object_of, read_database, words_of

_PLAIN_NAME = re.compile(r"[\w./+-]+", re.ASCII)
_MAX_SEARCHED = 40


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


def read_dependencies(path: str) -> list[str]:
    """The files that a dependency file lists."""
    with open(path, "rb") as file:
        text = os.fsdecode(file.read()).partition(": ")[2]
    for escaped, plain in (("\\\n", " "), ("\\ ", "\0"), ("\\#", "#"), ("$$", "$")):
        text = text.replace(escaped, plain)
    return [word.replace("\0", " ") for word in text.split()]


def objects_of(build: Path) -> dict[Path, str]:
    """The objects that are there, each with the folder in which it was compiled."""
    return {made: entry["directory"] for entry in read_database(build) if (made := object_of(entry)).exists()}


def objects_that_read(objects: Mapping[Path, str] | Path, paths: Iterable[Path | str]) -> list[Path]:
    """`objects` are those of `objects_of`, or their build folder. One with no dependency file counts too.

    A folder among `paths` stands for the files in it, since one may be gone.
    """
    if isinstance(objects, Path):
        objects = objects_of(objects)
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
