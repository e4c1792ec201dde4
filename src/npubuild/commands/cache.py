"""`cache`: measures the cache, and prunes it."""

import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from npubuild.bundle.archive import artifact_entries, pinned_entries
from npubuild.cache.entries import PARTS, discard
from npubuild.commands.arguments import Call, Option, command
from npubuild.core import msg
from npubuild.core.files import files_under, locked
from npubuild.engine.assess import Assessor
from npubuild.engine.workspace_lock import workspace_lock
from npubuild.report import text
from npubuild.report.text import say

UNUSED_DAYS = 30


@command(
    "",
    msg("Show the cache's size, or prune it."),
    Option("--prune", msg("Delete what has not been used for 30 days.")),
    Option("--all", msg("With --prune, delete all that this workspace does not need.")),
)
def cache_command(call: Call) -> None:
    if call.names or (call.options.all and not call.options.prune):
        raise call.usage()
    project = call.open_project()
    cache = project.workspace.cache
    if call.options.prune:
        with workspace_lock(project.workspace):
            say(msg("Freed {0}.", text.size(prune(project.assessor(), call.options.all))))
    if project.read_only_cache:
        say(msg("{0} is read-only. Its entries are used, and new ones are kept here:", project.read_only_cache))
    rows = []
    for part in PARTS:
        entries = entries_of(cache, part)
        rows.append((part, msg("{0} entries", len(entries)), text.size(bytes_in(entries))))
    say(f"{cache}\n{text.table(rows)}")
    if not call.options.prune:
        say(msg("--prune deletes what has not been used for {0} days.", UNUSED_DAYS))
        say(msg("With --all, it deletes all that this workspace does not need."))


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
