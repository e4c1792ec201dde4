"""Checks of the box. Recipes name the ones that they need under `checks:`; `doctor` runs the build's."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from npubuild.diagnose.matrix import BROKEN, SUPPORTED, Matrix, Release, Verdict, is_at_least
from npubuild.errors import Problem
from npubuild.host import cann, npus, pythons, system
from npubuild.host.box import Box
from npubuild.plan.environment import BASE_PATH
from npubuild.plan.workspace import Workspace
from npubuild.recipe.settings import Settings

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Level
    text: str
    fix: str = ""
    # The name for ignore_checks=.
    check: str = ""


@dataclass(frozen=True)
class Situation:
    box: Box
    settings: Settings
    workspace: Workspace
    matrix: Matrix
    release: Callable[[], Release]

    @property
    def installs_packages(self) -> bool:
        return bool(self.settings.values.get("packages") == "install")


Findings = Iterator[Finding]


def _listed(argument: Any) -> list[Any]:
    return [item for item in (argument if isinstance(argument, list) else [argument]) if item]


def _judged(subject: str, text: str, verdict: Verdict, fix: str) -> Finding:
    if verdict.word == SUPPORTED:
        return Finding(subject, "ok", f"{text}, supported")
    return Finding(subject, "problem" if verdict.word == BROKEN else "warning", f"{verdict.word}: {verdict.why}", fix)


def release(at: Situation, _: list[Any]) -> Findings:
    found = at.release()
    if found.known:
        yield Finding("Release", "ok", f"{found.branch}: torch {found.torch}, GCC {found.gcc}")
    else:
        text = f"unknown: {found.branch} is not in the version matrix; assuming GCC {found.gcc}"
        yield Finding("Release", "warning", text, "`npubuild versions` lists the known ones; gcc=PREFIX picks a GCC.")


def python(at: Situation, _: list[Any]) -> Findings:
    try:
        chosen = pythons.choose(at.settings["python"], at.release().pythons, at.box.pythons)
    except Problem as problem:
        yield Finding("Python", "problem", problem.what, problem.fix)
        return
    if chosen.headers:
        yield Finding("Python", "ok", f"{chosen.version} with headers, {chosen.path}")
    else:
        mended = at.installs_packages and chosen.path.startswith("/usr/bin/")
        fix = "Install python3-devel (python3-dev with apt), or pass python=PATH."
        yield Finding("Python", "warning" if mended else "problem", f"{chosen.path} has no Python.h", fix)


def install_into(at: Situation, targets: list[Any]) -> Findings:
    """The wheel fits one version of Python, and that is better known before it is built."""
    for target in (each for group in targets for each in _listed(group)):
        other = pythons.probe(shutil.which(target) or target)
        if not other:
            yield Finding(
                "install_into", "problem", f"{target} is not a Python that runs", "Give an interpreter's path."
            )
            continue
        with suppress(Problem):  # the check of Python reports it
            chosen = pythons.choose(at.settings["python"], at.release().pythons, at.box.pythons)
            if chosen.version != other.version:
                text = f"{target} is Python {other.version}, and the wheel would be for {chosen.version}"
                yield Finding("install_into", "problem", text, f"Build for it: python={target}")


def disk(at: Situation, needs: list[Any]) -> Findings:
    """`needs` are the least GiB with which each recipe can finish."""
    least, free = sum(float(each) for need in needs for each in _listed(need)), system.free_gib(at.workspace.root)
    level: Level = "problem" if free < least else "warning" if free < 2 * least else "ok"
    text = f"{free:.0f} GiB free" if level == "ok" else f"{free:.1f} GiB free; the build needs {least:g} or more"
    yield Finding("Disk", level, text, "Free some space, or pass workspace=DIR on a larger disk." * (level != "ok"))


def memory(at: Situation, needs: list[Any]) -> Findings:
    least = max(map(float, needs))
    if at.box.gib < least:
        text = f"{at.box.gib:.1f} GiB usable; the largest file needs {least:g}"
        yield Finding("Memory", "warning", text, "Raise the container's memory limit, or add swap.")


def plain_paths(at: Situation, paths: list[Any]) -> Findings:
    """Upstream's scripts and GCC's makefiles leave paths unquoted."""
    for path in dict.fromkeys(str(Path(each).resolve()) for group in paths for each in _listed(group)):
        if odd := re.search(r"[^\w/.+@~-]", path):
            text = (
                f"{path} has {'a space' if odd[0] == ' ' else repr(odd[0])} in it, which upstream's scripts cannot take"
            )
            yield Finding("Paths", "problem", text, "Use a plain path, such as workspace=/workspace/npu.")
            return


def _program(choice: str, name: str) -> str | None:
    return shutil.which(name, path=f"{choice}/bin" if choice.startswith("/") else BASE_PATH)


def _version(program: str, *options: str) -> str:
    status, output = system.ask([program, *options], 1.5)
    found = re.search(r"\d+\.\d+(\.\d+)?", output)
    return found[0] if found and status == 0 else ""


def compiler(at: Situation, _: list[Any]) -> Findings:
    choice = at.settings["gcc"]
    program = _program(choice, "g++")
    if not program:
        mended = at.installs_packages and not choice.startswith("/")
        fix = "The build installs it." if mended else "Install gcc-c++ (g++ with apt), or correct gcc=."
        yield Finding("GCC", "warning" if mended else "problem", f"no g++ for gcc={choice}", fix)
        return
    trial = [program, "-x", "c++", "-fsyntax-only", "-include", "cstdint", "/dev/null"]
    status, output = system.ask(trial, 1.5, {"PATH": BASE_PATH})
    version = _version(program, "-dumpfullversion", "-dumpversion")
    if status:
        text = f"{program} cannot compile C++: {output.strip()[:200]}"
        yield Finding("GCC", "problem", text, "Reinstall gcc-c++ and libstdc++-devel, or pass gcc=PREFIX.")
    elif choice == "build":
        yield Finding("GCC", "ok", f"{version} on the box, to build {at.release().gcc} with")
    else:
        verdict = at.matrix.tool_verdict(at.release(), "gcc", version)
        yield _judged("GCC", f"{version}, {program}", verdict, f"gcc=build builds GCC {at.release().gcc}.")


def cmake(at: Situation, _: list[Any]) -> Findings:
    choice = at.settings["cmake"]
    program = _program(choice, "cmake")
    version = _version(program, "--version") if program else ""
    if choice == "build":
        yield Finding("CMake", "ok", f"{version or 'none'} on the box; the build makes its own")
    elif version:
        yield _judged("CMake", version, at.matrix.tool_verdict(at.release(), "cmake", version), "Pass cmake=build.")
    else:
        mended = at.installs_packages and choice == "system"
        yield Finding("CMake", "warning" if mended else "problem", f"no cmake for cmake={choice}", "Pass cmake=build.")


def cann_fits(at: Situation, _: list[Any]) -> Findings:
    found = at.box.cann
    if not found:
        fix = "The wheel compiles without it, but cannot be imported. Pass cann=DIR, or see `install_cann`."
        yield Finding("CANN", "warning", "not found", fix)
        return
    verdict = at.matrix.cann_verdict(at.release(), found.version)
    yield _judged(
        "CANN", f"{found.version} in {found.home}", verdict, "`npubuild versions` lists the branches that fit."
    )
    if others := at.box.canns[1:]:
        text = (
            f"using {found.version}; also installed: {', '.join(f'{each.version} in {each.home}' for each in others)}"
        )
        yield Finding("CANN", "warning", text, "cann=DIR picks another. Never source two in one shell.")
    if found.arch and found.arch != at.box.arch:
        yield Finding("CANN", "warning", f"it is for {found.arch}, not {at.box.arch}", "Install this box's package.")
    if not found.set_env:
        yield Finding("CANN", "warning", "it has no set_env.sh", "Install the toolkit again.")
    fix = "Install the chip's package: Ascend-cann-<chip>-ops, or Ascend-cann-kernels-<chip> before 8.5."
    yield (
        Finding("Operators", "ok", found.operators)
        if found.operators
        else Finding("Operators", "warning", "not found", fix)
    )
    if found.bisheng:
        helped = "; npubuild points it at the C++ headers" * bool(cann.headers_for_bisheng(at.box.root))
        yield Finding("bisheng", "ok", found.bisheng + helped)
    else:
        yield Finding("bisheng", "warning", "not found", "Only custom operators need it. It comes with the toolkit.")


def npu(at: Situation, _: list[Any]) -> Findings:
    box, (chips, fault) = at.box, at.box.smi
    driver = box.driver.get("Version", "")
    if not driver and not chips and box.device_fault == npus.NO_NODES and "not installed" in fault:
        fix = "The wheel compiles without one; the device checks are skipped."
        yield Finding("NPU", "warning", "no driver, npu-smi or /dev/davinci<N>", fix)
        return
    if driver and box.cann:
        verdict = at.matrix.driver_verdict(box.cann.version, driver)
        yield _judged("Driver", driver, verdict, "It may work. If the device fails, ask for a listed driver.")
    else:
        fix = "In a container, mount /usr/local/Ascend/driver/version.info and lib64."
        yield Finding("Driver", "ok", driver) if driver else Finding("Driver", "warning", "not found", fix)
    firmware = cann.read_component(box.root, "firmware")
    # Firmware has numbers of its own; only the package's can be compared.
    packages = {each["package_version"].lower() for each in (firmware, box.driver) if "package_version" in each}
    if len(packages) > 1:
        text = f"{firmware.get('Version')} is from package {firmware['package_version']}, unlike the driver"
        yield Finding("Firmware", "warning", text, "On the host, install driver and firmware of one release.")
    else:
        yield Finding("Firmware", "ok", firmware.get("Version", "not visible, as is usual in a container"))
    if fault:
        held = re.search("-8005|-8020", fault)
        fix = "Another container may hold the device: take a free one." if held else "Mount npu-smi and the driver."
        fix = "With many chips it may only be slow: try `npu-smi info`." if "did not answer" in fault else fix
        yield Finding("npu-smi", "warning", fault, fix)
    for chip in chips:
        text = f"{chip.name} ({chip.family}), {chip.health}, {chip.memory_used_mb}/{chip.memory_total_mb} MB, "
        fix = f"See `npu-smi info -t health -i {chip.card}`." * (chip.health != "OK")
        yield Finding(
            f"NPU {chip.card}.{chip.chip}", "warning" if fix else "ok", text + ("busy" if chip.busy else "idle"), fix
        )
    fix = "Pass them to the container with --device, and join the group that owns them (usually HwHiAiUser)."
    yield (
        Finding("Devices", "warning", box.device_fault, fix)
        if box.device_fault
        else Finding("Devices", "ok", "accessible")
    )


def cann_at_least(at: Situation, versions: list[Any]) -> Findings:
    found = at.box.cann
    fix = "Pass cann=DIR, or install one: `npubuild install_cann cann_files=TOOLKIT.run,OPS.run`."
    if not found or not found.set_env:
        yield Finding("CANN", "problem", "this task needs CANN, and none was found", fix)
    elif newer := [version for version in versions if not is_at_least(found.version, version)]:
        yield Finding("CANN", "problem", f"CANN {found.version} is too old: this task needs {newer[0]}", fix)


def required(_: Situation, groups: list[Any]) -> Findings:
    """Each entry is a sentence that a recipe has kept with `when`, because something is lacking."""
    for entry in (entry for group in groups for entry in group):
        yield Finding("Settings", "problem", entry["problem"], entry["fix"])


CHECKS: dict[str, Callable[[Situation, list[Any]], Findings]] = {
    "required": required,
    "cann_at_least": cann_at_least,
    "release": release,
    "disk": disk,
    "memory": memory,
    "paths": plain_paths,
    "python": python,
    "install_into": install_into,
    "compiler": compiler,
    "cmake": cmake,
    "cann": cann_fits,
    "npu": npu,
}
