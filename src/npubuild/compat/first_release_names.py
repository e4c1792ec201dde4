"""Names that scripts of the first release use."""

from collections.abc import Iterable
from pathlib import Path

from npubuild.ascend import matrix
from npubuild.trees import ownership


class Matrix(matrix.Matrix):
    driver_verdict = matrix.Matrix.driver_support


def set_aside(state: Path, root: Path, names: Iterable[str], label: str = "") -> Path:
    return ownership.set_aside(state.parent, root, names)
