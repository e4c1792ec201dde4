"""Keeps a person's files in the recipes' folders from being lost, whatever a step or `clean` deletes.

npubuild lists those folders when it leaves them. A file that has appeared by the time it comes back is a person's, and
gets a hard link while npubuild works. If the file is gone afterwards, the link moves to work/set-aside.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from npubuild.core import msg, store
from npubuild.core.files import remove
from npubuild.engine.assess import Assessor
from npubuild.plan.scope import Pending
from npubuild.trees.inventory import Inventory
from npubuild.trees.ownership import set_aside


class _GuardFile(TypedDict):
    # True from the start of a run to its end, and so also after a kill.
    is_working: bool
    users_files: list[str]


@contextmanager
def guarding_users_files(assessor: Assessor, warn: Callable[[str], None]) -> Iterator[None]:
    guard = _Guard(assessor, warn)
    guard.begin()
    try:
        yield
    finally:
        with suppress(OSError):  # on a full disk, the next run does it
            guard.end()


class _Guard:
    def __init__(self, assessor: Assessor, warn: Callable[[str], None]) -> None:
        self._assessor, self._warn, self._work = assessor, warn, assessor.workspace.work
        folder = assessor.workspace.state / "guard"
        self._links, self._state_file, self._inventory_file = (
            folder / "work",
            folder / "state.json",
            folder / "own.json",
        )
        self._state = store.load_as(self._state_file, _GuardFile) or _GuardFile(is_working=False, users_files=[])
        self._inventory = Inventory(self._work, {}, {})

    def begin(self) -> None:
        if self._state["is_working"]:
            self.end()
        left = Inventory.load(self._work, self._inventory_file)
        if left is None and not self._assessor.records.is_empty():  # with no list, the records are the only proof
            left = self._take_inventory(self._inventory)
        left = left or self._inventory
        self._inventory = self._take_inventory(left)
        names = {*self._state["users_files"], *self._inventory.changes_since(left)}
        remove(self._links)
        users_files = [name for name in sorted(names) if os.path.lexists(self._work / name)]
        for name in users_files:
            self._hold(name)
        self._save(True, users_files)

    def end(self) -> None:
        now = self._take_inventory(self._inventory)
        held = [name for name in self._state["users_files"] if os.path.lexists(self._link_to(name))]
        in_place = [name for name in held if _is_same_file(self._work / name, self._link_to(name))]
        gone = {name: self._link_to(name).lstat() for name in set(held).difference(in_place)}
        if moved := {info.st_ino for info in gone.values() if info.st_nlink > 1}:
            new = now.changes_since(self._inventory)
            in_place += [name for name in new if (self._work / name).lstat().st_ino in moved]
        if deleted := sorted(name for name, info in gone.items() if info.st_ino not in moved):
            links = (str(self._link_to(name).relative_to(self._links)) for name in deleted)
            moved_to, folder = set_aside(self._work, self._links, links), (self._work / deleted[0]).parent
            self._warn(msg("files in {0} that npubuild has not made were moved to {1}", folder, moved_to))
        now.save(self._inventory_file)
        self._save(False, in_place)
        remove(self._links)

    def _take_inventory(self, earlier: Inventory) -> Inventory:
        """List every recipe's folder and build folder. A checkout or an archive has a list of its own."""
        roots, skipped = list(self._assessor.plan.recipes), set()
        for view in map(self._assessor.view_of_last_run, self._assessor.plan.steps.values()):
            with suppress(Pending):
                if view.kind.lists_its_files and (sources := view.kind.folder(view)):
                    skipped.add(os.path.relpath(sources, self._work))
                if (folder := view.build_folder) and not folder.is_relative_to(view.work):
                    roots.insert(0, os.path.relpath(folder, self._work))
        return earlier.updated(roots, skipped)

    def _link_to(self, name: str) -> Path:
        return self._links / name.replace("../", "outside/")

    def _hold(self, name: str) -> None:
        link = self._link_to(name)
        link.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(self._work / name, link, follow_symlinks=False)
        except OSError:  # another file system, or one without hard links
            with suppress(PermissionError, shutil.SpecialFileError):
                shutil.copy2(self._work / name, link, follow_symlinks=False)

    def _save(self, is_working: bool, users_files: list[str]) -> None:
        self._state = _GuardFile(is_working=is_working, users_files=users_files)
        store.save(self._state_file, self._state, indent=None)


def _is_same_file(path: Path, link: Path) -> bool:
    try:
        one, other = path.lstat(), link.lstat()
    except OSError:
        return False
    return (one.st_size, one.st_mtime_ns) == (other.st_size, other.st_mtime_ns)
