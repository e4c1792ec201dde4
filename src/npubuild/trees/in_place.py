"""Supports recipes that build or patch in the sources themselves, with no build tree.

A file that appears while such a step runs counts as its output. Nothing is deleted for that reason, and a later change
to the file still makes the step run again.
"""

import base64
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem, msg, store
from npubuild.core.contents import (
    EXECUTABLE,
    LINK,
    PLAIN,
    ContentIds,
    File,
    Listing,
    differing,
    path_matcher,
    read_file,
    walk,
)
from npubuild.core.files import remove, write_atomically
from npubuild.recipe.model import TreeRules
from npubuild.trees.ownership import notes_on, set_aside
from npubuild.trees.patching import Files, PatchedFiles, merge_edits
from npubuild.trees.snapshot import NEVER_SOURCES


class _Notes(TypedDict):
    rules: TreeRules
    running: bool
    built: Listing
    generated: Listing


class SourceTree:
    def __init__(self, root: Path, state: Path, rules: TreeRules | None = None) -> None:
        self.root, self._state = root.resolve(), state
        self._notes = notes_on(self.root, state)
        stored = store.load_as(self._notes / "in-place.json", _Notes)
        notes = stored or _Notes(rules={}, running=False, built={}, generated={})
        self._rules = rules or notes["rules"]
        self._running = notes["running"]
        # The person's files when the last build began, and the build's files when it ended.
        self.built, self.generated = notes["built"], notes["generated"]

    def sources(self) -> Listing:
        """List the person's files, and generated ones that have changed since."""
        return {name: found for name, found in self._scan().items() if self.generated.get(name) != found}

    def is_output(self, name: str) -> bool:
        if path_matcher(f"/{pattern}" for pattern in self._rules.get("ignore", ())).match(name):
            return True
        return name in self.generated and self.generated[name] == ContentIds(self.root).of(name)

    def output_patterns(self) -> list[str]:
        return [f"/{name}" for name in (*self._rules.get("ignore", ()), *self.generated)]

    def begin_build(self) -> None:
        self.end_build()
        self.built, self._running = self.sources(), True
        remove(self._notes / "originals")
        for name in self._restorable():
            (self._notes / "originals" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / name, self._notes / "originals" / name)
        self._save()

    def end_build(self) -> None:
        """Put back the files that the build is known to damage. What they held is set aside."""
        if not self._running:
            return
        found = self._scan()
        damaged = [name for name in self._restorable() if found.get(name) != self.built[name]]
        set_aside(self._state.parent, self.root, damaged)
        for name in damaged:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._notes / "originals" / name, self.root / name)
        self.generated = {name: found[name] for name in found if name not in self.built or name in self.generated}
        self.built = {name: found for name, found in self.built.items() if name not in self.generated}
        self._running = False
        self._save()

    def set_generated_aside(self) -> None:
        if not self.generated:
            return
        unchanged = self.generated.keys() - set(differing(self.generated, self._scan()))
        set_aside(self._state.parent, self.root, unchanged)

    def _restorable(self) -> list[str]:
        return list(filter(path_matcher(f"/{each}" for each in self._rules.get("restore", ())).match, self.built))

    def _scan(self) -> Listing:
        skipped = [f"/{pattern}" for pattern in self._rules.get("ignore", []) + self._rules.get("unused", [])]
        skip = path_matcher([*NEVER_SOURCES, *skipped])
        ids = ContentIds(self.root, self._notes / "files.json")
        found = ids.listing(walk(self.root, skip)) if self.root.is_dir() else {}
        for link in [name for name, content_id in found.items() if content_id.startswith(LINK)]:
            target = Path(os.path.realpath(self.root / link))
            if target.is_file():
                found[link] = ids.of(link, follow_link=True)
            elif target.is_dir() and not target.is_relative_to(self.root) and not self.root.is_relative_to(target):
                found |= ids.listing(walk(self.root, skip, f"{link}/"))
        ids.save()
        return found

    def _save(self) -> None:
        notes = _Notes(rules=self._rules, running=self._running, built=self.built, generated=self.generated)
        store.save(self._notes / "in-place.json", notes, indent=None)


def made_by_steps(folder: Path, state: Path) -> Callable[[str], bool]:
    """Return a test for whether a file in the folder is just as a patch or a build has left it."""
    tree, patched = SourceTree(folder, state), PatchedFolder(folder, state)
    return lambda name: tree.is_output(name) or patched.is_as_patched(name)


# For each file, its bytes in base64 and whether it is executable.
_EncodedFile = dict[str, list[str | bool] | None]


class _Patched(TypedDict, total=False):
    before: _EncodedFile
    after: _EncodedFile
    journal: _EncodedFile


class PatchedFolder:
    """Moves a folder from one set of patches to another, completely or not at all, and keeps a person's edits.

    A change goes to a journal first, so that a run that was killed can be finished.
    """

    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self._file = notes_on(root, state) / "patched.json"
        stored = store.load_as(self._file, _Patched) or _Patched()
        self.before = _decode(stored.get("before", {}))
        self.after = _decode(stored.get("after", {}))
        self._journal = _decode(stored.get("journal", {}))

    def is_as_patched(self, name: str) -> bool:
        return name in self.after and self._read(name) == self.after[name]

    def without_patches(self, name: str) -> tuple[File | None, int]:
        """Return a file with only the person's edits, and the first line at which one overlaps a patch, or 0."""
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
        what = msg("your edit overlaps a patch that has to change")
        raise Problem(what, where=f"{self.root / name}:{overlap}", fix=fix)

    def _read(self, name: str) -> File | None:
        if not (self.root / name).resolve().is_relative_to(self.root):
            fix = msg("Patch the real file.")
            raise Problem(msg("{0} is a link out of the sources", name), where=self.root, fix=fix)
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


def _encode(files: Files) -> _EncodedFile:
    return {
        name: [base64.b64encode(file.data).decode(), file.mode == EXECUTABLE] if file else None
        for name, file in files.items()
    }


def _decode(stored: _EncodedFile) -> Files:
    files: Files = dict.fromkeys(stored)
    for name, entry in stored.items():
        if entry:
            files[name] = File(base64.b64decode(str(entry[0])), EXECUTABLE if entry[1] else PLAIN)
    return files
