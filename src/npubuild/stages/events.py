"""Reads the log that inside/watcher.c and inside/sitecustomize.py write."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.core import msg
from npubuild.stages.sizes import with_sizes_as_reads
from npubuild.stages.states import LISTED, MODULES, PRESENT, READ, RUNNABLE, VARIABLE, States

# Beside the letters of observations. These two come with the name under which the earlier content was kept.
REPLACED, NEW = "W", "N"
ABSENT, MODE_CHANGED, MOVED, MOVED_TO, LINK_REMOVED = "A", "M", "T", "D", "U"
# The path is read only to be copied; it is about to be written as a copy of another; it goes into a zip file.
COPYING, COPY, PACKED = "Q", "C", "Z"
BLIND = "B"
# With a process id: it has the watcher, is about to run another program, has failed to, or was spawned.
_STARTED, _EXECUTING, _FAILED, _SPAWNED = "S", "E", "F", "K"
_KEPT_NAME_LENGTH = 16
_NO_FILES = ("/proc/", "/sys/", "/dev/")
_MAX_LINKS = 40
_BYTECODE = re.compile(r"/__pycache__(?:/([^/.]+)\.[^/]+\.pyc|/.*)?")


class Event(NamedTuple):
    letter: str
    # A portable path, with no link in it but as its last part. For VARIABLE and BLIND it is a text.
    path: str
    more: Sequence[str] = ()


class EventReader:
    def __init__(self, states: States, own: Sequence[Path], aliases: Mapping[Path, Path]) -> None:
        """What happens in npubuild's `own` folders is left out. Each of `aliases` is a folder that mirrors another."""
        self._states = states
        self._ignored = (*_NO_FILES, *(f"{folder.resolve()}/" for folder in own))
        self._aliases = {str(mirror): str(folder) for mirror, folder in aliases.items()}
        self._outside: dict[str, list[Event]] = {}

    def read(self, log: Path, first_process: int) -> list[Event]:
        notes = os.fsdecode(log.read_bytes()).split("\0")[:-1] if log.exists() else []
        events = [] if _is_whole(notes, first_process) else [Event(BLIND, msg("a program does not load the watcher"))]
        known, links = dict[str, list[Event]](), dict[str, str]()
        for note in with_sizes_as_reads(notes, self._states.tree):
            found = self._outside.get(note) or known.get(note)
            if found is None:
                found = known[note] = list(self._events_of(note[0], note[1:], links))
                if note[0] in (READ, PRESENT, ABSENT) and not any(self._states.is_in_tree(each.path) for each in found):
                    self._outside[note] = found
            events += found
        return events

    def _events_of(self, letter: str, text: str, links: dict[str, str]) -> Iterator[Event]:
        if letter in (VARIABLE, BLIND):
            yield Event(letter, text)
            return
        if letter in (_STARTED, _EXECUTING, _FAILED, _SPAWNED):
            return
        more: list[str] = []
        if letter in (REPLACED, NEW):
            more, text = [text[:_KEPT_NAME_LENGTH]], text[_KEPT_NAME_LENGTH:]
        elif letter in (COPY, PACKED):
            text, other, *member = text.split("\1")
            more = [self._states.portable(os.path.realpath(other)), *member]
        elif letter == MODULES:  # the listing that follows is only for that
            more = [LISTED]
        elif letter == COPYING:
            more = [READ]
        if text.startswith(self._ignored) and "/../" not in text:
            return
        *passed, path = self._resolve(text, links, follow=letter not in (REPLACED, NEW, MOVED, MOVED_TO, LINK_REMOVED))
        for its_letter, its_path in [*((PRESENT, link) for link in passed), (letter, path)]:
            if meant := self._meaning(its_letter, its_path):
                yield Event(its_letter, self._states.portable(meant), more if its_letter == letter else ())

    def _resolve(self, path: str, links: dict[str, str], follow: bool) -> list[str]:
        """Each link on the way, and then where the path leads."""
        passed: list[str] = []
        reached, parts = "", path.split("/")[::-1]
        while parts and len(passed) < _MAX_LINKS:
            part = parts.pop()
            if part == "..":
                reached = reached.rpartition("/")[0]
            elif part not in ("", "."):
                step = f"{reached}/{part}"
                if step not in links:
                    links[step] = self._aliases.get(step) or (os.readlink(step) if os.path.islink(step) else "")
                if not links[step] or not (parts or follow):
                    reached = step
                    continue
                if step not in self._aliases:
                    passed.append(step)
                parts += links[step].split("/")[::-1]
                if links[step].startswith("/"):
                    reached = ""
        return [*passed, reached or "/"]

    def _meaning(self, letter: str, path: str) -> str:
        """The path that a use of this one depends on, if any."""
        is_a_look = letter in (PRESENT, ABSENT, RUNNABLE)
        if f"{path}/".startswith(self._ignored) or (is_a_look and self._states.root.startswith(path.rstrip("/") + "/")):
            return ""
        portable = self._states.portable(path)
        # CMake lists the folder above each one on PATH, in which npubuild keeps a recipe's other files.
        is_a_recipes_folder = letter == LISTED and "/" not in portable and not self._states.is_in_tree(portable)
        if is_a_recipes_folder or portable.startswith(self._states.products):
            return ""
        if bytecode := _BYTECODE.search(path):  # Python reads it in place of the source
            is_read = letter == READ and bytecode[1] and bytecode.end() == len(path)
            return f"{path[: bytecode.start()]}/{bytecode[1]}.py" if is_read else ""
        repository, is_in_git, inside = f"{path}/".partition("/.git/")
        if is_in_git and f"{path}/".startswith(self._states.tree):
            # All that is in a build tree's .git follows from the commit.
            return f"{repository}/.git/HEAD" if letter == READ else ""
        if is_in_git and "/objects/" in f"/{inside}":  # an object's name is its content
            return ""
        return path


def _is_whole(notes: Sequence[str], first_process: int) -> bool:
    """Whether every program that was started has said that it has the watcher."""
    started, spawned, executing = set[str](), {str(first_process)}, set[str]()
    for note in notes:
        if note[0] == _STARTED:
            started.add(note[1:])
            executing.discard(note[1:])
        elif note[0] == _EXECUTING:
            executing.add(note[1:])
        elif note[0] == _FAILED:
            executing.discard(note[1:])
        elif note[0] == _SPAWNED:
            spawned.add(note[1:])
    return spawned <= started and not executing
