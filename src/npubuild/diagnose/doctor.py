"""Runs the checks that recipes ask for, and describes the box."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

from npubuild.diagnose.checks import CHECKS, Finding, Situation
from npubuild.document import where
from npubuild.errors import unknown
from npubuild.host import cann, npus, system
from npubuild.plan.scope import Scope
from npubuild.recipe.model import Recipe


def examine(at: Situation, recipes: Iterable[Recipe], scope: Scope) -> list[Finding]:
    """Runs each named check once, with every recipe's argument, and all at the same time."""
    arguments: dict[str, list[Any]] = {}
    for recipe in recipes:
        for name, argument in recipe.checks.items():
            if name not in CHECKS:
                raise unknown("check", name, CHECKS, where(name))
            arguments.setdefault(name, []).append(scope.render(recipe.name, argument))
    for name in set(at.settings["ignore_checks"]) - CHECKS.keys():
        raise unknown("check in ignore_checks:", name, CHECKS)

    def run(name: str) -> list[Finding]:
        return [replace(finding, check=name) for finding in CHECKS[name](at, arguments[name])]

    with ThreadPoolExecutor(len(CHECKS)) as pool:
        return [finding for found in pool.map(run, filter(arguments.__contains__, CHECKS)) for finding in found]


def basics(at: Situation) -> list[Finding]:
    box = at.box
    others = ", ".join(
        sorted({f"{python.version}{'' if python.headers else ' (no headers)'}" for python in box.pythons})
    )
    return [
        Finding("System", "ok", f"{box.os_release.get('PRETTY_NAME', 'unknown')}, {box.arch}, {system.libc()}"),
        Finding("Resources", "ok", f"{box.cpus} usable CPUs, {box.gib:.1f} GiB of memory"),
        Finding("Pythons", "ok", others),
    ]


def snapshot(at: Situation, findings: Iterable[Finding]) -> dict[str, Any]:
    """The box as JSON: `doctor --json`, and box.json in every run's logs."""
    box = at.box
    firmware = cann.read_component(box.root, "firmware")
    return {
        "os": {key.lower(): box.os_release.get(key) for key in ("ID", "VERSION_ID", "PRETTY_NAME")},
        "arch": box.arch,
        "libc": system.libc(),
        "cpus": box.cpus,
        "memory_gib": round(box.gib, 1),
        "free_disk_gib": round(system.free_gib(at.workspace.root), 1),
        "pythons": [python._asdict() for python in box.pythons],
        "cann": box.cann._asdict() if box.cann else {"version": None},
        "cann_installs": [each._asdict() for each in box.canns],
        "driver": {"version": box.driver.get("Version"), "package_version": box.driver.get("package_version")},
        "firmware": {"version": firmware.get("Version"), "package_version": firmware.get("package_version")},
        "npus": [chip._asdict() for chip in box.smi[0]],
        "npu_smi_fault": box.smi[1],
        "device_fault": box.device_fault,
        "docker_flags": docker_flags(at),
        "findings": [asdict(finding) for finding in findings],
    }


def docker_flags(at: Situation) -> list[str]:
    """What `docker run` needs to hand this box's NPUs to a container."""
    root = at.box.root
    nodes = [node.name for node in npus.device_nodes(root)]
    devices = [f"dev/{name}" for name in (*nodes, *npus.MANAGEMENT_NODES)]
    mounts = ["usr/local/dcmi", "usr/local/bin/npu-smi", "usr/local/sbin/npu-smi", "etc/ascend_install.info"]
    mounts += ["usr/local/Ascend/driver/lib64", "usr/local/Ascend/driver/version.info"]
    flags = [f"--device /{path}" for path in devices if (root / path).exists()]
    return flags + [f"-v /{path}:/{path}" for path in mounts if (root / path).exists()] if nodes else []
