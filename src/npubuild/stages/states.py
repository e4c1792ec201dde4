"""The state of a path, in each of the ways in which a command can depend on it.

An observation is a letter and a path, such as "Rtree/setup.py". A path inside the root is relative, so that the same
observation can be checked in another workspace. The state of a path that is not there is empty.
"""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from npubuild.core.contents import EXECUTABLE, LINK, ContentIds, File
from npubuild.core.files import sha256_of
from npubuild.core.job import PASSES_THROUGH

READ, PRESENT, RUNNABLE, LISTED, MODULES = "R", "P", "X", "L", "I"
# Before the name of an environment variable.
VARIABLE = "V"
# The observation of a result that holds the root's own path, and so serves nowhere else.
ROOT = "@"
# The state of a file that changed while it was being read. Nothing ever has it.
UNKNOWN = "?"
FOLDER = "folder"
# The state of each observation. Two states with `|` between them mean that either will do.
Seen = dict[str, str]

_IN_PLACE_OF_ROOT = b"<the root of npubuild's work>/"
_MODULE_SUFFIXES = (".py", ".pyc", ".so")
_EMPTY_FILE = File(b"").content_id.split()[1]
_TEXT_PROBE_BYTES = 8192
# Job counts, what a shell keeps for itself, and what is meant for npubuild's own helpers.
_UNKEYED = re.compile(r"MAX_JOBS|MAKEFLAGS|MFLAGS|MAKELEVEL|_|SHLVL|PWD|OLDPWD|(STEP|CCACHE|DISTCC)_\w+")


def is_text(data: bytes) -> bool:
    return b"\0" not in data[:_TEXT_PROBE_BYTES]


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def listing_state(letter: str, entries: Mapping[str, bool]) -> str:
    """`entries` says for each name whether it may be a folder."""
    names = entries.keys() - {"__pycache__"}
    if letter == MODULES:
        names = {name for name in names if entries[name] or name.endswith(_MODULE_SUFFIXES)}
    return _short_hash(os.fsencode("/".join(sorted(names))))


