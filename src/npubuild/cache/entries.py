"""The cache's folder, which several users may share, and which may be read-only.

Its parts, such as git/ and wheels/, hold entries. An entry is a folder that is named by the hash of what it holds.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from npubuild.core.files import link, locked, remove

# Each part, and the names that npubuild gives to entries in it. Nothing else is ever deleted.
PARTS = {
    "downloads": "[0-9a-f]{64}",
    "git": "[0-9a-f]{40}",
    "wheels": "[0-9a-f]{64}",
    "artifacts": r".+-[0-9a-f]{32}",
    "stages": r".+-[0-9a-f]{32}",
    "packages": "bundled",
    "ccache": "[0-9a-f]",
}


def is_read_only(cache: Path) -> bool:
    """To this user."""
    folders = [str(cache), *(f"{cache}/{part}" for part in PARTS)]
    return any(not os.access(folder, os.W_OK) and os.path.isdir(folder) for folder in folders)


def borrow_entries(lender: Path, cache: Path) -> None:
    """Gives a cache of one's own a link to each entry of a read-only one."""
    for part in PARTS:
        whole = part == "ccache"  # that program has a layout of its own
        for entry in [lender / part] if whole else (lender / part).glob("[!.]*"):
            own = cache / entry.relative_to(lender)
            if entry.is_dir() and not own.exists():
                link(own, entry)


def is_shared(cache: Path) -> bool:
    """Whether its group may write to it."""
    return cache.is_dir() and bool(cache.stat().st_mode & stat.S_IWGRP)


def share(cache: Path, *paths: Path) -> None:
    """In a shared cache, lets the group read and replace what this user has made."""
    if not is_shared(cache):
        return
    group = cache.stat().st_gid
    for path in paths:
        with suppress(OSError):  # it is gone, or another user's
            info = path.lstat()
            if not stat.S_ISLNK(info.st_mode):
                os.chown(path, -1, group)
                inherits_group = stat.S_ISGID if stat.S_ISDIR(info.st_mode) else 0
                path.chmod(stat.S_IMODE(info.st_mode) | (info.st_mode & stat.S_IRWXU) >> 3 | inherits_group)


@contextmanager
def using(entry: Path) -> Iterator[None]:
    """Keeps other processes off an entry. Afterwards it counts as used just now, and is shared if the cache is."""
    cache = entry.parents[1]
    if not entry.parent.is_dir():
        with suppress(IsADirectoryError):
            entry.parent.unlink(missing_ok=True)
        entry.parent.mkdir(parents=True, exist_ok=True)
        share(cache, entry.parent)
    with locked(entry):
        share(cache, entry.with_name(f".{entry.name}.lock"))
        if not entry.is_dir():
            remove(entry)
        try:
            yield
        finally:
            with suppress(OSError):
                os.utime(entry)
            if is_shared(cache) and not entry.is_symlink():
                share(cache, entry, *entry.rglob("*"))


def discard(entry: Path) -> None:
    """Of a borrowed entry only the link goes. One that another user must delete is moved out of the way."""
    try:
        remove(entry)
    except PermissionError:
        entry.rename(entry.with_name(f".{entry.name}.{os.getpid()}.damaged"))
