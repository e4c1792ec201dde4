"""Build folders: who owns one, and when it is emptied."""

import fnmatch
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from npubuild import store
from npubuild.errors import Problem
from npubuild.files import digest_of, remove, remove_whole
from npubuild.workspace import Workspace


class _Note(TypedDict, total=False):
    # The inputs that `fresh_on` names, and the workspace's path.
    made_with: dict[str, str]


def _note_of(workspace: Workspace, folder: Path) -> Path:
    return workspace.state / "folders" / f"{digest_of(workspace.portable(str(folder)))[:16]}.json"


def is_build_folder(workspace: Workspace, folder: Path) -> bool:
    """Whether a step has had it as its `folder`."""
    return _note_of(workspace, folder).exists()


def is_ours(workspace: Workspace, folder: Path) -> bool:
    return workspace.work in folder.resolve().parents or is_build_folder(workspace, folder)


def require_ours(workspace: Workspace, folder: Path) -> None:
    if not is_ours(workspace, folder) and folder.exists() and any(folder.iterdir()):
        fix = "Move it away or delete it: npubuild empties its build folders, and this one is not its own."
        raise Problem("this build folder was not made by npubuild", where=folder, fix=fix)


def prepare(
    workspace: Workspace,
    folder: Path,
    fresh_on: Sequence[str],
    inputs: Mapping[str, str],
    before_emptying: Callable[[], None],
) -> None:
    """Makes a step's folder. It starts empty if an input named in `fresh_on` has changed."""
    require_ours(workspace, folder)
    note = _note_of(workspace, folder)
    made_with = {name: inputs[name] for pattern in fresh_on for name in fnmatch.filter(inputs, pattern)}
    made_with["location"] = str(workspace.root)
    if fresh_on and (store.load_as(note, _Note) != _Note(made_with=made_with) or not folder.exists()):
        before_emptying()
        store.save(note, {})
        remove(folder)
        store.save(note, _Note(made_with=made_with))
    elif not note.exists():
        store.save(note, {})
    folder.mkdir(parents=True, exist_ok=True)


def discard(workspace: Workspace, folder: Path) -> None:
    remove_whole(folder)
    remove(_note_of(workspace, folder))


def files_under(folder: Path) -> Iterable[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
