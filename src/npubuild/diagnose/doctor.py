"""Runs the checks that recipes ask for, and describes the machine."""

from collections.abc import Container, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from npubuild.core.document import where
from npubuild.core.errors import unknown
from npubuild.core.messages import msg
from npubuild.diagnose.findings import Arguments, Check, Finding
from npubuild.host import system
from npubuild.host.machine import Machine
from npubuild.plan.scope import Pending, Scope
from npubuild.recipe.model import Recipe

_GIB_TO_BUILD_AGAIN = "0.5"


def examine(
    checks: Mapping[str, Check], recipes: Iterable[Recipe], scope: Scope, repeated: Container[str] = ()
) -> list[Finding]:
    """Runs each named check once, with every recipe's arguments, and all at the same time.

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
    """The machine as JSON: `doctor --json`, and box.json in every run's logs."""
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
