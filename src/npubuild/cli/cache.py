"""`npubuild cache`: shows the cache's size, and prunes it."""

import os
import re
import time
from pathlib import Path

from npubuild.bundle.contents import entries_in_use
from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.engine.folders import files_under
from npubuild.engine.hold import hold
from npubuild.files import locked, remove
from npubuild.report import text

UNUSED_DAYS = 30
# Each part, and the names that npubuild gives to entries in it. Nothing else is ever deleted.
_PARTS = {
    "downloads": "[0-9a-f]{64}",
    "git": "[0-9a-f]{40}",
    "wheels": "[0-9a-f]{64}",
    "artifacts": r".+-[0-9a-f]{32}",
    "packages": "bundled",
    "ccache": "[0-9a-f]",
}


def _entries(cache: Path, part: str) -> list[Path]:
    return [path for path in (cache / part).glob("[!.]*") if re.fullmatch(_PARTS[part], path.name)]


def _bytes(entries: list[Path]) -> int:
    return sum(os.lstat(path).st_size for entry in entries for path in files_under(entry))


def main(call: Call) -> None:
    if call.names or ("--all" in call.flags and "--prune" not in call.flags):
        raise call.usage()
    project = Project(call)
    cache = project.workspace.cache
    if "--prune" in call.flags:
        with hold(project.workspace):
            print(f"Freed {text.size(_prune(project, everything='--all' in call.flags))}.")
    rows = [
        (part, f"{len(found)} entries", text.size(_bytes(found)))
        for part in _PARTS
        for found in [_entries(cache, part)]
    ]
    print(cache, text.table(rows), sep="\n")
    if not call.flags:
        print(
            f"--prune drops what nothing has used for {UNUSED_DAYS} days; with --all, all that this lock does not need."
        )


def _prune(project: Project, everything: bool) -> int:
    cache, freed = project.workspace.cache, 0
    needed = entries_in_use(project.assessor(), toolchains=True)
    for part in _PARTS:
        for entry in _entries(cache, part):
            # ccache keeps its own folder under its size limit.
            old = part != "ccache" and entry.stat().st_mtime < time.time() - UNUSED_DAYS * 86400
            if entry not in needed and (everything or old):
                with locked(entry):
                    freed += _bytes([entry])
                    remove(entry)
    return freed
