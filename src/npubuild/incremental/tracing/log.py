"""Parses the log that watcher.c and sitecustomize.py write. Each entry is a letter and a text, and ends with NUL."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from npubuild.core import msg
from npubuild.incremental.tracing.observations import DiskState


class Op(str, Enum):
    """Names what a process has done. The first six are the same as in `Access`."""

    READ = "R"
    EXISTS = "P"
    EXECUTABLE = "X"
    LISTED = "L"
    MODULES = "I"
    VARIABLE = "V"
    ABSENT = "A"
    REPLACED = "W"
    CREATED = "N"
    MODE_CHANGED = "M"
    MOVED = "T"
    MOVED_TO = "D"
    LINK_REMOVED = "U"
    # Python reads the file only to copy it, writes it as a copy of another, or puts it into a zip file.
    READ_TO_COPY = "Q"
    COPIED_TO = "C"
    ZIPPED = "Z"
    UNTRACED = "B"


class FileEvent(NamedTuple):
    op: Op
    # Only its last part can be a link. For VARIABLE it is a name, and for UNTRACED the reason.
    path: str
    # For REPLACED, the name of the backup. For COPIED_TO, the original. For ZIPPED, the zip file.
    other: str = ""
    # For ZIPPED, the name in the zip file.
    member: str = ""


# These come with a process id: it has loaded the watcher, is about to exec, has failed to exec, or was spawned.
_STARTED, _EXECUTING, _EXEC_FAILED, _SPAWNED = "S", "E", "F", "K"
# A process knows a file's size: the entry has the inode, or 0 for CMake, and the path. Python has used an inode's size.
_SIZE_KNOWN, _SIZE_USED = "G", "J"
_IN_CMAKE = "0"
_CMAKE_USES_A_SIZE = re.compile(rb"\bfile\s*\(\s*SIZE\b", re.IGNORECASE)
_BACKUP_NAME_LENGTH = 16
_VIRTUAL_FOLDERS = ("/proc/", "/sys/", "/dev/")
_MAX_LINKS = 40
_BYTECODE = re.compile(r"/__pycache__(?:/([^/.]+)\.[^/]+\.pyc|/.*)?")


class LogParser:
    def __init__(self, disk: DiskState, ignored: Sequence[Path], mirrors: Mapping[Path, Path]) -> None:
        """Leave out events in the `ignored` folders. Treat each folder in `mirrors` as the one that it stands for."""
        self._disk = disk
        self._ignored = (*_VIRTUAL_FOLDERS, *(f"{folder.resolve()}/" for folder in ignored))
        self._mirrors = {str(mirror): str(folder) for mirror, folder in mirrors.items()}
        # Reads outside the tree mean the same in every log, so each is parsed only once.
        self._outside: dict[str, list[FileEvent]] = {}

    def parse(self, log: Path, first_process: int) -> list[FileEvent]:
        entries = os.fsdecode(log.read_bytes()).split("\0")[:-1] if log.exists() else []
        events = []
        if not _is_complete(entries, first_process):
            events.append(FileEvent(Op.UNTRACED, msg("a program does not load the watcher")))
        parsed, links = dict[str, list[FileEvent]](), dict[str, str]()
        for entry in _with_sizes_as_reads(entries, self._disk.tree):
            found = self._outside.get(entry) or parsed.get(entry)
            if found is None and entry[0] not in (_STARTED, _EXECUTING, _EXEC_FAILED, _SPAWNED):
                op = Op(entry[0])
                found = parsed[entry] = list(self._events_of(op, entry[1:], links))
                if op in (Op.READ, Op.EXISTS, Op.ABSENT) and not any(self._disk.is_in_tree(one.path) for one in found):
                    self._outside[entry] = found
            events += found or ()
        return events

    def _events_of(self, op: Op, text: str, links: dict[str, str]) -> Iterator[FileEvent]:
        if op in (Op.VARIABLE, Op.UNTRACED):
            yield FileEvent(op, text)
            return
        other = member = ""
        if op in (Op.REPLACED, Op.CREATED):
            other, text = text[:_BACKUP_NAME_LENGTH], text[_BACKUP_NAME_LENGTH:]
        elif op in (Op.COPIED_TO, Op.ZIPPED):
            text, _, rest = text.partition("\1")
            other, _, member = rest.partition("\1")
            other = self._disk.relative(os.path.realpath(other))
        if text.startswith(self._ignored) and "/../" not in text:
            return
        follows_link = op not in (Op.REPLACED, Op.CREATED, Op.MOVED, Op.MOVED_TO, Op.LINK_REMOVED)
        *passed_links, target = self._resolve(text, links, follows_link)
        for link in passed_links:
            if path := self._dependency(Op.EXISTS, link):
                yield FileEvent(Op.EXISTS, self._disk.relative(path))
        if path := self._dependency(op, target):
            yield FileEvent(op, self._disk.relative(path), other, member)

    def _resolve(self, path: str, links: dict[str, str], follows_link: bool) -> list[str]:
        """Return each link on the way to a path, and then the real path."""
        passed: list[str] = []
        reached, parts = "", path.split("/")[::-1]
        while parts and len(passed) < _MAX_LINKS:
            part = parts.pop()
            if part == "..":
                reached = reached.rpartition("/")[0]
            elif part not in ("", "."):
                child = f"{reached}/{part}"
                if child not in links:
                    links[child] = self._mirrors.get(child) or (os.readlink(child) if os.path.islink(child) else "")
                if not links[child] or not (parts or follows_link):
                    reached = child
                    continue
                if child not in self._mirrors:
                    passed.append(child)
                parts += links[child].split("/")[::-1]
                if links[child].startswith("/"):
                    reached = ""
        return [*passed, reached or "/"]

    def _dependency(self, op: Op, path: str) -> str:
        """Return the path that this use of a path depends on, or "" if the use does not count."""
        is_a_test = op in (Op.EXISTS, Op.ABSENT, Op.EXECUTABLE)
        if f"{path}/".startswith(self._ignored) or (is_a_test and self._disk.root.startswith(path.rstrip("/") + "/")):
            return ""
        relative = self._disk.relative(path)
        # CMake lists the parent of each folder on PATH, and npubuild keeps a recipe's other files there.
        is_a_recipes_folder = op is Op.LISTED and "/" not in relative and not self._disk.is_in_tree(relative)
        if is_a_recipes_folder or relative.startswith(self._disk.products):
            return ""
        if bytecode := _BYTECODE.search(path):  # Python reads it in place of the source
            is_read = op is Op.READ and bytecode[1] and bytecode.end() == len(path)
            return f"{path[: bytecode.start()]}/{bytecode[1]}.py" if is_read else ""
        repository, is_in_git, inside = f"{path}/".partition("/.git/")
        if is_in_git and f"{path}/".startswith(self._disk.tree):
            # Everything in a build tree's .git follows from the commit.
            return f"{repository}/.git/HEAD" if op is Op.READ else ""
        if is_in_git and "/objects/" in f"/{inside}":  # a git object never changes
            return ""
        return path


def _is_complete(entries: Sequence[str], first_process: int) -> bool:
    """Tell whether every program that was started has loaded the watcher."""
    started, spawned, executing = set[str](), {str(first_process)}, set[str]()
    for entry in entries:
        if entry[0] == _STARTED:
            started.add(entry[1:])
            executing.discard(entry[1:])
        elif entry[0] == _EXECUTING:
            executing.add(entry[1:])
        elif entry[0] == _EXEC_FAILED:
            executing.discard(entry[1:])
        elif entry[0] == _SPAWNED:
            spawned.add(entry[1:])
    return spawned <= started and not executing


def _with_sizes_as_reads(entries: Sequence[str], tree: str) -> list[str]:
    """Replace the entries about sizes: a file whose size Python or CMake has used counts as read."""
    used = {entry[1:] for entry in entries if entry[0] == _SIZE_USED}
    if any(entry.startswith(f"{_SIZE_KNOWN}{_IN_CMAKE} ") for entry in entries) and _cmake_uses_a_size(entries, tree):
        used.add(_IN_CMAKE)
    found = []
    for entry in entries:
        if entry[0] == _SIZE_KNOWN:
            inode, _, path = entry[1:].partition(" ")
            if inode in used:
                found.append(Op.READ + path)
        elif entry[0] != _SIZE_USED:
            found.append(entry)
    return found


def _cmake_uses_a_size(entries: Sequence[str], tree: str) -> bool:
    read = {Path(entry[1:]) for entry in entries if entry.startswith(Op.READ + tree)}
    scripts = (path for path in read if path.name.endswith((".cmake", "CMakeLists.txt")) and path.is_file())
    return any(_CMAKE_USES_A_SIZE.search(path.read_bytes()) for path in scripts)


def without_explained_reads(events: Sequence[FileEvent]) -> list[FileEvent]:
    """Drop the read that follows READ_TO_COPY, and the listing that follows MODULES. Each is the same operation."""
    follows = {Op.READ_TO_COPY: Op.READ, Op.MODULES: Op.LISTED}
    found, expected = [], set[tuple[Op, str]]()
    for event in events:
        if event.op in follows:
            expected.add((follows[event.op], event.path))
        elif (event.op, event.path) in expected:
            expected.remove((event.op, event.path))
            continue
        found.append(event)
    return found
