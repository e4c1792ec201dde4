"""Implements `packages`, which installs the missing OS packages in one transaction."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from npubuild import step
from npubuild.cache.entries import discard, using
from npubuild.core import Problem, document, msg
from npubuild.core.document import Data
from npubuild.core.job import Job
from npubuild.kinds.base import Kind, StepView, validate_words
from npubuild.recipe.template import as_list

if TYPE_CHECKING:
    from npubuild.host.packages import Manager

_KEYS = ("name", "rpm", "deb", "program", "optional", "when")
# A name, or a mapping with those keys.
PackagesSpec = list[str | dict[str, str]]


class OsPackage(NamedTuple):
    name: str
    program: str
    optional: bool


class Packages(Kind):
    publishes = ("versions",)
    seconds_to_stop = 60  # a package manager needs time to leave its database whole

    def validate(self, name: str, value: Data) -> None:
        for item in validate_words(name, value):
            if isinstance(item, str):
                continue
            for key, given in document.fields(item, msg("a package"), _KEYS).items():
                if key == "optional":
                    document.boolean(given, f"'{key}'")
                elif key == "when":
                    document.texts(given, f"'{key}'")
                else:
                    document.text(given, f"'{key}'")

    def resolve(self, view: StepView) -> PackagesSpec:
        return list(view.render(as_list(view.step.spec)))

    def machine_facts(self, published: Mapping[str, Data]) -> dict[str, Mapping[str, str]]:
        return {"packages": published.get("versions", {})}

    def perform(self, job: Job) -> None:
        from npubuild.host.packages import bundled_packages, download_files, find_manager

        # The package manager runs on the system's Python and libraries, and a build's would break it.
        for name in ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONHOME"):
            os.environ.pop(name, None)
        os.environ.update(LC_ALL="C", DEBIAN_FRONTEND="noninteractive")
        root = Path(job.host_root)
        manager = find_manager(root)
        if manager is None:
            names = " ".join(package.name for package in wanted(job.spec, "rpm"))
            fix = msg("Install these yourself, then pass packages=skip: {0}", names)
            raise Problem(msg("found no dnf, yum or apt-get"), fix=fix)
        packages = wanted(job.spec, manager.family)
        missing = _missing(manager, root, packages)
        if job.fetch_only:
            if missing and job.arch == os.uname().machine:
                with using(entry := bundled_packages(Path(job.cache))):
                    discard(entry)
                    download_files(manager, _offered(manager, missing, []), entry)
            return
        if missing:
            install(job, manager, missing)
        step.watch(*manager.databases(root))
        step.made(*(root / package.program.lstrip("/") for package in packages if package.program))
        step.publish(versions=manager.installed(package.name for package in packages))


def wanted(spec: PackagesSpec, family: str) -> list[OsPackage]:
    packages = []
    for item in spec:
        entry = item if isinstance(item, dict) else {"name": str(item)}
        name, program = entry.get(family) or entry.get("name"), entry.get("program", "")
        if not name and family == "rpm":
            name = program  # dnf and yum can find the package that holds a path, whatever it is called
        if not name:
            continue
        if not re.fullmatch(r"[\w/][\w./+:()~-]*", name):
            raise Problem(msg("'{0}' is not the name of a package", name), fix=msg("Separate names with commas."))
        packages.append(OsPackage(name, program, document.boolean(entry.get("optional", "no"), "")))
    return packages


def _missing(manager: "Manager", root: Path, packages: list[OsPackage]) -> list[OsPackage]:
    packages = [each for each in packages if not (each.program and (root / each.program.lstrip("/")).exists())]
    installed = manager.installed([package.name for package in packages]) if packages else {}
    return [package for package in packages if package.name not in installed]


def _offered(manager: "Manager", missing: list[OsPackage], sudo: list[str]) -> list[str]:
    if manager.family == "deb":  # a fresh image has no package lists
        print(step.attempt([*sudo, "apt-get", "update"])[1])
    names = []
    for package in missing:
        if not package.optional or manager.offers(package.name):
            names.append(package.name)
        else:
            step.warn(msg("the optional package {0} was not found; going on without it", package.name))
    return list(dict.fromkeys(names))


def install(job: Job, manager: "Manager", missing: list[OsPackage]) -> None:
    import shlex
    import shutil

    from npubuild.host.packages import install_files

    # sudo would drop the proxy variables.
    proxies = [f"{name}={value}" for name, value in os.environ.items() if name.lower().endswith("_proxy")]
    sudo = ["sudo", "-n", "env", "DEBIAN_FRONTEND=noninteractive", *proxies] if os.geteuid() else []
    required = [package.name for package in missing if not package.optional]
    if sudo and not (shutil.which("sudo") and step.attempt(["sudo", "-n", "true"])[0]):
        command = "sudo " + shlex.join(manager.install_command(required or [package.name for package in missing]))
        if required:
            fix = msg("Run:\n  {0}", command)
            raise Problem(msg("OS packages are missing, and installing them needs root"), fix=fix)
        step.warn(msg("optional packages are missing; to add them: {0}", command))
    elif job.bundle:
        install_files(manager, required, Path(job.cache), sudo)
    elif names := _offered(manager, missing, sudo):
        step.note(msg("installing {0}", " ".join(names)))
        step.run([*sudo, *manager.install_command(names)])


KIND = Packages()
