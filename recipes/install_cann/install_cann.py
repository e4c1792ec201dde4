"""Installs CANN's toolkit, operator package and NNAL from .run files, after checking that they fit this machine."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from common.activated import activated
from common.chips import chip_named

from npubuild.api import Problem, msg, step
from npubuild.api.ascend import Matrix, find_canns

_NAME = re.compile(
    r"(?:Ascend-cann-(?P<part>toolkit|nnal)|Ascend-cann-kernels-(?P<old>\w+?)|Ascend-cann-(?P<new>\w+?)-ops"
    r"|Atlas-(?P<atlas>A3)-cann-kernels)_(?P<version>\d[\w.-]*)_linux(?:-(?P<arch>aarch64|x86_64))?\.run"
)
# In the order in which they are installed.
_PARTS = ("toolkit", "operators", "nnal")


class Installer(NamedTuple):
    path: Path
    part: str
    # Only an operator package has one.
    chip: str
    version: str
    arch: str


def read_name(path: Path) -> Installer:
    named = _NAME.fullmatch(path.name)
    if not named:
        fix = msg("Pass them under their own names. The driver is not npubuild's to touch.")
        raise Problem(msg("this is neither CANN's toolkit, an operator package nor NNAL"), where=path, fix=fix)
    if not path.is_file():
        raise Problem(msg("there is no such file"), where=path, fix=msg("Correct cann_files=."))
    chip = named["old"] or named["new"] or named["atlas"] or ""
    return Installer(path, named["part"] or "operators", chip.lower(), named["version"], named["arch"] or "")


def check_fit(installers: list[Installer], arch: str, chip: str, driver: str) -> None:
    toolkit, *others = installers
    if toolkit.part != "toolkit" or any(each.part == "toolkit" for each in others):
        fix = msg("Add Ascend-cann-toolkit_*.run, or drop the others.")
        raise Problem(msg("cann_files= must name exactly one toolkit"), fix=fix)
    for each in installers:
        if each.arch not in ("", arch):
            fix = msg("Get the linux-{0} file.", arch)
            raise Problem(msg("it is for {0}, and this machine is {1}", each.arch, arch), where=each.path, fix=fix)
        if each.chip and chip and each.chip != (wanted := chip_named(chip, step.data_file("chips.yaml")).package):
            fix = msg("Get the {0} package.", wanted)
            raise Problem(msg("it is for {0}, and the chip is {1}", each.chip, chip), where=each.path, fix=fix)
        if each.version != toolkit.version:
            step.warn(msg("{0} is not of the toolkit's version, {1}", each.path.name, toolkit.version))
    if not any(each.chip for each in others):
        step.warn(msg("without an operator package, CANN can compile but not run operators"))
    if not driver:
        step.warn(msg("no driver was found: CANN will compile, but no device can be used"))
        return
    support = Matrix(step.data_file("matrix.yaml")).driver_support(toolkit.version, driver)
    if not support.is_declared:
        step.warn(support.why)


def installed_env(prefix: Path) -> Path:
    installed = find_canns(Path("/"), str(prefix))
    if not installed or not installed[0].set_env:
        raise Problem(msg("the installer left no CANN"), where=prefix, fix=msg("Its output above should say why."))
    return Path(installed[0].set_env)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--prefix", type=Path)
    for name in ("arch", "chip", "driver"):
        parser.add_argument(f"--{name}")
    args = parser.parse_args()
    installers = sorted((read_name(path.absolute()) for path in args.files), key=lambda each: _PARTS.index(each.part))
    check_fit(installers, args.arch, args.chip, args.driver)
    # An install that was cut short may go on. Anything else there is another CANN.
    claim, version = args.prefix / ".npubuild-cann", installers[0].version
    is_ours = claim.is_file() and claim.read_text() == version
    has_another = any(each.version != version for each in find_canns(Path("/"), str(args.prefix)))
    if has_another or (not is_ours and [*args.prefix.glob("cann*"), *args.prefix.glob("ascend-toolkit")]):
        fix = msg("Pass an empty folder as cann_prefix=DIR.")
        raise Problem(msg("another CANN is installed here"), where=args.prefix, fix=fix)
    args.prefix.mkdir(parents=True, exist_ok=True)
    claim.write_text(version)
    # The installers need a python3 that has pip.
    env = {**os.environ, "PATH": f"{Path(sys.executable).resolve().parent}:{os.environ['PATH']}"}
    for each in installers:  # --quiet accepts the licence, as the user has
        command: step.Argv = ["bash", each.path, "--install", "--quiet", f"--install-path={args.prefix}"]
        if each.part == "nnal":  # it finds the toolkit by its variables
            command = activated(installed_env(args.prefix), *command)
        step.run(command, Path(env["TMPDIR"]), env)
    step.made(installed_env(args.prefix))


if __name__ == "__main__":
    main()
