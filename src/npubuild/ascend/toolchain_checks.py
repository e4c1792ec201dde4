"""Checks that Python, GCC and CMake fit the release."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from npubuild.ascend.matrix import BROKEN, SUPPORTED, Matrix, Release
from npubuild.core import Problem, joined, msg
from npubuild.diagnose.findings import Arguments, Finding, Level
from npubuild.host import pythons, system
from npubuild.host.machine import Machine
from npubuild.plan.environment import BASE_PATH
from npubuild.recipe.settings import Settings

_TOO_BUSY = msg("The machine may be too busy. The build tries it again.")


class ToolchainChecks(NamedTuple):
    machine: Machine
    settings: Settings
    matrix: Matrix
    release: Callable[[], Release]

    def known_release(self, _: Arguments) -> Iterator[Finding]:
        release = self.release()
        if release.known:
            yield Finding(msg("Release"), "ok", f"{release.branch}: torch {release.torch}, GCC {release.gcc}")
            return
        text = msg("unknown: {0} is not in the version matrix; assuming GCC {1}", release.branch, release.gcc)
        yield Finding(
            msg("Release"), "warning", text, msg("Name its release with based_on=; `{program} versions` lists them.")
        )

    def python(self, _: Arguments) -> Iterator[Finding]:
        try:
            chosen = self._chosen_python()
        except Problem as problem:
            yield Finding("Python", "problem", problem.what, problem.fix)
            return
        if chosen.headers:
            yield Finding("Python", "ok", msg("{0} with headers, {1}", chosen.version, chosen.path))
        else:
            level = self._level_of_missing(is_packaged=chosen.path.startswith("/usr/bin/"))
            fix = msg("Install python3-devel (python3-dev with apt), or pass python=PATH.")
            yield Finding("Python", level, msg("{0} has no Python.h", chosen.path), fix)

    def install_into(self, arguments: Arguments) -> Iterator[Finding]:
        """Check the Python of install_into= before the build, since a wheel fits only one version of Python."""
        for target in arguments.texts():
            other = pythons.probe_python(shutil.which(target) or target)
            if not other:
                text = msg("{0} is not a Python that runs", target)
                yield Finding("install_into", "problem", text, msg("Give an interpreter's path."))
                continue
            with suppress(Problem):  # the check of Python reports it
                chosen = self._chosen_python()
                if chosen.version != other.version:
                    text = msg(
                        "{0} is Python {1}, and the wheel would be for {2}", target, other.version, chosen.version
                    )
                    yield Finding("install_into", "problem", text, msg("Build for it: python={0}", target))

    def compiler(self, _: Arguments) -> Iterator[Finding]:
        choice, release = self.settings["gcc"], self.release()
        program = _program(choice, "g++")
        if not program:
            level = self._level_of_missing(is_packaged=not choice.startswith("/"))
            fix = (
                msg("The build installs it.")
                if level == "warning"
                else msg("Install gcc-c++ (g++ with apt), or correct gcc=.")
            )
            yield Finding("GCC", level, msg("no g++ for gcc={0}", choice), fix)
            return
        trial = [program, "-x", "c++", "-fsyntax-only", "-include", "cstdint", "/dev/null"]
        status, output = system.ask(trial, env={"PATH": BASE_PATH})
        if status is None:
            yield Finding("GCC", "warning", output, _TOO_BUSY)
            return
        version = _version(program, "-dumpfullversion", "-dumpversion")
        if status:
            text = msg("{0} cannot compile C++: {1}", program, output.strip()[:200])
            yield Finding("GCC", "problem", text, msg("Reinstall gcc-c++ and libstdc++-devel, or pass gcc=PREFIX."))
        elif choice == "build":
            text = msg("{0} on this machine, to build {1} with", version, release.gcc)
            yield Finding("GCC", "ok", text, tip=self._ways_to_skip_gcc(release, version))
        else:
            support = self.matrix.tool_support(release, "gcc", version)
            yield support.as_finding("GCC", f"{version}, {program}", msg("gcc=build builds GCC {0}.", release.gcc))

    def _ways_to_skip_gcc(self, release: Release, version: str) -> str:
        support = self.matrix.tool_support(release, "gcc", version)
        saving = msg("gcc=system would save 2 GiB and GCC's build, which upstream puts at about an hour.")
        if support.word == SUPPORTED:
            lines = [msg("This machine's GCC {0} is of a series that upstream builds with. {1}", version, saving)]
        elif support.word == BROKEN:
            lines = [msg("This machine's GCC {0} cannot build this release, so gcc=system would fail.", version)]
        else:
            lines = [msg("This machine's GCC {0} is not known to work for this release. {1}", version, saving)]
        if self.matrix.wheels_of(release):
            lines.append(msg("If you change nothing, wheel=published installs upstream's wheel with no compile."))
        return joined("\n", lines)

    def cmake(self, _: Arguments) -> Iterator[Finding]:
        choice = self.settings["cmake"]
        program = _program(choice, "cmake")
        version = _version(program, "--version") if program else ""
        if choice == "build":
            yield Finding("CMake", "ok", msg("{0} on this machine; the build makes its own", version or "none"))
        elif version:
            support = self.matrix.tool_support(self.release(), "cmake", version)
            yield support.as_finding("CMake", version, msg("Pass cmake=build."))
        else:
            level = self._level_of_missing(is_packaged=choice == "system")
            yield Finding("CMake", level, msg("no cmake for cmake={0}", choice), msg("Pass cmake=build."))

    def _chosen_python(self) -> pythons.Python:
        return pythons.choose_python(self.settings["python"], self.release().pythons, self.machine.pythons)

    def _level_of_missing(self, is_packaged: bool) -> Level:
        """Rate a missing tool. One that the build will install from an OS package need not stop it."""
        if is_packaged and self.settings.values.get("packages") == "install":
            return "warning"
        return "problem"


def _program(choice: str, name: str) -> str | None:
    return shutil.which(name, path=f"{choice}/bin" if choice.startswith("/") else BASE_PATH)


def _version(program: str, *options: str) -> str:
    status, output = system.ask([program, *options])
    if status is None:
        raise Problem(output, fix=msg("The machine may be too busy. Try again."))
    found = re.search(r"\d+\.\d+(\.\d+)?", output)
    return found[0] if found and status == 0 else ""
