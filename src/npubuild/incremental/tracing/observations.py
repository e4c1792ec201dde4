"""Describes the ways in which a command can depend on a path, and finds the present state of each.

A path inside the workspace's work/ folder is relative, so that an observation can be checked in another workspace.
The state of a path that does not exist is the empty string.
"""

import os
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from npubuild.core.contents import EXECUTABLE, LINK, ContentIds, File
from npubuild.core.environment import PASSES_THROUGH
from npubuild.core.files import sha256_of, short_hash


class Access(str, Enum):
    """Says how a command has used a path. The letters are those of the watcher's log and of stored files."""

    READ = "R"
    EXISTS = "P"
    EXECUTABLE = "X"
    LISTED = "L"
    # Python has listed the folder only to find a module.
    MODULES = "I"
    # The "path" is the name of an environment variable.
    VARIABLE = "V"
    # An output contains the absolute path of work/, and so is valid only in this workspace.
    WORKSPACE = "@"


class Observation(NamedTuple):
    access: Access
    path: str


# The state that each observation had. Two states with `|` between them mean that both are valid.
Observations = dict[Observation, str]
# The state of a file that changed while it was being read. It never matches.
UNKNOWN = "?"
FOLDER = "folder"

_ROOT_PLACEHOLDER = b"<the root of npubuild's work>/"
_MODULE_SUFFIXES = (".py", ".pyc", ".so")
_EMPTY_FILE = File(b"").content_id.split()[1]
_TEXT_PROBE_BYTES = 8192
# Job counts, the shell's own variables, and those for npubuild's helpers do not affect an output.
_IGNORED_VARIABLE = re.compile(r"MAX_JOBS|MAKEFLAGS|MFLAGS|MAKELEVEL|_|SHLVL|PWD|OLDPWD|(STEP|CCACHE|DISTCC)_\w+")


def read_of(path: str) -> Observation:
    return Observation(Access.READ, path)


def encode(observations: Mapping[Observation, str]) -> dict[str, str]:
    """Convert observations to their stored form, such as "Rtree/setup.py"."""
    return {access + path: state for (access, path), state in observations.items()}


def decode(stored: Mapping[str, str]) -> Observations:
    return {decode_one(name): state for name, state in stored.items()}


def decode_one(name: str) -> Observation:
    return Observation(Access(name[:1]), name[1:])


def is_text(data: bytes) -> bool:
    return b"\0" not in data[:_TEXT_PROBE_BYTES]


def listing_state(access: Access, entries: Mapping[str, bool]) -> str:
    """Hash a folder's listing. `entries` says for each name whether it may be a folder."""
    names = entries.keys() - {"__pycache__"}
    if access is Access.MODULES:
        names = {name for name in names if entries[name] or name.endswith(_MODULE_SUFFIXES)}
    return short_hash(os.fsencode("/".join(sorted(names))))


