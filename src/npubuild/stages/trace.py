"""From the events of a command to its inputs, as they were when it began, and its outputs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from npubuild.stages.events import BLIND, COPYING, MODE_CHANGED, MOVED, NEW, REPLACED, Event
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
        self._new_folders: tuple[str, ...] = ()

    def trace(self, events: Sequence[Event]) -> Trace:
        trace, observations, with_new_mode = Trace(), set[str](), set[str]()
        moved = set[str]()
        for letter, path, more in explained(events):
            if letter in (REPLACED, NEW):
                self._earlier.setdefault(path, f"{self._log}-{more[0]}" if letter == REPLACED else "")
            elif letter == VARIABLE:
                trace.variables.add(path)
            elif letter == BLIND:
                trace.blind = path
            elif letter == MOVED:
                moved.add(path)
            elif path in self._earlier:
                continue
            elif letter == MODE_CHANGED:
                with_new_mode.add(path)
                observations.add(READ + path)
            elif letter in _OBSERVING or letter == COPYING:
                observations.add((READ if letter == COPYING else letter) + path)
        if any(os.path.isdir(self._earlier.get(path, "")) for path in moved):
            trace.blind = "a folder was moved"
        self._states.forget(self._earlier)
        self._add_outputs(trace, with_new_mode, look_inside=bool(moved))
        self._add_inputs(trace, observations)
        return trace

    def _add_outputs(self, trace: Trace, with_new_mode: set[str], look_inside: bool) -> None:
        states = self._states
        paths = {*self._earlier, *with_new_mode}
        for path, kept in self._earlier.items():
            if not kept and os.path.isdir(states.local(path)) and not os.path.islink(states.local(path)):
                self._new_folders += (f"{path}/",)
        if look_inside:  # a folder may have been moved here, with all that is in it
            for folder in self._new_folders:
                paths.update(states.portable(str(each)) for each in Path(states.local(folder)).rglob("*"))
        for path in sorted(paths):
            state = states.of(READ + path)
            if state or self._earlier.get(path):
                trace.made[READ + path] = state
        earlier_files = [kept for kept in self._earlier.values() if kept and not os.path.isdir(kept)]
        trace.overwrites = bool(earlier_files or with_new_mode)

    def _add_inputs(self, trace: Trace, observations: set[str]) -> None:
        changed_in: dict[str, list[str]] = {}
        for path in self._earlier:
            changed_in.setdefault(path.rpartition("/")[0], []).append(path)
        for name in observations:
            letter, path = name[0], name[1:]
            if path.startswith(self._new_folders) and not self._earlier.get(path):
                continue
            if letter == PRESENT and READ + path in observations and not self._states.is_in_tree(path):
                continue  # its content says that too, and there are thousands of these
            if letter in (LISTED, MODULES) and path in changed_in:
                trace.saw[name] = self._listing_before(letter, path, changed_in[path])
            elif path in self._earlier:
                trace.saw[name] = self._state_before(letter, path)
            else:
                trace.saw[name] = self._states.of(name)
                if letter == READ and READ + path not in trace.made and self._has_changed_meanwhile(name):
                    trace.saw[name] = UNKNOWN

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

    def _has_changed_meanwhile(self, name: str) -> bool:
        try:
            is_newer = os.lstat(self._states.local(name[1:])).st_ctime_ns > self._began_ns
        except OSError:  # a link that leads nowhere
            return False
        return is_newer and self._states.of(name) != FOLDER
