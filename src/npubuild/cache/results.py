"""Caches the output files of a build's command, or a whole wheel, together with the inputs that gave them."""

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
from npubuild.core.contents import File
from npubuild.core.files import locked, replacing
from npubuild.core.store import FORMAT, has_shape

# Every edit gives a new entry, so only the most recently used ones are kept.
ENTRIES_PER_LABEL = 16
InputCheck = Callable[[dict[str, str]], bool]


class _ResultIndex(TypedDict):
    format: int
    modes: dict[str, str]
    # The inputs with which the result was made.
    assumes: dict[str, str]


class CachedResult(NamedTuple):
    files: dict[str, File]
    inputs: dict[str, str]


class ResultCache:
    """Caches results only to save time. An entry that is damaged, or cannot be written, counts as a cache miss."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, label: str, key_prefix: str, is_valid: InputCheck = lambda _: True) -> CachedResult | None:
        """Return the most recently used entry that has this start of a key, and whose inputs are valid."""
        for entry in reversed(self._by_last_use(f"{label}-{key_prefix[:32]}*")):
            if found := self._open(entry, is_valid):
                return found
        return None

    def _open(self, entry: Path, is_valid: InputCheck) -> CachedResult | None:
        if not os.path.isfile(entry / "files.zip"):
            return None
        try:
            if not is_trusted(entry):
                return None
            with zipfile.ZipFile(entry / "files.zip") as archive:
                index: _ResultIndex = json.loads(archive.read("about.json"))
                if not has_shape(index, _ResultIndex) or index["format"] != FORMAT or not is_valid(index["assumes"]):
                    return None
                modes = index["modes"].items()
                files = {name: File(archive.read(str(number)), mode) for number, (name, mode) in enumerate(modes)}
        except (OSError, KeyError, ValueError, EOFError, RuntimeError, OverflowError, zlib.error, zipfile.BadZipFile):
            return None
        if any(name.startswith("/") or ".." in name.split("/") for name in files):
            return None
        with suppress(OSError):
            os.utime(entry)
        return CachedResult(files, index["assumes"])

    def _by_last_use(self, pattern: str) -> list[Path]:
        try:
            return sorted(self._folder.glob(pattern), key=lambda entry: entry.lstat().st_mtime_ns)
        except OSError:  # another build has just deleted one
            return []

    def store(self, label: str, key: str, files: Mapping[str, File], inputs: Mapping[str, str] = {}) -> None:
        """Store an entry. Its `inputs` are known only after the command has run, so `find` must check them."""
        index = _ResultIndex(format=FORMAT, modes={name: files[name].mode for name in files}, assumes=dict(inputs))
        entry = self._folder / f"{label}-{key[:32]}"
        with suppress(OSError):
            with using(entry):
                discard(entry)
                with replacing(entry / "files.zip") as draft, zipfile.ZipFile(draft, "w") as archive:
                    archive.writestr("about.json", json.dumps(index))
                    for number, file in enumerate(files.values()):
                        archive.writestr(str(number), file.data)
            if surplus := self._by_last_use(f"{label}-{'[0-9a-f]' * 32}")[:-ENTRIES_PER_LABEL]:
                for old in set(surplus).intersection(own_entries(self._folder.parent, self._folder.name)):
                    with locked(old):
                        delete_own_entry(old)
