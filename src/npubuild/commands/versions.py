"""`versions`: which releases fit what a person has."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npubuild.ascend.matrix import BROKEN, SUPPORTED, UNKNOWN, Matrix, Release, VllmAscend, version_of
from npubuild.commands.arguments import Call, Option, command
from npubuild.core import Problem, msg, unknown
from npubuild.report import text
from npubuild.report.text import say


@command(
    "[NAME=VERSION]",
    msg("List what fits this machine, or a cann, torch, torch_npu or vllm_ascend."),
    Option("--all", msg("List every release.")),
)
def versions_command(call: Call) -> None:
    if call.names:
        raise call.usage()
    given, settings = _split(call.settings)
    ascend = call._replace(settings=settings).open_project().ascend
    matrix, pythons = ascend.matrix, sorted({python.version for python in ascend.machine.pythons})
    releases = releases_with(matrix, given)
    rows = release_rows(matrix, releases, given.get("cann", ascend.hardware.cann_version), pythons)
    shown = rows if call.options.all or given else best_rows(rows)
    say(describe_machine(ascend.hardware.cann_version, pythons), "")
    if not shown:
        say(msg("No release is known to fit that. --all alone lists every release."))
        return
    say(text.table([HEADINGS, *shown]))
    if given and "cann" not in given:
        say("", *declared_canns(matrix, releases))
    if vllm := vllm_rows(matrix, [row.branch for row in shown], given):
        say(f"\n{text.table([VLLM_HEADINGS, *vllm])}")
    if len(shown) < len(rows):
        say(msg("\n--all shows the other {0}.", len(rows) - len(shown)))


def _split(arguments: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The versions to start from, which may be written as pip has them, and the settings."""
    given, settings = {}, {}
    for spelling, value in arguments.items():
        name = spelling.replace("-", "_").lower()
        is_a_folder = name == "cann" and not re.fullmatch(r"=?\d[\w.-]*", value)
        if name in STARTING_POINTS and value and not is_a_folder:
            given[name] = value.removeprefix("=")
        else:
            settings[spelling] = value
    return given, settings


STARTING_POINTS = ("cann", "torch", "torch_npu", "vllm_ascend")
HEADINGS = ("branch=", "torch", "torch_npu", msg("made for CANN"), "GCC", msg("Python here"), msg("verdict"))
VLLM_HEADINGS = ("vllm_ascend=", "vllm", "torch_npu", msg("made for CANN"), "Python", msg("builds on branch="))


class Row(NamedTuple):
    branch: str
    torch: str
    torch_npu: str
    cann: str
    gcc: str
    pythons: str
    support: str


def describe_machine(cann: str, pythons: Sequence[str]) -> str:
    return msg("This machine: CANN {0}; Python {1}.", cann or msg("not found"), ", ".join(pythons))


def releases_with(matrix: Matrix, given: Mapping[str, str]) -> list[Release]:
    """Those that go with every given version, by the names in STARTING_POINTS."""
    for name, version in given.items():
        if name != "vllm_ascend" and not version_of(version):
            raise Problem(msg("'{0}' is not a version", version), where=f"{name}=", fix=msg("Give one such as 2.9.0."))
    found = matrix.releases
    if "cann" in given:
        found = [each for each in found if matrix.cann_support(each, given["cann"]).word == SUPPORTED]
    if "torch" in given:
        found = [each for each in found if f"{each.torch}.".startswith(f"{_public(given['torch'])}.")]
    if "torch_npu" in given:
        found = [each for each in found if each == _release_of(matrix, _public(given["torch_npu"]))]
    if "vllm_ascend" in given:
        pin = _vllm_ascend_named(matrix, given["vllm_ascend"]).torch_npu
        found = [each for each in found if each == _release_of(matrix, pin)]
    return found


def release_rows(matrix: Matrix, releases: Sequence[Release], cann: str, pythons: Sequence[str]) -> list[Row]:
    rows = []
    for release in releases:
        usable = [python for python in release.pythons if python in pythons]
        support = matrix.cann_support(release, cann).word if usable else BROKEN
        wheels, here = " ".join(matrix.wheels_of(release)) or msg("none"), " ".join(usable) or msg("none")
        rows.append(Row(release.branch, release.torch, wheels, release.cann, release.gcc, here, support))
    return rows


def best_rows(rows: Sequence[Row]) -> list[Row]:
    supported = [row for row in rows if row.support == SUPPORTED]
    return supported or [row for row in rows if row.support == UNKNOWN]


def declared_canns(matrix: Matrix, releases: Sequence[Release]) -> list[str]:
    """A line for each series."""
    lines = []
    for release in releases:
        canns = ", ".join(dict.fromkeys(matrix.declared_canns(release)))
        lines.append(msg("{0} is declared to fit CANN {1}", release.series or release.branch, canns))
    return list(dict.fromkeys(lines))


def vllm_rows(matrix: Matrix, branches: Sequence[str], given: Mapping[str, str]) -> list[tuple[str, ...]]:
    """The releases of vllm-ascend that pin a torch_npu of these branches, or the very one that is given."""
    found = list(matrix.vllm_ascend.values())
    if "vllm_ascend" in given:
        found = [_vllm_ascend_named(matrix, given["vllm_ascend"])]
    if "torch_npu" in given:
        found = [each for each in found if version_of(each.torch_npu) == version_of(_public(given["torch_npu"]))]
    rows: list[tuple[str, ...]] = []
    for each in found:
        ref = matrix.ref_for(each.torch_npu)
        if matrix.find(ref, "master").branch in branches:
            rows.append((each.ref, each.vllm, each.torch_npu, each.cann, " ".join(each.pythons), ref))
    return rows


def _public(version: str) -> str:
    """Without +cpu or +git…."""
    return version.partition("+")[0].removeprefix("v")


def _release_of(matrix: Matrix, torch_npu: str) -> Release | None:
    ref = matrix.ref_for(torch_npu)
    return matrix.find(ref, "master") if ref else None


def _vllm_ascend_named(matrix: Matrix, name: str) -> VllmAscend:
    found = matrix.vllm_ascend.get(name) or matrix.vllm_ascend.get(f"v{_public(name).partition('.post')[0]}")
    if not found:
        raise unknown(msg("release of vllm-ascend"), name, matrix.vllm_ascend)
    return found
