"""What npubuild can prove that it has made in work/, and what there is a person's."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from npubuild import store
from npubuild.engine.assess import Assessor
from npubuild.engine.folders import is_ours
from npubuild.errors import some_of
from npubuild.kinds import kind_named
from npubuild.kinds.base import Belongings
from npubuild.plan.scope import Pending
from npubuild.recipe.model import Step
from npubuild.sources.shelf import set_aside
from npubuild.workspace import Workspace

_mutex = threading.Lock()


class _Entries(TypedDict):
    names: list[str]


def _entries_file(workspace: Workspace, recipe: str) -> Path:
    return workspace.state / "entries" / f"{recipe}.json"


def _names_in(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()


def entries_made(workspace: Workspace, recipe: str) -> set[str]:
    """The names that the recipe's commands have put into its work folder."""
    stored = store.load_as(_entries_file(workspace, recipe), _Entries)
    return set(stored["names"]) if stored else set()


def forget_missing_entries(workspace: Workspace, recipe: str, new: frozenset[str] = frozenset()) -> None:
    """So that a person's file does not count as npubuild's for having an old one's name."""
    with _mutex:
        known = entries_made(workspace, recipe)
        present = (known | new) & _names_in(workspace.work / recipe)
        if present != known:
            store.save(_entries_file(workspace, recipe), _Entries(names=sorted(present)))


@contextmanager
def noting_new_entries(assessor: Assessor, step: Step) -> Iterator[None]:
    folder = assessor.workspace.work / step.recipe
    before = _names_in(folder)
    try:
        yield
    finally:
        if kind_named(step.kind).runs_commands:
            forget_missing_entries(assessor.workspace, step.recipe, frozenset(_names_in(folder) - before))


def source_folders(assessor: Assessor) -> dict[Path, Step]:
    """Each folder that a step has filled with sources, whether that step is on now or not."""
    found = {}
    for step in assessor.plan.steps.values():
        view = assessor.view_of_last_run(step)
        with suppress(Pending):
            folder = view.kind.folder(view)
            if folder and folder.is_dir() and is_ours(assessor.workspace, folder):
                found[folder.resolve()] = step
    return found


def belongings_within(assessor: Assessor, doomed: list[Path]) -> dict[Path, Belongings]:
    """What a person would lose with these paths, for each folder of sources among them."""
    from npubuild.in_place import made_by_steps

    state, found = assessor.workspace.state, {}
    for folder, step in source_folders(assessor).items():
        if any(folder.is_relative_to(path.resolve()) for path in doomed):
            found[folder] = kind_named(step.kind).belongings(folder, state, made_by_steps(folder, state))
    return found


def set_belongings_aside(assessor: Assessor, doomed: Path) -> list[str]:
    """Before a build folder is emptied. Returns what was done, in words."""
    if not doomed.exists():
        return []
    done = []
    for folder, (edits, added) in belongings_within(assessor, [doomed]).items():
        if edits or added:
            shelf = set_aside(assessor.workspace.work, folder.parent, [folder.name])
            done.append(f"{folder.name} holds your edits ({some_of([*edits, *added])}), and was moved to {shelf}")
    return done
