"""Saves a person's changes to the sources as a patch."""

import re
from pathlib import Path
from typing import NamedTuple

from npubuild.engine.assess import Assessor
from npubuild.errors import Problem
from npubuild.files import write_atomically
from npubuild.plan.resolve import StepInScope
from npubuild.sources.history import History
from npubuild.sources.saving import diff_of_edits
from npubuild.sources.shelf import set_aside


class Saved(NamedTuple):
    path: Path
    files: list[str]
    # The names of the patches to build with from now on.
    patches: list[str]
    # Where the patch's earlier content went, if it had any.
    earlier: Path | None
    # Whether it was in use, so that it still holds what it held.
    was_refreshed: bool


def patching_step(assessor: Assessor, task: str) -> StepInScope | None:
    """The step that patches the task's sources."""
    for step in assessor.plan.steps_for([task]):
        view = assessor.view_of_last_run(step)
        folder = view.kind.patched_folder(view)
        if folder and (folder / ".git").exists():
            return view
    return None


def save_patch(assessor: Assessor, task: str, name: str) -> Saved:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise Problem(f"'{name}' is not a usable name", fix="Use letters, digits, _ and -.")
    target = assessor.workspace.root / "patches" / f"{name}.patch"
    view = patching_step(assessor, task)
    snapshot = view.kind.snapshot(view) if view else None
    if not view or not snapshot:
        raise Problem("there are no edits to save", fix="Fetch the sources and edit them first.")
    patches = view.kind.patch_files(view)
    files, diff = diff_of_edits(History(snapshot), patches, target)
    if not files:
        raise Problem("there are no edits to save", where=snapshot.root, fix="Edit the sources first.")
    earlier = None
    if target.exists() and target.read_bytes() != diff:
        earlier = set_aside(assessor.workspace.work, target.parent, [target.name])
    write_atomically(target, diff)
    used = assessor.context.settings["patches"] if patches else []
    was_refreshed = target in patches
    return Saved(target, files, used if was_refreshed else [*used, name], earlier, was_refreshed)
