"""Defines the checks that fit any project, runs those that recipes name, and describes the machine."""

import re
import shutil
from collections.abc import Container, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npubuild.core import msg, unknown
from npubuild.core.document import where
from npubuild.diagnose.findings import Arguments, Check, Finding, Level
from npubuild.host import system
from npubuild.host.machine import Machine
from npubuild.incremental.objects.ccache import why_remote_is_unusable
from npubuild.plan.environment import BASE_PATH
from npubuild.plan.scope import Pending, Scope
from npubuild.recipe.model import Recipe


class GeneralChecks(NamedTuple):
    machine: Machine
    workspace_root: Path

    def by_name(self) -> dict[str, Check]:
        return {
            "required": self.required,
            "disk": self.disk,
            "memory": self.memory,
            "paths": self.plain_paths,
            "ccache_remote": self.ccache_remote,
        }

    def required(self, arguments: Arguments) -> Iterator[Finding]:
        """Report what is missing. Each item is a sentence whose `when` in the recipe was true."""
        for item in arguments.mappings("problem", "fix"):
            yield Finding(msg("Settings"), "problem", item["problem"], item["fix"])

    def disk(self, arguments: Arguments) -> Iterator[Finding]:
        """Check the free disk space. Each recipe gives the least GiB with which it can finish."""
        least, free = sum(arguments.numbers()), system.free_gib(self.workspace_root)
        text = msg("{0} GiB free; the build needs about {1} GiB", format(free, ".1f"), format(least, "g"))
        if free >= 1.25 * least:
            yield Finding(msg("Disk"), "ok", text)
            return
        level: Level = "problem" if free < least else "warning"
        yield Finding(msg("Disk"), level, text, msg("Free some space, or pass workspace=DIR on a larger disk."))

    def memory(self, arguments: Arguments) -> Iterator[Finding]:
        least = max(arguments.numbers(), default=0)
        if self.machine.gib < least:
            text = msg(
                "{0} GiB usable; the largest file needs {1}", format(self.machine.gib, ".1f"), format(least, "g")
            )
            yield Finding(msg("Memory"), "warning", text, msg("Raise the container's memory limit, or add swap."))

    def ccache_remote(self, arguments: Arguments) -> Iterator[Finding]:
        program = shutil.which("ccache", path=BASE_PATH)
        for remote in arguments.texts():
            if program and (fault := why_remote_is_unusable(program, remote)):
                fix = msg(
                    "Objects stay on this machine. Install a newer ccache, or reset the setting with ccache_remote="
                )
                yield Finding("ccache", "warning", fault, fix)

    def plain_paths(self, arguments: Arguments) -> Iterator[Finding]:
        """Check that paths need no quotes, since many build scripts and makefiles leave them out."""
        for path in (str(Path(text).resolve()) for text in arguments.texts()):
            if odd := re.search(r"[^\w/.+@~-]", path):
                character = msg("a space") if odd[0] == " " else repr(odd[0])
                text = msg("{0} has {1} in it, which upstream's scripts cannot take", path, character)
                yield Finding(
                    msg("Paths"), "problem", text, msg("Use a plain path, such as workspace=/workspace/build.")
                )
                return


_GIB_TO_BUILD_AGAIN = "0.5"


def examine(
    checks: Mapping[str, Check], recipes: Iterable[Recipe], scope: Scope, repeated: Container[str] = ()
) -> list[Finding]:
    """Run each named check once, with every recipe's arguments, and all at the same time.

    The `repeated` recipes have been built here before, so their files are on the disk already.
    """
    if misspelt := sorted(set(scope.context.settings["ignore_checks"]) - checks.keys()):
        raise unknown(msg("check in ignore_checks:"), misspelt[0], checks)
    arguments: dict[str, Arguments] = {}
    for recipe in recipes:
        for name, template in recipe.checks.items():
            if name not in checks:
                raise unknown(msg("check"), name, checks, where(name))
            if name == "disk" and recipe.name in repeated:
                arguments.setdefault(name, Arguments(name)).add(_GIB_TO_BUILD_AGAIN, where(name))
                continue
            with suppress(Pending):  # a value that no step has published yet cannot be checked
                arguments.setdefault(name, Arguments(name)).add(scope.render(recipe.name, template), where(name))

    def run(name: str) -> list[Finding]:
        return [finding._replace(check=name) for finding in checks[name](arguments[name])]

    findings = []
    with ThreadPoolExecutor(len(checks)) as pool:
        for found in pool.map(run, [name for name in checks if name in arguments]):
            findings += found
    return findings


def basics(machine: Machine) -> list[Finding]:
    pythons = {
        python.version if python.headers else msg("{0} (no Python.h)", python.version) for python in machine.pythons
    }
    return [
        Finding(
            msg("System"), "ok", f"{machine.os_release.get('PRETTY_NAME', 'unknown')}, {machine.arch}, {system.libc()}"
        ),
        Finding(
            msg("Resources"), "ok", msg("{0} usable CPUs, {1} GiB of memory", machine.cpus, format(machine.gib, ".1f"))
        ),
        Finding(msg("Pythons"), "ok", ", ".join(sorted(pythons))),
        *(
            Finding(msg("Pythons"), "warning", timeout, msg("It may work, but is not listed."))
            for timeout in machine.pythons.timeouts
        ),
    ]


def describe(
    machine: Machine, root: Path, hardware: Mapping[str, object], findings: Iterable[Finding]
) -> dict[str, object]:
    """Describe the machine as JSON, for `doctor --json` and for box.json in every run's logs."""
    return {
        "os": {key.lower(): machine.os_release.get(key) for key in ("ID", "VERSION_ID", "PRETTY_NAME")},
        "arch": machine.arch,
        "libc": system.libc(),
        "cpus": machine.cpus,
        "memory_gib": round(machine.gib, 1),
        "free_disk_gib": round(system.free_gib(root), 1),
        "pythons": [python._asdict() for python in machine.pythons],
        **hardware,
        "findings": [finding._asdict() for finding in [*basics(machine), *findings]],
    }
