"""Moves a folder from one set of patches to another: whole or not at all, and around a person's edits.

For each patched file the notes keep its content before and after the set. A change goes to a journal first, so that
a run that was killed can be finished.
"""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.contents import EXECUTABLE, PLAIN, File, read_file
from npubuild.core.errors import Problem
from npubuild.core.files import write_atomically
from npubuild.core.messages import msg
from npubuild.trees.ownership import notes_on
from npubuild.trees.patching import Files, PatchedFiles, merge_edits

# For each file, its bytes in base64 and whether it is executable.
_Stored = dict[str, list[str | bool] | None]


class _Notes(TypedDict, total=False):
    before: _Stored
    after: _Stored
    journal: _Stored


class PatchedFolder:
    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self._file = notes_on(root, state) / "patched.json"
        stored = store.load_as(self._file, _Notes) or _Notes()
        self.before = _decode(stored.get("before", {}))
        self.after = _decode(stored.get("after", {}))
        self._journal = _decode(stored.get("journal", {}))

    def is_as_patched(self, name: str) -> bool:
        return name in self.after and self._read(name) == self.after[name]

    def without_patches(self, name: str) -> tuple[File | None, int]:
        """The file with the person's edits alone, and the first line at which one overlaps a patch, or 0."""
        current = self._journal[name] if name in self._journal else self._read(name)
        if name not in self.after:
            return current, 0
        return merge_edits(current, self.after[name], self.before[name])

    def apply(self, patches: Sequence[Path]) -> None:
        self._write(self._journal)
        old_before = self.before

        def without_edits(name: str) -> File | None:
            return old_before[name] if name in old_before else self._read(name)

        patcher = PatchedFiles(self.root, without_edits, lambda _: [])
        patched = patcher.apply(patches)
        changes = {name: self._with_edits(name, file) for name, file in (self.before | patched).items()}
        self.before, self.after = patcher.before, patched
        self._write(changes)

    def _with_edits(self, name: str, wanted: File | None) -> File | None:
        if name not in self.after:
            return wanted
        unpatched, overlap = self.without_patches(name)
        if not overlap:
            merged, overlap = merge_edits(unpatched, self.before[name], wanted)
        if not overlap:
            return merged
        if wanted == self.after[name]:
            return self._read(name)
        fix = msg("Nothing was changed. Undo the edit, then run again.")
        raise Problem(
            msg("your edit overlaps a patch that has to change"), where=f"{self.root / name}:{overlap}", fix=fix
        )

    def _read(self, name: str) -> File | None:
        if not (self.root / name).resolve().is_relative_to(self.root):
            raise Problem(
                msg("{0} is a link out of the sources", name), where=self.root, fix=msg("Patch the real file.")
            )
        return read_file(self.root / name, follow_link=True)

    def _write(self, changes: Files) -> None:
        if not changes:
            return
        notes = {"before": _encode(self.before), "after": _encode(self.after)}
        store.save(self._file, {**notes, "journal": _encode(changes)})
        for name, file in changes.items():
            replace_file(self.root / name, file)
        store.save(self._file, notes)
        self._journal = {}


def replace_file(path: Path, file: File | None) -> None:
    if file is None:
        path.unlink(missing_ok=True)
    elif file != read_file(path, follow_link=True):
        write_atomically(path, file.data, 0o755 if file.mode == EXECUTABLE else 0o644)


def _encode(files: Files) -> _Stored:
    return {
        name: [base64.b64encode(file.data).decode(), file.mode == EXECUTABLE] if file else None
        for name, file in files.items()
    }


def _decode(stored: _Stored) -> Files:
    files: Files = dict.fromkeys(stored)
    for name, entry in stored.items():
        if entry:
            files[name] = File(base64.b64decode(str(entry[0])), EXECUTABLE if entry[1] else PLAIN)
    return files
