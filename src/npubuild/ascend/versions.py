"""Which releases fit a machine."""

from collections.abc import Sequence
from typing import NamedTuple

from npubuild.ascend.matrix import BROKEN, SUPPORTED, UNKNOWN, Matrix

HEADINGS = ("branch=", "torch", "made for CANN", "GCC", "Python here", "verdict")


class Row(NamedTuple):
    branch: str
    torch: str
    cann: str
    gcc: str
    pythons: str
    support: str


def describe_machine(cann: str, pythons: Sequence[str]) -> str:
    return f"This machine: CANN {cann or 'not found'}; Python {', '.join(pythons)}."


def release_rows(matrix: Matrix, cann: str, pythons: Sequence[str]) -> list[Row]:
    rows = []
    for release in matrix.releases:
        usable = [python for python in release.pythons if python in pythons]
        support = matrix.cann_support(release, cann).word if usable else BROKEN
        rows.append(Row(release.branch, release.torch, release.cann, release.gcc, " ".join(usable) or "none", support))
    return rows


def best_rows(rows: Sequence[Row]) -> list[Row]:
    supported = [row for row in rows if row.support == SUPPORTED]
    return supported or [row for row in rows if row.support == UNKNOWN]
