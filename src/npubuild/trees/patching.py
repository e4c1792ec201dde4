"""Applies patches in memory, and only forwards.

A diff is applied to the file as it was committed, and the person's edits are merged with the result. So an edit that
was saved as a patch is there once, and a hunk never slides to a similar place because its own has been edited.
"""

import difflib
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from npubuild.core import Problem, msg
from npubuild.core.contents import LINK, File
from npubuild.trees import diffs
from npubuild.trees.patch_files import Edit, is_anchored, read_edits

Files = dict[str, File | None]


class PatchedFiles:
    def __init__(
        self, root: Path, read: Callable[[str], File | None], earlier_versions: Callable[[str], list[File | None]]
    ) -> None:
        """Prepare to patch. `root` is for messages. `earlier_versions` gives a file before the edits, oldest first."""
        self._root, self._read, self._earlier_versions = root, read, earlier_versions
        self._bases: dict[str, list[File | None]] = {}
        self.before: Files = {}
        self.after: Files = {}

    def apply(self, patches: Sequence[Path], edits_win: bool = False) -> Files:
        for patch in patches:
            if is_anchored(patch):
                for edit in self._placed(read_edits(patch)):
                    self._apply_edit(patch, edit)
            else:
                for diff in diffs.split_by_file(patch, self._exists):
                    self._apply_diff(patch, diff, edits_win)
        return self.after

    def _placed(self, edits: list[Edit]) -> list[Edit]:
        """Find each edit's file. Code moves between branches, so the only sibling with all its anchors will do."""
        moved = {}
        for missing in {edit.file for edit in edits if not self._exists(edit.file)}:
            anchors = [edit.after for edit in edits if edit.file == missing]
            fitting = [name for name in self._beside(missing) if _has_each_once(self._read(name), anchors)]
            if len(fitting) == 1:
                moved[missing] = fitting[0]
        return [edit._replace(file=moved.get(edit.file, edit.file)) for edit in edits]

    def _beside(self, name: str) -> list[str]:
        path = self._root / name
        return [str(other.relative_to(self._root)) for other in path.parent.glob("*") if other.suffix == path.suffix]

    def _exists(self, name: str) -> bool:
        return bool(self.after.get(name) or self._read(name))

    def _current(self, patch: Path, name: str) -> File | None:
        if name not in self.after:
            file = self._read(name)
            if file and file.mode == LINK:
                fix = msg("Patch the file that it leads to.")
                raise Problem(msg("{0} is a symbolic link", name), where=patch, fix=fix)
            self.before[name] = self.after[name] = file
            self._bases[name] = self._earlier_versions(name)
        return self.after[name]

    def _apply_edit(self, patch: Path, edit: Edit) -> None:
        current = self._current(patch, edit.file)
        if current is None:
            fix = msg("Correct 'file', or use patches=none.")
            raise Problem(msg("the sources have no {0}", edit.file), where=edit.where, fix=fix)
        bases = [base for base in self._bases[edit.file] if base and len(edit.after.findall(base.data)) == 1]
        if bases and len(edit.after.findall(current.data)) != 1:
            anchor = edit.after.search(bases[-1].data)
            assert anchor
            line = bases[-1].data.count(b"\n", 0, anchor.start()) + 1
            raise self._conflict(patch, edit.file, bases[-1], line)
        self.after[edit.file] = current._replace(data=edit.apply(current.data))
        self._bases[edit.file] = [base._replace(data=edit.apply(base.data)) for base in bases]

    def _apply_diff(self, patch: Path, diff: diffs.FileDiff, edits_win: bool) -> None:
        current = self._current(patch, diff.name)
        attempts = [(base, _forwards(diff, base)) for base in self._bases[diff.name]]
        fitting = [(base, attempt.file) for base, attempt in attempts if not attempt.failed_at]
        self._bases[diff.name] = [patched for _, patched in fitting]
        if fitting:
            base, patched = fitting[0]
            merged, overlap = merge_edits(current, base, patched)
            if overlap and not edits_win:
                raise self._conflict(patch, diff.name, merged, overlap)
            self.after[diff.name] = merged
            return
        attempt = _forwards(diff, current)
        if attempt.failed_at:
            fix = msg("Make the patch again for these sources, or leave it out of patches=.")
            what = msg("it does not apply to {0}:{1}", self._root / diff.name, attempt.failed_at)
            raise Problem(what, where=patch, fix=fix)
        self.after[diff.name] = attempt.file

    def _conflict(self, patch: Path, name: str, version: File | None, line: int) -> Problem:
        """Describe a conflict at `line` of `version`. The message has the line of the person's own file."""
        mine = self.before[name]
        if mine and version:
            origins = line_origins(mine.data, version.data) or [1]
            line = origins[min(line, len(origins)) - 1]
        fix = msg("Undo the edit, or leave the patch out of patches=.")
        if patch.suffix == ".patch":
            fix = msg("{0} To put the edit into the patch: {program} save_patch {1}", fix, patch.stem)
        return Problem(
            msg("your edit conflicts with the patch {0}", patch.name), where=f"{self._root / name}:{line}", fix=fix
        )


def _has_each_once(file: File | None, anchors: Sequence[re.Pattern[bytes]]) -> bool:
    return file is not None and all(len(anchor.findall(file.data)) == 1 for anchor in anchors)


def _forwards(diff: diffs.FileDiff, file: File | None) -> diffs.Attempt:
    """Apply a diff. A file that already has its result, at exactly the lines that it names, stays as it is."""
    attempt = diffs.try_diff(diff, file)
    if attempt.failed_at or attempt.moved:
        check = diffs.try_diff(diff, file, "--reverse", "--check")
        if not check.failed_at and not check.moved:
            return diffs.Attempt(file, 0, False)
    return attempt


def merge_edits(mine: File | None, base: File | None, theirs: File | None) -> tuple[File | None, int]:
    """Merge two changes to `base`. Also return the first line where they overlap, or 0. `mine` wins there."""
    if mine in (base, theirs):
        return theirs, 0
    if theirs == base:
        return mine, 0
    if mine is None or theirs is None:
        return mine, 1
    base = base or File(b"", theirs.mode)
    mine_wins = diffs.merge(mine.data, base.data, theirs.data, "ours")
    theirs_wins = diffs.merge(mine.data, base.data, theirs.data, "theirs")
    if mine_wins is None or theirs_wins is None:
        return mine, 1
    merged = File(mine_wins, theirs.mode if mine.mode == base.mode else mine.mode)
    if mine_wins == theirs_wins:
        return merged, 0
    line = 1
    for one, other in zip(mine_wins.split(b"\n"), theirs_wins.split(b"\n"), strict=False):
        if one != other:
            break
        line += 1
    return merged, line


def line_origins(original: bytes, changed: bytes) -> list[int]:
    """Return the number in `original` of each line of `changed`. An added line gets that of the nearest one."""
    old, new = original.splitlines(), changed.splitlines()
    origins: list[int] = []
    for _, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        for offset in range(new_end - new_start):
            origins.append(max(min(old_start + offset + 1, old_end), 1))
    return origins
