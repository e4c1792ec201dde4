"""Decides whose file is whose. npubuild lists what it has put into a folder, and all else there is a person's.

A person's file is never deleted. If it is in the way, it goes to work/set-aside/.
"""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild.core import store
from npubuild.core.contents import ContentIds, Listing, walk
from npubuild.core.files import dated_path, digest_of, remove, remove_whole


class UsersFiles(NamedTuple):
    # `clean` refuses to delete these without --discard-edits.
    edits: Sequence[str] = ()
    # `clean` sets these files aside.
    added: Sequence[str] = ()


class _Made(TypedDict):
    files: Listing


class OwnFolder:
    """Manages a folder that npubuild fills, and later replaces as a whole."""

    def __init__(self, folder: Path, state: Path) -> None:
        self.folder, self._work = folder, state.parent
        self.listing_file = notes_on(folder, state) / "unpacked.json"

    def note_files(self, names: Iterable[str], draft: Path | None = None) -> None:
        """List these files as npubuild's. They may still be in a `draft`, which is about to become this folder."""
        store.save(self.listing_file, _Made(files=ContentIds(draft or self.folder).listing(names)), indent=None)

    def users_files(self) -> UsersFiles:
        if not self.folder.is_dir():
            return UsersFiles()
        stored, ids = store.load_as(self.listing_file, _Made), ContentIds(self.folder)
        made, names = stored["files"] if stored else {}, sorted(walk(self.folder))
        edits = [name for name in names if name in made and ids.of(name) != made[name]]
        return UsersFiles(edits, [name for name in names if name not in made])

    def empty(self) -> Path | None:
        """Empty the folder. Return the place to which a person's files were moved, if there were any."""
        edits, added = self.users_files()
        moved_to = set_aside(self._work, self.folder, [*edits, *added]) if edits or added else None
        remove_whole(self.folder)
        remove(self.listing_file)
        self.folder.mkdir(parents=True)
        return moved_to


def notes_on(folder: Path, state: Path) -> Path:
    """Return the file in the workspace's `state` that lists a folder's contents. It moves with the workspace."""
    workspace = state.parent.parent
    name = folder.relative_to(workspace) if folder.is_relative_to(workspace) else folder
    return state / "trees" / digest_of(str(name))[:16]


def set_aside(work: Path, root: Path, names: Iterable[str]) -> Path:
    """Move files out of `root` into a new folder, and return that. Nothing is ever overwritten there."""
    target = dated_path(work / "set-aside", f"-{root.name}")
    for name in names:
        if os.path.lexists(root / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(root / name, target / name)
    return target
