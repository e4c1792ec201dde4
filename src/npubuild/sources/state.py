"""Where npubuild keeps what it knows of a tree."""

from pathlib import Path

from npubuild.files import digest_of


def state_folder(state: Path, tree: Path) -> Path:
    """It follows the workspace if that moves."""
    workspace = state.parent.parent
    name = tree.relative_to(workspace) if tree.is_relative_to(workspace) else tree
    return state / "trees" / digest_of(str(name))[:16]
