"""Tells a workspace that prunes a cache which entries the running builds of other workspaces use.

Each running build keeps a lease file locked. It uses the entries that the file names, those that have been used since
the file was written, and ccache.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from npubuild.cache.access import share

_FOLDER = ".npubuild-leases"


@contextmanager
def _folder_descriptor(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def leasing(cache: Path, needed: Iterable[Path], lender: Path | None) -> Iterator[None]:
    """Keep the `needed` entries, and those that the block uses, from being pruned. `lender` is a read-only cache."""
    for folder in (cache, cache / _FOLDER):
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
    share(cache, cache / _FOLDER)
    with ExitStack() as stack:
        if lender:  # no lease can be written there, so the whole folder is locked
            with suppress(OSError):
                fcntl.flock(stack.enter_context(_folder_descriptor(lender)), fcntl.LOCK_SH)
        file = stack.enter_context(tempfile.NamedTemporaryFile(dir=cache / _FOLDER))
        fcntl.flock(file, fcntl.LOCK_EX)
        os.fchmod(file.fileno(), 0o644)
        file.write(b"".join(os.fsencode(f"{entry.parent.name}/{entry.name}\n") for entry in needed) + b"\n")
        file.flush()
        yield


def is_leased(entry: Path) -> bool:
    """Tell whether a running build uses this entry."""
    cache, name = entry.parents[1], os.fsencode(f"{entry.parent.name}/{entry.name}")
    with _folder_descriptor(cache) as descriptor:
        if _is_locked(descriptor, fcntl.LOCK_EX):
            return True
    for lease in (cache / _FOLDER).glob("*"):
        with suppress(FileNotFoundError), open(lease, "rb") as file:
            if _is_locked(file.fileno(), fcntl.LOCK_SH):
                is_used_since = entry.stat().st_mtime_ns >= lease.stat().st_mtime_ns
                if entry.parent.name == "ccache" or is_used_since or name in file.read().splitlines():
                    return True
            elif lease.stat().st_size:  # its build was killed. An empty one is about to be locked.
                lease.unlink()
    return False


def _is_locked(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except OSError as error:  # NFS cannot lock a folder
        return isinstance(error, BlockingIOError)
    return False
