"""Keeps the files that one stage of a build has made, under a hash of that stage's inputs."""

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild.cache.access import is_trusted
from npubuild.cache.entries import delete_own_entry, discard, own_entries, using
from npubuild.core import store
from npubuild.core.contents import File
from npubuild.core.files import locked, replacing
from npubuild.core.store import fits

# Every edit gives a new entry, so only the last ones that were used are kept.
ENTRIES_PER_STAGE = 16


class _About(TypedDict):
    format: int
    modes: dict[str, str]
    assumes: dict[str, str]


class Entry(NamedTuple):
    files: dict[str, File]
    assumes: dict[str, str]


class StageCache:
    """It only saves time. An entry that is damaged or cannot be written is as if it were not there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, stage: str, key: str, facts: Mapping[str, str] | None = None) -> dict[str, File] | None:
        """The files, if the entry's assumptions are among the `facts`."""
        known = facts or {}
        found = self._open(
            self._entry(stage, key), lambda assumes: all(known.get(n, "") == assumes[n] for n in assumes)
        )
        return found.files if found else None

    def search(self, stage: str, start_of_key: str, holds: Callable[[dict[str, str]], bool]) -> Entry | None:
        """The last used entry whose key starts so, and whose assumptions hold."""
        for entry in reversed(self._by_last_use(f"{stage}-{start_of_key}*")):
            if found := self._open(entry, holds):
                return found
        return None

    def _open(self, entry: Path, holds: Callable[[dict[str, str]], bool]) -> Entry | None:
        if not os.path.isfile(entry / "files.zip"):
            return None
        try:
            if not is_trusted(entry):
                return None
            with zipfile.ZipFile(entry / "files.zip") as archive:
                about: _About = json.loads(archive.read("about.json"))
                if not fits(about, _About) or about["format"] != store.FORMAT or not holds(about["assumes"]):
                    return None
                modes = about["modes"].items()
                files = {name: File(archive.read(str(number)), mode) for number, (name, mode) in enumerate(modes)}
        except (OSError, KeyError, ValueError, EOFError, RuntimeError, OverflowError, zlib.error, zipfile.BadZipFile):
            return None
        if any(name.startswith("/") or ".." in name.split("/") for name in files):
            return None
        with suppress(OSError):
            os.utime(entry)
        return Entry(files, about["assumes"])

    def _by_last_use(self, pattern: str) -> list[Path]:
        try:
            return sorted(self._folder.glob(pattern), key=lambda entry: entry.lstat().st_mtime_ns)
        except OSError:  # another build has just deleted one
            return []

    def keep(self, stage: str, key: str, files: Mapping[str, File], assumes: Mapping[str, str] | None = None) -> None:
        """`assumes` are inputs that were found only by running the stage, and so cannot be in its key."""
        modes = {name: file.mode for name, file in files.items()}
        about = _About(format=store.FORMAT, modes=modes, assumes=dict(assumes or {}))
        entry = self._entry(stage, key)
        with suppress(OSError):
            with using(entry):
                discard(entry)
                with replacing(entry / "files.zip") as draft, zipfile.ZipFile(draft, "w") as archive:
                    archive.writestr("about.json", json.dumps(about))
                    for number, file in enumerate(files.values()):
                        archive.writestr(str(number), file.data)
            if surplus := self._by_last_use(f"{stage}-{'[0-9a-f]' * 32}")[:-ENTRIES_PER_STAGE]:
                for old in set(surplus).intersection(own_entries(self._folder.parent, self._folder.name)):
                    with locked(old):
                        delete_own_entry(old)

    def _entry(self, stage: str, key: str) -> Path:
        return self._folder / f"{stage}-{key[:32]}"
