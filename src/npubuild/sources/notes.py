"""Where npubuild keeps what it knows of a folder that it cannot keep notes in."""

from pathlib import Path

from npubuild.files import digest_of


def notes_on(folder: Path, state: Path) -> Path:
    """`state` is the workspace's. The notes follow the workspace if that moves."""
    workspace = state.parent.parent
    name = folder.relative_to(workspace) if folder.is_relative_to(workspace) else folder
    return state / "trees" / digest_of(str(name))[:16]
