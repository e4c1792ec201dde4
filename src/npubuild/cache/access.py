"""Decides whether a cache can be trusted and written, and shares it with its group."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from npubuild.core import msg
from npubuild.core.files import link

PARTS = ("downloads", "git", "wheels", "artifacts", "stages", "packages", "ccache")


def _is_open_to_all(path: Path) -> bool:
    try:
        return bool(path.stat().st_mode & stat.S_IWOTH)
    except OSError:
        return False


def why_unusable(cache: Path) -> str:
    """Say why nothing may be taken from this cache or put into it. Return "" for a usable one."""
    for folder in (cache, *(cache / part for part in PARTS)):
        if os.path.lexists(folder) and not os.path.isdir(folder):
            return msg("{0} is a file, and the cache needs a folder there. Choose another cache=DIR", folder)
        if _is_open_to_all(folder):
            return msg("every user can write to {0}, and so could plant a compiler. Choose another cache=DIR", folder)
    if os.path.isdir(cache) and any(map(_is_open_to_all, cache.parents)):
        info = cache.stat()
        if info.st_uid not in (0, os.geteuid()) and info.st_gid not in (os.getegid(), *os.getgroups()):
            return msg("a user outside your groups has made {0} in a public folder. Choose another cache=DIR", cache)
    return ""


def is_trusted(entry: Path) -> bool:
    """Tell whether only this user, root, and the cache's owner and group can have written an entry."""
    entry = entry.resolve()  # a borrowed entry belongs to the cache that lends it
    cache = entry.parents[1]
    if _is_open_to_all(cache):  # only a workspace's own cache gets here, on a file system without permissions
        return True
    top = cache.stat()
    for info in (path.stat() for path in (entry, *entry.iterdir()) if not path.is_symlink()):
        is_the_groups = is_shared(cache) and info.st_gid == top.st_gid
        if info.st_mode & stat.S_IWOTH or not (info.st_uid in (0, os.geteuid(), top.st_uid) or is_the_groups):
            return False
    return True


def is_read_only(cache: Path) -> bool:
    """Tell whether this user cannot write to the cache."""
    folders = [str(cache), *(f"{cache}/{part}" for part in PARTS)]
    return any(not os.access(folder, os.W_OK) and os.path.isdir(folder) for folder in folders)


def borrow_entries(lender: Path, cache: Path) -> None:
    """Give a private cache a link to each entry of a read-only one."""
    for part in PARTS:
        whole = part == "ccache"  # that program has a layout of its own
        for entry in [lender / part] if whole else (lender / part).glob("[!.]*"):
            own = cache / entry.relative_to(lender)
            if entry.is_dir() and not own.exists():
                link(own, entry)


def is_shared(cache: Path) -> bool:
    """Tell whether the cache's group, and nobody else, may write to it."""
    return cache.is_dir() and cache.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH) == stat.S_IWGRP


def share(cache: Path, *paths: Path) -> None:
    """Let the group of a shared cache read and replace what this user has made."""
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
