"""Wraps the machine's package manager, and downloads packages as files for a machine with no network."""

import shlex
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.core import Problem, msg
from npubuild.core.files import remove
from npubuild.host.system import os_release

_DATABASES = {
    "deb": ("var/lib/dpkg/status",),
    "rpm": tuple(f"var/lib/rpm/{name}" for name in ("rpmdb.sqlite", "Packages.db", "Packages")),
}


class Manager(NamedTuple):
    program: str
    family: str

    def databases(self, root: Path) -> list[Path]:
        return [root / name for name in _DATABASES[self.family]]

    def installed(self, names: Iterable[str]) -> dict[str, str]:
        """Map each installed package to its version. With rpm, another package may provide the name."""
        if self.family == "deb":
            rows = _query("dpkg-query", "-W", "-f=${Package} ${db:Status-Status} ${Version}\n", "--", *names)[1]
            return {row[0]: row[2] for row in map(str.split, rows.splitlines()) if row[1:2] == ["installed"]}
        answers = {name: _query("rpm", "-q", "--qf=%{VERSION}-%{RELEASE}\n", "--whatprovides", name) for name in names}
        return {name: text.split()[0] for name, (ok, text) in answers.items() if ok}

    def offers(self, name: str) -> bool:
        if self.family == "deb":
            policy = _query("apt-cache", "policy", "--", name)[1]
            return "Candidate:" in policy and "Candidate: (none)" not in policy
        return _query(self.program, "-q", "provides", name)[0]

    def install_command(self, names: Iterable[str]) -> list[str]:
        if self.family == "deb":
            return ["apt-get", "install", "-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300", *names]
        return [self.program, "install", "-y", *names]


def find_manager(root: Path) -> Manager | None:
    """Find the package manager, by the distribution first. Debian can have a dnf that manages nothing."""
    release = os_release(root)
    debian = {"debian", "ubuntu"} & set(f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split())
    candidates = [Manager("apt-get", "deb")] if debian else [Manager("dnf", "rpm"), Manager("yum", "rpm")]
    for manager in candidates:
        if shutil.which(manager.program):
            return manager
    return None


def _query(*command: str) -> tuple[bool, str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    return done.returncode == 0, done.stdout


def bundled_packages(cache: Path) -> Path:
    return cache / "packages" / "bundled"


def download_files(manager: Manager, names: list[str], folder: Path) -> None:
    """Download these packages, and what they need beyond what this machine has, into a new folder."""
    folder.mkdir()
    if names and manager.family == "deb":
        (folder / "partial").mkdir()
        step.run([*manager.install_command(names), "--download-only", "-o", f"Dir::Cache::archives={folder}"])
        remove(folder / "partial")
        remove(folder / "lock")
    elif names:
        step.run([*manager.install_command(names), "--downloadonly", f"--downloaddir={folder}"])


def install_files(manager: Manager, required: list[str], cache: Path, sudo: list[str]) -> None:
    if files := sorted(map(str, bundled_packages(cache).glob(f"*.{manager.family}"))):
        if manager.family == "deb":
            step.run([*sudo, "dpkg", "--install", "--skip-same-version", "--refuse-downgrade", *files])
        else:
            step.run([*sudo, *manager.install_command(files), "--disablerepo=*"])
    if absent := [name for name in required if name not in manager.installed(required)]:
        command = shlex.join(manager.install_command(absent))
        fix = msg("Make the bundle on the same image as this machine, or run:\n  {0}", command)
        raise Problem(msg("the bundle does not hold the OS packages {0}", ", ".join(absent)), fix=fix)