class States:
    """As the disk has them. Builds write in `tree`, so only what lies outside it is remembered."""

    def __init__(self, root: Path, tree: Path, memory_file: Path | None = None, products: Sequence[str] = ()) -> None:
        """`products` are the starts of the paths at which the build's own result gets installed. They do not count."""
        self.products = tuple(products)
        self.root = os.path.join(root.resolve(), "")
        self.tree = os.path.join(tree.resolve(), "")
        self.tree_name = self.portable(self.tree)
        self._top = self.tree_name[:-1]
        self._memory_file = memory_file
        self._outside: Seen = {}

    @cached_property
    def _contents(self) -> ContentIds:
        return ContentIds(Path("/"), self._memory_file, self._hash)

    def portable(self, path: str) -> str:
        return path.removeprefix(self.root)

    def local(self, path: str) -> str:
        return path if path.startswith("/") else self.root + path

    def portable_text(self, data: bytes) -> bytes:
        return data.replace(os.fsencode(self.root), _IN_PLACE_OF_ROOT)

    def local_text(self, data: bytes) -> bytes:
        return data.replace(_IN_PLACE_OF_ROOT, os.fsencode(self.root))

    def is_in_tree(self, path: str) -> bool:
        return path.startswith(self.tree_name) or path == self._top

    def of(self, observation: str) -> str:
        if observation in self._outside:
            return self._outside[observation]
        if observation == ROOT:
            return self.root
        state = self.on_disk(observation[0], self.local(observation[1:]))
        if not self.is_in_tree(observation[1:]):
            self._outside[observation] = state
        return state

    def on_disk(self, letter: str, path: str) -> str:
        """A link is not followed: what it leads to is another observation."""
        try:
            if letter == READ and (content := self._contents.of(path[1:])):
                return content
            info = os.lstat(path)
            if stat.S_ISLNK(info.st_mode):
                return self._hash(path, info)
            if letter in (LISTED, MODULES) and stat.S_ISDIR(info.st_mode):
                return listing_state(letter, self.entries_of(path))
        except OSError:
            return ""
        if stat.S_ISDIR(info.st_mode):
            return FOLDER
        return _file_state(letter, bool(info.st_mode & stat.S_IXUSR), is_empty=not info.st_size)

    def entries_of(self, folder: str) -> dict[str, bool]:
        with os.scandir(folder) as found:
            entries = [entry for entry in found if not self.portable(entry.path).startswith(self.products)]
        return {entry.name: not entry.is_file(follow_symlinks=False) for entry in entries}

    def all_hold(self, seen: Mapping[str, str], env: Mapping[str, str] = {}) -> bool:
        return all(self.holds(name, state, env) for name, state in seen.items())

    def holds(self, observation: str, state: str, env: Mapping[str, str] = {}) -> bool:
        if observation[0] == VARIABLE:
            return self.of_text(env.get(observation[1:])) == state
        return _fits(self.of(observation), state)

    def of_text(self, text: str | None) -> str:
        return "" if text is None else _short_hash(self.portable_text(os.fsencode(text)))

    def of_variables(self, names: Iterable[str], env: Mapping[str, str]) -> Seen:
        """Without those that decide no result."""
        deciding = (name for name in names if not _UNKEYED.fullmatch(name) and not PASSES_THROUGH.fullmatch(name))
        return {VARIABLE + name: self.of_text(env.get(name)) for name in deciding}

    def forget(self, paths: Iterable[str]) -> None:
        """After these have been changed."""
        if not all(map(self.is_in_tree, paths)):
            self._outside = {}

    def remember(self) -> None:
        self._contents.remember(keep_unasked=True)

    def _hash(self, path: str, info: os.stat_result) -> str:
        if stat.S_ISLNK(info.st_mode):
            return "link " + _short_hash(self.portable_text(os.fsencode(os.readlink(path))))
        if not stat.S_ISREG(info.st_mode):
            return ""
        with open(path, "rb") as file:
            start = file.read(_TEXT_PROBE_BYTES)
            if is_text(start):
                return _short_hash(self.portable_text(start + file.read()))
        return sha256_of(path)[:20]


def _fits(now: str, state: str) -> bool:
    return now == state or now in state.split("|")


def _file_state(letter: str, is_executable: bool, is_empty: bool) -> str:
    if letter == RUNNABLE:
        return "program" if is_executable else "file"
    state = "empty" if is_empty else "file"
    return f"{state}, executable" if is_executable else state


class StatesBeforeBuild:
    """As a build from nothing would find them: the tree holds these sources, and nothing that builds have made."""

    def __init__(self, on_disk: States, sources: Mapping[str, str]) -> None:
        self.on_disk, self._sources = on_disk, sources

    def differing(self, seen: Mapping[str, str]) -> list[str]:
        return [name for name, state in seen.items() if (now := self.of(name)) != state and not _fits(now, state)]

    def all_hold(self, seen: Mapping[str, str]) -> bool:
        return all(_fits(self.of(name), state) for name, state in seen.items())

    def of(self, observation: str) -> str:
        letter, path = observation[0], observation[1:]
        if not self.on_disk.is_in_tree(path) or path.endswith("/.git/HEAD"):
            return self.on_disk.of(observation)
        name = path[len(self.on_disk.tree_name) :]
        if content_id := self._sources.get(name):
            if letter == READ or content_id.startswith(LINK):
                return content_id
            return _file_state(letter, content_id.startswith(EXECUTABLE), content_id.endswith(_EMPTY_FILE))
        if name not in self._folders:
            return ""
        return listing_state(letter, self._folders[name]) if letter in (LISTED, MODULES) else FOLDER

    def of_all_sources(self) -> Seen:
        """For a build that may have read any of them."""
        start = self.on_disk.tree_name
        names = [READ + start + name for name in self._sources] + [
            (LISTED + start + name).rstrip("/") for name in self._folders
        ]
        return {name: self.of(name) for name in names}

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
