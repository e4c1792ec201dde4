"""OS packages as files, for a machine with no network."""

import shlex
from pathlib import Path

from npubuild import step
from npubuild.core.errors import Problem
from npubuild.core.files import empty_folder, remove
from npubuild.core.messages import msg
from npubuild.host.packages import Manager


def folder_in(cache: Path) -> Path:
    return cache / "packages" / "bundled"


def download(manager: Manager, names: list[str], cache: Path) -> None:
    """These packages and what they need beyond what this machine has."""
    folder = empty_folder(folder_in(cache))
    if names and manager.family == "deb":
        (folder / "partial").mkdir()
        step.run([*manager.install_command(names), "--download-only", "-o", f"Dir::Cache::archives={folder}"])
        remove(folder / "partial")
        remove(folder / "lock")
    elif names:
        step.run([*manager.install_command(names), "--downloadonly", f"--downloaddir={folder}"])


def install(manager: Manager, required: list[str], cache: Path, sudo: list[str]) -> None:
    if files := sorted(map(str, folder_in(cache).glob(f"*.{manager.family}"))):
        if manager.family == "deb":
            step.run([*sudo, "dpkg", "--install", "--skip-same-version", "--refuse-downgrade", *files])
        else:
            step.run([*sudo, *manager.install_command(files), "--disablerepo=*"])
    if absent := [name for name in required if name not in manager.installed(required)]:
        command = shlex.join(manager.install_command(absent))
        fix = msg("Make the bundle on the same image as this machine, or run:\n  {0}", command)
        raise Problem(msg("the bundle does not hold the OS packages {0}", ", ".join(absent)), fix=fix)
