"""Installs the missing OS packages, in one transaction."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from npubuild import document, step
from npubuild.actions import package_files
from npubuild.actions.job import Job
from npubuild.errors import Problem
from npubuild.host.packages import Manager, find_manager


class Package(NamedTuple):
    name: str
    program: str
    optional: bool


def perform(job: Job) -> None:
    # The package manager runs on the system's Python and libraries, and a build's would break it.
    for name in ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONHOME"):
        os.environ.pop(name, None)
    os.environ.update(LC_ALL="C", DEBIAN_FRONTEND="noninteractive")
    root = Path(job.settings["host_root"])
    manager = find_manager(root)
    if manager is None:
        names = " ".join(package.name for package in wanted(job.spec, "rpm"))
        raise Problem("found no dnf, yum or apt-get", fix=f"Install these yourself, then pass packages=skip: {names}")
    packages = wanted(job.spec, manager.family)
    missing = _missing(manager, root, packages)
    if job.target["fetch_only"]:
        if missing and job.target["arch"] == os.uname().machine:
            package_files.download(manager, _offered(manager, missing, []), Path(job.cache))
        return
    if missing:
        install(job, manager, missing)
    step.watch(*manager.databases(root))
    step.made(*(root / package.program.lstrip("/") for package in packages if package.program))
    step.publish(versions=manager.installed(package.name for package in packages))


def wanted(spec: list[Any], family: str) -> list[Package]:
    packages = []
    for entry in ({"name": item} if isinstance(item, str) else item for item in spec):
        # dnf and yum can find the package that holds a path, whatever it is called.
        name = entry.get(family) or entry.get("name") or (entry.get("program", "") if family == "rpm" else "")
        if name and not re.fullmatch(r"[\w/][\w./+:()~-]*", name):
            raise Problem(f"'{name}' is not the name of a package", fix="Separate names with commas.")
        if name:
            packages.append(Package(name, entry.get("program", ""), document.boolean(entry.get("optional", "no"), "")))
    return packages


def _missing(manager: Manager, root: Path, packages: list[Package]) -> list[Package]:
    packages = [each for each in packages if not (each.program and (root / each.program.lstrip("/")).exists())]
    installed = manager.installed([package.name for package in packages]) if packages else {}
    return [package for package in packages if package.name not in installed]


def _offered(manager: Manager, missing: list[Package], sudo: list[str]) -> list[str]:
    if manager.family == "deb":  # a fresh image has no package lists
        print(step.attempt([*sudo, "apt-get", "update"])[1])
    names = []
    for package in missing:
        if not package.optional or manager.offers(package.name):
            names.append(package.name)
        else:
            step.warn(f"the optional package {package.name} was not found; going on without it")
    return list(dict.fromkeys(names))


def install(job: Job, manager: Manager, missing: list[Package]) -> None:
    # sudo would drop the proxy variables.
    proxies = [f"{name}={value}" for name, value in os.environ.items() if name.lower().endswith("_proxy")]
    sudo = ["sudo", "-n", "env", "DEBIAN_FRONTEND=noninteractive", *proxies] if os.geteuid() else []
    required = [package.name for package in missing if not package.optional]
    if sudo and not (shutil.which("sudo") and step.attempt(["sudo", "-n", "true"])[0]):
        command = "sudo " + shlex.join(manager.install_command(required or [package.name for package in missing]))
        if required:
            raise Problem("OS packages are missing, and installing them needs root", fix=f"Run:\n  {command}")
        step.warn(f"optional packages are missing; to add them: {command}")
    elif job.settings["bundle"]:
        package_files.install(manager, required, Path(job.cache), sudo)
    elif names := _offered(manager, missing, sudo):
        step.note(f"installing {' '.join(names)}")
        step.run([*sudo, *manager.install_command(names)])
