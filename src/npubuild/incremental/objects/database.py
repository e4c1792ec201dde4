"""Reads CMake's compile_commands.json."""

import json
import shlex
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem, msg
from npubuild.core.store import has_shape


class CompileEntry(TypedDict):
    directory: str
    command: str
    file: str


def read_database(build: Path) -> list[CompileEntry]:
    database = build / "compile_commands.json"
    try:
        entries: list[CompileEntry] = json.loads(database.read_bytes())
    except (FileNotFoundError, ValueError, RecursionError):  # CMake has not written it, or was killed meanwhile
        return []
    return entries if has_shape(entries, list[CompileEntry]) else []


def split_command(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    if not words:
        fix = msg("Delete its build folder.")
        raise Problem(msg("it has a command that cannot be read"), where="compile_commands.json", fix=fix)
    return words


def object_of(entry: CompileEntry) -> Path:
    return Path(entry["directory"], split_command(entry["command"].rpartition(" -o ")[2])[0])
