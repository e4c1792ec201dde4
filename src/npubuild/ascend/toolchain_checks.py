"""Checks that Python, GCC and CMake fit the release."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from npubuild.ascend.matrix import Matrix, Release
from npubuild.diagnose.findings import Arguments, Finding, Level
from npubuild.errors import Problem
from npubuild.host import pythons, system
from npubuild.host.machine import Machine
from npubuild.plan.environment import BASE_PATH
from npubuild.recipe.settings import Settings

_TOO_BUSY = "The machine may be too busy. The build tries it again."


class ToolchainChecks(NamedTuple):
    machine: Machine
    settings: Settings
    matrix: Matrix
    release: Callable[[], Release]

    def known_release(self, _: Arguments) -> Iterator[Finding]:
        release = self.release()
        if release.known:
            yield Finding("Release", "ok", f"{release.branch}: torch {release.torch}, GCC {release.gcc}")
            return
        text = f"unknown: {release.branch} is not in the version matrix; assuming GCC {release.gcc}"
        yield Finding("Release", "warning", text, "Name its release with based_on=; `npubuild versions` lists them.")

    def python(self, _: Arguments) -> Iterator[Finding]:
        try:
            chosen = self._chosen_python()
        except Problem as problem:
            yield Finding("Python", "problem", problem.what, problem.fix)
            return
        if chosen.headers:
            yield Finding("Python", "ok", f"{chosen.version} with headers, {chosen.path}")
        else:
            level = self._level_of_missing(is_packaged=chosen.path.startswith("/usr/bin/"))
            fix = "Install python3-devel (python3-dev with apt), or pass python=PATH."
            yield Finding("Python", level, f"{chosen.path} has no Python.h", fix)

    def install_into(self, arguments: Arguments) -> Iterator[Finding]:
        """The wheel fits one version of Python, and that is better known before it is built."""
        for target in arguments.texts():
            other = pythons.probe(shutil.which(target) or target)
            if not other:
                text = f"{target} is not a Python that runs"
                yield Finding("install_into", "problem", text, "Give an interpreter's path.")
                continue
            with suppress(Problem):  # the check of Python reports it
                chosen = self._chosen_python()
                if chosen.version != other.version:
                    text = f"{target} is Python {other.version}, and the wheel would be for {chosen.version}"
                    yield Finding("install_into", "problem", text, f"Build for it: python={target}")

    def compiler(self, _: Arguments) -> Iterator[Finding]:
        choice, release = self.settings["gcc"], self.release()
        program = _program(choice, "g++")
        if not program:
            level = self._level_of_missing(is_packaged=not choice.startswith("/"))
            fix = "The build installs it." if level == "warning" else "Install gcc-c++ (g++ with apt), or correct gcc=."
            yield Finding("GCC", level, f"no g++ for gcc={choice}", fix)
            return
        trial = [program, "-x", "c++", "-fsyntax-only", "-include", "cstdint", "/dev/null"]
        status, output = system.ask(trial, env={"PATH": BASE_PATH})
        if status is None:
            yield Finding("GCC", "warning", output, _TOO_BUSY)
            return
        version = _version(program, "-dumpfullversion", "-dumpversion")
        if status:
            text = f"{program} cannot compile C++: {output.strip()[:200]}"
            yield Finding("GCC", "problem", text, "Reinstall gcc-c++ and libstdc++-devel, or pass gcc=PREFIX.")
        elif choice == "build":
            yield Finding("GCC", "ok", f"{version} on this machine, to build {release.gcc} with")
        else:
            support = self.matrix.tool_support(release, "gcc", version)
            yield support.as_finding("GCC", f"{version}, {program}", f"gcc=build builds GCC {release.gcc}.")

    def cmake(self, _: Arguments) -> Iterator[Finding]:
        choice = self.settings["cmake"]
        program = _program(choice, "cmake")
        version = _version(program, "--version") if program else ""
        if choice == "build":
            yield Finding("CMake", "ok", f"{version or 'none'} on this machine; the build makes its own")
        elif version:
            support = self.matrix.tool_support(self.release(), "cmake", version)
            yield support.as_finding("CMake", version, "Pass cmake=build.")
        else:
            level = self._level_of_missing(is_packaged=choice == "system")
            yield Finding("CMake", level, f"no cmake for cmake={choice}", "Pass cmake=build.")

    def _chosen_python(self) -> pythons.Python:
        return pythons.choose(self.settings["python"], self.release().pythons, self.machine.pythons)

    def _level_of_missing(self, is_packaged: bool) -> Level:
        """What the build will install from an OS package need not stop it."""
        if is_packaged and self.settings.values.get("packages") == "install":
            return "warning"
        return "problem"


def _program(choice: str, name: str) -> str | None:
    return shutil.which(name, path=f"{choice}/bin" if choice.startswith("/") else BASE_PATH)


def _version(program: str, *options: str) -> str:
    status, output = system.ask([program, *options])
    if status is None:
        raise Problem(output, fix="The machine may be too busy. Try again.")
    found = re.search(r"\d+\.\d+(\.\d+)?", output)
    return found[0] if found and status == 0 else ""
