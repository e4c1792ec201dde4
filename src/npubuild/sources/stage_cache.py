"""Keeps the files that one stage of a build has made, under a hash of that stage's inputs."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from npubuild import store
from npubuild.cache_folder import discard, using
from npubuild.files import remove, replacing
from npubuild.shapes import fits
from npubuild.sources.contents import File

# Every edit gives a new entry, so only the last ones that were used are kept.
ENTRIES_PER_STAGE = 16


class _About(TypedDict):
    format: int
    modes: dict[str, str]
    assumes: dict[str, str]


class StageCache:
    """It only saves time. An entry that is damaged or cannot be written is as if it were not there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, stage: str, key: str, facts: Mapping[str, str] | None = None) -> dict[str, File] | None:
        """The files, if the entry's assumptions are among the `facts`."""
        entry = self._entry(stage, key)
        if not os.path.isfile(entry / "files.zip"):
            return None
        try:
            with zipfile.ZipFile(entry / "files.zip") as archive:
                about: _About = json.loads(archive.read("about.json"))
                if not fits(about, _About) or about["format"] != store.FORMAT:
                    return None
                if any((facts or {}).get(name, "") != value for name, value in about["assumes"].items()):
                    return None
                modes = about["modes"].items()
                files = {name: File(archive.read(str(number)), mode) for number, (name, mode) in enumerate(modes)}
        except (OSError, KeyError, ValueError, EOFError, RuntimeError, OverflowError, zlib.error, zipfile.BadZipFile):
            return None
        if any(name.startswith("/") or ".." in name.split("/") for name in files):
            return None
        with suppress(OSError):
            os.utime(entry)
        return files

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
            entries = self._folder.glob(f"{stage}-{'[0-9a-f]' * 32}")
            for old in sorted(entries, key=lambda each: each.lstat().st_mtime_ns)[:-ENTRIES_PER_STAGE]:
                discard(old)
                remove(old.with_name(f".{old.name}.lock"))

    def _entry(self, stage: str, key: str) -> Path:
        return self._folder / f"{stage}-{key[:32]}"
