"""Measures the cache, and prunes it."""

import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from npubuild.bundle.contents import artifact_entries, pinned_entries
from npubuild.cache_folder import discard
from npubuild.engine.assess import Assessor
from npubuild.engine.folders import files_under
from npubuild.files import locked

UNUSED_DAYS = 30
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


def entries_of(cache: Path, part: str) -> list[Path]:
    return [path for path in (cache / part).glob("[!.]*") if re.fullmatch(PARTS[part], path.name) and _is_own(path)]


def _is_own(entry: Path) -> bool:
    """Not one that is borrowed from a read-only cache."""
    return not entry.is_symlink() and (entry.parent.name != "ccache" or not entry.parent.is_symlink())


def bytes_in(entries: Iterable[Path]) -> int:
    total = 0
    for entry in entries:
        total += sum(os.lstat(path).st_size for path in files_under(entry))
    return total


def prune(assessor: Assessor, everything: bool) -> int:
    """Deletes what is old, or with `everything`, all that this workspace does not need. Returns the bytes freed."""
    needed, freed = pinned_entries(assessor) | artifact_entries(assessor), 0
    for part in PARTS:
        for entry in entries_of(assessor.workspace.cache, part):
            # ccache keeps its own folder under its size limit.
            is_old = part != "ccache" and entry.stat().st_mtime < time.time() - UNUSED_DAYS * 86400
            if entry not in needed and (everything or is_old):
                with locked(entry):
                    freed += bytes_in([entry])
                    discard(entry)
    return freed
