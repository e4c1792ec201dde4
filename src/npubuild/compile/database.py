"""Reads CMake's compile_commands.json, and writes one for editors, in which the files are the checkout's."""

import json
import os
import shlex
from collections.abc import Callable, Container, Iterator
from functools import cache
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem, msg
from npubuild.core.files import write_atomically
from npubuild.core.store import fits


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
        fix = msg("Delete its build folder.")
        raise Problem(msg("it has a command that cannot be read"), where="compile_commands.json", fix=fix)
    return words


def object_of(entry: Entry) -> Path:
    return Path(entry["directory"], words_of(entry["command"].rpartition(" -o ")[2])[0])


def write_editor_database(
    build: Path, tree: Path, checkout: Path, sources: Container[str], compiler: str, target: Path
) -> None:
    """`sources` are the paths of the files that the checkout has. Headers that it lacks are found in the tree."""
    write_database_for(build, tree, checkout.joinpath, sources, compiler, target)


def write_database_for(
    build: Path, tree: Path, place_of: Callable[[str], Path], sources: Container[str], compiler: str, target: Path
) -> None:
    """`place_of` says where the person has a path of the tree."""

    @cache
    def flags_in(command: str) -> str:
        return shlex.join([compiler, *_with_checkout_first(words_of(command)[1:], tree, place_of)])

    entries = []
    for entry in read_database(build):
        name = os.path.relpath(entry["file"], tree)
        if name in sources:
            file = str(place_of(name))
            # It names no object, so running it cannot replace one of the build's.
            ending = shlex.join(["-iquote", os.path.dirname(entry["file"]), "-c", file])
            command = f"{flags_in(entry['command'].rpartition(' -o ')[0])} {ending}"
            entries.append({"directory": entry["directory"], "command": command, "file": file})
    if entries:
        write_atomically(target, json.dumps(entries, indent=1))


def _with_checkout_first(flags: list[str], tree: Path, place_of: Callable[[str], Path]) -> Iterator[str]:
    for flag in flags:
        if flag.startswith("-I") and Path(flag[2:]).is_relative_to(tree):
            yield f"-I{place_of(str(Path(flag[2:]).relative_to(tree)))}"
        yield flag
