"""Implements `save_patch`, which turns a person's edits and commits into one diff on top of the other patches."""

import re
from collections.abc import Sequence
from pathlib import Path

from npubuild.commands.arguments import Call, command
from npubuild.core import Problem, msg
from npubuild.core.contents import LINK, File
from npubuild.core.files import write_atomically
from npubuild.report.text import near, say
from npubuild.trees.diffs import write_diff
from npubuild.trees.history import History
from npubuild.trees.ownership import set_aside
from npubuild.trees.patching import PatchedFiles
from npubuild.workspace.nested import patching_step
from npubuild.workspace.project import Project


@command("NAME", msg("Save your changes as patches/NAME.patch, or refresh that file."))
def save_patch_command(call: Call) -> None:
    name = call.one_name().removesuffix(".patch")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise Problem(msg("'{0}' is not a usable name", name), fix=msg("Use letters, digits, _ and -."))
    project = call.open_project()
    with project.lock_workspace():
        _save(project, project.workspace.root / "patches" / f"{name}.patch")


def _save(project: Project, target: Path) -> None:
    patching = patching_step(project.assessor(), project.ascend.default_task)
    if not patching:
        raise Problem(msg("there are no edits to save"), fix=msg("Fetch the sources and edit them first."))
    view, kind = patching
    snapshot, patches = kind.snapshot(view), kind.patch_files(view)
    files, diff = diff_of_edits(History(snapshot, project.ascend.release_refs()), patches, target)
    if not files:
        raise Problem(msg("there are no edits to save"), where=snapshot.root, fix=msg("Edit the sources first."))
    earlier = None
    if target.exists() and target.read_bytes() != diff:
        earlier = set_aside(project.workspace.work, target.parent, [target.name])
    write_atomically(target, diff)
    say(msg("Saved {0}:", near(target)), *(f"  {name}" for name in files))
    used = list(project.settings["patches"]) if patches else []
    if target in patches:
        say(msg("It still holds its earlier changes. To save only your present edits, first take it out of patches=."))
    else:
        used.append(target.stem)
    if earlier:
        say(msg("Its earlier version is in {0}.", near(earlier)))
    say(msg("Your edits are still in place. To build with it anywhere: patches={0}", ",".join(used)))


def diff_of_edits(history: History, patches: Sequence[Path], target: Path) -> tuple[list[str], bytes]:
    """Return the changed files and their diff. If `target` is among the patches, its changes are included."""
    if target not in patches:
        return _diff(history, patches, [])
    try:
        return _diff(history, [patch for patch in patches if patch != target], [target])
    except Problem:  # a later patch builds on this one
        return _diff(history, patches[: patches.index(target)], [target])


def _diff(history: History, others: Sequence[Path], own: Sequence[Path]) -> tuple[list[str], bytes]:
    snapshot = history.snapshot

    def at_origin(name: str) -> File | None:
        versions = history.earlier_versions(name)
        return versions[0] if versions else None

    without_edits = PatchedFiles(snapshot.root, at_origin, lambda _: []).apply(others)
    with_edits = PatchedFiles(snapshot.root, snapshot.read, history.earlier_versions).apply([*others, *own], True)
    old, new = {}, {}
    for name in sorted({*history.changed_since_origin(), *with_edits}):
        before = without_edits[name] if name in without_edits else at_origin(name)
        after = with_edits[name] if name in with_edits else snapshot.read(name)
        if before == after:
            continue
        if any(file and file.mode == LINK for file in (before, after)):
            fix = msg("Replace it with a plain file, or commit it and build from repo=.")
            raise Problem(msg("a patch cannot hold a symbolic link"), where=snapshot.path_of(name), fix=fix)
        old[name], new[name] = before, after
    return list(new), write_diff(old, new)
