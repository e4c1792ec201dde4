"""Implements `versions`, which shows the releases that fit what a person has."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.ascend.matrix import (
    BROKEN,
    SUPPORTED,
    UNKNOWN,
    Matrix,
    Release,
    VllmAscend,
    is_at_least,
    public,
    series_of,
    torch_of,
    version_of,
)
from npubuild.ascend.npus import FAMILIES, UNKNOWN_FAMILY, family_of
from npubuild.ascend.vllm_checkout import read_needs
from npubuild.commands.arguments import Call, Option, command
from npubuild.core import Problem, msg, unknown
from npubuild.report import text
from npubuild.report.text import say

STARTING_POINTS = ("cann", "torch", "torch_npu", "vllm_ascend", "vllm", "python", "soc")
HEADINGS = ("branch=", "torch", "torch_npu", msg("made for CANN"), "GCC", msg("Python here"), msg("verdict"))
VLLM_HEADINGS = (
    *("vllm_ascend=", "vllm", "torch_npu", "triton-ascend", msg("made for CANN")),
    *("Python", msg("chips"), msg("builds on branch=")),
)
_MAX_BRANCHES, _MAX_PLUGINS = 10, 4


class Row(NamedTuple):
    branch: str
    torch: str
    torch_npu: str
    cann: str
    gcc: str
    pythons: str
    support: str


@command(
    "[NAME=VERSION]",
    msg("List what fits this machine, or a version or chip that you name."),
    Option("--all", msg("List every release.")),
)
def versions_command(call: Call) -> None:
    if call.names:
        raise call.usage()
    given, settings = _split(call.settings)
    ascend = call._replace(settings=settings).open_project().ascend
    matrix, here = ascend.matrix, sorted({python.version for python in ascend.machine.pythons})
    question = Question(matrix, given)
    releases, plugins = question.releases(), question.vllm_ascend_releases()
    cann = given.get("cann", ascend.hardware.cann_version)
    rows = release_rows(matrix, releases, cann, [given["python"]] if "python" in given else here)
    default = ascend.settings.declared["branch"].default
    rows.reverse()  # the table has the oldest first
    rows.sort(key=lambda row: row.branch != default)
    shown = rows
    if not given and not call.options.all:
        best = best_rows(rows)
        plugins = [each for each in plugins if _builds_on(matrix, each, best) and is_at_least(cann, each.least_cann)]
        shown, plugins = _one_screen(best, default), plugins[:_MAX_PLUGINS]
    say(
        msg("This machine: CANN {0}; Python {1}.", ascend.hardware.cann_version or msg("not found"), ", ".join(here)),
        "",
    )
    for line in question.unlisted():
        say(line)
    if not shown and not plugins:
        say(msg("No release is known to fit that. --all alone lists every release."))
        return
    if shown:
        say(text.table([HEADINGS, *(_marked(row) if row.branch == default else row for row in shown)]))
    if given and releases and "cann" not in given:
        say("", *declared_canns(matrix, releases))
    if plugins:
        say("", text.table([VLLM_HEADINGS, *(vllm_row(matrix, each) for each in plugins)]))
    made_for = [each.cann for each in plugins] if question.is_about_vllm else [row.cann for row in shown]
    say("", *declared_drivers(matrix, [cann] if cann and ("cann" in given or not given) else made_for))
    if given:
        say(*known_chips(matrix, releases))
    if len(shown) < len(rows):
        say(msg("\n--all shows the other {0}.", len(rows) - len(shown)))


def _split(arguments: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Separate the versions to start from, which may be in pip's form, from the settings."""
    given, settings = {}, {}
    for spelling, value in arguments.items():
        name = spelling.replace("-", "_").lower().replace("vllm_ascend_source", "vllm_ascend")
        is_a_path = name in ("cann", "python") and not re.fullmatch(r"=?\d[\w.-]*", value)
        if name in STARTING_POINTS and value and not is_a_path:
            given[name] = value.removeprefix("=")
        else:
            settings[spelling] = value
    if "python" in given:
        given["python"] = series_of(given["python"])
    return given, settings


