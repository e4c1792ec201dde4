"""Turns a person's edits and commits into one diff, which applies on top of the other patches."""

from collections.abc import Sequence
from pathlib import Path

from npubuild.core.contents import LINK, File
from npubuild.core.errors import Problem
from npubuild.core.messages import msg
from npubuild.trees.diffs import write_diff
from npubuild.trees.history import History
from npubuild.trees.patching import PatchedFiles


def diff_of_edits(history: History, patches: Sequence[Path], target: Path) -> tuple[list[str], bytes]:
    """The files that differ, and the diff. If `target` is among the patches, the diff holds what it holds too."""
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
            raise Problem(msg("a patch cannot hold a symbolic link"), where=snapshot.root / name, fix=fix)
        old[name], new[name] = before, after
    return list(new), write_diff(old, new)
