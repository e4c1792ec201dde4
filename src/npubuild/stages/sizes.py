"""Decides which files have mattered to Python or CMake by their size. Those count as read."""

import os
import re
from collections.abc import Sequence

from npubuild.stages.states import READ

# A process has the size of a file: its inode, or 0 for CMake, and its path. And: Python has used an inode's size.
_SIZE_KNOWN, _SIZE_USED = "G", "J"
_IN_CMAKE = "0"
_CMAKE_USES_A_SIZE = re.compile(rb"\bfile\s*\(\s*SIZE\b", re.IGNORECASE)


def with_sizes_as_reads(notes: Sequence[str], tree: str) -> list[str]:
    """Replace the watcher's notes on sizes. `tree` is the folder of the project's own CMake scripts."""
    used = {note[1:] for note in notes if note[0] == _SIZE_USED}
    if any(note.startswith(f"{_SIZE_KNOWN}{_IN_CMAKE} ") for note in notes) and _cmake_uses_a_size(notes, tree):
        used.add(_IN_CMAKE)
    found = []
    for note in notes:
        if note[0] == _SIZE_KNOWN:
            inode, _, path = note[1:].partition(" ")
            if inode in used:
                found.append(READ + path)
        elif note[0] != _SIZE_USED:
            found.append(note)
    return found


def _cmake_uses_a_size(notes: Sequence[str], tree: str) -> bool:
    scripts = {
        note[1:] for note in notes if note.startswith(READ + tree) and note.endswith((".cmake", "CMakeLists.txt"))
    }
    for path in filter(os.path.isfile, scripts):
        with open(path, "rb") as file:
            if _CMAKE_USES_A_SIZE.search(file.read()):
                return True
    return False