class Question:
    """Finds what goes with all the given versions. Their names are those in STARTING_POINTS."""

    def __init__(self, matrix: Matrix, given: Mapping[str, str]) -> None:
        for name, version in given.items():
            if name not in ("vllm_ascend", "soc") and not version_of(version):
                fix = msg("Give one such as 2.9.0.")
                raise Problem(msg("'{0}' is not a version", version), where=f"{name}=", fix=fix)
        self._matrix, self._given = matrix, given
        self._family = _family_named(given["soc"]) if "soc" in given else ""
        self.is_about_vllm = bool(given.keys() & {"vllm", "vllm_ascend"})
        self._plugins = list(matrix.vllm_ascend.values())
        if "vllm_ascend" in given:
            self._plugins = _vllm_ascend_named(matrix, given["vllm_ascend"])

    def releases(self) -> list[Release]:
        found = list(filter(self._release_fits, self._matrix.releases))
        if self.is_about_vllm:
            pinned = [self._matrix.release_of(each.torch_npu) for each in self.vllm_ascend_releases()]
            return [each for each in found if each in pinned]
        return found

    def vllm_ascend_releases(self) -> list[VllmAscend]:
        return list(filter(self._plugin_fits, self._plugins))

    def unlisted(self) -> list[str]:
        """Describe each given version that the table lacks, with its neighbours."""
        matrix, plugins = self._matrix, self._matrix.vllm_ascend.values()
        listed = {
            "cann": [each.cann for each in matrix.releases] + [each.cann for each in plugins],
            "torch": [each.torch for each in matrix.releases],
            "torch_npu": [version for each in matrix.releases for version in matrix.wheels_of(each)],
            "vllm": [each.vllm for each in plugins],
            "vllm_ascend": list(matrix.vllm_ascend),
        }
        lines = []
        for name, version in self._given.items():
            alone = Question(matrix, {name: version})
            if name in listed and not alone.releases() and not alone.vllm_ascend_releases():
                nearest = ", ".join(_neighbours(public(version), listed[name]))
                lines.append(msg("The table has no {0} {1}. The nearest that it has: {2}.", name, version, nearest))
        return lines

    def _release_fits(self, release: Release) -> bool:
        matrix, given = self._matrix, self._given
        if "cann" in given and matrix.cann_support(release, given["cann"]).word != SUPPORTED:
            return False
        if "torch_npu" in given and release != matrix.release_of(given["torch_npu"]):
            return False
        if "python" in given and given["python"] not in release.pythons:
            return False
        return self._has_the_torch(release.torch) and matrix.knows_chip(release, self._family)

    def _plugin_fits(self, plugin: VllmAscend) -> bool:
        given, pinned = self._given, self._matrix.release_of(plugin.torch_npu)
        if "cann" in given and version_of(given["cann"]) != version_of(plugin.cann):
            is_declared = pinned and self._matrix.cann_support(pinned, given["cann"]).word == SUPPORTED
            if not is_declared or not is_at_least(given["cann"], plugin.least_cann):
                return False
        if "torch_npu" in given and public(given["torch_npu"]) not in (plugin.torch_npu, plugin.also_torch_npu):
            return False
        if "vllm" in given and not _starts_with(plugin.vllm, given["vllm"]):
            return False
        if "python" in given and given["python"] not in plugin.pythons:
            return False
        return self._has_the_torch(torch_of(plugin.torch_npu)) and self._family in ("", *plugin.chips)

    def _has_the_torch(self, torch: str) -> bool:
        return "torch" not in self._given or _starts_with(torch, self._given["torch"])


def _starts_with(version: str, start: str) -> bool:
    return f"{version}.".startswith(f"{public(start).removeprefix('v')}.")


def _neighbours(version: str, listed: Iterable[str]) -> list[str]:
    """Return the listed versions just before and just after a version."""
    wanted, ordered = version_of(version), sorted((each, name) for name in set(listed) if (each := version_of(name)))
    assert wanted
    before, after = [name for each, name in ordered if each < wanted], [name for each, name in ordered if each > wanted]
    return before[-1:] + after[:1]


def _family_named(soc: str) -> str:
    family = {"910B": "A2", "A5": "950"}.get(soc.upper().removeprefix("ASCEND"), soc.upper())
    if family not in FAMILIES:
        family = family_of(soc)
    if family == UNKNOWN_FAMILY:
        raise unknown(msg("chip"), soc, FAMILIES)
    return family


def _vllm_ascend_named(matrix: Matrix, name: str) -> list[VllmAscend]:
    """Look up a release of vllm-ascend. The list is empty if the table lacks it."""
    if found := matrix.vllm_ascend_of(name):
        return [found]
    if os.path.isdir(folder := os.path.expanduser(name)):
        return [read_needs(Path(folder), matrix)]
    if not version_of(name):
        raise unknown(msg("release of vllm-ascend"), name, matrix.vllm_ascend)
    return []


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


def _one_screen(rows: Sequence[Row], default: str) -> list[Row]:
    """Keep the default branch, and the newest one for each torch."""
    newest = {row.torch: row for row in reversed(rows) if row.branch != default}
    return [row for row in rows if row.branch == default or row is newest[row.torch]][:_MAX_BRANCHES]


def _marked(row: Row) -> Row:
    return row._replace(support=msg("{0} (the default)", row.support))


def vllm_row(matrix: Matrix, plugin: VllmAscend) -> tuple[str, ...]:
    versions = (plugin.vllm, plugin.torch_npu, plugin.triton_ascend or msg("none"), plugin.cann)
    branch = matrix.ref_for(plugin.torch_npu) or msg("none")
    return plugin.ref, *versions, " ".join(plugin.pythons), " ".join(plugin.chips), branch


def _builds_on(matrix: Matrix, plugin: VllmAscend, rows: Sequence[Row]) -> bool:
    pinned = matrix.release_of(plugin.torch_npu)
    return pinned is not None and any(row.branch == pinned.branch for row in rows)


def declared_canns(matrix: Matrix, releases: Sequence[Release]) -> list[str]:
    """Describe the declared CANNs, with a line for each series."""
    by_series: dict[str, dict[str, None]] = {}
    for release in releases:
        by_series.setdefault(release.series or release.branch, {}).update(dict.fromkeys(matrix.declared_canns(release)))
    return [msg("{0} is declared to fit CANN {1}", series, ", ".join(canns)) for series, canns in by_series.items()]


def declared_drivers(matrix: Matrix, canns: Iterable[str]) -> list[str]:
    drivers = {cann: matrix.drivers_for(cann) for cann in canns}
    lines = [
        msg("CANN {0} is declared to fit the drivers {1}", cann, ", ".join(drivers[cann]))
        for cann in drivers
        if drivers[cann]
    ]
    if unlisted := [cann for cann in drivers if not drivers[cann]]:
        lines.append(msg("The table has no drivers for CANN {0}: see CANN's release notes.", ", ".join(unlisted)))
    return lines


def known_chips(matrix: Matrix, releases: Sequence[Release]) -> list[str]:
    by_chips: dict[str, dict[str, None]] = {}
    for release in releases:
        chips = ", ".join(family for family in FAMILIES if matrix.knows_chip(release, family))
        by_chips.setdefault(chips, {})[release.series or release.branch] = None
    return [msg("torch_npu {0} knows the chips {1}", ", ".join(series), chips) for chips, series in by_chips.items()]
