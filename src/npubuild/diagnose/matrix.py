"""The version matrix: which torch, Python, GCC, CANN and driver go together."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from npubuild import document
from npubuild.errors import Problem

if TYPE_CHECKING:
    from packaging.version import Version

SUPPORTED, BROKEN, UNKNOWN = "supported", "known not to work", "unknown"


class Verdict(NamedTuple):
    word: str
    why: str = ""


class Release(NamedTuple):
    branch: str
    torch: str
    series: str = ""
    cann: str = ""
    published: str = ""
    pythons: tuple[str, ...] = ()
    # The GCC that npubuild builds, and what upstream's documents name.
    gcc: str = ""
    documented_gcc: str = ""
    documented_cmake: str = ""
    known: bool = True


def version_of(text: str) -> "Version | None":
    """Reads Ascend's forms too. 8.0.RC3 is a release before 8.0.0, and 8.0.T63 a test build before either."""
    from packaging.version import InvalidVersion, Version

    text = re.sub(r"\.t(\d+).*", r".dev\1", text.strip().lower())
    text = re.sub(r"(rc\d+)\.(?:alpha|beta|b)(\d+)$", r"\1.dev\2", text)
    try:
        return Version(re.sub(r"(rc\d+)\.(\d+)$", r"\1.post\2", text))
    except InvalidVersion:
        return None


def fits(text: str, pattern: str) -> bool:
    """`pattern` is a version, or a line such as 8.5.x. A beta or test build is in no line."""
    version = version_of(text)
    if version is None or not pattern.endswith(".x"):
        return version is not None and version == version_of(pattern)
    return not version.is_prerelease and f"{version.major}.{version.minor}.x" == pattern


def is_at_least(text: str, least: str) -> bool:
    """A beta of a release counts as that release. A version that cannot be read is given the benefit of the doubt."""
    version, floor = version_of(text), version_of(least)
    return not version or not floor or (*version.release, 0)[:3] >= (*floor.release, 0)[:3]


class Matrix:
    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def data(self) -> dict[str, Any]:
        return document.fields(document.load(self._path), "the matrix")

    @cached_property
    def releases(self) -> list[Release]:
        return [self._release(branch, *row) for branch, row in self.data["releases"].items()]

    def _release(self, branch: str, cann: str, published: str, accepted: str) -> Release:
        torch, _, series = branch.removeprefix("v").partition("-")
        if branch == "master":
            torch, series = self.data["master_torch"], ""
        row = self.data["torch"][torch]
        pythons = tuple(python for python in _span(accepted) if python in _span(row["python"]))
        return Release(
            str(branch),
            torch,
            series,
            cann,
            published,
            pythons,
            row["gcc"],
            row["its_gcc"],
            row["its_cmake"],
        )

    def find(self, ref: str, default: str) -> Release:
        """A branch, a tag, or else the nearest release, marked as not known."""
        name = ref
        if tag := re.fullmatch(r"[vV](\d+\.\d+)[\w.-]*-pytorch([\d.]+)", ref):
            name = f"v{tag[2]}-{tag[1]}.0"
        if exact := [release for release in self.releases if release.branch == name]:
            return exact[0]
        torch = re.match(r"v(\d+\.\d+\.\d+)", name)
        same = [release for release in self.releases if torch and release.torch == torch[1]]
        nearest = same[-1] if same else self.find("master" if torch else default, default)
        return Release(ref, torch[1] if torch else "", pythons=nearest.pythons, gcc=nearest.gcc, known=False)

    def published_for(self, cann: str, torch: str) -> Release:
        """The published wheel for this CANN: with this torch if there is one, and made for it rather than tolerated."""
        fitting = [r for r in self.releases if r.series and self.cann_verdict(r, cann).word == SUPPORTED]
        if not fitting:
            what = f"no published torch_npu is known to fit CANN {cann}" if cann else "CANN was not found"
            raise Problem(what, fix="Name an install with cann=DIR, or build the wheel: wheel=build.")
        return max(reversed(fitting), key=lambda release: (release.torch == torch, fits(cann, release.cann)))

    def cann_verdict(self, release: Release, cann: str) -> Verdict:
        declared = [release.cann, *self.data["also_fits_cann"].get(release.series.rpartition(".")[0], ())]
        if release.known and any(fits(cann, pattern) for pattern in declared):
            return Verdict(SUPPORTED)
        return Verdict(UNKNOWN, f"{release.branch} is not declared to fit CANN {cann}")

    def driver_verdict(self, cann: str, driver: str) -> Verdict:
        drivers = [each for pattern, row in self.data["drivers"].items() if fits(cann, pattern) for each in row]
        if any(fits(driver, pattern) for pattern in drivers):
            return Verdict(SUPPORTED)
        listed = f"; it lists {', '.join(dict.fromkeys(drivers))}" if drivers else ""
        return Verdict(UNKNOWN, f"CANN {cann} is not declared to fit driver {driver}{listed}")

    def tool_verdict(self, release: Release, tool: str, version: str) -> Verdict:
        from packaging.specifiers import SpecifierSet

        found = version_of(version)
        for row in self.data["broken"] if found else ():
            if (
                row["tool"] == tool
                and release.branch.startswith(row["branches"])
                and version in SpecifierSet(row["versions"])
            ):
                return Verdict(BROKEN, row["why"])
        documented = [release.gcc, release.documented_gcc] if tool == "gcc" else ["3.18.4", release.documented_cmake]
        if found and release.known and str(found.major) in re.findall(r"(?<![\d.])(\d+)\.", " ".join(documented)):
            return Verdict(SUPPORTED)
        return Verdict(UNKNOWN, f"{tool} {version} is not documented for {release.branch}")

    def facts(self, release: Callable[[], Release]) -> dict[str, Callable[[], Any]]:
        """What recipes read as {{ release.NAME }}."""
        return {
            "release.torch": lambda: release().torch,
            "release.series": lambda: release().series,
            "release.published": lambda: release().published,
            "release.pythons": lambda: list(release().pythons),
            "release.gcc": lambda: release().gcc,
            "release.gcc_sha256": lambda: self.data["gcc_sha256"][release().gcc],
        }


def _span(pythons: str) -> list[str]:
    first, last = (int(each.removeprefix("3.")) for each in pythons.split("-"))
    return [f"3.{minor}" for minor in range(first, last + 1)]
