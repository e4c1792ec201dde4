"""Finds the workspace that a folder belongs to."""

import os
from pathlib import Path

SETTINGS_FILE = "npubuild.yaml"
# A folder with one of these is meant as a workspace, even inside another one.
_OWN_SIGNS = (SETTINGS_FILE, "npubuild.lock", "doit.cfg")
# A build leaves this link in the checkout that it reads, and it leads into the workspace.
_LINK = "compile_commands.json"


def workspace_around(here: Path) -> Path:
    """The innermost one in which npubuild has run. With none, `here` becomes a new one."""
    if _is_used(here) or any((here / name).exists() for name in _OWN_SIGNS):
        return here
    # The shell's own path also leads out of a work/ that is a link to another disk.
    as_entered = Path(os.environ.get("PWD", here))
    if not as_entered.is_absolute() or os.path.realpath(as_entered) != str(here):
        as_entered = here
    for folder in (*here.parents, *as_entered.parents):
        if _is_used(folder):
            return folder.resolve()
    for folder in (here, *here.parents):
        if os.path.islink(folder / _LINK):
            return next(filter(_is_used, (folder / _LINK).resolve().parents), here)
    return here


def _is_used(folder: Path) -> bool:
    return os.path.isdir(folder / "work/.npubuild")