class DiskState:
    """Finds states as they are on disk now. A build writes in its tree, so only states outside it are cached."""

    def __init__(self, root: Path, tree: Path, hash_cache: Path | None = None, products: Sequence[str] = ()) -> None:
        """Ignore the paths that start with one of `products`: the build's own result is installed there."""
        self.products = tuple(products)
        self.root = os.path.join(root.resolve(), "")
        self.tree = os.path.join(tree.resolve(), "")
        self.tree_prefix = self.relative(self.tree)
        self._hash_cache = hash_cache
        self._outside: Observations = {}

    @cached_property
    def _contents(self) -> ContentIds:
        return ContentIds(Path("/"), self._hash_cache, self._hash)

    def relative(self, path: str) -> str:
        return path.removeprefix(self.root)

    def absolute(self, path: str) -> str:
        return path if path.startswith("/") else self.root + path

    def without_root(self, data: bytes) -> bytes:
        return data.replace(os.fsencode(self.root), _ROOT_PLACEHOLDER)

    def with_root(self, data: bytes) -> bytes:
        return data.replace(_ROOT_PLACEHOLDER, os.fsencode(self.root))

    def is_in_tree(self, path: str) -> bool:
        return f"{path}/".startswith(self.tree_prefix)

    def state_of(self, observation: Observation) -> str:
        if observation in self._outside:
            return self._outside[observation]
        if observation.access is Access.WORKSPACE:
            return self.root
        state = self.uncached_state(observation.access, self.absolute(observation.path))
        if not self.is_in_tree(observation.path):
            self._outside[observation] = state
        return state

    def content_of(self, path: str) -> str:
        return self.state_of(read_of(path))

    def uncached_state(self, access: Access, path: str) -> str:
        """Find the state of an absolute path. A link is not followed: its target is another observation."""
        try:
            if access is Access.READ and (content := self._contents.of(path[1:])):
                return content
            info = os.lstat(path)
            if stat.S_ISLNK(info.st_mode):
                return self._hash(path, info)
            if access in (Access.LISTED, Access.MODULES) and stat.S_ISDIR(info.st_mode):
                return listing_state(access, self.entries_of(path))
        except OSError:
            return ""
        if stat.S_ISDIR(info.st_mode):
            return FOLDER
        return _file_state(access, bool(info.st_mode & stat.S_IXUSR), is_empty=not info.st_size)

    def entries_of(self, folder: str) -> dict[str, bool]:
        with os.scandir(folder) as found:
            entries = [entry for entry in found if not self.relative(entry.path).startswith(self.products)]
        return {entry.name: not entry.is_file(follow_symlinks=False) for entry in entries}

    def all_match(self, inputs: Observations, env: Mapping[str, str] = {}) -> bool:
        return all(self.matches(observation, state, env) for observation, state in inputs.items())

    def matches(self, observation: Observation, state: str, env: Mapping[str, str] = {}) -> bool:
        if observation.access is Access.VARIABLE:
            return self.hash_text(env.get(observation.path)) == state
        return _is_among(self.state_of(observation), state)

    def hash_text(self, text: str | None) -> str:
        return "" if text is None else short_hash(self.without_root(os.fsencode(text)))

    def variables(self, names: Iterable[str], env: Mapping[str, str]) -> Observations:
        """Return the states of these variables, without those that cannot affect an output."""
        names = (name for name in names if not _IGNORED_VARIABLE.fullmatch(name) and not PASSES_THROUGH.fullmatch(name))
        return {Observation(Access.VARIABLE, name): self.hash_text(env.get(name)) for name in names}

    def invalidate(self, changed_paths: Iterable[str]) -> None:
        if not all(map(self.is_in_tree, changed_paths)):
            self._outside = {}

    def save_hashes(self) -> None:
        self._contents.save(keep_unasked=True)

    def _hash(self, path: str, info: os.stat_result) -> str:
        if stat.S_ISLNK(info.st_mode):
            return "link " + self.hash_text(os.readlink(path))
        if not stat.S_ISREG(info.st_mode):
            return ""
        with open(path, "rb") as file:
            start = file.read(_TEXT_PROBE_BYTES)
            if is_text(start):
                return short_hash(self.without_root(start + file.read()))
        return sha256_of(path)[:20]


def _is_among(now: str, state: str) -> bool:
    return now == state or now in state.split("|")


def _file_state(access: Access, is_executable: bool, is_empty: bool) -> str:
    if access is Access.EXECUTABLE:
        return "program" if is_executable else "file"
    state = "empty" if is_empty else "file"
    return f"{state}, executable" if is_executable else state


class CleanState:
    """Finds states as a clean build would: the tree holds the sources, and no output of an earlier build."""

    def __init__(self, disk: DiskState, sources: Mapping[str, str]) -> None:
        self._disk, self._sources = disk, sources

    def changed(self, inputs: Observations) -> list[Observation]:
        return [each for each, state in inputs.items() if not _is_among(self.state_of(each), state)]

    def all_match(self, inputs: Observations) -> bool:
        return all(_is_among(self.state_of(each), state) for each, state in inputs.items())

    def state_of(self, observation: Observation) -> str:
        access, path = observation
        if not self._disk.is_in_tree(path) or path.endswith("/.git/HEAD"):
            return self._disk.state_of(observation)
        name = path[len(self._disk.tree_prefix) :]
        if content_id := self._sources.get(name):
            if access is Access.READ or content_id.startswith(LINK):
                return content_id
            return _file_state(access, content_id.startswith(EXECUTABLE), content_id.endswith(_EMPTY_FILE))
        if name not in self._folders:
            return ""
        return listing_state(access, self._folders[name]) if access in (Access.LISTED, Access.MODULES) else FOLDER

    def build_inputs(self, observed: Observations) -> Observations:
        """Convert what a build's commands have observed to the inputs of the whole build. Its key has the variables."""
        return {
            each: self.state_of(each) if self._disk.is_in_tree(each.path) else state
            for each, state in observed.items()
            if each.access is not Access.VARIABLE
        }

    def all_sources(self) -> Observations:
        """Return every source and folder as an input, for a build that could not be traced."""
        prefix = self._disk.tree_prefix
        inputs = [read_of(prefix + name) for name in self._sources]
        inputs += [Observation(Access.LISTED, (prefix + name).rstrip("/")) for name in self._folders]
        return {each: self.state_of(each) for each in inputs}

    @cached_property
    def _folders(self) -> dict[str, dict[str, bool]]:
        folders: dict[str, dict[str, bool]] = {"": {}}
        for name, content_id in self._sources.items():
            parent, _, entry = name.rpartition("/")
            may_be_folder = content_id.startswith(LINK)
            while parent not in folders:
                folders[parent] = {entry: may_be_folder}
                parent, _, entry = parent.rpartition("/")
                may_be_folder = True
            folders[parent][entry] = may_be_folder
        return folders
