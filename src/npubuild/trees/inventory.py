"""Lists the files under some folders, quickly enough to do so before and after every run."""

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.contents import has_settled

# npubuild's own notes, and what Python writes by itself.
_NEVER_USER_FILES = (".npubuild", "__pycache__")


class _ListedFolder(TypedDict):
    # Its modification time. While that stays the same, so do its names.
    stamp: int
    # Names, joined with "/".
    files: str
    folders: str


class _InventoryFile(TypedDict):
    folders: dict[str, _ListedFolder]
    # The size and the time of each file in a build tree, where a person may also edit one by mistake.
    stamps: dict[str, str]


class Inventory:
    """Lists files relative to a base folder, so that the list stays valid when that moves."""

    def __init__(self, base: Path, folders: dict[str, _ListedFolder], stamps: dict[str, str]) -> None:
        self._base, self._folders, self._stamps = base, folders, stamps

    @classmethod
    def load(cls, base: Path, file: Path) -> "Inventory | None":
        stored = store.load_as(file, _InventoryFile)
        return cls(base, stored["folders"], stored["stamps"]) if stored else None

    def save(self, file: Path) -> None:
        store.save(file, _InventoryFile(folders=self._folders, stamps=self._stamps), indent=None)

    def updated(self, roots: Iterable[str], skipped: Container[str]) -> "Inventory":
        """Return the inventory of `roots` as they are now. Only folders that have changed are listed again."""
        new = Inventory(self._base, {}, {})
        queue = [(root, False) for root in roots]
        while queue:
            path, is_in_tree = queue.pop()
            if path in skipped or path in new._folders or not (folder := self._read_folder(path)):
                continue
            new._folders[path] = folder
            inner = _split(folder["folders"])
            is_in_tree = is_in_tree or ".npubuild" in inner
            never = (*_NEVER_USER_FILES, ".git") if is_in_tree else _NEVER_USER_FILES
            queue += [(f"{path}/{name}", is_in_tree) for name in inner if name not in never]
            for name in _split(folder["files"]) if is_in_tree else ():
                with suppress(OSError):
                    info = os.lstat(f"{self._base}/{path}/{name}")
                    new._stamps[f"{path}/{name}"] = f"{info.st_size} {info.st_mtime_ns}"
        return new

    def changes_since(self, earlier: "Inventory") -> Iterator[str]:
        """Yield the files that are new, and those in build trees that have been written."""
        for path, folder in self._folders.items():
            before = earlier._folders[path]["files"] if path in earlier._folders else ""
            if folder["files"] != before:
                yield from (f"{path}/{name}" for name in set(_split(folder["files"])).difference(_split(before)))
        yield from (path for path, stamp in self._stamps.items() if earlier._stamps.get(path, stamp) != stamp)

    def _read_folder(self, path: str) -> _ListedFolder | None:
        try:
            info = os.stat(f"{self._base}/{path}")
            if path in self._folders and self._folders[path]["stamp"] == info.st_mtime_ns:
                return self._folders[path]
            with os.scandir(f"{self._base}/{path}") as entries:
                is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except OSError:
            return None
        return _ListedFolder(
            stamp=info.st_mtime_ns if has_settled(info) else 0,
            files="/".join(name for name in is_folder if not is_folder[name]),
            folders="/".join(name for name in is_folder if is_folder[name]),
        )


def _split(names: str) -> list[str]:
    return names.split("/") if names else []
