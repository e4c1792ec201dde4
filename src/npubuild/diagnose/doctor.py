"""Runs the checks that recipes ask for, and describes the machine."""

from collections.abc import Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from npubuild.diagnose.checks import GeneralChecks
from npubuild.diagnose.domain import Domain
from npubuild.diagnose.findings import Arguments, Finding
from npubuild.document import where
from npubuild.errors import unknown
from npubuild.host import system
from npubuild.host.machine import Machine
from npubuild.plan.scope import Pending, Scope
from npubuild.recipe.model import Recipe

_GIB_TO_BUILD_AGAIN = "0.5"


def examine(domain: Domain, recipes: Iterable[Recipe], scope: Scope, repeated: Container[str] = ()) -> list[Finding]:
    """Runs each named check once, with every recipe's arguments, and all at the same time.

    The `repeated` recipes have been built here before, so their files are on the disk already.
    """
    checks = {**GeneralChecks(domain.machine, domain.workspace.root).by_name(), **domain.checks()}
    if misspelt := sorted(set(domain.settings["ignore_checks"]) - checks.keys()):
        raise unknown("check in ignore_checks:", misspelt[0], checks)
    arguments: dict[str, Arguments] = {}
    for recipe in recipes:
        for name, template in recipe.checks.items():
            if name not in checks:
                raise unknown("check", name, checks, where(name))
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
    pythons = {python.version if python.headers else f"{python.version} (no Python.h)" for python in machine.pythons}
    return [
        Finding("System", "ok", f"{machine.os_release.get('PRETTY_NAME', 'unknown')}, {machine.arch}, {system.libc()}"),
        Finding("Resources", "ok", f"{machine.cpus} usable CPUs, {machine.gib:.1f} GiB of memory"),
        Finding("Pythons", "ok", ", ".join(sorted(pythons))),
        *(
            Finding("Pythons", "warning", timeout, "It may work, but is not listed.")
            for timeout in machine.pythons.timeouts
        ),
    ]


def describe(domain: Domain, findings: Iterable[Finding]) -> dict[str, object]:
    """The machine as JSON: `doctor --json`, and box.json in every run's logs."""
    machine = domain.machine
    return {
        "os": {key.lower(): machine.os_release.get(key) for key in ("ID", "VERSION_ID", "PRETTY_NAME")},
        "arch": machine.arch,
        "libc": system.libc(),
        "cpus": machine.cpus,
        "memory_gib": round(machine.gib, 1),
        "free_disk_gib": round(system.free_gib(domain.workspace.root), 1),
        "pythons": [python._asdict() for python in machine.pythons],
        **domain.describe(),
        "findings": [finding._asdict() for finding in [*basics(machine), *findings]],
    }
