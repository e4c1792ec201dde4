"""Locks, shares and deletes the entries of a cache.

The cache's parts, such as git/ and wheels/, hold entries. An entry is a folder that is named by the hash of its
content. Beside it lie its lock file, and the list of the files that npubuild has put into it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.cache.access import is_shared, is_trusted, share
from npubuild.core import msg, store
from npubuild.core.contents import walk
from npubuild.core.files import locked, remove
from npubuild.trees.ownership import set_aside

# This file is in ccache's folder if npubuild has created that. ccache's own default is ~/.cache/ccache.
OWN_CCACHE_MARK = ".made-by-npubuild"


class _Ownership(TypedDict):
    # While the entry is in use, `files` are a person's. Afterwards they are npubuild's.
    is_in_use: bool
    files: list[str]


def _beside(entry: Path, suffix: str) -> Path:
    return entry.with_name(f".{entry.name}.{suffix}")


def _files_in(entry: Path) -> list[str]:
    """List the entry's files, as paths from its part. A borrowed entry is a link, and has none."""
    if entry.is_symlink() or not entry.exists():
        return []
    return list(walk(entry.parent, prefix=f"{entry.name}/")) if entry.is_dir() else [entry.name]


def users_files_in(entry: Path) -> list[str]:
    """List the files in an entry's place that npubuild has not put there."""
    present, ownership = _files_in(entry), store.load_as(_beside(entry, "made"), _Ownership)
    if not entry.is_dir():
        return present
    if ownership is None:  # a cache from before these lists has only the lock file as proof
        return [] if _beside(entry, "lock").exists() else present
    if ownership["is_in_use"]:
        return sorted(set(present).intersection(ownership["files"]))
    return sorted(set(present).difference(ownership["files"]))


def own_entries(cache: Path, part: str) -> list[Path]:
    """List the entries of one part that hold only npubuild's files, and so may be pruned."""
    folder = cache / part
    if part == "ccache":
        is_own = not folder.is_symlink() and (folder / OWN_CCACHE_MARK).exists()
        return list(folder.glob("[0-9a-f]")) if is_own else []
    known = (entry for entry in folder.glob("[!.]*") if _beside(entry, "lock").exists())
    return [entry for entry in known if not entry.is_symlink() and not users_files_in(entry)]


def _save_ownership(entry: Path, is_in_use: bool, files: list[str]) -> None:
    with suppress(OSError):  # in a folder with the sticky bit, another user's list cannot be replaced
        store.save(_beside(entry, "made"), _Ownership(is_in_use=is_in_use, files=files))


@contextmanager
def using(entry: Path) -> Iterator[None]:
    """Lock an entry. Afterwards its new files are npubuild's, it counts as just used, and the group can use it."""
    cache = entry.parents[1]
    if not entry.parent.is_dir():
        entry.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        share(cache, entry.parent)
    if not _beside(entry, "lock").exists() and not _beside(entry, "made").exists() and entry.exists():
        _save_ownership(entry, False, [])
    with locked(entry):
        share(cache, _beside(entry, "lock"))
        is_usable = entry.is_dir() and is_trusted(entry)
        _save_ownership(entry, True, users_files_in(entry) if is_usable else _files_in(entry))
        if not is_usable:
            discard(entry)
        try:
            yield
        finally:
            with suppress(OSError):
                os.utime(entry)
            _save_ownership(entry, False, sorted(set(_files_in(entry)).difference(users_files_in(entry))))
            if is_shared(cache) and not entry.is_symlink():
                share(cache, entry, *entry.rglob("*"))


def discard(entry: Path) -> None:
    """Delete a locked entry, and set a person's files in it aside. Only the link to a borrowed entry is deleted."""
    try:
        if names := users_files_in(entry):
            moved_to = set_aside(entry.parents[1], entry.parent, names)
            step.warn(msg("files in {0} that npubuild has not made were moved to {1}", entry.parent, moved_to))
            _save_ownership(entry, True, [])
        remove(entry)
    except PermissionError:  # another user must delete it
        entry.rename(_beside(entry, f"{os.getpid()}.damaged"))


def delete_own_entry(entry: Path) -> None:
    """Delete one of `own_entries`, with its list and its lock file. The caller holds its lock."""
    if entry.parent.name == "ccache":
        remove(entry)
    else:
        discard(entry)
    for suffix in ("made", "lock"):
        _beside(entry, suffix).unlink(missing_ok=True)
