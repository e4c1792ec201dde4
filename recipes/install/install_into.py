"""Installs the wheel and its needs into an interpreter of the user's, and first says what that replaces."""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import describe_python
from all_or_nothing import Installation
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from npubuild.api import Problem, install_offline, joined, msg, step, users_environment

_ONLY_FOR_BUILDING = ("pip", "setuptools", "wheel")


class InstalledPackage(NamedTuple):
    version: str
    folder: str
    # The path of its RECORD, if it has one.
    record: str


class TargetPython(NamedTuple):
    tag: str
    # Where pip would install, and whether that is the user's own site-packages.
    site: str
    for_user: bool
    # The folders from which pip would uninstall. A package elsewhere is only hidden by the new one.
    own_folders: list[str]
    is_managed: bool
    packages: dict[str, InstalledPackage]


def describe(python: str) -> TargetPython:
    with users_environment():
        ok, output = step.attempt([python, "-E", "-B", describe_python.__file__])
    if not ok:
        raise Problem(msg("{0} does not run: {1}", python, output), fix=msg("Correct install_into=."))
    about = json.loads(output.splitlines()[-1])
    # The first package of a name on the search path is the one that counts.
    about["packages"] = {
        canonicalize_name(name): InstalledPackage(*rest) for name, *rest in reversed(about["packages"])
    }
    return TargetPython(**about)


def resolve(
    python: str, had: dict[str, InstalledPackage], requirements: list[str], wheels: str
) -> dict[str, tuple[str, str]]:
    """Return the version and the URL of each package to install. Only torch must have the very version."""
    names = {line: canonicalize_name(Requirement(line).name) for line in requirements}
    wanted = [line for line, name in names.items() if name in ("torch", "torch-npu") or name not in had]
    wanted = [line for line in wanted if names[line] not in _ONLY_FOR_BUILDING]
    with tempfile.NamedTemporaryFile() as report:
        install_offline(python, "--dry-run", "--quiet", "--report", report.name, "--find-links", wheels, *wanted)
        planned = json.load(report)["install"]
    return {
        canonicalize_name(each["metadata"]["name"]): (each["metadata"]["version"], each["download_info"]["url"])
        for each in planned
    }


def announce(python: str, had: dict[str, InstalledPackage], new: dict[str, tuple[str, str]]) -> None:
    changes = [msg("{0} {1} is replaced by {2}", name, had[name].version, new[name][0]) for name in new if name in had]
    if "torch" not in had:
        changes.insert(0, msg("it has no torch yet"))
    elif "torch" not in new:
        changes.insert(0, msg("its torch {0} stays", had["torch"].version))
    step.note(joined(": ", [python, joined("; ", changes)]))


def records_to_replace(python: str, interpreter: TargetPython, names: list[str]) -> list[Path]:
    records = []
    for name in names:
        package = interpreter.packages.get(name)
        if package and os.path.realpath(package.folder) in map(os.path.realpath, interpreter.own_folders):
            if not package.record:
                fix = msg("Nothing was changed. Uninstall it with the tool that installed it, and run again.")
                raise Problem(
                    msg("{0} has no list of its files, so it cannot be replaced", name), where=python, fix=fix
                )
            records.append(Path(package.record))
    return records


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("python")
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--wheels")
    parser.add_argument("--runtime")
    parser.add_argument("requirements", nargs="*")
    args = parser.parse_intermixed_args()
    with users_environment():
        python = shutil.which(args.python) or args.python
    interpreter = describe(python)
    if f"-{interpreter.tag}-" not in args.wheel.name:
        raise Problem(msg("{0} is not for {1}", args.wheel.name, python), fix=msg("Build for it: python={0}", python))
    if interpreter.is_managed:
        raise Problem(msg("the system's package manager owns {0}", python), fix=msg("Name the Python of a venv."))
    installation = Installation(Path(interpreter.site))
    with installation.locked():
        interpreter = describe(python)
        new = resolve(python, interpreter.packages, args.requirements, args.wheels)
        new["torch-npu"] = str(parse_wheel_filename(args.wheel.name)[1]), args.wheel.as_uri()
        old_records = records_to_replace(python, interpreter, list(new))
        announce(python, interpreter.packages, new)
        arguments = [url for _, url in new.values()]
        if interpreter.for_user:
            arguments.append("--user")
        installation.replace(python, arguments, old_records)
    if args.runtime:
        warning = msg(
            "this machine's libstdc++ is too old for this wheel: run {0} with LD_LIBRARY_PATH={1}", python, args.runtime
        )
        step.warn(warning)
    step.watch(Path(describe(python).packages["torch-npu"].record))


if __name__ == "__main__":
    main()
