"""Reduces a command's file events to its inputs, as they were when it began, and its outputs."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from npubuild.core import msg
from npubuild.incremental.tracing.log import FileEvent, Op, without_explained_reads
from npubuild.incremental.tracing.observations import (
    FOLDER,
    UNKNOWN,
    Access,
    DiskState,
    Observation,
    Observations,
    listing_state,
)

_PATH_ACCESSES = (Access.READ, Access.EXISTS, Access.EXECUTABLE, Access.LISTED, Access.MODULES)


@dataclass
class Trace:
    inputs: Observations = field(default_factory=dict)
    # Each path that the command wrote or deleted, with its state afterwards.
    outputs: dict[str, str] = field(default_factory=dict)
    # Whether it changed or deleted a file that existed before.
    overwrites: bool = False
    # The names of the environment variables that it asked the C library for.
    variables: set[str] = field(default_factory=set)
    # Why a part of the command could not be traced. Its outputs are then never reused.
    untraced: str = ""


class Tracer:
    def __init__(self, disk: DiskState, log: Path, began_ns: int) -> None:
        self._disk, self._log, self._began_ns = disk, log, began_ns
        # For each changed path, the watcher's backup of its old content. It is "" if the path did not exist.
        self._backups: dict[str, str] = {}
        # The paths of each operation: all of them, and those that the command had not yet changed at that time.
        self._all: defaultdict[Op, set[str]] = defaultdict(set)
        self._original: defaultdict[Op, set[str]] = defaultdict(set)

    def trace(self, events: Sequence[FileEvent]) -> Trace:
        for op, path, backup, _ in without_explained_reads(events):
            if op in (Op.REPLACED, Op.CREATED):
                self._backups.setdefault(path, f"{self._log}-{backup}" if op is Op.REPLACED else "")
                continue
            op = Op.READ if op is Op.READ_TO_COPY else op
            self._all[op].add(path)
            if path not in self._backups:
                self._original[op].add(path)
        self._disk.invalidate(self._backups)
        moved_in = self._files_moved_in()
        self._backups = dict.fromkeys(moved_in, "") | self._backups
        with_new_mode = self._original[Op.MODE_CHANGED]
        outputs = self._outputs(with_new_mode)
        overwrites = bool(with_new_mode) or any(each and not os.path.isdir(each) for each in self._backups.values())
        return Trace(self._inputs(moved_in), outputs, overwrites, self._all[Op.VARIABLE], self._why_untraced())

    def _why_untraced(self) -> str:
        if self._all[Op.UNTRACED]:
            return min(self._all[Op.UNTRACED])
        if any(os.path.isdir(self._backups.get(path, "")) for path in self._all[Op.MOVED]):
            return msg("a folder was moved")
        # Links are resolved only after the command, so the target of a removed link is not known.
        removed = tuple(f"{path}/" for path in self._all[Op.LINK_REMOVED] - self._all[Op.MOVED])
        if removed and any(f"{path}/".startswith(removed) for path in self._all[Op.READ] | self._all[Op.LISTED]):
            return msg("a link was used and then removed")
        return ""

    def _files_moved_in(self) -> set[str]:
        folders = (Path(self._disk.absolute(path)) for path in self._all[Op.MOVED_TO])
        inner = (path for folder in folders if not folder.is_symlink() for path in folder.rglob("*"))
        return {self._disk.relative(str(path)) for path in inner}

    def _outputs(self, with_new_mode: set[str]) -> dict[str, str]:
        """Return the changed paths, without the temporary files that the command has deleted again."""
        changed = {path: self._disk.content_of(path) for path in sorted({*self._backups, *with_new_mode})}
        return {path: state for path, state in changed.items() if state or self._backups.get(path)}

    def _inputs(self, moved_in: set[str]) -> Observations:
        changed_in: dict[str, list[str]] = {}
        for path in self._backups:
            changed_in.setdefault(path.rpartition("/")[0], []).append(path)
        paths = {access: self._original[Op(access.value)] - moved_in for access in _PATH_ACCESSES}
        paths[Access.READ] |= self._original[Op.MODE_CHANGED]
        # A read proves that the file exists. Outside the tree, that saves thousands of observations.
        paths[Access.EXISTS] -= {path for path in paths[Access.READ] if not self._disk.is_in_tree(path)}
        paths[Access.EXISTS] |= self._original[Op.ABSENT]
        inputs = {}
        for observation in (Observation(access, path) for access in paths for path in paths[access]):
            if observation.path in changed_in and observation.access in (Access.LISTED, Access.MODULES):
                inputs[observation] = self._listing_before(observation, changed_in[observation.path])
            elif observation.path in self._backups:
                inputs[observation] = self._state_before(observation)
            else:
                inputs[observation] = self._state_when_used(observation)
        return inputs

    def _state_when_used(self, observation: Observation) -> str:
        """Find the state of a path that this command has not changed. Another one may have changed it meanwhile."""
        (access, path), disk = observation, self._disk
        if access is Access.EXISTS and path in self._original[Op.ABSENT] and disk.is_in_tree(path):
            return ""
        if access is not Access.READ:
            return disk.state_of(observation)
        state = disk.uncached_state(access, disk.absolute(path))
        if state in ("", FOLDER) or path in self._original[Op.MODE_CHANGED]:
            return state
        try:
            return UNKNOWN if os.lstat(disk.absolute(path)).st_ctime_ns > self._began_ns else state
        except OSError:
            return UNKNOWN

    def _state_before(self, observation: Observation) -> str:
        backup = self._backups[observation.path]
        before = self._disk.uncached_state(observation.access, backup) if backup else ""
        if self._disk.is_in_tree(observation.path):
            return before
        # Nothing restores a file outside the tree, so the next build finds it as this one has left it.
        return f"{before}|{self._disk.state_of(observation)}"

    def _listing_before(self, observation: Observation, changed: list[str]) -> str:
        folder = self._disk.absolute(observation.path)
        entries = self._disk.entries_of(folder) if os.path.isdir(folder) else {}
        for path in changed:
            name, backup = os.path.basename(path), self._backups[path]
            entries.pop(name, None)
            if backup:
                entries[name] = os.path.isdir(backup) or os.path.islink(backup)
        return listing_state(observation.access, entries)
