"""`save_patch`: saves a person's changes to the sources as a patch."""

import re
from pathlib import Path
from typing import NamedTuple

from npubuild.commands.arguments import Call, command
from npubuild.core.errors import Problem
from npubuild.core.files import write_atomically
from npubuild.core.messages import msg
from npubuild.engine.assess import Assessor
from npubuild.report.text import near, say
from npubuild.trees.edits_diff import diff_of_edits
from npubuild.trees.history import History
from npubuild.trees.ownership import set_aside
from npubuild.workspace.nested import patching_step


class Saved(NamedTuple):
    path: Path
    files: list[str]
    # The names of the patches to build with from now on.
    patches: list[str]
    # Where the patch's earlier content went, if it had any.
    earlier: Path | None
    # Whether it was in use, so that it still holds what it held.
    was_refreshed: bool


@command("NAME", msg("Save your changes as patches/NAME.patch, or refresh that file."))
def save_patch_command(call: Call) -> None:
    name = call.one_name().removesuffix(".patch")
    project = call.open_project()
    assessor = project.assessor()
    with project.lock_workspace():
        saved = save_patch(assessor, project.ascend.default_task, name)
    say(msg("Saved {0}:", near(saved.path)), *(f"  {name}" for name in saved.files))
    if saved.was_refreshed:
        say(msg("It still holds its earlier changes. To save only your present edits, first take it out of patches=."))
    if saved.earlier:
        say(msg("Its earlier version is in {0}.", near(saved.earlier)))
    say(msg("Your edits are still in place. To build with it anywhere: patches={0}", ",".join(saved.patches)))


def save_patch(assessor: Assessor, task: str, name: str) -> Saved:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise Problem(msg("'{0}' is not a usable name", name), fix=msg("Use letters, digits, _ and -."))
    target = assessor.workspace.root / "patches" / f"{name}.patch"
    patching = patching_step(assessor, task)
    if not patching:
        raise Problem(msg("there are no edits to save"), fix=msg("Fetch the sources and edit them first."))
    view, kind = patching
    snapshot, patches = kind.snapshot(view), kind.patch_files(view)
    files, diff = diff_of_edits(History(snapshot), patches, target)
    if not files:
        raise Problem(msg("there are no edits to save"), where=snapshot.root, fix=msg("Edit the sources first."))
    earlier = None
    if target.exists() and target.read_bytes() != diff:
        earlier = set_aside(assessor.workspace.work, target.parent, [target.name])
    write_atomically(target, diff)
    used = assessor.context.settings["patches"] if patches else []
    was_refreshed = target in patches
    return Saved(target, files, used if was_refreshed else [*used, name], earlier, was_refreshed)
