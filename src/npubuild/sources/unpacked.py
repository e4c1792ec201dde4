"""What npubuild unpacked into a folder, so that a person's changes there can be told from it."""

from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild import store
from npubuild.sources.contents import ContentIds, Listing, walk
from npubuild.sources.notes import notes_on


class _Note(TypedDict, total=False):
    files: Listing
    # The first release noted only the times of plain files.
    times: dict[str, int]


class Changes(NamedTuple):
    edited: list[str]
    added: list[str]


def _note_file(folder: Path, state: Path) -> Path:
    return notes_on(folder, state) / "unpacked.json"


def note_unpacked(folder: Path, state: Path, content: Path) -> None:
    """`content` is about to become `folder`."""
    store.save(_note_file(folder, state), {"files": ContentIds(content).listing(walk(content))}, indent=None)


def was_unpacked(folder: Path, state: Path) -> bool:
    return _note_file(folder, state).exists()


def changes_in(folder: Path, state: Path) -> Changes:
    note, ids = store.load_as(_note_file(folder, state), _Note) or _Note(), ContentIds(folder)
    content_ids, times = note.get("files", {}), note.get("times", {})
    changes = Changes([], [])
    if not folder.is_dir():
        return changes
    for name in sorted(walk(folder)):
        if name in content_ids:
            is_same = ids.of(name) == content_ids[name]
        elif name in times:
            is_same = int((folder / name).lstat().st_mtime) == times[name]
        else:
            changes.added.append(name)
            continue
        if not is_same:
            changes.edited.append(name)
    return changes
