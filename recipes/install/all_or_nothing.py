"""Replaces packages in a person's Python so that, at every moment, it imports either all old ones or all new ones.

pip installs the new ones into a staging folder. Writing one .pth file then puts that folder first on the search path.
Only afterwards are the old files deleted and the new ones linked into place, which a later run can finish.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from npubuild.api import install_offline, remove, store, write_atomically
from npubuild.api.wheels import parse_record_names, remove_bytecode


class Installation:
    def __init__(self, site: Path) -> None:
        self._site, self._stage, self._switch = site, site / ".npubuild-install", site / "npubuild-install.pth"
        # It mirrors the root of the file system.
        self._root = self._stage / "root"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other workspaces out, and finish or drop what an interrupted run has left."""
        self._site.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._site, os.O_RDONLY)
        try:
            with suppress(OSError):  # NFS cannot lock a folder
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._finish()
            yield
        finally:
            os.close(descriptor)

    def replace(self, python: str, pip_arguments: Sequence[str | Path], old_records: Sequence[Path]) -> None:
        """Install wheels in place of the packages that have these RECORD files."""
        try:
            install_offline(python, "--root", self._root, "--no-deps", "--ignore-installed", *pip_arguments)
            old_files = [path for record in old_records for path in _files_listed_in(record)]
            store.save(self._stage / "old.json", {"files": old_files})
            sites = sorted({str(about.parent) for about in self._root.glob("**/*-packages/*.dist-info")})
            write_atomically(self._switch, f"import sys; sys.path[:0] = {sites!a}\n")
        finally:
            self._finish()

    def _finish(self) -> None:
        if self._switch.exists():
            old_files = [Path(name) for name in store.load(self._stage / "old.json")["files"]]
            for path in old_files:
                _remove_with_bytecode(path)
            for path in old_files:
                self._remove_empty_parents(path)
            for parent, _, names in os.walk(self._root):
                for staged in (Path(parent, name) for name in names):
                    _link_or_copy(staged, "/" / staged.relative_to(self._root))
            self._switch.unlink()
        remove(self._stage)

    def _remove_empty_parents(self, path: Path) -> None:
        """Delete a package's empty folders, which Python would import as namespace packages."""
        with suppress(OSError):
            for folder in path.parents:
                if folder.name.endswith("-packages") or "-packages/" not in str(folder):
                    return
                with suppress(OSError):
                    (folder / "__pycache__").rmdir()
                with suppress(FileNotFoundError):
                    folder.rmdir()


def _files_listed_in(record: Path) -> list[str]:
    return [os.path.normpath(record.parents[1] / name) for name in parse_record_names(record.read_bytes())]


def _remove_with_bytecode(path: Path) -> None:
    if not path.is_dir():
        path.unlink(missing_ok=True)
    remove_bytecode(path)


def _link_or_copy(staged: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_with_bytecode(target)
    try:
        os.link(staged, target)
    except OSError:
        shutil.copy(staged, target)
