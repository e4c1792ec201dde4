"""From the events of a command to its inputs, as they were when it began, and its outputs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from npubuild.core import msg
from npubuild.stages.events import (
    ABSENT,
    BLIND,
    COPYING,
    LINK_REMOVED,
    MODE_CHANGED,
    MOVED,
    MOVED_TO,
    NEW,
    REPLACED,
    Event,
)
from npubuild.stages.states import (
    FOLDER,
    LISTED,
    MODULES,
    PRESENT,
    READ,
    RUNNABLE,
    UNKNOWN,
    VARIABLE,
    Seen,
    States,
    listing_state,
)

_OBSERVING = (READ, PRESENT, RUNNABLE, LISTED, MODULES)


@dataclass
class Trace:
    saw: Seen = field(default_factory=dict)
    # What it wrote or deleted, each as an observation with its state afterwards.
    made: Seen = field(default_factory=dict)
    # Whether it changed or deleted a file that was there before.
    overwrites: bool = False
    # The names of the variables that it asked the C library for.
    variables: set[str] = field(default_factory=set)
    # Why some of what it did could not be seen. Its result is then never reused.
    blind: str = ""


def explained(events: Sequence[Event]) -> list[Event]:
    """Without each read or listing for which Python has just said what it is for."""
    found, announced = [], set[tuple[str, str]]()
    for event in events:
        if event.letter in (COPYING, MODULES):
            announced.add((event.more[0], event.path))
        elif (event.letter, event.path) in announced:
            announced.remove((event.letter, event.path))
            continue
        found.append(event)
    return found


class Tracer:
    def __init__(self, states: States, log: Path, began_ns: int) -> None:
        self._states, self._log, self._began_ns = states, log, began_ns
        # For each changed path, where its earlier content is kept. Nothing, if it was not there.
        self._earlier: dict[str, str] = {}
        # For each letter, the paths that had it before the command changed them.
        self._before_changing: defaultdict[str, set[str]] = defaultdict(set)
        self._ever: defaultdict[str, set[str]] = defaultdict(set)

    def trace(self, events: Sequence[Event]) -> Trace:
        for letter, path, more in explained(events):
            if letter in (REPLACED, NEW):
                self._earlier.setdefault(path, f"{self._log}-{more[0]}" if letter == REPLACED else "")
                continue
            letter = READ if letter == COPYING else letter
            self._ever[letter].add(path)
            if path not in self._earlier:
                self._before_changing[letter].add(path)
        self._states.forget(self._earlier)
        moved_in = self._files_moved_in()
        self._earlier = dict.fromkeys(moved_in, "") | self._earlier
        with_new_mode = self._before_changing[MODE_CHANGED]
        made = self._outputs(with_new_mode)
        overwrites = bool(with_new_mode) or any(kept and not os.path.isdir(kept) for kept in self._earlier.values())
        return Trace(self._inputs(moved_in), made, overwrites, self._ever[VARIABLE], self._blind_spot())

    def _blind_spot(self) -> str:
        if self._ever[BLIND]:
            return min(self._ever[BLIND])
        if any(os.path.isdir(self._earlier.get(path, "")) for path in self._ever[MOVED]):
            return msg("a folder was moved")
        # Links are followed only now, so where one of these led is not known.
        removed = tuple(f"{path}/" for path in self._ever[LINK_REMOVED] - self._ever[MOVED])
        if removed and any(f"{path}/".startswith(removed) for path in self._ever[READ] | self._ever[LISTED]):
            return msg("a link was used and then removed")
        return ""

    def _files_moved_in(self) -> set[str]:
        folders = (Path(self._states.local(path)) for path in self._ever[MOVED_TO])
        inner = (path for folder in folders if not folder.is_symlink() for path in folder.rglob("*"))
        return {self._states.portable(str(path)) for path in inner}

    def _outputs(self, with_new_mode: set[str]) -> Seen:
        made = {READ + path: self._states.of(READ + path) for path in sorted({*self._earlier, *with_new_mode})}
        return {name: state for name, state in made.items() if state or self._earlier.get(name[1:])}

    def _inputs(self, moved_in: set[str]) -> Seen:
        states, used = self._states, self._before_changing
        changed_in: dict[str, list[str]] = {}
        for path in self._earlier:
            changed_in.setdefault(path.rpartition("/")[0], []).append(path)
        paths = {letter: used[letter] - moved_in for letter in _OBSERVING}
        paths[READ] |= used[MODE_CHANGED]
        # Its content says that a file is there. Outside the tree that saves thousands of observations.
        paths[PRESENT] -= {path for path in paths[READ] if not states.is_in_tree(path)}
        paths[PRESENT] |= used[ABSENT]
        saw = {}
        for letter in _OBSERVING:
            for path in paths[letter]:
                if letter in (LISTED, MODULES) and path in changed_in:
                    saw[letter + path] = self._listing_before(letter, path, changed_in[path])
                elif path in self._earlier:
                    saw[letter + path] = self._state_before(letter, path)
                else:
                    saw[letter + path] = self._state_when_used(letter, path)
        return saw

    def _state_when_used(self, letter: str, path: str) -> str:
        """Of a path that the command has not changed. Another command may have, meanwhile."""
        states = self._states
        if letter == PRESENT and path in self._before_changing[ABSENT] and states.is_in_tree(path):
            return ""
        if letter != READ:
            return states.of(letter + path)
        state = states.on_disk(READ, states.local(path))
        if state in ("", FOLDER) or path in self._before_changing[MODE_CHANGED]:
            return state
        try:
            return UNKNOWN if os.lstat(states.local(path)).st_ctime_ns > self._began_ns else state
        except OSError:
            return UNKNOWN

    def _state_before(self, letter: str, path: str) -> str:
        kept = self._earlier[path]
        before = self._states.on_disk(letter, kept) if kept else ""
        if self._states.is_in_tree(path):
            return before
        # Nothing puts a file outside the tree back, so the next build finds it as this one has left it.
        return f"{before}|{self._states.of(letter + path)}"

    def _listing_before(self, letter: str, folder: str, changed: list[str]) -> str:
        local = self._states.local(folder)
        entries = self._states.entries_of(local) if os.path.isdir(local) else {}
        for path in changed:
            name, kept = os.path.basename(path), self._earlier[path]
            entries.pop(name, None)
            if kept:
                entries[name] = os.path.isdir(kept) or os.path.islink(kept)
        return listing_state(letter, entries)
