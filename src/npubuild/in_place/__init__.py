"""For recipes that patch or build in the sources themselves, and for checkouts in which npubuild once did so."""

from collections.abc import Callable
from pathlib import Path

from npubuild.in_place.builds import SourceTree
from npubuild.in_place.patches import PatchedFolder

__all__ = ["PatchedFolder", "SourceTree", "made_by_steps"]


def made_by_steps(folder: Path, state: Path) -> Callable[[str], bool]:
    """Tells whether a file in the folder is just as a patch or a build left it."""
    tree, patched = SourceTree(folder, state), PatchedFolder(folder, state)
    return lambda name: tree.is_output(name) or patched.is_as_patched(name)
