"""Provides file operations that are safe against a kill at any moment."""

import fcntl
import hashlib
import json
import os
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CHUNK = 1 << 20


def hash_file(path: Path | str, hasher: "hashlib._Hash") -> str:
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(CHUNK):
            hasher.update(chunk)
    return hasher.hexdigest()


def sha256_of(path: Path | str) -> str:
    return hash_file(path, hashlib.sha256())


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def digest_of(value: object) -> str:
    """Hash a JSON value. Every key has this form."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def fingerprint(path: Path | str) -> str:
    """Return a text that changes with a file: from its content if it is small, else from its size and time."""
    try:
        info = os.stat(path)
        if info.st_size < CHUNK and os.path.isfile(path):
            return sha256_of(path)
        return f"{info.st_size}@{info.st_mtime_ns}"
    except OSError:
        return "absent"


def make_folders_writable(top: Path) -> None:
    """Let the owner delete what is in a folder. An installer may have left read-only folders there."""
    top.chmod(top.stat().st_mode | stat.S_IRWXU)
    for path in top.iterdir():
        if path.is_dir() and not path.is_symlink():
            make_folders_writable(path)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        try:
            shutil.rmtree(path)
        except PermissionError:
            make_folders_writable(path)
            shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_whole(path: Path) -> None:
    """Delete a path, so that a kill never leaves a part of it under its name."""
    to_delete = path.with_name(f".{path.name}.deleted")
    remove(to_delete)
    if os.path.lexists(path):
        path.rename(to_delete)
        remove(to_delete)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary sibling to write. It replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_native_id()}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def write_atomically(path: Path, content: str | bytes, mode: int | None = None) -> None:
    with replacing(path) as draft:
        draft.write_bytes(os.fsencode(content))
        if mode is not None:
            draft.chmod(mode)


def write_script(path: Path, body: str) -> None:
    write_atomically(path, f"#!/bin/sh\n{body}\n", 0o755)


def link(path: Path, target: Path | str) -> None:
    with replacing(path) as draft:
        draft.symlink_to(target)


def empty_folder(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


@contextmanager
def locked(entry: Path) -> Iterator[None]:
    """Lock a cache entry against other processes."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    path = entry.with_name(f".{entry.name}.lock")
    # It may be another user's. NFS locks only a file that is open for writing.
    access = os.O_RDWR | os.O_CREAT
    if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
        access = os.O_RDONLY
    while True:
        descriptor = os.open(path, access, 0o664)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.fstat(descriptor).st_nlink:  # else the last holder has deleted the file, with its entry
                yield
                return
        finally:
            os.close(descriptor)
        access |= os.O_CREAT


def files_under(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def dated_path(parent: Path, label: str = "") -> Path:
    """Return a new path that is named by the time and the label, and by a number if that name is taken."""
    stem = time.strftime("%Y%m%d-%H%M%S") + label
    folder, count = parent / stem, 1
    while folder.exists():
        count += 1
        folder = parent / f"{stem}-{count}"
    return folder


def ignore_in_git(folder: Path) -> None:
    write_atomically(folder / ".gitignore", "# Written by npubuild.\n*\n")
