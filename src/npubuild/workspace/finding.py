"""Finds the workspace that a command is for, when none is named."""

import os
from contextlib import suppress
from pathlib import Path

from npubuild.ascend.facts import Ascend
from npubuild.core import Problem
from npubuild.workspace.remembered import SettingsMemory

SETTINGS_FILE = "npubuild.yaml"
# A folder with one of these is meant as a workspace, even inside another one.
_OWN_SIGNS = (SETTINGS_FILE, "npubuild.lock", "doit.cfg")
# A build leaves this link in the checkout that it reads, and it leads into the workspace.
_LINK = "compile_commands.json"


def workspace_around(here: Path) -> Path:
    """Find the innermost workspace in which npubuild has run. If there is none, `here` becomes one."""
    if is_meant_as_workspace(here):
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
    checkout = checkout_around(here)
    return (checkout and _nearby_workspace_of(*checkout)) or here


def is_meant_as_workspace(folder: Path) -> bool:
    return _is_used(folder) or any((folder / name).exists() for name in _OWN_SIGNS)


def checkout_around(here: Path) -> tuple[Path, str] | None:
    """Find the outermost checkout of a project that npubuild builds, and the setting that would name it."""
    for folder in reversed((here, *here.parents)):
        for setting, signs in Ascend.signs_of_checkouts.items():
            if all(os.path.exists(folder / name) for name in signs):
                return folder, setting
    return None


def _nearby_workspace_of(checkout: Path, setting: str) -> Path | None:
    """Find the one workspace beside a checkout that remembers it. This is for a checkout that has no link."""
    found = []
    with suppress(OSError, Problem):
        for folder in filter(_is_used, checkout.parent.iterdir()):
            named = SettingsMemory(folder, ()).remembered().raw.get(setting)
            if named and Path(str(named)).resolve() == checkout:
                found.append(folder.resolve())
    return found[0] if len(found) == 1 else None


def _is_used(folder: Path) -> bool:
    return os.path.isdir(folder / "work/.npubuild")
